//! Searches in linear time, with a bound on the scratch space that all patterns keep between them.
//!
//! A search builds its automaton's states as it goes, up to some MiB. Keeping them makes the next search quick.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use regex_automata::meta::{Cache, Regex};
use regex_automata::util::pool::Pool;
use regex_syntax::hir::{Hir, HirKind};

use crate::engine::Budget;
use crate::flow::Halt;
use crate::memory::{self, Reservation};

/// What a byte of text takes for each position of the pattern, where the automaton has too many states to keep.
const NANOS_A_POSITION: usize = 5;
/// A search may keep the span of each group for each state. This bounds groups times bytes, which is about that memory.
const MOST_SPAN_BYTES: usize = 64 << 20;
const UNRESERVED_SPAN_BYTES: usize = 8 << 20;
/// How many caches a thread keeps for patterns that have found no room, and the most bytes in each.
const MOST_SPARE: usize = 4;
const LARGEST_SPARE: usize = 256 << 10;

/// The sum of the bytes of each [`Scratch`].
static KEPT: AtomicUsize = AtomicUsize::new(0);
static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Each with its pattern's number, the latest last. So a query is quick even if standing patterns have all the room.
    static SPARE: RefCell<Vec<(usize, Box<Cache>)>> = RefCell::default();
}

#[derive(Debug)]
pub(super) struct Linear {
    regex: Regex,
    /// No other has had it.
    number: usize,
    positions: usize,
    span_bytes: usize,
    scratch: Pool<Scratch, fn() -> Scratch>,
}

#[derive(Debug, Default)]
struct Scratch {
    cache: Option<Box<Cache>>,
    bytes: usize,
}

impl Linear {
    /// `None` if it has too many groups for its size.
    pub(super) fn new(regex: Regex, tree: &Hir) -> Option<Self> {
        let span_bytes = regex.captures_len().saturating_mul(regex.memory_usage());
        let (number, scratch) = (NEXT_NUMBER.fetch_add(1, Relaxed), Pool::new(Scratch::default as _));
        (span_bytes <= MOST_SPAN_BYTES).then(|| Self { regex, number, positions: positions(tree), span_bytes, scratch })
    }

    pub(super) fn bytes(&self) -> usize {
        self.regex.memory_usage()
    }

    /// Runs a search in so many bytes, for so many offsets of groups.
    #[inline]
    pub(super) fn search(
        &self,
        [bytes, offsets]: [usize; 2],
        budget: &Budget,
        search: impl FnOnce(&Regex, &mut Cache) -> bool,
    ) -> Result<bool, Halt> {
        let nanos = bytes.saturating_mul(self.positions).saturating_mul(NANOS_A_POSITION + offsets);
        let mut room = (self.span_bytes > UNRESERVED_SPAN_BYTES).then(Reservation::default);
        room.iter_mut().try_for_each(|room| room.cover(self.span_bytes))?;
        budget.indivisibly(Duration::from_nanos(nanos as u64), || {
            let scratch = &mut *self.scratch.get();
            let cache =
                scratch.cache.get_or_insert_with(|| self.spare().unwrap_or_else(|| self.regex.create_cache().into()));
            let (found, bytes) = (search(&self.regex, cache), size_of::<Cache>() + cache.memory_usage());
            if bytes > scratch.bytes {
                self.grow(scratch, bytes);
            }
            found
        })
    }

    fn spare(&self) -> Option<Box<Cache>> {
        SPARE.with_borrow_mut(|spare| Some(spare.remove(spare.iter().position(|(of, _)| *of == self.number)?).1))
    }

    fn grow(&self, scratch: &mut Scratch, bytes: usize) {
        let more = bytes - std::mem::replace(&mut scratch.bytes, bytes);
        if KEPT.fetch_add(more, Relaxed) + more > memory::cache_limit() {
            let cache = std::mem::take(scratch).cache.take().filter(|_| bytes <= LARGEST_SPARE);
            SPARE.with_borrow_mut(|spare| {
                spare.extend(cache.map(|cache| (self.number, cache)));
                spare.drain(..spare.len().saturating_sub(MOST_SPARE));
            });
        }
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
