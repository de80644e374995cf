//! `ilweave diff`, and the loop-increment case study that the manual makes with it.

use anyhow::{Context, Result};
use serde_json::Value;
use testkit::{Program, Project, Sdk};

use crate::cli::{on_pair, parity, subjects};
use crate::harness::{same_output, weave};

fn diff(before: &Program, after: &Program, options: &[&str]) -> Result<String> {
    testkit::run(on_pair("diff", before, after).args(options))?.success()
}

fn methods(before: &Program, after: &Program, options: &[&str]) -> Result<Vec<Value>> {
    let listing: Value = serde_json::from_str(&diff(before, after, &[options, &["--json"]].concat())?)?;
    listing["methods"].as_array().cloned().context("no list of methods")
}

fn loop_samples(sdk: &'static Sdk) -> Result<[Program; 2]> {
    let project = Project::fsharp(sdk, "LoopIncrement").file("samples/loop-increment/Program.fs");
    Ok([project.build()?, project.flag("--define:TRICK").build()?])
}

#[test]
fn methods_are_matched_by_name_and_signature_whatever_their_tokens() -> Result<()> {
    let [before, after] = subjects(Sdk::get(10)?)?;
    insta::assert_snapshot!(diff(&before, &after, &["--summary"])?);
    assert!(diff(&after, &after, &[])?.starts_with("0 methods changed, 0 added, 0 removed"));
    Ok(())
}

#[test]
fn il_is_shown_with_locals_labels_and_regions() -> Result<()> {
    let [before, after] = subjects(Sdk::get(10)?)?;
    let options = ["--filter", "plain.guarded", "--filter", "Fold", "--filter", "Added", "--context", "100"];
    insta::assert_snapshot!(diff(&before, &after, &options)?);
    Ok(())
}

#[test]
fn a_weave_shows_as_lost_prefixes_and_lifted_closures() -> Result<()> {
    let woven = weave(&parity()?, &["--trust", "FSharp.Core", "--passes", "lift-closures,strip-tail"])?;
    let stripped = diff(&woven.before, &woven.after, &["--filter", "Parity.reverse"])?;
    let edits: Vec<&str> = stripped.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(edits, ["-     tail."], "{stripped}");
    let lifted = diff(&woven.before, &woven.after, &["--filter", "Parity.total"])?;
    assert!(lifted.contains("-     newobj") && !lifted.contains("+     newobj"), "{lifted}");
    Ok(())
}

#[test]
fn machine_code_comes_with_its_size_and_without_addresses() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let [before, after] = subjects(sdk)?;
        let listed = methods(&before, &after, &["--jit"])?;
        for method in listed.iter().filter(|method| method["change"] == "changed") {
            let (name, code) = (method["method"].as_str().unwrap_or_default(), &method["after"]["machine_code"]);
            assert_eq!(code["bytes"].as_u64() > Some(0), !name.contains("Impossible"), "{method:#}");
        }
        let is_address = |word: &str| word.strip_prefix("0x").is_some_and(|digits| digits.len() > 8);
        let whole = diff(&before, &after, &["--jit", "--context", "1000"])?;
        assert!(!whole.split(|it: char| !it.is_ascii_alphanumeric()).any(is_address), "{whole}");

        let text = diff(&before, &after, &["--jit", "--filter", "Initialisers.Uses", "--context", "100"])?;
        assert!(text.contains("<address>") && text.contains(&format!("machine code on .NET {}.", sdk.major)), "{text}");
        let has =
            |sign: char, constant: &str| text.lines().any(|line| line.starts_with(sign) && line.ends_with(constant));
        assert!(has('-', "42") && has('+', "43"), "{text}");

        // Its IL is the same, but it inlines a method whose IL is not.
        assert_eq!(methods(&before, &after, &["--jit", "--filter", "Program.Main"])?.len(), 0);
        assert_eq!(methods(&before, &after, &["--jit", "--all", "--filter", "Program.Main"])?.len(), 1);
    }
    Ok(())
}

#[test]
fn weaving_leaves_both_forms_of_the_case_study_s_loops_as_they_are() -> Result<()> {
    let loops = ["--filter", "escapedLength", "--filter", "sumFirst"];
    let [plain, trick] = loop_samples(Sdk::newest()?)?;
    assert_eq!(methods(&plain, &trick, &loops)?.len(), 2);
    for program in [&plain, &trick] {
        let woven = weave(program, &[])?;
        assert_eq!(diff(program, &woven.after, &loops)?, "0 methods changed, 0 added, 0 removed, 2 the same\n");
        for name in ["escape", "sum"] {
            same_output(&plain, &woven.after, &[name, "10"])?;
        }
    }
    Ok(())
}
