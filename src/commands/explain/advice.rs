//! Which decisions are worth a reader's time, and what the reader can do about each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use ilweave_rewriter::{Decision, Options, Pass, Place, Reason, Report};

use crate::files::stem;

type Key = (Pass, String, Option<u32>);

/// The report on one assembly, with what was tried to see what would help.
pub(crate) struct Explanation {
    pub(crate) report: Report,
    /// How many decisions the filter took out.
    pub(super) filtered: usize,
    /// By dependency: what would change if it were trusted.
    gains: BTreeMap<String, BTreeSet<Key>>,
    /// The settings are MSBuild's.
    is_of_project: bool,
    /// By file and line, if there is a profile: its part of the run's time.
    shares: BTreeMap<(String, u32), f64>,
}

fn key(decision: &Decision) -> Key {
    (decision.pass, decision.place.il_name.clone(), decision.place.il_offset)
}

impl Explanation {
    pub(crate) fn of(input: &Path, options: &Options, gives_advice: bool, is_of_project: bool) -> Result<Self> {
        let (report, mut gains) = (ilweave_rewriter::explain(input, options)?, BTreeMap::new());
        let untrusted = report.decisions.iter().filter(|it| gives_advice && it.reason == Reason::DependencyNotTrusted);
        for name in BTreeSet::from_iter(untrusted.filter_map(|decision| decision.dependency.clone())) {
            let mut trusting = options.clone();
            trusting.trust.push(name.clone());
            let decisions = ilweave_rewriter::explain(input, &trusting)?.decisions;
            gains.insert(name, decisions.iter().filter(|decision| decision.changed).map(key).collect());
        }
        let share = options.profile.as_ref().map(|profile| profile.shares(&stem(input)));
        let sources = report.decisions.iter().filter_map(|decision| decision.place.source.as_ref());
        let shares =
            sources.filter_map(|it| Some(((it.file.clone(), it.line), share.as_ref()?(&it.file, it.line)))).collect();
        Ok(Self { report, filtered: 0, gains, is_of_project, shares })
    }

    pub(super) fn share(&self, place: &Place) -> f64 {
        place.source.as_ref().and_then(|it| self.shares.get(&(it.file.clone(), it.line))).copied().unwrap_or(0.0)
    }

    /// The setting that would change this decision.
    pub(super) fn cure(&self, decision: &Decision) -> Option<String> {
        let name = decision.dependency.as_ref()?;
        let (trust, reference) = if self.is_of_project {
            ("ILWeaveTrust with", "an ILWeaveReference item")
        } else {
            ("--trust", "--reference")
        };
        match decision.reason {
            Reason::DependencyNotTrusted => (self.gains.get(name)?.contains(&key(decision)))
                .then(|| format!("{trust} {name} would help, if this always ships with that very build of {name}")),
            _ => Some(format!("{name} was not found: {reference} with the {name}.dll that runs would help")),
        }
    }

    /// What to change in the source or the settings.
    pub(crate) fn advice(&self, decision: &Decision) -> Option<String> {
        self.cure(decision).or_else(|| decision.reason.advice().map(str::to_owned))
    }

    /// By cost, and then as in the source. Without `all`: what changed, and what the user could do something about.
    pub(super) fn shown(&self, all: bool) -> Vec<&Decision> {
        // No source can spell the names of ilweave's own helpers.
        let is_the_users = |decision: &Decision| !decision.place.name.starts_with('<');
        let matters = |decision: &&Decision| {
            all || decision.changed || (is_the_users(decision) && self.advice(decision).is_some())
        };
        let mut shown: Vec<&Decision> = self.report.decisions.iter().filter(matters).collect();
        shown.sort_by_key(|Decision { place, .. }| {
            (place.source.is_none(), place.source.as_ref().map(|source| (&source.file, source.line)), &place.name)
        });
        shown.sort_by(|one, other| self.share(&other.place).total_cmp(&self.share(&one.place)));
        shown
    }
}
