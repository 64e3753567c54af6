//! The data folders and the backups in `tests/format-1` and `tests/format-2`, which every later version must open whole.
//!
//! If this fails, mend the code that reads them. The files stand for users' own, which cannot be written again.

use std::fs;
use std::path::{Path, PathBuf};

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Dataset;
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use reqwest::blocking::RequestBuilder;
use serde_json::json;
use tempfile::TempDir;

use super::{files, named_like, replay, restore};
use crate::commands_harness::Run;
use crate::events::EventSource;
use crate::harness::{Broker, Expect, eventually, rows};

struct Fixture {
    folder: &'static str,
    /// What STRUUID gave the subscription `pushed`. It follows from the broker's stored secret.
    minted: &'static str,
    quads: usize,
    /// The number and the sum of the values that were written as blocks.
    in_blocks: [usize; 2],
}

const FIXTURES: [Fixture; 2] = [
    Fixture { folder: "format-1", minted: "id=d88f41d2-5f99-4780-9518-991822515ab4", quads: 45, in_blocks: [0, 0] },
    Fixture {
        folder: "format-2",
        minted: "id=7857ae1e-410b-4d5e-8b36-9e4dbccaa822",
        quads: 9051,
        in_blocks: [9000, 54_004_500],
    },
];

impl Fixture {
    fn path(&self, name: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(self.folder).join(name)
    }
}

fn signed(request: RequestBuilder) -> RequestBuilder {
    request.basic_auth("keeper", Some("not-a-secret-at-all"))
}

fn canonical(turtle: &[u8]) -> Dataset {
    let mut dataset: Dataset =
        RdfParser::from_format(RdfFormat::Turtle).for_slice(turtle).map(Result::unwrap).collect();
    dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
    dataset
}

fn value(number: u64) -> Vec<String> {
    vec![format!("v={number:<400}")]
}

fn assert_has_the_quads(fixture: &Fixture, broker: &Broker, last: u64) {
    let select = |query: &str| signed(broker.query_request(query)).expect(200).rows();
    for graph in ["urn:checkpoint", "urn:segment"] {
        let stored = signed(broker.get(&format!("/store?graph={graph}"))).header("accept", "application/n-triples");
        let expected = canonical(&fs::read(fixture.path("terms.ttl")).unwrap());
        assert_eq!(canonical(stored.expect(200).body.as_bytes()), expected, "{graph}");
    }
    assert_eq!(select("SELECT ?o { GRAPH ?g { ?s ?p ?o } FILTER isBlank(?g) }"), ["o=<urn:blank-graph>"]);
    assert_eq!(select("SELECT ?v { <urn:s> <urn:p> ?v }"), value(last));
    assert_eq!(select("SELECT ?v { GRAPH <urn:copy> { <urn:s> <urn:p> ?v } }"), value(40));
    assert_eq!(
        select("SELECT (COUNT(*) AS ?n) { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"),
        [format!("n={}^^integer", fixture.quads)]
    );
    let numbers = "SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?sum) {
        GRAPH <urn:blocks> { ?s <urn:is> ?v FILTER(STR(?s) = CONCAT('urn:n:', STR(?v))) } }";
    let [count, sum] = fixture.in_blocks;
    assert_eq!(select(numbers), [format!("n={count}^^integer sum={sum}^^integer")]);
}

fn assert_has_the_feeds(fixture: &Fixture, broker: &Broker, last: u64) {
    let get = |path: &str| signed(broker.get(&format!("/subscriptions/{path}")));
    let mut events = EventSource::open(get("all/events?after=0"));
    for number in 1..=last {
        let notification = events.next().unwrap().data["notification"].take();
        assert_eq!((&notification["sequence"], rows(&notification["addedResults"])), (&json!(number), value(number)));
        assert_eq!(rows(&notification["removedResults"]), if number > 1 { value(number - 1) } else { Vec::new() });
    }
    assert_eq!(replay(get("trimmed/events?after=0"), last), value(last));
    assert_eq!(replay(get("lamps/events?after=0"), last).len(), 2);
    assert_eq!(replay(get("pushed/events"), 0), [fixture.minted]);
    assert_eq!(get("pushed/results").expect(200).rows(), [fixture.minted]);

    for (name, member, expected) in [
        ("all", "pageSize", json!(5)),
        ("all", "grant", json!(["guest"])),
        ("all", "metadata", json!({ "title": "All" })),
        ("trimmed", "retentionBytes", json!(4096)),
        ("lamps", "class", json!("urn:Lamp")),
        ("lamps", "public", json!(true)),
    ] {
        assert_eq!(get(name).expect(200).json()["settings"][member], expected, "{name}");
    }
    assert_eq!(get("pushed").expect(200).json()["settings"]["push"]["url"], "http://127.0.0.1:18451/none");
}

/// Without --allow-outbound, the mirror and the push reach nothing.
fn assert_opens_whole_and_goes_on(fixture: &Fixture, folder: &Path) {
    let broker = Broker::on_disk(folder, &["--auth"]);
    assert_eq!(fs::read_to_string(folder.join("format")).unwrap(), "triplewire data format 2\n");
    assert_has_the_quads(fixture, &broker, 40);
    assert_has_the_feeds(fixture, &broker, 40);
    let mirror = || signed(broker.get("/mirrors/copy")).expect(200).json();
    eventually(|| mirror()["error"].is_string());
    assert_eq!([&mirror()["graph"], &mirror()["sequence"]], [&json!("urn:copy"), &json!(40)]);

    let update = format!("DELETE WHERE {{ <urn:s> <urn:p> ?v }} ; INSERT DATA {{ <urn:s> <urn:p> '{:<400}' }}", 41);
    signed(broker.update_request(&update)).expect(200);
    drop(broker);
    let broker = Broker::on_disk(folder, &["--auth"]);
    assert_has_the_quads(fixture, &broker, 41);
    assert_has_the_feeds(fixture, &broker, 41);
}

#[test]
fn a_data_folder_opens_whole() {
    for fixture in &FIXTURES {
        let counts = ["checkpoint", "log", "pages"].map(|kind| named_like(&fixture.path("data"), kind).len());
        assert!(counts[0] == 1 && counts[1] > 1 && counts[2] > 0, "{counts:?}");
        let copy = TempDir::new().unwrap();
        for (path, bytes) in files(&fixture.path("data")) {
            let path = copy.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
        }
        assert_opens_whole_and_goes_on(fixture, copy.path());
    }
}

#[test]
fn a_backup_is_restored_whole() {
    for fixture in &FIXTURES {
        let folder = TempDir::new().unwrap();
        restore(&fixture.path("backup"), folder.path()).prints();
        assert_opens_whole_and_goes_on(fixture, folder.path());
    }
}
