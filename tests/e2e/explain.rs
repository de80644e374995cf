//! `ilweave explain`: its wording, its filter, and its agreement with `rewrite`.

use std::fs;

use anyhow::Result;
use ilweave_rewriter::{Outcome, Report};
use testkit::Program;

use crate::cli::parity;
use crate::harness::{ilweave, rewrite, weave};

/// Later passes would change what there is to say about the same code.
const TWO_PASSES: [&str; 2] = ["--passes", "lift-closures,strip-tail"];

fn explain(program: &Program, options: &[&str]) -> Result<String> {
    testkit::run(ilweave().arg("explain").arg(program.dll()).args(TWO_PASSES).args(options))?.success()
}

/// `Parity.fs:N` for the line that holds `text`.
fn line_of(text: &str) -> String {
    let index = include_str!("explain/Parity.fs").lines().position(|line| line.contains(text));
    format!("Parity.fs:{}\n", index.expect("the fixture has the text") + 1)
}

#[test]
fn the_summary_comes_first_and_nothing_is_written() -> Result<()> {
    let program = parity()?.copy()?;
    let (original, files) = (fs::read(program.dll())?, fs::read_dir(program.dir())?.count());
    let (summary, whole) = (explain(&program, &["--summary"])?, explain(&program, &[])?);
    assert!(summary.contains(" to change, ") && summary.contains("\n  strip-tail\n"), "{summary}");
    assert!(whole.starts_with(&summary) && whole.len() > summary.len(), "{whole}");
    assert!(fs::read(program.dll())? == original && fs::read_dir(program.dir())?.count() == files);
    Ok(())
}

#[test]
fn a_kept_prefix_shows_its_cycle() -> Result<()> {
    let text = explain(&parity()?, &["--filter", "parity.iseven", "--all"])?;
    assert!(text.contains("kept     strip-tail: ") && text.contains(&line_of("else isOdd")), "{text}");
    let (_, cycle) = text.split_once("cycle: ").unwrap_or_default();
    assert!(cycle.contains("Parity.isEven") && cycle.contains("Parity.isOdd") && cycle.contains("-> "), "{text}");
    assert!(!text.contains("countdown") && text.contains("the filter hides"), "{text}");
    Ok(())
}

#[test]
fn a_closure_is_lifted_or_shows_where_it_escapes() -> Result<()> {
    assert!(!explain(&parity()?, &[])?.contains("escapes at: "));
    let text = explain(&parity()?, &["--all"])?;
    assert!(text.contains("changed  lift-closures: ") && text.contains(&line_of("let rec up")), "{text}");
    let (_, escape) = text.split_once("escapes at: ").unwrap_or_default();
    assert!(escape.split_inclusive('\n').next().is_some_and(|line| line.ends_with(&line_of("stored <- "))), "{text}");
    Ok(())
}

#[test]
fn a_dependency_is_named_with_the_option_that_helps() -> Result<()> {
    let (whole, alone) = (parity()?, parity()?.copy()?);
    fs::remove_file(alone.dir().join("FSharp.Core.dll"))?;
    let reverse = |program, options: &[&str]| explain(program, &[&["--filter", "reverse"], options].concat());

    let untrusted = reverse(&whole, &[])?;
    assert!(untrusted.contains("--trust FSharp.Core would help"), "{untrusted}");
    let missing = reverse(&alone, &["--trust", "FSharp.Core"])?;
    assert!(missing.contains("FSharp.Core was not found: --reference"), "{missing}");
    let cured = reverse(&alone, &["--trust", "FSharp.Core", "--reference", &whole.dir().to_string_lossy()])?;
    assert!(
        cured.contains(": 1 to change, 0 to keep") && cured.contains("Relies on the code of FSharp.Core"),
        "{cured}"
    );
    Ok(())
}

#[test]
fn the_json_holds_the_decisions_that_rewrite_makes() -> Result<()> {
    let program = parity()?;
    let explained: Report = serde_json::from_str(&explain(&program, &["--json"])?)?;
    let woven = weave(&program, &TWO_PASSES)?;
    assert_eq!(explained.outcome, Outcome::Explained);
    assert!(!explained.decisions.is_empty());
    assert_eq!(explained.decisions, woven.report.decisions);
    assert!(explain(&woven.after, &[])?.contains("already woven"));
    Ok(())
}

#[test]
fn the_bisect_limit_applies_the_edits_that_explain_numbers_first() -> Result<()> {
    let program = parity()?;
    let edits = |limit: &[&str]| -> Result<Vec<(usize, String)>> {
        let report = rewrite(&program.copy()?.dll(), &[&TWO_PASSES[..], &["--trust", "FSharp.Core"], limit].concat())?;
        Ok(report.decisions.into_iter().filter_map(|decision| Some((decision.edit?, decision.place.il_name))).collect())
    };
    let all = edits(&[])?;
    assert!(all.iter().any(|(edit, _)| *edit == 2), "{all:?}");
    for limit in 0..=2 {
        let first: Vec<_> = all.iter().filter(|(edit, _)| *edit <= limit).cloned().collect();
        assert_eq!(edits(&["--bisect-limit", &limit.to_string()])?, first);
    }
    assert!(explain(&program, &[])?.contains("(edit 1)"));
    Ok(())
}

#[test]
fn a_name_that_matches_nothing_gets_a_warning_with_the_nearest() -> Result<()> {
    let options = ["--exclude", "Parity.isEvn", "--exclude", "*.isOdd", "--trust", "FSharp.Cor", "--filter", "revrse"];
    let warnings = testkit::run(ilweave().arg("explain").arg(parity()?.dll()).args(options))?.stderr;
    let nearest: Vec<&str> = warnings.lines().filter_map(|line| line.rsplit('\'').nth(1)).collect();
    assert_eq!(nearest, ["Parity.reverse", "Parity.isEven", "FSharp.Core"], "{warnings}");
    Ok(())
}

#[test]
fn a_folder_is_explained_in_lines_that_an_editor_links() -> Result<()> {
    let program = parity()?.copy()?;
    fs::remove_file(program.dir().join("FSharp.Core.dll"))?;
    let text = testkit::run(ilweave().arg("explain").arg(program.dir()).args(["--format", "msbuild"]))?.success()?;
    assert!(text.contains("/src/Parity.fs(5,1): info ILW100: Parity.up is optimised by lift-closures: "), "{text}");
    assert!(text.contains(": warning ILW101: Parity.reverse is left as it is"), "{text}");
    Ok(())
}
