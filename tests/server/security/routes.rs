//! Every route, against every kind of bad or insufficient credentials.

use std::collections::BTreeSet;

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use ring::hmac;
use serde_json::json;
use triplewire::internals::now;

use super::{Signer, Site, parts, signed, subscribe, with};
use crate::harness::{Expect, assert_error};
use crate::subscriber::Socket;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Needs {
    Nothing,
    /// It shows each caller only what that may see.
    NoBadCredentials,
    Read,
    Write,
    ReadOrWrite,
    Admin,
    /// To be the owner of the subscription in the path, or an admin.
    Ownership,
    /// To read, in each message.
    Socket,
}

const QUERY: (&str, &str) = ("application/sparql-query", "ASK {}");
const UPDATE: (&str, &str) = ("application/sparql-update", "INSERT DATA { <urn:s> <urn:p> 1 }");
const FORM_UPDATE: (&str, &str) = ("application/x-www-form-urlencoded", "update=INSERT DATA { <urn:s> <urn:p> 1 }");
const TURTLE: (&str, &str) = ("text/turtle", "<urn:s> <urn:p> 1 .");
const MIRROR: (&str, &str) =
    ("application/json", r#"{"stream":"http://SELF/none","graph":"urn:mirror","replace":true}"#);
const SOURCE: (&str, &str) = ("application/json", r#"{"update":"INSERT DATA { [] <urn:p> 1 }"}"#);
const MODEL: (&str, &str) =
    ("application/json", r#"{"sparql":"SELECT ?x { VALUES ?x { 1 2 } }","stages":[{"type":"isolation-forest"}]}"#);
const SHAPES: (&str, &str) =
    ("application/json", r#"{"shapes":"[] <http://www.w3.org/ns/shacl#targetNode> 1 .","mode":"none"}"#);
const NONE: (&str, &str) = ("text/plain", "");

/// A variant of the server's `Route`, a request for it, and what that needs. `ID` stands for a subscription without a name.
type Decision = (&'static str, &'static str, (&'static str, &'static str), Needs);

const DECISIONS: &[Decision] = &[
    ("Sparql", "POST /query", QUERY, Needs::Read),
    ("Sparql", "GET /secure/query?query=ASK{}", NONE, Needs::Read),
    ("Sparql", "POST /sparql", QUERY, Needs::Read),
    ("Sparql", "POST /update", UPDATE, Needs::Write),
    ("Sparql", "POST /secure/update", FORM_UPDATE, Needs::Write),
    ("Sparql", "POST /secure/sparql", UPDATE, Needs::Write),
    ("Sparql", "POST /sparql", FORM_UPDATE, Needs::Write),
    ("Subscribe", "GET /subscribe", NONE, Needs::Socket),
    ("Subscribe", "GET /secure/subscribe", NONE, Needs::Socket),
    ("Sparql", "POST /sparql", ("application/n-quads", "<urn:s> <urn:p> <urn:o> ."), Needs::Write),
    ("Ingest", "GET /ingest", NONE, Needs::Write),
    ("Runner", "GET /rdfc.ttl", NONE, Needs::Nothing),
    ("Store", "GET /store", NONE, Needs::Read),
    ("Store", "HEAD /store?default", NONE, Needs::Read),
    ("Store", "POST /store", TURTLE, Needs::Write),
    ("Store", "PUT /store?default", TURTLE, Needs::Write),
    ("Store", "DELETE /store", NONE, Needs::Write),
    ("Graph", "PUT /store/g", TURTLE, Needs::Write),
    ("Graph", "POST /store/g", TURTLE, Needs::Write),
    ("Graph", "GET /store/g", NONE, Needs::Read),
    ("Graph", "DELETE /store/g", NONE, Needs::Write),
    ("Subscriptions", "GET /subscriptions", NONE, Needs::Read),
    ("Subscription", "GET /subscriptions/ID", NONE, Needs::Ownership),
    ("Subscription", "GET /subscriptions/v", NONE, Needs::Ownership),
    ("Subscription", "PUT /subscriptions/v", QUERY, Needs::Ownership),
    ("Subscription", "DELETE /subscriptions/v", NONE, Needs::Ownership),
    ("Subscription", "PUT /subscriptions/new", QUERY, Needs::Read),
    ("Events", "GET /subscriptions/ID/events", NONE, Needs::Ownership),
    ("Events", "GET /subscriptions/v/events", NONE, Needs::Ownership),
    ("Results", "GET /subscriptions/v/results", NONE, Needs::Ownership),
    ("Results", "GET /subscriptions/ID/results", NONE, Needs::Ownership),
    ("Stream", "GET /subscriptions/ID/ldes", NONE, Needs::Ownership),
    ("Stream", "HEAD /subscriptions/ID/ldes1", NONE, Needs::Ownership),
    ("Catalog", "GET /catalog", NONE, Needs::NoBadCredentials),
    ("Vocabulary", "GET /ns", NONE, Needs::Nothing),
    ("Mirrors", "GET /mirrors", NONE, Needs::Write),
    ("Mirror", "PUT /mirrors/m", MIRROR, Needs::Write),
    ("Mirror", "GET /mirrors/m", NONE, Needs::Write),
    ("Mirror", "DELETE /mirrors/m", NONE, Needs::Write),
    ("Rules", "GET /rules", NONE, Needs::Write),
    ("Rule", "PUT /rules/r", ("application/json", r#"{"ruleset":"rdfs"}"#), Needs::Write),
    ("Rule", "GET /rules/r", NONE, Needs::Write),
    ("Rule", "DELETE /rules/r", NONE, Needs::Write),
    ("Why", "GET /why?triple=<urn:s><urn:p>1", NONE, Needs::Read),
    ("Sources", "GET /sources", NONE, Needs::Write),
    ("Source", "PUT /sources/s", SOURCE, Needs::Write),
    ("Source", "GET /sources/s", NONE, Needs::Write),
    ("Source", "POST /sources/s/records", ("application/json", "{}"), Needs::Write),
    ("Source", "POST /sources/s/records/dry-run", ("application/json", "{}"), Needs::Write),
    ("Source", "POST /sources/s/run", NONE, Needs::Write),
    ("Source", "DELETE /sources/s", NONE, Needs::Write),
    ("Models", "GET /models", NONE, Needs::Read),
    ("Model", "PUT /models/m", MODEL, Needs::Read),
    ("Model", "GET /models/m", NONE, Needs::Read),
    ("Model", "POST /models/m/train", NONE, Needs::Read),
    ("Model", "DELETE /models/m", NONE, Needs::Read),
    ("ModelStages", "GET /model-stages", NONE, Needs::Nothing),
    ("AllShapes", "GET /shapes", NONE, Needs::Write),
    ("Shapes", "PUT /shapes/s", SHAPES, Needs::Write),
    ("Shapes", "GET /shapes/s", NONE, Needs::Write),
    ("Shapes", "GET /shapes/s/document", NONE, Needs::Write),
    ("Shapes", "GET /shapes/s/report", NONE, Needs::Read),
    ("Shapes", "DELETE /shapes/s", NONE, Needs::Write),
    ("Profiles", "GET /jsap", NONE, Needs::ReadOrWrite),
    ("Profile", "GET /jsap/chat", NONE, Needs::ReadOrWrite),
    ("Operation", "GET /jsap/chat/queries/MESSAGES", NONE, Needs::Read),
    ("Operation", "POST /jsap/chat/queries/MESSAGES", NONE, Needs::Read),
    ("Operation", "POST /jsap/chat/updates/SAY", ("application/json", r#"{"bindings":{"text":"hi"}}"#), Needs::Write),
    ("OAuth", "OPTIONS /oauth/token", NONE, Needs::Nothing),
    ("Keys", "GET /.well-known/jwks.json", NONE, Needs::Nothing),
    ("Backup", "GET /backup", NONE, Needs::Admin),
    ("Metrics", "GET /metrics", NONE, Needs::Admin),
    ("Health", "GET /health", NONE, Needs::Nothing),
    ("OpenApi", "GET /openapi.json", NONE, Needs::Nothing),
    ("Home", "GET /", NONE, Needs::Nothing),
];

#[test]
fn every_route_has_a_decision() {
    let source = include_str!("../../../src/app/routes.rs");
    let body = source.split_once("enum Route").unwrap().1.split_once("\n}").unwrap().0;
    let variant = regex::Regex::new(r"(?m)^    ([A-Z]\w*)").unwrap();
    let variants: BTreeSet<_> = variant.captures_iter(body).map(|found| found.get(1).unwrap().as_str()).collect();
    assert_eq!(variants, DECISIONS.iter().map(|decision| decision.0).collect());
}

/// Tokens that differ from a good one in one respect each, and what the refusal says.
fn bad_tokens(site: &Site, good: &str) -> Vec<(String, &'static str)> {
    let pem = std::fs::read_to_string(site.folder.path().join("auth/signing-key.pem")).unwrap();
    let (own, [header, claims]) = (Signer::of(&rcgen::KeyPair::from_pem(&pem).unwrap()), parts(good));
    site.ask(&own.sign(&header, &claims)).expect(200);
    let public =
        hmac::Key::new(hmac::HMAC_SHA256, site.broker.get("/.well-known/jwks.json").expect(200).body.as_bytes());
    vec![
        (own.sign(&header, &with(&claims, "exp", now() - 1)), "expired"),
        (own.sign(&header, &with(&claims, "nbf", now() + 3600)), "not valid yet"),
        (own.sign(&header, &with(&claims, "aud", "another")), "another audience"),
        (own.sign(&header, &with(&claims, "iss", "another")), "another issuer"),
        (Signer::new().sign(&header, &claims), "signature is wrong"),
        (signed(&with(&header, "alg", "none"), &claims, |_| Vec::new()), "not a signed JWT"),
        (signed(&with(&header, "alg", "HS256"), &claims, |it| hmac::sign(&public, it).as_ref().into()), "algorithm"),
        ("garbage".into(), "not a signed JWT"),
    ]
}

#[track_caller]
fn status(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}

#[test]
fn every_route_keeps_to_its_decision() {
    let chat = concat!(env!("CARGO_MANIFEST_DIR"), "/jsap/chat.jsap");
    let site = Site::new(&["--allow-outbound", "127.0.0.1", "--rdfc-listen", "127.0.0.1:0", "--jsap", chat]);
    let [owner, stranger] = ["owner", "stranger"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let [reader, writer, admin] = ["read", "write", "admin"].map(|it| site.log_in(&format!("{it} --scope {it}")));
    let (bad_tokens, (_socket, id)) = (bad_tokens(&site, &owner), site.subscribe(&owner));
    let everything = || site.broker.get("/store").bearer_auth(&admin).expect(200).body;
    let define_named = || assert!(status(site.define(&owner, &json!({ "sparql": QUERY.1 }))) < 300);

    for &(_, line, (content_type, body), needs) in DECISIONS {
        let (method, path) = line.split_once(' ').unwrap();
        let (method, path) = (Method::from_bytes(method.as_bytes()).unwrap(), path.replace("ID", &id));
        let body = body.replace("SELF", &site.broker.addresses[0]);
        let request =
            || site.broker.request(method.clone(), &path).header("content-type", content_type).body(body.clone());
        let as_holder_of = |token: &str| status(request().bearer_auth(token));
        let before = everything();
        define_named();
        if needs == Needs::Nothing {
            assert!(status(request()) < 300 && as_holder_of("garbage") < 300, "{line}");
            continue;
        }
        for (token, cause) in &bad_tokens {
            assert_eq!(as_holder_of(token), 401, "{line}: {cause}");
        }
        if needs == Needs::NoBadCredentials {
            assert!(request().bearer_auth(&owner).expect(200).body.contains(&id), "{line}");
            for others in [request(), request().bearer_auth(&stranger)] {
                assert!(!others.expect(200).body.contains(&id), "{line}");
            }
            continue;
        }
        if needs == Needs::Socket {
            let mut socket = Socket::open_at(&site.broker.addresses[0], &path);
            assert_error(&socket.exchange(&json!({ "subscribe": { "sparql": "ASK {}" } })), 401, "needs credentials");
            for (token, cause) in &bad_tokens {
                assert_error(&socket.exchange(&subscribe("a", token)), 401, cause);
            }
            assert_error(&socket.exchange(&subscribe("a", &writer)), 403, "scope \"read\"");
            let join = |token: Option<&str>| json!({ "subscribe": { "name": "v", "authorization": token.map(|it| format!("Bearer {it}")) } });
            for (token, status) in [(None, 401), (Some("garbage"), 401), (Some(&writer), 403), (Some(&stranger), 403)] {
                assert_error(&socket.exchange(&join(token)), status, "");
            }
            let theirs = json!({ "spuid": format!("sepa://subscription/{id}"), "authorization": stranger });
            assert_error(&socket.exchange(&json!({ "unsubscribe": theirs })), 404, "no such subscription");
            assert_eq!(socket.exchange(&subscribe("a", &reader))["notification"]["sequence"], 0);
            continue;
        }
        assert_eq!(request().expect(401).headers.get_all("www-authenticate").iter().count(), 2, "{line}");
        assert_eq!(status(request().basic_auth(line.replace(':', ""), Some("wrong"))), 401, "{line}");
        if needs == Needs::Admin {
            assert_eq!((as_holder_of(&owner), as_holder_of(&admin)), (403, 200), "{line}");
            continue;
        }
        if needs == Needs::ReadOrWrite {
            assert_eq!((as_holder_of(&reader), as_holder_of(&writer)), (200, 200), "{line}");
            continue;
        }
        assert_eq!(as_holder_of(if needs == Needs::Write { &reader } else { &writer }), 403, "{line}");
        if needs == Needs::Ownership {
            assert_eq!((as_holder_of(&stranger), as_holder_of(&admin) / 100), (403, 2), "{line}");
            define_named();
        }
        assert_eq!(everything(), before, "{line} was refused, but changed the store");
        // 426 asks for a WebSocket, of a caller who has been let in.
        assert!(matches!(as_holder_of(&owner), 200..300 | 426), "{line}");
    }
}
