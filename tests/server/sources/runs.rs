//! Schedules, and runs on demand.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{LATEST, count, define, latest, post, run, status};
use crate::apply::applied;
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, eventually};
use crate::mirrors::LOOPBACK;
use crate::operations::metric;
use crate::outbound::{Mock, response};

const TICK: &str = "INSERT DATA { [] <urn:tick> 1 }";

fn ticks(broker: &Broker) -> usize {
    count(broker, "?s <urn:tick> 1")
}

#[test]
fn updates_run_by_cron_and_by_interval_and_the_status_has_the_last_runs() {
    let broker = Broker::in_memory(&[]);
    for schedule in ["* * * * * *", "PT0.1S"] {
        let before = ticks(&broker);
        define(&broker, "tick", &json!({ "update": TICK, "schedule": schedule })).send().unwrap();
        eventually(|| ticks(&broker) >= before + 2);
    }
    eventually(|| ticks(&broker) > 12);
    let daily = json!({ "update": TICK, "schedule": "30 2 1 7 *", "timezone": "Europe/Rome" });
    let shown = define(&broker, "tick", &daily).expect(200).json();
    assert!(shown["nextRun"].as_str().unwrap().ends_with("-07-01T00:30:00.000Z"), "{shown}");
    assert_eq!((shown["runs"].as_array().unwrap().len(), &shown["runs"][0]["added"]), (10, &json!(1)));
    let (before, report) = (ticks(&broker), run(&broker, "tick").expect(200).json());
    let after = status(&broker, "tick");
    assert_eq!((ticks(&broker), &after["runs"][0], &after["nextRun"]), (before + 1, &report, &shown["nextRun"]));
}

