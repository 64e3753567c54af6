//! `tw:bucket`, `tw:median`, `tw:percentile` and `tw:stddev`.

use triplewire::internals::Purpose;

use crate::bench::{Bench, try_compile};

fn assert_same(bench: &Bench, query: &str, expected: &str) {
    let [found, expected] = [query.to_owned(), format!("SELECT ?x {{ VALUES ?x {{ {expected} }} }}")];
    assert_eq!(bench.query(&found).0, bench.query(&expected).0, "{query}");
}

#[test]
fn aggregates_give_the_documented_values() {
    let bench = Bench::new("", 0);
    for (aggregate, values, expected) in [
        ("tw:median(?v)", "3 1 02", "2"),
        ("tw:median(?v)", "4 1 2 3", "2.5"),
        ("tw:median(?v)", "1 2e0", "'1.5'^^xsd:double"),
        ("tw:median(?v * 2)", "1 1 1 5 6", "2"),
        ("tw:median(DISTINCT ?v)", "1 1 1 5 6", "5"),
        ("tw:median(?v)", "", "UNDEF"),
        ("tw:median(?v)", "1 2 'three'", "UNDEF"),
        ("tw:median(?v)", "1 2 UNDEF", "UNDEF"),
        ("tw:median(?v)", "1 2 'NaN'^^xsd:double", "'NaN'^^xsd:double"),
        ("tw:percentile(?v, 0.95)", "10 20 30 40 50", "'48'^^xsd:decimal"),
        ("tw:percentile(DISTINCT ?v, 25e-2)", "10 10 20 30 40 50", "20"),
        ("tw:percentile(?v, 0) + tw:percentile(?v, 1)", "10 20 50", "60"),
        ("tw:stddev(?v)", "2 4 6", "'2'^^xsd:double"),
        ("tw:stddev(DISTINCT ?v)", "2 4 4 6.0", "'2'^^xsd:double"),
        ("tw:stddev(?v)", "1000000000000002 1000000000000004 1000000000000006", "'2'^^xsd:double"),
        ("tw:stddev(?v)", "0.1 0.1 0.1", "'0'^^xsd:double"),
        ("tw:stddev(?v)", "7", "UNDEF"),
        ("tw:stddev(?v)", "7 :eight", "UNDEF"),
    ] {
        assert_same(&bench, &format!("SELECT ({aggregate} AS ?x) {{ VALUES ?v {{ {values} }} }}"), expected);
    }
}

#[test]
fn aggregates_stand_wherever_the_standard_ones_do() {
    let bench = Bench::new(":a :v 1, 2, 30 . :b :v 4, 5, 6 .", 0);
    for clauses in [
        "HAVING(tw:median(?v) > 3)",
        "HAVING(!(tw:stddev(?v) > 3) && !!tw:median(DISTINCT ?v))",
        "HAVING tw:percentile(?v - 1, 0)",
        "ORDER BY DESC(tw:median(?v)) LIMIT 1",
        "ORDER BY tw:percentile ( DISTINCT ?v , 0.9 ) ?x LIMIT 1",
        "ORDER BY <https://w3id.org/triplewire#stddev>(?v) LIMIT 1",
        "ORDER BY graphs:stddev(?v) LIMIT 1",
    ] {
        let select = format!("SELECT ?x {{ ?x :v ?v }} GROUP BY ?x {clauses}");
        for query in [select.clone(), format!("SELECT ?x {{ {{ {select} }} }}")] {
            assert_same(&bench, &format!("PREFIX graphs: <https://w3id.org/triplewire#> {query}"), ":b");
        }
    }
}

#[test]
fn a_call_that_cannot_work_is_refused_with_its_cause() {
    for (query, cause) in [
        ("SELECT (tw:percentile(?v) AS ?x) {}", "a constant from 0 to 1"),
        ("SELECT (tw:percentile(?v, 95) AS ?x) {}", "a constant from 0 to 1"),
        ("SELECT (tw:percentile(?v, ?p) AS ?x) {}", "a constant from 0 to 1"),
        ("SELECT (tw:median() AS ?x) {}", "one argument"),
        ("SELECT (tw:stddev(?v, 1) AS ?x) {}", "one argument"),
        ("SELECT (SAMPLE(tw:median(?v)) AS ?x) {}", "cannot hold another"),
        ("SELECT (tw:median(MAX(?v)) AS ?x) {}", "cannot hold another"),
        ("SELECT ?s (tw:median(?v) AS ?x) { ?s :v ?v }", "not in GROUP BY"),
        ("ASK { FILTER tw:median(?v) }", "belongs after SELECT"),
        ("SELECT (tw:bucket(?t, 'PT15M') AS ?x) {}", "a positive duration"),
        ("SELECT (tw:bucket(?t, 'PT0S'^^xsd:duration) AS ?x) {}", "a positive duration"),
        ("SELECT (tw:bucket(?t, 'P1M1D'^^xsd:duration) AS ?x) {}", "a positive duration"),
        ("SELECT (tw:bucket(?t) AS ?x) {}", "2 argument"),
    ] {
        let error = try_compile(query, Purpose::Once).err().map(|error| error.to_string());
        assert!(error.as_ref().is_some_and(|error| error.contains(cause)), "{query}: {error:?}");
    }
}

#[test]
fn a_bucket_starts_on_the_clocks_of_the_zone() {
    let mut bench = Bench::new("", 0);
    for (zone, time, length, start) in [
        ("UTC", "2024-05-06T10:44:59.9Z", "PT15M", "2024-05-06T10:30:00Z"),
        ("UTC", "2024-05-06T12:45:00+02:00", "PT15M", "2024-05-06T10:45:00Z"),
        ("UTC", "1969-12-31T23:59:59Z", "PT1H", "1969-12-31T23:00:00Z"),
        ("UTC", "2024-05-06T10:00:00.3Z", "PT0.25S", "2024-05-06T10:00:00.25Z"),
        ("UTC", "2024-05-06T10:00:00Z", "P3M", "2024-04-01T00:00:00Z"),
        ("+05:30", "2024-05-06T10:10:00", "PT1H", "2024-05-06T04:30:00Z"),
        ("Europe/Rome", "2024-05-06T23:30:00Z", "P1D", "2024-05-06T22:00:00Z"),
        ("Europe/Rome", "2024-03-31T20:00:00Z", "P1D", "2024-03-30T23:00:00Z"),
        ("Europe/Rome", "2024-10-27T20:00:00Z", "P1D", "2024-10-26T22:00:00Z"),
        ("Europe/Rome", "2024-10-27T00:30:00Z", "PT1H", "2024-10-27T00:00:00Z"),
        ("Europe/Rome", "2024-10-27T01:30:00Z", "PT1H", "2024-10-27T01:00:00Z"),
        ("Europe/Rome", "2024-07-01T00:00:00Z", "P1Y", "2023-12-31T23:00:00Z"),
    ] {
        bench.zone = zone.parse().unwrap();
        let query = format!("SELECT (tw:bucket('{time}'^^xsd:dateTime, '{length}'^^xsd:duration) AS ?x) {{}}");
        assert_same(&bench, &query, &format!("'{start}'^^xsd:dateTime"));
    }
    let query = "SELECT (tw:bucket(?t, 'PT1H'^^xsd:duration) AS ?x) { VALUES ?t { 5 'PT2H'^^xsd:duration } }";
    assert_same(&bench, query, "UNDEF UNDEF");
}
