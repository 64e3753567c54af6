//! New versions, deletions, schedules, restarts, backups and `apply`.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{TW, define, delete, examples, noise, occupancy, occupied_rooms, status, taught, train, value_of};
use crate::apply::applied;
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, assert_error, eventually, triplewire};
use crate::subscriber::Subscriber;
use crate::{alerts, named};

#[test]
fn a_new_version_notifies_just_the_rows_whose_prediction_changed() {
    let broker = taught(Broker::in_memory(&[]), 30);
    let mut rooms = Subscriber::new(&broker, &occupied_rooms());
    let counts = "SELECT ?p (COUNT(*) AS ?n) { ?room <urn:light> ?l } GROUP BY (tw:predict('occupied', ?l) AS ?p)";
    let mut counts = Subscriber::new(&broker, &format!("{TW} {counts}"));
    broker.update(&examples(35));
    assert_eq!(train(&broker, "occupied").expect(200).json()["version"], 2);
    broker.update(&examples(70));
    assert_eq!(train(&broker, "occupied").expect(200).json()["version"], 3);
    rooms.expect(&[], &["room=<urn:hall>"]);
    let [added, removed] = [[2, 1], [1, 2]]
        .map(|[no, yes]| [format!("p=false^^boolean n={no}^^integer"), format!("p=true^^boolean n={yes}^^integer")]);
    counts.expect(&[&added[0], &added[1]], &[&removed[0], &removed[1]]);

    // Neither the same definition nor another grant is a reason to train.
    broker.update(&examples(2));
    for more in [json!({}), json!({ "grant": ["guest"] })] {
        assert_eq!(define(&broker, "occupied", &occupancy(more)).expect(200).json()["version"], 3);
    }
    assert_eq!(define(&broker, "occupied", &occupancy(json!({ "holdout": 0 }))).expect(200).json()["version"], 4);
    rooms.expect(&["room=<urn:attic>", "room=<urn:hall>"], &[]);
}

#[test]
fn a_deletion_ends_subscriptions_and_pauses_named_ones_until_the_model_is_back() {
    let broker = taught(Broker::in_memory(&[]), 30);
    let mut subscriber = Subscriber::new(&broker, &occupied_rooms());
    named::define(&broker, "busy", &json!({ "sparql": occupied_rooms(), "alert": { "key": ["room"] } })).expect(201);
    delete(&broker, "occupied").expect(204);
    assert_error(&subscriber.socket.receive(), 400, "there is no model \"occupied\"");
    broker.query_request(&occupied_rooms()).expect(400);
    eventually(|| alerts::status(&broker, "busy")["state"] == "paused");
    assert!(alerts::status(&broker, "busy").to_string().contains("there is no model"));

    let broker = taught(broker, 70);
    eventually(|| alerts::status(&broker, "busy")["state"] != "paused");
    eventually(|| alerts::firing(&broker, "busy") == ["room=<urn:shop>"]);
}

#[test]
fn a_schedule_retrains_and_a_failure_keeps_the_version_that_there_is() {
    let broker = taught(Broker::in_memory(&[]), 30);
    let mut rooms = Subscriber::new(&broker, &occupied_rooms());
    assert!(
        define(&broker, "occupied", &occupancy(json!({ "schedule": "PT0.1S" }))).expect(200).json()["nextRun"]
            .is_string()
    );
    broker.update(&examples(70));
    rooms.expect(&[], &["room=<urn:hall>"]);

    broker.update("DELETE WHERE { ?s <urn:occupied> ?o }");
    eventually(|| status(&broker, "occupied")["state"] == "failed");
    assert!(status(&broker, "occupied")["error"].as_str().unwrap().contains("2 rows or more"));
    train(&broker, "occupied").expect_error(400, "2 rows or more");
    assert_eq!(broker.select(&occupied_rooms()), ["room=<urn:shop>"]);
    broker.update(&examples(30));
    rooms.expect(&["room=<urn:hall>"], &[]);
    eventually(|| status(&broker, "occupied")["error"].is_null());
}

