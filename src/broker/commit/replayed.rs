//! The quads that a checkpoint and the records after it add up to.

use std::mem::take;

use foldhash::HashMap;

use crate::rdf::{Id, Quad, Term};
use crate::store::{Snapshot, Sorted, Sorter};
use crate::work::{self, Size};

/// Changes are sorted into the store once they are this many, and half as many as it has quads. So they take a part of
/// the store's own memory, and make few runs.
const LEAST_CHANGES: usize = if cfg!(test) { 100 } else { 1 << 21 };

/// Relies on the log holding only real changes, so that a quad's additions and removals alternate.
#[derive(Default)]
pub(crate) struct Replayed {
    snapshot: Snapshot,
    /// Additions that come before every one of `removed`.
    bulk: Sorter,
    /// With what the journal still holds, the terms of `bulk`.
    held: Vec<Vec<Term>>,
    added: Vec<Quad>,
    removed: Vec<Quad>,
}

impl Replayed {
    pub(super) fn add(&mut self, quad: Quad, added: bool) {
        if added { &mut self.added } else { &mut self.removed }.push(quad);
        self.sort_in_if_due();
    }

    /// Their terms must live until they are given to [`Self::hold`].
    pub(super) fn add_many(&mut self, quads: &[[Id; 4]]) {
        if self.removed.is_empty() {
            self.bulk.extend(quads);
        } else {
            self.added.extend(quads.iter().map(|ids| Quad::from(ids.map(Term::lent).each_ref())));
        }
        self.sort_in_if_due();
    }

    pub(super) fn hold(&mut self, terms: Vec<Term>) {
        self.held.push(terms);
    }

    fn sort_in_if_due(&mut self) {
        if self.bulk.len() + self.added.len() + self.removed.len() >= LEAST_CHANGES.max(self.snapshot.len() / 2) {
            self.sort_in();
        }
    }

    pub(crate) fn len(&self) -> usize {
        (self.snapshot.len() + self.bulk.len() + self.added.len()).saturating_sub(self.removed.len())
    }

    pub(crate) fn finish(mut self) -> Snapshot {
        self.sort_in();
        self.snapshot
    }

    fn sort_in(&mut self) {
        self.snapshot.edit_in_bulk(&Sorted::default(), &take(&mut self.bulk).sorted());
        work::free(Size::items(self.held.iter().map(Vec::len).sum()), take(&mut self.held));
        let mut removals = HashMap::<Quad, usize>::default();
        take(&mut self.removed).into_iter().for_each(|quad| *removals.entry(quad).or_default() += 1);
        if !removals.is_empty() {
            self.added.retain(|quad| removals.get_mut(quad).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
        }
        let removed = removals.into_iter().filter_map(|(quad, left)| (left > 0).then_some(quad));
        self.snapshot.edit(removed.collect(), take(&mut self.added));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_add_up_wherever_they_are_sorted_in() {
        let (mut random, mut replayed, mut present) = (fastrand::Rng::with_seed(1), Replayed::default(), [false; 300]);
        let quad = |value: usize| {
            Quad([Term::iri("urn:s"), Term::iri("urn:p"), Term::integer(value as i128), Term::iri("urn:g")])
        };
        for _ in 0..5000 {
            let value = if random.bool() { random.usize(..5) } else { random.usize(..present.len()) };
            present[value] ^= true;
            if present[value] && random.bool() {
                let quad = quad(value);
                replayed.add_many(&[quad.terms().map(Term::id)]);
                replayed.hold(quad.0.into());
            } else {
                replayed.add(quad(value), present[value]);
            }
        }
        let snapshot = replayed.finish();
        assert_eq!(std::array::from_fn(|value| snapshot.contains(quad(value).terms())), present);
        assert_eq!(snapshot.len(), present.into_iter().filter(|&is_there| is_there).count());
    }
}
