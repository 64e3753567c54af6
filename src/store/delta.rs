//! What a commit changed.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::index::Index;
use super::run::Run;
use super::sorted::edge_of;
use super::{Edge, Snapshot, Sorted};
use crate::flow::Flow;
use crate::rdf::{Id, Quad, QuadRef, Term};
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
        edge_of(self.quad.terms())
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
#[derive(Default, Clone)]
pub struct Delta {
    /// The changes that are not in `bulk`.
    listed: Vec<Arc<QuadChange>>,
    bulk: Option<Box<Bulk>>,
    predicates: OnceLock<HashSet<Term>>,
    added: usize,
}

#[derive(Clone)]
struct Bulk {
    /// The removed quads, and the added ones.
    sides: [Sorted; 2],
    /// All changes of the delta, once somebody needs them one by one.
    all: OnceLock<Vec<Arc<QuadChange>>>,
}

impl fmt::Debug for Delta {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.changes().fmt(formatter)
    }
}

impl Drop for Delta {
    fn drop(&mut self) {
        work::free(Size::items(self.len()), (std::mem::take(&mut self.listed), self.bulk.take()));
    }
}

impl FromIterator<Arc<QuadChange>> for Delta {
    fn from_iter<I: IntoIterator<Item = Arc<QuadChange>>>(changes: I) -> Self {
        let listed: Vec<_> = changes.into_iter().collect();
        let added = listed.iter().filter(|change| change.added).count();
        Self { listed, bulk: None, predicates: OnceLock::new(), added }
    }
}

fn weighted<'a>(changes: impl IntoIterator<Item = &'a Arc<QuadChange>>) -> Vec<(&'a Quad, i64)> {
    changes.into_iter().map(|change| (&change.quad, change.weight())).collect()
}

impl Delta {
    pub(super) fn of_sides(sides: [Sorted; 2]) -> Self {
        let (added, bulk) = (sides[1].len(), Bulk { sides, all: OnceLock::new() });
        Self { listed: Vec::new(), bulk: Some(bulk.into()), predicates: OnceLock::new(), added }
    }

    pub(super) fn in_bulk(removed: Sorted, added: Sorted) -> Self {
        let delta = Self::of_sides([removed, added]);
        if delta.len() < Snapshot::BULK { delta.list().into_iter().collect() } else { delta }
    }

