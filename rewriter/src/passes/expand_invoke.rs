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
//! The arguments are straight code, repeated rather than stored, so no new slot holds one. The result passes through a
//! slot of the JIT's, so one that could be walked must be returned or go to a variable anyway; and `fast` holds the
//! function, so a variable must hold that already. The frame grows a little, so it must not be one that waits during a
//! resolved recursion, and the strict policy allows none of this.

use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::context::Context;
use super::findings::{Finding, Site};
use crate::analysis::calls::{Call, Target};
use crate::analysis::flow::{Flow, in_loops, is_before_return};
use crate::analysis::functions::{FunctionCall, arity_of, function_call};
use crate::analysis::graph::CallGraph;
use crate::analysis::jumps::needs_jumps;
use crate::analysis::walks::may_be_walked;
use crate::error::Result;
use crate::il::{Label, Op, Operand, Splice};
use crate::metadata::flags::Access;
use crate::metadata::{Table, Token};
use crate::model::{Code, FieldId, Instr, MethodId, MethodRef, ModuleId, Program, Signature, Storage, Type, TypeName};
use crate::{Pass, Reason, TailPolicy};

/// The most instructions that are repeated at one site.
const MAX_REPEATED: usize = 24;
/// The most sites in one method: the JIT stops optimising a method that grows too large.
const MAX_SITES: usize = 32;

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let graph = context.graph()?;
    let program = &*context.program;
    let mut methods = graph.callers(|call| applied_arity(program, call).is_some());
    methods.retain(|&method| graph.facts(method).has_loop || graph.is_recursive(method));
    let Some(&first) = methods.first() else { return Ok(()) };
    let judge = Judge {
        context,
        graph: &graph,
        closure_classes: closure_classes(program, &graph, first),
        changing_fields: OnceLock::new(),
    };
    let plans: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    for (method, plan) in methods.into_iter().zip(plans) {
        let Some((mut code, verdicts)) = plan? else { continue };
        let mut splice = Splice::new();
        let own_locals = code.locals.len();
        for (at, verdict) in verdicts {
            let site = Site::Instruction(method, code.instructions[code.start_of_prefixes(at)].origin);
            match verdict {
                Err(reason) => context.keep(Pass::ExpandInvoke, Finding::new(reason, site)),
                Ok(expansion) => {
                    if context.begin_edit([(Pass::ExpandInvoke, Finding::new(Reason::RepeatedCall, site))]) {
                        let shared = code.locals[own_locals..].iter().position(|local| *local == expansion.closure);
                        let fast = match shared {
                            Some(index) => (own_locals + index) as u16,
                            None => code.add_local(expansion.closure.clone()),
                        };
                        splice.replace(expansion.arguments.start, expansion.write(&code, fast));
                    }
                }
            }
        }
        if !splice.is_empty() {
            splice.apply(&mut code);
            context.set_code(Pass::ExpandInvoke, method, &code, &[method])?;
        }
    }
    Ok(())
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
    context: &'a Context<'a>,
    graph: &'a CallGraph,
    closure_classes: Vec<(usize, TypeName)>,
    changing_fields: OnceLock<FxHashSet<FieldId>>,
}

