//! An update costs what it changes. The cost is counted in the engine's steps, so no test here depends on a timer.

use triplewire::internals::Value;

use crate::bench::{Bench, Effect};

const SECOND: i64 = 1_000_000;

/// Ten lamps a road and ten roads a district, all in one city, which also links to each lamp.
fn city(lamps: usize) -> Bench {
    let lamp = |n: usize| {
        let (road, district) = (n / 10, n / 100);
        format!(
            ":l{n} a :Lamp ; :road :r{road} ; :in :r{road} ; :dim {n} . :city :has :l{n} .
             :r{road} :in :d{district} . :d{district} :in :city ."
        )
    };
    Bench::new(&(0..lamps).map(lamp).collect::<String>(), 0)
}

const DIM: [&str; 2] = [":l3 :dim 3 .", ":l3 :dim 1000000 ."];
const MOVE: [&str; 2] = [":l3 :in :r0 .", ":l3 :in :r15 ."];

/// A little more is allowed, since a join counts an input's rows up to a cap before it passes that input over.
fn assert_flat(small: &Effect, large: &Effect, what: &str) {
    assert!(small.views_changed > 0 && large.views_changed == small.views_changed, "{what}: {small:?}, {large:?}");
    assert!(large.steps <= small.steps + small.steps / 2 + 40, "{what}: {small:?}, then {large:?}");
}

#[test]
fn no_operator_follows_the_size_of_the_store() {
    for (query, [remove, insert]) in [
        ("SELECT * { ?l a :Lamp ; :road ?r ; :dim ?v }", DIM),
        ("SELECT * { :city :has ?l . ?l :dim ?v }", DIM),
        ("SELECT * { ?c :has ?l . ?c :has :l7 . ?l :dim ?v }", DIM),
        ("SELECT * { ?l :dim ?v BIND(?v * 2 AS ?w) FILTER(?w > 10) }", DIM),
        ("SELECT * { ?l :road ?r BIND(IRI(STR(?l)) AS ?same) ?same :dim ?v }", DIM),
        ("SELECT * { ?l :road ?r . ?m :dim ?v FILTER(?l = ?m) }", DIM),
        ("SELECT DISTINCT ?v { { ?l :dim ?v } UNION { ?l :road ?v } }", DIM),
        ("SELECT * { ?l a :Lamp OPTIONAL { ?l :dim ?v FILTER(?v > 5) } }", DIM),
        ("SELECT * { ?l a :Lamp MINUS { ?l :dim 3 } }", DIM),
        ("SELECT * { ?l a :Lamp FILTER NOT EXISTS { ?l :dim ?v FILTER(?v > 9999) } }", DIM),
        ("SELECT ?l { ?l :road ?r ; :dim ?v FILTER NOT EXISTS { ?m :road ?r ; :dim ?w FILTER(?w > ?v) } }", DIM),
        ("SELECT (AVG(?v) AS ?mean) (MAX(?v) AS ?most) (COUNT(DISTINCT ?v) AS ?n) { ?l :dim ?v }", DIM),
        ("SELECT ?l { { SELECT (MAX(?w) AS ?v) { ?m :dim ?w } } ?l :dim ?v }", DIM),
        ("SELECT * { ?l :dim ?v } ORDER BY DESC(?v) OFFSET 2 LIMIT 3", DIM),
        ("ASK { ?l :dim ?v FILTER(?v > 9999) }", DIM),
        ("CONSTRUCT { ?l :reads [ :value ?v ] } { ?l :dim ?v }", DIM),
        ("DESCRIBE ?l { ?l a :Lamp }", DIM),
        ("SELECT * { ?l :in+ ?place }", MOVE),
        ("SELECT * { ?l :in* :d1 }", MOVE),
        ("SELECT * { ?l a :Lamp ; :in* ?place }", MOVE),
    ] {
        let [small, large] = [200, 2000].map(|lamps| {
            let mut bench = city(lamps);
            bench.subscribe(query);
            bench.commit(remove, insert, 0)
        });
        assert_flat(&small, &large, query);
    }
}

