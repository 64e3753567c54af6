//! Downtime and backups, on a controlled clock.

use serde_json::json;
use tempfile::TempDir;

use super::clock::{Clock, record_uptime};
use super::{HOT, firing, set, status};
use crate::commands_harness::{Run, command};
use crate::harness::{Broker, Expect, eventually, triplewire};
use crate::named::define;

const SILENT: &str = "SELECT ?s { ?s a <urn:Sensor> FILTER NOT EXISTS { ?s <urn:seen> ?t \
                      FILTER(?t > NOW() - 'PT10M'^^<http://www.w3.org/2001/XMLSchema#dayTimeDuration>) } }";

fn report(broker: &Broker, sensor: &str) {
    broker.update(&format!(
        "INSERT {{ <urn:{sensor}> a <urn:Sensor> ; <urn:seen> ?now }} WHERE {{ BIND(NOW() AS ?now) }}"
    ));
}

#[test]
fn a_restart_does_not_page_for_sensors_that_had_no_chance_to_report() {
    // After the shorter downtime, the sensors fall silent only once the broker is back.
    for (downtime, hidden) in [(86_400, 600), (500, 500)] {
        let (Some(mut clock), folder) = (Clock::new(), TempDir::new().unwrap()) else { return };
        let broker = clock.broker(folder.path());
        define(&broker, "silent", &json!({ "sparql": SILENT, "alert": { "key": ["s"] } })).expect(201);
        report(&broker, "dead");
        clock.advance(601);
        ["live", "dying"].into_iter().for_each(|sensor| report(&broker, sensor));
        eventually(|| firing(&broker, "silent") == ["s=<urn:dead>"]);
        record_uptime(&broker);
        drop(broker);

        clock.advance(downtime);
        let broker = clock.broker(folder.path());
        clock.advance(hidden - 1);
        eventually(|| status(&broker, "silent")["alerts"] == json!({ "firing": 1, "waiting": 2 }));
        report(&broker, "live");
        assert_eq!(status(&broker, "silent")["sequence"], 1);
        clock.advance(1);
        eventually(|| firing(&broker, "silent") == ["s=<urn:dead>", "s=<urn:dying>"]);
    }
}

#[test]
fn a_restored_backup_has_the_alerts_and_their_timers() {
    let (Some(mut clock), folder) = (Clock::new(), TempDir::new().unwrap()) else { return };
    let [data, copy, file] = ["data", "copy", "backup"].map(|name| folder.path().join(name));
    let broker = clock.broker(&data);
    let alert = json!({ "key": ["s"], "for": "PT10S", "keepFor": "PT20S" });
    define(&broker, "hot", &json!({ "sparql": HOT, "alert": alert })).expect(201);
    set(&broker, "a", 31);
    clock.advance(10);
    [("a", 0), ("b", 32)].into_iter().for_each(|(sensor, value)| set(&broker, sensor, value));
    clock.advance(6);
    record_uptime(&broker);
    command(&broker, &["backup", file.to_str().unwrap()]).prints();

    clock.advance(3600);
    triplewire().arg("restore").arg(&file).arg("--data").arg(&copy).prints();
    let broker = clock.broker(&copy);
    clock.advance(3);
    set(&broker, "b", 33);
    assert_eq!(firing(&broker, "hot"), ["s=<urn:a> v=31"]);
    clock.advance(1);
    eventually(|| firing(&broker, "hot") == ["s=<urn:a> v=31", "s=<urn:b> v=33"]);
    clock.advance(10);
    eventually(|| firing(&broker, "hot") == ["s=<urn:b> v=33"]);
}

#[test]
fn a_paced_feed_keeps_its_interval_and_its_net_change_across_a_kill() {
    let (Some(mut clock), folder) = (Clock::new(), TempDir::new().unwrap()) else { return };
    let broker = clock.broker(folder.path());
    define(&broker, "hot", &json!({ "sparql": HOT, "minInterval": "PT1M" })).expect(201);
    clock.advance(60);
    [("a", 31), ("a", 32), ("b", 33), ("c", 34), ("c", 0)].into_iter().for_each(|(it, value)| set(&broker, it, value));
    assert_eq!(status(&broker, "hot")["sequence"], 1);
    drop(broker);
    clock.advance(59);
    let broker = clock.broker(folder.path());
    let mut events = crate::events::EventSource::open(broker.get("/subscriptions/hot/events?after=0"));
    assert_eq!(super::change(&events.next().unwrap().data), "+s=<urn:a> v=31");
    set(&broker, "b", 35);
    assert_eq!(status(&broker, "hot")["sequence"], 1);
    clock.advance(1);
    assert_eq!(super::change(&events.next().unwrap().data), "+s=<urn:a> v=32 +s=<urn:b> v=35 -s=<urn:a> v=31");
}
