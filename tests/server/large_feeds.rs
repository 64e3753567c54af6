//! Feeds with so many rows that their entries are made in the background, or so many bytes that they have files.

use std::collections::BTreeSet;
use std::path::Path;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Broker, Expect, eventually, rows};
use crate::named::define;
use crate::operations::{checkpoint, metric};
use crate::resume::join;
use crate::subscriber::Socket;

const SIDE: usize = 145;

/// What a result depends on. It has a row for each cell of a grid, and each row has the dial's value.
#[derive(Clone, Copy)]
struct State {
    first_line: usize,
    dial: usize,
}

impl State {
    fn rows(self) -> BTreeSet<String> {
        let cells = (self.first_line..self.first_line + SIDE).flat_map(|line| (0..SIDE).map(move |at| (line, at)));
        cells.map(|(line, column)| format!("l={line} c={column} d={}", self.dial)).collect()
    }
}

/// The named subscription `grid` with over 20,000 rows, and a reader that checks every notification of it.
pub struct Grid {
    /// What the reader has, and then the state after each later change.
    states: Vec<State>,
    rows: BTreeSet<String>,
    /// The latest notification's `sequence` and `epoch`.
    place: Option<(u64, Value)>,
}

impl Grid {
    pub fn define(broker: &Broker) -> Self {
        let sides: String = (0..SIDE).map(|n| format!("<urn:grid> <urn:line> '{n}' ; <urn:column> '{n}' . ")).collect();
        broker.update(&format!("INSERT DATA {{ {sides} <urn:dial> <urn:shows> '0' }}"));
        define(broker, "grid", &Self::settings("<urn:dial> <urn:shows> ?d")).expect(201);
        Self { states: vec![State { first_line: 0, dial: 0 }], rows: BTreeSet::new(), place: None }
    }

    fn settings(dial: &str) -> Value {
        json!({ "sparql": format!("SELECT ?l ?c ?d {{ <urn:grid> <urn:line> ?l ; <urn:column> ?c . {dial} }}") })
    }

    fn latest(&self) -> State {
        *self.states.last().unwrap()
    }

    /// Changes every row, and then at once a few rows several times.
    pub fn change(&mut self, broker: &Broker) {
        let dial = self.latest().dial + 1;
        broker.update(&format!(
            "DELETE WHERE {{ <urn:dial> ?p ?d }} ; INSERT DATA {{ <urn:dial> <urn:shows> '{dial}' }}"
        ));
        self.states.push(State { dial, ..self.latest() });
        self.shift(broker);
    }

    fn shift(&mut self, broker: &Broker) {
        for _ in 0..3 {
            let first_line = self.latest().first_line;
            let [old, new] = [first_line, first_line + SIDE].map(|line| format!("<urn:grid> <urn:line> '{line}'"));
            broker.update(&format!("DELETE DATA {{ {old} }} ; INSERT DATA {{ {new} }}"));
            self.states.push(State { first_line: first_line + 1, ..self.latest() });
        }
    }

    /// Changes every row by a new query, and then at once a few rows several times.
    pub fn redefine(&mut self, broker: &Broker) {
        define(broker, "grid", &Self::settings("BIND('100' AS ?d)")).header("if-match", "*").expect(200);
        self.states.push(State { dial: 100, ..self.latest() });
        self.shift(broker);
    }

    /// Joins where the reader left off, and reads to the latest state. Each notification must lead to a later state.
    pub fn read(&mut self, broker: &Broker) {
        let mut socket = match &self.place {
            Some((sequence, epoch)) => join(broker, json!({ "name": "grid", "after": sequence, "epoch": epoch })),
            None => join(broker, json!({ "name": "grid" })),
        };
        while self.place.is_none() || self.states.len() > 1 {
            let is_first = self.place.is_none();
            self.apply_next(&mut socket);
            let mut later = self.states.iter().enumerate().skip(usize::from(!is_first));
            let (reached, _) = later.find(|(_, state)| state.rows() == self.rows).unwrap();
            self.states.drain(..reached);
        }
    }

    fn apply_next(&mut self, socket: &mut Socket) {
        let message = socket.receive();
        let notification = &message["notification"];
        let sequence = notification["sequence"].as_u64().unwrap_or_else(|| panic!("{message}"));
        let before = self.place.replace((sequence, notification["epoch"].clone()));
        assert_eq!(notification["reset"] == true, before.is_none());
        assert_eq!(sequence, before.map_or(0, |(last, _)| last + 1));
        assert!(rows(&notification["removedResults"]).iter().all(|row| self.rows.remove(row)));
        assert!(rows(&notification["addedResults"]).into_iter().all(|row| self.rows.insert(row)));
    }
}

