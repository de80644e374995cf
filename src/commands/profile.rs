//! `ilweave profile`: which lines take a program's time and memory, and what weaving does there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use ilweave_rewriter::application::build::Facts;
use ilweave_rewriter::{Decision, Options};

use super::explain::Explanation;
use crate::files::stem;
use crate::project::{self, Built};
use crate::run::{Build, Builds, RunArgs};
use crate::subject::Subject;
use crate::terminal::{self, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG};
use crate::trace::{self, Charges, Cost, Line, Recording, flame};

const EXAMPLES: &str = "\
Examples:
  ilweave profile App.fsproj -- input.txt
  ilweave profile App.fsproj --svg flames.svg -o App.profile.json
  ilweave profile bin/Release/net8.0/App.dll --trace App.nettrace";

/// With less, one sample is several percent.
const SHORT_RUN_MICROSECONDS: u64 = 200_000;

const INDENT: &str = "         ";

type Measure = fn(Cost) -> u64;

/// Run a program, and rank its lines by time and by memory allocated
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A project or solution, which is run unwoven; a built program; or a trace that --trace has kept
    #[arg(value_name = "PROJECT|FILE")]
    input_path: PathBuf,
    /// The target framework to build, if the project has several
    #[arg(long, value_name = "TFM")]
    framework: Option<String>,
    /// Write the profile as JSON, for --profile and ILWeaveProfile
    #[arg(short, long, value_name = "PROFILE", value_parser = named("json"))]
    output: Option<PathBuf>,
    /// Draw a flame graph
    #[arg(long, value_name = "FILE", value_parser = named("svg"))]
    svg: Option<PathBuf>,
    /// Keep the .nettrace file, for PerfView or Visual Studio
    #[arg(long, value_name = "FILE", value_parser = named("nettrace"))]
    trace: Option<PathBuf>,
    /// How many lines to show in each ranking
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    run: RunArgs,
}

