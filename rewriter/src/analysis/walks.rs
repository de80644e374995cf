//! Whether a tail chain walks along one of its arguments.
//!
//! Unoptimised frames hold their arguments. If a callee steps down a lazy list while its caller's frame still holds
//! the head, a walk in constant memory runs out of it. A chain walks an argument if it overwrites that parameter, or
//! a reference obtained from it, in a loop or round a tail cycle, or hands it to unknown code by a tail edge.
//!
//! A method that holds `tail.` is optimised at once, so it also lets go of what it passes to an ordinary call. Such
//! calls count too, more narrowly: only where a known method steps along the value, replacing it in a loop or round a
//! tail cycle by what a call on it gives.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Call, Target};
use super::flow::{Flow, Variable, in_loops};
use super::functions::is_fsharp_list;
use super::graph::CallGraph;
use super::origins::{Bits, Origins, bit, is_step, passed_parameter};
use crate::il::{Listing, Op};
use crate::model::{MethodId, MethodRef, Primitive, Program, Type};

/// A longer chain is taken to walk.
const MAX_STEPS: usize = 512;

/// Whether values of a type can be the head of a chain of objects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Walkable {
    No,
    Yes,
    IfTypeParameter(u32),
    IfMethodParameter(u32),
}

/// F# lists are whole already, and strings and arrays of numbers lead nowhere.
fn walkable(program: &Program, candidate: &Type) -> Walkable {
    match candidate.unmodified() {
        Type::TypeParameter(index) => Walkable::IfTypeParameter(*index),
        Type::MethodParameter(index) => Walkable::IfMethodParameter(*index),
        Type::Primitive(Primitive::String) => Walkable::No,
        Type::Vector(element) if matches!(**element, Type::Primitive(primitive) if primitive != Primitive::Object) => {
            Walkable::No
        }
        other if other.is_reference() == Some(false) || is_fsharp_list(program, other) => Walkable::No,
        _ => Walkable::Yes,
    }
}

/// Whether a new slot of this type could keep the start of a walk alive. `unit` is always null.
pub(crate) fn may_be_walked(program: &Program, candidate: &Type) -> bool {
    let is_unit = candidate.name().is_some_and(|name| program.is_named(name, "Microsoft.FSharp.Core", &["Unit"]));
    !is_unit && walkable(program, candidate) != Walkable::No
}

/// Which of a method's generic parameters stand for walkable types.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instantiation {
    of_type: Bits,
    of_method: Bits,
}

impl Instantiation {
    const UNKNOWN: Self = Self { of_type: Bits::MAX, of_method: Bits::MAX };

    fn holds(self, walkable: Walkable) -> bool {
        match walkable {
            Walkable::No => false,
            Walkable::Yes => true,
            Walkable::IfTypeParameter(index) => self.of_type & bit(index as usize) != 0,
            Walkable::IfMethodParameter(index) => self.of_method & bit(index as usize) != 0,
        }
    }
}

/// A call, as far as walking goes.
struct Handover {
    target: Target,
    /// For each argument: its type, and the caller's parameters that it may have been obtained from.
    arguments: Vec<(Walkable, Bits)>,
    type_arguments: Vec<Walkable>,
    method_arguments: Vec<Walkable>,
}

#[derive(Default)]
struct Summary {
    /// These parameters are walked if that type is walkable.
    overwrites: Vec<(Bits, Walkable)>,
    /// The parameters that it steps along.
    stepped: Bits,
    handovers: Vec<Handover>,
    /// The ordinary calls that may step, if the method is optimised at once.
    awaited: Vec<Handover>,
}

/// A method that receives some of the values in question.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Visit {
    method: MethodId,
    parameters: Bits,
    generics: Instantiation,
    /// An ordinary call lies on the way here.
    is_awaited: bool,
}

pub(crate) struct Walks<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    summaries: Mutex<FxHashMap<MethodId, Arc<Summary>>>,
}

impl<'a> Walks<'a> {
    pub fn new(program: &'a Program, graph: &'a CallGraph) -> Self {
        Self { program, graph, summaries: Mutex::default() }
    }

