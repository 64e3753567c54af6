//! What a subscriber is told.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use crate::Error;
use crate::engine::row_bytes;
use crate::memory::{Class, LITTLE, Reservation};
use crate::rdf::Tuple;
use crate::work::{self, Size};

/// What a view has for its subscribers.
#[derive(Clone)]
pub(crate) enum Notification {
    /// The whole result.
    First(Arc<Change>),
    Next(Arc<Change>),
    /// Nothing more follows.
    Failed(Error),
}

impl Notification {
    pub(crate) fn change(&self) -> Option<&Arc<Change>> {
        match self {
            Self::First(change) | Self::Next(change) => Some(change),
            Self::Failed(_) => None,
        }
    }

    /// The same rows, for a subscriber who has other names for their columns.
    pub(crate) fn renamed(&self, variables: &Arc<[String]>) -> Self {
        let rename = |it: &Change| Change::new(Arc::clone(variables), Arc::clone(&it.rows), it.commits, it.time).into();
        match self {
            Self::First(change) => Self::First(rename(change)),
            Self::Next(change) => Self::Next(rename(change)),
            Self::Failed(_) => self.clone(),
        }
    }
}

/// The rows that entered and left a result, as bags. No row is in both, unless it moves within an ordered result.
#[derive(Debug)]
pub struct Rows {
    /// The rows that entered.
    pub added: Vec<Tuple>,
    /// The rows that left.
    pub removed: Vec<Tuple>,
    /// About what they cost to keep.
    pub(crate) bytes: usize,
    /// By how much that makes the result larger.
    pub(crate) growth: isize,
    room: Option<Box<Reservation>>,
}

/// Each row enters as often as its weight says, or leaves if that is negative.
impl FromIterator<(Tuple, i64)> for Rows {
    fn from_iter<I: IntoIterator<Item = (Tuple, i64)>>(weighted: I) -> Self {
        let mut rows =
            Self { added: Vec::new(), removed: Vec::new(), bytes: size_of::<Change>(), growth: 0, room: None };
        for (row, weight) in weighted {
            let copies = weight.unsigned_abs() as usize;
            rows.bytes += copies * row_bytes(&row);
            rows.growth += weight as isize * row_bytes(&row).cast_signed();
            if weight > 0 { &mut rows.added } else { &mut rows.removed }.extend(std::iter::repeat_n(row, copies));
        }
        if rows.bytes > LITTLE {
            rows.room.insert(Reservation::of(Class::Views).into()).force(rows.bytes);
        }
        rows
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        let size = Size::items(self.len());
        work::free(size, (std::mem::take(&mut self.added), std::mem::take(&mut self.removed), self.room.take()));
    }
}

impl Rows {
    /// The whole of a result.
    pub(crate) fn of_result(rows: Vec<Tuple>) -> Self {
        rows.into_iter().map(|row| (row, 1)).collect()
    }

    /// Each row with 1 if it enters and -1 if it leaves.
    pub fn weighted(&self) -> impl Iterator<Item = (&Tuple, i64)> {
        self.removed.iter().map(|row| (row, -1)).chain(self.added.iter().map(|row| (row, 1)))
    }

    pub(crate) fn len(&self) -> usize {
        self.added.len() + self.removed.len()
    }
}

/// Where the rows of a change are in an ordered result. Both lists ascend.
#[derive(Debug)]
pub(crate) struct Indexes {
    /// The index of each added row in the result after the change.
    pub added: Vec<usize>,
    /// The index of each removed row in the result before it.
    pub removed: Vec<usize>,
}

/// [`Rows`], with what a subscriber needs to read them.
#[derive(Debug)]
pub struct Change {
    /// The names of the columns.
    pub variables: Arc<[String]>,
    rows: Arc<Rows>,
    /// How many commits this is the net effect of.
    pub commits: u64,
    /// The time of the last of them, in microseconds since 1970.
    pub time: i64,
    /// Set for a subscriber who has asked for the order.
    pub(crate) indexes: Option<Box<Indexes>>,
    /// For a protocol to encode the rows into once, however many receive them.
    pub(crate) json: OnceLock<Bytes>,
}

impl Change {
    pub(crate) fn new(variables: Arc<[String]>, rows: impl Into<Arc<Rows>>, commits: u64, time: i64) -> Self {
        Self { variables, rows: rows.into(), commits, time, indexes: None, json: OnceLock::new() }
    }

    /// Says only that a view has not changed up to this time.
    pub(crate) fn reminder(variables: Arc<[String]>, time: i64) -> Self {
        Self::new(variables, Rows::of_result(Vec::new()), 0, time)
    }

    pub(crate) fn is_reminder(&self) -> bool {
        self.commits == 0
    }
}

impl Deref for Change {
    type Target = Rows;

    fn deref(&self) -> &Rows {
        &self.rows
    }
}
