//! Finds the key that the compiler signed with.

use std::path::{Path, PathBuf};

use ilweave_rewriter::application::build::Facts;

/// The key files that a project's properties name. The compiler need not have used any of them.
#[derive(clap::Args)]
pub(super) struct ProjectKeys {
    #[arg(long)]
    project_key: Vec<PathBuf>,
}

impl ProjectKeys {
    /// A relative path in an `AssemblyKeyFile` attribute starts at the project's folder, where the steps run.
    pub(super) fn find(&self, assembly: &Facts) -> Option<PathBuf> {
        let mut candidates = self.project_key.iter().map(PathBuf::as_path).chain(assembly.key_file());
        candidates.find(|file| assembly.has_key(file)).map(Path::to_owned)
    }
}
