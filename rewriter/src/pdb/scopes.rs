//! Local scopes, with the variables and constants that they own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::offsets::OffsetMaps;
use crate::il::EncodedBody;
use crate::metadata::col::local_scope::{CONSTANTS, IMPORT_SCOPE, LENGTH, METHOD, START, VARIABLES};
use crate::metadata::{Metadata, Table, Token, col};

struct Scope {
    /// Its row in the input, or 0.
    old_row: u32,
    method: u32,
    imports: u32,
    variables: Range<u32>,
    constants: Range<u32>,
    start: u32,
    length: u32,
}

/// Moves the scopes of edited methods, and drops those whose code is gone, since a scope may not be empty.
pub(super) fn rewrite(pdb: &mut Metadata, edits: &BTreeMap<u32, EncodedBody>, maps: &OffsetMaps) {
    let old: Vec<Scope> = pdb.rows(Table::LocalScope).map(|row| read(pdb, row)).collect();
    let imports: FxHashMap<u32, u32> = old.iter().rev().map(|scope| (scope.method, scope.imports)).collect();
    let mut scopes: Vec<Scope> = old.into_iter().filter_map(|scope| moved(scope, edits, maps)).collect();

    // A method made wholly of others' code has no named locals, but a debugger should still know what is opened there.
    let mut bare: BTreeMap<u32, &EncodedBody> = edits.iter().map(|(&method, body)| (method, body)).collect();
    scopes.iter().for_each(|scope| _ = bare.remove(&scope.method));
    for (method, body) in bare {
        if let Some(&imports) = body.placements.iter().find_map(|placement| imports.get(&placement.origin?.method)) {
            let length = body.code_size;
            scopes.push(Scope { old_row: 0, method, imports, variables: 0..0, constants: 0..0, start: 0, length });
        }
    }
    scopes.sort_by_key(|scope| (scope.method, scope.start, Reverse(scope.length)));
    replace(pdb, &scopes);
}

fn read(pdb: &Metadata, row: u32) -> Scope {
    Scope {
        old_row: row,
        method: pdb.get(METHOD, row),
        imports: pdb.get(IMPORT_SCOPE, row),
        variables: pdb.list(VARIABLES, row),
        constants: pdb.list(CONSTANTS, row),
        start: pdb.get(START, row),
        length: pdb.get(LENGTH, row),
    }
}

fn moved(scope: Scope, edits: &BTreeMap<u32, EncodedBody>, maps: &OffsetMaps) -> Option<Scope> {
    let Some(map) = maps.get(&scope.method) else {
        return Some(scope);
    };
    let range = map.range(scope.start, scope.length)?;
    let variables = if edits[&scope.method].locals.is_nil() { 0..0 } else { scope.variables };
    Some(Scope { start: range.start, length: range.end - range.start, variables, ..scope })
}

fn replace(pdb: &mut Metadata, scopes: &[Scope]) {
    let mut variables = Refill::empty(pdb, Table::LocalVariable);
    let mut constants = Refill::empty(pdb, Table::LocalConstant);
    let mut new_scope_rows = vec![0; pdb.row_count(Table::LocalScope) as usize + 1];
    pdb.clear(Table::LocalScope);
    for scope in scopes {
        let first_variable = variables.put_back(pdb, scope.variables.clone());
        let first_constant = constants.put_back(pdb, scope.constants.clone());
        let cells = [scope.method, scope.imports, first_variable, first_constant, scope.start, scope.length];
        new_scope_rows[scope.old_row as usize] = pdb.push(Table::LocalScope, &cells);
    }

    let mut records = Refill::empty(pdb, Table::CustomDebugInformation);
    for record in records.old_cells.chunks_exact_mut(Table::CustomDebugInformation.columns().len()) {
        let parent = &mut record[col::custom_debug_information::PARENT.index];
        let owner = Token(*parent);
        let renumbered = match owner.table() {
            Some(table @ Table::LocalScope) => Some((table, &new_scope_rows)),
            Some(table @ Table::LocalVariable) => Some((table, &variables.new_rows)),
            Some(table @ Table::LocalConstant) => Some((table, &constants.new_rows)),
            _ => None,
        };
        if let Some((table, new_rows)) = renumbered {
            match new_rows.get(owner.row() as usize) {
                None | Some(0) => continue,
                Some(&row) => *parent = Token::new(table, row).0,
            }
        }
        pdb.push(Table::CustomDebugInformation, record);
    }
}

/// A table that was emptied, to be filled again with some of its old rows.
struct Refill {
    table: Table,
    old_cells: Vec<u32>,
    /// By old row; 0 for one that is not back.
    new_rows: Vec<u32>,
}

impl Refill {
    fn empty(pdb: &mut Metadata, table: Table) -> Self {
        let old_cells = pdb.rows(table).flat_map(|row| pdb.row(table, row)).copied().collect();
        let new_rows = vec![0; pdb.row_count(table) as usize + 1];
        pdb.clear(table);
        Self { table, old_cells, new_rows }
    }

    /// Returns where the run now starts.
    fn put_back(&mut self, pdb: &mut Metadata, old_rows: Range<u32>) -> u32 {
        let (first, columns) = (pdb.row_count(self.table) + 1, self.table.columns().len());
        for row in old_rows.map(|row| row as usize) {
            self.new_rows[row] = pdb.push(self.table, &self.old_cells[(row - 1) * columns..row * columns]);
        }
        first
    }
}
