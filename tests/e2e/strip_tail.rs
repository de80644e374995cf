//! strip-tail and its inlining of wrappers, on the program under `strip_tail/`.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, run_ilweave, weave, weave_without_libraries};
use crate::small_passes::assert_reasons;

/// 64 MB, in hexadecimal: a third of the lazy list.
const HEAP_LIMIT: &str = "4000000";

fn source(name: &str) -> String {
    format!("tests/e2e/strip_tail/{name}.fs")
}

/// A program with no sources yet, which refers to `Library`.
pub fn project() -> Result<Project> {
    let library = Project::fsharp(Sdk::newest()?, "Library").library().file(source("Library")).build()?;
    Ok(Project::fsharp(Sdk::newest()?, "Tails").reference(&library).flag("--nowarn:3535"))
}

fn program() -> Result<Program> {
    ["Rules", "Dispatch", "Wrappers", "Main"].map(source).iter().fold(project()?, Project::file).build()
}

fn stripped(program: &Program, options: &[&str]) -> Result<Woven> {
    weave(program, &[&["--passes", "strip-tail"], options].concat())
}

#[track_caller]
fn expect(woven: &Woven, expected: &[(&str, &[Reason])]) {
    assert_reasons(woven, Pass::StripTail, expected);
}

#[test]
fn every_case_still_fits_a_small_stack_and_heap() -> Result<()> {
    let run = |program: &Program| testkit::run(program.command().env("DOTNET_GCHeapHardLimit", HEAP_LIMIT))?.success();
    let woven = stripped(&program()?, &[])?;
    woven.verify_run(&[])?;
    let expected = run(&woven.before)?;
    assert_eq!(run(&woven.after)?, expected);
    assert_eq!(run(&weave_without_libraries(&woven.before, &["--passes", "strip-tail"])?.after)?, expected);
    Ok(())
}

#[test]
fn a_prefix_goes_only_where_every_rule_allows() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Rules::chainEnds", &[TailChainEnds]),
        ("Rules::onCycle", &[OnTailCycle]),
        ("Rules::noWayIn", &[MayRecur]),
        ("Rules::hasWayIn", &[OnTailCycle]),
        ("Rules::byrefEven", &[TailChainEnds]),
        ("Rules::inlinedIntoCycle", &[TailChainEnds]),
        ("Rules::recursive", &[TailChainEnds]),
        ("Rules::walksStream", &[MayRecur]),
        ("Rules::peeksAtStream", &[TailChainEnds]),
        ("Rules::walksList", &[TailChainEnds]),
        ("Rules::waitsForWalk", &[TailChainEnds]),
        ("Rules::waitsForPeek", &[TailChainEnds]),
        ("Rules::leadsToWaiter", &[MayRecur]),
        ("Rules::callsUnknownFirst", &[MayRecur]),
    ];
    let woven = stripped(&program()?, &[])?;
    expect(&woven, expected);
    // What else the prefix did, a flag now does.
    let diff = run_ilweave(["diff".as_ref(), woven.before.dll().as_os_str(), woven.after.dll().as_os_str()])?.stdout;
    for (name, flag) in [
        ("byrefEven", "aggressiveoptimization"),
        ("recursive", "aggressiveoptimization"),
        ("waitsForWalk", "aggressiveoptimization"),
        ("inlinedIntoCycle", "noinlining"),
    ] {
        let header = diff.lines().find(|line| line.starts_with("+ .method") && line.contains(&format!(" {name}(")));
        assert!(header.is_some_and(|header| header.contains(flag)), "{name}: {header:?}");
    }
    Ok(())
}

#[test]
fn the_strict_policy_allows_no_frame_under_unknown_code() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Rules::chainEnds", &[TailChainEnds]),
        ("Rules::callsUnknownFirst", &[MayReenter]),
        ("Wrappers::callsLibrary", &[WrapperInlined]),
    ];
    expect(&stripped(&program()?, &["--tail-policy", "strict"])?, expected);
    Ok(())
}

