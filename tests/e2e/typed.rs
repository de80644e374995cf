//! The typed comparisons of fast-paths. The generator covers the types and functions one by one.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::Sdk;

use crate::harness::{Woven, weave, weave_folder, with_checks};
use crate::small_passes::assert_reasons;

#[test]
fn known_types_are_compared_without_boxing() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Typed::spans", &[ComparedByType]),
        ("Typed::generic", &[StructsFirst]),
        ("Typed::sorted", &[KeyedByType]),
        ("Typed::ownCode", &[ComparedByOwnCode]),
        ("Typed::nanKeys", &[ComparedByCore]),
        ("Typed+Chain::GetHashCode", &[Recursive]),
    ];
    for sdk in Sdk::under_test()? {
        let woven = weave(&with_checks(sdk, "fast_paths/Typed.fs").build()?, &[])?;
        woven.assert_thrifty()?;
        assert_reasons(&woven, Pass::FastPaths, expected);
    }
    Ok(())
}

#[test]
fn maps_and_sets_of_a_whole_application_box_no_key() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let before = with_checks(sdk, "fast_paths/Maps.fs").build()?;
        let (after, report) = (weave_folder(&before, &[])?, weave(&before, &[])?.report);
        Woven { before, after, report }.assert_thrifty()?;
    }
    Ok(())
}
