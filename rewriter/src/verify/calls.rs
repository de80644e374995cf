//! The calls of a method, and whether its frame waits for each.

use crate::il::{Listing, Op};
use crate::metadata::Token;
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodId, Program};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    /// It has `tail.`, or is a `jmp`: the caller's frame goes.
    Prefixed,
    /// Directly before `ret`, without the prefix: only optimised code may make it a jump.
    Last,
    /// The caller has more to do.
    Waiting,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Site {
    /// The index of the instruction.
    pub at: usize,
    pub op: Op,
    pub token: Token,
    pub position: Position,
}

pub(super) fn sites(listing: &Listing) -> impl Iterator<Item = Site> + '_ {
    let calls = listing.instructions.iter().enumerate().filter(|(_, it)| it.op.is_call() || it.op == Op::Jmp);
    calls.filter_map(|(at, instruction)| {
        let next = listing.instructions[at + 1..].iter().map(|next| next.op).find(|&op| op != Op::Nop);
        let position = match next {
            _ if instruction.op == Op::Jmp || listing.prefix(at, Op::Tail).is_some() => Position::Prefixed,
            Some(Op::Ret) => Position::Last,
            _ => Position::Waiting,
        };
        Some(Site { at, op: instruction.op, token: *instruction.reference()?, position })
    })
}

/// Whether the runtime optimises the method from its first call, as it does one that holds `tail.`.
pub(super) fn is_optimised_at_once(program: &Program, id: MethodId, listing: &Listing) -> bool {
    listing.contains(Op::Tail) || program.impl_flags(id).contains(ImplFlags::AGGRESSIVE_OPTIMIZATION)
}

/// `Type::method at IL_0012`
pub(super) fn show_place(program: &Program, id: MethodId, listing: &Listing, at: usize) -> String {
    let offset = listing.instructions[at].origin.map_or(0, |origin| origin.offset);
    format!("{} at IL_{offset:04x}", program.il_name(id))
}
