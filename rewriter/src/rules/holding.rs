//! What a waiting frame may keep alive.
//!
//! An unoptimised frame holds its arguments, locals and temporaries until it returns. If one is the head of a lazy
//! list that a callee walks, a walk in constant memory runs out of it. Nothing here looks for such a walk: a frame
//! may newly hold only what its type shows cannot grow.

use rustc_hash::FxHashSet;

use super::draft::{Draft, Member};
use super::routine::{Routine, Site};
use crate::Reason;
use crate::analysis::flow::Flow;
use crate::analysis::traits::Trait;
use crate::il::{Op, Origin};
use crate::model::{FieldRef, Type};
use crate::reason::require;

/// Even optimised, a frame holds what is inside structs, variables whose address is taken, and `this` in generic code.
pub(super) fn check_optimised_wait(draft: &Draft<'_>, member: &Member<'_>, site: usize) -> Result<(), Reason> {
    if !draft.leads_to(member, site, Trait::RunsLong) {
        return Ok(());
    }
    let now = &member.now;
    let is_struct = |held: &Type| held.name().is_some() && held.is_reference() != Some(true);
    let is_shared = now.method.signature.has_this && !now.method.owner.arguments().is_empty();
    let structs = held_types(now).filter(is_struct);
    let addressed = now.addresses().filter_map(|at| now.variable_type(at));
    let mut held = structs.chain(addressed).chain(is_shared.then(|| now.method.owner.clone()));
    require(!held.any(|held| can_grow(draft, &held)), Reason::WalksArgument)
}

/// Whether the method could keep a growing chain alive if it started unoptimised.
pub(super) fn could_leak(draft: &Draft<'_>, member: &Member<'_>) -> bool {
    draft.has(member, Trait::RunsLong) && held_types(&member.now).any(|held| can_grow(draft, &held))
}

fn can_grow(draft: &Draft<'_>, held: &Type) -> bool {
    draft.growth.can_grow(draft.program, held)
}

fn is_fixed(draft: &Draft<'_>, field: &FieldRef) -> bool {
    field.definition.is_some_and(|id| draft.growth.is_fixed(draft.program, id))
}

fn held_types<'a>(routine: &'a Routine<'_>) -> impl Iterator<Item = Type> + 'a {
    let results = routine.sites.iter().filter(|site| !site.is_last && !site.is_cold).filter_map(Site::result);
    let others = (0..routine.code.instructions.len()).filter_map(|at| loaded_type(routine, at));
    routine.method.argument_types().into_iter().chain(routine.code.locals.iter().cloned()).chain(results).chain(others)
}

/// The JIT gives such a value a slot if a call runs while it is on the stack.
fn loaded_type(routine: &Routine<'_>, at: usize) -> Option<Type> {
    let instruction = &routine.code.instructions[at];
    match instruction.op {
        Op::Ldfld | Op::Ldsfld => instruction.field().map(|field| field.field_type()),
        Op::Box | Op::Newarr | Op::Ldobj => instruction.named_type().cloned(),
        _ => None,
    }
}

/// For a method that starts unoptimised, as it did: it may hold nothing that can grow which it did not hold before.
pub(super) fn check_nothing_new(draft: &Draft<'_>, member: &Member<'_>) -> Result<(), Reason> {
    let now = &member.now;
    let Some(own) = member.past.own.as_ref().filter(|_| draft.has(member, Trait::RunsLong)) else { return Ok(()) };
    // Each level of a recursion would keep what it made, however large.
    let recurs = draft.waits_in_known_recursion(member);
    let is_risky = |held: &Type| can_grow(draft, held) || (recurs && held.is_reference() == Some(true));
    let (Some(flow), Some(old_flow)) = (now.flow(), own.flow()) else { return Err(Reason::UnsupportedShape) };

    let mut sites = now.sites.iter().zip(&member.forebears).filter(|(site, _)| !site.is_last && !site.is_cold);
    let is_new_result = |site: &Site| {
        let is_stored = flow.consumers(site.at).any(|(at, _)| matches!(now.code.op(at), Some(Op::Stloc | Op::Starg)));
        site.result().is_some_and(|result| is_risky(&result)) && (site.op != Op::Newobj || is_stored)
    };
    require(!sites.any(|(site, old)| !old.iter().any(|old| old.is_own) && is_new_result(site)), Reason::WalksArgument)?;

    let held_before: FxHashSet<_> =
        stored_loads(draft, own, old_flow, true).map(|(_, load)| identity(own, load)).collect();
    let mut loads = stored_loads(draft, now, flow, false);
    let is_new = |(store, load)| {
        !held_before.contains(&identity(now, load)) && now.variable_type(store).is_some_and(|held| is_risky(&held))
    };
    require(!loads.any(is_new), Reason::WalksArgument)
}

/// Code of another assembly has no origins.
fn identity(routine: &Routine<'_>, at: usize) -> Result<Origin, Op> {
    let instruction = &routine.code.instructions[at];
    instruction.origin.ok_or(instruction.op)
}

/// The stores of what was read from a place that can change, each with that read. What a variable or a fixed field gave
/// is held anyway.
fn stored_loads<'a>(
    draft: &'a Draft<'_>,
    routine: &'a Routine<'_>,
    flow: &'a Flow,
    counts_captures: bool,
) -> impl Iterator<Item = (usize, usize)> + 'a {
    let code = &routine.code;
    let keeps = move |op| matches!(op, Op::Stloc | Op::Starg) || (counts_captures && op == Op::Newobj);
    let stores = (0..code.instructions.len()).filter(move |&at| keeps(code.instructions[at].op));
    let read_by = move |mut value: usize| loop {
        let instruction = &code.instructions[value];
        match instruction.op {
            Op::Dup | Op::Isinst | Op::Castclass | Op::UnboxAny => {}
            Op::Ldfld if instruction.field().is_some_and(|field| is_fixed(draft, field)) => {}
            Op::Ldfld | Op::Ldelem | Op::LdelemRef | Op::LdindRef | Op::Ldobj => return Some(value),
            Op::Ldsfld => return instruction.field().filter(|field| !is_fixed(draft, field)).map(|_| value),
            _ => return None,
        }
        value = flow.operand(value, 0).filter(|&earlier| earlier < value)?;
    };
    stores.flat_map(move |store| flow.operands(store).flatten().filter_map(read_by).map(move |load| (store, load)))
}
