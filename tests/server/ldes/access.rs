//! Who may read a stream, and what the catalogue shows them.

use reqwest::Method;
use serde_json::json;

use super::reader::{Crawl, FORMATS, Quads, iri, value};
use super::{VIEWS, define, definition, dim, lamps};
use crate::harness::{Broker, Expect};
use crate::security::Site;

const ELSEWHERE: &str = "https://elsewhere.example";

#[test]
fn public_opens_one_stream_to_anyone_and_nothing_else() {
    let site = Site::new(&[]);
    let broker = &site.broker;
    let [owner, guest, stranger] =
        ["owner", "guest", "stranger"].map(|it| site.log_in(&format!("{it} --scope read,write")));
    definition(broker, "open", json!({ "public": true, "pageSize": 1 })).bearer_auth(&owner).expect(201);
    definition(broker, "closed", json!({ "grant": ["guest"], "pageSize": 1 })).bearer_auth(&owner).expect(201);
    site.update(&owner, "INSERT DATA { <urn:s> <urn:p> 1 }").expect(200);
    for view in VIEWS {
        let crawl = Crawl::of(broker, "open", view);
        assert_eq!(crawl.state().len(), 1);
        assert!(crawl.pages.iter().all(|page| page.reply.header("cache-control").starts_with("public, ")));
        for method in [Method::GET, Method::OPTIONS] {
            let request = |name| broker.request(method.clone(), &format!("/subscriptions/{name}/{view}"));
            let reply = request("open").header("origin", ELSEWHERE).send().unwrap().error_for_status().unwrap();
            assert_eq!(reply.headers()["access-control-allow-origin"], "*");
            request("closed").header("origin", ELSEWHERE).bearer_auth(&owner).expect_error(403, "--allow-origin");
        }
        broker.get(&format!("/subscriptions/open/{view}")).header("host", "other.example").expect(403);

        let path = format!("/subscriptions/closed/{view}");
        let root = broker.get(&path).bearer_auth(&guest).expect(200);
        let epoch = root.body.split("tw:epoch \"").nth(1).unwrap().split('"').next().unwrap();
        for (path, caching) in
            [(path.clone(), "no-cache"), (format!("{path}/{epoch}/page/0"), "max-age=604800, immutable")]
        {
            let reply = broker.get(&path).bearer_auth(&guest).expect(200);
            assert_eq!(reply.header("cache-control"), format!("private, {caching}"));
            broker.get(&path).header("if-none-match", reply.header("etag")).expect(401);
            broker.get(&path).bearer_auth(&stranger).expect(403);
        }
    }
    broker.get("/store").expect(401);
    broker.request(Method::DELETE, "/subscriptions/open").expect(401);

    let listed = |token: Option<&str>| {
        let request = token.into_iter().fold(broker.get("/catalog"), |request, token| request.bearer_auth(token));
        let reply = request.expect(200);
        assert_eq!(reply.header("cache-control"), "private, no-cache");
        Vec::from_iter(
            Quads::parse(&reply.body, "text/turtle").pairs("dct:identifier").into_iter().map(|it| value(it.1)),
        )
    };
    assert_eq!([listed(None), listed(Some(&stranger))], [["open"], ["open"]]);
    assert_eq!([listed(Some(&owner)), listed(Some(&guest))], [["closed", "open"], ["closed", "open"]]);
}

#[test]
fn the_catalogue_describes_each_stream() {
    let broker = Broker::in_memory(&[]);
    let (title, license) = ("Lamps \"> .\n<urn:s> <urn:p>", "https://creativecommons.org/publicdomain/zero/1.0/");
    let metadata = json!({ "title": title, "description": "All of them", "license": license, "publisher": "The city" });
    define(&broker, "lamps", json!({ "metadata": metadata }));
    for format in FORMATS {
        let reply = broker.get("/catalog").header("accept", format).expect(200);
        let catalog = Quads::parse(&reply.body, reply.header("content-type"));
        let dataset = catalog.one(&broker.url("/catalog"), "dcat:dataset");
        let said = ["dct:title", "dct:description", "dct:license"].map(|property| catalog.one(&dataset, property));
        assert_eq!(said, [title, "All of them", license]);
        assert_eq!(catalog.one(&catalog.one(&dataset, "dct:publisher"), "foaf:name"), "The city");
        let streams = VIEWS.map(|view| broker.url(&format!("/subscriptions/lamps/{view}#stream")));
        assert_eq!(catalog.all(&dataset, "dcat:distribution"), streams);
        assert!(streams.iter().all(|stream| catalog.one(stream, "dcat:accessURL") == *stream));
        broker.get("/catalog").header("accept", format).header("if-none-match", reply.header("etag")).expect(304);
    }
}

#[test]
fn the_vocabulary_defines_every_term_that_streams_use() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "all", json!({}));
    define(&broker, "lamps", lamps(json!({})));
    (0..2).for_each(|value| dim(&broker, [0], value));
    let crawls = ["all", "lamps"].map(|name| VIEWS.map(|view| Crawl::of(&broker, name, view)));
    let members = crawls.iter().flatten().flat_map(|crawl| &crawl.members);
    let quads = members.flat_map(|member| &member.quads.0);
    let terms = quads.flat_map(|quad| [value(quad.predicate.clone()), value(quad.object.clone())]);
    let used: std::collections::BTreeSet<_> = terms.filter(|term| term.starts_with(&iri("tw:"))).collect();
    assert_eq!(used.len(), 10, "{used:?}");
    for format in FORMATS {
        let reply = broker.get("/ns").header("accept", format).header("origin", ELSEWHERE).expect(200);
        let defined = Quads::parse(&reply.body, reply.header("content-type"));
        assert!(used.iter().all(|term| defined.optional(term, "rdf:type").is_some()));
    }
}
