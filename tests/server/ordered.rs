//! Subscriptions that say where each row is. The judge is the same query, asked once.

use serde_json::{Value, json};

use crate::events::EventSource;
use crate::harness::{Broker, Expect, assert_error};
use crate::named::define;
use crate::subscriber::{Socket, Subscriber};

const PREFIXES: &str = "PREFIX : <urn:> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>";

const VALUES: [&str; 14] = [
    "1",
    "1.0",
    "-2.5e0",
    "10",
    "'10'",
    "'b'@en",
    "true",
    ":x",
    "'2024-01-01T00:00:00.25Z'^^xsd:dateTime",
    "'2024-01-01T00:00:00.5Z'^^xsd:dateTime",
    "'2024-01-01T00:30:00+01:00'^^xsd:dateTime",
    "'PT90M'^^xsd:dayTimeDuration",
    "'PT2H'^^xsd:dayTimeDuration",
    "<<( :x :y 1 )>>",
];

const QUERIES: [&str; 12] = [
    "SELECT * { ?s :v ?v } ORDER BY DESC(?v)",
    "SELECT ?s { ?s :v ?v } ORDER BY ?v",
    "SELECT ?s ?w { ?s :v ?v OPTIONAL { ?s :w ?w } } ORDER BY ?w DESC(?v)",
    "SELECT ?v { ?s :v ?v } GROUP BY ?v ORDER BY DESC(COUNT(?s)) ?v",
    "SELECT ?s (COUNT(*) AS ?n) { ?s ?p ?v } GROUP BY ?s ORDER BY ?n DESC(MAX(?v))",
    "SELECT DISTINCT ?s { ?s :v ?v } ORDER BY DESC(?v)",
    "SELECT DISTINCT ?v { ?s :v ?v } ORDER BY ?v ?v",
    "SELECT DISTINCT ?s { ?s :v ?v } ORDER BY STR(?v) LIMIT 3",
    "SELECT ?s { ?s :v ?v } ORDER BY DESC(?v) LIMIT 4 OFFSET 1",
    "SELECT ?v { :s0 :v ?v } ORDER BY (-?v) ?nowhere",
    "SELECT ?v { :s1 :v ?v } ORDER BY (-?v) ?nowhere",
    "SELECT ?s { { SELECT ?s ?v { ?s :v ?v } ORDER BY ?v LIMIT 5 } ?s :w ?w } ORDER BY DESC(?w)",
];

/// A client that knows nothing of SPARQL's order.
pub struct List {
    socket: Socket,
    rows: Vec<Value>,
    sequence: u64,
}

fn bindings(results: &Value) -> &Vec<Value> {
    results["results"]["bindings"].as_array().unwrap()
}

impl List {
    pub fn new(broker: &Broker, mut subscribe: Value) -> Self {
        let mut list = Self { socket: Socket::open(broker), rows: Vec::new(), sequence: 0 };
        subscribe["ordered"] = true.into();
        list.socket.send(&json!({ "subscribe": subscribe }));
        list.next();
        list
    }

    fn next(&mut self) -> Value {
        let message = self.socket.receive();
        let notification = &message["notification"];
        assert_eq!(notification["sequence"], self.sequence, "{message}");
        self.sequence += 1;
        let side = |rows: &str, indexes: &str| {
            let indexes: Vec<usize> = serde_json::from_value(notification[indexes].clone()).unwrap();
            assert_eq!(indexes.len(), bindings(&notification[rows]).len());
            indexes.into_iter().zip(bindings(&notification[rows]).clone())
        };
        for (index, row) in side("removedResults", "removedAt").rev() {
            assert_eq!(self.rows.remove(index), row);
        }
        for (index, row) in side("addedResults", "addedAt") {
            self.rows.insert(index, row);
        }
        notification.clone()
    }

    /// Reads until it has what the query gives now.
    pub fn reach(&mut self, broker: &Broker, query: &str) {
        let once = broker.query_request(query).expect(200).json();
        while self.rows != *bindings(&once) {
            assert_eq!(self.next()["addedResults"]["head"], once["head"], "{query}");
        }
    }
}

#[test]
fn rows_are_in_the_order_of_the_query_asked_once() {
    for (flags, interval) in [(&[][..], None), (&["--max-backlog", "1"], None), (&[], Some("PT0.01S"))] {
        let (broker, mut random) = (Broker::in_memory(flags), fastrand::Rng::with_seed(7));
        let mut change = || {
            let mut triple = || {
                let (subject, predicate) = (random.u8(..5), if random.u8(..3) == 0 { ":w" } else { ":v" });
                format!(":s{subject} {predicate} {} .", random.choice(VALUES).unwrap())
            };
            let [gone, new] = [8, 3].map(|count| (0..count).map(|_| triple()).collect::<String>());
            broker.update(&format!("{PREFIXES} DELETE DATA {{ {gone} }} ; INSERT DATA {{ {new} }}"));
        };
        (0..3).for_each(|_| change());
        let queries = QUERIES.map(|query| format!("{PREFIXES} {query}"));
        let mut lists =
            queries.each_ref().map(|it| List::new(&broker, json!({ "sparql": it, "minInterval": interval })));
        for _ in 0..25 {
            (0..2).for_each(|_| change());
            lists.iter_mut().zip(&queries).for_each(|(list, query)| list.reach(&broker, query));
        }
        assert!(lists.iter().all(|list| list.sequence > 3));
    }
}

