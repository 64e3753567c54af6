//! Searches in linear time, with a bound on the scratch space that all patterns keep between them.
//!
//! A search builds its automaton's states as it goes, up to some MiB. Keeping them makes the next search quick.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use regex_automata::meta::{Cache, Regex};
use regex_automata::util::pool::Pool;
use regex_syntax::hir::{Hir, HirKind};

use crate::engine::Budget;
use crate::flow::Halt;
use crate::memory;

/// What a byte of text takes for each position of the pattern, where the automaton has too many states to keep.
const NANOS_A_POSITION: u64 = 5;

/// The sum of the bytes of each [`Scratch`].
static KEPT: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(super) struct Linear {
    regex: Regex,
    positions: usize,
    scratch: Pool<Scratch, fn() -> Scratch>,
}

#[derive(Debug, Default)]
struct Scratch {
    cache: Option<Box<Cache>>,
    bytes: usize,
}

impl Linear {
    pub(super) fn new(regex: Regex, tree: &Hir) -> Self {
        Self { regex, positions: positions(tree), scratch: Pool::new(Scratch::default) }
    }

    pub(super) fn bytes(&self) -> usize {
        self.regex.memory_usage()
    }

    #[inline]
    pub(super) fn search(
        &self,
        bytes: usize,
        budget: &Budget,
        search: impl FnOnce(&Regex, &mut Cache) -> bool,
    ) -> Result<bool, Halt> {
        budget.admit(Duration::from_nanos(
            (bytes as u64).saturating_mul(self.positions as u64).saturating_mul(NANOS_A_POSITION),
        ))?;
        let scratch = &mut *self.scratch.get();
        let cache = scratch.cache.get_or_insert_with(|| self.regex.create_cache().into());
        let found = search(&self.regex, cache);
        let bytes = size_of::<Cache>() + cache.memory_usage();
        if bytes > scratch.bytes {
            let more = bytes - std::mem::replace(&mut scratch.bytes, bytes);
            if KEPT.fetch_add(more, Relaxed) + more > memory::cache_limit() {
                *scratch = Scratch::default();
            }
        }
        Ok(found)
    }
}

/// The most places in a pattern at which a search can be at once. The pattern has compiled, so they are not very many.
fn positions(tree: &Hir) -> usize {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(capture) => positions(&capture.sub),
        HirKind::Repetition(it) => positions(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        // A list of words becomes a trie.
        HirKind::Alternation(all) if tree.properties().is_alternation_literal() => {
            all.iter().map(positions).fold(1, usize::max)
        }
        HirKind::Concat(all) | HirKind::Alternation(all) => all.iter().map(positions).fold(0, usize::saturating_add),
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        KEPT.fetch_sub(self.bytes, Relaxed);
    }
}
