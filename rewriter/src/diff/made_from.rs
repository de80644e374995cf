//! Which old methods each woven method was made from, or made for.

use std::collections::{BTreeMap, BTreeSet};

use crate::metadata::{Table, Token};
use crate::model::{MethodId, ModuleId, Program};

/// By MethodDef token. Weaving keeps the tokens of the `old_count` methods that were there.
pub(super) fn made_from(woven: &Program, old_count: usize) -> BTreeMap<u32, Vec<u32>> {
    let Ok(Some(marker)) = woven.main().image.marker() else { return BTreeMap::new() };
    let is_new = |token: u32| Token(token).row() as usize > old_count;
    let mut parents = BTreeMap::<u32, BTreeSet<u32>>::new();
    for edit in &marker.edits {
        let own = edit.origins.iter().filter(|origin| origin.assembly.is_none());
        parents.entry(edit.method).or_default().extend(own.map(|origin| origin.token));
        let row = Token(edit.method).row_in(Table::MethodDef);
        let row = row.filter(|row| woven.main().metadata.rows(Table::MethodDef).contains(row));
        let listing = row.and_then(|row| woven.listing(MethodId::in_main(row)).ok()?);
        let calls = listing.iter().flat_map(|it| &it.instructions).filter(|it| it.op.is_call());
        let callees =
            calls.filter_map(|it| woven.resolve_uninstantiated(ModuleId::MAIN, *it.reference()?).ok()?.definition);
        for callee in callees.filter(|callee| callee.is_in_main() && is_new(callee.token().0)) {
            parents.entry(callee.token().0).or_default().insert(edit.method);
        }
    }
    let ancestors = |&method: &u32| {
        let (mut found, mut pending) = (BTreeSet::from([method]), vec![method]);
        while let Some(child) = pending.pop() {
            let new_parents = parents.get(&child).into_iter().flatten().filter(|&&parent| found.insert(parent));
            pending.extend(new_parents.filter(|&&parent| is_new(parent)));
        }
        (method, found.into_iter().filter(|&token| token != method && !is_new(token)).collect())
    };
    parents.keys().map(ancestors).collect()
}
