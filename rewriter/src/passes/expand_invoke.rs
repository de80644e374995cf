//! Writes the usual case of `InvokeFast` out at call sites in loops and recursion, so that each is profiled by itself.
//!
//! ```text
//! FUNCTION               FUNCTION
//!                        dup; isinst FSharpFunc<A, B, R>; stloc fast
//!                        ldloc fast; brfalse slow
//!                        pop; ldloc fast
//!                        ARGUMENTS
//!                        callvirt FSharpFunc<A, B, R>::Invoke
//!                        br done
//! ARGUMENTS        =>    slow: ARGUMENTS
//! call InvokeFast        call InvokeFast
//!                        done:
//! ```
//!
//! One block is inserted and the old code stays whole, for every other closure and for null. `fast` is a new local of
//! the `OptimizedClosures.FSharpFunc` that takes all 2 to 5 arguments at once, which `InvokeFast` also tests for first.
//! Where the call is directly before `ret`, the block ends in `ret` instead of `br`, and its `callvirt` has `tail.` if
//! the old call has.
//!
//! The arguments are straight code, repeated rather than stored, so no new slot holds one.

use std::ops::Range;

use rayon::prelude::*;

use crate::analysis::calls::{Call, Target};
use crate::analysis::flow::{in_loops, is_before_return};
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::functions::{FunctionCall, arity_of, function_call};
use crate::il::{Label, Op, Splice};
use crate::metadata::{Table, Token};
use crate::model::{Code, Instr, MethodId, MethodRef, ModuleId, Program, Signature, Storage, Type, TypeName};
use crate::rules::{Book, Edit};
use crate::{Pass, Reason};

/// The most instructions that are repeated at one site.
const MAX_REPEATED: usize = 24;
/// The most sites in one method: the JIT stops optimising a method that grows too large.
const MAX_SITES: usize = 32;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let graph = book.graph()?;
    let program = book.program();
    let mut methods = graph.callers(|call| applied_arity(program, call).is_some());
    methods.retain(|&method| graph.facts(method).has_loop || graph.is_recursive(method));
    let Some(&first) = methods.first() else { return Ok(()) };
    let judge = Judge { book, graph: &graph, closure_classes: closure_classes(program, &graph, first) };
    let plans: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    let mut edits = Vec::new();
    for (method, plan) in methods.into_iter().zip(plans) {
        let Some((mut code, verdicts)) = plan? else { continue };
        let (mut splice, mut findings) = (Splice::new(), Vec::new());
        let own_locals = code.locals.len();
        for (at, verdict) in verdicts {
            let site = Site::Instruction(method, code.instructions[code.start_of_prefixes(at)].origin);
            match verdict {
                Err(reason) => book.keep(Pass::ExpandInvoke, Finding::new(reason, site)),
                Ok(expansion) => {
                    findings.push(Finding::new(Reason::RepeatedCall, site));
                    let shared = code.locals[own_locals..].iter().position(|local| *local == expansion.closure);
                    let fast = match shared {
                        Some(index) => (own_locals + index) as u16,
                        None => code.add_local(expansion.closure.clone()),
                    };
                    splice.replace(expansion.arguments.start, expansion.write(&code, fast));
                }
            }
        }
        if !splice.is_empty() {
            splice.apply(&mut code);
            edits.push(Edit::of_method(Pass::ExpandInvoke, method, code, findings));
        }
    }
    book.propose(edits)
}

/// How many arguments the function gets, if this is a call of `InvokeFast`.
fn applied_arity(program: &Program, call: &Call) -> Option<usize> {
    let is_open = call.op == Op::Call && matches!(call.target, Target::Unknown | Target::OneOf(_));
    if !is_open || program.member_name(ModuleId::MAIN, call.token) != "InvokeFast" {
        return None;
    }
    match function_call(program, program.resolve_uninstantiated(ModuleId::MAIN, call.token).ok()?)? {
        FunctionCall::InvokeFast(arity) => Some(arity),
        _ => None,
    }
}

/// The function classes with their arities: FSharp.Core's, or if that was not found, those that the module names.
fn closure_classes(program: &Program, graph: &CallGraph, caller: MethodId) -> Vec<(usize, TypeName)> {
    let call = graph.calls(caller).iter().find(|call| applied_arity(program, call).is_some());
    let core = call.and_then(|call| program.resolve_uninstantiated(ModuleId::MAIN, call.token).ok()?.owner.defined());
    let names: Vec<TypeName> = match core {
        Some(function) => program.types(function.module).map(TypeName::Defined).collect(),
        None => (program.main().metadata.rows(Table::TypeRef))
            .filter_map(|row| program.type_name(ModuleId::MAIN, Token::new(Table::TypeRef, row)).ok())
            .collect(),
    };
    names.into_iter().filter_map(|name| Some((arity_of(program, &name)?, name))).collect()
}

struct Expansion {
    /// The code between the function and the call with its prefix.
    arguments: Range<usize>,
    call: usize,
    closure: Type,
}

