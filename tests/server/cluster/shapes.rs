//! Shapes at a node that does not lead, and through a change of leader.

use super::{Nats, node, writing};
use crate::events::EventSource;
use crate::harness::Expect;
use crate::shapes::{TEMPERATURES, define, report, update};

#[test]
fn any_node_refuses_and_reports_and_the_next_leader_goes_on() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (leader, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    define(&follower, "guard", TEMPERATURES).expect(201);
    let labels = ":L sh:targetSubjectsOf :temp ; sh:path rdfs:label ; sh:minCount 1 .";
    define(&follower, "labels?mode=report", labels).expect(201);
    let mut events = EventSource::open(follower.get("/shapes/labels/report"));
    events.next().unwrap();
    let refusal = update(&follower, "INSERT DATA { :a :temp 1, 2 }").expect_error(422, "more than 1 value").json();
    assert_eq!(refusal["report"]["result"][0]["focusNode"]["@id"], "urn:a");
    update(&follower, "INSERT DATA { :a :temp 1 }").expect(200);
    assert!(events.next().unwrap().data.to_string().contains(":a has no value for rdfs:label"));

    leader.signal("KILL");
    let follower = writing(follower);
    update(&follower, "INSERT DATA { :a :temp 2 }").expect(422);
    update(&follower, "INSERT DATA { :a rdfs:label 'a' . :b :temp 2 }").expect(200);
    assert!(events.next().unwrap().data.to_string().contains(":b has no value for rdfs:label"));
    assert_eq!(report(&follower, "labels"), [":b - MinCount"]);
}
