//! What a crawl finds, and where it stops.

use serde_json::json;

use super::site::{Site, answer, html, page, redirect};
use super::{assert_fault, crawl, crawler, harvested, source};
use crate::harness::{Broker, Expect, gzip};
use crate::mirrors::LOOPBACK;
use crate::security;
use crate::sources::{count, define, run};

#[test]
fn links_sitemaps_and_linked_documents_are_followed_within_bounds() {
    let (site, other) = (Site::new([]), Site::new([("/", page("other", &[]))]));
    let links =
        ["a#part", "a", "/out/b", "private/c", "scan.pdf", "notes.txt", "caf\u{e9} [1]", "mailto:x@y", &other.url("/")];
    site.set("/in/", page("start", &links));
    let head = "<base href=/in/deep/><link rel=alternate type=text/turtle href=data><a rel=nofollow href=no>";
    site.set("/in/a", answer(200, "Content-Type: text/html\r\nLink: <l.nt>; type=\"application/n-triples\"", head));
    site.set(
        "/in/deep/data",
        answer(200, "Content-Type: text/turtle\r\nContent-Encoding: gzip", gzip("<> <urn:p> 1 .")),
    );
    site.set("/in/l.nt", answer(200, "Content-Type: text/plain", "<urn:s> <urn:p> <urn:o> ."));
    site.set("/in/notes.txt", answer(200, "Content-Type: text/plain", "no RDF"));
    site.set("/robots.txt", answer(200, "X: y", format!("Sitemap: {}", site.url("/index.xml"))));
    let xml = |root: &str, item: &str, path: &str| {
        format!("<{root}><{item}><loc> {} </loc></{item}></{root}>", site.url(path))
    };
    site.set("/index.xml", answer(200, "Content-Type: text/xml", xml("sitemapindex", "sitemap", "/map.xml.gz")));
    site.set("/map.xml.gz", answer(200, "Content-Type: application/gzip", gzip(xml("urlset", "url", "/in/m?a&amp;b"))));
    for path in ["/out/b", "/in/private/c", "/in/deep/no", "/in/m?a&b", "/in/caf%C3%A9%20%5B1%5D"] {
        site.set(path, page(path, &[]));
    }
    let bounds =
        json!({ "start": site.url("/in/"), "within": site.url("/in/"), "exclude": [site.url("/in/private/")] });
    let broker = crawler(&site, bounds);
    let report = crawl(&broker);
    assert_eq!(
        harvested(&broker, &site),
        ["/in/", "/in/caf%C3%A9%20%5B1%5D", "/in/deep/data", "/in/l.nt", "/in/m?a&b"]
    );
    assert_eq!([&report["failed"], &report["skipped"], &report["incomplete"]], [&json!(0), &json!(1), &json!(null)]);
    assert_eq!((site.paths().len(), other.paths().len()), (10, 0));
}

#[test]
fn a_redirect_is_a_request_like_any_other() {
    let other = Site::new([("/", page("other", &[]))]);
    let site = Site::new([
        ("/", page("start", &["old", "new", "away", "hidden", "loop/a"])),
        ("/robots.txt", answer(200, "X: y", "User-agent: *\nDisallow: /secret")),
        ("/sitemap.xml", redirect(302, "/new")),
        ("/old", redirect(301, "/new")),
        ("/new", page("new", &[])),
        ("/away", redirect(302, &other.url("/"))),
        ("/hidden", redirect(302, "/secret")),
        ("/secret", page("secret", &[])),
        ("/loop/a", redirect(302, "b")),
        ("/loop/b", redirect(302, "a")),
    ]);
    let broker = Broker::in_memory(&["--allow-outbound", &site.url("")["http://".len()..]]);
    define(&broker, "web", &source(&site, json!({}))).expect(201);
    let report = crawl(&broker);
    assert_eq!(harvested(&broker, &site), ["/", "/new"]);
    assert_fault(&report, "/away", "--allow-outbound");
    assert_fault(&report, "/loop/b", "in a loop");
    assert_eq!((site.paths().len(), other.paths().len(), &report["incomplete"]), (9, 0, &json!(null)));
    define(&broker, "web", &source(&site, json!({ "within": other.url("/") }))).expect_error(403, "--allow-outbound");
    define(&broker, "web", &source(&site, json!({ "start": site.url("/away"), "sitemaps": false }))).expect(200);
    run(&broker, "web").expect_error(502, "outside \"within\"");
    assert_eq!(harvested(&broker, &site), ["/", "/new"]);
}

