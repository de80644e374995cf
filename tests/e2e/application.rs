//! Weaving a whole published application: `rewrite DIR`, and the same during a publish.

use std::fs;
use std::path::Path;

use anyhow::Result;
use ilweave_rewriter::application::build::Facts;
use testkit::{Config, Program, Project, Sdk, package};

use crate::harness;
use crate::msbuild::workspace::{Hook, Workspace, times, touched};

/// A library. Builds with different answers have one name and version.
pub fn base(sdk: &'static Sdk, answer: u32) -> Result<Program> {
    let source = format!(
        "module Base
open System.Runtime.CompilerServices
[<MethodImpl(MethodImplOptions.NoInlining)>]
let size (items: int list) = {answer}"
    );
    Project::fsharp(sdk, "Base").library().source("Base.fs", source).build()
}

/// A library with a tail call into the first build of `Base`.
pub fn library(sdk: &'static Sdk) -> Result<Program> {
    let source = "module Lib\nlet size (items: int list) = Base.size items";
    Project::fsharp(sdk, "Lib").library().source("Lib.fs", source).reference(&base(sdk, 1)?).build()
}

/// A C# program over that library.
fn application(sdk: &'static Sdk) -> Result<Program> {
    let source = "System.Console.WriteLine(Lib.size(Microsoft.FSharp.Collections.ListModule.Singleton(1)));";
    Project::csharp(sdk, "App").source("App.cs", source).reference(&library(sdk)?).build()
}

fn is_woven(folder: &Path, name: &str) -> Result<bool> {
    Ok(Facts::read(&folder.join(name))?.is_woven())
}

#[test]
fn a_folder_is_woven_together_once_and_only_its_fsharp() -> Result<()> {
    let before = application(Sdk::newest()?)?;
    let after = before.copy()?;
    fs::write(after.dir().join("native.dll"), "not an assembly")?;
    let copy = tempfile::tempdir()?;
    let rewrite = |more: &[&Path]| testkit::run(harness::ilweave().arg("rewrite").arg(after.dir()).args(more));
    assert!(touched(after.dir(), || rewrite(&["-o".as_ref(), copy.path()])?.success())?.is_empty());
    rewrite(&[])?.success()?;
    harness::same_output(&before, &after, &[])?;
    for (name, expected) in [("Lib.dll", true), ("FSharp.Core.dll", true), ("App.dll", false), ("Base.dll", true)] {
        assert_eq!(is_woven(after.dir(), name)?, expected, "{name}");
        assert!(fs::read(after.dir().join(name))? == fs::read(copy.path().join(name))?, "{name}");
    }
    assert!(touched(after.dir(), || rewrite(&[])?.success())?.is_empty());

    fs::copy(base(Sdk::newest()?, 2)?.dll(), after.dir().join("Base.dll"))?;
    let refused = rewrite(&[])?;
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("ships another build"), "{refused}");
    Ok(())
}

#[test]
fn a_dependency_that_varies_by_platform_is_not_relied_on() -> Result<()> {
    let program = application(Sdk::newest()?)?.copy()?;
    let variants = program.dir().join("runtimes/win/lib/net8.0");
    fs::create_dir_all(&variants)?;
    fs::copy(base(Sdk::newest()?, 2)?.dll(), variants.join("Base.dll"))?;
    // FSharp.Core is most of the work, and no part of this.
    fs::remove_file(program.dir().join("FSharp.Core.dll"))?;
    let reports = ilweave_rewriter::application::rewrite_directory(program.dir(), None, &Default::default())?;
    assert_eq!(reports.iter().map(|report| report.relied_on.len()).collect::<Vec<_>>(), [0, 0]);
    Ok(())
}

#[test]
fn a_damaged_member_leaves_the_whole_folder_as_it_was() -> Result<()> {
    let program = application(Sdk::newest()?)?.copy()?;
    fs::write(program.dir().join("Lib.pdb"), "not a PDB")?;
    let written = touched(program.dir(), || {
        let refused = harness::run_ilweave(["rewrite".as_ref(), program.dir(), "--passes=none".as_ref()])?;
        assert!(refused.status.code() == Some(2) && refused.stderr.contains("Lib.pdb"), "{refused}");
        Ok(())
    })?;
    assert!(written.is_empty(), "{written:?}");
    Ok(())
}

#[test]
fn the_publish_step_leaves_what_it_must_not_weave() -> Result<()> {
    let sdk = Sdk::newest()?;
    let (program, woven_library) = (application(sdk)?, harness::weave(&library(sdk)?, &[])?.after);
    let (library, core) = (program.dir().join("Lib.dll"), sdk.fsharp_core()?);
    let cases = [
        (&core, "--checks-signatures", ".NET Framework checks its signature"),
        (&sdk.fsharp_dir().join("FSharp.Core.dll"), "--public-sign", "it holds native code"),
        (&woven_library.dll(), &format!("--unwoven={}", library.display()), "it is woven already"),
        (&library, "--keep=lib", "ILWeaveKeep names it"),
    ];
    for (file, option, reason) in cases {
        let scratch = tempfile::tempdir()?;
        let output = scratch.path().join("application");
        let mut command = harness::ilweave();
        command.args(["msbuild", "publish", option]).args([&output, file]);
        let printed = testkit::run(&mut command)?.success()?;
        assert!(printed.contains(reason) && times(&output)?.is_empty(), "{option}: {printed}");
    }
    Ok(())
}