#[test]
fn the_runs_that_were_missed_are_made_up_once() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    define(&broker, "tick", &json!({ "update": TICK, "schedule": "PT1S" })).expect(201);
    eventually(|| status(&broker, "tick")["runs"][0].is_object());
    broker.update("INSERT DATA { <urn:all> <urn:is> <urn:durable> }");
    drop(broker);
    std::thread::sleep(Duration::from_millis(3500));
    let (restarted, broker) = (jiff::Timestamp::now(), Broker::on_disk(folder.path(), &[]));
    let since = |runs: &Value| -> Vec<_> {
        let times =
            runs.as_array().unwrap().iter().map(|run| run["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
        times.filter(|at| *at > restarted).map(|at| at.as_millisecond()).collect()
    };
    eventually(|| since(&status(&broker, "tick")["runs"]).len() >= 3);
    let runs = status(&broker, "tick")["runs"].take();
    let times = since(&runs);
    assert!(times.len() < runs.as_array().unwrap().len(), "the earlier runs are forgotten");
    assert!(times[times.len() - 3] - times[times.len() - 1] > 900, "{runs}");
}

#[test]
fn a_url_is_polled_without_overlap_and_its_bad_records_are_set_aside() {
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&fetches);
    let mock = Mock::reading(move |path, request| {
        assert!(path == "/now?city=rome&appid=hunter2" && request.contains("Bearer hunter2"), "{request}");
        std::thread::sleep(Duration::from_millis(250));
        match counted.fetch_add(1, SeqCst) {
            number @ ..3 => response(
                200,
                "Content-Type: application/json",
                &format!(r#"{{"list":[{{"dev":"a"}},{{"dev":"b","temp":{number}}}]}}"#),
            ),
            _ => response(302, "Location: http://elsewhere.example/?appid=hunter2", ""),
        }
    });
    let (broker, url) = (Broker::in_memory(&LOOPBACK), format!("http://{}/now?city=rome", mock.address));
    let members = json!({ "url": url, "records": "$.list", "schedule": "PT0.1S", "token": "hunter2", "parameters": { "appid": "hunter2" } });
    define(&broker, "t", &latest(members)).expect(201);
    eventually(|| status(&broker, "t")["runs"][0]["error"].is_string());
    let shown = status(&broker, "t");
    assert_eq!(broker.select(LATEST), ["s=<urn:device:b> t=2^^integer"]);
    assert_eq!(
        [&shown["accepted"], &shown["rejected"], &shown["lastRejected"][0]["record"]],
        [&json!(3), &json!(3), &json!(r#"{"dev":"a"}"#)]
    );
    assert!(
        shown["error"].as_str().unwrap().contains("--allow-outbound") && !shown.to_string().contains("hunter2"),
        "{shown}"
    );
    let starts = shown["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    let starts: Vec<_> = starts.map(|at| at.as_millisecond()).collect();
    assert!(starts.len() >= 4 && starts.windows(2).all(|pair| pair[0] - pair[1] >= 249), "{starts:?}");
    assert_eq!(["failing_sources", "source_rejected_records_total"].map(|series| metric(&broker, series)), [1.0, 3.0]);
    assert!(metric(&broker, "source_runs_total") >= 3.0 + metric(&broker, "source_run_failures_total").min(1.0));
}

#[test]
fn an_rdf_document_replaces_the_graph_of_its_url_unless_the_fetch_fails() {
    let fetches = AtomicUsize::new(0);
    let mock = Mock::reading(move |_, _| {
        let (status, body) =
            [(200, "[] <p> 1, 2 ."), (200, "[] <p> 1, 3 ."), (200, "[] <p"), (204, "")][fetches.fetch_add(1, SeqCst)];
        response(status, "Content-Type: text/turtle", body)
    });
    let (broker, url) = (Broker::in_memory(&LOOPBACK), format!("http://{}/doc", mock.address));
    define(&broker, "doc", &json!({ "url": url })).expect(201);
    assert_eq!(run(&broker, "doc").expect(200).json()["added"], 2);
    assert_eq!(run(&broker, "doc").expect(200).json()["removed"], 1);
    run(&broker, "doc").expect_error(502, "cannot be read");
    run(&broker, "doc").expect_error(502, "204");
    post(&broker, "doc", "{}").expect_error(400, "takes no records");
    assert_eq!(
        broker.select(&format!("SELECT ?o {{ GRAPH <{url}> {{ ?s ?p ?o }} }}")),
        ["o=1^^integer", "o=3^^integer"]
    );
}

#[test]
fn the_recipes_of_the_manual_purge_readings_and_keep_their_hourly_summaries() {
    let (broker, folder) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    let recipes = include_str!("../../../docs/sources.md").split_once("## Recipes").unwrap().1.split("```toml").skip(1);
    for (number, recipe) in recipes.enumerate() {
        command(
            &broker,
            &["apply", &save(folder.path(), &format!("{number}.toml"), recipe.split_once("```").unwrap().0)],
        )
        .prints();
    }
    let (now, old) = (jiff::Timestamp::now(), "2020-01-01T10");
    let summaries = "PREFIX : <urn:plant:> SELECT ?hour ?n ?max ?mean { ?s :hour ?hour ; :count ?n ; :max ?max ; :sum ?sum BIND(?sum / ?n = 3 AS ?mean) }";
    post(&broker, "readings", format!("dev,at,temp\na,{old}:05:00Z,1\na,{old}:55:00Z,2\na,{now},9")).expect(200);
    run(&broker, "roll-up").expect(200);
    post(&broker, "readings", format!("dev,at,temp\na,{old}:30:00Z,6")).expect(200);
    for _ in 0..2 {
        run(&broker, "roll-up").expect(200);
        assert_eq!(
            broker.select(summaries),
            [format!("hour={old}:00:00Z^^dateTime n=3^^integer max=6^^decimal mean=true^^boolean")]
        );
        assert_eq!(count(&broker, "?r <urn:plant:at> ?at"), 1);
    }
    post(&broker, "readings", format!("dev,at,temp\nb,{old}:30:00Z,6")).expect(200);
    assert_eq!(run(&broker, "purge").expect(200).json()["removed"], 3);
    assert_eq!([count(&broker, "?r <urn:plant:at> ?at"), broker.select(summaries).len()], [1, 1]);
    applied(&broker, &json!({ "sources": {} }), &["--prune"]);
}
