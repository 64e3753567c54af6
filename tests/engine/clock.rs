//! Views that change as time passes.

use triplewire::internals::{Purpose, Value};

use crate::bench::{Bench, compile};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// 2024-01-28T00:00:00Z, shortly before months of unequal length.
const START: i64 = 19_750 * DAY;

fn stamp(micros: i64) -> String {
    Value::instant(micros).into_term().to_string()
}

/// `$D` stands for a duration.
const WINDOWS: &[&str] = &[
    "SELECT * { ?s :seen ?t FILTER(?t > NOW() - $D) }",
    "SELECT * { ?s :seen ?t FILTER(NOW() - $D <= ?t && ?t <= NOW()) }",
    "SELECT * { ?s :seen ?t FILTER(?t + $D < NOW() || ?s = :s1) }",
    "SELECT * { ?s :seen ?t FILTER(NOW() - ?t >= $D) }",
    "SELECT * { ?s :seen ?t FILTER(?t - NOW() > $D) }",
    "SELECT * { ?s :seen ?t FILTER(?t = NOW()) }",
    "SELECT * { ?s :seen ?t ; :timeout ?d FILTER(?t < NOW() - ?d) }",
    "SELECT ?t { :s1 :seen ?t FILTER(?t > NOW() - $D) }",
    "SELECT ?t { :s2 :seen ?t FILTER(?t > NOW() - $D) }",
    "SELECT ?s (COUNT(*) AS ?n) (MAX(?t) AS ?last) { ?s :seen ?t FILTER(?t > NOW() - $D) } GROUP BY ?s",
    "SELECT (SUM(IF(?t > NOW() - $D, 1, 0)) AS ?n) { ?s :seen ?t }",
    "SELECT ?s { ?s :timeout ?d FILTER NOT EXISTS { ?s :seen ?t FILTER(?t > NOW() - $D) } }",
    "SELECT ?s { ?s :seen ?t } GROUP BY ?s HAVING(MAX(?t) < NOW() - $D)",
    "SELECT * { ?s :timeout ?d OPTIONAL { ?s :seen ?t FILTER(?t > NOW() - $D) } }",
    "SELECT * { ?s :timeout ?d MINUS { ?s :seen ?t FILTER(?t > NOW() - $D) } }",
    "SELECT ?s ?fresh { ?s :seen ?t BIND(?t > NOW() - $D AS ?fresh) }",
    "SELECT ?s ?t { BIND(NOW() AS ?now) ?s :seen ?t FILTER(?t > ?now - $D) }",
    "SELECT ?s { ?s :seen ?t BIND(NOW() - ?t AS ?age) FILTER(?age < $D) }",
    "SELECT ?s { ?s :timeout ?d BIND(NOW() - $D AS ?since) FILTER NOT EXISTS { ?s :seen ?t FILTER(?t > ?since) } }",
    "SELECT ?s ?t { ?s :seen ?t FILTER(?t > NOW() - $D) } ORDER BY ?t LIMIT 2",
    "ASK { ?s :seen ?t FILTER(?t > NOW() - $D) }",
    "SELECT ?s { ?s :timeout ?d FILTER NOT EXISTS { ?s :seen ?t FILTER(?t > NOW() - ?d) } }",
    "SELECT ?s ?up { ?s :timeout ?d BIND(EXISTS { ?s :seen ?t FILTER(NOW() - ?t <= ?d && ?t <= NOW()) } AS ?up) }",
    "SELECT * { ?s :timeout ?d OPTIONAL { ?s :seen ?t FILTER(?t + ?d > NOW()) } }",
    "SELECT ?s { ?s :timeout ?d BIND(NOW() - ?d AS ?since) FILTER NOT EXISTS { ?s :seen ?t FILTER(?t > ?since) } }",
    "SELECT * { ?s :seen ?u FILTER NOT EXISTS { ?s :seen ?t FILTER(?t > ?u && ?t < NOW()) } }",
    "SELECT * { VALUES ?s { :s0 :s1 } OPTIONAL { ?s :timeout ?d FILTER(?s = :s1) }
       FILTER NOT EXISTS { ?other :seen ?t FILTER(?t > NOW() - COALESCE(?d, $D)) } }",
];

