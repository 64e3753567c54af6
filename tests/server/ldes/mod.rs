//! Subscriptions as event streams.

mod access;
mod caching;
mod data;
mod pages;
pub mod reader;
mod retention;

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use self::reader::{Crawl, triples_of};
use crate::harness::{Broker, Expect};

const VIEWS: [&str; 2] = ["ldes", "ldes1"];
const EVERYTHING: &str = "CONSTRUCT WHERE { ?s ?p ?o }";

/// Defines a subscription to every triple, unless `settings` have another query.
fn definition(broker: &Broker, name: &str, mut settings: Value) -> RequestBuilder {
    settings.as_object_mut().unwrap().entry("sparql").or_insert(EVERYTHING.into());
    broker.put(&format!("/subscriptions/{name}"), "application/json", settings.to_string())
}

#[track_caller]
fn define(broker: &Broker, name: &str, settings: Value) {
    definition(broker, name, settings).expect(201);
}

/// Settings for a stream of lamps as entities.
fn lamps(mut settings: Value) -> Value {
    (settings["members"], settings["class"]) = (json!("entities"), json!("urn:Lamp"));
    settings
}

/// One commit that gives each of these lamps a value.
fn dim(broker: &Broker, lamps: impl IntoIterator<Item = usize>, value: usize) {
    let lamps: String = lamps.into_iter().map(|lamp| format!("<urn:lamp:{lamp}> ")).collect();
    broker.update(&format!(
        "DELETE {{ ?lamp <urn:dim> ?old }} INSERT {{ ?lamp a <urn:Lamp> ; <urn:dim> {value} }}
         WHERE {{ VALUES ?lamp {{ {lamps} }} OPTIONAL {{ ?lamp <urn:dim> ?old }} }}"
    ));
}

/// Checks that a newcomer to either view ends with what a query gives.
#[track_caller]
fn assert_rebuilds(broker: &Broker, name: &str) {
    let fresh = broker.query_request(EVERYTHING).header("accept", "application/n-triples").expect(200);
    for view in VIEWS {
        assert_eq!(Crawl::of(broker, name, view).state(), triples_of(&fresh.body), "{name}/{view}");
    }
}