impl Expansion {
    /// The new block, then the instruction that it goes in front of.
    fn write(&self, code: &Code, fast: u16) -> Vec<Instr> {
        let arity = self.closure.arguments().len() as u32 - 1;
        let signature = Signature::of_static((0..arity).map(Type::TypeParameter).collect(), Type::TypeParameter(arity));
        let invoke = MethodRef::named(self.closure.clone(), "Invoke", Signature { has_this: true, ..signature });
        let origin = code.instructions[self.call].origin;

        let mut fast_path = vec![Instr::plain(Op::Pop), Instr::on_variable(Op::Ldloc, fast)];
        fast_path.extend_from_slice(&code.instructions[self.arguments.start..self.call]);
        fast_path.push(Instr::on_method(Op::Callvirt, invoke).at(origin));
        let returns = is_before_return(code, self.call);
        let exit = if returns { Instr::plain(Op::Ret) } else { Instr::branch(Op::Br, self.call as Label + 1) };
        fast_path.push(exit.at(origin));

        let mut block = vec![
            Instr::plain(Op::Dup),
            Instr::on_type(Op::Isinst, self.closure.clone()),
            Instr::on_variable(Op::Stloc, fast),
            Instr::on_variable(Op::Ldloc, fast),
        ];
        block.push(Instr::branch(Op::Brfalse, Splice::<Token>::inner(block.len() + 1 + fast_path.len())));
        block.extend(fast_path);
        block.push(code.instructions[self.arguments.start].clone());
        block
    }
}

/// With the position of the call.
type Verdict = (usize, Result<Expansion, Reason>);

struct Judge<'a> {
    book: &'a Book<'a>,
    graph: &'a CallGraph,
    closure_classes: Vec<(usize, TypeName)>,
}

impl Judge<'_> {
    fn method(&self, method: MethodId) -> Result<Option<(Code, Vec<Verdict>)>> {
        let program = self.book.program();
        let Some(listing) = program.listing(method)? else { return Ok(None) };
        let (is_recursive, in_loop) = (self.graph.is_recursive(method), in_loops(&listing));
        // A call that ends the method leaves the loop that it lies in.
        let is_repeated = |call: &&Call| is_recursive || (in_loop[call.at as usize] && !call.is_tail_edge);
        let calls = self.graph.calls(method).iter().filter(is_repeated);
        let sites: Vec<_> = calls.filter_map(|call| Some((call.at as usize, applied_arity(program, call)?))).collect();
        if sites.is_empty() {
            return Ok(None);
        }
        let Some(code) = program.code(method)? else { return Ok(None) };
        let labelled = code.labelled();
        let (mut taken_until, mut expanded) = (0, 0);
        let judge = |(call, arity)| {
            let arguments = argument_code(&code, &labelled, call, arity)?;
            let callee = code.instructions[call].method().ok_or(Reason::UnsupportedShape)?;
            let closure = self.closure_type(callee, arity)?;
            if arguments.start < taken_until {
                return Err(Reason::UnsupportedShape);
            }
            if expanded == MAX_SITES {
                return Err(Reason::OverBudget);
            }
            (taken_until, expanded) = (call + 1, expanded + 1);
            Ok(Expansion { arguments, call, closure })
        };
        let verdicts = sites.iter().map(|&(at, _)| at).zip(sites.iter().copied().map(judge)).collect();
        Ok(Some((code, verdicts)))
    }

    fn closure_type(&self, invoke_fast: &MethodRef, arity: usize) -> Result<Type, Reason> {
        let (_, name) = self.closure_classes.iter().find(|class| class.0 == arity).ok_or(Reason::DependencyMissing)?;
        let arguments = invoke_fast.owner.arguments().iter().chain(&*invoke_fast.arguments).cloned().collect();
        let closure = Type::Named { name: name.clone(), storage: Storage::Class, arguments };
        if closure.arguments().len() == arity + 1 { Ok(closure) } else { Err(Reason::UnsupportedShape) }
    }
}

/// The straight code that pushes the last `count` operands of a call, and touches nothing below them.
fn argument_code(code: &Code, labelled: &[bool], call: usize, count: usize) -> Result<Range<usize>, Reason> {
    let end = code.start_of_prefixes(call);
    if code.instructions[end..call].iter().any(|prefix| prefix.op != Op::Tail) {
        return Err(Reason::UnsupportedShape);
    }
    let (mut start, mut missing) = (end, count);
    while missing > 0 {
        let previous = start.checked_sub(1).filter(|_| !labelled[start]).map(|at| &code.instructions[at]);
        let straight = previous.filter(|previous| previous.op.falls_through() && previous.targets().is_empty());
        let (pops, pushes) = straight.ok_or(Reason::UnsupportedShape)?.stack_effect();
        missing = missing.checked_sub(pushes).ok_or(Reason::UnsupportedShape)? + pops;
        start -= 1;
        if end - start > MAX_REPEATED {
            return Err(Reason::OverBudget);
        }
    }
    Ok(code.start_of_prefixes(start)..end)
}
