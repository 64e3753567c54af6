//! One predicate's quads as columns of ids in two orders.
//!
//! Ids in order are values in order, so a range of objects is a range of places, and its count is a subtraction.

use std::mem::take;
use std::ops::Range;

use itertools::{Either, Itertools};

use super::directory::{Directory, narrow};
use super::text::ColumnWords;
use super::{Edge, Probe};
use crate::rdf::id::{node_id, node_number};
use crate::rdf::{Id, Term};
use crate::work::{self, Size};

pub(super) const BY_SUBJECT: usize = 0;
pub(super) const BY_OBJECT: usize = 1;
/// Not an order of its own: see [`Columns::by_graph`].
pub(super) const BY_GRAPH: usize = 2;

/// Invariant: it is one holder of each term that [`Columns::held`] gives, and has at least one edge.
pub(super) struct Columns {
    pub(super) predicate: Term,
    pub(super) orders: [Order; 2],
    pub(super) directories: [Directory; 2],
    /// The most edges of one subject, and of one object.
    pub(super) most_edges: [usize; 2],
    /// Places in the order by subject, sorted by graph. It is empty where all edges are in `graph`.
    pub(super) by_graph: Vec<u32>,
    pub(super) words: ColumnWords,
    graph: Id,
    /// Set on the way to the thread that frees large things.
    is_garbage: bool,
}

/// Subjects and graphs are written as node numbers.
#[derive(Default)]
pub(super) struct Order {
    pub(super) subjects: Vec<u32>,
    pub(super) objects: Vec<Id>,
    pub(super) graphs: Vec<u32>,
}

/// An edge as one number, which sorts as it does in one of the orders.
#[inline]
pub(super) fn pack(order: usize, [subject, object, graph]: Edge) -> u128 {
    let [subject, graph] = [subject, graph].map(|node| u128::from(node_number(node).unwrap_or_default()));
    let object = u128::from(object);
    if order == BY_SUBJECT { subject << 96 | object << 32 | graph } else { object << 64 | graph << 32 | subject }
}

#[inline]
pub(super) fn unpack(order: usize, key: u128) -> (u32, Id, u32) {
    if order == BY_SUBJECT {
        ((key >> 96) as u32, (key >> 32) as Id, key as u32)
    } else {
        (key as u32, (key >> 64) as Id, (key >> 32) as u32)
    }
}

fn most_in_a_row<T: Eq>(column: &[T]) -> usize {
    column.chunk_by(T::eq).map(<[T]>::len).max().unwrap_or_default()
}

impl Order {
    pub(super) fn new(order: usize, keys: impl Iterator<Item = u128>, len: usize, sole_graph: Option<Id>) -> Self {
        let graphs = Vec::with_capacity(if sole_graph.is_none() { len } else { 0 });
        let mut columns = Self { subjects: Vec::with_capacity(len), objects: Vec::with_capacity(len), graphs };
        for (subject, object, graph) in keys.map(|key| unpack(order, key)) {
            columns.subjects.push(subject);
            columns.objects.push(object);
            columns.graphs.extend(sole_graph.is_none().then_some(graph));
        }
        columns
    }
}

impl Columns {
    pub(super) fn new(predicate: Term, orders: [Order; 2], sole_graph: Option<Id>) -> Self {
        let [by_subject, by_object] = &orders;
        let nodes = narrow(&by_object.objects, 0..by_object.objects.len(), [node_id(0), node_id(u32::MAX)]);
        let directories = [
            Directory::new(0, by_subject.subjects.iter().copied()),
            Directory::new(nodes.start, by_object.objects[nodes].iter().copied().filter_map(node_number)),
        ];
        let most_edges = [most_in_a_row(&by_subject.subjects), most_in_a_row(&by_object.objects)];
        let mut by_graph = Vec::from_iter(0..by_subject.graphs.len() as u32);
        by_graph.sort_by_key(|&place| by_subject.graphs[place as usize]);
        let columns = Self {
            predicate,
            most_edges,
            orders,
            directories,
            by_graph,
            words: ColumnWords::default(),
            graph: sole_graph.unwrap_or_default(),
            is_garbage: false,
        };
        columns.held().for_each(Term::hold);
        columns
    }

