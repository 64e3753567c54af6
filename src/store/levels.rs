//! Signed quads in a few sorted arrays that never change, from the newest and smallest to the oldest and largest.
//!
//! A commit copies only the smallest, and each array is merged into the next once it is of that one's order of size. So
//! a change is copied a few dozen times in all, in long stretches, where a persistent tree would copy a path for each.
//!
//! Invariant: the signs of a quad in all levels add up to 1, 0 or -1.

use std::sync::Arc;

use smallvec::SmallVec;

use super::QuadChange;
use crate::rdf::{Id, Quad, Term};
use crate::work::{self, Size};

/// A quad's ids in an index's order.
pub(super) type Key = [Id; 4];

pub(super) const SPOG: usize = 0;
pub(super) const POSG: usize = 1;
pub(super) const GPOS: usize = 2;
pub(super) const ORDERS: [[usize; 4]; 3] = [[0, 1, 2, 3], [1, 2, 0, 3], [3, 1, 2, 0]];

/// Each order of size is this many times the one before.
const GROWTH: usize = if cfg!(test) { 2 } else { 16 };
/// A long text weighs as much as one entry for every so many bytes, so that an overwritten one is soon let go.
const BYTES_A_WEIGHT: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) key: Key,
    sign: i32,
    weight: u32,
}

/// Keeps terms, and so their ids, alive. Entries can then be copied without counting holders.
#[expect(dead_code, reason = "it is only there to be dropped")]
enum Holder {
    Quads(SmallVec<[Quad; 2]>),
    Both([Option<Arc<Holder>>; 2]),
}

/// The same entries in each of the first `N` orders.
struct Level<const N: usize> {
    /// One index after the other.
    entries: Vec<Entry>,
    weight: usize,
    holder: Option<Arc<Holder>>,
    /// The weight of all that the holder keeps, which includes entries that have cancelled out.
    held: usize,
    older: Levels<N>,
}

#[derive(Clone, Default)]
pub(super) struct Levels<const N: usize>(Option<Arc<Level<N>>>);

/// As `<`, without a branch that a binary search would mispredict.
#[inline]
pub(super) fn precedes(left: &Key, right: &Key) -> bool {
    let halves = |key: &Key| [0, 2].map(|at| u128::from(key[at]) << 64 | u128::from(key[at + 1]));
    let (left, right) = (halves(left), halves(right));
    (left[0] < right[0]) | (left[0] == right[0]) & (left[1] < right[1])
}

impl<const N: usize> Levels<N> {
    fn iter(&self) -> impl Iterator<Item = &Level<N>> {
        std::iter::successors(self.0.as_deref(), |level| level.older.0.as_deref())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// At least the number of quads whose signs do not add up to 0.
    pub(super) fn len(&self) -> usize {
        self.iter().map(|level| level.index(SPOG).len()).sum()
    }

    pub(super) fn push<'a>(&mut self, changes: impl Iterator<Item = &'a Arc<QuadChange>>) {
        let Some(mut level) = Level::new(changes.map(|change| &**change).collect()) else { return };
        while let Some(older) = self.0.take_if(|older| older.order_of_size() <= level.order_of_size()) {
            (level, *self) = (older.merged(&level), older.older.clone());
        }
        if !level.entries.is_empty() {
            level.older = std::mem::take(self);
            self.0 = Some(level.into());
        }
    }

    /// Each level's entries of an index, from `low` on.
    #[inline]
    pub(super) fn starting_at(&self, index: usize, low: Key) -> impl Iterator<Item = &[Entry]> {
        let all = self.iter().map(move |level| level.index(index));
        all.map(move |entries| &entries[entries.partition_point(|entry| precedes(&entry.key, &low))..])
    }

    /// The keys from `low` to `high` whose signs do not add up to 0, in order, each with whether that is 1.
    #[inline]
    pub(super) fn range(&self, index: usize, low: Key, high: Key) -> impl Iterator<Item = (Key, bool)> {
        let is_within = move |rest: &[Entry]| rest.first().is_some_and(|entry| !precedes(&high, &entry.key));
        let mut rests: SmallVec<[_; 6]> = self.starting_at(index, low).filter(|rest| is_within(rest)).collect();
        std::iter::from_fn(move || {
            loop {
                let (key, mut sum) = (*rests.iter().map(|rest| &rest[0].key).min()?, 0);
                rests.retain(|rest| {
                    if rest[0].key == key {
                        sum += rest[0].sign;
                        *rest = &rest[1..];
                    }
                    is_within(rest)
                });
                if sum != 0 {
                    return Some((key, sum > 0));
                }
            }
        })
    }
}

