//! Loads that are large enough to be parsed in pieces, sorted in bulk and written as blocks.

use std::fmt::Write;
use std::ops::Range;

use tempfile::TempDir;

use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, triplewire};
use crate::subscriber::Subscriber;

pub const TOTALS: &str = "SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?sum) (COUNT(DISTINCT ?s) AS ?sensors) { ?o <urn:by> ?s ; <urn:val> ?v ; <urn:at> ?t }";

/// Three quads for each number. The sensors are blank nodes.
pub fn readings(numbers: Range<usize>) -> String {
    let mut text = "@prefix : <urn:> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n".to_owned();
    for number in numbers {
        let time = format!("2026-01-01T{:02}:{:02}:{:02}Z", number / 3600 % 24, number / 60 % 60, number % 60);
        writeln!(text, ":o{number} :by _:s{} ; :val {number} ; :at \"{time}\"^^xsd:dateTime .", number % 10).unwrap();
    }
    text
}

pub fn totals(numbers: Range<usize>, sensors: usize) -> Vec<String> {
    vec![format!("n={}^^integer sum={}^^integer sensors={sensors}^^integer", numbers.len(), numbers.sum::<usize>())]
}

#[test]
fn loads_and_a_bulk_deletion_reach_subscribers_and_outlast_a_kill_and_a_backup() {
    let (folder, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let broker = Broker::on_disk(data.path(), &["--max-body", "1MiB"]);
    let mut subscriber = Subscriber::new(&broker, TOTALS);
    let text = readings(0..20_000);
    assert!(text.len() > 1 << 20, "the limit is on what is sent, which is smaller");
    command(&broker, &["load", &save(folder.path(), "first.ttl", text)]).prints();
    subscriber.reach(&totals(0..20_000, 10));
    broker.post("/store?default", "text/turtle", readings(20_000..30_000)).expect(200);
    broker.update("DELETE { ?o ?p ?x } WHERE { ?o <urn:val> ?v ; ?p ?x FILTER(?v < 5000) }");
    let expected = totals(5000..30_000, 20);
    subscriber.reach(&expected);

    drop(broker);
    let broker = Broker::on_disk(data.path(), &[]);
    assert_eq!(broker.select(TOTALS), expected);
    let (backup, restored) = (folder.path().join("backup"), folder.path().join("restored"));
    command(&broker, &["backup", backup.to_str().unwrap()]).prints();
    triplewire().arg("restore").arg(&backup).arg("--data").arg(&restored).prints();
    assert_eq!(Broker::on_disk(&restored, &[]).select(TOTALS), expected);
}

#[test]
fn an_error_deep_in_a_document_has_its_line_and_column_and_nothing_is_loaded() {
    let (folder, broker) = (TempDir::new().unwrap(), Broker::in_memory(&[]));
    let text = format!("{}:o :val <a b> .\n{}", readings(0..15_000), readings(0..10_000));
    broker.post("/store?default", "text/turtle", &text).expect_error(400, "line 15002, column 9");
    command(&broker, &["load", &save(folder.path(), "bad.ttl", text)]).fails(1, "line 15002, column 9");
    broker.post("/store", "application/vnd.triplewire.quads", [4, 3, 0]).expect_error(400, "malformed");
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_load_and_a_restart_take_little_more_than_the_store() {
    let (folder, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let start = || Broker::on_disk(data.path(), &["--oxigraph-memory", "0"]);
    let (broker, quads) = (start(), 600_000);
    let most = broker.peak_memory() + (32 << 20) + quads * 130;
    command(&broker, &["load", &save(folder.path(), "readings.ttl", readings(0..quads / 3))]).prints();
    assert!(broker.peak_memory() < most, "{} of {most}", broker.peak_memory());
    drop(broker);
    let broker = start();
    assert!(broker.peak_memory() < most, "{} of {most}", broker.peak_memory());
    assert_eq!(broker.select("SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"), [format!("n={quads}^^integer")]);
}

#[test]
fn a_dry_run_checks_files_and_loads_nothing() {
    let (folder, broker) = (TempDir::new().unwrap(), Broker::in_memory(&[]));
    let page = save(folder.path(), "page.html", "<p property=urn:p>1<p property=urn:p>2");
    for mut command in [command(&broker, &[]), triplewire()] {
        let output = command.args(["load", "--dry-run", &page]).output().unwrap();
        assert!(output.status.success() && output.stderr.ends_with(b"would load 2 statements\n"), "{output:?}");
    }
    triplewire().args(["load", "--dry-run", &page, &save(folder.path(), "bad.ttl", "<urn:s> .")]).fails(1, "bad.ttl");
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
}
