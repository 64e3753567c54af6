//! What rules give in one round. Most of that is known already, and sorting finds out sooner than a probe for each would.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::atom::Triple;
use super::batch::{Batch, Group};
use super::scope::Scope;
use crate::rdf::Id;
use crate::store::Snapshot;
use crate::work::{self, Size};

/// The triples are sifted whenever they have doubled, from this many on.
const LEAST_SIFTED: usize = 1 << 21;
/// A list is sorted in pieces of at least this many, on all cores.
const LONG: usize = 1 << 16;

/// A subject and an object, as one number that sorts as the store does.
type Pair = u128;

fn ends(pair: Pair) -> [Id; 2] {
    [(pair >> Id::BITS) as Id, pair as Id]
}

pub(super) struct Conclusions<'a> {
    snapshot: &'a Snapshot,
    /// By the place of a rule, and a predicate.
    lists: IndexMap<(usize, Id), (&'a Scope, Vec<Pair>), RandomState>,
    /// The list that was used last, as the next triple is likely to belong there too.
    last: usize,
    len: usize,
    sifted: usize,
}

impl<'a> Conclusions<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, lists: IndexMap::default(), last: 0, len: 0, sifted: 0 }
    }

    /// About the memory that they take.
    pub(super) fn bytes(&self) -> usize {
        2 * self.len * size_of::<Pair>()
    }

    #[inline]
    pub(super) fn add(&mut self, rule: usize, scope: &'a Scope, [subject, predicate, object]: Triple) {
        if self.lists.get_index(self.last).is_none_or(|(key, _)| *key != (rule, predicate)) {
            let entry = self.lists.entry((rule, predicate));
            self.last = entry.index();
            entry.or_insert((scope, Vec::new()));
        }
        self.lists[self.last].1.push(Pair::from(subject) << Id::BITS | Pair::from(object));
        self.len += 1;
    }

    /// Those of all triples that it was given, also of the ones that were not new.
    pub(super) fn predicates(&self) -> impl Iterator<Item = Id> {
        self.lists.keys().map(|&(_, predicate)| predicate)
    }

    pub(super) fn is_due(&self) -> bool {
        self.len >= LEAST_SIFTED.max(2 * self.sifted)
    }

    /// Keeps only the triples that are new, each once for each rule.
    pub(super) fn sift(&mut self) {
        for (&(_, predicate), (scope, pairs)) in &mut self.lists {
            let mut edges = self.snapshot.edges(predicate);
            edges.expect_probes(if pairs.len() > 16 { pairs.len() } else { 0 });
            let keep_new = |pairs: &mut Vec<Pair>| {
                pairs.sort_unstable();
                pairs.dedup();
                scope.keep_new(&edges, pairs, ends);
            };
            if pairs.len() < LONG {
                keep_new(pairs);
                continue;
            }
            // The two halves share no pair, so that they are in order together.
            let middle = pairs.iter().step_by(pairs.len() / 64).copied().sorted_unstable().nth(32).unwrap_or_default();
            let upper = pairs.extract_if(.., |pair| *pair >= middle).collect();
            let halves = work::map_in_parallel(Size::UNKNOWN, vec![std::mem::take(pairs), upper], |mut half| {
                keep_new(&mut half);
                half
            });
            *pairs = halves.concat();
        }
        self.len = self.lists.values().map(|(_, pairs)| pairs.len()).sum();
        self.sifted = self.len;
    }

    /// The new quads, and a rule that has given one.
    pub(super) fn finish(mut self) -> (Batch, Option<usize>) {
        self.sift();
        let (mut by_place, mut last) = (IndexMap::<[Id; 2], Vec<Pair>, RandomState>::default(), None);
        for ((rule, predicate), (scope, mut pairs)) in self.lists.into_iter().filter(|(_, it)| !it.1.is_empty()) {
            let is_restated = |pair: &mut Pair| scope.is_restated(self.snapshot, predicate, ends(*pair));
            let restated = if scope.reads_target { Vec::new() } else { pairs.extract_if(.., is_restated).collect() };
            for (home, mut pairs) in scope.homes.iter().zip([pairs, restated]).filter(|(_, it)| !it.is_empty()) {
                let all = by_place.entry([home.id(), predicate]).or_default();
                if all.is_empty() {
                    *all = pairs;
                } else {
                    all.append(&mut pairs);
                }
            }
            last = Some(rule);
        }
        let group = |([graph, predicate], mut pairs): ([Id; 2], Vec<Pair>)| {
            // This sort merges lists that are in order already.
            pairs.sort();
            Group::new(graph, predicate, pairs.into_iter().dedup().map(ends))
        };
        (Batch(by_place.into_iter().map(group).collect()), last)
    }
}
