//! The command line itself: `rewrite`'s options and output, bad input, and terminal manners.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use ilweave_rewriter::{Outcome, Pass, Report};
use testkit::{Finished, Program, Project, Sdk};

use crate::harness::{ILWEAVE, ilweave, ilweave_with, rewrite, run_ilweave};

/// A small F# library with closures and tail calls, some to change and some to keep.
pub fn parity() -> Result<Program> {
    Project::fsharp(Sdk::get(9)?, "Parity").library().realsig(true).file("tests/e2e/explain/Parity.fs").build()
}

/// `tests/e2e/run/Subject.cs`, as it is and with a constant changed.
pub fn subjects(sdk: &'static Sdk) -> Result<[Program; 2]> {
    let subject = Project::csharp(sdk, "Subject").file("tests/e2e/run/Subject.cs");
    Ok([subject.build()?, subject.flag("-define:CHANGED").build()?])
}

/// `ilweave COMMAND BEFORE AFTER` with the SDK that built them.
pub fn on_pair(command: &str, before: &Program, after: &Program) -> Command {
    let mut ilweave = ilweave_with(before.sdk());
    ilweave.env("XDG_CACHE_HOME", testkit::target_dir().join("tmp")).arg(command).args([before.dll(), after.dll()]);
    ilweave
}

/// The command must have stopped with status 2 and said all of `words`.
#[track_caller]
pub fn assert_refused(finished: &Finished, words: &[&str]) {
    assert_eq!(finished.status.code(), Some(2), "{finished:#?}");
    assert!(words.iter().all(|word| finished.stderr.contains(word)), "expected {words:?} in {finished:#?}");
}

fn run_in(folder: &Path, arguments: &[&str]) -> Result<Finished> {
    testkit::run(ilweave().current_dir(folder).args(arguments))
}

