//! The same inputs give the same bytes, and a failed run loses nothing.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use ilweave_rewriter::Outcome;
use testkit::{Config, Project, Sdk};

use crate::harness::{ilweave, rewrite, weave, weave_folder};
use crate::roundtrip::support::*;

#[test]
fn the_bytes_depend_on_neither_threads_nor_folder() -> Result<()> {
    let program = testkit::samples::shapes(Sdk::newest()?, Config::Release)?.build()?;
    let expected = contents(weave(&program, &[])?.after.dir())?;
    assert!(expected != contents(program.dir())?);
    for threads in ["1", "2", "7"] {
        let copy = program.copy()?;
        for assembly in copy.assemblies() {
            let mut command = ilweave();
            command.current_dir(copy.dir()).arg("rewrite").args(assembly.file_name());
            testkit::run(command.env("RAYON_NUM_THREADS", threads))?.success()?;
        }
        assert!(contents(copy.dir())? == expected, "with {threads} threads");
    }
    Ok(())
}

#[test]
fn the_mvid_and_time_stamp_follow_the_content() -> Result<()> {
    let program = traces_copy()?;
    let (all, none) = (weave(&program, &[])?, weave(&program, &NO_PASSES)?);
    let found = [facts(&program.dll())?, facts(&all.after.dll())?, facts(&none.after.dll())?];
    for name in ["mvid", "stamp"] {
        let [a, b, c] = found.each_ref().map(|facts| &facts[name]);
        assert!(a != b && b != c && a != c, "{name}: {found:?}");
    }
    Ok(())
}

#[test]
fn weaving_again_is_a_quiet_success_that_touches_nothing() -> Result<()> {
    let program = traces_copy()?;
    rewrite(&program.dll(), &["--exclude", "*.odd", "--exclude", "Traces"])?;
    let times =
        || Ok::<_, std::io::Error>([program.dll().metadata()?.modified()?, program.pdb().metadata()?.modified()?]);
    let (before, written) = (contents(program.dir())?, times()?);
    let reordered = ["--exclude", "Traces", "--exclude", "*.odd"];
    let again = try_rewrite(&program.dll(), &reordered)?;
    assert!(again.status.success() && again.stderr.is_empty(), "{again}");
    assert_eq!(rewrite(&program.dll(), &reordered)?.outcome, Outcome::AlreadyWoven);
    assert!(contents(program.dir())? == before && times()? == written);

    let elsewhere = tempfile::tempdir()?;
    rewrite(&program.dll(), &[&reordered[..], &["-o", text(elsewhere.path())]].concat())?;
    let copies = contents(elsewhere.path())?;
    assert!(copies.len() == 2 && copies.iter().all(|(name, bytes)| before[name] == *bytes));

    let unwoven = traces_copy()?;
    let renamed = unwoven.dir().join("Fast.dll");
    require_refusal(
        &program.dll(),
        &[&reordered[..], &["-o", text(&renamed)]].concat(),
        &["Traces.pdb", "another build"],
    )
}

#[test]
fn other_options_or_another_version_ask_for_the_unwoven_file() -> Result<()> {
    let program = traces_copy()?;
    rewrite(&program.dll(), &[])?;
    for options in [NO_PASSES, ["--tail-policy", "strict"], ["--runtime", "win-x64"], ["--exclude", "X"]] {
        require_refusal(&program.dll(), &options, &["Traces.dll", "other options", "unwoven"])?;
    }
    let mut bytes = fs::read(program.dll())?;
    change_marker(&mut bytes, |fields| {
        fields[1] = b'9';
        Ok(())
    })?;
    fs::write(program.dll(), bytes)?;
    require_refusal(&program.dll(), &[], &["woven by ilweave 9.", "unwoven"])
}

#[test]
fn a_changed_dependency_asks_for_the_unwoven_file_and_a_woven_one_does_not() -> Result<()> {
    let woven = weave(&app_with_library()?, &[])?;
    assert!(woven.report.relied_on.iter().any(|reliance| reliance.name == "Lib"), "{:?}", woven.report.relied_on);

    let shipped = woven.after.dir().join("Lib.dll");
    rewrite(&shipped, &[])?;
    assert_eq!(rewrite(&woven.after.dll(), &[])?.outcome, Outcome::AlreadyWoven);
    fs::copy(library(2)?.dll(), shipped)?;
    require_refusal(&woven.after.dll(), &[], &["App.dll", "Lib", "changed", "unwoven"])
}

