//! Pushes and mirrors, which one node runs at a time.

use reqwest::Method;
use serde_json::json;

use super::{Nats, node, writing};
use crate::harness::{Broker, Expect, eventually};
use crate::mirrors::others::Publisher;
use crate::mirrors::{COPY, LOOPBACK, follow, wait_for};
use crate::named::{define, insert};
use crate::rdfc::push::Reader;

#[test]
fn the_next_writer_goes_on_with_pushes_and_mirrors() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (first, second, third) = (writing(node(&nats, &LOOPBACK)), node(&nats, &LOOPBACK), node(&nats, &LOOPBACK));
    let (source, reader) = (Broker::in_memory(&[]), Reader::start());
    define(&source, "all", &json!({ "sparql": "CONSTRUCT WHERE { ?s ?p ?o }" })).expect(201);
    follow(&second, &source.url("/subscriptions/all/ldes"), &json!({}));
    define(&third, "hook", &json!({ "push": reader.url() })).expect(201);
    let push = |node: &Broker| node.get("/subscriptions/hook").expect(200).json()["push"].take();
    // A second sender would repeat a sequence, and a second mirror would count a member twice.
    let step = |sequence: usize| {
        if sequence > 0 {
            [&source, &second].into_iter().for_each(|broker| insert(broker, &sequence.to_string()));
            let (head, _) = reader.answer("200 -");
            assert!(head.contains(&format!("triplewire-sequence: {sequence}\r")), "{head}");
        }
        eventually(|| push(&second)["delivered"] == sequence);
        let status = wait_for(&third, |status| status["sequence"] == sequence);
        assert_eq!((&status["members"], &status["resets"]), (&json!(sequence + 1), &json!(0)));
        assert_eq!(third.select(COPY).len(), sequence);
    };
    (0..3).for_each(step);
    first.signal("TERM");
    assert!(first.wait().success());
    (3..6).for_each(step);

    let taken = json!({ "stream": source.url("/"), "graph": "urn:copy" }).to_string();
    second.put("/mirrors/other", "application/json", taken).expect_error(409, "another mirror");
    third.request(Method::DELETE, "/mirrors/m").expect(204);
    assert_eq!(second.get("/mirrors").expect(200).json(), json!([]));
}

#[test]
fn the_next_writer_knows_the_members_that_a_mirror_of_version_1_has_taken() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (first, second, publisher) = (writing(node(&nats, &LOOPBACK)), node(&nats, &LOOPBACK), Publisher::new());
    publisher.list(0..200);
    follow(&second, &publisher.url("/root"), &json!({}));
    wait_for(&second, |status| status["members"] == 200);
    first.signal("TERM");
    assert!(first.wait().success());
    publisher.list(0..201);
    eventually(|| second.select(COPY).len() > 400);
    assert_eq!(second.select(COPY).len(), 402);
}
