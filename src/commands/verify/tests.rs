//! The check that a project's tests end alike on both builds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quick_xml::Reader;
use quick_xml::events::Event;

use super::check::Check;
use crate::files::stem;
use crate::project::{Built, Kind, Output, Side};
use crate::run::{Finished, Limit, execute};
use crate::subject::differing;
use crate::terminal::{self, count};

/// By the name of a test, how each of its cases ended.
type Outcomes = BTreeMap<String, Vec<String>>;

pub(super) fn require_tests(built: &Built) -> Result<()> {
    let has_tests = built.outputs.iter().any(|output| output.kind == Kind::Tests);
    ensure!(
        has_tests,
        "{}: has no test project; name the tests' own project, or a solution that holds it",
        built.project.display()
    );
    Ok(())
}

pub(super) fn check(built: &Built, timeout: Duration) -> Result<Check> {
    let (mut check, mut has_woven_code) = (Check::new("tests"), false);
    for tests in built.outputs.iter().filter(|output| output.kind == Kind::Tests) {
        let name = stem(&tests.project);
        if differing(&tests.unwoven.with_file_name(""), &tests.woven.with_file_name(""), &[])?.is_empty() {
            check.notes.push(format!("{name} uses nothing that is woven, and was not run"));
            continue;
        }
        has_woven_code = true;
        let ((first, before), (second, after)) =
            (run(built, tests, Side::Unwoven, timeout)?, run(built, tests, Side::Woven, timeout)?);
        let ended = |outcomes: &Outcomes, test: &String| {
            outcomes.get(test).map_or("did not run".to_owned(), |it| it.join(", "))
        };
        for test in before.keys().chain(after.keys().filter(|test| !before.contains_key(*test))) {
            let (was, is) = (ended(&before, test), ended(&after, test));
            if was != is {
                check.failures.push(format!("{name}: {test} {was} unwoven, but {is} woven"));
            } else if is.contains("failed") {
                check.notes.push(format!("{name}: {test} fails in both builds"));
            }
        }
        if !before.values().flatten().any(|outcome| outcome == "passed") {
            check.failures.push(format!(
                "{name}: no test passed unwoven, so nothing was checked; dotnet test {}",
                first.describe()
            ));
        } else if second.ending.was_stopped() || (first.ending != second.ending && check.has_passed()) {
            check.failures.push(format!(
                "{name}: unwoven, dotnet test {}; woven, it {}",
                first.ending,
                second.describe()
            ));
        }
        check.notes.push(format!("{name}: {} on each build", count(before.values().flatten().count(), "test")));
    }
    if !has_woven_code {
        check.failures.push("nothing differs: no test project uses an assembly that is woven".to_owned());
    }
    Ok(check)
}

fn run(built: &Built, tests: &Output, side: Side, timeout: Duration) -> Result<(Finished, Outcomes)> {
    let which = if side == Side::Woven { "woven" } else { "unwoven" };
    let _stage = terminal::stage(format_args!("Running {}, {which}", stem(&tests.project)));
    let results = tempfile::tempdir().context("cannot create a temporary folder")?;
    let mut command = built.test_command(tests, side)?;
    command.args(["--logger", "trx", "--results-directory"]).arg(results.path());
    let finished = execute(command, None, Limit::Total(timeout))?;
    let mut outcomes = Outcomes::new();
    for entry in fs::read_dir(results.path())? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "trx") {
            read_results(&path, &mut outcomes)
                .with_context(|| format!("{}: cannot read the results of its tests", tests.project.display()))?;
        }
    }
    outcomes.values_mut().for_each(|cases| cases.sort());
    Ok((finished, outcomes))
}

fn read_results(path: &Path, outcomes: &mut Outcomes) -> Result<()> {
    let text = fs::read_to_string(path)?;
    let mut reader = Reader::from_str(&text);
    loop {
        match reader.read_event()? {
            Event::Start(tag) | Event::Empty(tag) if tag.name().0 == b"UnitTestResult" => {
                let value = |name| {
                    anyhow::Ok(
                        tag.try_get_attribute(name)?.context("a result is incomplete")?.unescape_value()?.into_owned(),
                    )
                };
                outcomes.entry(value("testName")?).or_default().push(value("outcome")?.to_lowercase());
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