    /// Whether the tail chain that starts with this call walks any of the call's arguments.
    pub fn walks_argument(&self, caller: MethodId, call: &Call) -> bool {
        if call.target == Target::ChainEnd {
            return false;
        }
        let Some(first) = self.handover(caller, call, |_| Bits::MAX) else { return true };
        let mut pending = Vec::new();
        first.follow(Visit::start(caller), &mut pending) || self.finds_walk(pending)
    }

    /// Whether the method waits for a call that steps along one of the call's arguments.
    pub fn waits_for_walk(&self, method: MethodId) -> bool {
        let mut pending = Vec::new();
        for call in self.graph.calls(method).iter().filter(|call| self.may_await_steps(call)) {
            let Some(handover) = self.handover(method, call, |_| Bits::MAX) else { return true };
            handover.follow(Visit { is_awaited: true, ..Visit::start(method) }, &mut pending);
        }
        self.finds_walk(pending)
    }

    /// Any other callee starts unoptimised and stays so during the call, and holds its arguments itself.
    fn may_await_steps(&self, call: &Call) -> bool {
        let lets_go =
            |&id: &MethodId| self.graph.facts(id).has_loop || self.graph.is_optimised_at_once(self.program, id);
        !call.is_prefixed && call.op != Op::Newobj && call.target.methods().iter().any(lets_go)
    }

    fn finds_walk(&self, mut pending: Vec<Visit>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(visit) = pending.pop() {
            if !seen.insert(visit) {
                continue;
            }
            let summary = self.summary(visit.method);
            let mut walked = summary.stepped;
            if !visit.is_awaited {
                let overwrites = summary.overwrites.iter().filter(|&&(_, walkable)| visit.generics.holds(walkable));
                walked = overwrites.fold(walked, |all, &(parameters, _)| all | parameters);
            }
            if seen.len() > MAX_STEPS
                || walked & visit.parameters != 0
                || summary.handovers.iter().any(|handover| handover.follow(visit, &mut pending) && !visit.is_awaited)
            {
                return true;
            }
            for handover in &summary.awaited {
                handover.follow(Visit { is_awaited: true, ..visit }, &mut pending);
            }
        }
        false
    }

    fn handover(&self, caller: MethodId, call: &Call, obtained_from: impl Fn(usize) -> Bits) -> Option<Handover> {
        let callee: &MethodRef =
            self.program.resolve_method(caller.module, call.token).ok().filter(|_| call.op != Op::Jmp)?;
        // An override has generic parameters of its own, so all of them count as walkable.
        let is_as_named = matches!(call.target, Target::Method(_));
        let of = |types: &[Type]| {
            if is_as_named {
                types.iter().map(|item| walkable(self.program, item)).collect()
            } else {
                vec![Walkable::Yes; 64]
            }
        };
        let generics = callee.generics();
        let declared = |parameter: &Type| match parameter.unmodified() {
            generic @ (Type::TypeParameter(_) | Type::MethodParameter(_)) => {
                walkable(self.program, &generic.substitute(generics))
            }
            other => walkable(self.program, other),
        };
        let this = callee.signature.has_this.then(|| walkable(self.program, &callee.owner));
        let arguments = this.into_iter().chain(callee.signature.parameters.iter().map(declared));
        Some(Handover {
            target: call.target.clone(),
            arguments: arguments.enumerate().map(|(index, walkable)| (walkable, obtained_from(index))).collect(),
            type_arguments: of(generics.of_type),
            method_arguments: of(generics.of_method),
        })
    }

    fn summary(&self, method: MethodId) -> Arc<Summary> {
        let summaries = || self.summaries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = summaries().get(&method) {
            return known.clone();
        }
        let walks_everything =
            || Summary { overwrites: vec![(Bits::MAX, Walkable::Yes)], stepped: Bits::MAX, ..Summary::default() };
        let summary = Arc::new(self.summarise(method).unwrap_or_else(walks_everything));
        summaries().insert(method, summary.clone());
        summary
    }

