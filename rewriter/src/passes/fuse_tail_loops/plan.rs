//! Whether a cycle may be fused, whether that pays, and where the loop can go.

use super::cost;
use super::cycle::{Cycle, Declined};
use super::emit;
use super::entries::{self, Plan};
use crate::Reason;
use crate::analysis::graph::CallGraph;
use crate::model::{Code, MethodId, Program, Type, TypeId, Types};
use crate::reason::require;
use crate::rules::{Book, Judge, Ruling};

const MAX_INSTRUCTIONS: usize = 6000;
/// Every entry fills every slot.
const MAX_SLOTS: usize = 40;

pub(super) fn plan(
    book: &Book<'_>,
    graph: &CallGraph,
    judge: &Judge<'_>,
    ids: &[MethodId],
) -> Result<Ruling, Declined> {
    let program = book.program();
    let (mut bodies, mut instructions) = (Vec::new(), 0);
    for &id in ids {
        let code = program.code(id)?.ok_or(Reason::UnsupportedShape)?;
        require(!matches!(program.method_name(id), ".ctor" | ".cctor"), Reason::UnsupportedShape)?;
        instructions += code.instructions.len();
        require(
            instructions <= MAX_INSTRUCTIONS && program.signature(id)?.argument_count() <= MAX_SLOTS,
            Reason::OverBudget,
        )?;
        bodies.push(code);
    }
    let cycle = Cycle::new(program, graph, ids, &bodies)?;
    require(cycle.slots.len() <= MAX_SLOTS, Reason::OverBudget)?;
    let entrance = cost::entrance(program, book.conventions(), &cycle)?;
    let code = emit::loop_code(program, &cycle, MAX_INSTRUCTIONS).ok_or(Reason::OverBudget)?;
    let host = host(program, &cycle, &code).ok_or(Reason::OutOfReach)?;
    let plan = Plan { cycle, code, entrance, host };
    Ok(match judge.rule_on(entries::edit(program, &plan, &bodies, false)?) {
        Err(_) => judge.rule_on(entries::edit(program, &plan, &bodies, true)?),
        approved => approved,
    })
}

/// A place from which all the code is within reach, and which every entry can reach. `Some(None)` is the top level.
fn host(program: &Program, cycle: &Cycle, code: &Code) -> Option<Option<TypeId>> {
    const MODULE_CLASS: u32 = 1;
    let owners = || cycle.members.iter().map(|member| program.owner(member.id));
    let encloses_all = |&outer: &TypeId| owners().all(|owner| program.self_and_enclosing(owner).any(|id| id == outer));
    let mut candidates: Vec<TypeId> = owners().flat_map(|owner| program.self_and_enclosing(owner)).collect();
    candidates.retain(|candidate| candidate.row != MODULE_CLASS);
    candidates.dedup();
    candidates.sort_by_cached_key(|candidate| !encloses_all(candidate));

    let constraints = || cycle.generic_parameters.iter().flat_map(|parameter| &parameter.constraints);
    let declared = || cycle.slots.iter().chain([&cycle.result]).chain(constraints());
    let every_entry_names = |named: &Type| owners().all(|owner| program.can_name_type(Some(owner), named));
    let suits = |&host: &Option<TypeId>| {
        host.is_none_or(|host| every_entry_names(&Type::class(host, Types::default())))
            && declared().all(|named| program.can_name_type(host, named) && every_entry_names(named))
            && program.can_host(host, code)
    };
    candidates.into_iter().map(Some).chain([None]).find(suits)
}