#[test]
fn a_kill_between_the_two_renames_is_completed_by_the_next_run() -> Result<()> {
    let program = traces_copy()?;
    let finished = weave(&program, &[])?.after;
    let pdb = fs::read(finished.pdb())?;
    fs::copy(finished.dll(), program.dll())?;
    fs::write(program.dir().join(".Traces.pdb.ilweave-cut"), &pdb[..pdb.len() - 4])?;
    program.run(&[])?.success()?;
    require_refusal(&program.dll(), &[], &["Traces.pdb", "another build"])?;

    fs::write(program.dir().join(".Traces.pdb.ilweave-whole"), pdb)?;
    rewrite(&program.dll(), &[])?;
    assert!(contents(program.dir())? == contents(finished.dir())?);
    Ok(())
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_assembly_and_a_job_that_completes() -> Result<()> {
    const MOMENTS: u32 = 40;
    let original = traces_copy()?;
    let finished = original.copy()?;
    let start = Instant::now();
    try_rewrite(&finished.dll(), &NO_PASSES)?.success()?;
    let (duration, expected) = (start.elapsed(), contents(finished.dir())?);
    let whole = [fs::read(original.dll())?, fs::read(finished.dll())?];
    for moment in 0..MOMENTS {
        let program = original.copy()?;
        let mut child = ilweave().arg("rewrite").arg(program.dll()).args(NO_PASSES).stdout(Stdio::null()).spawn()?;
        std::thread::sleep(duration * moment / MOMENTS);
        child.kill()?;
        child.wait()?;
        assert!(whole.contains(&fs::read(program.dll())?));
        try_rewrite(&program.dll(), &NO_PASSES)?.success()?;
        assert!(contents(program.dir())? == expected, "after a kill at moment {moment}");
    }
    Ok(())
}

#[test]
fn what_a_killed_run_staged_is_cleared_away_even_if_nothing_is_left_to_write() -> Result<()> {
    let program = traces_copy()?;
    rewrite(&program.dll(), &NO_PASSES)?;
    let expected = contents(program.dir())?;
    for name in [".Traces.pdb.ilweave-left", ".Traces.dll.ilweave-left"] {
        fs::copy(program.pdb(), program.dir().join(name))?;
    }
    assert_eq!(rewrite(&program.dll(), &NO_PASSES)?.outcome, Outcome::AlreadyWoven);
    assert!(contents(program.dir())? == expected);
    Ok(())
}

/// Starts them all before it waits for any.
fn rewrite_at_once(runs: usize, input: &Path, options: &[&str]) -> Result<()> {
    let start =
        |_| ilweave().arg("rewrite").arg(input).args(options).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let children = (0..runs).map(start).collect::<Result<Vec<_>, _>>()?;
    for output in children.into_iter().map(Child::wait_with_output).collect::<Result<Vec<_>, _>>()? {
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}

#[test]
fn weaves_of_one_file_at_once_all_succeed_with_the_same_bytes() -> Result<()> {
    // With no other assembly to read, the runs are short, and meet while they write.
    let source = "module Lib\nlet rec even n = n = 0 || odd (n - 1)\nand odd n = n <> 0 && even (n - 1)";
    let library = Project::fsharp(Sdk::newest()?, "Lib").library().source("Lib.fs", source).build()?.copy()?;
    fs::remove_file(library.dir().join("FSharp.Core.dll"))?;
    let woven = weave(&library, &[])?.after;
    let expected = contents(woven.dir())?;
    assert!(fs::read(woven.pdb())? != fs::read(library.pdb())?);

    let (alone, as_folder) = (library.copy()?, library.copy()?);
    rewrite_at_once(120, &alone.dll(), &[])?;
    assert!(contents(alone.dir())? == expected);
    let elsewhere = tempfile::tempdir()?;
    rewrite_at_once(30, &library.dll(), &["-o", text(elsewhere.path())])?;
    assert!(contents(elsewhere.path())? == expected);

    let expected = contents(weave_folder(&library, &[])?.dir())?;
    rewrite_at_once(30, as_folder.dir(), &[])?;
    assert!(contents(as_folder.dir())? == expected);
    fs::write(elsewhere.path().join(".copy.ilweave-left"), "of a killed run")?;
    rewrite_at_once(30, library.dir(), &["-o", text(elsewhere.path())])?;
    assert!(contents(elsewhere.path())? == expected);
    Ok(())
}

#[test]
fn a_target_that_cannot_be_written_is_named() -> Result<()> {
    let program = traces_copy()?;
    let nowhere = program.dir().join("missing").join("Out.dll");
    require_refusal(&program.dll(), &["-o", text(&nowhere)], &["Out.dll", "folder does not exist"])?;
    let folder = format!("{}/", program.dir().join("missing").display());
    require_refusal(&program.dll(), &["-o", &folder], &["missing", "folder does not exist"])?;
    require_refusal(&program.dll(), &["-o", text(&program.pdb())], &["Traces.pdb", "cannot write"])?;
    fs::create_dir(program.dir().join("Out.pdb"))?;
    require_refusal(&program.dll(), &["-o", text(&program.dir().join("Out.dll"))], &["Out.pdb", "folder"])
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    use super::*;
    use crate::harness::ILWEAVE;

    /// A limit on file size fails a write as a full disk does or, if its signal is not ignored, kills in the middle of one.
    #[test]
    fn a_write_that_fails_or_is_killed_loses_nothing() -> Result<()> {
        let program = traces_copy()?;
        let (before, expected) = (contents(program.dir())?, contents(weave(&program, &[])?.after.dir())?);
        let limited = |setup: &str| {
            let script = format!("{setup}; ulimit -c 0; ulimit -f 2; exec \"$0\" rewrite \"$1\"");
            testkit::run(Command::new("sh").args(["-c", &script, ILWEAVE]).arg(program.dll()))
        };
        let failed = limited("trap '' XFSZ")?;
        assert!(failed.status.code() == Some(2) && failed.stderr.contains("Traces.dll: cannot write"), "{failed}");
        assert!(contents(program.dir())? == before);

        assert_eq!(limited(":")?.status.code(), None);
        let after = contents(program.dir())?;
        assert!(after.len() > before.len() && before.iter().all(|(name, bytes)| after[name] == *bytes));
        rewrite(&program.dll(), &[])?;
        assert!(contents(program.dir())? == expected);
        Ok(())
    }

    #[test]
    fn permissions_are_kept() -> Result<()> {
        let program = traces_copy()?;
        fs::set_permissions(program.dll(), fs::Permissions::from_mode(0o751))?;
        fs::set_permissions(program.pdb(), fs::Permissions::from_mode(0o640))?;
        rewrite(&program.dll(), &["-o", text(&program.dir().join("Out.dll"))])?;
        rewrite(&program.dll(), &[])?;
        for (name, mode) in [("Traces.dll", 0o751), ("Out.dll", 0o751), ("Traces.pdb", 0o640), ("Out.pdb", 0o640)] {
            assert_eq!(program.dir().join(name).metadata()?.permissions().mode() & 0o777, mode, "{name}");
        }
        Ok(())
    }

    #[test]
    fn a_symbolic_link_is_followed_and_a_hard_link_is_left_unwoven() -> Result<()> {
        let program = traces_copy()?;
        let (original, expected) = (fs::read(program.dll())?, contents(weave(&program, &[])?.after.dir())?);
        let links = tempfile::tempdir()?;
        let (soft, hard) = (links.path().join("Soft.dll"), links.path().join("Hard.dll"));
        symlink(program.dll(), &soft)?;
        fs::hard_link(program.dll(), &hard)?;
        rewrite(&soft, &[])?;
        assert!(soft.is_symlink() && contents(program.dir())? == expected && fs::read(hard)? == original);
        Ok(())
    }
}
