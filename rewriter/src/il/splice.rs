//! Replaces instructions with sequences, keeping branches and regions pointing at the right places.

use std::collections::BTreeMap;

use super::{Instruction, Label, Listing};

/// Marks a label that counts from the start of its own replacement.
const INNER: Label = 1 << 31;

/// A set of replacements, by position in the listing that they will be applied to.
///
/// A branch to a replaced instruction goes to the start of its replacement, or past it if that is empty.
/// Labels in a replacement are positions in the old listing, unless made by [`Splice::inner`].
pub(crate) struct Splice<R> {
    prologue: Vec<Instruction<R>>,
    replacements: BTreeMap<usize, Vec<Instruction<R>>>,
}

impl<R> Splice<R> {
    pub fn new() -> Self {
        Self { prologue: Vec::new(), replacements: BTreeMap::new() }
    }

    /// A label for the instruction at `index` of the replacement that uses it; its length means "what follows".
    pub fn inner(index: usize) -> Label {
        INNER | index as Label
    }

    pub fn is_empty(&self) -> bool {
        self.prologue.is_empty() && self.replacements.is_empty()
    }

    /// Code that runs once on entry: a branch to position 0 goes past it.
    pub fn prepend(&mut self, code: impl IntoIterator<Item = Instruction<R>>) {
        self.prologue.extend(code);
    }

    /// Instructions with no origin take that of the instruction that they replace.
    pub fn replace(&mut self, at: usize, code: impl IntoIterator<Item = Instruction<R>>) {
        self.replacements.insert(at, code.into_iter().collect());
    }

    pub fn remove(&mut self, at: usize) {
        self.replace(at, []);
    }

    pub fn apply(mut self, listing: &mut Listing<R>) {
        let old = std::mem::take(&mut listing.instructions);
        let mut starts = Vec::with_capacity(old.len() + 1);
        let mut new = Vec::with_capacity(old.len() + self.prologue.len());
        let append = |new: &mut Vec<Instruction<R>>, code: Vec<Instruction<R>>, origin| {
            let start = new.len() as Label;
            for mut instruction in code {
                instruction.origin = instruction.origin.or(origin);
                instruction.targets_mut().iter_mut().filter(|label| **label >= INNER).for_each(|label| *label += start);
                new.push(instruction);
            }
        };
        append(&mut new, self.prologue, None);
        for (at, instruction) in old.into_iter().enumerate() {
            starts.push(new.len() as Label);
            match self.replacements.first_entry().filter(|entry| *entry.key() == at) {
                Some(entry) => append(&mut new, entry.remove(), instruction.origin),
                None => new.push(instruction),
            }
        }
        starts.push(new.len() as Label);
        let branches = new.iter_mut().flat_map(Instruction::targets_mut);
        for label in branches.chain(listing.regions.iter_mut().flat_map(|region| region.labels_mut())) {
            *label = if *label >= INNER { *label - INNER } else { starts[*label as usize] };
        }
        listing.instructions = new;
    }
}
