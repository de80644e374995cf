//! Which types and methods of one build stand for which of the other.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::metadata::Table;
use crate::model::{MethodId, ModuleId, Program, TypeId};

/// Rows of one table that stand for each other. Another tool may renumber them, so they are matched by name.
pub(super) struct Pairs {
    new_of: Vec<u32>,
    old_of: Vec<u32>,
}

impl Pairs {
    fn of_table(before: &Program, after: &Program, table: Table) -> Self {
        let unpaired = |program: &Program| vec![0; program.main().metadata.rows(table).end as usize];
        Self { new_of: unpaired(before), old_of: unpaired(after) }
    }

    pub fn old(&self, new: u32) -> Option<u32> {
        self.old_of.get(new as usize).copied().filter(|&row| row != 0)
    }

    pub fn renewed(&self, old: u32) -> Option<u32> {
        self.new_of.get(old as usize).copied().filter(|&row| row != 0)
    }

    fn join(&mut self, old: u32, new: u32) {
        (self.new_of[old as usize], self.old_of[new as usize]) = (new, old);
    }

    /// Pairs the rows that are still single and have equal keys, in order.
    fn extend<K: Hash + Eq>(
        &mut self,
        (old_rows, old_key): (impl Iterator<Item = u32>, impl Fn(u32) -> K),
        (new_rows, new_key): (impl Iterator<Item = u32>, impl Fn(u32) -> K),
    ) {
        let mut waiting = FxHashMap::<K, VecDeque<u32>>::default();
        for new in new_rows.filter(|&new| self.old(new).is_none()) {
            waiting.entry(new_key(new)).or_default().push_back(new);
        }
        for old in old_rows {
            let is_single = self.renewed(old).is_none();
            if let Some(new) = is_single.then(|| waiting.get_mut(&old_key(old))?.pop_front()).flatten() {
                self.join(old, new);
            }
        }
    }
}

pub(super) fn pair_types(before: &Program, after: &Program) -> Pairs {
    let mut pairs = Pairs::of_table(before, after, Table::TypeDef);
    let [old, new] = [before, after].map(|program| {
        (program.types(ModuleId::MAIN).map(|id| id.row), move |row| program.type_full_name(TypeId::in_main(row)))
    });
    pairs.extend(old, new);
    pairs
}

/// By name and signature, and what is left by name alone: a lifted `Invoke` has another signature.
pub(super) fn pair_methods(before: &Program, after: &Program, types: &Pairs) -> Pairs {
    let mut pairs = Pairs::of_table(before, after, Table::MethodDef);
    for old in before.types(ModuleId::MAIN) {
        let Some(new) = types.renewed(old.row).map(TypeId::in_main) else { continue };
        for with_signature in [true, false] {
            let [old, new] = [(before, old), (after, new)].map(|(program, class)| {
                let key = move |row| {
                    let id = MethodId::in_main(row);
                    let signature = with_signature.then(|| program.signature(id).ok()).flatten();
                    (program.method_name(id), signature.map(|it| (it.generic_count, program.show_signature("", it))))
                };
                (program.methods(class).map(|id| id.row), key)
            });
            pairs.extend(old, new);
        }
    }
    pairs
}
