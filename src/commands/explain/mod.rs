//! `ilweave explain`: what weaving changes and leaves alone, and why.

mod advice;
mod text;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use ilweave_rewriter::application::build::Facts;
use ilweave_rewriter::{Decision, Options, Report};

use super::rewrite::print_warnings;
use super::{Assemblies, Filter};
use crate::files::assemblies_in;
use crate::project::{self, Built};
use crate::run::Dotnet;
use crate::terminal::{self, Page};
use crate::unmatched::{self, Spelling};
use crate::weave_args::WeaveArgs;
pub(super) use advice::Explanation;

const EXAMPLES: &str = "\
Examples:
  ilweave explain MyApp.sln
  ilweave explain App.fsproj --filter Parser.next --all
  ilweave explain MyApp.sln --format sarif > ilweave.sarif
  ilweave explain Lib.dll --trust FSharp.Core --summary";

/// Say what weaving changes, and what you could change to gain more; writes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A project or solution, an assembly as the compiler wrote it, or the folder of an application
    #[arg(value_name = "PROJECT|FILE|DIR")]
    input: PathBuf,
    /// The target framework to build, if the project has several
    #[arg(long, value_name = "TFM")]
    framework: Option<String>,
    #[command(flatten)]
    filter: Filter,
    /// Also show what is left alone and nothing can be done about
    #[arg(long)]
    all: bool,
    /// Print the summary alone
    #[arg(long, conflicts_with_all = ["json", "format"])]
    summary: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The dotnet executable, to build a project with [default: from DOTNET_HOST_PATH, DOTNET_ROOT or PATH]
    #[arg(long, value_name = "FILE")]
    dotnet: Option<PathBuf>,
    #[command(flatten)]
    weave: WeaveArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    /// Every decision, as `rewrite --report` writes them
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Lines that an editor links to the source
    Msbuild,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let (format, given) = (if self.json { Format::Json } else { self.format }, self.weave.to_options());
        let in_folder = if self.input.is_dir() { assemblies_in(&self.input)? } else { Vec::new() };
        let project = if in_folder.is_empty() { project::find(&self.input)? } else { None };
        let build =
            |project: PathBuf| Built::new(&project, self.framework.as_deref(), Dotnet::find(self.dotnet.as_deref())?);
        let built = project.map(build).transpose()?;
        let jobs = self.jobs(built.as_ref(), in_folder, &given);
        ensure!(!jobs.is_empty(), "{}: has no F# assembly that is woven", self.input.display());

        let (mut explanations, mut names) = (Vec::new(), Vec::new());
        for (input, mut options) in jobs.iter().cloned() {
            options.list_decisions = true;
            let spinner = terminal::spinner(format_args!("Analysing {}", input.display()));
            let mut explanation = Explanation::of(&input, &options, format != Format::Json, built.is_some())?;
            drop(spinner);
            let Report { decisions, input, .. } = &mut explanation.report;
            if built.is_some() {
                *input = input.file_name().unwrap_or_default().into();
            }
            let total = decisions.len();
            names.extend(
                decisions.iter().flat_map(|Decision { place, .. }| [place.name.clone(), place.il_name.clone()]),
            );
            decisions
                .retain(|Decision { place, .. }| self.filter.admits(&place.name) || self.filter.admits(&place.il_name));
            explanation.filtered = total - decisions.len();
            print_warnings(&explanation.report);
            explanations.push(explanation);
        }
        self.filter.warn_if_idle(&names, "nothing that ilweave made a decision about");
        let inputs: Vec<PathBuf> = jobs.into_iter().map(|(input, _)| input).collect();
        unmatched::settings(&given, &inputs, Spelling::Option).iter().for_each(terminal::warning);
        self.print(format, &explanations, built.is_none() && !self.input.is_dir())?;
        Ok(ExitCode::SUCCESS)
    }

    /// Each assembly, with the settings that it is woven with.
    fn jobs(&self, built: Option<&Built>, in_folder: Vec<PathBuf>, given: &Options) -> Vec<(PathBuf, Options)> {
        if let Some(built) = built {
            let weaves = built.outputs.iter().rev().filter_map(|output| output.weave.as_ref());
            return weaves.map(|weave| (weave.input.clone(), overruled(&weave.options, given))).collect();
        }
        if !self.input.is_dir() {
            return vec![(self.input.clone(), given.clone())];
        }
        let mut whole = given.clone();
        whole.trust = vec!["*".to_owned()];
        let is_unwoven_fsharp = |path: &PathBuf| match Facts::of_fsharp(path) {
            Some(facts) if facts.is_woven() => {
                terminal::warning(format_args!(
                    "{}: is woven already; explain its project, or the unwoven file",
                    path.display()
                ));
                false
            }
            facts => facts.is_some(),
        };
        in_folder.into_iter().filter(is_unwoven_fsharp).map(|path| (path, whole.clone())).collect()
    }

    fn print(&self, format: Format, explanations: &[Explanation], is_one_file: bool) -> Result<()> {
        let reports: Vec<&Report> = explanations.iter().map(|explanation| &explanation.report).collect();
        match format {
            Format::Json if is_one_file => terminal::print_json(reports[0]),
            Format::Json => terminal::print_json(&Assemblies::of(&reports)),
            Format::Sarif => terminal::print_json(&tools::sarif(explanations, self.all)),
            Format::Msbuild => tools::msbuild(explanations, self.all).print(),
            Format::Text => {
                let mut page = Page::default();
                for (index, explanation) in explanations.iter().enumerate() {
                    if index > 0 {
                        page.end_line();
                    }
                    text::summarise(&mut page, explanation, self.all);
                    if !self.summary {
                        text::list(&mut page, explanation, self.all);
                    }
                }
                page.print()
            }
        }
    }
}

/// A project's settings, with those of the command line on top.
fn overruled(project: &Options, given: &Options) -> Options {
    let (mut options, default) = (project.clone(), Options::default());
    options.references.splice(..0, given.references.clone());
    options.trust.extend(given.trust.clone());
    options.exclude.extend(given.exclude.clone());
    options.runtime = given.runtime.clone().or(options.runtime);
    options.profile = given.profile.clone().or(options.profile);
    options.bisect_limit = given.bisect_limit.or(options.bisect_limit);
    if given.passes != default.passes {
        options.passes = given.passes.clone();
    }
    if given.tail_policy != default.tail_policy {
        options.tail_policy = given.tail_policy;
    }
    options
}
