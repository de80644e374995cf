//! Settles which closures of a family go, and what that makes of its code.

use super::emit::emit;
use super::family::Family;
use super::plan::{Edit, Plan};
use super::shared::Shared;
use super::trace::{Kept, Kind, Trace, trace};
use crate::error::Result;
use crate::findings::{Finding, Site};
use crate::model::{MethodId, NewType, TypeId};
use crate::rules::{self, Refusal, Ruling};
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
    pub kept: Vec<Kept>,
    pub ruling: Option<Ruling>,
    pub copy_bytes: usize,
}

fn pass_of(trace: &Trace) -> Pass {
    let is_handed_over = trace.uses.iter().any(|used| matches!(used.kind, Kind::Handover(_)));
    if is_handed_over { Pass::Specialize } else { Pass::LiftClosures }
}

impl Study {
    pub fn of(shared: &Shared<'_>, root: MethodId) -> Result<Option<Self>> {
        let Some(mut family) = Family::of(shared.program, shared.census, root)? else { return Ok(None) };
        let traced = trace(shared, &mut family)?;
        let is_opted_out = family.bodies.iter().any(|body| shared.judge.is_opted_out(body.view.method));
        let would_wait = traced.would_wait && shared.is_on(Pass::Specialize) && !is_opted_out;
        let mut study = Self { family, traces: traced.of, would_wait, is_opted_out };
        for function in 0..study.traces.len() {
            if study.traces[function].kept.is_some() {
                study.keep_held_by(function);
            }
        }
        for function in 0..study.traces.len() {
            if is_opted_out {
                study.traces[function].kept = None;
                study.keep(function, Reason::OptedOut);
            } else if !shared.is_on(pass_of(&study.traces[function])) {
                study.keep(function, Reason::PassIsOff);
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
        let mut outcome = Outcome { kept: Vec::new(), ruling: None, copy_bytes: 0 };
        let has_work = |trace: &Trace| {
            trace.kept.is_none() || trace.uses.iter().any(|used| matches!(used.kind, Kind::Call { .. }))
        };
        let mut may_call_directly = true;
        for round in 1..=MAX_PLANS + 1 {
            if self.is_opted_out || !self.traces.iter().any(has_work) {
                break;
            }
            let mut plan = Plan::new(shared, &self.family, &self.traces, may_call_directly)?;
            let host = check(&mut plan)?;
            if plan.objections.is_empty() {
                let mut ruling = shared.judge.rule_on(self.describe(&plan, host)?.0);
                if ruling.as_ref().is_err_and(|refusal| refusal.reason == Reason::WouldUseHelper) {
                    plan.pad();
                    ruling = shared.judge.rule_on(self.describe(&plan, host)?.0);
                }
                let Err(Refusal { reason, body, .. }) = ruling else {
                    outcome.ruling = Some(ruling);
                    outcome.copy_bytes = self.copying().map(|(_, trace)| trace.copy_bytes).sum();
                    break;
                };
                let routine = &plan.routines[self.describe(&plan, host)?.1[body.0]];
                let callees = routine.calls().map(|(_, to, _)| plan.routines[to].function);
                let blamed: Vec<usize> = if routine.is_kept() { callees.collect() } else { vec![routine.function] };
                if blamed.is_empty() {
                    may_call_directly = false;
                    continue;
                }
                plan.objections.extend(blamed.into_iter().map(|function| (function, reason)));
            }
            let last_reason = plan.objections[plan.objections.len() - 1].1;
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

    fn describe(&self, plan: &Plan<'_>, host: Option<TypeId>) -> Result<(rules::Edit, Vec<usize>)> {
        let mut outcome = rules::Edit::default();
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
            outcome.findings.push((pass, Finding::new(reason, function.place()).with(receivers)));
            outcome.retired.extend(function.links.iter().map(|link| (pass, link.class.id)));
            outcome.relies_on.extend(&trace.relies_on);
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
            for (&at, edit) in &routine.edits {
                if let Edit::Direct(function) = edit {
                    let finding = Finding::new(Reason::CalleeKnown, body.view.site(at))
                        .with([self.family.functions[*function].place()]);
                    outcome.findings.push((Pass::LiftClosures, finding));
                }
            }
        }
        let (root, program) = (self.family.root(), plan.shared.program);
        outcome.class =
            Some(NewType::static_class(format!("{}@specialized{}", program.short_name(root), root.row), host));
        let routines;
        (routines, outcome.bodies) = emit(plan, &passes)?.into_iter().unzip();
        Ok((outcome, routines))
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
    }
    if plan.objections.is_empty() { plan.find_host() } else { Ok(None) }
}
