//! Who may call and manage a model, and with whose rights it learns.

use serde_json::{Value, json};

use super::{TW, define, delete, examples, occupancy, occupied_rooms, train};
use crate::harness::{Expect, assert_error, eventually};
use crate::named;
use crate::security::Site;
use crate::subscriber::Socket;

fn subscribe(site: &Site, token: &str) -> (Socket, Value) {
    let mut socket = Socket::open(&site.broker);
    let first = socket
        .exchange(&json!({ "subscribe": { "sparql": occupied_rooms(), "authorization": format!("Bearer {token}") } }));
    (socket, first)
}

#[test]
fn only_the_owner_and_grantees_call_a_model_though_others_have_the_same_rights() {
    let site = Site::new(&[]);
    let [owner, guest, other] =
        ["owner", "guest", "other"].map(|name| site.log_in(&format!("{name} --scope read,write")));
    let (broker, rooms) = (&site.broker, json!({ "sparql": occupied_rooms() }));
    let update = format!("{TW} INSERT {{ <urn:s> <urn:guess> ?g }} WHERE {{ BIND(tw:predict('occupied', 50) AS ?g) }}");
    let is_refused = |token: &str| {
        broker.query_request(&occupied_rooms()).bearer_auth(token).expect_error(403, "\"grant\"");
        site.update(token, &update).expect_error(403, "\"grant\"");
        named::define(broker, "refused", &rooms).bearer_auth(token).expect_error(403, "\"grant\"");
        assert_error(&subscribe(&site, token).1, 403, "\"grant\"");
    };
    site.update(&owner, &examples(30)).expect(200);
    define(broker, "occupied", &occupancy(json!({ "grant": ["guest"] }))).expect(401);
    define(broker, "occupied", &occupancy(json!({ "grant": ["guest"] }))).bearer_auth(&owner).expect(201);
    // These leave their plans in the caches, and their views running.
    let [(mut own, _), (mut granted, _)] = [&owner, &guest].map(|token| {
        broker.query_request(&occupied_rooms()).bearer_auth(token).expect(200);
        site.update(token, &update).expect(200);
        subscribe(&site, token)
    });
    named::define(broker, "guests", &rooms).bearer_auth(&guest).expect(201);
    is_refused(&other);
    let partial_admin = site.log_in("partial --scope admin --read-graph default --write-graph default");
    is_refused(&partial_admin);
    define(broker, "occupied", &occupancy(json!({ "grant": ["partial"] }))).bearer_auth(&partial_admin).expect(403);
    for request in [
        broker.get("/models/occupied"),
        train(broker, "occupied"),
        delete(broker, "occupied"),
        define(broker, "occupied", &occupancy(json!({}))),
    ] {
        request.bearer_auth(&guest).expect(403);
    }
    assert_eq!(broker.get("/models").bearer_auth(&guest).expect(200).body, "[]");

    // Other rights give a named subscription a new plan, which still has the grant.
    let status = || broker.get("/subscriptions/guests").bearer_auth(&guest).expect(200).json();
    let sequence = status()["sequence"].as_u64().unwrap();
    site.update(&owner, "INSERT DATA { <urn:den> <urn:light> 80 }").expect(200);
    eventually(|| status()["sequence"] == sequence + 1);
    assert_eq!([own.receive(), granted.receive()].map(|it| it["notification"]["sequence"].as_u64()), [Some(1); 2]);

    define(broker, "occupied", &occupancy(json!({}))).bearer_auth(&owner).expect(200);
    site.update(&owner, "INSERT DATA { <urn:bar> <urn:light> 80 }").expect(200);
    is_refused(&guest);
    assert_error(&granted.receive(), 403, "\"grant\"");
    assert_eq!(own.receive()["notification"]["sequence"], 2);
    eventually(|| status()["state"] == "paused");
    broker.get("/subscriptions/guests/results").bearer_auth(&guest).expect(409);

    define(broker, "occupied", &occupancy(json!({ "grant": ["guest"] }))).bearer_auth(&owner).expect(200);
    eventually(|| status()["sequence"] == sequence + 2);
    site.client("remove guest");
    is_refused(&site.log_in("guest --scope read,write"));
}

#[test]
fn a_named_subscription_follows_what_its_owner_may_call_now() {
    let site = Site::new(&[]);
    let [owner, boss] = ["owner --scope read,write", "boss --scope admin"].map(|words| site.log_in(words));
    let (broker, guest) = (&site.broker, site.log_in("guest --scope read"));
    site.update(&owner, &examples(30)).expect(200);
    define(broker, "occupied", &occupancy(json!({ "grant": ["guest"] }))).bearer_auth(&owner).expect(201);
    let query = format!("{TW} SELECT (tw:predict('occupied', 50) AS ?p) (COUNT(*) AS ?n) {{ ?s <urn:light> ?l }}");
    for (name, token) in [("guest", &guest), ("boss", &boss)] {
        named::define(broker, name, &json!({ "sparql": query })).bearer_auth(token).expect(201);
    }
    let admin = site.log_in("root --scope admin");
    let status = |name| broker.get(&format!("/subscriptions/{name}")).bearer_auth(&admin).expect(200).json();
    site.client("set guest --read-graph urn:elsewhere");
    site.client("set boss --scope read,write");
    eventually(|| status("guest")["sequence"] == 1 && status("boss")["state"] == "paused");
    assert_ne!(status("guest")["state"], "paused");
}

#[test]
fn a_model_learns_only_from_what_its_owner_may_read_now() {
    let site = Site::new(&[]);
    let (broker, admin) = (&site.broker, site.log_in("admin --scope admin"));
    let owner = site.log_in("owner --scope read --read-graph urn:open --read-graph urn:lent");
    let graph = |name| format!("GRAPH <urn:{name}> {{ <urn:a> <urn:p> 1 . <urn:b> <urn:p> 2 }}");
    site.update(&admin, &format!("INSERT DATA {{ {} }}", ["open", "lent", "secret"].map(graph).concat())).expect(200);
    let model = json!({ "sparql": "SELECT ?x { GRAPH ?g { ?s ?p ?x } }", "holdout": 0, "stages": [{ "type": "isolation-forest" }] });
    assert_eq!(define(broker, "m", &model).bearer_auth(&owner).expect(201).json()["rows"]["trained"], 4);
    let mut reseeded = model.clone();
    reseeded["seed"] = 1.into();
    assert_eq!(define(broker, "m", &reseeded).bearer_auth(&admin).expect(200).json()["rows"]["trained"], 4);
    assert_eq!(broker.get("/models/m").bearer_auth(&owner).expect(200).json()["version"], 2);
    site.client("set owner --read-graph urn:open");
    eventually(|| train(broker, "m").bearer_auth(&admin).expect(200).json()["rows"]["trained"] == 2);

    site.client("remove owner");
    eventually(|| broker.get("/models/m").bearer_auth(&admin).expect(200).json()["state"] == "paused");
    train(broker, "m").bearer_auth(&admin).expect_error(403, "owner has been removed");
}
