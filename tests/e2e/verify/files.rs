//! Faults planted in what real compilers and ilweave wrote.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ilweave_rewriter::{Options, Pass, rewrite, verify};
use testkit::{Program, Sdk, samples};

use super::Findings;
use crate::harness::{run_ilweave, weave, weave_folder};
use crate::roundtrip::support::{change_marker, greeter, inspect, text, traces};

const TAIL_PREFIX: [u8; 2] = [0xfe, 0x14];

fn position(bytes: &[u8], wanted: &[u8]) -> Result<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted).context("the bytes to change are not there")
}

/// A copy of `program` in whose assembly `change` has been made.
fn patched(program: &Program, change: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<Program> {
    let copy = program.copy()?;
    let mut bytes = fs::read(copy.dll())?;
    change(&mut bytes)?;
    fs::write(copy.dll(), bytes)?;
    Ok(copy)
}

fn flip(bytes: &mut [u8], wanted: &[u8], offset: usize) -> Result<()> {
    bytes[position(bytes, wanted)? + offset] ^= 1;
    Ok(())
}

/// The offset of each `tail. call; ret` and `tail. callvirt; ret`.
fn tail_calls(bytes: &[u8]) -> Vec<usize> {
    let is_tail_call = |code: &[u8]| code[..2] == TAIL_PREFIX && matches!(code[2], 0x28 | 0x6f) && code[7] == 0x2a;
    bytes.windows(8).enumerate().filter(|(_, code)| is_tail_call(code)).map(|(at, _)| at).collect()
}

fn strip_every_prefix(bytes: &mut [u8]) -> Result<()> {
    tail_calls(bytes).into_iter().for_each(|at| bytes[at..at + TAIL_PREFIX.len()].fill(0));
    Ok(())
}

fn compare(before: &Program, after: &Program) -> Result<Findings> {
    Findings::of(&before.dll(), &after.dll())
}

#[test]
fn stripping_every_prefix_breaks_cycles_whatever_the_marker_says() -> Result<()> {
    let program = samples::safety(Sdk::newest()?, true)?.build()?;
    let by_hand = compare(&program, &patched(&program, |bytes| strip_every_prefix(bytes))?)?;
    ensure!(by_hand.failures.iter().all(|failure| failure.starts_with("tail-cycles")), "{:#?}", by_hand.failures);
    for pattern in ["tail-cycles: isEven -> | isOdd", "tail-cycles: -> (unknown code) ->"] {
        ensure!(by_hand.has_failure(pattern), "no {pattern:?} in {:#?}", by_hand.failures);
    }

    let woven = weave(&program, &[])?.after;
    compare(&program, &woven)?.require_exactly(&[])?;
    let after_weaving = compare(&program, &patched(&woven, |bytes| strip_every_prefix(bytes))?)?;
    for pattern in ["tail-cycles: -> (unknown code) ->", "record: has changed, but the record does not tell of it"] {
        ensure!(after_weaving.has_failure(pattern), "no {pattern:?} in {:#?}", after_weaving.failures);
    }
    Ok(())
}

#[test]
fn a_guard_whose_budget_never_runs_out_is_found() -> Result<()> {
    let program = samples::safety(Sdk::newest()?, true)?.build()?;
    let woven = weave(&program, &["--passes", "guard-tail-calls"])?.after;
    compare(&program, &woven)?.require_exactly(&[])?;
    // The count of waiting calls is no longer raised: `ldloc.1; ldc.i4.1; add; stsfld` adds 0.
    let endless = patched(&woven, |bytes| flip(bytes, b"\x07\x17\x58\x80", 1))?;
    let findings = compare(&program, &endless)?;
    ensure!(findings.has_failure("tail-cycles: -> (unknown code) ->"), "{:#?}", findings.failures);
    Ok(())
}

#[test]
fn every_assembly_of_a_woven_application_passes() -> Result<()> {
    let program = samples::safety(Sdk::newest()?, true)?.build()?;
    let all: Vec<&str> = Pass::ALL.iter().map(|pass| pass.name()).collect();
    let woven = weave_folder(&program, &["--passes", &all.join(","), "--runtime", "win-x64"])?;
    for name in ["Safety", "FSharp.Core"].into_iter().chain(samples::SAFETY_LIBRARIES) {
        let [before, after] = [&program, &woven].map(|build| build.dir().join(format!("{name}.dll")));
        ensure!(fs::read(&before)? != fs::read(&after)?, "{name} was not woven");
        Findings::of(&before, &after)?.require_exactly(&[])?;
    }
    Ok(())
}

#[test]
fn the_record_is_checked_and_not_believed() -> Result<()> {
    let program = traces(Sdk::newest()?).build()?;
    let woven = weave(&program, &["--passes", "strip-tail"])?.after;
    let other_original = patched(&woven, |bytes| flip(bytes, b"ILWV", 4))?;
    compare(&program, &other_original)?.require_exactly(&["record: woven from another build"])?;

    // After the list of passes come an empty list of assemblies, the number of edits, and the first edit's pass.
    let edits = b"\x01\x0astrip-tail\x00";
    let other_method = patched(&woven, |bytes| change_marker(bytes, |fields| flip(fields, edits, edits.len() + 2)))?;
    assert!(compare(&program, &other_method)?.has_failure("record: has changed, but the record does not tell of it"));

    let other_callees = patched(&program, |bytes| {
        // Each `call` of a method of the program itself.
        let calls = bytes.windows(5).enumerate().filter(|(_, code)| matches!(code, [0x28, _, 0, 0, 6]));
        Vec::from_iter(calls.map(|(at, _)| at)).into_iter().for_each(|at| bytes[at + 1] ^= 1);
        Ok(())
    })?;
    assert!(compare(&other_callees, &woven)?.has_failure("record: but its recorded origin | calls"));

    let other_core = woven.copy()?;
    fs::copy(Sdk::get(9)?.fsharp_core()?, other_core.dir().join("FSharp.Core.dll"))?;
    let findings = compare(&program, &other_core)?;
    assert_eq!(findings.has_failure("record: another build of FSharp.Core"), program.sdk().framework() != "net9.0");
    Ok(())
}

#[test]
fn a_stale_or_damaged_pdb_is_found() -> Result<()> {
    let program = traces(Sdk::newest()?).build()?;
    let woven = weave(&program, &[])?.after;
    compare(&program, &woven)?.require_exactly(&[])?;

    let mut altered = fs::read(woven.pdb())?;
    flip(&mut altered, b"Traces.fs", 0)?;
    fs::write(woven.pdb(), altered)?;
    compare(&program, &woven)?.require_exactly(&["pdb: its checksum is not", "pdb: Traces.fs is gone"])?;
    fs::copy(program.pdb(), woven.pdb())?;
    compare(&program, &woven)?.require_exactly(&["pdb: Traces.pdb | is stale"])?;
    fs::write(woven.pdb(), "no PDB")?;
    compare(&program, &woven)?.require_exactly(&["pdb: Traces.pdb | not a sound portable PDB"])?;
    fs::remove_file(woven.pdb())?;
    compare(&program, &woven)?.require_note("pdb: there is no PDB")?;

    let without = program.copy()?;
    fs::remove_file(without.pdb())?;
    compare(&program, &weave(&without, &[])?.after)?.require_exactly(&["pdb: the rewrite has none"])
}

#[test]
fn a_broken_signature_and_a_changed_resource_are_both_listed() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let key = dir.path().join("key.snk");
    inspect("key", &[&key, &"1024"])?;
    let program = greeter(Sdk::newest()?).flag(format!("-keyfile:{}", key.display())).build()?;
    let signed = weave(&program, &["--key", text(&key)])?.after;
    compare(&program, &signed)?.require_exactly(&[])?;
    compare(&program, &weave(&program, &["--public-sign"])?.after)?.require_note("signature: public-signed")?;

    let version_info: Vec<u8> = "VS_VERSION_INFO".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let changed =
        patched(&signed, |bytes| flip(bytes, b"\x05\0\0\0hello", 4).and_then(|()| flip(bytes, &version_info, 0)))?;
    compare(&program, &changed)?.require_exactly(&[
        "signature: does not match the content",
        "resources: the resource greeting.txt has other content",
        "resources: the Win32 resource 16/1/0 has other content",
    ])
}

