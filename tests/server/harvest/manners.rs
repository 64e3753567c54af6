//! How a crawl treats a server.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use super::site::{Site, answer, html, page};
use super::{assert_fault, crawl, crawler, harvested, source};
use crate::harness::Expect;
use crate::sources::{define, run};

#[test]
fn robots_txt_and_meta_elements_are_obeyed_and_the_contact_is_given() {
    let rules =
        "User-agent: *\nDisallow: /\n\nUser-agent: Triplewire\nDisallow: /no\nAllow: /no/yes$\nCrawl-delay: 0.2";
    let site = Site::new([
        ("/robots.txt", answer(200, "Content-Type: text/plain", rules)),
        ("/", page("start", &["no/a", "no/yes", "quiet", "tagged"])),
        ("/no/yes", page("yes", &[])),
        ("/tagged", answer(200, "Content-Type: text/html\r\nX-Robots-Tag: max-snippet:9, noindex", page("", &[]).body)),
        ("/quiet", html("<meta name=robots content='NoIndex, nofollow'><a property=dc:title href=b>b</a>")),
    ]);
    let broker = crawler(&site, json!({ "contact": "mailto:ops@example.org", "sitemaps": false }));
    crawl(&broker);
    let visits = site.visits();
    assert_eq!(Vec::from_iter(visits.iter().map(|it| &it.path)), ["/robots.txt", "/", "/no/yes", "/quiet", "/tagged"]);
    assert!(visits.iter().all(|it| it.head.contains("triplewire/") && it.head.contains("(+mailto:ops@example.org)")));
    assert!(visits.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_millis(200)));
    assert_eq!(harvested(&broker, &site), ["/", "/no/yes"]);

    site.set("/robots.txt", answer(503, "X: y", ""));
    run(&broker, "web").expect_error(502, "robots.txt cannot be read");
    assert_eq!((site.paths(), harvested(&broker, &site).len()), (vec!["/robots.txt".to_owned()], 2));
}

#[test]
fn a_server_that_asks_for_a_pause_gets_it() {
    let (site, asked) = (Site::new([("/", page("start", &["a", "b"])), ("/b", page("b", &[]))]), AtomicUsize::new(0));
    site.handle(move |path| match path == "/a" {
        true if asked.fetch_add(1, SeqCst) == 0 => Some(answer(429, "Retry-After: 2", "")),
        is_it => is_it.then(|| page("a", &[])),
    });
    let broker = crawler(&site, json!({ "sitemaps": false }));
    assert_eq!(crawl(&broker)["changed"], 3);
    let visits = site.visits();
    assert!(visits[3].path == "/a" && visits[3].at - visits[2].at >= Duration::from_secs(2));

    site.handle(|path| (path == "/a").then(|| answer(503, "Retry-After: 3600", "")));
    assert_fault(&crawl(&broker), "/b", "left alone until");
    run(&broker, "web").expect_error(502, "left alone until");
    assert_eq!((site.paths().len(), harvested(&broker, &site).len()), (3, 3));
}

#[test]
fn requests_are_conditional_while_the_graph_and_the_definition_are_as_they_were() {
    let dated = "Content-Type: text/turtle\r\nLast-Modified: Sun, 06 Nov 1994 08:49:37 GMT";
    let site = Site::new([("/", page("start", &["a"])), ("/a", answer(200, dated, "[] <urn:p> 1 ."))]);
    let broker = crawler(&site, json!({ "sitemaps": false }));
    let statuses = || {
        crawl(&broker);
        Vec::from_iter(site.visits().iter().skip(1).map(|visit| visit.status))
    };
    assert_eq!([statuses(), statuses()], [[200, 200], [304, 304]]);
    broker.update(&format!("DROP GRAPH <{}>", site.url("/a")));
    assert_eq!((statuses(), harvested(&broker, &site).len()), (vec![304, 200], 2));
    let edit = "DELETE { ?s <urn:p> 1 } INSERT { ?s <urn:p> 2 } WHERE { ?s <urn:p> 1 }";
    broker.update(&format!("WITH <{}> {edit}", site.url("/a")));
    assert_eq!([statuses(), statuses()], [[304, 200], [304, 304]]);
    assert_eq!(broker.select("SELECT ?o { GRAPH ?g { ?s <urn:p> ?o } }"), ["o=1^^integer"]);
    define(&broker, "web", &source(&site, json!({ "sitemaps": false, "uuid": true }))).expect(200);
    assert_eq!(statuses(), [200, 200]);
}

#[test]
fn credentials_go_to_the_first_start_alone() {
    let [first, second] = [(); 2].map(|()| Site::new([("/", page("start", &[]))]));
    let broker = crawler(&first, json!({}));
    let mut definition = source(&first, json!({ "start": [first.url("/"), second.url("/")] }));
    definition["token"] = "hunter2".into();
    assert!(!define(&broker, "web", &definition).expect(200).body.contains("hunter2"));
    assert_eq!(crawl(&broker)["changed"], 2);
    let told = |site: &Site| site.visits().iter().filter(|visit| visit.head.contains("Bearer hunter2")).count();
    assert_eq!([told(&first), told(&second)], [3, 0]);
}
