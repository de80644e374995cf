//! Inlines the small wrappers that only their `tail.` keeps the JIT from inlining.
//!
//! ```text
//! ldloc stage            ldloc stage          Run:  ldarg.0
//! ARGUMENT               ARGUMENT                   ldfld step
//! callvirt Run     =>    stloc new                  ldarg.1
//!                        pop                        tail. callvirt Invoke
//!                        ldloc stage                ret
//!                        ldfld step
//!                        ldloc new
//!                        callvirt Invoke
//! ```
//!
//! A wrapper is at most 32 bytes of straight code with no locals, which ends in a prefixed call. Only a call of it
//! that has no prefix is replaced. The operands go, last first, to new locals; one that is a reference straight from a
//! variable is popped, and loaded again from there. The wrapper's code follows, without its `nop`s, `tail.` and `ret`,
//! on the source line of the call. The wrapper itself stays as it is.
//!
//! The caller's frame waited for the final callee before, and the wrapper's was gone by then, so the number of frames
//! is the same without the prefix. What remains to protect: the replaced call is on no tail cycle; the caller's frame,
//! which may grow, does not wait during a resolved recursion; and no new slot could hold the start of a walk,
//! unless the caller is optimised at once. Nothing is inlined where `analysis::jumps` forbids.
//! A `callvirt` keeps its null check because the wrapper must start by loading a field of `this`.

use std::collections::BTreeSet;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Context;
use super::findings::{Finding, Site};
use crate::analysis::calls::{Call, Target};
use crate::analysis::copying::{check_copyable, runs_initializer};
use crate::analysis::flow::{Flow, Variable};
use crate::analysis::graph::CallGraph;
use crate::analysis::jumps::compiled_with_jumps;
use crate::analysis::walks::may_be_walked;
use crate::error::Result;
use crate::il::{Op, RawBody, Splice};
use crate::metadata::flags::MethodFlags;
use crate::model::{Code, Instr, MethodId, Program, Type};
use crate::{Pass, Reason, TailPolicy};

const MAX_WRAPPER_BYTES: usize = 32;
/// The most calls replaced in one method: the JIT stops optimising a method with too many locals.
const MAX_SITES: usize = 16;

pub(super) fn run(context: &mut Context<'_>) -> Result<()> {
    let graph = context.graph()?;
    let wrappers = find_wrappers(context, &graph)?;
    if wrappers.is_empty() {
        return Ok(());
    }
    graph.prepare(context.program);
    let with_jumps = compiled_with_jumps(context.program, &graph);
    let judge = Judge { context, graph: &graph, wrappers: &wrappers, with_jumps };
    let methods = graph.callers(|call| judge.wrapper_of(call).is_some());
    let plans: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    let mut has_inlined = false;
    for (method, plan) in methods.into_iter().zip(plans) {
        let Plan { declined, accepted } = plan?;
        declined.into_iter().for_each(|finding| context.keep(Pass::StripTail, finding));
        let Some((mut code, inlinings)) = accepted else { continue };
        let (mut splice, mut origins) = (Splice::new(), BTreeSet::new());
        for inlining in inlinings {
            let site = Site::Instruction(method, code.instructions[inlining.at].origin);
            let finding = Finding::new(Reason::WrapperInlined, site).with([Site::Method(inlining.wrapper)]);
            if context.begin_edit([(Pass::StripTail, finding)]) {
                origins.insert(inlining.wrapper);
                splice.replace(inlining.at, inlining.write(&mut code));
            }
        }
        if !splice.is_empty() {
            splice.apply(&mut code);
            has_inlined = true;
            let origins: Vec<_> = [method].into_iter().chain(origins).collect();
            context.set_code(Pass::StripTail, method, &code, &origins)?;
        }
    }
    if has_inlined {
        context.rely_on(graph.modules_read());
    }
    Ok(())
}

struct Wrapper {
    /// Without `nop`, `tail.` and `ret`.
    code: Code,
    /// Why it may not be copied anywhere.
    objection: Option<Reason>,
}