#[test]
fn a_growing_chain_costs_one_link() {
    let [small, large] = [10, 2000].map(|links| {
        let mut bench = Bench::new(&(0..links).map(|n| format!(":n{n} :next :n{} .", n + 1)).collect::<String>(), 0);
        bench.subscribe("SELECT ?n { :n0 :next* ?n }");
        bench.commit("", &format!(":n{links} :next :end ."), 0)
    });
    assert_flat(&small, &large, "a chain");
}

/// `$N` counts the subscriptions.
#[test]
fn no_shape_follows_its_number_of_subscriptions() {
    const NUDGE: [&str; 2] = [":l3 :dim 3 .", ":l3 :dim 3.5 ."];
    for (query, [remove, insert]) in [
        ("SELECT * { ?l :road :r$N ; :dim ?v }", DIM),
        ("SELECT ?v { VALUES ?l { :l$N } ?l :dim ?v }", DIM),
        ("SELECT ?v { ?l :dim ?v FILTER(?l = :l$N) }", DIM),
        ("SELECT * { ?l :road :r$N OPTIONAL { ?l :dim ?v } }", DIM),
        ("SELECT * { ?l :road :r$N FILTER NOT EXISTS { ?l :dim 3 } }", DIM),
        ("SELECT * { ?l :road :r$N MINUS { ?l :dim 3 } }", DIM),
        ("SELECT (SUM(?v) AS ?sum) { ?l :road :r$N ; :dim ?v }", DIM),
        ("SELECT ?v { { SELECT ?l { ?l :road :r$N } ORDER BY ?l LIMIT 5 } ?l :dim ?v }", DIM),
        ("SELECT ?v { ?l :in+ :r$N ; :dim ?v }", DIM),
        ("CONSTRUCT { :r$N :lit ?v } { ?l :road :r$N ; :dim ?v }", DIM),
        ("DESCRIBE :l$N", DIM),
        ("SELECT * { ?l :dim ?v FILTER(?v > $N.25) }", NUDGE),
        ("SELECT ?l { ?l :dim ?v FILTER(?v < $N.25) }", NUDGE),
        ("SELECT * { ?l :dim ?v FILTER(?v < $N.75 && ?v >= $N.25) }", NUDGE),
        ("SELECT ?l { ?l :road :r$N ; :dim ?v FILTER(?v > 3.25) }", NUDGE),
        ("SELECT ?r { ?l :road ?r ; :dim ?v } GROUP BY ?r HAVING(SUM(?v) - 42 <= $N.25)", NUDGE),
    ] {
        let [small, large] = [10, 300].map(|subscriptions| {
            let mut bench = city(40);
            for number in 0..subscriptions {
                bench.subscribe(&query.replace("$N", &number.to_string()));
            }
            assert_eq!(bench.plans(), 1, "{query}");
            bench.commit(remove, insert, 0)
        });
        assert_flat(&small, &large, query);
    }
}

#[test]
fn plans_for_other_roads_are_not_visited() {
    let [small, large] = [5, 200].map(|shapes| {
        let mut bench = city(40);
        for n in 0..shapes {
            bench.subscribe(&format!("SELECT * {{ ?l :road :r{n} ; :dim ?v OPTIONAL {{ ?l :extra{n} ?x }} }}"));
        }
        assert_eq!(bench.plans(), shapes);
        bench.commit(DIM[0], DIM[1], 0)
    });
    assert_eq!((small.views_changed, &small), (1, &large));
}

#[test]
fn a_selective_query_does_not_scan() {
    for query in [
        "SELECT * { ?l :dim ?v ; a :Lamp ; :road :r1 }",
        "SELECT * { ?c :has ?l . ?l :dim 17 . ?c :has ?m . ?m :dim 18 }",
        "SELECT * { ?l :road :r1 ; :in+ :city }",
        "SELECT * { ?l :dim 17 ; :road ?r { SELECT ?r (COUNT(*) AS ?n) { ?m :road ?r } GROUP BY ?r } }",
        "SELECT * { ?l :dim ?v FILTER(?l IN (:l1, :l2)) }",
        "ASK { ?l :dim ?v }",
        "DESCRIBE :l7",
    ] {
        let [small, large] = [200, 2000].map(|lamps| {
            let (rows, steps) = city(lamps).query(query);
            Effect { steps, views_changed: rows.len() }
        });
        assert_flat(&small, &large, query);
    }
}

