//! `ilweave diff`: the methods that differ between two builds, as IL or as machine code.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use ilweave_rewriter::diff::{self, Change, Method, MethodDiff};
use serde::Serialize;
use similar::{Algorithm, ChangeTag};

use super::{Assemblies, FORMAT_VERSION, Filter};
use crate::jit::{Compilation, MachineCode, Outcome, Probe};
use crate::run::HostArgs;
use crate::subject::{Pair, Subject, SubjectArgs};
use crate::terminal::{self, BAD, FAINT, GOOD, NOTICE, PLAIN, Page, STRONG, count};
use crate::weave_args::References;

const EXAMPLES: &str = "\
Examples:
  ilweave diff App.fsproj --filter Parser
  ilweave diff App.dll woven/App.dll
  ilweave diff App.dll woven/App.dll --summary
  ilweave diff App.dll woven/App.dll --jit --filter Parser.next --context 100";

/// Show the methods that differ between two builds, as IL or as machine code
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    filter: Filter,
    /// Show optimised machine code from the real runtime, and not IL
    #[arg(long)]
    jit: bool,
    /// With --jit, also look at methods whose IL is the same, since what they inline may not be
    #[arg(long, requires = "jit")]
    all: bool,
    /// How many unchanged lines to show around a change
    #[arg(long, short = 'U', value_name = "LINES", default_value_t = 5)]
    context: u16,
    /// List the methods without their code
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print both versions of each method as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    references: References,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Serialize)]
struct Listing<'a> {
    format_version: u32,
    before: &'a Path,
    after: &'a Path,
    /// Methods that the filter admits and that do not differ.
    unchanged: usize,
    methods: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    method: &'a str,
    change: Change,
    before: Option<Version<'a>>,
    after: Option<Version<'a>>,
}

#[derive(Serialize)]
struct Version<'a> {
    il: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    machine_code: Option<&'a MachineCode>,
    /// Why there is no machine code.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

impl Args {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let subject = self.subject.open(&self.host)?;
        let (mut names, mut listings, mut page) = (Vec::new(), Vec::new(), Page::default());
        for pair in subject.pairs(&self.references.paths)? {
            let spinner = terminal::spinner(format_args!("Comparing {}", pair.name));
            let methods = diff::compare(&pair.before, &pair.after)?;
            drop(spinner);
            names.extend(methods.iter().map(|method| method.name.clone()));
            if !subject.is_one_assembly() {
                page.line(STRONG.underline(), &pair.name);
            }
            listings.extend(self.compare(&subject, &pair, methods, &mut page)?);
        }
        self.filter.warn_if_idle(&names, "no method");
        if names.is_empty() && !subject.is_one_assembly() {
            page.line(STRONG, "No assembly differs");
        }
        match &listings[..] {
            _ if !self.json => page.print(),
            [listing] if subject.is_one_assembly() => terminal::print_json(listing),
            assemblies => terminal::print_json(&Assemblies::of(assemblies)),
        }?;
        Ok(ExitCode::SUCCESS)
    }

    /// Returns the JSON if that is asked for, and otherwise adds to the page.
    fn compare(
        &self,
        subject: &Subject,
        pair: &Pair,
        mut methods: Vec<MethodDiff>,
        page: &mut Page,
    ) -> Result<Option<serde_json::Value>> {
        methods.retain(|method| self.filter.admits(&method.name));
        let admitted = methods.len();
        methods.retain(|method| self.all || method.change != Change::Unchanged);

        let [before, after] =
            if self.jit && !methods.is_empty() { self.compile(subject, pair, &methods)? } else { Default::default() };
        let entries = methods.iter().map(|method| Entry {
            method: &method.name,
            change: method.change,
            before: method.before.as_ref().map(|method| Version::new(method, &before)),
            after: method.after.as_ref().map(|method| Version::new(method, &after)),
        });
        let methods: Vec<Entry> =
            entries.filter(|entry| entry.change != Change::Unchanged || !entry.has_same_code()).collect();
        let unchanged = admitted - methods.len();
        let paths = subject.paths_of(pair);
        let listing =
            Listing { format_version: FORMAT_VERSION, before: &paths[0], after: &paths[1], unchanged, methods };
        if self.json {
            return Ok(Some(serde_json::to_value(&listing)?));
        }
        self.list(page, &listing, &after.runtime);
        Ok(None)
    }

    fn compile(&self, subject: &Subject, pair: &Pair, methods: &[MethodDiff]) -> Result<[Compilation; 2]> {
        let builds = subject.hosts_of(pair, &self.host)?;
        let probe = Probe::new(&self.host, &builds, &pair.references)?;
        let side = |pick: fn(&MethodDiff) -> Option<&Method>| -> Vec<&Method> {
            methods.iter().filter_map(pick).filter(|method| method.has_body).collect()
        };
        Ok([
            probe.list(&builds.before, &side(|method| method.before.as_ref()))?,
            probe.list(&builds.after, &side(|method| method.after.as_ref()))?,
        ])
    }

    fn list(&self, page: &mut Page, listing: &Listing, runtime: &str) {
        for entry in &listing.methods {
            self.show(page, entry);
        }
        let number = |change| listing.methods.iter().filter(|entry| entry.change == change).count();
        let (added, removed) = (number(Change::Added), number(Change::Removed));
        let changed = count(listing.methods.len() - added - removed, "method");
        page.line(
            STRONG,
            format_args!("{changed} changed, {added} added, {removed} removed, {} the same", listing.unchanged),
        );
        if !runtime.is_empty() {
            let [before, after] =
                [0, 1].map(|side| listing.methods.iter().map(|entry| entry.sizes()[side]).sum::<usize>());
            page.line(PLAIN, format_args!("Their machine code on .NET {runtime}: {before} -> {after} bytes"));
        }
    }

    fn show(&self, page: &mut Page, entry: &Entry) {
        let word = match entry.change {
            Change::Added => "added",
            Change::Removed => "removed",
            _ => "changed",
        };
        page.span(NOTICE, format_args!("{word:<8}")).span(STRONG, entry.method);
        if self.jit {
            let [before, after] = entry.sizes();
            page.span(PLAIN, format_args!("  {before} -> {after} bytes"));
            page.span(PLAIN, if entry.has_same_code() { ", the same instructions" } else { "" });
        }
        page.end_line();
        for (label, version) in [("BEFORE", &entry.before), ("AFTER", &entry.after)] {
            if let Some(problem) = version.as_ref().and_then(|version| version.problem.as_ref()) {
                page.line(BAD, format_args!("  in {label} it {problem}"));
            }
        }
        if !self.summary {
            let [before, after] = if self.jit { entry.machine_code() } else { entry.il() };
            unified(page, before, after, self.context.into());
            page.end_line();
        }
    }
}

