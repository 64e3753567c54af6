//! When to write a checkpoint.
//!
//! Waiting until the journal is as large as the last checkpoint keeps the cost per update flat, however large the store.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::metrics::METRICS;
use crate::{Error, Result};

const DEFAULT_FLOOR: u64 = 32 << 20;
/// Checkpoints that only free disk take no more than one part in this many of the time.
const REST_SHARE: u32 = 20;
const LEAST_REST: Duration = Duration::from_secs(3);
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

pub(super) struct Schedule(Mutex<State>);

struct State {
    floor: u64,
    checkpoint_size: u64,
    /// Bytes of segments that no checkpoint includes.
    journal_size: u64,
    writing: bool,
    retry_at: Instant,
    /// From when a checkpoint may be written only to free disk.
    rested_at: Instant,
    back_off: Duration,
}

impl Schedule {
    pub(super) fn new(checkpoint_size: u64, journal_size: u64) -> Self {
        Self(Mutex::new(State {
            floor: DEFAULT_FLOOR,
            checkpoint_size,
            journal_size,
            writing: false,
            retry_at: Instant::now(),
            rested_at: Instant::now(),
            back_off: FIRST_BACK_OFF,
        }))
    }

    #[cfg(test)]
    pub(super) fn set_floor(&self, bytes: u64) {
        self.0.lock().floor = bytes;
    }

    pub(super) fn appended(&self, bytes: u64) {
        self.0.lock().journal_size += bytes;
    }

    pub(super) fn is_due(&self, garbage: bool) -> bool {
        let state = self.0.lock();
        !state.writing
            && (state.journal_size > state.floor.max(state.checkpoint_size)
                || garbage && Instant::now() >= state.rested_at)
            && Instant::now() >= state.retry_at
    }

    pub(super) fn begin(self: &Arc<Self>) -> Result<Attempt> {
        let mut state = self.0.lock();
        if state.writing {
            return Err(Error::Storage("a checkpoint is being written already".into()));
        }
        state.writing = true;
        Ok(Attempt { schedule: Arc::clone(self), covers: state.journal_size, size: None, begun: Instant::now() })
    }
}

/// The right to write a checkpoint. Dropping it without success delays the next.
pub(super) struct Attempt {
    schedule: Arc<Schedule>,
    covers: u64,
    size: Option<u64>,
    begun: Instant,
}

impl Attempt {
    pub(super) fn succeeded(&mut self, size: u64) {
        self.size = Some(size);
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let mut state = self.schedule.0.lock();
        state.writing = false;
        if let Some(size) = self.size {
            METRICS.checkpoints.inc();
            state.checkpoint_size = size;
            state.journal_size -= self.covers;
            state.retry_at = Instant::now();
            state.rested_at = Instant::now() + LEAST_REST.max(self.begun.elapsed() * REST_SHARE);
            state.back_off = FIRST_BACK_OFF;
        } else {
            METRICS.checkpoint_failures.inc();
            state.retry_at = Instant::now() + state.back_off;
            state.back_off = LONGEST_BACK_OFF.min(state.back_off * 2);
        }
    }
}
