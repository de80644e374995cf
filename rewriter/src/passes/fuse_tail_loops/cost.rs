//! Where entering the loop pays.
//!
//! The loop's frame holds what all the members need, and is set up on every entry. That is far less than a call through
//! the helper costs, but more than a jump, and many cycles usually end at once.

use super::cycle::{Cycle, Jump, Member};
use crate::Reason;
use crate::analysis::conventions::{CallShape, Convention};
use crate::model::Program;
use crate::reason::require;

pub(super) enum Entrance {
    /// Each member only calls the loop, whose frame is no larger than its own was.
    Always,
    /// The members keep their code. For each: the jumps that call the loop instead of the helper.
    AtSlowCalls(Vec<Vec<usize>>),
}

pub(super) fn entrance(program: &Program, conventions: &[Convention], cycle: &Cycle) -> Result<Entrance, Reason> {
    if cycle.members.iter().all(|member| is_light(cycle, member)) {
        return Ok(Entrance::Always);
    }
    let shapes: Vec<_> = cycle.members.iter().map(|member| CallShape::of(program, &member.instance)).collect();
    let slow_jumps = |(member, caller): (&Member, &Option<CallShape>)| {
        let is_slow = |jump: &Jump| match (caller, &shapes[jump.callee]) {
            (Some(caller), Some(callee)) => {
                conventions.iter().filter(|it| it.uses_helper(caller, callee)).count() * 2 > conventions.len()
            }
            _ => false,
        };
        (0..member.jumps.len()).filter(|&index| is_slow(&member.jumps[index])).collect()
    };
    let slow: Vec<Vec<usize>> = cycle.members.iter().zip(&shapes).map(slow_jumps).collect();
    let otherwise = if shapes.iter().all(Option::is_some) { Reason::AlreadyAJump } else { Reason::LayoutUnknown };
    require(slow.iter().any(|jumps| !jumps.is_empty()), otherwise)?;
    Ok(Entrance::AtSlowCalls(slow))
}

/// It fills every slot, and has no call or handler that would have the loop save registers.
fn is_light(cycle: &Cycle, member: &Member) -> bool {
    let calls = member.code.instructions.iter().filter(|it| it.method().is_some() || it.op.is_call()).count();
    member.slots.len() == cycle.slots.len() && member.code.regions.is_empty() && calls == member.jumps.len()
}
