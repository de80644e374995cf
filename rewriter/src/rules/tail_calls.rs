//! When a call may lose its `tail.`, and that a jump stays a jump.

use super::draft::{BodyIndex, Draft, Member};
use super::edit::{HAS_ROOM, RETURNED, is_guard};
use super::routine::Site;
use super::weight::{Frame, Weight};
use super::{holding, weight};
use crate::analysis::conventions::{Convention, Passage};
use crate::analysis::traits::Trait;
use crate::reason::require;
use crate::{Reason, TailPolicy};

/// The most that a frame may hold if it comes to wait in a recursion where it used to be replaced.
const MAX_NEWLY_WAITING_BYTES: u32 = 64;

pub(super) struct TailCalls<'a> {
    pub draft: &'a Draft<'a>,
    pub conventions: &'static [Convention],
    pub policy: TailPolicy,
}

impl TailCalls<'_> {
    /// Returns the positions of the calls that must lose their prefix, because they were jumps and can be none now.
    pub fn check(&self, member: &Member<'_>) -> Result<Vec<usize>, Reason> {
        let mut slowed = Vec::new();
        for (index, site) in member.now.sites.iter().enumerate().filter(|(_, site)| !is_guard(site.callee.as_deref())) {
            if site.is_prefixed {
                if self.is_slower(member, index) {
                    // Mono and NativeAOT have no helper, and would make an ordinary call.
                    self.check_waiting(member, index).map_err(|_| Reason::WouldUseHelper)?;
                    slowed.push(site.at);
                }
            } else if self.draft.is_unasked_jump(member, index) {
                require(site.is_last && !self.is_slower(member, index), Reason::MayBreakJump)?;
            } else if is_guarded(member, index) {
                require(self.policy != TailPolicy::Strict, Reason::StrictPolicy)?;
                holding::check_optimised_wait(self.draft, member, index)?;
            } else if has_lost_prefix(member, index) {
                self.check_waiting(member, index)?;
            }
        }
        Ok(slowed)
    }

    /// Whether the frame may stay during a call that used to replace it.
    fn check_waiting(&self, member: &Member<'_>, site: usize) -> Result<(), Reason> {
        let draft = self.draft;
        require(!draft.is_on_tail_cycle(member, site), Reason::OnTailCycle)?;
        require(!draft.leads_to(member, site, Trait::AsksForCaller), Reason::CalleeSeesCaller)?;
        require(self.policy != TailPolicy::Strict || !draft.has(member, Trait::RunsUnknownCode), Reason::MayReenter)?;
        if draft.comes_back(member, site) {
            require(!draft.recurs(member, site), Reason::Recursive)?;
            // The helper keeps a frame of its own, which is larger than most.
            let used_helper = self.conventions.iter().all(|&it| self.old_passage(member, site, it) == Passage::Helper);
            // A frame that the edit adds may be as large as the one that it calls was.
            let is_no_larger = |callee: BodyIndex| {
                let old = draft.members[callee.0].past.own.as_deref();
                let allowed =
                    old.map_or(0, |old| Frame::of(draft.program, old, Weight::of(draft.program, old)).with_spills());
                weight::own_bytes(draft.program, &member.now) <= allowed.max(MAX_NEWLY_WAITING_BYTES)
            };
            require(used_helper || member.callees[site].is_some_and(is_no_larger), Reason::MayRecur)?;
        }
        holding::check_optimised_wait(draft, member, site)
    }

    fn is_slower(&self, member: &Member<'_>, index: usize) -> bool {
        let site = &member.now.sites[index];
        let is_as_it_was = member.forebears[index].iter().any(|old| {
            let signature = |site: &Site| site.callee.as_ref().map(|callee| callee.instantiated());
            old.routine.method.argument_types() == member.now.method.argument_types()
                && old.site.callee == site.callee
                && signature(old.site) == signature(site)
        });
        let is_slower_on = |&convention: &Convention| {
            member.now.passage(self.draft.program, site, convention).unwrap_or(Passage::Helper)
                > self.old_passage(member, index, convention)
        };
        !is_as_it_was && self.conventions.iter().any(is_slower_on)
    }

    /// A call that stands for none, or for one that cannot be told, is held to the best.
    fn old_passage(&self, member: &Member<'_>, site: usize, convention: Convention) -> Passage {
        let last = member.forebears[site].iter().filter(|old| old.site.is_last);
        last.map(|old| old.routine.passage(self.draft.program, old.site, convention))
            .min()
            .flatten()
            .unwrap_or(Passage::Jump)
    }
}

/// A last call that stands for no old one counts too, if the method used to end in a tail call.
fn has_lost_prefix(member: &Member<'_>, index: usize) -> bool {
    let (site, forebears) = (&member.now.sites[index], &member.forebears[index]);
    if forebears.is_empty() {
        return site.is_last && member.past.own.iter().chain(&member.past.merged).any(|old| old.has_prefix());
    }
    // Code that stands for one tail call may make several calls, and waits for all but the last as that callee did.
    let takes_its_place = |was: &Site| site.is_last || was.callee == site.callee || member.callees[index].is_some();
    forebears.iter().any(|old| old.site.is_prefixed && (site.is_last || (old.is_own && takes_its_place(old.site))))
}

fn is_guarded(member: &Member<'_>, index: usize) -> bool {
    let is_support = |site: &Site, name| site.callee.as_ref().is_some_and(|it| it.is_planned() && &*it.name == name);
    let sites = &member.now.sites;
    sites.get(index + 1).is_some_and(|next| next.at == sites[index].at + 1 && is_support(next, RETURNED))
        && sites[..index].iter().any(|earlier| is_support(earlier, HAS_ROOM))
}
