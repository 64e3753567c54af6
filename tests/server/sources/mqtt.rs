//! Sources that follow a real Mosquitto.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{LATEST, count, define, latest, post, status};
use crate::commands_harness::{Run, command};
use crate::harness::{Broker, Expect, eventually, shared};
use crate::mirrors::LOOPBACK;
use crate::mosquitto::Mosquitto;
use crate::security::Site;
use crate::subscriber::Subscriber;

/// A source that keeps every number that is published to `n`.
pub fn numbers(mosquitto: &Mosquitto, version: Option<&str>) -> Value {
    let mqtt = json!({ "url": mosquitto.url(), "topic": "n", "version": version });
    json!({ "update": "INSERT DATA { <urn:s> <urn:n> ?n }", "fields": { "n": { "from": "$" } }, "mqtt": mqtt })
}

pub fn lines(numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{number}\n")).collect()
}

pub fn held(broker: &Broker) -> usize {
    count(broker, "<urn:s> <urn:n> ?n")
}

#[test]
fn each_message_is_a_commit_and_a_bad_one_is_kept_and_blocks_nothing() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    for version in ["3.1.1", "5"] {
        let folder = TempDir::new().unwrap();
        let start = || Broker::on_disk(folder.path(), &[&LOOPBACK[..], &["--max-body", "100KiB"]].concat());
        let (broker, mqtt) = (start(), json!({ "url": mosquitto.url(), "topic": "site/+/up", "version": version }));
        let source = latest(json!({ "mqtt": mqtt, "fields": { "s": { "iri": "urn:device:{topic[1]}" } } }));
        assert_eq!(define(&broker, "t", &source).expect(201).json()["state"], "connected");
        let mut subscriber = Subscriber::new(&broker, LATEST);
        mosquitto.publish("site/a/up", vec![b' '; 300_000]);
        mosquitto.publish_lines("site/a/up", "{\"temp\":1}\n{\"temp\":\n{\"temp\":99}\n[{},{\"temp\":2}]\n");
        for value in [1, 99, 2] {
            assert_eq!(subscriber.next().added, [format!("s=<urn:device:a> t={value}^^integer")]);
        }
        eventually(|| status(&broker, "t")["accepted"] == 3);
        broker.signal("TERM");
        broker.wait();

        let broker = start();
        mosquitto.publish("site/b/up", "temp\nwarm");
        eventually(|| broker.select(LATEST).len() == 2 && status(&broker, "t")["accepted"] != 0);
        let shown = status(&broker, "t");
        assert_eq!([&shown["accepted"], &shown["rejected"]], [1, 3], "{shown}");
        let causes = ["row 1, field \"temp\"", "malformed", "longer than"];
        for (rejected, cause) in shown["lastRejected"].as_array().unwrap().iter().zip(causes) {
            assert!(
                rejected["error"].as_str().unwrap().contains(cause) && rejected["topic"] == "site/a/up",
                "{rejected}"
            );
        }
    }
}

#[test]
fn it_logs_in_over_tls_and_says_why_it_cannot() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    let broker = Broker::in_memory(&LOOPBACK);
    let defined = |ca: Option<&str>, password: &str| {
        let mqtt = json!({ "url": mosquitto.secure_url(), "topic": ["a", "b"], "ca": ca, "username": "device", "password": password });
        let shown: Value = define(&broker, "t", &latest(json!({ "mqtt": mqtt }))).send().unwrap().json().unwrap();
        assert!(!shown.to_string().contains("sesame"), "{shown}");
        format!("{} {}", shown["state"], shown["error"])
    };
    for (shown, cause) in [
        (defined(None, "sesame"), "certificate"),
        (defined(Some(&mosquitto.certificate), "no sesame"), "refused the login"),
    ] {
        assert!(shown.contains("retrying") && shown.contains(cause), "{shown}");
    }
    assert_eq!(defined(Some(&mosquitto.certificate), "sesame"), "\"connected\" null");
    mosquitto.publish("b", r#"{"dev":"a","temp":1}"#);
    eventually(|| broker.select(LATEST).len() == 1);
}

#[test]
fn a_retained_message_comes_once_and_the_session_follows_the_definition() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    assert!(mosquitto.client("mosquitto_pub", "a").args(["-r", "-m", "1"]).status().unwrap().success());
    for version in ["3.1.1", "5"] {
        let broker = Broker::in_memory(&LOOPBACK);
        let follow = |topic: &str, predicate: &str| {
            let mqtt = json!({ "url": mosquitto.url(), "topic": topic, "version": version, "clientId": "fixed" });
            let source = json!({ "update": format!("INSERT DATA {{ [] <urn:{predicate}> ?topic }}"), "mqtt": mqtt });
            assert!(define(&broker, "t", &source).send().unwrap().status().is_success());
        };
        let expect = |topics: &[&str], rows: &[&str]| {
            topics.iter().for_each(|topic| mosquitto.publish(topic, "1"));
            eventually(|| count(&broker, "?s ?p ?t") >= rows.len());
            assert_eq!(broker.select("SELECT ?p ?t { ?s ?p ?t }"), rows);
        };
        follow("a", "1");
        expect(&[], &["p=<urn:1> t=a"]);
        follow("a", "2");
        expect(&["a"], &["p=<urn:1> t=a", "p=<urn:2> t=a"]);
        follow("b", "3");
        expect(&["a", "b"], &["p=<urn:1> t=a", "p=<urn:2> t=a", "p=<urn:3> t=b"]);
        broker.request(Method::DELETE, "/sources/t").expect(204);
        mosquitto.publish("b", "1");
        follow("c", "4");
        expect(&["c"], &["p=<urn:1> t=a", "p=<urn:2> t=a", "p=<urn:3> t=b", "p=<urn:4> t=c"]);
        broker.request(Method::DELETE, "/sources/t").expect(204);
    }
}

