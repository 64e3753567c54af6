//! Rules at a node that does not lead, and through a change of leader.

use super::{Nats, node, writing};
use crate::harness::Expect;
use crate::rules::{delete, insert, prefixed, rdfs, why};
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
