//! The memtable.
//!
//! Invariant: it gives exactly the quads on which a snapshot differs from its base. A value that is written and then
//! overwritten cancels out here, so it never reaches a run.

use std::sync::Arc;

use super::levels::{GPOS, Key, Levels, ORDERS, POSG, SPOG, precedes};
use super::{Edge, Probe, QuadChange};
use crate::flow::Flow;
use crate::rdf::{Id, Term};

/// The default graph's changes are kept apart, where they need no index by graph.
#[derive(Clone, Default)]
pub(super) struct Memtable {
    default: Levels<GPOS>,
    named: Levels<{ ORDERS.len() }>,
    /// A bit for the predicate of each change there has been. Most probes are for one that never changes.
    predicates: u128,
}

/// Receives a change's predicate and edge, and whether it is an addition.
type Visit<'a> = &'a mut dyn FnMut((Id, Edge), bool) -> Flow;

fn bit_of(predicate: Id) -> u128 {
    1 << (predicate.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - u128::BITS.ilog2()))
}

impl Memtable {
    /// At least the number of its changes, and not many more.
    pub(super) fn len(&self) -> usize {
        self.default.len() + self.named.len()
    }

    #[inline]
    pub(super) fn may_have(&self, predicate: Id) -> bool {
        self.predicates & bit_of(predicate) != 0
    }

    /// Whether the quad is present, if this layer knows.
    pub(super) fn overrides(&self, quad: Key) -> Option<bool> {
        let change = match quad[3] == Term::default_graph().id() {
            _ if !self.may_have(quad[1]) => None,
            true => self.default.range(SPOG, quad, quad).next(),
            false => self.named.range(SPOG, quad, quad).next(),
        };
        change.map(|(_, added)| added)
    }

    /// Each change must really be one, and no two may have the same quad.
    pub(super) fn apply(&mut self, changes: &[Arc<QuadChange>]) {
        changes.iter().for_each(|change| self.predicates |= bit_of(change.quad.0[1].id()));
        self.default.push(changes.iter().filter(|change| change.quad.graph().is_default_graph()));
        self.named.push(changes.iter().filter(|change| !change.quad.graph().is_default_graph()));
    }

    /// At least the predicates of its changes.
    pub(super) fn predicates(&self) -> impl Iterator<Item = Id> {
        self.default.predicates().chain(self.named.predicates())
    }

    /// Each changed quad, and whether it is added.
    pub(super) fn changes(&self) -> impl Iterator<Item = (Key, bool)> {
        let [low, high] = [[0; 4], [Id::MAX; 4]];
        self.default.range(SPOG, low, high).chain(self.named.range(SPOG, low, high))
    }

    /// Visits the additions and the removals that match.
    pub(super) fn scan(&self, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        let default = Term::default_graph().id();
        if probe.graph.is_none_or(|graph| graph == default) {
            self.default.scan(predicate, &Probe { graph: None, ..*probe }, visit)?;
        }
        if probe.graph == Some(default) { Ok(()) } else { self.named.scan(predicate, probe, visit) }
    }

    /// For each level, the object with `skipped` changes of the span before it.
    pub(super) fn objects_after(
        &self,
        predicate: Id,
        [least, greatest]: [Id; 2],
        skipped: usize,
        descending: bool,
    ) -> impl Iterator<Item = Id> {
        let [low, high] = [[predicate, least, 0, 0], [predicate, greatest, Id::MAX, Id::MAX]];
        self.default.starting_at(POSG, low).chain(self.named.starting_at(POSG, low)).filter_map(move |entries| {
            let mut within = entries[..entries.partition_point(|entry| !precedes(&high, &entry.key))].iter();
            if descending { within.nth_back(skipped) } else { within.nth(skipped) }.map(|entry| entry.key[1])
        })
    }
}

impl<const N: usize> Levels<N> {
    fn scan(&self, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        if self.is_empty() {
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
        let from =
            |least: Id| self.starting_at(POSG, [least, 0, 0, 0]).filter_map(|rest| Some(rest.first()?.key[0])).min();
        std::iter::successors(from(0), move |last| from(last + 1))
    }

    /// Invariant: the predicate, if there is one, is in the prefix that the index's order has of the probe.
    fn scan_prefix(&self, index: usize, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        let span = |id: Option<Id>| id.map_or([0, Id::MAX], |id| [id; 2]);
        let spans = [span(probe.subject), span(predicate), probe.objects, span(probe.graph)];
        let [low, high] = [0, 1].map(|end| ORDERS[index].map(|position| spans[position][end]));
        for (key, added) in self.range(index, low, high) {
            let mut quad = [0; 4];
            ORDERS[index].into_iter().zip(key).for_each(|(position, id)| quad[position] = id);
            let [subject, predicate, object, graph] = quad;
            if probe.matches([subject, object, graph]) {
                visit((predicate, [subject, object, graph]), added)?;
            }
        }
        Ok(())
    }
}
