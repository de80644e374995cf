//! Sorts the uses of an object that its fields cannot serve by what can be done about each.

use std::collections::BTreeSet;

use super::state::{Dissolver, Terms};
use crate::analysis::escape::{Node, Usage, Web};
use crate::analysis::objects::Shape;
use crate::analysis::world::DEPTH;
use crate::fsharp::functions::function_call;
use crate::il::Op;
use crate::ir::{Function, Graph, Inst};

#[derive(Default)]
pub(super) struct Exits {
    /// Objects that hold it, and may go too.
    pub holders: Vec<Inst>,
    /// Calls to inline.
    pub calls: Vec<Inst>,
    /// Operands that a twin of the callee could take as fields.
    pub spreads: Vec<(Inst, usize)>,
    /// Returns from a function that returns fields.
    pub returns: Vec<Inst>,
    pub escapes: Vec<Inst>,
}

impl Dissolver<'_> {
    /// Nothing can be done about the instructions in `shut`.
    pub(super) fn exits(&self, function: &Function, web: &Web, terms: Terms<'_>, shut: &BTreeSet<Inst>) -> Exits {
        let (world, mut exits) = (self.world, Exits::default());
        for (&(inst, operand), usage) in &web.uses {
            let data = &function[inst];
            let is_known_closure = || operand == 0 && world.closure(function, data.args[0]).is_some();
            let is_adapted =
                || data.callee().is_some_and(|it| function_call(world.program, it).is_some()) && is_known_closure();
            // A function of a tuple and more takes its arguments in steps, and the first step can then be read.
            let is_regrouped = || {
                let takes_fewer = |(_, arity): (_, usize)| arity < data.args.len() - 1;
                data.callee().is_some_and(|it| function_call(world.program, it).is_some())
                    && world.closure(function, data.args[0]).is_some_and(takes_fewer)
            };
            let is_twice_there = web.uses.range((inst, 0)..=(inst, usize::MAX)).count() > 1;
            let can_open = match usage {
                Usage::Returned if terms.packing.is_some() => {
                    exits.returns.push(inst);
                    continue;
                }
                Usage::Returned => false,
                Usage::Handed
                    if Shape::of(world.program, data).is_some() && !shut.contains(&inst) && !data.is_tail_call() =>
                {
                    exits.holders.push(inst);
                    continue;
                }
                Usage::Handed => {
                    is_adapted()
                        || is_regrouped()
                        || self.twins.is_called_by(function, inst)
                        || !world.keeps(function, inst, operand, DEPTH)
                }
                Usage::Applied(_) if is_known_closure() => true,
                _ if is_twice_there => false,
                _ => continue,
            };
            match can_open && !shut.contains(&inst) {
                true if !self.needs_twin(function, inst) => exits.calls.push(inst),
                true if !is_twice_there => exits.spreads.push((inst, operand)),
                _ => exits.escapes.push(inst),
            }
        }
        exits
    }
}

/// Whether nothing of the web is used after any of these, so that the object can be made there, once and for all.
/// Past `renewal` the web holds another object.
pub(super) fn are_last_uses(function: &Function, web: &Web, escapes: &[Inst], renewal: Option<Inst>) -> bool {
    let is_use = |inst: Inst| function[inst].args.iter().any(|&value| web.nodes.contains(&Node::Value(value)));
    let is_last = |&escape: &Inst| {
        let (mut seen, mut pending) = (function.per_block(false), vec![escape]);
        while let Some(inst) = pending.pop() {
            let following = function.successors(function.block_of(inst)).filter(|_| function[inst].is_terminator());
            let starts = following
                .filter(|&next| !std::mem::replace(&mut seen[next], true))
                .filter_map(|next| function.first_inst(next));
            for next in function.next_inst(inst).into_iter().chain(starts).filter(|&next| Some(next) != renewal) {
                if is_use(next) {
                    return false;
                }
                pending.push(next);
            }
        }
        // A handler may run next.
        function.region_of(function.block_of(escape)).is_none()
            && web.uses.range((escape, 0)..=(escape, usize::MAX)).count() == 1
    };
    escapes.iter().all(is_last)
}

pub(super) fn is_cold(function: &Function, inst: Inst) -> bool {
    function.terminator(function.block_of(inst)).is_some_and(|last| function[last].op == Op::Throw)
}

pub(super) fn has_loop(function: &Function) -> bool {
    let graph = Graph::of(function);
    graph.reverse_postorder().iter().any(|&block| graph.is_loop_header(block))
}

/// Whether making the object only at the escape makes it less often.
pub(super) fn pays(function: &Function, roots: &[Inst], escape: Inst) -> bool {
    let graph = Graph::of(function);
    let is_repeated = |&inst: &Inst| graph.is_in_loop(function, function.block_of(inst));
    let is_apart = roots.iter().all(|&root| !is_cold(function, root));
    (is_cold(function, escape) && is_apart) || (roots.iter().any(is_repeated) && !is_repeated(&escape))
}
