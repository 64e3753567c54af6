//! Logs of RDF Messages as the body of a request to `/store`.

use std::io::Write;

use crate::harness::{Broker, Expect, gzip, read_head};
use crate::subscriber::Subscriber;

const VERSION: &str = "VERSION \"1.2-messages\"\n";
const VALUES: &str = "SELECT ?v { ?s <urn:v> ?v }";

fn message(value: usize) -> String {
    format!("_:a <urn:v> \"{value}\" .\nMESSAGE\n")
}

#[test]
fn each_message_is_one_commit_however_the_log_is_announced() {
    for syntax in ["text/turtle", "application/trig", "application/n-triples", "application/n-quads"] {
        let broker = Broker::in_memory(&[]);
        let mut values = Subscriber::new(&broker, VALUES);
        for (parameter, start) in [("", VERSION), ("; version=1.2-messages", ""), (";Version=\"1.1-messages\"", "")] {
            let log = [start, &message(1), "MESSAGE\n", &message(1)].concat();
            let reply = broker.post("/store?default", &format!("{syntax}{parameter}"), log).expect(200);
            assert_eq!(reply.json()["committed"], 3);
            values.expect(&["v=1"], &[]);
            values.expect(&["v=1"], &[]);
        }
        broker.post("/store?default", syntax, message(2)).expect_error(400, "a delimiter needs");
        assert_eq!(broker.select(VALUES).len(), 6);
    }
}

#[test]
fn messages_keep_their_order_whatever_their_size() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::on_disk(folder.path(), &["--max-queue", "400"]);
    let mut values = Subscriber::new(&broker, VALUES);
    let bulk: String = (0..9000).map(|n| format!("_:a <urn:bulk> {n} .\n")).collect();
    let log: String = (0..3000).map(|n| [if n % 1000 == 500 { &bulk } else { "" }, &message(n)].concat()).collect();
    let request = broker.post("/store?default", "text/turtle; version=1.2-messages", gzip(log));
    assert_eq!(request.header("content-encoding", "gzip").expect(200).json()["committed"], 3000);
    (0..3000).for_each(|n| values.expect(&[&format!("v={n}")], &[]));
}

#[test]
fn an_error_says_how_far_the_log_got() {
    let broker = Broker::in_memory(&[]);
    for (bad, cause) in
        [("_:a <urn:v> \"x\" ; 1 .", "line 6, column 19"), ("<urn:g> { _:a <urn:v> 1 }", "names the graph")]
    {
        let log = [VERSION, &message(1), &message(2), bad, "\nMESSAGE\n", &message(3)].concat();
        let reply = broker.post("/store?default", "application/trig", log).expect_error(400, cause);
        assert!(reply.body.contains("message 3 failed, after 2 were committed"), "{}", reply.body);
        assert_eq!(reply.json()["committed"], 2);
    }
    assert_eq!(broker.select(VALUES), ["v=1", "v=1", "v=2", "v=2"]);
}

#[test]
fn a_message_is_committed_before_the_next_arrives() {
    let broker = Broker::in_memory(&[]);
    let mut values = Subscriber::new(&broker, VALUES);
    let mut connection = broker.connect();
    let head = "Content-Type: text/turtle; version=1.2-messages\r\nTransfer-Encoding: chunked";
    write!(connection, "POST /store?default HTTP/1.1\r\nHost: {}\r\n{head}\r\n\r\n", broker.addresses[0]).unwrap();
    for n in 0..3 {
        write!(connection, "{:x}\r\n{}\r\n", message(n).len(), message(n)).unwrap();
        values.expect(&[&format!("v={n}")], &[]);
    }
    write!(connection, "0\r\n\r\n").unwrap();
    assert!(read_head(&mut connection).starts_with("HTTP/1.1 200"));
}

#[test]
fn each_message_does_what_a_request_of_its_own_would() {
    let broker = Broker::in_memory(&[]);
    let (mut values, log) = (Subscriber::new(&broker, VALUES), [VERSION, &message(1), &message(2)].concat());
    assert_eq!(broker.put("/store?default", "text/turtle", &log).expect(200).json()["committed"], 2);
    values.expect(&["v=1"], &[]);
    values.expect(&["v=2"], &["v=1"]);

    let minted = broker.post("/store", "text/turtle", &log).expect(201).header("location").to_owned();
    assert_eq!(broker.select(&format!("SELECT ?v {{ GRAPH <{minted}> {{ ?s ?p ?v }} }}")), ["v=1", "v=2"]);
    broker.post("/store", "application/trig", format!("{VERSION} <urn:g> {{ [] <urn:v> 3 }} MESSAGE")).expect(200);
    assert!(broker.ask("ASK { GRAPH <urn:g> { ?s ?p 3 } }"));
}
