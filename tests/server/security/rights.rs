//! Rights per graph, as the routes show them.

use std::io::Write;

use reqwest::Method;
use serde_json::json;

use super::{EVERY_QUAD, Site};
use crate::harness::{Expect, eventually, read_head, rows};
use crate::subscriber::Socket;

/// A site with a triple in each of four graphs, and an admin's token.
fn filled(arguments: &[&str]) -> (Site, String) {
    let site = Site::new(arguments);
    let admin = site.log_in("root --scope admin");
    let graphs = ["a:1", "a:2", "b"].map(|name| format!("GRAPH <urn:{name}> {{ <urn:s> <urn:p> '{name}' }}")).join(" ");
    site.update(&admin, &format!("INSERT DATA {{ <urn:s> <urn:p> 'plain' {graphs} }}")).expect(200);
    (site, admin)
}

fn seen(site: &Site, token: &str) -> Vec<String> {
    site.broker.query_request(EVERY_QUAD).bearer_auth(token).expect(200).rows()
}

#[test]
fn graphs_are_granted_by_name_by_prefix_or_as_the_default() {
    let (site, admin) = filled(&[]);
    assert_eq!(seen(&site, &site.log_in("exact --read-graph urn:a --read-graph urn:b")), ["g=<urn:b> o=b"]);
    assert_eq!(seen(&site, &site.log_in("prefix --read-graph urn:a:*")), ["g=<urn:a:1> o=a:1", "g=<urn:a:2> o=a:2"]);
    assert_eq!(seen(&site, &site.log_in("plain --read-graph default")), ["o=plain"]);

    let (writer, before) = (site.log_in("writer --scope write --write-graph urn:a:*"), seen(&site, &admin));
    let inside = "INSERT DATA { GRAPH <urn:a:3> { <urn:s> <urn:p> 3 } }";
    site.update(&writer, &format!("{inside} ; CLEAR GRAPH <urn:b>")).expect_error(403, "<urn:b>");
    assert_eq!(seen(&site, &admin), before);
    site.update(&writer, inside).expect(200);
    assert_eq!(seen(&site, &admin).len(), 5);
}

#[test]
fn no_reply_tells_a_hidden_graph_from_a_missing_one() {
    let (site, _) = filled(&[]);
    for rights in ["outsider --write-graph urn:a:1", "dropper --write-graph *"] {
        let token = site.log_in(&format!("{rights} --scope read,write --read-graph urn:a:1"));
        for method in [Method::GET, Method::POST, Method::PUT, Method::DELETE] {
            let [hidden, missing] = ["urn:b".into(), format!("urn:missing:{method}")].map(|graph: String| {
                let request = site.broker.request(method.clone(), &format!("/store?graph={graph}")).bearer_auth(&token);
                let reply = request.header("content-type", "text/turtle").body("<urn:s> <urn:p> 0 .").send().unwrap();
                (reply.status(), reply.text().unwrap().replace(&graph, "G"))
            });
            assert_eq!(hidden, missing, "{rights}: {method}");
        }
    }
}

#[test]
fn only_a_client_that_may_read_what_it_may_write_is_told_what_it_changed() {
    let (site, _) = filled(&[]);
    for (rights, is_told) in [
        ("blind --scope write", false),
        ("wider --scope read,write --read-graph urn:a:1 --write-graph urn:a:*", false),
        ("narrower --scope read,write --read-graph urn:a:* --write-graph urn:a:2", true),
    ] {
        let reply = site.update(&site.log_in(rights), "CLEAR SILENT GRAPH <urn:a:2>").send().unwrap();
        let told = ["quads-added", "quads-removed"].map(|name| reply.headers().contains_key(name));
        assert_eq!((reply.status().as_u16(), told), (200, [is_told; 2]), "{rights}");
    }
}

#[test]
fn an_update_is_refused_if_it_reads_what_its_client_may_only_write() {
    let folder = tempfile::tempdir().unwrap();
    let (profile, replace) =
        (folder.path().join("oven.jsap"), "DELETE WHERE { <urn:s> <urn:p> ?o } ; INSERT DATA { <urn:s> <urn:p> 21 }");
    std::fs::write(&profile, json!({ "updates": { "SET": { "sparql": replace } } }).to_string()).unwrap();
    let (site, admin) = filled(&["--jsap", profile.to_str().unwrap()]);
    let (device, before) = (site.log_in("device --scope write"), seen(&site, &admin));
    site.update(&device, replace).expect_error(403, "--scope read,write");
    site.broker
        .post("/jsap/oven/updates/SET", "application/json", "{}")
        .bearer_auth(&device)
        .expect_error(403, "not read");

    let partial = site.log_in("partial --scope read,write --read-graph urn:a:* --write-graph *");
    for text in [
        replace,
        "COPY <urn:b> TO <urn:a:1>",
        "MOVE <urn:b> TO <urn:a:1>",
        "ADD DEFAULT TO <urn:a:1>",
        "ADD <urn:missing> TO <urn:a:1>",
        "DELETE WHERE { GRAPH <urn:b> { ?s ?p ?o } }",
        "DELETE WHERE { GRAPH ?g { ?s ?p ?o } }",
        "WITH <urn:b> DELETE { ?s <urn:p> ?o } WHERE { ?s <urn:p>+ ?o }",
        "INSERT { <urn:s> <urn:p> 1 } WHERE { FILTER NOT EXISTS { GRAPH <urn:b> {} } }",
    ] {
        site.update(&partial, text).expect_error(403, "may write but not read");
    }
    assert_eq!(seen(&site, &admin), before);

    site.update(&partial, "DELETE WHERE { GRAPH <urn:a:1> { ?s ?p ?o } }").expect(200);
    site.update(&partial, "DELETE WHERE { GRAPH <urn:b> { ?s ?p ?o } }").expect(403);
    site.update(&partial, "DELETE { GRAPH ?g { ?s ?p ?o } } USING NAMED <urn:a:2> WHERE { GRAPH ?g { ?s ?p ?o } }")
        .expect(200);
    site.update(&device, "CLEAR DEFAULT ; INSERT { <urn:s> <urn:p> ?o } WHERE { BIND('new' AS ?o) }").expect(200);
    assert_eq!(seen(&site, &admin), ["g=<urn:b> o=b", "o=new"]);
    site.update(&device, "CLEAR ALL").expect(200);
    assert_eq!(seen(&site, &admin), [""; 0]);
}

