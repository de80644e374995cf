//! Turns a generic comparison of numbers, or an equality that can only be identity, into plain instructions.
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
//! each type, and the JIT folds the comparison of two. The operands may pass through variables. A call
//! names a type of number where generic code has been copied for that type.

use rayon::prelude::*;

use super::numbers::ORDERED;
use crate::analysis::calls::Call;
use crate::analysis::flow::Flow;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::comparison::{HASH_COMPARE, Relation};
use crate::il::{Instruction, Op, Splice};
use crate::metadata::{Table, Token};
use crate::model::{MethodId, ModuleId, Primitive, Program, Type};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

#[derive(Clone, Copy)]
enum Comparison {
    OfObjects,
    OfNumbers(Relation, Primitive),
}

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let program = book.program();
    let specs = 0..program.main().metadata.rows(Table::MethodSpec).end;
    let by_spec: Vec<Option<Comparison>> =
        specs.map(|row| (row > 0).then(|| comparison(program, Token::new(Table::MethodSpec, row)))?).collect();
    if by_spec.iter().all(Option::is_none) {
        return Ok(());
    }
    let called = |call: &Call| {
        let row = call.token.row_in(Table::MethodSpec).filter(|_| call.op == Op::Call && call.constraint.is_none());
        *by_spec.get(row? as usize)?
    };
    let graph = book.graph()?;
    let methods = graph.callers(|call| called(call).is_some());
    let edits: Vec<_> = methods.par_iter().map(|&id| edit(book.program(), id, graph.calls(id), called)).collect();
    book.propose(edits.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?)
}

fn edit(
    program: &Program,
    method: MethodId,
    calls: &[Call],
    called: impl Fn(&Call) -> Option<Comparison>,
) -> Result<Option<Edit>> {
    let Some(listing) = program.listing(method)? else { return Ok(None) };
    let Ok(flow) = Flow::of_listing(program, ModuleId::MAIN, &listing) else { return Ok(None) };
    let (mut splice, mut findings) = (Splice::new(), Vec::new());
    for (call, comparison) in calls.iter().filter_map(|call| Some(call).zip(called(call))) {
        let (at, start) = (call.at as usize, listing.start_of_prefixes(call.at as usize));
        let sources = [0, 1].map(|index| Some(&listing.instructions[flow.source(&listing, flow.operand(at, index)?)]));
        let identity = || vec![Instruction::plain(Op::Ceq)];
        let (reason, test) = match comparison {
            Comparison::OfNumbers(relation, number) => (Reason::ComparesNumbers, relation.test(number)),
            _ if sources.iter().flatten().any(|source| source.op == Op::Ldnull) => {
                (Reason::ComparedWithNull, identity())
            }
            _ if sources.iter().all(|source| source.is_some_and(|source| is_type_of(program, source))) => {
                (Reason::ComparesTypes, identity())
            }
            _ => continue,
        };
        findings.push(Finding::new(reason, Site::Instruction(method, listing.instructions[start].origin)));
        splice.replace(start, test);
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

fn comparison(program: &Program, spec: Token) -> Option<Comparison> {
    let name = program.member_name(ModuleId::MAIN, spec);
    let relation = Relation::named(name);
    let is_equality = relation == Some(Relation::Equal) || name == "GenericEqualityERIntrinsic";
    let method = (is_equality || relation.is_some()).then(|| program.resolve_method(ModuleId::MAIN, spec).ok())??;
    let is_of_core = HASH_COMPARE.is(program, &method.owner) && method.signature.argument_count() == 2;
    match method.arguments.first().filter(|_| is_of_core)? {
        &Type::Primitive(number) if ORDERED.contains(&number) => Some(Comparison::OfNumbers(relation?, number)),
        other => (is_equality && other.is_reference() == Some(true)).then_some(Comparison::OfObjects),
    }
}
