//! Follows each closure of a family from its creation to everything that is done with it.

use rustc_hash::FxHashMap;

use super::family::{Family, Function, Link, Slot};
use super::read_only::prove_read_only;
use super::receivers::{Receiver, Refusal, receiver_at};
use super::shared::Shared;
use super::variables::{by_table, number_of};
use super::view::{End, View, is_cast};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::fsharp::functions::{FunctionCall, arity_of};
use crate::il::Op;
use crate::model::{Generics, ModuleId, Program, Type, TypeId, Types};
use crate::{Pass, Reason};

/// An object of one of a function's links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Object {
    pub function: usize,
    pub link: usize,
}

pub(super) enum Kind {
    /// Only moves the object, or gathers arguments for it.
    Carry,
    /// `ldfld` or `ldflda`, of this field of this link.
    Read {
        link: usize,
        field: usize,
    },
    /// Runs the body. `receiver` pushed the object, if this one call is the whole application.
    Call {
        bound: Types,
        receiver: Option<usize>,
    },
    Handover(Receiver),
}

pub(super) struct Use {
    pub body: usize,
    pub at: usize,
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
    /// For each capture that is patched: the closure that the constructor was given for it.
    pub overwritten: Vec<Option<Object>>,
    pub kept: Option<Kept>,
    /// What copying its receivers would add to the assembly.
    pub copy_bytes: usize,
    pub is_called_repeatedly: bool,
    /// The modules whose bodies show that its captures do not change.
    pub relies_on: Vec<ModuleId>,
}

pub(super) struct Traces {
    pub of: Vec<Trace>,
    /// A closure is given to a method that may yet be rewritten so that it can be copied.
    pub would_wait: bool,
}

/// Reads the bodies that turn out to be needed.
pub(super) fn trace(shared: &Shared<'_>, family: &mut Family) -> Result<Traces> {
    let new = |function: &Function| {
        let none = vec![None; function.patches.len()];
        Trace { holds: none.clone(), overwritten: none, ..Trace::default() }
    };
    let mut traces = Traces { of: family.functions.iter().map(new).collect(), would_wait: false };
    let (pending, reads, mentions) = &mut Default::default();
    let (program, count) = (shared.program, family.functions.len());
    let mut tracer = Tracer { shared, program, family, traces: &mut traces, pending, reads, mentions };
    (0..count).for_each(|function| tracer.start(function));
    tracer.follow_pending();

    // An unread body creates no closure, so what is found in it calls for no further body.
    let matters = |trace: &Trace| trace.kept.is_none() || trace.holds.iter().any(Option::is_some);
    let late: Vec<usize> =
        (0..count).filter(|&index| family.bodies[index + 1].view.is_unread() && matters(&traces.of[index])).collect();
    for &function in &late {
        let view = &mut family.bodies[function + 1].view;
        *view = View::of(program, view.method)?.unwrap_or_else(|| View::unread(view.method));
    }
    let mut tracer = Tracer { shared, program, family, traces: &mut traces, pending, reads, mentions };
    late.into_iter().for_each(|function| tracer.start_at_this(function));
    tracer.follow_pending();
    (0..count).for_each(|function| tracer.account_for(function));
    Ok(traces)
}

struct Tracer<'a> {
    shared: &'a Shared<'a>,
    program: &'a Program,
    family: &'a Family,
    traces: &'a mut Traces,
    pending: &'a mut Vec<(usize, usize, Object)>,
    /// The loads of each capture of each function, until it is known to hold a closure.
    reads: &'a mut FxHashMap<(usize, usize), Vec<(usize, usize)>>,
    mentions: &'a mut FxHashMap<TypeId, usize>,
}