#[test]
fn virtual_calls_resolve_where_no_other_class_can_answer() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Dispatch::sealedClass", &[TailChainEnds]),
        ("Dispatch::unsealedClass", &[OnTailCycle]),
        ("Dispatch::newObject", &[TailChainEnds]),
        ("Dispatch::internalClass", &[TailChainEnds]),
        ("Dispatch::internalInterface", &[TailChainEnds]),
        ("Dispatch::openImplementer", &[OnTailCycle]),
        ("Dispatch::implementerLoops", &[OnTailCycle]),
        ("Dispatch+Static::Dispatch.IStatic.Step", &[OnTailCycle]),
    ];
    expect(&stripped(&program()?, &[])?, expected);
    Ok(())
}

#[test]
fn function_values_resolve_where_their_origin_is_known() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Dispatch::singleton", &[TailChainEnds]),
        ("Dispatch::adapted", &[TailChainEnds]),
        ("Dispatch::fromFactory", &[TailChainEnds]),
        ("Dispatch::fromEither", &[OnTailCycle]),
        ("Dispatch::fromValue", &[TailChainEnds]),
        ("Dispatch::fromMutable", &[OnTailCycle]),
    ];
    expect(&stripped(&program()?, &[])?, expected);
    Ok(())
}

#[test]
fn wrappers_are_inlined_where_that_keeps_the_bounds() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Wrappers::callsMember", &[WrapperInlined; 2]),
        ("Wrappers::callsGeneric", &[WrapperInlined]),
        ("Wrappers::callsLibrary", &[WrapperInlined]),
        ("Wrappers::changesOperand", &[TailChainEnds, WrapperInlined]),
        ("Wrappers::callsPinned", &[CannotBeCopied]),
        ("Wrappers::callsSecret", &[OutOfReach]),
        ("Wrappers::needsNullCheck", &[UnsupportedShape]),
        ("Wrappers::heldAnyway", &[WrapperInlined]),
        ("Wrappers::wouldHold", &[WalksArgument]),
        ("Wrappers::inRecursion", &[Recursive]),
        ("Wrappers::callsAnnounced", &[RunsTypeInitializer]),
        ("Wrappers::callsTooOften", &[&[OverBudget], &[WrapperInlined; 16][..]].concat()),
        ("Wrappers::endsInWrapper", &[OnTailCycle]),
        ("Wrappers::needsJump", &[OnTailCycle, WrapperInlined]),
    ];
    expect(&stripped(&program()?, &[])?, expected);
    Ok(())
}

#[test]
fn a_library_relies_only_on_what_it_trusts_and_opens_its_internals_to_friends() -> Result<()> {
    let files = [source("Rules"), source("Dispatch")];
    let friend = "module Friend\n[<assembly: System.Runtime.CompilerServices.InternalsVisibleTo \"Other\">]\ndo ()";
    let library = files.iter().fold(project()?.library(), Project::file).source("Friend.fs", friend).build()?;

    let wary = stripped(&library, &[])?;
    expect(&wary, &[("Rules::chainEnds", &[DependencyNotTrusted]), ("Dispatch::sealedClass", &[TailChainEnds])]);
    assert_eq!(wary.report.relied_on, []);

    let trusting = stripped(&library, &["--trust", "Library"])?;
    expect(&trusting, &[("Rules::chainEnds", &[TailChainEnds]), ("Dispatch::internalClass", &[OnTailCycle])]);
    assert_eq!(trusting.report.relied_on.iter().map(|reliance| &reliance.name).collect::<Vec<_>>(), ["Library"]);
    Ok(())
}

#[test]
fn a_missing_dependency_proves_nothing() -> Result<()> {
    let alone = program()?.copy()?;
    std::fs::remove_file(alone.dir().join("Library.dll"))?;
    expect(
        &weave_without_libraries(&alone, &["--passes", "strip-tail"])?,
        &[("Rules::chainEnds", &[DependencyMissing])],
    );
    Ok(())
}
