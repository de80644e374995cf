//! Whether code that now runs in another method still means what it meant.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::originals::Original;
use super::provenance::{Provenance, Trace};
use super::validity::Validator;
use super::verdict::Check;
use crate::error::Result;
use crate::model::{ModuleId, Program};

pub(super) fn check(provenance: &Provenance<'_>, check: &mut Check) -> Result<()> {
    let (before, after) = (&provenance.builds.before, &provenance.builds.after);
    // Without a record, which code a method holds is a guess.
    if provenance.builds.lineage.marker.is_none() {
        return Ok(());
    }
    let validator = Validator::new(before, ModuleId::MAIN);
    let (mut optional, mut marked) = (Vec::new(), BTreeSet::new());
    for trace in provenance.traces.values().filter(|trace| moved(trace).next().is_some()) {
        let name = after.il_name(trace.id);
        for source in moved(trace) {
            let asker = (!source.id.is_in_main()).then(|| asks_for_assembly(provenance, source)).flatten();
            check.failures.extend(asker.map(|asker| {
                let home = before.module(source.id.module).name();
                format!("{name} holds code of {home}, and calls {asker}, which now sees another calling assembly")
            }));
            if has_own_attribute(before, source) {
                marked.insert(before.il_name(source.id));
            }
        }
        let at_home = || trace.sources.iter().filter(|source| source.id.is_in_main());
        let entered = |source: &Original| is_entered_for(provenance, trace, source);
        let refused = at_home().find(|source| validator.jit_may_refuse(source.id));
        let sound = refused.and(at_home().find(|source| !validator.jit_may_refuse(source.id) && entered(source)));
        if let Some((refused, sound)) = refused.zip(sound).filter(|(refused, _)| trace.holds_calls_of(refused.id)) {
            let (refused, sound) = (before.il_name(refused.id), before.il_name(sound.id));
            check.failures.push(format!("{name} holds the invalid IL of {refused}, so {sound} can no longer run"));
        }
        let needed: BTreeSet<String> = at_home().flat_map(|source| called_assemblies(before, source)).collect();
        for source in at_home().filter(|source| entered(source)) {
            let gained = needed.difference(&called_assemblies(before, source)).next().cloned();
            optional.extend(gained.map(|gained| format!("{} needs {gained}", before.il_name(source.id))));
        }
    }
    check.note_places("these can no longer run without an assembly that only other methods used", &optional);
    let marked = Vec::from_iter(marked);
    check.note_places("these have attributes, and a rewriter that runs later would miss their copies", &marked);
    Ok(())
}

fn moved(trace: &Trace) -> impl Iterator<Item = &Original> {
    trace.source_indexes().filter(|&index| Some(index) != trace.own).map(|index| trace.source(index))
}

/// Whether every call of the old method now has the JIT compile this one: it is that method, or all that that calls.
fn is_entered_for(provenance: &Provenance<'_>, trace: &Trace, source: &Original) -> bool {
    let renewed = provenance.builds.new_method(source.id).and_then(|id| provenance.traces.get(&id));
    renewed.is_some_and(|renewed| {
        let is_straight = renewed.listing.instructions.iter().all(|it| it.targets().is_empty());
        renewed.id == trace.id || is_straight && renewed.calls.iter().any(|call| call.new_method == Some(trace.id))
    })
}

fn asks_for_assembly(provenance: &Provenance<'_>, source: &Original) -> Option<String> {
    let before = &provenance.builds.before;
    let asks = |method: &Original| {
        method.calls.iter().any(|call| before.member_name(method.id.module, call.site.token) == "GetCallingAssembly")
    };
    let mut callees = source.calls.iter().filter_map(|call| call.definition);
    callees.find(|&callee| asks(&provenance.originals.get(callee))).map(|callee| before.il_name(callee))
}

fn has_own_attribute(program: &Program, source: &Original) -> bool {
    let mut namespaces = program.attribute_namespaces(source.id.module, source.id.token());
    namespaces.any(|namespace| !["System", "Microsoft"].iter().any(|root| namespace.starts_with(root)))
}

fn called_assemblies(program: &Program, source: &Original) -> BTreeSet<String> {
    let tokens: FxHashSet<_> = source.calls.iter().map(|call| call.site.token).collect();
    let owners =
        tokens.into_iter().filter_map(|it| program.resolve_uninstantiated(ModuleId::MAIN, it).ok()?.owner.name());
    let homes = owners.filter(|owner| !program.is_in_base_library(owner)).map(|owner| program.home_of(owner));
    homes.filter(|&home| home != "FSharp.Core" && home != program.main().name()).map(str::to_owned).collect()
}
