//! Every sample prints the same before and after, whichever compiler and options built it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ilweave_rewriter::Pass;
use testkit::{Config, Program, Sdk};

use crate::harness::{same_output, weave, weave_folder};

/// The last SDK whose `--realsig+` turns inner functions into closures.
const REGRESSED_SDK: u32 = 9;

fn build(sdk: &'static Sdk, config: Config, realsig: bool) -> Result<Program> {
    testkit::samples::shapes(sdk, config)?.realsig(realsig).build()
}

fn agrees_with_every_sdk(config: Config, realsig: bool) -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = weave(&build(sdk, config, realsig)?, &[])?;
        assert!(woven.report.passes.iter().any(|summary| summary.changed > 0), "{sdk}: nothing was changed");
        woven.same_output(&[])?;
        woven.verify_run(&[])?;
    }
    Ok(())
}

#[test]
fn release_builds_agree() -> Result<()> {
    agrees_with_every_sdk(Config::Release, false)
}

#[test]
fn release_builds_with_realsig_agree() -> Result<()> {
    agrees_with_every_sdk(Config::Release, true)
}

#[test]
fn debug_builds_agree() -> Result<()> {
    agrees_with_every_sdk(Config::Debug, false)
}

#[test]
fn debug_builds_with_realsig_agree() -> Result<()> {
    agrees_with_every_sdk(Config::Debug, true)
}

#[test]
fn each_pass_alone_changes_something_and_agrees() -> Result<()> {
    let program = build(Sdk::get(REGRESSED_SDK)?, Config::Release, true)?;
    for &pass in Pass::ALL {
        let woven = weave(&program, &["--passes", pass.name()])?;
        assert!(woven.changed(pass) > 0, "{pass} finds nothing to do in the samples");
        woven.verify_run(&[]).context(pass)?;
    }
    Ok(())
}

#[test]
fn all_passes_together_agree() -> Result<()> {
    let all = Pass::ALL.iter().map(|pass| pass.name()).collect::<Vec<_>>().join(",");
    weave(&build(Sdk::newest()?, Config::Release, false)?, &["--passes", &all])?.verify_run(&[])?;
    Ok(())
}

#[test]
fn the_whole_application_agrees_with_fsharp_core_woven_too() -> Result<()> {
    let program = build(Sdk::newest()?, Config::Release, false)?;
    same_output(&program, &weave_folder(&program, &[])?, &[])?;
    Ok(())
}

#[test]
fn inner_functions_allocate_nothing_once_woven() -> Result<()> {
    const CASES: [&str; 6] = [
        "InnerRecursion.structs",
        "LocalClosures.functions",
        "LocalClosures.thunks",
        "GenericSearch.plain",
        "GenericSearch.constrained",
        "Scanner.words",
    ];
    let bytes =
        |program: &Program, case| -> Result<f64> { Ok(program.run(&["bytes", case])?.success()?.trim().parse()?) };
    let mut sdks = Sdk::under_test()?;
    sdks.retain(|sdk| sdk.major != REGRESSED_SDK);
    sdks.push(Sdk::get(REGRESSED_SDK)?);
    for sdk in sdks {
        let woven = weave(&build(sdk, Config::Release, true)?, &[])?;
        for case in CASES {
            if sdk.major == REGRESSED_SDK {
                assert!(bytes(&woven.before, case)? > 0.0, "{sdk}: {case} has no closure to lift");
            }
            assert_eq!(bytes(&woven.after, case)?, 0.0, "{sdk}: {case} still allocates");
        }
    }
    Ok(())
}

/// A twin that did other work would be no baseline.
#[test]
fn each_twin_computes_what_its_case_does() -> Result<()> {
    let printed = build(Sdk::newest()?, Config::Release, false)?.run(&[])?.success()?;
    let checksums: BTreeMap<_, _> = printed.lines().filter_map(|line| line.split_once(' ')).collect();
    let twins: Vec<_> = checksums.iter().filter_map(|(twin, sum)| Some((twin.strip_suffix("ByHand")?, sum))).collect();
    assert!(!twins.is_empty(), "no case has a twin");
    for (case, checksum) in twins {
        assert_eq!(checksums.get(case), Some(checksum), "{case} differs from its twin");
    }
    Ok(())
}
