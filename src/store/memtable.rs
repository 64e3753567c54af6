//! The memtable.
//!
//! Invariant: it holds exactly the quads on which a snapshot differs from its base. A value that is written and then
//! overwritten cancels out here, so it never reaches a run.

use std::sync::Arc;

use imbl::OrdMap;
use smallvec::SmallVec;

use super::{Edge, Probe, QuadChange};
use crate::flow::Flow;
use crate::rdf::{Id, Term};

/// Term ids in an index's order. The value beside a key keeps its terms, and so its ids, alive.
type Key = [Id; 4];
type Order = [usize; 4];

const SPOG: usize = 0;
const POSG: usize = 1;
const GPOS: usize = 2;
const ORDERS: [Order; 3] = [[0, 1, 2, 3], [1, 2, 0, 3], [3, 1, 2, 0]];

/// The default graph's changes are kept apart, where they need no index by graph.
#[derive(Clone, Default)]
pub(super) struct Memtable {
    default: Layer<GPOS>,
    named: Layer<{ ORDERS.len() }>,
    /// A bit for the predicate of each change there has been. Most probes are for one that never changes.
    predicates: u128,
}

/// The same changes in each of the first `N` orders.
#[derive(Clone)]
struct Layer<const N: usize> {
    indexes: [OrdMap<Key, Arc<QuadChange>>; N],
}

/// Receives a change's predicate and edge, and the change.
type Visit<'a> = &'a mut dyn FnMut((Id, Edge), &QuadChange) -> Flow;

fn bit_of(predicate: Id) -> u128 {
    1 << (predicate.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - u128::BITS.ilog2()))
}

impl Memtable {
    pub(super) fn len(&self) -> usize {
        self.default.len() + self.named.len()
    }

    #[inline]
    pub(super) fn may_have(&self, predicate: Id) -> bool {
        self.predicates & bit_of(predicate) != 0
    }

    /// Whether the quad is present, if this layer knows.
    pub(super) fn overrides(&self, quad: Key) -> Option<bool> {
        let index =
            if quad[3] == Term::default_graph().id() { &self.default.indexes[SPOG] } else { &self.named.indexes[SPOG] };
        self.may_have(quad[1]).then(|| index.get(&quad))?.map(|change| change.added)
    }

    /// Each change either undoes one that is held, or is held itself.
    pub(super) fn apply(&mut self, changes: &[Arc<QuadChange>]) {
        changes.iter().for_each(|change| self.predicates |= bit_of(change.quad.0[1].id()));
        self.default.apply(changes.iter().filter(|change| change.quad.graph().is_default_graph()));
        self.named.apply(changes.iter().filter(|change| !change.quad.graph().is_default_graph()));
    }

    pub(super) fn predicates(&self) -> impl Iterator<Item = Id> {
        self.default.predicates().chain(self.named.predicates())
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = &QuadChange> {
        self.default.indexes[SPOG].values().chain(self.named.indexes[SPOG].values()).map(|change| &**change)
    }

    /// Visits the additions and the removals that match.
    pub(super) fn scan(&self, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        let default = Term::default_graph().id();
        if probe.graph.is_none_or(|graph| graph == default) {
            self.default.scan(predicate, &Probe { graph: None, ..*probe }, visit)?;
        }
        if probe.graph == Some(default) { Ok(()) } else { self.named.scan(predicate, probe, visit) }
    }

    /// For the default graph and for the others, the object with `skipped` changes of the span before it.
    pub(super) fn objects_after(
        &self,
        predicate: Id,
        [least, greatest]: [Id; 2],
        skipped: usize,
        descending: bool,
    ) -> impl Iterator<Item = Id> {
        [&self.default.indexes[POSG], &self.named.indexes[POSG]].into_iter().filter_map(move |index| {
            let mut within = index.range([predicate, least, 0, 0]..=[predicate, greatest, Id::MAX, Id::MAX]);
            if descending { within.nth_back(skipped) } else { within.nth(skipped) }.map(|(key, _)| key[1])
        })
    }
}

impl<const N: usize> Default for Layer<N> {
    fn default() -> Self {
        Self { indexes: std::array::from_fn(|_| OrdMap::new()) }
    }
}

impl<const N: usize> Layer<N> {
    fn len(&self) -> usize {
        self.indexes[SPOG].len()
    }

    fn apply<'a>(&mut self, changes: impl Iterator<Item = &'a Arc<QuadChange>>) {
        let mut edits: SmallVec<[_; 4]> =
            changes.map(|change| (change.ids(), self.indexes[SPOG].contains_key(&change.ids()), change)).collect();
        for (index, order) in self.indexes.iter_mut().zip(ORDERS) {
            // In key order, a bulk load stays in the processor's cache.
            edits.sort_unstable_by_key(|(ids, ..)| order.map(|position| ids[position]));
            for (ids, undoes, change) in &edits {
                let key = order.map(|position| ids[position]);
                if *undoes {
                    index.remove(&key);
                } else {
                    index.insert(key, Arc::clone(change));
                }
            }
        }
    }

    fn scan(&self, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        if self.len() == 0 {
            return Ok(());
        }
        let has_objects = probe.objects != Probe::ANY_OBJECT;
        let index = match (probe.subject, predicate, has_objects, probe.graph) {
            (Some(_), None, true, _) => POSG,
            (Some(_), ..) | (None, None, false, None) => SPOG,
            (None, _, _, Some(_)) => GPOS,
            (None, _, _, None) => POSG,
        };
        if predicate.is_some() || !has_objects {
            return self.scan_prefix(index, predicate, probe, visit);
        }
        // An object without a predicate has no index of its own: try it under each predicate.
        self.predicates().try_for_each(|predicate| self.scan_prefix(index, Some(predicate), probe, visit))
    }

    fn predicates(&self) -> impl Iterator<Item = Id> {
        let from = |least: Id| Some(self.indexes[POSG].get_next(&[least, 0, 0, 0])?.0[0]);
        std::iter::successors(from(0), move |last| from(last + 1))
    }

    /// Invariant: the predicate, if there is one, is in the prefix that the index's order has of the probe.
    fn scan_prefix(&self, index: usize, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        let span = |id: Option<Id>| id.map_or([0, Id::MAX], |id| [id; 2]);
        let spans = [span(probe.subject), span(predicate), probe.objects, span(probe.graph)];
        let [low, high] = [0, 1].map(|end| ORDERS[index].map(|position| spans[position][end]));
        for (key, change) in self.indexes[index].range(low..) {
            if *key > high {
                break;
            }
            let mut quad = [0; 4];
            ORDERS[index].into_iter().zip(key).for_each(|(position, &id)| quad[position] = id);
            let [subject, predicate, object, graph] = quad;
            if probe.matches([subject, object, graph]) {
                visit((predicate, [subject, object, graph]), change)?;
            }
        }
        Ok(())
    }
}
