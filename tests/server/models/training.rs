//! What a training learns, reports and refuses.

use std::io::Write;

use serde_json::{Value, json};

use super::{define, delete, examples, noise, occupancy, status, taught, train, value_of};
use crate::harness::{Broker, Expect, eventually};
use crate::memory::{MIB, assert_settles};

fn of_rows(variables: &str, rows: &str, more: Value) -> Value {
    let mut model = occupancy(more);
    model["sparql"] = format!("SELECT {variables} {{ VALUES ({variables}) {{ {rows} }} }}").into();
    model
}

#[track_caller]
fn number(broker: &Broker, expression: &str) -> f64 {
    value_of(broker, expression).trim_end_matches("^^double").parse().unwrap()
}

#[test]
fn every_listed_estimator_learns_and_beats_the_trivial_guess() {
    let broker = Broker::in_memory(&[]);
    broker.update(&examples(30));
    let listed = broker.get("/model-stages").expect(200).json();
    let estimators: Vec<_> = listed.as_array().unwrap().iter().filter(|it| it["role"] == "estimator").collect();
    assert_eq!(estimators.len(), 9);
    for (stage, task) in
        estimators.iter().flat_map(|it| it["tasks"].as_array().unwrap().iter().map(move |task| (it, task)))
    {
        let mut stage = json!({ "type": stage["type"], "task": stage["parameters"].get("task").map(|_| task) });
        stage.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let mut model = occupancy(json!({ "stages": [{ "type": "standard-scaler" }, stage] }));
        if task == "clustering" || task == "anomaly" {
            (model["label"], model["sparql"]) = (Value::Null, "SELECT ?light { ?s <urn:seen> ?light }".into());
        }
        let shown = define(&broker, "m", &model).expect(201).json();
        let rows = json!({ "trained": 80, "heldOut": 20, "unusable": 0, "reasons": {} });
        assert_eq!(
            (&shown["state"], &shown["version"], &shown["task"], &shown["rows"]),
            (&json!("ready"), &json!(1), task, &rows)
        );
        let lead = |name| shown["scores"][name].as_f64().unwrap() - shown["baseline"][name].as_f64().unwrap();
        let has_learned = match task.as_str().unwrap() {
            "classification" => lead("accuracy") > 0.05 && value_of(&broker, "tw:predict('m', 90)") == "true^^boolean",
            "regression" => lead("r2") > 0.4 && number(&broker, "tw:predict('m', 90)") > 0.9,
            "clustering" => {
                lead("meanSquaredDistance") < -0.5 && value_of(&broker, "tw:predict('m', 99)") == "7^^integer"
            }
            _ => number(&broker, "tw:predict('m', 500)") > number(&broker, "tw:predict('m', 50)") + 0.1,
        };
        assert!(has_learned, "{shown}");
        delete(&broker, "m").expect(204);
    }
}

#[test]
fn transformers_encode_impute_and_scale_in_their_order() {
    let broker = Broker::in_memory(&[]);
    // Here y = 2x, and 100 more for the kind <urn:b>. The median of x is 2.
    let rows = "(1 <urn:a> 2) (2 <urn:a> 4) (9 <urn:a> 18) (1 <urn:b> 102) (3 <urn:b> 106) (UNDEF <urn:a> 4)";
    let stages = json!([{ "type": "min-max-scaler" }, { "type": "imputer", "strategy": "median" }, { "type": "one-hot-encoder" },
        { "type": "standard-scaler", "columns": ["?x"] }, { "type": "linear-regression" }]);
    let shown =
        define(&broker, "m", &of_rows("?x ?kind ?y", rows, json!({ "label": "y", "holdout": 0, "stages": stages })));
    let shown = shown.expect(201).json();
    assert_eq!((&shown["features"], &shown["scores"]), (&json!(["x", "kind"]), &Value::Null));
    for (features, expected) in
        [("5, <urn:a>", 10.0), ("5.0e0, IRI('urn:b')", 110.0), ("?no, <urn:b>", 104.0), ("7, ?no", 14.0)]
    {
        assert!((number(&broker, &format!("tw:predict('m', {features})")) - expected).abs() < 1e-4, "{features}");
    }
    assert!((10.0..110.0).contains(&number(&broker, "tw:predict('m', 5, <urn:unseen>)")));
    for features in ["'5', <urn:a>", "1e308 * 10, <urn:a>"] {
        assert_eq!(value_of(&broker, &format!("tw:predict('m', {features})")), "");
    }
}

