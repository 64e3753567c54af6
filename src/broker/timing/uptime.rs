//! A clock that stands still while there is no leader, since nothing could have been reported then.
//!
//! It is the time of day less all downtime so far. Timers are saved by it, so a restart rewrites none of their times. A
//! record says how far it has come, and all time after the last record counts as downtime: a timer may end late, never early.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The key of the record in the metadata store.
pub(crate) const UPTIME: &str = "uptime";

#[derive(Serialize, Deserialize)]
struct Record {
    time: i64,
    downtime: i64,
}

/// All in microseconds.
pub(crate) struct Uptime {
    /// All that there has been.
    pub(super) downtime: i64,
    /// That just before `started`.
    last_downtime: i64,
    started: i64,
    recorded: AtomicI64,
    /// Shared by each alert whose query reads the clock, since those need records even while no timer runs.
    pub watchers: Arc<()>,
}

impl Uptime {
    /// Between two records while timers run.
    pub(crate) const OFTEN: i64 = 500_000;
    /// Between two records for [`Self::watchers`] alone.
    pub(crate) const SELDOM: i64 = 5_000_000;

    pub(crate) fn new(record: Option<&[u8]>, now: i64) -> Self {
        let record = record.and_then(|json| serde_json::from_slice(json).ok());
        let Record { time, downtime } = record.unwrap_or(Record { time: now, downtime: 0 });
        let (last_downtime, watchers) = ((now - time).max(0), Arc::default());
        Self { downtime: downtime + last_downtime, last_downtime, started: now, recorded: 0.into(), watchers }
    }

    /// Until when a query that looks back this far is not trusted. A short downtime hides only a short time.
    pub(super) fn blind_until(&self, window: i64) -> i64 {
        self.started + window.min(self.last_downtime)
    }

    /// An entry for the metadata store, unless one was made less than `interval` ago.
    pub(crate) fn record(&self, time: i64, interval: i64) -> Option<(String, Option<Bytes>)> {
        self.recorded.fetch_update(Relaxed, Relaxed, |last| (time - last >= interval).then_some(time)).ok()?;
        Some((UPTIME.into(), Some(crate::json::encode(&Record { time, downtime: self.downtime }).ok()?)))
    }
}
