//! A run: quads that were sorted together, with an index for each predicate. It may lose quads, and never gains one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::index::Index;
use super::nodes::NodeIndex;
use super::oxigraph::Oxigraph;
use super::{Edge, Probe, Sorter};
use crate::flow::{Flow, Halt};
use crate::memory;
use crate::rdf::Id;
use crate::work::{self, Size};

/// For a pattern whose predicate is a variable, asking this many predicates in turn is as quick as an index of nodes.
const FEW_PREDICATES: usize = 96;
/// About the most that an index of nodes takes for each quad, while it is built.
const NODE_BYTES: usize = 48;

type Nodes = [(AtomicBool, OnceLock<Arc<NodeIndex>>); 3];

/// Invariant: no index is empty.
#[derive(Clone, Default)]
pub(super) struct Run {
    indexes: IndexMap<Id, Index, RandomState>,
    len: usize,
    /// For the three places of an [`Edge`]: whether it has been asked for, and the index. Whichever clone asks first builds
    /// it, so only clones with the same columns may share this.
    nodes: Arc<Nodes>,
    /// It has all of the run's quads, and those that the run has lost since.
    pub(super) oxigraph: Option<Arc<Oxigraph>>,
}

impl FromIterator<Index> for Run {
    fn from_iter<I: IntoIterator<Item = Index>>(indexes: I) -> Self {
        let indexes: IndexMap<_, _, _> = indexes.into_iter().map(|index| (index.predicate().id(), index)).collect();
        Self { len: indexes.values().map(Index::len).sum(), indexes, ..Self::default() }
    }
}

impl Run {
    /// A run of quads, each a predicate and an edge. Something else must hold their terms meanwhile.
    pub(super) fn new(quads: impl Iterator<Item = (Id, Edge)>) -> Self {
        let mut sorter = Sorter::default();
        quads.for_each(|(predicate, edge)| sorter.push(predicate, edge));
        sorter.into_run()
    }

    /// One run of the quads of several. `go_on` is asked between predicates.
    pub(super) fn merged(runs: &[Arc<Self>], go_on: &dyn Fn() -> Flow) -> Result<Self, Halt> {
        let mut by_predicate = IndexMap::<Id, Vec<&Index>, RandomState>::default();
        for (&predicate, index) in runs.iter().flat_map(|run| &run.indexes) {
            by_predicate.entry(predicate).or_default().push(index);
        }
        let merged: Result<Self, Halt> =
            by_predicate.values().map(|parts| go_on().map(|()| Index::merged(parts))).collect();
        Ok(match runs {
            [only] => Self { nodes: only.built_nodes(), oxigraph: only.oxigraph.clone(), ..merged? },
            _ => merged?,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The removed quads that writing its worn indexes anew would free.
    pub(super) fn wear(&self) -> usize {
        self.indexes.values().filter(|index| index.is_worn()).map(Index::removed).sum()
    }

    pub(super) fn predicates(&self) -> impl Iterator<Item = Id> {
        self.indexes.keys().copied()
    }

    #[inline]
    pub(super) fn index(&self, predicate: Id) -> Option<&Index> {
        self.indexes.get(&predicate)
    }

    pub(super) fn indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.values()
    }

    pub(super) fn contains(&self, predicate: Id, edge: Edge) -> bool {
        self.index(predicate).is_some_and(|index| index.count(&Probe::new(edge.map(Some))).0 > 0)
    }

    pub(super) fn remove(&mut self, predicate: Id, edge: Edge) {
        let Some(index) = self.indexes.get_mut(&predicate) else { return };
        self.len -= usize::from(index.remove(edge));
        if index.len() == 0 {
            self.indexes.swap_remove(&predicate);
            self.nodes = self.built_nodes();
        }
    }

    /// Visits the probe's edges under every predicate.
    pub(super) fn each(self: &Arc<Self>, probe: &Probe, visit: &mut dyn FnMut(Id, Edge) -> Flow) -> Flow {
        let mut each = |index: &Index| index.each(probe, &mut |edge| visit(index.predicate().id(), edge));
        let Some((place, node)) = self.node_to_look_up(probe) else {
            return self.indexes.values().try_for_each(each);
        };
        match (self.nodes(place), self.oxigraph.as_ref().and_then(|oxigraph| oxigraph.reader())) {
            (Some(nodes), _) => nodes.predicates_of(node).iter().filter_map(|&it| self.index(it)).try_for_each(each),
            (None, Some(oxigraph)) if [probe.subject, probe.object()] != [None; 2] => {
                oxigraph.scan(probe, &mut |predicate, edge| {
                    if self.contains(predicate, edge) { visit(predicate, edge) } else { Ok(()) }
                })
            }
            (None, _) => self.indexes.values().try_for_each(&mut each),
        }
    }

    /// A term of the probe, with its place in an edge, if an index of nodes is the quicker way to its predicates.
    fn node_to_look_up(&self, probe: &Probe) -> Option<(usize, Id)> {
        let mut terms = [probe.subject, probe.object(), probe.graph].into_iter().enumerate();
        terms.find_map(|(place, term)| Some((place, term?))).filter(|_| self.indexes.len() > FEW_PREDICATES)
    }

    /// At most how many predicates [`Self::each`] asks.
    pub(super) fn predicates_to_ask(&self, probe: &Probe) -> usize {
        let known = |(place, node): (usize, Id)| Some(self.nodes[place].1.get()?.predicates_of(node).len());
        self.node_to_look_up(probe).and_then(known).unwrap_or(self.indexes.len())
    }

    /// The index of nodes, if it is built. The first call builds it, on another thread unless that is brief.
    fn nodes(self: &Arc<Self>, place: usize) -> Option<&NodeIndex> {
        let (is_asked_for, built) = &self.nodes[place];
        if !is_asked_for.load(Relaxed) && !is_asked_for.swap(true, Relaxed) {
            let run = Arc::clone(self);
            let build =
                move || _ = run.nodes[place].1.get_or_init(|| NodeIndex::new(run.indexes.values(), place).into());
            if Size::items(self.len).is_brief() {
                build();
            } else if memory::claim(self.len * NODE_BYTES).is_ok() && work::thread("index", build).is_err() {
                is_asked_for.store(false, Relaxed);
            }
        }
        built.get().map(|nodes| &**nodes)
    }

    /// The indexes of nodes for a run that has fewer columns than this one.
    fn built_nodes(&self) -> Arc<Nodes> {
        let kept =
            |built: Option<&Arc<_>>| (built.is_some().into(), built.cloned().map(OnceLock::from).unwrap_or_default());
        Arc::new(self.nodes.each_ref().map(|(_, built)| kept(built.get())))
    }
}
