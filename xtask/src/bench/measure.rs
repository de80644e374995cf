//! Runs built samples in turn, so that whatever disturbs the machine disturbs them all.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use testkit::Program;

/// One operation of a case, once the JIT has finished with it.
#[derive(Clone, Copy)]
pub struct Timing {
    pub nanoseconds: f64,
    pub bytes: f64,
    /// The time of the slowest round.
    slowest: f64,
}

impl Timing {
    /// How much longer the slowest round took than the best, in percent.
    pub fn spread(self) -> f64 {
        (self.slowest / self.nanoseconds - 1.0) * 100.0
    }
}

/// The best timing of each case in each program.
pub struct Timings(HashMap<(PathBuf, String), Timing>);

impl Timings {
    /// Times each job once a round, in a process of its own. Every other round goes backwards.
    pub fn measure(jobs: &[(&Program, &str)], rounds: u32, progress: impl Fn(usize, usize)) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut jobs: Vec<_> = jobs.iter().filter(|(program, case)| seen.insert((program.dir(), case))).collect();
        let mut best = HashMap::new();
        for round in 0..rounds as usize {
            for (index, (program, case)) in jobs.iter().enumerate() {
                let timing = time(program, case)?;
                let kept = best.entry((program.dll(), case.to_string())).or_insert(timing);
                let slowest = kept.slowest.max(timing.slowest);
                *kept = Timing { slowest, ..if timing.nanoseconds < kept.nanoseconds { timing } else { *kept } };
                progress(round * jobs.len() + index + 1, rounds as usize * jobs.len());
            }
            jobs.reverse();
        }
        Ok(Self(best))
    }

    /// The timing of a job that was measured.
    pub fn of(&self, program: &Program, case: &str) -> Timing {
        self.0[&(program.dll(), case.to_owned())]
    }
}

fn time(program: &Program, case: &str) -> Result<Timing> {
    let output = program.run(&["time", case])?.success()?;
    let (nanoseconds, bytes) = output.trim().split_once(' ').with_context(|| format!("{case} printed `{output}`"))?;
    let nanoseconds = nanoseconds.parse()?;
    Ok(Timing { nanoseconds, bytes: bytes.parse()?, slowest: nanoseconds })
}

/// The bytes of machine code that a case runs, optimised at once and without a profile so that the figure repeats.
pub fn code_size(program: &Program, case: &str) -> Result<u32> {
    let output =
        testkit::run(program.command().args(["code", case]).env("DOTNET_TieredCompilation", "0"))?.success()?;
    output.trim().parse().with_context(|| format!("{case} printed `{output}`"))
}

/// For each program, the median milliseconds of a process that runs every case briefly, which is mostly JIT time.
pub fn start_up<const N: usize>(programs: [&Program; N], runs: usize) -> Result<[f64; N]> {
    let mut times = programs.map(|_| Vec::new());
    for _ in 0..runs {
        for (program, times) in programs.iter().zip(&mut times) {
            let mut command = program.command();
            let start = Instant::now();
            testkit::run(&mut command)?.success()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    Ok(times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    }))
}