/// A one-off evaluation, to which NOW() is a constant, judges the schedule at every instant that matters and between them.
#[test]
fn rows_come_and_go_on_time() {
    for (seed, duration, unit) in [(1, "PT5S", SECOND), (2, "PT2.5S", SECOND / 2), (3, "P1M", 5 * DAY + 7 * SECOND)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let duration = format!("'{duration}'^^xsd:duration");
        let timeouts =
            format!(":s0 :timeout {duration} . :s1 :timeout 'PT3S'^^xsd:dayTimeDuration . :s2 :timeout 'soon' .");
        let mut bench = Bench::new(&timeouts, START);
        let queries: Vec<_> = WINDOWS.iter().map(|query| query.replace("$D", &duration)).collect();
        let views: Vec<_> = queries.iter().map(|query| bench.subscribe(query)).collect();
        let (mut readings, mut by_the_clock_alone) = (Vec::new(), 0);
        for _ in 0..300 {
            let now = bench.moment.time;
            let later = now + random.i64(0..=2) * unit;
            let reading = format!(":s{} :seen {} .", random.u8(0..3), stamp(later + random.i64(-8..8) * unit));
            match random.u8(0..8) {
                0 | 1 => {
                    bench.commit("", &reading, later);
                    readings.push(reading);
                }
                2 if !readings.is_empty() => {
                    _ = bench.commit(&readings.swap_remove(random.usize(..readings.len())), "", later)
                }
                3 => _ = bench.commit("", "", bench.due().map_or(later, |due| due - 1)),
                4 => by_the_clock_alone += bench.commit("", "", later + unit).views_changed,
                _ => by_the_clock_alone += bench.commit("", "", bench.due().unwrap_or(later)).views_changed,
            }
            for (query, view) in queries.iter().zip(&views) {
                assert_eq!(*bench.state(view), bench.query(query).0, "{query} at {}", stamp(bench.moment.time));
            }
        }
        assert!(by_the_clock_alone > 50, "the clock changed only {by_the_clock_alone} views");
    }
}

#[test]
fn a_timestamp_without_a_zone_is_read_in_the_set_one() {
    let mut bench = Bench::new(":s :seen '2024-01-28T03:00:00'^^xsd:dateTime .", START);
    bench.zone = "+02:00".parse().unwrap();
    let view = bench.subscribe("SELECT ?s { ?s :seen ?t FILTER(?t <= NOW()) }");
    assert_eq!((bench.state(&view).len(), bench.due()), (0, Some(START + 3600 * SECOND)));
    bench.commit("", "", START + 3600 * SECOND);
    assert_eq!(bench.state(&view).len(), 1);
}

#[test]
fn a_date_falls_due_at_its_start_in_a_named_zone() {
    let data = ":a :due '2024-01-29'^^xsd:date . :b :due '2024-07'^^xsd:gYearMonth . :c :due '2025'^^xsd:gYear .";
    for condition in ["?due <= NOW()", "NOW() - ?due >= 'PT0S'^^xsd:dayTimeDuration"] {
        let mut bench = Bench::new(data, START);
        bench.zone = "Europe/Rome".parse().unwrap();
        let view = bench.subscribe(&format!("SELECT ?s {{ ?s :due ?due FILTER({condition}) }}"));
        for (overdue, (days, hours_east)) in [(1, 1), (155, 2), (339, 1)].into_iter().enumerate() {
            let start = START + days * DAY - hours_east * 3600 * SECOND;
            bench.commit("", "", start - 1);
            assert_eq!((bench.state(&view).len(), bench.due()), (overdue, Some(start)));
            bench.commit("", "", start);
            assert_eq!(bench.state(&view).len(), overdue + 1);
        }
    }
}

#[test]
fn an_expiry_costs_the_same_in_a_long_history_and_leaves_nothing_behind() {
    let expire_one = |readings: i64| {
        let data: String = (0..readings).map(|n| format!(":r{n} :seen {} .", stamp(START + n * SECOND))).collect();
        let mut bench = Bench::new(&data, START);
        bench.subscribe("SELECT ?s { ?s :seen ?t FILTER(?t > NOW() - 'PT5S'^^xsd:dayTimeDuration) }");
        let effect = bench.commit("", "", START + 5 * SECOND + 1);
        bench.commit("", "", START + DAY);
        assert_eq!((bench.rows_held(), bench.due()), (0, None));
        effect
    };
    assert_eq!(expire_one(10).views_changed, 1);
    assert_eq!(expire_one(10), expire_one(2000));
}

#[test]
fn what_cannot_be_scheduled_is_polled_with_a_reason() {
    for (query, reason) in [
        ("SELECT (NOW() AS ?now) {}", "other than by comparing"),
        ("SELECT * { ?s :seen ?t BIND(NOW() - ?t AS ?age) }", "other than by comparing"),
        ("SELECT ?s { ?s :hour ?h FILTER(?h = HOURS(NOW())) }", "other than by comparing"),
        ("SELECT ?s { BIND(NOW() AS ?now) ?s :seen ?now }", "other than by comparing"),
        ("SELECT (MAX(NOW() - ?t) AS ?age) { ?s :seen ?t }", "other than by comparing"),
        (
            "SELECT ?s { ?s :timeout ?d FILTER EXISTS { ?s :in ?r FILTER EXISTS { ?r :seen ?t FILTER(?t > NOW() - ?d) } } }",
            "a value from outside",
        ),
        ("SELECT * { SERVICE <urn:elsewhere> { ?s ?p ?o } }", "SERVICE"),
    ] {
        let because = compile(query, Purpose::View).polled_because;
        assert!(because.is_some_and(|because| because.contains(reason)), "{query}: {because:?}");
    }
}
