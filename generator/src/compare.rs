//! Reading a generated program's output, in which each line begins with the name of its case.

use std::ops::Range;

use testkit::Finished;

use crate::kind::case_name;

/// How many differing cases, and how many lines of a crash, a message shows.
const SHOWN: usize = 10;

/// What is wrong with a run by itself: it left out a case, or met an exception that no generated code throws.
pub(crate) fn fault(seeds: Range<u64>, run: &Finished) -> Option<String> {
    if let Some(line) = run.stdout.lines().find(|line| line.contains("FAULT")) {
        return Some(format!("an unexpected exception: {line}"));
    }
    let printed = cases(&run.stdout);
    let mut names = printed.iter().map(|case| case.name);
    early_end(seeds.map(case_name).find(|name| names.next() != Some(name)).as_deref(), run)
}

/// How a run differs from the `expected` output, by case and seed.
pub(crate) fn difference(expected: &str, run: &Finished) -> Option<String> {
    let (expected, mut found) = (cases(expected), cases(&run.stdout));
    // A program that died may have printed a part of its last case.
    if let Some(last) = found.len().checked_sub(1)
        && !run.status.success()
        && expected.get(last).is_some_and(|whole| whole.lines.len() > found[last].lines.len())
    {
        found.pop();
    }
    let mut findings: Vec<_> =
        expected.iter().zip(&found).filter_map(|(before, after)| before.against(after)).collect();
    if findings.len() > SHOWN {
        let more = findings.split_off(SHOWN).len();
        findings.push(format!("{more} more cases differ"));
    }
    findings.extend(early_end(expected.get(found.len()).map(|case| case.name), run));
    if findings.is_empty() && found.len() > expected.len() {
        findings.push("more was printed after the last case".to_owned());
    }
    (!findings.is_empty()).then(|| findings.join("\n"))
}

/// What one case printed.
struct Case<'a> {
    name: &'a str,
    lines: Vec<&'a str>,
}

impl Case<'_> {
    /// The first line in which `after` differs.
    fn against(&self, after: &Self) -> Option<String> {
        let count = self.lines.len().max(after.lines.len());
        let [before, after] = [self, after].map(|case| case.lines.iter().copied().chain(std::iter::repeat("nothing")));
        let (before, after) = before.zip(after).take(count).find(|(before, after)| !is_as_good(before, after))?;
        Some(format!("{} differs\n  before: {before}\n  after:  {after}", describe(self.name)))
    }
}

/// A level may take twice the stack, and a walk may let go of more. Anything else must be the same.
fn is_as_good(before: &str, after: &str) -> bool {
    let measure = |line: &str, gauge: &str| line.split_once(' ')?.1.strip_prefix(gauge)?.parse::<u64>().ok();
    let is_within = |(gauge, factor)| {
        measure(before, gauge).zip(measure(after, gauge)).is_some_and(|(before, after)| after <= before * factor)
    };
    before == after || [("stack ", 2), ("held ", 1)].into_iter().any(is_within)
}

/// A line that begins with no case's name belongs to the case above it.
fn cases(output: &str) -> Vec<Case<'_>> {
    let mut cases: Vec<Case> = Vec::new();
    for line in output.lines() {
        let name = line.split(' ').next().unwrap_or_default();
        match cases.last_mut() {
            Some(last) if last.name == name || seed_of(name).is_none() => last.lines.push(line),
            _ => cases.push(Case { name, lines: vec![line] }),
        }
    }
    cases
}

fn early_end(missing: Option<&str>, run: &Finished) -> Option<String> {
    let place = match missing {
        Some(name) => format!("in {}", describe(name)),
        None if run.status.success() => return None,
        None => "after the last case".to_owned(),
    };
    let errors: String = run.stderr.lines().take(SHOWN).map(|line| format!("\n  {line}")).collect();
    Some(format!("the program ended {place} with {}{errors}", run.status))
}

fn seed_of(name: &str) -> Option<u64> {
    name.strip_prefix('F')?.parse().ok()
}

fn describe(name: &str) -> String {
    seed_of(name).map_or_else(|| name.to_owned(), |seed| format!("{name} (seed {seed})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPECTED: &str = "F7 1,2 00aa\nF8 threw,4 00bb\nF9 5 00cc\n";

    fn printed(stdout: &str) -> Finished {
        Finished {
            command: String::new(),
            status: Default::default(),
            stdout: stdout.to_owned(),
            stderr: String::new(),
        }
    }

    #[test]
    fn the_same_output_is_no_difference() {
        assert_eq!(difference(EXPECTED, &printed(EXPECTED)), None);
        assert_eq!(fault(7..10, &printed(EXPECTED)), None);
    }

    #[test]
    fn a_changed_trace_names_its_function() {
        let found = difference(EXPECTED, &printed(&EXPECTED.replace("00bb", "00bc")));
        assert_eq!(found.unwrap(), "F8 (seed 8) differs\n  before: F8 threw,4 00bb\n  after:  F8 threw,4 00bc");
    }

    #[test]
    fn stack_may_double_and_memory_may_be_let_go() {
        let agrees = |before: &str, after: &str| difference(before, &printed(after)).is_none();
        assert!(agrees("F1 stack 48", "F1 stack 96") && agrees("F1 held 1", "F1 held 0"));
        assert!(!agrees("F1 stack 48", "F1 stack 97") && !agrees("F1 stack 0", "F1 stack 16"));
        assert!(!agrees("F1 held 0", "F1 held 1"));
    }

    #[test]
    fn missing_and_extra_lines_are_differences() {
        let found = difference(EXPECTED, &printed("F7 1,2 00aa\n")).unwrap();
        assert!(found.starts_with("the program ended in F8 (seed 8)"), "{found}");
        assert!(difference(EXPECTED, &printed(&format!("{EXPECTED}more\n"))).is_some());
    }

    #[test]
    fn an_exception_that_was_not_planned_is_a_fault() {
        let found = fault(7..8, &printed("F7 FAULT:InvalidProgramException 00aa\n"));
        assert_eq!(found.unwrap(), "an unexpected exception: F7 FAULT:InvalidProgramException 00aa");
    }
}