#[test]
fn a_move_is_told_only_to_those_who_ask_for_the_order() {
    let (broker, query) = (Broker::in_memory(&[]), "SELECT ?s { ?s <urn:v> ?v } ORDER BY ?v");
    let set = |s: &str, v: u8| {
        broker.update(&format!("DELETE WHERE {{ <urn:{s}> <urn:v> ?v }} ; INSERT DATA {{ <urn:{s}> <urn:v> {v} }}"));
    };
    set("a", 1);
    set("b", 5);
    let (mut list, mut bag) = (List::new(&broker, json!({ "sparql": query })), Subscriber::new(&broker, query));
    set("a", 2);
    set("a", 9);
    let moved = list.next();
    assert_eq!([&moved["removedAt"], &moved["addedAt"]], [&json!([0]), &json!([1])]);
    set("c", 3);
    let added = bag.socket.receive()["notification"].take();
    assert!(added["sequence"] == 1 && added.get("addedAt").is_none(), "{added}");

    list.next();
    let id = moved["spuid"].as_str().unwrap().rsplit('/').next().unwrap();
    let results = broker.get(&format!("/subscriptions/{id}/results")).expect(200).json();
    assert_eq!(results, broker.query_request(query).expect(200).json());
    EventSource::open(broker.get(&format!("/subscriptions/{id}/events"))).expect(
        2,
        true,
        &["s=<urn:a>", "s=<urn:b>", "s=<urn:c>"],
    );
}

#[test]
fn a_polled_query_is_ordered_too() {
    let broker = Broker::in_memory(&["--poll-interval", "20ms"]);
    let query = "SELECT ?s { ?s <urn:v> ?v } ORDER BY DESC(?v + YEAR(NOW()))";
    let mut list = List::new(&broker, json!({ "sparql": query }));
    assert_eq!(broker.get("/subscriptions").expect(200).json()[0]["strategy"], "reevaluate");
    for triples in ["<urn:a> <urn:v> 1 . <urn:b> <urn:v> 3", "<urn:c> <urn:v> 2"] {
        broker.update(&format!("INSERT DATA {{ {triples} }}"));
        list.reach(&broker, query);
    }
}

#[test]
fn a_stream_of_events_can_ask_for_it_and_a_feed_cannot() {
    let broker = Broker::in_memory(&[]);
    let request =
        |ordered, query: &str| broker.post(&format!("/query?ordered={ordered}"), "application/sparql-query", query);
    let first = |query| EventSource::open(request("true", query)).next().unwrap().data["notification"].take();
    assert_eq!(first("SELECT ?v { VALUES ?v { 2 1 } } ORDER BY ?v")["addedAt"], json!([0, 1]));
    for query in ["SELECT ?v { VALUES ?v { 2 1 } }", "ASK {}", "CONSTRUCT WHERE { ?s ?p ?o } ORDER BY ?s"] {
        assert_eq!(first(query).get("addedAt"), None);
    }
    request("yes", "ASK {}").header("accept", "text/event-stream").expect_error(400, "true or false");

    define(&broker, "v", &json!({})).expect(201);
    broker.get("/subscriptions/v/events?ordered=true").expect_error(400, "no order");
    let mut socket = Socket::open(&broker);
    assert_error(&socket.exchange(&json!({ "subscribe": { "name": "v", "ordered": true } })), 400, "no order");
    assert_error(&socket.exchange(&json!({ "subscribe": { "sparql": "ASK {}", "ordered": 1 } })), 400, "true or false");
}

#[test]
fn the_sorted_result_counts_as_the_memory_of_a_view() {
    let broker = Broker::in_memory(&["--max-view-memory", "64KiB"]);
    let mut list = List::new(&broker, json!({ "sparql": "SELECT ?v { ?s ?p ?v } ORDER BY ?v" }));
    for batch in 0..20 {
        let values: Vec<_> = (0..50).map(|value| (batch * 50 + value).to_string()).collect();
        broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> {} }}", values.join(",")));
    }
    let end = std::iter::repeat_with(|| list.socket.receive()).find(|it| it.get("notification").is_none()).unwrap();
    assert_error(&end, 422, "--max-view-memory");
}
