//! Quads in ids, by graph and predicate. Something else must hold their terms.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::atom::Triple;
use crate::rdf::{Id, Quad, Term};
use crate::store::{Delta, Snapshot, Sorted, Sorter};

/// Quads with one graph and one predicate.
pub(super) struct Group {
    pub graph: Id,
    pub predicate: Id,
    pairs: SmallVec<[[Id; 2]; 1]>,
}

impl Group {
    pub(super) fn new(graph: Id, predicate: Id, pairs: impl Iterator<Item = [Id; 2]>) -> Self {
        Self { graph, predicate, pairs: pairs.collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.pairs.len()
    }

    pub(super) fn triples(&self) -> impl Iterator<Item = Triple> {
        self.pairs.iter().map(|&[subject, object]| [subject, self.predicate, object])
    }

    pub(super) fn quads(&self) -> impl Iterator<Item = Quad> {
        let quad = |[subject, predicate, object]: Triple| [subject, predicate, object, self.graph].map(Term::lent);
        self.triples().map(move |triple| Quad::from(quad(triple).each_ref()))
    }
}

/// Quads that enter the store together, or leave it together.
#[derive(Default)]
pub(super) struct Batch(pub Vec<Group>);

impl Batch {
    /// The quads that a delta removes from the graphs that are `wanted`, and those that it adds.
    pub(super) fn of(delta: &Delta, wanted: impl Fn(Id) -> bool) -> [Self; 2] {
        let mut groups = IndexMap::<_, SmallVec<_>, RandomState>::default();
        _ = delta.each(&mut |quad, is_added| {
            let [subject, predicate, object, graph] = quad.map(Term::id);
            if wanted(graph) {
                groups.entry((is_added, graph, predicate)).or_default().push([subject, object]);
            }
            Ok(())
        });
        let mut sides = [Self::default(), Self::default()];
        for ((is_added, graph, predicate), pairs) in groups {
            sides[usize::from(is_added)].0.push(Group { graph, predicate, pairs });
        }
        sides
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(Group::len).sum()
    }

    /// Adds its quads to a snapshot that has none of them, or removes them from one that has all.
    pub(super) fn apply(&self, snapshot: &mut Snapshot, adds: bool, as_run: bool) -> Delta {
        if self.len() < Snapshot::BULK && !as_run {
            let quads = self.0.iter().flat_map(Group::quads).collect();
            return if adds { snapshot.edit(Vec::new(), quads) } else { snapshot.edit(quads, Vec::new()) };
        }
        let mut sorter = Sorter::default();
        for Group { graph, predicate, pairs } in &self.0 {
            sorter.extend_pairs(*predicate, *graph, pairs);
        }
        let (none, all) = (Sorted::default(), sorter.sorted());
        if adds { snapshot.add_run(all) } else { snapshot.apply_sorted(all, none) }
    }
}

/// A batch in the making.
#[derive(Default)]
pub(super) struct QuadSet {
    groups: IndexMap<[Id; 2], HashSet<[Id; 2]>, RandomState>,
    len: usize,
    /// The place of the group that was used last, as the next quad is likely to be in it too.
    last: usize,
}

impl QuadSet {
    /// Returns whether it is new.
    #[inline]
    pub(super) fn insert(&mut self, graph: Id, [subject, predicate, object]: Triple) -> bool {
        if self.groups.get_index(self.last).is_none_or(|(key, _)| *key != [graph, predicate]) {
            let entry = self.groups.entry([graph, predicate]);
            self.last = entry.index();
            entry.or_default();
        }
        let is_new = self.groups[self.last].insert([subject, object]);
        self.len += usize::from(is_new);
        is_new
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn into_batch(self) -> Batch {
        let group =
            |([graph, predicate], pairs): ([Id; 2], HashSet<_>)| Group::new(graph, predicate, pairs.into_iter());
        Batch(self.groups.into_iter().map(group).collect())
    }
}
