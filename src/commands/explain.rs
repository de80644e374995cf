//! `ilweave explain`: what a rewrite would change and leave alone, and why.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::{Decision, Outcome, Place, Reason, Report};

use super::Filter;
use super::rewrite::print_warnings;
use crate::terminal::{self, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG, count};
use crate::weave_args::WeaveArgs;

const EXAMPLES: &str = "\
Examples:
  ilweave explain App.dll
  ilweave explain App.dll --filter Parser.next
  ilweave explain Lib.dll --trust FSharp.Core --summary
  ilweave explain App.dll --passes strip-tail --json";

/// Say what a rewrite would change and what it would not, and why; writes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// An assembly as the compiler wrote it
    #[arg(value_name = "FILE")]
    input: PathBuf,
    #[command(flatten)]
    filter: Filter,
    /// Print the summary alone
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print JSON, in the format of `rewrite --report`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    weave: WeaveArgs,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut options = self.weave.to_options();
        options.list_decisions = true;
        let spinner = terminal::spinner(format_args!("Analysing {}", self.input.display()));
        let mut report = ilweave_rewriter::explain(&self.input, &options)?;
        drop(spinner);

        let total = report.decisions.len();
        report
            .decisions
            .retain(|Decision { place, .. }| self.filter.admits(&place.name) || self.filter.admits(&place.il_name));
        print_warnings(&report);
        if self.json { terminal::print_json(&report) } else { self.page(&report, total).print() }?;
        Ok(ExitCode::SUCCESS)
    }

    fn page(&self, report: &Report, total: usize) -> Page {
        let mut page = Page::default();
        page.span(STRONG, report.input.display());
        if report.outcome == Outcome::AlreadyWoven {
            page.line(PLAIN, ": already woven with these options; explain the unwoven file to see the decisions");
            return page;
        }
        let shown = report.decisions.len();
        let changed = report.decisions.iter().filter(|decision| decision.changed).count();
        page.span(PLAIN, format_args!(": {changed} to change, {} to keep", shown - changed));
        if shown < total {
            page.span(PLAIN, format_args!(" (the filter hides {})", count(total - shown, "decision")));
        }
        page.end_line();
        count_reasons(&mut page, report);
        name_dependencies(&mut page, report);
        if !self.summary {
            list_decisions(&mut page, &report.decisions);
        }
        page
    }
}

fn count_reasons(page: &mut Page, report: &Report) {
    let mut passes: BTreeMap<_, BTreeMap<_, usize>> = BTreeMap::new();
    for decision in &report.decisions {
        *passes.entry(decision.pass).or_default().entry((!decision.changed, decision.reason)).or_default() += 1;
    }
    for (pass, reasons) in passes {
        page.line(STRONG, format_args!("  {pass}"));
        for ((kept, reason), number) in reasons {
            page.span(PLAIN, format_args!("{number:>8} "));
            verdict(page, !kept).line(PLAIN, reason.text());
        }
    }
}

fn name_dependencies(page: &mut Page, report: &Report) {
    if !report.relied_on.is_empty() {
        let names: Vec<&str> = report.relied_on.iter().map(|reliance| reliance.name.as_str()).collect();
        page.line(PLAIN, format_args!("  Relies on the code of {}.", names.join(", ")));
    }
    let mut cures: BTreeMap<String, usize> = BTreeMap::new();
    for cure in report.decisions.iter().filter_map(cure) {
        *cures.entry(cure).or_default() += 1;
    }
    for (cure, number) in cures {
        page.line(NOTICE, format_args!("  {cure} ({}).", count(number, "decision")));
    }
}

/// The option that might change this decision.
fn cure(decision: &Decision) -> Option<String> {
    let name = decision.dependency.as_ref()?;
    Some(if decision.reason == Reason::DependencyNotTrusted {
        format!("{name} is not trusted: --trust {name} would help")
    } else {
        format!("{name} was not found: --reference with the {name}.dll that runs would help")
    })
}

fn list_decisions(page: &mut Page, decisions: &[Decision]) {
    let mut in_source_order: Vec<&Decision> = decisions.iter().collect();
    in_source_order.sort_by_key(|Decision { place, .. }| {
        (place.source.is_none(), place.source.as_ref().map(|source| (&source.file, source.line)), &place.name)
    });
    for group in in_source_order.chunk_by(|a, b| (&a.place.name, &a.place.source) == (&b.place.name, &b.place.source)) {
        page.end_line().span(STRONG, &group[0].place.name);
        locate(page, &group[0].place);
        for decision in group {
            describe(page, decision);
        }
    }
}

fn describe(page: &mut Page, decision: &Decision) {
    const INDENT: &str = "           ";
    verdict(page.span(PLAIN, "  "), decision.changed);
    page.span(PLAIN, format_args!("{}: {}", decision.pass, decision.reason.text()));
    if let Some(edit) = decision.edit {
        page.span(FAINT, format_args!(" (edit {edit})"));
    }
    page.end_line();
    let (first, next) = evidence_labels(decision.reason);
    for (index, place) in decision.related.iter().enumerate() {
        let label = if index == 0 { first } else { next };
        page.span(PLAIN, format_args!("{INDENT}{label:>width$} {}", place.name, width = first.len()));
        locate(page, place);
    }
    if let Some(cure) = cure(decision) {
        page.line(NOTICE, format_args!("{INDENT}{cure}"));
    }
}

/// What to put before the first of a decision's related places, and before the others.
fn evidence_labels(reason: Reason) -> (&'static str, &'static str) {
    match reason {
        Reason::OnTailCycle | Reason::UnprefixedCycle | Reason::Recursive => ("cycle: ->", "->"),
        Reason::Escapes => ("escapes at:", ""),
        Reason::HeldByEscapingClosure => ("held by:", ""),
        Reason::TailChainEnds | Reason::WalksArgument | Reason::MayReenter => ("calls:", ""),
        _ => ("see:", ""),
    }
}

fn verdict(page: &mut Page, changed: bool) -> &mut Page {
    if changed { page.span(GOOD, "changed  ") } else { page.span(NOTICE, "kept     ") }
}

/// Ends the line with where `place` is, in the form that editors make a link of.
fn locate(page: &mut Page, place: &Place) {
    match (&place.source, place.il_offset) {
        (Some(source), _) => page.line(FAINT, format_args!("  {}:{}", source.file, source.line)),
        (None, Some(offset)) => page.line(FAINT, format_args!("  {} at IL_{offset:04x}", place.il_name)),
        (None, None) => page.end_line(),
    };
}
