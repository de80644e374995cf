//! `ilweave bench`. Its statistics are tested on seeded data beside their code; nothing here depends on speed.

use std::fs;

use anyhow::Result;
use serde_json::Value;
use testkit::Sdk;

use crate::cli::{assert_refused, on_pair, subjects};

#[test]
fn runs_alternate_after_a_warm_up_with_the_same_arguments_and_input() -> Result<()> {
    let [before, after] = subjects(Sdk::newest()?)?;
    let scratch = tempfile::tempdir()?;
    let (log, input) = (scratch.path().join("log"), scratch.path().join("input"));
    fs::write(&input, "fed")?;
    let mut bench = on_pair("bench", &before, &after);
    bench.args(["--runs", "5", "--warmup", "1", "--json", "--input"]).arg(input).args(["--", "log"]).arg(&log);
    let result: Value = serde_json::from_str(&testkit::run(bench.args(["a b", "@c"]))?.success()?)?;

    let expected = [42, 43, 43, 42].repeat(3).iter().map(|build| format!("{build} fed a b|@c\n")).collect::<String>();
    assert_eq!(fs::read_to_string(log)?, expected);
    assert_eq!(result["format_version"], 1);
    assert!(
        ["before", "after"].iter().all(|side| result[side]["seconds"].as_array().is_some_and(|times| times.len() == 5))
    );
    let [low, estimate, high] =
        ["low", "estimate", "high"].map(|field| result["speedup"][field].as_f64().expect("a number"));
    assert!(low <= estimate && estimate <= high);
    assert_eq!(result["verdict"] == "no-difference", low <= 1.0 && 1.0 <= high);
    Ok(())
}

#[test]
fn a_run_that_fails_is_not_timed() -> Result<()> {
    let [good, bad] = subjects(Sdk::newest()?)?;
    let broken = testkit::run(on_pair("bench", &good, &bad).args(["--", "fail-if-changed"]))?;
    assert_eq!((broken.status.code(), broken.stdout.as_str()), (Some(1), ""));
    assert!(broken.stderr.contains(&format!("{}: exited with status 1", bad.dll().display())), "{broken:?}");
    assert_refused(&testkit::run(on_pair("bench", &good, &bad).args(["--", "throw"]))?, &["Subject.dll", "on purpose"]);

    let allowed = testkit::run(on_pair("bench", &good, &bad).args(["--runs", "5", "--any-status", "--", "status"]))?;
    assert!(allowed.success()?.contains("99% confidence interval"));
    Ok(())
}

#[test]
fn what_cannot_be_run_is_refused_with_the_cure() -> Result<()> {
    let [program, _] = subjects(Sdk::newest()?)?;
    let bench = || on_pair("bench", &program, &program);
    assert_refused(&testkit::run(bench().args(["--runs", "2"]))?, &["--runs"]);
    assert_refused(&testkit::run(bench().args(["--timeout", "0"]))?, &["above zero"]);
    assert_refused(&testkit::run(bench().args(["--input", "absent.txt"]))?, &["absent.txt", "cannot read"]);
    assert_refused(&testkit::run(bench().args(["--command", "dotnet test"]))?, &["dotnet test", "follow --"]);
    assert_refused(
        &testkit::run(bench().env("PATH", "").env_remove("DOTNET_ROOT"))?,
        &["dotnet was not found", "--dotnet"],
    );

    let library = program.copy()?;
    fs::remove_file(library.dll().with_extension("runtimeconfig.json"))?;
    assert_refused(&testkit::run(&mut on_pair("bench", &library, &library))?, &["Subject.dll", "--app", "--command"]);
    Ok(())
}
