//! The alerts of one subscription: for each key, whether it fires, and since when the query has said otherwise.
//!
//! Invariant, between two calls: a key has `since` exactly if it is in the query's result and not firing, or firing and not in
//! the result. It then has a timer too, unless it waits for `until`.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::saved::Saved;
use super::uptime::Uptime;
use crate::broker::bag::{Bag, by_spelling};
use crate::broker::change::Change;
use crate::engine::row_bytes;
use crate::metrics::METRICS;
use crate::rdf::{Term, Tuple};
use crate::weights::net;
use crate::work::{self, Size};

/// About what a key takes besides its terms, with its timer and its smallest table of rows.
const KEY_BYTES: usize = 200;

/// Times are in microseconds.
#[derive(Clone)]
pub(crate) struct AlertRule {
    /// The key's columns.
    pub key: Box<[usize]>,
    pub fire_after: i64,
    pub clear_after: i64,
    /// With `until`, the view's last column, which is bound in the rows of that query.
    pub until: Option<usize>,
    /// For a query that reads the clock: how far it looks back, and a share in [`Uptime::watchers`].
    pub window: Option<(i64, Arc<()>)>,
}

#[derive(Default)]
struct Alert {
    /// The query's rows with this key, and their copies.
    rows: HashMap<Tuple, i64>,
    rows_in_until: i64,
    /// The row with which it fired.
    fired: Option<Tuple>,
    since: Option<i64>,
    timer: Option<(i64, u64)>,
}

pub(super) struct Alerts {
    rule: AlertRule,
    by_key: HashMap<Tuple, Alert>,
    /// By when they are due, and then in the order in which they were set.
    timers: BTreeMap<(i64, u64), Tuple>,
    timers_set: u64,
    /// What a saved time lacks of the time of day: see [`Uptime`].
    downtime: i64,
    /// No timer starts before this, since the query still looks back on a time when the broker was down.
    blind_until: i64,
    bytes: usize,
    /// The rows that have fired or cleared during this call.
    changes: Vec<(Tuple, i64)>,
}

impl Drop for Alerts {
    fn drop(&mut self) {
        let size = Size::bytes(self.bytes);
        work::free(size, (std::mem::take(&mut self.by_key), std::mem::take(&mut self.timers)));
    }
}

impl Alerts {
    /// Goes on from the alerts that were `firing`. Without what was saved `earlier`, their rows may be of another query, so
    /// only those whose key is in the view's `whole` result go on, with a row of that.
    pub(super) fn new(
        rule: AlertRule,
        uptime: &Uptime,
        (firing, earlier): (&Bag, Option<&Saved>),
        whole: &Change,
        saved: &mut Saved,
    ) -> Self {
        let window = rule.window.as_ref().filter(|_| earlier.is_some());
        let mut alerts = Self {
            blind_until: window.map_or(0, |(window, _)| uptime.blind_until(*window)),
            rule,
            by_key: HashMap::default(),
            timers: BTreeMap::new(),
            timers_set: 0,
            downtime: uptime.downtime,
            bytes: 0,
            changes: Vec::new(),
        };
        whole.added.iter().for_each(|row| drop(alerts.count(row, 1)));
        for (row, _) in firing.rows().filter(|&(_, copies)| copies > 0) {
            let (_, alert) = alerts.entry(row);
            if alert.fired.is_none() {
                alert.fired = if earlier.is_some() { Some(row.clone()) } else { alert.least_row() };
            }
        }
        for key in alerts.by_key.keys().cloned().collect::<Vec<_>>() {
            let since = earlier.and_then(|earlier| earlier.timer(&key)).map(|since| since + alerts.downtime);
            alerts.review(&key, [since.unwrap_or(whole.time.max(alerts.blind_until)), whole.time], saved);
        }
        alerts.changes = Vec::new();
        alerts
    }

    pub(super) fn firing(&self) -> Vec<Tuple> {
        self.by_key.values().filter_map(|alert| alert.fired.clone()).collect()
    }

    pub(super) fn due(&self) -> Option<i64> {
        self.timers.first_key_value().map(|(&(due, _), _)| due)
    }

