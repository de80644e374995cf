//! Times the samples, woven against unwoven and against their baselines, and prints Markdown tables.

mod build;
mod chart;
mod goals;
pub mod measure;
mod printing;
mod tables;

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use testkit::samples::twin_of;
use testkit::{Program, Sdk};

use build::{Build, sample_of};
use measure::Timings;

/// The row about the program as a whole, which a filter can pick like a case.
const START_UP: &str = "start-up";

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the cases whose name holds one of these, such as `Lists` or `start-up`
    filters: Vec<String>,
    /// The ilweave to weave with [default: a fresh release build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Leave out the size of the machine code, which takes two more processes for each case
    #[arg(long)]
    no_code_size: bool,
    /// Only this SDK [default: 10, and 8 and 9 for the samples that `--realsig+` slows down]
    #[arg(long, value_name = "N")]
    sdk: Option<u32>,
    /// Weave with these passes instead of the default ones
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// Weave for this runtime identifier
    #[arg(long, value_name = "RID")]
    runtime: Option<String>,
    /// Also time each pass alone
    #[arg(long)]
    by_pass: bool,
    /// How many processes to time for each figure; the best counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Write a bar chart of the speed-ups to this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

/// One case in one build.
struct Row<'a> {
    build: &'a Build,
    case: &'a str,
}

/// The fast way to do a row's work.
struct Baseline<'a> {
    label: &'a str,
    program: &'a Program,
    case: &'a str,
    /// How much longer the woven row may take.
    limit: f64,
}

impl<'a> Row<'a> {
    fn baseline(&self) -> Option<Baseline<'a>> {
        if let Some(program) = &self.build.without_realsig {
            return Some(Baseline { label: "realsig-", program, case: self.case, limit: goals::REALSIG_LIMIT });
        }
        let twin = twin_of(self.case, &self.build.cases).map(|twin| (twin, goals::twin_limit(self.case)));
        twin.or_else(|| goals::baseline(self.case)).map(|(case, limit)| Baseline {
            label: case,
            program: self.build.woven_for(case),
            case,
            limit,
        })
    }

    fn jobs(&self) -> impl Iterator<Item = (&'a Program, &'a str)> {
        let (build, case) = (self.build, self.case);
        let alone = build.by_pass.iter().filter(move |(_, weave)| weave.touches(case)).map(|(_, weave)| &weave.program);
        let programs = [&build.before, build.woven_for(case)].into_iter().chain(alone);
        programs.map(move |program| (program, case)).chain(self.baseline().map(|base| (base.program, base.case)))
    }

    /// How many times as fast as unwoven the case runs in `woven`.
    fn speed_up(&self, woven: &Program, timings: &Timings) -> f64 {
        timings.of(&self.build.before, self.case).nanoseconds / timings.of(woven, self.case).nanoseconds
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let filters = &arguments.filters;
    let is_wanted = |name: &str| {
        filters.is_empty() || filters.iter().any(|filter| name.to_lowercase().contains(&filter.to_lowercase()))
    };
    let is_regressed = |case: &str| goals::REGRESSED_SAMPLES.contains(&sample_of(case));

    let ilweave = arguments.binary.clone().map_or_else(crate::release_binary, Ok)?;
    let mut builds = vec![Build::new(&ilweave, Sdk::get(arguments.sdk.unwrap_or(10))?, false, &arguments)?];
    if builds[0].cases.iter().any(|case| is_wanted(case) && is_regressed(case)) {
        for major in [8, 9].into_iter().filter(|&major| arguments.sdk.is_none_or(|only| only == major)) {
            builds.push(Build::new(&ilweave, Sdk::get(major)?, true, &arguments)?);
        }
    }
    let rows: Vec<Row> = builds
        .iter()
        .flat_map(|build| build.cases.iter().map(move |case| Row { build, case }))
        .filter(|row| is_wanted(row.case) && (row.build.without_realsig.is_none() || is_regressed(row.case)))
        // A twin is timed as its case's baseline.
        .filter(|row| !row.case.ends_with("ByHand"))
        .collect();
    ensure!(!rows.is_empty() || is_wanted(START_UP), "no case matches {filters:?}: {}", builds[0].cases.join(", "));

    let jobs: Vec<_> = rows.iter().flat_map(Row::jobs).collect();
    let timings = Timings::measure(&jobs, arguments.rounds, show_progress)?;
    if !rows.is_empty() {
        println!("{}", tables::cases(&rows, &timings, !arguments.no_code_size)?);
        if arguments.by_pass {
            println!("{}", tables::by_pass(&rows, &timings));
        }
    }
    if is_wanted(START_UP) {
        println!("{}", tables::whole_program(&builds[0], 15 * arguments.rounds as usize)?);
        println!("{}", printing::compare(&ilweave, builds[0].before.sdk(), &arguments)?);
    }
    if let Some(path) = arguments.svg {
        let bar = |row: &Row| {
            (format!("{}, {}", row.case, row.build.label), row.speed_up(row.build.woven_for(row.case), &timings))
        };
        let chart = chart::speed_ups(&rows.iter().map(bar).collect::<Vec<_>>());
        std::fs::write(&path, chart).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn show_progress(done: usize, total: usize) {
    if std::io::stderr().is_terminal() {
        eprint!("\rTiming: {done} of {total} runs{}", if done == total { "\n" } else { "" });
    }
}
