//! What a higher-order function does with a closure that it is given, and whether it can be copied for it.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::template::{Template, fixed_target};
use super::view::{Stage, View};
use crate::Reason;
use crate::analysis::copying::runs_initializer;
use crate::analysis::flow::{Variable, in_loops};
use crate::fsharp::functions::FunctionCall;
use crate::il::Op;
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
    pub argument: u16,
    pub arity: usize,
}

/// Every instruction of the method that touches the closure.
#[derive(Default)]
pub(super) struct Usage {
    pub carriers: Vec<usize>,
    pub calls: Vec<usize>,
    pub handovers: Vec<(usize, Receiver)>,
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

struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get(&key).cloned();
        known.unwrap_or_else(|| {
            let computed = compute();
            lock().entry(key).or_insert(computed).clone()
        })
    }
}

pub(super) struct Receivers {
    /// The roots of the families that have not been rewritten yet.
    pub pending: FxHashSet<MethodId>,
    usages: Memo<Receiver, Result<Arc<Usage>, Reason>>,
    templates: Memo<MethodId, Result<Arc<Template>, Reason>>,
}

impl Receivers {
    pub fn new(pending: FxHashSet<MethodId>) -> Self {
        Self { pending, usages: Memo::new(), templates: Memo::new() }
    }

    pub fn usage(&self, program: &Program, receiver: Receiver) -> Result<Arc<Usage>, Reason> {
        self.usages.get(receiver, || usage_of(program, receiver).map(Arc::new))
    }

    pub fn template(&self, program: &Program, method: MethodId) -> Result<Arc<Template>, Reason> {
        self.templates.get(method, || Template::of(program, method).map(Arc::new))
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

/// Where an operand of the call at `at` arrives.
pub(super) fn receiver_at(
    program: &Program,
    view: &View,
    at: usize,
    operand: usize,
    arity: usize,
) -> Result<Receiver, Reason> {
    let callee =
        view.callee(program, at).filter(|_| view.function_call(program, at).is_none()).ok_or(Reason::Escapes)?;
    if callee.definition.is_none() && callee.owner.name().is_some_and(|name| !program.is_in_base_library(name)) {
        return Err(if view.op(at) == Op::Call { Reason::DependencyMissing } else { Reason::Escapes });
    }
    let is_readable = |id: &MethodId| program.availability(id.module) != Availability::BaseLibrary;
    let method = fixed_target(program, view.op(at), callee).filter(is_readable).ok_or(Reason::Escapes)?;
    let is_this = callee.signature.has_this && operand == 0;
    let argument = u16::try_from(operand).ok().filter(|_| !is_this).ok_or(Reason::Escapes)?;
    Ok(Receiver { method, argument, arity })
}

fn usage_of(program: &Program, Receiver { method, argument, arity }: Receiver) -> Result<Usage, Reason> {
    let view = View::of(program, method).ok().flatten().ok_or(Reason::Escapes)?;
    if !view.flow.is_never_assigned(Variable::Argument(argument)) {
        return Err(Reason::Escapes);
    }
    let mut pending: Vec<usize> = view.loads_of_argument(argument).collect();
    let mut usage = Usage::default();
    while let Some(producer) = pending.pop() {
        let trail = view.follow(producer, |_| false);
        if trail.lost.is_some() {
            return Err(Reason::Escapes);
        }
        usage.carriers.push(producer);
        usage.carriers.extend(trail.carriers);
        for end in trail.ends {
            match view.function_call(program, end.at).filter(|_| end.operand == 0) {
                Some(FunctionCall::Adapt(count)) if count == arity => pending.push(end.at),
                Some(_) => {
                    let application = view.apply(program, end.at, &[Stage { arity, entry: None }], |_, _, _| false)?;
                    usage.carriers.extend(application.steps);
                    usage.calls.extend(application.calls.into_iter().map(|(at, _)| at));
                }
                None => usage.handovers.push((end.at, receiver_at(program, &view, end.at, end.operand, arity)?)),
            }
        }
    }
    let in_loops = in_loops(&view.listing);
    usage.is_in_loop = usage.calls.iter().chain(usage.handovers.iter().map(|(at, _)| at)).any(|&at| in_loops[at]);
    Ok(usage)
}
