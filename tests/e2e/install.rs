//! Installing the binary away from the checkout. The slow tests install what is committed.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use ilweave_rewriter::application::build::Facts;
use testkit::{Config, Sdk, package};

fn run(program: &str, folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    // Both installs build the same dependencies.
    command.args(arguments).current_dir(folder).env("CARGO_TARGET_DIR", testkit::target_dir().join("install"));
    testkit::run_within(&mut command, Duration::from_secs(1800))?.success()
}

/// Installs into `root`, and uses the binary once `sources` is gone.
fn install_and_use(root: &Path, sources: &Path, arguments: &[&str]) -> Result<()> {
    run("cargo", root, &[&["install", "--debug", "--root", "."], arguments].concat())?;
    fs::remove_dir_all(sources)?;
    let binary = root.join(format!("bin/ilweave{EXE_SUFFIX}")).display().to_string();

    let before = testkit::samples::shapes(Sdk::newest()?, Config::Release)?.build()?;
    let after = before.copy()?;
    run(&binary, after.dir(), &["rewrite", &after.dll().display().to_string()])?;
    assert!(Facts::read(&after.dll())?.is_woven());
    crate::harness::same_output(&before, &after, &[])?;

    run(&binary, after.dir(), &["init"])?;
    assert!(fs::read_to_string(after.dir().join("ILWeave.targets"))?.contains(r#"<Target Name="ILWeave""#));
    Ok(())
}

fn clone_into(root: &Path) -> Result<std::path::PathBuf> {
    run("git", root, &["clone", "--quiet", &testkit::repository().display().to_string(), "clone"])?;
    Ok(root.join("clone"))
}

#[test]
fn the_crate_holds_every_file_that_the_binary_embeds() -> Result<()> {
    let listed = run("cargo", testkit::repository(), &["package", "--list", "--allow-dirty", "--offline"])?;
    for file in ["msbuild/ILWeave.targets", "src/msbuild/init/Directory.Build.targets.xml", "src/jit/probe/Program.cs"]
    {
        assert!(listed.replace('\\', "/").lines().any(|line| line == file), "{file}");
    }
    Ok(())
}

#[test]
#[ignore = "slow"]
fn slow_the_binary_from_a_git_url_works() -> Result<()> {
    let root = tempfile::tempdir()?;
    let clone = clone_into(root.path())?;
    install_and_use(root.path(), &clone, &["--locked", "--git", &format!("file://{}", clone.display()), "ilweave"])
}

#[test]
#[ignore = "slow"]
fn slow_the_binary_from_the_packaged_crates_works() -> Result<()> {
    let root = tempfile::tempdir()?;
    let (clone, crates) = (clone_into(root.path())?, root.path().join("crates"));
    run("cargo", &clone, &["package", "--no-verify", "--exclude-lockfile", "-p", "ilweave-rewriter", "-p", "ilweave"])?;
    fs::remove_dir_all(clone)?;
    fs::create_dir(&crates)?;
    let version = package::VERSION;
    for name in ["ilweave", "ilweave-rewriter"] {
        let file = testkit::target_dir().join(format!("install/package/{name}-{version}.crate"));
        // Fresh times, so that cargo does not take an earlier run's build for this one's.
        run("tar", &crates, &["-xmf", &file.display().to_string()])?;
    }
    let patch = format!("patch.crates-io.ilweave-rewriter.path='crates/ilweave-rewriter-{version}'");
    install_and_use(root.path(), &crates, &["--path", &format!("crates/ilweave-{version}"), "--config", &patch])
}
