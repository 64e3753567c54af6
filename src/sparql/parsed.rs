//! Algebra that is safe to drop, however deep it is.

use std::fmt;
use std::ops::Deref;

/// A parsed query or update.
///
/// A chain of 100,000 UNIONs is a tree 100,000 deep. Dropping this is safe on any stack; clone,
/// compare or print what it holds inside [`Parsed::with_stack`].
pub struct Parsed<T> {
    pub(super) tree: T,
    pub(super) stack: usize,
    /// Drops the deep parts of `tree`.
    pub(super) dismantle: fn(&mut T),
}

impl<T> Parsed<T> {
    /// Runs `work` with stack enough for spargebra's own recursion over the tree.
    pub fn with_stack<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        with_stack(self.stack, || work(&self.tree))
    }
}

/// Moves to a new stack only if fewer than `bytes` are left. Pages cost memory once touched.
pub(super) fn with_stack<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(bytes, bytes, work)
}

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.tree
    }
}

impl<T> Drop for Parsed<T> {
    fn drop(&mut self) {
        with_stack(self.stack, || (self.dismantle)(&mut self.tree));
    }
}

impl<T: fmt::Debug> fmt::Debug for Parsed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_stack(|tree| tree.fmt(formatter))
    }
}
