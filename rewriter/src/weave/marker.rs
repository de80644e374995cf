//! What the marker says of a weave.

use std::collections::BTreeSet;

use rayon::prelude::*;

use crate::error::Result;
use crate::il::{Op, RawBody};
use crate::model::Module;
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

/// The options that decide the code, whatever their order. Paths are left out: the marker names what was found there.
pub(super) fn canonical(options: &Options) -> String {
    canonical_with(&Vec::from_iter(options.passes.iter().map(|pass| pass.name())), options)
}

pub(super) fn canonical_with(passes: &[&str], options: &Options) -> String {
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
    words.extend(options.profile.iter().map(|profile| format!("--profile {}", profile.digest())));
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
