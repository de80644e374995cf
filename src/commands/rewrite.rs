//! `ilweave rewrite`: weaves an assembly or an application, and says what it did.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use ilweave_rewriter::{Outcome, Report};

use super::Assemblies;
use crate::CHECK_FAILED;
use crate::terminal::{self, PLAIN, Page, STRONG};
use crate::unmatched::{self, Spelling};
use crate::weave_args::WeaveArgs;

const EXAMPLES: &str = "\
Examples:
  ilweave rewrite bin/Release/net8.0/App.dll
  ilweave rewrite App.dll -o woven/App.dll --report report.json
  ilweave rewrite Lib.dll --reference deps/ --trust FSharp.Core --key Lib.snk
  ilweave rewrite publish/ --public-sign";

/// Weave an assembly and its PDB, or every F# assembly of a published application
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// An assembly, or the folder of a published application
    #[arg(value_name = "FILE|DIR")]
    input: PathBuf,
    /// Write here, and not in place; the folder of an output file must exist
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    weave: WeaveArgs,
    /// Write every decision and its reason as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Print only warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut options = self.weave.to_options();
        options.list_decisions = self.report.is_some();
        let report_file = self.report.as_deref().map(|path| ReportFile::open(path, &self)).transpose()?;

        let is_application = self.input.is_dir();
        let spinner = (!self.quiet).then(|| terminal::spinner(format_args!("Weaving {}", self.input.display())));
        let reports = if is_application {
            ilweave_rewriter::application::rewrite_directory(&self.input, self.output.as_deref(), &options)?
        } else {
            vec![ilweave_rewriter::rewrite(&self.input, self.output.as_deref(), &options)?]
        };
        drop(spinner);

        let inputs: Vec<PathBuf> = reports.iter().map(|report| report.input.clone()).collect();
        unmatched::settings(&options, &inputs, Spelling::Option).iter().for_each(terminal::warning);
        // Status 2 promises that the input is as it was, which no longer holds.
        Ok(match self.tell(&reports, is_application, report_file) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                terminal::error(format_args!("{} was woven, but {error:#}", self.input.display()));
                ExitCode::from(CHECK_FAILED)
            }
        })
    }

    fn tell(&self, reports: &[Report], is_application: bool, report_file: Option<ReportFile>) -> Result<()> {
        reports.iter().for_each(print_warnings);
        if let Some(file) = report_file {
            file.write(&match reports {
                [report] if !is_application => terminal::json(report),
                assemblies => terminal::json(&Assemblies::of(assemblies)),
            }?)?;
        }
        if self.quiet {
            return Ok(());
        }
        let mut page = Page::default();
        for report in reports {
            summarise(&mut page, report);
        }
        if reports.is_empty() {
            page.line(PLAIN, format_args!("{}: there is no F# assembly to weave", self.input.display()));
        } else if let Some(output) = &self.output {
            page.line(PLAIN, format_args!("Wrote {}", output.display()));
        }
        page.print()
    }
}

pub(crate) fn print_warnings(report: &Report) {
    for warning in &report.warnings {
        terminal::warning(format_args!("{}: {warning}", report.input.display()));
    }
}

fn summarise(page: &mut Page, report: &Report) {
    page.span(STRONG, report.input.display());
    if report.outcome == Outcome::AlreadyWoven {
        page.line(PLAIN, ": already woven with these options");
        return;
    }
    let changes = report.passes.iter().map(|pass| pass.changed).sum();
    page.line(PLAIN, format_args!(": woven, {}", terminal::count(changes, "change")));
    for pass in report.passes.iter().filter(|pass| pass.changed + pass.kept > 0) {
        page.line(PLAIN, format_args!("  {:<17}{:>6} changed{:>6} kept", pass.pass.name(), pass.changed, pass.kept));
    }
}

/// Opened before weaving, so that a path that cannot be written stops the command while the input is untouched.
struct ReportFile<'a> {
    path: &'a Path,
    file: File,
    /// We made it, and it holds nothing yet.
    is_placeholder: bool,
}

impl<'a> ReportFile<'a> {
    fn open(path: &'a Path, args: &Args) -> Result<Self> {
        let cannot = || format!("{}: cannot write the report", path.display());
        let extension = path.extension().unwrap_or_default();
        let is_binary = ["dll", "exe", "pdb", "snk"].iter().any(|binary| extension.eq_ignore_ascii_case(binary));
        ensure!(!is_binary, "{}: it is JSON, and would take the place of a .{} file", cannot(), extension.display());

        let is_placeholder = path.symlink_metadata().is_err();
        let file = File::options().write(true).create(true).truncate(false).open(path).with_context(cannot)?;
        let mut this = Self { path, file, is_placeholder };
        let real = |path: &Path| path.canonicalize().ok();
        let is_same = |other: &PathBuf| real(other).is_some_and(|other| Some(other) == real(path));
        ensure!(![&args.input].into_iter().chain(&args.output).any(is_same), "{}: it is the assembly", cannot());
        if is_placeholder || !path.is_file() {
            // Finds a full disk now. JSON may start with white space.
            this.file.write_all(b"\n").with_context(cannot)?;
        }
        Ok(this)
    }

    fn write(mut self, json: &str) -> Result<()> {
        fs::write(self.path, json).with_context(|| format!("the report {} cannot be written", self.path.display()))?;
        self.is_placeholder = false;
        Ok(())
    }
}

impl Drop for ReportFile<'_> {
    fn drop(&mut self) {
        if self.is_placeholder {
            let _ = fs::remove_file(self.path);
        }
    }
}
