//! Whether each tail cycle of the original still runs in bounded stack.
//!
//! A call that was a tail call on a cycle may leave a frame behind only if it is on no cycle any more. So the check
//! finds the calls that were demoted, counts them as tail calls, and looks for a cycle through each in the rewrite.

mod demoted;
mod dispatch;
mod graph;
mod guards;
mod producers;
mod receivers;
mod rehearsal;
mod targets;

use super::Check;
use super::builds::Builds;
use super::facts::is_closure_class;
use crate::error::Result;
use crate::model::{MethodId, Program};
use demoted::{Demotion, Suspect};
use dispatch::Hierarchy;
use graph::{Certainty, Graph};
use guards::Guards;
use targets::Targets;

pub(super) fn check(builds: &Builds, check: &mut Check) -> Result<()> {
    let relied_on = builds.lineage.marker.as_ref().map(|marker| marker.relied_on.as_slice());
    let old = Graph::new(&Targets::new(&Hierarchy::new(&builds.before), relied_on), |_| true, &[]);
    let guards = Guards::new(builds);
    let suspects = builds.for_each_method(|id| demoted::suspects(builds, &old, &guards, id));
    if suspects.is_empty() {
        return Ok(());
    }
    let calls = |suspect: &Suspect| suspect.calls.iter().map(|&at| (suspect.method, at)).collect::<Vec<_>>();
    let counted: Vec<(MethodId, usize)> = suspects.iter().flat_map(calls).collect();
    let existed =
        |id| builds.old_method(id).is_some_and(|old| !is_closure_class(&builds.before, builds.before.owner(old)));
    let new = Graph::new(&Targets::new(&Hierarchy::new(&builds.after), relied_on), existed, &counted);

    let mut undecided = Vec::new();
    for suspect in &suspects {
        let on_cycle = |certainty| {
            let calls = suspect.calls.iter().copied().filter(|&at| new.is_on_cycle(suspect.method, at, certainty));
            Some(calls.collect::<Vec<_>>()).filter(|calls| calls.len() > suspect.excused)
        };
        if let Some(calls) = on_cycle(Certainty::Sure) {
            check.failures.extend(calls.into_iter().map(|at| describe(&builds.after, &new, suspect, at)));
        } else if on_cycle(Certainty::Possible).is_some() {
            undecided.push(builds.after.il_name(suspect.method));
        }
    }
    undecided.dedup();
    let what =
        "whether these lost a tail call that they need depends on assemblies that were not found (see --reference)";
    check.note_places(what, &undecided);
    Ok(())
}

fn describe(program: &Program, graph: &Graph, suspect: &Suspect, at: usize) -> String {
    let listing = program.listing(suspect.method).ok().flatten();
    let offset = listing.and_then(|listing| listing.instructions[at].origin).map_or(0, |origin| origin.offset);
    let what = match suspect.demotion {
        Demotion::Unprefixed => "the call has no tail. prefix",
        Demotion::Displaced => "the call is no longer a tail call",
        Demotion::Unguarded => "the call is an ordinary one, and no stack budget that runs out guards it",
        Demotion::Unoptimised => "the call is a jump only while its method has a tail. prefix",
    };
    let (name, route) = (program.il_name(suspect.method), graph.show_cycle(program, suspect.method, at));
    format!("{name} at IL_{offset:04x}: {what}, so the stack grows with each turn of the cycle {route}")
}
