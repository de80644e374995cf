//! `ilweave bench`: times two builds against each other.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use serde::Serialize;

use super::FORMAT_VERSION;
use crate::CHECK_FAILED;
use crate::run::RunArgs;
use crate::statistics::{CONFIDENCE, FEWEST_PAIRS, Ratio, median};
use crate::subject::{SubjectArgs, differing};
use crate::terminal::{self, BAD, FAINT, GOOD, PLAIN, Page, STRONG};

const EXAMPLES: &str = "\
Examples:
  ilweave bench App.fsproj -- input.txt
  ilweave bench App.dll woven/App.dll -- input.txt
  ilweave bench App.dll woven/App.dll --runs 50 --json
  ilweave bench Lib.dll woven/Lib.dll --app bin/Release/net8.0/Benchmarks.dll";

/// Under this, starting the runtime is a large part of what is timed.
const SHORT_RUN_SECONDS: f64 = 0.2;

/// Time two builds of a program against each other
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    /// How many times to time each build
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(FEWEST_PAIRS as u64..=100_000))]
    runs: usize,
    /// How many times to run each build before timing it
    #[arg(long, value_name = "N", default_value_t = 2)]
    warmup: u16,
    /// Time a program even though it exits with a status other than 0
    #[arg(long)]
    any_status: bool,
    /// Print the result and every time as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Serialize)]
struct Comparison<'a> {
    format_version: u32,
    verdict: Verdict,
    /// BEFORE's time over AFTER's.
    speedup: Ratio,
    confidence: f64,
    before: Times<'a>,
    after: Times<'a>,
    /// For a project or two folders: those that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    assemblies: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Faster,
    Slower,
    NoDifference,
}

#[derive(Serialize)]
struct Times<'a> {
    path: &'a Path,
    median_seconds: f64,
    seconds: Vec<f64>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let subject = self.subject.open(&self.run.host)?;
        let (builds, names) = (subject.program(&self.run.host)?, subject.sides());
        let woven = if subject.is_one_assembly() {
            Vec::new()
        } else {
            differing(builds.before.folder(), builds.after.folder(), &[])?
        };
        let assemblies: Vec<String> = woven.into_iter().map(|pair| pair.name).collect();
        if assemblies.is_empty() && !subject.is_one_assembly() {
            terminal::warning("the program is the same in both builds");
        }
        let runner = self.run.runner(&builds.before)?;
        let sides = [&builds.before, &builds.after];
        let warmup = usize::from(self.warmup);
        let mut seconds = [Vec::new(), Vec::new()];
        let progress = terminal::progress("Timing", 2 * (warmup + self.runs));
        for round in 0..warmup + self.runs {
            // Each goes first in turn, so that neither always finds the caches warm.
            for side in [round % 2, 1 - round % 2] {
                let finished = runner.run(sides[side])?;
                if finished.ending.was_stopped() || !(finished.ending.is_success() || self.any_status) {
                    let message = format!("{}: {}", sides[side].given.display(), finished.describe());
                    if side == 0 {
                        bail!(message);
                    }
                    drop(progress);
                    terminal::error(message);
                    return Ok(ExitCode::from(CHECK_FAILED));
                }
                if round >= warmup {
                    seconds[side].push(finished.elapsed.as_secs_f64());
                }
                progress.inc(1);
            }
        }
        drop(progress);

        let [before, after] = seconds;
        let comparison =
            Comparison { assemblies, ..Comparison::new(Times::new(&names[0], before), Times::new(&names[1], after)) };
        if self.json { terminal::print_json(&comparison) } else { comparison.page().print() }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl<'a> Times<'a> {
    fn new(path: &'a Path, seconds: Vec<f64>) -> Self {
        Self { path, median_seconds: median(&seconds), seconds }
    }
}

impl<'a> Comparison<'a> {
    fn new(before: Times<'a>, after: Times<'a>) -> Self {
        let speedup = Ratio::of_pairs(&before.seconds, &after.seconds);
        let verdict = match speedup {
            _ if speedup.includes(1.0) => Verdict::NoDifference,
            Ratio { estimate: 1.0.., .. } => Verdict::Faster,
            _ => Verdict::Slower,
        };
        Self {
            format_version: FORMAT_VERSION,
            verdict,
            speedup,
            confidence: CONFIDENCE,
            before,
            after,
            assemblies: Vec::new(),
        }
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        if !self.assemblies.is_empty() {
            page.line(FAINT, format_args!("The builds differ in {}", self.assemblies.join(", ")));
        }
        for (label, times) in [("before", &self.before), ("after", &self.after)] {
            let fastest = times.seconds.iter().copied().fold(f64::INFINITY, f64::min);
            let slowest = times.seconds.iter().copied().fold(0.0, f64::max);
            page.span(STRONG, format_args!("{label:<6} {:>8.3} s", times.median_seconds));
            page.line(PLAIN, format_args!("  ({fastest:.3} to {slowest:.3})  {}", times.path.display()));
        }
        let slowdown = self.speedup.inverse();
        let (style, words, ratio) = match self.verdict {
            Verdict::Faster => (GOOD, format!("AFTER is {:.2}x faster", self.speedup.estimate), self.speedup),
            Verdict::Slower => (BAD, format!("AFTER is {:.2}x slower", slowdown.estimate), slowdown),
            Verdict::NoDifference => {
                (STRONG, format!("There is no difference beyond noise: {:.2}x", self.speedup.estimate), self.speedup)
            }
        };
        let (percent, runs) = (CONFIDENCE * 100.0, self.before.seconds.len());
        page.span(style, words).line(
            PLAIN,
            format_args!(
                " ({percent:.0}% confidence interval {:.3}x to {:.3}x, {runs} runs each)",
                ratio.low, ratio.high
            ),
        );
        if self.before.median_seconds < SHORT_RUN_SECONDS {
            page.line(FAINT, "Runs this short are mostly the runtime starting; give the program more work.");
        }
        page
    }
}

#[test]
fn the_verdict_is_in_plain_words() {
    let verdict = |after: [f64; 5]| {
        let times = |seconds: [f64; 5]| Times::new(Path::new("App.dll"), seconds.into());
        Comparison::new(times([2.0; 5]), times(after)).page().into_plain_text()
    };
    assert!(verdict([1.0, 1.01, 0.99, 1.0, 1.0]).contains("AFTER is 2.00x faster (99% confidence interval"));
    assert!(verdict([6.0, 6.01, 5.99, 6.0, 6.0]).contains("AFTER is 3.00x slower"));
    assert!(verdict([1.8, 1.9, 1.95, 2.1, 2.2]).contains("no difference"));
}