fn find_wrappers(context: &Context<'_>, graph: &CallGraph) -> Result<FxHashMap<MethodId, Wrapper>> {
    let program = &*context.program;
    let examine = |id: MethodId| {
        let Some(mut code) = program.code(id)?.filter(is_wrapper) else { return Ok(None) };
        let objection = if context.is_opted_out(id) {
            Some(Reason::OptedOut)
        } else if runs_initializer(program, id) {
            Some(Reason::RunsTypeInitializer)
        } else if calls_base_method(program, &code) {
            Some(Reason::OutOfReach)
        } else {
            check_copyable(program, id, &code).err()
        };
        code.instructions.retain(|instruction| !matches!(instruction.op, Op::Nop | Op::Tail | Op::Ret));
        code.instructions.iter_mut().for_each(|instruction| instruction.origin = None);
        Ok(Some((id, Wrapper { code, objection })))
    };
    let is_small = |&id: &MethodId| {
        let is_small = |body: RawBody<'_>| body.code.len() <= MAX_WRAPPER_BYTES && body.locals.is_nil();
        graph.calls(id).last().is_some_and(|last| last.is_prefixed)
            && program.raw_body(id).is_ok_and(|body| body.is_some_and(is_small))
    };
    let called = graph.callees(is_replaceable);
    let found: Vec<Result<_>> = called.into_par_iter().filter(is_small).map(examine).collect();
    found.into_iter().filter_map(Result::transpose).collect()
}

fn is_replaceable(call: &Call) -> bool {
    matches!(call.op, Op::Call | Op::Callvirt) && !call.is_prefixed && matches!(call.target, Target::Method(_))
}

fn is_wrapper(code: &Code) -> bool {
    let [body @ .., prefix, _, last] = code.instructions.as_slice() else { return false };
    let is_plain = |instruction: &Instr| {
        instruction.op.falls_through()
            && instruction.targets().is_empty()
            && (instruction.variable().is_none() || instruction.op == Op::Ldarg)
    };
    (prefix.op, last.op) == (Op::Tail, Op::Ret) && code.regions.is_empty() && body.iter().all(is_plain)
}

/// Only a subclass may call a virtual method without dispatch.
fn calls_base_method(program: &Program, code: &Code) -> bool {
    let direct = code.instructions.iter().filter(|instruction| instruction.op == Op::Call).filter_map(Instr::method);
    direct
        .filter(|callee| callee.signature.has_this && callee.owner.is_reference() != Some(false))
        .any(|callee| callee.definition.is_none_or(|id| program.method_flags(id).contains(MethodFlags::VIRTUAL)))
}

/// Where the inlined code finds an argument.
enum Binding {
    /// The caller's `ldarg` or `ldloc` that pushed it.
    Reload(Instr),
    NewLocal(Type),
}

struct Inlining {
    at: usize,
    wrapper: MethodId,
    bindings: Vec<Binding>,
    /// With the call's type arguments filled in.
    body: Vec<Instr>,
}

impl Inlining {
    fn write(&self, caller: &mut Code) -> Vec<Instr> {
        let bind = |binding: &Binding| match binding {
            Binding::Reload(load) => (Instr::plain(Op::Pop), load.clone().at(None)),
            Binding::NewLocal(local_type) => {
                let local = caller.add_local(local_type.clone());
                (Instr::on_variable(Op::Stloc, local), Instr::on_variable(Op::Ldloc, local))
            }
        };
        let (stores, loads): (Vec<_>, Vec<_>) = self.bindings.iter().map(bind).unzip();
        let bound = |old: &Instr| old.variable().map_or(old, |index| &loads[usize::from(index)]).clone();
        stores.into_iter().rev().chain(self.body.iter().map(bound)).collect()
    }
}

struct Plan {
    declined: Vec<Finding>,
    accepted: Option<(Code, Vec<Inlining>)>,
}

struct Judge<'a> {
    context: &'a Context<'a>,
    graph: &'a CallGraph,
    wrappers: &'a FxHashMap<MethodId, Wrapper>,
    with_jumps: FxHashSet<MethodId>,
}

