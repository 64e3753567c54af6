//! The process-wide dictionary of live terms that are not inline.
//!
//! Invariant: equal terms share one entry, which counts its holders and is freed with the last. So a view, a snapshot or a
//! queue keeps its terms just by holding them, and nothing has to find out who does.

mod page;
#[cfg(test)]
mod tests;
mod unused;

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, OnceLock};

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};

use self::page::{Key, PAGE, Page, is_long};
pub(crate) use self::unused::BulkInterning;
use super::{Term, Text};

const SHARDS: usize = 256;
/// A table with room for no more entries than this never shrinks.
const ROOM_KEPT: usize = 256;
/// Blocks in a volume. All volumes together have 2^31 entries.
const VOLUME: usize = 1024;
/// Set beside the number of holders where the text is long.
const LONG: u32 = 1 << 31;

/// What is never given back of [`PAGE`] entries, so that counting needs no lock.
struct Block {
    holders: [AtomicU32; PAGE],
    page: RwLock<Page>,
}

type Volume = [OnceLock<Box<Block>>; VOLUME];

/// Each entry with its hash.
type Shard = Mutex<HashTable<(u32, u32)>>;

static VOLUMES: [OnceLock<Box<Volume>>; 2048] = [const { OnceLock::new() }; 2048];
static TABLE: [Shard; SHARDS] = [const { Mutex::new(HashTable::new()) }; SHARDS];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[inline]
fn block(entry: u32) -> &'static Block {
    let number = entry as usize / PAGE;
    let volume = VOLUMES[number / VOLUME % VOLUMES.len()].get_or_init(new_volume);
    volume[number % VOLUME].get_or_init(new_block)
}

#[cold]
fn new_volume() -> Box<Volume> {
    Box::new([const { OnceLock::new() }; VOLUME])
}

#[cold]
fn new_block() -> Box<Block> {
    Box::new(Block { holders: [const { AtomicU32::new(0) }; PAGE], page: RwLock::default() })
}

#[inline]
fn holders(entry: u32) -> &'static AtomicU32 {
    &block(entry).holders[entry as usize % PAGE]
}

fn shard(hash: u32) -> &'static Shard {
    &TABLE[(hash >> 24) as usize % SHARDS]
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn hash_of_text(annotation: &str, text: &str) -> u32 {
    HASHER.hash_one((annotation, text)) as u32
}

/// The entry of a term, with one more holder. `sort` tells apart terms with the same characters.
pub(super) fn intern(sort: u8, annotation: &str, text: &str) -> u32 {
    let (key, hash) = (Key { sort, annotation, text }, hash_of_text(annotation, text));
    find_or_insert(hash, is_long(key), |page, place| page.has(place, key), |page, place| page.insert(place, key))
}

/// As [`intern`], for a triple term. Its entry holds the three components.
pub(super) fn intern_triple(components: &[Term; 3]) -> u32 {
    let has = |page: &Page, place| page.components(place) == Some(components);
    let insert = |page: &mut Page, place| page.insert_triple(place, components.clone());
    find_or_insert(HASHER.hash_one(components) as u32, false, has, insert)
}

#[inline]
fn find_or_insert(
    hash: u32,
    is_long: bool,
    has: impl Fn(&Page, usize) -> bool,
    insert: impl FnOnce(&mut Page, usize),
) -> u32 {
    let mut table = shard(hash).lock();
    let same = |&(entry, other): &(u32, u32)| other == hash && has(&block(entry).page.read(), entry as usize % PAGE);
    if let Some(&(entry, _)) = table.find(widen(hash), same) {
        hold(entry);
        return entry;
    }
    let entry = unused::allocate();
    insert(&mut block(entry).page.write(), entry as usize % PAGE);
    holders(entry).store(if is_long { LONG | 1 } else { 1 }, Relaxed);
    table.insert_unique(widen(hash), (entry, hash), |&(_, hash)| widen(hash));
    entry
}

#[inline]
pub(super) fn hold(entry: u32) {
    holders(entry).fetch_add(1, Relaxed);
}

#[inline]
pub(super) fn release(entry: u32) {
    if holders(entry).fetch_sub(1, Release) & !LONG == 1 {
        free(entry);
    }
}

/// Until the lock is taken, others may hold the entry again, free it, and even use it for another term. Whoever finds it
/// in the table with no holder frees it, and under the lock nobody can look it up.
fn free(entry: u32) {
    let (page, place) = (&block(entry).page, entry as usize % PAGE);
    let hash = hash_at(&page.read(), place);
    let mut table = shard(hash).lock();
    let Ok(found) = table.find_entry(widen(hash), |&other| other == (entry, hash)) else { return };
    if holders(entry).load(Acquire) & !LONG > 0 {
        return;
    }
    found.remove();
    // Or the table would stay as large as the largest burst has made it.
    if table.len() < table.capacity() / 8 && table.capacity() > ROOM_KEPT {
        let room = table.len() * 2;
        table.shrink_to(room, |&(_, hash)| widen(hash));
    }
    drop(table);
    let components = page.write().remove(place);
    unused::give_back(entry);
    // Freeing these takes the same locks.
    drop(components);
}

fn hash_at(page: &Page, place: usize) -> u32 {
    if let Some(components) = page.components(place) {
        return HASHER.hash_one(components) as u32;
    }
    let text = page.text(place);
    hash_of_text(text.annotation(), &text)
}

pub(super) fn components(entry: u32) -> Option<[Term; 3]> {
    block(entry).page.read().components(entry as usize % PAGE).cloned()
}

#[inline]
pub(super) fn text(entry: u32) -> Text {
    block(entry).page.read().text(entry as usize % PAGE)
}

/// The bytes of the annotation and of the text, without a look at either.
#[inline]
pub(super) fn lengths(entry: u32) -> [usize; 2] {
    let page = block(entry).page.read();
    let parts = page.parts(entry as usize % PAGE);
    parts.map_or([0; 2], |(_, annotation, [first, second])| [annotation, first.len() + second.len() - annotation])
}

/// The bytes of a long text, and 0 for any other.
#[inline]
pub(super) fn long_len(entry: u32) -> usize {
    if holders(entry).load(Relaxed) & LONG != 0 { lengths(entry)[1] } else { 0 }
}
