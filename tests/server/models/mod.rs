//! Models: training, calling them, their versions, and who may use them.

mod calling;
mod rights;
pub mod rules;
mod training;
mod versions;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use crate::harness::{Broker, Expect};

pub const TW: &str = "PREFIX tw: <https://w3id.org/triplewire#>";
pub const EXAMPLES: &str = "SELECT ?light ?occupied { ?s <urn:seen> ?light ; <urn:occupied> ?occupied }";
const ROOMS: &str = "INSERT DATA { <urn:attic> <urn:light> 5 . <urn:hall> <urn:light> 45 . <urn:shop> <urn:light> 95 }";

/// The rooms that the model `occupied` takes for occupied.
pub fn occupied_rooms() -> String {
    format!("{TW} SELECT ?room {{ ?room <urn:light> ?light FILTER(tw:predict('occupied', ?light)) }}")
}

/// An update that makes the examples say that a room is occupied from this light on, and adds three rooms.
pub fn examples(from: u32) -> String {
    let example = |light: u32| format!("<urn:e{light}> <urn:seen> {light} ; <urn:occupied> {} .", light >= from);
    format!(
        "DELETE WHERE {{ ?s <urn:occupied> ?o }} ; INSERT DATA {{ {} }} ; {ROOMS}",
        String::from_iter((0..100).map(example))
    )
}

/// A model of the examples, with the members of `more` too.
pub fn occupancy(more: Value) -> Value {
    let mut model = json!({ "sparql": EXAMPLES, "label": "occupied", "stages": [{ "type": "decision-tree" }] });
    model.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    model
}

pub fn define(broker: &Broker, name: &str, model: &Value) -> RequestBuilder {
    broker.put(&format!("/models/{name}"), "application/json", model.to_string())
}

pub fn train(broker: &Broker, name: &str) -> RequestBuilder {
    broker.request(Method::POST, &format!("/models/{name}/train"))
}

pub fn delete(broker: &Broker, name: &str) -> RequestBuilder {
    broker.request(Method::DELETE, &format!("/models/{name}"))
}

#[track_caller]
pub fn status(broker: &Broker, name: &str) -> Value {
    broker.get(&format!("/models/{name}")).expect(200).json()
}

/// The value of an expression, or an empty text if it has none.
#[track_caller]
pub fn value_of(broker: &Broker, expression: &str) -> String {
    broker.select(&format!("{TW} SELECT ({expression} AS ?v) {{}}")).remove(0).trim_start_matches("v=").into()
}

/// Gives the broker the examples, and the model `occupied` of them.
pub fn taught(broker: Broker, from: u32) -> Broker {
    broker.update(&examples(from));
    define(&broker, "occupied", &occupancy(json!({}))).expect(201);
    broker
}

/// A query of 10 to the power of `digits` rows that are hard to learn, and that need no data.
pub fn noise(digits: usize) -> String {
    let tables = String::from_iter((0..digits).map(|place| format!("VALUES ?d{place} {{ 0 1 2 3 4 5 6 7 8 9 }}")));
    let number = (0..digits).fold("0".into(), |number: String, place| format!("({number} * 10 + ?d{place})"));
    format!("SELECT ?x ?y {{ {tables} BIND({number} AS ?x) BIND(?x * ?x / 977.3 - FLOOR(?x * ?x / 977.3) AS ?y) }}")
}