fn contents(folder: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let read = |path: &Path| (path.display().to_string(), fs::read(path).unwrap_or_default());
    let mut files = fs::read_dir(folder)?.map(|item| Ok(read(&item?.path()))).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

#[test]
fn rewrite_writes_elsewhere_or_in_place_and_sums_up() -> Result<()> {
    let program = parity()?.copy()?;
    let original = fs::read(program.dll())?;
    fs::create_dir(program.dir().join("out"))?;
    let arguments = ["rewrite", "Parity.dll", "-o", "out/Parity.dll", "--report", "out/report.json"];
    let summary = run_in(program.dir(), &arguments)?.success()?;
    assert!(summary.starts_with("Parity.dll: woven, ") && summary.ends_with("Wrote out/Parity.dll\n"), "{summary}");
    assert!(fs::read(program.dll())? == original);
    let report: Report = serde_json::from_slice(&fs::read(program.dir().join("out/report.json"))?)?;
    assert_eq!((report.format_version, report.outcome), (1, Outcome::Woven));
    assert!(!report.decisions.is_empty());
    assert_eq!(report.decisions.len(), report.passes.iter().map(|pass| pass.changed + pass.kept).sum::<usize>());

    assert_eq!(run_in(program.dir(), &["rewrite", "Parity.dll", "--quiet"])?.success()?, "");
    assert!(fs::read(program.dll())? == fs::read(program.dir().join("out/Parity.dll"))?);
    let again = run_in(program.dir(), &["rewrite", "Parity.dll"])?.success()?;
    assert_eq!(again, "Parity.dll: already woven with these options\n");
    Ok(())
}

#[test]
fn a_folder_gets_a_summary_and_a_report_for_each_assembly() -> Result<()> {
    let program = parity()?.copy()?;
    let summary =
        run_in(program.dir(), &["rewrite", ".", "--passes", "none", "--public-sign", "--report", "all.json"])?;
    assert_eq!(summary.success()?.lines().filter(|line| line.ends_with(".dll: woven, 0 changes")).count(), 2);
    let report: serde_json::Value = serde_json::from_slice(&fs::read(program.dir().join("all.json"))?)?;
    assert_eq!(report["format_version"], 1);
    assert_eq!(serde_json::from_value::<Vec<Report>>(report["assemblies"].clone())?.len(), 2);
    Ok(())
}

#[test]
fn passes_and_skip_choose_what_runs() -> Result<()> {
    let program = parity()?;
    let ran = |options: &[&str]| -> Result<Vec<Pass>> {
        Ok(rewrite(&program.copy()?.dll(), options)?.passes.iter().map(|summary| summary.pass).collect())
    };
    assert_eq!(ran(&["--passes", "none"])?, []);
    assert_eq!(ran(&["--passes", "strip-tail,lift-closures"])?, [Pass::LiftClosures, Pass::StripTail]);
    assert_eq!(ran(&["--passes", "strip-tail,lift-closures", "--skip", "lift-closures"])?, [Pass::StripTail]);
    assert_refused(&run_ilweave(["rewrite", "A.dll", "--passes", "strip-tails"])?, &["strip-tails", "lift-closures"]);
    Ok(())
}

#[test]
fn bad_input_is_named_with_its_cause_and_left_as_it_was() -> Result<()> {
    let program = parity()?.copy()?;
    let (folder, whole) = (program.dir(), fs::read(program.dll())?);
    fs::write(folder.join("empty.dll"), "")?;
    fs::write(folder.join("cut.dll"), &whole[..whole.len() / 2])?;
    fs::write(folder.join("text.dll"), "not a program at all, only some words")?;
    fs::write(folder.join("native.dll"), without_cli_header(whole))?;
    let before = contents(folder)?;
    let cases = [
        ("missing.dll", "cannot read"),
        ("empty.dll", "empty"),
        ("cut.dll", "cut"),
        ("text.dll", "not"),
        ("native.dll", "native"),
    ];
    for (name, cause) in cases {
        let commands: [&[&str]; 5] = [
            &["rewrite", name, "--report", "report.json"],
            &["explain", name],
            &["diff", "Parity.dll", name],
            &["diff", name, "Parity.dll"],
            &["verify", name, "Parity.dll"],
        ];
        for arguments in commands {
            let finished = run_in(folder, arguments)?;
            assert_refused(&finished, &[name]);
            assert!(finished.stderr.replace(name, "").contains(cause), "{finished:#?}");
        }
    }
    assert!(contents(folder)? == before);
    Ok(())
}

/// What is left is a PE image as a C compiler would write it.
fn without_cli_header(mut image: Vec<u8>) -> Vec<u8> {
    let optional_header = usize::from(u16::from_le_bytes([image[0x3c], image[0x3d]])) + 24;
    let directories = optional_header + if image[optional_header + 1] == 2 { 112 } else { 96 };
    image[directories + 14 * 8..][..8].fill(0);
    image
}

#[test]
fn an_output_or_report_that_cannot_be_written_leaves_the_input_alone() -> Result<()> {
    let program = parity()?.copy()?;
    // Permissions do not stop an administrator, but nobody can put a file inside a file.
    fs::write(program.dir().join("file"), "")?;
    fs::create_dir(program.dir().join("folder"))?;
    let before = contents(program.dir())?;
    let cases = [
        ("-o", "file/Parity.dll"),
        ("--report", "file/report.json"),
        ("--report", "absent/report.json"),
        ("--report", "folder"),
        ("--report", "Parity.dll"),
        ("--report", "Parity.pdb"),
    ];
    for (option, path) in cases {
        let named = path.split('/').next().unwrap_or(path);
        assert_refused(&run_in(program.dir(), &["rewrite", "Parity.dll", option, path])?, &[named, "cannot"]);
        assert!(contents(program.dir())? == before, "{option} {path}");
    }
    Ok(())
}

#[test]
fn a_response_file_works_however_it_was_saved() -> Result<()> {
    let program = parity()?.copy()?;
    let text = "# how to weave\r\nParity.dll\r\n\r\n--passes strip-tail\r\n-o\r\n\"sortie é/Parity.dll\"\r\n";
    fs::create_dir(program.dir().join("sortie é"))?;
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        fs::write(program.dir().join("weave.rsp"), bytes)?;
        let summary = run_in(program.dir(), &["rewrite", "@weave.rsp"])?.success()?;
        assert!(!summary.contains("lift-closures"), "{summary}");
        fs::remove_file(program.dir().join("sortie é/Parity.dll"))?;
    }
    fs::write(program.dir().join("weave.rsp"), b"caf\xe9.dll")?;
    assert_refused(&run_in(program.dir(), &["rewrite", "@weave.rsp"])?, &["weave.rsp", "UTF-8"]);
    assert_refused(&run_in(program.dir(), &["rewrite", "@absent.rsp"])?, &["absent.rsp", "cannot read"]);
    Ok(())
}