impl Tracer<'_> {
    fn start(&mut self, index: usize) {
        let function = &self.family.functions[index];
        if function.is_opaque {
            return self.keep(index, Reason::UnusualClosure, []);
        }
        self.note_mention(function.creator, function.site, index);
        self.pending.push((function.creator, function.site, Object { function: index, link: 0 }));
        self.start_at_this(index);
    }

    fn start_at_this(&mut self, index: usize) {
        let this = Object { function: index, link: self.family.functions[index].links.len() - 1 };
        for load in self.family.bodies[index + 1].view.loads_of_argument(0) {
            self.record(this, index + 1, load, Kind::Carry);
            self.pending.push((index + 1, load, this));
        }
    }

    fn follow_pending(&mut self) {
        while let Some((body, producer, object)) = self.pending.pop() {
            self.follow(body, producer, object);
        }
    }

    /// A function can go only if the trace has met every instruction that names one of its classes.
    fn account_for(&mut self, index: usize) {
        let is_accounted_for = self.family.functions[index].links.iter().all(|link| {
            let seen = self.mentions.get(&link.class.id).copied().unwrap_or(0) + link.forwarding_mentions;
            seen == self.shared.census.mentions(link.class.id).all
        });
        if !is_accounted_for || self.family.bodies[index + 1].view.is_unread() {
            self.keep(index, Reason::UnusualClosure, []);
        }
    }

    fn keep(&mut self, function: usize, reason: Reason, related: impl IntoIterator<Item = Site>) {
        let place = || self.family.functions[function].place();
        let kept = || Kept { pass: Pass::LiftClosures, finding: Finding::new(reason, place()).with(related) };
        self.traces.of[function].kept.get_or_insert_with(kept);
    }

    fn record(&mut self, object: Object, body: usize, at: usize, kind: Kind) {
        self.traces.of[object.function].uses.push(Use { body, at, kind });
    }

    fn note_mention(&mut self, body: usize, at: usize, function: usize) {
        let named = self.program.own_type_in(self.family.bodies[body].view.token(at));
        let links = &self.family.functions[function].links;
        if let Some(class) = named.filter(|&class| links.iter().any(|link| link.class.id == class)) {
            *self.mentions.entry(class).or_default() += 1;
        }
    }

    /// The function that the instruction creates or patches.
    fn built_at(&self, body: usize, at: usize) -> Option<(usize, &Function)> {
        let index = *self.family.by_class.get(&self.program.own_type_in(self.family.bodies[body].view.token(at))?)?;
        let function = &self.family.functions[index];
        (function.creator == body && (function.site == at || function.patches.contains(&Some(at))))
            .then_some((index, function))
    }

    fn follow(&mut self, body: usize, producer: usize, object: Object) {
        let view = &self.family.bodies[body].view;
        let is_placeholder = |load| {
            view.sole_consumer(load).is_some_and(|(at, operand)| {
                self.built_at(body, at)
                    .is_some_and(|(_, built)| built.site == at && !built.is_opaque && built.patches[operand].is_some())
            })
        };
        let trail = view.follow(producer, is_placeholder);
        if let Some(at) = trail.lost {
            self.keep(object.function, Reason::Escapes, [view.site(at)]);
        }
        trail.carriers.into_iter().for_each(|at| self.record(object, body, at, Kind::Carry));
        for end in trail.ends {
            if let Err(reason) = self.arrive(body, end, object) {
                self.keep(object.function, reason, [view.site(end.at)]);
            }
        }
    }

    fn arrive(&mut self, body: usize, end: End, object: Object) -> Result<(), Reason> {
        let (program, view, at) = (self.program, &self.family.bodies[body].view, end.at);
        let function = &self.family.functions[object.function];
        let class = &function.links[object.link].class;
        let is_entry = || view.callee(program, at).is_some_and(|callee| callee.definition == Some(class.entry));
        match (view.op(at), view.function_call(program, at).filter(|_| end.operand == 0)) {
            (Op::Newobj | Op::Stfld, _) => self.capture(body, end, object)?,
            (Op::Ldfld | Op::Ldflda, _) => self.read(body, at, object)?,
            (op, _) if is_cast(op) && self.is_sure_cast(body, at, object, &[]) => self.carry(body, at, object),
            (_, Some(FunctionCall::Adapt(arity))) if arity == class.arity => self.carry(body, at, object),
            (_, Some(_)) => self.call(body, end, object)?,
            _ if class.arity == 0 && end.operand == 0 && is_entry() => self.call(body, end, object)?,
            _ if function.links.len() > 1 => return Err(Reason::Escapes),
            _ => self.hand_over(body, end, object),
        }
        Ok(())
    }

    fn carry(&mut self, body: usize, at: usize, object: Object) {
        self.note_mention(body, at, object.function);
        self.record(object, body, at, Kind::Carry);
        self.pending.push((body, at, object));
    }

    fn capture(&mut self, body: usize, end: End, object: Object) -> Result<(), Reason> {
        let (holder, function) = self.built_at(body, end.at).ok_or(Reason::Escapes)?;
        let patched = function.patches.iter().position(|&patch| patch == Some(end.at));
        match patched {
            _ if function.is_opaque => return Err(Reason::HeldByEscapingClosure),
            Some(_) if end.operand == 0 => self.note_mention(body, end.at, holder),
            None if function.patches[end.operand].is_some() => {
                self.traces.of[holder].overwritten[end.operand] = Some(object)
            }
            _ => {
                let capture = patched.unwrap_or(end.operand);
                self.traces.of[holder].holds[capture] = Some(object);
                let reads = self.reads.remove(&(holder, capture)).unwrap_or_default();
                self.pending.extend(reads.into_iter().map(|(body, at)| (body, at, object)));
            }
        }
        Ok(())
    }

    fn read(&mut self, body: usize, at: usize, object: Object) -> Result<(), Reason> {
        let (program, view) = (self.program, &self.family.bodies[body].view);
        let link = &self.family.functions[object.function].links[object.link];
        let is_plain =
            program.own_type_in(view.token(at)) == Some(link.class.id) && view.listing.start_of_prefixes(at) == at;
        let field =
            link.class.capture_index(program, view.token(at)).filter(|_| is_plain).ok_or(Reason::UnusualClosure)?;
        self.note_mention(body, at, object.function);
        self.record(object, body, at, Kind::Read { link: object.link, field });
        match link.slots[field] {
            _ if view.op(at) == Op::Ldflda => {
                let modules = prove_read_only(program, view, at).ok_or(Reason::CaptureMayChange)?;
                self.traces.of[object.function].relies_on.extend(modules);
            }
            Slot::Link(link) => self.pending.push((body, at, Object { link, ..object })),
            Slot::Capture(capture) => match self.traces.of[object.function].holds[capture] {
                Some(held) => self.pending.push((body, at, held)),
                None => self.reads.entry((object.function, capture)).or_default().push((body, at)),
            },
            Slot::Parameter(_) => {}
        }
        Ok(())
    }

    fn call(&mut self, body: usize, end: End, object: Object) -> Result<(), Reason> {
        let (program, view) = (self.program, &self.family.bodies[body].view);
        let function = &self.family.functions[object.function];
        if function.arguments_before(object.link) > 0 {
            return Err(Reason::PartiallyApplied);
        }
        let is_sure_cast = |at, stage, given: &[Type]| {
            self.is_sure_cast(body, at, Object { link: object.link + stage, ..object }, given)
        };
        let stages = &function.stages()[object.link..];
        let application = view.apply(program, end.at, stages, is_sure_cast)?;
        for &at in &application.steps {
            self.note_mention(body, at, object.function);
            self.record(object, body, at, Kind::Carry);
        }
        for (at, given) in application.calls {
            let bound = self.bound_types(body, object, &given);
            if bound.len() != function.bound.len() {
                return Err(Reason::UnusualClosure);
            }
            self.record(object, body, at, Kind::Call { bound, receiver: (at == end.at).then_some(end.producer) });
        }
        Ok(())
    }

    /// The function's type arguments so far: those that a later link's object has already, then those given to it.
    fn bound_types(&self, body: usize, object: Object, given: &[Type]) -> Types {
        let function = &self.family.functions[object.function];
        let count = |link: &Link| self.program.generic_count(ModuleId::MAIN, link.class.entry.token()) as usize;
        let before: usize = function.links[..object.link].iter().map(count).sum();
        let had = function.bound.iter().take(before).map(|&number| Type::MethodParameter(number));
        had.chain(given.iter().map(|argument| argument.substitute(self.family.bodies[body].scope.generics()))).collect()
    }

    /// `given` are the last of the type arguments that the object has.
    fn is_sure_cast(&self, body: usize, at: usize, object: Object, given: &[Type]) -> bool {
        let (program, here) = (self.program, &self.family.bodies[body]);
        let function = &self.family.functions[object.function];
        let Ok(wanted) = program.resolve_type(ModuleId::MAIN, here.view.token(at)) else { return false };
        let wanted = wanted.substitute(here.scope.generics());
        let had = self.bound_types(body, object, &[]);
        let latest = had.iter().skip(had.len().saturating_sub(given.len())).filter_map(number_of);
        let table = self
            .family
            .variables
            .replacing(latest.zip(given.iter().map(|given| given.substitute(here.scope.generics()))));
        let link = &function.links[object.link];
        is_instance(program, &link.class_type().substitute(by_table(&table)), link.class.arity, &wanted)
    }

    fn hand_over(&mut self, body: usize, end: End, object: Object) {
        let (Shared { program, receivers, judge, .. }, view) = (self.shared, &self.family.bodies[body].view);
        let function = &self.family.functions[object.function];
        if self.traces.of[object.function].kept.is_some() {
            return;
        }
        let chain = match receiver_at(program, view, end.at, end.operand, function.first().class.arity) {
            Ok(receiver) => {
                receivers.chain(program, judge, self.family.root(), receiver).map(|chain| (receiver, chain))
            }
            Err(reason) => Err(Refusal::Because(reason, view.method)),
        };
        let (reason, method) = match chain {
            Ok((receiver, chain)) => {
                let trace = &mut self.traces.of[object.function];
                trace.copy_bytes += chain.bytes;
                trace.is_called_repeatedly |= chain.repeats;
                return self.record(object, body, end.at, Kind::Handover(receiver));
            }
            Err(Refusal::Because(reason, method)) => (reason, method),
            Err(Refusal::Pending(method)) => {
                self.traces.would_wait |= method != self.family.root();
                (Reason::Escapes, method)
            }
        };
        let inside = (method != view.method).then_some(Site::Method(method));
        let mut finding = Finding::new(reason, function.place()).with([view.site(end.at)]).with(inside);
        if matches!(reason, Reason::DependencyMissing | Reason::DependencyNotTrusted) {
            let named =
                view.callee(program, end.at).and_then(|callee| callee.owner.name()).filter(|_| method.is_in_main());
            finding.dependency =
                Some(named.map_or(program.module(method.module).name(), |name| program.home_of(name)).to_owned());
        }
        let pass = if reason == Reason::Escapes { Pass::LiftClosures } else { Pass::Specialize };
        self.traces.of[object.function].kept = Some(Kept { pass, finding });
    }
}

/// Whether an object of this closure class is always a `wanted`.
fn is_instance(program: &Program, class: &Type, arity: usize, wanted: &Type) -> bool {
    let Some(base) = class.defined().and_then(|id| program.base(id)) else { return false };
    let base = base.substitute(Generics::of_type(class.arguments()));
    // `FSharpFunc<A, B, R>` derives from `FSharpFunc<A, FSharpFunc<B, R>>`.
    let is_curried = || {
        let Some((result, parameters)) = base.arguments().split_last().filter(|_| arity > 1) else { return false };
        let rest = parameters.iter().try_fold(wanted, |rest, parameter| match rest.arguments() {
            [first, rest_of_it] if first == parameter && arity_of(program, rest.name()?) == Some(1) => Some(rest_of_it),
            _ => None,
        });
        rest == Some(result)
    };
    [&Type::OBJECT, class, &base].contains(&wanted) || is_curried()
}
