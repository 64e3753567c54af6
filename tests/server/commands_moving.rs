//! `load` and `export`.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;
use tempfile::TempDir;

use crate::commands_harness::{Run, as_on_windows, command, save};
use crate::harness::{Broker, gzip, read_head};

const QUADS: &str = "SELECT ?g ?s ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }";

#[test]
fn files_are_loaded_whole_or_not_at_all() {
    let (folder, broker) = (TempDir::new().unwrap(), Broker::in_memory(&[]));
    let good = save(folder.path(), "good.TTL.GZ", gzip("<s> <p> 01.50 ."));
    let bad = save(folder.path(), "bad.ttl", "<urn:s> <urn:p> 1 .\n<urn:s> oops");
    let cut = save(folder.path(), "cut.nt.gz", &gzip("<urn:s> <urn:p> \"1\" .\n")[..20]);
    command(&broker, &["load", &good, &bad]).fails(1, "bad.ttl: invalid Turtle at line 2");
    command(&broker, &["load", &cut]).fails(1, "cut.nt.gz");
    command(&broker, &["load", &good, "--graph", "relative"]).fails(2, "--graph");
    assert!(broker.select(QUADS).is_empty());
    command(&broker, &["load", &good, "--base", "http://a.example/", "--graph", "urn:g"]).prints();
    let piped = command(&broker, &["load", "-", "--format", "turtle"]).finish("<urn:s> <urn:p> 'piped' .");
    assert_eq!(piped.errors, "loaded 1 statement\n");
    assert_eq!(broker.select(QUADS), ["g=<urn:g> s=<http://a.example/s> o=01.50^^decimal", "s=<urn:s> o=piped"]);
}

#[test]
fn invalid_lines_are_set_aside() {
    let (folder, broker) = (TempDir::new().unwrap(), Broker::in_memory(&[]));
    let lines = "_:a <urn:p> \"1\" .\n<urn:a b> <urn:p> \"2\" .\n<urn:s> <urn:p> \"3\n_:a <urn:q> \"4\" <urn:g> .\n";
    let (dump, rejects) = (save(folder.path(), "dump.nq", as_on_windows(lines)), save(folder.path(), "rejects.nq", ""));
    command(&broker, &["load", &dump, "--rejects", &rejects]).fails(0, "2 invalid lines set aside");
    assert!(broker.ask("ASK { ?a <urn:p> '1' GRAPH <urn:g> { ?a <urn:q> '4' } }"));
    assert_eq!(broker.select(QUADS).len(), 2);
    let kept = std::fs::read_to_string(&rejects).unwrap();
    let kept: Vec<_> = kept.lines().collect();
    assert!(kept[0].contains("dump.nq, line 2: ") && kept[2].contains("dump.nq, line 3: "), "{kept:?}");
    assert_eq!([kept[1], kept[3]], ["<urn:a b> <urn:p> \"2\" .", "<urn:s> <urn:p> \"3"]);
    command(&broker, &["load", &dump, "--rejects", &rejects]).fails(2, "would be lost");
}

#[test]
fn an_export_and_an_endpoint_give_the_same_data() {
    let (folder, source) = (TempDir::new().unwrap(), Broker::in_memory(&["--union-default-graph"]));
    source.update("INSERT DATA { _:a <urn:p> 'a\\n\"'@en GRAPH <urn:g> { _:a <urn:q> 007 } }");
    let dump = save(folder.path(), "dump.trig.gz", "earlier");
    command(&source, &["export", "--output", &dump, "--graph", "urn:none"]).fails(1, "urn:none");
    assert_eq!(std::fs::read_to_string(&dump).unwrap(), "earlier");
    command(&source, &["export", "--format", "ttl"]).fails(2, "holds one graph");
    assert!(command(&source, &["export", "--graph", "urn:g", "--format", "ttl"]).prints().contains("007"));
    command(&source, &["export", "--output", &dump]).prints();
    for arguments in [&["load", &dump][..], &["load", "--from", &source.url("/sparql"), "--union-source"]] {
        let target = Broker::in_memory(&[]);
        command(&target, arguments).prints();
        assert!(target.ask("ASK { ?a <urn:p> 'a\\n\"'@en GRAPH <urn:g> { ?a <urn:q> 007 } }"), "{arguments:?}");
        assert_eq!(target.select(QUADS).len(), 2);
    }
}

#[test]
fn a_source_that_cuts_its_result_short_is_noticed_and_gets_no_credentials() {
    let (broker, listener) = (Broker::in_memory(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/sparql", listener.local_addr().unwrap());
    let iri = json!({ "type": "uri", "value": "urn:a" });
    let rows = [json!({ "n": { "type": "literal", "value": "2" } }), json!({ "s": iri, "p": iri, "o": iri })];
    let source = std::thread::spawn(move || {
        rows.map(|row| {
            let mut stream = listener.accept().unwrap().0;
            let head = read_head(&mut stream);
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            stream.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
            let body = json!({ "head": { "vars": ["n", "s", "p", "o"] }, "results": { "bindings": [row] } });
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").unwrap();
            head
        })
    });
    command(&broker, &["load", "--from", &url, "--token", "hush"]).fails(1, "counts 2 statements but sent 1");
    assert!(source.join().unwrap().iter().all(|head| !head.contains("hush")));
    assert!(broker.select(QUADS).is_empty());
}
