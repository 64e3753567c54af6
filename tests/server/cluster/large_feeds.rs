//! A named subscription with a large result, on a node that does not compute it.

use serde_json::json;

use super::nats::Nats;
use super::{is_writer, node, writing};
use crate::harness::{Expect, eventually};
use crate::large_feeds::Grid;
use crate::named::define;
use crate::subscriber::Socket;

#[test]
fn a_large_result_is_exact_on_a_follower_and_after_it_takes_over() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (writer, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    let mut grid = Grid::define(&follower);
    grid.read(&follower);
    grid.change(&follower);
    grid.read(&follower);
    assert!(is_writer(&writer));

    grid.change(&writer);
    drop(writer);
    let follower = writing(follower);
    grid.read(&follower);
    grid.redefine(&follower);
    grid.read(&node(&nats, &[]));
}

#[test]
fn entries_that_go_ahead_in_pieces_reach_their_own_feeds_among_other_commits_and_checkpoints() {
    let Some(nats) = Nats::start(1, "") else { return };
    let small = ["--nats-checkpoint-after", "64KiB"];
    let (writer, follower) = (writing(node(&nats, &small)), node(&nats, &small));
    let sides: String = (0..135).map(|n| format!("<urn:grid> <urn:side> '{n}' . ")).collect();
    writer.update(&format!("INSERT DATA {{ {sides} }}"));
    std::thread::scope(|scope| {
        for name in ["one", "two", "three"] {
            let cell = format!("BIND(CONCAT('{name} ', ?a, ' ', ?b, ' {}') AS ?cell)", "x".repeat(40));
            let query = json!({ "sparql": format!("SELECT ?cell {{ <urn:grid> <urn:side> ?a, ?b {cell} }}") });
            let follower = &follower;
            scope.spawn(move || define(follower, name, &query).expect(201));
        }
        (0..300).for_each(|n| follower.update(&format!("INSERT DATA {{ <urn:lamp> <urn:dim> {n} }}")));
    });
    for (node, name) in [(&writer, "one"), (&follower, "two"), (&node(&nats, &small), "three")] {
        let first = Socket::open(node).exchange(&json!({ "subscribe": { "name": name } }));
        let cells = crate::harness::rows(&first["notification"]["addedResults"]);
        assert!(cells.len() == 135 * 135 && cells.iter().all(|cell| cell.starts_with(&format!("cell={name} "))));
    }
}

#[test]
fn the_leader_has_room_for_a_feed_that_would_not_fit_its_pool_twice() {
    let Some(nats) = Nats::start(1, "") else { return };
    let leader = writing(node(&nats, &["--max-memory", "256MiB"]));
    let copies: String = (0..230).map(|n| format!("<urn:page> <urn:copy> {n} . ")).collect();
    leader.update(&format!("INSERT DATA {{ {copies} <urn:page> <urn:text> '{}' }}", "x".repeat(150_000)));
    define(&leader, "copies", &json!({ "sparql": "SELECT * { <urn:page> <urn:copy> ?n ; <urn:text> ?text }" }))
        .expect(201);
    for sequence in 1..=3 {
        // A copy of a feed is counted by upkeep, twice a second.
        std::thread::sleep(std::time::Duration::from_millis(600));
        leader.update(&format!("INSERT DATA {{ <urn:page> <urn:copy> -{sequence} }}"));
        let status = || leader.get("/subscriptions/copies").expect(200).json();
        eventually(|| status()["sequence"] == sequence || status()["state"] == "paused");
        assert_eq!(status()["state"], "running");
    }
}
