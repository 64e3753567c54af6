//! One predicate's quads in the base, interned and sorted.
//!
//! Oxigraph's memory store has no compound index, so it answers a probe by walking all quads of one term, and decodes
//! each result. This answers by one hash lookup.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::rdf::Term;

const SUBJECT: usize = 0;
const OBJECT: usize = 1;
const GRAPH: usize = 2;

/// Subject, object and graph.
pub(super) type Edge = [Term; 3];

pub(super) struct PredicateIndex {
    /// Sorted by subject, object and graph.
    edges: Vec<Edge>,
    subjects: Runs,
    /// Places in `edges`, sorted by object and graph.
    by_object: Vec<u32>,
    objects: Runs,
    /// Places in `edges`, sorted by graph, unless all are in one.
    by_graph: Option<Vec<u32>>,
}

/// Where each term's run starts and ends in a sorted list. The term itself is read from the list.
struct Runs(HashTable<[u32; 2]>);

/// A superset of the edges that match a probe.
#[derive(Clone, Copy)]
pub(super) enum Candidates<'a> {
    Run(&'a [Edge]),
    Places(&'a [u32], &'a [Edge]),
}

impl PredicateIndex {
    pub(super) fn new(mut edges: Vec<Edge>) -> Self {
        edges.shrink_to_fit();
        edges.sort_unstable_by_key(|edge| edge.each_ref().map(Term::id));
        let sorted_by = |first: usize, second: usize| {
            let mut keyed: Vec<_> = edges.iter().zip(0..).map(|(e, at)| (e[first].id(), e[second].id(), at)).collect();
            keyed.sort_unstable();
            keyed
        };
        let places = |keyed: &[(usize, usize, u32)]| keyed.iter().map(|&(.., place)| place).collect();
        let in_one_graph = edges.iter().all(|edge| edge[GRAPH] == edges[0][GRAPH]);
        let by_graph = (!in_one_graph).then(|| places(&sorted_by(GRAPH, SUBJECT)));
        let keyed = sorted_by(OBJECT, GRAPH);
        let (subjects, objects) = (Runs::new(&edges, |edge| edge[SUBJECT].id()), Runs::new(&keyed, |&(id, ..)| id));
        Self { edges, subjects, by_object: places(&keyed), objects, by_graph }
    }

    /// The terms in one place of the edges, each once.
    pub(super) fn distinct(&self, place: usize) -> impl Iterator<Item = &Term> {
        let sorted = match (place, &self.by_graph) {
            (OBJECT, _) => Candidates::Places(&self.by_object, &self.edges),
            (GRAPH, Some(by_graph)) => Candidates::Places(by_graph, &self.edges),
            _ => Candidates::Run(&self.edges),
        };
        let mut last = None;
        sorted.iter().map(move |edge| &edge[place]).filter(move |&term| last.replace(term) != Some(term))
    }

    pub(super) fn find(&self, subject: Option<&Term>, object: Option<&Term>, graph: Option<&Term>) -> Candidates<'_> {
        if let Some(subject) = subject {
            let edges = self.subjects.find(&self.edges, subject, |edge| &edge[SUBJECT]);
            return Candidates::Run(narrow(edges, object, |edge| &edge[OBJECT]));
        }
        let places = match (object, graph.and(self.by_graph.as_ref())) {
            (Some(object), _) => {
                self.objects.find(&self.by_object, object, |&place| &self.edges[place as usize][OBJECT])
            }
            (None, Some(by_graph)) => by_graph,
            (None, None) => return Candidates::Run(narrow(&self.edges, graph, |edge| &edge[GRAPH])),
        };
        Candidates::Places(narrow(places, graph, |&place| &self.edges[place as usize][GRAPH]), &self.edges)
    }
}

impl<'a> Candidates<'a> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Run(edges) => edges.len(),
            Self::Places(places, _) => places.len(),
        }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a Edge> {
        (0..self.len()).map(move |nth| match self {
            Self::Run(edges) => &edges[nth],
            Self::Places(places, edges) => &edges[places[nth] as usize],
        })
    }
}

impl Runs {
    fn new<T>(sorted: &[T], id: impl Fn(&T) -> usize) -> Self {
        let runs = || sorted.chunk_by(|first, second| id(first) == id(second));
        let (mut table, mut start) = (HashTable::with_capacity(runs().count()), 0);
        for run in runs() {
            let end = start + run.len() as u32;
            table.insert_unique(hash(id(&run[0])), [start, end], |&[start, _]| hash(id(&sorted[start as usize])));
            start = end;
        }
        Self(table)
    }

    fn find<'a, T>(&self, sorted: &'a [T], wanted: &Term, term: impl Fn(&'a T) -> &'a Term) -> &'a [T] {
        let run = self.0.find(hash(wanted.id()), |&[start, _]| term(&sorted[start as usize]) == wanted);
        run.map_or(&[], |&[start, end]| &sorted[start as usize..end as usize])
    }
}

pub(super) fn hash(id: usize) -> u64 {
    FixedState::default().hash_one(id)
}

fn narrow<'a, T>(sorted: &'a [T], wanted: Option<&Term>, term: impl Fn(&'a T) -> &'a Term) -> &'a [T] {
    let Some(wanted) = wanted.map(Term::id) else { return sorted };
    if [sorted.first(), sorted.last()].into_iter().flatten().all(|end| term(end).id() == wanted) {
        return sorted;
    }
    let first_from =
        |id: usize| sorted.binary_search_by(|item| term(item).id().cmp(&id).then(std::cmp::Ordering::Greater));
    let (Ok(start) | Err(start), Ok(end) | Err(end)) = (first_from(wanted), first_from(wanted + 1));
    &sorted[start..end]
}
