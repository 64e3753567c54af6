//! Several brokers on real NATS servers.
#![cfg(unix)]

mod alerts;
mod apply;
mod checkpoints;
mod credentials;
mod duties;
mod faults;
mod large_feeds;
mod models;
mod nats;
mod ordered;
mod rules;
mod search;
mod shapes;
mod sharing;
mod socket_updates;
mod sources;
mod streams;
mod triple_terms;
mod upgrade;

use serde_json::Value;

use self::nats::Nats;
use crate::harness::{Broker, Expect, eventually};
use crate::ldes::reader::Page;

const EVERY_QUAD: &str = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }";
/// The nodes of a cluster mint the same IRIs.
const PUBLIC_URL: [&str; 2] = ["--public-url", "http://broker.example"];

fn node(nats: &Nats, arguments: &[&str]) -> Broker {
    Broker::in_memory(&[&["--nats", &nats.address(0)], &PUBLIC_URL[..], arguments].concat())
}

fn node_in(folder: &std::path::Path, nats: &Nats, arguments: &[&str]) -> Broker {
    Broker::on_disk(folder, &[&["--nats", &nats.address(0)], &PUBLIC_URL[..], arguments].concat())
}

fn standing(node: &Broker) -> Value {
    node.get("/health").expect(200).json()["cluster"].take()
}

fn is_writer(node: &Broker) -> bool {
    standing(node)["role"] == "writer"
}

/// Waits until the node has claimed the log.
fn writing(node: Broker) -> Broker {
    eventually(|| is_writer(&node));
    node
}

/// Waits until `node` has applied all that `other` has.
fn catch_up(node: &Broker, other: &Broker) {
    let reached = standing(other)["sequence"].as_u64();
    eventually(|| standing(node)["sequence"].as_u64() >= reached);
}

/// Every page of a stream, with its URL, as it is served.
fn pages(node: &Broker, name: &str) -> Vec<String> {
    let (mut urls, mut found) = (vec![format!("{}/subscriptions/{name}/ldes", PUBLIC_URL[1])], Vec::new());
    while let Some(url) = urls.pop() {
        let page = Page::fetch(node, &url, "application/trig");
        urls.extend(page.links().into_iter().map(|(target, _)| target));
        found.push(format!("{url} {} {}", page.reply.header("etag"), page.reply.body));
    }
    found
}
