//! Defining, inspecting and deleting named subscriptions.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Broker, Expect, assert_error, rows};
use crate::subscriber::Socket;

pub const VALUES: &str = "SELECT ?v { <urn:s> <urn:p> ?v }";
const QUERY_TYPE: &str = "application/sparql-query";

/// The query is [`VALUES`] unless the settings have one.
pub fn define(broker: &Broker, name: &str, settings: &Value) -> RequestBuilder {
    let mut body = settings.clone();
    body.as_object_mut().unwrap().entry("sparql").or_insert(VALUES.into());
    broker.put(&format!("/subscriptions/{name}"), "application/json", body.to_string())
}

#[track_caller]
pub fn insert(broker: &Broker, value: &str) {
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> '{value}' }}"));
}

#[track_caller]
pub fn assert_notification(message: &Value, sequence: u64, reset: bool, added: &[&str]) {
    let notification = &message["notification"];
    assert_eq!((&notification["sequence"], notification["reset"] == true), (&json!(sequence), reset), "{message:.500}");
    assert_eq!(rows(&notification["addedResults"]), added);
    assert!(rows(&notification["removedResults"]).is_empty(), "{message}");
}

#[test]
fn the_same_query_is_the_same_however_it_is_sent() {
    let broker = Broker::in_memory(&[]);
    let sparql = "SELECT ?v { <urn:s> <urn:p> ?v FILTER(?v != 'a+b&c=%20') }";
    let created = broker.put("/subscriptions/v", QUERY_TYPE, sparql).expect(201);
    assert_eq!(created.header("location"), broker.url("/subscriptions/v"));
    let object = json!({ "sparql": sparql }).to_string();
    for (content_type, body) in [
        (QUERY_TYPE, format!("\u{feff}{sparql}")),
        ("application/x-www-form-urlencoded", sparql.into()),
        ("application/x-www-form-urlencoded", format!("\r\n{object}")),
        ("text/plain;charset=UTF-8", object.clone()),
        ("Application/JSON", format!("\u{feff}{object}\r\n")),
    ] {
        let again = broker.put("/subscriptions/v", content_type, body).expect(200);
        assert_eq!((again.header("etag"), &again.json()["sequence"]), (created.header("etag"), &json!(0)));
    }
    insert(&broker, "a+b&c=%20");
    insert(&broker, "b");
    assert_eq!(broker.get("/subscriptions/v/results").expect(200).rows(), ["v=b"]);
}

#[test]
fn settings_are_shown_as_they_can_be_sent_and_survive_a_restart() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    let mut settings = json!({
        "sparql": "CONSTRUCT WHERE { ?s ?p ?o }", "default-graph-uri": ["urn:a"], "named-graph-uri": ["urn:b"],
        "retention": "P1Y2M3DT4H0.5S", "retentionBytes": 1_000_000, "pageSize": 7, "public": true,
        "grant": ["ada", "https://id.example/realm#7"], "members": "entities", "class": "urn:Lamp",
        "metadata": { "license": "https://example.org/cc0", "title": "Lamps" },
    });
    let created = define(&broker, "all", &settings).expect(201);
    drop(broker);

    let broker = Broker::on_disk(folder.path(), &[]);
    let status = broker.get("/subscriptions/all").expect(200).json();
    settings["retention"] = "P431DT4H0.5S".into();
    assert_eq!((&status["settings"], &status["epoch"]), (&settings, &created.json()["epoch"]));
    assert!(status["state"] == "running" && status["plan"].is_string(), "{status}");
    for link in ["results", "events", "ldes", "ldes1"] {
        assert_eq!(status["links"][link], broker.url(&format!("/subscriptions/all/{link}")));
    }
    assert_eq!(define(&broker, "all", &settings).expect(200).header("etag"), created.header("etag"));
    let listed = broker.get("/subscriptions").expect(200).json()[0].clone();
    assert!(listed["settings"] == settings && listed.get("plan").is_none(), "{listed}");
}

#[test]
fn the_dataset_can_be_given_in_the_body_or_in_the_url() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { <urn:s> <urn:p> 'a' GRAPH <urn:g> { <urn:s> <urn:p> 'b' } }");
    define(&broker, "v", &json!({ "default-graph-uri": "urn:g" })).expect(201);
    broker.put("/subscriptions/v?default-graph-uri=urn:g", QUERY_TYPE, VALUES).expect(200);
    assert_eq!(broker.get("/subscriptions/v/results").expect(200).rows(), ["v=b"]);
}

