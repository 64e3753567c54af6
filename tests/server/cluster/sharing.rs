//! What the nodes of a healthy cluster have in common.

use reqwest::Method;
use serde_json::json;

use super::{EVERY_QUAD, Nats, catch_up, is_writer, node, pages, writing};
use crate::harness::{Expect, eventually};
use crate::idempotency::{TICK, keyed, ticks};
use crate::named::{VALUES, assert_notification, define, insert};
use crate::resume::join;
use crate::subscriber::Subscriber;

#[test]
fn any_node_takes_any_change_and_shows_it_at_once() {
    let Some(nats) = Nats::start(1, "max_payload: 8KB") else { return };
    let nodes = [writing(node(&nats, &[])), node(&nats, &[])];
    let [writer, follower] = &nodes;
    let mut subscribers = nodes.each_ref().map(|node| Subscriber::new(node, VALUES));
    for (value, node) in (0..20).map(|value| value.to_string()).zip(nodes.iter().cycle()) {
        insert(node, &value);
        assert!(node.ask(&format!("ASK {{ ?s ?p '{value}' }}")));
        subscribers.iter_mut().for_each(|subscriber| subscriber.expect(&[&format!("v={value}")], &[]));
    }
    follower.update_request("INSERT DATA {").expect_error(400, "line 1");
    follower.update("INSERT { [] <urn:id> ?id ; <urn:at> ?now } WHERE { BIND(UUID() AS ?id) BIND(NOW() AS ?now) }");
    for node in [follower, writer] {
        keyed(node.update_request(TICK), "once").expect(200);
    }
    assert_eq!(ticks(writer), 1);

    // Many times the size of a message, on its way to the writer and in the log, and still one commit.
    let mut counts =
        nodes.each_ref().map(|node| Subscriber::new(node, "SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } }"));
    let document: String = (0..6000).map(|n| format!("<urn:s{n}> <urn:p> '0{n}'^^<urn:type>, 'été'@fr .\n")).collect();
    follower.put("/store?graph=urn:g", "text/turtle", &document).expect(201);
    follower.put("/store?graph=urn:g", "text/turtle", &document).expect(204);
    counts.iter_mut().for_each(|count| count.expect(&["n=12000^^integer"], &["n=0^^integer"]));

    let log: String = (20..220).map(|value| format!("<urn:s> <urn:p> '{value}' .\nMESSAGE\n")).collect();
    follower.post("/store?default", "text/turtle; version=1.2-messages", log).expect(200);
    for subscriber in &mut subscribers {
        (20..220).for_each(|value| subscriber.expect(&[&format!("v={value}")], &[]));
    }
    assert_eq!(writer.select(EVERY_QUAD), follower.select(EVERY_QUAD));
    assert!(!is_writer(follower));
}

#[test]
fn a_named_feed_is_the_same_on_every_node() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (writer, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    let created = define(&follower, "v", &json!({ "pageSize": 2 })).expect(201);
    assert_eq!(created.json()["sequence"], 0);
    let again = define(&writer, "v", &json!({ "pageSize": 2 })).expect(200);
    assert_eq!(again.header("etag"), created.header("etag"));
    define(&follower, "v", &json!({ "sparql": "ASK {}" })).expect_error(409, "If-Match");
    let random = json!({ "sparql": "SELECT ?v (STRUUID() AS ?id) { <urn:s> <urn:p> ?v }" });
    define(&writer, "random", &random).expect(201);
    ["a", "b", "c"].into_iter().for_each(|value| insert(&follower, value));
    catch_up(&writer, &follower);
    assert_eq!(pages(&writer, "v"), pages(&follower, "v"));
    let results = [&writer, &follower].map(|node| node.get("/subscriptions/random/results").expect(200).rows());
    assert_eq!(results[0], results[1]);

    assert_notification(
        &join(&follower, json!({ "name": "v", "after": 9 })).receive(),
        3,
        true,
        &["v=a", "v=b", "v=c"],
    );

    // A writer that stops hands over, and the feed goes on without a notification of that.
    let mut socket = join(&follower, json!({ "name": "v", "after": 2, "epoch": created.json()["epoch"] }));
    assert_notification(&socket.receive(), 3, false, &["v=c"]);
    writer.signal("TERM");
    assert!(writer.wait().success());
    insert(&follower, "d");
    assert_notification(&socket.receive(), 4, false, &["v=d"]);
    let (writer, follower) = (follower, node(&nats, &[]));
    assert_eq!(follower.get("/subscriptions/random").expect(200).json()["sequence"], 4);
    assert_eq!(pages(&writer, "v"), pages(&follower, "v"));

    let other = json!({ "sparql": "SELECT ?w { <urn:s> <urn:p> ?w FILTER(?w = 'a') }", "retention": "PT1S" });
    define(&follower, "v", &other).header("if-match", "*").expect(200);
    assert_eq!(socket.receive()["notification"]["sequence"], 5);
    for node in [&writer, &follower] {
        eventually(|| node.get("/subscriptions/v/ldes").expect(200).body.contains("/snapshot/5"));
    }
    assert_eq!(pages(&writer, "v"), pages(&follower, "v"));
    let whole = join(&follower, json!({ "name": "v", "after": 1 })).receive();
    assert_notification(&whole, 5, true, &["w=a"]);
    assert_eq!(whole["notification"]["addedResults"]["head"]["vars"], json!(["w"]));

    follower.request(Method::DELETE, "/subscriptions/v").expect(204);
    follower.get("/subscriptions/v").expect(404);
    assert_eq!(socket.receive()["status_code"], 404);
}

#[test]
fn a_pause_shows_on_every_node() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (_writer, follower) = (writing(node(&nats, &["--max-view-memory", "20KB"])), node(&nats, &[]));
    let values: String = (0..2000).map(|value| format!("<urn:s> <urn:p> {value} .")).collect();
    follower.update(&format!("INSERT DATA {{ {values} }}"));
    let status = define(&follower, "v", &json!({})).expect(201).json();
    assert!(status["state"] == "paused" && status["pausedBecause"].as_str().unwrap().contains("memory"), "{status}");
    follower.update("CLEAR ALL");
    assert_eq!(define(&follower, "v", &json!({})).expect(200).json()["state"], "running");
}
