//! Settles which closures of a family go, and what that makes of its code.

use super::emit::{changed, emit};
use super::family::{ClosureId, Family, RoutineId};
use super::plan::{Plan, Role, Step};
use super::shared::Shared;
use super::trace::{Kept, Kind, Trace, trace};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::ir::Table;
use crate::model::{MethodId, NewType, TypeId};
use crate::rules::{Approved, Edit, Ruling};
use crate::{Pass, Reason};

/// After this many plans that each kept some more closures, all are kept.
const MAX_PLANS: usize = 8;

/// A family with its closures traced.
pub(super) struct Study {
    pub family: Family,
    pub traces: Table<ClosureId, Trace>,
    pub would_wait: bool,
    is_opted_out: bool,
}

pub(super) struct Outcome {
    pub kept: Vec<Kept>,
    pub ruling: Option<Ruling>,
    pub copy_bytes: usize,
}

fn pass_of(trace: &Trace) -> Pass {
    let is_handed_over = trace.uses.iter().any(|used| matches!(used.kind, Kind::Handover(_)));
    if is_handed_over { Pass::Specialize } else { Pass::LiftClosures }
}

impl Study {
    pub fn of(shared: &Shared<'_>, root: MethodId) -> Result<Self> {
        let mut family = Family::of(shared.program, shared.census, root)?;
        let traced = trace(shared, &mut family);
        let is_opted_out = family.bodies.iter().any(|(_, body)| shared.judge.is_opted_out(body.method));
        let would_wait = traced.would_wait && shared.is_on(Pass::Specialize) && !is_opted_out;
        let mut study = Self { family, traces: traced.of, would_wait, is_opted_out };
        for id in study.traces.keys() {
            if study.traces[id].kept.is_some() {
                study.keep_held_by(id);
            }
        }
        for id in study.traces.keys() {
            if is_opted_out {
                study.traces[id].kept = None;
                study.keep(id, Reason::OptedOut);
            } else if !shared.is_on(pass_of(&study.traces[id])) {
                study.keep(id, Reason::PassIsOff);
            }
        }
        Ok(study)
    }

    /// The closures that would go at the price of copies.
    pub fn copying(&self) -> impl Iterator<Item = (ClosureId, &Trace)> {
        self.traces.iter().filter(|(_, trace)| trace.kept.is_none() && trace.copy_bytes > 0)
    }

    /// Keeps a closure, and so all that it holds.
    pub fn keep(&mut self, id: ClosureId, reason: Reason) {
        let trace = &mut self.traces[id];
        if trace.kept.is_none() {
            let finding = Finding::new(reason, self.family.closures[id].place());
            trace.kept = Some(Kept { pass: pass_of(trace), finding });
            self.keep_held_by(id);
        }
    }

    fn keep_held_by(&mut self, id: ClosureId) {
        let mut pending = vec![id];
        while let Some(holder) = pending.pop() {
            for held in self.traces[holder].holds.clone().into_iter().flatten().map(|object| object.closure) {
                if self.traces[held].kept.is_none() {
                    let [place, holder] = [held, holder].map(|id| self.family.closures[id].place());
                    let finding = Finding::new(Reason::HeldByEscapingClosure, place).with([holder]);
                    self.traces[held].kept = Some(Kept { pass: Pass::LiftClosures, finding });
                    pending.push(held);
                }
            }
        }
    }

    pub fn settle(mut self, shared: &Shared<'_>) -> Result<Outcome> {
        let mut outcome = Outcome { kept: Vec::new(), ruling: None, copy_bytes: 0 };
        let has_work = |(_, trace): (_, &Trace)| {
            trace.kept.is_none() || trace.uses.iter().any(|used| matches!(used.kind, Kind::Call { is_whole: true, .. }))
        };
        let mut may_call_directly = true;
        for round in 1..=MAX_PLANS + 1 {
            if self.is_opted_out || !self.traces.iter().any(has_work) {
                break;
            }
            let (mut plan, handovers) = Plan::new(shared, &self.family, &self.traces, may_call_directly)?;
            plan.add_copies(handovers);
            if plan.objections.is_empty() {
                let edges = plan.edges();
                plan.find_environments(&edges)?;
                plan.weigh_captures(&edges);
                plan.make_loops(&edges);
            }
            if plan.objections.is_empty() {
                let (routine, reason) = match self.propose(&mut plan) {
                    Err((id, reason)) => (&plan.routines[id], reason),
                    Ok(approved) => {
                        outcome.ruling = Some(Ok(approved));
                        outcome.copy_bytes = self.copying().map(|(_, trace)| trace.copy_bytes).sum();
                        break;
                    }
                };
                let callees = routine.calls().map(|(_, to, _)| plan.routines[to].closure);
                let blamed: Vec<ClosureId> = if routine.is_kept() { callees.collect() } else { vec![routine.closure] };
                may_call_directly &= !blamed.is_empty();
                plan.objections.extend(blamed.into_iter().map(|closure| (closure, reason)));
            }
            let mut objections = plan.objections;
            if round == MAX_PLANS {
                let last = objections.last().map_or(Reason::OverBudget, |it| it.1);
                objections.extend(self.traces.keys().map(|closure| (closure, last)));
            }
            objections.into_iter().for_each(|(closure, reason)| self.keep(closure, reason));
        }
        outcome.kept.extend(self.traces.keys().filter_map(|id| self.traces[id].kept.take()));
        if self.family.bodies[RoutineId::ROOT].function.is_none() {
            let finding = Finding::new(Reason::UnsupportedShape, Site::Method(self.family.root()));
            outcome.kept.push(Kept { pass: Pass::LiftClosures, finding });
        }
        Ok(outcome)
    }

