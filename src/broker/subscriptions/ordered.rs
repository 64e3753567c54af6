//! A subscription whose notifications say where each row enters and leaves its ORDER BY.
//!
//! Its view has the keys of that order as further columns, so merging and pacing treat a row that moves like any other
//! change. The indexes are worked out last, as the inbox is read, and so always fit what the reader has.

use std::sync::Arc;

use crate::Result;
use crate::broker::change::{Change, Indexes, Notification, Rows};
use crate::broker::config::Config;
use crate::engine::{RowOrder, SortedRows, Work};
use crate::memory::{Class, Reservation};
use crate::work::{self, Size};

/// The result as its reader has it.
pub(super) struct Ordered {
    /// The names of the selected columns.
    variables: Arc<[String]>,
    rows: SortedRows,
    room: Reservation,
}

impl Ordered {
    pub(super) fn new(order: RowOrder, columns: &[String], config: &Config) -> Self {
        Self {
            variables: columns[..order.selected].into(),
            rows: SortedRows::new(order, config.zone),
            room: Reservation::of(Class::Views),
        }
    }

    /// What the reader is told of its view's notification. That is nothing if keys have changed and no row has moved.
    pub(super) fn place(&mut self, notification: Notification, config: &Config) -> Option<Notification> {
        let Some(change) = notification.change() else { return Some(notification) };
        // Sorting a row takes several times as long as copying it.
        match (work::run_in_place(Size::items(4 * change.len()), || self.apply(change, config)), &notification) {
            (Err(error), _) => Some(Notification::Failed(error)),
            (Ok(change), Notification::First(_)) => Some(Notification::First(change.into())),
            (Ok(change), _) => {
                let stays = change.indexes.as_ref().is_some_and(|it| it.added == it.removed);
                (!stays || change.added != change.removed).then(|| Notification::Next(change.into()))
            }
        }
    }

    fn apply(&mut self, change: &Change, config: &Config) -> Result<Change> {
        let (removed, removed_at) = self.rows.remove(&change.removed);
        let bytes = self.rows.bytes() + change.added.iter().map(|row| self.rows.bytes_of(row)).sum::<usize>();
        config.brief_budget(Work::View, 0).allow(bytes)?;
        self.room.resize(bytes)?;
        let (added, added_at) = self.rows.insert(&change.added);
        let rows: Rows =
            removed.into_iter().map(|row| (row, -1)).chain(added.into_iter().map(|row| (row, 1))).collect();
        let mut change = Change::new(Arc::clone(&self.variables), rows, change.commits, change.time);
        change.indexes = Some(Box::new(Indexes { added: added_at, removed: removed_at }));
        Ok(change)
    }
}
