//! Checks that each dependency whose bodies a weave relied on is the one that ships.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::assembly::Assembly;
use super::folder::stem;
use crate::error::{Error, Result};
use crate::pe::Marker;

pub(super) fn check<'a>(woven: impl IntoIterator<Item = (&'a Path, &'a Marker)>, shipped: &[PathBuf]) -> Result<()> {
    let mut mvids = HashMap::new();
    for (path, marker) in woven {
        for reliance in &marker.relied_on {
            let name = reliance.name.escape_debug();
            let refuse = |found: &str| {
                let cause = format!(
                    "was optimised for one particular build of {name}, and may hold copies of its code, but {found}. \
                     Use the same {name} for both, or rebuild this assembly without {name} in ILWeaveTrust or --trust"
                );
                Err(Error::refused(cause).in_file(path))
            };
            let stem_wanted = reliance.name.to_lowercase();
            let mut files: Vec<_> = shipped.iter().filter(|file| stem(file) == stem_wanted).collect();
            // App.exe beside App.dll is a native launcher.
            if files.iter().any(|file| is_dll(file)) {
                files.retain(|file| is_dll(file));
            }
            if files.is_empty() {
                return refuse("the application does not ship it");
            }
            for file in files {
                if !mvids.contains_key(file) {
                    mvids.insert(file, Assembly::read(file)?.original_mvid);
                }
                if mvids[file] != reliance.mvid {
                    return refuse(&format!("the application ships another build, {}", file.display()));
                }
            }
        }
    }
    Ok(())
}

fn is_dll(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("dll"))
}
