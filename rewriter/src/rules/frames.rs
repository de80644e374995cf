//! How each method of an edit must be compiled, and whether its frame then stays within twice what it was.
//!
//! Besides replacing the frame, `tail.` has its method optimised at once and never inlined. Each of those is given up
//! only on a proof of its own; otherwise a flag keeps it.

use std::cell::RefCell;

use super::draft::{BodyIndex, Draft, Forebear, Member};
use super::holding;
use super::routine::{Routine, Site};
use super::weight::{BARE_FRAME, Frame, Weight};
use crate::analysis::conventions::{Convention, Passage};
use crate::analysis::traits::Trait;
use crate::fsharp::collections::Role;
use crate::il::Op;
use crate::metadata::flags::ImplFlags;
use crate::reason::require;
use crate::{Reason, TailPolicy};

/// How deeply the JIT is taken to inline.
pub(super) const MAX_INLINE_DEPTH: usize = 4;

/// The helper's dispatcher and the stub that it calls.
const HELPER_FRAMES: u32 = 96;

pub(super) struct Frames<'a> {
    pub draft: &'a Draft<'a>,
    pub policy: TailPolicy,
    /// What inlining the callee of a site that leaves the edit would bring.
    pub weight_of_callee: &'a dyn Fn(&Site) -> Weight,
    /// By body: the frame before any edit, if an earlier one has changed it.
    pub earlier: Vec<Option<Frame>>,
}

pub(super) struct Compiling {
    pub flags: Vec<ImplFlags>,
    pub first_frames: Vec<Frame>,
    /// Why the first method that lost its last prefix must still be optimised at once.
    pub pinned_because: Option<Reason>,
}

impl Frames<'_> {
    pub fn settle(&self) -> Result<Compiling, (BodyIndex, Reason)> {
        let members = &self.draft.members;
        let mut scales = Scales {
            frames: self,
            flags: members.iter().map(|member| member.now.flags).collect(),
            known: RefCell::new(vec![None; members.len()]),
        };
        let mut pinned_because = None;
        for member in members {
            if let Some(reason) = self.must_skip_tiering(member) {
                scales.flags[member.index.0] |= ImplFlags::AGGRESSIVE_OPTIMIZATION;
                pinned_because.get_or_insert(reason);
            }
        }
        // Callers come first: what they forbid to be inlined is then free to inline its own callees.
        let (outer, inner): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.has_unknown_callers());
        let first_frames: Vec<Frame> = members.iter().map(|member| self.first_frame(member)).collect();
        for member in outer.into_iter().chain(inner) {
            scales.balance(member, first_frames[member.index.0]).map_err(|reason| (member.index, reason))?;
        }
        Ok(Compiling { flags: scales.flags, first_frames, pinned_because })
    }

    fn must_skip_tiering(&self, member: &Member<'_>) -> Option<Reason> {
        let draft = self.draft;
        let is_called_by_optimised = || {
            let mut callers = draft.members.iter().filter(|caller| caller.callees.contains(&Some(member.index)));
            callers.any(Member::was_optimised_at_once)
        };
        if member.now.is_optimised_at_once() {
            None
        } else if !member.was_optimised_at_once() {
            // What a new method is given, an unoptimised caller holds anyway.
            let is_exposed = member.past.own.is_none() && is_called_by_optimised();
            (is_exposed && holding::could_leak(draft, member)).then_some(Reason::WalksArgument)
        } else if draft.needs_jumps(member) {
            Some(Reason::UnprefixedCycle)
        } else if draft.waits_in_known_recursion(member) {
            Some(Reason::Recursive)
        } else if holding::could_leak(draft, member) {
            let waits_earlier = member
                .now
                .sites
                .iter()
                .enumerate()
                .any(|(index, site)| site.is_last && !draft.leads_to(member, index, Trait::RunsLong));
            Some(if waits_earlier { Reason::WaitsForWalk } else { Reason::WalksArgument })
        } else {
            draft.waits_in_recursion(member).then_some(Reason::MayRecur)
        }
    }

    fn old_weight(&self, routine: &Routine<'_>) -> Weight {
        let callees = routine.sites.iter().map(|site| (self.weight_of_callee)(site));
        callees.fold(Weight::of(self.draft.program, routine), Weight::plus)
    }

    /// The stack that lay under the member's code, if every call of it stands for one that went through the runtime's
    /// helper, or through one of FSharp.Core's collection functions.
    fn frames_between(&self, member: &Member<'_>) -> u32 {
        let program = self.draft.program;
        let bytes = |old: &Forebear<'_>| match &old.site.callee {
            Some(callee) if Role::of(program, callee).is_some() => Frame::TYPICAL.optimised,
            _ if old.site.is_prefixed
                && old.routine.passage(program, old.site, Convention::SystemV) == Some(Passage::Helper) =>
            {
                HELPER_FRAMES
            }
            _ => 0,
        };
        let calls = self.draft.members.iter().flat_map(|caller| caller.callees.iter().zip(&caller.forebears));
        let entries = calls.filter(|(callee, _)| **callee == Some(member.index));
        entries.map(|(_, forebears)| forebears.iter().map(bytes).max().unwrap_or(0)).min().unwrap_or(HELPER_FRAMES)
    }

    /// A loop that several methods became waits in the place of any one of them.
    fn first_frame(&self, member: &Member<'_>) -> Frame {
        let of = |routine: &Routine<'_>| Frame::of(self.draft.program, routine, self.old_weight(routine));
        (self.earlier[member.index.0])
            .or_else(|| member.past.own.as_deref().map(of))
            .or_else(|| {
                member.past.merged.iter().map(|merged| of(merged)).min().map(|it| it.plus(self.frames_between(member)))
            })
            .unwrap_or(Frame::TYPICAL)
    }
}

