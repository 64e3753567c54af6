//! One client's costly work beside another's. The `neighbours` benchmark has the same cases at full size, with their waits.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::scope;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Broker, Expect, assert_error, eventually, rows};
use crate::memory::{CAP, CAPPED, MIB, numbered};
use crate::named::define;
use crate::operations::metric;
use crate::streaming::{broker_with_numbers, product};
use crate::subscriber::{Socket, Subscriber};

const PREFIX: [&str; 2] = ["--prefix", "=urn:"];

/// Adds observations with the values from 0, which each of the sensors makes in turn.
pub fn observe(broker: &Broker, count: usize, sensors: usize) {
    let each = (0..count).map(|n| format!("<urn:o{n}> <urn:by> <urn:s{}> ; <urn:val> {n} .\n", n % sensors));
    broker.put("/store?default", "text/turtle", each.collect::<String>()).expect(201);
}

#[track_caller]
fn assert_under_the_cap(broker: &Broker) {
    assert!(broker.peak_memory() < CAP, "the peak is {} MiB", broker.peak_memory() / MIB);
}

#[test]
fn sockets_that_subscribe_at_once_share_one_copy_of_a_view() {
    const OBSERVATIONS: usize = 20_000;
    for (query, first, next) in [
        ("SELECT (COUNT(DISTINCT ?v) AS ?n) { ?o :by ?s ; :val ?v }", 20_000, 20_001),
        ("SELECT ?n { ?o :by ?s ; :val ?n } ORDER BY DESC(?n) LIMIT 1", 19_999, 50_000),
    ] {
        let broker = Broker::in_memory(&[CAPPED, PREFIX].concat());
        observe(&broker, OBSERVATIONS, 10);
        let mut sockets: Vec<_> = (0..200).map(|_| Socket::open(&broker)).collect();
        for socket in &mut sockets {
            socket.send(&json!({ "subscribe": { "sparql": query } }));
        }
        let mut expect = |value: usize| {
            for message in sockets.iter_mut().map(Socket::receive) {
                assert!(message["notification"].is_object(), "{message}");
                assert_eq!(rows(&message["notification"]["addedResults"]), [format!("n={value}^^integer")]);
            }
        };
        expect(first);
        broker.update("INSERT DATA { :new :by :s0 ; :val 50000 }");
        expect(next);
        assert_eq!(metric(&broker, "views"), 1.0);
        assert!(metric(&broker, "view_rows") < 1.5 * OBSERVATIONS as f64);
        assert_under_the_cap(&broker);
    }
}

#[test]
fn an_insert_of_groups_commits_what_is_true_at_its_commit_while_a_sensor_writes() {
    const SENSORS: usize = 10;
    const EACH: usize = 3000;
    let broker = Broker::in_memory(&PREFIX);
    observe(&broker, EACH * SENSORS, SENSORS);
    // Its notifications show the order of the commits.
    let mut witness = Subscriber::new(&broker, "SELECT ?s ?n { { ?o :by ?s ; :val -1 } UNION { ?s :count ?n } }");
    let is_done = AtomicBool::new(false);
    let reply = scope(|threads| {
        threads.spawn(|| {
            for n in (0..).take_while(|_| !is_done.load(SeqCst)) {
                broker.update(&format!("INSERT DATA {{ :new{n} :by :s{} ; :val -1 }}", n % SENSORS));
            }
        });
        let counts = "SELECT ?s (COUNT(*) AS ?n) { ?o :by ?s ; :val ?v } GROUP BY ?s";
        let reply = broker.update_request(&format!("INSERT {{ ?s :count ?n }} WHERE {{ {counts} }}")).send();
        is_done.store(true, SeqCst);
        reply.unwrap()
    });
    assert_eq!(reply.status(), 200, "{}", reply.text().unwrap());

    let mut changes = std::iter::repeat_with(|| witness.next().added);
    let inserted = changes.find(|added| added.iter().any(|row| row.contains("n="))).unwrap();
    let state = witness.state();
    let count = |sensor| state.iter().filter(|row| **row == format!("s=<urn:s{sensor}>")).count();
    assert!(count(SENSORS - 1) > 0, "the sensor had to wait");
    let expected = (0..SENSORS).map(|sensor| format!("s=<urn:s{sensor}> n={}^^integer", EACH + count(sensor)));
    assert_eq!(inserted, expected.collect::<Vec<_>>());
}

