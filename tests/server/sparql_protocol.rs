//! Queries and updates over HTTP.

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput};
use reqwest::Method;
use serde_json::json;

use crate::harness::{Broker, Expect, gzip};

const QUERY: &str = "application/sparql-query";
const UPDATE: &str = "application/sparql-update";
const FORM: &str = "application/x-www-form-urlencoded";

#[test]
fn every_request_form_works_on_every_path() {
    let broker = Broker::in_memory(&[]);
    for (query, update) in [("/query", "/update"), ("/sparql", "/sparql"), ("/secure/query", "/secure/update")] {
        let done = broker
            .post(update, "Application/SPARQL-Update; charset=UTF-8", "CLEAR ALL")
            .header("accept", "application/html");
        assert_eq!(done.expect(200).json(), json!({ "response": { "body": "done", "isJson": false } }));
        broker
            .request(Method::POST, update)
            .form(&[("update", "INSERT DATA { <urn:s> <urn:p> 'é+%41&' }")])
            .expect(200);

        let text = "SELECT ?o { ?s ?p ?o }";
        for request in [
            broker.get(query).query(&[("query", text), ("format", "json")]),
            broker.post(query, QUERY, text),
            broker.post(query, QUERY, format!("\u{feff}{text}\r\n")),
            broker.post(query, QUERY, gzip(text)).header("content-encoding", "gzip"),
            broker.request(Method::POST, query).form(&[("query", text)]),
        ] {
            assert_eq!(request.expect(200).rows(), ["o=é+%41&"]);
        }
    }
}

#[test]
fn dataset_parameters_choose_the_graphs() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { <urn:s> <urn:p> 'd' GRAPH <urn:a> { <urn:s> <urn:p> 'a' } GRAPH <urn:b> { <urn:s> <urn:p> 'b' } }");
    let both = "SELECT ?o ?g FROM <urn:b> { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }";
    let parameters = "default-graph-uri=urn:a&named-graph-uri=urn:b&named-graph-uri=urn%3Ab&default-graph-uri=";
    assert_eq!(broker.post(&format!("/query?{parameters}"), QUERY, both).expect(200).rows(), ["o=a", "o=b g=<urn:b>"]);

    let copy = "INSERT { <urn:s> <urn:copy> ?o } WHERE { ?s <urn:p> ?o }";
    broker.request(Method::POST, "/update").form(&[("update", copy), ("using-graph-uri", "urn:b")]).expect(200);
    assert_eq!(broker.select("SELECT ?o { ?s <urn:copy> ?o }"), ["o=b"]);
    broker.post("/update?using-graph-uri=urn:b", UPDATE, format!("WITH <urn:a> {copy}")).expect_error(400, "");
    broker.post("/query?default-graph-uri=relative", QUERY, "ASK {}").expect_error(400, "absolute IRI");
}

#[test]
fn the_default_graph_is_a_union_only_when_asked() {
    for (flags, seen) in [(&[][..], false), (&["--union-default-graph"], true)] {
        let broker = Broker::in_memory(flags);
        broker.update("INSERT DATA { GRAPH <urn:g> { <urn:s> <urn:p> 1 } }");
        assert_eq!(broker.ask("ASK { ?s ?p ?o }"), seen);
        assert_eq!(broker.get("/query").expect(200).body.contains("UnionDefaultGraph"), seen);
    }
}

