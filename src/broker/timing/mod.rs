//! What time does to a named subscription's rows on their way from its view to its feed: alerts, and pacing.
//!
//! All of it is driven by the view's notifications, so its outcome goes into the batch of the commit that caused it. When
//! only time has passed, the [`Schedule`] has the writer send a reminder: a change of no commit and no row.

mod alerts;
mod saved;
mod schedule;
mod uptime;

use std::sync::Arc;

use bytes::Bytes;

pub(crate) use self::alerts::AlertRule;
use self::alerts::Alerts;
use self::saved::{Name, Saved};
pub(crate) use self::saved::{TIMING, feed_of, prefix_of, timers_of};
use self::schedule::Appointment;
pub(crate) use self::schedule::Schedule;
pub(crate) use self::uptime::{UPTIME, Uptime};
use super::bag::{Bag, TABLE_FACTOR};
use super::change::{Change, Rows};
use crate::memory::{Class, Reservation};
use crate::{Error, Result};

/// Timers are stored as they start, so room is made first: this much for each byte of a row that may start one.
const BYTES_A_ROWS_BYTE: usize = 6;

/// The timing that one view of a named subscription runs under. Times are in microseconds.
pub(crate) struct Rule {
    pub feed: u64,
    /// The subscription's, by which it is reminded.
    pub name: Arc<str>,
    /// The feed's columns. Those of the view begin with them.
    pub variables: Arc<[String]>,
    pub alert: Option<AlertRule>,
    /// The least time between two notifications.
    pub min_interval: i64,
    /// Stands for the query, the key and the owner's rights. What has been saved under another basis is void.
    pub basis: String,
    pub schedule: Arc<Schedule>,
}

/// The timing of one feed. It outlasts the views that fill the feed.
pub(crate) struct Timing {
    saved: Saved,
    running: Option<Running>,
    room: Reservation,
}

struct Running {
    rule: Arc<Rule>,
    alerts: Option<Alerts>,
    /// The net change that waits for `quiet_until`, and how many commits it has.
    held: Bag,
    commits: u64,
    quiet_until: i64,
    /// That of the last notification. It never decreases.
    time: i64,
    has_new_basis: bool,
    appointment: Appointment,
}

impl Timing {
    /// With the feed's entries in the metadata store.
    pub(crate) fn new(feed: u64, entries: Vec<(String, Bytes)>) -> Self {
        Self { saved: Saved::new(feed, entries), running: None, room: Reservation::of(Class::Views) }
    }

    /// Whether it has had the first result of the view that has this rule.
    pub(crate) fn runs(&self, rule: &Arc<Rule>) -> bool {
        self.running.as_ref().is_some_and(|running| Arc::ptr_eq(&running.rule, rule))
    }

    /// About how many rows a notification at this time sets moving besides its own, up to `most`.
    pub(crate) fn rows_due(&self, time: i64, most: usize) -> usize {
        let Some(Running { alerts, held, quiet_until, .. }) = &self.running else { return 0 };
        alerts.as_ref().map_or(0, |alerts| alerts.count_due(time, most))
            + usize::from(time >= *quiet_until) * held.len()
    }

    /// How many entries a start has to go through.
    pub(crate) fn rows_saved(&self) -> usize {
        self.saved.len()
    }

    /// The changes to the metadata store since the last call. They must be stored with the entries that were made meanwhile.
    pub(crate) fn take_changes(&mut self) -> Vec<(String, Option<Bytes>)> {
        self.saved.take_changes()
    }

    /// Takes a view's first result, and gives the whole result that the feed is to show. It shows `shown` now, and its last
    /// entry has the time `last`.
    pub(crate) fn start(
        &mut self,
        rule: Option<&Arc<Rule>>,
        whole: &Arc<Change>,
        (shown, last): (&Bag, Option<i64>),
        view_memory: usize,
    ) -> Result<Arc<Change>> {
        if rule.is_some_and(|rule| rule.alert.is_some()) {
            self.room.resize(TABLE_FACTOR * self.saved.bytes() + BYTES_A_ROWS_BYTE * whole.bytes)?;
        }
        let earlier = self.saved.clear();
        self.running = None;
        let Some(rule) = rule else {
            self.room.force(0);
            return Ok(Arc::clone(whole));
        };
        let earlier = Some(earlier).filter(|earlier| earlier.get(Name::Basis) == Some(rule.basis.as_bytes()));
        self.saved.set(Name::Basis, Some(rule.basis.clone().into()));
        let (time, mut result) = (whole.time, Arc::clone(whole));
        let alerts = rule.alert.as_ref().map(|alert| {
            let mut firing = shown.clone();
            firing.rename(&rule.variables);
            earlier.iter().flat_map(Saved::held_rows).for_each(|(row, weight)| firing.add(&row, weight));
            let uptime = &rule.schedule.uptime;
            let alerts = Alerts::new(alert.clone(), uptime, (&firing, earlier.as_ref()), whole, &mut self.saved);
            result = Change::new(Arc::clone(&rule.variables), Rows::of_result(alerts.firing()), 1, time).into();
            alerts
        });
        // Nobody has been told of an alert yet, so the first need not wait.
        let is_silent = alerts.is_some() && last.is_none() && result.len() == 0;
        let running = self.running.insert(Running {
            rule: Arc::clone(rule),
            alerts,
            held: Bag::default(),
            commits: 0,
            quiet_until: if is_silent { time } else { last.unwrap_or(time) + rule.min_interval },
            time,
            has_new_basis: earlier.is_none(),
            appointment: Appointment::new(&rule.schedule, &rule.name),
        });
        // Rows of another query, or that the owner may no longer read, do not wait.
        if let Some(change) = (rule.min_interval > 0).then(|| shown.change_to(&result)).filter(|it| it.len() > 0) {
            if earlier.is_some() && last.is_some() && time < running.quiet_until {
                let mut unchanged = shown.clone();
                unchanged.rename(&rule.variables);
                let mut difference = Bag::default();
                difference.apply(&change, 1);
                difference.rename(&rule.variables);
                running.hold(&difference.to_change(1, time), &mut self.saved);
                result = unchanged.to_change(1, time).into();
            } else {
                running.quiet_until = time + rule.min_interval;
            }
        }
        let bytes = running.settle(true, &mut self.saved, view_memory)?;
        self.room.resize(bytes).map(|()| result)
    }

