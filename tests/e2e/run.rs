//! `ilweave verify --run`: the JIT check, and the comparison of two runs.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;
use testkit::{Program, Project, Sdk};

use crate::cli::{assert_refused, on_pair, subjects};
use crate::harness::weave;

#[derive(Debug, Deserialize)]
struct Verdict {
    passed: bool,
    checks: Vec<Check>,
}

#[derive(Debug, Deserialize)]
struct Check {
    name: String,
    failures: Vec<String>,
    notes: Vec<String>,
}

fn verify_run(before: &Program, after: &Program) -> Command {
    let mut command = on_pair("verify", before, after);
    command.args(["--run", "--json"]);
    command
}

/// Runs the command, and returns the check of this name.
fn check(name: &str, command: &mut Command) -> Result<Check> {
    let finished = testkit::run(command)?;
    let verdict: Verdict = serde_json::from_str(&finished.stdout).with_context(|| format!("{finished:#?}"))?;
    assert_eq!(verdict.passed, verdict.checks.iter().all(|check| check.failures.is_empty()));
    assert_eq!(finished.status.code(), Some(if verdict.passed { 0 } else { 1 }));
    verdict.checks.into_iter().find(|check| check.name == name).with_context(|| format!("{finished:#?}"))
}

#[test]
fn a_changed_constant_in_a_woven_program_passes_every_check_but_the_run() -> Result<()> {
    let source = "let total (a: int, b: int, c: int, d: int, e: int) =\n  \
        let rec up n sum = if n = 0 then sum + a + b + c else down (n - 1) (sum + d)\n  \
        and down n sum = if n = 0 then sum + e else up (n - 1) (sum + 123456789)\n  \
        up 2 0\n\
        System.Console.WriteLine(total (0, 0, 0, 0, System.Environment.ProcessorCount / 10000))";
    let program = Project::fsharp(Sdk::get(9)?, "Sum").realsig(true).source("Sum.fs", source).build()?;
    let woven = weave(&program, &[])?;
    assert!(testkit::run(on_pair("verify", &program, &woven.after).arg("--run"))?.success()?.contains("passes all"));

    let mut image = fs::read(woven.after.dll())?;
    for at in 0..image.len() - 4 {
        if image[at..][..4] == 123_456_789_u32.to_le_bytes() {
            image[at] += 1;
        }
    }
    fs::write(woven.after.dll(), image)?;
    let finished = testkit::run(on_pair("verify", &program, &woven.after).arg("--run"))?;
    assert_eq!(finished.status.code(), Some(1));
    assert!(finished.stdout.contains("FAILED  run\n") && finished.stdout.contains("123456790"), "{finished:#?}");
    Ok(())
}

