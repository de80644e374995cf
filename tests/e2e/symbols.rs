//! Portable PDBs.

use std::fs;

use anyhow::Result;
use testkit::{Config, Program, Project, Sdk};

use crate::harness::{rewrite, weave};
use crate::roundtrip::support::*;

const SOURCE_LINK: &str = "cc110556-a091-4d38-9fec-25ab9a351a6a";
const EMBEDDED_SOURCE: &str = "0e8a571b-6926-466e-b4ad-8ab04611f5fe";
const COMPILATION_OPTIONS: &str = "b5feec05-8cd0-4a83-96da-466284bb4bd8";
const ASYNC_STEPPING: &str = "54fd2ac5-e925-401a-9c2a-f94f171072f8";
const HOISTED_SCOPES: &str = "6da9a61e-f8c7-4874-be62-68bc5630df71";
const LINKS: &str = r#"{"documents":{"/src/*":"https://example.org/*"}}"#;

/// The optimising JIT inlines frames away, and moves a call into the statement that uses its result.
fn stack_traces(program: &Program) -> Result<String> {
    testkit::run(program.command().env("DOTNET_JITMinOpts", "1"))?.success()
}

/// A pass may add or remove frames, but the place of the throw, its caller and the outermost frames stay.
fn require_same_lines(before: &Program, after: &Program) -> Result<()> {
    let (expected, found) = (stack_traces(before)?, stack_traces(after)?);
    assert_eq!(expected.lines().count(), 6, "{expected}");
    assert!(expected.lines().all(|line| line.contains(" Steps.fs:8 Traces.fs:")), "{expected}");
    assert_eq!(found, expected, "with {}", before.sdk());
    Ok(())
}

#[test]
fn stack_traces_show_the_same_lines() -> Result<()> {
    for sdk in Sdk::under_test()? {
        for config in [Config::Release, Config::Debug] {
            let woven = weave(&traces(sdk).config(config).build()?, &[])?;
            require_same_lines(&woven.before, &woven.after)?;
            let found = inspect("symbols", &[&woven.before.dll(), &woven.after.dll()])?;
            assert_ne!(found["changed"], "0", "with {sdk}, {config:?}");
            assert_ne!(found["variables"], "0", "with {sdk}, {config:?}");
        }
    }
    Ok(())
}

#[test]
fn the_symbols_of_every_sample_are_sound() -> Result<()> {
    let woven = weave(&testkit::samples::shapes(Sdk::newest()?, Config::Release)?.build()?, &[])?;
    assert_ne!(inspect("symbols", &[&woven.before.dll(), &woven.after.dll()])?["changed"], "0");
    Ok(())
}

#[test]
fn an_embedded_pdb_keeps_its_source_and_links() -> Result<()> {
    let project = traces(Sdk::newest()?).asset("links.json", LINKS).flag("--sourcelink:links.json");
    let program = project.flag("--debug:embedded").flag("--embed").build()?;
    for options in [&[][..], &NO_PASSES] {
        let woven = weave(&program, options)?;
        require_same_lines(&program, &woven.after)?;
        let found = inspect("symbols", &[&program.dll(), &woven.after.dll()])?;
        assert_eq!((found["embedded"].as_str(), found["changed"] == "0"), ("True", !options.is_empty()));
        assert!(found["records"].contains(SOURCE_LINK) && found["records"].contains(EMBEDDED_SOURCE), "{found:?}");
        assert!(!woven.after.pdb().exists());
    }
    Ok(())
}

#[test]
fn state_machine_records_follow_changed_code() -> Result<()> {
    let source = "
        using System; using System.Threading.Tasks;
        for (long round = 0; round < 2; round++) {
            const int step = 3;
            dynamic seen = round;
            long sum = new IntPtr(round + step).ToInt64();
            await Task.Yield();
            Console.WriteLine(new IntPtr(sum).ToInt64() + (long)seen);
        }";
    let project = Project::csharp(Sdk::newest()?, "Waits").config(Config::Debug).source("Waits.cs", source);
    let program = project.asset("links.json", LINKS).flag("-sourcelink:links.json").flag("-embed").build()?;
    let woven = weave(&program, &["--passes", "native-int"])?;
    woven.same_output(&[])?;
    let found = inspect("symbols", &[&program.dll(), &woven.after.dll()])?;
    assert_eq!(found["changed"], "1");
    for kind in [SOURCE_LINK, EMBEDDED_SOURCE, COMPILATION_OPTIONS, ASYNC_STEPPING, HOISTED_SCOPES] {
        assert!(found["records"].contains(kind), "{kind} is not in {found:?}");
    }
    Ok(())
}

#[test]
fn an_output_of_another_name_or_folder_finds_its_pdb() -> Result<()> {
    let program = traces_copy()?;
    let before = contents(program.dir())?;
    let elsewhere = tempfile::tempdir()?;
    let outputs = [
        (program.dir().join("Fast.dll"), program.dir().join("Fast.dll")),
        (program.dir().join("Traces.woven"), program.dir().join("Traces.woven")),
        (elsewhere.path().to_owned(), elsewhere.path().join("Traces.dll")),
    ];
    for (argument, output) in outputs {
        rewrite(&program.dll(), &["-o", text(&argument)])?;
        inspect("symbols", &[&program.dll(), &output])?;
    }
    let after = contents(program.dir())?;
    assert!(before.iter().all(|(name, bytes)| after[name] == *bytes), "an input changed");
    Ok(())
}

#[test]
fn a_renamed_copy_leaves_the_pdb_of_the_original_alone() -> Result<()> {
    let program = traces_copy()?;
    let (copy, pdb) = (program.dir().join("Copy.dll"), fs::read(program.pdb())?);
    fs::copy(program.dll(), &copy)?;
    rewrite(&copy, &[])?;
    assert!(fs::read(program.pdb())? == pdb);
    inspect("symbols", &[&program.dll(), &copy]).map(drop)
}

#[test]
fn a_pdb_that_cannot_be_updated_is_refused() -> Result<()> {
    let program = traces_copy()?;
    let sound = fs::read(program.pdb())?;
    let cases = [
        (fs::read(greeter(program.sdk()).build()?.pdb())?, "another build"),
        (b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0".to_vec(), "Windows-format"),
        (sound[..sound.len() / 2].to_vec(), "portable PDB"),
        (Vec::new(), "portable PDB"),
    ];
    for (bytes, cause) in cases {
        fs::write(program.pdb(), bytes)?;
        require_refusal(&program.dll(), &[], &["Traces.pdb", cause])?;
    }
    Ok(())
}

#[test]
fn the_link_to_an_absent_pdb_is_cut_only_if_code_changed() -> Result<()> {
    for (options, keeps_link) in [(&[][..], false), (&NO_PASSES, true)] {
        let program = traces_copy()?;
        fs::remove_file(program.pdb())?;
        rewrite(&program.dll(), options)?;
        assert_eq!(facts(&program.dll())?["debug"].contains("CodeView"), keeps_link);
        assert!(!program.pdb().exists());
    }
    Ok(())
}

#[test]
fn a_pdb_beside_an_assembly_that_names_none_gets_a_warning() -> Result<()> {
    let program = greeter(Sdk::newest()?).flag("-debug-").build()?.copy()?;
    fs::write(program.pdb(), "left over")?;
    let report = rewrite(&program.dll(), &[])?;
    assert!(report.warnings.iter().any(|warning| warning.contains("Greeter.pdb belongs to another build")));
    assert_eq!(fs::read(program.pdb())?, b"left over");
    Ok(())
}
