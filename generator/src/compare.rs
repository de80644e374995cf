//! Reading a generated program's output: a line for each function, `F12 RESULTS TRACE`.

use std::ops::Range;

use testkit::Finished;

use crate::source::function_name;

/// How many differing functions, and how many lines of a crash, a message shows.
const SHOWN: usize = 10;

/// What is wrong with a run by itself: it ended early, or met an exception that no generated code throws.
pub(crate) fn fault(seeds: Range<u64>, run: &Finished) -> Option<String> {
    match run.stdout.lines().find(|line| line.contains("FAULT")) {
        Some(line) => Some(format!("an unexpected exception: {line}")),
        None => early_end(seeds, run),
    }
}

/// How a run differs from the `expected` output, by function and seed.
pub(crate) fn difference(seeds: Range<u64>, expected: &str, run: &Finished) -> Option<String> {
    let lines = seeds.clone().zip(expected.lines().zip(run.stdout.lines()));
    let mut findings: Vec<_> = lines
        .filter(|(_, (before, after))| before != after)
        .map(|(seed, (before, after))| format!("{} differs\n  before: {before}\n  after:  {after}", describe(seed)))
        .collect();
    if findings.len() > SHOWN {
        let more = findings.split_off(SHOWN).len();
        findings.push(format!("{more} more functions differ"));
    }
    findings.extend(early_end(seeds, run));
    if findings.is_empty() && run.stdout != expected {
        findings.push("more was printed after the last function".to_owned());
    }
    (!findings.is_empty()).then(|| findings.join("\n"))
}

fn early_end(mut seeds: Range<u64>, run: &Finished) -> Option<String> {
    let place = match seeds.nth(run.stdout.lines().count()) {
        Some(seed) => format!("in {}", describe(seed)),
        None if run.status.success() => return None,
        None => "after the last function".to_owned(),
    };
    let errors: String = run.stderr.lines().take(SHOWN).map(|line| format!("\n  {line}")).collect();
    Some(format!("the program ended {place} with {}{errors}", run.status))
}

fn describe(seed: u64) -> String {
    format!("{} (seed {seed})", function_name(seed))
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
        assert_eq!(difference(7..10, EXPECTED, &printed(EXPECTED)), None);
        assert_eq!(fault(7..10, &printed(EXPECTED)), None);
    }

    #[test]
    fn a_changed_trace_names_its_function() {
        let found = difference(7..10, EXPECTED, &printed(&EXPECTED.replace("00bb", "00bc")));
        assert_eq!(found.unwrap(), "F8 (seed 8) differs\n  before: F8 threw,4 00bb\n  after:  F8 threw,4 00bc");
    }

    #[test]
    fn missing_and_extra_lines_are_differences() {
        let found = difference(7..10, EXPECTED, &printed("F7 1,2 00aa\n")).unwrap();
        assert!(found.starts_with("the program ended in F8 (seed 8)"), "{found}");
        assert!(difference(7..10, EXPECTED, &printed(&format!("{EXPECTED}more\n"))).is_some());
    }

    #[test]
    fn an_exception_that_was_not_planned_is_a_fault() {
        let found = fault(7..8, &printed("F7 FAULT:InvalidProgramException 00aa\n"));
        assert_eq!(found.unwrap(), "an unexpected exception: F7 FAULT:InvalidProgramException 00aa");
    }
}
