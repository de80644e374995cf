//! `lift-closures`: the shapes that it lifts, and a near miss for each reason to decline.

use anyhow::Result;
use ilweave_rewriter::{Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, run_ilweave, weave};

const LIFTED: [&str; 20] = [
    "liftedBesideJump",
    "liftedHost",
    "liftedTick",
    "liftedTock",
    "liftedLibrary",
    "liftedInLoop",
    "liftedSnapshot",
    "liftedSelf",
    "liftedPing",
    "liftedPong",
    "liftedPeng",
    "liftedEleven",
    "liftedFlag",
    "liftedOuter",
    "liftedInner",
    "liftedCount",
    "liftedTwice",
    "liftedRepeat",
    "liftedReader",
    "liftedExit",
];

fn program() -> Result<Program> {
    Project::fsharp(Sdk::get(9)?, "Lifting").file("tests/e2e/closures/Lifting.fs").realsig(true).build()
}

/// What was decided about the closure class itself, and not about the calls in it.
fn reasons(woven: &Woven, name: &str) -> Vec<Reason> {
    let decisions = woven.decisions(Pass::LiftClosures, name).into_iter();
    decisions.map(|decision| decision.reason).filter(|&reason| reason != Reason::CalleeKnown).collect()
}

#[test]
fn closures_that_are_only_called_go() -> Result<()> {
    for options in [&[][..], &["--passes", "lift-closures"]] {
        let woven = weave(&program()?, options)?;
        for name in LIFTED {
            assert_eq!(reasons(&woven, name), [Reason::NeverEscapes], "{name} with {options:?}");
        }
        woven.verify_run(&[])?;
    }
    Ok(())
}

#[test]
fn each_near_miss_is_kept_for_its_own_reason() -> Result<()> {
    let woven = weave(&program()?, &[])?;
    for (name, reason) in [
        ("keptStored", Reason::Escapes),
        ("keptEither", Reason::Escapes),
        ("keptHeld", Reason::HeldByEscapingClosure),
        ("keptPartial", Reason::PartiallyApplied),
        ("keptPoint", Reason::CaptureMayChange),
        ("keptDeep", Reason::CapturesTooLarge),
        ("keptOpen", Reason::WouldUseHelper),
        ("keptByRequest", Reason::OptedOut),
        ("Doubler", Reason::UnusualClosure),
    ] {
        assert_eq!(reasons(&woven, name), [reason], "{name}");
    }
    let direct = woven.decisions(Pass::LiftClosures, "keptStored").into_iter();
    assert_eq!(direct.filter(|decision| decision.reason == Reason::CalleeKnown).count(), 2);
    Ok(())
}

#[test]
fn a_lifted_closure_leaves_no_allocation_and_a_self_call_becomes_a_loop() -> Result<()> {
    let woven = weave(&program()?, &["--passes", "lift-closures"])?;
    let diff =
        run_ilweave(["diff".as_ref(), woven.before.dll().as_os_str(), woven.after.dll().as_os_str()])?.success()?;
    let lines = |sign: char, word: &'static str| {
        diff.lines().filter(move |line| line.starts_with(sign) && line.contains(word)).map(str::to_owned)
    };
    for name in LIFTED {
        assert!(lines('-', "newobj").chain(lines('-', "ldsfld")).any(|line| line.contains(name)), "{name}\n{diff}");
        assert!(!lines('+', "newobj").chain(lines(' ', "newobj")).any(|line| line.contains(name)), "{name}\n{diff}");
    }
    assert_eq!(lines('+', " call ").filter(|line| line.contains("liftedEleven")).count(), 1, "{diff}");
    Ok(())
}

#[test]
fn a_call_that_leaves_a_recursion_loses_its_prefix_and_stays_off_the_helper() -> Result<()> {
    let woven = weave(&program()?, &[])?;
    // 520 is `NoInlining` and `AggressiveOptimization`.
    let hints = woven.after.run(&["hints"])?.success()?;
    assert!(hints.contains("Lifting.leavesRecursion 520"), "{hints}");
    assert_eq!(
        hints.lines().filter(|line| line.contains('@') && line.ends_with("AggressiveInlining")).count(),
        1,
        "{hints}"
    );
    Ok(())
}
