//! Lets identical statement sequences that end in `ret` share one copy.
//!
//! ```text
//! STATEMENTS; ret        br shared
//! ...                =>  ...
//! STATEMENTS; ret        shared: STATEMENTS; ret
//! ```
//!
//! A sequence is straight code that starts with an empty stack, is entered only at its start, and has at least four
//! instructions besides `nop` and `ret`. So it lies in no exception region, and a prefix, its call and their `ret` are
//! shared whole or not at all: a method may end up with fewer copies of a tail call, never with none. The last copy
//! stays, so each new branch goes forwards and none looks like a loop. What it leads to may end in such a branch too.
//!
//! The copy that stays keeps its source lines, and a stack trace shows those whichever path led there.

use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::context::Context;
use super::findings::{Finding, Site};
use crate::error::Result;
use crate::il::{self, EncodedBody, Instruction, Label, Listing, Op, Origin, Splice};
use crate::model::{MethodId, ModuleId, Program};
use crate::{Pass, Reason};

/// Less than this is no larger as machine code than the branch.
const MIN_SHARED: usize = 4;
const RET: u8 = 0x2a;

/// A sequence that is also found further on.
struct Repeat {
    range: Range<usize>,
    origin: Option<Origin>,
    shared: usize,
}

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let methods: Vec<MethodId> = context.program.all_methods(ModuleId::MAIN).collect();
    let search =
        |&method: &MethodId| Some(repeats_in(context.program, method).transpose()?.map(|found| (method, found)));
    let found: Vec<Result<_>> = methods.par_iter().filter_map(search).collect();

    let mut edits = Vec::new();
    for found in found {
        let (method, (listing, mut repeats)) = found?;
        repeats.retain(|repeat| {
            let site = Site::Instruction(method, repeat.origin);
            if context.is_opted_out(method) {
                context.keep(Pass::MergeReturns, Finding::new(Reason::OptedOut, site));
                return false;
            }
            let shared = Site::Instruction(method, listing.instructions[repeat.shared].origin);
            context.begin_edit([(Pass::MergeReturns, Finding::new(Reason::SharedReturn, site).with([shared]))])
        });
        edits.extend((!repeats.is_empty()).then_some((method, listing, repeats)));
    }
    let merge =
        |(method, listing, repeats): (_, _, Vec<_>)| (method, merged(context.program, method, listing, &repeats));
    for (method, body) in edits.into_par_iter().map(merge).collect::<Vec<_>>() {
        body?.into_iter().for_each(|body| context.set_body(Pass::MergeReturns, method, body));
    }
    Ok(())
}

fn merged(
    program: &Program,
    method: MethodId,
    mut listing: Listing,
    repeats: &[Repeat],
) -> Result<Option<EncodedBody>> {
    let mut splice = Splice::new();
    for Repeat { range, shared, .. } in repeats {
        splice.replace(range.start, [Instruction::branch(Op::Br, *shared as Label)]);
        range.clone().skip(1).for_each(|at| splice.remove(at));
    }
    splice.apply(&mut listing);
    Ok(program.raw_body(method)?.map(|body| il::encode(&listing, body.max_stack, body.locals, body.init_locals)))
}

/// Whether the same bytes come before two that could be `ret`. This spares decoding nearly every method.
fn may_repeat(code: &[u8]) -> bool {
    let mut endings: Vec<&[u8]> = code.windows(MIN_SHARED + 1).filter(|bytes| bytes[MIN_SHARED] == RET).collect();
    endings.sort_unstable();
    endings.windows(2).any(|pair| pair[0] == pair[1])
}

fn repeats_in(program: &Program, method: MethodId) -> Result<Option<(Listing, Vec<Repeat>)>> {
    if !program.raw_body(method)?.is_some_and(|body| may_repeat(body.code)) {
        return Ok(None);
    }
    let Some(listing) = program.listing(method)? else { return Ok(None) };
    let (labelled, results) = (listing.labelled(), usize::from(program.signature(method)?.returns_value()));
    // A trie of the endings seen so far, read backwards: an instruction and the place of what follows give its place.
    let mut seen = FxHashMap::default();
    let mut repeats = Vec::new();
    for end in (0..listing.instructions.len()).rev().filter(|&at| listing.op(at) == Some(Op::Ret)) {
        let (mut following, mut depth, mut length, mut longest) = (usize::MAX, results, 0, None);
        for at in (0..end).rev().take_while(|&at| !labelled[at + 1]) {
            let instruction = &listing.instructions[at];
            let (pops, pushes) =
                program.stack_effect(method.module, instruction).map_err(|error| program.blame(method, error))?;
            if !instruction.op.falls_through() || !instruction.targets().is_empty() || pushes > depth {
                break;
            }
            depth = depth - pushes + pops;
            length += usize::from(instruction.op != Op::Nop);
            following = *seen.entry((following, instruction.op, &instruction.operand)).or_insert(at);
            let starts_statement = |at: usize| depth == 0 && (at == 0 || !listing.instructions[at - 1].op.is_prefix());
            if following != at && length >= MIN_SHARED && starts_statement(at) && starts_statement(following) {
                longest = Some(Repeat { range: at..end + 1, origin: instruction.origin, shared: following });
            }
        }
        repeats.extend(longest);
    }
    repeats.reverse();
    drop(seen);
    Ok((!repeats.is_empty()).then_some((listing, repeats)))
}