#[test]
fn accept_picks_the_format() {
    let broker = Broker::in_memory(&[]);
    let (select, construct) = ("SELECT (1 AS ?n) {}", "CONSTRUCT { <urn:s> <urn:p> 1 } {}");
    for (query, accept, chosen) in [
        (select, "*/*", "application/sparql-results+json"),
        (select, "application/json, text/plain, */*", "application/json"),
        (select, "text/csv;q=0.5, APPLICATION/sparql-results+xml; q=0.9, */*;q=0.1", "application/sparql-results+xml"),
        (select, "text/*, text/csv;q=0", "text/tab-separated-values"),
        (select, "text/html, image/gif, *; q=.2", "application/sparql-results+json"),
        (construct, "*/*", "text/turtle"),
        (construct, "application/json, text/plain, */*", "application/json"),
        (construct, "application/sparql-results+json, application/n-triples;q=0.5", "application/n-triples"),
    ] {
        let reply = broker.query_request(query).header("accept", accept).expect(200);
        assert_eq!(reply.header("content-type").split(';').next(), Some(chosen), "{accept}");
        assert_eq!(reply.header("vary"), "accept");
    }
    assert_eq!(broker.select(construct), ["subject=<urn:s> predicate=<urn:p> object=1^^integer"]);
    broker.query_request(select).header("accept", "text/turtle").expect_error(406, "text/csv");
}

#[test]
fn every_format_carries_awkward_terms_unchanged() {
    let broker = Broker::in_memory(&[]);
    let mut terms =
        [r#""a\"b\\c\r\n\t<&>é😀""#, r#""hi"@en"#, r#""01"^^<http://www.w3.org/2001/XMLSchema#int>"#, "<urn:o>"];
    terms.sort_unstable();
    broker.update(&format!("INSERT DATA {{ <urn:x:s> <urn:x:p> {} }}", terms.join(", ")));
    let fetch = |query, accept| {
        let body = broker.query_request(query).header("accept", accept).expect(200).body;
        assert!(!body.contains("c\r"), "{accept} has a bare carriage return");
        body
    };
    let check = |mut found: Vec<String>| {
        found.sort();
        assert_eq!(found, terms);
    };

    for format in [QueryResultsFormat::Json, QueryResultsFormat::Xml, QueryResultsFormat::Tsv] {
        let parser = QueryResultsParser::from_format(format);
        let body = fetch("SELECT ?unbound ?o { ?s ?p ?o }", format.media_type());
        let Ok(SliceQueryResultsParserOutput::Solutions(rows)) = parser.clone().for_slice(&body) else {
            panic!("{body}")
        };
        check(rows.map(|row| row.unwrap()["o"].to_string()).collect());
        for (query, answer) in [("ASK { ?s ?p ?o }", true), ("ASK { ?s ?p 7 }", false)] {
            let body = fetch(query, format.media_type());
            assert!(
                matches!(parser.clone().for_slice(&body), Ok(SliceQueryResultsParserOutput::Boolean(said)) if said == answer)
            );
        }
    }
    assert_eq!(fetch("SELECT ?a ?b { BIND('x,y' AS ?b) }", "text/csv"), "a,b\r\n,\"x,y\"\r\n");
    for extension in ["ttl", "nt", "nq", "trig", "n3", "rdf", "jsonld"] {
        let format = RdfFormat::from_extension(extension).unwrap();
        let body = fetch("CONSTRUCT WHERE { ?s ?p ?o }", format.media_type());
        check(RdfParser::from_format(format).for_slice(&body).map(|quad| quad.unwrap().object.to_string()).collect());
    }
}

#[test]
fn a_bad_request_is_named_and_changes_nothing() {
    let broker = Broker::in_memory(&["--max-body", "1KiB"]);
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }");
    let long = format!("CLEAR ALL #{}", "x".repeat(2000));

    broker.update_request("CLEAR ALL ;\nINSERT DATA { <urn:s> }").expect_error(400, "line 2");
    broker.query_request("SELECT * {\n\n ?s ?p }").expect_error(400, "line 3");
    broker.update_request("CLEAR ALL ; DROP GRAPH <urn:absent> ; LOAD <urn:x>").expect_error(403, "--allow-outbound");
    broker.get("/update?update=CLEAR+ALL").expect_error(400, "POST");
    broker.post("/sparql?update=CLEAR+ALL", FORM, "").expect_error(400, "POST");
    broker.post("/query", UPDATE, "CLEAR ALL").expect_error(400, "/update");
    broker.post("/update", QUERY, "ASK {}").expect_error(400, "/query");
    broker.post("/update", FORM, "update=CLEAR+ALL&update=CLEAR+ALL").expect_error(400, "more than once");
    broker.post("/update", FORM, "CLEAR ALL").expect_error(400, UPDATE);
    broker.post("/update", FORM, "update=CLEAR+ALL+%23%E9").expect_error(400, "UTF-8");
    broker.post("/update", UPDATE, b"CLEAR ALL #\xE9").expect_error(400, "UTF-8");
    broker.post("/update", "text/plain", "CLEAR ALL").expect_error(415, UPDATE);
    broker.post("/update", "application/sparql-update; charset=UTF-16", "CLEAR ALL").expect_error(415, "UTF-16");
    broker.update_request("CLEAR ALL").header("content-encoding", "br").expect_error(415, "gzip");
    broker.update_request("CLEAR ALL").header("content-encoding", "gzip").expect_error(400, "could not be read");
    broker.update_request(&long).expect_error(413, "--max-body");
    broker.post("/update", UPDATE, gzip(&long)).header("content-encoding", "gzip").expect_error(413, "--max-body");
    let chunked = reqwest::blocking::Body::new(std::io::Cursor::new(long));
    broker.update_request("").body(chunked).expect_error(413, "--max-body");
    broker.get("/query?qeury=ASK{}").expect_error(400, "\"query\"");
    broker.get("/nowhere").expect_error(404, "/nowhere");
    assert!(broker.put("/update", UPDATE, "CLEAR ALL").expect_error(405, "PUT").header("allow").contains("POST"));

    assert!(broker.ask("ASK { <urn:s> <urn:p> 1 }"));
}

