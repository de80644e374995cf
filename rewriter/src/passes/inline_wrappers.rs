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
//! A `callvirt` keeps its null check because the wrapper must start by loading a field of `this`.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::analysis::calls::{Call, Target};
use crate::analysis::flow::{Flow, Variable};
use crate::analysis::graph::CallGraph;
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::il::{Op, RawBody, Splice};
use crate::metadata::flags::MethodFlags;
use crate::model::{Code, Instr, MethodId, Program, Type};
use crate::rules::{Book, Edit, Source};
use crate::{Pass, Reason};

const MAX_WRAPPER_BYTES: usize = 32;
/// The most calls replaced in one method: the JIT stops optimising a method with too many locals.
const MAX_SITES: usize = 16;

pub(super) fn run(book: &mut Book<'_>) -> Result<()> {
    let graph = book.graph()?;
    let wrappers = find_wrappers(book, &graph)?;
    if wrappers.is_empty() {
        return Ok(());
    }
    let judge = Judge { book, graph: &graph, wrappers: &wrappers };
    let methods = graph.callers(|call| judge.wrapper_of(call).is_some());
    let plans: Vec<_> = methods.par_iter().map(|&method| judge.method(method)).collect();

    let mut edits = Vec::new();
    for (method, plan) in methods.into_iter().zip(plans) {
        let Plan { declined, accepted } = plan?;
        declined.into_iter().for_each(|finding| book.keep(Pass::StripTail, finding));
        let Some((mut code, inlinings)) = accepted else { continue };
        let (mut splice, mut merged, mut findings) = (Splice::new(), Vec::new(), Vec::new());
        for inlining in inlinings {
            let call = &code.instructions[inlining.at];
            let site = Site::Instruction(method, call.origin);
            findings.push(Finding::new(Reason::WrapperInlined, site).with([Site::Method(inlining.wrapper)]));
            merged.extend(call.method().and_then(|callee| Source::called(callee)));
            splice.replace(inlining.at, inlining.write(&mut code));
        }
        splice.apply(&mut code);
        let mut edit = Edit::of_method(Pass::StripTail, method, code, findings);
        edit.bodies[0].merged = merged;
        edits.push(edit);
    }
    book.propose(edits)
}

struct Wrapper {
    /// Without `nop`, `tail.` and `ret`.
    code: Code,
    /// Why it may not be copied anywhere.
    objection: Option<Reason>,
}

fn find_wrappers(book: &Book<'_>, graph: &CallGraph) -> Result<FxHashMap<MethodId, Wrapper>> {
    let program = book.program();
    let examine = |id: MethodId| {
        let Some(mut code) = program.code(id)?.filter(is_wrapper) else { return Ok(None) };
        let objection = calls_base_method(program, &code).then_some(Reason::OutOfReach);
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
    book: &'a Book<'a>,
    graph: &'a CallGraph,
    wrappers: &'a FxHashMap<MethodId, Wrapper>,
}

impl Judge<'_> {
    fn wrapper_of(&self, call: &Call) -> Option<(MethodId, &Wrapper)> {
        let &id = call.target.methods().first().filter(|_| is_replaceable(call))?;
        Some((id, self.wrappers.get(&id)?))
    }

    fn method(&self, method: MethodId) -> Result<Plan> {
        let program = self.book.program();
        let calls = self.graph.calls(method);
        let listing = if self.book.options.list_decisions { program.listing(method)? } else { None };
        let (mut declined, mut inlinings, mut resolved) = (Vec::new(), Vec::new(), None);
        for (call, (id, wrapper)) in calls.iter().filter_map(|call| Some((call, self.wrapper_of(call)?))) {
            let at = call.at as usize;
            let mut reason = (wrapper.objection)
                .or_else(|| self.graph.is_on_tail_cycle(program, method, call).then_some(Reason::OnTailCycle))
                .or((inlinings.len() == MAX_SITES).then_some(Reason::OverBudget));
            if reason.is_none() {
                if resolved.is_none() {
                    resolved = program.code(method)?.and_then(|code| Some((Flow::of_code(&code).ok()?, code)));
                }
                let Some((flow, code)) = &resolved else { continue };
                let caller = Caller { code, flow };
                reason = caller.inlining(at, id, wrapper).map(|inlining| inlinings.push(inlining)).err();
            }
            let site = Site::Instruction(method, listing.as_ref().and_then(|listing| listing.instructions[at].origin));
            declined.extend(reason.map(|reason| Finding::new(reason, site).with([Site::Method(id)])));
        }
        Ok(Plan { declined, accepted: resolved.filter(|_| !inlinings.is_empty()).map(|(_, code)| (code, inlinings)) })
    }
}

struct Caller<'a> {
    code: &'a Code,
    flow: &'a Flow,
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
        let bind = |(index, parameter): (usize, Type)| {
            let is_reference = parameter.is_reference() != Some(false);
            let load = self.unchanged_variable(at, index).filter(|_| is_reference);
            load.map_or(Binding::NewLocal(parameter), Binding::Reload)
        };
        let bindings: Vec<_> = parameters.into_iter().enumerate().map(bind).collect();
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
}
