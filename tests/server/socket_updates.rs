//! Updates on a WebSocket, many in flight.

use std::ops::Range;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::WebSocket;
use tokio_tungstenite::tungstenite::protocol::Role;
use triplewire::client::{Client, ClientError};

use crate::harness::{Broker, Expect, assert_error, eventually, rows};
use crate::security::Site;
use crate::subscriber::{Socket, Subscriber};

pub const COUNTER: &str = "SELECT ?n { <urn:counter> <urn:is> ?n }";

fn update(sparql: &str) -> Value {
    json!({ "update": { "sparql": sparql } })
}

/// The counter, at 0, and rows whose product is too much for one of the writer's turns.
pub fn prepare(broker: &Broker) {
    let rows: String = (0..300).map(|row| format!("<urn:row{row}> <urn:weight> {row} .")).collect();
    broker.update(&format!("INSERT DATA {{ <urn:counter> <urn:is> 0 . {rows} }}"));
}

/// It moves the counter only if that is at `number`, so one that is out of order stops it for good.
fn count_from(number: usize, more: &str) -> String {
    let (old, new) = (format!("<urn:counter> <urn:is> {number}"), format!("<urn:counter> <urn:is> {}", number + 1));
    format!("DELETE {{ {old} }} INSERT {{ {new} }} WHERE {{ {old} {more} }}")
}

/// Some are made in the background, and some are too long to be planned at once.
fn step(number: usize) -> Value {
    let more = match number % 700 {
        3 => "{ SELECT (SUM(?a * ?b) AS ?sum) { ?x <urn:weight> ?a . ?y <urn:weight> ?b } }".into(),
        5 | 350 => " ".repeat(100_000),
        _ => String::new(),
    };
    json!({ "update": { "sparql": count_from(number, &more), "alias": number.to_string() } })
}

/// Sends steps on another thread, until the connection breaks, while `read` has the socket.
pub fn while_counting<T>(broker: &Broker, numbers: Range<usize>, read: impl FnOnce(&mut Socket) -> T) -> T {
    let mut socket = Socket::open(broker);
    let mut sender = WebSocket::from_raw_socket(socket.0.get_ref().try_clone().unwrap(), Role::Client, None);
    std::thread::scope(|scope| {
        scope.spawn(move || numbers.into_iter().all(|number| sender.send(step(number).to_string().into()).is_ok()));
        read(&mut socket)
    })
}

#[track_caller]
pub fn expect_replies(socket: &mut Socket, numbers: Range<usize>) {
    numbers.for_each(|number| assert_eq!(socket.receive(), json!({ "updated": { "alias": number.to_string() } })));
}

fn counter(broker: &Broker) -> usize {
    broker.select(COUNTER)[0].trim_start_matches("n=").trim_end_matches("^^integer").parse().unwrap()
}

#[test]
fn updates_commit_in_order_whatever_each_costs_and_wait_for_room_in_the_queue() {
    for arguments in [&[][..], &["--max-queue", "4"]] {
        let broker = Broker::in_memory(arguments);
        prepare(&broker);
        let mut subscriber = Subscriber::new(&broker, COUNTER);
        while_counting(&broker, 0..1500, |socket| {
            expect_replies(socket, 0..3);
            (0..20).for_each(|other| broker.update(&format!("INSERT DATA {{ <urn:other> <urn:p> {other} }}")));
            expect_replies(socket, 3..1500);
        });
        assert_eq!(counter(&broker), 1500);
        subscriber.reach(&broker.select(COUNTER));
        assert_eq!(subscriber.commits, 1500);
    }
}

#[test]
fn an_error_has_its_place_among_the_replies_and_a_subscribe_sees_earlier_updates() {
    let broker = Broker::in_memory(&[]);
    prepare(&broker);
    let mut socket = Socket::open(&broker);
    let faults = [
        (update("INSERT DATA { <urn:s> <urn:p> }"), 400, "line 1"),
        (update("LOAD <http://127.0.0.1:1/data.ttl>"), 403, "--allow-outbound"),
        (json!({ "update": { "sparql": "CLEAR ALL", "using-graph": "urn:g" } }), 400, "\"using-graph\""),
        (json!({ "update": { "sparql": "CLEAR ALL", "idempotency-key": "" } }), 400, "1 to 255 bytes"),
        (json!({ "update": "CLEAR ALL" }), 400, "\"sparql\""),
    ];
    (0..4).for_each(|number| socket.send(&step(number)));
    faults.iter().for_each(|(message, ..)| socket.send(message));
    socket.send(&step(4));
    socket.send(&json!({ "subscribe": { "sparql": COUNTER } }));
    expect_replies(&mut socket, 0..4);
    faults.iter().for_each(|(_, status, cause)| assert_error(&socket.receive(), *status, cause));
    expect_replies(&mut socket, 4..5);
    assert_eq!(rows(&socket.receive()["notification"]["addedResults"]), ["n=5^^integer"]);
}

