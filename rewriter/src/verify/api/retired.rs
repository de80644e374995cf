//! A closure class whose code was lifted has no instances any more, so nothing may still use it as a closure.

use rustc_hash::FxHashSet;

use crate::il::{Instruction, OperandKind};
use crate::metadata::Token;
use crate::metadata::flags::TypeFlags;
use crate::model::{MethodId, ModuleId, TypeId};
use crate::verify::builds::Builds;
use crate::verify::facts::{is_closure_class, is_emptied};

pub(super) fn faults(builds: &Builds) -> Vec<String> {
    let Builds { before, after, .. } = builds;
    let closures = before.types(ModuleId::MAIN).filter(|&id| is_closure_class(before, id));
    let closures: Vec<(TypeId, TypeId)> = closures.filter_map(|old| Some((old, builds.new_type(old)?))).collect();
    let is_abstract = |flags: TypeFlags| flags.contains(TypeFlags::ABSTRACT);
    let retired = closures
        .iter()
        .filter(|(old, new)| !is_abstract(before.type_flags(*old)) && is_abstract(after.type_flags(*new)));
    let retired: FxHashSet<TypeId> = retired.map(|&(_, new)| new).collect();
    let emptied = closures.iter().flat_map(|&(old, _)| before.methods(old)).filter(|&old| !is_emptied(before, old));
    let emptied: FxHashSet<MethodId> =
        emptied.filter_map(|old| builds.new_method(old)).filter(|&new| is_emptied(after, new)).collect();
    if retired.is_empty() && emptied.is_empty() {
        return Vec::new();
    }

    builds.for_each_method(|id| {
        let (name, owner) = (|| after.il_name(id), after.owner(id));
        if emptied.contains(&id) {
            let runs_anyway = after.type_initializer(owner) == Some(id)
                && !after.type_flags(owner).contains(TypeFlags::BEFORE_FIELD_INIT);
            let can_run = runs_anyway || !retired.contains(&owner);
            return Vec::from_iter(can_run.then(|| format!("{} was emptied, but can still run", name())));
        }
        let instructions = after.listing(id).ok().flatten().map(|listing| listing.instructions).unwrap_or_default();
        let dead_use = |instruction: Instruction<Token>| {
            let token = *instruction.reference()?;
            let class = after.own_type_in(token).filter(|class| retired.contains(class))?;
            let is_dead = instruction.op.operand_kind() != OperandKind::Method
                || emptied.contains(&after.resolve_uninstantiated(ModuleId::MAIN, token).ok()?.definition?);
            let (op, class) = (instruction.op.name(), after.type_full_name(class));
            is_dead.then(|| format!("{} still uses {class} as a closure ({op}), but that has no instances now", name()))
        };
        instructions.into_iter().filter_map(dead_use).collect()
    })
}
