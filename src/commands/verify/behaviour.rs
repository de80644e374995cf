//! The check that both builds print the same and exit alike.

use std::cmp::Reverse;

use anyhow::Result;
use regex_lite::Regex;

use super::check::Check;
use crate::run::{Build, Builds, Finished, Runner};
use crate::terminal;

/// How much of a differing line is quoted, in bytes.
const QUOTED: usize = 120;

/// What may differ between the two runs.
#[derive(clap::Args)]
pub(super) struct Tolerance {
    /// Text that may differ between runs, such as a time; may be repeated
    #[arg(long, value_name = "REGEX", help_heading = "Running")]
    ignore: Vec<Regex>,
    /// Compare no output, and require both runs to exit with status 0
    #[arg(long, help_heading = "Running", conflicts_with = "ignore")]
    status_only: bool,
}

pub(super) fn check(args: &Tolerance, builds: &Builds, runner: &Runner) -> Result<Check> {
    let mut check = Check::new("run");
    let observe = |build: &Build| -> Result<Finished> {
        let _spinner = terminal::spinner(format_args!("Running {}", build.given.display()));
        let mut run = runner.run(build)?;
        run.stdout = normalise(&run.stdout, build, &args.ignore);
        run.stderr = normalise(&run.stderr, build, &args.ignore);
        Ok(run)
    };
    let (before, after) = (observe(&builds.before)?, observe(&builds.after)?);

    for (label, run) in [("BEFORE", &before), ("AFTER", &after)] {
        if run.ending.was_stopped() || (args.status_only && !run.ending.is_success()) {
            check.failures.push(format!("{label} {}", run.describe()));
        }
    }
    if !check.failures.is_empty() {
        return Ok(check);
    }
    if !args.status_only {
        check.failures = differences(&before, &after);
    }
    if check.failures.is_empty() {
        check.notes.push(format!("each {}", after.describe()));
    } else if !differences(&before, &observe(&builds.before)?).is_empty() {
        check.notes.push("two runs of BEFORE differ too; mask what varies with --ignore, or use --status-only".into());
    }
    Ok(check)
}

fn differences(before: &Finished, after: &Finished) -> Vec<String> {
    let status =
        (before.ending != after.ending).then(|| format!("BEFORE {}, but AFTER {}", before.ending, after.describe()));
    let stdout = first_difference("standard output", &before.stdout, &after.stdout);
    let stderr = first_difference("standard error", &before.stderr, &after.stderr);
    [status, stdout, stderr].into_iter().flatten().collect()
}

fn first_difference(stream: &str, before: &[u8], after: &[u8]) -> Option<String> {
    if before == after {
        return None;
    }
    let common = &before[..before.iter().zip(after).take_while(|(before, after)| before == after).count()];
    let line = common.iter().filter(|byte| **byte == b'\n').count() + 1;
    let line_start = common.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);
    let start = line_start.max(common.len().saturating_sub(QUOTED / 2));
    let quote = |output: &[u8]| match output[start..].split_inclusive(|byte| *byte == b'\n').next() {
        Some(line) => format!("{:?}", String::from_utf8_lossy(&line[..line.len().min(QUOTED)])),
        None => "nothing more".to_owned(),
    };
    Some(format!("{stream} differs at line {line}: BEFORE has {}, AFTER has {}", quote(before), quote(after)))
}

/// Takes out what may differ: stack frames, the folder that the build runs in, and what the user said to ignore.
fn normalise(output: &[u8], build: &Build, ignore: &[Regex]) -> Vec<u8> {
    // The runtime resolves links. The longer spelling goes first, since it may hold the other.
    let spellings = build.folder().canonicalize().into_iter().chain([build.folder().to_owned()]);
    let mut folders: Vec<String> =
        spellings.filter(|path| path.parent().is_some()).map(|path| path.display().to_string()).collect();
    folders.sort_by_key(|folder| Reverse(folder.len()));
    let mut normal = Vec::with_capacity(output.len());
    for line in output.split_inclusive(|byte| *byte == b'\n') {
        let Ok(line) = str::from_utf8(line) else {
            normal.extend(line);
            continue;
        };
        if is_stack_frame(line) {
            continue;
        }
        let text = line.trim_end_matches(['\r', '\n']);
        let placed = folders.iter().fold(text.to_owned(), |text, folder| text.replace(folder, "<folder>"));
        let masked = ignore.iter().fold(placed, |text, pattern| pattern.replace_all(&text, "").into_owned());
        normal.extend(masked.bytes().chain(line[text.len()..].bytes()));
    }
    normal
}

/// As in `   at App.main(String[] args) in App.fs:line 3`.
fn is_stack_frame(line: &str) -> bool {
    let Some((method, rest)) = line.strip_prefix("   at ").and_then(|frame| frame.split_once('(')) else {
        return false;
    };
    method.contains('.') && !method.ends_with(' ') && (rest.trim_end().ends_with(')') || rest.contains(") in "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_quoted_with_its_line() {
        let describe = |before: &[u8], after: &[u8]| first_difference("it", before, after).unwrap_or_default();
        assert_eq!(describe(b"a\n", b"a\n"), "");
        assert_eq!(
            describe(b"a\nb 1\nc", b"a\nb 2\nd"),
            r#"it differs at line 2: BEFORE has "b 1\n", AFTER has "b 2\n""#
        );
        assert_eq!(describe(b"a\n", b"a\nb"), r#"it differs at line 2: BEFORE has nothing more, AFTER has "b""#);
        assert!(describe(b"\xfe", b"\xff").starts_with("it differs"));
        let long = |end: &str| format!("{}{end}", "x".repeat(10_000)).into_bytes();
        let text = describe(&long("1"), &long("2"));
        assert!(text.len() < 300 && text.contains("x1") && text.contains("x2"), "{text}");
    }

    #[test]
    fn only_stack_frames_are_taken_for_them() {
        assert!(is_stack_frame("   at App.go@3.Invoke(Int32 n)\r\n"));
        assert!(is_stack_frame("   at App.main(String[] args) in /a b/App.fs:line 3\n"));
        assert!(!is_stack_frame("   at 3.5 metres (or so)\n"));
        assert!(!is_stack_frame("   at noon\n"));
    }
}
