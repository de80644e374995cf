//! Cut and damaged inputs.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use testkit::{Program, Sdk};

use crate::harness::{ILWEAVE, ilweave, weave};
use crate::roundtrip::support::{contents, greeter, traces};

/// Multiplies the number of cases, for a longer search than CI has time for.
const ROUNDS_VARIABLE: &str = "ILWEAVE_DAMAGE_ROUNDS";
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// `ilweave rewrite`, which may allocate 256 MiB where the system can enforce that.
fn capped_rewrite(assembly: &Path) -> Command {
    let mut command = if cfg!(target_os = "linux") {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -d 262144; exec \"$@\"", "sh", ILWEAVE]);
        shell
    } else {
        ilweave()
    };
    command.arg("rewrite").arg(assembly).env("RAYON_NUM_THREADS", "1");
    command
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

/// Damages the file with this extension over and over. Each run must succeed, or be refused and change nothing.
fn survives(program: &Program, extension: &str, cases: usize, seed: u8) -> Result<()> {
    let rounds: usize = std::env::var(ROUNDS_VARIABLE).map_or(Ok(1), |rounds| rounds.parse())?;
    let mut sound = contents(program.dir())?;
    sound.retain(|name, _| name.file_stem() == Some(program.name().as_ref()));
    let victim = Path::new(program.name()).with_extension(extension);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut outcomes = [0, 0];
    for case in 0..cases * rounds {
        let mut files = sound.clone();
        files.insert(victim.clone(), damage(&sound[&victim], &mut random));
        let dir = tempfile::tempdir()?;
        files.iter().try_for_each(|(name, bytes)| fs::write(dir.path().join(name), bytes))?;
        let check = || {
            let assembly = dir.path().join(&victim).with_extension("dll");
            let finished = testkit::run_within(&mut capped_rewrite(&assembly), TIME_LIMIT)?;
            if !finished.status.success() {
                let names_file = finished.stderr.contains(program.name()) && !finished.stderr.contains("panicked");
                ensure!(finished.status.code() == Some(2) && names_file, "{finished}");
                ensure!(contents(dir.path())? == files, "a refusal changed the files: {finished}");
            }
            Ok(finished.status.success())
        };
        let outcome = check();
        let woven = outcome.with_context(|| format!("case {case}, kept in {}", dir.keep().display()))?;
        outcomes[usize::from(woven)] += 1;
    }
    ensure!(outcomes.iter().all(|&count| count > cases / 20), "{outcomes:?} were refused and woven");
    Ok(())
}

#[test]
fn a_damaged_assembly() -> Result<()> {
    survives(&traces(Sdk::newest()?).build()?, "dll", 1200, 1)
}

#[test]
fn a_damaged_pdb() -> Result<()> {
    survives(&traces(Sdk::newest()?).build()?, "pdb", 400, 2)
}

#[test]
fn a_damaged_assembly_with_resources_and_an_embedded_pdb() -> Result<()> {
    survives(&greeter(Sdk::newest()?).flag("-debug:embedded").build()?, "dll", 600, 3)
}

#[test]
fn a_damaged_woven_assembly() -> Result<()> {
    survives(&weave(&traces(Sdk::newest()?).build()?, &[])?.after, "dll", 300, 4)
}
