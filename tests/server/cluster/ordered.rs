//! An ordered subscription on a follower.

use serde_json::json;

use super::{Nats, node, writing};
use crate::ordered::List;

#[test]
fn it_keeps_its_order_through_a_change_of_leader() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (leader, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    let query = "SELECT ?s { ?s <urn:v> ?v } ORDER BY DESC(?v)";
    let mut list = List::new(&follower, json!({ "sparql": query }));
    follower.update("INSERT DATA { <urn:a> <urn:v> 1 . <urn:b> <urn:v> 3 }");
    list.reach(&follower, query);
    leader.signal("KILL");
    let follower = writing(follower);
    follower.update("DELETE DATA { <urn:a> <urn:v> 1 } ; INSERT DATA { <urn:a> <urn:v> 4 . <urn:c> <urn:v> 2 }");
    list.reach(&follower, query);
}
