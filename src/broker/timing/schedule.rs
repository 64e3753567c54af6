//! When each named subscription next has to be reminded of the time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Uptime;

/// The timers of one writer's subscriptions.
pub(crate) struct Schedule {
    pub uptime: Uptime,
    /// Told when the first reminder has become an earlier one.
    pub advanced: Notify,
    /// Names, by when they are due and by the number of their appointment.
    reminders: Mutex<BTreeMap<(i64, u64), Arc<str>>>,
    appointments: AtomicU64,
}

impl Schedule {
    pub(crate) fn new(uptime: Uptime) -> Self {
        Self { uptime, advanced: Notify::new(), reminders: Mutex::default(), appointments: 0.into() }
    }

    pub(crate) fn next_due(&self) -> Option<i64> {
        self.reminders.lock().first_key_value().map(|(&(due, _), _)| due)
    }

    /// Takes the name of a subscription whose time has come.
    pub(crate) fn pop_due(&self, now: i64) -> Option<Arc<str>> {
        self.reminders.lock().first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}

/// One subscription's place in the schedule. Dropping it gives that up.
pub(super) struct Appointment {
    schedule: Arc<Schedule>,
    name: Arc<str>,
    number: u64,
    due: Option<i64>,
}

impl Appointment {
    pub(super) fn new(schedule: &Arc<Schedule>, name: &Arc<str>) -> Self {
        let number = schedule.appointments.fetch_add(1, Relaxed);
        Self { schedule: Arc::clone(schedule), name: Arc::clone(name), number, due: None }
    }

    /// A reminder uses the place up, even if it has an earlier time because the view is behind.
    pub(super) fn set(&mut self, due: Option<i64>, was_reminded: bool) {
        if due == self.due && !was_reminded {
            return;
        }
        let mut reminders = self.schedule.reminders.lock();
        if let Some(old) = std::mem::replace(&mut self.due, due) {
            reminders.remove(&(old, self.number));
        }
        let Some(due) = due else { return };
        if reminders.first_key_value().is_none_or(|(&(first, _), _)| due < first) {
            self.schedule.advanced.notify_one();
        }
        reminders.insert((due, self.number), Arc::clone(&self.name));
    }
}

impl Drop for Appointment {
    fn drop(&mut self) {
        self.set(None, false);
    }
}
