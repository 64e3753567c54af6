//! What a cache between broker and client relies on.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use super::reader::{Crawl, FORMATS, get};
use super::{VIEWS, define, dim, lamps};
use crate::harness::{Broker, Expect};

#[test]
fn only_sealed_pages_are_immutable() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 2 }));
    (0..2).for_each(|value| dim(&broker, [0], value));
    let (sealed, growing) = ("public, max-age=604800, immutable", "public, no-cache");
    for (view, expected) in [("ldes", &[growing, sealed, growing][..]), ("ldes1", &[growing, sealed])] {
        let pages = Crawl::of(&broker, "all", view).pages;
        assert_eq!(Vec::from_iter(pages.iter().map(|page| page.reply.header("cache-control"))), expected);
        assert!(pages.iter().all(|page| page.reply.header("vary") == "accept, accept-encoding"));
    }
}

#[test]
fn a_tag_changes_exactly_when_the_bytes_do() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({ "pageSize": 2 }));
    define(&broker, "lamps", lamps(json!({ "pageSize": 2 })));
    let (mut kept, mut changed) = (0, 0);
    for value in 0..8 {
        let crawls = ["all", "lamps"].map(|name| VIEWS.map(|view| Crawl::of(&broker, name, view)));
        dim(&broker, 0..=value % 3, value);
        for page in crawls.iter().flatten().flat_map(|crawl| &crawl.pages) {
            let is_same = get(&broker, &page.url).expect(200).body == page.reply.body;
            assert!(is_same || !page.is_immutable(), "{}", page.url);
            let known = format!("\"other\", W/{}", page.reply.header("etag"));
            let reply = get(&broker, &page.url).header("if-none-match", known).expect(if is_same { 304 } else { 200 });
            assert_eq!(reply.header("etag") == page.reply.header("etag"), is_same);
            *if is_same { &mut kept } else { &mut changed } += 1;
        }
    }
    assert!(kept > 20 && changed > 20, "{kept} and {changed}");
}

#[test]
fn each_representation_has_its_own_tag_and_a_long_page_arrives_whole() {
    let broker = Broker::in_memory(&[]);
    let triples: String = (0..3000).map(|index| format!("<urn:s> <urn:p> \"{index:0400}\" .\n")).collect();
    broker.post("/store?default", "application/n-triples", triples).send().unwrap().error_for_status().unwrap();
    define(&broker, "all", json!({}));
    let root = broker.get("/subscriptions/all/ldes").expect(200).body;
    let page = root.split("ldes:page <").nth(1).unwrap().split('>').next().unwrap();
    let mut tags = BTreeSet::new();
    for format in FORMATS {
        let ask = |coding| get(&broker, page).header("accept", format).header("accept-encoding", coding);
        let (plain, packed) = (ask("gzip;q=0, *").expect(200), ask("br, GZIP").send().unwrap());
        assert!(plain.body.len() > 1 << 20 && plain.body.matches("\"000").count() == 3000);
        assert_eq!(
            (plain.header("content-encoding"), packed.headers()["content-encoding"].as_bytes()),
            ("", &b"gzip"[..])
        );
        tags.extend([plain.header("etag"), packed.headers()["etag"].to_str().unwrap()].map(String::from));
        assert!(std::io::read_to_string(flate2::read::GzDecoder::new(packed)).unwrap() == plain.body);
    }
    assert_eq!(tags.len(), 8);
    let polled = broker.get("/subscriptions/all/ldes1").expect(200).body;
    assert!(polled.len() < 4096, "a full page belongs behind a link");
    let head = broker.request(Method::HEAD, &page[page.find("/subscriptions").unwrap()..]).expect(200);
    assert!(tags.contains(head.header("etag")) && head.header("content-length").is_empty(), "{:?}", head.headers);
}

#[test]
fn sealed_pages_are_the_same_bytes_after_a_kill() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    broker.update("INSERT DATA { <urn:lamp:0> <urn:at> [ <urn:x> 1, 2, 3 ], [ <urn:y> 1, 2, 3 ] }");
    define(&broker, "all", json!({ "pageSize": 2 }));
    define(&broker, "lamps", lamps(json!({ "pageSize": 2 })));
    (0..6).for_each(|value| dim(&broker, 0..=value, value));
    let crawls = ["all", "lamps"].map(|name| VIEWS.map(|view| Crawl::of(&broker, name, view)));
    let public_url = broker.url("");
    drop(broker);

    let broker = Broker::on_disk(folder.path(), &["--public-url", &public_url]);
    dim(&broker, [0], 9);
    let sealed: Vec<_> = crawls.iter().flatten().flat_map(|it| &it.pages).filter(|it| it.is_immutable()).collect();
    assert_eq!(sealed.len(), 34);
    for page in sealed {
        let again = get(&broker, &page.url).expect(200);
        assert_eq!((&again.body, again.header("etag")), (&page.reply.body, page.reply.header("etag")));
    }
}
