//! `ilweave init`: writes the targets into a folder, and imports them from its Directory.Build.targets.

mod project_file;
mod search;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::TARGETS;
use crate::project;
use crate::terminal::{self, PLAIN, Page};
use project_file::ProjectFile;

const HOOK_NAME: &str = "Directory.Build.targets";
const NEW_HOOK: &str = include_str!("Directory.Build.targets.xml");
const TARGETS_NAME: &str = "ILWeave.targets";
const WHOLE_NAME: &str = "ILWeave.Application.targets";
const WHOLE: &str = include_str!("ILWeave.Application.targets.xml");
/// Words that every version of the targets holds.
const TARGETS_SIGN: &str = "`ilweave init` replaces it";

const EXAMPLES: &str = "\
Examples:
  ilweave init
  ilweave init src/
  ilweave init MyApp.sln --application
  ilweave init --undo";

/// Hook weaving into the MSBuild projects under a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A solution or a project, or its folder
    #[arg(default_value = ".", value_name = "DIR|PROJECT")]
    dir: PathBuf,
    /// Weave executables and test projects whole, FSharp.Core included, in every optimised build
    #[arg(long, conflicts_with = "undo")]
    application: bool,
    /// Take out what `init` put in
    #[arg(long)]
    undo: bool,
}

/// A file's content before and after. `None` is no file.
struct Change {
    path: PathBuf,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl Args {
    pub(super) fn run(mut self) -> Result<()> {
        if project::is_project(&self.dir) {
            ensure!(self.dir.is_file(), "{}: there is no such project or solution", self.dir.display());
            self.dir = self.dir.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new(".")).to_owned();
        }
        // Running it again, as after an upgrade, keeps the choice.
        self.application |= self.dir.join(WHOLE_NAME).exists();
        // Every file is read and judged before any is written.
        let folders = search::folders_to_hook(&self.dir)?;
        let hooks = folders.iter().map(|(folder, depth)| self.plan_hook(folder, *depth));
        let mut changes = hooks.collect::<Result<Vec<_>>>()?;
        // No import ever names a missing file.
        for (name, text) in self.application.then_some((WHOLE_NAME, WHOLE)).into_iter().chain([(TARGETS_NAME, TARGETS)])
        {
            changes.insert(if self.undo { changes.len() } else { 0 }, self.plan_targets(name, text)?);
        }
        changes.retain(|change| change.before != change.after);
        changes.iter().try_for_each(Change::require_writable)?;

        let mut page = Page::default();
        for change in &changes {
            let verb = change.apply().with_context(|| format!("{}: cannot write", change.path.display()))?;
            page.line(PLAIN, format_args!("{verb} {}", change.path.display()));
        }
        let outcome = match (self.undo, changes.is_empty()) {
            (false, false) if self.application => {
                "Optimised builds now weave each executable and test project whole. Try: dotnet build -c Release"
            }
            (false, false) => "Optimised builds of F# projects are now woven. Try: dotnet build -c Release",
            (false, true) => "Weaving is hooked in already.",
            (true, false) => "The next build is no longer woven.",
            (true, true) => "There is nothing to undo.",
        };
        page.line(PLAIN, outcome).print()?;
        if !self.undo && which::which("ilweave").is_err() && !is_local_tool(&self.dir) {
            terminal::warning(
                "builds will not find ilweave; install it as a dotnet tool, put it on PATH, or set ILWeavePath",
            );
        }
        Ok(())
    }

    fn plan_targets(&self, name: &str, wanted: &str) -> Result<Change> {
        let path = self.dir.join(name);
        let before = read(&path)?;
        let text = before.as_deref().map(project_file::as_ascii);
        let is_ours = text.as_ref().is_none_or(|text| text.contains(TARGETS_SIGN));
        ensure!(is_ours || self.undo, "{}: ilweave did not write this file; rename it", path.display());
        let after = if self.undo {
            before.clone().filter(|_| !is_ours)
        } else if text.is_some_and(|text| text.lines().eq(wanted.lines())) {
            before.clone()
        } else {
            Some(wanted.into())
        };
        Ok(Change { path, before, after })
    }

    /// `folder` is `depth` levels under the one that holds the targets.
    fn plan_hook(&self, folder: &Path, depth: usize) -> Result<Change> {
        let path = folder.join(HOOK_NAME);
        let before = read(&path)?;
        let (mut after, mut is_changed) = (before.clone().unwrap_or_else(|| NEW_HOOK.into()), false);
        // A project that has the package too, or a second hook, is woven once.
        let mut imports = vec![(TARGETS_NAME, "'$(ILWeaveImported)' != 'true'")];
        imports.extend(self.application.then_some((WHOLE_NAME, "'$(ILWeaveWholeBuild)' == ''")));
        if self.undo {
            imports.reverse();
        }
        for (name, condition) in imports {
            let import = format!("$(MSBuildThisFileDirectory){}{name}", "../".repeat(depth));
            let file =
                ProjectFile::parse(&after).with_context(|| format!("{}: is not an MSBuild file", path.display()))?;
            let is_hooked = file.imports(name) || (depth > 0 && file.imports_ancestor());
            let edited = if self.undo {
                file.without_import(&import)
            } else {
                (!is_hooked).then(|| file.with_import(&import, condition))
            };
            is_changed |= edited.is_some();
            after = edited.unwrap_or(after);
        }
        let is_as_created = project_file::as_ascii(&after).lines().eq(NEW_HOOK.lines());
        let after = if is_changed { Some(after).filter(|_| !is_as_created) } else { before.clone() };
        Ok(Change { path, before, after })
    }
}

impl Change {
    fn require_writable(&self) -> Result<()> {
        let is_read_only = self.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
        ensure!(!is_read_only, "{}: is read-only", self.path.display());
        Ok(())
    }

    /// Returns what was done, as a verb.
    fn apply(&self) -> io::Result<&'static str> {
        match (&self.before, &self.after) {
            (_, None) => fs::remove_file(&self.path).map(|()| "Removed"),
            (None, Some(bytes)) => fs::write(&self.path, bytes).map(|()| "Created"),
            (Some(_), Some(bytes)) => {
                // A link stays a link, and a full disk leaves the old content.
                let real = self.path.canonicalize()?;
                let mut staged = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
                staged.write_all(bytes)?;
                staged.as_file().set_permissions(real.metadata()?.permissions())?;
                staged.persist(real)?;
                Ok("Updated")
            }
        }
    }
}

fn is_local_tool(dir: &Path) -> bool {
    let lists_it = |manifest: PathBuf| fs::read_to_string(manifest).is_ok_and(|text| text.contains(r#""ilweave""#));
    let is_in = |folder: &Path| [".config", "."].iter().any(|it| lists_it(folder.join(it).join("dotnet-tools.json")));
    dir.canonicalize().is_ok_and(|dir| dir.ancestors().any(is_in))
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    const SIZE_LIMIT: u64 = 16 << 20;
    let cannot = || format!("{}: cannot read", path.display());
    let metadata = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => return Ok(None),
        metadata => metadata.with_context(cannot)?,
    };
    ensure!(metadata.is_file(), "{}: it is not a regular file", cannot());
    ensure!(metadata.len() <= SIZE_LIMIT, "{}: it is past the size limit of 16 MiB", cannot());
    fs::read(path).map(Some).with_context(cannot)
}
