//! One predicate's quads in the base, interned and sorted.
//!
//! Oxigraph's memory store has no compound index, so it answers a probe by walking all quads of one term, and decodes
//! each result. This answers by one hash lookup.

use std::ops::Range;

use foldhash::HashMap;

use crate::rdf::Term;

const SUBJECT: usize = 0;
const OBJECT: usize = 1;
const GRAPH: usize = 2;

/// Subject, object and graph.
pub(super) type Edge = [Term; 3];

pub(super) struct PredicateIndex {
    /// Sorted by subject, object and graph.
    edges: Vec<Edge>,
    subjects: HashMap<usize, Range<u32>>,
    /// Places in `edges`, sorted by object and graph.
    by_object: Vec<u32>,
    objects: HashMap<usize, Range<u32>>,
    /// Places in `edges`, sorted by graph.
    by_graph: Vec<u32>,
}

/// A superset of the edges that match a probe.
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
            keyed.iter().map(|&(.., place)| place).collect::<Vec<u32>>()
        };
        let (by_object, by_graph) = (sorted_by(OBJECT, GRAPH), sorted_by(GRAPH, SUBJECT));
        let subjects = runs(edges.iter().map(|edge| edge[SUBJECT].id()));
        let objects = runs(by_object.iter().map(|&place| edges[place as usize][OBJECT].id()));
        Self { edges, subjects, by_object, objects, by_graph }
    }

    pub(super) fn find(&self, subject: Option<&Term>, object: Option<&Term>, graph: Option<&Term>) -> Candidates<'_> {
        if let Some(subject) = subject {
            let edges = run(&self.edges, &self.subjects, subject);
            return Candidates::Run(narrow(edges, object, |edge| &edge[OBJECT]));
        }
        let places = match object {
            Some(object) => run(&self.by_object, &self.objects, object),
            None if graph.is_some() => &self.by_graph,
            None => return Candidates::Run(&self.edges),
        };
        Candidates::Places(narrow(places, graph, |&place| &self.edges[place as usize][GRAPH]), &self.edges)
    }
}

impl<'a> Candidates<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Run(edges) => edges.len(),
            Self::Places(places, _) => places.len(),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'a Edge> {
        (0..self.len()).map(move |nth| match *self {
            Self::Run(edges) => &edges[nth],
            Self::Places(places, edges) => &edges[places[nth] as usize],
        })
    }
}

fn runs(sorted_ids: impl Iterator<Item = usize>) -> HashMap<usize, Range<u32>> {
    let mut runs = HashMap::<usize, Range<u32>>::default();
    for (id, place) in sorted_ids.zip(0..) {
        runs.entry(id).or_insert(place..place).end += 1;
    }
    runs
}

fn run<'a, T>(items: &'a [T], runs: &HashMap<usize, Range<u32>>, term: &Term) -> &'a [T] {
    runs.get(&term.id()).map_or(&[], |run| &items[run.start as usize..run.end as usize])
}

fn narrow<'a, T>(sorted: &'a [T], wanted: Option<&Term>, term: impl Fn(&'a T) -> &'a Term) -> &'a [T] {
    let Some(wanted) = wanted.map(Term::id) else { return sorted };
    let first_from =
        |id: usize| sorted.binary_search_by(|item| term(item).id().cmp(&id).then(std::cmp::Ordering::Greater));
    let (Ok(start) | Err(start), Ok(end) | Err(end)) = (first_from(wanted), first_from(wanted + 1));
    &sorted[start..end]
}
