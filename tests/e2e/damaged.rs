//! Cut and damaged inputs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use testkit::{Finished, Program, Sdk};

use crate::harness::{ILWEAVE, ilweave, weave};
use crate::roundtrip::support::{app_with_library, contents, greeter, text, traces};

/// Multiplies the number of cases, for a longer search than CI has time for.
const ROUNDS_VARIABLE: &str = "ILWEAVE_DAMAGE_ROUNDS";
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Runs `ilweave` in `dir`, where it must end by itself without a panic. It may allocate 256 MiB, if the system can
/// enforce that.
fn run_capped(dir: &Path, arguments: &[&str]) -> Result<Finished> {
    let mut command = if cfg!(target_os = "linux") {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -d 262144; exec \"$@\"", "sh", ILWEAVE]);
        shell
    } else {
        ilweave()
    };
    let finished =
        testkit::run_within(command.current_dir(dir).args(arguments).env("RAYON_NUM_THREADS", "1"), TIME_LIMIT)?;
    ensure!(matches!(finished.status.code(), Some(0..=2)) && !finished.stderr.contains("panicked"), "{finished}");
    Ok(finished)
}

fn damage(sound: &[u8], random: &mut TestRng) -> Vec<u8> {
    let mut bytes = sound.to_vec();
    let metadata = sound.windows(4).position(|window| window == b"BSJB").unwrap_or(0);
    for _ in 0..random.random_range(1..=3) {
        // Headers and the start of the metadata are small, and decide the most.
        let at = match random.random_range(0..6) {
            0 => random.random_range(0..0x260),
            1 => metadata + random.random_range(0..0x100),
            _ => random.random_range(0..sound.len()),
        };
        let Some(rest) = bytes.get_mut(at..).filter(|rest| rest.len() >= 16) else { continue };
        match random.random_range(0..12) {
            0 => bytes.truncate(at),
            1 => random.fill_bytes(&mut rest[..16]),
            2 => rest[..4].copy_from_slice(&[0xff, 0xff, 0xff, 0x7f]),
            3 => rest[..4].fill(0xff),
            4 => rest[..4].fill(0),
            5..=7 => rest[0] = rest[0].wrapping_add_signed(random.random_range(-4..=4)),
            _ => rest[0] ^= 1 << random.random_range(0..8),
        }
    }
    bytes
}

/// Damages the file called `victim` over and over, and gives `check` a fresh folder with each result. Between them,
/// the cases must get both of its answers.
fn survives(
    program: &Program,
    victim: &str,
    cases: usize,
    seed: u8,
    check: impl Fn(&Path) -> Result<bool>,
) -> Result<()> {
    let rounds: usize = std::env::var(ROUNDS_VARIABLE).map_or(Ok(1), |rounds| rounds.parse())?;
    let mut sound = contents(program.dir())?;
    // Reading it would be most of the cost of a case.
    sound.remove(Path::new("FSharp.Core.dll"));
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut answers = [0, 0];
    for case in 0..cases * rounds {
        let dir = tempfile::tempdir()?;
        sound.iter().try_for_each(|(name, bytes)| fs::write(dir.path().join(name), bytes))?;
        fs::write(dir.path().join(victim), damage(&sound[Path::new(victim)], &mut random))?;
        let answer = check(dir.path()).with_context(|| format!("case {case}, kept in {}", dir.keep().display()))?;
        answers[usize::from(answer)] += 1;
    }
    ensure!(answers.iter().all(|&count| count > cases / 20), "too few cases go one way: {answers:?}");
    Ok(())
}

/// Whether `rewrite` succeeds. If not, it must refuse, name the file, and change nothing.
fn is_woven(program: &Program) -> impl Fn(&Path) -> Result<bool> {
    |dir| {
        let files = contents(dir)?;
        let finished = run_capped(dir, &["rewrite", &format!("{}.dll", program.name()), "--passes", "all"])?;
        if !finished.status.success() {
            ensure!(finished.status.code() == Some(2) && finished.stderr.contains(program.name()), "{finished}");
            ensure!(contents(dir)? == files, "a refusal changed the files: {finished}");
        }
        Ok(finished.status.success())
    }
}

/// SDK 9 leaves the most closures for the passes to look into.
fn closures() -> Result<Program> {
    traces(Sdk::get(9)?).build()
}

#[test]
fn a_damaged_assembly() -> Result<()> {
    let program = closures()?;
    survives(&program, "Traces.dll", 1100, 1, is_woven(&program))
}

#[test]
fn a_damaged_pdb() -> Result<()> {
    let program = closures()?;
    survives(&program, "Traces.pdb", 300, 2, is_woven(&program))
}

#[test]
fn a_damaged_assembly_with_resources_and_an_embedded_pdb() -> Result<()> {
    let program = greeter(Sdk::newest()?).flag("-debug:embedded").build()?;
    survives(&program, "Greeter.dll", 500, 3, is_woven(&program))
}

#[test]
fn a_damaged_woven_assembly() -> Result<()> {
    let program = weave(&closures()?, &["--passes", "all"])?.after;
    survives(&program, "Traces.dll", 200, 4, is_woven(&program))
}

#[test]
fn a_damaged_dependency_is_passed_over_or_named() -> Result<()> {
    survives(&app_with_library()?, "Lib.dll", 200, 5, |dir| {
        let finished = run_capped(dir, &["explain", "App.dll", "--passes", "all"])?;
        let names_it = finished.status.code() == Some(2) && finished.stderr.contains("Lib.dll");
        ensure!(finished.status.success() || names_it, "{finished}");
        Ok(finished.stdout.contains("Relies on the code of Lib"))
    })
}

#[test]
fn diff_and_verify_read_a_damaged_weave_on_either_side() -> Result<()> {
    let woven = weave(&closures()?, &["--passes", "all"])?;
    let lone = woven.before.copy()?;
    fs::remove_file(lone.dir().join("FSharp.Core.dll"))?;
    let sound = lone.dll();
    survives(&woven.after, "Traces.dll", 200, 6, |dir| {
        let status = |arguments: [&str; 3]| {
            let finished = run_capped(dir, &arguments)?;
            ensure!(finished.status.code() != Some(2) || finished.stderr.contains("Traces."), "{finished}");
            Ok(finished.status.code())
        };
        ensure!(status(["diff", text(&sound), "Traces.dll"])? != Some(1), "diff makes no check that could fail");
        status(["verify", "Traces.dll", text(&sound)])?;
        Ok(status(["verify", text(&sound), "Traces.dll"])? == Some(0))
    })
}
