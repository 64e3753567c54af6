//! Every way to commit meets the shapes, and goes on after a refusal.

use reqwest::Method;
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::{TEMPERATURES, define, update};
use crate::harness::{Broker, Expect, assert_error, eventually};
use crate::mirrors::{self, LOOPBACK};
use crate::mosquitto::Mosquitto;
use crate::outbound::{Mock, response};
use crate::subscriber::Socket;
use crate::{named, sources};

const BAD: &str = "<urn:bad> <urn:temp> \"warm\" .";
const CAUSE: &str = "which is not a valid xsd:integer";

fn guarded() -> Broker {
    let broker = Broker::in_memory(&LOOPBACK);
    define(&broker, "t?graph=default&graph=urn:copy", TEMPERATURES).expect(201);
    broker
}

#[test]
fn requests_and_sockets_are_refused() {
    let (broker, remote) = (guarded(), Mock::reading(|_, _| response(200, "Content-Type: text/turtle", BAD)));
    sources::define(&broker, "s", &sources::latest(json!({}))).expect(201);
    for request in [
        broker.put("/store?default", "text/turtle", BAD),
        broker.post("/store?graph=urn:copy", "text/turtle", BAD),
        broker.post("/update", "application/n-triples", BAD),
        update(&broker, &format!("LOAD <http://{}/>", remote.address)),
        update(&broker, &format!("INSERT DATA {{ GRAPH :h {{ {BAD} }} }} ; MOVE :h TO DEFAULT")),
        sources::post(&broker, "s", r#"[{"dev":"a","temp":1},{"dev":"b","temp":"warm"}]"#),
    ] {
        assert_eq!(request.expect_error(422, CAUSE).json()["error"], "invalid_data");
    }
    let log =
        format!("VERSION \"1.2-messages\"\n<urn:a> <urn:temp> 1 .\nMESSAGE\n{BAD}\nMESSAGE\n<urn:late> <urn:temp> 1 .");
    assert!(broker.post("/store?default", "text/turtle", log).expect_error(422, CAUSE).json()["report"].is_object());

    let mut socket = Socket::open(&broker);
    for (alias, triple) in [("bad", BAD), ("good", "<urn:b> <urn:temp> 2")] {
        socket.send(&json!({ "update": { "sparql": format!("INSERT DATA {{ {triple} }}"), "alias": alias } }));
    }
    let refusal = socket.receive();
    assert_error(&refusal, 422, CAUSE);
    assert!(
        refusal["alias"] == "bad" && refusal["report"].is_object() && socket.receive()["updated"]["alias"] == "good"
    );

    let mut ingest = Socket::open_at(&broker.addresses[0], "/ingest");
    [BAD, "<urn:c> <urn:temp> 3 ."].into_iter().for_each(|text| ingest.0.send(Message::text(text)).unwrap());
    eventually(|| broker.ask("ASK { <urn:c> ?p ?o }"));
    assert_eq!(broker.select("SELECT ?s { ?s ?p ?o }"), ["s=<urn:a>", "s=<urn:b>", "s=<urn:c>"]);

    let once = || update(&broker, &format!("INSERT DATA {{ {BAD} }}")).header("idempotency-key", "k");
    once().expect(422);
    broker.request(Method::DELETE, "/shapes/t").expect(204);
    once().expect(200);
}

#[test]
fn a_refused_message_is_counted_and_kept_and_takes_no_other_with_it() {
    let Some(mosquitto) = Mosquitto::start("") else { return };
    let broker = Broker::in_memory(&LOOPBACK);
    define(&broker, "n", ":S sh:targetObjectsOf :n ; sh:datatype xsd:integer .").expect(201);
    sources::define(&broker, "n", &sources::mqtt::numbers(&mosquitto, None)).expect(201);
    let line = |number| if number % 500 == 7 { format!("{number}.5\n") } else { format!("{number}\n") };
    mosquitto.publish_lines("n", &(0..2000).map(line).collect::<String>());
    eventually(|| sources::status(&broker, "n")["accepted"] == 1996);
    let status = sources::status(&broker, "n");
    assert!(
        status["rejected"] == 4 && status["lastRejected"][0]["error"].as_str().unwrap().contains("1507.5"),
        "{status}"
    );
    assert_eq!(sources::mqtt::held(&broker), 1996);
}

#[test]
fn a_mirror_waits_until_its_stream_is_valid_again() {
    let (source, broker) = (Broker::in_memory(&[]), guarded());
    named::define(&source, "all", &json!({ "sparql": "CONSTRUCT WHERE { ?s ?p ?o }" })).expect(201);
    source.update(&format!("INSERT DATA {{ {BAD} <urn:a> <urn:temp> 1 }}"));
    mirrors::follow(&broker, &source.url("/subscriptions/all/ldes"), &json!({}));
    mirrors::wait_for(&broker, |status| status["error"].as_str().is_some_and(|error| error.contains(CAUSE)));
    assert_eq!(broker.select(mirrors::COPY), [""; 0]);
    source.update(&format!("DELETE DATA {{ {BAD} }}"));
    eventually(|| broker.select(mirrors::COPY).len() == 1);
}
