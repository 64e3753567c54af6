//! The sum of some changes. If the first was a whole result, so is the sum.

use std::sync::Arc;

use super::change::{Change, Rows};
use crate::engine::row_bytes;
use crate::rdf::Tuple;
use crate::weights::{Weights, net};
use crate::work::{self, Size};

/// The tables that hold rows take about as much again as the rows.
pub(crate) const TABLE_FACTOR: usize = 2;

/// A clone is cheap, so a reader or a checkpoint can take one while commits go on.
#[derive(Clone, Default)]
pub(crate) struct Bag {
    variables: Arc<[String]>,
    rows: Weights<Tuple>,
    bytes: usize,
}

impl Drop for Bag {
    fn drop(&mut self) {
        work::free(Size::items(self.len()), std::mem::take(&mut self.rows));
    }
}

/// A row under other column names. Those that it did not have are unbound.
fn rearranged(row: &Tuple, from: &[String], to: &[String]) -> Tuple {
    to.iter().map(|name| row[from.iter().position(|other| other == name)?].clone()).collect()
}

/// An order of rows that depends on them alone.
pub(crate) fn by_spelling(left: &Tuple, right: &Tuple) -> std::cmp::Ordering {
    let [left, right] = [left, right].map(|row| row.iter().map(|term| term.as_ref().map(|it| it.spelling())));
    left.cmp(right)
}

impl Bag {
    /// Each with its copies.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (&Tuple, i64)> {
        self.rows.iter()
    }

    pub(crate) fn weight(&self, row: &Tuple) -> i64 {
        self.rows.get(row)
    }

    /// The number of distinct rows.
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    /// About what its rows cost as a notification, which spells out each copy.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn has_variables(&self, variables: &Arc<[String]>) -> bool {
        Arc::ptr_eq(&self.variables, variables) || self.variables == *variables
    }

    /// Changes the columns. Those that it loses must be unbound in every row.
    pub(crate) fn rename(&mut self, variables: &Arc<[String]>) {
        if !self.has_variables(variables) {
            let old = std::mem::take(self);
            old.rows.iter().for_each(|(row, weight)| self.add(&rearranged(row, &old.variables, variables), weight));
        }
        self.variables.clone_from(variables);
    }

    /// Applies a change, or with the sign -1 takes it back.
    pub(crate) fn apply(&mut self, change: &Change, sign: i64) {
        self.rename(&change.variables);
        change.weighted().for_each(|(row, weight)| self.add(row, sign * weight));
    }

    /// Applies a change that may be of another query. The sum then has the columns of both.
    pub(crate) fn merge(&mut self, change: &Change) {
        if self.has_variables(&change.variables) {
            return self.apply(change, 1);
        }
        let variables = self.variables_with(change);
        self.rename(&variables);
        change.weighted().for_each(|(row, weight)| self.add(&rearranged(row, &change.variables, &variables), weight));
    }

    /// The change's columns, and then those that only its own rows have.
    fn variables_with(&self, change: &Change) -> Arc<[String]> {
        let dropped = self.variables.iter().filter(|name| self.len() > 0 && !change.variables.contains(name));
        change.variables.iter().chain(dropped).cloned().collect()
    }

    pub(crate) fn add(&mut self, row: &Tuple, weight: i64) {
        let before = self.rows.add(row, weight);
        let copies = (before + weight).abs() - before.abs();
        self.bytes = self.bytes.saturating_add_signed(copies as isize * row_bytes(row).cast_signed());
    }

    /// The one change that has the same effect.
    pub(crate) fn to_change(&self, commits: u64, time: i64) -> Change {
        let rows: Rows = self.rows.iter().map(|(row, weight)| (row.clone(), weight)).collect();
        Change::new(Arc::clone(&self.variables), rows, commits, time)
    }

    /// As [`Self::to_change`] for a result, with the rows in an order that depends on them alone.
    pub(crate) fn to_sorted_change(&self, time: i64) -> Change {
        let mut rows: Vec<_> = self.rows.iter().map(|(row, weight)| (row.clone(), weight)).collect();
        rows.sort_unstable_by(|(left, _), (right, _)| by_spelling(left, right));
        Change::new(Arc::clone(&self.variables), Rows::from_iter(rows), 1, time)
    }

    /// The change from this result to the one that `whole` adds. It has the columns of both.
    pub(crate) fn change_to(&self, whole: &Change) -> Change {
        let variables = self.variables_with(whole);
        let new = whole.added.iter().map(|row| (rearranged(row, &whole.variables, &variables), 1));
        let old = self.rows.iter().map(|(row, copies)| (rearranged(row, &self.variables, &variables), -copies));
        let rows = Rows::from_iter(net(new.chain(old).collect()));
        Change::new(variables, rows, 1, whole.time)
    }
}
