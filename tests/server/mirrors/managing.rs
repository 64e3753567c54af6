//! Making, changing and deleting mirrors.

use std::net::TcpListener;

use reqwest::Method;
use serde_json::{Value, json};

use super::others::Publisher;
use super::{COPY, LOOPBACK, assert_fails, caught_up, definition, follow, status};
use crate::harness::{Broker, Expect, eventually};
use crate::outbound::response;
use crate::security::Site;

const JSON: &str = "application/json";
const MINE: &str = "INSERT DATA { GRAPH <urn:copy> { <urn:my> <urn:own> 1 } }";
const HAS_MINE: &str = "ASK { GRAPH <urn:copy> { <urn:my> ?p ?o } }";

#[test]
fn a_bad_definition_is_refused_with_its_cause() {
    let (publisher, mirror) = (Publisher::of_one(), Broker::in_memory(&LOOPBACK));
    let url = publisher.url("/root");
    for (more, cause) in [
        (json!({ "graph": "copy" }), "absolute IRI"),
        (json!({ "stream": "root" }), "no URL"),
        (json!({ "stream": url.replace("//", "//me:secret@") }), "credentials in headers"),
        (json!({ "stream": format!("{url}?access_token=secret") }), "credentials in headers"),
        (json!({ "grpah": "urn:g" }), "unknown field `grpah`"),
        (json!({ "pollSeconds": -1 }), "pollSeconds must be"),
        (json!({ "timezone": "CET" }), "timezone must be"),
        (json!({ "token": "a\r\nb: c" }), "cannot carry"),
        (json!({ "headers": { "Host": "a" } }), "cannot be set"),
        (json!({ "token": "a", "headers": { "Authorization": "b" } }), "beside a token"),
    ] {
        mirror.put("/mirrors/m", JSON, definition(&url, &more)).expect_error(400, cause);
    }
    mirror.put("/mirrors/a/b", JSON, definition(&url, &Value::Null)).expect_error(400, "a name is");
    assert_eq!(mirror.get("/mirrors").expect(200).json(), json!([]));
    Broker::in_memory(&[])
        .put("/mirrors/m", JSON, definition(&url, &Value::Null))
        .expect_error(403, "--allow-outbound");
    assert_eq!(publisher.mock.requests(), [""; 0]);
}

#[test]
fn other_data_in_the_graph_goes_only_on_request() {
    let (publisher, mirror) = (Publisher::of_one(), Broker::in_memory(&LOOPBACK));
    let put = |name: &str, path, more| mirror.put(name, JSON, definition(&publisher.url(path), &more));
    publisher.answer("/late", response(503, "Retry-After: 3600", ""));
    put("/mirrors/m", "/late", Value::Null).expect(201);
    put("/mirrors/rival", "/root", json!({ "replace": true })).expect_error(409, "another mirror");
    mirror.update(MINE);
    put("/mirrors/m", "/root", Value::Null).expect(200);
    assert_fails(&mirror, "failed", "has other data");

    mirror.request(Method::DELETE, "/mirrors/m").expect(204);
    put("/mirrors/m", "/root", Value::Null).expect_error(409, "\"replace\":true");
    assert!(mirror.ask(HAS_MINE));
    put("/mirrors/m", "/root", json!({ "replace": true })).expect(201);
    caught_up(&mirror);
    assert!(!mirror.ask(HAS_MINE) && mirror.select(COPY).len() == 2);
}

#[test]
fn a_mirror_keeps_its_place_until_its_stream_changes_and_leaves_its_graph_behind() {
    let (first, second, folder) = (Publisher::of_one(), Publisher::of_one(), tempfile::tempdir().unwrap());
    let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    follow(&mirror, &first.url("/root"), &Value::Null);
    caught_up(&mirror);
    let copy = mirror.select(COPY);
    for (publisher, more) in [(&first, Value::Null), (&first, json!({ "token": "new" })), (&second, Value::Null)] {
        mirror.put("/mirrors/m", JSON, definition(&publisher.url("/root"), &more)).expect(200);
        assert_eq!(caught_up(&mirror)["members"], 1);
        assert_eq!(mirror.select(COPY).len(), copy.len());
    }
    assert_eq!(mirror.get("/mirrors").expect(200).json()[0]["stream"], second.url("/root"));

    mirror.request(Method::DELETE, "/mirrors/m").expect(204);
    drop(mirror);
    let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    mirror.get("/mirrors/m").expect_error(404, "no such mirror");
    assert_eq!(mirror.select(COPY).len(), copy.len());
}

#[test]
fn a_mirror_is_for_those_who_may_write_its_graph() {
    let (publisher, site) = (Publisher::of_one(), Site::new(&LOOPBACK));
    let [keeper, other] =
        ["copy", "other"].map(|it| site.log_in(&format!("{it} --scope read,write --write-graph urn:{it}")));
    let put = |token, more| {
        site.broker.put("/mirrors/m", JSON, definition(&publisher.url("/root"), &more)).bearer_auth(token)
    };
    put(&other, Value::Null).expect_error(403, "may not write");
    put(&keeper, Value::Null).expect(201);
    put(&other, json!({ "graph": "urn:other" })).expect_error(403, "may not write");
    for method in [Method::GET, Method::DELETE] {
        site.broker.request(method, "/mirrors/m").bearer_auth(&other).expect_error(403, "may not write");
    }
    let seen_by = |token| site.broker.get("/mirrors").bearer_auth(token).expect(200).json().as_array().unwrap().len();
    assert_eq!((seen_by(&keeper), seen_by(&other)), (1, 0));
}

