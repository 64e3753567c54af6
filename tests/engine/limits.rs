//! What a budget must stop.

use std::time::Duration;

use triplewire::Zone;
use triplewire::internals::{Budget, Circuit, Moment, Purpose, Snapshot, Work};

use crate::bench::{Bench, compile, quads};

#[test]
fn each_copy_of_a_row_counts_against_a_views_memory() {
    let copies = "{ SELECT ?p { ?s ?p ?o } LIMIT 9999 }";
    let view = compile(&format!("SELECT * {{ {copies} {copies} }}"), Purpose::View);
    let budget = || Budget::new(Work::View, Duration::MAX, 4 << 20);
    let outcomes = [100, 1000].map(|triples| {
        let old = Moment { snapshot: Snapshot::default(), ..Moment::default() };
        let (mut circuit, mut new) = (Circuit::new(view.plan.clone(), Zone::default()), old.clone());
        circuit.add(&view.arguments, &old, &budget()).unwrap();
        let turtle: String = (0..triples).map(|n| format!(":s :p {n} .")).collect();
        let delta = new.snapshot.edit(Vec::new(), quads(&turtle));
        circuit.push([&old, &new], delta.changes(), &budget()).map(|changes| changes[0].1.0[0].1)
    });
    let [few, many] = outcomes;
    assert_eq!(few.unwrap(), 10_000);
    assert!(triplewire::Error::from(many.unwrap_err()).to_string().contains("--max-view-memory"));
}

fn numbered(count: usize, item: &str) -> String {
    (0..count).map(|number| item.replace('#', &number.to_string())).collect()
}

#[test]
fn describing_many_iris_costs_about_as_much_as_values_of_them() {
    let iris = numbered(5000, ":r# ");
    let turtle = numbered(5000, ":r# :p 0 . :other# :p 1 . ") + ":r7 :p [ :q 1 ] .";
    let costs = [format!("DESCRIBE {iris}"), format!("DESCRIBE ?r {{ VALUES ?r {{ {iris} }} }}")].map(|query| {
        let mut bench = Bench::new(&turtle, 0);
        let (view, (triples, steps)) = (bench.subscribe(&query), bench.query(&query));
        assert_eq!((triples.len(), bench.state(&view)), (5002, &triples));
        let effect = bench.commit("", ":r4999 :p 3 .", 0);
        assert_eq!(bench.state(&view).len(), 5003);
        [steps, effect.steps, bench.rows_held() as u64]
    });
    assert!(costs[0].iter().zip(costs[1]).all(|(&listed, values)| listed <= 3 * values), "{costs:?}");
}

#[test]
fn a_long_list_after_describe_means_what_a_short_one_does() {
    let bench = Bench::new(":a :p 1 . :b :p 2 . :c :p 3 . :x :q 1 . :y :q 2 . :z :q 2 .", 0);
    for (query, triples) in [
        ("DESCRIBE<urn:a>@<urn:b>", 2),
        ("DESCRIBE :a @ :b LIMIT 0", 0),
        ("DESCRIBE :a @ :b { ?s :absent ?o }", 0),
        ("DESCRIBE ?s :a @ $s :b ?t { ?s :q 1 OPTIONAL { ?t :p 3 } }", 4),
        ("DESCRIBE :a @ :b ?s WHERE { ?s :q ?o } ORDER BY DESC(?o) ?s LIMIT 1", 3),
        ("DESCRIBE :a @ :b ?s { ?s :q ?o } GROUP BY ?s HAVING(SUM(?o) = 2)", 4),
        ("DESCRIBE :a @ ?s :b VALUES ?s { :c }", 3),
    ] {
        let [short, long] = [0, 40].map(|more| bench.query(&query.replace('@', &numbered(more, " :unused# "))).0);
        assert_eq!((long.len(), &long), (triples, &short), "{query}");
    }
}

#[test]
fn what_a_scan_passes_over_and_the_digits_of_a_number_are_charged() {
    let triples = (0..9000).map(|n| format!(":a :p {n} ; :p{n} 1 . ")).collect::<String>();
    let bench = Bench::new(&format!("{triples} :b :long {} .", "7".repeat(100_000)), 0);
    for query in [
        "SELECT * { GRAPH ?g { ?s :p ?o } }",
        "SELECT * { ?s ?p ?o FILTER(?o < -5) }",
        "SELECT * { ?s :long ?o FILTER(?o IN (1, 2, 3, 4)) }",
    ] {
        let (rows, steps) = bench.query(query);
        assert!(rows.is_empty() && steps > 1000, "{query}: {steps} steps");
    }
}
