//! Ordinary programs that a careless weave breaks, under `promises/`, woven project by project and as one application.

use std::fs;

use anyhow::{Context, Result};
use ilweave_rewriter::{Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{same_output, weave, weave_folder};

const CASES: [&str; 9] = [
    "fold",
    "known-recursion",
    "interpreter",
    "byref-cycle",
    "lazy-sequence",
    "worklist",
    "calling-assembly",
    "invalid-member",
    "optional-dependency",
];
/// 64 MB, in hexadecimal: less than half of what either lazy case walks.
const HEAP_LIMIT: &str = "4000000";

fn project(sdk: &'static Sdk, name: &str) -> Project {
    Project::fsharp(sdk, name).file(format!("tests/e2e/promises/{name}.fs"))
}

fn cases() -> Result<Program> {
    let sdk = Sdk::get(10)?;
    let [toolkit, extras] = ["Toolkit", "Extras"].map(|name| project(sdk, name).library().build());
    project(sdk, "Cases").reference(&toolkit?).reference(&extras?).build()
}

fn behaves_as_unwoven(weave: impl FnOnce(&Program) -> Result<Program>) -> Result<()> {
    let before = cases()?.copy()?;
    let after = weave(&before)?;
    for program in [&before, &after] {
        fs::remove_file(program.dir().join("Extras.dll"))?;
    }
    for (case, tiering) in CASES.into_iter().flat_map(|case| [(case, "1"), (case, "0")]) {
        let settings = [("DOTNET_GCHeapHardLimit", HEAP_LIMIT), ("DOTNET_TieredCompilation", tiering)];
        let run = |program: &Program| testkit::run(program.command().envs(settings).arg(case))?.success();
        let expected = run(&before).context("the case fails unwoven")?;
        assert_eq!(run(&after).context(tiering)?, expected, "{case}, with tiering {tiering}");
    }
    Ok(())
}

#[test]
fn each_case_behaves_the_same_woven_project_by_project() -> Result<()> {
    behaves_as_unwoven(|program| {
        let woven = weave(program, &[])?;
        woven.verify_run(&["fold"])?;
        Ok(woven.after)
    })
}

#[test]
fn each_case_behaves_the_same_woven_as_one_application() -> Result<()> {
    behaves_as_unwoven(|program| weave_folder(program, &[]))
}

#[test]
fn a_fold_in_a_woven_library_is_copied_for_its_closure() -> Result<()> {
    let woven = weave(&cases()?, &[])?;
    let reasons = |pass| woven.decisions(pass, "Fold.checksum").iter().map(|it| it.reason).collect::<Vec<_>>();
    assert_eq!(reasons(Pass::Specialize), [Reason::OnlyCalledByCallee]);
    assert!(reasons(Pass::StripTail).iter().all(|reason| reason.is_change()));
    Ok(())
}

#[test]
fn jumps_stay_jumps_on_a_runtime_with_no_helper() -> Result<()> {
    let program = project(Sdk::get(8)?, "Jumps").for_mono().realsig(true).build()?;
    let framework = program.framework_options()?;
    for skipped in [None, Some("--skip=guard-tail-calls")] {
        let options: Vec<&str> = framework.iter().map(String::as_str).chain(skipped).collect();
        weave(&program, &options)?.same_output(&[])?;
        same_output(&program, &weave_folder(&program, &options)?, &[])?;
    }
    Ok(())
}

#[test]
fn a_copy_for_a_method_that_the_jit_refused_already_is_a_note() -> Result<()> {
    let woven = weave(&project(Sdk::get(10)?, "Refused").build()?, &["--skip", "fuse-pipelines"])?;
    assert_eq!(woven.changed(Pass::Specialize), 1);
    let printed = woven.verify_run(&[])?;
    assert!(printed.contains("as in BEFORE, neverCalled@specialized"), "{printed}");
    Ok(())
}
