//! What the process counts as it works. `docs/operations.md` lists the metrics.
//!
//! No label takes a value from a request, so there is a fixed number of series, and none names a graph, a query or a client.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

/// In seconds.
const BUCKETS: [f64; 17] =
    [0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

/// The refusals that operators alert on start at zero, or the first of each would show no increase.
const ALARMING: [(&str, u16); 4] =
    [("too_many_requests", 429), ("internal_error", 500), ("storage_failure", 500), ("store_full", 507)];

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::default);

#[derive(Default)]
pub(crate) struct Metrics {
    pub commits: Counter,
    pub changed_quads: Counter,
    pub notifications: Counter,
    pub notification_delay: Durations,
    pub feed_lag: Durations,
    pub sync: Durations,
    pub journal_bytes: Counter,
    pub checkpoints: Counter,
    pub checkpoint_failures: Counter,
    pub backups: Counter,
    pub view_nanos: Counter,
    pub rejected_messages: Counter,
    pub source_records: Counter,
    pub source_rejected_records: Counter,
    pub source_runs: Counter,
    pub source_run_failures: Counter,
    pub source_pages: Counter,
    pub source_page_failures: Counter,
    pub trainings: Counter,
    pub training_failures: Counter,
    pub alerts_fired: Counter,
    pub alerts_cleared: Counter,
    pub pushed_messages: Counter,
    pub push_failures: Counter,
    pub set_aside_messages: Counter,
    connections: Gauge,
    refusals: Family<Refusal, Counter>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct Refusal {
    reason: &'static str,
    status: u16,
}

pub(crate) struct Durations(Histogram);

impl Default for Durations {
    fn default() -> Self {
        Self(Histogram::new(BUCKETS))
    }
}

impl Durations {
    pub(crate) fn observe(&self, time: Duration) {
        self.0.observe(time.as_secs_f64());
    }

    pub(crate) fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let outcome = work();
        self.observe(started.elapsed());
        outcome
    }
}

/// Counts as an open connection for as long as it lives.
pub(crate) struct OpenConnection(());

impl OpenConnection {
    pub(crate) fn new() -> Self {
        METRICS.connections.inc();
        Self(())
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        METRICS.connections.dec();
    }
}

/// The reply to one scrape.
pub(crate) struct Report(Registry);

impl Report {
    fn add(&mut self, name: &str, help: &str, metric: impl Metric) {
        self.0.register(name, help, metric);
    }

    /// A value that goes up and down.
    pub(crate) fn level(&mut self, name: &str, help: &str, value: f64) {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        self.add(name, help, gauge);
    }

    /// A value that only grows. Its name gets `_total`.
    pub(crate) fn total(&mut self, name: &str, help: &str, value: f64) {
        let counter = Counter::<f64, AtomicU64>::default();
        counter.inc_by(value);
        self.add(name, help, counter);
    }

    /// In Prometheus's text format, version 0.0.4.
    pub(crate) fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &self.0).map(|()| text)
    }
}

impl Metrics {
    pub(crate) fn refused(&self, reason: &'static str, status: u16) {
        self.refusals.get_or_create(&Refusal { reason, status }).inc();
    }

    /// All that has been counted. The caller adds what is only measured on demand.
    pub(crate) fn report(&self) -> Report {
        let mut report = Report(Registry::with_prefix("triplewire"));
        for (name, help, counter) in [
            ("commits", "Updates that changed the data", &self.commits),
            ("changed_quads", "Quads that commits added or removed", &self.changed_quads),
            ("notifications", "Changes handed to connections and feeds", &self.notifications),
            ("journal_written_bytes", "Bytes of batches written to the journal", &self.journal_bytes),
            ("checkpoints", "Checkpoints completed", &self.checkpoints),
            ("checkpoint_failures", "Checkpoints begun and not completed", &self.checkpoint_failures),
            ("backups", "Backups sent to their end", &self.backups),
            ("rdfc_rejected_messages", "RDF-Connect messages rejected for their content", &self.rejected_messages),
            ("source_records", "Records that sources have committed", &self.source_records),
            (
                "source_rejected_records",
                "Records from MQTT or a URL that were set aside",
                &self.source_rejected_records,
            ),
            ("source_runs", "Runs of sources, scheduled or on demand", &self.source_runs),
            ("source_run_failures", "Those runs that failed", &self.source_run_failures),
            ("source_pages", "Pages that crawls have visited", &self.source_pages),
            ("source_page_failures", "Those pages that failed", &self.source_page_failures),
            ("trainings", "Trainings of models that have run to their end", &self.trainings),
            ("training_failures", "Those trainings that failed", &self.training_failures),
            ("alerts_fired", "Alerts that have fired", &self.alerts_fired),
            ("alerts_cleared", "Alerts that have cleared", &self.alerts_cleared),
            ("push_messages", "Messages that a push's reader has taken", &self.pushed_messages),
            ("push_failures", "Attempts to push a message that failed", &self.push_failures),
            ("push_set_aside", "Messages that a push's reader has rejected for good", &self.set_aside_messages),
        ] {
            report.add(name, help, counter.clone());
        }
        for (name, help, durations) in [
            ("sync_seconds", "Writing and syncing one batch of commits", &self.sync),
            ("notification_delay_seconds", "From an update until connections have its news", &self.notification_delay),
            ("feed_lag_seconds", "From an update until feeds show its entries", &self.feed_lag),
        ] {
            report.add(name, help, durations.0.clone());
        }
        ALARMING
            .into_iter()
            .for_each(|(reason, status)| drop(self.refusals.get_or_create(&Refusal { reason, status })));
        report.add("refusals", "Errors sent to clients, over any protocol", self.refusals.clone());
        report.add("connections", "Open HTTP and WebSocket connections", self.connections.clone());
        report.total("view_seconds", "Time spent keeping views current", self.view_nanos.get() as f64 / 1e9);
        report
    }
}