#[test]
fn a_file_that_is_no_assembly_is_bad_input() -> Result<()> {
    let program = greeter(Sdk::newest()?).build()?;
    for bad in [program.pdb(), program.dir().join("Absent.dll")] {
        let finished = run_ilweave([Path::new("verify"), &program.dll(), &bad])?;
        ensure!(finished.status.code() == Some(2) && finished.stderr.contains(text(&bad)), "{finished}");
    }
    Ok(())
}

#[test]
fn the_library_weaves_and_verifies_away_from_the_dependencies() -> Result<()> {
    let (program, dir) = (traces(Sdk::newest()?).build()?, tempfile::tempdir()?);
    let woven = dir.path().join("Traces.dll");
    rewrite(&program.dll(), Some(&woven), &Options::default())?;
    let verdict = verify::verify(&program.dll(), &woven, &verify::Options::default())?;
    assert!(verdict.passed(), "{verdict}");

    fs::copy(program.pdb(), woven.with_extension("pdb"))?;
    let verdict = verify::verify(&program.dll(), &woven, &verify::Options::default())?;
    assert!(!verdict.passed() && verdict.to_string().starts_with("pdb: "), "{verdict}");
    Ok(())
}

#[test]
fn damage_to_either_file_is_an_error_or_a_verdict() -> Result<()> {
    let program = traces(Sdk::newest()?).build()?.copy()?;
    let woven = weave(&program, &[])?.after;
    let files = [program.dll(), woven.dll(), woven.pdb()];
    let (mut seed, mut outcomes) = (1u64, BTreeSet::new());
    let mut random = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) as usize % limit
    };
    for file in files.iter().cycle().take(150) {
        let sound = fs::read(file)?;
        let mut damaged = sound.clone();
        (0..3).for_each(|_| damaged[random(sound.len())] = random(256) as u8);
        fs::write(file, damaged)?;
        let verdict = verify::verify(&files[0], &files[1], &verify::Options::default());
        outcomes.insert(verdict.ok().map(|verdict| verdict.passed()));
        fs::write(file, sound)?;
    }
    assert!(outcomes.contains(&None) && outcomes.contains(&Some(false)), "{outcomes:?}");
    Ok(())
}
