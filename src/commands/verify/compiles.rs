//! The check that the optimising JIT compiles every changed method.

use std::collections::BTreeMap;

use anyhow::Result;
use ilweave_rewriter::diff::{self, Change, Method, MethodDiff};

use super::check::Check;
use crate::jit::{Compilation, Outcome, Probe};
use crate::run::{Builds, HostArgs};
use crate::subject::Pair;
use crate::terminal::count;

pub(super) fn check(host: &HostArgs, pair: &Pair, builds: &Builds) -> Result<Check> {
    let methods = diff::compare(&pair.before, &pair.after)?;
    let changed: Vec<(&MethodDiff, &Method)> = methods
        .iter()
        .filter(|method| method.change != Change::Unchanged)
        .filter_map(|method| Some((method, method.after.as_ref().filter(|after| after.has_body)?)))
        .collect();
    let probe = Probe::new(host, builds, &pair.references)?;
    let after = probe.compile(&builds.after, &changed.iter().map(|(_, after)| *after).collect::<Vec<_>>())?;

    let with_bodies = methods.iter().filter_map(|method| method.before.as_ref()).filter(|before| before.has_body);
    let by_old_token: BTreeMap<u32, &Method> = with_bodies.map(|before| (before.token, before)).collect();

    // Only what fails needs trying in BEFORE, to see whether the rewrite is to blame.
    let troubled: Vec<(&MethodDiff, &Outcome)> = changed
        .iter()
        .map(|(method, version)| (*method, &after.outcomes[&version.token]))
        .filter(|(_, outcome)| **outcome != Outcome::Compiled)
        .collect();
    let made_from = |method: &MethodDiff| -> Vec<&Method> {
        let tokens = method.after.iter().flat_map(|after| &after.made_from);
        let others = tokens.filter_map(|token| by_old_token.get(token).copied());
        method.before.iter().filter_map(|own| by_old_token.get(&own.token).copied()).chain(others).collect()
    };
    let mut originals: Vec<&Method> = troubled.iter().flat_map(|(method, _)| made_from(method)).collect();
    originals.sort_by_key(|original| original.token);
    originals.dedup_by_key(|original| original.token);
    let before =
        if originals.is_empty() { Compilation::default() } else { probe.compile(&builds.before, &originals)? };

    let mut check = Check::new("jit");
    let compiled = changed.len() - troubled.len();
    check.notes.push(format!(
        ".NET {} compiled {compiled} of {}",
        after.runtime,
        count(changed.len(), "changed method")
    ));
    let mut missing: BTreeMap<&str, usize> = BTreeMap::new();
    for (method, outcome) in troubled {
        let outcomes = || made_from(method).into_iter().filter_map(|original| before.outcomes.get(&original.token));
        let own = outcomes().next().filter(|_| method.before.is_some());
        let original = outcomes().find(|original| original.is_fault()).or(own);
        match outcome {
            _ if is_blamed(outcome, original) => check.failures.push(format!("{} {outcome}", method.name)),
            Outcome::Missing(name) => *missing.entry(name).or_default() += 1,
            Outcome::Uninstantiable => check.notes.push(format!("{} {outcome}", method.name)),
            _ => check.notes.push(format!("as in BEFORE, {} {outcome}", method.name)),
        }
    }
    // With nothing compiled, passing would claim a check that was never made.
    let list = if compiled == 0 { &mut check.failures } else { &mut check.notes };
    list.extend(missing.into_iter().map(|(name, number)| {
        format!("{name} was not found, so {} could not be compiled; name it with --reference", count(number, "method"))
    }));
    Ok(check)
}

/// `original` is what became of the same code in BEFORE.
fn is_blamed(outcome: &Outcome, original: Option<&Outcome>) -> bool {
    match (outcome, original) {
        (Outcome::Compiled | Outcome::Uninstantiable, _) => false,
        (Outcome::Missing(_), _) => original == Some(&Outcome::Compiled),
        (Outcome::Crashed(..), _) => !matches!(original, Some(Outcome::Crashed(..))),
        (Outcome::Refused(_), _) => !original.is_some_and(Outcome::is_fault),
    }
}

#[test]
fn a_fault_is_blamed_on_the_rewrite_unless_the_original_has_it_too() {
    let refused = Outcome::Refused("InvalidProgramException".into());
    let crashed = Outcome::Crashed(crate::run::Ending::TooMuchOutput, String::new());
    let missing = Outcome::Missing("Lib".into());
    for fault in [&refused, &crashed, &missing] {
        assert!(is_blamed(fault, Some(&Outcome::Compiled)));
        assert!(!is_blamed(fault, Some(fault)));
    }
    assert!(is_blamed(&refused, None) && is_blamed(&crashed, None) && !is_blamed(&missing, None));
    assert!(is_blamed(&crashed, Some(&refused)) && is_blamed(&refused, Some(&missing)));
}
