//! Follows each closure of a family from its creation to everything that is done with it.

use rustc_hash::FxHashMap;

use super::application::{self, Given, applying, is_cast};
use super::family::{ClosureId, Family, Held, Link, RoutineId};
use super::receivers::{Receiver, Refusal, receiver_at};
use super::shared::Shared;
use super::variables::{by_table, number_of};
use crate::analysis::read_only::prove_read_only;
use crate::findings::{Finding, Site};
use crate::fsharp::functions::{FunctionCall, curried};
use crate::il::Op;
use crate::ir::{Inst, Place, Table, Value, Values};
use crate::model::{Generics, ModuleId, Program, Type, Types};
use crate::{Pass, Reason};

/// An object of one of a closure's links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Object {
    pub closure: ClosureId,
    pub link: usize,
}

pub(super) enum Kind {
    /// Only builds or casts the object, or gathers arguments for it.
    Carry,
    /// `ldfld` or `ldflda`, of this field of this link.
    Read {
        link: usize,
        field: usize,
    },
    /// Runs the body. It `is_whole` if this one call gives all the arguments.
    Call {
        bound: Types,
        arguments: Values,
        is_whole: bool,
    },
    Handover(Receiver),
}

pub(super) struct Use {
    pub body: RoutineId,
    pub inst: Inst,
    pub kind: Kind,
}

/// Why a closure stays, and the pass that would have removed it.
#[derive(Clone)]
pub(super) struct Kept {
    pub pass: Pass,
    pub finding: Finding,
}

#[derive(Default)]
pub(super) struct Trace {
    pub uses: Vec<Use>,
    /// For each capture: the closure of the family that it holds.
    pub holds: Vec<Option<Object>>,
    pub kept: Option<Kept>,
    /// Its fields are not known to keep their values.
    pub may_change: bool,
    /// What copying its receivers would add to the assembly.
    pub copy_bytes: usize,
    pub is_called_repeatedly: bool,
    /// The modules whose bodies show that its captures do not change.
    pub relies_on: Vec<ModuleId>,
}

#[derive(Default)]
pub(super) struct Traces {
    pub of: Table<ClosureId, Trace>,
    /// A closure is given to a method that may yet be rewritten so that it can be copied.
    pub would_wait: bool,
    pending: Vec<(RoutineId, Value, Object)>,
    /// The loads of each capture of each closure, until it is known to hold another.
    reads: FxHashMap<(ClosureId, usize), Vec<(RoutineId, Value)>>,
}

/// Lifts the bodies that turn out to be needed.
pub(super) fn trace(shared: &Shared<'_>, family: &mut Family) -> Traces {
    let new = |id| Trace { holds: vec![None; family.closures[id].first().class.captures], ..Trace::default() };
    let mut traces = Traces { of: family.closures.map(new), ..Traces::default() };
    let mut tracer = Tracer { shared, family, traces: &mut traces };
    family.closures.keys().for_each(|id| tracer.start(id));
    tracer.follow_pending();

    // A body that was not lifted creates no closure, so what is found in it calls for no further body.
    let matters = |trace: &Trace| trace.kept.is_none() || trace.holds.iter().any(Option::is_some);
    let is_late = |id: &ClosureId| family.bodies[id.code()].function.is_none() && matters(&traces.of[*id]);
    let late: Vec<ClosureId> = family.closures.keys().filter(is_late).collect();
    late.iter().for_each(|id| family.bodies[id.code()].lift(shared.program));
    let mut tracer = Tracer { shared, family, traces: &mut traces };
    late.into_iter().for_each(|id| tracer.start_at_this(id));
    tracer.follow_pending();
    family.closures.keys().for_each(|id| tracer.account_for(id));
    traces
}

struct Tracer<'a> {
    shared: &'a Shared<'a>,
    family: &'a Family,
    traces: &'a mut Traces,
}

