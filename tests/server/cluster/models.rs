//! Models at a node that does not lead, at one that comes late, and through a change of leader.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use super::{Nats, catch_up, node, writing};
use crate::harness::{Broker, Expect, assert_error};
use crate::models::rules::busy_rooms;
use crate::models::{TW, define, delete, examples, noise, occupancy, occupied_rooms, status, taught, train, value_of};
use crate::rules;
use crate::subscriber::Subscriber;

#[test]
fn any_node_trains_and_all_give_the_same_answers() {
    let Some(nats) = Nats::start(1, "") else { return };
    let leader = writing(node(&nats, &[]));
    let follower = taught(node(&nats, &[]), 30);
    catch_up(&leader, &follower);
    let mut subscribers = [&leader, &follower].map(|node| Subscriber::new(node, &occupied_rooms()));
    leader.update(&examples(70));
    assert_eq!(train(&follower, "occupied").expect(200).json()["version"], 2);
    subscribers.iter_mut().for_each(|subscriber| subscriber.expect(&[], &["room=<urn:hall>"]));

    // This one is larger than a message of NATS.
    let forest = json!({ "sparql": noise(3), "label": "y", "stages": [{ "type": "random-forest" }] });
    assert!(define(&follower, "forest", &forest).expect(201).json()["bytes"].as_u64() > Some(2 << 20));
    let late = node(&nats, &[]);
    let answer = |node: &Broker| {
        catch_up(node, &follower);
        value_of(node, "tw:predict('forest', 123.4)")
    };
    let expected = answer(&follower);
    assert!(expected.ends_with("^^double") && answer(&leader) == expected && answer(&late) == expected);

    drop((leader, late));
    let (successor, [_, mut subscriber]) = (writing(follower), subscribers);
    successor.update(&examples(30));
    define(&successor, "occupied", &occupancy(json!({ "schedule": "PT0.1S" }))).expect(200);
    subscriber.expect(&["room=<urn:hall>"], &[]);
    assert_eq!(status(&successor, "forest")["version"], 1);
    delete(&successor, "occupied").expect(204);
    assert_error(&subscriber.socket.receive(), 400, "there is no model");
}

#[test]
fn a_version_and_what_rules_infer_with_it_are_one_notification_on_every_node() {
    let Some(nats) = Nats::start(1, "") else { return };
    let leader = taught(writing(node(&nats, &[])), 30);
    let follower = node(&nats, &[]);
    rules::define(&leader, "busy", &busy_rooms()).expect(201);
    catch_up(&follower, &leader);
    let both = format!(
        "{TW} SELECT ?room ?how {{ {{ ?room a <urn:Busy> BIND('inferred' AS ?how) }} UNION
         {{ ?room <urn:light> ?light FILTER(tw:predict('occupied', ?light)) BIND('called' AS ?how) }} }}"
    );
    let mut subscribers = [&leader, &follower].map(|node| Subscriber::new(node, &both));
    let hall = ["room=<urn:hall> how=called", "room=<urn:hall> how=inferred"];
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // These commits share batches with those of the versions.
        scope.spawn(|| {
            for number in (0..5000).take_while(|_| !is_done.load(Relaxed)) {
                leader.update(&format!("INSERT DATA {{ <urn:other> <urn:p> {number} }}"));
            }
        });
        for (from, added, removed) in [(70, &[][..], &hall[..]), (30, &hall, &[])].repeat(3) {
            leader.update(&examples(from));
            train(&leader, "occupied").expect(200);
            subscribers.iter_mut().for_each(|subscriber| subscriber.expect(added, removed));
        }
        is_done.store(true, Relaxed);
    });
}
