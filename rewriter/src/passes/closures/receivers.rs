//! What a higher-order function does with a closure that it is given, and whether it can be copied for it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::application::{self, Given, Stage, applying};
use super::template::{Template, fixed_target};
use crate::Reason;
use crate::analysis::copying::runs_initializer;
use crate::analysis::memo::Memo;
use crate::fsharp::functions::FunctionCall;
use crate::il::Op;
use crate::ir::{Function, Graph, Inst, InstData, Place, Use, lift};
use crate::metadata::flags::MethodFlags;
use crate::model::{Availability, MethodId, Program};
use crate::rules::Judge;

/// What may be copied for one closure.
const MAX_METHODS: usize = 12;
const MAX_BYTES: usize = 2048;

/// An argument of a method, holding a closure that takes `arity` arguments at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Receiver {
    pub method: MethodId,
    pub argument: usize,
    pub arity: usize,
}

/// Every instruction of the method that touches the closure.
#[derive(Default)]
pub(super) struct Usage {
    pub carriers: Vec<Inst>,
    pub calls: Vec<Given>,
    pub handovers: Vec<(Inst, Receiver)>,
    is_in_loop: bool,
}

/// What copying a receiver, and all that it hands the closure to, would cost and gain.
pub(super) struct Chain {
    pub bytes: usize,
    /// The closure may be called many times.
    pub repeats: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Because(Reason, MethodId),
    /// The method has closures of its own, and what is left of it once they are dealt with is not yet known.
    Pending(MethodId),
}

pub(super) struct Receivers {
    /// The roots of the families that have not been rewritten yet.
    pub pending: FxHashSet<MethodId>,
    functions: Memo<MethodId, Option<Arc<Function>>>,
    usages: Memo<Receiver, Result<Arc<Usage>, Reason>>,
    templates: Memo<MethodId, Result<Arc<Template>, Reason>>,
}

impl Receivers {
    pub fn new(pending: FxHashSet<MethodId>) -> Self {
        Self { pending, functions: Memo::default(), usages: Memo::default(), templates: Memo::default() }
    }

    fn function(&self, program: &Program, method: MethodId) -> Option<Arc<Function>> {
        self.functions.get(method, || lift(program, method).ok().map(Arc::new))
    }

    pub fn usage(&self, program: &Program, receiver: Receiver) -> Result<Arc<Usage>, Reason> {
        let function = || self.function(program, receiver.method).ok_or(Reason::Escapes);
        self.usages.get(receiver, || usage_of(program, &*function()?, receiver).map(Arc::new))
    }

    pub fn template(&self, program: &Program, method: MethodId) -> Result<Arc<Template>, Reason> {
        let function = || self.function(program, method).ok_or(Reason::CannotBeCopied);
        self.templates.get(method, || Template::of(program, method, Function::clone(&*function()?)).map(Arc::new))
    }

    /// `root` is the method whose family would call the copies.
    pub fn chain(
        &self,
        program: &Program,
        judge: &Judge<'_>,
        root: MethodId,
        first: Receiver,
    ) -> Result<Chain, Refusal> {
        let mut chain = Chain { bytes: 0, repeats: false };
        let mut receivers = vec![first];
        let mut next = 0;
        while let Some(&receiver) = receivers.get(next) {
            self.check_settled(receiver.method, receivers.len())?;
            let usage = self.usage(program, receiver).map_err(|reason| Refusal::Because(reason, receiver.method))?;
            chain.repeats |= usage.is_in_loop;
            for &(_, further) in &usage.handovers {
                match receivers.iter().position(|&known| known == further) {
                    Some(earlier) => chain.repeats |= earlier <= next,
                    None => receivers.push(further),
                }
            }
            next += 1;
        }
        let mut methods: Vec<MethodId> = receivers.iter().map(|receiver| receiver.method).collect();
        next = 0;
        while let Some(&method) = methods.get(next) {
            self.check_settled(method, methods.len())?;
            let refuse = |reason| Refusal::Because(reason, method);
            let template = self.template(program, method).map_err(refuse)?;
            if judge.is_opted_out(method) {
                return Err(refuse(Reason::OptedOut));
            }
            chain.bytes += template.bytes;

            for &(_, hidden) in &template.hidden_calls {
                if !methods.contains(&hidden) {
                    methods.push(hidden);
                }
            }
            next += 1;
        }
        let skips_initializer =
            |&method: &MethodId| runs_initializer(program, method) && !has_run_initializer(program, root, method);
        if let Some(method) = methods.into_iter().find(skips_initializer) {
            return Err(Refusal::Because(Reason::RunsTypeInitializer, method));
        }
        if chain.bytes > MAX_BYTES { Err(Refusal::Because(Reason::OverBudget, first.method)) } else { Ok(chain) }
    }

