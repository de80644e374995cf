//! The independent reader, and the programs and checks that the tests of files and formats share.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use testkit::{Finished, Program, Project, Sdk};

use crate::harness::ilweave;

pub const NO_PASSES: [&str; 2] = ["--passes", "none"];

/// Runs Inspector.cs, which must succeed, and returns the `name=value` lines that it prints.
pub fn inspect(command: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<BTreeMap<String, String>> {
    let mut project = Project::csharp(Sdk::newest()?, "Inspector").flag("-unsafe");
    for name in ["Inspector", "Rows", "Symbols"] {
        project = project.file(format!("tests/e2e/roundtrip/{name}.cs"));
    }
    let printed = testkit::run(project.build()?.command().arg(command).args(arguments))?.success()?;
    Ok(printed
        .lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect())
}

pub fn facts(assembly: &Path) -> Result<BTreeMap<String, String>> {
    inspect("facts", &[&assembly])
}

/// Each second file holds the rows, bodies and resources of the first. An empty path says that the first was refused.
pub fn require_same(pairs: &[(PathBuf, PathBuf)]) -> Result<()> {
    let list = tempfile::NamedTempFile::new()?;
    let lines = pairs.iter().map(|(before, after)| format!("{}\t{}\n", before.display(), after.display()));
    fs::write(&list, lines.collect::<String>())?;
    inspect("same", &[&list.path()]).map(drop)
}

/// An F# program with closures and tail calls for the passes to change, which prints the lines of its stack traces.
pub fn traces(sdk: &'static Sdk) -> Project {
    let project = Project::fsharp(sdk, "Traces").realsig(true).tailcalls(true);
    project.file("tests/e2e/roundtrip/Steps.fs").file("tests/e2e/roundtrip/Traces.fs")
}

pub fn traces_copy() -> Result<Program> {
    traces(Sdk::newest()?).build()?.copy()
}

/// A C# program with field data, resources and exception regions.
pub fn greeter(sdk: &'static Sdk) -> Project {
    let project = Project::csharp(sdk, "Greeter").file("tests/e2e/roundtrip/Greeter.cs");
    project.asset("greeting.txt", "hello").flag("-resource:greeting.txt")
}

/// `Lib`, whose code depends on `step`.
pub fn library(step: u32) -> Result<Program> {
    let source =
        format!("module Lib\nlet rec sum total = function [] -> total | x :: rest -> sum (total + x * {step}) rest");
    Project::fsharp(Sdk::newest()?, "Lib").library().source("Lib.fs", source).build()
}

/// `App`, whose weave relies on its [`library`].
pub fn app_with_library() -> Result<Program> {
    let source = "module App\nlet total (items: int list) = Lib.sum 0 items\nprintfn \"%d\" (total [ 1; 2 ])";
    Project::fsharp(Sdk::newest()?, "App").source("App.fs", source).reference(&library(1)?).build()
}

/// The name and content of every file in `dir`.
pub fn contents(dir: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            files.insert(entry.file_name().into(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}

pub fn try_rewrite(assembly: &Path, options: &[&str]) -> Result<Finished> {
    testkit::run(ilweave().arg("rewrite").arg(assembly).args(options))
}

/// `rewrite` must end with status 2, say all of `words`, and leave the folder as it was.
pub fn require_refusal(assembly: &Path, options: &[&str], words: &[&str]) -> Result<()> {
    let dir = assembly.parent().unwrap_or(assembly);
    let before = contents(dir)?;
    let finished = try_rewrite(assembly, options)?;
    ensure!(finished.status.code() == Some(2), "not refused: {finished}");
    ensure!(words.iter().all(|word| finished.stderr.contains(word)), "{words:?} are not all in: {finished}");
    ensure!(contents(dir)? == before, "a refusal changed the folder: {finished}");
    Ok(())
}

pub fn text(path: &Path) -> &str {
    path.to_str().expect("temporary paths are Unicode")
}

/// The offset of a data directory's entry in a PE32 file.
pub fn directory_entry(file: &[u8], index: usize) -> usize {
    word(file, 0x3c) + 24 + 96 + 8 * index
}

pub fn word(file: &[u8], at: usize) -> usize {
    u32::from_le_bytes([file[at], file[at + 1], file[at + 2], file[at + 3]]) as usize
}

/// Changes the marker's inflated fields. They may not fit their old place, so the marker moves to the end of the file.
pub fn change_marker(file: &mut Vec<u8>, change: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    const HEADER: usize = 21;
    let start = file.windows(4).position(|window| window == b"ILWV").context("there is no marker")?;
    let mut fields = Vec::new();
    let mut decoder = DeflateDecoder::new(&file[start + HEADER..]);
    decoder.read_to_end(&mut fields)?;
    let size = HEADER + decoder.total_in() as usize;
    change(&mut fields)?;
    let mut marker = file[start..start + HEADER].to_vec();
    DeflateEncoder::new(&fields[..], Compression::default()).read_to_end(&mut marker)?;

    // A debug entry ends with its data's size, address and place in the file.
    let is_entry = |&at: &usize| word(file, at) == size && word(file, at + 8) == start;
    let entry = (0..file.len() - 12).find(is_entry).context("no debug entry points at the marker")?;
    for (at, value) in [(entry, marker.len()), (entry + 8, file.len())] {
        file[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
    }
    file.extend(marker);
    Ok(())
}
