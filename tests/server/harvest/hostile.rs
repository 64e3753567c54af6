//! Sites that would keep a crawl busy for ever, or fill its memory.

use serde_json::json;

use super::site::{Site, answer, html, page, redirect};
use super::{assert_fault, crawl, crawler, harvested, source};
use crate::harness::{Broker, Expect, gzip};
use crate::sources::define;

#[test]
fn traps_end_at_a_limit_that_the_report_names() {
    let site = Site::new([]);
    site.handle(|path| {
        let number: usize = path.rsplit('/').next()?.parse().unwrap_or(0);
        match path.split('/').nth(1)? {
            "line" => Some(page("day", &[&(number + 1).to_string()])),
            "tree" => Some(page("node", &[&(2 * number + 1).to_string(), &(2 * number + 2).to_string()])),
            "self" => Some(page("again", &["more/"])),
            "hops" => Some(redirect(302, &(number + 1).to_string())),
            _ => None,
        }
    });
    let report = |path: &str| {
        let start = [site.url(path), site.url("/self/more/more/more/")];
        crawl(&crawler(&site, json!({ "start": start, "maxDepth": 20, "maxPages": 30 })))
    };
    for (path, pages, limit) in [("/line/0", 22, "maxDepth"), ("/tree/0", 30, "maxPages"), ("/self/", 4, "")] {
        let report = report(path);
        assert!(report["pages"] == pages && report["incomplete"].as_str().unwrap_or("").contains(limit), "{report}");
    }
    assert_fault(&report("/hops/0"), "/hops/10", "10 redirects");
}

#[test]
fn a_hostile_page_fails_alone_and_within_the_memory_limit() {
    let bomb = gzip(vec![b' '; 1 << 20]).repeat(2000);
    let attributes: String = (0..100_000).map(|number| format!(" a{number}")).collect();
    let long_base = format!("<base href='/{}/'>{}", "x".repeat(1 << 20), "<a href=y></a>".repeat(10_000));
    let faults = [
        ("/bomb", answer(200, "Content-Type: text/html\r\nContent-Encoding: gzip", &bomb), "maxPageBytes"),
        ("/twice", answer(200, "Content-Type: text/html\r\nContent-Encoding: gzip", gzip(&bomb)), "maxPageBytes"),
        ("/large", html(vec![b' '; 20 << 20]), "maxPageBytes"),
        ("/deep", html("<div>".repeat(200_000)), "nested"),
        ("/wide", html(format!("<p{attributes}>")), "attributes"),
        ("/links", html(long_base), "its links"),
        ("/cut", answer(200, "Content-Type: text/html\r\nContent-Length: 999", "<p property=dc:title>a"), "broke off"),
        ("/map.xml", answer(200, "Content-Type: text/xml", format!("<urlset>{}", "<a>".repeat(100_000))), "nested"),
    ];
    let links: Vec<_> = faults.iter().map(|(path, ..)| *path).chain(["/fine"]).collect();
    let site = Site::new([("/", page("start", &links)), ("/fine", page("fine", &[]))]);
    faults.iter().for_each(|(path, answer, _)| site.set(path, answer.clone()));
    let broker = Broker::in_memory(&["--allow-outbound", "127.0.0.1", "--max-memory", "256MiB"]);
    define(&broker, "web", &source(&site, json!({}))).expect(201);
    let report = crawl(&broker);
    faults.iter().for_each(|(path, _, cause)| assert_fault(&report, path, cause));
    assert_eq!(harvested(&broker, &site), ["/", "/fine"]);
    assert!(broker.peak_memory() < 256 << 20);
}