#[test]
fn a_large_result_is_exact_across_changes_a_kill_and_a_new_query() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    let mut grid = Grid::define(&broker);
    grid.read(&broker);
    grid.change(&broker);
    grid.read(&broker);

    // The kill comes before the feed can have all of these changes.
    grid.change(&broker);
    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    grid.read(&broker);
    grid.redefine(&broker);
    grid.read(&broker);
}

fn bytes_of_files(folder: &Path) -> u64 {
    let files = std::fs::read_dir(folder.join("feeds")).unwrap();
    files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum()
}

#[test]
fn the_files_of_a_feed_are_freed_without_rewriting_a_larger_store() {
    const VERSIONS: u64 = 24;
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    let value = |version: u64| format!("{version}{}", "x".repeat(64 << 10));
    let write = |broker: &Broker, version| {
        let new = value(version);
        broker.update(&format!("DELETE WHERE {{ <urn:s> <urn:p> ?v }} ; INSERT DATA {{ <urn:s> <urn:p> '{new}' }}"));
    };
    for name in ["trimmed", "deleted"] {
        define(&broker, name, &json!({ "pageSize": 2 })).expect(201);
    }
    (1..=VERSIONS).for_each(|version| write(&broker, version));
    checkpoint(&broker);
    let store: String = (0..150).map(|n| format!("<urn:ballast> <urn:q> '{}' .\n", value(n))).collect();
    broker.post("/store?default", "text/turtle", store).expect(200);
    let (checkpoints, both) = (metric(&broker, "checkpoints_total"), bytes_of_files(folder.path()));
    assert!(both > 4 << 20);

    broker.request(Method::DELETE, "/subscriptions/deleted").expect(204);
    eventually(|| bytes_of_files(folder.path()) <= both / 2);
    define(&broker, "trimmed", &json!({ "pageSize": 2, "retentionBytes": 700_000 })).expect(200);
    eventually(|| bytes_of_files(folder.path()) <= both / 4);
    assert_eq!(metric(&broker, "checkpoints_total"), checkpoints);
    write(&broker, VERSIONS + 1);
    drop(broker);

    let broker = Broker::on_disk(folder.path(), &[]);
    broker.get("/subscriptions/deleted").expect(404);
    write(&broker, VERSIONS + 2);
    let mut reader = join(&broker, json!({ "name": "trimmed", "after": VERSIONS - 2 }));
    for version in VERSIONS - 1..=VERSIONS + 2 {
        let notification = reader.receive()["notification"].take();
        assert!(notification["sequence"] == version && notification["reset"] != true, "{version}");
        let [added, removed] = ["addedResults", "removedResults"].map(|side| rows(&notification[side]));
        assert!(added == [format!("v={}", value(version))] && removed == [format!("v={}", value(version - 1))]);
    }
    assert_eq!(broker.select("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"), ["n=151^^integer"]);
}

#[test]
fn an_entry_that_was_journalled_in_pieces_is_whole_after_a_kill() {
    let folder = TempDir::new().unwrap();
    let mut broker = Broker::on_disk(folder.path(), &[]);
    let sides: String = (0..SIDE).map(|n| format!("<urn:grid> <urn:line> {n} ; <urn:column> {n} . ")).collect();
    broker.update(&format!("INSERT DATA {{ {sides} <urn:dial> <urn:shows> 0 }}"));
    let sparql = format!(
        "SELECT ?cell {{ <urn:grid> <urn:line> ?l ; <urn:column> ?c . <urn:dial> <urn:shows> ?d
         BIND(CONCAT(STR(?d), ' ', STR(?l), ' ', STR(?c), ' {}') AS ?cell) }}",
        "x".repeat(250)
    );
    define(&broker, "wide", &json!({ "sparql": sparql })).expect(201);
    // The entries add up to more than the journal takes before a checkpoint. A kill may come among the pieces.
    for dial in 1..=4 {
        let before = broker.select(&sparql);
        broker
            .update(&format!("DELETE WHERE {{ <urn:dial> ?p ?d }} ; INSERT DATA {{ <urn:dial> <urn:shows> {dial} }}"));
        let read = |broker: &Broker| {
            let notification =
                join(broker, json!({ "name": "wide", "after": dial - 1 })).receive()["notification"].take();
            assert!(notification["sequence"] == dial && notification["reset"] != true);
            ["removedResults", "addedResults"].map(|side| BTreeSet::from_iter(rows(&notification[side])))
        };
        let expected = [before, broker.select(&sparql)].map(BTreeSet::from_iter);
        assert!(dial % 2 == 1 || read(&broker) == expected);
        drop(broker);
        broker = Broker::on_disk(folder.path(), &[]);
        assert!(read(&broker) == expected);
    }
}
