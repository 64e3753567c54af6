//! What one client may hold, and how slow it may be.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::harness::{Broker, Expect, PATIENCE, assert_error, eventually, read_head, serve};
use crate::outbound::{Mock, response};
use crate::security::{Site, subscribe};
use crate::streaming::{broker_with_numbers, product};
use crate::subscriber::{Socket, Subscriber};

/// Sends a GET on a connection that stays open, and returns it with the head of the reply.
fn get(broker: &Broker, path: &str, header: &str) -> (TcpStream, String) {
    let mut connection = broker.connect();
    write!(connection, "GET {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n").unwrap();
    let head = read_head(&mut connection);
    (connection, head)
}

#[test]
fn connections_count_by_identity_and_else_by_address() {
    let broker = Broker::in_memory(&["--max-connections", "2"]);
    let held = [(); 2].map(|()| Subscriber::new(&broker, "ASK {}"));
    let (mut refused, head) = get(&broker, "/store", "X: y");
    assert!(head.starts_with("HTTP/1.1 429") && head.contains("retry-after"), "{head}");
    assert!(std::io::read_to_string(&mut refused).unwrap().contains("--max-connections"));
    drop(held);
    eventually(|| get(&broker, "/store", "X: y").1.starts_with("HTTP/1.1 200"));

    let site = Site::new(&["--max-connections", "1"]);
    let [first, second] = ["first", "second"].map(|name| format!("Authorization: Bearer {}", site.log_in(name)));
    let replies = [&first, &second, &first].map(|header| get(&site.broker, "/store", header));
    assert_eq!(replies.each_ref().map(|(_, head)| &head[9..12]), ["200", "200", "429"]);
}

#[test]
fn behind_a_proxy_connections_count_by_the_forwarded_address() {
    let broker = Broker::in_memory(&["--max-connections", "1", "--trusted-proxy", "127.0.0.1"]);
    let addresses = ["192.0.2.1", "2001:db8::1", "192.0.2.1", "2001:db8::2"];
    let replies = addresses.map(|address| get(&broker, "/store", &format!("X-Forwarded-For: {address}")));
    assert_eq!(replies.each_ref().map(|(_, head)| &head[9..12]), ["200", "200", "429", "429"]);
}

#[test]
fn subscriptions_count_across_sockets_and_are_given_back() {
    let site = Site::new(&["--max-subscriptions", "1"]);
    let [token, other] = ["app", "other"].map(|name| site.log_in(name));
    let (first, _) = site.subscribe(&token);
    let (mut second, _) = site.subscribe(&other);
    assert_error(&second.exchange(&subscribe("more", &token)), 429, "--max-subscriptions");
    drop(first);
    let mut reply = json!(null);
    eventually(|| {
        reply = second.exchange(&subscribe("more", &token));
        reply["notification"].is_object()
    });
    second.exchange(&json!({ "unsubscribe": { "spuid": reply["notification"]["spuid"] } }));
    site.subscribe(&token);
}

#[test]
fn slow_and_idle_connections_are_closed_but_never_a_websocket() {
    let broker = Broker::in_memory(&["--max-header-time", "1s", "--max-idle-time", "2s", "--max-stall-time", "1s"]);
    let mut subscriber = Subscriber::new(&broker, "SELECT ?o { ?s ?p ?o }");
    let [mut half_head, mut dripping] = [(); 2].map(|()| broker.connect());
    write!(half_head, "GET /health HTTP/1.1\r\n").unwrap();
    let (mut idle, _) = get(&broker, "/health", "X: y");

    let head =
        "POST /update HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/sparql-update\r\nContent-Length: 900";
    write!(dripping, "{head}\r\n\r\n").unwrap();
    dripping.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
    eventually(|| dripping.write_all(b" ").is_ok() && dripping.peek(&mut [0]).is_ok());
    assert!(read_head(&mut dripping).starts_with("HTTP/1.1 400"));

    half_head.read_to_end(&mut Vec::new()).unwrap();
    idle.read_to_end(&mut Vec::new()).unwrap();
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }");
    subscriber.expect(&["o=1^^integer"], &[]);
}

