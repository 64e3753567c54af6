//! `kill -9` under load.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use reqwest::blocking::RequestBuilder;

use crate::harness::{Broker, Expect, eventually};

const WRITERS: usize = 8;
const KILLS: usize = 20;

/// Moves the writer's counter in two graphs, and adds two quads to its log. All four must happen, or none.
fn step(writer: usize, number: usize) -> String {
    format!(
        "DELETE WHERE {{ <urn:w{writer}> <urn:at> ?n }} ; DELETE WHERE {{ GRAPH <urn:copy> {{ <urn:w{writer}> <urn:at> ?n }} }} ;
         INSERT DATA {{ <urn:w{writer}> <urn:at> {number} ; <urn:did> {number} .
             GRAPH <urn:copy> {{ <urn:w{writer}> <urn:at> {number} ; <urn:did> {number} }} }}"
    )
}

/// The number of steps that the store holds of this writer, having checked that each is whole and that none is missing.
fn steps_stored(broker: &Broker, writer: usize) -> usize {
    let pattern = format!("<urn:w{writer}> ?p ?n");
    let stored = broker.select(&format!("SELECT ?p ?n {{ {pattern} }}"));
    assert_eq!(stored, broker.select(&format!("SELECT ?p ?n {{ GRAPH <urn:copy> {{ {pattern} }} }}")));
    let steps = stored.len().saturating_sub(1);
    let mut whole: Vec<_> = (1..=steps).map(|number| format!("p=<urn:did> n={number}^^integer")).collect();
    whole.extend((steps > 0).then(|| format!("p=<urn:at> n={steps}^^integer")));
    whole.sort();
    assert_eq!(stored, whole);
    steps
}

/// Sends steps until the broker is gone. `acknowledged` is the last that it answered.
fn write(request: &RequestBuilder, writer: usize, acknowledged: &AtomicUsize) {
    for number in acknowledged.load(Ordering::SeqCst) + 1.. {
        let Ok(response) = request.try_clone().unwrap().body(step(writer, number)).send() else { return };
        assert_eq!(response.status(), 200);
        acknowledged.store(number, Ordering::SeqCst);
    }
}

#[test]
fn every_acknowledged_update_survives_and_no_half_of_one() {
    let folder = tempfile::tempdir().unwrap();
    let acknowledged: [AtomicUsize; WRITERS] = Default::default();
    let total = || acknowledged.iter().map(|steps| steps.load(Ordering::SeqCst)).sum::<usize>();
    let mut random = fastrand::Rng::with_seed(9);
    for kills in 0..=KILLS {
        let broker = Broker::on_disk(folder.path(), &[]);
        for (writer, acknowledged) in acknowledged.iter().enumerate() {
            let stored = steps_stored(&broker, writer);
            let answered = acknowledged.swap(stored, Ordering::SeqCst);
            assert!((answered..=answered + 1).contains(&stored), "{answered} steps were answered and {stored} stored");
        }
        if kills == KILLS {
            broker.get("/health").expect(200);
            return;
        }
        let before = total();
        std::thread::scope(|scope| {
            for (writer, acknowledged) in acknowledged.iter().enumerate() {
                let request = broker.update_request("");
                scope.spawn(move || write(&request, writer, acknowledged));
            }
            let killed_on_drop = broker;
            eventually(|| total() > before + 2 * WRITERS);
            std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
            drop(killed_on_drop);
        });
    }
}
