//! Alerts, pacing, and the pushes that take alerts to people.

mod alertmanager;
#[cfg(target_os = "linux")]
mod clock;
mod example;
#[cfg(target_os = "linux")]
mod model;
mod mqtt;
mod pacing;
mod rows;
#[cfg(target_os = "linux")]
mod timers;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands_harness::{Run, command, save};
use crate::events::EventSource;
use crate::harness::{Broker, Expect, eventually, rows};
use crate::named::define;
use crate::security::Site;

pub const HOT: &str = "SELECT ?s ?v { ?s <urn:temp> ?v FILTER(?v > 30) }";
const COOL: &str = "SELECT ?s { ?s <urn:temp> ?v FILTER(?v < 20) }";

#[track_caller]
pub fn set(broker: &Broker, sensor: &str, value: i32) {
    broker.update(&format!(
        "DELETE WHERE {{ <urn:{sensor}> <urn:temp> ?v }}; INSERT DATA {{ <urn:{sensor}> <urn:temp> {value} }}"
    ));
}

pub fn status(broker: &Broker, name: &str) -> Value {
    broker.get(&format!("/subscriptions/{name}")).expect(200).json()
}

/// Such as `s=<urn:a> v=31`.
pub fn firing(broker: &Broker, name: &str) -> Vec<String> {
    let rows = broker.get(&format!("/subscriptions/{name}/results")).expect(200).rows();
    rows.iter().map(|row| row.replace("^^integer", "")).collect()
}

/// A notification's rows, such as `+s=<urn:a> v=31 -s=<urn:b> v=32`.
fn change(message: &Value) -> String {
    let side = |(sign, side): (char, &str)| {
        let rows = rows(&message["notification"][side]).into_iter();
        rows.map(move |row| format!("{sign}{}", row.replace("^^integer", "")))
    };
    [('+', "addedResults"), ('-', "removedResults")].into_iter().flat_map(side).collect::<Vec<_>>().join(" ")
}

#[test]
fn an_alert_is_an_ordinary_row_that_comes_and_goes_with_no_update() {
    let broker = Broker::in_memory(&[]);
    let alert = json!({ "key": ["s"], "for": "PT0.3S", "keepFor": "PT0.2S", "until": COOL });
    let created = define(&broker, "hot", &json!({ "sparql": HOT, "alert": alert })).expect(201);
    assert_eq!(created.json()["settings"]["alert"], alert);
    assert_eq!(define(&broker, "hot", &created.json()["settings"]).expect(200).header("etag"), created.header("etag"));
    let mut events = EventSource::open(broker.get("/subscriptions/hot/events"));
    assert_eq!(events.next().unwrap().data["notification"]["addedResults"]["head"]["vars"], json!(["s", "v"]));

    let started = std::time::Instant::now();
    set(&broker, "a", 31);
    assert_eq!(change(&events.next().unwrap().data), "+s=<urn:a> v=31");
    assert!(started.elapsed().as_millis() >= 300);
    [35, 25].into_iter().for_each(|value| set(&broker, "a", value));
    set(&broker, "b", 40);
    assert_eq!(change(&events.next().unwrap().data), "+s=<urn:b> v=40");
    assert_eq!(firing(&broker, "hot"), ["s=<urn:a> v=31", "s=<urn:b> v=40"]);
    assert_eq!(status(&broker, "hot")["alerts"], json!({ "firing": 2, "waiting": 1 }));
    set(&broker, "a", 15);
    assert_eq!(change(&events.next().unwrap().data), "-s=<urn:a> v=31");
    let metrics = broker.get("/metrics").expect(200).body;
    for line in ["alerts_fired_total 2\n", "alerts_cleared_total 1\n", "alerts_firing 1", "alerts_waiting 0"] {
        assert!(metrics.contains(&format!("triplewire_{line}")), "{metrics}");
    }
}

#[test]
fn the_first_alert_does_not_wait_for_an_interval() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "hot", &json!({ "sparql": HOT, "alert": { "key": ["s"] }, "minInterval": "PT1H" })).expect(201);
    [("a", 31), ("b", 32)].into_iter().for_each(|(sensor, value)| set(&broker, sensor, value));
    assert_eq!(firing(&broker, "hot"), ["s=<urn:a> v=31"]);
}

#[test]
fn a_faulty_alert_is_refused_with_its_cause() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "old", &json!({ "sparql": HOT })).expect(201);
    for (alert, cause) in [
        (json!({ "key": ["sensor"] }), "\"sensor\", which the query does not select"),
        (json!({ "key": 1 }), "names of variables"),
        (json!({ "for": "5m" }), "\"for\" must be an xsd:duration"),
        (json!({ "keepFor": 5 }), "\"keepFor\" must be a string with an xsd:duration"),
        (json!({ "for": "-PT1S" }), "xsd:duration"),
        (json!({ "keep_for": "PT1S" }), "its members are key, for, keepFor, until"),
        (json!({ "until": COOL }), "\"until\" must select ?v"),
        (json!({ "key": ["s"], "until": "ASK {}" }), "must be a SELECT"),
        (json!({ "key": ["s"], "until": "SELECT ?s {" }), "in \"until\" of \"alert\": line 1"),
        (json!({ "key": ["s"], "until": "SELECT ?s FROM <urn:g> { ?s ?p ?o }" }), "leave out its FROM"),
        (json!(true), "must be a JSON object"),
    ] {
        for name in ["old", "new"] {
            define(&broker, name, &json!({ "sparql": HOT, "alert": alert })).expect_error(400, cause);
        }
    }
    define(&broker, "new", &json!({ "sparql": "ASK {}", "alert": {} })).expect_error(400, "needs a SELECT");
}

