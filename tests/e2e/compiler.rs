//! The F# compiler, woven, passes `verify` and still compiles to the same bytes.

use std::fs;

use anyhow::{Result, ensure};
use ilweave_rewriter::{Options, Signing, verify};
use testkit::{Config, Sdk};

#[test]
fn the_woven_compiler_compiles_the_samples_to_the_same_bytes() -> Result<()> {
    let mut sdks = Sdk::under_test()?;
    // The two newest: each costs a compilation by a compiler that has lost its native code.
    sdks.drain(..sdks.len().saturating_sub(2));
    for sdk in sdks {
        let compiler = tempfile::tempdir()?;
        testkit::copy_dir(&sdk.fsharp_dir(), compiler.path())?;
        let mut options = Options::default();
        options.signing = Signing::Public;
        options.drop_native_code = true;
        options.trust = vec!["FSharp.Core".to_owned()];
        for name in ["FSharp.Compiler.Service.dll", "FSharp.Core.dll"] {
            let (input, output) = (sdk.fsharp_dir().join(name), compiler.path().join(name));
            let report = ilweave_rewriter::rewrite(&input, Some(&output), &options)?;
            let changed: usize = report.passes.iter().map(|summary| summary.changed).sum();
            ensure!(changed > 0, "nothing changed in {name} of {sdk}");
            let verdict = verify::verify(&input, &output, &verify::Options::default())?;
            ensure!(verdict.passed(), "{name} of {sdk}:\n{verdict}");
        }

        let project = testkit::samples::shapes(sdk, Config::Release)?;
        let (expected, found) = (project.build()?, project.build_with(&compiler.path().join("fsc.dll"))?);
        ensure!(fs::read(expected.dll())? == fs::read(found.dll())?, "the woven compiler of {sdk} wrote another DLL");
        ensure!(fs::read(expected.pdb())? == fs::read(found.pdb())?, "the woven compiler of {sdk} wrote another PDB");
    }
    Ok(())
}
