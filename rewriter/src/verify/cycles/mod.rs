//! Whether each tail cycle of the original still runs in bounded stack.
//!
//! A call that was a tail call on a cycle may leave a frame behind only if it is on no cycle any more. So the check
//! finds the calls that were demoted, counts them as tail calls, and looks for a cycle through each in the rewrite.

mod demoted;
mod dispatch;
mod entries;
mod graph;
mod guards;
mod producers;
mod receivers;
mod rehearsal;
mod targets;

use super::calls::show_place;
use super::facts::is_closure_class;
use super::provenance::Provenance;
use super::verdict::Check;
use crate::error::Result;
use crate::model::MethodId;
use demoted::{Demotion, Search, Suspect};
use dispatch::Hierarchy;
use entries::Heads;
use graph::{Certainty, Graph};
use guards::Guards;
use targets::Targets;

pub(super) fn check(provenance: &Provenance<'_>, check: &mut Check) -> Result<()> {
    let builds = provenance.builds;
    if provenance.traces.is_empty() {
        return Ok(());
    }
    let relied_on = builds.lineage.marker.as_ref().map(|marker| marker.relied_on.as_slice());
    let old_graph = &Graph::new(&Targets::new(&Hierarchy::new(&builds.before), relied_on), |_| true, &[]);
    let search = Search { provenance, old_graph, heads: &Heads::new(provenance), guards: &Guards::new(provenance) };
    let suspects = provenance.for_each_trace(|trace| search.suspects(trace));
    if suspects.is_empty() {
        return Ok(());
    }
    let counted: Vec<(MethodId, usize)> = suspects.iter().map(|suspect| (suspect.method, suspect.at)).collect();
    let existed =
        |id| builds.old_method(id).is_some_and(|old| !is_closure_class(&builds.before, builds.before.owner(old)));
    let new = Graph::new(&Targets::new(&Hierarchy::new(&builds.after), relied_on), existed, &counted);

    let mut undecided = Vec::new();
    for suspect in &suspects {
        if new.is_on_cycle(suspect.method, suspect.at, Certainty::Sure) {
            check.failures.push(describe(provenance, &new, suspect));
        } else if new.is_on_cycle(suspect.method, suspect.at, Certainty::Possible) {
            undecided.push(builds.after.il_name(suspect.method));
        }
    }
    undecided.dedup();
    let what =
        "whether these lost a tail call that they need depends on assemblies that were not found (see --reference)";
    check.note_places(what, &undecided);
    Ok(())
}

fn describe(provenance: &Provenance<'_>, graph: &Graph, suspect: &Suspect) -> String {
    let what = match suspect.demotion {
        Demotion::Unprefixed => "the call has no tail. prefix",
        Demotion::Displaced => "the call is no longer a tail call",
        Demotion::Unguarded => "the call is an ordinary one, and no stack budget that runs out guards it",
        Demotion::Unoptimised => "the call is a jump only while its method has a tail. prefix",
    };
    let (program, &Suspect { method, at, .. }) = (&provenance.builds.after, suspect);
    let place = show_place(program, method, &provenance.traces[&method].listing, at);
    format!("{place}: {what}, so the stack grows with each turn of the cycle {}", graph.show_cycle(program, method, at))
}
