//! Applies every rule to one edit.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::draft::{BodyIndex, Draft, Past};
use super::edit::{Body, COMPARISONS, Edit, Home, Source};
use super::frames::{Compiling, Frames, MAX_INLINE_DEPTH};
use super::moved_code::Inputs;
use super::routine::{Routine, Site};
use super::tail_calls::TailCalls;
use super::weight::{Frame, Inlinee, Outline, Weight};
use super::{jit_faults, moved_code};
use crate::analysis::calls::Target;
use crate::analysis::conventions::Convention;
use crate::analysis::graph::CallGraph;
use crate::analysis::growth::Growth;
use crate::analysis::memo::Memo;
use crate::analysis::opt_out::OptOut;
use crate::findings::Finding;
use crate::il::{Op, Splice};
use crate::metadata::flags::ImplFlags;
use crate::model::{Code, MethodId, Program, Ref};
use crate::{Pass, Reason, TailPolicy};

/// The metadata that a new method needs besides its code, and that each generic member which it names may need.
const METHOD_BYTES: usize = 64;
const GENERIC_REFERENCE_BYTES: usize = 8;
/// No larger body is inlined.
const MAX_INLINED_BYTES: usize = 1024;

pub(crate) type Ruling = Result<Approved, Refusal>;

pub(crate) struct Approved {
    pub(super) edit: Edit,
    pub(super) flags: Vec<ImplFlags>,
    pub(super) first_frames: Vec<Frame>,
    pub(super) relies_on_graph: bool,
    /// An estimate.
    pub added_bytes: usize,
    /// Why a method that has lost its last prefix must still be optimised at once.
    pub pinned_because: Option<Reason>,
}

impl Approved {
    /// Whether the JIT may inline the first method.
    pub fn may_be_inlined(&self) -> bool {
        self.flags.first().is_some_and(|flags| !flags.contains(ImplFlags::NO_INLINING))
    }

    /// For an edit that was worked out only to be explained, after the budget had run out.
    pub fn over_budget(self) -> Ruling {
        Err(Refusal { reason: Reason::OverBudget, body: BodyIndex(0), findings: self.edit.findings })
    }

    /// The pass whose budget pays for the edit.
    pub(super) fn payer(&self) -> Option<Pass> {
        self.edit.bodies.last().map(|body| body.pass)
    }
}

pub(crate) struct Refusal {
    pub reason: Reason,
    /// The body at fault, so that a pass can propose less.
    pub body: BodyIndex,
    pub findings: Vec<(Pass, Finding)>,
}

/// What the rules know that lasts from one pass to the next.
pub(super) struct Standing {
    pub conventions: &'static [Convention],
    pub policy: TailPolicy,
    pub opt_out: OptOut,
    pub growth: Growth,
    pub first_frames: FxHashMap<MethodId, Frame>,
    /// Until the method changes, or the graph learns of that.
    pub outlines: Memo<MethodId, Arc<Outline>>,
    pub changed_since_graph: BTreeSet<MethodId>,
}

pub(crate) struct Judge<'a> {
    program: &'a Program,
    graph: &'a CallGraph,
    standing: &'a Standing,
    weights: Memo<(MethodId, usize), Weight>,
    inputs: Inputs<'a>,
}

type Objection = (BodyIndex, Reason);

impl<'a> Judge<'a> {
    pub(super) fn new(program: &'a Program, graph: &'a CallGraph, standing: &'a Standing) -> Self {
        graph.prepare(program);
        Self { program, graph, standing, weights: Memo::default(), inputs: Inputs::new(program) }
    }

    /// An edit that changes or copies such a method is refused, so a pass need not build one.
    pub fn is_opted_out(&self, id: MethodId) -> bool {
        self.standing.opt_out.covers(self.program, id)
    }

    pub fn rule_on(&self, mut edit: Edit) -> Ruling {
        match self.examine(&mut edit) {
            Ok((Compiling { flags, first_frames, pinned_because }, added_bytes, relies_on_graph)) => {
                Ok(Approved { edit, flags, first_frames, relies_on_graph, added_bytes, pinned_because })
            }
            Err((body, reason)) => Err(Refusal { reason, body, findings: edit.findings }),
        }
    }

    fn examine(&self, edit: &mut Edit) -> Result<(Compiling, usize, bool), Objection> {
        let numbered = edit.bodies.iter().enumerate();
        let pasts = numbered.map(|(index, body)| self.past_of(body).map_err(|reason| (BodyIndex(index), reason)));
        let pasts: Vec<Past> = pasts.collect::<Result<_, _>>()?;
        // Dropping a prefix can only be proved on the code that results, and that code has no such prefix left.
        let compiling = match self.check(edit, &pasts)? {
            Checked::Fine(compiling) => compiling,
            Checked::Slowed(calls) => {
                edit.bodies.iter_mut().zip(calls).for_each(|(body, calls)| drop_prefixes(&mut body.code, &calls));
                match self.check(edit, &pasts)? {
                    Checked::Fine(compiling) => compiling,
                    Checked::Slowed(_) => return Err((BodyIndex(0), Reason::WouldUseHelper)),
                }
            }
        };
        let (mut added, mut removed, mut relies_on_graph) = (0, 0, false);
        for (index, (body, past)) in edit.bodies.iter_mut().zip(&pasts).enumerate() {
            let own = past.own.as_ref().map(|own| &*own.code);
            jit_faults::amend(self.program, &mut body.code, own).map_err(|reason| (BodyIndex(index), reason))?;
            let prefixes = |code: &Code| code.instructions.iter().filter(|it| it.op == Op::Tail).count();
            relies_on_graph |= own.map(prefixes) != Some(prefixes(&body.code)) || body.home.declaration().is_some();
            added += bytes_of(&body.code) + if body.home.id().is_none() { METHOD_BYTES } else { 0 };
            removed += own.filter(|_| body.home.id().is_some()).map_or(0, bytes_of);
        }
        Ok((compiling, added.saturating_sub(removed), relies_on_graph))
    }