#[test]
fn a_page_writes_only_to_its_own_graph() {
    let script = r#"<base href=urn:mine><script type=application/ld+json>{"@id":"urn:mine","@graph":{"@id":"urn:s","urn:p":1}}</script>"#;
    let site = Site::new([
        ("/", page("start", &["a", "b.trig", "bare"])),
        ("/a", html(script)),
        ("/b.trig", answer(200, "X: y", "<urn:mine> { <urn:s> <urn:p> 2 } <urn:s> <urn:p> 2, 3 .")),
        ("/bare", html("<p>no data")),
    ]);
    let broker = crawler(&site, json!({}));
    let bare = site.url("/bare");
    broker.update(&format!(
        "INSERT DATA {{ GRAPH <urn:mine> {{ <urn:s> <urn:p> 0 }} GRAPH <{bare}> {{ <urn:s> <urn:p> 0 }} }}"
    ));
    crawl(&broker);
    assert_eq!(broker.select("SELECT ?o { GRAPH <urn:mine> { ?s ?p ?o } }"), ["o=0^^integer"]);
    assert_eq!(harvested(&broker, &site), ["/", "/a", "/b.trig", "/bare", "urn:mine"]);
    assert_eq!((count(&broker, "GRAPH ?g { ?s ?p ?o }"), count(&broker, "?s ?p ?o")), (6, 0));
}

#[test]
fn a_crawl_needs_the_right_to_write_all_of_its_graphs() {
    let (web, secure) = (Site::new([("/in/", page("start", &[]))]), security::Site::new(&LOOPBACK));
    let owner = secure.log_in(&format!("owner --scope read,write --write-graph {}*", web.url("/in/")));
    let put = |more| define(&secure.broker, "web", &source(&web, more)).bearer_auth(&owner);
    put(json!({ "start": web.url("/in/") })).expect_error(403, "all graphs that begin with");
    put(json!({ "start": web.url("/in/"), "within": web.url("/in/") })).expect(201);
    assert_eq!(run(&secure.broker, "web").bearer_auth(&owner).expect(200).json()["added"], 1);
    let admin = secure.log_in("admin --scope admin");
    secure.client("remove owner");
    web.visits();
    crate::harness::eventually(|| {
        secure.broker.get("/sources/web").bearer_auth(&admin).expect(200).json()["state"] == "paused"
    });
    run(&secure.broker, "web").bearer_auth(&admin).expect(403);
    assert!(web.paths().is_empty());
}

#[test]
fn a_bad_definition_names_its_fault() {
    let (site, broker) = (Site::new([]), Broker::in_memory(&LOOPBACK));
    for (more, cause) in [
        (json!({ "start": [] }), "\"start\" must be"),
        (json!({ "start": "file:///etc" }), "no HTTP URL"),
        (json!({ "start": site.url("/?token=x") }), "is shown back"),
        (json!({ "depth": 3 }), "cannot have \"depth\""),
        (json!({ "maxPages": 0 }), "maxPages"),
        (json!({ "maxRemoval": 50 }), "from 0 to 1"),
        (json!({ "delay": "1s" }), "xsd:duration"),
        (json!({ "contact": "a\r\nX: y" }), "contact"),
        (json!({ "extract": ["turtle"] }), "microdata"),
        (json!({ "uuid": "no IRI" }), "uuid"),
    ] {
        define(&broker, "web", &source(&site, more)).expect_error(400, cause);
    }
    let mut both = source(&site, json!({}));
    both["url"] = site.url("/").into();
    define(&broker, "web", &both).expect_error(400, "a source with \"crawl\"");
}

#[test]
fn a_page_is_a_document_for_a_url_but_never_replaces_a_file_of_rdf() {
    let site =
        Site::new([("/page", page("one", &[])), ("/data", answer(200, "Content-Type: text/turtle", "<> <urn:p> 1 ."))]);
    let broker = Broker::in_memory(&LOOPBACK);
    for name in ["page", "data"] {
        define(&broker, name, &json!({ "url": site.url(&format!("/{name}")) })).expect(201);
        run(&broker, name).expect(200);
        site.set(&format!("/{name}"), page("two", &[]));
    }
    assert_eq!(run(&broker, "page").expect(200).json()["removed"], 1);
    run(&broker, "data").expect_error(502, "is now a web page");
    broker.update(&format!("LOAD <{}>", site.url("/page")));
    assert_eq!(broker.select("SELECT ?o { ?s ?p ?o }"), ["o=two"]);
}

#[test]
fn an_owner_that_may_not_read_the_graphs_of_its_crawl_is_not_told_how_many_quads_have_changed() {
    let (web, secure) = (Site::new([("/in/", page("start", &[]))]), security::Site::new(&LOOPBACK));
    let within = web.url("/in/");
    let owner = secure.log_in(&format!("owner --scope read,write --read-graph urn:own --write-graph {within}*"));
    let definition = source(&web, json!({ "start": within, "within": within }));
    define(&secure.broker, "web", &definition).bearer_auth(&owner).expect(201);
    let report = run(&secure.broker, "web").bearer_auth(&owner).expect(200).json();
    assert!(["added", "removed", "error"].iter().all(|member| report[member].is_null()), "{report}");
}