    fn check_settled(&self, method: MethodId, count: usize) -> Result<(), Refusal> {
        match count {
            _ if self.pending.contains(&method) => Err(Refusal::Pending(method)),
            0..=MAX_METHODS => Ok(()),
            _ => Err(Refusal::Because(Reason::OverBudget, method)),
        }
    }
}

/// Whether entering `root` has already run the initialiser that calling `method` would.
fn has_run_initializer(program: &Program, root: MethodId, method: MethodId) -> bool {
    let owner = program.owner(method);
    owner == program.owner(root)
        && program.method_flags(root).contains(MethodFlags::STATIC)
        && program.generic_count(owner.module, owner.token()) == 0
}

/// Where an operand of a call arrives.
pub(super) fn receiver_at(
    program: &Program,
    call: &InstData,
    argument: usize,
    arity: usize,
) -> Result<Receiver, Reason> {
    let is_plain = call.prefixes.constrained.is_none() && applying(program, call).is_none();
    let callee = call.callee().filter(|_| is_plain).ok_or(Reason::Escapes)?;
    if callee.definition.is_none() && callee.owner.name().is_some_and(|name| !program.is_in_base_library(name)) {
        return Err(if call.op == Op::Call { Reason::DependencyMissing } else { Reason::Escapes });
    }
    let is_readable = |id: &MethodId| program.availability(id.module) != Availability::BaseLibrary;
    let is_this = callee.signature.has_this && argument == 0;
    let method =
        fixed_target(program, call.op, callee).filter(|id| is_readable(id) && !is_this).ok_or(Reason::Escapes)?;
    Ok(Receiver { method, argument, arity })
}

fn usage_of(
    program: &Program,
    function: &Function,
    Receiver { argument, arity, .. }: Receiver,
) -> Result<Usage, Reason> {
    let (mut usage, mut pending) =
        (Usage::default(), vec![*function.arguments().get(argument).ok_or(Reason::Escapes)?]);
    while let Some(closure) = pending.pop() {
        for Use { inst, place } in function.real_uses(closure) {
            let Place::Operand(operand) = place else { return Err(Reason::Escapes) };
            match applying(program, &function[inst]).filter(|_| operand == 0) {
                Some(FunctionCall::Adapt(count)) if count == arity => {
                    usage.carriers.push(inst);
                    pending.push(function.result(inst).ok_or(Reason::Escapes)?);
                }
                Some(_) => {
                    let stages = [Stage { arity, entry: None }];
                    let application = application::follow(program, function, inst, &stages, |_, _, _| false)?;
                    usage.carriers.extend(application.steps);
                    usage.calls.extend(application.calls);
                }
                None => usage.handovers.push((inst, receiver_at(program, &function[inst], operand, arity)?)),
            }
        }
    }
    let graph = Graph::of(function);
    let mut uses = usage.calls.iter().map(|given| given.call).chain(usage.handovers.iter().map(|&(call, _)| call));
    usage.is_in_loop = uses.any(|call| graph.is_in_loop(function, function.block_of(call)));
    Ok(usage)
}
