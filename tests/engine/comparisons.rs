//! Joins by value and as-of joins, judged by the same queries with conditions that the compiler cannot see into.

use fastrand::Rng;
use triplewire::internals::Purpose;

use crate::bench::{Bench, compile};

/// Values that are equal or next to each other only after promotion, and kinds that compare with only some of their own.
const VALUES: &[&[&str]] = &[
    &["1", "2", "3", "4", "5", "6", "7", "8", "9"],
    &[
        "1",
        "01",
        "1.0",
        "1e0",
        "'1'^^xsd:float",
        "2",
        "2.5",
        "0",
        "-0e0",
        "'NaN'^^xsd:double",
        "'INF'^^xsd:float",
        "true",
    ],
    &["0.1", "0.1e0", "'0.1'^^xsd:float", "0.10000000149", "0.100000001490116119384765625e0", "0.09999999999", "0.2"],
    &["16777216", "16777217", "16777218", "16777215", "'16777216'^^xsd:float", "16777217e0", "'16777218'^^xsd:float"],
    &[
        "9007199254740992",
        "9007199254740993",
        "9007199254740992e0",
        "9007199254740994",
        "'9007199254740992'^^xsd:float",
    ],
    &[
        "'2024-01-01T00:00:00Z'^^xsd:dateTime",
        "'2024-01-01T01:00:00+01:00'^^xsd:dateTime",
        "'2024-01-01T02:00:00'^^xsd:dateTime",
        "'2024-01-01T00:00:00.0000001Z'^^xsd:dateTime",
        "'2024-01-01Z'^^xsd:date",
        "'2024'^^xsd:gYear",
        "'00:00:00Z'^^xsd:time",
        "'2023-12-31T23:00:00Z'^^xsd:dateTime",
    ],
    &[
        "'P1M'^^xsd:duration",
        "'P30D'^^xsd:duration",
        "'PT720H'^^xsd:dayTimeDuration",
        "'P32D'^^xsd:duration",
        "'P29D'^^xsd:duration",
    ],
    &[
        "'a'",
        "'b'",
        "'a'@en",
        "'b'@de",
        "'c'@en",
        "'a long common start 1'",
        "'a long common start 2'",
        ":s1",
        "'x'^^:type",
        "'a'@en--rtl",
    ],
    &[
        "<<( :a :p 1 )>>",
        "<<( :a :p 1.0 )>>",
        "<<( :b :p 1 )>>",
        "<<( :a :p <<( :a :p 1e0 )>> )>>",
        "<<( :a :p <<( :a :p 01 )>> )>>",
        "1",
    ],
];

/// `$C` stands for a condition.
const QUERIES: &[&str] = &[
    "SELECT * { ?o :at ?t . ?p :at ?u FILTER($C) }",
    "SELECT * { ?o :by ?s ; :at ?t . ?p :by ?s ; :at ?u FILTER($C) }",
    "SELECT * { ?o :by ?s OPTIONAL { ?o :at ?t } OPTIONAL { ?p :at ?u FILTER($C) } }",
    "SELECT * { ?o :by ?s ; :at ?t FILTER NOT EXISTS { ?p :by ?s ; :at ?u FILTER($C) } }",
    "SELECT * { ?o :by :s0 ; :at ?t FILTER NOT EXISTS { ?p :by :s0 ; :at ?u FILTER($C) } }",
    "SELECT * { ?o :by :s1 ; :at ?t FILTER NOT EXISTS { ?p :by :s1 ; :at ?u FILTER($C) } }",
    "SELECT * { ?o :by :s0 ; :at ?t FILTER NOT EXISTS { ?p :by :s1 ; :at ?u FILTER($C) } }",
    "SELECT * { ?o :at ?t BIND(EXISTS { ?p :at ?u FILTER($C) } AS ?found) }",
    "SELECT * { ?o :by ?s ; :at ?t OPTIONAL { ?p :by ?s ; :at ?u FILTER($C) } FILTER(!BOUND(?u)) }",
    "SELECT ?o (MAX(?u) AS ?x) { ?o :by ?s ; :at ?t . ?p :by ?s ; :at ?u FILTER($C) } GROUP BY ?o",
    "SELECT ?o ?t (MIN(?u) AS ?x) { ?o :by ?s ; :at ?t OPTIONAL { ?p :by ?s ; :at ?u FILTER($C) } } GROUP BY ?o ?t",
    "SELECT ?o ?p { ?o :by :s0 ; :at ?t . ?p :by :s1 ; :at ?u FILTER($C) } ORDER BY DESC(?u) LIMIT 1",
];

const CONDITIONS: &[&str] = &[
    "?u = ?t",
    "?u = ?t + 0",
    "sameTerm(?t, ?u) && ?o != ?p",
    "?u < ?t",
    "?t < ?u",
    "?u <= ?t && ?o != ?p",
    "?u >= ?t && !sameTerm(?o, ?p)",
    "?u > ?t && ?u <= ?t + 2",
    "?u < ?t && ?u != ?t - 1",
    "?u > ?t || ?u = ?t && STR(?p) > STR(?o)",
    "STR(?u) > STR(?t)",
    "?u < ?t && DATATYPE(?u) = DATATYPE(?t)",
];

