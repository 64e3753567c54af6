//! `tw:Subscribe`.

use oxigraph::io::{RdfFormat, RdfParser};
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::orchestrator::Orchestrator;
use super::{RUNNER, TRIPLES, brief, put, quads, set, triple};
use crate::harness::{Broker, Expect, eventually};
use crate::subscriber::Subscriber;

const VALUES: &str = "SELECT ?o { ?s <urn:p> ?o }";

fn subscriptions(broker: &Broker) -> usize {
    broker.get("/subscriptions").expect(200).json().as_array().unwrap().len()
}

#[test]
fn a_query_sends_sepa_json_until_its_reader_closes() {
    let broker = Broker::in_memory(&RUNNER);
    set(&broker, "a");
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "query": VALUES })]);
    set(&broker, "b");
    assert_eq!([brief(&pipeline.take()), brief(&pipeline.take())], ["0 +o=a", "1 +o=b -o=a"]);
    pipeline.finish(&["out"]);
    assert_eq!(subscriptions(&broker), 0);
}

#[test]
fn any_subscription_can_be_followed_until_it_ends() {
    let broker = Broker::in_memory(&RUNNER);
    let owner = Subscriber::new(&broker, VALUES);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "subscription": owner.id() })]);
    assert_eq!(brief(&pipeline.take()), "0 reset");
    set(&broker, "a");
    assert_eq!(brief(&pipeline.take()), "1 +o=a");
    drop(owner);
    pipeline.expect_failure("has ended");
}

#[test]
fn removals_are_acknowledged_before_the_additions_are_sent() {
    let broker = Broker::in_memory(&RUNNER);
    broker.update("INSERT DATA { [] <urn:p> 1 }");
    let ingest = json!({ "input": "in", "graph": "urn:g" });
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "query": TRIPLES, "removals": "gone" }), ingest]);
    let first = pipeline.take();
    assert!(first.contains("/.well-known/genid/"), "{first}");
    set(&broker, "b");
    assert_eq!(pipeline.hold("gone"), first);
    // A whole round trip, in which the additions would have come.
    pipeline.ingest("");
    pipeline.acknowledge("gone");
    assert_eq!(pipeline.take(), triple("b"));
}

#[test]
fn messages_and_records_are_the_members_of_the_stream() {
    let broker = Broker::in_memory(&RUNNER);
    put(&broker, "all", &json!({ "sparql": TRIPLES })).expect(201);
    let open =
        |format| Orchestrator::start(&broker, &[json!({ "subscription": "all", "format": format, "cursor": format })]);
    let (mut messages, mut records) = (open("message"), open("sds"));
    assert!(messages.take().contains("triplewire#Snapshot") && records.take().contains("triplewire#Snapshot"));
    set(&broker, "a");
    let (message, record) = (messages.take(), records.take());
    let envelope = record.strip_prefix(&message).unwrap();
    let envelope: Vec<_> = RdfParser::from_format(RdfFormat::NQuads).for_slice(envelope).map(Result::unwrap).collect();
    assert!(envelope.iter().all(|quad| quad.graph_name.to_string() == "<https://w3id.org/sds#DataDescription>"));
    let predicates: Vec<_> = envelope.iter().map(|quad| quad.predicate.as_str()).collect();
    assert_eq!(predicates, ["https://w3id.org/sds#stream", "https://w3id.org/sds#payload"]);
    let member = envelope[1].object.to_string();
    let path = member.trim_matches(['<', '>']).strip_prefix(&broker.url("")).unwrap();
    assert_eq!(broker.get(path).header("accept", "application/n-triples").expect(200).body, message);
    assert!(message.contains("triplewire#added") && message.contains("\"a\""), "{message}");
}

