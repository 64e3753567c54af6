//! What the console needs of the broker. The tests in `console/` drive the page itself.

use std::time::{Duration, Instant};

use reqwest::blocking::RequestBuilder;

use crate::harness::{Broker, Expect, eventually};
use crate::subscriber::Subscriber;

#[test]
fn only_a_browser_gets_the_console() {
    let broker = Broker::in_memory(&[]);
    for accept in ["*/*", "text/*", "text/html;q=0, */*"] {
        let reply = broker.get("/").header("accept", accept).expect(200);
        assert!(reply.header("content-type").starts_with("text/plain") && reply.body.contains("/subscribe"));
    }
    let browse =
        |encodings| broker.get("/").header("accept", "text/html,*/*;q=0.8").header("accept-encoding", encodings);
    let page = browse("gzip;q=0").expect(200);
    assert!(page.body.starts_with("<!doctype html>") && page.body.contains("Permission is hereby granted"));
    assert!(page.header("content-security-policy").starts_with("default-src 'none'; script-src 'sha256-"));
    assert_eq!(page.header("vary"), "accept, accept-encoding");
    let gzipped = browse("br, gzip").send().unwrap();
    assert_eq!(gzipped.headers()["content-encoding"], "gzip");
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(gzipped)).unwrap(), page.body);
}

#[test]
fn a_reply_counts_what_its_request_changed() {
    let broker = Broker::in_memory(&[]);
    let counts = |request: RequestBuilder, status| {
        let reply = request.expect(status);
        format!("+{} -{}", reply.header("quads-added"), reply.header("quads-removed"))
    };
    let update = |text: &str| broker.post("/update", "application/sparql-update", text);
    let first = || update("INSERT DATA { <urn:s> <urn:p> 1, 2 }").header("idempotency-key", "first");
    assert_eq!([counts(first(), 200), counts(first(), 200)], ["+2 -0", "+2 -0"]);
    assert_eq!(
        counts(update("DELETE DATA { <urn:s> <urn:p> 1, 3 } ; INSERT DATA { <urn:s> <urn:p> 1 }"), 200),
        "+0 -0"
    );
    assert_eq!(counts(broker.put("/store?default", "text/turtle", "<urn:s> <urn:p> 2, 3, 4 ."), 204), "+2 -1");
    assert_eq!(counts(broker.post("/store?graph=urn:g", "text/turtle", "<urn:s> <urn:p> 2 ."), 201), "+1 -0");
}

fn lag(broker: &Broker, id: &str) -> Option<Duration> {
    broker.get(&format!("/subscriptions/{id}")).expect(200).json()["lagSeconds"].as_f64().map(Duration::from_secs_f64)
}

#[test]
fn lag_is_the_time_from_a_commit_to_its_delivery() {
    let (broker, query) = (Broker::in_memory(&[]), "SELECT ?o { ?s ?p ?o }");
    broker.put("/subscriptions/all", "application/sparql-query", query).expect(201);
    let mut subscriber = Subscriber::new(&broker, query);
    assert_eq!([lag(&broker, "all"), lag(&broker, subscriber.id())], [None, None]);
    let started = Instant::now();
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }");
    subscriber.next();
    let taken = started.elapsed();
    for id in ["all", subscriber.id()] {
        assert!(lag(&broker, id).is_some_and(|lag| !lag.is_zero() && lag <= taken), "{id}");
    }
}

#[test]
fn lag_grows_while_a_subscriber_does_not_read() {
    let broker = Broker::in_memory(&[]);
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:text> '{}' }}", "x".repeat(1 << 20)));
    let subscriber = Subscriber::new(&broker, "SELECT * { ?s <urn:text> ?text ; <urn:turn> ?turn }");
    // Each change is a megabyte, so the socket's buffers soon fill.
    let mut turns = 0..;
    eventually(|| {
        broker.update(&format!("INSERT DATA {{ <urn:s> <urn:turn> {} }}", turns.next().unwrap()));
        let before = lag(&broker, subscriber.id());
        let pause = Duration::from_millis(50);
        std::thread::sleep(pause);
        before.is_some_and(|before| lag(&broker, subscriber.id()) >= Some(before + pause))
    });
}
