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
//!
//! A call with `tail.` stays unless its method calls nothing else and takes the address of no variable: without its
//! last prefix a method starts unoptimised and may be inlined, which its other calls and its callers might not bear.

use rayon::prelude::*;

use super::is_hash_compare;
use crate::analysis::calls::Call;
use crate::analysis::flow::Flow;
use crate::error::Result;
use crate::il::{self, Instruction, Listing, Op, Splice};
use crate::metadata::{Table, Token};
use crate::model::{MethodId, MethodRef, ModuleId, Program, Type};
use crate::passes::context::Context;
use crate::passes::findings::{Finding, Site};
use crate::{Pass, Reason};

/// The positions of a call's prefix and of the call, and why it is changed or kept.
type Verdict = (usize, usize, Reason);

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let program = &*context.program;
    let specs = 0..program.main().metadata.rows(Table::MethodSpec).end;
    let equalities: Vec<bool> =
        specs.map(|row| row > 0 && is_equality_of_objects(program, Token::new(Table::MethodSpec, row))).collect();
    if !equalities.contains(&true) {
        return Ok(());
    }
    let is_equality = |call: &Call| {
        let row = call.token.row_in(Table::MethodSpec).filter(|_| call.op == Op::Call && !call.is_constrained);
        row.is_some_and(|row| equalities.get(row as usize) == Some(&true))
    };
    let graph = context.graph()?;
    let methods = graph.callers(is_equality);
    let plans: Vec<_> =
        methods.par_iter().map(|&method| judge(context, method, graph.calls(method), is_equality)).collect();

    for (method, plan) in methods.into_iter().zip(plans) {
        let Some((mut listing, verdicts)) = plan? else { continue };
        let mut splice = Splice::new();
        for (start, at, reason) in verdicts {
            let finding = Finding::new(reason, Site::Instruction(method, listing.instructions[start].origin));
            if !reason.is_change() {
                context.keep(Pass::FastPaths, finding);
            } else if context.begin_edit([(Pass::FastPaths, finding)]) {
                splice.replace(start, [Instruction::plain(Op::Ceq)]);
                (start + 1..=at).for_each(|rest| splice.remove(rest));
            }
        }
        if let Some(body) = context.program.raw_body(method)?.filter(|_| !splice.is_empty()) {
            splice.apply(&mut listing);
            let body = il::encode(&listing, body.max_stack, body.locals, body.init_locals);
            context.set_body(Pass::FastPaths, method, body);
        }
    }
    Ok(())
}

fn judge(
    context: &Context<'_>,
    method: MethodId,
    calls: &[Call],
    is_equality: impl Fn(&Call) -> bool,
) -> Result<Option<(Listing, Vec<Verdict>)>> {
    let program = &*context.program;
    let Some(listing) = program.listing(method)? else { return Ok(None) };
    let Ok(flow) = Flow::of_listing(program, ModuleId::MAIN, &listing) else { return Ok(None) };
    let verdict = |call: &Call| {
        let (at, start) = (call.at as usize, listing.start_of_prefixes(call.at as usize));
        let sources = [0, 1].map(|index| Some(&listing.instructions[flow.source(&listing, flow.operand(at, index)?)]));
        let reason = if sources.iter().flatten().any(|source| source.op == Op::Ldnull) {
            Reason::ComparedWithNull
        } else if sources.iter().all(|source| source.is_some_and(|source| is_type_of(program, source))) {
            Reason::ComparesTypes
        } else {
            return None;
        };
        let needs_no_prefix = || {
            calls
                .iter()
                .all(|other| other.at == call.at || is_type_of(program, &listing.instructions[other.at as usize]))
                && !listing.contains(Op::Ldloca)
                && !listing.contains(Op::Ldarga)
        };
        Some(if context.is_opted_out(method) {
            (start, at, Reason::OptedOut)
        } else if call.is_prefixed && !needs_no_prefix() {
            (start, at, Reason::PrefixShapesMethod)
        } else {
            (start, at, reason)
        })
    };
    let verdicts: Vec<_> = calls.iter().filter(|call| is_equality(call)).filter_map(verdict).collect();
    Ok((!verdicts.is_empty()).then_some((listing, verdicts)))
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
