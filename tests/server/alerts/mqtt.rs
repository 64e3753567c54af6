//! Pushes to a real Mosquitto.

use serde_json::{Value, json};

use super::{change, status};
use crate::harness::{Broker, Expect, eventually};
use crate::mosquitto::Mosquitto;
use crate::named::{define, insert};

#[test]
fn values_stay_text_in_a_topic() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    let secure = mosquitto.secure_url();
    let broker = Broker::in_memory(&["--allow-outbound", secure.trim_start_matches("mqtts://")]);
    let subscriber = mosquitto.subscribe("+/end");
    let push = json!({
        "url": format!("{secure}/{{{{v}}}}/end"), "body": { "v": "{{v}}" },
        "username": "device", "password": "sesame", "ca": mosquitto.certificate,
    });
    assert!(!define(&broker, "out", &json!({ "push": push })).expect(201).body.contains("sesame"));
    for (value, level) in
        [("oven 1", "oven 1"), ("$SYS/a/+/#", "%24SYS%2Fa%2F%2B%2F%23"), ("5%\u{0}\né", "5%25%00%0Aé")]
    {
        broker.update(&format!("INSERT DATA {{ <urn:s> <urn:p> {} }}", json!(value)));
        assert_eq!(subscriber.next(), (format!("{level}/end"), json!({ "v": value }).to_string()));
    }
}

#[cfg(unix)]
#[test]
fn notifications_wait_for_an_mqtt_broker_that_is_away() {
    let Some(mut mosquitto) = Mosquitto::start("") else { return };
    let broker = Broker::in_memory(&["--allow-outbound", &mosquitto.address()]);
    let push = json!({ "url": format!("{}/all", mosquitto.url()), "retain": true, "version": "3.1.1" });
    define(&broker, "out", &json!({ "push": push })).expect(201);
    insert(&broker, "a");
    eventually(|| status(&broker, "out")["push"]["delivered"] == 1);
    mosquitto.stop();
    insert(&broker, "b");
    eventually(|| status(&broker, "out")["push"]["state"] == "retrying");
    mosquitto.run();
    eventually(|| status(&broker, "out")["push"]["delivered"] == 2);
    let (topic, retained) = mosquitto.subscribe("all").next();
    assert_eq!((topic.as_str(), change(&serde_json::from_str::<Value>(&retained).unwrap()).as_str()), ("all", "+v=b"));
}

#[test]
fn a_message_that_cannot_be_published_is_set_aside() {
    let Some(mosquitto) = Mosquitto::start("max_packet_size 1000\nmessage_size_limit 20") else { return };
    let (broker, subscriber) =
        (Broker::in_memory(&["--allow-outbound", &mosquitto.address()]), mosquitto.subscribe("+"));
    let push = json!({ "url": format!("{}/{{{{v}}}}", mosquitto.url()), "body": "{{v}}", "setAside": true });
    define(&broker, "out", &json!({ "push": push })).expect(201);
    ["", &"long".repeat(500), &"long".repeat(10), "fine"].into_iter().for_each(|value| insert(&broker, value));
    assert_eq!(subscriber.next(), ("fine".into(), "\"fine\"".into()));
    assert_eq!(status(&broker, "out")["push"]["setAside"]["count"], 3);
}
