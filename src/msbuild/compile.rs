//! The step after the compiler: weaves its output, which the targets have moved aside, back into its place.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ilweave_rewriter::application::build::Facts;
use ilweave_rewriter::{Report, Signing};

use super::signing::ProjectKeys;
use super::{digest, step};
use crate::terminal::{self, Page};
use crate::unmatched::{self, Spelling};
use crate::weave_args::WeaveArgs;

#[derive(clap::Parser)]
pub(crate) struct Args {
    pub(crate) unwoven: PathBuf,
    pub(crate) output: PathBuf,
    #[command(flatten)]
    pub(crate) weave: WeaveArgs,
    #[command(flatten)]
    keys: ProjectKeys,
    #[arg(long)]
    report: Option<PathBuf>,
    #[arg(long)]
    verify: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let mut options = self.weave.to_options();
        options.list_decisions = self.report.is_some();
        let facts = Facts::read(&self.unwoven)?;
        if facts.is_fully_signed() && options.signing == Signing::AsItIs {
            options.signing = Signing::Key(self.keys.find(&facts).with_context(|| {
                format!(
                    "{}: is signed with a key that the project does not name as a file; \
                     set ILWeaveKeyFile to its .snk file, or ILWeavePublicSign to true",
                    self.output.display()
                )
            })?);
        }
        let report = ilweave_rewriter::rewrite(&self.unwoven, Some(&self.output), &options)?;
        if let Some(path) = &self.report {
            write_report(path, &report).with_context(|| format!("{}: cannot write the report", path.display()))?;
        }
        if self.verify {
            step::verify(&self.unwoven, &self.output, &options.references)?;
        }
        digest::record(&self.unwoven, &self.output)?;
        let mut page = Page::default();
        step::describe(&mut page, &report, self.verify);
        step::tell(&mut page, unmatched::settings(&options, std::slice::from_ref(&self.unwoven), Spelling::Property));
        page.print()
    }
}

fn write_report(path: &Path, report: &Report) -> Result<()> {
    let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    ensure!(is_json, "ILWeaveReport must be true, or name a .json file");
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    Ok(fs::write(path, terminal::json(report)?)?)
}