#[test]
fn a_publish_weaves_the_whole_application() -> Result<()> {
    publishes_whole(Sdk::newest()?, Hook::Init)
}

#[test]
#[ignore = "slow"]
fn slow_a_publish_weaves_the_whole_application_with_every_sdk() -> Result<()> {
    Sdk::under_test()?.into_iter().try_for_each(|sdk| publishes_whole(sdk, Hook::Package))
}

fn publishes_whole(sdk: &'static Sdk, hook: Hook) -> Result<()> {
    let solution = Workspace::new(sdk, hook)?;
    let host = package::host();
    // The analyser comes in a package that the SDK lacks.
    let flags = format!("-c Release -r {host} --no-self-contained -warnaserror -p:EnableSingleFileAnalyzer=false");
    let publish = |more: &str| solution.dotnet(&format!("publish App {flags} {more}"));
    let built = |name: &str| solution.read(&format!("App/bin/Release/TFM/{host}/{name}"));

    let printed = publish("-o whole -p:ILWeaveApplication=true")?;
    assert!(printed.contains("Authenticode"), "{printed}");
    assert_eq!(solution.dotnet("whole/App.dll")?, "5000001\n");
    for name in ["App.dll", "Lib.dll", "FSharp.Core.dll"] {
        let file = format!("whole/{name}");
        assert!(solution.is_woven(&file)? && solution.read(&file)? != built(name)?, "{name}");
        assert_eq!(solution.has_valid_signature(&file)?, name != "FSharp.Core.dll", "{name}");
    }
    let arguments = solution.read(&format!("App/obj/Release/TFM/{host}/ilweave/publish.rsp"))?;
    assert!(String::from_utf8(arguments)?.contains(&format!("--runtime={host}")));
    for path in times(&solution.package_cache())?.keys().filter(|path| path.ends_with("FSharp.Core.dll")) {
        assert!(!Facts::read(path)?.is_woven(), "{}", path.display());
    }

    let again = || publish("-o whole -p:ILWeaveApplication=true --no-restore");
    let mut written = touched(&solution.path("App"), again)?;
    written.retain(|path| path.iter().any(|part| part == "ilweave"));
    assert!(written.is_empty(), "{written:?}");

    publish("-o single -p:ILWeaveApplication=true -p:PublishSingleFile=true")?;
    let bundle = solution.path("single/App").with_extension(std::env::consts::EXE_EXTENSION);
    let mut command = std::process::Command::new(&bundle);
    sdk.configure(&mut command);
    assert_eq!(testkit::run(&mut command)?.success()?, "5000001\n");
    let (bundle, woven) = (fs::read(bundle)?, solution.read("whole/FSharp.Core.dll")?);
    assert!(bundle.windows(woven.len()).any(|part| part[..256] == woven[..256] && part == woven));

    // The files that come back are older than those that they replace.
    publish("-o whole --no-build")?;
    for name in ["App.dll", "Lib.dll", "Lib.pdb", "FSharp.Core.dll"] {
        assert!(solution.read(&format!("whole/{name}"))? == built(name)?, "{name}");
    }

    solution.replace("Lib/Lib.fsproj", "<SignAssembly>", "<ILWeaveExclude>Lib.size</ILWeaveExclude><SignAssembly>")?;
    let printed = publish("-o whole -p:ILWeaveApplication=true -p:ILWeaveKeep=FSharp.Core --no-build")?;
    for name in ["Lib.dll", "FSharp.Core.dll"] {
        assert!(printed.contains(&format!("{name}: left as it is")), "{printed}");
        assert!(solution.read(&format!("whole/{name}"))? == built(name)?, "{name}");
    }
    Ok(())
}

#[test]
#[ignore = "slow"]
fn slow_the_compilers_whole_folder_compiles_the_samples_to_the_same_bytes() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let compiler = tempfile::tempdir()?;
        let mut command = harness::ilweave();
        command.arg("rewrite").arg(sdk.fsharp_dir()).args(["--drop-native-code", "-o"]).arg(compiler.path());
        testkit::run(&mut command)?.success()?;
        for name in ["fsc.dll", "FSharp.Compiler.Service.dll", "FSharp.Core.dll"] {
            assert!(is_woven(compiler.path(), name)?, "{name} of {sdk}");
        }
        let project = testkit::samples::shapes(sdk, Config::Release)?;
        let (expected, found) = (project.build()?, project.build_with(&compiler.path().join("fsc.dll"))?);
        assert!(fs::read(expected.dll())? == fs::read(found.dll())?, "another DLL with {sdk}");
        assert!(fs::read(expected.pdb())? == fs::read(found.pdb())?, "another PDB with {sdk}");
    }
    Ok(())
}
