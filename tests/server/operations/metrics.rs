//! `/metrics` follows what happens. `conformance/clients/test_prometheus.py` checks its syntax.

use serde_json::json;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::Message;

use super::{LOOPBACK, checkpoint, metric};
use crate::harness::{Broker, Expect, eventually};
use crate::named::{VALUES, define, insert};
use crate::subscriber::{Socket, Subscriber};

#[track_caller]
fn assert_metrics(broker: &Broker, expected: &[(&str, u32)]) {
    for &(series, value) in expected {
        assert_eq!(metric(broker, series), f64::from(value), "{series}");
    }
}

#[test]
fn commits_notifications_and_their_times_are_counted() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    let mut subscribers = [VALUES, VALUES].map(|query| Subscriber::new(&broker, query));
    define(&broker, "v", &json!({ "sparql": "SELECT DISTINCT ?v { ?s <urn:p> ?v }" })).expect(201);
    let syncs = metric(&broker, "sync_seconds_count");
    for value in ["a", "b", "c"] {
        insert(&broker, value);
        subscribers.iter_mut().for_each(|it| it.expect(&[&format!("v={value}")], &[]));
    }
    insert(&broker, "c");
    assert_metrics(
        &broker,
        &[
            ("commits_total", 3),
            ("changed_quads_total", 3),
            ("notifications_total", 9),
            ("notification_delay_seconds_count", 3),
            ("feed_lag_seconds_count", 3),
            ("quads", 3),
            ("subscriptions", 3),
            ("views", 2),
            ("feeds", 1),
            ("healthy", 1),
            ("waiting_updates", 0),
            ("checkpoints_total", 0),
        ],
    );
    assert_eq!(metric(&broker, "sync_seconds_count"), syncs + 3.0);
    for series in ["sync_seconds_sum", "notification_delay_seconds_sum", "feed_lag_seconds_sum", "view_seconds_total"] {
        assert!((1e-6..60.0).contains(&metric(&broker, series)), "{series}");
    }
    assert!(metric(&broker, "view_rows") >= 3.0 && metric(&broker, "resident_memory_bytes") > 1e6);

    let connections = metric(&broker, "connections");
    drop(subscribers);
    eventually(|| metric(&broker, "subscriptions") == 1.0 && metric(&broker, "connections") == connections - 2.0);
    checkpoint(&broker);
    assert_metrics(&broker, &[("checkpoints_total", 1), ("checkpoint_failures_total", 0)]);
}

#[test]
fn a_request_that_succeeds_counts_no_refusal() {
    let broker = Broker::in_memory(&[]);
    broker.put("/store?default", "text/turtle", "<urn:s> <urn:p> 1 .").expect(201);
    for path in ["/subscriptions", "/store", "/metrics"] {
        broker.get(path).expect(200);
    }
    let metrics = broker.get("/metrics").expect(200).body;
    let mut refusals = metrics.lines().filter(|line| line.starts_with("triplewire_refusals_total")).peekable();
    assert!(refusals.peek().is_some() && refusals.all(|line| line.ends_with(" 0")), "{metrics}");
}

#[test]
fn failures_are_counted_by_their_kind_and_name_nothing() {
    let broker = Broker::in_memory(&LOOPBACK);
    broker.query_request("SELECT private").expect(400);
    Socket::open(&broker).exchange(&json!({ "subscribe": { "sparql": "SELECT private" } }));
    (0..3).for_each(|number| _ = broker.get(&format!("/private{number}")).expect(404));
    assert_metrics(
        &broker,
        &[
            (r#"refusals_total{reason="syntax_error",status="400"}"#, 2),
            (r#"refusals_total{reason="not_found",status="404"}"#, 3),
            (r#"refusals_total{reason="storage_failure",status="500"}"#, 0),
        ],
    );
    let mut ingest = Socket::open_at(&broker.addresses[0], "/ingest");
    ingest.0.send(Message::text("private")).unwrap();
    assert_eq!(ingest.receive()["rejected"], 1);
    assert_metrics(&broker, &[("rdfc_rejected_messages_total", 1)]);

    insert(&broker, "first");
    define(&broker, "private", &json!({ "push": broker.url("/private") })).expect(201);
    let mirror = json!({ "stream": broker.url("/private"), "graph": "urn:private" });
    broker.put("/mirrors/private", "application/json", mirror.to_string()).expect(201);
    insert(&broker, "private");
    eventually(|| metric(&broker, "failing_pushes") == 1.0 && metric(&broker, "failing_mirrors") == 1.0);
    assert_metrics(&broker, &[("push_backlog", 2)]);
    assert!(!broker.get("/metrics").expect(200).body.contains("private"));
}
