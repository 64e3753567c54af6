//! What rules infer with a model.

use serde_json::json;
use tempfile::TempDir;

use super::{TW, define, delete, examples, occupancy, taught, train};
use crate::apply::applied;
use crate::harness::{Broker, Expect};
use crate::rules;
use crate::security::Site;
use crate::subscriber::Subscriber;

const BUSY: &str = "SELECT ?room { ?room a <urn:Busy> }";

pub fn busy_rooms() -> serde_json::Value {
    let pattern = "?room <urn:light> ?light FILTER(tw:predict('occupied', ?light))";
    json!({ "rules": [format!("{TW} CONSTRUCT {{ ?room a <urn:Busy> }} WHERE {{ {pattern} }}")] })
}

#[test]
fn inferences_follow_the_data_and_each_version_also_after_a_kill() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    rules::define(&broker, "busy", &busy_rooms()).expect_error(400, "there is no model");
    let broker = taught(broker, 30);
    rules::define(&broker, "busy", &busy_rooms()).expect(201);
    let mut rooms = Subscriber::new(&broker, BUSY);
    assert_eq!(rooms.state(), ["room=<urn:hall>", "room=<urn:shop>"]);
    broker.update("INSERT DATA { <urn:den> <urn:light> 50 }");
    rooms.expect(&["room=<urn:den>"], &[]);
    broker.update(&examples(70));
    train(&broker, "occupied").expect(200);
    assert_eq!(broker.select(BUSY), ["room=<urn:shop>"]);
    rooms.expect(&[], &["room=<urn:den>", "room=<urn:hall>"]);

    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    let mut rooms = Subscriber::new(&broker, BUSY);
    broker.update(&examples(48));
    define(&broker, "occupied", &occupancy(json!({ "holdout": 0 }))).expect(200);
    rooms.expect(&["room=<urn:den>"], &[]);
    delete(&broker, "occupied").expect(204);
    rooms.expect(&[], &["room=<urn:den>", "room=<urn:shop>"]);
    assert_eq!(broker.get("/rules/busy").expect(200).json()["state"], "failed");
    let _broker = taught(broker, 70);
    rooms.expect(&["room=<urn:shop>"], &[]);
}

#[test]
fn a_rule_calls_a_model_only_while_its_owner_has_the_grant() {
    let site = Site::new(&[]);
    let [owner, guest] = ["owner", "guest"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let broker = &site.broker;
    let grant = |grant: &[&str]| define(broker, "occupied", &occupancy(json!({ "grant": grant }))).bearer_auth(&owner);
    let busy =
        || broker.query_request(BUSY).bearer_auth(&guest).header("accept", "application/json").expect(200).rows();
    site.update(&owner, &examples(70)).expect(200);
    grant(&[]).expect(201);
    rules::define(broker, "busy", &busy_rooms()).bearer_auth(&guest).expect_error(403, "\"grant\"");
    grant(&["guest"]).expect(200);
    rules::define(broker, "busy", &busy_rooms()).bearer_auth(&guest).expect(201);
    assert_eq!(busy(), ["room=<urn:shop>"]);
    grant(&[]).expect(200);
    site.update(&guest, "INSERT DATA { <urn:den> <urn:light> 99 }").expect(200);
    assert!(busy().is_empty());
}

#[test]
fn one_file_defines_a_model_and_rules_that_call_it() {
    let broker = Broker::in_memory(&[]);
    broker.update(&examples(70));
    applied(
        &broker,
        &json!({ "rules": { "busy": busy_rooms() }, "models": { "occupied": occupancy(json!({})) } }),
        &[],
    );
    assert_eq!(broker.select(BUSY), ["room=<urn:shop>"]);
}
