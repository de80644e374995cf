//! fuse-pipelines, on the programs under `fuse_pipelines/`.

use anyhow::Result;
use ilweave_rewriter::Pass;
use ilweave_rewriter::Reason::{self, *};
use testkit::{Project, Sdk};

use crate::harness::{weave, with_checks};
use crate::small_passes::assert_reasons;

#[test]
fn pipelines_allocate_nothing_and_keep_their_order() -> Result<()> {
    let expected: &[(&str, &[Reason])] = &[
        ("Pipelines::generic", &[PipelineBecameLoop]),
        ("Pipelines::alone", &[PipelineBecameLoop]),
        ("Pipelines::kept", &[PipelineBecameLoop]),
        ("Pipelines::sorted", &[CutsPipeline, PipelineBecameLoop, PipelineBecameLoop]),
        ("Pipelines::loud", &[StageHasEffects, PipelineBecameLoop]),
        ("Pipelines::twice", &[SequenceEscapes, PipelineBecameLoop]),
        ("Pipelines::mirror", &[PipelineBecameLoop]),
    ];
    let woven = weave(&with_checks(Sdk::newest()?, "fuse_pipelines/Pipelines.fs").build()?, &[])?;
    woven.assert_thrifty()?;
    assert_reasons(&woven, Pass::FusePipelines, expected);
    Ok(())
}

#[test]
fn a_long_lazy_source_is_walked_in_bounded_memory() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = weave(&Project::fsharp(sdk, "App").file("tests/e2e/fuse_pipelines/Lazy.fs").build()?, &[])?;
        assert_eq!(woven.changed(Pass::FusePipelines), 1);
        for tiering in ["1", "0"] {
            let mut command = woven.after.command();
            command.env("DOTNET_GCHeapHardLimit", "4000000").env("DOTNET_TieredCompilation", tiering);
            assert_eq!(testkit::run(&mut command)?.success()?.trim(), "9999", "{sdk}");
        }
    }
    Ok(())
}