#[test]
fn updates_keep_another_store_in_step() {
    let (broker, other) = (Broker::in_memory(&RUNNER), Broker::in_memory(&[]));
    other.update("INSERT DATA { GRAPH <urn:copy> { <urn:stale> <urn:p> 1 } }");
    broker.update("INSERT DATA { [] <urn:p> 1 }");
    let mut pipeline =
        Orchestrator::start(&broker, &[json!({ "query": TRIPLES, "format": "update", "graph": "urn:copy" })]);
    other.update(&pipeline.take());
    assert_eq!(quads(&other).len(), 1);
    set(&broker, r#"\" } }; DROP ALL; \\u0022 \n é"#);
    other.update(&pipeline.take());
    assert_eq!(quads(&other), [quads(&broker)[0].clone() + " <copy>"]);
}

#[test]
fn a_cursor_moves_on_the_acknowledgement_and_survives_a_crash() {
    let folder = TempDir::new().unwrap();
    let mut broker = Broker::on_disk(folder.path(), &RUNNER);
    set(&broker, "a");
    put(&broker, "values", &json!({ "sparql": VALUES })).expect(201);
    let open = |broker: &Broker| Orchestrator::start(broker, &[json!({ "subscription": "values" })]);
    assert_eq!(brief(&open(&broker).hold("out")), "0 reset +o=a");
    ["b", "c"].iter().for_each(|value| set(&broker, value));

    let mut pipeline = open(&broker);
    assert_eq!([brief(&pipeline.take()), brief(&pipeline.take())], ["0 reset +o=a", "1 +o=b -o=a"]);
    assert_eq!(brief(&pipeline.hold("out")), "2 +o=c -o=b");
    pipeline.finish(&["out"]);
    drop(broker);
    broker = Broker::on_disk(folder.path(), &RUNNER);
    let mut older = open(&broker);
    assert_eq!(brief(&older.hold("out")), "2 +o=c -o=b");
    assert_eq!(brief(&open(&broker).hold("out")), "2 +o=c -o=b");
    older.expect_failure("taken over");
}

#[test]
fn a_place_that_is_gone_is_a_reset_or_else_an_error() {
    let broker = Broker::in_memory(&RUNNER);
    set(&broker, "a");
    put(&broker, "all", &json!({ "sparql": TRIPLES })).expect(201);
    let plain = [json!({ "subscription": "all", "additionsOnly": "true", "cursor": "plain" })];
    let updates = [json!({ "subscription": "all", "format": "update", "graph": "urn:g", "cursor": "updates" })];
    for processors in [&plain, &updates] {
        let mut pipeline = Orchestrator::start(&broker, processors);
        assert!(pipeline.take().contains(&triple("a")));
        pipeline.finish(&["out"]);
    }
    broker.request(Method::DELETE, "/subscriptions/all").expect(204);
    put(&broker, "all", &json!({ "sparql": TRIPLES })).expect(201);
    Orchestrator::start(&broker, &plain).expect_failure("no longer in the feed");
    assert!(Orchestrator::start(&broker, &updates).take().starts_with("DROP SILENT GRAPH <urn:g> ;\nINSERT DATA"));
}

#[test]
fn a_dead_or_silent_peer_frees_its_subscription() {
    let broker = Broker::in_memory(&RUNNER);
    let pipeline = Orchestrator::start(&broker, &[json!({ "query": VALUES })]);
    assert_eq!(subscriptions(&broker), 1);
    drop(pipeline);
    eventually(|| subscriptions(&broker) == 0);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "query": VALUES, "ackTimeout": 1 })]);
    pipeline.hold("out");
    pipeline.expect_failure("did not acknowledge within 1s");
    assert_eq!(subscriptions(&broker), 0);
}

#[test]
fn wrong_arguments_are_named_in_the_log() {
    let broker = Broker::in_memory(&RUNNER);
    for (arguments, cause) in [
        (json!({}), "either a tw:query or a tw:subscription"),
        (json!({ "query": "SELECT" }), "line 1"),
        (json!({ "query": TRIPLES }), "add a tw:removals channel"),
        (json!({ "query": VALUES, "format": "update" }), "need a CONSTRUCT"),
        (json!({ "query": VALUES, "format": "xml" }), "`sds`"),
        (json!({ "query": VALUES, "removals": "gone" }), "only with the format"),
        (json!({ "query": VALUES, "cursor": "mine" }), "needs a named subscription"),
        (json!({ "subscription": "nothing" }), "no such subscription"),
        (json!({ "input": "in", "mode": "upsert" }), "`replace-subjects`"),
        (json!({ "input": "in", "graph": "not an IRI" }), "graph"),
    ] {
        Orchestrator::start(&broker, &[arguments]).expect_failure(cause);
    }
    assert_eq!(subscriptions(&broker), 0);
}