#[test]
fn alerts_follow_changes_of_their_definition() {
    let broker = Broker::in_memory(&[]);
    let put = |sparql: &str, alert: Value| {
        define(&broker, "hot", &json!({ "sparql": sparql, "alert": alert })).header("if-match", "*").expect(200).json()
    };
    define(&broker, "hot", &json!({ "sparql": HOT })).expect(201);
    set(&broker, "a", 31);
    // What the feed shows already does not clear and fire again.
    assert_eq!(put(HOT, json!({ "key": "s", "for": "P1D", "keepFor": "P1D" }))["sequence"], 1);
    [("a", 0), ("b", 32)].into_iter().for_each(|(sensor, value)| set(&broker, sensor, value));
    assert_eq!(firing(&broker, "hot"), ["s=<urn:a> v=31"]);
    put(&format!("{HOT} # The same query"), json!({ "key": ["?s"], "keepFor": "P1D" }));
    assert_eq!(firing(&broker, "hot"), ["s=<urn:a> v=31", "s=<urn:b> v=32"]);
    put("SELECT ?s (1 AS ?until) { ?s <urn:temp> 32 }", json!({ "key": ["s"], "keepFor": "P1D", "until": COOL }));
    assert_eq!(firing(&broker, "hot"), ["s=<urn:b> until=1"]);
    // An empty key makes one alert of the whole result.
    set(&broker, "c", 33);
    put(HOT, json!({ "key": [] }));
    assert_eq!(firing(&broker, "hot"), ["s=<urn:b> v=32"]);
    assert_eq!(put(HOT, Value::Null)["alerts"], Value::Null);
    assert_eq!(firing(&broker, "hot"), ["s=<urn:b> v=32", "s=<urn:c> v=33"]);
}

#[test]
fn an_alert_that_its_owner_may_no_longer_read_goes_at_once() {
    let site = Site::new(&[]);
    let [admin, owner] = ["root --scope admin", "owner --scope read"].map(|words| site.log_in(words));
    let data = "INSERT DATA { GRAPH <urn:a> { <urn:s> <urn:p> 1 } GRAPH <urn:b> { <urn:s> <urn:p> 2 } }";
    site.broker.update_request(data).bearer_auth(&admin).expect(200);
    let sparql = "SELECT ?g { GRAPH ?g { ?s ?p ?o } }";
    let definition = json!({ "sparql": sparql, "alert": { "keepFor": "P1D" }, "minInterval": "P1D" });
    define(&site.broker, "any", &definition).bearer_auth(&owner).expect(201);
    let shown = || site.broker.get("/subscriptions/any/results").bearer_auth(&admin).expect(200).rows();
    assert_eq!(shown(), ["g=<urn:a>", "g=<urn:b>"]);
    site.client("set owner --read-graph urn:b");
    eventually(|| shown() == ["g=<urn:b>"]);
}

#[test]
fn many_keys_fire_together_in_the_background() {
    let (folder, alert) = (TempDir::new().unwrap(), json!({ "key": ["s"], "for": "PT0.5S", "until": COOL }));
    let broker = Broker::on_disk(folder.path(), &[]);
    define(&broker, "hot", &json!({ "sparql": HOT, "alert": alert })).expect(201);
    let readings: String = (0..20_000).map(|sensor| format!("<urn:{sensor}> <urn:temp> 31 .")).collect();
    broker.post("/store?default", "text/turtle", readings).send().unwrap().error_for_status().unwrap();
    eventually(|| status(&broker, "hot")["sequence"] == 1);
    broker.update("CLEAR DEFAULT");
    eventually(|| status(&broker, "hot")["alerts"]["waiting"] == 20_000);
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    eventually(|| status(&broker, "hot")["alerts"] == json!({ "firing": 20_000, "waiting": 20_000 }));
    set(&broker, "7", 0);
    eventually(|| status(&broker, "hot")["sequence"] == 2);
    assert_eq!(firing(&broker, "hot").len(), 19_999);
}

#[test]
fn flags_and_files_give_the_same_definition() {
    let (broker, folder) = (Broker::in_memory(&["--allow-outbound", "127.0.0.1:9"]), TempDir::new().unwrap());
    let (url, body) = ("http://127.0.0.1:9/hook", r#"{"text":"{{s}} {{change}}"}"#);
    let mut put = command(&broker, &["subscription", "put", "hot", HOT, "--alert-key", "s", "--alert-for", "PT1M"]);
    put.args(["--alert-keep-for", "PT2M", "--alert-until", COOL, "--min-interval", "PT3M"]);
    put.args(["--push", url, "--push-each", "both", "--push-body", body]).prints();
    let file = format!(
        "[subscriptions.hot]\nsparql = '{HOT}'\nminInterval = 'PT3M'\n\
         alert = {{ key = ['s'], for = 'PT1M', keepFor = 'PT2M', until = '{COOL}' }}\n\
         push = {{ url = '{url}', each = 'both', body = {{ text = '{{{{s}}}} {{{{change}}}}' }} }}"
    );
    let said = command(&broker, &["apply", &save(folder.path(), "plant.toml", file), "--dry-run"]).prints();
    assert_eq!(said.trim_end(), "nothing to change; 1 unchanged");
}
