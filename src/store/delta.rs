//! What a commit changed.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::Edge;
use crate::rdf::{Id, Quad, Term};
use crate::weights::net;
use crate::work::{self, Size};

/// A quad that entered or left the store.
#[derive(Debug)]
pub struct QuadChange {
    /// The quad.
    pub quad: Quad,
    /// Whether it entered.
    pub added: bool,
}

impl QuadChange {
    pub(super) fn ids(&self) -> [Id; 4] {
        self.quad.terms().map(Term::id)
    }

    pub(super) fn edge(&self) -> (Id, Edge) {
        let [subject, predicate, object, graph] = self.ids();
        (predicate, [subject, object, graph])
    }

    fn weight(&self) -> i64 {
        if self.added { 1 } else { -1 }
    }
}

/// A change that equals any other to its quad.
struct SameQuad<'a>(&'a Arc<QuadChange>);

impl PartialEq for SameQuad<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.quad == other.0.quad
    }
}

impl Eq for SameQuad<'_> {}

impl Hash for SameQuad<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.quad.hash(state);
    }
}

/// The difference between two snapshots.
///
/// Invariant: a quad occurs once, and is in exactly one of the two.
#[derive(Debug, Default, Clone)]
pub struct Delta {
    changes: Vec<Arc<QuadChange>>,
    predicates: OnceLock<HashSet<Term>>,
    added: usize,
}

impl Drop for Delta {
    fn drop(&mut self) {
        work::free(Size::items(self.len()), std::mem::take(&mut self.changes));
    }
}

impl FromIterator<Arc<QuadChange>> for Delta {
    fn from_iter<I: IntoIterator<Item = Arc<QuadChange>>>(changes: I) -> Self {
        let changes: Vec<_> = changes.into_iter().collect();
        Self { added: changes.iter().filter(|change| change.added).count(), changes, predicates: OnceLock::new() }
    }
}

impl Delta {
    /// The net effect of consecutive deltas.
    pub fn net<'a>(deltas: impl IntoIterator<Item = &'a Self>) -> Self {
        let changes = deltas.into_iter().flat_map(Self::changes).map(|change| (SameQuad(change), change.weight()));
        // A quad's changes alternate, so what remains of them equals the first.
        net(changes.collect()).into_iter().map(|(change, _)| Arc::clone(change.0)).collect()
    }

    /// The weights of each quad must add up to 1, 0 or -1.
    pub fn from_weighted(quads: Vec<(&Quad, i64)>) -> Self {
        net(quads)
            .into_iter()
            .map(|(quad, weight)| Arc::new(QuadChange { quad: quad.clone(), added: weight > 0 }))
            .collect()
    }

    /// Adds a few weighted quads, in one quick pass over its own.
    pub fn amend(&mut self, amendments: Vec<(&Quad, i64)>) {
        let amended: HashSet<_> = amendments.iter().map(|(quad, _)| *quad).collect();
        let taken: Self = self.changes.extract_if(.., |change| amended.contains(&change.quad)).collect();
        let mut outcome = Self::from_weighted(taken.weighted().chain(amendments).collect());
        if let Some(predicates) = self.predicates.get_mut() {
            predicates.extend(outcome.predicates().iter().cloned());
        }
        self.added = self.added - taken.added + outcome.added;
        self.changes.append(&mut outcome.changes);
    }

    /// The changes, in no particular order.
    pub fn changes(&self) -> &[Arc<QuadChange>] {
        &self.changes
    }

    /// Each quad with 1 if it entered and -1 if it left.
    pub fn weighted(&self) -> impl Iterator<Item = (&Quad, i64)> {
        self.changes.iter().map(|change| (&change.quad, change.weight()))
    }

    /// At least the predicates of the changed quads. Only the first call takes a pass over them.
    pub fn predicates(&self) -> &HashSet<Term> {
        self.predicates.get_or_init(|| {
            let predicates: HashSet<_> = self.changes.iter().map(|change| &change.quad.0[1]).collect();
            predicates.into_iter().cloned().collect()
        })
    }

    /// How many quads entered.
    pub fn added(&self) -> usize {
        self.added
    }

    /// How many quads changed.
    pub fn len(&self) -> usize {
        self.changes.len()
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }
}
