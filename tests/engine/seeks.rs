//! Seeks and batches, judged by the same queries written so that neither applies.

use fastrand::Rng;

use crate::bench::Bench;

/// A few hundred values around each other, in every class of ids, with spellings that tie.
fn value(random: &mut Rng) -> String {
    let (number, fraction) = (random.i32(-20..20), random.choice(["0", "1", "10", "5", "100000001"]).unwrap());
    let time = format!("2024-03-31T0{}:{}0:00", random.u8(..5), random.u8(..6));
    match random.u8(..16) {
        0 | 1 => number.to_string(),
        2 => format!("{number}.{fraction}"),
        3 => format!("{number}.{fraction}e0"),
        4 => format!("'{number}.{fraction}'^^xsd:float"),
        5 => format!("'{number:03}'^^xsd:int"),
        6 => format!("{number}.{fraction}E-1"),
        7 => format!("{}", 9_007_199_254_740_990 + i64::from(number)),
        8 | 9 => format!("'{time}'^^xsd:dateTime"),
        10 => format!("'{time}.{fraction}Z'^^xsd:dateTime"),
        11 => format!("'{time}{}'^^xsd:dateTime", random.choice(["Z", "+01:00", "-00:00", "+02:07"]).unwrap()),
        12 => format!("'2024-03-3{}{}'^^xsd:date", random.u8(..2), random.choice(["", "Z"]).unwrap()),
        13 => random.choice(["'NaN'^^xsd:double", "'INF'^^xsd:float", "'x'^^xsd:integer", "true"]).unwrap().into(),
        _ => random.choice([":s1", "'text'", "'PT1H'^^xsd:duration", "'2024'^^xsd:gYear"]).unwrap().into(),
    }
}

fn readings(random: &mut Rng, numbers: std::ops::Range<usize>, only: &[String]) -> Vec<String> {
    let reading = |n| {
        // The first sensor is a node with many edges.
        let sensor = if random.bool() { 0 } else { random.usize(..40) };
        format!(":o{n} :by :s{sensor} ; :val {} . :s{sensor} :in :r{} .", random.choice(only).unwrap(), sensor % 5)
    };
    numbers.map(reading).collect()
}

#[test]
fn seeks_and_batches_change_no_result() {
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let mut values: Vec<_> = (0..600).map(|_| value(random)).collect();
        values.retain(|value| seed % 3 == 0 || (seed % 3 == 1) == value.contains("dateTime"));
        // A run with removed quads, and changes in the memtable.
        let stored = readings(random, 0..if seed < 3 { 400 } else { 9000 }, &values);
        let mut bench = Bench::new(&stored.concat(), 0);
        bench.zone = ["Europe/Rome", "-03:00"][seed as usize % 2].parse().unwrap();
        bench.commit(&stored[..40].concat(), &readings(random, 9000..9050, &values).concat(), 0);
        for _ in 0..if seed < 3 { 12 } else { 3 } {
            let [low, high] = [(); 2].map(|()| random.choice(&values).unwrap());
            let [first, second] = [(); 2].map(|()| random.choice(["<", "<=", ">", ">=", "="]).unwrap());
            let (direction, limit) = (random.choice(["ASC", "DESC"]).unwrap(), random.usize(1..40));
            let pattern = random
                .choice([
                    "?o $val ?v",
                    "?o $val ?v ; $by ?s . ?s $in :r1",
                    "?o $val ?v ; $by ?s . ?s $in ?r OPTIONAL { ?s $in ?also FILTER(?also = :r2) }",
                    "?s $in ?r . ?o $by ?s ; $val ?v . VALUES ?r { :r0 :r3 } FILTER(?o != :o77)",
                ])
                .unwrap();
            for query in [
                format!("SELECT * {{ {pattern} FILTER($v {first} {low}) }}"),
                format!("SELECT (COUNT(*) AS ?n) {{ {pattern} FILTER({low} {first} $v && $v {second} {high}) }}"),
                format!("SELECT ?o ?v {{ {pattern} }} ORDER BY {direction}($v) DESC(?o) OFFSET 2 LIMIT {limit}"),
                format!("SELECT ?o ?v {{ {pattern} FILTER($v {first} {low}) }} ORDER BY {direction}($v) ?o LIMIT 3"),
                format!("SELECT ?s (COUNT(*) AS ?n) (MAX(?w) AS ?m) {{ {pattern} BIND(STR(?v) AS ?w) }} GROUP BY ?s"),
                format!("SELECT (MIN($v) AS ?least) (MAX($v) AS ?most) {{ {pattern} }}"),
                format!("SELECT ?o {{ :o50 $val ?mine . {pattern} FILTER($v {first} ?mine) }}"),
            ] {
                let quick = query.replace("$v ", "?v ").replace("$v)", "?v)").replace('$', ":");
                let plain = ["val", "by", "in"].iter().fold(query.clone(), |text, name| {
                    text.replace(&format!("${name}"), &format!("(:{name}|:nothing)"))
                });
                assert!(
                    bench.query(&quick).0 == bench.query(&plain.replace("$v", "COALESCE(?v)")).0,
                    "{seed}: {quick}"
                );
            }
        }
    }
}

