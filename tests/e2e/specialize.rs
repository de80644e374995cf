//! `specialize`: the calls that get a copy, and a near miss for each reason to decline.

use anyhow::Result;
use ilweave_rewriter::{Decision, Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, rewrite, weave};

const SOURCE: &str = "tests/e2e/closures/Specializing.fs";

/// That pass would take the calls of `Array.fold` and `Seq.map` first.
const UNFUSED: [&str; 2] = ["--skip", "fuse-pipelines"];

fn program() -> Result<Program> {
    Project::fsharp(Sdk::newest()?, "Specializing").file(SOURCE).realsig(true).build()
}

/// The decision about the first closure in the function.
fn decision<'a>(woven: &'a Woven, function: &str) -> &'a Decision {
    let name = format!("{function}@");
    let decisions = [Pass::Specialize, Pass::LiftClosures].into_iter().flat_map(|pass| woven.decisions(pass, &name));
    decisions.min_by_key(|decision| &decision.place.il_name).unwrap_or_else(|| panic!("{function} has no closure"))
}

#[test]
fn functions_that_only_call_a_closure_are_copied_for_it() -> Result<()> {
    for options in [&UNFUSED, &["--passes", "specialize"]] {
        let woven = weave(&program()?, options)?;
        for function in [
            "copiedArrayFold",
            "copiedListFold",
            "copiedGeneric",
            "copiedTreeFold",
            "copiedLoop",
            "copiedBoth",
            "copiedThrough",
            "copiedMember",
            "copiedNullCheck",
            "copiedThrowing",
        ] {
            assert_eq!(decision(&woven, function).reason, Reason::OnlyCalledByCallee, "{function} with {options:?}");
        }
        let output = woven.same_output(&[])?;
        assert!(output.contains("ArgumentNullException") && output.contains("NullReferenceException"), "{output}");
        assert!(woven.report.relied_on.iter().any(|reliance| reliance.name == "FSharp.Core"));
        woven.verify_run(&[])?;
    }
    Ok(())
}

#[test]
fn each_near_miss_is_kept_for_its_own_reason() -> Result<()> {
    let woven = weave(&program()?, &UNFUSED)?;
    for (function, reason) in [
        ("keptLazy", Reason::Escapes),
        ("keptSwapping", Reason::Escapes),
        ("keptCurried", Reason::PartiallyApplied),
        ("keptPinned", Reason::CannotBeCopied),
        ("keptNamed", Reason::CannotBeCopied),
        ("keptUntouched", Reason::OptedOut),
        ("keptInternals", Reason::OutOfReach),
        ("keptNesting", Reason::OverBudget),
        ("keptWide", Reason::CapturesTooLarge),
        ("keptInitializer", Reason::RunsTypeInitializer),
    ] {
        assert_eq!(decision(&woven, function).reason, reason, "{function}");
    }
    assert_eq!(decision(&weave(&program()?, &["--skip", "specialize"])?, "copiedTreeFold").reason, Reason::PassIsOff);
    Ok(())
}

#[test]
fn a_library_copies_another_assemblys_code_only_if_it_trusts_it() -> Result<()> {
    let source =
        "module Sums\nlet weighted seed (items: int[]) = 1 + Array.fold (fun sum item -> sum + item * seed) 0 items\n";
    let library = Project::fsharp(Sdk::newest()?, "Sums").library().source("Sums.fs", source).build()?;
    let wary = weave(&library, &UNFUSED)?;
    let kept = decision(&wary, "weighted");
    assert_eq!((kept.reason, kept.dependency.as_deref()), (Reason::DependencyNotTrusted, Some("FSharp.Core")));
    let trusting = weave(&library, &[UNFUSED, ["--trust", "FSharp.Core"]].concat())?;
    assert_eq!(decision(&trusting, "weighted").reason, Reason::OnlyCalledByCallee);
    trusting.verify()?;
    Ok(())
}

#[test]
fn a_library_that_was_woven_first_is_copied_as_it_now_is() -> Result<()> {
    let sdk = Sdk::newest()?;
    let library = "module Grid
let rec private count n (accept: int -> bool) = if n = 0 then 0 else (if accept n then 1 else 0) + count (n - 1) accept
let diagonal (size: int) (accept: int -> int -> bool) =
    let mutable total = 0
    for _ in 1..2 do
        for _ in 1..2 do
            total <- total + count size (fun n -> accept n n)
    total
";
    let app = "module App
[<EntryPoint>]
let main arguments =
    System.Console.WriteLine(Grid.diagonal 10 (fun x y -> x + y > arguments.Length + 6))
    0
";
    let library = Project::fsharp(sdk, "Grid").library().source("Grid.fs", library).build()?;
    let before = Project::fsharp(sdk, "App").source("App.fs", app).reference(&library).build()?;
    let after = before.copy()?;
    rewrite(&after.dir().join("Grid.dll"), &[])?;
    let woven = Woven { report: rewrite(&after.dll(), &[])?, before, after };
    assert_eq!(decision(&woven, "main").reason, Reason::OnlyCalledByCallee);
    woven.verify_run(&[])?;
    Ok(())
}