#[test]
fn every_command_has_examples_and_the_manual_has_every_option() -> Result<()> {
    let manual = fs::read_to_string(testkit::repository().join("docs/command-line.md"))?;
    assert!(run_ilweave(["--help"])?.success()?.contains("Examples:"));
    for command in ["rewrite", "explain", "diff", "verify", "bench", "init", "completions"] {
        let help = run_ilweave([command, "--help"])?.success()?;
        assert!(help.contains("Examples:") && help.contains(&format!("ilweave {command}")), "{help}");
        let options = help.split_whitespace().filter(|word| word.starts_with("--") && word.len() > 2);
        for option in options.map(|word| word.trim_end_matches(|last: char| !last.is_alphabetic())) {
            assert!(manual.contains(&format!("`{option}")), "the manual lacks {command} {option}");
        }
    }
    Ok(())
}

#[test]
fn completions_know_the_options() -> Result<()> {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = run_ilweave(["completions", shell])?.success()?;
        assert!(script.contains("bisect-limit") && !script.contains("checks-signatures"), "{shell}");
    }
    Ok(())
}

#[test]
fn a_closed_pipe_is_no_error() -> Result<()> {
    let dll = parity()?.dll().display().to_string();
    let commands: [&[&str]; 5] = [
        &["--help"],
        &["completions", "bash"],
        &["explain", &dll],
        &["explain", &dll, "--json"],
        &["diff", &dll, &dll],
    ];
    for arguments in commands {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let output = ilweave().args(arguments).stdout(writer).stderr(Stdio::piped()).output()?;
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
    Ok(())
}

#[test]
fn control_characters_in_names_are_escaped() -> Result<()> {
    let original = parity()?;
    let program = original.copy()?;
    let mut image = fs::read(program.dll())?;
    let name = image.windows(9).position(|window| window == b"odd name\0").expect("the name is in the string heap");
    image[name..][..8].copy_from_slice(b"odd\x1b[2J\x07");
    fs::write(program.dll(), image)?;
    let explained = run_in(program.dir(), &["explain", "Parity.dll", "--all"])?.success()?;
    let compared = testkit::run(&mut on_pair("diff", &original, &program))?.success()?;
    let refused = run_in(program.dir(), &["rewrite", "odd\x1b[2J\x07.dll"])?.stderr;
    for text in [explained, compared, refused] {
        assert!(text.contains(r"odd\u{1b}[2J\u{7}") && !text.contains(['\x1b', '\x07']), "{text}");
    }
    Ok(())
}

/// util-linux's `script` lends the command a terminal.
#[cfg(target_os = "linux")]
#[test]
fn colour_and_progress_appear_only_on_a_terminal() -> Result<()> {
    let [program, _] = subjects(Sdk::newest()?)?;
    let on_terminal = |no_colour: &str| {
        let mut script = Command::new("script");
        program.sdk().configure(&mut script);
        script.args(["-qec", r#""$ILWEAVE" bench Subject.dll Subject.dll --runs 5 --warmup 0"#, "/dev/null"]);
        script.current_dir(program.dir()).env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        testkit::run(script.envs([("ILWEAVE", ILWEAVE), ("TERM", "xterm"), ("NO_COLOR", no_colour)]))?.success()
    };
    let colour = regex_lite::Regex::new("\x1b\\[[0-9;]*m")?;
    let (coloured, plain) = (on_terminal("")?, on_terminal("1")?);
    assert!(colour.is_match(&coloured) && coloured.contains("Timing ["), "{coloured:?}");
    assert!(!colour.is_match(&plain) && plain.contains("Timing ["), "{plain:?}");

    let piped = testkit::run(on_pair("bench", &program, &program).args(["--runs", "5"]).env_remove("CLICOLOR_FORCE"))?;
    assert_eq!(piped.stderr, "");
    assert!(!piped.success()?.contains('\x1b'));
    Ok(())
}
