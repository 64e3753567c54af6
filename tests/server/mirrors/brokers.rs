//! A broker that follows another.

use std::collections::BTreeSet;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Graph;
use oxigraph::model::graph::CanonicalizationAlgorithm;
use reqwest::Method;
use serde_json::{Value, json};

use super::{COPY, LOOPBACK, assert_fails, caught_up, follow};
use crate::harness::{Broker, Expect, eventually};
use crate::security::Site;
use crate::subscriber::Subscriber;

pub const EVERYTHING: &str = "CONSTRUCT WHERE { ?s ?p ?o }";

/// One address for a broker that is started again and again, each time on another port.
pub struct Relay {
    pub url: String,
    target: Arc<Mutex<Option<String>>>,
}

impl Relay {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), target: Arc::default() };
        let target = Arc::clone(&relay.target);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(Ok(server)) = target.lock().unwrap().as_ref().map(TcpStream::connect) else { continue };
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                for (mut from, mut to) in [(client, server), back] {
                    std::thread::spawn(move || {
                        _ = to.set_nodelay(true);
                        _ = io::copy(&mut from, &mut to);
                        _ = to.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        relay
    }

    pub fn start(&self, folder: &Path) -> Broker {
        let broker = Broker::on_disk(folder, &["--public-url", &self.url]);
        *self.target.lock().unwrap() = Some(broker.addresses[0].clone());
        broker
    }

    pub fn kill(&self, broker: Broker) {
        *self.target.lock().unwrap() = None;
        drop(broker);
    }
}

/// Makes a named subscription to all of the default graph.
pub fn publish(source: &Broker, name: &str, mut settings: Value) {
    settings["sparql"] = EVERYTHING.into();
    source.put(&format!("/subscriptions/{name}"), "application/json", settings.to_string()).expect(201);
}

pub fn entities(mut settings: Value) -> Value {
    (settings["members"], settings["class"]) = ("entities".into(), "urn:Thing".into());
    settings
}

/// A graph in a form that equals that of any isomorphic one.
pub fn content(broker: &Broker, graph: &str) -> BTreeSet<String> {
    let query = broker.query_request(&format!("CONSTRUCT {{ ?s ?p ?o }} {{ {graph} {{ ?s ?p ?o }} }}"));
    let text = query.header("accept", "application/n-triples").expect(200).body;
    let quads = RdfParser::from_format(RdfFormat::NTriples).for_slice(&text).map(Result::unwrap);
    let mut graph: Graph = quads.map(oxigraph::model::Triple::from).collect();
    graph.canonicalize(CanonicalizationAlgorithm::Unstable);
    graph.iter().map(|triple| triple.to_string()).collect()
}

#[track_caller]
fn assert_equal(mirror: &Broker, source: &Broker) -> Value {
    let status = caught_up(mirror);
    assert_eq!(content(mirror, "GRAPH <urn:copy>"), content(source, ""), "{status}");
    status
}

fn things(numbers: std::ops::Range<usize>) -> String {
    let things = numbers.map(|n| format!("<urn:t{n}> a <urn:Thing> ; <urn:size> [ <urn:v> {n} ] ."));
    format!("INSERT DATA {{ {} }}", things.collect::<String>())
}

#[test]
fn changes_arrive_as_they_were_made_with_blank_nodes_and_awkward_data() {
    for settings in [json!({ "pageSize": 2 }), entities(json!({ "pageSize": 2 }))] {
        let (source, mirror) = (Broker::in_memory(&[]), Broker::in_memory(&LOOPBACK));
        source.update(&things(0..40));
        publish(&source, "s", settings);
        follow(&mirror, &source.url("/subscriptions/s/ldes#stream"), &Value::Null);
        source.update(
            r#"PREFIX ldes: <https://w3id.org/ldes#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> INSERT DATA {
               <urn:odd> a <urn:Thing>, ldes:EventStream, <https://w3id.org/triplewire#Snapshot> ; ldes:member <urn:m> ;
                  ldes:relation [ ldes:page <urn:nowhere> ] ; <urn:text> "a\nMESSAGE\n", "01"^^xsd:int, "b"@message ;
                  <urn:link> <http://elsewhere.example/.well-known/genid/1> }"#,
        );
        assert_equal(&mirror, &source);

        let mut copy = Subscriber::new(&mirror, COPY);
        source.update("DELETE { ?b <urn:v> 7 } INSERT { ?b <urn:v> 70 } WHERE { ?b <urn:v> 7 }");
        let change = copy.next();
        assert_eq!((change.added, change.removed.len()), (vec![change.removed[0].replace("o=7", "o=70")], 1));
        source
            .update("DELETE WHERE { <urn:t3> a ?class ; <urn:size> ?b . ?b ?p ?o }; DELETE WHERE { ?b <urn:link> ?o }");
        assert_eq!(assert_equal(&mirror, &source)["sequence"], 3);
    }
}

#[test]
fn another_epoch_replaces_the_graph_in_one_commit() {
    for settings in [json!({ "pageSize": 1 }), entities(json!({ "pageSize": 1 }))] {
        let (source, mirror) = (Broker::in_memory(&[]), Broker::in_memory(&LOOPBACK));
        source.update(&things(0..5));
        publish(&source, "s", settings.clone());
        follow(&mirror, &source.url("/subscriptions/s/ldes"), &Value::Null);
        assert_equal(&mirror, &source);

        let mut copy = Subscriber::new(&mirror, COPY);
        source.request(Method::DELETE, "/subscriptions/s").expect(204);
        assert_fails(&mirror, "failed", "404");
        source.update("DELETE WHERE { <urn:t0> a ?class ; <urn:size> ?b . ?b ?p ?o }");
        source.update(&things(5..7));
        publish(&source, "s", settings);
        let change = copy.next();
        assert_eq!((change.removed.len(), change.added.len()), (3, 6));
        assert_eq!(assert_equal(&mirror, &source)["resets"], 1);
    }
}

#[test]
fn a_mirror_that_has_fallen_off_a_trimmed_stream_loses_no_deletion() {
    for settings in [json!({ "retention": "PT1S" }), entities(json!({ "retention": "PT1S", "pageSize": 500 }))] {
        let (source, folder) = (Broker::in_memory(&[]), tempfile::tempdir().unwrap());
        let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
        let has_entities = settings["members"] == "entities";
        source.update(&things(0..3));
        publish(&source, "s", settings);
        follow(&mirror, &source.url("/subscriptions/s/ldes"), &Value::Null);
        assert_equal(&mirror, &source);
        drop(mirror);

        // So many later deletions push the first out of the snapshot.
        source.update("DELETE WHERE { <urn:t0> a ?class ; <urn:size> ?b . ?b ?p ?o }");
        source.update(&things(1000..2500));
        source.update("DELETE { ?t a <urn:Thing> ; <urn:size> ?b . ?b ?p ?n } WHERE { ?t <urn:size> ?b . ?b ?p ?n FILTER(?n > 9) }");
        eventually(|| source.get("/subscriptions/s/ldes").expect(200).body.contains("/snapshot/3"));
        let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
        let resets = assert_equal(&mirror, &source)["resets"].clone();
        assert_eq!(resets, u64::from(has_entities));
        source.update(&things(3..4));
        assert_eq!(assert_equal(&mirror, &source)["resets"], resets);
    }
}

#[test]
fn a_protected_stream_takes_a_token_and_rows_are_refused() {
    let (site, mirror) = (Site::new(&[]), Broker::in_memory(&LOOPBACK));
    let token = site.log_in("owner --scope read,write");
    site.update(&token, &things(0..2)).expect(200);
    for (name, query) in [("triples", EVERYTHING), ("rows", "SELECT * { ?s ?p ?o }")] {
        let path = format!("/subscriptions/{name}");
        site.broker.put(&path, "application/sparql-query", query).bearer_auth(&token).expect(201);
    }
    let url = |name| site.broker.url(&format!("/subscriptions/{name}/ldes"));
    let change =
        |name| mirror.put("/mirrors/m", "application/json", super::definition(&url(name), &json!({ "token": token })));
    follow(&mirror, &url("triples"), &Value::Null);
    assert_fails(&mirror, "failed", "401");
    change("triples").expect(200);
    caught_up(&mirror);
    change("rows").expect(200);
    assert_fails(&mirror, "failed", "mirror a CONSTRUCT");
    assert_eq!(mirror.select(COPY).len(), 6);
}
