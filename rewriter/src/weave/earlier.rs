//! Whether an assembly was woven before, and whether that weave is the one that is asked for now.

use super::marker::{TOOL_VERSION, canonical, canonical_with};
use super::stamp;
use crate::error::{Error, Result};
use crate::model::{Module, Program};
use crate::pe::Marker;
use crate::{Options, Outcome, Pass, Report};

/// The release that wrote marker format 1, and its passes in their order.
const FIRST_VERSION: &str = "0.1.0";
const FIRST_PASSES: [&str; 9] = [
    "lift-closures",
    "specialize",
    "fast-paths",
    "fuse-tail-loops",
    "strip-tail",
    "expand-invoke",
    "guard-tail-calls",
    "native-int",
    "merge-returns",
];

pub(super) enum Earlier {
    Marked(Marker),
    /// Another tool has rewritten the file since, and dropped the marker.
    Unmarked,
}

impl Earlier {
    pub fn find(module: &Module) -> Result<Option<Self>> {
        let unmarked = || stamp::has_woven_code(&module.metadata).then_some(Self::Unmarked);
        Ok(module.image.marker()?.map(Self::Marked).or_else(unmarked))
    }

    /// Completes the report, or fails if the file was woven otherwise than is asked.
    pub fn confirm(self, module: Module, options: &Options, mut report: Report) -> Result<Report> {
        match self {
            Self::Marked(found) => {
                require_current(&found, module, options)?;
                report.relied_on = found.relied_on;
            }
            Self::Unmarked => match stamp::tells_of(&module.metadata, &canonical(options)) {
                Some(true) => {}
                Some(false) => return Err(stale("with other options")),
                None => report.warnings.push(
                    "holds woven code that another tool has rewritten or merged in, and stays as it is; \
                     weave either before that tool or after it"
                        .to_owned(),
                ),
            },
        }
        Ok(Report { outcome: Outcome::AlreadyWoven, ..report })
    }
}

fn require_current(found: &Marker, module: Module, options: &Options) -> Result<()> {
    let is_first_release = found.calls.is_none() && found.tool_version == FIRST_VERSION;
    if found.tool_version != TOOL_VERSION && !is_first_release {
        return Err(stale(&format!("by ilweave {}", found.tool_version.escape_debug())));
    }
    let asked = is_first_release.then(|| as_first_release(options)).flatten().unwrap_or_else(|| canonical(options));
    if found.options != asked {
        return Err(stale(&format!("with other options ({})", found.options.replace(char::is_control, " "))));
    }
    if found.relied_on.is_empty() {
        return Ok(());
    }
    let program = Program::open(module, options)?;
    for reliance in &found.relied_on {
        if program.original_mvid_of(&reliance.name)?.is_some_and(|mvid| mvid != reliance.mvid) {
            return Err(stale(&format!("against a build of {} that has since changed", reliance.name.escape_debug())));
        }
    }
    Ok(())
}

/// What the same command line meant to the first release. `None` if it picks among the passes that came later.
fn as_first_release(options: &Options) -> Option<String> {
    let later = || Pass::ALL.iter().filter(|pass| !FIRST_PASSES.contains(&pass.name()));
    let is_asked = |pass: &Pass| options.passes.contains(pass);
    let is_unpicked =
        !later().any(is_asked) || later().all(is_asked) || later().all(|pass| is_asked(pass) == pass.is_default());
    let passes = FIRST_PASSES.into_iter().filter(|name| options.passes.iter().any(|pass| pass.name() == *name));
    is_unpicked.then(|| canonical_with(&Vec::from_iter(passes), options))
}

pub(super) fn stale(how: &str) -> Error {
    Error::refused(format!("already woven {how}; rebuild it, or start from the unwoven file"))
}
