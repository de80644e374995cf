//! Reading and writing with no passes keeps everything.

pub mod support;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ilweave_rewriter::{Options, Signing};
use testkit::Sdk;

use crate::harness::weave;
use support::{NO_PASSES, greeter, require_same, traces};

/// More folders to take assemblies from, separated as in `PATH`.
const FOLDERS_VARIABLE: &str = "ILWEAVE_ROUNDTRIP_FOLDERS";

/// Bounds the disk space in use.
const BATCH: usize = 1500;

#[test]
fn every_assembly_of_an_sdk_reads_back_the_same() -> Result<()> {
    let sdk = Sdk::newest()?;
    let mut files = Vec::new();
    let extra = env::var_os(FOLDERS_VARIABLE).map(|list| env::split_paths(&list).collect::<Vec<_>>());
    for folder in [&sdk.sdk_dir, &sdk.runtime_dir, &sdk.reference_dir].into_iter().chain(extra.iter().flatten()) {
        collect_assemblies(folder, &mut files)?;
    }
    let mut options = Options::default();
    options.passes.clear();
    options.signing = Signing::Public;
    options.drop_native_code = true;

    let mut woven = 0;
    for batch in files.chunks(BATCH) {
        let scratch = tempfile::tempdir()?;
        let mut pairs = Vec::new();
        for (number, input) in batch.iter().enumerate() {
            let mut output = scratch.path().join(format!("{number}.dll"));
            match ilweave_rewriter::rewrite(input, Some(&output), &options) {
                Ok(_) => woven += 1,
                Err(error) => {
                    let kinds = ["a reference assembly", "a mixed-mode image", "not a .NET assembly", "an apphost"];
                    ensure!(kinds.iter().any(|kind| error.message().contains(kind)), "{error}");
                    output.clear();
                }
            }
            pairs.push((input.clone(), output));
        }
        require_same(&pairs)?;
    }
    println!("{woven} of {} files were woven", files.len());
    ensure!(woven > 1000, "only {woven} assemblies were found");
    Ok(())
}

fn collect_assemblies(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() {
            collect_assemblies(&path, files)?;
        } else if kind.is_file() && path.extension().is_some_and(|extension| extension == "dll" || extension == "exe") {
            files.push(path);
        }
    }
    Ok(())
}

#[test]
fn programs_run_the_same() -> Result<()> {
    let sdk = Sdk::newest()?;
    for project in [greeter(sdk), traces(sdk)] {
        let woven = weave(&project.build()?, &NO_PASSES)?;
        woven.same_output(&[])?;
        require_same(&[(woven.before.dll(), woven.after.dll())])?;
    }
    Ok(())
}

#[test]
fn the_independent_reader_notices_one_changed_byte() -> Result<()> {
    let woven = weave(&greeter(Sdk::newest()?).build()?, &NO_PASSES)?;
    let sound = std::fs::read(woven.after.dll())?;
    let cases: [(&[u8], &str); 3] = [
        (b"hello", "managed resources"),
        (b"get_Wide", "MethodDef row"),
        (b"\xff\xff\xff\xff\xff\xff\xff\x7f", "field data"),
    ];
    for (needle, complaint) in cases {
        let mut bytes = sound.clone();
        bytes[sound.windows(needle.len()).position(|window| window == needle).expect(complaint)] ^= 1;
        std::fs::write(woven.after.dll(), bytes)?;
        let error = require_same(&[(woven.before.dll(), woven.after.dll())]).expect_err(complaint);
        ensure!(error.to_string().contains(complaint), "{error}");
    }
    Ok(())
}
