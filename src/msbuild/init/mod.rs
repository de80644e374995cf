//! `ilweave init`: writes the targets into a folder, and imports them from its Directory.Build.targets.

mod project_file;
mod search;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::terminal::{self, PLAIN, Page};
use project_file::ProjectFile;

const HOOK_NAME: &str = "Directory.Build.targets";
const NEW_HOOK: &str = include_str!("Directory.Build.targets.xml");
const TARGETS_NAME: &str = "ILWeave.targets";
const TARGETS: &str = include_str!("../../../msbuild/ILWeave.targets");
/// Words that every version of the targets holds.
const TARGETS_SIGN: &str = "`ilweave init` replaces it";

const EXAMPLES: &str = "\
Examples:
  ilweave init
  ilweave init src/
  ilweave init --undo";

/// Hook weaving into the MSBuild projects under a folder
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The folder of a solution or a project
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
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
    pub(super) fn run(self) -> Result<()> {
        // Every file is read and judged before any is written.
        let folders = search::folders_to_hook(&self.dir)?;
        let hooks = folders.iter().map(|(folder, depth)| self.plan_hook(folder, *depth));
        let mut changes = hooks.collect::<Result<Vec<_>>>()?;
        // No import ever names a missing file.
        changes.insert(if self.undo { changes.len() } else { 0 }, self.plan_targets()?);
        changes.retain(|change| change.before != change.after);
        changes.iter().try_for_each(Change::require_writable)?;

        let mut page = Page::default();
        for change in &changes {
            let verb = change.apply().with_context(|| format!("{}: cannot write", change.path.display()))?;
            page.line(PLAIN, format_args!("{verb} {}", change.path.display()));
        }
        let outcome = match (self.undo, changes.is_empty()) {
            (false, false) => "Optimised builds of F# projects are now woven. Try: dotnet build -c Release",
            (false, true) => "Weaving is hooked in already.",
            (true, false) => "The next build is no longer woven.",
            (true, true) => "There is nothing to undo.",
        };
        page.line(PLAIN, outcome).print()?;
        if !self.undo && which::which("ilweave").is_err() {
            terminal::warning("builds look for ilweave on PATH, where it is not; add it, or set ILWeavePath");
        }
        Ok(())
    }

    fn plan_targets(&self) -> Result<Change> {
        let path = self.dir.join(TARGETS_NAME);
        let before = read(&path)?;
        let text = before.as_deref().map(project_file::as_ascii);
        let is_ours = text.as_ref().is_none_or(|text| text.contains(TARGETS_SIGN));
        ensure!(is_ours || self.undo, "{}: ilweave did not write this file; rename it", path.display());
        let after = if self.undo {
            before.clone().filter(|_| !is_ours)
        } else if text.is_some_and(|text| text.lines().eq(TARGETS.lines())) {
            before.clone()
        } else {
            Some(TARGETS.into())
        };
        Ok(Change { path, before, after })
    }

    /// `folder` is `depth` levels under the one that holds the targets.
    fn plan_hook(&self, folder: &Path, depth: usize) -> Result<Change> {
        let path = folder.join(HOOK_NAME);
        let before = read(&path)?;
        let import = format!("$(MSBuildThisFileDirectory){}{TARGETS_NAME}", "../".repeat(depth));
        let file = ProjectFile::parse(before.as_deref().unwrap_or(NEW_HOOK.as_bytes()))
            .with_context(|| format!("{}: is not an MSBuild file", path.display()))?;
        let after = if self.undo {
            let is_as_created = |rest: &Vec<u8>| project_file::as_ascii(rest).lines().eq(NEW_HOOK.lines());
            file.without_import(&import).map_or(before.clone(), |rest| Some(rest).filter(|rest| !is_as_created(rest)))
        } else if file.imports(TARGETS_NAME) || (depth > 0 && file.imports_ancestor()) {
            before.clone()
        } else {
            Some(file.with_import(&import))
        };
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
