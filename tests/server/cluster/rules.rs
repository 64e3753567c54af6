//! Rules at a node that does not lead, and through a change of leader.

use serde_json::json;
use tempfile::TempDir;

use super::{Nats, catch_up, node, node_in, writing};
use crate::harness::{Broker, Expect};
use crate::rules::isolation::{COPY, ENDLESS};
use crate::rules::{define, delete, insert, prefixed, rdfs, why};
use crate::security::client;
use crate::subscriber::Subscriber;

#[test]
fn every_node_shows_inferences_and_the_next_leader_maintains_them() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (leader, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    let mut devices = Subscriber::new(&follower, &prefixed("SELECT ?x { ?x a :Device }"));
    insert(&follower, ":Oven rdfs:subClassOf :Device . :a a :Oven . :b a :Oven");
    rdfs(&follower);
    devices.expect(&["x=<urn:a>", "x=<urn:b>"], &[]);
    insert(&follower, ":b a :Device");
    assert_eq!(why(&follower, ":a a :Device").expect(200).json()["steps"][2]["rule"], "rdfs9");
    leader.signal("KILL");
    let successor = writing(follower);
    delete(&successor, ":a a :Oven . :b a :Oven");
    devices.expect(&[], &["x=<urn:a>"]);
}

#[test]
fn a_pause_holds_on_every_node_and_under_the_next_leader_until_a_put() {
    let Some(nats) = Nats::start(1, "") else { return };
    let folder = TempDir::new().unwrap();
    let run = |words: &str| client("--data", folder.path(), words).unwrap();
    run("add admin --scope admin");
    run("add guest --scope read,write --write-graph urn:out");
    let [admin, guest] = ["token admin", "token guest"].map(run);
    let leader = writing(node_in(folder.path(), &nats, &["--auth"]));
    let follower = node(&nats, &["--auth"]);
    let rules = json!({ "rules": ([COPY, ENDLESS].map(prefixed)), "from": "urn:plant", "into": "urn:out" });
    let write = |node: &Broker, verb: &str, triples: &str| {
        let update = prefixed(&format!("{verb} DATA {{ GRAPH :plant {{ {triples} }} }}"));
        node.update_request(&update).bearer_auth(&admin).expect(200);
    };
    let expect = |node: &Broker, state: &str, inferred: &[&str]| {
        assert_eq!(node.get("/rules/r").bearer_auth(&guest).expect(200).json()["state"], state);
        let query = node.query_request("SELECT ?s { GRAPH <urn:out> { ?s ?p ?o } }").bearer_auth(&admin);
        assert_eq!(query.header("accept", "application/json").expect(200).rows(), inferred);
    };
    catch_up(&follower, &leader);
    define(&follower, "r", &rules).bearer_auth(&guest).expect(201);
    write(&follower, "INSERT", ":a :reads 1");
    expect(&follower, "active", &["s=<urn:a>"]);
    write(&follower, "INSERT", ":a :n 0");
    expect(&follower, "paused", &[]);

    leader.signal("KILL");
    let successor = writing(follower);
    write(&successor, "INSERT", ":b :reads 2");
    write(&successor, "DELETE", ":a :n 0 ; :reads 1");
    expect(&successor, "paused", &[]);
    define(&successor, "r", &rules).bearer_auth(&guest).expect(200);
    expect(&successor, "active", &["s=<urn:b>"]);
}