#[test]
fn a_long_update_is_made_again_with_a_version_that_overtakes_it() {
    let broker = taught(Broker::in_memory(&["--max-update-time", "1h"]), 30);
    let sum = noise(5).replace("SELECT ?x ?y", "SELECT (SUM(?y) AS ?sum)");
    let update = format!(
        "{TW} INSERT {{ <urn:hall> <urn:guess> ?guess }} WHERE {{ {{ {sum} }} BIND(tw:predict('occupied', 45) AS ?guess) }}"
    );
    let both = format!(
        "{TW} SELECT ?guess (tw:predict('occupied', 45) AS ?now) {{ OPTIONAL {{ <urn:hall> <urn:guess> ?guess }} }}"
    );
    let mut subscriber = Subscriber::new(&broker, &both);
    broker.update(&examples(70));
    std::thread::scope(|scope| {
        scope.spawn(|| broker.update(&update));
        std::thread::sleep(std::time::Duration::from_millis(50));
        train(&broker, "occupied").expect(200);
    });
    // Whichever commits first, the guess is that of the version at its commit.
    let first = std::iter::repeat_with(|| subscriber.next().added.remove(0)).find(|row| row.contains("guess")).unwrap();
    assert_eq!(first.contains("guess=true"), first.contains("now=true"), "{first}");
}

#[test]
fn a_kill_and_a_backup_keep_every_answer_though_the_data_is_gone() {
    let (folder, place) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let broker = taught(Broker::on_disk(folder.path(), &[]), 30);
    let names = ["logistic-regression", "naive-bayes", "random-forest", "gradient-boosting"];
    for name in names {
        define(&broker, name, &occupancy(json!({ "stages": [{ "type": "standard-scaler" }, { "type": name }] })))
            .expect(201);
    }
    named::define(&broker, "rooms", &json!({ "sparql": occupied_rooms() })).expect(201);
    broker.update(&examples(70));
    train(&broker, "occupied").expect(200);
    broker.update("DELETE WHERE { ?s <urn:occupied> ?o }");
    let answers = |broker: &Broker| {
        eventually(|| alerts::status(broker, "rooms")["sequence"] == 1);
        assert_eq!(broker.select(&occupied_rooms()), ["room=<urn:shop>"]);
        names.map(|name| (status(broker, name), value_of(broker, &format!("tw:probability('{name}', true, 29.7)"))))
    };
    let (before, backup) = (answers(&broker), command(&broker, &["backup"]).output().unwrap().stdout);
    drop(broker);
    assert_eq!(answers(&Broker::on_disk(folder.path(), &[])), before);
    let restored = place.path().join("data");
    triplewire().args(["restore", &save(place.path(), "backup", backup), "--data"]).arg(&restored).prints();
    assert_eq!(answers(&Broker::on_disk(&restored, &[])), before);
}

#[test]
fn one_file_defines_a_model_and_what_calls_it() {
    let broker = Broker::in_memory(&[]);
    broker.update(&examples(30));
    let file = json!({ "subscriptions": { "rooms": { "sparql": occupied_rooms() } }, "models": { "occupied": occupancy(json!({})) } });
    assert!(applied(&broker, &file, &["--dry-run"]).contains("would create model occupied"));
    broker.get("/models/occupied").expect(404);
    assert_eq!(
        applied(&broker, &file, &[]),
        "created model occupied\ncreated subscription rooms\n2 applied, 0 unchanged\n"
    );
    assert_eq!(applied(&broker, &file, &[]), "nothing to change; 2 unchanged\n");

    let trained: Value = serde_json::from_str(&command(&broker, &["model", "train", "occupied"]).prints()).unwrap();
    assert_eq!(trained["version"], 2);
    assert!(command(&broker, &["model", "list"]).prints().contains("classification"));
    command(&broker, &["source", "train", "occupied"]).fails(2, "only a model");
    assert!(applied(&broker, &json!({ "models": {} }), &["--prune"]).contains("deleted model occupied"));
}
