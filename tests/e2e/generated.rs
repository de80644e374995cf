//! Generated programs agree before and after.

use anyhow::Result;
use generator::{Batch, Compiled, Fired, Mode, Order, Weaver};
use ilweave_rewriter::Pass;
use testkit::Sdk;

use crate::harness::ILWEAVE;

/// The functions of the quick run, shared out between its batches.
const FUNCTIONS: u64 = 240;

/// The newest compiler's defaults, and the oldest under test with the settings that leave the most closures.
fn quick_batches() -> Result<[Batch; 2]> {
    let (kind, oldest, half) = (generator::kind("functions")?, Sdk::under_test()?[0], FUNCTIONS / 2);
    Ok([
        Batch::release(kind, 0..half, Sdk::newest()?),
        Batch { mode: Mode::DebugTailcalls, realsig: true, ..Batch::release(kind, half..FUNCTIONS, oldest) },
    ])
}

#[test]
fn a_quick_run_agrees_and_every_default_pass_fires() -> Result<()> {
    let weaver = Weaver::new(ILWEAVE);
    let mut fired = Fired::new();
    for batch in quick_batches()? {
        for (pass, count) in weaver.check(&batch.compile()?)? {
            *fired.entry(pass).or_default() += count;
        }
    }
    // Formats are a kind of their own.
    for pass in Pass::ALL.iter().filter(|&&pass| pass.is_default() && pass != Pass::CompileFormats) {
        assert!(fired.get(pass.name()).is_some_and(|&count| count > 0), "{pass} never fired: {fired:?}");
    }
    Ok(())
}

/// What the comparison says of a batch once every `from` in its IL has become `to`.
fn compare_with_patch(compiled: &Compiled, from: &[u8], to: &[u8]) -> Result<String> {
    let patched = compiled.program.copy()?;
    let mut bytes = std::fs::read(patched.dll())?;
    // The compiler puts the method bodies before the metadata.
    let metadata = bytes.windows(4).position(|window| window == b"BSJB").expect("an assembly has metadata");
    let places: Vec<_> = (0..metadata).filter(|&at| bytes[at..].starts_with(from)).collect();
    assert!(!places.is_empty(), "there is nothing to patch");
    places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to));
    std::fs::write(patched.dll(), bytes)?;
    Ok(compiled.compare(&patched).expect_err("the fault went unseen").to_string())
}

#[test]
fn planted_faults_are_found_and_named() -> Result<()> {
    let compiled = &quick_batches()?[0].compile()?;
    // `ldc.i4.7; mul` becomes `ldc.i4.8; mul`. It is only ever part of a traced effect, never of a result.
    let message = compare_with_patch(compiled, &[0x1d, 0x5a], &[0x1e, 0x5a])?;
    assert!(message.contains(") differs\n  before: F") && message.contains("(seed "), "{message}");
    let kept = message.lines().find_map(|line| line.strip_prefix("files: ")).expect("the files are named");
    for file in ["App.fs", "before/App.dll", "after/App.dll"] {
        assert!(std::path::Path::new(kept).join(file).is_file(), "{file} was not kept");
    }

    // `tail. call` becomes `nop; nop; call`, which a deep cycle cannot survive.
    let message = compare_with_patch(compiled, &[0xfe, 0x14, 0x28], &[0x00, 0x00, 0x28])?;
    assert!(message.contains("the program ended in F") && message.contains("Stack overflow"), "{message}");
    Ok(())
}

#[test]
fn a_function_depends_on_its_seed_alone() {
    let source = generator::kind("functions").unwrap().source;
    let app = |seeds| {
        source(&Order { seeds, sdk: 10, tail_calls: true })
            .app
            .into_iter()
            .find(|(name, _)| *name == "App.fs")
            .unwrap()
            .1
    };
    let alone = app(77..78);
    let (_, function) = alone.split_once("module F77").unwrap();
    assert!(app(70..80).contains(function));
    assert!(!app(78..79).contains(function));
}

#[test]
fn stack_and_memory_stay_within_their_bounds() -> Result<()> {
    let (kind, weaver) = (generator::kind("bounds")?, Weaver::new(ILWEAVE));
    let on_mono = Batch { mono: true, realsig: true, ..Batch::release(kind, 100..140, Sdk::get(8)?) };
    for batch in [Batch::release(kind, 0..100, Sdk::newest()?), on_mono] {
        assert!(weaver.check(&batch.compile()?)?.values().sum::<u64>() > 10, "little was woven in {batch}");
    }
    Ok(())
}

#[test]
fn a_program_without_its_prefixes_is_found_to_take_more() -> Result<()> {
    let compiled = Batch::release(generator::kind("bounds")?, 0..100, Sdk::newest()?).compile()?;
    let message = compare_with_patch(&compiled, &[0xfe, 0x14, 0x28], &[0x00, 0x00, 0x28])?;
    assert!(message.contains(" stack 0\n") && message.contains(" held 0\n"), "{message}");
    Ok(())
}

#[test]
fn short_lived_values_agree() -> Result<()> {
    let batch = Batch::release(generator::kind("values")?, 0..250, Sdk::newest()?);
    let batch = Batch { realsig: true, ..batch };
    let fired = Weaver::new(ILWEAVE).check(&batch.compile()?)?;
    assert!(fired.get(Pass::UnboxValues.name()).is_some_and(|&count| count > 100), "{fired:?}");
    Ok(())
}

/// Checks so many cases of the kind with each SDK, in which the pass must make more than `least` changes.
fn agree_with_each_sdk(kind: &str, cases: usize, pass: Pass, least: u64) -> Result<()> {
    for (sdk, first) in Sdk::under_test()?.into_iter().zip((0..).step_by(cases)) {
        let batch = Batch::release(generator::kind(kind)?, first..first + cases as u64, sdk);
        let fired = Weaver::new(ILWEAVE).check(&batch.compile()?)?;
        assert!(fired.get(pass.name()).is_some_and(|&count| count > least), "{fired:?}");
    }
    Ok(())
}

#[test]
fn formats_print_what_fsharp_core_prints() -> Result<()> {
    agree_with_each_sdk("formats", 80, Pass::CompileFormats, 60)
}

#[test]
fn pipelines_agree_in_results_effects_and_exceptions() -> Result<()> {
    agree_with_each_sdk("pipelines", 100, Pass::FusePipelines, 50)
}

#[test]
fn comparisons_and_hashes_give_what_fsharp_core_gives() -> Result<()> {
    agree_with_each_sdk("comparisons", 40, Pass::FastPaths, 30)
}

/// A closure that is both in a fused loop and inlined there, and two cycles that only seem to pass a `ref` cell.
#[test]
fn verify_accepts_functions_that_it_could_mistake() -> Result<()> {
    let (kind, sdk) = (generator::kind("functions")?, Sdk::under_test()?[0]);
    let one = |seed: u64| Batch::release(kind, seed..seed + 1, sdk);
    let debug = Batch { mode: Mode::DebugTailcalls, realsig: true, ..one(332_008) };
    for batch in [Batch { realsig: true, ..one(318_846) }, debug, one(365_997)] {
        Weaver::new(ILWEAVE).check(&batch.compile()?)?;
    }
    Ok(())
}
