//! The pages and links of a stream. Every crawl also checks bounds, cycles, media types and timestamps.

use serde_json::json;

use super::reader::{Crawl, FORMATS, Page, Quads, get};
use super::{VIEWS, assert_rebuilds, define, definition, dim, lamps};
use crate::harness::{Broker, Expect};
use crate::subscriber::Socket;

#[test]
fn every_format_has_the_same_members_and_says_what_it_is() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 3 }));
    define(&broker, "lamps", lamps(json!({ "pageSize": 3 })));
    (0..7).for_each(|value| dim(&broker, [value % 2], value));
    for format in FORMATS {
        for view in VIEWS {
            let crawl = Crawl::in_format(&broker, "all", view, format);
            assert_eq!((crawl.sequences(), crawl.state().len()), (Vec::from_iter(0..8), 4), "{view} as {format}");
            assert_eq!(crawl.fullest_page(), 3);
        }
        assert_eq!(Crawl::in_format(&broker, "lamps", "ldes", format).sequences(), Vec::from_iter(1..8));
    }
    // In one graph, two versions of a lamp would merge.
    broker.get("/subscriptions/lamps/ldes1").header("accept", "text/turtle").expect_error(406, "application/trig");
    broker.get("/subscriptions/all/ldes").header("accept", "application/rdf+xml").expect_error(406, "text/turtle");
}

#[test]
fn concurrent_writers_lose_and_reorder_nothing() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 7 }));
    define(&broker, "lamps", lamps(json!({ "pageSize": 7 })));
    let members = |name, view| Vec::from_iter(Crawl::of(&broker, name, view).members.into_iter().map(|it| it.iri));
    let streams = [("all", "ldes"), ("all", "ldes1"), ("lamps", "ldes"), ("lamps", "ldes1")];
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        let broker = &broker;
        let writers =
            [0, 1, 2, 3].map(|lamp| scope.spawn(move || (0..40).for_each(|value| dim(broker, [lamp], value))));
        while !writers.iter().all(|writer| writer.is_finished()) {
            seen.extend(streams.map(|(name, view)| (name, members(name, view))));
        }
    });
    for (name, first) in [("all", 0), ("lamps", 1)] {
        assert_eq!(Crawl::of(&broker, name, "ldes").sequences(), Vec::from_iter(first..=160));
        let last = members(name, "ldes1");
        assert!(seen.iter().all(|(of, members)| *of != name || last.starts_with(members)));
        assert_rebuilds(&broker, name);
    }
}

#[test]
fn the_root_of_a_long_feed_is_small() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 1 }));
    (0..290).for_each(|value| dim(&broker, [0], value));
    for view in VIEWS {
        let crawl = Crawl::of(&broker, "all", view);
        assert_eq!(crawl.sequences(), Vec::from_iter(0..=290));
        // 291 pages are a block of 256, two of 16, and three more.
        assert!(crawl.pages[0].links().len() <= 6);
        assert!(crawl.pages.iter().all(|page| page.links().len() <= 16));
        assert!(view == "ldes" || crawl.pages[1..].iter().all(Page::is_immutable));
    }
}

#[test]
fn a_commit_of_many_entities_overfills_no_page() {
    let broker = Broker::in_memory(&[]);
    dim(&broker, 0..70, 0);
    define(&broker, "lamps", lamps(json!({ "pageSize": 4 })));
    let before = Crawl::of(&broker, "lamps", "ldes");
    dim(&broker, 0..3, 1);
    dim(&broker, 0..5, 2);
    broker.update("DELETE WHERE { <urn:lamp:7> ?p ?o }");
    for view in VIEWS {
        let crawl = Crawl::of(&broker, "lamps", view);
        assert_eq!((crawl.members.len(), crawl.fullest_page()), (79, 4));
        assert!(crawl.members[78].is_a("as:Delete") && crawl.members[78].one("dct:isVersionOf") == "urn:lamp:7");
    }
    assert_rebuilds(&broker, "lamps");

    definition(&broker, "lamps", lamps(json!({ "pageSize": 9 }))).expect(200);
    assert_eq!(Crawl::of(&broker, "lamps", "ldes").fullest_page(), 9);
    assert_eq!(before.pages.iter().filter(|page| page.is_immutable()).count(), 18);
    for page in before.pages.iter().filter(|page| page.is_immutable()) {
        assert_eq!(get(&broker, &page.url).expect(200).body, page.reply.body);
    }
}

