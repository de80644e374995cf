//! Closures that call each other are made first, and then completed by stores to their fields.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::application::is_cast;
use crate::analysis::closures::{Census, Class};
use crate::analysis::escape::Node;
use crate::il::Op;
use crate::ir::{Builder, Function, Inst, split_slots};
use crate::model::{Program, Type};

/// An instruction that creates a closure.
pub(super) struct Creation {
    pub site: Inst,
    pub class: Class,
    /// For each capture: the `stfld` that fills it in before any other code can run.
    pub patches: Vec<Option<Inst>>,
}

pub(super) fn creation(census: &Census, function: &Function, site: Inst) -> Option<Creation> {
    let data = Some(&function[site]).filter(|data| matches!(data.op, Op::Newobj | Op::Ldsfld))?;
    let class = *census.class(data.class()?.defined()?).filter(|class| class.is_created_by(data.op))?;
    Some(Creation { site, class, patches: vec![None; class.captures] })
}

/// A capture that is patched is given zero at first, in place of whatever its variable held by then.
pub(super) fn creations(program: &Program, census: &Census, function: &mut Function) -> Vec<Creation> {
    let mut all: Vec<Creation> = function.all_insts().filter_map(|inst| creation(census, function, inst)).collect();
    if all.iter().all(|it| census.mentions(it.class.id).stores == 0) {
        return all;
    }
    find_patches(program, function, &mut all);
    for Creation { site, patches, .. } in &all {
        for capture in (0..function[*site].args.len()).filter(|&it| patches.get(it).is_some_and(Option::is_some)) {
            let (old, held) = (function[*site].args[capture], patches[capture].and_then(|it| function[it].field()));
            let held = held.map_or(Type::OBJECT, |field| field.field_type());
            let zero = Builder::before(program, function, *site).zero(&held);
            function.edit(*site, |data| data.args[capture] = zero);
            let load = function.producer(old).filter(|&it| function[it].op == Op::Ldloc && !function.is_used(old));
            load.into_iter().for_each(|load| function.remove(load));
        }
    }
    split_slots(function);
    all
}

fn find_patches(program: &Program, function: &Function, all: &mut [Creation]) {
    let by_site: FxHashMap<Inst, usize> = all.iter().enumerate().map(|(index, it)| (it.site, index)).collect();
    let classes: FxHashSet<_> = all.iter().map(|it| it.class.id).collect();
    // What holds a closure that no other code has seen yet.
    let mut fresh = BTreeMap::<Node, usize>::new();
    for inst in function.all_insts() {
        let data = &function[inst];
        let operand = data.args.first().and_then(|&value| fresh.get(&Node::Value(value))).copied();
        let mut patch = || {
            let (creation, field) = (&mut all[operand?], data.field()?);
            let capture = creation.class.capture_of(program, field)?;
            creation.patches[capture].replace(inst).is_none().then_some(())
        };
        let (is_quiet, held) = match (data.op, data.slot()) {
            (Op::Stfld, _) => (patch().is_some(), None),
            (Op::Ldfld, _) => (data.class().and_then(|it| it.defined()).is_none_or(|it| !classes.contains(&it)), None),
            (Op::Ldloc, Some(slot)) => (true, fresh.get(&Node::Slot(slot)).copied()),
            (op, _) if is_cast(op) || matches!(op, Op::Stloc | Op::Ldnull) => (true, operand),
            _ => (by_site.contains_key(&inst), by_site.get(&inst).copied()),
        };
        match (function.result(inst).map(Node::Value).or(data.slot().map(Node::Slot)), held) {
            _ if !is_quiet => fresh.clear(),
            (Some(node), Some(closure)) => _ = fresh.insert(node, closure),
            (Some(node), None) => _ = fresh.remove(&node),
            (None, _) => {}
        }
    }
}