impl<const N: usize> Level<N> {
    fn new(changes: SmallVec<[&QuadChange; 4]>) -> Option<Self> {
        changes.first()?;
        let mut entries = Vec::with_capacity(changes.len() * N);
        for order in &ORDERS[..N] {
            let start = entries.len();
            entries.extend(changes.iter().map(|change| Entry {
                key: order.map(|position| change.quad.0[position].id()),
                sign: if change.added { 1 } else { -1 },
                weight: 1 + (change.quad.0[2].long_len() / BYTES_A_WEIGHT) as u32,
            }));
            entries[start..].sort_unstable_by_key(|entry| entry.key);
        }
        let weight = entries[..changes.len()].iter().map(|entry| entry.weight as usize).sum();
        let holder = Holder::Quads(changes.iter().map(|change| change.quad.clone()).collect());
        Some(Self { entries, weight, holder: Some(holder.into()), held: weight, older: Levels(None) })
    }

    #[inline]
    fn index(&self, index: usize) -> &[Entry] {
        let len = self.entries.len() / N;
        &self.entries[index * len..][..len]
    }

    fn order_of_size(&self) -> u32 {
        self.weight.max(1).ilog2() / GROWTH.ilog2()
    }

    fn merged(&self, newer: &Self) -> Self {
        let (mut entries, mut cancelled) = (Vec::with_capacity(self.entries.len() + newer.entries.len()), 0);
        for index in 0..N {
            cancelled = merge(self.index(index), newer.index(index), &mut entries);
        }
        let (weight, held) = (self.weight + newer.weight - cancelled, self.held + newer.held);
        // What has cancelled out is let go once it outweighs the rest. That also bounds how deep holders nest.
        let (holder, held) = if held > 2 * weight + GROWTH {
            let quad = |entry: &Entry| Quad(entry.key.map(|id| Term::lent(id).clone()));
            (Holder::Quads(entries[..entries.len() / N].iter().map(quad).collect()), weight)
        } else {
            (Holder::Both([self.holder.clone(), newer.holder.clone()]), held)
        };
        Self { entries, weight, holder: Some(holder.into()), held, older: Levels(None) }
    }
}

impl<const N: usize> Drop for Level<N> {
    fn drop(&mut self) {
        work::free(Size::items(self.held), self.holder.take());
    }
}

/// Appends both in order, adding the signs of equal keys. Returns the weight that is lost that way.
fn merge(mut older: &[Entry], newer: &[Entry], out: &mut Vec<Entry>) -> usize {
    let mut cancelled = 0;
    for &(mut entry) in newer {
        let (before, rest) = older.split_at(older.iter().take_while(|it| precedes(&it.key, &entry.key)).count());
        out.extend_from_slice(before);
        older = rest;
        if let Some((same, rest)) = older.split_first().filter(|(first, _)| first.key == entry.key) {
            (older, entry.sign) = (rest, entry.sign + same.sign);
            cancelled += entry.weight as usize * if entry.sign == 0 { 2 } else { 1 };
        }
        out.extend((entry.sign != 0).then_some(entry));
    }
    out.extend_from_slice(older);
    cancelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overwritten_texts_are_let_go_among_many_small_quads_and_the_levels_stay_few() {
        let change = |subject: usize, object: Term, added: bool| {
            let quad = Quad([Term::iri(&format!("urn:{subject}")), Term::iri("urn:p"), object, Term::iri("urn:g")]);
            Arc::new(QuadChange { quad, added })
        };
        let text = |version: usize| Term::string(&format!("{version:064000}"));
        let mut levels = Levels::<2>::default();
        levels.push([change(0, text(0), true)].iter());
        for version in 1..2000 {
            let small = change(version, Term::boolean(true), true);
            levels.push([change(0, text(version - 1), false), change(0, text(version), true), small].iter());
            assert!(levels.iter().map(|level| level.held).sum::<usize>() < 16_000);
            assert!(levels.iter().count() <= 12);
        }
        assert_eq!(levels.range(SPOG, [0; 4], [Id::MAX; 4]).count(), 2000);
    }
}
