//! The kit builds what it is asked to, the same way every time.

use anyhow::Result;
use testkit::{Project, Sdk};

#[test]
fn an_fsharp_program_runs_with_its_csharp_library_and_builds_repeatably() -> Result<()> {
    let sdk = Sdk::newest()?;
    let source = "public static class Answers { public static int Best() => 42; }";
    let library = Project::csharp(sdk, "Answers").library().source("Answers.cs", source).build()?;
    let project = Project::fsharp(sdk, "App").source("App.fs", "printfn \"%d\" (Answers.Best())").reference(&library);
    let app = project.build()?;
    assert_eq!(app.copy()?.run(&[])?.success()?, "42\n");

    let again = project.build_with(&sdk.fsharp_dir().join("fsc.dll"))?;
    assert!(std::fs::read(app.dll())? == std::fs::read(again.dll())?, "the assemblies differ");
    assert!(std::fs::read(app.pdb())? == std::fs::read(again.pdb())?, "the symbols differ");
    Ok(())
}

#[test]
fn a_compile_error_is_shown() -> Result<()> {
    let error = Project::csharp(Sdk::newest()?, "Bad").source("Bad.cs", "class {").build().unwrap_err();
    assert!(format!("{error:#}").contains("Bad.cs(1,"), "{error:#}");
    Ok(())
}

#[test]
fn a_program_for_mono_runs_there_and_knows_its_libraries() -> Result<()> {
    let project = |name| Ok::<_, anyhow::Error>(Project::fsharp(Sdk::newest()?, name).for_mono());
    let source = "module Lib\nlet runtime () = System.Type.GetType(\"Mono.Runtime\").Name";
    let library = project("Lib")?.library().source("Lib.fs", source).build()?;
    let app = project("App")?.source("App.fs", "printf \"%s\" (Lib.runtime ())").reference(&library).build()?.copy()?;
    assert_eq!(app.run(&[])?.success()?, "Runtime");
    assert_eq!(app.assemblies(), ["Lib.dll", "App.dll"].map(|name| app.dir().join(name)));
    Ok(())
}