#[test]
fn plans_that_list_other_lamps_are_not_visited() {
    for query in [
        "SELECT * { VALUES ?l { :l$N :other } ?l :dim ?v }",
        "SELECT * { ?l :dim ?v FILTER(?l IN (:other, :l$N)) }",
        "SELECT * { VALUES (?l ?name) { (:other 1) (:l$N 2) } OPTIONAL { ?l :dim ?v } }",
    ] {
        let [small, large] = [5, 200].map(|shapes| {
            let mut bench = city(40);
            for number in 0..shapes {
                bench.subscribe(&query.replace("$N", &number.to_string()));
            }
            bench.commit(DIM[0], DIM[1], 0)
        });
        assert_eq!((small.views_changed, &small), (1, &large), "{query}");
    }
}

#[test]
fn a_path_from_a_variable_with_one_value_keeps_only_its_pairs() {
    for query in [
        "SELECT * { VALUES ?from { :n95 } ?from :next+ ?n }",
        "SELECT * { BIND(:n95 AS ?from) ?from :next* ?n }",
        "SELECT * { ?n :next+ ?to VALUES ?to { :n5 } }",
        "SELECT * { VALUES ?n { :n96 } ?n :next+ ?n }",
        "SELECT * { VALUES ?from { :absent } ?from :next* ?n }",
    ] {
        let mut bench = Bench::new(&(0..100).map(|n| format!(":n{n} :next :n{} .", n + 1)).collect::<String>(), 0);
        let view = bench.subscribe(query);
        assert!(bench.rows_held() <= 10, "{query} holds {} rows", bench.rows_held());
        bench.commit(":n1 :next :n2 .", ":n98 :next :n94 .", 0);
        assert_eq!(bench.state(&view), &bench.query(query).0, "{query}");
    }
}

#[test]
fn bands_of_any_width_get_their_rows() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut bench, mut views, mut value) = (Bench::new(":l :dim 0 .", 0), Vec::new(), "0".to_owned());
    for round in 0..60 {
        let low = random.i32(-20..20);
        let bounds = [format!("?v >= {low}"), format!("?v <= {}.0", low + random.i32(0..=round / 4))];
        let query = format!(
            "SELECT ?l {{ ?l :dim ?v FILTER({} && {}) }}",
            bounds[round as usize % 2],
            bounds[1 - round as usize % 2]
        );
        views.push((bench.subscribe(&query), query));
        let next = format!("{}{}", random.i32(-20..30), ["", ".5", "e0"][random.usize(..3)]);
        bench.commit(&format!(":l :dim {value} ."), &format!(":l :dim {next} ."), 0);
        value = next;
        for (view, query) in &views {
            assert_eq!(*bench.state(view), bench.query(query).0, "{query} with {value}");
        }
    }
}

const SENSORS: usize = 5;

fn reading(number: usize) -> String {
    let (sensor, at) = (number % SENSORS, Value::instant(number as i64 * SECOND).into_term());
    format!(":o{number} :by :s{sensor} ; :val {} ; :at {at} ; :n {} .", number * 7 % 100, 1_700_000_000_000 + number)
}

/// One reading a second, up to the present. Each sensor has a timeout of its own.
fn history(readings: usize) -> Bench {
    let timeouts = (0..SENSORS).map(|n| format!(":s{n} :timeout 'PT{}S'^^xsd:dayTimeDuration .", 1 + n));
    Bench::new(&timeouts.chain((0..readings).map(reading)).collect::<String>(), readings as i64 * SECOND)
}

