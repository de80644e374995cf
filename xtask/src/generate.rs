//! Checks that generated F# programs agree before and after weaving.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use generator::{Batch, Fired, Kind, Mode, Weaver};
use testkit::Sdk;

#[derive(clap::Args)]
pub struct Arguments {
    /// The kind of program to generate.
    #[arg(long, default_value = "functions", value_parser = generator::kind)]
    kind: &'static Kind,
    /// How many functions to check.
    #[arg(long, default_value = "2000")]
    count: NonZeroU64,
    /// The seed of the first function. The others follow it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many functions go in one program.
    #[arg(long, default_value = "500")]
    batch: NonZeroU64,
    /// The major versions of the SDKs to choose from.
    #[arg(long, value_delimiter = ',', default_value = "8,9,10")]
    sdk: Vec<u32>,
    /// Compile every batch as release, debug or debug-tailcalls, instead of choosing by seed.
    #[arg(long, value_parser = parse_mode)]
    mode: Option<Mode>,
    /// Compile every batch with this --realsig, instead of choosing by seed.
    #[arg(long)]
    realsig: Option<bool>,
    /// Compile against Mono's class library, and run under Mono.
    #[arg(long)]
    mono: bool,
    /// How many batches to check at once [default: one for each core].
    #[arg(long)]
    jobs: Option<NonZeroUsize>,
    /// The `ilweave` to weave with [default: a fresh release build].
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Weave each program as a whole application, FSharp.Core included.
    #[arg(long)]
    whole: bool,
    /// Do not run `ilweave verify`.
    #[arg(long)]
    no_verify: bool,
    /// Only compile and run the programs, which checks the generator itself.
    #[arg(long)]
    no_weave: bool,
    /// Print the generated source, and stop.
    #[arg(long)]
    print: bool,
    /// Options for `ilweave rewrite` [default: --passes all].
    #[arg(last = true)]
    options: Vec<OsString>,
}

fn parse_mode(name: &str) -> Result<Mode, String> {
    let known = Mode::ALL.into_iter().find(|mode| mode.name() == name);
    known.ok_or_else(|| format!("the modes are {}", Mode::ALL.map(Mode::name).join(", ")))
}

pub fn run(arguments: Arguments) -> Result<()> {
    let end = arguments.seed.checked_add(arguments.count.get()).context("--seed plus --count is too large")?;
    let sdks = arguments.sdk.iter().map(|&major| Sdk::get(major)).collect::<Result<Vec<_>>>()?;
    let batch_count = arguments.count.get().div_ceil(arguments.batch.get());
    let batch_at = |index: u64| {
        let start = arguments.seed + index * arguments.batch.get();
        let batch = Batch::drawn(arguments.kind, start..end.min(start.saturating_add(arguments.batch.get())), &sdks);
        Batch {
            mode: arguments.mode.unwrap_or(batch.mode),
            realsig: arguments.realsig.unwrap_or(batch.realsig),
            mono: arguments.mono,
            ..batch
        }
    };
    if arguments.print {
        return (0..batch_count).try_for_each(|index| print_source(&batch_at(index)));
    }
    let binary = || arguments.binary.as_ref().map_or_else(crate::release_binary, |path| Ok(std::path::absolute(path)?));
    let weaver = (!arguments.no_weave).then(binary).transpose()?.map(|binary| Weaver {
        binary,
        options: arguments.options.clone(),
        verify: !arguments.no_verify,
        whole: arguments.whole,
    });
    let check = |batch: &Batch| {
        let compiled = batch.compile()?;
        weaver.as_ref().map_or_else(|| Ok(Fired::new()), |weaver| weaver.check(&compiled))
    };

    let (started, next) = (Instant::now(), AtomicU64::new(0));
    let (mut fired, mut failures) = (Fired::new(), 0);
    let jobs = arguments.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        let (sender, results) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, jobs) {
            let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let batches = indexes.take_while(|&index| index < batch_count).map(&batch_at);
            let mut checked = batches.map(|batch| (check(&batch), batch));
            scope.spawn(move || checked.try_for_each(|result| sender.send(result).ok()));
        }
        for (done, (result, batch)) in (1..).zip(results) {
            match result {
                Ok(counts) => {
                    eprintln!("[{done}/{batch_count}] ok      {batch}");
                    counts.into_iter().for_each(|(pass, count)| *fired.entry(pass).or_default() += count);
                }
                Err(error) => {
                    eprintln!("[{done}/{batch_count}] FAILED  {batch}\n{error:#}");
                    failures += 1;
                }
            }
        }
    });

    for (pass, count) in &fired {
        println!("{pass:<18}{count:>9} changes");
    }
    ensure!(failures == 0, "{failures} of {batch_count} batches failed");
    let verdict = if weaver.is_some() { "agree before and after" } else { "compile and run" };
    println!("{} functions {verdict} ({:.0?})", arguments.count, started.elapsed());
    Ok(())
}

fn print_source(batch: &Batch) -> Result<()> {
    use std::io::Write;
    let source = batch.source();
    for (name, text) in source.library.iter().chain(&source.app) {
        writeln!(std::io::stdout(), "// {name}\n{text}")?;
    }
    Ok(())
}
