//! The list of subscriptions: its order, its parameters, and the trouble that it names.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::harness::{Broker, Expect, eventually};
use crate::named::{VALUES, define, insert};
use crate::outbound::{Mock, response};
use crate::subscriber::Socket;

fn list(broker: &Broker, parameters: &str) -> (Vec<Value>, String) {
    let reply = broker.get(&format!("/subscriptions?{parameters}")).expect(200);
    (reply.json().as_array().unwrap().clone(), reply.header("x-total-count").into())
}

fn ids(broker: &Broker, parameters: &str) -> Vec<Value> {
    list(broker, parameters).0.iter().map(|status| status["id"].clone()).collect()
}

#[test]
fn trouble_comes_first_with_its_reason() {
    let is_down = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&is_down);
    let mock = Mock::reading(move |_, _| {
        let no_rows = r#"{"head":{"vars":[]},"results":{"bindings":[]}}"#;
        response(if seen.load(SeqCst) { 500 } else { 200 }, "Content-Type: application/sparql-results+json", no_rows)
    });
    let broker = Broker::in_memory(&["--allow-outbound", "127.0.0.1", "--poll-interval", "20ms"]);
    let url = format!("http://{}/", mock.address);
    define(&broker, "well", &json!({})).expect(201);
    define(&broker, "x-hook", &json!({ "push": url })).expect(201);
    define(&broker, "y-remote", &json!({ "sparql": format!("SELECT * {{ SERVICE <{url}> {{ ?s ?p ?o }} }}") }))
        .expect(201);
    let mut socket = Socket::open(&broker);
    socket.exchange(&json!({ "subscribe": { "sparql": VALUES, "alias": "Mine", "default-graph-uri": "urn:g" } }));
    assert_eq!(ids(&broker, "limit=3"), ["well", "x-hook", "y-remote"]);

    is_down.store(true, SeqCst);
    insert(&broker, "1");
    eventually(|| ids(&broker, "limit=2") == ["x-hook", "y-remote"]);
    let (first, total) = list(&broker, "limit=3");
    for (status, start) in first.iter().zip(["its push is failing: ", "its last poll failed: "]) {
        let trouble = status["trouble"].as_str().unwrap();
        assert!(trouble.starts_with(start) && trouble.contains("500"), "{trouble}");
    }
    assert_eq!((&first[2]["trouble"], total.as_str()), (&Value::Null, "4"));

    is_down.store(false, SeqCst);
    eventually(|| list(&broker, "").0.iter().all(|status| status["trouble"].is_null()));
    assert_eq!(ids(&broker, "search=service"), ["y-remote"]);
    assert_eq!(list(&broker, "named=true&limit=0"), (Vec::new(), "3".into()));
    for parameters in ["named=false", "search=mINE"] {
        let (found, total) = list(&broker, parameters);
        assert_eq!((&found[0]["default-graph-uri"], total.as_str()), (&json!(["urn:g"]), "1"));
    }
    broker.get("/subscriptions?limit=-1").expect_error(400, "limit must be a whole number");
}
