//! Settles which closures of a family go, and what that makes of its code.

use std::collections::BTreeMap;

use super::Shared;
use super::classes::Class;
use super::emit::{Output, emit};
use super::family::Family;
use super::plan::{Edge, Edit, Plan};
use super::trace::{Kept, Kind, Trace, Use, trace};
use crate::error::Result;
use crate::il::Op;
use crate::model::{MethodId, ModuleId, TypeId};
use crate::passes::findings::{Finding, Site};
use crate::{Pass, Reason};

/// After this many plans that each kept some more closures, all are kept.
const MAX_PLANS: usize = 8;

/// A family with its closures traced.
pub(super) struct Study {
    pub family: Family,
    pub traces: Vec<Trace>,
    pub would_wait: bool,
    is_opted_out: bool,
}

pub(super) struct Outcome {
    pub root: MethodId,
    pub changes: Vec<(Pass, Finding)>,
    pub kept: Vec<Kept>,
    /// By routine, with the pass that each is owed to.
    pub outputs: BTreeMap<usize, (Pass, Output)>,
    /// The classes of the closures that go.
    pub classes: Vec<(Pass, Class)>,
    /// The type that the class of the copies is nested in.
    pub host: Option<TypeId>,
    pub relies_on: Vec<ModuleId>,
    pub copy_bytes: usize,
    /// See [`Plan::widened`].
    pub widened: Vec<Edge>,
    /// The methods in which a loop has taken the place of a `tail.` call.
    pub looped: Vec<MethodId>,
    /// See [`Plan::worth_inlining`].
    pub inlined: Vec<MethodId>,
}

fn pass_of(trace: &Trace) -> Pass {
    let is_handed_over = trace.uses.iter().any(|used| matches!(used.kind, Kind::Handover(_)));
    if is_handed_over { Pass::Specialize } else { Pass::LiftClosures }
}

impl Study {
    pub fn of(shared: &Shared<'_>, root: MethodId) -> Result<Option<Self>> {
        let Some(mut family) = Family::of(shared.program, shared.census, root)? else { return Ok(None) };
        let traced = trace(shared, &mut family)?;
        let is_opted_out = family.bodies.iter().any(|body| shared.opt_out.covers(shared.program, body.view.method));
        let would_wait = traced.would_wait && shared.is_on(Pass::Specialize) && !is_opted_out;
        let mut study = Self { family, traces: traced.of, would_wait, is_opted_out };
        for function in 0..study.traces.len() {
            if study.traces[function].kept.is_some() {
                study.keep_held_by(function);
            }
        }
        let is_beside_jump = |family: &Family, used: &Use| {
            let needs_jumps = |method| shared.with_jumps.contains(&method);
            let view = &family.bodies[used.body].view;
            match used.kind {
                Kind::Carry => false,
                Kind::Read { .. } => view.op(used.at) == Op::Ldflda && needs_jumps(view.method),
                Kind::Call { .. } => !view.is_prefixed(used.at) && needs_jumps(view.method),
                Kind::Handover(receiver) => needs_jumps(view.method) || needs_jumps(receiver.method),
            }
        };
        for function in 0..study.traces.len() {
            if is_opted_out {
                study.traces[function].kept = None;
                study.keep(function, Reason::OptedOut);
            } else if !shared.is_on(pass_of(&study.traces[function])) {
                study.keep(function, Reason::PassIsOff);
            } else if study.traces[function].uses.iter().any(|used| is_beside_jump(&study.family, used)) {
                study.keep(function, Reason::MayBreakJump);
            }
        }
        Ok(Some(study))
    }

    /// The functions that would go at the price of copies.
    pub fn copying(&self) -> impl Iterator<Item = (usize, &Trace)> {
        self.traces.iter().enumerate().filter(|(_, trace)| trace.kept.is_none() && trace.copy_bytes > 0)
    }

    /// Keeps a closure, and so all that it holds.
    pub fn keep(&mut self, function: usize, reason: Reason) {
        let trace = &mut self.traces[function];
        if trace.kept.is_none() {
            trace.kept = Some(Kept {
                pass: pass_of(trace),
                finding: Finding::new(reason, self.family.functions[function].place()),
            });
            self.keep_held_by(function);
        }
    }

    fn keep_held_by(&mut self, function: usize) {
        let mut pending = vec![function];
        while let Some(holder) = pending.pop() {
            let Trace { holds, overwritten, .. } = &self.traces[holder];
            let held: Vec<usize> = holds.iter().chain(overwritten).flatten().map(|object| object.function).collect();
            for function in held {
                if self.traces[function].kept.is_none() {
                    let places = &self.family.functions;
                    let finding = Finding::new(Reason::HeldByEscapingClosure, places[function].place())
                        .with([places[holder].place()]);
                    self.traces[function].kept = Some(Kept { pass: Pass::LiftClosures, finding });
                    pending.push(function);
                }
            }
        }
    }