    /// The net effect of consecutive deltas. Bulk changes stay in their form.
    pub fn net<'a>(deltas: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut sum, mut listed) = (None::<Self>, Vec::new());
        for delta in deltas {
            if let Some(bulk) = &delta.bulk {
                let earlier = sum.get_or_insert_default();
                earlier.amend(weighted(std::mem::take(&mut listed)));
                *earlier = earlier.followed_by(&bulk.sides);
            }
            listed.extend(&delta.listed);
        }
        if let Some(mut sum) = sum {
            sum.amend(weighted(listed));
            return sum;
        }
        let changes = listed.into_iter().map(|change| (SameQuad(change), change.weight()));
        // A quad's changes alternate, so what remains of them equals the first.
        net(changes.collect()).into_iter().map(|(change, _)| Arc::clone(change.0)).collect()
    }

    fn followed_by(&self, later: &[Sorted; 2]) -> Self {
        let earlier = self.bulk.as_ref().map(|bulk| bulk.sides.clone()).unwrap_or_default();
        let side = |side: usize| earlier[side].without(&later[1 - side]).with(&later[side].without(&earlier[1 - side]));
        let mut sum = Self::of_sides([side(0), side(1)]);
        sum.amend(weighted(&self.listed));
        sum
    }

    /// The weights of each quad must add up to 1, 0 or -1.
    pub fn from_weighted(quads: Vec<(&Quad, i64)>) -> Self {
        net(quads)
            .into_iter()
            .map(|(quad, weight)| Arc::new(QuadChange { quad: quad.clone(), added: weight > 0 }))
            .collect()
    }

    /// Adds weighted quads, in at most one quick pass over its own.
    pub fn amend(&mut self, mut amendments: Vec<(&Quad, i64)>) {
        let amended: HashSet<_> = amendments.iter().map(|(quad, _)| *quad).collect();
        let taken: Self = self.listed.extract_if(.., |change| amended.contains(&change.quad)).collect();
        if let Some(Bulk { sides, all }) = self.bulk.as_deref_mut() {
            self.added -= sides[1].len();
            for (side, weight) in sides.iter_mut().zip([-1, 1]) {
                amendments.extend(amended.iter().filter(|quad| side.remove(quad.terms())).map(|&quad| (quad, weight)));
            }
            self.added += sides[1].len();
            all.take();
        }
        let mut outcome = Self::from_weighted(taken.weighted().chain(amendments).collect());
        if let Some(predicates) = self.predicates.get_mut() {
            predicates.extend(outcome.predicates().iter().cloned());
        }
        self.added = self.added - taken.added + outcome.added;
        self.listed.append(&mut outcome.listed);
    }

    /// Visits each quad, with whether it entered.
    pub fn each(&self, visit: &mut impl FnMut(QuadRef<'_>, bool) -> Flow) -> Flow {
        for (side, added) in self.sides().iter().zip([false, true]) {
            side.each(&mut |quad| visit(quad, added))?;
        }
        self.listed.iter().try_for_each(|change| visit(change.quad.terms(), change.added))
    }

    /// Visits the objects, each with by how many its quads grow. One may come several times.
    pub(super) fn each_object(&self, visit: impl FnMut(&Term, isize)) {
        self.tally(2, Index::objects, visit);
    }

    /// Likewise the graphs.
    pub(super) fn each_graph(&self, visit: impl FnMut(&Term, isize)) {
        self.tally(3, Index::graphs, visit);
    }

    fn tally<'a, I: Iterator<Item = (usize, Id)>>(
        &'a self,
        position: usize,
        counts: fn(&'a Index) -> I,
        mut visit: impl FnMut(&Term, isize),
    ) {
        for (side, sign) in self.sides().iter().zip([-1, 1]) {
            side.0
                .indexes()
                .flat_map(counts)
                .for_each(|(quads, id)| visit(&Term::lent(id), sign * quads.cast_signed()));
        }
        self.listed.iter().for_each(|change| visit(&change.quad.0[position], if change.added { 1 } else { -1 }));
    }

    fn sides(&self) -> &[Sorted] {
        self.bulk.as_ref().map_or(&[], |bulk| &bulk.sides)
    }

    /// The removed and the added quads, and the changes that are in neither.
    pub(super) fn parts(&self) -> ([Sorted; 2], Vec<Arc<QuadChange>>) {
        let sort = |added: bool| {
            let changes = self.listed.iter().filter(|change| change.added == added);
            Sorted(Arc::new(Run::new(changes.map(|change| change.edge()))))
        };
        match &self.bulk {
            Some(bulk) => (bulk.sides.clone(), self.listed.clone()),
            None => ([false, true].map(sort), Vec::new()),
        }
    }

    fn list(&self) -> Vec<Arc<QuadChange>> {
        let mut all = Vec::with_capacity(self.len());
        for (side, added) in self.sides().iter().zip([false, true]) {
            side.for_each(|quad| all.push(Arc::new(QuadChange { quad: quad.into(), added })));
        }
        all.extend_from_slice(&self.listed);
        all
    }

    /// The changes, in no particular order. The first call for a bulk change takes [`Self::listing_bytes`].
    pub fn changes(&self) -> &[Arc<QuadChange>] {
        self.bulk.as_ref().map_or(&self.listed, |bulk| bulk.all.get_or_init(|| self.list()))
    }

    /// About the memory that a call of [`Self::changes`] would take.
    pub fn listing_bytes(&self) -> usize {
        const CHANGE_BYTES: usize = 72;
        if self.bulk.as_ref().is_some_and(|bulk| bulk.all.get().is_none()) { self.len() * CHANGE_BYTES } else { 0 }
    }

    /// Each quad with 1 if it entered and -1 if it left.
    pub fn weighted(&self) -> impl Iterator<Item = (&Quad, i64)> {
        self.changes().iter().map(|change| (&change.quad, change.weight()))
    }

    /// At least the predicates of the changed quads. Only the first call takes a pass over them.
    pub fn predicates(&self) -> &HashSet<Term> {
        self.predicates.get_or_init(|| {
            let sorted = self.sides().iter().flat_map(|side| side.0.indexes()).map(|index| index.predicate());
            let predicates: HashSet<_> = self.listed.iter().map(|change| &change.quad.0[1]).chain(sorted).collect();
            predicates.into_iter().cloned().collect()
        })
    }

    /// How many quads entered.
    pub fn added(&self) -> usize {
        self.added
    }

    /// How many quads changed.
    pub fn len(&self) -> usize {
        self.listed.len() + self.sides().iter().map(Sorted::len).sum::<usize>()
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
