use std::time::Duration;

use oxigraph::io::RdfFormat;
use oxigraph::model::Dataset;
use oxigraph::model::dataset::CanonicalizationAlgorithm;

use super::*;
use crate::budget::Work;
use crate::rdf::parse_document;

fn parse(text: &str) -> Vec<Quad> {
    let text = format!("PREFIX : <urn:x:> {text}");
    parse_document(text.as_bytes(), RdfFormat::TriG, None, Term::default_graph(), true).unwrap()
}

fn budget() -> Budget {
    Budget::new(Work::Update, Duration::MAX, usize::MAX)
}

/// How many quads go and come, and the steps that it took for each quad.
fn difference(old: Vec<Quad>, mut new: Vec<Quad>) -> ((usize, usize), u64) {
    let (old, budget): (HashSet<Quad>, _) = (old.into_iter().collect(), budget());
    let nodes = blank_nodes(&new).collect::<HashSet<_>>().len();
    relabel(&mut new, &Vec::from_iter(old.clone()), &Snapshot::default(), &budget).unwrap();
    assert_eq!(blank_nodes(&new).collect::<HashSet<_>>().len(), nodes, "two nodes got one name");
    let new: HashSet<Quad> = new.into_iter().collect();
    ((old.difference(&new).count(), new.difference(&old).count()), budget.spent() / new.len() as u64)
}

#[track_caller]
fn assert_differs(old: &str, new: &str, expected: (usize, usize)) {
    let (found, steps) = difference(parse(old), parse(new));
    assert_eq!(found, expected, "{old:.200} to {new:.200}");
    assert!(steps < 200, "{steps} steps a quad");
}

fn each(count: usize, item: impl FnMut(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(" ")
}

fn tree(depth: u32, number: usize, leaf: &dyn Fn(usize) -> usize) -> String {
    match depth {
        0 => format!("[ :v {} ]", leaf(number)),
        _ => format!("[ :child {}, {} ]", tree(depth - 1, number * 2, leaf), tree(depth - 1, number * 2 + 1, leaf)),
    }
}

fn ring(name: &str, length: usize, value: impl Fn(usize) -> usize) -> String {
    each(length, |n| format!("_:{name}{n} :next _:{name}{} ; :v {} .", (n + 1) % length, value(n)))
}

#[test]
fn one_changed_value_is_one_removal_and_one_addition() {
    type Shape = fn(&dyn Fn(usize) -> usize) -> String;
    let shapes: [Shape; 8] = [
        |value| format!(":s :p ({}) .", each(500, |n| value(n).to_string())),
        |value| format!(":s :p ({}) .", each(500, |n| format!("[ :v {} ]", value(n)))),
        |value| format!("{} .", tree(9, 0, value)),
        |value| ring("r", 500, value),
        |value| each(500, |n| format!(":s :p [ :q [ :v {} ] ] .", value(n))),
        |value| each(500, |n| format!("[ :unit :C ; :q [ :v {} ] ] .", value(n))),
        |value| each(500, |n| format!("_:hub :p [ :v {} ; :of _:hub ] .", value(n))),
        |value| each(500, |n| format!("_:g{n} {{ [] :p [ :v {} ] }}", value(n))),
    ];
    for shape in shapes {
        for kinds in [1, 3, 10_000] {
            let usual = |n| fastrand::Rng::with_seed(n as u64).usize(..kinds);
            let old = shape(&usual);
            assert_differs(&old, &old, (0, 0));
            for (place, value) in [(0, usual(0) + 1), (200, usual(200) ^ 1), (499, 77_777)] {
                assert_differs(&old, &shape(&|n| if n == place { value } else { usual(n) }), (1, 1));
            }
        }
    }
}

#[test]
fn a_list_takes_insertions_and_deletions_without_shifting() {
    let mut random = fastrand::Rng::with_seed(1);
    for (kinds, form) in [(4, "#"), (1_000_000, "#"), (1_000_000, "[ :v # ]")] {
        let list =
            |items: &[usize]| format!(":s :p ({}) .", each(items.len(), |n| form.replace('#', &items[n].to_string())));
        let old: Vec<_> = (0..1000).map(|_| random.usize(..kinds)).collect();
        let (mut new, cell) = (old.clone(), if form == "#" { 2 } else { 3 });
        new.insert(0, 9);
        assert_differs(&list(&old), &list(&new), (1, cell + 1));
        new.insert(900, 8);
        new.insert(400, 7);
        assert_differs(&list(&old), &list(&new), (3, 3 * (cell + 1)));
        assert_differs(&list(&new), &list(&old), (3 * (cell + 1), 3));
    }
}

#[test]
fn nodes_keep_their_place_when_many_values_change() {
    let sensors = |shift| each(500, |n| format!(":s{n} :reads [ :unit :C ; :result [ :v {} ] ] .", n + shift));
    assert_differs(&sensors(0), &sensors(1), (500, 500));
    let grid = |shift| each(900, |n| format!("[ :row {} ; :column {} ; :v {} ] .", n / 30, n % 30, n + shift));
    assert_differs(&grid(0), &grid(1000), (900, 900));
}

#[test]
fn copies_come_and_go_one_by_one() {
    let copies = |count| each(count, |_| ":s :p [ :q [ :v 1 ] ] .".into());
    assert_differs(&copies(100), &copies(102), (0, 6));
    assert_differs(&copies(100), &copies(99), (3, 0));
    let rings = |lengths: [usize; 3]| each(3, |n| ring(&format!("r{n}x"), lengths[n], |_| 0));
    assert_differs(&rings([3, 6, 3]), &rings([6, 3, 3]), (0, 0));
    assert_differs("_:a :p 1 .", "_:a :p 1, 1 .", (0, 0));
}

#[test]
fn random_graphs_keep_their_meaning_and_match_themselves() {
    let canonical = |quads: &[Quad]| {
        let mut dataset: Dataset = quads
            .iter()
            .filter_map(|quad| Some(Quad::to_oxigraph(&quad.terms().map(Term::spelling))?.into_owned()))
            .collect();
        dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
        dataset
    };
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = random.usize(2..12);
        let mut statement = || match (random.usize(..nodes), random.usize(..nodes), random.u8(..8)) {
            (a, b, 0) => format!(":s{} :p _:n{a} .", b % 2),
            (a, b, 1) => format!("_:n{a} :v {} .", b % 2),
            (a, b, kind) => format!("_:n{a} :p{} _:n{b} .", kind % 2),
        };
        let mut statements: Vec<_> = (0..nodes * 2).map(|_| statement()).collect();
        let (old, extra) = (parse(&statements.join(" ")), statement());
        random.shuffle(&mut statements);
        assert_eq!(difference(old.clone(), parse(&statements.join(" "))).0, (0, 0), "seed {seed}");

        statements[0] = extra;
        let mut new = parse(&statements.join(" "));
        let meaning = canonical(&new);
        relabel(&mut new, &old, &Snapshot::default(), &budget()).unwrap();
        assert_eq!(canonical(&new), meaning, "seed {seed}");
    }
}