#[test]
fn views_of_the_first_rows_stay_exact_and_small_as_those_come_and_go() {
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let mut values: Vec<_> = (0..200).map(|_| value(random)).collect();
        values.retain(|value| seed % 3 == 0 || (seed % 3 == 1) == value.contains("dateTime"));
        // The last ones have just numbers, which need no row kept but the first.
        if seed == 5 {
            values = (0..5000).map(|number| number.to_string()).collect();
        }
        let mut stored = readings(random, 0..300, &values);
        let mut bench = Bench::new(&stored.concat(), 0);
        bench.zone = ["Europe/Rome", "-03:00"][seed as usize % 2].parse().unwrap();
        let queries = [
            "SELECT ?o ?v { ?o :val ?v } ORDER BY DESC(?v) OFFSET 1 LIMIT 3",
            "SELECT ?o ?s { ?o :by ?s ; :val ?v FILTER(?s != :s1) } ORDER BY ?v DESC(?s) LIMIT 2",
            "SELECT (MIN(?v) AS ?least) (MAX(?v) AS ?most) { ?o :by :s0 ; :val ?v }",
            "SELECT (COUNT(*) AS ?n) { ?o :val ?v }",
        ];
        let views = queries.map(|query| bench.subscribe(query));
        for round in 1..=12 {
            random.shuffle(&mut stored);
            let gone: String = stored.drain(..stored.len() * if round % 4 == 3 { 19 } else { 1 } / 20).collect();
            let new = readings(random, round * 1000..round * 1000 + if round % 4 == 3 { 0 } else { 500 }, &values);
            bench.commit(&gone, &new.concat(), 0);
            stored.extend(new);
            for (query, view) in queries.iter().zip(&views) {
                assert_eq!(
                    *bench.state(view),
                    bench.query(&query.replace(":val", "(:val|:nothing)")).0,
                    "{seed}: {query}"
                );
            }
            assert!(seed != 5 || bench.rows_held() < 1500, "{} rows for {}", bench.rows_held(), stored.len());
        }
    }
}

#[test]
fn a_decimal_that_is_too_small_for_a_float_equals_its_zero() {
    let query = format!("SELECT * {{ ?s :val ?v FILTER(?v >= 0.{}1) }}", "0".repeat(50));
    assert_eq!(Bench::new(":z :val '0'^^xsd:float .", 0).query(&query).0.len(), 1);
}

#[test]
fn with_ten_times_the_history_a_seek_costs_the_same() {
    let [small, large] = [3000, 30_000].map(|readings| {
        let reading = |n: usize| {
            let (day, hour, minute) = (1 + n / 1440, n / 60 % 24, n % 60);
            format!(
                ":o{n} :by :s{} ; :val {n}.5 ; :at '2024-01-{day:02}T{hour:02}:{minute:02}:00Z'^^xsd:dateTime .",
                n % 10
            )
        };
        // The clock is at the start of 2024-02-01.
        Bench::new(&(0..readings).map(reading).collect::<String>(), 1_706_745_600_000_000)
    });
    for query in [
        "SELECT * { ?o :by ?s ; :at ?t FILTER(?t < '2024-01-01T02:00:00Z'^^xsd:dateTime) }",
        "SELECT (COUNT(*) AS ?n) { ?o :val ?v FILTER(?v > 100 && 200 >= ?v) }",
        "SELECT (MIN(?t) AS ?first) (MAX(?t) AS ?last) { ?o :at ?t }",
        "SELECT ?v { ?o :by :s3 ; :val ?v ; :at ?t } ORDER BY DESC(?t) LIMIT 5",
        "SELECT (COUNT(*) AS ?n) { ?o :at ?t }",
        "SELECT ?p (COUNT(*) AS ?n) { ?s ?p ?o } GROUP BY ?p",
    ] {
        assert!(large.steps_to_subscribe(query) < 4000, "{query}");
        let [(few, small), (many, large)] = [&small, &large].map(|bench| bench.query(query));
        assert!(!few.is_empty() && few.len() == many.len(), "{query}");
        // A join counts the rows of a large input up to a cap.
        assert!(large < small * 3 / 2 + 2100, "{query}: {small} steps, then {large}");
    }
    let window = "SELECT * { ?o :at ?t FILTER(?t > NOW() - 'PT15M'^^xsd:dayTimeDuration) }";
    assert!(large.steps_to_subscribe(window) < 100);
}

#[test]
fn a_query_for_sensors_without_a_recent_reading_does_not_walk_their_history() {
    let [small, large] = [4000, 40_000].map(|readings| {
        let reading = |n: usize| format!(":o{n} :by :s{} ; :age {} . :s{} a :Sensor .", n % 200, readings - n, n % 200);
        let bench = Bench::new(&(0..readings).map(reading).collect::<String>(), 0);
        bench.query("SELECT ?s { ?s a :Sensor FILTER NOT EXISTS { ?o :by ?s ; :age ?age FILTER(?age <= 150) } }")
    });
    assert!(small.0.len() == 50 && large.0 == small.0);
    assert!(large.1 < 5000, "{} steps, then {}", small.1, large.1);
}