    fn check(&self, edit: &Edit, pasts: &[Past]) -> Result<Checked, Objection> {
        let Standing { conventions, policy, growth, first_frames, .. } = self.standing;
        let draft = Draft::new(self.program, self.graph, growth, edit, pasts)
            .ok_or((BodyIndex(0), Reason::UnsupportedShape))?;
        let tail_calls = TailCalls { draft: &draft, conventions, policy: *policy };
        let mut slowed = Vec::new();
        for member in &draft.members {
            let checked = moved_code::check(&draft, member, &self.inputs)
                .and_then(|()| jit_faults::check(self.program, member))
                .and_then(|()| tail_calls.check(member));
            slowed.push(checked.map_err(|reason| (member.index, reason))?);
        }
        if slowed.iter().any(|calls| !calls.is_empty()) {
            return Ok(Checked::Slowed(slowed));
        }
        let earlier = |body: &Body| match body.home {
            Home::New(..) => None,
            Home::Existing(id) | Home::Redeclared(id, _) => first_frames.get(&id).copied(),
        };
        let earlier = edit.bodies.iter().map(earlier).collect();
        let weight_of_callee = |site: &Site| self.weight_of_callee(Inlinee::at(self.program, site), 0);
        Frames { draft: &draft, policy: *policy, weight_of_callee: &weight_of_callee, earlier }
            .settle()
            .map(Checked::Fine)
    }

    fn past_of(&self, body: &Body) -> Result<Past, Reason> {
        if body.home.id().into_iter().chain(body.sources().map(|source| source.id)).any(|id| self.is_opted_out(id)) {
            return Err(Reason::OptedOut);
        }
        let read = |source: &Source| self.routine(source).map(Arc::new).ok_or(Reason::CannotBeCopied);
        Ok(Past {
            own: body.own.as_ref().map(read).transpose()?,
            merged: body.merged.iter().map(read).collect::<Result<_, _>>()?,
        })
    }

    fn routine(&self, source: &Source) -> Option<Routine<'static>> {
        let (program, id) = (self.program, source.id);
        let (mut method, mut code) = (program.self_reference(id).ok()?, program.code(id).ok()??);
        if let Some(generics) = source.generics() {
            (method, code) = (method.substitute(generics), code.substitute(generics));
        }
        let mut routine = Routine::new(program, self.graph, method, program.impl_flags(id), Cow::Owned(code));
        if self.graph.knows(id) && !self.standing.changed_since_graph.contains(&id) {
            let narrowed = self.graph.calls(id).iter().filter(|call| matches!(call.target, Target::OneOf(_)));
            for call in narrowed {
                if let Ok(index) = routine.sites.binary_search_by_key(&(call.at as usize), |site| site.at) {
                    routine.sites[index].target = call.target.clone();
                }
            }
        }
        Some(routine)
    }

    /// What the JIT would bring into the caller by inlining the callee.
    fn weight_of_callee(&self, callee: Inlinee, depth: usize) -> Weight {
        match callee.known.filter(|_| depth < MAX_INLINE_DEPTH) {
            Some(id) => self.weights.get((id, depth), || self.weigh(id, depth)),
            None => callee.otherwise,
        }
    }

    fn weigh(&self, id: MethodId, depth: usize) -> Weight {
        let outline = self.standing.outlines.get(id, || Arc::new(self.outline(id)));
        let weights = outline.callees.iter().map(|&callee| self.weight_of_callee(callee, depth + 1));
        outline.own.plus(weights.fold(Weight::default(), if outline.keeps_one { Weight::or } else { Weight::plus }))
    }

    fn outline(&self, id: MethodId) -> Outline {
        let flags = self.program.impl_flags(id);
        let is_large = self.program.il_bytes(id).is_some_and(|bytes| bytes > MAX_INLINED_BYTES);
        let has_prefix = self.graph.knows(id) && self.graph.facts(id).has_prefix();
        if has_prefix
            || flags.contains(ImplFlags::NO_INLINING)
            || (is_large && !flags.contains(ImplFlags::AGGRESSIVE_INLINING))
        {
            return Outline::default();
        }
        let Some(routine) = self.routine(&id.into()) else {
            return Outline { own: Weight::UNREAD, ..Outline::default() };
        };
        let callees = routine.sites.iter().filter(|site| site.target != Target::Method(id));
        Outline {
            own: Weight::of(self.program, &routine),
            callees: callees.map(|site| Inlinee::at(self.program, site)).collect(),
            keeps_one: self.program.type_simple_name(self.program.owner(id)) == COMPARISONS
                && routine.code.contains(Op::Ldtoken),
        }
    }
}

enum Checked {
    Fine(Compiling),
    /// By body: the tail calls that were jumps, would now go through the helper, and may be ordinary calls instead.
    Slowed(Vec<Vec<usize>>),
}

fn drop_prefixes(code: &mut Code, calls: &[usize]) {
    let mut splice = Splice::new();
    calls.iter().filter_map(|&at| code.prefix(at, Op::Tail)).for_each(|prefix| splice.remove(prefix));
    splice.apply(code);
}

fn bytes_of(code: &Code) -> usize {
    let of = |named: Option<&Ref>| match named {
        Some(Ref::Method(method)) if !method.arguments.is_empty() || !method.owner.arguments().is_empty() => {
            5 + GENERIC_REFERENCE_BYTES
        }
        Some(_) => 5,
        None => 2,
    };
    code.instructions.iter().map(|instruction| of(instruction.reference())).sum()
}
