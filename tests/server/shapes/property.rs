//! Random shapes under random commits, with rules and without, judged from scratch after each.
//!
//! `TRIPLEWIRE_SEED` is the first seed and `TRIPLEWIRE_CASES` the number of cases.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use reqwest::Method;
use tempfile::TempDir;
use triplewire::broker::{Caller, Config};

use super::generate::{self, Shape, Triple};
use super::{Embedded, PREFIXES, define, fetch, judge, parse, results, show, update};
use crate::harness::{Broker, Expect};

const MEMBERS: [&str; 5] = ["focusNode", "value", "resultSeverity", "sourceShape", "sourceConstraintComponent"];

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

fn data<'a>(triples: impl IntoIterator<Item = &'a Triple>) -> String {
    triples.into_iter().map(|triple| triple.join(" ") + " . ").collect()
}

const RULES: [&str; 3] = [
    "CONSTRUCT { ?o :r ?s } { ?s :p ?o FILTER(isIRI(?o)) }",
    "CONSTRUCT { ?s :q ?o } { ?s :q ?m . ?m :q ?o }",
    "CONSTRUCT { ?s a :A } { ?s :r ?o FILTER NOT EXISTS { ?s :p ?any } }",
];

fn rules(rules: &[&str]) -> String {
    serde_json::json!({ "rules": rules.iter().map(|rule| [PREFIXES, rule].concat()).collect::<Vec<_>>() }).to_string()
}

/// The triples, and what [`RULES`] infer from them.
fn closure(stated: &BTreeSet<Triple>) -> BTreeSet<Triple> {
    let (mut all, mut known) = (stated.clone(), 0);
    while std::mem::replace(&mut known, all.len()) < all.len() {
        for [subject, predicate, object] in all.clone() {
            let from = |node: &str, predicate: &str| -> Vec<String> {
                all.iter().filter(|it| it[0] == node && it[1] == predicate).map(|it| it[2].clone()).collect()
            };
            let inferred = match predicate.as_str() {
                ":p" if object.starts_with(':') => vec![[object, ":r".into(), subject]],
                ":q" => from(&object, ":q").into_iter().map(|far| [subject.clone(), ":q".into(), far]).collect(),
                ":r" if from(&subject, ":p").is_empty() => vec![[subject, generate::TYPE.into(), ":A".into()]],
                _ => Vec::new(),
            };
            all.extend(inferred);
        }
    }
    all
}

/// Queries are answered by a broker that has no shapes, with the bound terms written into their text.
fn expected(plain: &Embedded, shapes: &[Shape], triples: &BTreeSet<Triple>) -> Vec<String> {
    let (caller, known) = (Caller::trusted(), RefCell::new(HashMap::new()));
    let load = format!("{PREFIXES} CLEAR ALL ; INSERT DATA {{ {} }}", data(triples));
    plain.runtime.block_on(plain.handle.update(&caller, load.as_str().into())).unwrap();
    let run = |text: &str| {
        let query =
            plain.runtime.block_on(plain.handle.query(&caller, [PREFIXES, text].concat().as_str().into())).unwrap();
        let mut rows = Vec::new();
        let mut receive = |row: &[Option<triplewire::rdf::Term>]| {
            rows.push(row[0].as_ref().map(|term| show(&Default::default(), term.spelling().as_oxigraph(), false)));
            Ok(std::time::Duration::ZERO)
        };
        query.run(Default::default(), &mut receive).unwrap();
        rows
    };
    judge::report(shapes, triples, &|text| {
        known.borrow_mut().entry(text.to_owned()).or_insert_with(|| run(text)).clone()
    })
}

/// The violations that `after` has more often than `before`.
fn added(before: &[String], after: &[String]) -> Vec<String> {
    let mut left = before.to_vec();
    let mut is_new =
        |line: &&String| left.iter().position(|it| it == *line).map(|place| left.swap_remove(place)).is_none();
    after.iter().filter(|line| line.contains("Violation") && is_new(line)).cloned().collect()
}

#[derive(Default, Debug)]
struct Tally {
    commits: usize,
    changed_reports: usize,
    refused: usize,
    accepted_beside_violations: usize,
    kills: usize,
}

