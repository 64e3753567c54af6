//! SEPA's messages, in the forms that its clients send and expect.

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::harness::{Broker, Expect, assert_error, eventually, rows};
use crate::subscriber::{Socket, Subscriber};

const OVEN: &str = "SELECT ?t { <urn:oven> <urn:temp> ?t }";

fn results(bindings: Value) -> Value {
    json!({ "head": { "vars": ["t"] }, "results": { "bindings": bindings } })
}

#[test]
fn a_subscription_from_its_first_result_to_its_end() {
    let broker = Broker::in_memory(&[]);
    let mut socket = Socket::open(&broker);
    let alias = "my \"oven\"\n";
    let first =
        socket.exchange(&json!({ "subscribe": { "sparql": OVEN, "alias": alias, "httpsAgent": {}, "timeout": 5 } }));
    let spuid = first["notification"]["spuid"].as_str().unwrap();
    assert!(spuid.starts_with("sepa://subscription/"));
    let notification = |sequence: u64, added| {
        json!({ "notification": { "spuid": spuid, "alias": alias, "sequence": sequence,
            "addedResults": results(added), "removedResults": results(json!([])) } })
    };
    assert_eq!(first, notification(0, json!([])));

    broker.update("INSERT DATA { <urn:fridge> <urn:temp> 'cold' }");
    broker.update("INSERT DATA { <urn:oven> <urn:temp> 'hot' }");
    assert_eq!(socket.receive(), notification(1, json!([{ "t": { "type": "literal", "value": "hot" } }])));

    let unsubscribe = json!({ "unsubscribe": { "spuid": spuid, "alias": alias } });
    assert_eq!(socket.exchange(&unsubscribe), json!({ "unsubscribed": { "spuid": spuid } }));
    broker.update("CLEAR ALL");
    let again = socket.exchange(&json!({ "subscribe": { "sparql": OVEN, "alias": null }, "authorization": "token" }));
    assert_eq!(again["notification"]["sequence"], 0);
    assert_ne!(again["notification"]["spuid"], spuid);
    assert_eq!(again["notification"].get("alias"), None);

    socket.0.close(None).unwrap();
    assert_eq!(socket.0.read().unwrap(), Message::Close(None));
}

#[test]
fn graphs_are_a_string_or_an_array() {
    let broker = Broker::in_memory(&[]);
    broker.update(
        "INSERT DATA { GRAPH <urn:a> { <urn:oven> <urn:temp> 'a' } GRAPH <urn:b> { <urn:oven> <urn:temp> 'b' } }",
    );
    let mut socket = Socket::open(&broker);
    for (graphs, expected) in
        [(json!("urn:a"), &["t=a"][..]), (json!(["urn:a", "urn:b", "urn:a"]), &["t=a", "t=b"]), (json!([]), &[])]
    {
        let first = socket.exchange(&json!({ "subscribe": { "sparql": OVEN, "default-graph-uri": graphs } }));
        assert_eq!(rows(&first["notification"]["addedResults"]), expected);
    }
}

#[test]
fn construct_and_describe_send_triples_as_rows() {
    let broker = Broker::in_memory(&[]);
    let subscribers = ["CONSTRUCT WHERE { ?s ?p ?o }", "DESCRIBE <urn:s>"].map(|query| Subscriber::new(&broker, query));
    broker.update("INSERT DATA { <urn:s> <urn:p> 'hi'@en }");
    for mut subscriber in subscribers {
        subscriber.expect(&["subject=<urn:s> predicate=<urn:p> object=hi@en"], &[]);
    }
}

