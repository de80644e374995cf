//! Every kind of image is woven, or refused by name.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use testkit::Sdk;

use crate::harness::{rewrite, run_ilweave, weave};
use crate::roundtrip::support::*;

#[test]
fn every_platform_keeps_its_headers() -> Result<()> {
    let platforms = [
        ("anycpu32bitpreferred", "exe", "I386", "PE32"),
        ("x86", "library", "I386", "PE32"),
        ("x64", "winexe", "Amd64", "PE32Plus"),
        ("arm64", "library", "Arm64", "PE32Plus"),
        ("arm", "exe", "ArmThumb2", "PE32"),
    ];
    for (platform, target, machine, magic) in platforms {
        let project = greeter(Sdk::newest()?).flag(format!("-platform:{platform}")).flag(format!("-target:{target}"));
        let woven = weave(&project.flag("-filealign:4096").build()?, &[])?;
        require_same(&[(woven.before.dll(), woven.after.dll())])?;
        let found = facts(&woven.after.dll())?;
        assert_eq!((found["machine"].as_str(), found["magic"].as_str()), (machine, magic));
        assert_ne!(found["win32"], "0");
        if platform == "x64" && cfg!(target_arch = "x86_64") {
            woven.same_output(&[])?;
        }
    }
    Ok(())
}

/// Mono's assembler writes for .NET Framework, and its runtime checks the import table and the entry stub.
#[test]
fn writable_and_overlapping_field_data_survive_on_mono() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let (before, after) = (dir.path().join("Counter.exe"), dir.path().join("Woven.exe"));
    let source = testkit::repository().join("tests/e2e/roundtrip/Counter.il");
    testkit::mono::assemble(&source, &before, &[])?;
    rewrite(&before, &["-o", text(&after)])?;
    require_same(&[(before.clone(), after.clone())])?;
    let run =
        |path: &PathBuf| testkit::run(testkit::mono::command("mono")?.arg("--security=validil").arg(path))?.success();
    assert_eq!(run(&after)?, run(&before)?);
    assert!(run(&after)?.starts_with("42\n"));
    Ok(())
}

#[test]
fn ready_to_run_becomes_plain_il_only_when_asked() -> Result<()> {
    let program = traces_copy()?;
    let expected = program.run(&[])?.success()?;
    let core = program.dir().join("FSharp.Core.dll");
    fs::write(&core, fs::read(program.sdk().fsharp_dir().join("FSharp.Core.dll"))?)?;
    require_refusal(&core, &["--public-sign"], &["FSharp.Core.dll", "ReadyToRun", "--drop-native-code"])?;
    run_ilweave(["explain", text(&core), "--passes", "none"])?.success()?;

    let size = fs::metadata(&core)?.len();
    rewrite(&core, &["--public-sign", "--drop-native-code", "--passes", "none"])?;
    let found = facts(&core)?;
    assert_eq!((found["machine"].as_str(), found["magic"].as_str()), ("I386", "PE32"));
    assert!(found["flags"].starts_with("ILOnly") && !found["flags"].contains("ILLibrary"), "{found:?}");
    assert!(fs::metadata(&core)?.len() < size);
    assert_eq!(program.run(&[])?.success()?, expected);
    Ok(())
}

#[test]
fn reference_and_mixed_mode_assemblies_are_refused_by_name() -> Result<()> {
    let program = greeter(Sdk::newest()?).build()?.copy()?;
    let reference = program.dir().join("System.Runtime.dll");
    fs::write(&reference, fs::read(program.sdk().reference_dir.join("System.Runtime.dll"))?)?;
    require_refusal(&reference, &["--public-sign"], &["System.Runtime.dll", "reference assembly"])?;

    let mut bytes = fs::read(program.dll())?;
    let flags = word(&bytes, directory_entry(&bytes, 14)) - 0x2000 + 0x200 + 16;
    assert_eq!(std::mem::take(&mut bytes[flags]), 1, "the ILOnly flag");
    fs::write(program.dll(), bytes)?;
    require_refusal(&program.dll(), &[], &["Greeter.dll", "mixed-mode"])
}

#[test]
fn an_apphost_points_to_its_dll_and_a_bundle_is_named() -> Result<()> {
    let template = Sdk::newest()?.sdk_dir.join("AppHostTemplate").join(format!("apphost{EXE_SUFFIX}"));
    let mut host = fs::read(template)?;
    let find = |host: &[u8], needle: &[u8]| host.windows(needle.len()).position(|window| window == needle);
    let placeholder = format!("{:x}", Sha256::digest("foobar"));
    let path = find(&host, placeholder.as_bytes()).context("the template has no placeholder")?;
    host[path..path + placeholder.len()].fill(0);
    host[path..path + 8].copy_from_slice(b"Shop.dll");

    let dir = tempfile::tempdir()?;
    let file = dir.path().join("Shop");
    fs::write(&file, &host)?;
    require_refusal(&file, &[], &["apphost", "Shop.dll"])?;

    let signature = find(&host, &Sha256::digest(".net core bundle\n")).context("the template has no signature")?;
    let header_offset = host.len() as u64;
    host[signature - 8..signature].copy_from_slice(&header_offset.to_le_bytes());
    fs::write(&file, &host)?;
    require_refusal(&file, &[], &["single-file bundle"])
}

#[test]
fn what_is_no_assembly_is_refused_with_the_cause() -> Result<()> {
    let program = greeter(Sdk::newest()?).build()?.copy()?;
    let sound = fs::read(program.dll())?;
    let mut unmanaged = sound.clone();
    unmanaged[directory_entry(&sound, 14)..][..8].fill(0);
    let cases = [
        (Vec::new(), "empty"),
        (b"module App".to_vec(), "not a .NET assembly"),
        (sound[..100].to_vec(), "cut short"),
        (sound[..sound.len() - 1].to_vec(), "cut short"),
        (unmanaged, "native"),
        (fs::read(program.sdk().dotnet_path())?, "native"),
    ];
    for (bytes, cause) in cases {
        fs::write(program.dll(), bytes)?;
        require_refusal(&program.dll(), &[], &["Greeter.dll", cause])?;
    }
    require_refusal(&program.dir().join("Missing.dll"), &[], &["Missing.dll", "cannot read"])
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() -> Result<()> {
    let huge = tempfile::Builder::new().suffix(".dll").tempfile()?;
    huge.as_file().set_len((1 << 30) + 1)?;
    let huge = text(huge.path());
    for arguments in [&["rewrite", huge][..], &["explain", huge], &["diff", huge, huge], &["verify", huge, huge]] {
        let finished = run_ilweave(arguments)?;
        assert!(finished.status.code() == Some(2) && finished.stderr.contains("limit of 1 GiB"), "{finished}");
    }
    Ok(())
}
