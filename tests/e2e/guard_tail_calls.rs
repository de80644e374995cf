//! `guard-tail-calls`: which calls are guarded, and that the stack stays within its budget.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use ilweave_rewriter::{Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, weave};

const BUDGET: i64 = 32 * 1024;
/// The frames that a ring has without any guard are smaller than this together.
const SLACK: i64 = 4 * 1024;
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
fn a_thread_has_one_whole_budget_whatever_came_before_and_however_many_assemblies_share_it() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = weave(&rings(sdk)?, &[])?;
        let (before, after) = (held(&woven.before)?, held(&woven.after)?);
        assert_eq!(after.len(), 4);
        for ((name, before), (_, after)) in before.into_iter().zip(after) {
            assert!(before < SLACK && (after - BUDGET).abs() < SLACK, "{name} with {sdk}: {before}, then {after}");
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
        ("waits", Reason::Recursive),
        ("unprefixed", Reason::UnprefixedCycle),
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

/// A trimmed application has its core library at hand, but not all of it.
#[test]
fn a_base_library_at_hand_must_have_thread_data() -> Result<()> {
    let assemblies = Sdk::newest()?.reference_assemblies()?;
    let core = assemblies.iter().find(|path| path.ends_with("System.Runtime.dll")).context("no System.Runtime")?;
    for (reference, reason) in [(&**core, Reason::NoThreadData), (core.parent().unwrap(), Reason::AvoidsHelper)] {
        let woven = weave_alone(&["--reference", &reference.to_string_lossy()])?;
        assert_eq!(reasons(&woven, "NearMisses.excluded"), [reason].into());
    }
    Ok(())
}
