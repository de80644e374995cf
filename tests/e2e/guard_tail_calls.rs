//! `guard-tail-calls`: which calls are guarded, and that the stack stays within its budget.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use ilweave_rewriter::{Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, weave};

/// The most stack that the few waiting calls of one assembly hold in these rings.
const BUDGET: i64 = 2 * 1024;
/// 8 MB, in hexadecimal: less than the part of the lazy list that the frames within the budget step over.
const HEAP_LIMIT: &str = "800000";

fn rings(sdk: &'static Sdk) -> Result<Program> {
    Project::fsharp(sdk, "Rings").file("tests/e2e/guard_tail_calls/Rings.fs").build()
}

fn weave_alone(options: &[&str]) -> Result<Woven> {
    weave(&rings(Sdk::newest()?)?, &[&["--passes", "guard-tail-calls"], options].concat())
}

fn reasons(woven: &Woven, name: &str) -> BTreeSet<Reason> {
    woven.decisions(Pass::GuardTailCalls, name).iter().map(|decision| decision.reason).collect()
}

/// The bytes of stack that each ring holds at its end.
fn held(program: &Program) -> Result<Vec<(String, i64)>> {
    let parse = |line: &str| line.split_once(' ').and_then(|(name, bytes)| Some((name.into(), bytes.parse().ok()?)));
    let output = program.run(&["stack"])?.success()?;
    output.lines().map(parse).collect::<Option<_>>().context(output)
}

#[test]
fn rings_compute_the_same_on_a_small_stack_and_heap() -> Result<()> {
    let output =
        |program: &Program| testkit::run(program.command().env("DOTNET_GCHeapHardLimit", HEAP_LIMIT))?.success();
    for sdk in Sdk::under_test()? {
        let woven = weave(&rings(sdk)?, &[])?;
        for name in ["Stored", "NoResult", "StructResult", "Generic", "Branches", "Walk", "Known"] {
            assert!(reasons(&woven, &format!("Rings.{name}.")).contains(&Reason::AvoidsHelper), "{name} with {sdk}");
        }
        assert_eq!(output(&woven.after)?, output(&woven.before)?, "{sdk}");
        woven.verify()?;
    }
    Ok(())
}

#[test]
fn a_few_calls_wait_for_each_assembly_and_thread_whatever_came_before() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = weave(&rings(sdk)?, &[])?;
        let (before, after) = (held(&woven.before)?, held(&woven.after)?);
        assert_eq!(after.len(), 4);
        for ((name, before), (_, after)) in before.into_iter().zip(after) {
            let assemblies = if name == "twelve-assemblies" { 12 } else { 1 };
            assert!((1..BUDGET * assemblies).contains(&(after - before)), "{name} with {sdk}: {before}, then {after}");
        }
    }
    Ok(())
}

#[test]
fn near_misses_are_left_alone() -> Result<()> {
    let woven = weave_alone(&["--exclude", "Rings.NearMisses.excluded"])?;
    for (name, reason) in [
        ("registers", Reason::AlreadyAJump),
        ("passesOn", Reason::AlreadyAJump),
        ("excluded", Reason::OptedOut),
        ("opaque", Reason::LayoutUnknown),
        ("holds", Reason::WalksArgument),
        ("unprefixed", Reason::MayBreakJump),
    ] {
        assert_eq!(reasons(&woven, &format!("NearMisses.{name}")), [reason].into(), "{name}");
    }
    Ok(())
}

#[test]
fn the_runtime_says_which_calls_are_jumps() -> Result<()> {
    for (runtime, reason) in
        [("linux-x64", Reason::AlreadyAJump), ("win-x64", Reason::AvoidsHelper), ("osx-arm64", Reason::AvoidsHelper)]
    {
        let woven = weave_alone(&["--runtime", runtime])?;
        assert_eq!(reasons(&woven, "NearMisses.passesOn"), [reason].into(), "{runtime}");
        assert_eq!(reasons(&woven, "NearMisses.registers"), [Reason::AlreadyAJump].into(), "{runtime}");
    }
    Ok(())
}

#[test]
fn nothing_is_guarded_under_the_strict_policy() -> Result<()> {
    let woven = weave_alone(&["--tail-policy", "strict"])?;
    assert_eq!(woven.changed(Pass::GuardTailCalls), 0);
    assert_eq!(reasons(&woven, "NearMisses.excluded"), [Reason::StrictPolicy].into());
    Ok(())
}
