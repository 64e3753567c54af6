//! One predicate's quads in one run: columns that never change, and a mark on each edge that has been removed since.

use std::ops::Range;
use std::sync::Arc;

use itertools::{Either, Itertools};

use super::columns::{BY_GRAPH, BY_OBJECT, BY_SUBJECT, Columns, Order, pack, unpack};
use super::directory::narrow;
use super::marks::Marks;
use super::{Edge, Probe};
use crate::flow::Flow;
use crate::rdf::id::{node_id, node_number};
use crate::rdf::{Id, Term};
use crate::work::{self, Size};

/// The index is written anew once one in this many of its edges is removed.
const MOST_REMOVED: usize = 8;

/// A clone shares the columns.
#[derive(Clone)]
pub(super) struct Index {
    pub(super) columns: Arc<Columns>,
    removed: Option<Arc<Removed>>,
}

/// The places in each order, and how many edges that is.
#[derive(Clone)]
struct Removed {
    marks: [Marks; 2],
    len: usize,
}

/// The edges of a coming index. Something else must hold their terms until it is built.
#[derive(Default)]
pub(super) struct Unsorted(Vec<u128>);

impl Unsorted {
    #[inline]
    pub(super) fn push(&mut self, edge: Edge) {
        self.0.push(pack(BY_SUBJECT, edge));
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// There must be an edge.
    pub(super) fn into_index(self, predicate: Term) -> Index {
        let Self(mut keys) = self;
        let graph = Some(keys[0] as u32).filter(|&graph| keys.iter().all(|&key| key as u32 == graph)).map(node_id);
        sort(&mut keys);
        keys.dedup();
        let by_subject = Order::new(BY_SUBJECT, keys.iter().copied(), keys.len(), graph);
        for key in &mut keys {
            let (subject, object, graph) = unpack(BY_SUBJECT, *key);
            *key = pack(BY_OBJECT, [node_id(subject), object, node_id(graph)]);
        }
        sort(&mut keys);
        Index::new(predicate, [by_subject, Order::new(BY_OBJECT, keys.iter().copied(), keys.len(), graph)], graph)
    }
}

/// One predicate may have most of the quads, so a long list is parted in the middle for two cores.
fn sort(keys: &mut [u128]) {
    const LONG: usize = if cfg!(test) { 1 << 12 } else { 1 << 18 };
    if keys.len() < LONG || keys.is_sorted() {
        return keys.sort_unstable();
    }
    let (lower, _, upper) = keys.select_nth_unstable(keys.len() / 2);
    work::map_in_parallel(Size::UNKNOWN, vec![lower, upper], <[u128]>::sort_unstable);
}

impl Index {
    fn new(predicate: Term, orders: [Order; 2], sole_graph: Option<Id>) -> Self {
        Self { columns: Arc::new(Columns::new(predicate, orders, sole_graph)), removed: None }
    }

    /// One index of the edges of several, which share a predicate and no edge. There must be an edge.
    pub(super) fn merged(parts: &[&Self]) -> Self {
        let (first, len) = (&parts[0].columns, parts.iter().map(|part| part.len()).sum());
        if let [only] = parts
            && !only.is_worn()
        {
            return Self::clone(only);
        }
        let graph = first.sole_graph().filter(|&graph| parts.iter().all(|it| it.columns.sole_graph() == Some(graph)));
        let orders = [BY_SUBJECT, BY_OBJECT].map(|order| {
            let keys = parts.iter().map(|part| {
                let places = part.remaining(order, 0..part.columns.orders[order].objects.len());
                places.map(move |place| pack(order, part.columns.edge(order, place)))
            });
            Order::new(order, keys.kmerge(), len, graph)
        });
        Self::new(first.predicate.clone(), orders, graph)
    }

    pub(super) fn predicate(&self) -> &Term {
        &self.columns.predicate
    }

    pub(super) fn len(&self) -> usize {
        self.columns.orders[BY_SUBJECT].objects.len() - self.removed()
    }

    pub(super) fn removed(&self) -> usize {
        self.removed.as_ref().map_or(0, |removed| removed.len)
    }

    /// At least the most edges that one subject has, or one object.
    pub(super) fn most_edges(&self, of_subject: bool) -> usize {
        self.columns.most_edges[if of_subject { BY_SUBJECT } else { BY_OBJECT }]
    }

    /// Whether so many edges are removed that it is worth writing anew.
    pub(super) fn is_worn(&self) -> bool {
        self.removed() * MOST_REMOVED > self.len() + self.removed()
    }

    /// At least the terms in one place of the edges, each once.
    pub(super) fn distinct(&self, place: usize) -> impl Iterator<Item = Id> {
        self.columns.distinct(place)
    }