/// The weights of the edit's methods, under the flags chosen so far.
struct Scales<'a> {
    frames: &'a Frames<'a>,
    flags: Vec<ImplFlags>,
    known: RefCell<Vec<Option<Weight>>>,
}

impl Scales<'_> {
    fn may_be_inlined(&self, member: &Member<'_>) -> bool {
        member.now.may_be_inlined() && !self.flags[member.index.0].contains(ImplFlags::NO_INLINING)
    }

    fn forbid_inlining(&mut self, index: BodyIndex) {
        self.flags[index.0] = self.flags[index.0].difference(ImplFlags::AGGRESSIVE_INLINING) | ImplFlags::NO_INLINING;
        self.known.get_mut().fill(None);
    }

    fn weight(&self, member: &Member<'_>, depth: usize) -> Weight {
        if let Some(known) = self.known.borrow()[member.index.0] {
            return known;
        }
        // The JIT does not inline a method into itself.
        self.known.borrow_mut()[member.index.0] = Some(Weight::default());
        let draft = self.frames.draft;
        let of_site = |(site, callee): (&Site, &Option<BodyIndex>)| match callee.map(|it| &draft.members[it.0]) {
            Some(callee) if site.is_prefixed || !self.may_be_inlined(callee) => Weight::default(),
            Some(_) if depth > 2 * MAX_INLINE_DEPTH => Weight::UNREAD,
            Some(callee) => self.weight(callee, depth + 1),
            None => (self.frames.weight_of_callee)(site),
        };
        let callees = member.now.sites.iter().zip(&member.callees).map(of_site);
        let weight = callees.fold(Weight::of(draft.program, &member.now), Weight::plus);
        self.known.borrow_mut()[member.index.0] = Some(weight);
        weight
    }

    fn balance(&mut self, member: &Member<'_>, first: Frame) -> Result<(), Reason> {
        let is_optimised =
            member.now.has_prefix() || self.flags[member.index.0].contains(ImplFlags::AGGRESSIVE_OPTIMIZATION);
        let draft = self.frames.draft;
        let is_debug_build = holding::is_debug_build(draft.program);
        if is_debug_build || (!is_optimised && !member.was_optimised_at_once()) {
            holding::check_nothing_new(draft, member)?;
        }
        // In one frame, what a struct holds stays for all the laps that used to have frames of their own.
        if member.past.own.is_none() && member.past.merged.iter().any(|merged| merged.has_prefix()) && is_optimised {
            require(
                !draft.has(member, Trait::RunsLong) || !holding::structs_could_leak(draft, member),
                Reason::WalksArgument,
            )?;
        }
        let was_elsewhere = member.body.own.as_ref().is_none_or(|own| !own.id.is_in_main());
        require(!(is_debug_build && was_elsewhere && holding::could_leak(draft, member)), Reason::WalksArgument)?;
        let was_inlinable = member.past.own.as_ref().is_some_and(|own| own.may_be_inlined());
        let burdens = |scales: &Self| scales.burdens_callers(member, was_inlinable);
        // A method that loops is seldom worth inlining, and what it calls often is.
        let shields_callees = !was_inlinable || member.now.has_loop();
        if self.check_own_frame(member, first, is_optimised).is_err() || (!shields_callees && burdens(self)) {
            for callee in member.callees.iter().flatten().map(|callee| &self.frames.draft.members[callee.0]) {
                if !callee.has_unknown_callers()
                    && self.may_be_inlined(callee)
                    && self.weight(callee, 0) != Weight::default()
                {
                    self.forbid_inlining(callee.index);
                }
            }
            self.check_own_frame(member, first, is_optimised)?;
        }
        if burdens(self) {
            self.forbid_inlining(member.index);
        }
        Ok(())
    }

    /// Its callers may be in assemblies that we never see, on a recursion or beside a jump that the JIT makes unasked.
    fn burdens_callers(&self, member: &Member<'_>, was_inlinable: bool) -> bool {
        if !member.has_unknown_callers() || !self.may_be_inlined(member) {
            return false;
        }
        let now = self.weight(member, 0);
        let Some(own) = member.past.own.as_ref().filter(|_| was_inlinable) else { return now != Weight::default() };
        let before = self.frames.old_weight(own);
        now.all_bytes() > before.all_bytes().saturating_mul(2).max(BARE_FRAME / 2)
            || (now.addresses > 0 && before.addresses == 0)
            || (now.unread > 0 && before.unread + before.addresses == 0)
    }

    fn check_own_frame(&self, member: &Member<'_>, first: Frame, is_optimised: bool) -> Result<(), Reason> {
        let (draft, own) = (self.frames.draft, member.past.own.as_deref());
        if draft.needs_jumps(member) {
            let (now, before) =
                (self.weight(member, 0), own.map(|own| self.frames.old_weight(own)).unwrap_or_default());
            require(now.addresses <= before.addresses && now.unread <= before.unread, Reason::MayBreakJump)?;
        }
        if !draft.waits_in_recursion(member) {
            return Ok(());
        }
        let (frame, is_known) =
            (Frame::of(draft.program, &member.now, self.weight(member, 0)), draft.waits_in_known_recursion(member));
        let within = |factor: u32| {
            frame.optimised <= first.with_spills().saturating_mul(factor)
                && (is_optimised || frame.unoptimised <= first.unoptimised.saturating_mul(factor))
        };
        let is_lifting = !draft.edit.retired.is_empty();
        require(self.frames.policy != TailPolicy::Strict || is_lifting || within(1), Reason::StrictPolicy)?;
        // With a profile, the JIT may inline any code at all at a virtual call.
        let virtual_calls = |routine: &Routine<'_>| {
            routine
                .sites
                .iter()
                .filter(|site| site.op == Op::Callvirt && site.target.is_unknown() && !site.is_inert)
                .count()
        };
        let invites_inlining =
            is_known && !is_optimised && own.is_some_and(|own| virtual_calls(&member.now) > virtual_calls(own));
        require(within(2) && !invites_inlining, if is_known { Reason::Recursive } else { Reason::MayRecur })
    }
}