#[test]
fn a_view_of_groups_needs_no_room_for_all_their_rows() {
    let broker = Broker::in_memory(&[PREFIX, ["--max-view-memory", "8MiB"]].concat());
    observe(&broker, 700, 2);
    let mut pairs = Subscriber::new(&broker, "SELECT ?s (COUNT(*) AS ?n) { ?a :by ?s . ?b :by ?s } GROUP BY ?s");
    broker.update("INSERT DATA { :new :by :s1 }");
    pairs.next();
    assert_eq!(pairs.state(), ["s=<urn:s0> n=122500^^integer", "s=<urn:s1> n=123201^^integer"]);
}

#[test]
fn updates_that_cannot_follow_a_sensor_commit_all_the_same() {
    let broker = Broker::in_memory(&PREFIX);
    observe(&broker, 2500, 10);
    let each = |operation: fn(usize) -> String| (0..2500).map(operation).collect::<Vec<_>>().join(";");
    let is_done = AtomicBool::new(false);
    let replies = scope(|threads| {
        threads.spawn(|| {
            for n in (1..).take_while(|_| !is_done.load(SeqCst)) {
                broker.update(&format!("DELETE WHERE {{ :live :val ?v }}; INSERT DATA {{ :live :val {n} }}"));
            }
        });
        let replies = [
            each(|n| format!("INSERT DATA {{ :o{n} :elsewhere 1 }}")),
            each(|n| format!("INSERT DATA {{ :o{n} :val 'more' }}")),
            "INSERT { ?o :of ?n } WHERE { ?o :by ?s { SELECT (MAX(?v) AS ?n) { :live :val ?v } } }".into(),
            "DELETE WHERE { ?a :val ?x . ?b :by ?y }".into(),
        ]
        .map(|update| broker.update_request(&update).send().unwrap());
        is_done.store(true, SeqCst);
        replies
    });
    for reply in replies {
        assert_eq!(reply.status(), 200, "{}", reply.text().unwrap());
    }
    let counts = broker.select("SELECT ?p (COUNT(*) AS ?n) { ?s ?p ?o FILTER(?s != :live) } GROUP BY ?p");
    assert_eq!(counts, ["p=<urn:elsewhere> n=2500^^integer", "p=<urn:of> n=2500^^integer"]);
}

#[test]
fn a_named_join_that_grows_through_replacements_pauses_at_its_limit() {
    const OBSERVATIONS: usize = 1500;
    let folder = TempDir::new().unwrap();
    let start = || Broker::on_disk(folder.path(), &[CAPPED, PREFIX, ["--max-view-memory", "8MiB"]].concat());
    let status = |broker: &Broker| broker.get("/subscriptions/pairs").expect(200).json();
    let expect_pause = |broker: &Broker| {
        eventually(|| status(broker)["state"] == "paused");
        let status = status(broker);
        assert!(status["pausedBecause"].as_str().unwrap().contains("--max-view-memory"), "{status}");
        broker.update(&format!("INSERT DATA {{ :lamp :dim {} }}", fastrand::u32(..)));
        assert_under_the_cap(broker);
    };

    let broker = start();
    observe(&broker, OBSERVATIONS, 1);
    define(&broker, "pairs", &json!({ "sparql": "SELECT ?a ?b { ?a :val ?v . ?b :val ?v FILTER(?a != ?b) }" }))
        .expect(201);
    let make_equal = |below: usize| {
        let those = format!("?o :val ?v FILTER(?v >= 0 && ?v < {below})");
        broker.update(&format!("DELETE {{ ?o :val ?v }} INSERT {{ ?o :val -1 }} WHERE {{ {those} }}"));
    };
    (10..=100).step_by(10).for_each(make_equal);
    eventually(|| status(&broker)["rowsHeld"].as_u64() >= Some(100 * 99));
    assert_eq!(status(&broker)["state"], "running");
    (110..=OBSERVATIONS).step_by(10).for_each(make_equal);
    expect_pause(&broker);
    drop(broker);
    expect_pause(&start());
}