    /// Each object, after the number of its edges.
    pub(super) fn objects(&self) -> impl Iterator<Item = (usize, Id)> {
        let objects = &self.columns.orders[BY_OBJECT].objects;
        self.remaining(BY_OBJECT, 0..objects.len()).map(|place| objects[place]).dedup_with_count()
    }

    /// The graph of each stretch of edges that have the same, after its length.
    pub(super) fn graphs(&self) -> impl Iterator<Item = (usize, Id)> {
        let graphs = &self.columns.orders[BY_SUBJECT].graphs;
        let stretches =
            self.remaining(BY_SUBJECT, 0..graphs.len()).map(|place| node_id(graphs[place])).dedup_with_count();
        stretches.chain(self.columns.sole_graph().map(|graph| (self.len(), graph)))
    }

    /// A bit for each place of an order, or nothing if no edge is removed.
    pub(super) fn removed_bits(&self, order: usize) -> &[u64] {
        self.removed.as_ref().map_or(&[], |removed| &removed.marks[order].bits)
    }

    /// Those of the places whose edges are not removed. It passes over 64 removed ones in a step.
    pub(super) fn remaining(&self, order: usize, places: Range<usize>) -> impl Iterator<Item = usize> {
        let (bits, Range { mut start, end }) = (self.removed_bits(order), places);
        std::iter::from_fn(move || {
            while let Some(word) = bits.get(start / 64).filter(|&word| start < end && word >> (start % 64) & 1 == 1) {
                start += (word >> (start % 64)).trailing_ones() as usize;
            }
            start += 1;
            (start <= end).then_some(start - 1)
        })
    }

    #[inline]
    pub(super) fn each(&self, probe: &Probe, visit: &mut impl FnMut(Edge) -> Flow) -> Flow {
        match self.columns.find(probe) {
            (order @ (BY_SUBJECT | BY_OBJECT), mut places, true) if self.removed.is_none() => {
                places.try_for_each(|place| visit(self.columns.edge(order, place)))
            }
            (order, places, _) => self.each_checked(probe, order, places, visit),
        }
    }

    fn each_checked(
        &self,
        probe: &Probe,
        order: usize,
        places: Range<usize>,
        visit: &mut dyn FnMut(Edge) -> Flow,
    ) -> Flow {
        let edges = if order == BY_GRAPH {
            let places = self.columns.by_graph[places].iter().map(|&place| place as usize);
            let remaining = places.flat_map(|place| self.remaining(BY_SUBJECT, place..place + 1));
            Either::Left(remaining.map(|place| self.columns.edge(BY_SUBJECT, place)))
        } else {
            Either::Right(self.remaining(order, places).map(|place| self.columns.edge(order, place)))
        };
        edges.filter(|&edge| probe.matches(edge)).try_for_each(visit)
    }

    /// At least the number of the probe's edges, and whether that is exact.
    #[inline]
    pub(super) fn count(&self, probe: &Probe) -> (usize, bool) {
        let (order, places, is_exact) = self.columns.find(probe);
        match &self.removed {
            None => (places.len(), is_exact),
            Some(_) if order == BY_GRAPH => (places.len(), false),
            Some(removed) if places.len() == self.len() + removed.len => (self.len(), is_exact),
            Some(removed) => (places.len() - removed.marks[order].count(places), is_exact),
        }
    }

    /// An object with about `skipped` edges of the span before it, from either end. `None` if the span has fewer.
    pub(super) fn object_after(&self, objects: [Id; 2], skipped: usize, descending: bool) -> Option<Id> {
        let all = &self.columns.orders[BY_OBJECT].objects;
        let mut within = all[narrow(all, 0..all.len(), objects)].iter().copied();
        if descending { within.nth_back(skipped) } else { within.nth(skipped) }
    }

    /// Returns whether it had the edge.
    pub(super) fn remove(&mut self, edge: Edge) -> bool {
        let probe = Probe::new(edge.map(Some));
        let (_, places, _) = self.columns.find(&probe);
        let Some(by_subject) = self.remaining(BY_SUBJECT, places).next() else { return false };
        let (_, places, _) = self.columns.find(&Probe { subject: None, ..probe });
        let subjects = &self.columns.orders[BY_OBJECT].subjects;
        let by_object = narrow(subjects, places, [node_number(edge[0]).unwrap_or_default(); 2]).start;
        let none = || Arc::new(Removed { marks: [(); 2].map(|()| Marks::none_of(subjects.len())), len: 0 });
        let removed = Arc::make_mut(self.removed.get_or_insert_with(none));
        removed.marks.iter_mut().zip([by_subject, by_object]).for_each(|(marks, place)| marks.mark(place));
        removed.len += 1;
        true
    }
}