    /// The terms in one place of the edges, each once.
    pub(super) fn distinct(&self, place: usize) -> impl Iterator<Item = Id> {
        let graphs = self.by_graph.iter().map(|&place| node_id(self.orders[BY_SUBJECT].graphs[place as usize]));
        match place {
            BY_SUBJECT => Either::Left(Either::Left(self.orders[BY_SUBJECT].subjects.iter().copied().map(node_id))),
            BY_OBJECT => Either::Left(Either::Right(self.orders[BY_OBJECT].objects.iter().copied())),
            _ => Either::Right(graphs.chain(self.sole_graph())),
        }
        .dedup()
    }

    fn held(&self) -> impl Iterator<Item = Id> {
        [BY_SUBJECT, BY_OBJECT, BY_GRAPH].into_iter().flat_map(|place| self.distinct(place))
    }

    #[inline]
    pub(super) fn sole_graph(&self) -> Option<Id> {
        self.by_graph.is_empty().then_some(self.graph)
    }

    #[inline]
    pub(super) fn edge(&self, order: usize, place: usize) -> Edge {
        let order = &self.orders[order];
        let graph = order.graphs.get(place).copied().map_or(self.graph, node_id);
        [node_id(order.subjects[place]), order.objects[place], graph]
    }

    /// Places in one order that hold all edges of the probe, and whether they hold no others.
    #[inline(always)]
    pub(super) fn find(&self, probe: &Probe) -> (usize, Range<usize>, bool) {
        let [by_subject, by_object] = &self.orders;
        let graph = match (probe.graph, self.sole_graph()) {
            (Some(wanted), Some(sole)) if wanted != sole => return (BY_SUBJECT, 0..0, true),
            (wanted, None) => wanted,
            (_, Some(_)) => None,
        };
        let all = 0..by_subject.subjects.len();
        let (order, places) = match (probe.subject, probe.object().and_then(node_number)) {
            (Some(subject), _) => {
                let find = |number| self.directories[BY_SUBJECT].find(&by_subject.subjects, number, number);
                let places = node_number(subject).map_or(0..0, find);
                let is_open = probe.objects == Probe::ANY_OBJECT;
                (BY_SUBJECT, if is_open { places } else { narrow(&by_subject.objects, places, probe.objects) })
            }
            (None, Some(node)) => {
                (BY_OBJECT, self.directories[BY_OBJECT].find(&by_object.objects, node, node_id(node)))
            }
            (None, None) if probe.objects == Probe::ANY_OBJECT => (BY_SUBJECT, all),
            (None, None) => (BY_OBJECT, narrow(&by_object.objects, all, probe.objects)),
        };
        match graph {
            None => (order, places, true),
            Some(graph) => self.find_in_graph(probe, graph, order, places),
        }
    }

    fn find_in_graph(
        &self,
        probe: &Probe,
        graph: Id,
        order: usize,
        places: Range<usize>,
    ) -> (usize, Range<usize>, bool) {
        let Some(graph) = node_number(graph) else { return (order, 0..0, true) };
        if probe.object().is_some() {
            return (order, narrow(&self.orders[order].graphs, places, [graph; 2]), true);
        }
        if places.len() > 16 {
            let graph_at = |place: &u32| self.orders[BY_SUBJECT].graphs[*place as usize];
            let start = self.by_graph.partition_point(|place| graph_at(place) < graph);
            let len = self.by_graph[start..].partition_point(|place| graph_at(place) == graph);
            if len < places.len() {
                return (BY_GRAPH, start..start + len, probe.subject.is_none() && probe.objects == Probe::ANY_OBJECT);
            }
        }
        (order, places, false)
    }
}

impl Drop for Columns {
    fn drop(&mut self) {
        if self.is_garbage || Size::items(self.orders[BY_SUBJECT].objects.len()).is_brief() {
            return self.held().for_each(Term::release);
        }
        let (predicate, orders, by_graph) = (self.predicate.clone(), take(&mut self.orders), take(&mut self.by_graph));
        let (directories, words) = (take(&mut self.directories), take(&mut self.words));
        work::free(
            Size::UNKNOWN,
            Self {
                predicate,
                most_edges: [0; 2],
                orders,
                directories,
                by_graph,
                words,
                graph: self.graph,
                is_garbage: true,
            },
        );
    }
}
