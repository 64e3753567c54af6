//! The process-wide dictionary of live terms that are not inline.
//!
//! Invariant: equal terms share one entry, which counts its holders and is freed with the last. So a view, a snapshot or a
//! queue keeps its terms just by holding them, and nothing has to find out who does.

mod page;
#[cfg(test)]
mod tests;

use std::alloc::{Layout, handle_alloc_error};
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{LazyLock, OnceLock};

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};

use self::page::{Key, PAGE, Page, is_long};
use super::{Term, Text};

const SHARDS: usize = 256;
/// A table or a list with room for no more entries than this never shrinks.
const ROOM_KEPT: usize = 256;
/// Blocks in a volume. All volumes together have 2^31 entries.
const VOLUME: usize = 1024;

/// What is never given back of [`PAGE`] entries, so that counting needs no lock.
struct Block {
    counters: [Counter; PAGE],
    page: RwLock<Page>,
}

#[derive(Default)]
struct Counter {
    holders: AtomicU32,
    /// The lowest bit says whether the text is long.
    hash: AtomicU32,
}

type Volume = [OnceLock<Box<Block>>; VOLUME];

static VOLUMES: [OnceLock<Box<Volume>>; 2048] = [const { OnceLock::new() }; 2048];
static TABLE: [Mutex<HashTable<u32>>; SHARDS] = [const { Mutex::new(HashTable::new()) }; SHARDS];
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
/// The freed entries, and the last that has ever been used. Entry 0 never is.
static UNUSED: Mutex<(BinaryHeap<Reverse<u32>>, u32)> = Mutex::new((BinaryHeap::new(), 0));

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
    Box::new(Block { counters: std::array::from_fn(|_| Counter::default()), page: RwLock::default() })
}

#[inline]
fn counter(entry: u32) -> &'static Counter {
    &block(entry).counters[entry as usize % PAGE]
}

fn shard(hash: u32) -> &'static Mutex<HashTable<u32>> {
    &TABLE[(hash >> 24) as usize % SHARDS]
}

/// The table reads both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash >> 1).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn hash_of(entry: &u32) -> u64 {
    widen(counter(*entry).hash.load(Relaxed))
}

/// The entry of a term, with one more holder. `sort` tells apart terms with the same characters.
pub(super) fn intern(sort: u8, annotation: &str, text: &str) -> u32 {
    let key = Key { sort, annotation, text };
    let hash = HASHER.hash_one((sort, annotation, text)) as u32 & !1 | u32::from(is_long(key));
    find_or_insert(hash, |page, place| page.has(place, key), |page, place| page.insert(place, key))
}

/// As [`intern`], for a triple term. Its entry holds the three components.
pub(super) fn intern_triple(components: &[Term; 3]) -> u32 {
    let has = |page: &Page, place| page.components(place) == Some(components);
    find_or_insert(HASHER.hash_one(components) as u32, has, |page, place| page.insert_triple(place, components.clone()))
}

#[inline]
fn find_or_insert(hash: u32, has: impl Fn(&Page, usize) -> bool, insert: impl FnOnce(&mut Page, usize)) -> u32 {
    let mut table = shard(hash).lock();
    let same = |&entry: &u32| {
        counter(entry).hash.load(Relaxed) == hash && has(&block(entry).page.read(), entry as usize % PAGE)
    };
    if let Some(&entry) = table.find(widen(hash), same) {
        hold(entry);
        return entry;
    }
    let entry = allocate();
    insert(&mut block(entry).page.write(), entry as usize % PAGE);
    counter(entry).hash.store(hash, Relaxed);
    counter(entry).holders.store(1, Relaxed);
    table.insert_unique(widen(hash), entry, hash_of);
    entry
}

thread_local! {
    /// During a [`BulkInterning`], the unused entries that this thread has taken, from the highest down.
    static TAKEN: RefCell<Option<Vec<u32>>> = const { RefCell::new(None) };
}

/// While this lives, its thread takes unused entries a page at a time. So threads that intern many terms at once do not
/// wait for each other's page, and the terms of each lie together. It must be dropped on the thread that made it.
pub(crate) struct BulkInterning(());

impl Default for BulkInterning {
    fn default() -> Self {
        TAKEN.with_borrow_mut(|taken| _ = taken.get_or_insert_default());
        Self(())
    }
}

impl Drop for BulkInterning {
    fn drop(&mut self) {
        UNUSED.lock().0.extend(TAKEN.take().into_iter().flatten().map(Reverse));
    }
}

fn allocate() -> u32 {
    TAKEN.with_borrow_mut(|taken| {
        let Some(taken) = taken else { return lowest_unused(&mut UNUSED.lock()) };
        if taken.is_empty() {
            let unused = &mut *UNUSED.lock();
            while taken.len() < PAGE && taken.last().is_none_or(|&last| last as usize % PAGE < PAGE - 1) {
                taken.push(lowest_unused(unused));
            }
            taken.reverse();
        }
        taken.pop().unwrap_or_default()
    })
}

/// Taking the lowest lets terms that arrive together lie together, and the last pages empty out.
fn lowest_unused((freed, last): &mut (BinaryHeap<Reverse<u32>>, u32)) -> u32 {
    if let Some(Reverse(entry)) = freed.pop() {
        if freed.len() < freed.capacity() / 8 && freed.capacity() > ROOM_KEPT {
            freed.shrink_to(freed.len() * 2);
        }
        return entry;
    }
    if *last == u32::MAX >> 1 {
        handle_alloc_error(Layout::new::<Block>());
    }
    *last += 1;
    *last
}

#[inline]
pub(super) fn hold(entry: u32) {
    counter(entry).holders.fetch_add(1, Relaxed);
}

#[inline]
pub(super) fn release(entry: u32) {
    if counter(entry).holders.fetch_sub(1, Release) == 1 {
        free(entry);
    }
}

/// Until the lock is taken, others may hold the entry again, free it, and even use it for another term. Whoever finds it
/// in the table with no holder frees it, and under the lock nobody can look it up.
fn free(entry: u32) {
    let hash = counter(entry).hash.load(Relaxed);
    let mut table = shard(hash).lock();
    let Ok(found) = table.find_entry(widen(hash), |&other| other == entry) else { return };
    if counter(entry).holders.load(Acquire) > 0 {
        return;
    }
    found.remove();
    // Or the table would stay as large as the largest burst has made it.
    if table.len() < table.capacity() / 8 && table.capacity() > ROOM_KEPT {
        let room = table.len() * 2;
        table.shrink_to(room, hash_of);
    }
    drop(table);
    let components = block(entry).page.write().remove(entry as usize % PAGE);
    UNUSED.lock().0.push(Reverse(entry));
    // Freeing these takes the same locks.
    drop(components);
}

pub(super) fn components(entry: u32) -> Option<[Term; 3]> {
    block(entry).page.read().components(entry as usize % PAGE).cloned()
}

#[inline]
pub(super) fn text(entry: u32) -> Text {
    block(entry).page.read().text(entry as usize % PAGE)
}

/// The bytes of a long text, and 0 for any other.
#[inline]
pub(super) fn long_len(entry: u32) -> usize {
    if counter(entry).hash.load(Relaxed) & 1 == 1 { text(entry).len() } else { 0 }
}
