//! What `verify`, `diff` and `bench` compare: two assemblies, two folders, or the two builds of a project.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ilweave_rewriter::application::build::Facts;

use crate::files::{assemblies_in, is_dll, stem};
use crate::project::{self, Built, Kind, listed};
use crate::run::{Builds, HostArgs, runtime_config};

#[derive(clap::Args)]
pub(crate) struct SubjectArgs {
    /// A project or solution, which is built unwoven and woven; or the assembly or folder as it was
    #[arg(value_name = "PROJECT|BEFORE")]
    pub(crate) before: PathBuf,
    /// The assembly or folder to compare with it
    after: Option<PathBuf>,
    /// The target framework to build, if the project has several
    #[arg(long, value_name = "TFM", conflicts_with = "after")]
    framework: Option<String>,
}

/// Two builds of one assembly.
pub(crate) struct Pair {
    pub(crate) name: String,
    pub(crate) before: PathBuf,
    pub(crate) after: PathBuf,
    pub(crate) references: Vec<PathBuf>,
}

pub(crate) enum Subject {
    Files([PathBuf; 2]),
    Folders([PathBuf; 2]),
    Project(Built),
}

impl SubjectArgs {
    pub(crate) fn open(&self, host: &HostArgs) -> Result<Subject> {
        let (before, name) = (&self.before, self.before.display());
        let Some(after) = &self.after else {
            let project = project::find(before)?;
            let project = project.with_context(|| {
                format!("{name}: is no project or solution; name one, or give a second build to compare this with")
            })?;
            return Ok(Subject::Project(Built::new(&project, self.framework.as_deref(), host.dotnet()?)?));
        };
        let both = [before.clone(), after.clone()];
        ensure!(
            !both.iter().any(|it| project::is_project(it)),
            "give a project alone; the program's arguments follow --"
        );
        Ok(if before.is_dir() && after.is_dir() { Subject::Folders(both) } else { Subject::Files(both) })
    }
}

impl Subject {
    /// What to call the two sides.
    pub(crate) fn sides(&self) -> [PathBuf; 2] {
        match self {
            Self::Files(both) | Self::Folders(both) => both.clone(),
            Self::Project(built) => {
                ["unwoven", "woven"].map(|side| format!("{} ({side})", built.project.display()).into())
            }
        }
    }

    /// What to call the files of a pair. Those of a project are gone when the command ends.
    pub(crate) fn paths_of(&self, pair: &Pair) -> [PathBuf; 2] {
        match self {
            Self::Project(_) => ["unwoven", "woven"].map(|side| Path::new(side).join(&pair.name)),
            _ => [pair.before.clone(), pair.after.clone()],
        }
    }

    pub(crate) fn is_one_assembly(&self) -> bool {
        matches!(self, Self::Files(_))
    }

    /// The assemblies that are on both sides, and differ. Two files are given whether they differ or not.
    pub(crate) fn pairs(&self, references: &[PathBuf]) -> Result<Vec<Pair>> {
        let built = match self {
            Self::Files([before, after]) => return Ok(vec![Pair::new(before, after, references)]),
            Self::Folders([before, after]) => return differing(before, after, references),
            Self::Project(built) => built,
        };
        let (mut pairs, mut seen) = (Vec::new(), BTreeSet::new());
        for output in &built.outputs {
            let folder = output.woven.with_file_name("");
            // A library's folder lacks its packages.
            let known = built
                .outputs
                .iter()
                .filter(|it| it.woven.file_name() == output.woven.file_name())
                .filter_map(|it| it.weave.as_ref());
            let is_elsewhere = |path: &&PathBuf| !folder.join(path.file_name().unwrap_or_default()).exists();
            let elsewhere = known.take(1).flat_map(|weave| &weave.options.references).filter(is_elsewhere);
            let references: Vec<PathBuf> = references.iter().chain(elsewhere).cloned().collect();
            for mut pair in differing(&output.unwoven.with_file_name(""), &folder, &references)? {
                if seen.insert(fs::read(&pair.after)?) {
                    if pairs.iter().any(|other: &Pair| other.name == pair.name) {
                        pair.name = format!("{} (in {}, {})", pair.name, stem(&output.project), output.framework);
                    }
                    pairs.push(pair);
                }
            }
        }
        pairs.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(pairs)
    }

    /// The assemblies that only one of two folders has.
    pub(crate) fn unpaired(&self) -> Result<Vec<PathBuf>> {
        let Self::Folders([before, after]) = self else { return Ok(Vec::new()) };
        let lacks = |folder: &Path, path: &Path| !folder.join(path.file_name().unwrap_or_default()).exists();
        let only = |own: &Path, other: &Path| {
            anyhow::Ok(Vec::from_iter(assemblies_in(own)?.into_iter().filter(|it| lacks(other, it))))
        };
        Ok([only(before, after)?, only(after, before)?].concat())
    }

