//! What a commit changed.

use std::sync::Arc;

use foldhash::HashSet;

use crate::rdf::{Quad, Term};

/// A quad that entered or left the store.
#[derive(Debug)]
pub struct QuadChange {
    /// The quad.
    pub quad: Quad,
    /// Whether it entered.
    pub added: bool,
}

impl QuadChange {
    pub(super) fn ids(&self) -> [usize; 4] {
        self.quad.terms().map(Term::id)
    }
}

/// The difference between two snapshots.
///
/// Invariant: a quad occurs once, and is in exactly one of the two.
#[derive(Debug, Default, Clone)]
pub struct Delta(pub(super) Vec<Arc<QuadChange>>);

impl Delta {
    /// The net effect of consecutive deltas.
    pub fn net<'a>(deltas: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut changes: Vec<_> = deltas.into_iter().flat_map(|delta| &delta.0).collect();
        changes.sort_by_key(|change| change.ids());
        // A quad's changes alternate, so an even number of them cancels and an odd number equals the first.
        let runs = changes.chunk_by(|first, second| first.quad == second.quad);
        Self(runs.filter(|run| run.len() % 2 == 1).map(|run| Arc::clone(run[0])).collect())
    }

    /// The changes, in no particular order.
    pub fn changes(&self) -> &[Arc<QuadChange>] {
        &self.0
    }

    /// The predicates of the changed quads.
    pub fn predicates(&self) -> HashSet<&Term> {
        self.0.iter().map(|change| &change.quad.0[1]).collect()
    }

    /// How many quads entered.
    pub fn added(&self) -> usize {
        self.0.iter().filter(|change| change.added).count()
    }

    /// How many quads changed.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