    /// Takes a view's change or a reminder, and gives the change for the feed, if there is one now.
    pub(crate) fn next(&mut self, change: &Arc<Change>, view_memory: usize) -> Result<Option<Arc<Change>>> {
        let Some(running) = &mut self.running else { return Ok(Some(Arc::clone(change))) };
        if running.alerts.is_some() && change.growth > 0 {
            self.room.resize(running.bytes(&self.saved) + BYTES_A_ROWS_BYTE * change.growth.unsigned_abs())?;
        }
        (running.time, running.has_new_basis) = (running.time.max(change.time), false);
        let mut outcome = Some(Arc::clone(change)).filter(|change| change.len() > 0);
        if let Some(alerts) = &mut running.alerts {
            let rows = Some(alerts.apply(change, running.time, &mut self.saved)).filter(|rows| !rows.is_empty());
            let variables = &running.rule.variables;
            outcome = rows.map(|rows| {
                Change::new(Arc::clone(variables), Rows::from_iter(rows), change.commits.max(1), running.time).into()
            });
        }
        if running.rule.min_interval > 0 {
            if let Some(change) = outcome {
                running.hold(&change, &mut self.saved);
            }
            outcome = running.release(&mut self.saved);
        }
        let bytes = running.settle(change.is_reminder(), &mut self.saved, view_memory)?;
        self.room.resize(bytes).map(|()| outcome)
    }

    /// For a view that has failed. If its first result has not reached the feed, that still has the rows of the old basis.
    pub(crate) fn stop(&mut self, was_starting: bool) {
        if self.running.take().is_some_and(|running| was_starting && running.has_new_basis) {
            self.saved.clear();
        }
        self.room.force(TABLE_FACTOR * self.saved.bytes());
    }
}

impl Running {
    /// Held alerts are saved, since the data may no longer tell of them. Other rows are computed again after a restart.
    fn hold(&mut self, change: &Change, saved: &mut Saved) {
        self.held.apply(change, 1);
        self.commits += change.commits;
        if self.alerts.is_some() {
            change.weighted().for_each(|(row, _)| saved.set_held_row(row, self.held.weight(row)));
        }
    }

    fn release(&mut self, saved: &mut Saved) -> Option<Arc<Change>> {
        if self.time < self.quiet_until || self.held.len() == 0 {
            return None;
        }
        let change = std::mem::take(&mut self.held).to_change(std::mem::take(&mut self.commits), self.time);
        if self.alerts.is_some() {
            change.weighted().for_each(|(row, _)| saved.set_held_row(row, 0));
        }
        self.quiet_until = self.time + self.rule.min_interval;
        Some(change.into())
    }

    /// Follows each notification: asks for the next reminder, and returns [`Self::bytes`].
    fn settle(&mut self, was_reminded: bool, saved: &mut Saved, view_memory: usize) -> Result<usize> {
        let timer = self.alerts.as_ref().and_then(Alerts::due);
        let due = timer.into_iter().chain((self.held.len() > 0).then_some(self.quiet_until)).min();
        self.appointment.set(due, was_reminded);
        if self.alerts.is_some() {
            saved.add_change(self.rule.schedule.uptime.record(self.time, Uptime::OFTEN));
        }
        let bytes = self.bytes(saved);
        if bytes / TABLE_FACTOR > view_memory {
            return Err(Error::OverBudget(format!(
                "the rows that wait for a timer need more than {view_memory} bytes of memory (--max-view-memory)"
            )));
        }
        Ok(bytes)
    }

    fn bytes(&self, saved: &Saved) -> usize {
        TABLE_FACTOR * (self.held.bytes() + self.alerts.as_ref().map_or(0, Alerts::bytes) + saved.bytes())
    }
}
