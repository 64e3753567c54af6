//! What a run changes, keeps and removes.

use serde_json::json;

use super::site::{Site, answer, html, page, redirect};
use super::{assert_fault, crawl, crawler, harvested, source};
use crate::harness::Expect;
use crate::sources::{count, define, run, status};

const PAGES: [&str; 8] = ["/a", "/b", "/c", "/d", "/e", "/f", "/g", "/h"];

fn site() -> Site {
    let site = Site::new([("/", page("start", &PAGES))]);
    PAGES.iter().for_each(|path| site.set(path, page(path, &[])));
    site
}

#[test]
fn a_page_that_fails_keeps_its_data_and_its_links() {
    let site = site();
    site.set("/a", page("a", &["below"]));
    site.set("/below", page("below", &[]));
    site.set("/login", html("<meta property=og:title content='Log in'><a href=/>Home</a>"));
    let broker = crawler(&site, json!({}));
    crawl(&broker);
    let before = harvested(&broker, &site);
    for failure in [
        answer(500, "X: y", ""),
        answer(403, "X: y", ""),
        answer(204, "X: y", ""),
        html(""),
        html("<script type=application/ld+json>{</script>"),
        answer(200, "Content-Type: application/pdf", "%PDF"),
        redirect(302, "/login"),
        redirect(302, "/"),
        redirect(302, "/missing"),
        redirect(302, "/a"),
        answer(200, "Content-Type: text/turtle", ""),
        redirect(307, "http://127.0.0.1:1/"),
    ] {
        site.set("/a", page("a", &["below"]));
        crawl(&broker);
        site.visits();
        site.set("/a", failure);
        let report = run(&broker, "web").expect(200).json();
        assert_eq!([&report["removed"], &report["crawl"]["failed"]], [0, 1], "{report}");
        assert!(
            site.paths().contains(&"/below".into()) && before.iter().all(|it| harvested(&broker, &site).contains(it))
        );
    }
}

#[test]
fn a_page_whose_data_fails_still_leads_on() {
    let site = site();
    site.set("/", html("<script type=application/ld+json>{,}</script><a href=a>a</a>"));
    let broker = crawler(&site, json!({}));
    assert_fault(&crawl(&broker), "/", "script 1");
    assert_eq!(harvested(&broker, &site), ["/a"]);
}

#[test]
fn what_only_a_sitemap_lists_outlasts_trouble_with_the_sitemap_or_the_start() {
    let site = site();
    let robots = answer(200, "X: y", "Sitemap: /map.php");
    let sitemap = html(format!("<urlset><url><loc>{}</loc></url></urlset>", site.url("/only")));
    site.set("/only", page("only", &[]));
    let broker = crawler(&site, json!({ "maxRemoval": 1 }));
    for (path, trouble) in [("/map.php", html("<p>Down for maintenance")), ("/robots.txt", answer(403, "X: y", ""))] {
        site.set("/robots.txt", robots.clone());
        site.set("/map.php", sitemap.clone());
        crawl(&broker);
        site.set(path, trouble);
        crawl(&broker);
        assert_eq!(harvested(&broker, &site).len(), 10);
    }
    define(&broker, "web", &source(&site, json!({ "maxRemoval": 1, "sitemaps": false }))).expect(200);
    site.set("/", answer(404, "X: y", ""));
    run(&broker, "web").expect_error(502, "none of its starts");
    assert_eq!(harvested(&broker, &site).len(), 9);
}

#[test]
fn new_data_does_not_make_up_for_a_loss() {
    let site = site();
    let broker = crawler(&site, json!({}));
    crawl(&broker);
    site.set("/", page("start", &["new.ttl"]));
    site.set("/new.ttl", answer(200, "X: y", "<> <urn:p> (1 2 3 4 5 6 7 8 9) ."));
    for _ in 0..2 {
        run(&broker, "web").expect_error(409, "8 of 9 statements");
    }
}

#[test]
fn a_page_goes_when_it_is_gone_or_absent_from_a_complete_run() {
    let site = site();
    let broker = crawler(&site, json!({}));
    crawl(&broker);
    site.set("/", page("start", &PAGES[2..]));
    site.set("/a", answer(404, "X: y", ""));
    site.set("/c", answer(410, "X: y", ""));
    site.set("/d", answer(500, "X: y", ""));
    site.set("/e", redirect(301, "/moved"));
    site.set("/moved", page("/e", &[]));
    for _ in 0..2 {
        let report = crawl(&broker);
        assert!(report["incomplete"].as_str().unwrap().contains("/d> failed"), "{report}");
        assert_eq!(harvested(&broker, &site), ["/", "/b", "/d", "/e", "/f", "/g", "/h", "/moved"]);
    }
    // A page that goes on failing does not hold the others back for ever.
    let report = crawl(&broker);
    assert_fault(&report, "/d", "500");
    assert_eq!(report["absent"], 2);
    assert_eq!(harvested(&broker, &site), ["/", "/d", "/f", "/g", "/h", "/moved"]);
}

#[test]
fn a_run_that_would_remove_most_of_the_data_stops() {
    let (emptied, gone) = (html("<p>A new design"), answer(404, "X: y", ""));
    for loss in [Some(emptied), Some(gone), None] {
        let site = site();
        let broker = crawler(&site, json!({}));
        crawl(&broker);
        match loss {
            Some(loss) => PAGES[3..].iter().for_each(|path| site.set(path, loss.clone())),
            None => site.set("/", page("start", &PAGES[..3])),
        }
        for _ in 0..2 {
            run(&broker, "web").expect_error(409, "5 of 9 statements");
        }
        let shown = status(&broker, "web");
        assert!(shown["state"] == "failed" && shown["runs"][0]["crawl"]["pages"].is_number(), "{shown}");
        assert_eq!(harvested(&broker, &site).len(), 9);
        define(&broker, "web", &source(&site, json!({ "maxRemoval": 1 }))).expect(200);
        assert_eq!(run(&broker, "web").expect(200).json()["removed"], 5);
    }
}

#[test]
fn only_the_difference_is_committed_and_uuids_stay() {
    let person = |name: &str| format!("<p typeof=foaf:Person><i property=foaf:name>{name}</i></p>");
    let body = |names: [&str; 3], note: &str| {
        html(format!("<p about=http://www.example.org/ property=dc:title>{note}</p>{}", names.map(person).concat()))
    };
    let site = Site::new([("/", body(["a", "b", "b"], "one"))]);
    let broker = crawler(&site, json!({ "uuid": true }));
    crawl(&broker);
    let has_uuid = "<http://mu.semte.ch/vocabularies/core/uuid>";
    let uuids = format!("{{ SELECT DISTINCT ?id {{ GRAPH ?g {{ ?s {has_uuid} ?id }} }} }}");
    assert_eq!(count(&broker, &uuids), 4);
    // As Python's uuid.uuid5(uuid.NAMESPACE_URL, …) gives it.
    assert!(broker.ask(&format!(
        "ASK {{ GRAPH ?g {{ <http://www.example.org/> {has_uuid} 'd832f77b-25c1-529a-83f4-09e632486128' }} }}"
    )));
    site.set("/", body(["b", "b", "a"], "two"));
    let report = run(&broker, "web").expect(200).json();
    assert_eq!([&report["added"], &report["removed"], &report["crawl"]["changed"]], [1, 1, 1]);
}