impl<'a> Version<'a> {
    fn new(method: &'a Method, compilation: &'a Compilation) -> Self {
        let machine_code = compilation.code.get(&method.token);
        let problem =
            compilation.outcomes.get(&method.token).filter(|_| machine_code.is_none()).map(|outcome| match outcome {
                Outcome::Compiled => "compiles, but the JIT printed no code for it".to_owned(),
                other => other.to_string(),
            });
        Self { il: &method.il, machine_code, problem }
    }
}

impl<'a> Entry<'a> {
    fn versions(&self) -> [Option<&Version<'a>>; 2] {
        [self.before.as_ref(), self.after.as_ref()]
    }

    fn il(&self) -> [&[String]; 2] {
        self.versions().map(|version| version.map_or(&[][..], |version| version.il))
    }

    fn machine_code(&self) -> [&[String]; 2] {
        self.versions()
            .map(|version| version.and_then(|version| version.machine_code).map_or(&[][..], |code| &code.lines))
    }

    fn sizes(&self) -> [usize; 2] {
        self.versions().map(|version| version.and_then(|version| version.machine_code).map_or(0, |code| code.bytes))
    }

    fn has_same_code(&self) -> bool {
        let [before, after] = self.machine_code();
        before == after && (self.change == Change::Unchanged || !before.is_empty())
    }
}

fn unified(page: &mut Page, before: &[String], after: &[String], context: usize) {
    let edits = similar::capture_diff_slices(Algorithm::Patience, before, after);
    for (index, hunk) in similar::group_diff_ops(edits, context).iter().enumerate() {
        if index > 0 {
            page.line(FAINT, "  ...");
        }
        for line in hunk.iter().flat_map(|edit| edit.iter_changes(before, after)) {
            let style = match line.tag() {
                ChangeTag::Equal => PLAIN,
                ChangeTag::Delete => BAD,
                ChangeTag::Insert => GOOD,
            };
            page.line(style, format_args!("{} {}", line.tag(), line.value()));
        }
    }
}
