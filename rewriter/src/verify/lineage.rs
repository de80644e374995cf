//! Which methods of the original each method of the rewrite holds code of. The `record` check tests these claims.

use rustc_hash::FxHashSet;

use super::builds::Pairs;
use super::calls::{Position, sites};
use crate::Pass;
use crate::metadata::{Table, Token};
use crate::model::{MethodId, ModuleId, Program};
use crate::pe::{EditRecord, Marker, MethodOrigin};

/// A search through the record stops after this many methods. No pass puts nearly so many into one.
const MAX_ORIGINS: usize = 4096;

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
    sources: Vec<(Source, Option<Pass>)>,
    passes: Vec<Pass>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// A MethodDef row of the rewrite, which has sources of its own.
    Row(u32),
    /// A method of one of the original's references.
    Foreign(MethodId),
}

/// Methods of the original and its references.
#[derive(Default)]
pub(super) struct Origins {
    /// What returned from them returns from the method that holds them.
    pub held: Vec<MethodId>,
    /// Wrappers that were written out in place of a call.
    pub inlined: Vec<MethodId>,
    /// Every pass that changed the code on its way.
    pub passes: Vec<Pass>,
}

impl Origins {
    pub fn all(&self) -> impl Iterator<Item = MethodId> + '_ {
        self.held.iter().chain(&self.inlined).copied()
    }
}

impl Lineage {
    pub fn new(before: &Program, after: &Program, methods: &Pairs) -> Self {
        let marker = after.main().image.marker().ok().flatten();
        let marker = marker.filter(|marker| marker.original_mvid == before.main().metadata.mvid());
        let mut lineage = Self::unedited(after, |row| methods.old(row));
        match &marker {
            Some(marker) => lineage.read(&marker.edits, before),
            None => lineage.infer(after),
        }
        Self { marker, ..lineage }
    }

    /// For a weave that is still in memory, where every method has kept its row.
    pub fn of_edits(before: &Program, after: &Program, edits: &[EditRecord]) -> Self {
        let old_rows = before.main().metadata.rows(Table::MethodDef);
        let mut lineage = Self::unedited(after, |row| old_rows.contains(&row).then_some(row));
        lineage.read(edits, before);
        lineage
    }

    fn unedited(after: &Program, old_row: impl Fn(u32) -> Option<u32>) -> Self {
        let entry = |row| Entry { own: old_row(row).map(MethodId::in_main), ..Entry::default() };
        Self { marker: None, entries: (0..after.main().metadata.rows(Table::MethodDef).end).map(entry).collect() }
    }

    fn read(&mut self, edits: &[EditRecord], before: &Program) {
        for edit in edits {
            let row = Token(edit.method).row_in(Table::MethodDef);
            let Some(entry) = row.and_then(|row| self.entries.get_mut(row as usize)) else { continue };
            let source = |origin: &MethodOrigin| match origin.assembly {
                None => Token(origin.token).row_in(Table::MethodDef).map(Source::Row),
                Some(_) => foreign_method(before, origin).map(Source::Foreign),
            };
            entry.sources.extend(edit.origins.iter().filter_map(source).map(|source| (source, Some(edit.pass))));
            entry.passes.push(edit.pass);
        }
    }

    /// Without a record, a new method is taken to hold code of those that end in a call of it.
    fn infer(&mut self, after: &Program) {
        if self.entries[1..].iter().all(|entry| entry.own.is_some()) {
            return;
        }
        for caller in after.all_methods(ModuleId::MAIN) {
            let Ok(Some(listing)) = after.listing(caller) else { continue };
            for site in sites(&listing).filter(|site| site.position != Position::Waiting) {
                let callee = after.resolve_uninstantiated(ModuleId::MAIN, site.token).ok().and_then(|it| it.definition);
                let entry = callee.filter(|id| id.is_in_main()).map(|id| &mut self.entries[id.row as usize]);
                if let Some(entry) = entry.filter(|entry| entry.own.is_none()) {
                    entry.sources.push((Source::Row(caller.row), None));
                }
            }
        }
    }

    /// The passes that the record names for this very method.
    pub fn passes(&self, id: MethodId) -> &[Pass] {
        &self.entries[id.row as usize].passes
    }

    pub fn origins(&self, id: MethodId) -> Origins {
        let (mut origins, mut seen) = (Origins::default(), FxHashSet::default());
        // What is both held and inlined counts as held, so the inlined wait.
        let (mut held, mut inlined) = (vec![Source::Row(id.row)], Vec::new());
        while let Some((source, is_held)) = held.pop().map(|it| (it, true)).or_else(|| Some((inlined.pop()?, false))) {
            if seen.len() == MAX_ORIGINS || !seen.insert(source) {
                continue;
            }
            let found = if is_held { &mut origins.held } else { &mut origins.inlined };
            let row = match source {
                Source::Row(row) => row,
                Source::Foreign(method) => {
                    found.push(method);
                    continue;
                }
            };
            let Some(entry) = self.entries.get(row as usize) else { continue };
            found.extend(entry.own);
            origins.passes.extend(&entry.passes);
            for &(source, pass) in &entry.sources {
                if is_held && pass != Some(Pass::StripTail) { &mut held } else { &mut inlined }.push(source);
            }
        }
        origins
    }
}

/// The method of another assembly that a record names, if it is there.
pub(super) fn foreign_method(program: &Program, origin: &MethodOrigin) -> Option<MethodId> {
    let (module, token) = (program.find_assembly(origin.assembly.as_deref()?)?, Token(origin.token));
    let row = token.row_in(Table::MethodDef).filter(|_| program.metadata(module).contains(token))?;
    Some(MethodId { module, row })
}
