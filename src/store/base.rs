//! The base: runs that share no quad, from the oldest to the newest.

use std::sync::Arc;

use super::run::Run;
use super::sorted::edge_of;
use super::text::RecentWords;
use super::{Edge, Sorted};
use crate::flow::{Flow, Halt};
use crate::rdf::Id;

/// A run is merged with all after it unless it is this many times their size. So there are few, and each quad is
/// merged a few times for each time that the store grows by as much.
const GROWTH: usize = 4;

/// Invariant: no run is empty, and only the first may be in Oxigraph.
#[derive(Default)]
pub(super) struct Base {
    pub(super) runs: Vec<Arc<Run>>,
    pub(super) recent_words: RecentWords,
}

impl From<Vec<Arc<Run>>> for Base {
    fn from(mut runs: Vec<Arc<Run>>) -> Self {
        runs.retain(|run| run.len() > 0);
        Self { runs, recent_words: RecentWords::default() }
    }
}

fn remove(runs: &mut [Arc<Run>], predicate: Id, edge: Edge) {
    if let Some(run) = runs.iter_mut().find(|run| run.contains(predicate, edge)) {
        Arc::make_mut(run).remove(predicate, edge);
    }
}

impl Base {
    /// The quads that Oxigraph has: those that are still there, and all.
    pub(super) fn in_oxigraph(&self) -> [usize; 2] {
        self.runs.first().and_then(|run| Some([run.len(), run.oxigraph.as_ref()?.len()])).unwrap_or_default()
    }

    pub(super) fn without(&self, quads: impl Iterator<Item = (Id, Edge)>) -> Vec<Arc<Run>> {
        let mut runs = self.runs.clone();
        quads.for_each(|(predicate, edge)| remove(&mut runs, predicate, edge));
        runs
    }

    /// This base with the changes, each of which must really be one here. The additions are a new run.
    pub(super) fn changed(&self, removed: &Sorted, added: Sorted) -> Self {
        let mut runs = self.runs.clone();
        removed.for_each(|quad| {
            let (predicate, edge) = edge_of(quad);
            remove(&mut runs, predicate, edge);
        });
        runs.push(added.0);
        runs.into()
    }

    /// The first of the runs that are due to be merged into one, of those from `start` on. Oxigraph's never is.
    fn first_to_merge(&self, start: usize) -> usize {
        let (mut first, mut later) = (self.runs.len().saturating_sub(1), 0);
        for (place, run) in self.runs.iter().enumerate().skip(start).rev().take_while(|(_, run)| run.oxigraph.is_none())
        {
            first = if run.len() < later * GROWTH { place } else { first };
            later += run.len();
        }
        first
    }

    /// How many quads [`Self::merged`] would write or free.
    pub(super) fn to_merge(&self) -> usize {
        let (apart, together) = self.runs.split_at(self.first_to_merge(0));
        let written = if together.len() > 1 { together.iter().map(|run| run.len()).sum() } else { 0 };
        written + apart.iter().chain(together).map(|run| run.wear()).sum::<usize>()
    }

    /// This base with fewer runs, and fewer removed quads in them. The runs before `start` stay as they are.
    pub(super) fn merged(&self, start: usize, go_on: &dyn Fn() -> Flow) -> Result<Self, Halt> {
        let (apart, together) = self.runs.split_at(self.first_to_merge(start));
        let groups = apart.chunks(1).chain([together]).enumerate();
        let runs = groups.map(|(place, group)| match group {
            [only] if place < start || only.wear() == 0 => Ok(Arc::clone(only)),
            _ => Run::merged(group, go_on).map(Arc::new),
        });
        runs.collect::<Result<Vec<_>, _>>().map(Self::from)
    }
}
