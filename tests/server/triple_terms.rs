//! Triple terms and base directions, on every route.

use reqwest::blocking::RequestBuilder;
use serde_json::json;
use tempfile::TempDir;

use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, eventually, triplewire};
use crate::idempotency::keyed;
use crate::mirrors::brokers::{content, entities, publish};
use crate::mirrors::{LOOPBACK, follow};
use crate::operations::checkpoint;
use crate::outbound::{Mock, response};
use crate::subscriber::Subscriber;

/// Both Turtle and SPARQL. It has literals that a store may be tempted to rewrite, and blank nodes inside triple terms.
pub const DATA: &str = r#"<urn:a> a <urn:Thing> ; <urn:level> 01 ~ <urn:r> {| <urn:by> "م"@ar--rtl |} ;
    <urn:says> <<( _:b <urn:knows> <<( _:c <urn:age> "1.50"^^<http://www.w3.org/2001/XMLSchema#decimal> )>> )>> ;
    <urn:quotes> <<( <urn:b> <urn:name> "x, \"y\"\n"@en--ltr )>> . _:b <urn:name> "b" ."#;

const ANNOTATED: &str = "SELECT ?v ?by { << <urn:a> <urn:level> ?v >> <urn:by> ?by }";

trait Succeeds {
    /// A write to a graph gets 201 or 204, by whether that was empty.
    fn succeeds(self);
}

impl Succeeds for RequestBuilder {
    #[track_caller]
    fn succeeds(self) {
        let response = self.send().unwrap();
        assert!(response.status().is_success(), "{:?}", response.text());
    }
}

fn insert_data(broker: &Broker) {
    broker.update(&format!("INSERT DATA {{ {DATA} }}"));
}

/// The broker has just [`DATA`], and finds its triple terms by their components.
#[track_caller]
pub fn assert_has_data(broker: &Broker) {
    let fresh = Broker::in_memory(&[]);
    insert_data(&fresh);
    assert_eq!(content(broker, ""), content(&fresh, ""));
    assert_eq!(broker.select(ANNOTATED), ["v=01^^integer by=م@ar--rtl"]);
    let nested = "SELECT ?age { ?b <urn:name> 'b' . ?a ?says <<( ?b ?p <<( [] <urn:age> ?age )>> )>> }";
    assert_eq!(broker.select(nested), ["age=1.50^^decimal"]);
}

#[test]
fn every_rdf_format_carries_them_or_says_that_it_cannot() {
    let (source, copy) = (Broker::in_memory(&[]), Broker::in_memory(&[]));
    source.put("/store?default", "text/turtle", format!("VERSION \"1.2\" {DATA}")).succeeds();
    for format in
        ["text/turtle", "application/trig", "application/n-triples", "application/n-quads", "application/rdf+xml"]
    {
        let document = source.get("/store?default").header("accept", format).expect(200).body;
        copy.update("CLEAR ALL");
        copy.put("/store?default", format, document).succeeds();
        assert_has_data(&copy);
    }
    let json_ld = |query| source.query_request(query).header("accept", "application/ld+json");
    json_ld("CONSTRUCT WHERE { ?s ?p ?o }").expect_error(400, "JSON-LD has no triple terms; ask for Turtle");
    source
        .query_request("CONSTRUCT WHERE { ?s ?p ?o }")
        .header("accept", "text/n3")
        .expect_error(400, "N3 has no triple");
    let directed = json_ld("CONSTRUCT WHERE { ?s <urn:by> ?o }").expect(200).body;
    copy.put("/store?default", "application/ld+json", directed).succeeds();
    assert_eq!(copy.select("SELECT ?o { ?s ?p ?o }"), ["o=م@ar--rtl"]);
}

#[test]
fn rdf_xml_has_triple_terms_only_where_it_says_version_1_2() {
    let broker = Broker::in_memory(&[]);
    for (version, is_triple) in [("", false), ("r:version='1.2'", true)] {
        let document = format!(
            "<r:RDF xmlns:r='http://www.w3.org/1999/02/22-rdf-syntax-ns#' xmlns='urn:' {version}>
               <r:Description r:about='urn:a' xml:lang='en'><p r:parseType='Triple' r:annotation='urn:r'>
                 <r:Description r:about='urn:s'><q xml:lang=''>x</q></r:Description></p></r:Description></r:RDF>"
        );
        broker.put("/store?default", "application/rdf+xml", document).succeeds();
        assert_eq!(broker.ask("ASK { <urn:a> <urn:p> <<( <urn:s> <urn:q> 'x' )>> ~ <urn:r> }"), is_triple);
        assert_eq!(broker.ask("ASK { <urn:a> <urn:p> ?o FILTER isLiteral(?o) }"), !is_triple);
    }
}

#[test]
fn every_result_format_and_the_commands_show_them() {
    let broker = Broker::in_memory(&[]);
    insert_data(&broker);
    let query = "SELECT ?t { ?s <urn:quotes> ?t }";
    let result = |format| broker.query_request(query).header("accept", format).expect(200);
    let iri = |iri| json!({ "type": "uri", "value": iri });
    let object = json!({ "type": "literal", "value": "x, \"y\"\n", "xml:lang": "en", "its:dir": "ltr" });
    let components = json!({ "subject": iri("urn:b"), "predicate": iri("urn:name"), "object": object });
    let row = json!({ "t": { "type": "triple", "value": components } });
    assert_eq!(result("application/sparql-results+json").json()["results"]["bindings"], json!([row]));
    let written = r#"<<( <urn:b> <urn:name> "x, \"y\"\n"@en--ltr )>>"#;
    let cell = format!("\"{}\"", written.replace('"', "\"\""));
    assert_eq!(result("text/tab-separated-values").body, format!("?t\n{written}\n"));
    assert_eq!(result("text/csv").body, format!("t\r\n{cell}\r\n"));

    let printed = |format| command(&broker, &["query", query, "--format", format]).prints();
    assert_eq!(printed("jsonl"), format!("{row}\n"));
    assert_eq!(printed("csv"), format!("t\n{cell}\n"));
    assert_eq!(printed("table").lines().last(), Some(written));

    let unwritable = r#"SELECT (<<( <urn:s> <urn:p> "\u0001" )>> AS ?t) {}"#;
    broker.query_request(unwritable).header("accept", "application/sparql-results+xml").expect_error(400, "U+0001");
}

/// Another broker, started from a backup of this one.
fn restored_from(broker: &Broker) -> (Broker, TempDir) {
    let folder = TempDir::new().unwrap();
    let [file, data] = ["backup", "data"].map(|name| folder.path().join(name));
    command(broker, &["backup", file.to_str().unwrap()]).prints();
    triplewire().arg("restore").arg(&file).arg("--data").arg(&data).prints();
    (Broker::on_disk(&data, &[]), folder)
}

#[test]
fn they_outlast_a_kill_a_checkpoint_and_a_backup() {
    let [folder, files] = [(); 2].map(|()| TempDir::new().unwrap());
    let broker = Broker::on_disk(folder.path(), &[]);
    publish(&broker, "all", json!({}));
    command(&broker, &["load", &save(files.path(), "data.ttl", DATA)]).prints();
    let stream = |broker: &Broker| broker.get("/subscriptions/all").expect(200).json()["sequence"].take();
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    assert_has_data(&broker);
    checkpoint(&broker);
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    assert_has_data(&broker);
    // A PUT of the same waits until the view has been compared with the feed, from which it must not differ.
    crate::named::define(&broker, "all", &json!({ "sparql": crate::mirrors::brokers::EVERYTHING })).expect(200);
    assert_eq!(stream(&broker), 1);
    assert_has_data(&restored_from(&broker).0);
}

#[test]
fn a_large_document_is_indexed_by_their_components_also_after_a_restart() {
    let [folder, files] = [(); 2].map(|()| TempDir::new().unwrap());
    let line = |n| format!("<urn:r{n}> <urn:says> <<( <urn:s{n}> <urn:p> \"{n}\"@en--ltr )>> .\n");
    let document: String = (0..20_000).map(line).collect();
    let check = |broker: &Broker| {
        assert_eq!(broker.select("SELECT * { ?r <urn:says> <<( <urn:s19999> <urn:p> ?o )>> }").len(), 1);
        assert!(broker.ask("ASK { <urn:r7> ?p <<( ?s <urn:p> '7'@en--ltr )>> }"));
    };
    let broker = Broker::on_disk(folder.path(), &[]);
    broker.post("/store?default", "application/n-triples", &document).succeeds();
    check(&broker);
    broker.update("CLEAR ALL");
    command(&broker, &["load", &save(files.path(), "data.nt", &document)]).prints();
    check(&broker);
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    check(&broker);
    check(&restored_from(&broker).0);
}

#[test]
fn one_update_sent_again_with_other_values_annotates_each() {
    let broker = Broker::in_memory(&[]);
    let mut subscriber = Subscriber::new(&broker, "SELECT ?s ?v ?by { ?s <urn:level> ?v {| <urn:by> ?by |} }");
    let row = |n, level| format!("s=<urn:s{n}> v={level}^^integer by=m{n}");
    for n in 0..4 {
        broker.update(&format!("VERSION '1.2' INSERT DATA {{ <urn:s{n}> <urn:level> {n} {{| <urn:by> 'm{n}' |}} }}"));
        subscriber.expect(&[&row(n, n)], &[]);
        broker.update(&format!(
            "DELETE {{ <urn:s{n}> <urn:level> ?old ~ ?r }} INSERT {{ <urn:s{n}> <urn:level> 1{n} ~ ?r }}
             WHERE {{ <urn:s{n}> <urn:level> ?old ~ ?r }}"
        ));
        subscriber.expect(&[&row(n, 10 + n)], &[&row(n, n)]);
    }
    assert_eq!(broker.select("SELECT DISTINCT ?r { ?r ?reifies <<( ?s ?p ?o )>> }").len(), 4);
    assert_eq!(broker.select("SELECT * { ?s ?p ?o }").len(), 12);
}

#[test]
fn a_republished_document_keeps_the_blank_nodes_inside_them() {
    let broker = Broker::in_memory(&[]);
    let graph = "/store?graph=urn:g";
    let document = |size| format!("{DATA} [] <urn:p> [ <urn:size> {size} ] {{| <urn:by> <<( [] <urn:q> [] )>> |}} .");
    broker.put(graph, "text/turtle", document(1)).expect(201);
    let mut all = Subscriber::new(&broker, "SELECT ?s ?o { GRAPH <urn:g> { ?s ?p ?o } }");
    broker.put(graph, "text/turtle", document(1)).expect(204);
    broker.put(graph, "text/turtle", document(2)).expect(204);
    let change = all.next();
    assert_eq!((change.added, change.removed.len()), (vec![change.removed[0].replace("o=1^", "o=2^")], 1));

    // A node that another graph has only inside a triple term is not the document's to take, whatever that graph's size.
    for others in [0, 100] {
        let padding: String = (0..others).map(|n| format!("<urn:o> <urn:n> {n} .")).collect();
        let secret = "<urn:o> <urn:says> <<( <urn:o> <urn:p> <<( _:a <urn:secret> 2 )>> )>>";
        broker.update(&format!("CLEAR ALL; INSERT DATA {{ GRAPH <urn:g> {{ _:a <urn:p> 1 }} {secret} . {padding} }}"));
        broker.put(graph, "text/turtle", "[] <urn:p> 1 .").expect(204);
        assert!(!broker.ask("ASK { GRAPH <urn:g> { ?a <urn:p> 1 } ?o ?says <<( ?o ?p <<( ?a ?q 2 )>> )>> }"));
    }
}

#[test]
fn a_retried_document_is_known_again_though_its_blank_nodes_are_new() {
    let broker = Broker::in_memory(&[]);
    for _ in 0..2 {
        keyed(broker.post("/store?default", "text/turtle", DATA), "k").succeeds();
    }
    assert_has_data(&broker);
    keyed(broker.post("/store?default", "text/turtle", DATA.replace("1.50", "1.5")), "k").expect(422);
}

#[test]
fn a_mirror_follows_them_as_triples_and_as_entities() {
    for settings in [json!({}), entities(json!({}))] {
        let (source, mirror) = (Broker::in_memory(&[]), Broker::in_memory(&LOOPBACK));
        insert_data(&source);
        source.update("INSERT DATA { <urn:r> a <urn:Thing> }");
        publish(&source, "s", settings);
        follow(&mirror, &source.url("/subscriptions/s/ldes"), &json!({}));
        for update in [
            "DELETE { ?b <urn:name> 'b' } INSERT { ?b <urn:name> 'c' } WHERE { ?b <urn:name> 'b' }",
            "DELETE WHERE { ?a <urn:says> <<( ?b ?p ?o )>> . ?b <urn:name> ?name }",
            "INSERT DATA { <urn:a> <urn:size> [ <urn:v> 1 {| <urn:at> 2 {| <urn:by> 3 |} |} ] {| <urn:at> 4 |} }",
            "DELETE { ?r <urn:by> 3 } INSERT { ?r <urn:by> 5 } WHERE { ?r <urn:by> 3 }",
            "DELETE WHERE { ?r <urn:by> 5 ; ?reifies <<( ?s ?p ?o )>> }",
            "",
        ] {
            eventually(|| content(&mirror, "GRAPH <urn:copy>") == content(&source, ""));
            source.update(update);
        }
    }
}

#[test]
fn service_sends_their_patterns_and_reads_them_in_both_formats() {
    let (remote, local) = (Broker::in_memory(&[]), Broker::in_memory(&LOOPBACK));
    insert_data(&remote);
    let service = format!("SERVICE <{}>", remote.url("/query"));
    let annotated = format!("SELECT ?v ?by {{ {service} {{ <urn:a> <urn:level> ?v {{| <urn:by> ?by |}} }} }}");
    assert_eq!(local.select(&annotated), remote.select(ANNOTATED));
    for format in ["application/sparql-results+json", "application/sparql-results+xml"] {
        let all = remote.query_request("SELECT * { ?s ?p ?o }").header("accept", format).expect(200).body;
        let mock = Mock::reading(move |_, _| response(200, &format!("Content-Type: {format}"), &all));
        let address = &mock.address;
        local.update(&format!(
            "CLEAR ALL; INSERT {{ ?s ?p ?o }} WHERE {{ SERVICE <http://{address}/> {{ ?s ?p ?o }} }}"
        ));
        assert_has_data(&local);
    }
    let open = r#"{"type":"triple","value":{"object":"#.repeat(100_000);
    let deep = format!(r#"{{"results":{{"bindings":[{{"o":{open}"#);
    let mock = Mock::reading(move |_, _| response(200, "Content-Type: application/sparql-results+json", &deep));
    let query = format!("SELECT * {{ SERVICE <http://{}/> {{ ?s ?p ?o }} }}", mock.address);
    local.query_request(&query).expect_error(502, "more than 32 deep");
}

#[test]
fn nesting_past_the_limit_is_refused_wherever_it_comes_from() {
    let (broker, files) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    let statement =
        |depth| format!("<urn:s> <urn:p> {}<urn:o>{}", "<<( <urn:s> <urn:p> ".repeat(depth), " )>>".repeat(depth));
    for format in ["text/turtle", "application/trig", "application/n-triples", "application/n-quads"] {
        broker.post("/store?default", format, statement(32) + " .").succeeds();
        for depth in [33, 100_000] {
            broker.post("/store?default", format, statement(depth) + " .").expect_error(413, "more than 32 deep");
        }
    }
    broker.post("/store?default", "text/turtle", statement(32) + " ~ <urn:r> .").expect_error(413, "more than 32 deep");
    for template in ["?s ?p <<( ?s ?p ?o )>>", "?s ?p ?t"] {
        let bind = if template.ends_with("?t") { "BIND(TRIPLE(?s, ?p, ?o) AS ?t)" } else { "" };
        let update = format!("INSERT {{ {template} }} WHERE {{ ?s ?p ?o {bind} }}");
        broker.update_request(&update).expect_error(413, "more than 32 deep");
    }
    for name in ["deep.ttl", "deep.nt"] {
        let file = save(files.path(), name, format!("{} .\n{} .\n", statement(100_000), statement(32)));
        let rejects = files.path().join(format!("rejects-{name}"));
        command(&broker, &["load", &file, "--rejects", rejects.to_str().unwrap()]).finish("");
        assert!(std::fs::read_to_string(rejects).unwrap().contains("more than 32 deep"));
    }
    assert_eq!(command(&broker, &["query", "SELECT * { ?s ?p ?o }"]).prints().matches("\"triple\"").count(), 32);
}

#[test]
fn an_annotation_is_no_graph_block_to_a_load_that_leaves_statements_out() {
    let (broker, files) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    let file = save(files.path(), "data.trig", format!("{DATA}\n<urn:a> oops .\n"));
    command(&broker, &["load", &file, "--rejects", files.path().join("rejects").to_str().unwrap()]).finish("");
    assert_has_data(&broker);
}
