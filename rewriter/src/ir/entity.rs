//! Typed indexes, and tables by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub(crate) trait Entity: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident, $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(u32);

        impl $crate::ir::Entity for $name {
            #[inline(always)]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, "{}{}", $prefix, self.0)
            }
        }
    )*};
}

pub(crate) use entities;

entities! {
    /// Parameters, then instructions of which the last, and only the last, is a terminator.
    Block, "b";
    Inst, "i";
    /// The result of an instruction or a parameter of a block.
    Value, "v";
    /// A variable in memory. It is zero when the function is entered.
    Slot, "s";
    /// A protected body, a filter or a handler.
    Region, "r";
}

/// A `Vec` by a typed index. [`super::Function::per_value`] and its like make one of the right size.
#[derive(Debug, Clone)]
pub(crate) struct Table<K, V>(Vec<V>, PhantomData<K>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K: Entity, V> Table<K, V> {
    pub fn push(&mut self, item: V) -> K {
        self.0.push(item);
        K::new(self.0.len() - 1)
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + use<K, V> {
        (0..self.0.len()).map(K::new)
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve_exact(more);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.keys().zip(&self.0)
    }

    /// A table with the same keys.
    pub fn map<W>(&self, convert: impl FnMut(K) -> W) -> Table<K, W> {
        Table(self.keys().map(convert).collect(), PhantomData)
    }

    /// `None` for a key that was made after the table.
    pub fn get(&self, key: K) -> Option<&V> {
        self.0.get(key.index())
    }

    /// A table with the same keys.
    pub fn parallel<W: Clone>(&self, fill: W) -> Table<K, W> {
        Table(vec![fill; self.0.len()], PhantomData)
    }
}

impl<K: Entity, V> Index<K> for Table<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, key: K) -> &V {
        &self.0[key.index()]
    }
}

impl<K: Entity, V> IndexMut<K> for Table<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.0[key.index()]
    }
}
