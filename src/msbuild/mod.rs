//! Weaving from MSBuild: `init`, and the steps that msbuild/ILWeave.targets runs.

pub(crate) mod compile;
pub(crate) mod digest;
mod init;
mod publish;
mod signing;
mod step;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::application::build;

use crate::terminal::{self};

pub(crate) const TARGETS: &str = include_str!("../../msbuild/ILWeave.targets");

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    // Projects keep a copy of the targets that an earlier version wrote, so a step may gain options but never lose one.
    #[command(subcommand, hide = true)]
    Msbuild(Step),
}

#[derive(clap::Subcommand)]
pub(crate) enum Step {
    Compile(Box<compile::Args>),
    Check { shipped: Vec<PathBuf> },
    Publish(Box<publish::Args>),
    Path,
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode> {
        match self {
            Self::Init(args) => args.run()?,
            Self::Msbuild(Step::Compile(args)) => args.run()?,
            Self::Msbuild(Step::Check { shipped }) => build::check_reliances(&shipped)?,
            Self::Msbuild(Step::Publish(args)) => args.run()?,
            Self::Msbuild(Step::Path) => terminal::print(&format!("{}\n", std::env::current_exe()?.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
