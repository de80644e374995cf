//! A Cecil-based rewriter that runs before or after ilweave.

use std::fs;

use anyhow::Result;
use ilweave_rewriter::{Outcome, Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{rewrite, weave};

const PRINTED: [&str; 3] = ["entered charge", "18", "-15"];

fn billing() -> Result<Program> {
    Project::fsharp(Sdk::newest()?, "Billing").file("tests/e2e/other_rewriters/Billing.fs").build()
}

fn add_aspects(program: &Program) -> Result<()> {
    let tool = Project::csharp(Sdk::newest()?, "Aspects").file("tests/e2e/other_rewriters/Aspects.cs");
    testkit::run(tool.reference_cecil()?.build()?.command().arg(program.dll()))?.success().map(drop)
}

fn printed(program: &Program) -> Result<Vec<String>> {
    Ok(program.run(&[])?.success()?.lines().map(str::to_owned).collect())
}

#[test]
fn a_method_that_is_marked_for_a_later_rewriter_is_still_called() -> Result<()> {
    let woven = weave(&billing()?, &[])?;
    let reasons: Vec<_> = woven.decisions(Pass::Specialize, "").iter().map(|decision| decision.reason).collect();
    assert!(
        reasons.contains(&Reason::MeantForRewriter) && reasons.contains(&Reason::OnlyCalledByCallee),
        "{reasons:?}"
    );
    add_aspects(&woven.after)?;
    assert_eq!(printed(&woven.after)?, PRINTED);
    Ok(())
}

#[test]
fn what_an_earlier_rewriter_added_still_runs() -> Result<()> {
    let program = billing()?.copy()?;
    add_aspects(&program)?;
    assert_eq!(rewrite(&program.dll(), &[])?.outcome, Outcome::Woven);
    assert_eq!(printed(&program)?, PRINTED);
    Ok(())
}

#[test]
fn a_file_that_cecil_has_written_again_is_not_woven_twice() -> Result<()> {
    let program = weave(&billing()?, &[])?.after;
    add_aspects(&program)?;
    let rewritten = fs::read(program.dll())?;
    assert_eq!(rewrite(&program.dll(), &[])?.outcome, Outcome::AlreadyWoven);
    assert_eq!(fs::read(program.dll())?, rewritten);
    Ok(())
}
