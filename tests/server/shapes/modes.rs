//! The modes, the report and the life cycle.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::{PREFIXES, TEMPERATURES, define, json_ld, parse, report, results, update};
use crate::commands_harness::{Run, command};
use crate::events::EventSource;
use crate::harness::{Broker, Expect, eventually, triplewire};
use crate::mirrors::LOOPBACK;
use crate::outbound::{Mock, response};
use crate::subscriber::Subscriber;

const FOCUS_NODES: &str =
    "SELECT ?node FROM <urn:x-triplewire-hidden:report:t> { ?result <http://www.w3.org/ns/shacl#focusNode> ?node }";

#[test]
fn a_refusal_names_the_violation_and_leaves_no_trace() {
    let broker = Broker::in_memory(&[]);
    update(&broker, "INSERT DATA { :old :temp 'warm' }").expect(200);
    let status = define(&broker, "t", TEMPERATURES).expect(201).json();
    assert_eq!(
        [&status["mode"], &status["results"], &status["conforms"]],
        [&json!("refuse"), &json!(1), &json!(false)]
    );
    let mut subscriber = Subscriber::new(&broker, "SELECT ?s { ?s <urn:temp> ?t }");

    let sentence =
        r#"the shapes "t" refuse this change: :b has "ERR"^^xsd:integer for :temp, which is not a valid xsd:integer"#;
    let refusal = update(&broker, "INSERT DATA { :a :temp 1 . :b :temp 'ERR'^^xsd:integer }").expect(422).json();
    assert_eq!([&refusal["error"], &refusal["error_description"]], ["invalid_data", sentence]);
    let shown =
        results(&parse(&refusal["report"].to_string(), json_ld(), "urn:base"), &["focusNode", "resultPath", "value"]);
    assert_eq!(shown, [":b :temp ERR"]);

    update(&broker, "INSERT DATA { :c :temp 1 . :old :label 'kept' }").expect(200);
    subscriber.expect(&["s=<urn:c>"], &[]);
    update(&broker, "INSERT DATA { :c :temp 2 }").expect_error(422, ":c has more than 1 value for :temp");
    update(&broker, "INSERT DATA { :c :temp 2 } ; DELETE DATA { :c :temp 1 }").expect(200);
    assert_eq!(report(&broker, "t"), [":old \"warm\" Datatype"]);
    update(&broker, "DELETE DATA { :old :temp 'warm' }").expect(200);
    update(&broker, "INSERT DATA { :old :temp 'warm' }").expect(422);

    broker.request(Method::DELETE, "/shapes/t").expect(204);
    update(&broker, "INSERT DATA { :old :temp 'warm' }").expect(200);
    broker.get("/shapes/t/report").expect_error(404, "no shapes named");
}

#[test]
fn a_load_is_refused_whole_and_its_reply_stays_short() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "t", TEMPERATURES).expect(201);
    let load = |bad: usize| {
        let line = |number| format!("<urn:s{number}> <urn:temp> {} .\n", if number < bad { "\"no\"" } else { "1" });
        broker.post("/store?default", "text/turtle", (0..10_000).map(line).collect::<String>())
    };
    let refusal = load(100).expect_error(422, "the first of 100 new violations").json();
    assert_eq!(refusal["report"]["result"].as_array().unwrap().len(), 20);
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
    assert!(load(0).send().unwrap().status().is_success());
    update(&broker, "INSERT { ?s :temp 2 } WHERE { ?s :temp 1 }").expect_error(422, "10000 new violations");
}

#[test]
fn a_report_is_followed_streamed_and_pushed_through_a_kill_and_a_change_of_shapes() {
    let (folder, hook) = (TempDir::new().unwrap(), Mock::reading(|_, _| response(200, "X-A: b", "")));
    let broker = Broker::on_disk(folder.path(), &LOOPBACK);
    let links = define(&broker, "t?mode=report", TEMPERATURES).expect(201).json()["links"].take();
    let push = json!({ "sparql": FOCUS_NODES, "push": format!("http://{}/hook", hook.address) });
    broker.put("/subscriptions/hook", "application/json", push.to_string()).expect(201);
    let (mut nodes, mut events) =
        (Subscriber::new(&broker, FOCUS_NODES), EventSource::open(broker.get("/shapes/t/report")));
    let first = events.next().unwrap().id.unwrap();

    update(&broker, "INSERT DATA { :a :temp 'warm' . :b :temp 1 }").expect(200);
    nodes.expect(&["node=<urn:a>"], &[]);
    let change = events.next().unwrap().data;
    assert!(change.to_string().contains("which is not a valid xsd:integer"), "{change}");
    eventually(|| hook.requests().iter().any(|request| request.contains("urn:a")));
    assert!(links["ldes"].as_str().unwrap().ends_with("/subscriptions/shapes:t/ldes"));
    ["/shapes/t/report/ldes", "/subscriptions/shapes:t/ldes"]
        .iter()
        .for_each(|path| drop(broker.get(path).expect(200)));
    broker.request(Method::DELETE, "/subscriptions/shapes:t").expect_error(409, "/shapes/t");
    assert_eq!(broker.select("SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }").len(), 2);
    assert!(!broker.get("/store").expect(200).body.contains("shacl"));

    drop(broker);
    let broker = Broker::on_disk(folder.path(), &LOOPBACK);
    let mut events = EventSource::open(broker.get("/shapes/t/report/events").header("last-event-id", first));
    assert_eq!(events.next().unwrap().data, change);
    let mut nodes = Subscriber::new(&broker, FOCUS_NODES);
    define(&broker, "t?mode=report", &TEMPERATURES.replace("integer", "string")).expect(200);
    nodes.expect(&["node=<urn:b>"], &["node=<urn:a>"]);
    update(&broker, "DROP ALL").expect(200);
    nodes.expect(&[], &["node=<urn:b>"]);
    assert_eq!(report(&broker, "t"), [""; 0]);

    define(&broker, "t?mode=none", TEMPERATURES).expect(200);
    broker.get("/subscriptions/shapes:t").expect(404);
    update(&broker, "INSERT DATA { :a :temp 1, 2 }").expect(200);
    assert_eq!(report(&broker, "t"), [":a - MaxCount"]);
    broker.get("/shapes/t/report/events").expect_error(409, "keep no report");
}