#[test]
fn output_and_exit_status_are_compared() -> Result<()> {
    let [before, after] = subjects(Sdk::newest()?)?;
    let failures = |mode| {
        Ok::<_, anyhow::Error>(
            check("run", verify_run(&before, &after).args(["--", mode]))?.failures.join("\n").replace("\\r", ""),
        )
    };
    assert_eq!(failures("answer")?, r#"standard output differs at line 2: BEFORE has "42\n", AFTER has "43\n""#);
    assert_eq!(failures("complain")?, r#"standard error differs at line 1: BEFORE has "42\n", AFTER has "43\n""#);
    assert_eq!(failures("status")?, "BEFORE exited with status 42, but AFTER exited with status 43");
    assert_eq!(failures("throw")?, "", "stack traces may differ");
    assert_eq!(failures("where")?, "", "each runs in a folder of its own");
    Ok(())
}

#[test]
fn output_that_varies_by_itself_is_pointed_out_and_can_be_ignored() -> Result<()> {
    let [before, after] = subjects(Sdk::newest()?)?;
    let run = |options: &[&str]| check("run", verify_run(&before, &after).args(options));
    let varying = run(&["--", "random"])?;
    assert!(varying.failures.len() == 1 && varying.notes[0].contains("two runs of BEFORE differ"), "{varying:?}");
    assert!(run(&["--ignore", "[0-9a-f-]{36}", "--", "random"])?.failures.is_empty());
    assert!(run(&["--status-only", "--", "random"])?.failures.is_empty());
    assert_eq!(run(&["--status-only", "--", "fail-if-changed"])?.failures, ["AFTER exited with status 1"]);
    Ok(())
}

#[test]
fn a_run_that_does_not_end_is_stopped() -> Result<()> {
    let [_, hanging] = subjects(Sdk::newest()?)?;
    let stopped = check("run", verify_run(&hanging, &hanging).args(["--timeout", "0.5", "--", "hang-if-changed"]))?;
    assert_eq!(
        stopped.failures,
        ["BEFORE", "AFTER"].map(|side| format!("{side} did not finish in 0.5 s (see --timeout)"))
    );
    Ok(())
}

#[test]
fn piped_input_reaches_both_and_is_not_waited_for() -> Result<()> {
    let [program, _] = subjects(Sdk::newest()?)?;
    let scratch = tempfile::tempdir()?;
    let log = scratch.path().join("log");
    let woven = crate::harness::weave(&program, &[])?.after;
    let start = |mode: &str| {
        verify_run(&program, &woven).args(["--", mode]).arg(&log).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()
    };
    let input = "long enough to fill a pipe ".repeat(10_000);
    let mut reading = start("log")?;
    reading.stdin.take().context("no pipe")?.write_all(input.as_bytes())?;
    assert!(reading.wait()?.success());
    assert!(fs::read_to_string(&log)? == format!("42 {input} \n").repeat(2));

    let mut not_reading = start("answer")?;
    let _left_open = not_reading.stdin.take();
    assert!(not_reading.wait()?.success());
    Ok(())
}

#[test]
fn a_lone_assembly_runs_in_a_copy_of_the_other_one_s_folder() -> Result<()> {
    let [before, changed] = subjects(Sdk::newest()?)?;
    let after = changed.copy()?;
    fs::remove_file(after.dll().with_extension("runtimeconfig.json"))?;
    assert!(check("run", verify_run(&before, &after).args(["--", "status"]))?.failures[0].ends_with("status 43"));
    assert!(check("run", verify_run(&before, &after).args(["--", "where"]))?.failures.is_empty());
    Ok(())
}

#[test]
fn a_library_is_exercised_by_an_app_or_a_command() -> Result<()> {
    let sdk = Sdk::newest()?;
    let library = |value: u32| {
        Project::csharp(sdk, "Lib")
            .library()
            .source("Lib.cs", format!("public class Lib {{ public static int Get() => {value}; }}"))
            .build()
    };
    let (before, after) = (library(1)?, library(2)?);
    let app = Project::csharp(sdk, "App").source("App.cs", "return Lib.Get();").reference(&before).build()?;
    assert_refused(
        &testkit::run(&mut verify_run(&before, &crate::harness::weave(&before, &[])?.after))?,
        &["Lib.dll", "--app", "--command"],
    );

    for options in [&[][..], &["--command", "dotnet", "--", "exec", "{}"]] {
        let run = check("run", verify_run(&before, &after).arg("--app").arg(app.dll()).args(options))?;
        assert_eq!(run.failures, ["BEFORE exited with status 1, but AFTER exited with status 2"]);
    }
    assert_eq!(app.run(&[])?.status.code(), Some(1), "the app's own folder is left alone");
    Ok(())
}

#[test]
fn changed_methods_compile_generic_ones_too_and_no_initialiser_runs() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let [before, after] = subjects(sdk)?;
        let scratch = tempfile::tempdir()?;
        let trace = scratch.path().join("trace");
        // The command stands in for the program, whose own run would set its initialisers off.
        let mut verify = verify_run(&before, &after);
        let jit = check("jit", verify.env("SUBJECT_TRACE", &trace).args(["--command", "dotnet", "--", "--list-sdks"]))?;
        assert!(jit.failures.is_empty() && jit.notes.len() == 2, "{jit:#?}");
        assert!(jit.notes[0].starts_with(&format!(".NET {}.", sdk.major)), "{jit:#?}");
        assert!(jit.notes[0].ends_with("compiled 14 of 15 changed methods"), "{jit:#?}");
        assert!(jit.notes[1].contains("Impossible") && jit.notes[1].contains("no type arguments"), "{jit:#?}");
        assert!(!trace.exists());
        testkit::run(after.command().env("SUBJECT_TRACE", &trace))?.success()?;
        assert!(trace.exists());
    }
    Ok(())
}

