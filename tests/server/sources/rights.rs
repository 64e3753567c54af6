//! Who may post to a source, and with whose rights it runs.

use reqwest::Method;
use serde_json::json;

use super::{LATEST, define, latest, post, run};
use crate::harness::{Broker, Expect, eventually};
use crate::mirrors::LOOPBACK;
use crate::security::{Site, text};

const RECORD: &str = r#"{"dev":"a","temp":1}"#;

#[test]
fn a_granted_client_can_post_records_and_do_nothing_else() {
    let site = Site::new(&[]);
    let [owner, other] = ["owner", "other"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let (broker, device) = (&site.broker, site.log_in("device --scope records"));
    define(broker, "t", &latest(json!({ "grant": ["device"] }))).bearer_auth(&owner).expect(201);
    post(broker, "t", RECORD).expect(401);
    post(broker, "t", RECORD).bearer_auth(&other).expect_error(403, "\"grant\"");
    assert_eq!(post(broker, "t", RECORD).bearer_auth(&device).expect(200).json(), json!({ "records": 1 }));
    for token in [&device, &other] {
        for request in [
            broker.get("/sources/t"),
            broker.request(Method::DELETE, "/sources/t"),
            broker.post("/sources/t/records/dry-run", "text/plain", RECORD),
            define(broker, "t", &json!({ "update": "DROP ALL" })),
            run(broker, "t"),
        ] {
            request.bearer_auth(token).expect(403);
        }
    }
    for request in [broker.update_request("DROP ALL"), broker.query_request(LATEST), broker.get("/sources")] {
        request.bearer_auth(&device).expect(403);
    }
    assert_eq!(broker.get("/sources").bearer_auth(&other).expect(200).body, "[]");

    site.client("remove device");
    let successor = site.log_in("device --scope records");
    post(broker, "t", RECORD).bearer_auth(&successor).expect(403);
    assert_eq!(broker.get("/sources/t").bearer_auth(&owner).expect(200).json()["grant"], json!([]));
}

#[test]
fn a_source_has_the_rights_that_its_owner_has_now() {
    let site = Site::new(&[]);
    let (broker, secret) = (&site.broker, site.add("owner --scope read,write --write-graph urn:own:*"));
    let (owner, admin) = (site.token("owner", &secret), site.log_in("admin --scope admin"));
    define(broker, "t", &latest(json!({}))).bearer_auth(&owner).expect_error(403, "the default graph");
    let source =
        json!({ "update": "INSERT DATA { GRAPH ?g { <urn:s> <urn:p> 1 } }", "fields": { "g": { "iri": "{g}" } } });
    let narrowed = |scope| {
        text(
            &site
                .token_request("owner", &secret)
                .form(&[("grant_type", "client_credentials"), ("scope", scope)])
                .expect(200)
                .json()["access_token"],
        )
    };
    define(broker, "t", &source).bearer_auth(narrowed("write")).expect_error(403, "a token with fewer");
    define(broker, "t", &source).bearer_auth(&owner).expect(201);
    post(broker, "t", "g\nurn:own:1").bearer_auth(narrowed("read")).expect(403);
    post(broker, "t", "g\nurn:own:1\nurn:foreign").bearer_auth(&admin).expect_error(403, "<urn:foreign>");
    post(broker, "t", "g\nurn:own:2").bearer_auth(&admin).expect(200);
    let graphs =
        broker.query_request("SELECT ?g { GRAPH ?g {} }").bearer_auth(&admin).header("accept", "application/json");
    assert_eq!(graphs.expect(200).rows(), ["g=<urn:own:2>"]);

    site.client("remove owner");
    eventually(|| site.ask(&owner).send().unwrap().status() == 401);
    post(broker, "t", "g\nurn:own:3").bearer_auth(&admin).expect_error(403, "owner has been removed");
    assert_eq!(broker.get("/sources/t").bearer_auth(&admin).expect(200).json()["state"], "paused");
}

#[test]
fn a_broker_without_credentials_gives_no_secret_of_a_source_away_in_a_backup() {
    let (broker, pair) = (Broker::in_memory(&LOOPBACK), rcgen::generate_simple_self_signed([]).unwrap());
    let (own, key) = (&broker.addresses[0], pair.signing_key.serialize_pem());
    for (members, status) in [
        (json!({ "fields": { "s": { "iri": "urn:{token}" }, "token": { "from": "password" } } }), 200),
        (json!({ "url": broker.url("/"), "parameters": { "appid": "x" } }), 403),
        (json!({ "mqtt": { "url": format!("mqtt://{own}"), "topic": "a", "username": "u", "password": "x" } }), 403),
        (
            json!({ "mqtt": { "url": format!("mqtts://{own}"), "topic": "a", "certificate": pair.cert.pem(), "key": key } }),
            403,
        ),
    ] {
        let shown = define(&broker, "t", &latest(members)).expect(201);
        assert!(shown.json()["hasCredentials"] == (status == 403) && !shown.body.contains("PRIVATE"));
        assert_eq!(broker.get("/backup").send().unwrap().status(), status);
        broker.request(Method::DELETE, "/sources/t").expect(204);
    }
}

#[test]
fn a_definition_is_tried_without_being_stored_and_with_the_callers_rights() {
    let site = Site::new(&[]);
    let (broker, writer) = (&site.broker, site.log_in("writer --scope read,write"));
    let definition = [("definition", latest(json!({})).to_string())];
    let attempt = |path, token| broker.post(path, "text/plain", RECORD).query(&definition).bearer_auth(token);
    let tried = attempt("/sources/t/records/dry-run", &writer).expect(200).json();
    let added = "<urn:device:a> <urn:temp> \"1\"^^<http://www.w3.org/2001/XMLSchema#integer> .";
    assert_eq!(tried, json!({ "records": 1, "added": [added], "removed": [] }));
    assert_eq!(broker.get("/sources").bearer_auth(&writer).expect(200).body, "[]");

    let others = ["device --scope records", "reader", "narrow --scope read,write --write-graph urn:own"];
    let tokens = others.map(|client| site.log_in(client));
    for token in &tokens {
        attempt("/sources/t/records/dry-run", token).expect(403);
    }
    define(broker, "t", &latest(json!({}))).bearer_auth(&writer).expect(201);
    attempt("/sources/t/records", &writer).expect_error(400, "\"definition\" is unknown");
    assert_eq!(broker.query_request(LATEST).bearer_auth(&writer).expect(200).rows(), [""; 0]);
}

#[test]
fn an_owner_that_writes_more_than_it_reads_is_not_told_what_has_changed() {
    let site = Site::new(&[]);
    let (broker, owner) =
        (&site.broker, site.log_in("owner --scope read,write --read-graph urn:own --write-graph urn:secret"));
    let guess = |value: &str| format!("INSERT DATA {{ GRAPH <urn:secret> {{ <urn:s> <urn:p> {value} }} }}");
    define(broker, "posted", &json!({ "update": guess("?temp") })).bearer_auth(&owner).expect(201);
    assert_eq!(post(broker, "posted", RECORD).bearer_auth(&owner).expect(200).json(), json!({ "records": 1 }));
    define(broker, "timed", &json!({ "update": guess("1"), "schedule": "PT1H" })).bearer_auth(&owner).expect(201);
    let report = run(broker, "timed").bearer_auth(&owner).expect(200).json();
    assert!(["added", "removed", "error"].iter().all(|member| report[member].is_null()), "{report}");
}
