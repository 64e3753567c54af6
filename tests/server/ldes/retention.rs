//! Streams that are trimmed.

use std::collections::BTreeMap;

use serde_json::json;
use tempfile::TempDir;

use super::reader::{Crawl, get, value};
use super::{VIEWS, assert_rebuilds, define, dim, lamps};
use crate::harness::{Broker, Expect, eventually};

/// The retention policy's properties, by their local names.
fn policy(broker: &Broker, name: &str, view: &str) -> BTreeMap<String, String> {
    let root = &Crawl::of(broker, name, view).pages[0];
    let holder = if view == "ldes" { format!("{}#stream", root.url) } else { root.url.clone() };
    let policy = root.description.optional(&holder, "ldes:retentionPolicy");
    let about = root.description.0.iter().filter(|quad| Some(value(quad.subject.clone())) == policy);
    about.map(|quad| (quad.predicate.as_str().rsplit('#').next().unwrap().into(), value(quad.object.clone()))).collect()
}

#[test]
fn a_policy_promises_no_more_than_is_kept() {
    let folder = TempDir::new().unwrap();
    let (broker, forgetful) = (Broker::on_disk(folder.path(), &[]), Broker::in_memory(&[]));
    define(&broker, "forever", json!({}));
    define(&broker, "week", json!({ "retention": "P7D" }));
    define(&broker, "lamps", lamps(json!({ "retention": "P7D" })));
    define(&broker, "bounded", json!({ "retention": "P7D", "retentionBytes": 1 << 20 }));
    define(&forgetful, "week", json!({ "retention": "P7D" }));
    for view in VIEWS {
        assert_eq!(json!(policy(&broker, "forever", view)), json!({}));
        assert_eq!(json!(policy(&broker, "week", view)), json!({ "fullLogDuration": "P7D" }));
        assert_eq!(
            json!(policy(&broker, "lamps", view)),
            json!({ "fullLogDuration": "P7D", "versionAmount": "1", "versionDeleteDuration": "P7D" })
        );
        assert_eq!(Vec::from_iter(policy(&broker, "bounded", view).into_keys()), ["startingFrom"]);
        assert_eq!(Vec::from_iter(policy(&forgetful, "week", view).into_keys()), ["startingFrom"]);
    }
}

#[test]
fn no_link_leads_to_a_removed_page_and_a_newcomer_gets_everything() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    let settings = json!({ "pageSize": 2, "retention": "PT2S" });
    dim(&broker, 0..5, 0);
    define(&broker, "all", settings.clone());
    define(&broker, "lamps", lamps(settings));
    let pages_of = |crawl: Crawl| crawl.pages.into_iter().skip(1).map(|page| page.url);
    let mut old = Vec::new();
    broker.update("DELETE WHERE { <urn:lamp:4> ?p ?o }");
    (1..=3).for_each(|value| dim(&broker, [value % 2], value));
    for (name, view) in ["all", "lamps"].into_iter().flat_map(|name| VIEWS.map(|view| (name, view))) {
        old.extend(pages_of(Crawl::of(&broker, name, view)).filter(|url| url.contains("/page/")));
    }
    // A crawl fails at any link that does not answer.
    eventually(|| {
        ["all", "lamps"].into_iter().for_each(|name| assert_rebuilds(&broker, name));
        old.iter().all(|url| get(&broker, url).send().unwrap().status() == 410)
    });
    eventually(|| Crawl::of(&broker, "all", "ldes").sequences() == [4]);

    for view in VIEWS {
        let crawl = Crawl::of(&broker, "all", view);
        let (snapshot, time) =
            (&crawl.members[0], if view == "ldes" { "prov:generatedAtTime" } else { "tw:timestamp" });
        assert!(policy(&broker, "all", view)["startingFrom"].starts_with(snapshot.one(time).trim_end_matches('Z')));
        assert!(
            crawl.pages[0].links()[0].1[1].is_some(),
            "a client that is past the snapshot needs a bound to skip it"
        );
        get(&broker, &snapshot.iri).expect(200);
        get(&broker, snapshot.iri.strip_suffix("/snapshot").unwrap()).expect_error(410, "trimmed");

        let crawl = Crawl::of(&broker, "lamps", view);
        assert_eq!((crawl.sequences(), crawl.fullest_page()), (vec![0, 0, 1, 3, 4], 2));
        assert!(crawl.members[2].is_a("as:Delete"));
        crawl.members.iter().for_each(|member| _ = get(&broker, &member.iri).expect(200));
    }
    dim(&broker, [7], 7);
    ["all", "lamps"].into_iter().for_each(|name| assert_rebuilds(&broker, name));
}

#[test]
fn a_volume_never_changes_and_goes_with_its_first_page() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    define(&broker, "all", json!({ "pageSize": 1 }));
    (0..40).for_each(|value| dim(&broker, [0], value));
    let volumes = Crawl::of(&broker, "all", "ldes1").pages.into_iter().filter(|page| page.url.contains("/volume/"));
    let volumes = Vec::from_iter(volumes);
    assert_eq!(volumes.len(), 2);
    super::definition(&broker, "all", json!({ "pageSize": 1, "retention": "PT1S" })).expect(200);
    eventually(|| {
        volumes.iter().all(|volume| {
            let reply = get(&broker, &volume.url).send().unwrap();
            let is_gone = reply.status() == 410;
            assert!(is_gone || reply.text().unwrap() == volume.reply.body);
            is_gone
        })
    });
    // A reader that the trimming overtakes gets 410, so that has to end first.
    super::definition(&broker, "all", json!({ "pageSize": 1 })).expect(200);
    assert_rebuilds(&broker, "all");
}
