//! The graphs that a definition reads, and where its inferences go.
//!
//! A triple that a rule gives is kept in one of two hidden graphs of the target. Readers of the target see the first. The
//! second has those that the target states itself, which they must not see twice. Rules that read the target need no such copy.

use std::sync::Arc;

use smallvec::SmallVec;

use super::atom::{Triple, UNBOUND};
use crate::flow::Halt;
use crate::rdf::{Id, Term};
use crate::store::{Dataset, Edges, GraphSet, Probe, Snapshot, hidden_graph, inferred_graph};

/// Up to this many objects of a subject are read at once.
const FEW: usize = 16;

pub(super) struct Scope {
    pub owner: Option<Arc<str>>,
    pub from: GraphSet,
    pub target: Term,
    pub reads_target: bool,
    pub homes: [Term; 2],
    /// What its queries read.
    pub dataset: Dataset,
    /// Every graph of the store that it reads, with whether that is stated, unless `from` has prefixes.
    listed: Option<SmallVec<[(Term, bool); 4]>>,
}

impl Scope {
    pub(super) fn new(owner: Option<Arc<str>>, from: &GraphSet, target: Term) -> Self {
        let homes = [inferred_graph(&target), hidden_graph(&format!("restated:{}", target.text()))];
        let dataset = Dataset::of_rules(from, homes.iter().filter(|_| !from.contains(&target)).cloned());
        let listed = from.listed().map(|graphs| {
            let inferred = graphs.iter().map(inferred_graph).chain(homes.clone());
            graphs.iter().map(|graph| (graph.clone(), true)).chain(inferred.map(|graph| (graph, false))).collect()
        });
        Self { owner, from: from.clone(), reads_target: from.contains(&target), target, homes, dataset, listed }
    }

    /// Whether it reads this graph of the store, be that stated or inferred.
    #[inline]
    pub(super) fn reads(&self, graph: Id) -> bool {
        match &self.listed {
            Some(listed) => listed.iter().any(|(it, _)| it.id() == graph),
            None => self.is_home(graph) || self.dataset.merges(&Term::lent(graph)),
        }
    }

    #[inline]
    pub(super) fn reads_stated(&self, graph: Id) -> bool {
        match &self.listed {
            Some(listed) => listed.iter().any(|(it, is_stated)| *is_stated && it.id() == graph),
            None => self.from.contains(&Term::lent(graph)),
        }
    }

    #[inline]
    pub(super) fn is_home(&self, graph: Id) -> bool {
        self.homes.iter().any(|home| home.id() == graph)
    }

    pub(super) fn reads_only_target(&self) -> bool {
        self.from.listed() == Some(std::slice::from_ref(&self.target))
    }

    /// Whether it matters to the place of a triple that this graph has it.
    pub(super) fn is_placed_by(&self, graph: Id) -> bool {
        self.target.id() == graph || self.is_home(graph)
    }

    pub(super) fn is_stated(&self, snapshot: &Snapshot, triple: Triple) -> bool {
        graphs_with(snapshot, triple).into_iter().any(|graph| self.reads_stated(graph))
    }

    /// Keeps the subjects and objects whose triple it has neither inferred nor read in its target. They must be in order.
    pub(super) fn keep_new<T: Copy>(&self, edges: &Edges<'_>, pairs: &mut Vec<T>, ends: impl Fn(T) -> [Id; 2]) {
        let is_known = |probe: &Probe, known: &mut SmallVec<[Id; 16]>| {
            edges.each(probe, &mut |[_, object, graph]| {
                known.extend((self.is_home(graph) || self.reads_target && self.target.id() == graph).then_some(object));
                if known.len() > FEW { Err(Halt::Enough) } else { Ok(()) }
            })
        };
        // One probe serves all objects of a subject that has few.
        let (mut current, mut known, mut has_few) = (UNBOUND, SmallVec::new(), false);
        pairs.retain(|&pair| {
            let [subject, object] = ends(pair);
            if std::mem::replace(&mut current, subject) != subject {
                known.clear();
                has_few = is_known(&Probe::new([Some(subject), None, None]), &mut known).is_ok();
            }
            if !has_few {
                known.clear();
                _ = is_known(&Probe::new([Some(subject), Some(object), None]), &mut known);
            }
            !known.contains(&object)
        });
    }

    /// Whether its target states a triple.
    pub(super) fn is_restated(&self, snapshot: &Snapshot, predicate: Id, [subject, object]: [Id; 2]) -> bool {
        graphs_with(snapshot, [subject, predicate, object]).contains(&self.target.id())
    }

    /// The graph that has a triple as one that it has inferred.
    pub(super) fn home_of(&self, snapshot: &Snapshot, triple: Triple) -> Option<Id> {
        graphs_with(snapshot, triple).into_iter().find(|&graph| self.is_home(graph))
    }
}

#[inline]
pub(super) fn graphs_with(snapshot: &Snapshot, [subject, predicate, object]: Triple) -> SmallVec<[Id; 4]> {
    let mut graphs = SmallVec::new();
    _ = snapshot.each_edge(predicate, &Probe::new([Some(subject), Some(object), None]), &mut |[.., graph]| {
        graphs.push(graph);
        Ok(())
    });
    graphs
}
