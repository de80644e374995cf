//! Whether each call of a changed method is one that the code it came from could have made.
//!
//! A call may be the call that it came from, or one of a copy of that callee. Or it does some of the work of a call
//! that is gone. A library can reach the program's own code only through a function value or a virtual method, so a
//! call that does a library's work may call nothing else of the program's.

use rustc_hash::FxHashSet;

use crate::il::Op;
use crate::metadata::flags::MethodFlags;
use crate::model::{MethodId, MethodRef, ModuleId, Program, Type};
use crate::verify::callee::Callee;
use crate::verify::calls::show_place;
use crate::verify::provenance::{From, NewCall, Place, Provenance, Trace};

/// F# gives records and unions overloads of these that are not virtual.
const OF_EVERY_VALUE: [&str; 4] = ["Equals", "GetHashCode", "CompareTo", "ToString"];

pub(super) fn unexplained(provenance: &Provenance<'_>, trace: &Trace) -> Vec<String> {
    let (before, after) = (&provenance.builds.before, &provenance.builds.after);
    let kept = trace.calls.iter().filter(|call| matches!(call.from, From::Kept(_)));
    let kept: FxHashSet<Place> = kept.flat_map(NewCall::places).copied().collect();
    let fault = |call: &NewCall| {
        let callee = after.resolve_uninstantiated(ModuleId::MAIN, call.site.token).ok();
        let does_work_of_others = || callee.is_some_and(|callee| may_do_work_of_others(after, trace, call, callee));
        let why = match call.from {
            From::Kept(_) | From::OneOf(_) => return None,
            From::Void => "the record names a place where no instruction of the original starts".to_owned(),
            From::Nowhere if trace.is_recorded && does_work_of_others() => return None,
            From::Nowhere if callee.is_some_and(|callee| leads_nowhere(after, call, callee)) => return None,
            From::Nowhere => "none of its recorded origins calls that".to_owned(),
            From::Replaces(place) => {
                let (source, old) = (trace.source(place.source), trace.old_call(place));
                let was = before.resolve_uninstantiated(source.id.module, old.site.token).ok()?;
                let is_accounted_for = kept.contains(&place)
                    || old.definition.is_some_and(|id| trace.holds(id))
                    || call.new_method.is_some_and(|new| holds_caller(provenance, trace, new));
                let is_replaceable = is_shared(before, &old.callee, was)
                    && (call.new_method.is_some() || !call.callees.iter().any(|it| it.is_sibling_of(&old.callee)));
                if (is_accounted_for || is_replaceable) && does_work_of_others() {
                    return None;
                }
                let place = show_place(before, source.id, &source.listing, old.site.at);
                format!("its recorded origin, {place}, calls {}", before.show_method(was))
            }
        };
        let callee = callee.map_or_else(|| "a function pointer".to_owned(), |callee| after.show_method(callee));
        Some(format!("{} calls {callee}, but {why}", show_place(after, trace.id, &trace.listing, call.site.at)))
    };
    trace.calls.iter().filter_map(fault).collect()
}

/// Whether the code of a method has moved to `new`, which it now calls.
fn holds_caller(provenance: &Provenance<'_>, trace: &Trace, new: MethodId) -> bool {
    trace.own.zip(provenance.traces.get(&new)).is_some_and(|(own, new)| new.holds(trace.source(own).id))
}

/// A new method is checked in its turn.
fn may_do_work_of_others(program: &Program, trace: &Trace, call: &NewCall, callee: &MethodRef) -> bool {
    let is_allowed =
        |name: &Callee| is_shared(program, name, callee) || trace.sources.iter().any(|source| source.name == *name);
    call.new_method.is_some() || call.callees.iter().any(is_allowed)
}

/// Whether it is a library's, or is what a library could call of the program's code.
fn is_shared(program: &Program, name: &Callee, callee: &MethodRef) -> bool {
    *name == Callee::Function
        || name.is_in_fsharp_core()
        || is_in_base_library(program, callee)
        || callee.signature.has_this && OF_EVERY_VALUE.contains(&&*callee.name)
        || callee
            .definition
            .is_none_or(|id| program.method_flags(id).contains(MethodFlags::VIRTUAL) || is_accessor(program, id))
}

/// All that a weave which recorded no calls added of its own accord.
fn leads_nowhere(program: &Program, call: &NewCall, callee: &MethodRef) -> bool {
    if is_in_base_library(program, callee) {
        return call.site.op == Op::Call || callee.owner == Type::OBJECT && &*callee.name == "GetType";
    }
    call.new_method.is_some() || callee.definition.is_some_and(|id| is_accessor(program, id))
}

fn is_in_base_library(program: &Program, callee: &MethodRef) -> bool {
    callee.owner.name().is_none_or(|owner| program.is_in_base_library(owner))
}

/// What the compiler writes to make, test or take apart a record or a union case.
fn is_accessor(program: &Program, id: MethodId) -> bool {
    let is_named_so =
        ["get_", "set_", "New", "GetTag", ".ctor"].iter().any(|it| program.method_name(id).starts_with(it));
    let is_plain = |callee: &MethodRef| callee.name.starts_with("get_") || &*callee.name == ".ctor";
    is_named_so
        && program.listing(id).ok().flatten().is_some_and(|listing| {
            let calls = listing.instructions.iter().filter(|it| it.op.is_call()).filter_map(|it| it.reference());
            calls
                .map(|&token| program.resolve_uninstantiated(id.module, token))
                .all(|it| it.is_ok_and(|it| is_plain(it)))
        })
}
