//! State that is split by a key, with a running count of the rows that it holds.

use std::hash::Hash;

use foldhash::HashMap;

pub(super) trait Holds {
    /// How many rows or values it keeps. With none, it is as good as new.
    fn held(&self) -> usize;
}

/// Invariant: every part holds something, and `held` is their sum.
pub(super) struct Parts<K, V> {
    parts: HashMap<K, V>,
    held: usize,
}

impl<K, V> Default for Parts<K, V> {
    fn default() -> Self {
        Self { parts: HashMap::default(), held: 0 }
    }
}

impl<K: Clone + Eq + Hash, V: Holds> Parts<K, V> {
    pub(super) fn held(&self) -> usize {
        self.held
    }

    /// Changes the key's part, which is `new` if it has none.
    pub(super) fn edit<T>(&mut self, key: &K, new: impl FnOnce() -> V, change: impl FnOnce(&mut V) -> T) -> T {
        let (before, part) = match self.parts.get_mut(key) {
            Some(part) => (part.held(), part),
            None => (0, self.parts.entry(key.clone()).or_insert_with(new)),
        };
        let outcome = change(part);
        let after = part.held();
        self.held = self.held - before + after;
        if after == 0 {
            self.parts.remove(key);
        }
        outcome
    }
}
