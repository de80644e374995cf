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

use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Label, Op, Splice};
use crate::model::{Instr, MethodId, ModuleId, Program};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

/// Less than this is no larger as machine code than the branch.
const MIN_SHARED: usize = 4;
const RET: u8 = 0x2a;

/// A sequence that is also found further on.
struct Repeat {
    range: Range<usize>,
    shared: usize,
}

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let methods: Vec<MethodId> = book.program().all_methods(ModuleId::MAIN).collect();
    let edits = methods.par_iter().filter_map(|&method| merged(book.program(), method).transpose());
    book.propose(edits.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?)
}

fn merged(program: &Program, method: MethodId) -> Result<Option<Edit>> {
    let repeats = repeats_in(program, method)?;
    let Some(mut code) = (if repeats.is_empty() { None } else { program.code(method)? }) else { return Ok(None) };
    let (mut splice, mut findings) = (Splice::new(), Vec::new());
    for Repeat { range, shared } in repeats {
        let [site, shared_site] =
            [range.start, shared].map(|at| Site::Instruction(method, code.instructions[at].origin));
        findings.push(Finding::new(Reason::SharedReturn, site).with([shared_site]));
        splice.replace(range.start, [Instr::branch(Op::Br, shared as Label)]);
        range.skip(1).for_each(|at| splice.remove(at));
    }
    splice.apply(&mut code);
    Ok(Some(Edit::of_method(Pass::MergeReturns, method, code, findings)))
}

/// Whether the same bytes come before two that could be `ret`. This spares decoding nearly every method.
fn may_repeat(code: &[u8]) -> bool {
    let mut endings: Vec<&[u8]> = code.windows(MIN_SHARED + 1).filter(|bytes| bytes[MIN_SHARED] == RET).collect();
    endings.sort_unstable();
    endings.windows(2).any(|pair| pair[0] == pair[1])
}

fn repeats_in(program: &Program, method: MethodId) -> Result<Vec<Repeat>> {
    if !program.raw_body(method)?.is_some_and(|body| may_repeat(body.code)) {
        return Ok(Vec::new());
    }
    let Some(listing) = program.listing(method)? else { return Ok(Vec::new()) };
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
                longest = Some(Repeat { range: at..end + 1, shared: following });
            }
        }
        repeats.extend(longest);
    }
    repeats.reverse();
    Ok(repeats)
}