    pub(super) fn count_due(&self, time: i64, most: usize) -> usize {
        self.timers.keys().take_while(|&&(due, _)| due <= time).take(most).count()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Lets the time come, and then applies the view's change. Gives the net change of the alerts that fire.
    pub(super) fn apply(&mut self, change: &Change, time: i64, saved: &mut Saved) -> Vec<(Tuple, i64)> {
        let times = [time.max(self.blind_until), time];
        while let Some(timer) = self.timers.first_entry().filter(|timer| timer.key().0 <= time) {
            let key = timer.remove();
            self.review(&key, times, saved);
        }
        // All rows first, since a row that is replaced leaves its key in the result.
        let mut keys: Vec<_> = change.weighted().map(|(row, weight)| self.count(row, weight)).collect();
        keys.dedup();
        keys.iter().for_each(|key| self.review(key, times, saved));
        net(std::mem::take(&mut self.changes))
    }

    fn entry(&mut self, row: &[Option<Term>]) -> (Tuple, &mut Alert) {
        let key: Tuple = self.rule.key.iter().map(|&column| row[column].clone()).collect();
        let alert = self.by_key.entry(key.clone()).or_insert_with(|| {
            self.bytes += KEY_BYTES + row_bytes(&key);
            Alert::default()
        });
        (key, alert)
    }

    /// Takes in one of the view's rows, and returns its key.
    fn count(&mut self, row: &[Option<Term>], weight: i64) -> Tuple {
        let width = self.rule.until.unwrap_or(row.len());
        let (key, alert) = self.entry(row);
        if row.get(width).is_some_and(Option::is_some) {
            alert.rows_in_until += weight;
            return key;
        }
        let (row, before) = (&row[..width], alert.rows.len());
        match alert.rows.get_mut(row) {
            Some(copies) if *copies + weight == 0 => drop(alert.rows.remove(row)),
            Some(copies) => *copies += weight,
            None => drop(alert.rows.insert(row.into(), weight)),
        }
        let growth = alert.rows.len().cast_signed() - before.cast_signed();
        self.bytes = self.bytes.saturating_add_signed(growth * row_bytes(row).cast_signed());
        key
    }

    /// Restores the invariant for one key, and fires or clears it if its time has come. A new timer counts from `start`.
    fn review(&mut self, key: &Tuple, [start, now]: [i64; 2], saved: &mut Saved) {
        let Some(alert) = self.by_key.get_mut(key) else { return };
        let is_firing = alert.fired.is_some();
        let mut since = (alert.rows.is_empty() == is_firing).then(|| alert.since.unwrap_or(start));
        let waits_for_until = is_firing && self.rule.until.is_some() && alert.rows_in_until == 0;
        let wait = if is_firing { self.rule.clear_after } else { self.rule.fire_after };
        let mut due = since.filter(|_| !waits_for_until).map(|since| since + wait);
        if due.is_some_and(|due| due <= now) {
            self.changes.extend(alert.fired.take().map(|row| (row, -1)));
            alert.fired = alert.least_row();
            self.changes.extend(alert.fired.clone().map(|row| (row, 1)));
            if is_firing { &METRICS.alerts_cleared } else { &METRICS.alerts_fired }.inc();
            (since, due) = (None, None);
        }
        if std::mem::replace(&mut alert.since, since) != since {
            saved.set_timer(key, since.map(|since| since - self.downtime));
        }
        if alert.timer.map(|(due, _)| due) != due {
            self.timers_set += 1;
            if let Some(old) = std::mem::replace(&mut alert.timer, due.map(|due| (due, self.timers_set))) {
                self.timers.remove(&old);
            }
            self.timers.extend(alert.timer.map(|timer| (timer, key.clone())));
        }
        if alert.rows.is_empty() && alert.rows_in_until == 0 && alert.fired.is_none() {
            self.by_key.remove(key);
            self.bytes -= KEY_BYTES + row_bytes(key);
        }
    }
}

impl Alert {
    /// The choice depends on the rows alone, so that it is the same on every node.
    fn least_row(&self) -> Option<Tuple> {
        self.rows.keys().min_by(|left, right| by_spelling(left, right)).cloned()
    }
}
