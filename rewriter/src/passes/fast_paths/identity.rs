//! Turns a generic equality that can only be identity into `ceq`.
//!
//! ```text
//! x = null, x = None                        typeof<A> = typeof<B>
//!
//! ldnull                   ldnull           ldtoken A; call GetTypeFromHandle
//! call Equality<C>   =>    ceq              ldtoken B; call GetTypeFromHandle
//!                                           call Equality<Type>    =>    ceq
//! ```
//!
//! F# equality settles null before it asks an object, so `Equals` never sees it. The runtime has one `Type` object for
//! each type, and the JIT folds the comparison of two. The operands may pass through variables.

use rayon::prelude::*;

use super::is_hash_compare;
use crate::analysis::calls::Call;
use crate::analysis::flow::Flow;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Instruction, Op, Splice};
use crate::metadata::{Table, Token};
use crate::model::{MethodId, MethodRef, ModuleId, Program, Type};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let program = book.program();
    let specs = 0..program.main().metadata.rows(Table::MethodSpec).end;
    let equalities: Vec<bool> =
        specs.map(|row| row > 0 && is_equality_of_objects(program, Token::new(Table::MethodSpec, row))).collect();
    if !equalities.contains(&true) {
        return Ok(());
    }
    let is_equality = |call: &Call| {
        let row = call.token.row_in(Table::MethodSpec).filter(|_| call.op == Op::Call && call.constraint.is_none());
        row.is_some_and(|row| equalities.get(row as usize) == Some(&true))
    };
    let graph = book.graph()?;
    let methods = graph.callers(is_equality);
    let edits: Vec<_> = methods.par_iter().map(|&id| edit(book.program(), id, graph.calls(id), is_equality)).collect();
    book.propose(edits.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?)
}

fn edit(
    program: &Program,
    method: MethodId,
    calls: &[Call],
    is_equality: impl Fn(&Call) -> bool,
) -> Result<Option<Edit>> {
    let Some(listing) = program.listing(method)? else { return Ok(None) };
    let Ok(flow) = Flow::of_listing(program, ModuleId::MAIN, &listing) else { return Ok(None) };
    let (mut splice, mut findings) = (Splice::new(), Vec::new());
    for call in calls.iter().filter(|call| is_equality(call)) {
        let (at, start) = (call.at as usize, listing.start_of_prefixes(call.at as usize));
        let sources = [0, 1].map(|index| Some(&listing.instructions[flow.source(&listing, flow.operand(at, index)?)]));
        let reason = if sources.iter().flatten().any(|source| source.op == Op::Ldnull) {
            Reason::ComparedWithNull
        } else if sources.iter().all(|source| source.is_some_and(|source| is_type_of(program, source))) {
            Reason::ComparesTypes
        } else {
            continue;
        };
        findings.push(Finding::new(reason, Site::Instruction(method, listing.instructions[start].origin)));
        splice.replace(start, [Instruction::plain(Op::Ceq)]);
        (start + 1..=at).for_each(|rest| splice.remove(rest));
    }
    let Some(mut code) = (if splice.is_empty() { None } else { program.code(method)? }) else { return Ok(None) };
    splice.apply(&mut code);
    Ok(Some(Edit::of_method(Pass::FastPaths, method, code, findings)))
}

fn is_type_of(program: &Program, instruction: &Instruction<Token>) -> bool {
    let Some(&token) = instruction.reference().filter(|_| instruction.op == Op::Call) else { return false };
    let is_type = |owner| program.is_in_base_library(owner) && program.is_named(owner, "System", &["Type"]);
    program.member_name(ModuleId::MAIN, token) == "GetTypeFromHandle"
        && program.resolve_method(ModuleId::MAIN, token).is_ok_and(|callee| callee.owner.name().is_some_and(is_type))
}

fn is_equality_of_objects(program: &Program, spec: Token) -> bool {
    let is_of_objects = |method: &MethodRef| {
        method.owner.name().is_some_and(|owner| is_hash_compare(program, owner))
            && method.signature.argument_count() == 2
            && method.arguments.first().and_then(Type::is_reference) == Some(true)
    };
    matches!(program.member_name(ModuleId::MAIN, spec), "GenericEqualityIntrinsic" | "GenericEqualityERIntrinsic")
        && program.resolve_method(ModuleId::MAIN, spec).is_ok_and(|method| is_of_objects(method))
}