#[test]
fn long_queries_are_counted_and_a_reader_that_stops_loses_its_place() {
    let broker = broker_with_numbers(&["--max-long-requests", "1", "--max-stall-time", "3s", "--max-query-time", "1h"]);
    let mut stalled = broker.query_request(&format!("SELECT * {{ {} }}", product("abcdef"))).send().unwrap();
    let long = format!("SELECT * {{ {} }}", product("ab"));
    assert_eq!(broker.query_request(&long).expect_error(429, "--max-long-requests").header("retry-after"), "1");
    let padding = " ".repeat(100_000);
    broker.query_request(&format!("ASK {{}}{padding}")).expect(429);
    broker.update_request(&format!("CLEAR ALL{padding}")).expect(429);
    broker.put("/store?default", "text/turtle", "").expect(429);
    assert!(broker.ask("ASK {}"));
    eventually(|| broker.query_request(&long).send().unwrap().status() == 200);
    assert!(std::io::copy(&mut stalled, &mut std::io::sink()).is_err());
}

#[test]
fn a_socket_that_subscribes_without_reading_is_held_back() {
    let broker = Broker::in_memory(&["--max-backlog", "64KiB"]);
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> '{}' }}", "x".repeat(200_000)));
    let (mut socket, count) = (Socket::open(&broker), 500);
    for _ in 0..count {
        socket.send(&json!({ "subscribe": { "sparql": "SELECT ?o { ?s ?p ?o }" } }));
    }
    let running = || broker.get("/subscriptions").expect(200).json().as_array().unwrap().len();
    eventually(|| running() > 0);
    std::thread::sleep(Duration::from_secs(1));
    assert!(running() < count / 2);
    for _ in 0..count {
        assert_eq!(socket.receive()["notification"]["sequence"], 0);
    }
}

#[test]
fn an_update_that_the_memory_has_no_room_for_gets_507() {
    let broker = Broker::in_memory(&["--max-memory", "1MiB", "--max-body", "1GiB"]);
    let triples: String = (0..20_000).map(|number| format!("<urn:s> <urn:p> {number} .")).collect();
    broker.put("/store?default", "text/turtle", triples).expect_error(507, "--max-memory");
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
}

#[test]
fn every_limit_of_the_command_line_is_in_the_table() {
    let help = String::from_utf8(serve(&["--help"]).output().unwrap().stdout).unwrap();
    let flags: Vec<_> = help.split_whitespace().filter(|word| word.starts_with("--max-")).collect();
    assert!(flags.contains(&"--max-connections"), "{help}");
    for flag in flags {
        assert!(include_str!("../../docs/limits.md").contains(&format!("`{flag}`")), "{flag}");
    }
}

#[test]
fn an_update_that_finds_the_queue_full_gets_429_and_changes_nothing() {
    let ((asked, is_asked), (release, released)) = (mpsc::channel(), mpsc::channel());
    let service = Mock::reading(move |_, _| {
        asked.send(()).unwrap();
        released.recv().unwrap();
        response(
            200,
            "Content-Type: application/sparql-results+json",
            r#"{"head":{"vars":[]},"results":{"bindings":[]}}"#,
        )
    });
    let broker = Broker::in_memory(&["--max-queue", "1", "--allow-outbound", &service.address]);
    let insert = || broker.update_request("INSERT DATA { <urn:s> <urn:p> 1 }");
    let slow = format!("INSERT {{ ?s ?p ?o }} WHERE {{ SERVICE <http://{}/> {{ ?s ?p ?o }} }}", service.address);
    std::thread::scope(|scope| {
        scope.spawn(|| broker.update(&slow));
        is_asked.recv_timeout(PATIENCE).unwrap();
        assert_ne!(insert().expect_error(429, "--max-queue").header("retry-after"), "");
        assert!(!broker.ask("ASK { ?s ?p ?o }"));
        release.send(()).unwrap();
    });
    insert().expect(200);
}