#[test]
fn a_bad_definition_is_refused_with_its_cause_and_leaves_nothing() {
    let broker = Broker::in_memory(&[]);
    for (settings, cause) in [
        (json!({ "pagesize": 1, "publik": true }), r#""pagesize", "publik""#),
        (json!({ "sparql": null }), "\"sparql\""),
        (json!({ "sparql": "CLEAR ALL" }), ""),
        (json!({ "retention": "7d" }), "xsd:duration"),
        (json!({ "retention": "-P1D" }), "xsd:duration"),
        (json!({ "retention": "P99999999999999Y" }), "xsd:duration"),
        (json!({ "retentionBytes": -1 }), "\"retentionBytes\""),
        (json!({ "pageSize": 0 }), "pageSize"),
        (json!({ "public": "false" }), "\"public\""),
        (json!({ "grant": "ada" }), "\"grant\""),
        (json!({ "grant": ["client:ada"] }), "client's id"),
        (json!({ "members": "rows" }), "\"members\""),
        (json!({ "members": "entities" }), "\"class\""),
        (json!({ "class": "urn:Lamp" }), "entities"),
        (json!({ "members": "entities", "class": "urn:Lamp" }), "CONSTRUCT"),
        (json!({ "metadata": { "licence": "x" } }), "\"licence\""),
        (json!({ "metadata": { "title": 1 } }), "\"title\""),
        (json!({ "named-graph-uri": "g" }), "absolute IRI"),
    ] {
        define(&broker, "v", &settings).expect_error(400, cause);
    }
    define(&broker, "v", &json!({ "metadata": { "title": "x".repeat(20_000) } })).expect_error(413, "\"title\"");
    define(&broker, "a%20b", &json!({})).expect_error(400, "a name");
    broker.put("/subscriptions/v", "application/json", VALUES).expect_error(400, "not JSON");
    broker.put("/subscriptions/v", "text/turtle", VALUES).expect_error(415, QUERY_TYPE);
    broker.put("/subscriptions/v?public=true", QUERY_TYPE, VALUES).expect_error(400, "\"public\"");
    assert_eq!(broker.get("/subscriptions").expect(200).json(), json!([]));
}

#[test]
fn another_query_needs_the_tag_and_arrives_as_one_notification() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { <urn:s> <urn:p> 'a' . <urn:t> <urn:p> 'b' }");
    let put = |settings: Value| define(&broker, "v", &settings);
    put(json!({})).header("if-match", "*").expect_error(412, "does not exist");
    let first = put(json!({})).header("if-none-match", "*").expect(201);
    put(json!({})).header("if-none-match", "*").expect_error(412, "exists");
    put(json!({})).header("if-none-match", first.header("etag")).expect_error(400, "If-None-Match");
    let mut socket = Socket::open(&broker);
    assert_notification(&socket.exchange(&json!({ "subscribe": { "name": "v" } })), 0, true, &["v=a"]);

    let wider = || put(json!({ "sparql": "SELECT ?v { ?s <urn:p> ?v }" }));
    wider().expect_error(409, "If-Match");
    let second = put(json!({ "pageSize": 5 })).expect(200);
    assert_eq!(broker.get("/subscriptions/v").expect(200).header("etag"), second.header("etag"));
    wider().header("if-match", first.header("etag")).expect_error(412, "has changed");
    let third = wider().header("if-match", format!("\"other\", W/{}", second.header("etag"))).expect(200);
    assert_notification(&socket.receive(), 1, false, &["v=b"]);

    let delete = || broker.request(Method::DELETE, "/subscriptions/v");
    delete().header("if-match", second.header("etag")).expect(412);
    delete().header("if-match", third.header("etag")).expect(204);
    assert_error(&socket.receive(), 404, "deleted");
    delete().expect(404);
    let anew = put(json!({})).expect(201);
    assert!(anew.json()["epoch"] != first.json()["epoch"] && anew.header("etag") != first.header("etag"));
}

#[test]
fn named_subscriptions_and_their_readers_count_against_the_limit() {
    let (folder, limit) = (TempDir::new().unwrap(), ["--max-subscriptions", "2"]);
    let broker = Broker::on_disk(folder.path(), &limit);
    define(&broker, "a", &json!({})).expect(201);
    define(&broker, "a", &json!({ "pageSize": 5 })).expect(200);
    define(&broker, "b", &json!({ "sparql": "SELEKT" })).expect(400);
    define(&broker, "b", &json!({})).expect(201);
    drop(broker);

    let broker = Broker::on_disk(folder.path(), &limit);
    define(&broker, "c", &json!({})).expect_error(429, "--max-subscriptions");
    define(&broker, "b", &json!({ "pageSize": 5 })).expect(200);
    let (mut socket, join) = (Socket::open(&broker), json!({ "subscribe": { "name": "a" } }));
    assert_error(&socket.exchange(&join), 429, "--max-subscriptions");
    broker.request(Method::DELETE, "/subscriptions/b").expect(204);
    let spuid = socket.exchange(&join)["notification"]["spuid"].clone();
    broker.get("/subscriptions/a/events").expect_error(429, "--max-subscriptions");
    assert_eq!(socket.exchange(&json!({ "unsubscribe": { "spuid": spuid } }))["unsubscribed"]["spuid"], spuid);
    define(&broker, "c", &json!({})).expect(201);
}
