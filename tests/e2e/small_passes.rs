//! expand-invoke, native-int and merge-returns, on the program under `small_passes/`.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, weave};

fn program() -> Result<Program> {
    let sources = ["Invokes", "Natives", "Endings", "Main"].map(|name| format!("tests/e2e/small_passes/{name}.fs"));
    sources.iter().fold(Project::fsharp(Sdk::newest()?, "Small"), Project::file).build()
}

fn woven_by(pass: Pass) -> Result<Woven> {
    let woven = weave(&program()?, &["--passes", pass.name(), "--exclude", "*.excluded"])?;
    woven.verify_run(&[])?;
    Ok(woven)
}

/// Each method, by its IL name, must have exactly these decisions of `pass`.
#[track_caller]
pub fn assert_reasons(woven: &Woven, pass: Pass, expected: &[(&str, &[Reason])]) {
    let wrong = expected.iter().filter_map(|&(name, reasons)| {
        let decisions = woven.decisions(pass, name).into_iter().filter(|decision| decision.place.il_name == name);
        let found: Vec<Reason> = decisions.map(|decision| decision.reason).collect();
        (found != reasons).then(|| format!("{name}: expected {reasons:?}, found {found:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn invoke_fast_is_written_out_where_it_is_repeated() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Invokes::inLoop", &[RepeatedCall]),
        ("Invokes::generic", &[RepeatedCall]),
        ("Invokes::wide", &[RepeatedCall; 3]),
        ("Invokes::inHandler", &[RepeatedCall; 2]),
        ("Invokes::ping", &[RepeatedCall]),
        ("Invokes::onlyOnce", &[]),
        ("Invokes::waiting", &[Recursive]),
        ("Invokes::jumpsOdd", &[RepeatedCall]),
        ("Invokes::branching", &[RepeatedCall]),
        ("Invokes::lengthy", &[RepeatedCall]),
        ("Invokes::passesResultOn", &[RepeatedCall]),
        ("Invokes::fromFixedField", &[RepeatedCall]),
        ("Invokes::fromChangingField", &[WalksArgument]),
        ("Invokes::excluded", &[OptedOut]),
    ];
    let woven = woven_by(Pass::ExpandInvoke)?;
    assert_reasons(&woven, Pass::ExpandInvoke, expected);
    Ok(())
}

#[test]
fn invoke_fast_stays_under_the_strict_policy_and_without_fsharp_core() -> Result<()> {
    let strict = weave(&program()?, &["--passes", "expand-invoke", "--tail-policy", "strict"])?;
    assert_reasons(&strict, Pass::ExpandInvoke, &[("Invokes::inLoop", &[StrictPolicy])]);

    let source = "module Lone\nlet sum (add: int -> int -> int) =\n  for n in 1..3 do stdout.Write(add n n)";
    let lone = Project::fsharp(Sdk::newest()?, "Lone").library().source("Lone.fs", source).build()?.copy()?;
    std::fs::remove_file(lone.dir().join("FSharp.Core.dll"))?;
    let woven = weave(&lone, &["--passes", "expand-invoke"])?;
    assert_reasons(&woven, Pass::ExpandInvoke, &[("Lone::sum", &[DependencyMissing])]);
    Ok(())
}

#[test]
fn native_conversions_become_instructions_that_overflow_alike() -> Result<()> {
    let woven = woven_by(Pass::NativeInt)?;
    assert_eq!(woven.changed(Pass::NativeInt), 23);
    assert_reasons(&woven, Pass::NativeInt, &[("Natives::otherMember", &[]), ("Natives::excluded", &[OptedOut])]);
    Ok(())
}

#[test]
fn native_conversions_work_in_place_and_keep_a_prefix() -> Result<()> {
    let host = program()?.copy()?;
    std::fs::remove_file(host.pdb())?;
    let source = testkit::repository().join("tests/e2e/small_passes/Natives.il");
    testkit::mono::assemble(&source, &host.dll(), &[])?;

    let woven = weave(&host, &["--passes", "native-int"])?;
    let expected: &[(&str, &[Reason])] = &[
        ("Natives::inPlace", &[PlainConversion; 2]),
        ("Natives::either", &[PlainConversion]),
        ("Natives::prefixed", &[UnsupportedShape]),
    ];
    assert_reasons(&woven, Pass::NativeInt, expected);
    assert_eq!(woven.same_output(&[])?, "-5\n2\n");
    woven.verify().map(drop)
}

#[test]
fn identical_endings_share_one_copy() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Endings::identical", &[SharedReturn; 2]),
        ("Endings::sameEnding", &[SharedReturn]),
        ("Endings::tailCalls", &[SharedReturn]),
        ("Endings::tooShort", &[]),
        ("Endings::midExpression", &[]),
        ("Endings::excluded", &[OptedOut]),
    ];
    assert_reasons(&woven_by(Pass::MergeReturns)?, Pass::MergeReturns, expected);
    Ok(())
}
