//! RDF-Connect's channels, against mocks on loopback. The real orchestrator and runners are in `conformance/rdfc`.

mod ingest;
mod orchestrator;
pub mod push;
mod runner;
mod stock;
mod subscribe;

use serde_json::Value;

use crate::harness::{Broker, Expect};

const RUNNER: [&str; 2] = ["--rdfc-listen", "127.0.0.1:0"];
const TRIPLES: &str = "CONSTRUCT WHERE { ?s <urn:p> ?o }";

fn put(broker: &Broker, name: &str, definition: &Value) -> reqwest::blocking::RequestBuilder {
    broker.put(&format!("/subscriptions/{name}"), "application/json", definition.to_string())
}

/// Makes `<urn:s> <urn:p> "value"` the only triple of the default graph.
fn set(broker: &Broker, value: impl std::fmt::Display) {
    broker.update(&format!("CLEAR DEFAULT; INSERT DATA {{ <urn:s> <urn:p> \"{value}\" }}"));
}

fn triple(value: impl std::fmt::Display) -> String {
    format!("<urn:s> <urn:p> \"{value}\" .\n")
}

/// The whole store, sorted, with `_:` for every blank node.
fn quads(broker: &Broker) -> Vec<String> {
    let all = broker.get("/store").header("accept", "application/n-quads").expect(200).body;
    let all = regex::Regex::new(r"_:\w+").unwrap().replace_all(&all, "_:").replace("urn:", "");
    let mut lines: Vec<_> = all.lines().map(|line| line.trim_end_matches(" .").to_owned()).collect();
    lines.sort();
    lines
}

/// A SEPA notification in brief, such as `3 +o=b -o=a` or `0 reset +o=a`.
fn brief(message: &str) -> String {
    let notification = &serde_json::from_str::<Value>(message).unwrap()["notification"];
    let mut brief = notification["sequence"].to_string() + if notification["reset"] == true { " reset" } else { "" };
    for (sign, side) in [('+', "addedResults"), ('-', "removedResults")] {
        brief.extend(crate::harness::rows(&notification[side]).iter().map(|row| format!(" {sign}{row}")));
    }
    brief
}
