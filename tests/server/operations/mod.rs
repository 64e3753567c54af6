//! What an operator relies on: backups, metrics, logs, and a data folder that outlasts faults and upgrades.

mod backup;
#[cfg(unix)]
mod faults;
mod formats;
mod logs;
mod metrics;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::json;

use crate::events::EventSource;
use crate::harness::{Broker, Expect, eventually, rows, triplewire};
use crate::named::define;

const LOOPBACK: [&str; 2] = ["--allow-outbound", "127.0.0.1"];

/// The value of one series, named without the prefix that all have.
#[track_caller]
pub fn metric(broker: &Broker, series: &str) -> f64 {
    let (text, start) = (broker.get("/metrics").expect(200).body, format!("triplewire_{series} "));
    text.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok()).unwrap_or_else(|| panic!("{series}: {text}"))
}

/// Deleting a feed asks for a checkpoint.
pub fn checkpoint(broker: &Broker) {
    let before = metric(broker, "checkpoints_total");
    define(broker, "passing", &json!({ "sparql": "ASK {}" })).expect(201);
    broker.request(Method::DELETE, "/subscriptions/passing").expect(204);
    eventually(|| metric(broker, "checkpoints_total") > before);
}

fn restore(file: &Path, folder: &Path) -> Command {
    let mut command = triplewire();
    command.arg("restore").arg(file).arg("--data").arg(folder);
    command
}

/// What a stream of events adds up to by the sequence `last`. Each must follow from those before it.
#[track_caller]
fn replay(events: RequestBuilder, last: u64) -> Vec<String> {
    let (mut events, mut state, mut previous) = (EventSource::open(events), BTreeSet::new(), None);
    while previous != Some(last) {
        let notification = events.next().unwrap().data["notification"].take();
        let sequence = notification["sequence"].as_u64().unwrap();
        match notification["reset"] == true {
            true => state.clear(),
            false => assert_eq!(sequence, previous.unwrap_or(0) + 1),
        }
        assert!(rows(&notification["removedResults"]).iter().all(|row| state.remove(row)), "{sequence}");
        assert!(rows(&notification["addedResults"]).into_iter().all(|row| state.insert(row)), "{sequence}");
        previous = Some(sequence);
    }
    state.into_iter().collect()
}

/// Every file below a folder, by its path from there.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        match entry.path().is_dir() {
            true => found.extend(files(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes))),
            false => found.extend([(name, fs::read(entry.path()).unwrap())]),
        }
    }
    found
}

fn named_like(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let inner = folder.join(if extension == "pages" { "feeds" } else { "journal" });
    let paths = fs::read_dir(inner).unwrap().map(|entry| entry.unwrap().path());
    let paths: BTreeSet<_> = paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    paths.into_iter().collect()
}

fn flip(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Makes the value of `<urn:s> <urn:p>` a text of a thousand characters that begins with this number.
#[track_caller]
fn overwrite(broker: &Broker, number: u64) {
    broker
        .update(&format!("DELETE WHERE {{ <urn:s> <urn:p> ?v }} ; INSERT DATA {{ <urn:s> <urn:p> '{number:<1000}' }}"));
}
