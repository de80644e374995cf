//! `DoNotWeaveAttribute`, `--exclude` and `NoOptimization`.

use std::collections::BTreeSet;

use anyhow::Result;
use ilweave_rewriter::{Decision, Pass, Reason};
use testkit::{Program, Project, Sdk};

use crate::harness::{Woven, weave};
use crate::small_passes::assert_reasons;
use crate::strip_tail::project;

/// What the attributes in `Marked.fs` cover.
const MARKED: [&str; 8] = [
    "markedFunction",
    "markedClosures",
    "markedInner",
    "markedValue",
    "Member",
    "Closure",
    "deep",
    "get_MarkedProperty",
];

fn program(realsig: bool) -> Result<Program> {
    project()?.realsig(realsig).file("tests/e2e/opt_out/Marked.fs").build()
}

fn opted_out(woven: &Woven) -> BTreeSet<&str> {
    places(woven, |decision| decision.reason == Reason::OptedOut)
}

fn changed(woven: &Woven) -> BTreeSet<&str> {
    places(woven, |decision| decision.changed)
}

/// The last part of the name of each place with such a decision.
fn places(woven: &Woven, test: impl Fn(&Decision) -> bool) -> BTreeSet<&str> {
    let decisions = woven.report.decisions.iter().filter(|decision| test(decision));
    let names = decisions.filter_map(|decision| decision.place.name.rsplit('.').next());
    // The compiler names an inner function after itself.
    names.map(|name| if name == "count" { "markedInner" } else { name }).collect()
}

#[test]
fn the_attribute_covers_members_types_values_and_their_closures() -> Result<()> {
    for realsig in [false, true] {
        let woven = weave(&program(realsig)?, &["--passes", "strip-tail"])?;
        assert_eq!(opted_out(&woven), MARKED.into());
        assert_eq!(changed(&woven), ["callsWrapper", "get_Property", "plain", "plainClosure"].into());

        let every_pass: Vec<_> = Pass::ALL.iter().map(|pass| pass.name()).collect();
        let woven = weave(&woven.before, &["--passes", &every_pass.join(",")])?;
        assert!(changed(&woven).is_disjoint(&MARKED.into()), "{:?}", changed(&woven));
    }
    Ok(())
}

#[test]
fn a_pattern_covers_what_it_names_and_no_more() -> Result<()> {
    let program = program(false)?;
    let cases: [(&str, &[&str]); 8] = [
        ("Marked.plain", &["plain"]),
        ("Marked::plain", &["plain"]),
        ("*.plain*", &["plain", "plainClosure"]),
        ("Marked.plainClos?re", &["plainClosure"]),
        ("Marked.Box", &["get_Property"]),
        ("Marked.Box.Property", &["get_Property"]),
        ("Library.apply", &["callsWrapper"]),
        ("plain", &[]),
    ];
    for (pattern, covered) in cases {
        let woven = weave(&program, &["--passes", "strip-tail", "--exclude", pattern])?;
        assert_eq!(opted_out(&woven), MARKED.iter().chain(covered).copied().collect(), "{pattern}");
    }
    Ok(())
}

const CSHARP: &str = "
using System;
using System.Runtime.CompilerServices;
#if EVERYTHING
[assembly: Anywhere.DoNotWeave]
#endif
namespace Anywhere { class DoNotWeaveAttribute : Attribute {} }
public static class Sizes
{
    public static int Plain() => IntPtr.Size;
    [MethodImpl(MethodImplOptions.NoOptimization)] public static int Unoptimised() => IntPtr.Size;
    [Anywhere.DoNotWeave] public static int Local() { return Size(); static int Size() => IntPtr.Size; }
}";

fn csharp() -> Result<Project> {
    Ok(Project::csharp(Sdk::newest()?, "Sizes").library().source("Sizes.cs", CSHARP))
}

#[test]
fn unoptimised_methods_and_local_functions_of_csharp_are_left_alone() -> Result<()> {
    let woven = weave(&csharp()?.build()?, &["--passes", "native-int"])?;
    let expected: &[(&str, &[Reason])] =
        &[("Sizes::Plain", &[Reason::PlainConversion]), ("Sizes::Unoptimised", &[Reason::OptedOut])];
    assert_reasons(&woven, Pass::NativeInt, expected);
    assert_eq!(woven.changed(Pass::NativeInt), 1);
    Ok(())
}

#[test]
fn the_attribute_on_an_assembly_covers_all_of_it() -> Result<()> {
    let woven = weave(&csharp()?.flag("-define:EVERYTHING").build()?, &["--passes", "native-int"])?;
    assert_reasons(&woven, Pass::NativeInt, &[("Sizes::Plain", &[Reason::OptedOut])]);
    assert_eq!(woven.changed(Pass::NativeInt), 0);
    Ok(())
}