#[test]
fn equal_values_are_one_class_or_category_however_they_are_spelled() {
    let broker = Broker::in_memory(&[]);
    let typed = |text, datatype| format!("'{text}'^^<http://www.w3.org/2001/XMLSchema#{datatype}>");
    let (three, yes) = (typed("3", "int"), typed("1", "boolean"));
    let rows = format!("(1 false) (1 false) (1 false) (2 false) ({three} {yes}) (3.0 true) (UNDEF {yes})");
    let stages = json!([{ "type": "imputer", "value": 0 }, { "type": "one-hot-encoder", "columns": ["x"] }, { "type": "decision-tree" }]);
    let model = of_rows("?x ?occupied", &rows, json!({ "holdout": 0, "stages": stages }));
    assert_eq!(define(&broker, "m", &model).expect(201).json()["classes"].as_array().unwrap().len(), 2);
    for (x, expected) in [("3", true), ("1 + 2", true), ("2e0", false), ("1", false), ("?unbound", true)] {
        assert_eq!(value_of(&broker, &format!("tw:predict('m', {x})")), format!("{expected}^^boolean"), "{x}");
    }
    assert_eq!(value_of(&broker, &format!("tw:probability('m', {yes}, 3) = 1")), "true^^boolean");
}

#[test]
fn the_latest_rows_are_held_out_and_the_unusable_ones_are_counted() {
    let broker = Broker::in_memory(&[]);
    let at = |day: u32| format!("'2027-01-{day:02}T00:00:00Z'^^<http://www.w3.org/2001/XMLSchema#dateTime>");
    // The label turns over in the last four days.
    let good = (1..=20).rev().map(|day| format!("({} {} {})", day % 2, at(day), (day % 2 == 0) == (day <= 16)));
    let bad = format!("('n/a' {0} true) (UNDEF {0} true) (UNDEF {0} false) (1 {0} UNDEF) (1 'noon' true)", at(1));
    let model = of_rows("?x ?at ?occupied", &(String::from_iter(good) + &bad), json!({ "time": "at" }));
    let shown = define(&broker, "m", &model).expect(201).json();
    let reasons = json!({ "?x is unbound": 2, "?x is not a finite number": 1, "?at is not a time or a number": 1, "?occupied is unbound": 1 });
    assert_eq!(shown["rows"], json!({ "trained": 16, "heldOut": 4, "unusable": 5, "reasons": reasons }));
    assert_eq!(shown["scores"], json!({ "accuracy": 0.0, "precision": 0.0, "recall": 0.0, "f1": 0.0, "auc": 0.0 }));
    assert_eq!((&shown["baseline"]["accuracy"], &shown["baseline"]["auc"]), (&json!(0.5), &json!(0.5)));
}

#[test]
fn a_seed_gives_the_same_model_whatever_the_order_of_the_rows() {
    let broker = Broker::in_memory(&[]);
    let rows: Vec<_> = (0..60).map(|x| format!("({x} <urn:k{}> {}.5)", x % 7, x * x % 17)).collect();
    let answer = |rows: &[String], seed: u64| {
        let stages = json!([{ "type": "one-hot-encoder" }, { "type": "random-forest", "trees": 10 }]);
        let model = of_rows("?x ?kind ?y", &rows.concat(), json!({ "label": "y", "seed": seed, "stages": stages }));
        let scores = define(&broker, "m", &model).expect(201).json()["scores"].take();
        (scores, value_of(&broker, "tw:predict('m', 31, <urn:k2>)"), delete(&broker, "m").expect(204).body)
    };
    assert_eq!(answer(&rows, 1), answer(&Vec::from_iter(rows.iter().rev().cloned()), 1));
    assert_ne!(answer(&rows, 1), answer(&rows, 2));
}

