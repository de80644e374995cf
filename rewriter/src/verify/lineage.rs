//! Which methods of the original each method of the rewrite holds code of. The `record` check tests these claims.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::calls::sites;
use super::pairs::Pairs;
use crate::metadata::{Table, Token};
use crate::model::{MethodId, ModuleId, Program};
use crate::pe::{EditRecord, Marker, MethodOrigin};

/// A search through the record stops after this many methods. No pass puts nearly so many into one.
const MAX_SOURCES: usize = 4096;

pub(super) struct Lineage {
    /// The marker of the rewrite, if it tells of this original.
    pub marker: Option<Marker>,
    /// By MethodDef row of the rewrite.
    entries: Vec<Entry>,
}

#[derive(Default, Clone)]
struct Entry {
    /// The method of the same name in the original.
    own: Option<MethodId>,
    sources: Vec<Source>,
    is_recorded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// A MethodDef row of the rewrite, which has sources of its own.
    Row(u32),
    /// A method of the original or of one of its references.
    Original(MethodId),
}

impl Lineage {
    pub fn new(before: &Program, after: &Program, methods: &Pairs) -> Self {
        let marker = after.main().image.marker().ok().flatten();
        let marker = marker.filter(|marker| marker.original_mvid == before.main().metadata.mvid());
        let mut lineage = Self::unedited(after, |row| methods.old(row));
        match &marker {
            Some(marker) => {
                lineage.read_edits(&marker.edits, before);
                lineage.read_calls(marker, before);
            }
            None => lineage.infer(after),
        }
        Self { marker, ..lineage }
    }

    /// For a weave that is still in memory, where every method has kept its row.
    pub fn of_edits(before: &Program, after: &Program, edits: &[EditRecord]) -> Self {
        let old_rows = before.main().metadata.rows(Table::MethodDef);
        let mut lineage = Self::unedited(after, |row| old_rows.contains(&row).then_some(row));
        lineage.read_edits(edits, before);
        lineage
    }

    fn unedited(after: &Program, old_row: impl Fn(u32) -> Option<u32>) -> Self {
        let entry = |row| Entry { own: old_row(row).map(MethodId::in_main), ..Entry::default() };
        Self { marker: None, entries: (0..after.main().metadata.rows(Table::MethodDef).end).map(entry).collect() }
    }

    fn read_edits<P>(&mut self, edits: &[EditRecord<P>], before: &Program) {
        for edit in edits {
            let row = Token(edit.method).row_in(Table::MethodDef);
            let Some(entry) = row.and_then(|row| self.entries.get_mut(row as usize)) else { continue };
            let source = |origin: &MethodOrigin| match origin.assembly {
                None => Token(origin.token).row_in(Table::MethodDef).map(Source::Row),
                Some(_) => foreign_method(before, origin).map(Source::Original),
            };
            entry.sources.extend(edit.origins.iter().filter_map(source));
            entry.is_recorded = true;
        }
    }

    fn read_calls(&mut self, marker: &Marker, before: &Program) {
        let old_rows = before.main().metadata.rows(Table::MethodDef);
        for (&row, calls) in marker.calls.iter().flatten() {
            let Some(entry) = self.entries.get_mut(row as usize) else { continue };
            let rows = calls.iter().flatten().map(|origin| origin.method).filter(|row| old_rows.contains(row));
            entry.sources.extend(rows.map(|row| Source::Original(MethodId::in_main(row))));
            entry.sources.dedup();
        }
    }

    /// Without a record, a new method is taken to hold code of those that call it.
    fn infer(&mut self, after: &Program) {
        if self.entries[1..].iter().all(|entry| entry.own.is_some()) {
            return;
        }
        for caller in after.all_methods(ModuleId::MAIN) {
            let Ok(Some(listing)) = after.listing(caller) else { continue };
            for site in sites(&listing) {
                let callee = after.resolve_uninstantiated(ModuleId::MAIN, site.token).ok().and_then(|it| it.definition);
                let entry = callee.filter(|id| id.is_in_main()).map(|id| &mut self.entries[id.row as usize]);
                if let Some(entry) = entry.filter(|entry| entry.own.is_none()) {
                    entry.sources.push(Source::Row(caller.row));
                }
            }
        }
    }

    /// Whether the record tells of an edit to this very method.
    pub fn is_recorded(&self, id: MethodId) -> bool {
        self.entries[id.row as usize].is_recorded
    }

    /// Methods of the original and its references. If the method itself is one of them, it comes first.
    pub fn sources(&self, id: MethodId) -> Vec<MethodId> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = VecDeque::from([Source::Row(id.row)]);
        while let Some(source) = pending.pop_front().filter(|_| seen.len() < MAX_SOURCES) {
            match source {
                _ if !seen.insert(source) => {}
                Source::Original(method) => found.push(method),
                Source::Row(row) => {
                    let Some(entry) = self.entries.get(row as usize) else { continue };
                    pending.extend(entry.own.map(Source::Original).iter().chain(&entry.sources));
                }
            }
        }
        found
    }
}

/// The method of another assembly that a record names, if it is there.
pub(super) fn foreign_method(program: &Program, origin: &MethodOrigin) -> Option<MethodId> {
    let (module, token) = (program.find_assembly(origin.assembly.as_deref()?)?, Token(origin.token));
    let row = token.row_in(Table::MethodDef).filter(|_| program.metadata(module).contains(token))?;
    Some(MethodId { module, row })
}
