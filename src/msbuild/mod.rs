//! Weaving from MSBuild: `init`, and the steps that msbuild/ILWeave.targets runs.

mod compile;
mod digest;
mod init;
mod publish;
mod signing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::Report;
use ilweave_rewriter::application::build;

use crate::terminal::{self, PLAIN, Page};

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
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode> {
        match self {
            Self::Init(args) => args.run()?,
            Self::Msbuild(Step::Compile(args)) => args.run()?,
            Self::Msbuild(Step::Check { shipped }) => build::check_reliances(&shipped)?,
            Self::Msbuild(Step::Publish(args)) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// A report's warnings become plain messages: the build caused them, and `-warnaserror` must not fail on them.
fn describe(page: &mut Page, report: &Report) {
    let name = report.input.file_name().unwrap_or_default().display();
    let changes = terminal::count(report.passes.iter().map(|pass| pass.changed).sum(), "change");
    page.span(PLAIN, format_args!("ilweave: {name}: {changes}"));
    for warning in &report.warnings {
        page.span(PLAIN, format_args!("; {warning}"));
    }
    page.end_line();
}
