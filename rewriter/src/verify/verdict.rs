//! What the checks found.

use std::fmt;

/// What every check found. It prints as one line for each failure.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verdict {
    /// Every check, whether it passed or not.
    pub checks: Vec<Check>,
}

/// What one check found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Check {
    /// One word, such as `il` or `api`.
    pub name: &'static str,
    /// A sentence for each fault; none if the check passed.
    pub failures: Vec<String>,
    /// What could not be checked, and what else the reader should know.
    pub notes: Vec<String>,
}

impl Check {
    /// One note for many places of one kind.
    pub(super) fn note_places(&mut self, what: &str, places: &[String]) {
        const SHOWN: usize = 3;
        let Some(shown) = places.chunks(SHOWN).next() else { return };
        let others = if places.len() > SHOWN { format!("; and {} more", places.len() - SHOWN) } else { String::new() };
        self.notes.push(format!("{what}: {}{others}", shown.join("; ")));
    }
}

impl Verdict {
    /// Whether no check has a failure.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.failures.is_empty())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut failures = self.checks.iter().flat_map(|check| check.failures.iter().map(|text| (check.name, text)));
        failures.try_for_each(|(name, text)| writeln!(f, "{name}: {}", text.replace(char::is_control, "\u{fffd}")))
    }
}
