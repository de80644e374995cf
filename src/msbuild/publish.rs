//! The step in a publish, or in a build with `ILWeaveWholeBuild`: weaves copies of the application's F# assemblies together.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ilweave_rewriter::application::build::{self, Facts};
use ilweave_rewriter::{Options, Signing};

use super::signing::ProjectKeys;
use super::{digest, step};
use crate::terminal::{PLAIN, Page};
use crate::weave_args::WeaveArgs;
use crate::{files, unmatched};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Ends up holding the woven files and nothing else
    output: PathBuf,
    /// The assemblies and PDBs that would be published
    shipped: Vec<PathBuf>,
    #[command(flatten)]
    weave: WeaveArgs,
    #[command(flatten)]
    keys: ProjectKeys,
    /// Where a project's build keeps its unwoven assembly; the application's own comes first
    #[arg(long)]
    unwoven: Vec<PathBuf>,
    /// The name of an assembly to publish as it is
    #[arg(long)]
    keep: Vec<String>,
    /// The runtime verifies strong names
    #[arg(long)]
    checks_signatures: bool,
    #[arg(long)]
    verify: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<()> {
        let mut options = self.weave.to_options();
        let own = self.unwoven.first().and_then(|path| Facts::of_fsharp(path)).filter(Facts::is_fully_signed);
        if let (Signing::AsItIs, Some(key)) = (&options.signing, own.and_then(|own| self.keys.find(&own))) {
            options.signing = Signing::Key(key);
        }
        let cannot_write = || format!("{}: cannot write", self.output.display());
        fs::create_dir_all(&self.output).with_context(cannot_write)?;
        let stage = tempfile::tempdir_in(self.output.join("..")).with_context(cannot_write)?;

        let (mut page, mut application, mut is_key_used) = (Page::default(), Vec::new(), false);
        for shipped in self.shipped.iter().filter(|path| path.extension().is_none_or(|extension| extension != "pdb")) {
            let source = self.unwoven_of(shipped).unwrap_or(shipped);
            let Some(facts) = Facts::of_fsharp(source) else {
                application.push(shipped.clone());
                continue;
            };
            let has_key = matches!(&options.signing, Signing::Key(key) if facts.has_key(key));
            if let Some(reason) = self.reason_to_keep(shipped, &facts, has_key, &options) {
                let name = shipped.file_name().unwrap_or_default().display();
                page.line(PLAIN, format_args!("ilweave: {name}: left as it is, since {reason}"));
                application.push(shipped.clone());
            } else {
                is_key_used |= has_key;
                application.push(self.copy_with_symbols(shipped, source, stage.path())?);
            }
        }
        if !is_key_used {
            options.signing = Signing::Public;
        }
        build::check_reliances(&application)?;
        let names: Vec<String> = application.iter().map(|path| files::stem(path)).collect();
        let is_idle = |kept: &&String| !names.iter().any(|name| name.eq_ignore_ascii_case(kept));
        let idle = self.keep.iter().filter(is_idle);
        step::tell(
            &mut page,
            idle.map(|kept| unmatched::message("ILWeaveKeep", kept, "no assembly that ships", &names)),
        );
        let unwoven = self.shipped.iter().map(|path| self.unwoven_of(path).unwrap_or(path).clone());
        let originals: Vec<PathBuf> = unwoven.chain(options.references.clone()).collect();
        options.references.splice(..0, application);
        for report in build::rewrite_copies(stage.path(), &options)? {
            let original = originals.iter().find(|path| path.file_name() == report.input.file_name());
            if let Some(original) = original.filter(|_| self.verify) {
                step::verify(original, &report.input, &originals)?;
            }
            step::describe(&mut page, &report, self.verify);
        }
        mirror(stage.path(), &self.output).with_context(cannot_write)?;
        page.print()
    }

    fn unwoven_of(&self, shipped: &Path) -> Option<&PathBuf> {
        self.unwoven.iter().find(|path| path.file_name() == shipped.file_name() && digest::matches(path, shipped))
    }

    fn reason_to_keep(&self, shipped: &Path, facts: &Facts, has_key: bool, options: &Options) -> Option<&'static str> {
        let name = shipped.file_stem().unwrap_or_default();
        if self.keep.iter().any(|kept| name.eq_ignore_ascii_case(kept)) {
            Some("ILWeaveKeep names it, or its project has settings of its own")
        } else if facts.is_woven() {
            Some("it is woven already, and the unwoven file is not at hand")
        } else if facts.is_ready_to_run() && !options.drop_native_code {
            Some("it holds native code, and ILWeaveDropNativeCode is not set")
        } else if self.checks_signatures && facts.is_fully_signed() && !has_key && options.signing != Signing::Public {
            Some(".NET Framework checks its signature")
        } else {
            None
        }
    }

    /// Returns the copy of the assembly. Its PDB comes along only if one is published.
    fn copy_with_symbols(&self, shipped: &Path, source: &Path, stage: &Path) -> Result<PathBuf> {
        let copy = |file: &Path| {
            let target = stage.join(file.file_name().unwrap_or_default());
            // Unlike `fs::copy`, this leaves behind the permissions of a read-only package cache.
            let copied = fs::read(file).and_then(|bytes| fs::write(&target, bytes));
            copied.map(|()| target).with_context(|| format!("{}: cannot copy to {}", file.display(), stage.display()))
        };
        let name = shipped.with_extension("pdb");
        if let Some(symbols) = self.shipped.iter().find(|path| path.file_name() == name.file_name()) {
            copy(&if source == shipped { symbols.clone() } else { source.with_extension("pdb") })?;
        }
        copy(source)
    }
}

/// Gives `target` the files of `source`. Those that are the same keep their time, so later steps can skip their work.
fn mirror(source: &Path, target: &Path) -> io::Result<()> {
    for entry in fs::read_dir(target)? {
        let entry = entry?;
        if !source.join(entry.file_name()).exists() {
            fs::remove_file(entry.path())?;
        }
    }
    for entry in fs::read_dir(source)?.collect::<io::Result<Vec<_>>>()? {
        let destination = target.join(entry.file_name());
        if fs::read(&destination).ok() != Some(fs::read(entry.path())?) {
            fs::rename(entry.path(), destination)?;
        }
    }
    Ok(())
}
