//! Alerts across a change of leader.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Nats, is_writer, node, writing};
use crate::alerts::{HOT, firing, set, status};
use crate::harness::{Expect, eventually};
use crate::named::define;

#[test]
fn the_next_leader_has_the_alerts_and_goes_on_with_their_timers() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (first, second) = (writing(node(&nats, &[])), node(&nats, &[]));
    define(&second, "kept", &json!({ "sparql": HOT, "alert": { "key": ["s"], "keepFor": "P1D" } })).expect(201);
    define(&second, "slow", &json!({ "sparql": HOT, "alert": { "key": ["s"], "for": "PT8S" } })).expect(201);
    [("a", 31), ("a", 0), ("b", 32)].into_iter().for_each(|(sensor, value)| set(&second, sensor, value));
    assert_eq!(status(&second, "slow")["alerts"], json!({ "firing": 0, "waiting": 1 }));
    std::thread::sleep(Duration::from_secs(5));
    drop(first);
    eventually(|| is_writer(&second));
    let leading = Instant::now();
    eventually(|| firing(&second, "slow") == ["s=<urn:b> v=32"]);
    // About 3 s were left. The time without a leader does not count, and the time before it does.
    assert!((2..7).contains(&leading.elapsed().as_secs()), "{:?}", leading.elapsed());
    assert_eq!(firing(&second, "kept"), ["s=<urn:a> v=31", "s=<urn:b> v=32"]);
    assert_eq!(status(&second, "kept")["sequence"], 2);
}
