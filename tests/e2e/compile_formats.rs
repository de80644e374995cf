//! compile-formats, on the programs under `compile_formats/`.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::{Project, Sdk};

use crate::harness::{weave, with_checks};
use crate::small_passes::assert_reasons;

#[test]
fn constant_formats_are_compiled_and_print_the_same() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Formats::plain", &[FormatCompiled]),
        ("Formats::many", &[FormatCompiled]),
        ("Formats::branching", &[FormatCompiled]),
        ("Formats::generic", &[FormatCompiled]),
        ("Formats::mapped", &[FormatCompiled]),
        ("Formats::printed", &[FormatCompiled]),
        ("Formats::mixed", &[FormatCompiled]),
        ("Formats::countDown", &[FormatCompiled]),
        ("Formats::onlyStructured", &[FormatNeedsRuntime]),
        ("Formats::continuedLater", &[PartiallyApplied]),
        ("Formats+Point::ToString", &[]),
    ];
    for sdk in Sdk::under_test()? {
        let woven = weave(&with_checks(sdk, "compile_formats/Formats.fs").build()?, &[])?;
        assert_reasons(&woven, Pass::CompileFormats, expected);
        let reasons = |name| Vec::from_iter(woven.decisions(Pass::CompileFormats, name).iter().map(|it| it.reason));
        assert_eq!(reasons("passedOn"), [FormatNotConstant], "{sdk}");
        assert_eq!(reasons("::main@"), [FormatCompiled; 6], "{sdk}");
        woven.same_output(&[])?;
        woven.verify()?;
    }
    Ok(())
}

#[test]
fn a_program_that_only_prints_no_longer_loads_fsharp_core() -> Result<()> {
    const LOADED: &str = "FSharp.Core was loaded\n";
    for sdk in Sdk::under_test()? {
        let woven = weave(&Project::fsharp(sdk, "App").file("tests/e2e/compile_formats/Greeting.fs").build()?, &[])?;
        assert_eq!(woven.changed(Pass::CompileFormats), 4);
        assert_eq!(woven.after.run(&[])?.success()? + LOADED, woven.before.run(&[])?.success()?, "{sdk}");
    }
    Ok(())
}