#[test]
fn a_faulty_definition_is_refused_with_its_cause_and_changes_nothing() {
    let broker = taught(Broker::in_memory(&[]), 30);
    let staged = |stages: Value| occupancy(json!({ "stages": stages }));
    let tree = json!({ "type": "decision-tree" });
    for (model, cause) in [
        (json!([]), "not a JSON object"),
        (json!({}), "needs \"sparql\""),
        (occupancy(json!({ "lable": "x" })), "unknown field `lable`"),
        (occupancy(json!({ "seed": -1 })), "in \"seed\""),
        (occupancy(json!({ "holdout": 1 })), "from 0 to 0.9"),
        (occupancy(json!({ "label": "busy" })), "none of light, occupied"),
        (occupancy(json!({ "label": null })), "needs a \"label\""),
        (occupancy(json!({ "time": "light" })), "1 to 256 features"),
        (occupancy(json!({ "schedule": "often" })), "in \"schedule\""),
        (occupancy(json!({ "sparql": "ASK {}" })), "must be a SELECT"),
        (
            occupancy(json!({ "sparql": "SELECT ?light ?occupied { ?light <urn:none> ?occupied }" })),
            "can use 0 of the query's 0",
        ),
        (staged(json!([])), "one estimator"),
        (staged(json!([tree, tree])), "one estimator"),
        (staged(json!(["decision-tree"])), "an object with a \"type\""),
        (staged(json!([{ "type": "oracle" }])), "the types are standard-scaler, "),
        (staged(json!([{ "type": "k-means" }])), "without a \"label\""),
        (staged(json!([{ "type": "decision-tree", "depth": 3 }])), "it has task, maxDepth"),
        (staged(json!([{ "type": "random-forest", "trees": 0.5 }])), "an integer from 1 to 2000"),
        (staged(json!([{ "type": "imputer", "columns": ["occupied"] }, tree])), "none of light"),
        (of_rows("?light ?occupied", "('1' true) ('2' false)", json!({})), "in 2, ?light is not a finite number"),
        (of_rows("?light ?occupied", "(1 true) (2 true) (3 true)", json!({})), "the same value in every training row"),
        (
            of_rows("?x", "(1) (1) (1) (2)", json!({ "label": null, "stages": [{ "type": "k-means", "k": 3 }] })),
            "too few distinct",
        ),
    ] {
        define(&broker, "occupied", &model).expect_error(400, cause);
    }
    assert_eq!(status(&broker, "occupied")["version"], 1);
    train(&broker, "other").expect(404);
}

#[test]
fn extreme_and_constant_features_give_models_that_answer() {
    let broker = Broker::in_memory(&[]);
    let rows = "(7 1e99 1e-300 10000000.000000002e0 0) (7 -1e99 0e0 1e7 1) (7 0e0 5e-324 1e7 0) (7 1e0 0e0 10000000.000000002e0 1)";
    let supervised =
        ["linear-regression", "logistic-regression", "linear-svm", "naive-bayes", "random-forest", "gradient-boosting"];
    let supervised = supervised.map(|name| (json!({ "type": name }), json!("y"), ""));
    let others = [json!({ "type": "k-means", "k": 2 }), json!({ "type": "isolation-forest" })]
        .map(|it| (it, Value::Null, ", 0"));
    for (estimator, label, more) in supervised.into_iter().chain(others) {
        for stages in [json!([estimator]), json!([{ "type": "standard-scaler" }, estimator])] {
            let model = of_rows("?a ?b ?c ?d ?y", rows, json!({ "label": label, "holdout": 0, "stages": stages }));
            define(&broker, "m", &model).expect(201);
            assert_ne!(value_of(&broker, &format!("tw:predict('m', 7, 1e99, 0, 1e7{more})")), "", "{stages}");
            delete(&broker, "m").expect(204);
        }
    }
}

