//! Defining a source, and posting records to it.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::{LATEST, count, define, latest, post, run, status};
use crate::apply::applied;
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, gzip};
use crate::mirrors::LOOPBACK;
use crate::operations::metric;
use crate::subscriber::Subscriber;

#[test]
fn many_records_are_one_commit_of_the_update_for_each_in_turn_and_outlive_a_kill() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    assert_eq!(define(&broker, "t", &latest(json!({}))).expect(201).json()["state"], "ready");
    let mut subscriber = Subscriber::new(&broker, LATEST);
    post(&broker, "t", r#"{"dev":"a","temp":21.50,"old":99,"unused":{}}"#).expect(200);
    subscriber.expect(&["s=<urn:device:a> t=21.50^^decimal"], &[]);
    let report =
        post(&broker, "t", r#"[{"dev":"a","temp":1},{"dev":"b","temp":true},{"dev":"a","temp":2}]"#).expect(200);
    assert_eq!(report.json(), json!({ "records": 3, "added": 2, "removed": 1 }));
    subscriber.expect(
        &["s=<urn:device:a> t=2^^integer", "s=<urn:device:b> t=true^^boolean"],
        &["s=<urn:device:a> t=21.50^^decimal"],
    );
    let lines: String = (0..20_000).map(|n| format!("{{\"dev\":\"{}\",\"temp\":{n}}}\n", ["a", "b"][n % 2])).collect();
    broker
        .post("/sources/t/records", "application/x-ndjson", gzip(lines))
        .header("content-encoding", "gzip")
        .expect(200);
    assert_eq!(subscriber.next().added, ["s=<urn:device:a> t=19998^^integer", "s=<urn:device:b> t=19999^^integer"]);
    assert_eq!(metric(&broker, "source_records_total"), 20_004.0);
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    broker.post("/sources/t/records", "text/csv", "temp,dev\n7,b\n").expect(200);
    assert_eq!(broker.select(LATEST), ["s=<urn:device:a> t=19998^^integer", "s=<urn:device:b> t=7"]);
    broker.request(Method::DELETE, "/sources/t").expect(204);
    post(&broker, "t", "{}").expect_error(404, "no such source");
}

#[test]
fn a_value_stays_a_term_and_a_bad_record_changes_nothing() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { <urn:kept> <urn:temp> 0 }");
    define(&broker, "t", &latest(json!({}))).expect(201);
    let text = "\"} ; DROP ALL ; INSERT DATA { <a> <b> \"";
    post(&broker, "t", json!({ "dev": "> } ; #", "temp": text, "s": "urn:kept" }).to_string()).expect(200);
    let right = [format!("s=<urn:device:%3E%20%7D%20%3B%20%23> t={text}"), "s=<urn:kept> t=0^^integer".into()];
    for (body, cause) in [
        (r#"[{"dev":"a","temp":1},{"dev":"b"}]"#, "row 2, field \"temp\""),
        (r#"[{"dev":"a","temp":1},{"dev":"b","temp":{"type":"uri","value":"urn:x"}}]"#, "row 2, field \"temp\""),
        ("{\"dev\":\"a\",\"temp\":1}\n{\"dev\":", "line 2"),
        ("dev,temp\na,1\n\n,2\n", "row 2 (line 4), field \"s\""),
    ] {
        post(&broker, "t", body).expect_error(400, cause);
    }
    broker.post("/sources/t/records?dry-run", "text/csv", "dev,temp\na,1").expect_error(400, "/records/dry-run");
    broker.post("/sources/t/records", "text/turtle", "<a> <b> <c> .").expect_error(415, "CSV");
    run(&broker, "t").expect_error(400, "nothing to run");
    assert_eq!(broker.select(LATEST), right);
}

#[test]
fn each_field_keeps_its_own_value_beside_random_ones() {
    let broker = Broker::in_memory(&[]);
    let update = "INSERT { ?r <urn:by> ?dev ; <urn:v> ?temp } WHERE { BIND(UUID() AS ?r) }";
    define(&broker, "t", &json!({ "update": update })).expect(201);
    (0..3).for_each(|_| drop(post(&broker, "t", r#"{"dev":"oven","temp":180}"#).expect(200)));
    assert_eq!(count(&broker, "?r <urn:by> 'oven' ; <urn:v> 180"), 3);
    let mqtt = json!({ "url": "mqtt://127.0.0.1:1", "topic": ["a/b", "o/#", "+/x"] });
    define(&broker, "t", &json!({ "update": update, "mqtt": mqtt })).expect_error(400, "\"o/#\" and \"+/x\" overlap");
}

#[test]
fn an_absent_field_leaves_its_triple_out_and_matches_nothing() {
    let broker = Broker::in_memory(&[]);
    let update = "DELETE WHERE { ?gone <urn:n> ?any } ; INSERT DATA { ?s <urn:n> ?n ; <urn:note> ?note } ; \
                  INSERT { ?s <urn:has> ?has ; <urn:or> ?or } WHERE { BIND(BOUND(?note) AS ?has) BIND(COALESCE(?note, 0) AS ?or) }";
    let fields = json!({
        "s": { "iri": "urn:{n}" }, "gone": { "iri": "{gone}", "optional": true }, "note": { "language": "EN", "optional": true },
    });
    define(&broker, "o", &json!({ "update": update, "fields": fields })).expect(201);
    post(&broker, "o", r#"{"n":1}"#).expect(200);
    post(&broker, "o", r#"[{"n":2,"note":"hi"},{"n":3,"note":null,"gone":"urn:2"}]"#).expect(200);
    let rows = broker.select("SELECT ?s ?n ?note ?has ?or { ?s <urn:has> ?has ; <urn:or> ?or OPTIONAL { ?s <urn:n> ?n } OPTIONAL { ?s <urn:note> ?note } }");
    let right = [
        "s=<urn:1> n=1^^integer has=false^^boolean or=0^^integer",
        "s=<urn:2> note=hi@en has=true^^boolean or=hi@en",
        "s=<urn:3> n=3^^integer has=false^^boolean or=0^^integer",
    ];
    assert_eq!(rows, right);
}

#[test]
fn each_record_has_blank_nodes_and_random_values_of_its_own_and_a_field_may_name_a_graph() {
    let broker = Broker::in_memory(&[]);
    let update = "INSERT DATA { _:b <urn:p> ?v ; <urn:q> 1 } ; INSERT { ?id <urn:r> ?v } WHERE { BIND(UUID() AS ?id) }";
    define(&broker, "b", &json!({ "update": update })).expect(201);
    post(&broker, "b", "v\nx\nx\nx").expect(200);
    assert_eq!([count(&broker, "?b <urn:p> 'x' ; <urn:q> 1"), count(&broker, "?id <urn:r> 'x'")], [3, 3]);

    let update = "CLEAR GRAPH ?g ; WITH ?g INSERT { <urn:s> <urn:p> ?v } WHERE { FILTER NOT EXISTS { ?a ?b ?c } }";
    define(&broker, "g", &json!({ "update": update, "fields": { "g": { "iri": "urn:g:{g}" } } })).expect(201);
    post(&broker, "g", "g,v\n1,a\n2,b\n1,c").expect(200);
    assert_eq!(broker.select("SELECT ?g ?v { GRAPH ?g { ?s ?p ?v } }"), ["g=<urn:g:1> v=c", "g=<urn:g:2> v=b"]);
}

#[test]
fn a_dry_run_shows_the_triples_and_a_key_makes_a_retry_harmless() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "t", &latest(json!({}))).expect(201);
    let keyed = |body: &str| post(&broker, "t", body).header("idempotency-key", "k");
    keyed("dev,temp\na,1").expect(200);
    let shown = broker.post("/sources/t/records/dry-run", "text/csv", "dev,temp\na,2").expect(200).json();
    let line = |value| json!([format!("<urn:device:a> <urn:temp> \"{value}\" .")]);
    assert_eq!(shown, json!({ "records": 1, "added": line(2), "removed": line(1) }));
    assert_eq!(broker.select(LATEST), ["s=<urn:device:a> t=1"]);
    post(&broker, "t", "dev,temp\na,3").expect(200);
    keyed("dev,temp\na,1").expect(200);
    keyed("dev,temp\na,4").expect(422);
    assert_eq!(broker.select(LATEST), ["s=<urn:device:a> t=3"]);
}

#[test]
fn a_definition_that_could_not_work_is_refused_with_its_cause() {
    let broker = Broker::in_memory(&LOOPBACK);
    let mqtt = |members: serde_json::Value| json!({ "mqtt": members });
    for (more, status, cause) in [
        (json!({ "crawl": {} }), 400, "with \"crawl\" has no other members"),
        (json!({ "shapes": "x" }), 400, "\"shapes\" filter a \"crawl\""),
        (json!({ "update": null, "fields": null }), 400, "needs an \"update\""),
        (json!({ "fields": {} }), 400, "only if \"fields\" lists it"),
        (json!({ "fields": { "s": {} } }), 400, "?s is a subject"),
        (json!({ "fields": { "s": { "type": "uri" } } }), 400, "\"fields.s\" cannot have \"type\""),
        (json!({ "fields": { "s": { "iri": "device/{dev}" } } }), 400, "absolute IRI"),
        (json!({ "fields": { "s": { "iri": "urn:{$.a[}" } } }), 400, "JSONPath"),
        (json!({ "fields": { "s": { "iri": format!("urn:{}", "{a}".repeat(101)) } } }), 400, "100 placeholders"),
        (json!({ "records": "$[?@.a == '$' && $[?@.b]]" }), 400, "only look at its own value"),
        (
            json!({ "update": "INSERT DATA { GRAPH ?s { <a:a> <a:b> 1 } }", "fields": { "s": { "iri": "{s}", "optional": true } } }),
            400,
            "cannot be optional",
        ),
        (json!({ "schedule": "PT1M" }), 400, "?s ?temp"),
        (json!({ "timezone": "Mars/Olympus" }), 400, "not a time zone"),
        (json!({ "token": ["hunter2"] }), 400, "\"token\""),
        (json!({ "url": "http://127.0.0.1/?apikey=hunter2" }), 400, "\"parameters\""),
        (json!({ "url": "http://data.example/" }), 403, "--allow-outbound data.example:80"),
        (mqtt(json!("mqtt://me:hunter2@127.0.0.1")), 400, "JSON object"),
        (mqtt(json!({ "url": "mqtt://127.0.0.1" })), 400, "\"topic\""),
        (mqtt(json!({ "url": "mqtt://127.0.0.1", "topic": "a/#/b" })), 400, "whole last level"),
        (mqtt(json!({ "url": "mqtt://mq.example", "topic": "a" })), 403, "--allow-outbound mq.example:1883"),
    ] {
        assert!(!define(&broker, "t", &latest(more)).expect_error(status, cause).body.contains("hunter2"));
    }
    assert_eq!(broker.get("/sources").expect(200).body, "[]");
}

#[cfg(target_os = "linux")]
#[test]
fn a_document_of_countless_values_is_refused_within_the_limit_on_memory() {
    let broker = Broker::in_memory(&["--max-memory", "256MiB"]);
    define(&broker, "t", &latest(json!({}))).expect(201);
    post(&broker, "t", format!("dev,temp\na,1{}", ",".repeat(30 << 20))).expect_error(413, "line 2");
    post(&broker, "t", format!("[{}1]", "1,".repeat(10 << 20))).expect_error(507, "--max-memory");
    assert!(broker.peak_memory() < 256 << 20);
    post(&broker, "t", "dev,temp\na,1").expect(200);
}

#[test]
fn a_file_defines_a_source_and_load_posts_files_to_it() {
    let (broker, folder) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    let file = json!({ "sources": { "t": latest(json!({ "grant": ["device"] })) } });
    assert_eq!(applied(&broker, &file, &[]), "created source t\n1 applied, 0 unchanged\n");
    assert_eq!(applied(&broker, &file, &[]), "nothing to change; 1 unchanged\n");
    assert_eq!(status(&broker, "t")["grant"], json!(["device"]));
    assert!(command(&broker, &["source", "list"]).prints().contains("ready"));
    let good = save(folder.path(), "a.csv.gz", gzip("dev;temp\na;1\n"));
    let shown = command(&broker, &["load", &good, "--source", "t", "--dry-run"]).prints();
    assert_eq!((shown.as_str(), count(&broker, "?s ?p ?o")), ("+ <urn:device:a> <urn:temp> \"1\" .\n", 0));
    let bad = save(folder.path(), "b.jsonl", "{\"dev\":\"b\",\"temp\":2}\n{}");
    command(&broker, &["load", &good, &bad, "--source", "t"]).fails(1, "row 2, field \"s\"");
    assert_eq!(broker.select(LATEST), ["s=<urn:device:a> t=1"]);
    applied(&broker, &json!({ "sources": {} }), &["--prune"]);
    broker.get("/sources/t").expect(404);
}
