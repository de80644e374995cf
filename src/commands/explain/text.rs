//! The decisions for a reader: a summary, and then each by file and line.

use std::collections::BTreeMap;

use ilweave_rewriter::{Decision, Outcome, Place, Reason};

use super::advice::Explanation;
use crate::terminal::{FAINT, GOOD, NOTICE, PLAIN, Page, STRONG, count};

pub(super) fn summarise(page: &mut Page, explanation: &Explanation, all: bool) {
    let (report, shown) = (&explanation.report, explanation.shown(all));
    page.span(STRONG, report.input.display());
    if report.outcome == Outcome::AlreadyWoven {
        page.line(PLAIN, ": already woven with these options; explain the unwoven file to see the decisions");
        return;
    }
    let (total, changed) =
        (report.decisions.len(), report.decisions.iter().filter(|decision| decision.changed).count());
    page.span(PLAIN, format_args!(": {changed} to change, {} to keep", total - changed));
    if shown.len() < total {
        page.span(PLAIN, format_args!(" (--all shows the {} that you can do nothing about)", total - shown.len()));
    }
    if explanation.filtered > 0 {
        page.span(PLAIN, format_args!(" (the filter hides {})", count(explanation.filtered, "decision")));
    }
    page.end_line();
    count_reasons(page, &shown);
    name_dependencies(page, explanation);
}

fn count_reasons(page: &mut Page, decisions: &[&Decision]) {
    let mut passes: BTreeMap<_, BTreeMap<_, usize>> = BTreeMap::new();
    for decision in decisions {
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

fn name_dependencies(page: &mut Page, explanation: &Explanation) {
    let report = &explanation.report;
    if !report.relied_on.is_empty() {
        let names: Vec<&str> = report.relied_on.iter().map(|reliance| reliance.name.as_str()).collect();
        page.line(PLAIN, format_args!("  Relies on the code of {}.", names.join(", ")));
    }
    let mut cures: BTreeMap<String, usize> = BTreeMap::new();
    for cure in report.decisions.iter().filter_map(|decision| explanation.cure(decision)) {
        *cures.entry(cure).or_default() += 1;
    }
    for (cure, number) in cures {
        page.line(NOTICE, format_args!("  {cure} ({}).", count(number, "decision")));
    }
}

pub(super) fn list(page: &mut Page, explanation: &Explanation, all: bool) {
    for group in
        explanation.shown(all).chunk_by(|a, b| (&a.place.name, &a.place.source) == (&b.place.name, &b.place.source))
    {
        page.end_line().span(STRONG, &group[0].place.name);
        if let share @ 0.0005.. = explanation.share(&group[0].place) {
            page.span(PLAIN, format_args!(" ({:.1}% of the time)", share * 100.0));
        }
        locate(page, &group[0].place);
        for decision in group {
            describe(page, decision, explanation.advice(decision));
        }
    }
}

fn describe(page: &mut Page, decision: &Decision, advice: Option<String>) {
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
    if let Some(advice) = advice {
        page.line(NOTICE, format_args!("{INDENT}to gain more: {advice}"));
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