#[test]
fn shapes_check_the_merge_of_their_graphs_and_come_back_from_a_backup() {
    let (broker, folder) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    update(&broker, "INSERT DATA { GRAPH :g { :old :temp 1, 2 } }").expect(200);
    define(&broker, "t?graph=urn:g&graph=urn:h", TEMPERATURES).expect(201);
    update(&broker, "INSERT DATA { :a :temp 'any' GRAPH :g { :a :temp 1 } GRAPH :h { :a :temp 1 } }").expect(200);
    let (file, data) = (folder.path().join("backup"), folder.path().join("data"));
    std::fs::write(&file, command(&broker, &["backup"]).output().unwrap().stdout).unwrap();
    triplewire().arg("restore").arg(file).arg("--data").arg(&data).prints();

    let broker = Broker::on_disk(&data, &[]);
    update(&broker, "INSERT DATA { GRAPH :h { :a :temp 2 } }").expect(422);
    assert_eq!(report(&broker, "t"), [":old - MaxCount"]);

    let broker = Broker::in_memory(&["--union-default-graph"]);
    define(&broker, "t", TEMPERATURES).expect(201);
    update(&broker, "INSERT DATA { :a :temp 1 GRAPH :any { :a :temp 2 } }").expect(422);
    assert!(broker.ask("ASK FROM <urn:x-triplewire-hidden:report:t> { ?report ?conforms true }"));
}

#[test]
fn a_query_may_aggregate_and_in_a_guard_read_the_clock() {
    let broker = Broker::in_memory(&[]);
    let shapes = ":S sh:targetSubjectsOf :at ; sh:sparql [ sh:message '{?value} is in the future' ;
        sh:select 'SELECT $this ?value { $this :at ?value FILTER(?value > NOW()) }' ] , [ sh:message '{?n} times' ;
        sh:select 'SELECT $this ?n { { SELECT $this (COUNT(*) AS ?n) { $this :at ?t } GROUP BY $this } FILTER(?n > 1) }' ] .";
    define(&broker, "t?mode=report", shapes).expect_error(400, "NOW()");
    define(&broker, "t", shapes).expect(201);
    let at = |year| update(&broker, &format!("INSERT DATA {{ :a :at '{year}-01-01T00:00:00Z'^^xsd:dateTime }}"));
    at(2999).expect_error(422, "2999-01-01T00:00:00Z is in the future");
    at(2001).expect(200);
    at(2002).expect_error(422, ":a violates :S: 2 times");
    assert_eq!(report(&broker, "t"), [""; 0]);
}

#[test]
fn any_syntax_gives_the_same_shapes_again() {
    let broker = Broker::in_memory(&[]);
    let shapes = json!({ "@context": { "@vocab": super::SH }, "targetNode": { "@id": "urn:a" },
        "property": { "path": { "@list": [{ "@id": "urn:p" }, { "inversePath": { "@id": "urn:q" } }] }, "maxCount": 0 } });
    let put = || broker.put("/shapes/t", "application/ld+json", shapes.to_string());
    assert_eq!(put().expect(201).header("etag"), put().expect(200).header("etag"));
    let refusal =
        update(&broker, "INSERT DATA { :a :p :x . :b :q :x }").expect_error(422, "for <urn:p>/(^<urn:q>)").json();
    let paths = results(&parse(&refusal["report"].to_string(), json_ld(), "urn:base"), &["resultPath"]);
    assert!(paths[0].contains("#inversePath> :q"), "{paths:?}");
    let document = broker.get("/shapes/t/document").expect(200).body;
    assert_eq!(
        broker.put("/shapes/t", "text/plain", document).expect(200).header("etag"),
        put().expect(200).header("etag")
    );
    let windows = format!("\u{feff}{PREFIXES}{TEMPERATURES}").replace('\n', "\r\n");
    broker.put("/shapes/u", "text/turtle", windows).expect(201);
}