#[test]
fn a_node_that_another_graph_uses_is_not_taken() {
    // The amount of other data decides how the other graphs are searched.
    for others in [0, 100] {
        for outside in [":other { _:shared :q 1 }", ":other { :s :q _:shared }", "_:shared { :s :q 1 }"] {
            let filler = each(others, |n| format!(":filler {{ :s :p {n} }}"));
            let stored = parse(&format!("_:shared :v 1 . _:own :v 2 . {outside} {filler}"));
            let mut snapshot = Snapshot::default();
            snapshot.edit(Vec::new(), stored.clone());
            let mut new = parse("[] :v 1 . [] :v 2 .");
            relabel(&mut new, &stored[..2], &snapshot, &budget()).unwrap();
            assert_ne!(new[0], stored[0]);
            assert_eq!(new[1], stored[1]);
        }
    }
}

/// Run with `--release --ignored --nocapture`.
#[test]
#[ignore = "prints timings"]
fn time_grows_with_the_size_of_the_document() {
    let [first, rest, owner] = ["urn:first", "urn:rest", "urn:owner"].map(Term::iri);
    type Parent = fn(usize) -> usize;
    let shapes: [(&str, Parent); 3] = [("list", |n| n - 1), ("tree", |n| n / 2), ("identical pairs", |n| n & !1)];
    for (name, parent) in shapes {
        for quads in [100_000, 1_000_000] {
            let document = |changed: usize| {
                let nodes: Vec<_> = (0..quads / 2).map(|_| Term::fresh_blank()).collect();
                let statements = nodes.iter().enumerate().flat_map(|(n, node)| {
                    let subject = if n == 0 || parent(n) == n { &owner } else { &nodes[parent(n)] };
                    [[subject, &rest, node], [node, &first, if n == changed { &rest } else { &owner }]]
                });
                statements.map(|[s, p, o]| Quad::from([s, p, o, Term::default_graph()])).collect::<Vec<_>>()
            };
            let old = document(usize::MAX);
            for (changed, expected) in [(usize::MAX, 0), (quads / 3, 1)] {
                let (mut new, started) = (document(changed), std::time::Instant::now());
                relabel(&mut new, &old, &Snapshot::default(), &budget()).unwrap();
                println!("{name}, {quads} quads, {expected} changed: {:.2?}", started.elapsed());
                let stored: HashSet<_> = old.iter().collect();
                assert_eq!(new.iter().filter(|quad| !stored.contains(quad)).count(), expected);
            }
        }
    }
}

#[test]
fn a_change_anywhere_in_a_short_list_of_few_values_is_minimal() {
    for (seed, form) in (0..400).zip(["#", "[ :v # ]"].into_iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut items: Vec<_> = (0..random.usize(1..40)).map(|_| random.u8(..3)).collect();
        let list =
            |items: &[u8]| format!(":s :p ({}) .", each(items.len(), |n| form.replace('#', &items[n].to_string())));
        let (old, place) = (list(&items), random.usize(..items.len()));
        items[place] = (items[place] + 1) % 3;
        assert_differs(&old, &list(&items), (1, 1));
    }
}