#[test]
fn a_dataset_and_a_key_mean_what_they_do_over_http() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { GRAPH <urn:a> { <urn:s> <urn:p> 'a' } GRAPH <urn:b> { <urn:s> <urn:p> 'b' } }");
    let (mut socket, done) = (Socket::open(&broker), json!({ "updated": { "alias": null } }));
    let copy = "INSERT { [] <urn:copy> ?o } WHERE { { ?s <urn:p> ?o } UNION { GRAPH ?g { ?s <urn:p> ?o } } }";
    let once = json!({ "update": { "sparql": copy, "using-graph-uri": "urn:b", "idempotency-key": "k" } });
    (0..2).for_each(|_| socket.send(&once));
    (0..2).for_each(|_| assert_eq!(socket.receive(), done));
    let over_http = broker.post("/update?using-graph-uri=urn:b", "application/sparql-update", copy);
    over_http.header("idempotency-key", "k").expect(200);
    assert_eq!(socket.exchange(&once), done);
    assert_error(&socket.exchange(&json!({ "update": { "sparql": copy, "idempotency-key": "k" } })), 422, "another");
    assert_eq!(socket.exchange(&json!({ "update": { "sparql": copy, "using-named-graph-uri": ["urn:a"] } })), done);
    assert_eq!(broker.select("SELECT ?o { ?s <urn:copy> ?o }"), ["o=a", "o=b"]);
}

#[test]
fn each_update_has_the_rights_that_its_credentials_have_then() {
    let site = Site::new(&["--token-lifetime", "3s"]);
    let insert = |graph: &str| update(&format!("INSERT DATA {{ GRAPH <{graph}> {{ <urn:s> <urn:p> [] }} }}"));
    let mut socket = Socket::open(&site.broker);
    assert_error(&socket.exchange(&insert("urn:own")), 401, "needs credentials");
    let mut by_reader = insert("urn:own");
    by_reader["update"]["authorization"] = format!("Bearer {}", site.log_in("reader --scope read")).into();
    assert_error(&socket.exchange(&by_reader), 403, "write");

    let token = site.log_in("app --scope read,write --read-graph urn:own --write-graph urn:own");
    socket.exchange(&json!({ "authorize": format!("Bearer {token}") }));
    assert!(socket.exchange(&insert("urn:own"))["updated"].is_object());
    assert_error(&socket.exchange(&insert("urn:other")), 403, "urn:other");
    eventually(|| site.ask(&token).send().unwrap().status() == 401);
    assert_error(&socket.exchange(&insert("urn:own")), 401, "expired");
    let all = site.broker.query_request("SELECT ?g { GRAPH ?g { ?s ?p ?o } }");
    assert_eq!(all.bearer_auth(site.log_in("root --scope admin")).expect(200).rows(), ["g=<urn:own>"]);
}

#[test]
#[cfg(unix)]
fn what_is_answered_outlasts_a_kill_and_a_stop_answers_all_that_it_commits() {
    for signal in ["KILL", "TERM"] {
        let folder = TempDir::new().unwrap();
        let broker = Broker::on_disk(folder.path(), &[]);
        prepare(&broker);
        let answered = while_counting(&broker, 0..5000, |socket| {
            expect_replies(socket, 0..100);
            broker.signal(signal);
            let replies = std::iter::from_fn(|| socket.0.read().ok());
            100 + replies.filter(|reply| reply.to_text().unwrap().contains("updated")).count()
        });
        broker.wait();
        let reached = counter(&Broker::on_disk(folder.path(), &[]));
        assert!(reached == answered || reached > answered && signal == "KILL", "{signal}: {reached} of {answered}");
    }
}

#[test]
fn a_costly_update_holds_up_only_its_socket_and_ends_with_it() {
    let broker = Broker::in_memory(&[]);
    prepare(&broker);
    let endless = "{ SELECT (SUM(?a * ?b - ?c * ?d) AS ?sum) { [] <urn:weight> ?a . [] <urn:weight> ?b . \
        [] <urn:weight> ?c . [] <urn:weight> ?d } }";
    let (mut held, mut other) = (Socket::open(&broker), Socket::open(&broker));
    held.send(&update(&count_from(0, endless)));
    held.send(&update("INSERT DATA { <urn:after> <urn:a> <urn:gap> }"));
    let waiting = |count| broker.get("/metrics").expect(200).body.contains(&format!("waiting_updates {count}"));
    eventually(|| waiting(2));
    assert!(other.exchange(&update("INSERT DATA { <urn:s> <urn:p> 1 }"))["updated"].is_object());
    drop(held);
    eventually(|| waiting(0));
    assert!(!broker.ask("ASK { <urn:after> ?p ?o }"));
}

#[test]
fn the_rust_client_gives_the_outcome_of_each_update() {
    let (broker, runtime) = (Broker::in_memory(&[]), tokio::runtime::Runtime::new().unwrap());
    prepare(&broker);
    let client = Client::new(&broker.url("")).unwrap();
    let mut updates: Vec<_> = (0..600).map(|number| count_from(number, "")).collect();
    updates.insert(300, "INSERT".into());
    let mut outcomes = runtime.block_on(client.update_all(updates.iter().map(String::as_str)));
    assert!(matches!(outcomes.remove(300), Err(ClientError::Refused { status: 400, .. })));
    assert_eq!((outcomes, counter(&broker)), (vec![Ok(()); 600], 600));
    drop(broker);
    assert!(matches!(runtime.block_on(client.update_all(["CLEAR ALL"]))[..], [Err(ClientError::Connection(_))]));
}