#[test]
fn shapes_that_cannot_work_are_refused_with_their_fault() {
    let broker = Broker::in_memory(&[]);
    let nested = format!("sh:path {} :p {}", "[ sh:inversePath ".repeat(2000), "]".repeat(2000));
    for (rest, cause) in [
        ("sh:minCount 1", "in the shape :S: sh:minCount needs a sh:path"),
        ("sh:property [ sh:path :p ; sh:maxCount 'one' ]", "[ sh:path :p ]: sh:maxCount takes an integer"),
        ("sh:property :Missing", "has no sh:path"),
        ("sh:path :p, :q", "2 values"),
        ("sh:in :a", "well-formed list"),
        ("sh:in _:l . _:l rdf:first 1 ; rdf:rest _:l", "well-formed list"),
        ("sh:path _:p . _:p sh:zeroOrMorePath _:p", "contains itself"),
        (&nested, "parts"),
        ("sh:pattern '('", "in the shape :S"),
        ("sh:nodeKind sh:Text", "sh:nodeKind takes"),
        ("sh:node 1", "where a shape must"),
        ("sh:not [ sh:node :S ]", "passes through a negation"),
        ("sh:path :p ; sh:property :S", "use sh:node"),
        ("sh:sparql [ sh:select 'SELECT $this {' ]", "line 1"),
        ("sh:sparql [ sh:select 'ASK {}' ]", "takes a SELECT"),
        ("sh:sparql [ sh:select 'SELECT $this { $this $PATH ?o }' ]", "$PATH needs"),
        (
            "sh:sparql [ sh:select 'SELECT $this { $this :p ?t FILTER(<https://w3id.org/triplewire#score>(?t, \"a\")) }' ]",
            "tw:score",
        ),
        ("sh:target [ a :Custom ]", "has no sh:select"),
        ("sh:class", "line 6"),
    ] {
        define(&broker, "t", &format!(":S sh:targetNode :a ; {rest} .")).expect_error(400, cause);
    }
    define(&broker, "t", ":S sh:class :A .").expect_error(400, "no shape has a target");
    define(&broker, "t?mode=warn", TEMPERATURES).expect_error(400, "refuse, report or none");
    define(&broker, "t?graphs=urn:g", TEMPERATURES).expect_error(400, "\"graphs\"");
    define(&broker, "t?graph=urn:g*", TEMPERATURES).expect_error(400, "no pattern");
    define(&broker, "t?graph=g", TEMPERATURES).expect_error(400, "absolute IRI");
    broker.put("/shapes/t", "image/png", "").expect(415);
    broker.put("/shapes/t", "application/json", r#"{"shapes":"","mood":1}"#).expect_error(400, "mood");
    assert_eq!(broker.get("/shapes").expect(200).body, "[]");
}

#[test]
fn slips_are_pointed_out_and_a_query_has_the_prefixes_of_its_document_alone() {
    let broker = Broker::in_memory(&[]);
    update(&broker, "INSERT DATA { :a :p 1 }").expect(200);
    let shapes = "@prefix x: <urn:x> . @prefix\tex: <urn:> .
        :A sh:targetNode :a ; sh:sparql [ sh:select 'SELECT $this { $this ex:p 1 }' ] .
        :B sh:targetNode :a ; sh:mincount 1 ; sh:node :Undefined ; sh:severity sh:warning ; sh:sparql [ sh:select '''
        PREFIX ex: <urn:other:>
        SELECT $this { $this ex:p 1 }''' ] .";
    let warnings = [
        "SHACL has no severity sh:warning, so it counts as a violation",
        "SHACL has no sh:mincount, so it is ignored",
        "the shape :Undefined is not defined, so every node conforms to it",
    ];
    assert_eq!(define(&broker, "t", shapes).expect(201).json()["warnings"], json!(warnings));
    assert_eq!(report(&broker, "t"), [":a :a SPARQL"]);
}

#[test]
fn shapes_see_what_rules_infer_and_may_refuse_the_rules_themselves() {
    let broker = Broker::in_memory(&[]);
    update(&broker, "INSERT DATA { :heat rdfs:subPropertyOf :temp . :a :heat 'warm' }").expect(200);
    define(&broker, "t", TEMPERATURES).expect(201);
    let put_rules = || broker.put("/rules/r", "application/json", r#"{"ruleset":"rdfs"}"#);
    put_rules().expect_error(422, ":a has \"warm\" for :temp");
    broker.get("/rules/r").expect(404);
    update(&broker, "DELETE DATA { :a :heat 'warm' }").expect(200);
    put_rules().expect(201);
    update(&broker, "INSERT DATA { :a :heat 1 ; :temp 1 }").expect(200);
    update(&broker, "INSERT DATA { :a :heat 2 }").expect_error(422, "more than 1 value");
}