impl Tracer<'_> {
    fn start(&mut self, id: ClosureId) {
        let closure = &self.family.closures[id];
        if closure.is_opaque {
            return self.keep(id, Reason::UnusualClosure, []);
        }
        self.carry(closure.creator, closure.creation.site, Object { closure: id, link: 0 });
        self.start_at_this(id);
    }

    fn start_at_this(&mut self, id: ClosureId) {
        let this = Object { closure: id, link: self.family.closures[id].links.len() - 1 };
        let function = self.family.bodies[id.code()].function.as_ref();
        self.traces.pending.extend(function.map(|function| (id.code(), function.arguments()[0], this)));
    }

    fn follow_pending(&mut self) {
        while let Some((body, value, object)) = self.traces.pending.pop() {
            for used in self.family.function(body).real_uses(value) {
                let arrived = match used.place {
                    Place::Operand(operand) => self.arrive(body, used.inst, operand, object),
                    Place::Passed(_) => Err(Reason::Escapes),
                };
                if let Err(reason) = arrived {
                    self.keep(object.closure, reason, [self.family.site(body, used.inst)]);
                }
            }
        }
    }

    /// A closure can go only if the trace has met every instruction that names one of its classes.
    fn account_for(&mut self, id: ClosureId) {
        let named = |used: &Use| self.family.function(used.body)[used.inst].class().and_then(Type::defined);
        let is_accounted_for = |link: &Link| {
            let seen = self.traces.of[id].uses.iter().filter(|used| named(used) == Some(link.class.id)).count();
            seen + link.forwarding_mentions == self.shared.census.mentions(link.class.id).all
        };
        if !self.family.closures[id].links.iter().all(is_accounted_for)
            || self.family.bodies[id.code()].function.is_none()
        {
            self.traces.of[id].may_change = true;
            self.keep(id, Reason::UnusualClosure, []);
        }
    }

    fn keep(&mut self, id: ClosureId, reason: Reason, related: impl IntoIterator<Item = Site>) {
        let finding = || Finding::new(reason, self.family.closures[id].place()).with(related);
        self.traces.of[id].kept.get_or_insert_with(|| Kept { pass: Pass::LiftClosures, finding: finding() });
    }

    fn record(&mut self, object: Object, body: RoutineId, inst: Inst, kind: Kind) {
        self.traces.of[object.closure].uses.push(Use { body, inst, kind });
    }

    fn carry(&mut self, body: RoutineId, inst: Inst, object: Object) {
        self.record(object, body, inst, Kind::Carry);
        self.traces.pending.extend(self.family.function(body).result(inst).map(|result| (body, result, object)));
    }

    fn arrive(&mut self, body: RoutineId, inst: Inst, operand: usize, object: Object) -> Result<(), Reason> {
        let (data, closure) = (&self.family.function(body)[inst], &self.family.closures[object.closure]);
        let class = &closure.links[object.link].class;
        let is_entry = data.callee().is_some_and(|callee| callee.definition == Some(class.entry));
        match (data.op, applying(self.shared.program, data).filter(|_| operand == 0)) {
            (Op::Newobj | Op::Stfld, _) => self.capture(body, inst, operand, object)?,
            (Op::Ldfld | Op::Ldflda, _) => self.read(body, inst, object)?,
            (op, _) if is_cast(op) && self.is_sure_cast(body, inst, object, &[]) => self.carry(body, inst, object),
            (_, Some(FunctionCall::Adapt(arity))) if arity == class.arity && !data.is_tail_call() => {
                self.carry(body, inst, object)
            }
            (_, Some(_)) => self.call(body, inst, object)?,
            _ if class.arity == 0 && operand == 0 && is_entry => self.call(body, inst, object)?,
            _ if closure.links.len() > 1 => return Err(Reason::Escapes),
            _ => self.hand_over(body, inst, operand, object),
        }
        Ok(())
    }

    fn capture(&mut self, body: RoutineId, inst: Inst, operand: usize, object: Object) -> Result<(), Reason> {
        let holder = *self.family.built_by.get(&(body, inst)).ok_or(Reason::Escapes)?;
        let closure = &self.family.closures[holder];
        match closure.creation.patches.iter().position(|&patch| patch == Some(inst)) {
            _ if closure.is_opaque => return Err(Reason::HeldByEscapingClosure),
            Some(_) if operand == 0 => self.record(object, body, inst, Kind::Carry),
            patched => {
                let capture = patched.unwrap_or(operand);
                self.traces.of[holder].holds[capture] = Some(object);
                let reads = self.traces.reads.remove(&(holder, capture)).unwrap_or_default();
                self.traces.pending.extend(reads.into_iter().map(|(body, value)| (body, value, object)));
            }
        }
        Ok(())
    }

    fn read(&mut self, body: RoutineId, inst: Inst, object: Object) -> Result<(), Reason> {
        let (program, function) = (self.shared.program, self.family.function(body));
        let (data, link) = (&function[inst], &self.family.closures[object.closure].links[object.link]);
        let field = data.field().filter(|_| data.prefixes == Default::default());
        let field = field.and_then(|field| link.class.capture_of(program, field));
        let (field, value) = field.zip(function.result(inst)).ok_or(Reason::UnusualClosure)?;
        self.record(object, body, inst, Kind::Read { link: object.link, field });
        let Traces { of, pending, reads, .. } = &mut *self.traces;
        let trace = &mut of[object.closure];
        match link.fields[field] {
            _ if data.op == Op::Ldflda => {
                let modules = prove_read_only(program, function, value);
                trace.may_change |= modules.is_none();
                trace.relies_on.extend(modules.ok_or(Reason::CaptureMayChange)?);
            }
            Held::Link(link) => pending.push((body, value, Object { link, ..object })),
            Held::Capture(capture) => match trace.holds[capture] {
                Some(held) => pending.push((body, value, held)),
                None => reads.entry((object.closure, capture)).or_default().push((body, value)),
            },
            Held::Argument(_) => {}
        }
        Ok(())
    }

    fn call(&mut self, body: RoutineId, start: Inst, object: Object) -> Result<(), Reason> {
        let closure = &self.family.closures[object.closure];
        if closure.arguments_before(object.link) > 0 {
            return Err(Reason::PartiallyApplied);
        }
        let is_sure_cast = |cast, stage, given: &[Type]| {
            self.is_sure_cast(body, cast, Object { link: object.link + stage, ..object }, given)
        };
        let (function, stages) = (self.family.function(body), &closure.stages()[object.link..]);
        let application = application::follow(self.shared.program, function, start, stages, is_sure_cast)?;
        application.steps.into_iter().for_each(|step| self.record(object, body, step, Kind::Carry));
        for Given { call, types, arguments } in application.calls {
            let bound: Types = self.bound_already(object).chain(types).collect();
            if bound.len() != closure.bound.len() {
                return Err(Reason::UnusualClosure);
            }
            self.record(object, body, call, Kind::Call { bound, arguments, is_whole: call == start });
        }
        Ok(())
    }

    /// The type arguments that a later link's object has already.
    fn bound_already(&self, object: Object) -> impl Iterator<Item = Type> {
        let closure = &self.family.closures[object.closure];
        let count = |link: &Link| self.shared.program.generic_count(ModuleId::MAIN, link.class.entry.token()) as usize;
        let before: usize = closure.links[..object.link].iter().map(count).sum();
        closure.bound.iter().take(before).map(|&number| Type::MethodParameter(number))
    }

    /// `given` are the last of the type arguments that the object has.
    fn is_sure_cast(&self, body: RoutineId, cast: Inst, object: Object, given: &[Type]) -> bool {
        let had: Vec<Type> = self.bound_already(object).collect();
        let latest = had.iter().skip(had.len().saturating_sub(given.len())).filter_map(number_of);
        let table = self.family.variables.replacing(latest.zip(given.iter().cloned()));
        let link = &self.family.closures[object.closure].links[object.link];
        let (class, wanted) =
            (link.class_type().substitute(by_table(&table)), self.family.function(body)[cast].named_type());
        wanted.is_some_and(|wanted| is_instance(self.shared.program, &class, link.class.arity, wanted))
    }

    fn hand_over(&mut self, body: RoutineId, inst: Inst, operand: usize, object: Object) {
        let Shared { program, receivers, judge, .. } = self.shared;
        let (here, data) = (self.family.bodies[body].method, &self.family.function(body)[inst]);
        let (closure, trace) = (&self.family.closures[object.closure], &mut self.traces.of[object.closure]);
        if trace.kept.is_some() {
            return;
        }
        let chain = receiver_at(program, data, operand, closure.first().class.arity)
            .map_err(|reason| Refusal::Because(reason, here))
            .and_then(|receiver| Ok((receiver, receivers.chain(program, judge, self.family.root(), receiver)?)));
        let (reason, method) = match chain {
            Ok((receiver, chain)) => {
                trace.copy_bytes += chain.bytes;
                trace.is_called_repeatedly |= chain.repeats;
                return self.record(object, body, inst, Kind::Handover(receiver));
            }
            Err(Refusal::Because(reason, method)) => (reason, method),
            Err(Refusal::Pending(method)) => {
                self.traces.would_wait |= method != self.family.root();
                (Reason::Escapes, method)
            }
        };
        let inside = (method != here).then_some(Site::Method(method));
        let mut finding = Finding::new(reason, closure.place()).with([self.family.site(body, inst)]).with(inside);
        if matches!(reason, Reason::DependencyMissing | Reason::DependencyNotTrusted) {
            let named = data.callee().and_then(|callee| callee.owner.name()).filter(|_| method.is_in_main());
            finding.dependency =
                Some(named.map_or(program.module(method.module).name(), |name| program.home_of(name)).to_owned());
        }
        let pass = if reason == Reason::Escapes { Pass::LiftClosures } else { Pass::Specialize };
        trace.kept = Some(Kept { pass, finding });
    }
}

/// Whether an object of this closure class is always a `wanted`.
fn is_instance(program: &Program, class: &Type, arity: usize, wanted: &Type) -> bool {
    let Some(base) = class.defined().and_then(|id| program.base(id)) else { return false };
    let base = base.substitute(Generics::of_type(class.arguments()));
    // `FSharpFunc<A, B, R>` derives from `FSharpFunc<A, FSharpFunc<B, R>>`.
    [&Type::OBJECT, class, &base].contains(&wanted)
        || (arity > 1 && curried(program, wanted, arity).is_some_and(|types| types == base.arguments()))
}
