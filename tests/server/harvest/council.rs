//! A council's site, harvested through shapes, and followed by a second broker.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::site::{Answer, Site, answer, html, redirect};
use super::{crawl, harvested, source};
use crate::harness::{Broker, Expect, eventually, shared};
use crate::mirrors::brokers::content;
use crate::mirrors::{LOOPBACK, follow};
use crate::shapes;
use crate::sources::{count, define, run};

const PREFIXES: &str = "besluit: http://data.vlaanderen.be/ns/besluit# eli: http://data.europa.eu/eli/ontology#";
const DECISIONS: usize = 12;

/// Without a `reason` it violates the profile as a whole, and with a `date` that is none, in that one value.
fn decision(number: usize, reason: Option<&str>, date: &str) -> Answer {
    let reason = reason.map(|text| format!("<p property=besluit:motivering>{text}</p>")).unwrap_or_default();
    html(format!(
        "<!DOCTYPE html><html lang=nl><nav><a href='/'>Besluiten</a></nav>
        <div prefix='{PREFIXES}' typeof=besluit:Besluit resource=http://data.example/besluiten/{number}>
          <h1 property=eli:title>Reglement {number}</h1> <time property=eli:date_publication>{date}</time>
          <link property=eli:realizes resource=http://data.example/rechtsgronden/{number}>
          <link property=prov:wasGeneratedBy resource=http://data.example/behandelingen/{number}> {reason}
          <section property=eli:has_part typeof=besluit:Artikel>Artikel <b property=eli:number>1</b></section>
        </div>"
    ))
}

fn sound(number: usize, reason: &str) -> Answer {
    decision(number, Some(reason), "2027-01-04")
}

fn index(numbers: impl Iterator<Item = usize>) -> Answer {
    html(numbers.map(|number| format!("<li><a href=/besluit/{number}>{number}</a>")).collect::<String>())
}

fn filtered(site: &Site, more: Value) -> Value {
    let mut definition = source(site, more);
    definition["shapes"] = "profile".into();
    definition
}

fn harvester(site: &Site, profile: &[u8]) -> Broker {
    let broker = Broker::in_memory(&LOOPBACK);
    broker.put("/shapes/profile?mode=none", "text/turtle", profile).expect(201);
    define(&broker, "web", &filtered(site, json!({ "uuid": true }))).expect(201);
    broker
}

fn everything(broker: &Broker) -> BTreeSet<String> {
    content(broker, "GRAPH ?g")
}

#[test]
fn a_mirror_of_a_changing_site_ends_equal_to_a_fresh_harvest() {
    let Some(profile) = shared("data/lblod/application-profile.ttl") else { return };
    let (profile, site) = (std::fs::read(profile).unwrap(), Site::new([("/", index(0..DECISIONS))]));
    let set = |number: usize, answer| site.set(&format!("/besluit/{number}"), answer);
    (0..DECISIONS).for_each(|number| set(number, sound(number, "Het is nodig")));
    set(0, decision(0, None, "2027-01-04"));
    set(1, decision(1, Some("Het is nodig"), "maandag"));
    let (broker, mirror) = (harvester(&site, &profile), Broker::in_memory(&LOOPBACK));
    let stream = json!({ "sparql": "CONSTRUCT { ?s ?p ?o } { GRAPH ?g { ?s ?p ?o } }", "pageSize": 3 });
    broker.put("/subscriptions/all", "application/json", stream.to_string()).expect(201);
    follow(&mirror, &broker.url("/subscriptions/all/ldes"), &Value::Null);

    let report = crawl(&broker);
    let reasons = report["violations"].to_string();
    assert!(report["leftOut"] == 7 && reasons.contains("motivering") && reasons.contains("maandag"), "{report:#}");
    assert_eq!(count(&broker, "GRAPH ?g { ?s a <http://data.vlaanderen.be/ns/besluit#Besluit> }"), DECISIONS - 1);

    let changes: [&dyn Fn(); 5] = [
        &|| [0, 2].into_iter().for_each(|number| set(number, sound(number, "Het is dringend"))),
        &|| {
            [(3, 404), (4, 410), (5, 500)]
                .into_iter()
                .for_each(|(number, status)| set(number, answer(status, "X: y", "")))
        },
        &|| [(6, "7"), (7, "6"), (8, "80")].into_iter().for_each(|(number, to)| set(number, redirect(302, to))),
        &|| [(80, 8), (5, 5), (6, 6), (7, 7), (12, 12)].into_iter().for_each(|(at, it)| set(at, sound(it, "Het mag"))),
        &|| site.set("/", index((0..=DECISIONS).filter(|&number| number != 9))),
    ];
    for change in changes {
        change();
        crawl(&broker);
        assert!(["/besluit/5", "/besluit/6"].iter().all(|it| harvested(&broker, &site).contains(&it.to_string())));
        eventually(|| everything(&mirror) == everything(&broker));
    }
    let fresh = harvester(&site, &profile);
    crawl(&fresh);
    assert_eq!((everything(&mirror), harvested(&broker, &site)), (everything(&fresh), harvested(&fresh, &site)));
    assert_eq!(harvested(&fresh, &site).len(), 10);

    // The second of these runs has another definition, and so reads every page again.
    let sequence = || broker.get("/subscriptions/all").expect(200).json()["sequence"].as_u64().unwrap();
    let before = sequence();
    for limit in [None, Some(500)] {
        define(&broker, "web", &filtered(&site, json!({ "uuid": true, "maxPages": limit }))).expect(200);
        let report = crawl(&broker);
        assert_eq!((&report["changed"], &report["leftOut"], sequence()), (&json!(0), &json!(1), before));
    }
}

#[test]
fn what_is_left_conforms_and_follows_a_change_of_the_shapes() {
    let data = "PREFIX : <urn:> :a a :T ; :part :b ; :size 1, 2 ; :note 3 . :b a :T ; :part :c . :c a :T .
        :d a :T ; :part :d ; :size 1, 2 ; :note 3 .";
    let (site, broker) =
        (Site::new([("/", answer(200, "Content-Type: text/turtle", data))]), Broker::in_memory(&LOOPBACK));
    define(&broker, "web", &filtered(&site, json!({ "maxRemoval": 1 }))).expect(201);
    run(&broker, "web").expect_error(400, "no shapes named \"profile\"");
    shapes::define(&broker, "profile?mode=none", ":S sh:targetClass :T .").expect(201);
    assert_eq!(crawl(&broker)["leftOut"], 0);
    let strict = ":S sh:targetClass :T ; sh:property [ sh:path :part ; sh:minCount 1 ; sh:class :T ],
        [ sh:path :size ; sh:maxCount 1 ], [ sh:path :note ; sh:maxCount 0 ; sh:severity sh:Warning ] .";
    shapes::define(&broker, "profile?mode=none", strict).expect(200);
    assert_eq!(crawl(&broker)["leftOut"], 10);
    assert_eq!(broker.select("SELECT DISTINCT ?s { GRAPH ?g { ?s ?p ?o } }"), ["s=<urn:d>"]);
    define(&broker, "other", &json!({ "url": site.url("/"), "shapes": "profile" })).expect_error(400, "\"crawl\"");
}
