//! Searches in linear time, with a bound on the scratch space that all patterns keep between them.
//!
//! A search builds its automaton's states as it goes, up to some MiB. Keeping them makes the next search quick.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use regex_automata::meta::{Cache, Regex};
use regex_automata::util::pool::Pool;

use crate::memory;

/// The sum of the bytes of each [`Scratch`].
static KEPT: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
pub(super) struct Linear {
    regex: Regex,
    scratch: Pool<Scratch, fn() -> Scratch>,
}

#[derive(Debug, Default)]
struct Scratch {
    cache: Option<Box<Cache>>,
    bytes: usize,
}

impl Linear {
    pub(super) fn new(regex: Regex) -> Self {
        Self { regex, scratch: Pool::new(Scratch::default) }
    }

    pub(super) fn bytes(&self) -> usize {
        self.regex.memory_usage()
    }

    #[inline]
    pub(super) fn search<T>(&self, search: impl FnOnce(&Regex, &mut Cache) -> T) -> T {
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
        found
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        KEPT.fetch_sub(self.bytes, Relaxed);
    }
}