/// A slip must not overwrite the program or its source.
fn named(extension: &'static str) -> impl Fn(&str) -> Result<PathBuf, String> + Clone {
    move |text| {
        let path = PathBuf::from(text);
        let is_other_kind = path.exists() && path.extension().is_none_or(|it| !it.eq_ignore_ascii_case(extension));
        match () {
            _ if is_other_kind => Err(format!("it exists, and is no .{extension} file")),
            _ if !path.with_file_name(".").is_dir() => Err("its folder does not exist".to_owned()),
            _ => Ok(path),
        }
    }
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let path = &self.input_path;
        let subject = project::find(path)?.map(|project| {
            anyhow::Ok(Subject::Project(Built::new(&project, self.framework.as_deref(), self.run.host.dotnet()?)?))
        });
        let subject = subject.transpose()?;
        let builds = subject.as_ref().map(|subject| subject.program(&self.run.host)).transpose()?;
        let charges = match &builds {
            Some(builds) => self.record(&builds.before)?,
            None if path.extension().is_some_and(|it| it == "nettrace") => Charges::of(&Recording::read(path)?),
            None => {
                let entry = self.run.host.app.as_ref().unwrap_or(path);
                self.record(&Builds::whole([path; 2], [entry; 2], [path.clone(), path.clone()])?.before)?
            }
        };
        ensure!(
            charges.total.microseconds > 0,
            "{}: no sample fell in F# code; the run was too short, or its assemblies are no longer where they were",
            path.display()
        );
        let write = |path: &Path, text: String| {
            fs::write(path, text).with_context(|| format!("{}: cannot write", path.display()))
        };
        if let Some(path) = &self.output {
            write(path, terminal::json(&charges.to_profile())?)?;
        }
        if let Some(path) = &self.svg {
            write(path, flame::draw(&charges.stacks))?;
        }
        let built = if let Some(Subject::Project(built)) = &subject { Some(built) } else { None };
        self.page(&charges, built)?.print()?;
        Ok(ExitCode::SUCCESS)
    }

    /// Each .NET process that the run starts leaves a trace. That with the most time in the user's code counts.
    fn record(&self, build: &Build) -> Result<Charges> {
        let (folder, name) = (tempfile::tempdir()?, self.input_path.display());
        let spinner = terminal::spinner(format_args!("Running {name}"));
        let finished = self.run.runner(build)?.run_with(build, &trace::environment(folder.path()))?;
        drop(spinner);
        ensure!(!finished.ending.was_stopped(), "{name}: {}", finished.describe());
        let (mut traces, mut fault) = (Vec::new(), None);
        for file in fs::read_dir(folder.path())? {
            let file = file?.path();
            match Recording::read(&file) {
                Ok(recording) => traces.push((Charges::of(&recording), file)),
                Err(error) => fault = Some(error.root_cause().to_string()),
            }
        }
        let Some((charges, file)) = traces.into_iter().max_by_key(|(charges, _)| charges.total.microseconds) else {
            let cause = fault.unwrap_or("it needs .NET 6 or later".to_owned());
            bail!("{name}: left no trace that can be read ({cause}); it {}", finished.describe());
        };
        if !finished.ending.is_success() {
            terminal::warning(format_args!("{name}: {}", finished.describe()));
        }
        if let Some(path) = &self.trace {
            fs::copy(file, path).with_context(|| format!("{}: cannot write", path.display()))?;
        }
        Ok(charges)
    }

    fn page(&self, charges: &Charges, built: Option<&Built>) -> Result<Page> {
        let rankings: [(&str, &str, Measure); 2] =
            [("Time", "s", |it| it.microseconds), ("Allocated", "MB", |it| it.bytes)];
        let (mut page, mut explanations, mut told) = (Page::default(), BTreeMap::new(), BTreeSet::new());
        for (title, unit, measure) in rankings.into_iter().filter(|(.., measure)| measure(charges.total) > 0) {
            let total = measure(charges.total) as f64;
            page.span(STRONG, title).line(PLAIN, format_args!(": {:.2} {unit} in and under your code", total / 1e6));
            let mut lines: Vec<(usize, &Line)> = charges.lines.iter().enumerate().collect();
            lines.sort_by_key(|(_, line)| std::cmp::Reverse(measure(line.cost)));
            let share = |cost: Cost| measure(cost) as f64 / total * 100.0;
            for (index, line) in lines.into_iter().take(self.top).filter(|(_, line)| share(line.cost) >= 0.5) {
                page.span(STRONG, format_args!("{:>6.1}%  {}", share(line.cost), line.place.name));
                let source = line.place.source.as_ref().map(|source| format!("  {}:{}", source.file, source.line));
                page.line(FAINT, source.unwrap_or_default());
                let callee = line.callees.iter().max_by_key(|(_, cost)| measure(**cost));
                if let Some((name, &cost)) = callee.filter(|(_, cost)| measure(**cost) >= measure(line.cost) / 4) {
                    page.line(PLAIN, format_args!("{INDENT}{:.1}% is in {name}", share(cost)));
                }
                if !explanations.contains_key(&line.assembly) {
                    explanations.insert(&line.assembly, explain(&line.assembly, built)?);
                }
                if let Some(explanation) = explanations[&line.assembly].as_ref().filter(|_| told.insert(index)) {
                    tell(&mut page, explanation, line);
                }
            }
            page.end_line();
        }
        if explanations.values().any(Option::is_none) {
            page.line(FAINT, "What weaving would do is not shown for code that is woven already, or is not F#.");
        }
        if charges.total.microseconds < SHORT_RUN_MICROSECONDS {
            page.line(FAINT, "A run this short is mostly the JIT's work; give the program more to do.");
        }
        Ok(page)
    }
}

fn explain(assembly: &Path, built: Option<&Built>) -> Result<Option<Explanation>> {
    let weaves = built.iter().flat_map(|built| &built.outputs).filter_map(|output| output.weave.as_ref());
    let (input, mut options) = match weaves.into_iter().find(|weave| stem(&weave.input) == stem(assembly)) {
        Some(weave) => (&*weave.input, weave.options.clone()),
        None if Facts::of_fsharp(assembly).is_some_and(|facts| !facts.is_woven()) => (assembly, Options::default()),
        None => return Ok(None),
    };
    options.list_decisions = true;
    Explanation::of(input, &options, true, built.is_some()).map(Some)
}

/// Changes first, and each reason once.
fn tell(page: &mut Page, explanation: &Explanation, line: &Line) {
    let is_here = |it: &&Decision| match &line.place.source {
        Some(_) => it.place.source == line.place.source,
        None => it.place.il_name == line.place.il_name,
    };
    let here = explanation.report.decisions.iter().filter(is_here);
    let reasons: BTreeMap<_, &Decision> = here.map(|it| ((!it.changed, it.reason), it)).collect();
    if reasons.is_empty() {
        page.line(FAINT, format_args!("{INDENT}no pass finds anything to change on this line"));
    }
    for decision in reasons.into_values() {
        let (style, verdict) = if decision.changed { (GOOD, "changed") } else { (NOTICE, "kept") };
        page.span(style, format_args!("{INDENT}{verdict:<8}"));
        page.line(PLAIN, format_args!("{}: {}", decision.pass, decision.reason.text()));
        if let Some(advice) = explanation.advice(decision) {
            page.line(NOTICE, format_args!("{INDENT}        to gain more: {advice}"));
        }
    }
}
