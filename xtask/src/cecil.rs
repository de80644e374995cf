//! Measures time and peak memory beside Mono.Cecil, on the F# compiler and on an input a tenth its size.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use testkit::{Program, Project, Sdk};

const MIB: f64 = 1024.0 * 1024.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// The major version of the SDK whose F# compiler is the input.
    #[arg(long, default_value_t = 9)]
    sdk: u32,
    /// How often each command runs. The median is shown.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

/// One run of a whole process.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    /// NaN where the system does not tell.
    cpu_seconds: f64,
    peak_mib: f64,
}

const TOOLS: [&str; 4] = ["Mono.Cecil", "ilweave, no passes", "ilweave, default", "ilweave, all passes"];

pub fn run(arguments: Arguments) -> Result<()> {
    let (ilweave, sdk) = (crate::release_binary()?, Sdk::get(arguments.sdk)?);
    let cecil = cecil_program(sdk)?;
    let mut results = Vec::new();
    for input in ["FSharp.Compiler.Service.dll", "FSharp.Core.dll"].map(|name| sdk.fsharp_dir().join(name)) {
        let megabytes = input.metadata()?.len() as f64 / 1e6;
        let costs = compare(&input, &cecil, &ilweave, arguments.rounds)?;
        println!("\n{} of {sdk}, {megabytes:.1} MB", input.file_name().unwrap_or_default().display());
        println!("{:22}{:>10}{:>10}{:>12}{:>10}{:>10}", "", "time", "CPU", "memory", "speed", "memory");
        for (tool, cost) in TOOLS.iter().zip(&costs) {
            let (speed, memory) = (costs[0].seconds / cost.seconds, cost.peak_mib / costs[0].peak_mib);
            let Cost { seconds, cpu_seconds, peak_mib } = cost;
            println!("{tool:22}{seconds:8.3} s{cpu_seconds:8.3} s{peak_mib:8.0} MiB{speed:9.1}x{memory:9.2}x");
        }
        results.push((megabytes, costs));
    }

    let ((large_size, large), (small_size, small)) = (&results[0], &results[1]);
    println!("\nFrom the small input to the large one, which is {:.1}x its size", large_size / small_size);
    for ((tool, large), small) in TOOLS.iter().zip(large).zip(small) {
        let (time, memory) = (large.seconds / small.seconds, large.peak_mib / small.peak_mib);
        println!("{tool:22}{time:6.1}x the time{memory:6.1}x the memory");
    }
    Ok(())
}

/// The median cost of each of [`TOOLS`]. They take turns, so that a change in the machine's load falls on all.
fn compare(input: &Path, cecil: &Program, ilweave: &Path, rounds: u8) -> Result<Vec<Cost>> {
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join(input.file_name().unwrap_or_default());
    let weave = |passes: &str| {
        let mut command = Command::new(ilweave);
        command.arg("rewrite").arg(input).arg("-o").arg(&output).args(["--passes", passes]);
        command.args(["--public-sign", "--drop-native-code", "--trust", "FSharp.Core"]);
        command
    };
    let mut commands = [cecil.command(), weave("none"), weave("default"), weave("all")];
    commands[0].arg(input).arg(&output);

    let mut costs = TOOLS.map(|_| Vec::new());
    for _ in 0..rounds {
        for (command, costs) in commands.iter_mut().zip(&mut costs) {
            costs.push(measure(command)?);
            fs::remove_file(&output).with_context(|| format!("{command:?} wrote nothing"))?;
        }
    }
    let median = |mut costs: Vec<Cost>| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[costs.len() / 2]
    };
    Ok(costs.into_iter().map(median).collect())
}

fn cecil_program(sdk: &'static Sdk) -> Result<Program> {
    Project::csharp(sdk, "RoundTrip").file("xtask/src/cecil/RoundTrip.cs").reference_cecil()?.build()
}

fn measure(command: &mut Command) -> Result<Cost> {
    let mut errors = tempfile::tempfile()?;
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(errors.try_clone()?).spawn()?;
    let (succeeded, cpu_seconds, peak_bytes) = wait(child)?;
    let seconds = start.elapsed().as_secs_f64();
    std::io::Seek::rewind(&mut errors)?;
    ensure!(succeeded, "{command:?} failed:\n{}", std::io::read_to_string(errors)?);
    Ok(Cost { seconds, cpu_seconds, peak_mib: peak_bytes / MIB })
}

/// Whether the child succeeded, its CPU time in seconds, and its peak resident memory in bytes.
#[cfg(all(unix, target_pointer_width = "64"))]
fn wait(child: Child) -> Result<(bool, f64, f64)> {
    unsafe extern "C" {
        fn wait4(pid: i32, status: &mut i32, options: i32, usage: &mut [i64; 18]) -> i32;
    }
    let (mut status, mut usage) = (0, [0; 18]);
    // SAFETY: `struct rusage` is eighteen 64-bit words on every 64-bit Unix, and the child is ours and not yet reaped.
    let reaped = unsafe { wait4(child.id() as i32, &mut status, 0, &mut usage) };
    ensure!(reaped > 0, "cannot wait for a child: {}", std::io::Error::last_os_error());
    let [user, user_micros, system, system_micros, peak, ..] = usage;
    let cpu_seconds = (user + system) as f64 + f64::from(user_micros as i32 + system_micros as i32) / 1e6;
    Ok((status == 0, cpu_seconds, peak as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 }))
}

#[cfg(not(all(unix, target_pointer_width = "64")))]
fn wait(mut child: Child) -> Result<(bool, f64, f64)> {
    Ok((child.wait()?.success(), f64::NAN, f64::NAN))
}