#[test]
fn each_of_many_operations_sees_those_before_it_and_makes_its_own_nodes() {
    let broker = Broker::in_memory(&[]);
    let round = |n: usize| {
        format!(
            "DELETE {{ :c :n ?n }} INSERT {{ :c :n ?next . [] :at ?n ; :id ?id ; :tag 'x{n}' }} \
             WHERE {{ :c :n ?n BIND(?n + 1 AS ?next) BIND(UUID() AS ?id) }} ;\n\
             INSERT DATA {{ [] :round :r{n} }} ; INSERT {{ ?id :of :r{n} }} WHERE {{ BIND(UUID() AS ?id) }} ;\n"
        )
    };
    let request = format!("PREFIX : <urn:> INSERT DATA {{ :c :n 0 }} ;\n{}", (0..200).map(round).collect::<String>());
    broker.update_request(&format!("{request} INSERT DATA {{ :c }}")).expect_error(400, "line 402");
    broker.update(&request);
    for pattern in ["?x :at ?y", "?x :id ?y", "?x :tag ?y", "?x :round ?y", "?x :of ?y"] {
        let counts = format!("SELECT (COUNT(DISTINCT ?x) AS ?a) (COUNT(DISTINCT ?y) AS ?b) {{ {pattern} }}");
        assert!(
            broker.ask(&format!("PREFIX : <urn:> ASK {{ {{ {counts} }} FILTER(?a = 200 && ?b = 200) }}")),
            "{pattern}"
        );
    }
    broker.update(&format!("{request} PREFIX : <urn:other:> INSERT DATA {{ :c :n 0 }}"));
    assert!(broker.ask("ASK { <urn:c> <urn:n> 200, 400 . <urn:other:c> <urn:other:n> 0 }"));
}

#[test]
fn an_endpoint_describes_itself_and_resolves_relative_iris() {
    let broker = Broker::in_memory(&["--public-url", "https://data.example/broker"]);
    let description = broker.get("/sparql").header("accept", "application/n-triples").expect(200).body;
    assert!(
        description.contains("service-description#endpoint> <https://data.example/broker/sparql>"),
        "{description}"
    );
    assert!(description.contains("SPARQL11Update") && description.contains("SPARQL_Results_JSON"));
    assert_eq!(broker.select("SELECT ?x { BIND(<thing> AS ?x) }"), ["x=<https://data.example/broker/thing>"]);
    assert!(broker.get("/").expect(200).body.contains("/subscribe"));
    assert_eq!(broker.get("/health").expect(200).json()["status"], "ok");
}
