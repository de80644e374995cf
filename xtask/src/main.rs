//! The project's own commands, run as `cargo xtask COMMAND`.

mod bench;
mod cecil;
mod demo;
mod generate;
mod pack;
mod test;

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// The project's own commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build a sample, weave it, and time it before and after.
    Demo(demo::Arguments),
    /// Get what the tests need, and run them.
    Test(test::Arguments),
    /// Time the samples, woven against unwoven.
    Bench(bench::Arguments),
    /// Check that generated F# programs agree before and after weaving.
    Generate(generate::Arguments),
    /// Pack the NuGet package.
    Pack(pack::Arguments),
    /// Measure time and memory beside Mono.Cecil.
    Cecil(cecil::Arguments),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo(arguments) => demo::run(arguments),
        Task::Test(arguments) => test::run(arguments),
        Task::Bench(arguments) => bench::run(arguments),
        Task::Generate(arguments) => generate::run(arguments),
        Task::Pack(arguments) => pack::run(arguments),
        Task::Cecil(arguments) => cecil::run(arguments),
    };
    if let Err(error) = &result {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

/// A `cargo` command at the root of the checkout.
fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(testkit::repository());
    command
}

/// Builds the release `ilweave` binary and returns its path. `ILWEAVE_BINARY` names one to use instead.
fn release_binary() -> Result<PathBuf> {
    if let Some(path) = std::env::var_os("ILWEAVE_BINARY") {
        return Ok(std::path::absolute(path)?);
    }
    let status = cargo().args(["build", "--release", "--package", "ilweave"]).status().context("cannot run cargo")?;
    ensure!(status.success(), "ilweave does not build");
    Ok(testkit::target_dir().join("release").join(format!("ilweave{EXE_SUFFIX}")))
}
