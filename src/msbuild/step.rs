//! What the steps that weave have in common.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ilweave_rewriter::{Report, verify};

use crate::terminal::{self, PLAIN, Page};

/// A report's warnings become plain messages: the build caused them, and `-warnaserror` must not fail on them.
pub(super) fn describe(page: &mut Page, report: &Report, is_verified: bool) {
    let name = report.input.file_name().unwrap_or_default().display();
    let changes = terminal::count(report.passes.iter().map(|pass| pass.changed).sum(), "change");
    page.span(PLAIN, format_args!("ilweave: {name}: {changes}{}", if is_verified { ", verified" } else { "" }));
    for warning in &report.warnings {
        page.span(PLAIN, format_args!("; {warning}"));
    }
    page.end_line();
}

pub(super) fn tell(page: &mut Page, messages: impl IntoIterator<Item = String>) {
    messages.into_iter().for_each(|message| _ = page.line(PLAIN, format_args!("ilweave: {message}")));
}

/// The checks of `ilweave verify` that run no code.
pub(super) fn verify(before: &Path, after: &Path, references: &[PathBuf]) -> Result<()> {
    let mut options = verify::Options::default();
    options.references = references.to_vec();
    let verdict = verify::verify(before, after, &options)?;
    let name = after.file_name().unwrap_or_default().display();
    ensure!(verdict.passed(), "{name}: the woven code fails the checks that ILWeaveVerify asks for: {verdict}");
    Ok(())
}