/// The latest reading, the one before it, and the like, in the ways that people write them.
const SERIES: &[&str] = &[
    "SELECT ?s ?t (MAX(?x) AS ?before) { { SELECT ?s (MAX(?u) AS ?t) { ?o :by ?s ; :at ?u } GROUP BY ?s }
       ?p :by ?s ; :at ?x FILTER(?x < ?t) } GROUP BY ?s ?t",
    "SELECT ?s ?v { { SELECT ?s (MAX(?x) AS ?before) { ?p :by ?s ; :at ?x FILTER(?t > ?x)
       { SELECT ?s (MAX(?u) AS ?t) { ?o :by ?s ; :at ?u } GROUP BY ?s } } GROUP BY ?s } ?q :by ?s ; :at ?before ; :val ?v }",
    "SELECT ?s (MAX(?x) AS ?before) { ?o :by ?s ; :at ?t FILTER NOT EXISTS { ?q :by ?s ; :at ?u FILTER(?u > ?t) }
       ?p :by ?s ; :at ?x FILTER(?x < ?t) } GROUP BY ?s",
    "SELECT ?o ?v (MAX(?x) AS ?before) { ?o :by ?s ; :at ?t ; :val ?v OPTIONAL { ?p :by ?s ; :at ?x FILTER(?x < ?t) } }
       GROUP BY ?o ?v",
    "SELECT ?o (MIN(?x) AS ?next) { ?o :by ?s ; :n ?t . ?p :by ?s ; :n ?x ; :val ?w FILTER(?t < ?x && ?w >= 0) } GROUP BY ?o",
    "SELECT ?p ?x { { SELECT (MAX(?u) AS ?t) { ?o :by :s0 ; :at ?u } } ?p :by :s0 ; :at ?x FILTER(?x < ?t) }
       ORDER BY DESC(?x) LIMIT 1",
    "SELECT * { ?o :by ?s ; :val ?v ; :at ?t FILTER NOT EXISTS { ?p :by ?s ; :at ?u FILTER(?u > ?t) } }",
    "SELECT * { ?s :timeout ?d OPTIONAL { ?o :by ?s ; :at ?t FILTER NOT EXISTS { ?p :by ?s ; :at ?u FILTER(?u > ?t) } } }",
    "SELECT * { ?o :by :s0 ; :n ?t FILTER(!EXISTS { ?p :by :s0 ; :n ?u FILTER(?t <= ?u) FILTER(?p != ?o) }) }",
    "SELECT * { ?o :at ?t FILTER NOT EXISTS { ?p :at ?u FILTER(?u > ?t || ?u = ?t && STR(?p) > STR(?o)) } }",
    "SELECT * { ?o :by ?s ; :at ?t FILTER NOT EXISTS { ?p :by ?z ; :at ?u FILTER(?z = ?s && ?u > ?t) } }",
    "SELECT * { ?o :by ?s ; :n ?t FILTER NOT EXISTS { ?p :by ?s ; :n ?u FILTER(?u > ?t && ?u < ?t + 3) } }",
    "SELECT ?o ?v { ?o :by ?s ; :at ?t OPTIONAL { ?p :by ?s ; :at ?u FILTER(?u > ?t) } ?o :val ?v FILTER(!BOUND(?p)) }",
    "SELECT ?s { ?s :timeout ?d FILTER NOT EXISTS { ?o :by ?s ; :at ?t FILTER(?t > NOW() - ?d) } }",
    "SELECT ?s { ?s :timeout ?d OPTIONAL { ?o :by ?s ; :at ?t FILTER(NOW() - ?t < ?d) } FILTER(!BOUND(?o)) }",
    "SELECT * { ?o :n ?x . ?p :n ?y FILTER(?x = ?y) }",
    "SELECT * { ?o :by ?s ; :at ?x . ?p :by ?s ; :at ?y FILTER(?x = ?y) }",
    "SELECT * { ?o :n ?x OPTIONAL { ?p :n ?y FILTER(?x + 1 = ?y) } }",
    "SELECT * { ?o :n ?x FILTER NOT EXISTS { ?p :n ?y FILTER(STR(?y - 1) = STR(?x)) } }",
    "SELECT ?s (tw:median(?t) AS ?median) (tw:percentile(?t, 0.95) AS ?high) (tw:stddev(?t) AS ?spread)
       { ?o :by ?s ; :n ?t } GROUP BY ?s",
    "SELECT ?b (AVG(?v) AS ?mean) { ?o :at ?t ; :val ?v } GROUP BY (tw:bucket(?t, 'PT1M'^^xsd:duration) AS ?b)",
];

