//! How a source is doing: what outlives a restart, and what does not.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::crawl::{CrawlProgress, Report};
use crate::Error;
use crate::metrics::METRICS;
use crate::schedule::{now, timestamp};

/// How many runs and rejected records are kept, and how many characters of each text.
const KEPT: usize = 10;
const LONGEST_TEXT: usize = 1000;

/// The states. A source that is neither connected nor running is ready for posts and runs.
pub(super) const READY: &str = "ready";
pub(super) const RUNNING: &str = "running";
pub(crate) const CONNECTING: &str = "connecting";
pub(super) const CONNECTED: &str = "connected";
pub(super) const RETRYING: &str = "retrying";
pub(super) const FAILED: &str = "failed";
pub(super) const PAUSED: &str = "paused";

pub(super) struct Status {
    pub state: &'static str,
    pub error: Option<String>,
    /// Records from MQTT or the URL that were committed since the task started.
    pub accepted: u64,
    /// The report of the crawl that is under way.
    pub crawling: Option<Report>,
    pub progress: Progress,
    /// Whether the progress has changed since it was last stored.
    pub is_unstored: bool,
}

/// The source's entry in the metadata store that only its task changes.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Progress {
    /// That of the source that it belongs to.
    pub id: u64,
    /// When the next run is due, in milliseconds since 1970, and the schedule and zone by which it is.
    pub due: Option<i64>,
    pub schedule: [Option<String>; 2],
    /// The newest first.
    pub runs: VecDeque<Run>,
    /// The filters that the MQTT session may have, and whether it is known to have them all.
    pub filters: Vec<String>,
    pub is_subscribed: bool,
    pub rejected: u64,
    pub last_rejected: VecDeque<Rejected>,
    pub crawl: CrawlProgress,
    /// Whether the graph of its `url` came from a web page.
    pub is_from_page: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Run {
    pub at: String,
    pub seconds: f64,
    pub records: usize,
    pub rejected: u64,
    /// `None` after a failure, or if the owner may not know.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crawl: Option<Report>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Rejected {
    at: String,
    topic: Option<String>,
    record: String,
    error: String,
}

fn keep<T>(newest: T, list: &mut VecDeque<T>) {
    list.push_front(newest);
    list.truncate(KEPT);
}

pub(super) fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}

impl Status {
    pub(super) fn enter(&mut self, state: &'static str, error: Option<&Error>) {
        (self.state, self.error) = (state, error.map(Error::to_string));
    }

    pub(super) fn accept(&mut self, count: usize) {
        self.accepted += count as u64;
        METRICS.source_records.inc_by(count as u64);
    }

    pub(super) fn reject(&mut self, topic: Option<&str>, record: &[u8], error: &Error) {
        let record = shortened(&String::from_utf8_lossy(&record[..record.len().min(4 * LONGEST_TEXT)]));
        let (topic, error) = (topic.map(shortened), shortened(&error.to_string()));
        keep(Rejected { at: timestamp(now()), topic, record, error }, &mut self.progress.last_rejected);
        (self.progress.rejected, self.is_unstored) = (self.progress.rejected + 1, true);
        METRICS.source_rejected_records.inc();
    }

    pub(super) fn finish(&mut self, run: Run) {
        METRICS.source_runs.inc();
        METRICS.source_run_failures.inc_by(run.error.is_some().into());
        self.progress.runs.iter_mut().filter_map(|it| it.crawl.as_mut()).for_each(Report::shorten);
        keep(Run { error: run.error.as_deref().map(shortened), ..run }, &mut self.progress.runs);
        self.is_unstored = true;
    }
}
