//! A `seq { }` finds its place again with a `switch` on a variable. Where every way to that `switch` says what the
//! variable holds, as with one `yield`, each goes straight to its case.

use std::collections::BTreeMap;

use crate::il::Op;
use crate::ir::{Block, Function, Inst, Slot};
use crate::model::Program;
use crate::transform::simplify::simplify;

pub(super) fn go_straight(program: &Program, function: &mut Function) {
    for block in function.blocks().collect::<Vec<_>>() {
        if function.is_placed(block) && lead_past(function, block).is_some() {
            simplify(program, function);
        }
    }
}

fn lead_past(function: &mut Function, block: Block) -> Option<()> {
    let switch = function.terminator(block).filter(|&it| function[it].op == Op::Switch)?;
    let [load, first_case, difference, _] = function.insts(block).collect::<Vec<_>>()[..] else { return None };
    let slot = function[load].slot().filter(|&it| function.slots[it].home.is_none() && !function.is_addressed(it))?;
    let values = [function.result(load)?, function.result(first_case)?, function.result(difference)?];
    let is_bare = function[difference].op == Op::Sub
        && function[difference].args[..] == values[..2]
        && function[switch].args[0] == values[2]
        && values.iter().all(|&it| function.uses(it).len() == 1)
        && function.parameters(block).is_empty();
    let (first_case, cases) = (function.integer(values[1]).filter(|_| is_bare)?, function[switch].targets.clone());
    let known = numbers_at_ends(function, slot);
    let case_of = |(from, index): (Inst, usize)| {
        let number = known.get(&function.block_of(from)).copied().flatten().filter(|_| is_level(function, from))?;
        Some((from, index, &cases[((number - first_case) as usize).min(cases.len() - 1)]))
    };
    is_level(function, switch).then_some(())?;
    for (from, index, case) in function.incoming(block).into_iter().map(case_of).collect::<Option<Vec<_>>>()? {
        function.edit(from, |data| data.targets[index] = case.clone());
    }
    Some(())
}

/// Whether the branch stays in its region, so that no handler runs on the way.
fn is_level(function: &Function, branch: Inst) -> bool {
    let region = function.region_of(function.block_of(branch));
    function[branch].targets.iter().all(|edge| function.region_of(edge.block) == region)
}

/// What the variable holds at the end of each block, if that is always the same.
fn numbers_at_ends(function: &Function, slot: Slot) -> BTreeMap<Block, Option<i64>> {
    let (mut known, mut pending) = (BTreeMap::new(), vec![(function.entry(), None)]);
    while let Some((block, at_start)) = pending.pop() {
        let stores =
            function.insts(block).filter(|&it| function[it].op == Op::Stloc && function[it].slot() == Some(slot));
        let stored = stores.last().map_or(at_start, |store| function.integer(function[store].args[0]));
        let at_end = stored.filter(|_| known.get(&block).is_none_or(|before| *before == stored));
        let Some(last) = function.terminator(block).filter(|_| known.insert(block, at_end) != Some(at_end)) else {
            continue;
        };
        for (index, edge) in function[last].targets.iter().enumerate() {
            let is_direct = if function[last].op == Op::Try { index == 0 } else { is_level(function, last) };
            pending.push((edge.block, at_end.filter(|_| is_direct)));
        }
    }
    known
}
