//! `Idempotency-Key` on a single broker.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use tempfile::TempDir;

use crate::harness::{Broker, Expect};
use crate::security::Site;

/// Each time that it is applied, it adds a node.
pub const TICK: &str = "INSERT DATA { [] <urn:tick> 1 }";

pub fn keyed(request: RequestBuilder, key: &str) -> RequestBuilder {
    request.header("idempotency-key", key)
}

pub fn ticks(broker: &Broker) -> usize {
    broker.select("SELECT ?s { { ?s <urn:tick> ?o } UNION { GRAPH ?g { ?s <urn:tick> ?o } } }").len()
}

#[test]
fn a_retry_is_applied_once_also_after_a_crash() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| keyed(broker.update_request(TICK), "k1").expect(200));
        }
    });
    // It changes nothing now, so it must not when it comes again.
    let clear = "DELETE WHERE { ?s <urn:later> ?o }";
    keyed(broker.update_request(clear), "k2").expect(200);
    broker.update("INSERT DATA { <urn:s> <urn:later> 1 }");
    drop(broker);

    let broker = Broker::on_disk(folder.path(), &[]);
    keyed(broker.update_request(TICK), "\"k1\"").expect(200);
    keyed(broker.update_request(clear), "k2").expect(200);
    assert!(ticks(&broker) == 1 && broker.ask("ASK { ?s <urn:later> ?o }"));
    let reused = keyed(broker.update_request("CLEAR ALL"), "k1").expect_error(422, "another request");
    assert_eq!(reused.json()["error"], "key_reused");
    let elsewhere = broker.post("/update?using-graph-uri=urn:g", "application/sparql-update", clear);
    keyed(elsewhere, "k2").expect_error(422, "another request");

    // A failure does not use its key up.
    keyed(broker.update_request("INSERT"), "k3").expect(400);
    keyed(broker.update_request(TICK), "k3").expect(200);
    assert_eq!(ticks(&broker), 2);
    for key in ["", "\"\"", &"k".repeat(256)] {
        keyed(broker.update_request(TICK), key).expect_error(400, "Idempotency-Key");
    }
    keyed(keyed(broker.update_request(TICK), "a"), "b").expect_error(400, "one Idempotency-Key");
}

#[test]
fn an_upload_gets_its_first_reply_again() {
    let broker = Broker::in_memory(&[]);
    let post = |path: &str, media_type, body: &str, key| keyed(broker.post(path, media_type, body), key);
    let (graph, document) = ("/store?graph=urn:g", "_:a <urn:tick> \"1\" .");
    for _ in 0..2 {
        post(graph, "text/turtle", document, "a").expect(201);
        post("/update", "application/n-triples", document, "b").expect(200);
    }
    assert_eq!(ticks(&broker), 2);
    post(graph, "text/turtle", "[] <urn:tick> 1 .", "a").expect(422);
    post("/store?graph=urn:other", "text/turtle", document, "a").expect(422);
    keyed(broker.put(graph, "text/turtle", document), "a").expect(422);
    for _ in 0..2 {
        keyed(broker.request(Method::DELETE, graph), "c").expect(200);
    }
    post("/store", "text/turtle", document, "d").expect_error(400, "?graph=");
    post(graph, "text/turtle; version=1.2-messages", document, "d").expect_error(400, "one commit");
    assert_eq!(ticks(&broker), 1);
}

#[test]
fn keys_are_a_clients_own_and_bounded() {
    let site = Site::new(&["--max-keys", "3"]);
    let [quiet, busy] = ["quiet", "busy"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let send = |token: &str, key: &str| {
        keyed(site.update(token, TICK), key).expect(200);
        site.broker.query_request("SELECT * { ?s ?p ?o }").bearer_auth(token).expect(200).rows().len()
    };
    assert_eq!([send(&quiet, "1"), send(&busy, "1"), send(&busy, "2"), send(&busy, "3")], [1, 2, 3, 4]);
    assert_eq!([send(&quiet, "1"), send(&busy, "2"), send(&busy, "3"), send(&busy, "1")], [4, 4, 4, 5]);
}
