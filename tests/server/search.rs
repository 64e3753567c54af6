//! `tw:matches` and `tw:score`, as clients use them.

use serde_json::json;

use crate::harness::{Broker, Expect};
use crate::security::Site;
use crate::subscriber::Subscriber;

const TW: &str = "PREFIX tw: <https://w3id.org/triplewire#> PREFIX : <urn:>";

pub fn search(words: &str) -> String {
    format!("{TW} SELECT ?d {{ ?d :title ?t FILTER tw:matches(?t, '{words}') }}")
}

/// So many that they are a run of their own. The title of `urn:dN` has the word `wN`.
pub fn titles(count: usize) -> String {
    (0..count).map(|number| format!("<urn:d{number}> <urn:title> 'Decision w{number} on roads'@en .\n")).collect()
}

#[test]
fn a_committed_literal_is_found_at_once_and_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    broker.post("/store?default", "text/turtle", titles(10_000)).expect(201);
    let alert = search("w7 OR fietspad");
    broker.put("/subscriptions/alert", "application/json", json!({ "sparql": alert }).to_string()).expect(201);
    let mut subscriber = Subscriber::new(&broker, &alert);
    assert_eq!(subscriber.state(), ["d=<urn:d7>"]);

    broker.update(&format!("{TW} INSERT DATA {{ :new :title 'Nieuwe FIETSPADEN'@nl-BE . :other :title 'Wegen'@nl }}"));
    assert_eq!(broker.select(&alert), ["d=<urn:d7>", "d=<urn:new>"]);
    subscriber.expect(&["d=<urn:new>"], &[]);
    broker.update(&format!("{TW} DELETE {{ ?d :title ?t }} WHERE {{ ?d :title ?t FILTER tw:matches(?t, 'road w7') }}"));
    assert_eq!(broker.select(&alert), ["d=<urn:new>"]);
    subscriber.expect(&[], &["d=<urn:d7>"]);

    drop(broker);
    let broker = Broker::on_disk(folder.path(), &[]);
    assert_eq!(broker.select(&alert), ["d=<urn:new>"]);
    assert_eq!(
        broker.get("/subscriptions/alert/results").header("accept", "application/json").expect(200).rows(),
        ["d=<urn:new>"]
    );
}

#[test]
fn rare_words_repeats_and_short_texts_rank_first() {
    let broker = Broker::in_memory(&[]);
    broker.post("/store?default", "text/turtle", titles(100)).expect(201);
    broker.update(&format!(
        "{TW} INSERT DATA {{ :long :title 'A park and a great deal more' . :short :title 'A park here now' .
           :twice :title 'A park, a park' . :both :title 'Park roads here now'@en . :none :title 'Trees' }}"
    ));
    let ranked = |filter: &str| {
        let query = format!(
            "{TW} SELECT ?d {{ ?d :title ?t BIND(tw:score(?t, 'park OR road') AS ?rank) FILTER({filter}) }}
             ORDER BY DESC(?rank) ?d LIMIT 5"
        );
        broker.query_request(&query).header("accept", "text/csv").expect(200).body.replace("\r\nurn:", " ")
    };
    assert_eq!(ranked("?rank > 0 && ?rank < 1"), "d both twice short long d0\r\n");
    assert_eq!(ranked("?rank = 0"), "d none\r\n");
    let best = "SELECT ?d { ?d :title ?t } ORDER BY DESC(tw:score(?t, 'park')) LIMIT 1";
    broker.update(&format!("{TW} INSERT {{ ?d a :Best }} WHERE {{ {best} }}"));
    assert!(broker.ask("ASK { <urn:twice> a <urn:Best> }"));
    broker.put("/subscriptions/best", "application/sparql-query", format!("{TW} {best}")).expect_error(400, "one-off");
}