#[test]
fn seeking_by_value_changes_no_result() {
    for (seed, values) in (0..).zip(VALUES) {
        let random = &mut Rng::with_seed(seed);
        let mut bench = Bench::new("", 0);
        bench.zone = "+02:00".parse().unwrap();
        let pairs = QUERIES.iter().flat_map(|query| CONDITIONS.iter().map(move |condition| (query, condition)));
        // Each kind of value meets half of the pairs.
        let views: Vec<_> = pairs
            .filter(|_| random.bool())
            .map(|(query, condition)| {
                let [quick, plain] = [condition.to_string(), format!("IF({condition}, true, false)")]
                    .map(|condition| query.replace("$C", &condition));
                ([bench.subscribe(&quick), bench.subscribe(&plain)], quick)
            })
            .collect();
        let mut stored = Vec::<String>::new();
        for round in 0..16 {
            let removals = random.usize(..=stored.len().min(if round < 6 { 0 } else { 6 }));
            let removed: String = (0..removals).map(|_| stored.swap_remove(random.usize(..stored.len()))).collect();
            let mut added = Vec::new();
            for reading in (0..random.usize(..4)).map(|n| round * 2 + n) {
                added.push(format!(":o{reading} :by :s{} .", random.u8(..2)));
                added.push(format!(":o{reading} :at {} .", random.choice(*values).unwrap()));
            }
            bench.commit(&removed, &added.concat(), 0);
            stored.extend(added);
            for ([quick, plain], query) in &views {
                assert_eq!(bench.state(quick), bench.state(plain), "{query} in round {round} of {seed}");
                if round % 8 == 7 {
                    assert_eq!(&bench.query(query).0, bench.state(plain), "{query} as a query, in {seed}");
                }
            }
        }
    }
}

#[test]
fn each_graph_has_its_own_nearest_value() {
    let bench = Bench::new(":g1 { :a :at 1, 2 } :g2 { :b :at 3, 4 }", 0);
    let before = "{ VALUES ?t { 5 } ?p :at ?u FILTER(?u < ?t) }";
    for select in [format!("?t (MAX(?u) AS ?m) {before} GROUP BY ?t"), format!("?u {before} ORDER BY DESC(?u) LIMIT 1")]
    {
        assert_eq!(bench.query(&format!("SELECT * {{ GRAPH ?g {{ SELECT {select} }} }}")).0.len(), 2, "{select}");
    }
}

#[test]
fn values_of_one_thing_are_compared_without_a_table() {
    for query in [
        "SELECT * { ?o :min ?x ; :max ?y FILTER(?x = ?y) }",
        "SELECT * { ?o :price ?x ; :product/:listPrice ?y FILTER(?x = ?y) }",
        "SELECT * { ?o :owner ?x OPTIONAL { ?p :name ?n FILTER(?p = ?x) } }",
        "SELECT * { ?o :code ?x FILTER EXISTS { ?p :ref ?y FILTER(sameTerm(?x, ?y)) } }",
    ] {
        let plan = compile(query, Purpose::View).plan.explain();
        assert!(!plan.contains("keep"), "{query}\n{plan}");
    }
}

#[test]
fn aggregating_a_factor_first_changes_no_result() {
    let query = "SELECT ?f (SUM(?v) AS ?sum) (AVG(?v * 2) AS ?mean) (COUNT(*) AS ?n) (MIN(?v) AS ?least)
        { $P ?o :of ?p ; :price ?v . { SELECT DISTINCT ?f { ?q :has ?f } } FILTER NOT EXISTS { ?p :has ?f } $Q } GROUP BY ?f";
    let [quick, plain] = [["", ""], ["{", "} BIND(1 AS ?one)"]].map(|[p, q]| query.replace("$P", p).replace("$Q", q));
    let groups = [&quick, &plain].map(|query| compile(query, Purpose::View).plan.explain().matches("group").count());
    assert_eq!(groups, [2, 1]);
    for (seed, values) in (0..).zip([VALUES[0], VALUES[1], VALUES[2], &["1e100", "-1e100", "1e-100", "0.1e0", "3"]]) {
        let (random, mut bench, mut stored) = (&mut Rng::with_seed(seed), Bench::new("", 0), Vec::<String>::new());
        let views = [&quick, &plain].map(|query| bench.subscribe(query));
        for offer in 0..40 {
            let removed = (offer % 3 == 2).then(|| stored.swap_remove(random.usize(..stored.len())));
            let (product, price) = (random.u8(..4), random.choice(values).unwrap());
            stored.push(match random.u8(..4) {
                0 => format!(":p{product} :has :f{} .", random.u8(..4)),
                _ => format!(":o{offer} :of :p{product} ; :price {price} ."),
            });
            bench.commit(&removed.unwrap_or_default(), &stored[stored.len() - 1], 0);
            assert_eq!(bench.state(&views[0]), bench.state(&views[1]), "{seed}, {offer}");
            assert_eq!(&bench.query(&quick).0, bench.state(&views[1]), "{seed}, {offer}");
        }
    }
}
