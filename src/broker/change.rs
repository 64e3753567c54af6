//! What a subscriber is told.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::engine::row_bytes;
use crate::rdf::Tuple;

/// The rows that entered and left a result, as bags with no row in both.
#[derive(Debug)]
pub struct Change {
    /// The names of the columns.
    pub variables: Arc<[String]>,
    /// The rows that entered.
    pub added: Vec<Tuple>,
    /// The rows that left.
    pub removed: Vec<Tuple>,
    /// How many commits this is the net effect of.
    pub commits: u64,
    /// The time of the last of them, in microseconds since 1970.
    pub time: i64,
    /// For a protocol to encode the rows into once, however many receive them.
    pub json: OnceLock<Bytes>,
    /// About what it costs to keep.
    pub(crate) bytes: usize,
}

impl Change {
    /// The change in which each row enters as often as its weight says, or leaves if that is negative.
    pub(super) fn new(
        variables: Arc<[String]>,
        rows: impl IntoIterator<Item = (Tuple, i64)>,
        commits: u64,
        time: i64,
    ) -> Self {
        let (mut added, mut removed, mut bytes) = (Vec::new(), Vec::new(), size_of::<Self>());
        for (row, weight) in rows {
            let copies = weight.unsigned_abs() as usize;
            bytes += copies * row_bytes(&row);
            if weight > 0 { &mut added } else { &mut removed }.extend(std::iter::repeat_n(row, copies));
        }
        Self { variables, added, removed, commits, time, json: OnceLock::new(), bytes }
    }

    /// Each row with 1 if it enters and -1 if it leaves.
    pub fn weighted(&self) -> impl Iterator<Item = (&Tuple, i64)> {
        self.removed.iter().map(|row| (row, -1)).chain(self.added.iter().map(|row| (row, 1)))
    }
}

/// The net effect of any number of changes, in space that the rows bound.
#[derive(Default)]
pub(super) struct Net {
    weights: foldhash::HashMap<Tuple, i64>,
    commits: u64,
    time: i64,
}

impl Net {
    pub(super) fn add(&mut self, change: &Change) {
        (self.commits, self.time) = (self.commits + change.commits, change.time);
        for (row, weight) in change.weighted() {
            let weight = self.weights.remove(row).unwrap_or(0) + weight;
            self.weights.extend((weight != 0).then(|| (row.clone(), weight)));
        }
    }

    /// `None` if everything cancelled out.
    pub(super) fn into_change(self, variables: &Arc<[String]>) -> Option<Change> {
        (!self.weights.is_empty()).then(|| Change::new(Arc::clone(variables), self.weights, self.commits, self.time))
    }
}