#[test]
fn public_graphs_need_no_credentials_and_give_no_more() {
    let (site, admin) = filled(&["--public-read", "urn:b"]);
    assert_eq!(site.broker.select(EVERY_QUAD), ["g=<urn:b> o=b"]);
    assert_eq!(seen(&site, &site.log_in("plain --read-graph default")), ["g=<urn:b> o=b", "o=plain"]);
    site.ask("garbage").expect(401);
    site.broker.post("/sparql", "application/sparql-update", "CLEAR GRAPH <urn:b>").expect(401);

    let mut socket = Socket::open(&site.broker);
    let first = socket.exchange(&json!({ "subscribe": { "sparql": EVERY_QUAD } }));
    assert_eq!(rows(&first["notification"]["addedResults"]), ["g=<urn:b> o=b"]);
    let id = first["notification"]["spuid"].as_str().unwrap().rsplit('/').next().unwrap();
    for path in ["/subscriptions".into(), format!("/subscriptions/{id}"), format!("/subscriptions/{id}/results")] {
        site.broker.get(&path).expect(401);
    }
    site.update(&admin, "CLEAR GRAPH <urn:a:1>").expect(200);
    site.update(&admin, "CLEAR GRAPH <urn:b>").expect(200);
    assert_eq!(rows(&socket.receive()["notification"]["removedResults"]), ["g=<urn:b> o=b"]);
}

#[test]
fn an_admin_sees_a_subscription_as_its_owner_does_or_not_at_all() {
    let (site, admin) = filled(&[]);
    let [owner, stranger] = ["owner --read-graph urn:b", "stranger"].map(|words| site.log_in(words));
    let narrow_admin = site.log_in("deputy --scope admin --read-graph urn:a:* --write-graph *");
    let (_socket, id) = site.subscribe(&owner);
    let listed =
        |token| site.broker.get("/subscriptions").bearer_auth(token).expect(200).json().as_array().unwrap().len();
    assert_eq!([&owner, &stranger, &admin, &narrow_admin].map(listed), [1, 0, 1, 1]);

    let results = |token| site.broker.get(&format!("/subscriptions/{id}/results")).bearer_auth(token);
    assert_eq!(results(&admin).expect(200).rows(), ["g=<urn:b> o=b"]);
    results(&narrow_admin).expect_error(403, "may not read");
}

#[test]
fn a_body_that_is_still_arriving_has_no_effect_once_its_client_loses_a_right() {
    let site = Site::new(&[]);
    let admin = site.log_in("admin --scope admin");
    let holds = |value: u8| {
        let ask = site.broker.query_request(&format!("ASK {{ <urn:s> <urn:p> {value} }}"));
        ask.bearer_auth(&admin).expect(200).json()["boolean"] == true
    };
    let log = "VERSION \"1.2-messages\"\n<urn:s> <urn:p> 1 .\nMESSAGE\n";
    let triple = "<urn:s> <urn:p> 2 .\n";
    let requests = [
        ("/store?default", "text/turtle", log, triple),
        ("/store?default", "text/turtle", "", triple),
        ("/update", "application/sparql-update", "INSERT DATA ", "{ <urn:s> <urn:p> 2 }"),
    ];
    for (name, change) in [("ada", "remove ada"), ("bob", "set bob --write-graph urn:other")] {
        let token = site.log_in(&format!("{name} --scope write"));
        let begun = requests.map(|(path, media_type, start, rest)| {
            let (mut stream, length) = (site.broker.connect(), start.len() + rest.len());
            let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n");
            write!(
                stream,
                "{head}Content-Type: {media_type}\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n\r\n"
            )
            .unwrap();
            assert!(read_head(&mut stream).starts_with("HTTP/1.1 100"));
            stream.write_all(start.as_bytes()).unwrap();
            (stream, rest)
        });
        eventually(|| holds(1));
        site.client(change);
        eventually(|| site.update(&token, "INSERT DATA { <urn:s> <urn:p> 3 }").send().unwrap().status() != 200);
        for (mut stream, rest) in begun {
            stream.write_all(rest.as_bytes()).unwrap();
            let head = read_head(&mut stream);
            assert!(head.starts_with("HTTP/1.1 401"), "{change}: {head}");
        }
        assert!(!holds(2), "{change}");
    }
}