#[test]
fn killing_either_side_under_load_loses_no_acknowledged_message() {
    const ROUND: usize = 4000;
    for version in ["3.1.1", "5"] {
        let (Some(mut mosquitto), folder) = (Mosquitto::start(""), TempDir::new().unwrap()) else { return };
        let mut broker = Broker::on_disk(folder.path(), &LOOPBACK);
        define(&broker, "n", &numbers(&mosquitto, Some(version))).expect(201);
        let mut interrupted = 0;
        for round in 0..3 {
            std::thread::scope(|scope| {
                scope.spawn(|| mosquitto.publish_lines("n", &lines(round * ROUND..(round + 1) * ROUND)));
                eventually(|| held(&broker) > round * ROUND);
                interrupted += usize::from(held(&broker) < (round + 1) * ROUND);
                broker.signal("KILL");
            });
            broker.wait();
            broker = Broker::on_disk(folder.path(), &LOOPBACK);
        }
        assert!(interrupted > 0);
        // Mosquitto saves what it owes only when it is stopped in good order.
        mosquitto.publish_lines("n", &lines(3 * ROUND..4 * ROUND));
        mosquitto.stop();
        mosquitto.run();
        eventually(|| held(&broker) == 4 * ROUND);

        // Killed, it forgets what it had not delivered. What it had delivered stays, without a gap.
        mosquitto.publish_lines("n", &lines(4 * ROUND..5 * ROUND));
        mosquitto.kill();
        eventually(|| status(&broker, "n")["state"] == "retrying");
        let kept = held(&broker);
        assert_eq!(count(&broker, &format!("<urn:s> <urn:n> ?n FILTER(?n < {kept})")), kept);
        mosquitto.run();
        eventually(|| status(&broker, "n")["state"] == "connected");
        mosquitto.publish("n", "-1");
        eventually(|| held(&broker) == kept + 1);
    }
}

#[test]
fn messages_stay_with_mosquitto_while_the_owner_may_not_write() {
    let (Some(mosquitto), site) = (Mosquitto::start(""), Site::new(&LOOPBACK)) else { return };
    let (broker, owner) = (&site.broker, site.log_in("owner --scope read,write"));
    let admin = site.log_in("admin --scope admin");
    let shown = || broker.get("/sources/n").bearer_auth(&admin).expect(200).json();
    define(broker, "n", &numbers(&mosquitto, None)).bearer_auth(&owner).expect(201);
    site.client("set owner --write-graph urn:other");
    eventually(|| shown()["state"] == "paused");
    mosquitto.publish_lines("n", &format!("{}{{\n{}", lines(0..2000), lines(2000..3000)));
    assert_eq!(shown()["accepted"], 0);
    site.client("set owner --write-graph *");
    eventually(|| shown()["accepted"] == 3000);
    let numbers =
        broker.query_request("SELECT ?n { ?s ?p ?n }").bearer_auth(&admin).header("accept", "application/json");
    assert_eq!((numbers.expect(200).rows().len(), shown()["state"].take()), (3000, json!("connected")));
}

#[test]
fn the_series_of_nab_go_in_as_they_are_by_file_by_http_and_through_mosquitto() {
    let (Some(folder), Some(mosquitto)) = (shared("data/nab"), Mosquitto::start("")) else { return };
    let broker = Broker::in_memory(&LOOPBACK);
    let update = "INSERT DATA { GRAPH ?g { ?reading <urn:at> ?timestamp ; <urn:value> ?value } }";
    let fields = json!({
        "g": { "iri": "urn:{topic[0]}:{topic[1]}" }, "reading": { "iri": "urn:{topic[1]}:{timestamp}" },
        "timestamp": { "datatype": "xsd:dateTime" }, "value": { "datatype": "xsd:decimal" },
    });
    let mut source =
        json!({ "update": update, "fields": fields, "mqtt": { "url": mosquitto.url(), "topic": "message/+" } });
    define(&broker, "whole", &source).expect(201);
    (source["columns"], source["mqtt"]["topic"]) = (json!(["timestamp", "value"]), json!("lines/+"));
    define(&broker, "lines", &source).expect(201);
    let mut records = 0;
    for series in ["ambient_temperature_system_failure", "machine_temperature_system_failure", "nyc_taxi"] {
        let path = folder.join(format!("{series}.csv"));
        let text = std::fs::read_to_string(&path).unwrap();
        command(&broker, &["load", path.to_str().unwrap(), "--source", "whole", "--topic", &format!("file/{series}")])
            .prints();
        post(&broker, "whole", &text).query(&[("topic", format!("http/{series}"))]).expect(200);
        mosquitto.publish(&format!("message/{series}"), &text);
        mosquitto.publish_lines(&format!("lines/{series}"), &text);
        records += text.lines().count() - 1;
        eventually(|| ["whole", "lines"].iter().all(|name| status(&broker, name)["accepted"] == records));
        let row = |line: &str| format!("at={}^^decimal", line.replace(' ', "T").replace(',', "^^dateTime v="));
        let right = Vec::from_iter(text.lines().skip(1).map(row).collect::<BTreeSet<_>>());
        for way in ["file", "http", "message", "lines"] {
            let query =
                format!("SELECT ?at ?v {{ GRAPH <urn:{way}:{series}> {{ ?r <urn:at> ?at ; <urn:value> ?v }} }}");
            assert!(broker.select(&query) == right, "{series} by {way}");
        }
    }
}