    /// The program that is run.
    pub(crate) fn program(&self, host: &HostArgs) -> Result<Builds> {
        let candidates: Vec<(PathBuf, [PathBuf; 2])> = match self {
            Self::Files([before, after]) => return host.stage(before, after),
            Self::Folders([before, after]) => {
                let is_program =
                    |path: &PathBuf| runtime_config(path).is_some() && stem(path) != "testhost" && is_dll(path);
                let named =
                    |path: PathBuf| (path.clone(), [path.clone(), after.join(path.file_name().unwrap_or_default())]);
                assemblies_in(before)?.into_iter().filter(is_program).map(named).collect()
            }
            Self::Project(built) => {
                let programs = built.outputs.iter().filter(|it| it.kind == Kind::Executable || host.app.is_some());
                let is_named = |path: &Path| path.file_name() == built.project.file_name();
                let is_chosen = host.app.is_none() && programs.clone().any(|it| is_named(&it.project));
                let programs = programs.filter(|it| !is_chosen || is_named(&it.project));
                programs.map(|it| (it.project.clone(), [it.unwoven.clone(), it.woven.clone()])).collect()
            }
        };
        let is_wanted = |app: &Path, path: &Path| stem(app) == stem(path) || app.as_os_str() == &*stem(path);
        let wanted = |it: &&(PathBuf, [PathBuf; 2])| {
            host.app.as_ref().is_none_or(|app| is_wanted(app, &it.0) || is_wanted(app, &it.1[0]))
        };
        let (name, all) = (self.origin().display(), listed(candidates.iter().map(|it| &it.0)));
        match (&candidates.iter().filter(wanted).collect::<Vec<_>>()[..], &host.app) {
            ([(_, [before, after])], _) => Builds::whole([before, after], [before, after], self.sides()),
            ([], Some(app)) => bail!("{name}: has no program called {}; it has {all}", app.display()),
            ([], None) => bail!("{name}: has no executable to run; name a project that is one"),
            _ => bail!("{name}: has several executables ({all}); choose one with --app"),
        }
    }

    /// Where the methods of one assembly can be compiled.
    pub(crate) fn hosts_of(&self, pair: &Pair, host: &HostArgs) -> Result<Builds> {
        if self.is_one_assembly() {
            return host.stage(&pair.before, &pair.after);
        }
        let programs = assemblies_in(&pair.before.with_file_name(""))?;
        let entry = programs.iter().find(|it| runtime_config(it).is_some() && is_dll(it)).unwrap_or(&pair.before);
        let entries = [entry, &pair.after.with_file_name(entry.file_name().unwrap_or_default())];
        Builds::whole(
            [&pair.before, &pair.after],
            entries.map(|it| it.as_path()),
            [0, 1].map(|_| pair.name.clone().into()),
        )
    }

    /// As the user named it.
    fn origin(&self) -> &Path {
        match self {
            Self::Files([before, _]) | Self::Folders([before, _]) => before,
            Self::Project(built) => &built.project,
        }
    }
}

impl Pair {
    fn new(before: &Path, after: &Path, references: &[PathBuf]) -> Self {
        let name = after.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, before: before.to_owned(), after: after.to_owned(), references: references.to_vec() }
    }

    pub(crate) fn is_identical(&self) -> bool {
        fs::read(&self.before).is_ok_and(|before| fs::read(&self.after).is_ok_and(|after| before == after))
    }

    /// Whether BEFORE was woven from AFTER.
    pub(crate) fn is_reversed(&self) -> bool {
        let both = Facts::read(&self.before).ok().zip(Facts::read(&self.after).ok());
        both.is_some_and(|(before, after)| before.is_woven() && !after.is_woven() && before.is_same_build_as(&after))
    }
}

pub(crate) fn differing(before: &Path, after: &Path, references: &[PathBuf]) -> Result<Vec<Pair>> {
    let pair = |path: PathBuf| Pair::new(&path, &after.join(path.file_name().unwrap_or_default()), references);
    let is_of_interest = |pair: &Pair| pair.after.is_file() && !pair.is_identical() && !is_native(&pair.before);
    Ok(assemblies_in(before)?.into_iter().map(pair).filter(is_of_interest).collect())
}

fn is_native(path: &Path) -> bool {
    Facts::read(path).is_err_and(|error| error.kind() == ilweave_rewriter::ErrorKind::Refused)
}
