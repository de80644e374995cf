//! Whether a cycle may be fused, whether that pays, and where the loop can go.

use super::cost;
use super::cycle::{Cycle, Declined};
use super::emit;
use super::entries::{self, Plan};
use crate::Reason;
use crate::analysis::graph::CallGraph;
use crate::ir::{Table, lift, lower};
use crate::model::{Code, MethodId, Program, Type, TypeId, Types};
use crate::reason::require;
use crate::rules::{Book, Judge, Ruling};

const MAX_INSTRUCTIONS: usize = 6000;
/// Every entry fills every seat.
const MAX_SEATS: usize = 40;

pub(super) fn plan(
    book: &Book<'_>,
    graph: &CallGraph,
    judge: &Judge<'_>,
    ids: &[MethodId],
) -> Result<Ruling, Declined> {
    let program = book.program();
    let (mut functions, mut instructions) = (Table::default(), 0);
    for &id in ids {
        require(!matches!(program.method_name(id), ".ctor" | ".cctor"), Reason::UnsupportedShape)?;
        let function = lift(program, id)?;
        instructions += function.size();
        require(instructions <= MAX_INSTRUCTIONS && function.arguments().len() <= MAX_SEATS, Reason::OverBudget)?;
        functions.push(function);
    }
    let cycle = Cycle::new(program, graph, ids, &functions)?;
    require(cycle.seats.len() <= MAX_SEATS, Reason::OverBudget)?;
    let entrance = cost::entrance(program, book.conventions(), &cycle)?;
    let code = lower(program, &emit::write_loop(program, &cycle, MAX_INSTRUCTIONS).ok_or(Reason::OverBudget)?)?;
    let host = host(program, &cycle, &code).ok_or(Reason::OutOfReach)?;
    let plan = Plan { cycle, code, entrance, host };
    Ok(match judge.rule_on(entries::edit(program, &plan, &functions, false)?) {
        Err(_) => judge.rule_on(entries::edit(program, &plan, &functions, true)?),
        approved => approved,
    })
}

/// A place from which all the code is within reach, and which every entry can reach. `Some(None)` is the top level.
fn host(program: &Program, cycle: &Cycle, code: &Code) -> Option<Option<TypeId>> {
    const MODULE_CLASS: u32 = 1;
    let owners = || cycle.members.iter().map(|(_, member)| program.owner(member.id));
    let encloses_all = |&outer: &TypeId| owners().all(|owner| program.self_and_enclosing(owner).any(|id| id == outer));
    let mut candidates: Vec<TypeId> = owners().flat_map(|owner| program.self_and_enclosing(owner)).collect();
    candidates.retain(|candidate| candidate.row != MODULE_CLASS);
    candidates.dedup();
    candidates.sort_by_cached_key(|candidate| !encloses_all(candidate));

    let constraints = || cycle.generic_parameters.iter().flat_map(|parameter| &parameter.constraints);
    let declared = || cycle.seats.iter().map(|(_, held)| held).chain([&cycle.result]).chain(constraints());
    let every_entry_names = |named: &Type| owners().all(|owner| program.can_name_type(Some(owner), named));
    let suits = |&host: &Option<TypeId>| {
        host.is_none_or(|host| every_entry_names(&Type::class(host, Types::default())))
            && declared().all(|named| program.can_name_type(host, named) && every_entry_names(named))
            && program.can_host(host, code)
    };
    candidates.into_iter().map(Some).chain([None]).find(suits)
}
