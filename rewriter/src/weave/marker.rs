//! What the marker says of a weave, and whether an earlier weave is the one that is asked for now.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::il::{Op, RawBody};
use crate::model::{Module, Program};
use crate::pe::{EditRecord, Marker};
use crate::{Options, TailPolicy};

pub(super) const TOOL_VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) fn new(original_mvid: [u8; 16], options: &Options) -> Marker {
    Marker { tool_version: TOOL_VERSION.to_owned(), options: canonical(options), original_mvid, ..Marker::default() }
}

/// Adds what the passes did to `module`.
pub(super) fn record(marker: Marker, module: &Module, edits: Vec<EditRecord>) -> Result<Marker> {
    let calls = module.edits.par_iter().map(|(&row, body)| {
        let (mut placements, mut origins) = (body.placements.iter(), Vec::new());
        RawBody::parse(&body.bytes)?.scan(|_, op, _| {
            let origin = placements.next().and_then(|placement| placement.origin);
            if op.is_call() || op == Op::Jmp {
                origins.push(origin.map(|origin| (origin.method, origin.offset).into()));
            }
        })?;
        Ok((row, origins))
    });
    let edits = edits.into_iter().map(EditRecord::with_pass_name).collect();
    Ok(Marker { edits, calls: Some(calls.collect::<Result<_>>()?), ..marker })
}

/// Fails unless weaving the original now would give what `module` holds.
pub(super) fn require_current(found: &Marker, module: Module, options: &Options) -> Result<()> {
    if found.tool_version != TOOL_VERSION {
        return Err(stale(&format!("by ilweave {}", found.tool_version.escape_debug())));
    }
    if found.options != canonical(options) {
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

pub(super) fn stale(how: &str) -> Error {
    Error::refused(format!("already woven {how}; rebuild it, or start from the unwoven file"))
}

/// The options that decide the code, whatever their order. Paths are left out: the marker names what was found there.
fn canonical(options: &Options) -> String {
    let passes: Vec<&str> = options.passes.iter().map(|pass| pass.name()).collect();
    let mut words = vec![format!("--passes {}", if passes.is_empty() { "none".into() } else { passes.join(",") })];
    match options.tail_policy {
        TailPolicy::Default => {}
        TailPolicy::Strict => words.push("--tail-policy strict".to_owned()),
    }
    for (flag, values) in [("--trust", &options.trust), ("--exclude", &options.exclude)] {
        let quoted = |value: &String| format!("{flag} {}", serde_json::Value::from(value.as_str()));
        words.extend(values.iter().map(quoted).collect::<BTreeSet<_>>());
    }
    words.extend(options.runtime.iter().map(|runtime| format!("--runtime {runtime}")));
    words.extend(options.bisect_limit.map(|limit| format!("--bisect-limit {limit}")));
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_repeats_and_paths_do_not_count() {
        let plain = Options { exclude: vec!["A*".into(), "B".into()], passes: BTreeSet::new(), ..Options::default() };
        let reordered = Options {
            exclude: vec!["B".into(), "A*".into(), "B".into()],
            references: vec!["elsewhere".into()],
            list_decisions: true,
            ..plain.clone()
        };
        assert_eq!(canonical(&plain), r#"--passes none --exclude "A*" --exclude "B""#);
        assert_eq!(canonical(&reordered), canonical(&plain));
    }
}