#[test]
fn a_client_that_may_not_read_a_graph_is_not_told_whether_it_has_data() {
    let (publisher, site) = (Publisher::of_one(), Site::new(&LOOPBACK));
    let (blind, admin) = (site.log_in("blind --scope write"), site.log_in("admin --scope admin"));
    let put = |token, path, more| {
        site.broker.put("/mirrors/m", JSON, definition(&publisher.url(path), &more)).bearer_auth(token)
    };
    let refusal = || put(&blind, "/root", Value::Null).expect_error(403, "\"replace\":true").body;
    let while_empty = refusal();
    site.update(&admin, MINE).expect(200);
    assert_eq!(refusal(), while_empty);

    // The data comes between another client's PUT and the mirror's first commit.
    site.update(&admin, "CLEAR ALL").expect(200);
    publisher.answer("/late", response(503, "Retry-After: 3600", ""));
    put(&admin, "/late", Value::Null).expect(201);
    site.update(&admin, MINE).expect(200);
    put(&admin, "/root", Value::Null).expect(200);
    let seen = |token, path| site.broker.get(path).bearer_auth(token).expect(200).body;
    eventually(|| seen(&admin, "/mirrors/m").contains("other data"));
    for path in ["/mirrors", "/mirrors/m"] {
        let status = seen(&blind, path);
        assert!(!status.contains("other data") && !status.contains("failed"), "{status}");
    }
    assert_eq!(refusal(), while_empty);
    put(&blind, "/root", json!({ "replace": true })).expect(200);
    eventually(|| seen(&blind, "/mirrors/m").contains("following"));
}

#[cfg(unix)]
#[test]
fn a_server_that_never_answers_holds_up_neither_a_change_nor_a_stop() {
    let (silent, mirror) = (TcpListener::bind("127.0.0.1:0").unwrap(), Broker::in_memory(&LOOPBACK));
    let url = format!("http://{}/root", silent.local_addr().unwrap());
    follow(&mirror, &url, &Value::Null);
    let first = silent.accept().unwrap();
    mirror.put("/mirrors/m", JSON, definition(&url, &Value::Null)).expect(200);
    let second = silent.accept().unwrap();
    assert_eq!(status(&mirror)["state"], "copying");
    let started = std::time::Instant::now();
    mirror.signal("TERM");
    assert!(mirror.wait().success());
    assert!(started.elapsed().as_secs() < 25, "it waited for the request to time out");
    drop((first, second));
}

#[test]
fn an_admin_makes_a_mirror_only_where_it_may_write() {
    let (publisher, site) = (Publisher::of_one(), Site::new(&LOOPBACK));
    let (keeper, admin) =
        (site.log_in("keeper --scope write"), site.log_in("admin --scope admin --write-graph urn:other"));
    let put = || site.broker.put("/mirrors/m", JSON, definition(&publisher.url("/root"), &json!({ "replace": true })));
    put().bearer_auth(&admin).expect_error(403, "may not write");
    put().bearer_auth(&keeper).expect(201);
    site.broker.request(Method::DELETE, "/mirrors/m").bearer_auth(&admin).expect(204);
}

#[test]
fn a_mirror_pauses_while_its_owner_may_not_write_its_graph() {
    let (source, site) = (Broker::in_memory(&[]), Site::new(&LOOPBACK));
    source.put("/subscriptions/all", "application/sparql-query", "CONSTRUCT WHERE { ?s ?p ?o }").expect(201);
    let (keeper, admin) = (site.log_in("keeper --scope read,write"), site.log_in("admin --scope admin"));
    let stream = source.url("/subscriptions/all/ldes");
    let put = |name: &str, more: Value, token: &str| {
        site.broker.put(&format!("/mirrors/{name}"), JSON, definition(&stream, &more)).bearer_auth(token)
    };
    let status = |name: &str| site.broker.get(&format!("/mirrors/{name}")).bearer_auth(&admin).expect(200).json();
    put("m", Value::Null, &keeper).expect(201);
    put("witness", json!({ "graph": "urn:witness" }), &admin).expect(201);
    eventually(|| status("m")["sequence"] == 0);

    let miss = |words: &str, sequence: u64| {
        site.client(words);
        eventually(|| status("m")["state"] == "paused");
        source.update(&format!("INSERT DATA {{ <urn:s> <urn:p> {sequence} }}"));
        eventually(|| status("witness")["sequence"] == sequence);
        for _ in 0..3 {
            let last = status("witness")["caughtUpAt"].clone();
            eventually(|| status("witness")["caughtUpAt"] != last);
        }
        let paused = status("m");
        assert!(paused["sequence"] == sequence - 1 && paused["error"].as_str().unwrap().contains("owner"), "{paused}");
    };
    miss("set keeper --write-graph urn:other", 1);
    site.client("set keeper --write-graph urn:copy");
    eventually(|| status("m")["sequence"] == 1 && status("m")["state"] == "following");
    miss("remove keeper", 2);
    site.log_in("keeper --scope read,write");
    assert_eq!(status("m")["state"], "paused");
    put("m", Value::Null, &admin).expect(200);
    eventually(|| status("m")["sequence"] == 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_page_is_not_downloaded_past_the_memory_limit() {
    let publisher = Publisher::new();
    publisher.answer("/root", response(200, "Content-Type: image/png", &" ".repeat(4 << 20)));
    let mirror = Broker::in_memory(&[&LOOPBACK[..], &["--max-memory", "1MiB", "--max-body", "1GiB"]].concat());
    follow(&mirror, &publisher.url("/root"), &Value::Null);
    assert_fails(&mirror, "failed", "--max-memory");
}
