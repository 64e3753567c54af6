//! Sources at a node that does not lead, and through a change of leader.

use serde_json::json;

use super::{Nats, node, writing};
use crate::harness::{Expect, eventually};
use crate::harvest::life::{assert_carries_on, begin, stalling_site};
use crate::mirrors::LOOPBACK;
use crate::mosquitto::Mosquitto;
use crate::sources::mqtt::{held, lines, numbers};
use crate::sources::{LATEST, count, define, latest, post, run, status};

#[test]
fn the_next_leader_carries_a_crawl_on() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (leader, follower) = (writing(node(&nats, &LOOPBACK)), node(&nats, &LOOPBACK));
    let (site, release) = stalling_site();
    begin(&follower, &site);
    leader.signal("KILL");
    drop(release);
    assert_carries_on(&writing(follower), &site);
}

#[test]
fn any_node_takes_records_and_runs_and_the_next_leader_takes_the_session_over() {
    let (Some(nats), Some(mosquitto)) = (Nats::start(1, ""), Mosquitto::start("")) else { return };
    let (leader, follower) = (writing(node(&nats, &LOOPBACK)), node(&nats, &LOOPBACK));
    let fields = json!({ "s": { "iri": "urn:device:{dev}" }, "temp": { "optional": true } });
    define(&follower, "t", &latest(json!({ "fields": fields }))).expect(201);
    post(&follower, "t", "dev,temp\na,1\nb,2\nb,\na,3").expect(200);
    assert_eq!(follower.select(LATEST), ["s=<urn:device:a> t=3"]);
    define(&follower, "tick", &json!({ "update": "INSERT DATA { [] <urn:tick> 1 }", "schedule": "P1D" })).expect(201);
    let report = run(&follower, "tick").expect(200).json();
    assert_eq!(count(&follower, "?s <urn:tick> 1"), 1);

    assert_eq!(define(&follower, "n", &numbers(&mosquitto, None)).expect(201).json()["state"], "connected");
    std::thread::scope(|scope| {
        scope.spawn(|| mosquitto.publish_lines("n", &lines(0..5000)));
        eventually(|| held(&follower) > 0);
        leader.signal("KILL");
    });
    eventually(|| held(&follower) == 5000);
    assert_eq!(status(&writing(follower), "tick")["runs"], json!([report]));
}
