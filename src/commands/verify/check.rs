//! What one check found.

use serde::Serialize;

use crate::terminal::{BAD, FAINT, GOOD, PLAIN, Page};

#[derive(Serialize)]
pub(super) struct Check {
    pub(super) name: &'static str,
    pub(super) failures: Vec<String>,
    /// What could not be checked, and what else the reader should know.
    pub(super) notes: Vec<String>,
}

impl Check {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, failures: Vec::new(), notes: Vec::new() }
    }

    pub(super) fn failed(name: &'static str, failure: String) -> Self {
        Self { failures: vec![failure], ..Self::new(name) }
    }

    pub(super) fn has_passed(&self) -> bool {
        self.failures.is_empty()
    }

    pub(super) fn show(&self, page: &mut Page) {
        verdict(page, self.has_passed()).line(PLAIN, self.name);
        self.show_details(page, "");
    }

    pub(super) fn show_details(&self, page: &mut Page, label: &str) {
        for failure in &self.failures {
            page.line(PLAIN, format_args!("          {label}{failure}"));
        }
        for note in &self.notes {
            page.line(FAINT, format_args!("          note: {note}"));
        }
    }
}

pub(super) fn verdict(page: &mut Page, has_passed: bool) -> &mut Page {
    if has_passed { page.span(GOOD, "ok      ") } else { page.span(BAD, "FAILED  ") }
}
