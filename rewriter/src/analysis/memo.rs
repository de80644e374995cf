//! Answers that several threads share.

use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

pub(crate) struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub fn forget(&mut self, key: &K) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).remove(key);
    }

    /// `compute` runs outside the lock, so it may ask about other keys.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().get(&key).cloned();
        known.unwrap_or_else(|| {
            let computed = compute();
            lock().entry(key).or_insert(computed).clone()
        })
    }
}