impl Judge<'_> {
    fn wrapper_of(&self, call: &Call) -> Option<(MethodId, &Wrapper)> {
        let &id = call.target.methods().first().filter(|_| is_replaceable(call))?;
        Some((id, self.wrappers.get(&id)?))
    }

    fn method(&self, method: MethodId) -> Result<Plan> {
        let program = &*self.context.program;
        let calls = self.graph.calls(method);
        let is_optimised_at_once = self.graph.is_optimised_at_once(program, method);
        let objection = self.objection(method);
        let listing = if self.context.options.list_decisions { program.listing(method)? } else { None };
        let (mut declined, mut inlinings, mut resolved) = (Vec::new(), Vec::new(), None);
        for (call, (id, wrapper)) in calls.iter().filter_map(|call| Some((call, self.wrapper_of(call)?))) {
            let at = call.at as usize;
            let mut reason = (objection.or(wrapper.objection))
                .or_else(|| self.graph.is_on_tail_cycle(program, method, call).then_some(Reason::OnTailCycle))
                .or((inlinings.len() == MAX_SITES).then_some(Reason::OverBudget));
            if reason.is_none() {
                if resolved.is_none() {
                    resolved = program.code(method)?.and_then(|code| Some((Flow::of_code(&code).ok()?, code)));
                }
                let Some((flow, code)) = &resolved else { continue };
                let caller = Caller { program, method, code, flow, is_optimised_at_once };
                reason = caller.inlining(at, id, wrapper).map(|inlining| inlinings.push(inlining)).err();
            }
            let site = Site::Instruction(method, listing.as_ref().and_then(|listing| listing.instructions[at].origin));
            declined.extend(reason.map(|reason| Finding::new(reason, site).with([Site::Method(id)])));
        }
        Ok(Plan { declined, accepted: resolved.filter(|_| !inlinings.is_empty()).map(|(_, code)| (code, inlinings)) })
    }

    /// Why nothing may be inlined into the method.
    fn objection(&self, method: MethodId) -> Option<Reason> {
        let is_strict = self.context.options.tail_policy == TailPolicy::Strict;
        if self.context.is_opted_out(method) {
            Some(Reason::OptedOut)
        } else if self.graph.waits_in_recursion(method) {
            Some(Reason::Recursive)
        } else if self.with_jumps.contains(&method) {
            Some(Reason::MayBreakJump)
        } else {
            (is_strict && self.graph.reaches_unknown(self.context.program, method)).then_some(Reason::StrictPolicy)
        }
    }
}

struct Caller<'a> {
    program: &'a Program,
    method: MethodId,
    code: &'a Code,
    flow: &'a Flow,
    /// Its slots let go of a value after its last use.
    is_optimised_at_once: bool,
}

impl Caller<'_> {
    fn inlining(&self, at: usize, id: MethodId, wrapper: &Wrapper) -> Result<Inlining, Reason> {
        let call = &self.code.instructions[at];
        let callee = call.method().filter(|_| self.code.start_of_prefixes(at) == at).ok_or(Reason::UnsupportedShape)?;
        let (body, parameters) = (wrapper.code.substitute(callee.generics()), callee.argument_types());
        let checks_null =
            matches!(&*body.instructions, [this, next, ..] if this.variable() == Some(0) && next.op == Op::Ldfld);
        let names_no_parameter = |index| usize::from(index) >= parameters.len();
        if (call.op == Op::Callvirt && !checks_null)
            || body.instructions.iter().filter_map(Instr::variable).any(names_no_parameter)
        {
            return Err(Reason::UnsupportedShape);
        }
        if !self.program.can_host(Some(self.program.owner(self.method)), &body) {
            return Err(Reason::OutOfReach);
        }
        let bind = |(index, parameter): (usize, Type)| {
            let is_reference = parameter.is_reference() != Some(false);
            let load = self.unchanged_variable(at, index).filter(|_| is_reference);
            load.map_or(Binding::NewLocal(parameter), Binding::Reload)
        };
        let bindings: Vec<_> = parameters.into_iter().enumerate().map(bind).collect();
        if !self.is_optimised_at_once && self.holds_new_reference(&bindings, &body) {
            return Err(Reason::WalksArgument);
        }
        Ok(Inlining { at, wrapper: id, bindings, body: body.listing.instructions })
    }

    /// The load that pushed an operand of the call, if its variable still has that value at the call.
    fn unchanged_variable(&self, call: usize, operand: usize) -> Option<Instr> {
        let producer = self.flow.operand(call, operand)?;
        let load = &self.code.instructions[producer];
        let variable = Variable::of(load).filter(|_| matches!(load.op, Op::Ldarg | Op::Ldloc))?;
        let is_stored_between = self.flow.block_of(producer) != self.flow.block_of(call)
            || self.flow.stores(variable).any(|store| (producer..call).contains(&store));
        let is_unchanged =
            self.flow.is_never_assigned(variable) || !(is_stored_between || self.flow.is_address_taken(variable));
        is_unchanged.then(|| load.clone())
    }

    /// An unoptimised frame keeps its locals, and also what each call on the way to the last one gave.
    fn holds_new_reference(&self, bindings: &[Binding], body: &Code) -> bool {
        let is_stored =
            |binding: &Binding| matches!(binding, Binding::NewLocal(held) if may_be_walked(self.program, held));
        let is_made = |instruction: &Instr| match (instruction.op, instruction.method()) {
            (Op::Newobj, Some(constructor)) => may_be_walked(self.program, &constructor.owner),
            (_, Some(callee)) => may_be_walked(self.program, &callee.instantiated().result),
            (op, None) => matches!(op, Op::Dup | Op::Box | Op::Newarr),
        };
        bindings.iter().any(is_stored) || body.instructions.iter().rev().skip(1).any(is_made)
    }
}
