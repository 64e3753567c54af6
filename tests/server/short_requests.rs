//! Requests that are short, and whose plans, routes or patterns are not.

use serde_json::{Value, json};

use crate::harness::{Broker, Expect, assert_error, eventually};
use crate::memory::{MIB, assert_settles};
use crate::neighbours::observe;
use crate::subscriber::Socket;
use crate::{rules, shapes, sources};

/// An unoptimised broker takes a fifth of this before its first request.
const CAPPED: [&str; 2] = ["--max-memory", "256MiB"];

#[track_caller]
fn assert_under_the_cap(broker: &Broker) {
    assert!(broker.peak_memory() < 256 * MIB, "the peak is {} MiB", broker.peak_memory() / MIB);
}

/// A broker must be as ready for other work after these queries as before them.
#[track_caller]
fn assert_leaves_little_behind(data: &str, queries: impl Iterator<Item = String>) {
    let broker = Broker::in_memory(&CAPPED);
    broker.update(&format!("INSERT DATA {{ <urn:a> <urn:b> '{data}' }}"));
    let before = broker.heap();
    queries.for_each(|query| _ = broker.ask(&query));
    assert_settles(&broker, before + 24 * MIB);
    assert_under_the_cap(&broker);
}

#[test]
fn the_plans_of_many_different_queries_are_not_all_kept() {
    let paths = vec!["a/a*"; 100].join("|");
    assert_leaves_little_behind("", (0..400).map(|n| format!("ASK {{ ?s{n} ({paths}) ?o }}")));
    let (stem, names) = ("x".repeat(3000), (0..300).map(|n| format!(":{n}")).collect::<Vec<_>>().join(","));
    let with_long_names = |n| format!("PREFIX : <urn:{n}{stem}> ASK {{ ?s ?p ?o FILTER(COALESCE({names})) }}");
    assert_leaves_little_behind("", (0..50).map(with_long_names));
}

#[test]
fn regular_expressions_keep_little_of_their_automata() {
    let matching = |pattern: String| format!("ASK {{ ?s ?p ?o FILTER REGEX(?o, '{pattern}') }}");
    assert_leaves_little_behind("", (0..30).map(|n| matching(format!("[^a]{{2000}}{n}"))));
    // Each character of such a text leads to a state that the search has not met.
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..20_000).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
    assert_leaves_little_behind(&text, (0..30).map(|n| matching(format!("[ab]*a[ab]{{20}}[c-z]|[c-z]{n}[c-z]"))));
}

#[test]
fn large_regular_expressions_need_room_in_requests_and_in_subscriptions() {
    let broker = Broker::in_memory(&CAPPED);
    let test = |n: usize| format!("REGEX(?o, '[^a]{{3000}}{n}')");
    let all = (0..150).map(test).collect::<Vec<_>>().join(" || ");
    broker.query_request(&format!("ASK {{ ?s ?p ?o FILTER({all}) }}")).expect_error(507, "--max-memory");

    let operations = (0..150).map(|n| format!("INSERT {{ ?s a 1 }} WHERE {{ ?s ?p ?o FILTER({}) }} ;", test(n)));
    broker.update_request(&operations.collect::<String>()).expect_error(507, "--max-memory");
    assert_subscriptions_leave_room(&broker, |n| format!("ASK {{ ?s <urn:p> ?o FILTER({}) }}", test(n)));
}

/// Subscribes until that is refused. Others must still be able to write.
#[track_caller]
fn assert_subscriptions_leave_room(broker: &Broker, query: impl Fn(usize) -> String) {
    let mut socket = Socket::open(broker);
    let mut replies = (0..1000).map(|n| socket.exchange(&json!({ "subscribe": { "sparql": query(n) } })));
    assert_error(&replies.find(|reply| reply["notification"].is_null()).unwrap(), 507, "--max-memory");
    observe(broker, 2000, 10);
    assert_under_the_cap(broker);
}

#[test]
fn polled_plans_need_room() {
    let query = |n| format!("SELECT (NOW() AS ?now) {{ ?s <urn:p> ?o FILTER REGEX(?o, '[^a]{{3000}}{n}') }}");
    assert_subscriptions_leave_room(&Broker::in_memory(&CAPPED), query);
}

#[test]
fn routes_need_room_and_give_it_back() {
    let broker = Broker::in_memory(&CAPPED);
    let (before, subjects) = (broker.heap(), (0..250).map(|n| format!("<urn:s{n}>")).collect::<String>());
    assert_subscriptions_leave_room(&broker, |view| {
        let patterns: String = (0..16).map(|n| format!("?s <urn:p{n}> <urn:o{view}> . ")).collect();
        format!("ASK {{ VALUES ?s {{ {subjects} }} {patterns} }}")
    });
    assert_settles(&broker, before + 12 * MIB);
}