#[test]
fn members_dereference() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 2 }));
    define(&broker, "lamps", lamps(json!({ "pageSize": 2 })));
    (0..5).for_each(|value| dim(&broker, 0..=value, value));
    for member in ["all", "lamps"].iter().flat_map(|name| Crawl::of(&broker, name, "ldes").members) {
        let reply = get(&broker, &member.iri).expect(200);
        assert_eq!(reply.header("content-type"), "application/trig");
        let alone = Quads::parse(&reply.body, "application/trig");
        assert_eq!(alone.0.len(), member.quads.0.len());
        assert_eq!(alone.one(&member.iri, "tw:sequence"), member.one("tw:sequence"));
    }
}

#[test]
fn what_does_not_exist_is_not_found() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "lamps", lamps(json!({})));
    dim(&broker, 0..3, 0);
    let epoch = Crawl::of(&broker, "lamps", "ldes").about_stream("tw:epoch");
    let most = u64::MAX;
    let paths = format!(
        "page/1 page/00 page/+0 page/0/ page/{most} page/0/by/0/0 page/0/by/1/{most} page/0/by/{most}/index/99/{most} \
         index/0/0 index/1/0 index/4294967295/0 index/1/{most} member/1 member/1/1 member/{most}/-1 other"
    );
    for path in paths.split(' ') {
        broker.get(&format!("/subscriptions/lamps/ldes/{epoch}/{path}")).expect_error(404, "");
    }
    for path in format!("volume/0/0 volume/1/0 volume/4294967295/0 volume/1/{most} index/1/0").split(' ') {
        broker.get(&format!("/subscriptions/lamps/ldes1/{epoch}/{path}")).expect_error(404, "");
    }
    broker.get("/subscriptions/none/ldes").expect_error(404, "no such subscription");
}

#[test]
fn a_name_that_is_made_again_reuses_no_iri() {
    let broker = Broker::in_memory(&[]);
    let [old, new] = [true, false].map(|is_old| {
        define(&broker, "all", json!({ "pageSize": 1 }));
        dim(&broker, [0], usize::from(is_old));
        let crawls = VIEWS.map(|view| Crawl::of(&broker, "all", view));
        if is_old {
            broker.request(reqwest::Method::DELETE, "/subscriptions/all").send().unwrap().error_for_status().unwrap();
        }
        crawls
    });
    for (old, new) in old.iter().zip(&new) {
        assert_ne!(old.about_stream("tw:epoch"), new.about_stream("tw:epoch"));
        for url in old.pages[1..].iter().map(|page| &page.url).chain(old.members.iter().map(|member| &member.iri)) {
            get(&broker, url).expect_error(410, "another epoch");
        }
    }
}

#[test]
fn a_plain_subscription_is_a_stream_from_when_it_is_first_asked_for() {
    let broker = Broker::in_memory(&[]);
    let mut socket = Socket::open(&broker);
    let first = socket.exchange(&json!({ "subscribe": { "sparql": super::EVERYTHING } }));
    let id = first["notification"]["spuid"].as_str().unwrap().rsplit('/').next().unwrap();
    dim(&broker, [0], 0);
    assert_eq!(Crawl::of(&broker, id, "ldes").members.len(), 1);
    dim(&broker, [0, 1], 1);
    assert_eq!(Crawl::of(&broker, id, "ldes1").members.len(), 2);
    assert_rebuilds(&broker, id);
}

#[test]
fn every_iri_is_under_the_public_url() {
    let broker = Broker::in_memory(&["--public-url", "https://data.example/live"]);
    define(&broker, "all", json!({}));
    broker.update("INSERT DATA { [] <urn:p> 1 }");
    let root = broker.get("/subscriptions/all/ldes1").expect(200).body;
    assert!(root.contains("<https://data.example/live/subscriptions/all/ldes1#stream> a ldes:EventStream"), "{root}");
    assert!(root.contains("<https://data.example/live/.well-known/genid/") && !root.contains("127.0.0.1"), "{root}");
}

#[test]
fn a_result_set_keeps_duplicates_and_unbound_variables() {
    let broker = Broker::in_memory(&[]);
    dim(&broker, 0..2, 5);
    define(&broker, "values", json!({ "sparql": "SELECT ?v ?none { ?s <urn:dim> ?v }" }));
    let root = Page::fetch(&broker, &broker.url("/subscriptions/values/ldes1"), "application/n-triples");
    let (quads, added) = (&root.description, root.members[0].one("tw:added"));
    assert_eq!(quads.all(&added, "rs:resultVariable"), ["v", "none"]);
    let bindings = quads.all(&added, "rs:solution").into_iter().map(|solution| quads.one(&solution, "rs:binding"));
    let bound: Vec<_> = bindings.map(|it| [quads.one(&it, "rs:variable"), quads.one(&it, "rs:value")]).collect();
    assert_eq!(bound, [["v", "5"], ["v", "5"]]);
}
