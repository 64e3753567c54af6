//! Patterns inside triple terms cost what they touch, and changes reach only the plans that they can affect.

use crate::bench::Bench;

/// Each lamp's level is annotated. Ten lamps are on a road.
fn city(lamps: usize) -> Bench {
    let lamp = |n: usize| {
        let road = n / 10;
        format!(
            ":l{n} :road :r{road} ; :dim {n} ~ :m{n} {{| :by :meter{n} |}} .
             :m{n} :says <<( :l{n} :claims <<( :l{n} :near :r{road} )>> )>> ."
        )
    };
    Bench::new(&(0..lamps).map(lamp).collect::<String>(), 0)
}

const DIM: [&str; 2] = [":l3 :dim 3 ~ :m3 .", ":l3 :dim 1000000 ~ :m3 ."];
const MOVE: [&str; 2] = [":l3 :road :r0 .", ":l3 :road :r15 ."];
const METER: [&str; 2] = [":m3 :by :meter3 .", ":m3 :by :other ."];

#[test]
fn no_pattern_follows_the_size_of_the_store() {
    for (query, [remove, insert]) in [
        ("SELECT * { ?l :dim ?v {| :by ?m |} }", DIM),
        ("SELECT * { ?l :dim ?v {| :by ?m |} }", METER),
        ("SELECT * { ?l :road ?r . << ?l :dim ?v >> :by ?m }", MOVE),
        ("SELECT * { ?l :road ?r . << ?l ?p ?v >> :by ?m }", MOVE),
        ("SELECT * { ?l :road ?r OPTIONAL { << ?l :dim ?v >> :by ?m } }", MOVE),
        ("SELECT * { ?l :road ?r OPTIONAL { << ?l :dim ?v >> :by ?m } }", DIM),
        ("SELECT * { ?l :road ?r FILTER NOT EXISTS { << ?l :dim 3 >> :by [] } }", DIM),
        ("SELECT * { ?l :road ?r . ?m :says <<( ?who :claims <<( ?other :near ?r )>> )>> }", MOVE),
        ("SELECT * { ?l :road ?r . ?m ?p <<( ?l :claims ?what )>> }", MOVE),
        ("CONSTRUCT { ?l :level ?v {| :from ?m |} } { << ?l :dim ?v >> :by ?m }", DIM),
    ] {
        let [small, large] = [200, 2000].map(|lamps| {
            let mut bench = city(lamps);
            let view = bench.subscribe(query);
            let effect = bench.commit(remove, insert, 0);
            if !query.starts_with("CONSTRUCT") {
                assert_eq!(*bench.state(&view), bench.query(query).0, "{query}");
            }
            effect
        });
        assert_eq!((small.views_changed, large.views_changed), (1, 1), "{query}");
        assert!(large.steps <= small.steps * 3 / 2 + 40, "{query}: {small:?}, then {large:?}");
    }
}

#[test]
fn a_query_for_one_component_is_a_probe() {
    for pattern in [":l7 :dim ?v", ":l7 ?p ?v", "?l :dim 7", "?l ?p 7", ":l7 ?p 7", ":l7 :dim 7"] {
        let (rows, steps) = city(2000).query(&format!("SELECT ?m {{ << {pattern} >> :by ?m }}"));
        assert!(rows.len() == 1 && steps < 60, "{pattern}: {rows:?} in {steps} steps");
    }
}

#[test]
fn earlier_values_that_are_still_held_elsewhere_cost_nothing() {
    let mut bench = city(200);
    bench.subscribe("SELECT * { ?l :road ?r . << ?l :dim ?v >> :by ?m }");
    let reading = |n: usize| format!(":l3 :dim {n} ~ :m3 .");
    let _held: Vec<_> =
        (3..500).map(|n| (crate::bench::quads(&reading(n)), bench.commit(&reading(n), &reading(n + 1), 0))).collect();
    assert!(bench.commit(MOVE[0], MOVE[1], 0).steps < 60);
}

/// `$N` counts the subscriptions. Those that differ in a predicate share no plan.
#[test]
fn no_pattern_follows_its_number_of_subscriptions() {
    const OWN_PREDICATE: [&str; 2] = ["", ":l3 :p3 1 {| :by :meter3 |} ."];
    for (query, [remove, insert], is_shared) in [
        ("SELECT * { << :l$N :dim ?v >> :by ?m }", DIM, true),
        ("SELECT * { << :l$N :dim ?v >> :by ?m }", METER, true),
        ("SELECT * { :l$N :dim ?v {| :by ?m |} }", DIM, true),
        ("SELECT * { << ?l :p$N ?v >> :by ?m }", OWN_PREDICATE, false),
        ("SELECT * { << :l$N :dim ?v >> :by ?m OPTIONAL { ?m :p$N ?x } }", DIM, false),
        ("SELECT * { << :l$N :dim ?v >> :by ?m OPTIONAL { ?m :p$N ?x } }", METER, false),
    ] {
        let [few, many] = [10, 200].map(|views| {
            let mut bench = city(200);
            (0..views).for_each(|n| drop(bench.subscribe(&query.replace("$N", &n.to_string()))));
            assert_eq!(bench.plans(), if is_shared { 1 } else { views }, "{query}");
            bench.commit(remove, insert, 0)
        });
        assert_eq!((few.views_changed, many.views_changed), (1, 1), "{query}");
        assert!(many.steps <= few.steps + 10, "{query}: {few:?}, then {many:?}");
    }
}