    fn summarise(&self, method: MethodId) -> Option<Summary> {
        let facts = self.graph.facts(method);
        let tail_calls = || facts.calls.iter().filter(|call| call.is_tail_edge && call.target != Target::ChainEnd);
        let mut summary = Summary::default();
        let is_optimised_at_once = self.graph.is_optimised_at_once(self.program, method);
        let awaited = || facts.calls.iter().filter(|call| is_optimised_at_once && self.may_await_steps(call));
        if !facts.has_loop && tail_calls().chain(awaited()).next().is_none() {
            return Some(summary);
        }
        let listing = self.program.listing(method).ok()??;
        let flow = Flow::of_listing(self.program, method.module, &listing).ok()?;
        let origins = Origins::trace(&listing, &flow)?;
        if facts.has_loop {
            summary = self.summarise_loops(method, &listing, &flow, &origins)?;
        }
        for call in tail_calls() {
            let at = call.at as usize;
            let handover = self.handover(method, call, |index| origins.of_operand(&flow, at, index))?;
            if call.target.methods().iter().any(|&callee| self.graph.share_known_tail_cycle(method, callee)) {
                let unchanged = |index| passed_parameter(&listing, &flow, flow.operand(at, index)?);
                let kept: Bits =
                    (0..handover.arguments.len()).filter_map(unchanged).fold(0, |kept, index| kept | bit(index));
                summary.overwrites.push((!kept, Walkable::Yes));
                let derived = handover.arguments.iter().enumerate().filter(|&(index, _)| unchanged(index).is_none());
                summary.overwrites.extend(derived.map(|(_, &(walkable, from))| (from, walkable)));
                let is_argument = |variable| matches!(variable, Variable::Argument(_));
                for (&(walkable, from), value) in handover.arguments.iter().zip(flow.operands(at)) {
                    if walkable == Walkable::Yes && is_step(&listing, &flow, value, is_argument) {
                        summary.stepped |= from;
                    }
                }
            }
            summary.handovers.push(handover);
        }
        for call in awaited() {
            summary
                .awaited
                .push(self.handover(method, call, |index| origins.of_operand(&flow, call.at as usize, index))?);
        }
        Some(summary)
    }

    fn summarise_loops(&self, method: MethodId, listing: &Listing, flow: &Flow, origins: &Origins) -> Option<Summary> {
        let locals = self.program.resolve_locals(method.module, self.program.raw_body(method).ok()??.locals).ok()?;
        let parameters = self.program.method(method).ok()?.argument_types();
        let (mut summary, inside) = (Summary::default(), in_loops(listing));
        for (at, instruction) in listing.instructions.iter().enumerate().filter(|&(at, _)| inside[at]) {
            let Some(variable) = Variable::of(instruction).filter(|_| !matches!(instruction.op, Op::Ldloc | Op::Ldarg))
            else {
                continue;
            };
            let declared = match variable {
                Variable::Argument(index) => parameters.get(usize::from(index))?,
                Variable::Local(index) => locals.get(usize::from(index))?,
            };
            let kind = walkable(self.program, declared);
            if kind != Walkable::No && !flow.is_never_assigned(variable) {
                summary.overwrites.push((origins.of_variable(variable), kind));
                let is_own_step = |value| is_step(listing, flow, value, |start| start == variable);
                if kind == Walkable::Yes && flow.operands(at).any(is_own_step) {
                    summary.stepped |= origins.of_variable(variable);
                }
            }
        }
        summary.overwrites.dedup();
        Some(summary)
    }
}

impl Visit {
    fn start(method: MethodId) -> Self {
        Self { method, parameters: Bits::MAX, generics: Instantiation::UNKNOWN, is_awaited: false }
    }
}

impl Handover {
    /// Queues the callees that receive one of the caller's parameters, and says whether unknown code does.
    fn follow(&self, caller: Visit, pending: &mut Vec<Visit>) -> bool {
        let is_passed =
            |&(walkable, from): &(_, Bits)| from & caller.parameters != 0 && caller.generics.holds(walkable);
        let parameters = set_of(self.arguments.iter().map(is_passed));
        if parameters == 0 {
            return false;
        }
        let [of_type, of_method] = [&self.type_arguments, &self.method_arguments]
            .map(|types| set_of(types.iter().map(|&item| caller.generics.holds(item))));
        let generics = Instantiation { of_type, of_method };
        pending.extend(self.target.methods().iter().map(|&method| Visit { method, parameters, generics, ..caller }));
        self.target.is_unknown()
    }
}

fn set_of(members: impl Iterator<Item = bool>) -> Bits {
    members.enumerate().filter(|&(_, is_member)| is_member).fold(0, |set, (index, _)| set | bit(index))
}
