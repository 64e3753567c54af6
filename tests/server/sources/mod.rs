//! Sources: records by HTTP, by file and from MQTT, and runs on a schedule.

pub mod mqtt;
mod posting;
mod rights;
mod runs;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::harness::{Broker, Expect};

pub const LATEST: &str = "SELECT ?s ?t { ?s <urn:temp> ?t }";

/// A source that keeps each device's latest `temp`, with the members of `more` too.
pub fn latest(more: Value) -> Value {
    let update = "DELETE WHERE { ?s <urn:temp> ?old } ; INSERT DATA { ?s <urn:temp> ?temp }";
    let mut source = json!({ "update": update, "fields": { "s": { "iri": "urn:device:{dev}" } } });
    source.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    source
}

pub fn define(broker: &Broker, name: &str, source: &Value) -> RequestBuilder {
    broker.put(&format!("/sources/{name}"), "application/json", source.to_string())
}

/// The content decides how it is read.
pub fn post(broker: &Broker, name: &str, body: impl AsRef<[u8]>) -> RequestBuilder {
    broker.post(&format!("/sources/{name}/records"), "text/plain", body)
}

pub fn run(broker: &Broker, name: &str) -> RequestBuilder {
    broker.request(Method::POST, &format!("/sources/{name}/run"))
}

#[track_caller]
pub fn status(broker: &Broker, name: &str) -> Value {
    broker.get(&format!("/sources/{name}")).expect(200).json()
}

#[track_caller]
pub fn count(broker: &Broker, pattern: &str) -> usize {
    let rows = broker.select(&format!("SELECT (COUNT(*) AS ?n) {{ {pattern} }}"));
    rows[0].trim_start_matches("n=").trim_end_matches("^^integer").parse().unwrap()
}