    pub fn settle(mut self, shared: &Shared<'_>) -> Result<Outcome> {
        let (changes, outputs, classes, relies_on, widened, looped, inlined) = Default::default();
        let mut outcome = Outcome {
            root: self.family.root(),
            changes,
            kept: Vec::new(),
            outputs,
            classes,
            host: None,
            relies_on,
            copy_bytes: 0,
            widened,
            looped,
            inlined,
        };
        let has_work = |trace: &Trace| {
            trace.kept.is_none() || trace.uses.iter().any(|used| matches!(used.kind, Kind::Call { .. }))
        };
        for round in 1..=MAX_PLANS + 1 {
            if self.is_opted_out || !self.traces.iter().any(has_work) {
                break;
            }
            let mut plan = Plan::new(shared, &self.family, &self.traces)?;
            outcome.host = check(&mut plan)?;
            let Some(&(_, last_reason)) = plan.objections.last() else {
                self.describe(&plan, &mut outcome)?;
                break;
            };
            plan.objections.into_iter().for_each(|(function, reason)| self.keep(function, reason));
            if round == MAX_PLANS {
                (0..self.traces.len()).for_each(|function| self.keep(function, last_reason));
            }
        }
        let unreadable = self
            .family
            .unreadable
            .iter()
            .map(|class| Finding::new(Reason::UnusualClosure, Site::Closure(class.id, class.entry)));
        outcome.kept.extend(self.traces.into_iter().filter_map(|trace| trace.kept));
        outcome.kept.extend(unreadable.map(|finding| Kept { pass: Pass::LiftClosures, finding }));
        Ok(outcome)
    }

    fn describe(&self, plan: &Plan<'_>, outcome: &mut Outcome) -> Result<()> {
        let bodies = &self.family.bodies;
        let mut passes = vec![Pass::LiftClosures; plan.routines.len()];
        passes[bodies.len()..].fill(Pass::Specialize);
        for (index, (function, trace)) in
            self.family.functions.iter().zip(&self.traces).enumerate().filter(|(_, (_, trace))| trace.kept.is_none())
        {
            let pass = pass_of(trace);
            let receivers = trace.uses.iter().filter_map(|used| {
                if let Kind::Handover(receiver) = used.kind { Some(Site::Method(receiver.method)) } else { None }
            });
            let reason = if pass == Pass::Specialize { Reason::OnlyCalledByCallee } else { Reason::NeverEscapes };
            outcome.changes.push((pass, Finding::new(reason, function.place()).with(receivers)));
            outcome.classes.extend(function.links.iter().map(|link| (pass, link.class)));
            outcome.relies_on.extend(&trace.relies_on);
            outcome.copy_bytes += trace.copy_bytes;
            if pass == Pass::Specialize {
                trace
                    .uses
                    .iter()
                    .map(|used| used.body)
                    .chain([index + 1, function.creator])
                    .for_each(|body| passes[body] = pass);
            }
        }
        for (body, routine) in bodies.iter().zip(&plan.routines) {
            let replaces_prefix =
                |(&at, edit): (&usize, &Edit)| matches!(edit, Edit::Loop) && body.view.is_prefixed(at);
            outcome.looped.extend(routine.edits.iter().any(replaces_prefix).then_some(body.view.method));
            for (&at, edit) in &routine.edits {
                if let Edit::Direct(function) = edit {
                    let finding = Finding::new(Reason::CalleeKnown, body.view.site(at))
                        .with([self.family.functions[*function].place()]);
                    outcome.changes.push((Pass::LiftClosures, finding));
                }
            }
        }
        outcome.inlined = plan.worth_inlining();
        outcome.widened.clone_from(&plan.widened);
        outcome.outputs = emit(plan)?.into_iter().map(|(index, output)| (index, (passes[index], output))).collect();
        Ok(())
    }
}

/// Completes the plan, or leaves objections in it. Returns where the copies go.
fn check(plan: &mut Plan<'_>) -> Result<Option<TypeId>> {
    let mut edges = plan.edges();
    if plan.objections.is_empty() {
        plan.find_environments(&edges)?;
        plan.weigh_captures(&edges);
    }
    if plan.objections.is_empty() {
        plan.make_loops(&mut edges);
        plan.keep_off_helper(&edges);
    }
    if plan.objections.is_empty() { plan.find_host() } else { Ok(None) }
}
