//! A crawl through kills, backups and deletion, and at the command line.

use std::sync::{Mutex, mpsc};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::site::{Site, page};
use super::{crawl, crawler, harvested, source};
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, PATIENCE, eventually};
use crate::mirrors::LOOPBACK;
use crate::sources::{define, status};

/// A site of ten pages in a row, whose sixth is not answered until the sender is dropped.
pub fn stalling_site() -> (Site, mpsc::Sender<()>) {
    let (site, (release, released)) = (Site::new([]), mpsc::channel());
    let released = Mutex::new(released);
    site.handle(move |path| {
        let number = if path == "/" { 0 } else { path[1..].parse().ok().filter(|&number: &usize| number < 10)? };
        if number == 5 {
            _ = released.lock().unwrap().recv_timeout(PATIENCE);
        }
        Some(page(path, &[&(number + 1).min(9).to_string()]))
    });
    (site, release)
}

/// Starts a crawl of that site, and waits until it is at the sixth page.
pub fn begin(broker: &Broker, site: &Site) {
    let mut definition = source(site, json!({ "sitemaps": false }));
    definition["schedule"] = "P1D".into();
    define(broker, "web", &definition).expect(201);
    eventually(|| status(broker, "web")["progress"]["pages"] == 5);
}

#[track_caller]
pub fn assert_carries_on(broker: &Broker, site: &Site) {
    eventually(|| status(broker, "web")["runs"][0].is_object());
    let (run, paths) = (status(broker, "web")["runs"][0].take(), site.paths());
    assert_eq!([&run["added"], &run["crawl"]["pages"], &run["crawl"]["changed"]], [10; 3], "{run}");
    assert_eq!((harvested(broker, site).len(), paths.iter().filter(|it| *it == "/3").count()), (10, 1));
}

#[test]
fn a_killed_run_carries_on_where_it_was() {
    let (folder, (site, release)) = (TempDir::new().unwrap(), stalling_site());
    let broker = Broker::on_disk(folder.path(), &LOOPBACK);
    begin(&broker, &site);
    drop((broker, release));
    let broker = Broker::on_disk(folder.path(), &LOOPBACK);
    assert_carries_on(&broker, &site);
    assert_eq!(crawl(&broker)["unchanged"], 10);
    assert_eq!(site.visits().iter().filter(|visit| visit.status == 304).count(), 10);
}

#[test]
fn a_run_carries_on_from_a_backup() {
    let (folder, (site, release)) = (TempDir::new().unwrap(), stalling_site());
    let (broker, data) = (Broker::in_memory(&LOOPBACK), folder.path().join("data"));
    begin(&broker, &site);
    let backup = save(folder.path(), "backup", command(&broker, &["backup"]).output().unwrap().stdout);
    drop((broker, release));
    crate::harness::triplewire().args(["restore", &backup, "--data"]).arg(&data).prints();
    assert_carries_on(&Broker::on_disk(&data, &LOOPBACK), &site);
}

#[test]
fn deleting_a_source_keeps_its_graphs_and_the_command_reports_a_run() {
    let site = Site::new([("/", page("start", &["a", "b"])), ("/a", page("a", &[]))]);
    let broker = crawler(&site, json!({}));
    let report: Value = serde_json::from_str(&command(&broker, &["source", "run", "web"]).prints()).unwrap();
    assert_eq!([&report["added"], &report["crawl"]["gone"]], [2, 1]);
    broker.request(Method::DELETE, "/sources/web").expect(204);
    site.set("/", page("start", &[]));
    define(&broker, "web", &source(&site, json!({}))).expect(201);
    assert_eq!((&crawl(&broker)["absent"], harvested(&broker, &site).len()), (&json!(0), 2));
    command(&broker, &["source", "run", "other"]).fails(1, "no such source");
}