#[test]
fn the_patterns_of_definitions_need_room() {
    let pattern = |n: usize| format!("[^a]{{3000}}{n}");
    let matching = |n| format!("WHERE {{ ?s <urn:p> ?o FILTER REGEX(?o, '{}') }}", pattern(n));
    let kinds: [&dyn Fn(&Broker, usize) -> _; 3] = [
        &|broker, n| {
            let shape = format!("[] sh:targetObjectsOf <urn:p> ; sh:pattern '{}' .", pattern(n));
            shapes::define(broker, &format!("d{n}"), &shape)
        },
        &|broker, n| {
            let definition = json!({ "rules": [format!("CONSTRUCT {{ ?s a <urn:C> }} {}", matching(n))] });
            rules::define(broker, &format!("d{n}"), &definition)
        },
        &|broker, n| {
            let (name, update) = (format!("d{n}"), format!("INSERT {{ ?s <urn:q> ?v }} {}", matching(n)));
            let define = || sources::define(broker, &name, &json!({ "update": update }));
            if define().send().unwrap().status().is_success() {
                sources::post(broker, &name, r#"{"v":1}"#)
            } else {
                define()
            }
        },
    ];
    for send in kinds {
        let broker = Broker::in_memory(&CAPPED);
        let refusal = (0..100).map(|n| send(&broker, n).send().unwrap()).find(|reply| !reply.status().is_success());
        assert_error(&refusal.unwrap().json::<Value>().unwrap(), 507, "--max-memory");
        observe(&broker, 3000, 10);
        assert_under_the_cap(&broker);
    }
}

#[test]
fn a_commit_that_concerns_many_plans_is_not_listed_for_each() {
    let broker = Broker::in_memory(&CAPPED);
    let mut socket = Socket::open(&broker);
    for n in 0..3000 {
        socket.exchange(&json!({ "subscribe": { "sparql": format!("ASK {{ ?s <urn:p> ?o . ?o <urn:q{n}> ?x }}") } }));
    }
    let objects = (0..9000).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    broker.update(&format!("INSERT DATA {{ <urn:a> <urn:p> {objects} }}"));
    assert_under_the_cap(&broker);
}

#[test]
fn a_search_that_could_outlast_its_time_is_not_begun() {
    let broker = Broker::in_memory(&["--max-query-time", "1s"]);
    broker.update(&format!("INSERT DATA {{ <urn:a> <urn:b> '{}' }}", "ab".repeat(50_000)));
    let matching = |pattern| format!("ASK {{ ?s ?p ?o FILTER REGEX(?o, '{pattern}') }}");
    broker.query_request(&matching("[ab]*a[ab]{5000}[^ab]")).expect_error(422, "--max-query-time");
    assert!(broker.ask(&matching("^(ab){50,}$")));
}

#[test]
fn subscriptions_that_share_a_pattern_need_its_room_once() {
    let broker = Broker::in_memory(&CAPPED);
    let mut socket = Socket::open(&broker);
    for n in 0..300 {
        let query = format!(r"ASK {{ ?s <urn:p> ?o FILTER(REGEX(?o, '^\\w{{3,20}}$') && STRSTARTS(?o, 'a{n}')) }}");
        assert_eq!(socket.exchange(&json!({ "subscribe": { "sparql": query } }))["notification"]["sequence"], 0);
    }
}

#[test]
fn a_pattern_with_thousands_of_groups_is_refused() {
    let query = format!("SELECT (REPLACE('a', '{}a+', '$1') AS ?r) {{}}", "(a?)".repeat(1900));
    Broker::in_memory(&CAPPED).query_request(&query).expect_error(422, "regular expression");
}

#[test]
fn word_searches_need_room_for_each_language() {
    let broker = Broker::in_memory(&CAPPED);
    let mut socket = Socket::open(&broker);
    for n in 0..400 {
        let words = (0..250).map(|word| format!("w{n}x{word}")).collect::<Vec<_>>().join(" OR ");
        let query = format!("ASK {{ ?s <urn:p> ?o FILTER(<https://w3id.org/triplewire#matches>(?o, '{words}')) }}");
        socket.exchange(&json!({ "subscribe": { "sparql": query } }));
    }
    let tags = "ar ca da de el en es eu fi fr ga hi hu id it lt ne nl no pt ro ru sv ta tr".split(' ');
    let texts = tags.map(|tag| format!("'text'@{tag}")).collect::<Vec<_>>().join(",");
    broker.update(&format!("INSERT DATA {{ <urn:a> <urn:p> {texts} , 'w0x0' }}"));
    socket.receive();
    assert_under_the_cap(&broker);
}

#[test]
fn entities_that_share_a_large_blank_node_pause_their_feed() {
    let broker = Broker::in_memory(&CAPPED);
    let definition = json!({ "sparql": "CONSTRUCT WHERE { ?s ?p ?o }", "members": "entities", "class": "urn:C" });
    broker.put("/subscriptions/all", "application/json", definition.to_string()).expect(201);
    let triples = (0..2000).map(|n| format!("<urn:e{n}> a <urn:C> ; <urn:has> _:shared . _:shared <urn:p> {n} ."));
    broker.update(&format!("INSERT DATA {{ {} }}", triples.collect::<String>()));
    eventually(|| broker.get("/subscriptions/all").expect(200).json()["state"] == "paused");
    assert_under_the_cap(&broker);
}

#[test]
fn a_message_of_millions_of_values_needs_room() {
    let broker = Broker::in_memory(&CAPPED);
    let mut socket = Socket::open(&broker);
    let many = json!({ "update": { "jsap": "a", "id": "b", "bindings": { "c": vec![1; 4_000_000] } } });
    assert_error(&socket.exchange(&many), 507, "--max-memory");
    let commas = json!({ "update": { "sparql": format!("CLEAR ALL #{}", "\",".repeat(1_000_000)) } });
    assert!(socket.exchange(&commas)["updated"].is_object());
    assert_under_the_cap(&broker);
}
