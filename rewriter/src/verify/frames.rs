//! Changes to how a method is compiled that can cost stack or memory, where nothing in the files shows that they do not.
//!
//! Harm depends on the JIT and on callers that are not at hand, so all of these are notes. A weave that records its calls
//! has proved them harmless, from facts that are not repeated here.

use super::calls::{Position, is_optimised_at_once};
use super::provenance::{Provenance, Trace};
use super::verdict::Check;
use crate::analysis::conventions::{CallShape, Convention};
use crate::error::Result;
use crate::il::Op;
use crate::metadata::flags::ImplFlags;
use crate::model::{MethodId, ModuleId, Primitive, Program, Type};

type Doubt = fn(&Provenance<'_>, &Trace) -> bool;

const DOUBTS: [(&str, Doubt); 4] = [
    ("these now start unoptimised, and may keep alive the start of a lazy list or a sequence", may_hold),
    ("these may now be inlined, which can enlarge a caller's frame or stop its jumps", may_burden_callers),
    ("these are several methods in one frame, which a recursion may hold at each level", may_deepen),
    ("these made only jumps, and now make a tail call that keeps its frame on Mono and NativeAOT", needs_helper),
];

pub(super) fn check(provenance: &Provenance<'_>, check: &mut Check) -> Result<()> {
    if provenance.builds.lineage.marker.as_ref().is_some_and(|marker| marker.calls.is_some()) {
        return Ok(());
    }
    for (what, applies) in DOUBTS {
        let name = |trace: &Trace| provenance.builds.after.il_name(trace.id);
        let places = provenance.for_each_trace(|it| Vec::from_iter(applies(provenance, it).then(|| name(it))));
        check.note_places(what, &places);
    }
    Ok(())
}

fn has_lost_last_prefix(trace: &Trace) -> bool {
    trace.own.is_some_and(|own| trace.source(own).listing.contains(Op::Tail)) && !trace.listing.contains(Op::Tail)
}

/// The types of its arguments, its locals and what its calls return.
fn held_types(program: &Program, trace: &Trace) -> Vec<Type> {
    let Ok(Some(code)) = program.code(trace.id) else { return Vec::new() };
    let results = code.instructions.iter().filter_map(|it| Some(it.method()?.instantiated().result));
    let arguments = program.self_reference(trace.id).map(|own| own.argument_types()).unwrap_or_default();
    arguments.into_iter().chain(code.locals.iter().cloned()).chain(results).collect()
}

fn may_hold(provenance: &Provenance<'_>, trace: &Trace) -> bool {
    let after = &provenance.builds.after;
    let is_object = |held: &Type| held.any(&mut |part| part.name().is_some() && part.is_reference() == Some(true));
    has_lost_last_prefix(trace)
        && !is_optimised_at_once(after, trace.id, &trace.listing)
        && held_types(after, trace).iter().any(|held| is_object(held) || held.is_open() || *held == Type::OBJECT)
}

fn may_burden_callers(provenance: &Provenance<'_>, trace: &Trace) -> bool {
    let after = &provenance.builds.after;
    let is_struct = |held: &Type| held.name().is_some() && held.is_reference() == Some(false);
    has_lost_last_prefix(trace)
        && !after.impl_flags(trace.id).contains(ImplFlags::NO_INLINING)
        && (trace.listing.contains(Op::Ldloca) || held_types(after, trace).iter().any(is_struct))
}

fn may_deepen(provenance: &Provenance<'_>, trace: &Trace) -> bool {
    let after = &provenance.builds.after;
    let takes_object = |it: &Type| !matches!(it, Type::Primitive(primitive) if *primitive != Primitive::Object);
    let may_come_back = |token| {
        after.resolve_uninstantiated(ModuleId::MAIN, token).is_ok_and(|callee| {
            callee.owner.name().is_some_and(|owner| !after.is_in_base_library(owner))
                && callee.argument_types().iter().any(takes_object)
        })
    };
    trace.own.is_none()
        && trace.sources.iter().filter(|source| source.id.is_in_main()).count() > 1
        && trace.calls.iter().any(|call| call.site.position == Position::Waiting && may_come_back(call.site.token))
}

fn needs_helper(provenance: &Provenance<'_>, trace: &Trace) -> bool {
    let Some(own) = trace.own.map(|own| trace.source(own)) else { return false };
    let uses_helper = |program: &Program, id: MethodId, token| {
        let caller = CallShape::of(program, &program.self_reference(id).ok()?)?;
        let callee = CallShape::of(program, program.resolve_method(ModuleId::MAIN, token).ok()?)?;
        Some(Convention::SystemV.uses_helper(&caller, &callee))
    };
    let (before, after) = (&provenance.builds.before, &provenance.builds.after);
    let old = own.calls.iter().map(|call| call.site).filter(|site| site.position == Position::Prefixed);
    let mut new = trace.calls.iter().map(|call| call.site).filter(|site| site.position == Position::Prefixed);
    let had_jump = old.into_iter().any(|site| uses_helper(before, own.id, site.token) == Some(false));
    let is_new =
        |token| !own.calls.iter().any(|call| call.site.token == token) || trace.has_other_signature(provenance);
    had_jump && new.any(|site| is_new(site.token) && uses_helper(after, trace.id, site.token) == Some(true))
}