fn slow_model() -> Value {
    json!({ "sparql": noise(4), "label": "y", "stages": [{ "type": "gradient-boosting", "trees": 2000, "maxDepth": 8 }] })
}

#[test]
fn a_training_keeps_the_limits_of_time_and_memory() {
    let broker = Broker::in_memory(&["--max-query-time", "300ms", "--max-request-memory", "4MiB"]);
    let refusal = define(&broker, "m", &slow_model()).send().unwrap().text().unwrap();
    assert!(refusal.contains("--max-query-time"), "{refusal}");
    let broker = Broker::in_memory(&["--max-request-memory", "256KiB"]);
    let refusal = define(&broker, "m", &slow_model()).send().unwrap().text().unwrap();
    assert!(refusal.contains("--max-request-memory"), "{refusal}");
    broker.get("/models/m").expect(404);
}

#[test]
fn a_training_that_outgrows_the_broker_is_refused_within_its_memory() {
    let classes = noise(3).replace("SELECT ?x ?y", "SELECT ?x (FLOOR(?y * 250) AS ?class)");
    let categories = noise(4).replace("SELECT ?x ?y", "SELECT (FLOOR(?y * 1000) AS ?kind) ?x");
    let encoder = json!({ "type": "one-hot-encoder", "columns": ["kind"], "maxCategories": 1000 });
    // It runs out while it reads rows, makes columns, grows many trees, and fills wide leaves.
    for (sparql, label, stages) in [
        (noise(7), "y", json!([{ "type": "linear-regression" }])),
        (categories, "x", json!([encoder, { "type": "linear-regression" }])),
        (noise(3), "y", json!([{ "type": "random-forest", "trees": 1000 }])),
        (classes, "class", json!([{ "type": "random-forest", "task": "classification", "trees": 20 }])),
    ] {
        let broker = taught(Broker::in_memory(&["--max-memory", "96MiB", "--max-request-memory", "1GiB"]), 30);
        let (before, model) = (broker.heap(), json!({ "sparql": sparql, "label": label, "stages": stages }));
        define(&broker, "occupied", &model).expect_error(507, "--max-memory");
        assert!(broker.peak_memory() < 96 * MIB, "{stages}: {} MiB", broker.peak_memory() / MIB);
        assert_settles(&broker, before + 8 * MIB);
        assert_eq!(value_of(&broker, "tw:predict('occupied', 45)"), "true^^boolean");
        assert_eq!(train(&broker, "occupied").expect(200).json()["version"], 2);
    }
}

#[test]
fn a_training_holds_up_nothing_and_ends_with_its_model_or_its_request() {
    let broker = Broker::in_memory(&["--max-query-time", "1h"]);
    let is_training = || broker.get("/models/slow").send().unwrap().text().unwrap().contains("\"training\"");
    std::thread::scope(|scope| {
        scope.spawn(|| define(&broker, "slow", &slow_model()).expect_error(409, "cancelled"));
        eventually(is_training);
        broker.update(&examples(30));
        crate::named::define(&broker, "other", &json!({})).expect(201);
        delete(&broker, "slow").expect(204);
    });

    let (mut stream, body) = (broker.connect(), slow_model().to_string());
    write!(stream, "PUT /models/slow HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    eventually(is_training);
    drop(stream);
    eventually(|| !is_training());
    broker.get("/models/slow").expect(404);
    #[cfg(target_os = "linux")]
    eventually(|| {
        let before = broker.processor_ticks();
        std::thread::sleep(std::time::Duration::from_millis(200));
        broker.processor_ticks() - before < 2
    });
}
