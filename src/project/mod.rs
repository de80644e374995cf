//! Builds a project or a solution, woven and unwoven, in a temporary folder.
//!
//! It is compiled once. The unwoven build is a copy of the woven one with each assembly as the compiler wrote it.

mod msbuild;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use ilweave_rewriter::Options;
use ilweave_rewriter::application::build::Facts;

use crate::files::assemblies_in;
use crate::msbuild::{compile, digest};
use crate::run::{Dotnet, copy_folder};
use crate::{response_file, terminal};
use msbuild::Scratch;
pub(crate) use msbuild::Side;

const EXTENSIONS: [&str; 6] = ["sln", "slnx", "slnf", "fsproj", "csproj", "vbproj"];

pub(crate) fn is_project(path: &Path) -> bool {
    !path.is_dir() && EXTENSIONS.iter().any(|it| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(it)))
}

/// The project that a path names: itself, or the one solution or project in a folder.
pub(crate) fn find(path: &Path) -> Result<Option<PathBuf>> {
    if !path.is_dir() {
        ensure!(!is_project(path) || path.is_file(), "{}: there is no such project or solution", path.display());
        return Ok(is_project(path).then(|| path.to_owned()));
    }
    let entries = fs::read_dir(path).with_context(|| format!("{}: cannot list the folder", path.display()))?;
    let mut found: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(|it| is_project(it)).collect();
    found.sort();
    ensure!(found.len() < 2, "{}: holds several projects or solutions ({}); name one", path.display(), listed(&found));
    Ok(found.pop())
}

pub(crate) fn listed<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    Vec::from_iter(paths.into_iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy())).join(", ")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Executable,
    Tests,
    Library,
}

/// One project, built for one framework.
pub(crate) struct Output {
    pub(crate) project: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) framework: String,
    /// Its assembly, among all that it ships.
    pub(crate) woven: PathBuf,
    pub(crate) unwoven: PathBuf,
    /// What the build wove, if it wove this project.
    pub(crate) weave: Option<Weave>,
    /// The dependencies as they were before the build copied them.
    shipped: Vec<PathBuf>,
}

pub(crate) struct Weave {
    pub(crate) input: PathBuf,
    pub(crate) options: Options,
}

pub(crate) struct Built {
    pub(crate) project: PathBuf,
    /// Executables first.
    pub(crate) outputs: Vec<Output>,
    scratch: Scratch,
}

impl Built {
    pub(crate) fn new(project: &Path, framework: Option<&str>, dotnet: Dotnet) -> Result<Self> {
        let scratch = Scratch::new(dotnet, framework)?;
        let listings = scratch.build(project)?;
        let mut outputs: Vec<Output> =
            listings.iter().map(|text| Output::read(&scratch, text)).collect::<Result<_>>()?;
        outputs.sort_by(|one, other| (one.kind, &one.project).cmp(&(other.kind, &other.project)));
        let name = project.display();
        if let Some(wanted) =
            framework.filter(|&it| !outputs.iter().any(|output| output.framework.eq_ignore_ascii_case(it)))
        {
            let built =
                Vec::from_iter(std::collections::BTreeSet::from_iter(outputs.iter().map(|it| it.framework.as_str())));
            bail!("{name}: does not target {wanted}, but {}", built.join(", "));
        }
        let inputs = outputs.iter().filter_map(|output| Some(&output.weave.as_ref()?.input));
        let originals: Vec<&PathBuf> = inputs.chain(outputs.iter().flat_map(|output| &output.shipped)).collect();
        outputs.iter().try_for_each(|output| output.undo_weaving(&originals))?;
        Ok(Self { project: project.to_owned(), outputs, scratch })
    }

    /// `dotnet test` on one side of a test project.
    pub(crate) fn test_command(&self, tests: &Output, side: Side) -> Result<Command> {
        let mut command = self.scratch.command("test", &tests.project, side)?;
        command.args(["--no-build", "--framework", &tests.framework]);
        Ok(command)
    }
}

impl Output {
    fn read(scratch: &Scratch, listing: &str) -> Result<Self> {
        let lines: Vec<&str> = listing.lines().collect();
        let [project, kind, framework, woven, folder, shipped @ ..] = &lines[..] else {
            bail!("the build listed too little")
        };
        let kind = match *kind {
            "executable" => Kind::Executable,
            "tests" => Kind::Tests,
            _ => Kind::Library,
        };
        let (project, arguments) = (PathBuf::from(project), Path::new(folder).join("compile.rsp"));
        let weave = arguments.is_file().then(|| Weave::read(&project, &arguments)).transpose()?;
        Ok(Self {
            kind,
            framework: framework.trim_start_matches("framework").trim().to_owned(),
            unwoven: scratch.unwoven_place(Path::new(woven))?,
            woven: woven.into(),
            shipped: shipped.iter().map(PathBuf::from).collect(),
            weave,
            project,
        })
    }

    fn undo_weaving(&self, originals: &[&PathBuf]) -> Result<()> {
        let folder = self.unwoven.with_file_name("");
        copy_folder(&self.woven.with_file_name(""), &folder)?;
        for copy in assemblies_in(&folder)? {
            let namesakes = originals.iter().filter(|original| original.file_name() == copy.file_name());
            let Some(woven) = Facts::read(&copy).ok().filter(Facts::is_woven) else { continue };
            let is_original =
                |path: &&&PathBuf| Facts::read(path).is_ok_and(|it| !it.is_woven() && it.is_same_build_as(&woven));
            // A package that its author wove is the same on both sides.
            let Some(original) = namesakes.clone().find(is_original) else { continue };
            for extension in [copy.extension().unwrap_or_default(), OsStr::new("pdb")] {
                let (from, to) = (original.with_extension(extension), copy.with_extension(extension));
                if from.is_file() && to.is_file() {
                    fs::copy(&from, &to).with_context(|| format!("{}: cannot copy", from.display()))?;
                }
            }
        }
        Ok(())
    }
}

impl Weave {
    /// From the arguments that the build gave its own step.
    fn read(project: &Path, arguments: &Path) -> Result<Self> {
        let mut named = std::ffi::OsString::from("@");
        named.push(arguments);
        let words = response_file::expand([Default::default(), named].into_iter())?;
        let args = compile::Args::try_parse_from(words.into_iter().skip(2))?;
        if !digest::matches(&args.unwoven, &args.output) {
            let name = project.display();
            terminal::warning(format_args!(
                "{name}: its build changes the assembly after weaving, and only the woven side has that change"
            ));
        }
        Ok(Self { options: args.weave.to_options(), input: args.unwoven })
    }
}
