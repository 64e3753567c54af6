//! Many quads as a set, in the form in which the store keeps them. So a bulk insertion is sorted once, and its delta and
//! the store share the outcome.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::index::{Index, Unsorted};
use super::run::Run;
use super::snapshot::lend;
use super::{Edge, Probe};
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Quad, QuadRef, Term};
use crate::work::{self, Size};

/// A clone is cheap.
#[derive(Clone, Default)]
pub struct Sorted(pub(super) Arc<Run>);

pub(super) fn edge_of(quad: QuadRef<'_>) -> (Id, Edge) {
    let [subject, predicate, object, graph] = quad.map(Term::id);
    (predicate, [subject, object, graph])
}

/// Quads on their way to being sorted. Something else must hold their terms until then.
#[derive(Default)]
pub struct Sorter {
    by_predicate: IndexMap<Id, Unsorted, RandomState>,
    len: usize,
}

impl Sorter {
    /// Adds quads, which is quickest where those of a predicate lie together.
    pub fn extend(&mut self, quads: &[[Id; 4]]) {
        for quads in quads.chunk_by(|first, next| first[1] == next[1]) {
            let edges = self.by_predicate.entry(quads[0][1]).or_default();
            quads.iter().for_each(|&[subject, _, object, graph]| edges.push([subject, object, graph]));
        }
        self.len += quads.len();
    }

    /// Adds the quads of one predicate and one graph, given as their subjects and objects.
    pub fn extend_pairs(&mut self, predicate: Id, graph: Id, pairs: &[[Id; 2]]) {
        let edges = self.by_predicate.entry(predicate).or_default();
        pairs.iter().for_each(|&[subject, object]| edges.push([subject, object, graph]));
        self.len += pairs.len();
    }

    pub(super) fn push(&mut self, predicate: Id, edge: Edge) {
        self.by_predicate.entry(predicate).or_default().push(edge);
        self.len += 1;
    }

    /// How many quads it has been given.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Sorts the quads, on all cores if they are many.
    pub fn sorted(self) -> Sorted {
        Sorted(Arc::new(self.into_run()))
    }

    pub(super) fn into_run(self) -> Run {
        let sort = |(predicate, edges): (Id, Unsorted)| edges.into_index(Term::lent(predicate).clone());
        work::map_in_parallel(Size::items(self.len), self.by_predicate.into_iter().collect(), sort)
            .into_iter()
            .collect()
    }
}

impl Sorted {
    /// About the most that a quad takes while it is sorted.
    pub const BYTES_A_QUAD: usize = 56;

    /// Sorts the quads, on all cores if they are many.
    pub fn new(quads: &[Quad]) -> Self {
        Self(Arc::new(Run::new(quads.iter().map(|quad| edge_of(quad.terms())))))
    }

    /// Whether it has the quad.
    pub fn contains(&self, quad: QuadRef<'_>) -> bool {
        let (predicate, edge) = edge_of(quad);
        self.0.contains(predicate, edge)
    }

    /// Returns whether it had the quad.
    pub(super) fn remove(&mut self, quad: QuadRef<'_>) -> bool {
        let (has_it, (predicate, edge)) = (self.contains(quad), edge_of(quad));
        if has_it {
            Arc::make_mut(&mut self.0).remove(predicate, edge);
        }
        has_it
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Visits the quads, by predicate and then by subject.
    pub(super) fn each(&self, visit: &mut impl FnMut(QuadRef<'_>) -> Flow) -> Flow {
        self.0
            .indexes()
            .try_for_each(|index| index.each(&Probe::ALL, &mut |edge| lend(visit, index.predicate().id(), edge)))
    }

    pub(super) fn for_each(&self, mut visit: impl FnMut(QuadRef<'_>)) {
        _ = self.each(&mut |quad| {
            visit(quad);
            Ok(())
        });
    }

    pub(super) fn without(&self, other: &Self) -> Self {
        if other.len() == 0 {
            self.clone()
        } else {
            self.filtered(|predicate, edge| !other.0.contains(predicate, edge))
        }
    }

    /// The quads of both, which must share none.
    pub(super) fn with(&self, other: &Self) -> Self {
        let indexes = self.0.indexes().chain(other.0.indexes()).into_group_map_by(|index| index.predicate().id());
        Self(Arc::new(indexes.values().map(|parts| Index::merged(parts)).collect()))
    }

    /// The quads that pass a test, which is made on all cores. An index whose quads all pass is shared.
    pub(super) fn filtered(&self, passes: impl Fn(Id, Edge) -> bool + Sync) -> Self {
        let filter = |index: &Index| {
            let (predicate, mut kept) = (index.predicate(), Unsorted::default());
            let all_pass = &mut |edge| if passes(predicate.id(), edge) { Ok(()) } else { Err(Halt::Enough) };
            if index.each(&Probe::ALL, all_pass).is_ok() {
                return Some(index.clone());
            }
            _ = index.each(&Probe::ALL, &mut |edge| {
                if passes(predicate.id(), edge) {
                    kept.push(edge);
                }
                Ok(())
            });
            (kept.len() > 0).then(|| kept.into_index(predicate.clone()))
        };
        let indexes = work::map_in_parallel(Size::items(self.len()), self.0.indexes().collect(), filter);
        Self(Arc::new(indexes.into_iter().flatten().collect()))
    }
}
