//! fast-paths, on the program under `fast_paths/` and on the FSharp.Core that it ships with.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, rewrite, run_ilweave, weave};
use crate::small_passes::assert_reasons;

const ALONE: [&str; 2] = ["--passes", "fast-paths"];
const CORE: &str = "FSharp.Core.dll";

fn program(sdk: &'static Sdk) -> Result<Program> {
    let sources = ["Identity", "Numbers"].map(|name| format!("tests/e2e/fast_paths/{name}.fs"));
    sources.iter().fold(Project::fsharp(sdk, "Fast"), Project::file).build()
}

fn with_core_woven(sdk: &'static Sdk, options: &[&str]) -> Result<Woven> {
    let before = program(sdk)?;
    let after = before.copy()?;
    let report = rewrite(&after.dir().join(CORE), &[&ALONE, options, &["--public-sign"]].concat())?;
    Ok(Woven { before, after, report })
}

#[test]
fn equality_that_identity_decides_becomes_one_instruction() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Identity::nulls", &[ComparedWithNull; 5]),
        ("Identity::types", &[ComparesTypes; 2]),
        ("Identity::onlyCall", &[ComparedWithNull]),
        ("Identity::afterOtherCall", &[ComparedWithNull]),
        ("Identity::withAddress", &[ComparedWithNull]),
        ("Identity::twoObjects", &[ComparedByOwnCode]),
        ("Identity::sometimesNull", &[ComparedByOwnCode]),
        ("Identity::oneType", &[ComparedByOwnCode]),
        ("Identity::emptyStruct", &[ComparedByOwnCode]),
        ("Identity::excluded", &[OptedOut; 2]),
    ];
    for sdk in Sdk::under_test()? {
        let woven = weave(&program(sdk)?, &[&ALONE[..], &["--exclude", "*.excluded"]].concat())?;
        assert_reasons(&woven, Pass::FastPaths, expected);
        woven.same_output(&[])?;
        woven.verify()?;
    }
    Ok(())
}

#[test]
fn a_match_on_many_strings_looks_at_the_length_first() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Matches::keyword", &[LengthFirst]),
        ("Matches::insideUnion", &[LengthFirst]),
        ("Matches::repeated", &[LengthFirst]),
        ("Matches::oneLength", &[]),
        ("Matches::readEachTime", &[]),
    ];
    for sdk in Sdk::under_test()? {
        let woven = weave(&Project::fsharp(sdk, "Matches").file("tests/e2e/fast_paths/Matches.fs").build()?, &ALONE)?;
        assert_reasons(&woven, Pass::FastPaths, expected);
        woven.same_output(&[])?;
        woven.verify()?;
    }
    Ok(())
}

#[test]
fn fsharp_core_gives_the_same_answers_and_boxes_no_number() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = with_core_woven(sdk, &[])?;
        let count = |reason| woven.report.decisions.iter().filter(|decision| decision.reason == reason).count();
        assert_eq!((count(NumbersFirst), count(ShortArraysFirst)), (7, 1), "{sdk}");
        woven.same_output(&[])?;
        run_ilweave(["verify".into(), woven.before.dir().join(CORE), woven.after.dir().join(CORE)])?.success()?;
        assert_ne!(woven.before.run(&["bytes"])?.success()?, "0", "{sdk}");
        assert_eq!(woven.after.run(&["bytes"])?.success()?, "0", "{sdk}");
    }
    Ok(())
}

#[test]
fn fsharp_core_heeds_exclusions_and_the_strict_policy() -> Result<()> {
    let woven = with_core_woven(Sdk::newest()?, &["--exclude", "*ArrayModule*", "--tail-policy", "strict"])?;
    let expected =
        [("ArrayModule::Copy", OptedOut), ("LessThanIntrinsic", StrictPolicy), ("Comparer.Compare", MayReenter)];
    for (name, reason) in expected {
        let found: Vec<_> = woven.decisions(Pass::FastPaths, name).iter().map(|decision| decision.reason).collect();
        assert_eq!(found, [reason], "{name}");
    }
    Ok(())
}
