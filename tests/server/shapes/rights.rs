//! Who may put shapes, and what reports and refusals show to whom.

use reqwest::Method;
use serde_json::json;

use super::{TEMPERATURES, define, update};
use crate::events::EventSource;
use crate::harness::{Expect, eventually, rows};
use crate::security::Site;
use crate::sources;

#[test]
fn nobody_learns_of_data_that_it_may_not_read() {
    let site = Site::new(&[]);
    let owner = site.log_in("owner --scope read,write --read-graph urn:g --write-graph urn:g");
    let reader = site.log_in("reader --scope read --read-graph urn:g");
    let blind = site.log_in("blind --scope read,write --read-graph urn:other --write-graph urn:g");
    let broker = &site.broker;
    let insert =
        |token, triples| update(broker, &format!("INSERT DATA {{ GRAPH :g {{ {triples} }} }}")).bearer_auth(token);
    insert(&owner, ":secret :temp 'hot' ; :in :room").expect(200);
    let shapes = format!(
        "{TEMPERATURES} :R sh:targetClass :Room ; sh:property [ sh:path [ sh:inversePath :in ] ; sh:class :A ] ."
    );
    define(broker, "t?graph=urn:g", &shapes).expect(401);
    define(broker, "t?graph=urn:g", &shapes).bearer_auth(&reader).expect(403);
    define(broker, "t?graph=urn:g", &shapes).bearer_auth(&blind).expect_error(403, "read and write");
    define(broker, "t", &shapes).bearer_auth(&owner).expect_error(403, "read and write");
    let status = define(broker, "t?graph=urn:g", &shapes).bearer_auth(&owner).expect(201).json();

    assert!(insert(&owner, ":room a :Room").expect(422).body.contains("secret"));
    let refusal = insert(&blind, ":room a :Room").expect_error(422, "sh:ClassConstraintComponent");
    assert!(!refusal.body.contains("secret") && refusal.json()["report"]["conforms"] == false, "{}", refusal.body);
    let source = json!({ "update": "INSERT DATA { GRAPH <urn:g> { <urn:room> a <urn:Room> ; <urn:n> ?n } }", "grant": ["blind"] });
    let source = sources::define(broker, "s", &source).bearer_auth(&owner).expect(201).json();
    assert_eq!([&status["owner"], &source["owner"]], ["owner"; 2]);
    assert!(!sources::post(broker, "s", r#"{"n":1}"#).bearer_auth(&blind).expect(422).body.contains("secret"));

    let graph = status["reportGraph"].as_str().unwrap();
    let query = format!("SELECT ?s FROM <{graph}> {{ ?r <{}focusNode> ?s }}", super::SH);
    let nodes = |token| rows(&broker.query_request(&query).bearer_auth(token).expect(200).json());
    assert_eq!([nodes(&reader), nodes(&blind)], [vec!["s=<urn:secret>"], vec![]]);
    assert!(broker.get("/shapes/t/report").bearer_auth(&reader).expect(200).body.contains("secret"));
    for path in ["/shapes/t", "/shapes/t/document", "/shapes/t/report", "/shapes/t/report/events"] {
        broker.get(path).bearer_auth(&blind).expect(403);
    }
    broker.request(Method::DELETE, "/shapes/t").bearer_auth(&blind).expect(403);
    update(broker, &format!("DROP GRAPH <{graph}>")).bearer_auth(&owner).expect(403);

    site.client("remove owner");
    let admin = site.log_in("admin --scope admin");
    eventually(|| broker.get("/shapes/t").bearer_auth(&admin).expect(200).json()["state"] == "paused");
    insert(&blind, ":room a :Room").expect(200);
}

#[test]
fn a_pause_mends_nothing_and_a_put_takes_the_shapes_over() {
    let site = Site::new(&[]);
    let [owner, admin] = ["owner --scope read,write", "admin --scope admin"].map(|words| site.log_in(words));
    let [reader, other] = ["reader", "other --read-graph urn:other"].map(|words| site.log_in(words));
    let broker = &site.broker;
    update(broker, "INSERT DATA { :a :temp 1, 2 }").bearer_auth(&owner).expect(200);
    for path in ["t?mode=report", "guard"] {
        define(broker, path, TEMPERATURES).bearer_auth(&owner).expect(201);
    }
    assert_eq!(define(broker, "guard", TEMPERATURES).bearer_auth(&admin).expect(200).json()["state"], "running");
    broker.get("/shapes/t/report/ldes").bearer_auth(&reader).expect(200);
    broker.get("/shapes/t/report/ldes").bearer_auth(&other).expect(403);
    let mut events = EventSource::open(broker.get("/shapes/t/report").bearer_auth(&reader));

    site.client("set owner --write-graph urn:other");
    while events.next().unwrap().kind.is_none() {}
    let query = "SELECT ?o FROM <urn:x-triplewire-hidden:report:t> { ?s ?p ?o FILTER(?o IN (<urn:a>, true, false)) }";
    let shown = || rows(&broker.query_request(query).bearer_auth(&reader).expect(200).json());
    assert_eq!(shown(), ["o=<urn:a>"]);
    update(broker, "INSERT DATA { :b :temp 1, 2 }").bearer_auth(&admin).expect(422);
    update(broker, "DELETE DATA { :a :temp 2 }").bearer_auth(&admin).expect(200);
    site.client("set owner --write-graph *");
    eventually(|| shown() == ["o=true^^boolean"]);
}
