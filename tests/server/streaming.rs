//! Large results, and clients that read slowly or not at all.

use std::io::Read;
use std::time::Duration;

use crate::harness::{Broker, Expect};
use crate::subscriber::Subscriber;

/// A broker that holds the numbers below 100, for queries to multiply.
pub fn broker_with_numbers(arguments: &[&str]) -> Broker {
    let broker = Broker::in_memory(arguments);
    let numbers: Vec<_> = (0..100).map(|number| number.to_string()).collect();
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> {} }}", numbers.join(",")));
    broker
}

pub fn product(variables: &str) -> String {
    variables.chars().map(|variable| format!("<urn:s> <urn:p> ?{variable} . ")).collect()
}

#[test]
fn a_large_result_is_streamed_whole() {
    let broker = broker_with_numbers(&[]);
    let query = format!("SELECT ?a ?b {{ {} }}", product("ab"));
    let reply = broker.query_request(&query).expect(200);
    assert_eq!(reply.header("transfer-encoding"), "chunked");
    let mut rows = reply.rows();
    rows.dedup();
    assert_eq!(rows.len(), 10_000);
    assert_eq!(
        broker
            .query_request(&query)
            .header("accept", "application/sparql-results+xml")
            .expect(200)
            .body
            .matches("<result>")
            .count(),
        10_000
    );
}

#[test]
fn a_query_that_fails_never_looks_complete() {
    let broker = broker_with_numbers(&["--max-query-time", "500ms"]);
    let endless = product("abcdef");
    let silent = format!("SELECT * {{ {endless} FILTER(?a + ?b + ?c + ?d + ?e + ?f < 0) }}");
    broker.query_request(&silent).expect_error(422, "--max-query-time");

    let mut response = broker.query_request(&format!("SELECT * {{ {endless} }}")).send().unwrap();
    assert_eq!(response.status(), 200);
    assert!(std::io::copy(&mut response, &mut std::io::sink()).is_err());
}

#[test]
fn waiting_for_a_reader_does_not_count_against_the_query() {
    let broker = broker_with_numbers(&["--max-query-time", "2s"]);
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:long> '{}' }}", "x".repeat(2000)));
    let query = format!("SELECT ?long {{ <urn:s> <urn:long> ?long . {} }}", product("ab"));
    let mut response = broker.query_request(&query).header("accept", "text/csv").send().unwrap();
    std::thread::sleep(Duration::from_millis(2200));
    let mut body = Vec::new();
    response.read_to_end(&mut body).unwrap();
    assert_eq!(body.len(), "long\r\n".len() + 10_000 * 2002);
}

#[cfg(target_os = "linux")]
#[test]
fn a_query_stops_when_its_client_goes_away() {
    use std::io::Write;

    let broker = broker_with_numbers(&["--max-query-time", "1h"]);
    let is_busy = || {
        let before = broker.processor_ticks();
        std::thread::sleep(Duration::from_millis(200));
        broker.processor_ticks() > before + 1
    };
    let query = format!("ASK {{ {} FILTER(?a + ?b + ?c + ?d + ?e + ?f < 0) }}", product("abcdef"));
    let mut connection = broker.connect();
    let head = "POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/sparql-query";
    write!(connection, "{head}\r\nContent-Length: {}\r\n\r\n{query}", query.len()).unwrap();
    crate::harness::eventually(is_busy);
    drop(connection);
    crate::harness::eventually(|| !is_busy() && !is_busy());
}

#[test]
fn a_stalled_subscriber_holds_nobody_up_and_ends_in_the_right_state() {
    let broker = Broker::in_memory(&["--max-backlog", "64KiB"]);
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:long> '{}' }}", "x".repeat(20_000)));
    let query = "SELECT ?n ?long { <urn:s> <urn:n> ?n ; <urn:long> ?long }";
    let mut stalled = Subscriber::new(&broker, query);
    let mut lively = Subscriber::new(&broker, "SELECT ?n { <urn:s> <urn:n> ?n }");
    // 40 MB of notifications, which is more than the kernel buffers.
    let updates = 1000;
    for number in 1..=updates {
        broker.update(&format!("DELETE WHERE {{ <urn:s> <urn:n> ?n }} ; INSERT DATA {{ <urn:s> <urn:n> {number} }}"));
        assert_eq!(lively.next().added, [format!("n={number}^^integer")]);
    }
    stalled.reach(&broker.select(query));
    assert!(stalled.received < updates, "nothing was merged");
    assert_eq!(stalled.commits, updates);
}