#[test]
fn many_large_sorts_at_once_stay_under_the_cap() {
    let (broker, filler) = (broker_with_numbers(&CAPPED), "x".repeat(1500));
    let texts = format!("{} BIND(CONCAT(STR(?a), ' ', STR(?b), '{filler}') AS ?t)", product("ab"));
    let query = format!("SELECT ?a ?b {{ {texts} }} ORDER BY ?t OFFSET 9999");
    let last = ["a=99^^integer b=9^^integer"];
    assert_eq!(broker.select(&query), last);
    scope(|threads| {
        for _ in 0..40 {
            threads.spawn(|| {
                let reply = broker.query_request(&query).header("accept", "application/json").send().unwrap();
                match (reply.status().as_u16(), reply.json::<Value>().unwrap()) {
                    (200, results) => assert_eq!(rows(&results), last),
                    (_, refusal) => assert_error(&refusal, 507, "--max-memory"),
                }
            });
        }
        for n in 0..100 {
            broker.update(&format!("INSERT DATA {{ <urn:lamp> <urn:dim> {n} }}"));
        }
    });
    assert_under_the_cap(&broker);
}

/// Sends updates that stalled sockets watch, beside a client that inserts values, some of them long, and reads them.
fn stall(queries: impl Iterator<Item = String>, updates: impl Iterator<Item = String>) -> (Broker, Vec<Subscriber>) {
    let broker = Broker::in_memory(&[["--max-memory", "256MiB"], PREFIX].concat());
    let stalled = queries.map(|query| Subscriber::new(&broker, &query)).collect();
    let mut reading = Subscriber::new(&broker, "SELECT ?note { :lamp :note ?note }");
    for (number, update) in (1..).zip(updates) {
        broker.update(&update);
        let note = format!("{number}{}", "y".repeat(if number % 40 == 0 { MIB } else { 0 }));
        broker.update(&format!("INSERT DATA {{ :lamp :note '{note}' }}"));
        assert!(reading.next().added == [format!("note={note}")]);
    }
    assert!(broker.peak_memory() < 256 * MIB);
    (broker, stalled)
}

#[test]
fn sockets_that_stop_reading_a_growing_result_get_no_other_client_refused() {
    let filler = "x".repeat(40_000);
    let updates = (0..240).map(|page| format!("INSERT DATA {{ :page{page} :text '{page} {filler}' }}"));
    stall(std::iter::repeat_n("SELECT * { ?page :text ?text }".into(), 50), updates);
}

#[test]
fn sockets_that_stop_reading_large_changes_get_no_other_client_refused_and_can_catch_up() {
    let (pages, filler) = (numbered(40, ":page# "), "x".repeat(80_000));
    let queries = (0..40).map(|page| format!("SELECT ?text {{ :page{page} :text ?text }}"));
    let updates = (1..=80).map(|version| {
        let texts = format!("VALUES ?page {{ {pages} }} BIND(CONCAT(STR(?page), ' {version} {filler}') AS ?text)");
        format!("DELETE WHERE {{ ?page :text ?text }} ; INSERT {{ ?page :text ?text }} WHERE {{ {texts} }}")
    });
    let (_broker, mut stalled) = stall(queries, updates);
    for (page, subscriber) in stalled.iter_mut().enumerate().step_by(10) {
        subscriber.reach(&[format!("text=urn:page{page} 80 {filler}")]);
    }
}

#[test]
fn sockets_that_stall_in_large_notifications_make_room_for_one_that_reads() {
    let broker = Broker::in_memory(&[["--max-memory", "256MiB"], PREFIX].concat());
    let copies = numbered(100, "# ");
    let query = |name: &str| format!("SELECT ?{name} {{ :{name} :text ?{name} VALUES ?copy {{ {copies} }} }}");
    let write = |name: &str| broker.update(&format!("INSERT DATA {{ :{name} :text '{}' }}", "x".repeat(150_000)));
    let names: Vec<_> = (0..16).map(|number| format!("stalled{number}")).collect();
    let _stalled: Vec<_> = names.iter().map(|name| Subscriber::new(&broker, &query(name))).collect();
    for name in &names {
        write(name);
        std::thread::sleep(std::time::Duration::from_millis(300));
    }
    // A socket counts as stalled only after a while.
    let is_served = (0..6).any(|attempt| {
        std::thread::sleep(std::time::Duration::from_secs(2));
        let (name, mut reading) = (format!("read{attempt}"), Socket::open(&broker));
        let first = reading.exchange(&json!({ "subscribe": { "sparql": query(&name) } }));
        write(&name);
        first["error"].is_null()
            && reading.receive()["notification"]["addedResults"]["results"]["bindings"].as_array().map(Vec::len)
                == Some(100)
    });
    assert!(is_served && broker.peak_memory() < 256 * MIB);
}
