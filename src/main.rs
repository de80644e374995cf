//! The `ilweave` command: arguments, terminal output, and running programs under .NET.

mod commands;
mod files;
mod jit;
mod msbuild;
mod project;
mod response_file;
mod run;
mod statistics;
mod subject;
mod terminal;
mod trace;
mod unmatched;
mod weave_args;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use ilweave_rewriter::ErrorKind;

/// The exit status when a check failed.
const CHECK_FAILED: u8 = 1;
/// The exit status for bad usage or input, which is also clap's.
const BAD_INPUT: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  ilweave verify MyApp.sln --run --test          Build it unwoven and woven, and check that they agree
  ilweave bench App.fsproj -- input.txt          Time one build against the other
  ilweave explain App.fsproj                     See what changes, and how to gain more
  ilweave profile App.fsproj -- input.txt        Find the lines that take the time
  ilweave init                                   Weave in every Release build from now on
  ilweave rewrite App.dll -o woven/App.dll       Weave one assembly into an existing folder

An argument @FILE stands for the lines of FILE, one argument a line.
Exit status: 0 done, 1 a check failed, 2 bad usage or input.";

/// Makes the .NET assemblies that the F# compiler emits faster, without changing what they compute.
#[derive(Parser)]
#[command(name = "ilweave", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Rewrite(commands::rewrite::Args),
    Explain(commands::explain::Args),
    Diff(commands::diff::Args),
    Verify(commands::verify::Args),
    Bench(commands::bench::Args),
    Profile(commands::profile::Args),
    #[command(flatten)]
    MsBuild(msbuild::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:\n  source <(ilweave completions bash)\n  \
        ilweave completions fish > ~/.config/fish/completions/ilweave.fish")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        terminal::error(format_args!("{error:#}"));
        let kind = error.downcast_ref::<ilweave_rewriter::Error>().map(ilweave_rewriter::Error::kind);
        ExitCode::from(if kind == Some(ErrorKind::CheckFailed) { CHECK_FAILED } else { BAD_INPUT })
    })
}

fn run() -> Result<ExitCode> {
    match Cli::parse_from(response_file::expand(std::env::args_os())?).command {
        Command::Rewrite(args) => args.run(),
        Command::Explain(args) => args.run(),
        Command::Diff(args) => args.run(),
        Command::Verify(args) => args.run(),
        Command::Bench(args) => args.run(),
        Command::Profile(args) => args.run(),
        Command::MsBuild(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut without_hidden_commands(), "ilweave", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// The completion scripts would offer them.
fn without_hidden_commands() -> clap::Command {
    let all = Cli::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("ilweave").version(env!("CARGO_PKG_VERSION")).subcommands(shown.cloned())
}

#[test]
fn the_argument_definitions_are_consistent() {
    Cli::command().debug_assert();
}
