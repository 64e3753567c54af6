//! Rows of bindings, and changes to bags of them.

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::slots::{Slot, Slots};
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

pub(super) type IndexMap<K, V> = indexmap::IndexMap<K, V, RandomState>;
pub(super) type IndexSet<K> = indexmap::IndexSet<K, RandomState>;

/// A value or none for each slot of a plan.
pub(super) type Row = [Option<Term>];

/// Receives rows. It may bind more slots while it runs, and leaves the row as it found it. The terms may be lent, so it
/// clones those that it keeps.
pub(super) type Emit<'a> = &'a mut dyn FnMut(&mut Row) -> Flow;

/// A position in a pattern.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Constant(Term),
    Slot(Slot),
}

impl Operand {
    #[inline]
    pub(super) fn value<'a>(&'a self, row: &'a Row) -> Option<&'a Term> {
        match self {
            Self::Constant(term) => Some(term),
            Self::Slot(slot) => row[*slot].as_ref(),
        }
    }

    #[inline]
    pub(super) fn slot(&self) -> Option<Slot> {
        match self {
            Self::Constant(_) => None,
            Self::Slot(slot) => Some(*slot),
        }
    }
}

/// Calls `then` with the bindings added to the row, unless they contradict it.
#[inline]
pub(super) fn bind<'t>(
    row: &mut Row,
    bindings: impl IntoIterator<Item = (Slot, &'t Term)>,
    then: impl FnOnce(&mut Row) -> Flow,
) -> Flow {
    let mut added = SmallVec::<[Slot; 8]>::new();
    let compatible = bindings.into_iter().all(|(slot, term)| match &row[slot] {
        Some(bound) => bound == term,
        None => {
            row[slot] = Some(term.lend());
            added.push(slot);
            true
        }
    });
    let flow = if compatible { then(row) } else { Ok(()) };
    added.iter().for_each(|&slot| row[slot] = None);
    flow
}

/// As [`bind`], where an operand may be a constant that the term must equal.
#[inline]
pub(super) fn unify<'t>(
    row: &mut Row,
    pairs: impl Iterator<Item = (&'t Operand, &'t Term)> + Clone,
    then: impl FnOnce(&mut Row) -> Flow,
) -> Flow {
    if pairs.clone().any(|(operand, term)| matches!(operand, Operand::Constant(constant) if constant != term)) {
        return Ok(());
    }
    bind(row, pairs.filter_map(|(operand, term)| Some((operand.slot()?, term))), then)
}

/// Calls `then` with these slots unbound, and with the bindings that they had.
pub(super) fn without<T>(
    row: &mut Row,
    slots: impl Iterator<Item = Slot>,
    then: impl FnOnce(&mut Row, &[(Slot, Term)]) -> T,
) -> T {
    let taken: SmallVec<[_; 4]> = slots.filter_map(|slot| Some((slot, row[slot].take()?))).collect();
    let result = then(row, &taken);
    taken.into_iter().for_each(|(slot, term)| row[slot] = Some(term));
    result
}

/// The slots that a row binds, with their values.
pub(super) fn bindings(row: &Row) -> impl Iterator<Item = (Slot, &Term)> {
    row.iter().enumerate().filter_map(|(slot, term)| Some((slot, term.as_ref()?)))
}

/// The values in `tuple`, each with the slot that its column stands for.
pub(super) fn spread<'t>(columns: &'t [Slot], tuple: &'t Row) -> impl Iterator<Item = (Slot, &'t Term)> {
    columns.iter().zip(tuple).filter_map(|(&slot, term)| Some((slot, term.as_ref()?)))
}

pub(super) fn project(row: &Row, columns: &[Slot]) -> Tuple {
    columns.iter().map(|&slot| row[slot].clone()).collect()
}

/// The row with only these slots bound.
pub(super) fn restrict(row: &Row, kept: &Slots) -> Tuple {
    row.iter().enumerate().map(|(slot, term)| term.as_ref().filter(|_| kept.contains(slot)).cloned()).collect()
}

pub(super) fn compatible(left: &Row, right: &Row) -> bool {
    left.iter().zip(right).all(|pair| !matches!(pair, (Some(left), Some(right)) if left != right))
}

/// A change to a bag of rows: each row with how many copies of it enter, or, below zero, leave.
#[derive(Debug, Default)]
pub struct Changes(pub Vec<(Tuple, i64)>);

impl Changes {
    pub(super) fn add(&mut self, budget: &Budget, row: impl Into<Tuple>, weight: i64) -> Flow {
        let row = row.into();
        budget.hold(&row)?;
        self.0.push((row, weight));
        Ok(())
    }

    /// The same change with each row once, in order of first appearance, and none of weight zero.
    pub fn net(self) -> Self {
        Self(crate::weights::net(self.0))
    }

    /// The rows that a walk emits, each with weight one.
    pub(super) fn collect(budget: &Budget, walk: impl FnOnce(Emit<'_>) -> Flow) -> Result<Self, Halt> {
        let mut changes = Self::default();
        walk(&mut |row| changes.add(budget, &*row, 1))?;
        Ok(changes)
    }
}
