//! Whether a tail chain walks along one of its arguments.
//!
//! Unoptimised frames hold their arguments. If a callee steps down a lazy list while its caller's frame still holds
//! the head, a walk in constant memory runs out of it. A chain walks an argument if it overwrites that parameter, or
//! a reference obtained from it, in a loop or round a tail cycle, or hands it to unknown code by a tail edge.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Call, Target};
use super::flow::{Definition, Flow, Variable, in_loops};
use super::functions::is_fsharp_list;
use super::graph::CallGraph;
use crate::il::{Listing, Op};
use crate::model::{MethodId, MethodRef, Primitive, Program, Type};

/// A longer chain is taken to walk.
const MAX_STEPS: usize = 512;
/// A method whose values have not settled after this many sweeps is taken to walk.
const MAX_SWEEPS: usize = 16;

/// A set of parameters, or of generic parameters. The last bit stands for all that have no bit of their own.
type Bits = u64;

fn bit(index: usize) -> Bits {
    1 << index.min(63)
}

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

/// A tail call, as far as walking goes.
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
    handovers: Vec<Handover>,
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
        let (mut pending, mut seen) = (Vec::new(), FxHashSet::default());
        if follow(&first, Bits::MAX, Instantiation::UNKNOWN, &mut pending) {
            return true;
        }
        while let Some(step @ (method, parameters, generics)) = pending.pop() {
            if !seen.insert(step) {
                continue;
            }
            let summary = self.summary(method);
            if seen.len() > MAX_STEPS
                || summary
                    .overwrites
                    .iter()
                    .any(|&(walked, walkable)| walked & parameters != 0 && generics.holds(walkable))
                || summary.handovers.iter().any(|handover| follow(handover, parameters, generics, &mut pending))
            {
                return true;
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
        let walks_everything = || Summary { overwrites: vec![(Bits::MAX, Walkable::Yes)], handovers: Vec::new() };
        let summary = Arc::new(self.summarise(method).unwrap_or_else(walks_everything));
        summaries().insert(method, summary.clone());
        summary
    }

    fn summarise(&self, method: MethodId) -> Option<Summary> {
        let facts = self.graph.facts(method);
        let tail_calls = || facts.calls.iter().filter(|call| call.is_tail_edge && call.target != Target::ChainEnd);
        let mut summary = Summary::default();
        if !facts.has_loop && tail_calls().next().is_none() {
            return Some(summary);
        }
        let listing = self.program.listing(method).ok()??;
        let flow = Flow::of_listing(self.program, method.module, &listing).ok()?;
        let origins = Origins::trace(&listing, &flow)?;
        if facts.has_loop {
            summary.overwrites = self.overwritten_in_loops(method, &listing, &flow, &origins)?;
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
            }
            summary.handovers.push(handover);
        }
        Some(summary)
    }

    fn overwritten_in_loops(
        &self,
        method: MethodId,
        listing: &Listing,
        flow: &Flow,
        origins: &Origins,
    ) -> Option<Vec<(Bits, Walkable)>> {
        let locals = self.program.resolve_locals(method.module, self.program.raw_body(method).ok()??.locals).ok()?;
        let parameters = self.program.method(method).ok()?.argument_types();
        let mut overwrites = Vec::new();
        for (instruction, _) in listing.instructions.iter().zip(in_loops(listing)).filter(|(_, inside)| *inside) {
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
                overwrites.push((origins.of_variable(variable), kind));
            }
        }
        overwrites.dedup();
        Some(overwrites)
    }
}

/// Queues the callees that receive one of `parameters`, and says whether unknown code does.
fn follow(
    handover: &Handover,
    parameters: Bits,
    generics: Instantiation,
    pending: &mut Vec<(MethodId, Bits, Instantiation)>,
) -> bool {
    let collect = |walkable: &mut dyn Iterator<Item = bool>| {
        walkable.enumerate().filter(|&(_, yes)| yes).fold(0, |set, (index, _)| set | bit(index))
    };
    let passed = collect(
        &mut handover.arguments.iter().map(|&(walkable, from)| from & parameters != 0 && generics.holds(walkable)),
    );
    if passed == 0 {
        return false;
    }
    let [of_type, of_method] = [&handover.type_arguments, &handover.method_arguments]
        .map(|types| collect(&mut types.iter().map(|&item| generics.holds(item))));
    pending
        .extend(handover.target.methods().iter().map(|&callee| (callee, passed, Instantiation { of_type, of_method })));
    handover.target.is_unknown()
}

/// The parameter whose value on entry this is.
fn passed_parameter(listing: &Listing, flow: &Flow, producer: usize) -> Option<usize> {
    let source = flow.source(listing, producer);
    let index = listing.instructions[source].variable().filter(|_| listing.op(source) == Some(Op::Ldarg))?;
    (flow.definition(Variable::Argument(index), source) == Definition::Entry).then_some(index.into())
}

/// The parameters that each value and variable may have been obtained from, whatever the order of the code.
struct Origins {
    values: Vec<Bits>,
    variables: FxHashMap<Variable, Bits>,
    /// Of all the values that meet another on the stack.
    merged: Bits,
}

impl Origins {
    fn trace(listing: &Listing, flow: &Flow) -> Option<Self> {
        let mut origins =
            Self { values: vec![0; listing.instructions.len()], variables: FxHashMap::default(), merged: 0 };
        for _ in 0..MAX_SWEEPS {
            let mut changed = false;
            for (at, instruction) in listing.instructions.iter().enumerate() {
                let variable = Variable::of(instruction);
                let operands =
                    (0..flow.operands(at).len()).fold(0, |set, index| set | origins.of_operand(flow, at, index));
                let value = operands | variable.map_or(0, |variable| origins.of_variable(variable));
                if std::mem::replace(&mut origins.values[at], value) == value {
                    continue;
                }
                changed = true;
                origins.merged |= if flow.is_merged(at) { value } else { 0 };
                // A variable whose address goes to an instruction may be given anything that the instruction has.
                let addressed = flow.operands(at).flatten().map(|operand| &listing.instructions[operand]);
                let addressed =
                    addressed.filter(|operand| matches!(operand.op, Op::Ldloca | Op::Ldarga)).filter_map(Variable::of);
                variable
                    .into_iter()
                    .chain(addressed)
                    .for_each(|written| *origins.variables.entry(written).or_default() |= value);
            }
            if !changed {
                return Some(origins);
            }
        }
        None
    }

    fn of_variable(&self, variable: Variable) -> Bits {
        let own = if let Variable::Argument(index) = variable { bit(index.into()) } else { 0 };
        own | self.variables.get(&variable).copied().unwrap_or(0)
    }

    fn of_operand(&self, flow: &Flow, at: usize, index: usize) -> Bits {
        flow.operand(at, index).map_or(self.merged, |producer| self.values[producer])
    }
}
