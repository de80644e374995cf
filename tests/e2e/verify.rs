//! `verify` without `--run`: planted faults, each beside near misses that must pass.
//!
//! Each `.il` file under `verify/` holds two builds. A line that starts with `-` is in the first alone, and one with
//! `+` in the second. `! CHECK: TEXT | TEXT` expects one failure that holds each text, and `?` likewise a note.
//! No other failure may be found.

mod files;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::harness::run_ilweave;

/// What `verify --json` printed, as lines of the form `check: text`.
struct Findings {
    failures: Vec<String>,
    notes: Vec<String>,
}

impl Findings {
    fn of(before: &Path, after: &Path) -> Result<Self> {
        let finished = run_ilweave(["verify".as_ref(), before, after, "--json".as_ref()])?;
        let verdict: Value = serde_json::from_str(&finished.stdout).with_context(|| finished.to_string())?;
        let lines = |list: &str| -> Vec<String> {
            let checks = verdict["checks"].as_array().into_iter().flatten();
            let texts =
                checks.flat_map(|check| check[list].as_array().into_iter().flatten().map(|it| (&check["name"], it)));
            texts.filter_map(|(name, text)| Some(format!("{}: {}", name.as_str()?, text.as_str()?))).collect()
        };
        let findings = Self { failures: lines("failures"), notes: lines("notes") };
        ensure!(finished.status.code() == Some((!findings.failures.is_empty()).into()), "wrong status: {finished}");
        Ok(findings)
    }

    fn has_failure(&self, pattern: &str) -> bool {
        self.failures.iter().any(|line| matches(line, pattern))
    }

    /// Each failure matches one of the patterns, and each pattern one failure.
    fn require_exactly(&self, patterns: &[&str]) -> Result<()> {
        let (mut unexpected, mut missed) = (self.failures.clone(), Vec::new());
        for pattern in patterns {
            match unexpected.iter().position(|line| matches(line, pattern)) {
                Some(at) => _ = unexpected.remove(at),
                None => missed.push(pattern),
            }
        }
        ensure!(unexpected.is_empty() && missed.is_empty(), "not found: {missed:#?}\nnot expected: {unexpected:#?}");
        Ok(())
    }

    fn require_note(&self, pattern: &str) -> Result<()> {
        ensure!(self.notes.iter().any(|line| matches(line, pattern)), "no {pattern:?} in {:#?}", self.notes);
        Ok(())
    }
}

fn matches(line: &str, pattern: &str) -> bool {
    let (check, texts) = pattern.split_once(": ").unwrap_or((pattern, ""));
    line.starts_with(check) && texts.split(" | ").all(|text| line.contains(text))
}

fn check_il_file(name: &str) -> Result<Findings> {
    let text = fs::read_to_string(testkit::repository().join("tests/e2e/verify").join(name))?;
    let dir = tempfile::tempdir()?;
    let assemble = |name: &str, own: char, other: char| {
        let lines = text
            .lines()
            .map(|line| if line.starts_with([other, '!', '?']) { "" } else { line.trim_start_matches(own) });
        let (source, assembly) = (dir.path().join(format!("{name}.il")), dir.path().join(format!("{name}.dll")));
        fs::write(&source, lines.collect::<Vec<_>>().join("\n"))?;
        testkit::mono::assemble(&source, &assembly, &["-dll"]).map(|()| assembly)
    };
    let (before, after) = (assemble("before", '-', '+')?, assemble("after", '+', '-')?);
    let unchanged = ilweave_rewriter::verify::verify(&before, &before, &Default::default())?;
    ensure!(unchanged.passed(), "{unchanged}");
    let findings = Findings::of(&before, &after)?;
    findings.require_exactly(&text.lines().filter_map(|line| line.strip_prefix("! ")).collect::<Vec<_>>())?;
    text.lines().filter_map(|line| line.strip_prefix("? ")).try_for_each(|pattern| findings.require_note(pattern))?;
    Ok(findings)
}

#[test]
fn invalid_code_is_found_unless_the_original_has_the_fault() -> Result<()> {
    check_il_file("Code.il")?.require_note("il: the original has too | WasAlwaysWrong")
}

#[test]
fn a_lost_prefix_is_found_on_a_cycle_and_nowhere_else() -> Result<()> {
    check_il_file("Cycles.il")?.require_note("record: no ilweave marker")
}

#[test]
fn changed_declarations_are_found_whatever_their_tokens() -> Result<()> {
    check_il_file("Api.il").map(drop)
}

#[test]
fn changes_to_how_a_method_is_compiled_are_noted_where_nothing_proves_them() -> Result<()> {
    let findings = check_il_file("Frames.il")?;
    ensure!(!findings.notes.iter().any(|note| note.contains("Harmless")), "{:#?}", findings.notes);
    Ok(())
}
