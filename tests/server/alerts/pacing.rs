//! `minInterval`, wherever it can be given.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{HOT, change, set};
use crate::events::EventSource;
use crate::harness::{Broker, Expect, assert_error, rows};
use crate::named::define;
use crate::rdfc::push::Reader;
use crate::subscriber::Socket;

const INTERVAL: Duration = Duration::from_millis(200);

#[test]
fn every_reader_gets_few_notifications_that_add_up_to_the_result() {
    let reader = Reader::start();
    let (broker, started) = (Broker::in_memory(&["--allow-outbound", &reader.address]), Instant::now());
    define(&broker, "all", &json!({ "sparql": HOT })).expect(201);
    define(&broker, "paced", &json!({ "sparql": HOT, "minInterval": "PT0.2S", "push": reader.url() })).expect(201);
    let socket = |subscribe: Value| -> Box<dyn FnMut() -> Value> {
        let mut socket = Socket::open(&broker);
        assert_eq!(change(&socket.exchange(&json!({ "subscribe": subscribe }))), "");
        Box::new(move || socket.receive())
    };
    let events = |request| -> Box<dyn FnMut() -> Value> {
        let mut events = EventSource::open(request);
        assert_eq!(change(&events.next().unwrap().data), "");
        Box::new(move || events.next().unwrap().data)
    };
    // With each, whether its sequences have no gaps.
    let readers = [
        (socket(json!({ "sparql": HOT, "minInterval": "PT0.2S" })), true),
        (socket(json!({ "name": "all", "minInterval": "PT0.2S" })), false),
        (socket(json!({ "name": "paced" })), true),
        (events(broker.get("/subscriptions/all/events?minInterval=PT0.2S")), false),
        (events(broker.get("/query").query(&[("query", HOT), ("minInterval", "PT0.2S")])), true),
        (Box::new(|| serde_json::from_str(&reader.answer("200 -").1).unwrap()), true),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        set(&broker, &random.u8(..5).to_string(), random.i32(25..35));
        std::thread::sleep(INTERVAL / 50);
    }
    set(&broker, "last", 99);
    let (result, most) = (BTreeSet::from_iter(broker.select(HOT)), started.elapsed().div_duration_f64(INTERVAL) + 2.0);
    for (index, (mut next, is_gapless)) in readers.into_iter().enumerate() {
        let (mut state, mut count) = (BTreeSet::new(), 0);
        while state != result {
            let notification = next()["notification"].take();
            count += 1;
            assert!(!is_gapless || notification["sequence"] == count, "reader {index}: {notification}");
            let [added, removed] = ["addedResults", "removedResults"].map(|side| rows(&notification[side]));
            assert!(added != removed && !added.iter().any(|row| removed.contains(row)), "{notification}");
            assert!(removed.iter().all(|row| state.remove(row)) && added.into_iter().all(|row| state.insert(row)));
        }
        assert!((2.0..=most).contains(&f64::from(count)), "reader {index} had {count} notifications");
    }
}

#[test]
fn a_paced_join_follows_a_change_of_the_query_and_ends_with_its_subscription() {
    let broker = Broker::in_memory(&[]);
    set(&broker, "a", 31);
    define(&broker, "hot", &json!({ "sparql": HOT })).expect(201);
    let [mut quick, mut slow] = ["PT2S", "P1D"].map(|interval| {
        let mut events = EventSource::open(broker.get(&format!("/subscriptions/hot/events?minInterval={interval}")));
        assert_eq!(change(&events.next().unwrap().data), "+s=<urn:a> v=31");
        events
    });
    let other = json!({ "sparql": "SELECT ?s { ?s <urn:temp> ?v }" });
    define(&broker, "hot", &other).header("if-match", "*").expect(200);
    set(&broker, "b", 0);
    assert_eq!(change(&quick.next().unwrap().data), "+s=<urn:a> +s=<urn:b> -s=<urn:a> v=31");
    broker.request(reqwest::Method::DELETE, "/subscriptions/hot").expect(204);
    slow.expect_end(404, "deleted");
}

#[test]
fn an_interval_that_is_no_duration_is_refused() {
    let (broker, cause) = (Broker::in_memory(&[]), "\"minInterval\" must be");
    define(&broker, "v", &json!({ "minInterval": 5 })).expect_error(400, cause);
    define(&broker, "v", &json!({})).expect(201);
    broker.get("/subscriptions/v/events?minInterval=5s").expect_error(400, cause);
    assert_error(
        &Socket::open(&broker).exchange(&json!({ "subscribe": { "sparql": HOT, "minInterval": "1" } })),
        400,
        cause,
    );
}
