//! Where entering the loop pays.
//!
//! The loop's frame holds what all the members need, and is set up on every entry. That is far less than a call through
//! the helper costs, but more than a jump, and many cycles usually end at once.

use super::cycle::{Cycle, Jump, Member, MemberId};
use crate::Reason;
use crate::analysis::conventions::{CallShape, Convention};
use crate::ir::Table;
use crate::model::Program;
use crate::reason::require;

pub(super) enum Entrance {
    /// Each member only calls the loop, whose frame is no larger than its own was.
    Always,
    /// The members keep their code. For each: the jumps that call the loop instead of the helper.
    AtSlowCalls(Table<MemberId, Vec<Jump>>),
}

pub(super) fn entrance(program: &Program, conventions: &[Convention], cycle: &Cycle) -> Result<Entrance, Reason> {
    if cycle.members.iter().all(|(_, member)| is_light(cycle, member)) {
        return Ok(Entrance::Always);
    }
    let shapes = cycle.members.map(|id| CallShape::of(program, &cycle.members[id].instance));
    let slow = cycle.members.map(|id| {
        let is_slow = |jump: &Jump| match (&shapes[id], &shapes[jump.callee]) {
            (Some(caller), Some(callee)) => {
                conventions.iter().filter(|it| it.uses_helper(caller, callee)).count() * 2 > conventions.len()
            }
            _ => false,
        };
        cycle.members[id].jumps.iter().copied().filter(is_slow).collect::<Vec<_>>()
    });
    let otherwise =
        if shapes.iter().all(|(_, it)| it.is_some()) { Reason::AlreadyAJump } else { Reason::LayoutUnknown };
    require(slow.iter().any(|(_, jumps)| !jumps.is_empty()), otherwise)?;
    Ok(Entrance::AtSlowCalls(slow))
}

/// It fills every seat, and has no call or handler that would have the loop save registers.
fn is_light(cycle: &Cycle, Member { function, jumps, seats, .. }: &Member) -> bool {
    let calls = function.all_insts().filter(|&it| function[it].method().is_some() || function[it].op.is_call()).count();
    seats.len() == cycle.seats.len() && function.regions.len() == 0 && calls == jumps.len()
}
