//! The WHERE of an update.

use std::time::Duration;

use triplewire::broker::{Broker, Caller, Config};

/// The form in which RDF-Connect's SPARQL ingest processor replaces subjects. Its product has 10^40 rows.
#[tokio::test]
async fn a_delete_over_unconnected_patterns_costs_their_sum() {
    let (broker, caller) = (Broker::start(Config::default()).await.unwrap(), Caller::trusted());
    let update = async |text: String| {
        tokio::time::timeout(Duration::from_secs(60), broker.update(&caller, text.as_str().into()))
            .await
            .unwrap()
            .unwrap()
    };
    let data: String = (0..41).map(|n| format!("<urn:s{n}> <urn:p> 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 .")).collect();
    update(format!("INSERT DATA {{ GRAPH <urn:g> {{ {data} }} }}")).await;
    let delete = |subjects: std::ops::Range<usize>| {
        let patterns: String = subjects.map(|n| format!("<urn:s{n}> ?p_{n} ?o_{n} .")).collect();
        format!(
            "WITH <urn:g> DELETE {{ {patterns} }} INSERT {{ <urn:all> <urn:were> <urn:there> }} WHERE {{ {patterns} }}"
        )
    };
    let one_is_absent = update(delete(0..42)).await;
    assert_eq!((one_is_absent.removed, one_is_absent.added), (0, 0));
    let all_are_there = update(delete(0..40)).await;
    assert_eq!((all_are_there.removed, all_are_there.added), (400, 1));
}
