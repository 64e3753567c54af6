//! Rules: what they infer, and how that stays apart from what is stated.

mod entailment;
pub mod isolation;
mod judge;
mod managing;
mod property;
mod shacl;
mod stated;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::harness::{Broker, Expect};

pub const PREFIXES: &str = "PREFIX : <urn:> PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> \
    PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#> PREFIX owl: <http://www.w3.org/2002/07/owl#> \
    PREFIX sh: <http://www.w3.org/ns/shacl#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> \
    PREFIX tw: <https://w3id.org/triplewire#> ";

pub fn prefixed(text: &str) -> String {
    format!("{PREFIXES}{text}")
}

pub fn define(broker: &Broker, name: &str, definition: &Value) -> RequestBuilder {
    broker.put(&format!("/rules/{name}"), "application/json", definition.to_string())
}

pub fn rdfs(broker: &Broker) {
    define(broker, "rdfs", &json!({ "ruleset": "rdfs" })).expect(201);
}

fn of_queries(rules: &[&str]) -> Value {
    json!({ "rules": rules.iter().map(|rule| prefixed(rule)).collect::<Vec<_>>() })
}

fn undefine(broker: &Broker, name: &str) {
    broker.request(Method::DELETE, &format!("/rules/{name}")).expect(204);
}

#[track_caller]
pub fn insert(broker: &Broker, triples: &str) {
    broker.update(&prefixed(&format!("INSERT DATA {{ {triples} }}")));
}

#[track_caller]
pub fn delete(broker: &Broker, triples: &str) {
    broker.update(&prefixed(&format!("DELETE DATA {{ {triples} }}")));
}

#[track_caller]
pub fn select(broker: &Broker, query: &str) -> Vec<String> {
    broker.select(&prefixed(query))
}

pub fn why(broker: &Broker, triple: &str) -> RequestBuilder {
    broker.get("/why").query(&[("triple", prefixed(triple))])
}
