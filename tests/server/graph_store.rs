//! The Graph Store Protocol.

use std::io::Write;

use reqwest::Method;

use crate::harness::{Broker, Expect, gzip, read_head};
use crate::subscriber::Subscriber;

const TURTLE: &str = "text/turtle";
const EVERYTHING: &str = "SELECT ?g ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }";

fn triples(broker: &Broker, path: &str) -> Vec<String> {
    let body = broker.get(path).header("accept", "application/n-triples").expect(200).body;
    let mut lines: Vec<_> = body.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn a_graph_is_created_replaced_extended_and_deleted() {
    let broker = Broker::in_memory(&[]);
    for path in ["/store?graph=urn:g%2531", "/store/people/1.ttl"] {
        broker.get(path).expect_error(404, "");
        broker.request(Method::HEAD, path).expect(404);
        broker.put(path, TURTLE, "<urn:s> <urn:p> 'a' .").expect(201);
        broker.put(path, "text/turtle; charset=utf-8", "\u{feff}<urn:s> <urn:p> 'b' .\r\n").expect(204);
        broker.post(path, TURTLE, gzip("<urn:s> <urn:p> 'c' .")).header("content-encoding", "gzip").expect(200);
        assert_eq!(triples(&broker, path), [r#"<urn:s> <urn:p> "b" ."#, r#"<urn:s> <urn:p> "c" ."#]);
        let head = broker.request(Method::HEAD, path).expect(200);
        assert_eq!((head.header("content-type"), head.body.as_str()), ("text/turtle; charset=utf-8", ""));
        broker.request(Method::DELETE, path).expect(200);
        broker.request(Method::DELETE, path).expect_error(404, "no graph");
    }
}

#[test]
fn a_url_under_the_store_is_the_name_and_the_base_of_its_graph() {
    let broker = Broker::in_memory(&[]);
    broker.put("/store/doc", TURTLE, "<#me> <urn:p> 'a' .").expect(201);
    let name = broker.url("/store/doc");
    assert_eq!(triples(&broker, &format!("/store?graph={name}")), [format!("<{name}#me> <urn:p> \"a\" .")]);
}

#[test]
fn triples_posted_to_the_store_become_a_new_graph() {
    let broker = Broker::in_memory(&[]);
    let created = broker.post("/store", TURTLE, "<urn:s> <urn:p> 'a' .").expect(201);
    let location = created.header("location");
    assert_eq!(broker.select(EVERYTHING), [format!("g=<{location}> o=a")]);
    assert_eq!(triples(&broker, location.strip_prefix(&broker.url("")).unwrap()).len(), 1);
}

#[test]
fn the_whole_dataset_is_read_and_written_at_once() {
    let broker = Broker::in_memory(&[]);
    broker.put("/store?graph=urn:old", TURTLE, "<urn:s> <urn:p> 'old' .").expect(201);
    broker.put("/store", "application/trig", "<urn:s> <urn:p> 'd' . <urn:a> { <urn:s> <urn:p> 'a' }").expect(204);
    broker.post("/store", "application/n-quads", "<urn:s> <urn:p> \"b\" <urn:b> .").expect(200);
    let contents = ["g=<urn:a> o=a", "g=<urn:b> o=b", "o=d"];
    assert_eq!(broker.select(EVERYTHING), contents);
    assert_eq!(triples(&broker, "/store?default"), [r#"<urn:s> <urn:p> "d" ."#]);
    broker.get("/store").header("accept", TURTLE).expect_error(406, "application/n-quads");

    for format in ["application/trig", "application/n-quads", "application/ld+json"] {
        let dump = broker.get("/store").header("accept", format).expect(200).body;
        broker.request(Method::DELETE, "/store").expect(200);
        assert!(broker.select(EVERYTHING).is_empty());
        broker.post("/store", format, dump).expect(200);
        assert_eq!(broker.select(EVERYTHING), contents);
    }
}

#[test]
fn the_files_of_a_form_are_one_commit() {
    let broker = Broker::in_memory(&[]);
    let mut subscriber = Subscriber::new(&broker, "SELECT ?o { ?s ?p ?o }");
    let form = "--edge\r\nContent-Disposition: form-data; name=a\r\nContent-Type: text/turtle\r\n\r\n<urn:s> <urn:p> 'a' .\r\n\
        --edge\r\nContent-Disposition: form-data; name=b; filename=\"B.JSONLD\"\r\n\
        Content-Type: application/octet-stream\r\n\r\n{\"urn:p\":\"b\"}\r\n--edge--\r\n";
    let content_type = "multipart/form-data; boundary=edge";
    broker.post("/store?default", content_type, &form[..form.len() - 12]).expect_error(400, "multipart");
    broker.post("/store?default", content_type, form).expect(201);
    subscriber.expect(&["o=a", "o=b"], &[]);
}

#[test]
fn a_put_notifies_only_of_what_differs() {
    let broker = Broker::in_memory(&[]);
    broker.put("/store?graph=urn:g", TURTLE, "<urn:s> <urn:p> 'a', 'b' .").expect(201);
    let mut subscriber = Subscriber::new(&broker, "SELECT ?o { GRAPH <urn:g> { ?s ?p ?o } }");
    broker.put("/store?graph=urn:g", TURTLE, "<urn:s> <urn:p> 'b', 'a' .").expect(204);
    broker.put("/store?graph=urn:g", TURTLE, "<urn:s> <urn:p> 'b', 'c' .").expect(204);
    subscriber.expect(&["o=c"], &["o=a"]);
}

#[test]
fn a_bad_request_is_named_and_changes_nothing() {
    let broker = Broker::in_memory(&["--max-body", "1MiB"]);
    broker.put("/store?default", TURTLE, "<urn:s> <urn:p> 'kept' .").expect(201);
    let good = "<urn:s> <urn:p> 'new' .\n";

    broker.put("/store?default", TURTLE, format!("{good}<urn:s> ; .")).expect_error(400, "line 2, column 9");
    broker.put("/store?default", "application/trig", "<urn:g> { <urn:s> <urn:p> 1 }").expect_error(400, "<urn:g>");
    broker.put("/store?default", "image/png", good).expect_error(415, TURTLE);
    broker
        .put("/store?default", TURTLE, gzip(good.repeat(50_000)))
        .header("content-encoding", "gzip")
        .expect_error(413, "--max-body");
    let cut_short = gzip(good).split_last_chunk::<4>().unwrap().0.to_vec();
    broker
        .put("/store?default", TURTLE, cut_short)
        .header("content-encoding", "gzip")
        .expect_error(400, "could not be read");
    broker.put("/store?grahp=urn:g", TURTLE, good).expect_error(400, "grahp");
    broker.put("/store?graph=urn:g&default", TURTLE, good).expect_error(400, "more than one");
    broker.request(Method::DELETE, "/store?graph-uri=urn:g").expect_error(400, "graph-uri");
    broker.request(Method::DELETE, "/store?graph=").expect_error(400, "absolute IRI");
    broker.request(Method::DELETE, "/store/").expect_error(404, "");

    let mut broken_off = broker.connect();
    let head =
        "PUT /store?default HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/turtle\r\nContent-Length: 999\r\n\r\n";
    write!(broken_off, "{head}{good}").unwrap();
    broken_off.shutdown(std::net::Shutdown::Write).unwrap();
    std::io::read_to_string(broken_off).unwrap();

    assert_eq!(broker.select(EVERYTHING), ["o=kept"]);
}

#[test]
fn a_client_that_sends_everything_before_it_reads_hears_why_it_was_refused() {
    let broker = Broker::in_memory(&["--max-body", "20MiB"]);
    for (size, status) in [(16 << 20, "400"), (24 << 20, "413")] {
        let mut connection = broker.connect();
        let head = format!(
            "PUT /store HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/turtle\r\nContent-Length: {size}\r\n\r\n"
        );
        connection.write_all(&[head.as_bytes(), &b"; ".repeat(size / 2)].concat()).unwrap();
        assert_eq!(read_head(&mut connection).split(' ').nth(1), Some(status));
    }
}
