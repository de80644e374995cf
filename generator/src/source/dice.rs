//! The random choices and fresh names of one generated function.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

pub(crate) struct Dice {
    random: RefCell<fastrand::Rng>,
    names: Cell<u32>,
}

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: RefCell::new(fastrand::Rng::with_seed(seed)), names: Cell::new(0) }
    }

    pub(crate) fn between(&self, range: RangeInclusive<usize>) -> usize {
        // Drawn as u64, so that a seed means the same on every word size.
        self.random.borrow_mut().u64(*range.start() as u64..=*range.end() as u64) as usize
    }

    pub(crate) fn percent(&self, chance: usize) -> bool {
        self.between(0..=99) < chance
    }

    pub(crate) fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.between(0..=items.len() - 1)].clone()
    }

    /// One of `items`, more often a late one: what was declared last is the most likely to be unused.
    pub(crate) fn recent<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let last = items.len().checked_sub(1)?;
        Some(items.swap_remove(self.between(0..=last).max(self.between(0..=last))))
    }

    pub(crate) fn weighted<'a, T>(&self, choices: &'a [(usize, T)]) -> &'a T {
        let mut left = self.between(1..=choices.iter().map(|(weight, _)| weight).sum());
        for (weight, choice) in choices {
            if left <= *weight {
                return choice;
            }
            left -= weight;
        }
        unreachable!("the draw is at most the sum of the weights")
    }

    /// Shares `size`, less one for the node itself, between two children.
    pub(crate) fn split(&self, size: usize) -> (usize, usize) {
        let rest = size.saturating_sub(1);
        let first = self.between(rest / 4..=rest - rest / 4);
        (first, rest - first)
    }

    /// A number that tells one effect from another.
    pub(crate) fn mark(&self) -> usize {
        self.between(12..=999)
    }

    pub(crate) fn name(&self, stem: &str) -> String {
        self.names.set(self.names.get() + 1);
        format!("{stem}{}", self.names.get())
    }
}
