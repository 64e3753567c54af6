//! Server-Sent Events, from a feed and from a live query.

use std::io::{BufRead, BufReader};

use reqwest::blocking::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::harness::{Broker, Expect, assert_error, eventually};
use crate::named::{VALUES, assert_notification, define, insert};
use crate::subscriber::Subscriber;

#[derive(Debug, Default)]
pub struct Event {
    pub kind: Option<String>,
    pub id: Option<String>,
    pub data: Value,
}

pub struct EventSource(pub BufReader<Response>);

impl EventSource {
    #[track_caller]
    pub fn open(request: RequestBuilder) -> Self {
        let response = request.header("accept", "text/event-stream").send().unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.text());
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response))
    }

    /// `None` at a clean end. A broken connection fails the test.
    #[track_caller]
    pub fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        for line in (&mut self.0).lines() {
            match line.unwrap().split_once(':') {
                None if !event.data.is_null() => return Some(event),
                None | Some(("", _)) => {}
                Some(("event", kind)) => event.kind = Some(kind.trim().into()),
                Some(("id", id)) => event.id = Some(id.trim().into()),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                Some(other) => panic!("an unknown field: {other:?}"),
            }
        }
        None
    }

    /// Checks that the next event is this notification, and returns its id.
    #[track_caller]
    pub fn expect(&mut self, sequence: u64, reset: bool, added: &[&str]) -> String {
        let event = self.next().unwrap();
        assert_eq!(event.kind, None, "{event:?}");
        assert_notification(&event.data, sequence, reset, added);
        event.id.unwrap_or_default()
    }

    #[track_caller]
    pub fn expect_end(&mut self, status: u16, cause: &str) {
        let event = self.next().unwrap();
        assert_eq!(event.kind.as_deref(), Some("failure"), "{event:?}");
        assert_error(&event.data, status, cause);
        assert!(self.next().is_none());
    }
}

#[test]
fn a_stream_resumes_after_its_last_event() {
    let broker = Broker::in_memory(&[]);
    let epoch = define(&broker, "v", &json!({ "pageSize": 2 })).expect(201).json()["epoch"].clone();
    let epoch = epoch.as_str().unwrap();
    let events = |query: &str| broker.get(&format!("/subscriptions/v/events{query}"));
    let mut first = EventSource::open(events(""));
    let headers = first.0.get_ref().headers();
    assert!(headers["x-accel-buffering"] == "no" && headers["cache-control"] == "no-store, no-transform");
    assert_eq!(first.expect(0, true, &[]), format!("{epoch}-0"));
    insert(&broker, "a");
    let last = first.expect(1, false, &["v=a"]);
    drop(first);
    insert(&broker, "b");
    insert(&broker, "c");

    let by_header = |query: &str, id: &str| events(query).header("last-event-id", id);
    let with_epoch = format!("?after=1&epoch={epoch}");
    for request in
        [by_header("?after=0", &last), by_header("", "1"), events(&format!("?after={last}")), events(&with_epoch)]
    {
        let mut resumed = EventSource::open(request);
        resumed.expect(2, false, &["v=b"]);
        resumed.expect(3, false, &["v=c"]);
    }
    for request in [by_header("", "0123-1"), by_header("", "junk"), events("?after=4"), events("?after=1&epoch=0123")] {
        EventSource::open(request).expect(3, true, &["v=a", "v=b", "v=c"]);
    }
    events("?after=soon").expect_error(400, "\"after\"");
    events("?after=-1").expect_error(400, "\"after\"");
    broker.get("/subscriptions/w/events").expect_error(404, "no such");
}

#[test]
fn values_that_look_like_events_and_long_ones_arrive_whole() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "v", &json!({})).expect(201);
    let mut source = EventSource::open(broker.get("/subscriptions/v/events?after=0"));
    insert(&broker, r"\r\n\nevent: failure\ndata: 1\n\n");
    source.expect(1, false, &["v=\r\n\nevent: failure\ndata: 1\n\n"]);
    let long = "é".repeat(100_000);
    insert(&broker, &long);
    source.expect(2, false, &[&format!("v={long}")]);
    broker.request(reqwest::Method::DELETE, "/subscriptions/v").expect(204);
    source.expect_end(404, "deleted");
}

#[test]
fn a_subscription_without_a_name_has_events_until_its_socket_closes() {
    let broker = Broker::in_memory(&[]);
    insert(&broker, "a");
    let subscriber = Subscriber::new(&broker, VALUES);
    let mut source = EventSource::open(broker.get(&format!("/subscriptions/{}/events", subscriber.id())));
    source.expect(0, true, &["v=a"]);
    insert(&broker, "b");
    source.expect(1, false, &["v=b"]);
    drop(subscriber);
    source.expect_end(404, "ended");
}

#[test]
fn a_live_query_lasts_as_long_as_its_request() {
    let broker = Broker::in_memory(&["--max-subscriptions", "2"]);
    insert(&broker, "a");
    let by_url = || broker.get("/query").query(&[("query", VALUES)]);
    let mut sources = [by_url(), broker.query_request(VALUES)].map(EventSource::open);
    insert(&broker, "b");
    for source in &mut sources {
        source.expect(0, true, &["v=a"]);
        source.expect(1, false, &["v=b"]);
    }
    by_url().header("accept", "text/event-stream").expect_error(429, "--max-subscriptions");
    drop(sources);
    eventually(|| broker.get("/subscriptions").expect(200).json() == json!([]));

    broker.query_request("SELEKT").header("accept", "text/event-stream").expect_error(400, "");
    for accept in ["*/*", "text/*", "text/event-stream;q=0.5, application/json", "text/event-stream;q=0, */*"] {
        assert_ne!(by_url().header("accept", accept).expect(200).header("content-type"), "text/event-stream");
    }
}

#[cfg(unix)]
#[test]
fn streams_end_cleanly_when_the_broker_stops() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "v", &json!({})).expect(201);
    let mut sources = [broker.get("/subscriptions/v/events"), broker.query_request(VALUES)].map(EventSource::open);
    sources.iter_mut().for_each(|source| drop(source.expect(0, true, &[])));
    broker.signal("TERM");
    assert!(sources.iter_mut().all(|source| source.next().is_none()));
    assert!(broker.wait().success());
}

#[test]
fn a_quiet_stream_has_comments() {
    use triplewire::http::{Options, Server};
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let (listen, ping_interval) = (vec!["127.0.0.1:0".parse().unwrap()], std::time::Duration::from_millis(10));
    let server = Server::bind(Options { listen, ping_interval, ..Options::default() }).unwrap();
    let mut connection = crate::harness::connect(&server.addresses()[0].to_string());
    let broker = runtime.block_on(triplewire::broker::Broker::start(Default::default())).unwrap();
    runtime.spawn(server.serve(broker, std::future::pending()));
    let request = b"GET /query?query=ASK{} HTTP/1.1\r\nhost: localhost\r\naccept: text/event-stream\r\n\r\n";
    std::io::Write::write_all(&mut connection, request).unwrap();
    let after_the_result =
        BufReader::new(connection).lines().map(Result::unwrap).skip_while(|line| !line.starts_with("data:"));
    assert_eq!(after_the_result.filter(|line| line == ":").take(3).count(), 3);
}