#[test]
fn with_ten_times_the_history_a_reading_costs_the_same() {
    let filtered = "SELECT * { ?o :n ?t FILTER(?t < 1700000000002) ?o :by ?s . ?p :by ?s }";
    for query in SERIES.iter().chain([&filtered]) {
        let [small, large] = [100, 1000].map(|readings| {
            let (mut bench, now) = (history(readings), readings as i64 * SECOND);
            let view = bench.subscribe(query);
            let added = bench.commit("", &reading(readings), now);
            let purged = bench.commit(&reading(SENSORS), "", now);
            assert_eq!(bench.state(&view), &bench.query(query).0, "{query}");
            (added, purged.steps, bench.rows_held())
        });
        assert_flat(&small.0, &large.0, query);
        assert!(large.1 < 2 * small.1 + 40 && large.2 <= 11 * small.2, "{query}: {small:?}, then {large:?}");
    }
}

#[test]
fn with_ten_times_the_history_a_query_or_a_purge_costs_ten_times_as_much() {
    for query in SERIES {
        let [small, large] = [100, 1000].map(|readings| {
            let mut bench = history(readings);
            let asked = bench.query(query).1;
            bench.subscribe(query);
            [asked, bench.commit(&(0..readings / 2).map(reading).collect::<String>(), "", bench.moment.time).steps]
        });
        assert!((0..2).all(|place| large[place] <= 15 * small[place] + 100), "{query}: {small:?}, then {large:?}");
    }
}

#[test]
fn a_threshold_is_tested_before_a_join_multiplies_the_rows() {
    let query = "SELECT (COUNT(*) AS ?n) { ?o :val ?v FILTER(?v < -1) ?o :by ?s . ?p :by ?s }";
    let [small, large] = [100, 1000].map(|readings| history(readings).steps_to_subscribe(query));
    assert!(large < 2 * small, "{small} steps, then {large}");
}

#[test]
fn one_value_finds_those_near_it_by_a_seek() {
    for query in [
        "SELECT * { :o7 :n ?x . ?p :n ?y FILTER(?y = ?x) }",
        "SELECT * { :o7 :n ?x OPTIONAL { ?p :n ?y FILTER(?x + 1 = ?y) } }",
        "SELECT * { :o7 :n ?x FILTER NOT EXISTS { ?p :n ?y FILTER(?y = ?x - 100) } }",
        "SELECT * { :o0 :at ?t FILTER NOT EXISTS { ?p :at ?u FILTER(?u < ?t) } }",
        "SELECT (MAX(?u) AS ?before) { :o7 :at ?t . ?p :at ?u FILTER(?u < ?t) }",
    ] {
        let [small, large] = [100, 1000].map(|readings| {
            let (rows, steps) = history(readings).query(query);
            Effect { steps, views_changed: rows.len() }
        });
        assert_flat(&small, &large, query);
    }
}

#[test]
fn the_offers_of_a_product_are_not_read_for_each_feature() {
    let query = "SELECT * { { SELECT ?f (AVG(?v) AS ?with) { ?p :has ?f . ?o :of ?p ; :price ?v } GROUP BY ?f }
        { SELECT ?f (AVG(xsd:float(STR(?v))) AS ?without) { { SELECT DISTINCT ?f { ?q :has ?f } }
          ?p a :Product . ?o :of ?p ; :price ?v FILTER NOT EXISTS { ?p :has ?f } } GROUP BY ?f } }";
    let [few, many] = [2, 20].map(|offers| {
        let products = (0..60).map(|n| format!(":p{n} a :Product ; :has :f{n} ."));
        let offers = (0..60 * offers).map(|n| format!(":o{n} :of :p{} ; :price {n} .", n % 60));
        let (rows, steps) = Bench::new(&products.chain(offers).collect::<String>(), 0).query(query);
        assert_eq!(rows.len(), 60);
        steps
    });
    assert!(many < 2 * few, "{few} steps, then {many}");
}
