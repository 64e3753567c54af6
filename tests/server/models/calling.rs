//! `tw:predict` and `tw:probability`, wherever a function can stand.

use serde_json::json;

use super::{TW, define, occupancy, occupied_rooms, taught, value_of};
use crate::harness::{Broker, Expect, assert_error, eventually};
use crate::subscriber::{Socket, Subscriber};
use crate::{alerts, named, sources};

#[test]
fn a_prediction_is_one_of_the_labels_own_terms() {
    let broker = Broker::in_memory(&[]);
    let labels =
        ["<urn:low>", "'mittel'@de", "'01'^^<http://www.w3.org/2001/XMLSchema#int>", "'x'^^<urn:type>", "'a\\\"b'"];
    let rows = String::from_iter((0..).zip(labels).map(|(x, label)| format!("({x} {label})")));
    let sparql = format!("SELECT ?x ?occupied {{ VALUES (?x ?occupied) {{ {rows} }} }}");
    define(&broker, "m", &occupancy(json!({ "sparql": sparql, "holdout": 0 }))).expect(201);
    for (x, label) in (0..).zip(labels) {
        assert_eq!(value_of(&broker, &format!("sameTerm(tw:predict('m', {x}), {label})")), "true^^boolean");
        assert_eq!(value_of(&broker, &format!("tw:probability('m', {label}, {x}) = 1")), "true^^boolean");
    }
    assert_eq!(value_of(&broker, "tw:probability('m', <urn:low>, 4) = 0"), "true^^boolean");
    for without_a_value in
        ["tw:probability('m', <urn:unseen>, 1)", "tw:predict('m', ?unbound)", "tw:predict('m', <urn:a>)"]
    {
        assert_eq!(value_of(&broker, without_a_value), "");
    }
}

#[test]
fn a_wrong_call_is_a_400_on_every_route_even_without_rows() {
    let broker = taught(Broker::in_memory(&[]), 30);
    define(&broker, "svm", &occupancy(json!({ "stages": [{ "type": "linear-svm" }] }))).expect(201);
    for (call, cause) in [
        ("tw:predict('ocupied', ?x)", "there is no model \"ocupied\""),
        ("tw:predict('occupied', ?x, ?x)", "(?light), not 2"),
        ("tw:predict('occupied')", "(?light), not 0"),
        ("tw:probability('occupied', ?x)", "a label, and then"),
        ("tw:probability('svm', true, ?x)", "gives no probabilities"),
        ("tw:predict(?x, ?x)", "written out as a string"),
        ("tw:predict()", "written out as a string"),
    ] {
        let pattern = format!("{{ ?s <urn:nothing> ?x FILTER({call}) }}");
        let sparql = format!("{TW} SELECT * {pattern}");
        broker.query_request(&sparql).expect_error(400, cause);
        broker.query_request(&sparql).header("accept", "text/event-stream").expect_error(400, cause);
        broker.update_request(&format!("{TW} INSERT {{ ?s <urn:p> 1 }} WHERE {pattern}")).expect_error(400, cause);
        named::define(&broker, "n", &json!({ "sparql": sparql })).expect_error(400, cause);
        assert_error(&Socket::open(&broker).exchange(&json!({ "subscribe": { "sparql": sparql } })), 400, cause);
    }
}

#[test]
fn subscriptions_alerts_updates_and_sources_predict() {
    let broker = taught(Broker::in_memory(&[]), 30);
    let mut subscriber = Subscriber::new(&broker, &occupied_rooms());
    assert_eq!(subscriber.state(), ["room=<urn:hall>", "room=<urn:shop>"]);
    assert_eq!(alerts::status(&broker, subscriber.id())["strategy"], "incremental");
    named::define(&broker, "busy", &json!({ "sparql": occupied_rooms(), "alert": { "key": ["room"] } })).expect(201);

    let update = format!(
        "{TW} INSERT {{ ?s <urn:light> ?light ; <urn:guess> ?guess }} WHERE {{ BIND(tw:predict('occupied', ?light) AS ?guess) }}"
    );
    sources::define(&broker, "s", &json!({ "update": update, "fields": { "s": { "iri": "urn:{room}" } } })).expect(201);
    sources::post(&broker, "s", r#"[{"room":"den","light":80},{"room":"cellar","light":2}]"#).expect(200);
    subscriber.expect(&["room=<urn:den>"], &[]);
    assert!(broker.ask("ASK { <urn:den> <urn:guess> true . <urn:cellar> <urn:guess> false }"));

    broker.update(&format!("{TW} DELETE {{ ?s <urn:light> ?l }} WHERE {{ ?s <urn:light> ?l FILTER(?l > 50 && tw:predict('occupied', ?l)) }}"));
    subscriber.expect(&[], &["room=<urn:den>", "room=<urn:shop>"]);
    eventually(|| alerts::firing(&broker, "busy") == ["room=<urn:hall>"]);
}

#[test]
fn many_predictions_each_come_once_with_their_own_row() {
    let broker = Broker::in_memory(&[]);
    let rooms = String::from_iter((0..20_000).map(|room| format!("<urn:r{room}> <urn:size> {room} .")));
    broker.post("/store?default", "text/turtle", rooms).expect(201);
    let sparql = "SELECT ?x (?x / 7 AS ?y) { VALUES ?x { 1 2 3 } }";
    let line = json!({ "sparql": sparql, "label": "y", "holdout": 0, "stages": [{ "type": "linear-regression" }] });
    define(&broker, "line", &line).expect(201);
    let query = format!("{TW} SELECT ?room (tw:predict('line', ?size) AS ?y) {{ ?room <urn:size> ?size }}");
    let rows = broker.select(&query);
    assert!(rows.len() == 20_000 && rows == broker.select(&format!("{query} ORDER BY ?room")));
    assert!(rows.iter().any(|row| row.starts_with("room=<urn:r10000> y=1428.57")));
}