impl Judge<'_> {
    fn method(&self, method: MethodId) -> Result<Option<(Code, Vec<Verdict>)>> {
        let program = &*self.context.program;
        let Some(listing) = program.listing(method)? else { return Ok(None) };
        let (is_recursive, in_loop) = (self.graph.is_recursive(method), in_loops(&listing));
        // A call that ends the method leaves the loop that it lies in.
        let is_repeated = |call: &&Call| is_recursive || (in_loop[call.at as usize] && !call.is_tail_edge);
        let calls = self.graph.calls(method).iter().filter(is_repeated);
        let sites: Vec<_> = calls.filter_map(|call| Some((call.at as usize, applied_arity(program, call)?))).collect();
        if sites.is_empty() {
            return Ok(None);
        }
        if let Some(reason) = self.objection(method) {
            // Only the origins of this code are read, so its operands need no resolving.
            let places = listing.instructions.iter().map(|old| Instr::plain(old.op).at(old.origin));
            return Ok(Some((Code::new(places.collect()), sites.iter().map(|&(at, _)| (at, Err(reason))).collect())));
        }

        let Some(code) = program.code(method)? else { return Ok(None) };
        let (flow, labelled) = (Flow::of_code(&code).ok(), code.labelled());
        let is_optimised_at_once = self.graph.is_optimised_at_once(program, method);
        let (mut taken_until, mut expanded) = (0, 0);
        let judge = |(call, arity)| {
            let arguments = argument_code(&code, &labelled, call, arity)?;
            let callee = code.instructions[call].method().ok_or(Reason::UnsupportedShape)?;
            let closure = self.closure_type(callee, arity)?;
            if arguments.start < taken_until {
                return Err(Reason::UnsupportedShape);
            }
            let is_held_anyway = || {
                let mut consumers = flow.iter().flat_map(|flow| flow.consumers(call));
                consumers.any(|(at, _)| matches!(code.op(at), Some(Op::Stloc | Op::Starg | Op::Ret)))
            };
            if !is_optimised_at_once && may_be_walked(program, &callee.instantiated().result) && !is_held_anyway() {
                return Err(Reason::WalksArgument);
            }
            let function = flow.as_ref().and_then(|flow| flow.operand(call, 0));
            if !is_optimised_at_once && !function.is_some_and(|producer| self.is_held_already(&code, producer)) {
                return Err(Reason::WalksArgument);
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

    /// Whether an unoptimised frame keeps this function alive anyway, and with it all that it has captured.
    fn is_held_already(&self, code: &Code, producer: usize) -> bool {
        let program = &*self.context.program;
        let is_variable = |at: usize| matches!(code.op(at), Some(Op::Ldarg | Op::Ldloc));
        let is_fixed = |field: FieldId| {
            let owner = program.field_owner(field);
            let is_closure = program
                .type_name(owner.module, program.base_token(owner))
                .is_ok_and(|base| arity_of(program, &base).is_some());
            is_closure
                || (field.is_in_main()
                    && program.field_flags(field).access() != Access::Public
                    && !self.changing_fields.get_or_init(|| changing_fields(program)).contains(&field))
        };
        let field = code.instructions[producer].field().filter(|_| code.op(producer) == Some(Op::Ldfld));
        is_variable(producer)
            || (producer > 0
                && is_variable(producer - 1)
                && field.and_then(|field| field.definition).is_some_and(is_fixed))
    }

    /// Why no site of the method may be written out.
    fn objection(&self, method: MethodId) -> Option<Reason> {
        if self.context.is_opted_out(method) {
            Some(Reason::OptedOut)
        } else if self.context.options.tail_policy == TailPolicy::Strict {
            Some(Reason::StrictPolicy)
        } else if needs_jumps(self.context.program, self.graph, method) {
            Some(Reason::MayBreakJump)
        } else {
            self.graph.waits_in_recursion(method).then_some(Reason::Recursive)
        }
    }

    fn closure_type(&self, invoke_fast: &MethodRef, arity: usize) -> Result<Type, Reason> {
        let (_, name) = self.closure_classes.iter().find(|class| class.0 == arity).ok_or(Reason::DependencyMissing)?;
        let arguments = invoke_fast.owner.arguments().iter().chain(&*invoke_fast.arguments).cloned().collect();
        let closure = Type::Named { name: name.clone(), storage: Storage::Class, arguments };
        if closure.arguments().len() == arity + 1 { Ok(closure) } else { Err(Reason::UnsupportedShape) }
    }
}

/// The fields of this assembly that a method other than their own class's constructor stores to, or takes the address of.
fn changing_fields(program: &Program) -> FxHashSet<FieldId> {
    let of_method = |method: MethodId| {
        let mut fields = Vec::new();
        let is_constructor = program.method_name(method) == ".ctor";
        let Ok(Some(body)) = program.raw_body(method) else { return fields };
        // The call graph has read every body already, so none is cut.
        _ = body.scan(|_, op, operand| {
            let (Op::Stfld | Op::Ldflda, Operand::Ref(token)) = (op, operand) else { return };
            if program.own_type_in(token).is_some_and(|class| !is_constructor || class != program.owner(method)) {
                fields.extend(program.resolve_field(ModuleId::MAIN, token).ok().and_then(|field| field.definition));
            }
        });
        fields
    };
    program.all_methods(ModuleId::MAIN).flat_map(of_method).collect()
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
