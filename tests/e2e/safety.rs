//! Deep recursion, lazy walks and closure traps survive weaving. The cases are under `samples/safety`.
//!
//! Tiering stays on, as it is by default: without it the JIT makes jumps of most calls that wrongly lost their prefix.

use anyhow::{Context, Result, ensure};
use ilweave_rewriter::Pass;
use testkit::samples::safety;
use testkit::{Finished, Program, Sdk};

use crate::harness::{weave, weave_folder, weave_without_libraries};

/// 64 MB, in hexadecimal: a third of the lazy list, and room for a million continuations.
const HEAP_LIMIT: &str = "4000000";

fn run(program: &Program, arguments: &[&str]) -> Result<Finished> {
    testkit::run(program.command().env("DOTNET_GCHeapHardLimit", HEAP_LIMIT).args(arguments))
}

/// A build of the suite, and what it prints unwoven.
struct Suite {
    program: Program,
    expected: Vec<(Vec<&'static str>, String)>,
}

impl Suite {
    fn build(sdk: &'static Sdk, realsig: bool) -> Result<Self> {
        let program = safety(sdk, true)?.realsig(realsig).build()?;
        // Where the compiler makes no closure, it copies the capture into every frame itself.
        let depth = if realsig && sdk.major < 10 { "1000" } else { "50" };
        let groups = [vec!["deep"], vec!["walks"], vec!["traps"], vec!["large-capture", depth]];
        let outputs = groups.into_iter().map(|group| Ok((group.clone(), run(&program, &group)?.success()?)));
        Ok(Self { expected: outputs.collect::<Result<_>>().context("the suite fails unwoven")?, program })
    }

    fn check(&self, woven: &Program) -> Result<()> {
        for (group, expected) in &self.expected {
            let found = run(woven, group)?.success().context(woven.sdk())?;
            ensure!(found == *expected, "{}: expected\n{expected}but found\n{found}", woven.sdk());
        }
        Ok(())
    }

    /// Weaves the libraries and then the program, one at a time, as a build does.
    fn check_each_assembly_woven(&self, options: &[&str]) -> Result<()> {
        let woven = weave(&self.program, options)?.after;
        self.check(&woven).with_context(|| format!("with every assembly woven, and options {options:?}"))
    }
}

fn passes_with_every_sdk(realsig: bool) -> Result<()> {
    for sdk in Sdk::under_test()? {
        let suite = Suite::build(sdk, realsig)?;
        let woven = weave_without_libraries(&suite.program, &[])?;
        suite.check(&woven.after)?;
        woven.verify_run(&["traps"])?;
        suite.check_each_assembly_woven(&[])?;
        suite.check_each_assembly_woven(&["--tail-policy", "strict"])?;
    }
    Ok(())
}

#[test]
fn the_suite_passes_woven() -> Result<()> {
    passes_with_every_sdk(false)
}

#[test]
fn the_suite_passes_woven_with_realsig() -> Result<()> {
    passes_with_every_sdk(true)
}

#[test]
fn the_suite_passes_under_each_pass_alone() -> Result<()> {
    // This compiler leaves the most closures.
    let suite = Suite::build(Sdk::get(9)?, true)?;
    Pass::ALL.iter().try_for_each(|pass| suite.check_each_assembly_woven(&["--passes", pass.name()]))
}

#[test]
fn the_suite_passes_woven_for_each_calling_convention() -> Result<()> {
    let suite = Suite::build(Sdk::newest()?, false)?;
    ["linux-x64", "win-x64", "osx-arm64"]
        .iter()
        .try_for_each(|rid| suite.check_each_assembly_woven(&["--runtime", rid]))
}

#[test]
fn the_suite_passes_with_fsharp_core_woven_too() -> Result<()> {
    let suite = Suite::build(Sdk::newest()?, false)?;
    suite.check(&weave_folder(&suite.program, &[])?)
}

/// A case that passed without its tail calls would prove nothing about the weaver.
#[test]
fn every_case_fails_without_tail_calls() -> Result<()> {
    let sdk = Sdk::newest()?;
    let with = safety(sdk, true)?.realsig(false).build()?;
    let without = safety(sdk, false)?.build()?;
    for (group, symptom) in [("deep", "Stack overflow"), ("walks", "Out of memory")] {
        let listing = run(&with, &[group])?.success()?;
        assert!(!listing.is_empty(), "{group} has no cases");
        for case in listing.lines().filter_map(|line| line.split(' ').next()) {
            let finished = run(&without, &[group, case])?;
            assert!(!finished.status.success() && finished.stderr.contains(symptom), "{finished}");
        }
    }
    Ok(())
}
