//! Graphs that follow event streams.

pub mod brokers;
mod crashes;
mod managing;
pub mod others;
mod version_1;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Broker, Expect, PATIENCE};

pub const LOOPBACK: [&str; 2] = ["--allow-outbound", "127.0.0.1"];
pub const COPY: &str = "SELECT ?s ?p ?o { GRAPH <urn:copy> { ?s ?p ?o } }";

/// The definition of a mirror into `urn:copy`, with the members of `more` too.
fn definition(stream: &str, more: &Value) -> String {
    let mut definition = json!({ "stream": stream, "graph": "urn:copy", "pollSeconds": 0.05 });
    definition.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    definition.to_string()
}

#[track_caller]
pub fn follow(mirror: &Broker, stream: &str, more: &Value) {
    mirror.put("/mirrors/m", "application/json", definition(stream, more)).expect(201);
}

fn status(mirror: &Broker) -> Value {
    mirror.get("/mirrors/m").expect(200).json()
}

/// The first status for which `holds` is true.
#[track_caller]
pub fn wait_for(mirror: &Broker, holds: impl Fn(&Value) -> bool) -> Value {
    let started = Instant::now();
    loop {
        let status = status(mirror);
        if holds(&status) {
            return status;
        }
        assert!(started.elapsed() < PATIENCE, "{status}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The status after a round that began after this call.
#[track_caller]
pub fn caught_up(mirror: &Broker) -> Value {
    (0..2).fold(status(mirror), |last, _| wait_for(mirror, |now| now["caughtUpAt"] != last["caughtUpAt"]))
}

#[track_caller]
fn assert_fails(mirror: &Broker, state: &str, cause: &str) {
    let status = wait_for(mirror, |status| status["error"].is_string());
    assert!(status["state"] == state && status["error"].as_str().unwrap().contains(cause), "{cause}: {status}");
}
