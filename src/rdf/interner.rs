//! The process-wide table of live terms.
//!
//! Invariant: equal terms share one allocation, and a term leaves the table with its last handle.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use parking_lot::Mutex;

use super::{Kind, Term};

const SHARDS: usize = 256;
/// A shard with room for no more entries than this never shrinks.
const ROOM_KEPT: usize = 256;

pub(super) struct Entry {
    hash: u32,
    pub(super) kind: Kind,
    pub(super) text: Box<str>,
    /// A literal's datatype IRI or, as a string literal, its language tag.
    pub(super) annotation: Option<Term>,
}

type Shard = Mutex<HashTable<Arc<Entry>>>;

static TABLE: [Shard; SHARDS] = [const { Mutex::new(HashTable::new()) }; SHARDS];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// The count of an entry that only the table and one handle hold.
const LAST_HANDLE: usize = 2;

fn shard(hash: u32) -> &'static Shard {
    &TABLE[(hash >> 24) as usize % SHARDS]
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

pub(super) fn intern(kind: Kind, text: &str, annotation: Option<&Term>) -> Arc<Entry> {
    let hash = HASHER.hash_one((text, annotation)) as u32;
    let mut table = shard(hash).lock();
    let same = |entry: &Arc<Entry>| {
        entry.hash == hash && entry.kind == kind && entry.annotation.as_ref() == annotation && *entry.text == *text
    };
    if let Some(entry) = table.find(widen(hash), same) {
        return Arc::clone(entry);
    }
    // Two last handles dropped at once each leave the entry to the other. Such orphans go before the table grows,
    // and are freed after the lock, because freeing one may release its annotation.
    let mut orphans = Vec::new();
    if table.len() == table.capacity() {
        orphans.extend(table.extract_if(|entry| Arc::strong_count(entry) < LAST_HANDLE));
        let headroom = table.len() / 4;
        table.reserve(headroom, |entry| widen(entry.hash));
    }
    let entry = Arc::new(Entry { hash, kind, text: text.into(), annotation: annotation.cloned() });
    table.insert_unique(widen(hash), Arc::clone(&entry), |entry| widen(entry.hash));
    drop(table);
    entry
}

#[inline]
pub(super) fn release(entry: &Arc<Entry>) {
    if Arc::strong_count(entry) == LAST_HANDLE {
        remove(entry);
    }
}

fn remove(entry: &Arc<Entry>) {
    let mut table = shard(entry.hash).lock();
    // Under the lock nobody can look the entry up, so the count can no longer rise.
    if Arc::strong_count(entry) == LAST_HANDLE
        && let Ok(found) = table.find_entry(widen(entry.hash), |other| Arc::ptr_eq(other, entry))
    {
        found.remove();
        // Or the table would stay as large as the largest burst has made it.
        if table.len() < table.capacity() / 8 && table.capacity() > ROOM_KEPT {
            let room = table.len() * 2;
            table.shrink_to(room, |entry| widen(entry.hash));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_lives_as_long_as_its_handles() {
        let first = intern(Kind::Iri, "urn:interner:test", None);
        let second = intern(Kind::Iri, "urn:interner:test", None);
        assert!(Arc::ptr_eq(&first, &second));
        let watch = Arc::downgrade(&first);
        for handle in [first, second] {
            assert!(watch.strong_count() >= LAST_HANDLE);
            release(&handle);
        }
        assert_eq!(watch.strong_count(), 0);
    }
}
