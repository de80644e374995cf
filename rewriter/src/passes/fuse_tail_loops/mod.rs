//! Turns a cycle of `tail.` calls between known methods into one method with a loop.
//!
//! ```text
//! even(n): ..; tail. call odd; ret        even(n): ldarg n; ldc.i4 0; call Invoke; ret
//! odd(n):  ..; tail. call even; ret   =>  odd(n):  ldarg n; ldc.i4 1; call Invoke; ret
//!                                         Invoke(n, entry): ldarg entry; switch (EVEN, ODD); ldnull; throw
//!                                                           EVEN: ..; starg n; br ODD
//!                                                           ODD:  ..; starg n; br EVEN
//! ```
//!
//! The loop holds the whole cycle. Unless the members are as light as these, they keep their own code too, and enter the
//! loop only in place of a call through the runtime's helper: see [`cost`].
//!
//! **The loop** is the only method of a new static class. It is `NoInlining` and `AggressiveOptimization`, so it is
//! compiled as a method with `tail.` is. Its generic parameters are the first member's, those of the class and then
//! those of the method; every other member's are a permutation of them. Its parameters are *seats*, and then the number
//! of the member to start at. Each argument of a member, `this` included, has a seat of its type, which other members
//! may use too. A jump stores the callee's arguments, and clears whatever else of the caller's may hold a reference.
//!
//! **An entry** passes zero for each seat that its member has no use for. Its call has `tail.` if the rules refuse it
//! without.
//!
//! The JIT of .NET 9.0.4 crashes if a method starts with a loop on a state variable. So nothing branches to the
//! `switch`, and the `throw`, which never runs, keeps the JIT from folding it away.

mod cost;
mod cycle;
mod emit;
mod entries;
mod plan;

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::Pass;
use crate::analysis::components::Digraph;
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::model::MethodId;
use crate::rules::Book;
use cycle::Declined;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let graph = book.graph()?;
    let cycles = cycles(&graph);
    if cycles.is_empty() {
        return Ok(());
    }
    let judge = book.judge(&graph);
    let verdicts: Vec<_> = cycles.par_iter().map(|members| plan::plan(book, &graph, &judge, members)).collect();
    drop(judge);
    for (members, verdict) in cycles.iter().zip(verdicts) {
        match verdict {
            Err(Declined::Failed(error)) => return Err(error),
            Err(Declined::Because(reason)) => {
                entries::findings(members, reason).for_each(|finding| book.keep(Pass::FuseTailLoops, finding));
            }
            Ok(ruling) => _ = book.enact(ruling)?,
        }
    }
    Ok(())
}

/// The sets of two or more methods that reach each other by prefixed calls, each in the order of their rows.
fn cycles(graph: &CallGraph) -> Vec<Vec<MethodId>> {
    let callers = graph.callers(|call| cycle::direct_callee(call).is_some());
    let mut edges = Vec::new();
    for (&caller, node) in callers.iter().zip(0..) {
        let callees = graph.calls(caller).iter().filter_map(cycle::direct_callee);
        edges.extend(callees.filter_map(|callee| Some((node, callers.binary_search(&callee).ok()? as u32))));
    }
    let components = Digraph::new(callers.len(), &edges).components();
    let mut cycles = BTreeMap::<u32, Vec<MethodId>>::new();
    for (&caller, node) in callers.iter().zip(0..).filter(|&(_, node)| components.on_cycle(node)) {
        cycles.entry(components.root(node)).or_default().push(caller);
    }
    cycles.into_values().filter(|members| members.len() > 1).collect()
}
