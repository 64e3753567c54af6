//! Pushes that send a message for each row.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::status;
use crate::harness::{Broker, Expect, eventually};
use crate::named::{define, insert};
use crate::rdfc::push::{Reader, header};

fn body(reader: &Reader, answer: &str) -> Value {
    serde_json::from_str(&reader.answer(answer).1).unwrap()
}

#[test]
fn values_stay_text_in_a_body() {
    let reader = Reader::start();
    let broker = Broker::in_memory(&["--allow-outbound", &reader.address]);
    let template = json!({ "text": "{{{ v }}} was {{change}}{{unbound}}", "{{v}}": [1, null, { "deep": "{{v}}" }] });
    let push = json!({ "url": reader.url(), "each": "both", "body": template });
    define(&broker, "chat", &json!({ "sparql": "SELECT ?v ?unbound { ?s ?p ?v }", "push": push })).expect(201);
    let value = "\",\"channel\":\"x\\\n{{change}} é";
    broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> {} }}", json!(value)));
    broker.update("CLEAR ALL");
    for change in ["added", "removed"] {
        let (head, text) = reader.answer("200 -");
        assert_eq!(header(&head, "content-type"), "application/json");
        let expected = json!({ "text": format!("{{{value}}} was {change}"), "{{v}}": [1, null, { "deep": value }] });
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
    }
}

#[test]
fn each_picks_the_rows() {
    let [added, removed] = [(); 2].map(|()| Reader::start());
    let broker = Broker::in_memory(&["--allow-outbound", &added.address, "--allow-outbound", &removed.address]);
    define(&broker, "in", &json!({ "push": { "url": added.url(), "body": "{{v}}" } })).expect(201);
    define(&broker, "out", &json!({ "push": { "url": removed.url(), "each": "removed" } })).expect(201);
    for value in ["a", "b", "c"] {
        broker.update(&format!("CLEAR ALL; INSERT DATA {{ <urn:s> <urn:p> '{value}' }}"));
        assert_eq!(body(&added, "200 -"), value);
    }
    for value in ["a", "b"] {
        assert_eq!(
            body(&removed, "200 -"),
            json!({ "subscription": "out", "change": "removed", "row": { "v": value } })
        );
    }
}

#[cfg(unix)]
#[test]
fn a_restart_goes_on_within_a_notification() {
    let (reader, folder) = (Reader::start(), TempDir::new().unwrap());
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let broker = start();
    broker.update("INSERT DATA { <urn:s> <urn:p> 'd', 'b', 'a', 'c' }");
    define(&broker, "chat", &json!({ "push": { "url": reader.url(), "body": "{{v}}" } })).expect(201);
    let take = |answer: &str| {
        let (head, body) = reader.answer(answer);
        (body, header(&head, "webhook-id").to_owned())
    };
    let before = ["200 -", "200 -", "503 -\r\nretry-after: 600"].map(take);
    eventually(|| status(&broker, "chat")["push"]["state"] == "retrying");
    broker.signal("TERM");
    assert!(broker.wait().success());
    let _broker = start();
    let after = ["200 -", "200 -"].map(take);
    assert_eq!(before[2], after[0]);
    let all = [&before[0], &before[1], &after[0], &after[1]];
    assert_eq!(all.map(|(body, _)| body.trim_matches('"')), ["a", "b", "c", "d"]);
    assert_eq!(std::collections::BTreeSet::from(all.map(|(_, id)| id)).len(), 4);
}

#[test]
fn a_rejected_message_is_set_aside_only_where_that_is_asked_for() {
    let (reader, folder) = (Reader::start(), TempDir::new().unwrap());
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let (broker, mut push) = (start(), json!({ "url": reader.url(), "body": "{{v}}" }));
    define(&broker, "chat", &json!({ "push": push })).expect(201);
    ["a", "b"].into_iter().for_each(|value| insert(&broker, value));
    assert_eq!(["400 -", "400 -\r\nretry-after: 600"].map(|answer| body(&reader, answer)), ["a", "a"]);
    eventually(|| status(&broker, "chat")["push"]["failures"] == 2);

    push["setAside"] = true.into();
    define(&broker, "chat", &json!({ "push": push })).expect(200);
    assert_eq!(["401 -", "429 -", "422 -", "200 -"].map(|answer| body(&reader, answer)), ["a", "a", "a", "b"]);
    eventually(|| status(&broker, "chat")["push"]["delivered"] == 2);
    let metrics = broker.get("/metrics").expect(200).body;
    for line in ["push_messages_total 1\n", "push_failures_total 4\n", "push_set_aside_total 1\n"] {
        assert!(metrics.contains(line), "{metrics}");
    }
    drop(broker);
    let broker = start();
    let set_aside = status(&broker, "chat")["push"]["setAside"].take();
    let first = &set_aside["latest"][0];
    assert_eq!((&set_aside["count"], &first["sequence"], &first["body"]), (&json!(1), &json!(1), &json!("\"a\"")));
    assert!(first["error"].as_str().unwrap().contains("422"));
}

#[test]
fn a_faulty_push_is_refused_with_its_cause() {
    let broker = Broker::in_memory(&["--allow-outbound", "127.0.0.1:9"]);
    let (http, mqtt) = ("http://127.0.0.1:9/", "mqtt://127.0.0.1:9");
    for (push, cause) in [
        (json!({ "url": http, "body": { "text": "{{value}}" } }), "{{value}} is no variable of the query; it has v"),
        (json!({ "url": http, "each": "all" }), "`added`, `removed`, `both`"),
        (json!({ "url": http, "each": "both", "format": "sds" }), "leave out \"format\""),
        (json!({ "url": http, "format": "alertmanager" }), "needs an \"alert\""),
        (json!({ "url": http, "format": "slack" }), "or `alertmanager`"),
        (json!({ "url": http, "username": "me" }), "are for MQTT"),
        (json!({ "url": mqtt }), "mqtt://HOST:PORT/TOPIC"),
        (json!({ "url": format!("{mqtt}/a/#") }), "mqtt://HOST:PORT/TOPIC"),
        (json!({ "url": format!("{mqtt}/a/+/b") }), "+ or #"),
        (json!({ "url": format!("{mqtt}/a/{{{{v}}}}") }), "only with \"each\""),
        (json!({ "url": format!("{mqtt}/a/{{{{w}}}}"), "each": "both" }), "{{w}} is no variable"),
        (json!({ "url": format!("{mqtt}/a"), "headers": { "a": "b" } }), "MQTT has no \"headers\""),
        (json!({ "url": "mqtt://me:sesame@127.0.0.1:9/a" }), "credentials belong in"),
    ] {
        define(&broker, "v", &json!({ "push": push })).expect_error(400, cause);
    }
    define(&broker, "v", &json!({ "push": "mqtt://127.0.0.1:10/a" })).expect_error(403, "--allow-outbound");
    let push = json!({ "url": http, "body": "{{v}}".repeat(101) });
    define(&broker, "v", &json!({ "push": push })).expect_error(413, "100 placeholders");
    let push = json!({ "url": http, "body": (0..124).fold(json!(1), |inner, _| json!([inner])) });
    define(&broker, "v", &json!({ "push": push })).expect_error(413, "32 levels");

    define(&broker, "v", &json!({ "alert": { "key": ["v"] } })).expect(201);
    broker.get("/backup").expect(200);
    define(&broker, "v", &json!({ "push": { "url": format!("{mqtt}/a"), "username": "me", "password": "sesame" } }))
        .expect(200);
    broker.get("/backup").expect_error(403, "--allow-backup-secrets");
}
