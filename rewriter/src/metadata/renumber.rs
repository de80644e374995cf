//! Puts edited tables back in the order that II.22 requires, and follows the rows that move.

use super::schema::Kind;
use super::{Column, Metadata, Table, Token, col};

/// The sorted tables that an edit can disturb, each before those whose keys point into it.
const SORT_KEYS: &[&[Column]] = &[
    &[col::generic_param::OWNER, col::generic_param::NUMBER],
    &[col::generic_param_constraint::OWNER],
    &[col::nested_class::NESTED],
    &[col::class_layout::PARENT],
    &[col::constant::PARENT],
    &[col::field_marshal::PARENT],
    &[col::custom_attribute::PARENT],
    &[col::custom_debug_information::PARENT],
];

/// Where rows went. Types, methods and fields never move.
#[derive(Default)]
pub(crate) struct Renumbering(Vec<(Table, Vec<u32>)>);

impl Metadata {
    /// Call once, after the last edit.
    pub fn sort(&mut self) -> Renumbering {
        let mut moves = Renumbering::default();
        if !self.added_parameter_owners.is_empty() {
            let order = self.merge_added_parameters();
            self.reorder(Table::Param, &order, &mut moves);
        }
        for keys in SORT_KEYS {
            let table = keys[0].table;
            if self.tables[table].edited {
                let mut order: Vec<u32> = self.rows(table).collect();
                order
                    .sort_by_cached_key(|&row| (self.stored(keys[0], row), keys.get(1).map(|&key| self.get(key, row))));
                self.reorder(table, &order, &mut moves);
            }
        }
        moves
    }

    /// Makes a PDB's columns follow the rows that moved in its assembly. Call [`Metadata::sort`] afterwards.
    pub fn follow(&mut self, moves: &Renumbering) {
        for (table, new_rows) in &moves.0 {
            self.redirect(*table, new_rows);
        }
    }

    fn stored(&self, column: Column, row: u32) -> u32 {
        match column.kind() {
            Kind::Coded(index) => index.encode(self.token(column, row)),
            _ => self.get(column, row),
        }
    }

    /// Resets each method's list, and returns the Param rows in their new order.
    fn merge_added_parameters(&mut self) -> Vec<u32> {
        let first_added = self.end_of_original_parameters();
        let mut owners = vec![0; first_added as usize - 1];
        for method in self.rows(Table::MethodDef) {
            for row in self.original_parameters(method) {
                owners[row as usize - 1] = method;
            }
        }
        owners.append(&mut self.added_parameter_owners);
        let owner = |row: u32| owners[row as usize - 1];
        let mut order: Vec<u32> = self.rows(Table::Param).collect();
        // The sort is stable, so only a method that gained parameters needs their sequence numbers.
        let mut gained = vec![false; self.row_count(Table::MethodDef) as usize + 1];
        (first_added..self.row_count(Table::Param) + 1).for_each(|row| gained[owner(row) as usize] = true);
        order
            .sort_by_key(|&row| (owner(row), gained[owner(row) as usize].then(|| self.get(col::param::SEQUENCE, row))));
        let mut next = 0;
        for method in self.rows(Table::MethodDef) {
            next += order[next..].iter().take_while(|&&row| owner(row) < method).count();
            self.set(col::method_def::PARAMS, method, next as u32 + 1);
        }
        order
    }

    fn reorder(&mut self, table: Table, order: &[u32], moves: &mut Renumbering) {
        if order.is_sorted() {
            return;
        }
        let rows = &self.tables[table];
        self.tables[table].cells = order.iter().flat_map(|&row| rows.row(row)).copied().collect();
        let mut new_rows = vec![0; order.len() + 1];
        for (&old, new) in order.iter().zip(1..) {
            new_rows[old as usize] = new;
        }
        self.redirect(table, &new_rows);
        moves.0.push((table, new_rows));
    }

    fn redirect(&mut self, moved: Table, new_rows: &[u32]) {
        let new_row = |row: u32| new_rows.get(row as usize).copied().unwrap_or(row);
        for &table in Table::ALL {
            for (index, &kind) in table.columns().iter().enumerate() {
                let is_coded = matches!(kind, Kind::Coded(coded) if coded.tables().contains(&moved));
                if !is_coded && kind != Kind::Row(moved) {
                    continue;
                }
                let rows = &mut self.tables[table];
                for cell in rows.cells.iter_mut().skip(index).step_by(rows.columns) {
                    let redirected = match Token(*cell).row_in(moved) {
                        _ if !is_coded => new_row(*cell),
                        Some(row) => Token::new(moved, new_row(row)).0,
                        None => *cell,
                    };
                    rows.edited |= redirected != *cell;
                    *cell = redirected;
                }
            }
        }
    }
}
