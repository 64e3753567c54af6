//! Word search: an index finds what a test of each row does, at a cost that follows the hits.

use fastrand::Rng;
use triplewire::internals::Purpose;

use crate::bench::{Bench, try_compile};

const WORDS: [&str; 8] = ["lamp", "Lamps", "road", "róads", "red", "park", "parking", "tree"];

/// Each has words of its own, `wN` and `xN`, and a few of those that many have.
fn document(number: usize) -> String {
    let mut random = Rng::with_seed(number as u64);
    let words: Vec<_> = (0..random.usize(1..5)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
    let (words, tag) = (words.join(" "), ["", "@en", "@nl"][number % 3]);
    let title =
        format!(":d{number} :title '{words} w{number}'{tag} ; :note '{words}', {number} ; :in :c{} .", number % 7);
    if number % 5 == 4 { format!("GRAPH :g{} {{ {title} }}", number % 2) } else { title }
}

fn documents(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(document).collect()
}

#[test]
fn runs_and_the_memtable_give_what_a_test_of_each_row_does() {
    let mut bench = Bench::new(&documents(0..2500), 0);
    let view = bench.subscribe("SELECT * { ?d :title ?t FILTER tw:matches(?t, 'lamp -red') }");
    // A second run, additions to the memtable that get an index, and then changes that this index does not know.
    for (removed, added) in [(0..0, 2500..5000), (100..200, 5000..5400), (5000..5100, 5400..5450), (0..0, 100..150)] {
        bench.commit(&documents(removed), &documents(added), 0);
        for (pattern, search) in [
            ("?d :title ?t", "lamp -red"),
            ("?d :title ?t ; :in :c3", "\"red lamp\" OR w51*"),
            ("?d :title ?t ; :in ?c ; :note ?n", "red \"lamp park\" OR trees"),
            ("?d ?p ?t", "NOT \"park road\" tree"),
            ("?d :title|:note ?t", "roads park*"),
            ("GRAPH ?g { ?d :note ?t }", "-lamps"),
            ("GRAPH :g1 { ?d :title ?t } OPTIONAL { ?e :note ?t }", "w109 OR w5009 OR w5409"),
        ] {
            let (found, _) = bench.query(&format!("SELECT * {{ {pattern} FILTER tw:matches(?t, '{search}') }}"));
            let (tested, _) =
                bench.query(&format!("SELECT * {{ {pattern} FILTER(tw:matches(?t, '{search}') = true) }}"));
            assert!(found == tested && !found.is_empty(), "{pattern}, {search}: {} of {}", found.len(), tested.len());
            assert!(search != "lamp -red" || *bench.state(&view) == found);
        }
    }
}

#[test]
fn a_search_costs_its_hits() {
    let [small, large] = [2500, 10_000].map(|count| Bench::new(&documents(0..count), 0));
    for query in [
        "SELECT * { ?d :title ?t FILTER tw:matches(?t, 'w70 OR w71') }",
        "SELECT * { ?d :in ?c ; :title ?t OPTIONAL { ?d :note ?n } FILTER(STRLEN(?t) > 1 && tw:matches(?t, 'w70')) }",
        "SELECT * { { ?d :title ?t FILTER(STRLEN(?t) > 1) } FILTER tw:matches(?t, 'w70') }",
        "SELECT * { ?d ?p ?t FILTER tw:matches(?t, 'w70') BIND(tw:score(?t, 'w70 OR w71') AS ?rank) } ORDER BY ?rank",
    ] {
        let [(few, few_steps), (many, many_steps)] = [&small, &large].map(|bench| bench.query(query));
        assert!(!few.is_empty() && few == many, "{query}");
        assert!(many_steps < few_steps + 50 && many_steps < 500, "{query}: {few_steps}, then {many_steps}");
    }
}

#[test]
fn an_index_gives_the_scores_that_reading_each_text_does() {
    // Only the first has a run.
    let [mut indexed, mut read] = [Bench::new(&documents(0..2500), 0), Bench::new("", 0)];
    (0..5).for_each(|part| _ = read.commit("", &documents(part * 500..(part + 1) * 500), 0));
    for bench in [&mut indexed, &mut read] {
        bench.commit(&documents(0..20), &documents(2500..2520), 0);
    }
    let words = "'\"red lamp\" OR park* OR w1* -tree'";
    let query =
        format!("SELECT * {{ ?d :title ?t FILTER tw:matches(?t, {words}) BIND(tw:score(?t, {words}) AS ?rank) }}");
    let (scored, _) = indexed.query(&query);
    assert!(scored.len() > 1000 && scored == read.query(&query).0);
}

#[test]
fn searches_of_the_memtable_come_to_use_an_index() {
    let bench = Bench::new(&documents(0..1500), 0);
    let steps = [(); 2].map(|()| bench.query("SELECT * { ?d :title ?t FILTER tw:matches(?t, 'w70') }").1);
    assert!(steps[1] * 4 < steps[0], "{steps:?}");
}

/// `$N` counts the alerts.
#[test]
fn keyword_alerts_share_a_plan_and_an_update_tries_only_its_own() {
    for query in [
        "SELECT * { ?d :title ?t FILTER tw:matches(?t, 'k$N') }",
        "SELECT * { ?d :title ?t FILTER tw:matches(?t, 'council AND k$N -draft') }",
        "SELECT * { ?d :title ?t FILTER tw:matches(?t, '\"k$N meeting\" OR other$N') }",
        "SELECT * { ?d :title ?t FILTER tw:matches(?t, 'k$Nm*') }",
        "SELECT * { ?d :title ?t ; :in :c1 FILTER tw:matches(STR(?t), 'k$N') }",
        "SELECT (COUNT(*) AS ?n) { ?d :title ?t ; :in ?c FILTER tw:matches(?t, 'k$N') }",
        "SELECT * { ?d :title ?t OPTIONAL { ?d :body ?b } FILTER(tw:matches(?t, 'k$N') || tw:matches(?b, 'k$N')) }",
    ] {
        let [few, many] = [10, 300].map(|alerts| {
            let mut bench = Bench::new(&documents(0..50), 0);
            (0..alerts).for_each(|alert| _ = bench.subscribe(&query.replace("$N", &alert.to_string())));
            assert_eq!(bench.plans(), 1, "{query}");
            bench.commit("", ":new :title 'A council'@en ; :in :c1 .", 0);
            bench.commit("", ":new :title 'The council: K7 meetings, k7minutes'@en .", 0)
        });
        assert!(few.views_changed == 1 && many.views_changed == 1, "{query}: {few:?}, {many:?}");
        assert!(many.steps <= few.steps + 10, "{query}: {few:?}, then {many:?}");
    }
}

#[test]
fn a_call_that_can_never_work_is_refused() {
    for (call, purpose, cause) in [
        ("tw:matches(?t)", Purpose::Once, "takes a text and the words"),
        ("tw:matches(?t, 5)", Purpose::Once, "not a string"),
        ("tw:matches(5, ?t)", Purpose::Once, "must be a string"),
        ("tw:matches(?t, 'a OR')", Purpose::View, "a word is missing"),
        ("tw:score(?t, '')", Purpose::Once, "no word"),
        ("tw:score(?t, 'a')", Purpose::View, "one-off queries"),
    ] {
        let refusal = try_compile(&format!("ASK {{ ?d :title ?t FILTER {call} }}"), purpose).err().unwrap();
        assert!(refusal.to_string().contains(cause), "{call}: {refusal}");
    }
}