    /// Tries the plan with padding, and with its copies in another class, before giving the routine at fault.
    fn propose(&self, plan: &mut Plan<'_>) -> Result<Approved, (RoutineId, Reason)> {
        let (mut hosts, mut is_padded) = (hosts(plan), false);
        loop {
            let edit = self.describe(plan, hosts[0]).map_err(|id| (id, Reason::UnsupportedShape))?;
            match plan.shared.judge.rule_on(edit) {
                Ok(approved) => return Ok(approved),
                Err(it) if it.reason == Reason::WouldUseHelper && !std::mem::replace(&mut is_padded, true) => {
                    plan.pad()
                }
                Err(it) if it.reason == Reason::OutOfReach && hosts.len() > 1 => _ = hosts.remove(0),
                Err(refusal) => return Err((changed(plan)[refusal.body.0], refusal.reason)),
            }
        }
    }

    fn describe(&self, plan: &Plan<'_>, host: Option<TypeId>) -> Result<Edit, RoutineId> {
        let (mut edit, family) = (Edit::default(), &self.family);
        let mut passes = plan
            .routines
            .map(|id| if plan.routines[id].copy().is_some() { Pass::Specialize } else { Pass::LiftClosures });
        for (id, trace) in self.traces.iter().filter(|(_, trace)| trace.kept.is_none()) {
            let (closure, pass) = (&family.closures[id], pass_of(trace));
            let receivers = trace.uses.iter().filter_map(|used| {
                if let Kind::Handover(receiver) = used.kind { Some(Site::Method(receiver.method)) } else { None }
            });
            let reason = if pass == Pass::Specialize { Reason::OnlyCalledByCallee } else { Reason::NeverEscapes };
            edit.findings.push((pass, Finding::new(reason, closure.place()).with(receivers)));
            edit.retired.extend(closure.links.iter().map(|link| (pass, link.class.id)));
            edit.relies_on.extend(&trace.relies_on);
            if pass == Pass::Specialize {
                trace.uses.iter().map(|used| used.body).chain([id.code()]).for_each(|body| passes[body] = pass);
            }
        }
        for (id, routine) in plan.routines.iter() {
            for (&call, step) in &routine.steps {
                if let Step::Direct(closure) = step {
                    let finding = Finding::new(Reason::CalleeKnown, family.site(id, call));
                    edit.findings.push((Pass::LiftClosures, finding.with([family.closures[*closure].place()])));
                }
            }
        }
        let name = format!("{}@specialized{}", plan.shared.program.short_name(family.root()), family.root().row);
        Ok(Edit { class: Some(NewType::static_class(name, host)), bodies: emit(plan, &passes)?, ..edit })
    }
}

/// The types that the class of the copies might be nested in, the likeliest first. `None` is the top level.
fn hosts(plan: &Plan<'_>) -> Vec<Option<TypeId>> {
    let program = plan.shared.program;
    let copies = plan.routines.iter().filter_map(|(_, routine)| match &routine.role {
        Role::Copy(copy, template) => Some(copy.method.definition.filter(|_| template.needs_owner)),
        _ => None,
    });
    let mut hosts: Vec<Option<TypeId>> = copies.map(|method| method.map(|it| program.owner(it))).collect();
    hosts.sort_unstable_by(|one, other| other.cmp(one));
    hosts.push((!hosts.is_empty()).then(|| program.owner(plan.family.root())));
    hosts.dedup();
    hosts
}
