//! One reader's notifications, slowed down to one in an interval. Those in between become their exact net change.

use std::time::Duration;

use tokio::time::Instant;

use super::Delivery;
use crate::broker::bag::Bag;
use crate::memory::{Class, Reservation};
use crate::work::{self, Size};
use crate::{Error, Result};

/// Where a reader's notifications come from.
pub(crate) trait Deliveries {
    /// Waits for at least one. Cancelling it loses nothing.
    fn deliveries(&mut self) -> impl Future<Output = Result<Vec<Delivery>>> + Send;
}

/// The sum of some notifications.
struct Held {
    rows: Bag,
    commits: u64,
    /// The last of them, marked as a reset if any was one.
    last: Delivery,
}

pub(crate) struct Pace {
    interval: Duration,
    quiet_until: Instant,
    held: Option<Held>,
    /// What comes after `held`.
    error: Option<Error>,
    room: Reservation,
}

impl Pace {
    pub(crate) fn new(interval: Duration) -> Self {
        let room = Reservation::of(Class::Backlogs);
        Self { interval, quiet_until: Instant::now(), held: None, error: None, room }
    }

    /// Cancelling it loses nothing. Rows leave early only before an error, or when there is no memory to hold them.
    pub(crate) async fn next(&mut self, source: &mut impl Deliveries) -> Result<Delivery> {
        loop {
            let is_out_of_room = self.room.resize(self.held.as_ref().map_or(0, |held| 2 * held.rows.bytes())).is_err();
            if (is_out_of_room || self.error.is_some())
                && let Some(early) = self.release().map(Ok).or_else(|| self.error.take().map(Err))
            {
                return early;
            }
            tokio::select! {
                biased;
                found = source.deliveries() => match found {
                    Ok(found) => found.into_iter().for_each(|delivery| self.hold(delivery)),
                    Err(error) => self.error = Some(error),
                },
                () = tokio::time::sleep_until(self.quiet_until), if self.held.is_some() => {
                    if let Some(delivery) = self.release() {
                        return Ok(delivery);
                    }
                }
            }
        }
    }

    fn hold(&mut self, next: Delivery) {
        let before = self.held.take().filter(|_| !next.reset);
        let reset = next.reset || before.as_ref().is_some_and(|before| before.last.reset);
        let (mut rows, commits) = before.map(|before| (before.rows, before.commits)).unwrap_or_default();
        let moved = if rows.has_variables(&next.change.variables) { 0 } else { rows.len() };
        work::run_in_place(Size::items(next.change.len() + moved), || rows.merge(&next.change));
        let commits = if reset { 1 } else { commits + next.change.commits };
        self.held = Some(Held { rows, commits, last: Delivery { reset, ..next } });
    }

    /// `None` if nothing is held, or if it has all cancelled out.
    fn release(&mut self) -> Option<Delivery> {
        let Held { rows, commits, last } = self.held.take().filter(|held| held.last.reset || held.rows.len() > 0)?;
        // A notification that is alone keeps the order of its rows.
        let is_alone =
            rows.len() == last.change.len() && last.change.weighted().all(|(row, it)| rows.weight(row) == it);
        let sum = || rows.to_change(commits, last.time).into();
        let change = if is_alone { last.change.clone() } else { work::run_in_place(Size::items(rows.len()), sum) };
        self.quiet_until = Instant::now() + self.interval;
        Some(Delivery { change, ..last })
    }
}
