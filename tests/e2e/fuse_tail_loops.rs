//! `fuse-tail-loops`: which cycles become loops, and that the loops do what the calls did.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use ilweave_rewriter::{Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, run_ilweave, weave};

const ALONE: [&str; 2] = ["--passes", "fuse-tail-loops"];
/// The SDK whose JIT a careless loop kills.
const FRAGILE_JIT: u32 = 9;
/// 64 MB, in hexadecimal: a third of the lazy list that some cases walk.
const HEAP_LIMIT: &str = "4000000";

fn cycles(sdk: &'static Sdk) -> Result<Program> {
    // The compiler of SDK 9 makes closures of the inner functions only under `--realsig+`.
    Project::fsharp(sdk, "Cycles").file("tests/e2e/fuse_tail_loops/Cycles.fs").realsig(sdk.major == 9).build()
}

fn weave_alone(program: &Program, options: &[&str]) -> Result<Woven> {
    weave(program, &[&ALONE, options].concat())
}

#[track_caller]
fn assert_reason(woven: &Woven, name: &str, expected: Reason) {
    let found: BTreeSet<Reason> = woven.decisions(Pass::FuseTailLoops, name).iter().map(|it| it.reason).collect();
    assert_eq!(found, [expected].into(), "{name} with {}", woven.before.sdk());
}

fn output(program: &Program) -> Result<String> {
    testkit::run(program.command().env("DOTNET_GCHeapHardLimit", HEAP_LIMIT))?.success()
}

#[test]
fn loops_compute_the_same_in_constant_stack_and_memory() -> Result<()> {
    let mut sdks = Sdk::under_test()?;
    sdks.retain(|sdk| sdk.major != FRAGILE_JIT);
    sdks.push(Sdk::get(FRAGILE_JIT)?);
    for sdk in sdks {
        let woven = weave(&cycles(sdk)?, &[])?;
        let modules =
            "Signatures Swapped Generic Instances Handlers States Walk Reentered Lines Inner Waits Unprefixed";
        modules.split(' ').for_each(|name| assert_reason(&woven, &format!("Cycles.{name}."), Reason::CycleBecameLoop));
        let expected = output(&woven.before)?;
        assert!(expected.contains("null checked") && expected.contains("lines True"), "{expected}");
        assert_eq!(output(&woven.after)?, expected, "{sdk}");
        woven.verify()?;
    }
    Ok(())
}

#[test]
fn near_misses_are_left_alone() -> Result<()> {
    let woven = weave_alone(&cycles(Sdk::newest()?)?, &["--exclude", "Cycles.Excluded.other"])?;
    for (name, reason) in [
        ("Excluded", Reason::OptedOut),
        ("Pinned", Reason::CannotBeCopied),
        ("Reinstantiated", Reason::UnsupportedShape),
        ("Folded", Reason::AlreadyAJump),
        ("HeadInStruct", Reason::WalksArgument),
        ("FourArguments", Reason::AlreadyAJump),
        ("Opaque", Reason::LayoutUnknown),
    ] {
        assert_reason(&woven, &format!("Cycles.{name}."), reason);
    }
    assert_eq!(output(&woven.after)?, output(&woven.before)?);
    Ok(())
}

#[test]
fn options_decide_the_doubtful_cycles() -> Result<()> {
    let program = cycles(Sdk::newest()?)?;
    let strict = weave_alone(&program, &["--tail-policy", "strict"])?;
    assert_reason(&strict, "Cycles.Swapped.", Reason::CycleBecameLoop);

    let bisected = weave_alone(&program, &["--bisect-limit", "0"])?;
    assert_reason(&bisected, "Cycles.Swapped.", Reason::BisectLimit);
    Ok(())
}

/// A cycle of two methods with this many parameters.
fn wide_cycle(class: &str, count: usize) -> String {
    let parameters = vec!["int32"; count].join(", ");
    let loads: String = (0..count).map(|index| format!("ldarg {index} ")).collect();
    let [one, other] = [("one", "other"), ("other", "one")].map(|(name, callee)| {
        let call = format!("tail. call void {class}::{callee}({parameters})");
        let body =
            format!(".maxstack {count} ldarg.0 brtrue ON ret ON: ldarg.0 ldc.i4.1 sub starg 0 {loads} {call} ret");
        format!(".method private static void {name}({parameters}) {{ {body} }}")
    });
    format!(".class {class} {{ {one} {other} }}\n")
}

#[test]
fn hand_written_cycles_keep_their_locals_access_and_initialisers() -> Result<()> {
    // The compiled program lends its folder and its runtime settings.
    let program = cycles(Sdk::get(FRAGILE_JIT)?)?.copy()?;
    fs::remove_file(program.pdb())?;
    let source = program.dir().join("Cycles.il");
    let text = include_str!("fuse_tail_loops/Cycles.il").to_owned();
    fs::write(&source, text + &wide_cycle("Wide.Enough", 40) + &wide_cycle("Wide.Over", 41))?;
    testkit::mono::assemble(&source, &program.dll(), &[])?;

    let woven = weave_alone(&program, &[])?;
    for name in ["Fresh.", "Dead.", "Near.", "Together.", "Flag.", "Wide.Enough."] {
        assert_reason(&woven, name, Reason::CycleBecameLoop);
    }
    assert_reason(&woven, "Apart.", Reason::OutOfReach);
    assert_reason(&woven, "Initialised.", Reason::RunsTypeInitializer);
    assert_reason(&woven, "Idle.", Reason::UnsupportedShape);
    assert_reason(&woven, "Wide.Over.", Reason::OverBudget);
    assert_eq!(woven.same_output(&[])?.lines().collect::<Vec<_>>(), ["100", "False", "initialised", "together"]);
    woven.verify_run(&[])?;
    Ok(())
}

#[test]
fn an_entry_keeps_a_prefix_only_if_its_frame_must_go() -> Result<()> {
    let woven = weave_alone(&cycles(Sdk::newest()?)?, &[])?;
    let diff = run_ilweave(["diff".as_ref(), woven.before.dll().as_os_str(), woven.after.dll().as_os_str()])?.stdout;
    let lines: Vec<&str> = diff.lines().filter(|line| !line.starts_with('-')).collect();
    let is_prefixed = |module: &str| -> Vec<bool> {
        let enters =
            |line: &str| line.contains(" call ") && line.contains(&format!("+{module}+")) && line.contains("@loop");
        lines
            .windows(2)
            .filter(|pair| enters(pair[1]))
            .map(|pair| pair[0].contains("tail.") || pair[1].contains("tail."))
            .collect()
    };
    assert_eq!(is_prefixed("Swapped"), [false, false]);
    assert_eq!(is_prefixed("Walk"), [true]);
    assert_eq!(is_prefixed("Reentered"), [true]);
    Ok(())
}