#[test]
fn reports_and_refusals_are_those_of_a_validation_from_scratch() {
    let (folder, plain, mut tally) = (TempDir::new().unwrap(), Embedded::start(Config::default()), Tally::default());
    let mut broker = Broker::on_disk(folder.path(), &[]);
    let first = setting("TRIPLEWIRE_SEED", 0);
    for seed in first..first + setting("TRIPLEWIRE_CASES", 90) {
        let random = &mut Rng::with_seed(seed);
        let (with_queries, refuses) = (seed % 2 == 0, seed % 3 == 0);
        let with_rules = seed % 5 < 2;
        let seen = |stated: &BTreeSet<Triple>| if with_rules { closure(stated) } else { stated.clone() };
        let shapes = generate::shapes(random, with_queries);
        let (turtle, mut triples) =
            (generate::turtle(&shapes), BTreeSet::from_iter((0..10).map(|_| generate::triple(random))));
        if !with_queries && random.u8(..3) == 0 {
            triples.extend(generate::hub(random));
        }
        update(&broker, &format!("CLEAR ALL ; INSERT DATA {{ {} }}", data(&triples))).expect(200);
        if with_rules {
            broker.put("/rules/r", "application/json", rules(&RULES)).expect(201);
        }
        define(&broker, if refuses { "s" } else { "s?mode=report" }, &turtle).expect(201);
        let mut before = expected(&plain, &shapes, &seen(&triples));
        for _ in 0..20 {
            let deleted: Vec<_> = (0..random.u8(..3)).filter_map(|_| random.choice(&triples).cloned()).collect();
            let inserted: Vec<_> = (0..random.u8(..3)).map(|_| generate::triple(random)).collect();
            let next = triples.iter().filter(|it| !deleted.contains(it)).chain(&inserted).cloned().collect();
            let text = format!("DELETE DATA {{ {} }} ; INSERT DATA {{ {} }}", data(&deleted), data(&inserted));
            let context = format!("seed {seed}\n{turtle}\n{}\n{text}", data(&triples));
            let (after, reply) = (expected(&plain, &shapes, &seen(&next)), update(&broker, &text).send().unwrap());
            let new = added(&before, &after);
            assert_eq!(reply.status(), if refuses && !new.is_empty() { 422 } else { 200 }, "{context}\n{new:#?}");
            if reply.status() == 422 {
                let report = reply.json::<serde_json::Value>().unwrap()["report"].to_string();
                let shown = results(&parse(&report, super::json_ld(), "urn:base"), &MEMBERS);
                assert!(shown.len() == new.len().min(20) && added(&new, &shown).is_empty(), "{context}\n{shown:#?}");
                tally.refused += 1;
            } else {
                tally.changed_reports += usize::from(after != before);
                tally.accepted_beside_violations += usize::from(refuses && !added(&[], &after).is_empty());
                (triples, before) = (next, after);
            }
            if random.u8(..150) == 0 {
                drop(broker);
                (broker, tally.kills) = (Broker::on_disk(folder.path(), &[]), tally.kills + 1);
            }
            assert_eq!(results(&fetch(broker.get("/shapes/s/report")), &MEMBERS), before, "{context}");
            tally.commits += 1;
        }
        assert_eq!(broker.select("SELECT * { ?s ?p ?o }").len(), seen(&triples).len());
        broker.request(Method::DELETE, "/shapes/s").expect(204);
        broker.request(Method::DELETE, "/rules/r").expect(if with_rules { 204 } else { 404 });
    }
    let shares =
        [(tally.changed_reports, 5), (tally.refused, 20), (tally.accepted_beside_violations, 20), (tally.kills, 500)];
    assert!(tally.commits < 1000 || shares.iter().all(|(count, share)| count * share >= tally.commits), "{tally:?}");
}

/// With turns this short, nearly every update is made in the background, and has to catch up with the others.
#[test]
fn updates_that_race_commit_no_violation_together() {
    let broker = Embedded::start(Config { inline_steps: 24, ..Config::default() });
    let shapes = ":One sh:targetSubjectsOf :p ; sh:property [ sh:path :p ; sh:maxCount 1 ; sh:class :A ] .
        :Mild sh:targetClass :A ; sh:property [ sh:path [ sh:inversePath :p ] ; sh:minCount 1 ; sh:severity sh:Warning ] .";
    for path in ["live", "fresh?mode=none"] {
        broker.define(path, &[PREFIXES, shapes].concat()).expect(201);
    }
    let alias = rules(&["CONSTRUCT { ?s :p ?o } { ?s :q ?o }"]);
    broker.client.put(format!("{}/rules/r", broker.url)).body(alias).expect(201);
    let race = |seed| {
        let (mut random, caller, mut outcomes) = (Rng::with_seed(seed), Caller::trusted(), [0; 2]);
        for round in 0..150 {
            let triple = match (random.u8(..2), random.u8(..2)) {
                (node, class) if random.bool() => format!(":s{node} {} :o{class}", [":p", ":q"][random.usize(..2)]),
                (node, _) => format!(":o{node} a :A"),
            };
            let verb = if random.bool() { "INSERT" } else { "DELETE" };
            let text = format!("{PREFIXES} {verb} DATA {{ {triple} }} ; INSERT {{ :t{seed} :n {round} }} WHERE {{}}");
            match broker.runtime.block_on(broker.handle.update(&caller, text.as_str().into())) {
                Ok(_) => outcomes[0] += 1,
                Err(triplewire::Error::InvalidData(_)) => outcomes[1] += 1,
                Err(error) => assert!(matches!(error, triplewire::Error::Busy(_)), "{error}"),
            }
            assert_eq!(added(&[], &results(&broker.report("fresh"), &MEMBERS)), [""; 0]);
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || race(seed))));
    assert_eq!(results(&broker.report("live"), &MEMBERS), results(&broker.report("fresh"), &MEMBERS));
}
