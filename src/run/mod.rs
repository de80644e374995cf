//! Running two builds of a program under the same conditions.

mod dotnet;
mod input;
mod process;
mod stage;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub(crate) use dotnet::{Dotnet, runtime_config};
pub(crate) use input::Input;
pub(crate) use process::{Ending, Finished, Limit, execute};
pub(crate) use stage::{Build, Builds, copy_folder};

/// Where and how to run code under .NET.
#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct HostArgs {
    /// The dotnet executable [default: from DOTNET_HOST_PATH, DOTNET_ROOT or PATH]
    #[arg(long, value_name = "FILE")]
    dotnet: Option<PathBuf>,
    /// Which of several executables to run. For a single library: a built program or test assembly that uses it
    #[arg(long, value_name = "FILE")]
    pub(crate) app: Option<PathBuf>,
    /// Stop a run after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = parse_seconds)]
    pub(crate) timeout: Duration,
}

impl HostArgs {
    pub(crate) fn dotnet(&self) -> Result<Dotnet> {
        Dotnet::find(self.dotnet.as_deref())
    }

    pub(crate) fn stage(&self, before: &Path, after: &Path) -> Result<Builds> {
        Builds::stage(before, after, self.app.as_deref())
    }
}

/// What to run.
#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) host: HostArgs,
    /// Run PROGRAM ARGS instead of the assembly; {} in ARGS stands for the assembly (with --app, for the app)
    #[arg(long, value_name = "PROGRAM")]
    command: Option<PathBuf>,
    /// Give every run this file as its standard input [default: what is piped to ilweave]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The program's arguments
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl RunArgs {
    pub(crate) fn runner(&self, build: &Build) -> Result<Runner<'_>> {
        let program = match &self.command {
            Some(command) if command == Path::new("dotnet") => self.host.dotnet()?.path,
            Some(command) => which::which(command).with_context(|| {
                format!(
                    "{}: no such program (--command takes a program alone; its arguments follow --)",
                    command.display()
                )
            })?,
            None if runtime_config(&build.entry).is_none() => bail!(
                "{}: cannot be run, as there is no .runtimeconfig.json beside it; for a library, name a program that \
                 uses it with --app, or a command that exercises it with --command",
                self.host.app.as_ref().unwrap_or(&build.given).display()
            ),
            None => self.host.dotnet()?.path,
        };
        let input = self.input.as_deref().map_or_else(|| Ok(Input::standard()), Input::file)?;
        Ok(Runner { args: self, program, input })
    }
}

/// Runs either build with the same arguments, input and time limit.
pub(crate) struct Runner<'a> {
    args: &'a RunArgs,
    program: PathBuf,
    input: Input,
}

impl Runner<'_> {
    pub(crate) fn run(&self, build: &Build) -> Result<Finished> {
        self.run_with(build, &[])
    }

    pub(crate) fn run_with(&self, build: &Build, environment: &[(&str, PathBuf)]) -> Result<Finished> {
        let mut command = Command::new(&self.program);
        command.envs(environment.iter().cloned());
        if self.args.command.is_some() {
            command.args(self.args.arguments.iter().map(|argument| substitute(argument, &build.entry)));
            command.env("ILWEAVE_ASSEMBLY", &build.assembly);
        } else {
            command.arg(&build.entry).args(&self.args.arguments);
        }
        execute(command, Some(&self.input), Limit::Total(self.args.host.timeout))
    }
}

fn substitute(argument: &OsString, path: &Path) -> OsString {
    let Some(text) = argument.to_str() else { return argument.clone() };
    text.split("{}").map(OsString::from).collect::<Vec<_>>().join(path.as_os_str())
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a number of seconds above zero, such as 30 or 0.5")
}