#[test]
fn an_error_carries_its_alias_and_leaves_the_socket_open() {
    let broker = Broker::in_memory(&[]);
    let mut owner = Subscriber::new(&broker, OVEN);
    for (path, permanent) in [("/subscribe", 400), ("/secure/subscribe", 422)] {
        let mut socket = Socket::open_at(&broker.addresses[0], path);
        for (request, status, cause) in [
            (json!({ "subscribe": { "sparql": "SELECT * {\n?s }", "alias": "a" } }), permanent, "line 2"),
            (json!({ "subscribe": { "alias": "a" } }), permanent, "sparql"),
            (
                json!({ "subscribe": { "sparql": OVEN, "alias": "a", "named-graph-uri": [7] } }),
                permanent,
                "named-graph-uri",
            ),
            (json!({ "unsubscribe": { "alias": "a" } }), permanent, "spuid"),
            (json!({ "unsubscribe": { "spuid": owner.spuid, "alias": "a" } }), 404, ""),
        ] {
            let reply = socket.exchange(&request);
            assert_error(&reply, status, cause);
            assert_eq!(reply["alias"], "a");
        }
        assert_error(&socket.exchange(&json!([1])), permanent, "subscribe");
        socket.0.send(Message::text("[".repeat(100_000))).unwrap();
        assert_error(&socket.receive(), permanent, "not JSON");
    }
    broker.update("INSERT DATA { <urn:oven> <urn:temp> 'hot' }");
    owner.expect(&["t=hot"], &[]);
}

#[test]
fn a_message_past_the_limit_is_refused_by_name() {
    let broker = Broker::in_memory(&["--max-frame", "1KiB"]);
    let mut socket = Socket::open(&broker);
    assert_error(&socket.exchange(&json!({ "subscribe": { "sparql": " ".repeat(1 << 20) } })), 413, "--max-frame");
    assert_eq!(socket.close_code(), 1009);
}

#[test]
fn a_large_result_is_one_message() {
    let broker = Broker::in_memory(&[]);
    let values: Vec<_> = (0..3000).map(|number| format!("'{}{number}'", "😀".repeat(40))).collect();
    broker.update(&format!("INSERT DATA {{ <urn:oven> <urn:temp> {} }}", values.join(",")));
    let state = Subscriber::new(&broker, OVEN).state();
    assert_eq!(state.len(), 3000);
    assert_eq!(state, broker.select(OVEN));
}

#[test]
fn no_update_is_lost_or_doubled_around_the_first_result() {
    let broker = Broker::in_memory(&[]);
    let subscribers: Vec<_> = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 0..300 {
                broker.update(&format!("INSERT DATA {{ <urn:oven> <urn:temp> {number} }}"));
            }
        });
        // Each query is a little different, so that some join a running view and some start one.
        let query =
            |number: usize| format!("SELECT ?t {{ <urn:oven> <urn:temp> ?t FILTER(?t > -{}) }}", 1 + number / 2);
        (0..40)
            .take_while(|number| *number == 0 || !writer.is_finished())
            .map(|number| Subscriber::new(&broker, &query(number)))
            .collect()
    });
    let all = broker.select(OVEN);
    assert_eq!(all.len(), 300);
    for mut subscriber in subscribers {
        subscriber.reach(&all);
    }
}

#[test]
fn subscriptions_are_listed_while_their_socket_is_open() {
    let broker = Broker::in_memory(&[]);
    let mut subscriber = Subscriber::new(&broker, OVEN);
    broker.update("INSERT DATA { <urn:oven> <urn:temp> 'hot' }");
    subscriber.next();

    let path = format!("/subscriptions/{}", subscriber.id());
    let status = broker.get(&path).expect(200).json();
    assert_eq!(
        (&status["query"], &status["sequence"], &status["strategy"]),
        (&json!(OVEN), &json!(1), &json!("incremental"))
    );
    assert!(status["plan"].is_string() && status["rowsHeld"].is_u64() && status["secondsSpent"].is_f64(), "{status}");
    assert_eq!(status["links"]["results"], broker.url(&format!("{path}/results")));
    assert_eq!(broker.get("/subscriptions").expect(200).json()[0]["spuid"], subscriber.spuid.as_str());
    assert_eq!(broker.get(&format!("{path}/results")).header("accept", "text/csv").expect(200).body, "t\r\nhot\r\n");

    drop(subscriber);
    eventually(|| broker.get("/subscriptions").expect(200).json() == json!([]));
    broker.get(&path).expect_error(404, "");
}

#[test]
fn a_plain_get_is_told_what_the_path_is_for() {
    Broker::in_memory(&[]).get("/subscribe").expect_error(426, "WebSocket");
}