#[test]
fn invalid_il_is_blamed_on_after_only_if_before_is_sound() -> Result<()> {
    const LDC_I4_S: u8 = 0x1f;
    const POP: u8 = 0x26;
    const RET: u8 = 0x2a;
    let [before, after] = subjects(Sdk::newest()?)?;
    // Every `return Step` becomes two instructions that pop an empty stack.
    let spoil = |program: &Program, step: u8, second: u8| -> Result<Program> {
        let copy = program.copy()?;
        let mut image = fs::read(copy.dll())?;
        let tiny_body = [3 << 2 | 2, LDC_I4_S, step, RET];
        let at = image.windows(4).position(|window| window == tiny_body).context("no such body")?;
        image[at + 1..][..2].copy_from_slice(&[POP, second]);
        fs::write(copy.dll(), image)?;
        Ok(copy)
    };
    let spoilt = spoil(&after, 43, POP)?;
    let blamed = check("jit", &mut verify_run(&before, &spoilt))?;
    assert!(
        blamed.failures.iter().any(|text| text.contains("Answer") && text.contains("InvalidProgram")),
        "{blamed:#?}"
    );
    let excused = check("jit", &mut verify_run(&spoil(&before, 42, 0)?, &spoilt))?;
    assert!(
        excused.failures.is_empty() && excused.notes.iter().any(|note| note.starts_with("as in BEFORE")),
        "{excused:#?}"
    );
    Ok(())
}

#[test]
fn a_jit_crash_is_reported_with_its_method_and_the_rest_are_still_tried() -> Result<()> {
    let sdk = Sdk::get(9)?;
    let project = Project::fsharp(sdk, "StructLoop").file("tests/e2e/run/StructLoop.fs");
    let (before, after) = (project.build()?, project.flag("--define:MERGED").build()?);
    let jit = check("jit", &mut verify_run(&before, &after))?;
    if sdk.runtime_dir.ends_with("9.0.4") && cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        assert!(jit.failures.len() == 1, "{jit:#?}");
        assert!(
            jit.failures[0].contains("StructLoop::rally") && jit.failures[0].contains("crashes the JIT"),
            "{jit:#?}"
        );
        assert!(jit.notes[0].starts_with(".NET 9.0.4 compiled 2 of 3"), "{jit:#?}");
        let listing = testkit::run(on_pair("diff", &before, &after).arg("--jit"))?.success()?;
        assert!(listing.contains("in AFTER it crashes the JIT") && listing.contains("\n+ G_M"), "{listing}");
    } else {
        // Other runtimes may have the fault or not, but no other method may be blamed.
        assert!(jit.failures.iter().all(|failure| failure.contains("StructLoop::rally")), "{jit:#?}");
    }
    Ok(())
}

#[test]
fn verify_fails_on_nothing_and_compares_folders() -> Result<()> {
    let woven = crate::harness::weave(&crate::application::library(Sdk::newest()?)?, &[])?;
    let (before, after) = (&woven.before, &woven.after);
    let cases: [([&std::path::Path; 2], i32, &str); 5] = [
        ([&before.dll(), &before.dll()], 1, "nothing differs"),
        ([&after.dll(), &before.dll()], 1, "wrong order"),
        ([after.dir(), after.dir()], 1, "nothing differs"),
        ([after.dir(), before.dir()], 1, "wrong order"),
        ([before.dir(), after.dir()], 0, "ok      Base.dll\nok      Lib.dll\n"),
    ];
    for (paths, status, words) in cases {
        let finished = testkit::run(crate::harness::ilweave().arg("verify").args(paths))?;
        assert!(finished.status.code() == Some(status) && finished.stdout.contains(words), "{finished}");
    }
    Ok(())
}