#[test]
fn words_may_come_from_the_data_where_a_faulty_search_finds_nothing() {
    let broker = Broker::in_memory(&[]);
    let query = format!("{TW} SELECT ?who {{ ?who :follows ?words . ?d :title ?t FILTER tw:matches(?t, ?words) }}");
    let mut subscriber = Subscriber::new(&broker, &query);
    broker.update(&format!(
        "{TW} INSERT DATA {{ :ann :follows 'par*' . :bob :follows '(park', 7 . :d :title 'Park', 7, :park }}"
    ));
    subscriber.expect(&["who=<urn:ann>"], &[]);
    broker.query_request(&search("(park")).expect_error(400, "( without a )");
}

#[test]
fn a_hidden_graph_changes_neither_hits_nor_scores() {
    let site = Site::new(&["--union-default-graph"]);
    let (admin, reader) = (site.log_in("root --scope admin"), site.log_in("reader --read-graph urn:open"));
    let load = |graph: &str, turtle: &str| {
        site.broker.post(&format!("/store?graph={graph}"), "text/turtle", turtle).bearer_auth(&admin).expect(201)
    };
    load("urn:open", &format!("{} <urn:a> <urn:title> 'Secret park' . <urn:b> <urn:title> 'w1 park' .", titles(40)));
    let seen = |token: &str| {
        ["?d :title ?t", "GRAPH ?g { ?d ?p ?t }"].map(|pattern| {
            let words = "'secret OR w1 OR park'";
            let query =
                format!("{TW} SELECT ?d (tw:score(?t, {words}) AS ?r) {{ {pattern} FILTER tw:matches(?t, {words}) }}");
            site.broker.query_request(&query).bearer_auth(token).expect(200).rows()
        })
    };
    let before = seen(&reader);
    assert!(before[0].len() == 3 && before == seen(&admin), "{before:?}");
    load("urn:hidden", &titles(10_000).replace("urn:d", "urn:h").replace("roads", "secrets"));
    assert_eq!(seen(&reader), before);
    assert!(seen(&admin).iter().all(|rows| rows.len() == 10_003 && !rows.contains(&before[0][0])));
}

#[test]
fn a_search_sees_merged_graphs_and_inferred_triples_as_any_pattern_does() {
    let broker = Broker::in_memory(&[]);
    for target in ["default", "graph=urn:a", "graph=urn:b"] {
        broker.post(&format!("/store?{target}"), "text/turtle", titles(50)).send().unwrap().error_for_status().unwrap();
    }
    for (name, into) in [("here", json!(null)), ("there", json!("urn:c"))] {
        let rule = format!("{TW} CONSTRUCT {{ ?d :{name} ?t }} {{ ?d :title ?t FILTER tw:matches(?t, 'w1*') }}");
        broker
            .put(&format!("/rules/{name}"), "application/json", json!({ "rules": [rule], "into": into }).to_string())
            .expect(201);
    }
    for (from, pattern, rows) in [
        ("", "?d ?p ?t", 2),
        ("FROM :a FROM :b", "?d :title ?t", 1),
        ("FROM NAMED :b FROM NAMED :c", "GRAPH ?g { ?d ?p ?t }", 2),
        ("", "GRAPH :c { ?d :there ?t }", 1),
    ] {
        let select =
            |test| broker.select(&format!("{TW} SELECT * {from} {{ {pattern} FILTER(tw:matches(?t, 'w12') {test}) }}"));
        assert_eq!((select(""), select("").len()), (select("= true"), rows), "{from} {pattern}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_search_whose_index_does_not_fit_tests_each_literal_instead() {
    use crate::memory::{CAP, CAPPED};
    let broker = Broker::in_memory(&CAPPED);
    let title = |number: usize| Vec::from_iter((0..60).map(|word| format!("w{number}x{word}"))).join(" ");
    let titles: String =
        (0..10_000).map(|number| format!("<urn:d{number}> <urn:title> '{}' .\n", title(number))).collect();
    broker.post("/store?default", "text/turtle", titles).expect(201);
    for _ in 0..2 {
        assert_eq!(broker.select(&search("w77x5")), ["d=<urn:d77>"]);
    }
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }");
    assert!(broker.peak_memory() < CAP, "{}", broker.peak_memory());
}
