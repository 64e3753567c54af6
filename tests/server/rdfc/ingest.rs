//! `tw:Ingest`, and the WebSocket that does the same.

use serde_json::json;
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::Message;

use super::orchestrator::Orchestrator;
use super::{RUNNER, TRIPLES, quads, triple};
use crate::harness::{Broker, Expect, assert_error};
use crate::subscriber::{Socket, Subscriber};

#[test]
fn an_acknowledged_message_is_durable_and_has_lost_its_envelope() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &RUNNER);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "input": "in", "graph": "urn:g" })]);
    pipeline.ingest("\u{feff}PREFIX sds: <https://w3id.org/sds#>\r\nsds:DataDescription { [] sds:payload <urn:a> } <urn:a> <urn:p> 'x' .");
    pipeline.ingest("_:r <https://w3id.org/sds#payload> <urn:b> <https://w3id.org/sds#DataDescription> .\n<urn:b> <urn:p> \"y\" <urn:h> .");
    drop(broker);
    assert_eq!(quads(&Broker::on_disk(folder.path(), &[])), [r#"<a> <p> "x" <g>"#, r#"<b> <p> "y" <h>"#]);
}

#[test]
fn each_mode_makes_one_commit() {
    let broker = Broker::in_memory(&RUNNER);
    let before = "<urn:a> <urn:p> 'old' ; <urn:q> [ <urn:r> [ <urn:p> 'own' ] ], _:shared . <urn:b> <urn:q> _:shared .
        _:shared <urn:p> 'shared' GRAPH <urn:g> { <urn:a> <urn:p> 'other' }";
    let left = [r#"<a> <p> "other" <g>"#, "<b> <q> _:", r#"_: <p> "shared""#];
    let new = r#"<a> <p> "new""#;
    let json_ld = r#"{"@id":"urn:a","urn:p":"new"}"#;
    for (mut arguments, message, after) in [
        (json!({ "mode": "replace-subjects" }), "<urn:a> <urn:p> 'new' .", vec![new, left[0], left[1], left[2]]),
        (
            json!({ "mode": "replace-subjects" }),
            "<urn:a> <urn:p> 'new' . <urn:b> <urn:q> [] .",
            vec![new, left[0], left[1]],
        ),
        (json!({ "mode": "replace-graph", "format": "application/ld+json" }), json_ld, vec![new, left[0]]),
        (json!({ "mode": "update" }), "\u{feff}CLEAR ALL; INSERT DATA { <urn:a> <urn:p> 'new' };", vec![new]),
    ] {
        broker.update(&format!("CLEAR ALL; INSERT DATA {{ {before} }}"));
        let mut subscriber = Subscriber::new(&broker, "SELECT ?o { <urn:a> <urn:p> ?o }");
        arguments["input"] = "in".into();
        Orchestrator::start(&broker, &[arguments]).ingest(message);
        subscriber.expect(&["o=new"], &["o=old"]);
        assert_eq!(quads(&broker), after);
    }
    broker.update("INSERT DATA { GRAPH <urn:g> { <urn:a> <urn:p> 'new', 'newer' } }");
    let open = |mode| Orchestrator::start(&broker, &[json!({ "input": "in", "mode": mode, "graph": "urn:g" })]);
    open("delete").ingest("<urn:a> <urn:p> 'new' .");
    assert_eq!(quads(&broker), [new, r#"<a> <p> "newer" <g>"#]);
    open("replace-graph").ingest("");
    assert_eq!(quads(&broker), [new]);

    let mut ungraphed = Orchestrator::start(&broker, &[json!({ "input": "in", "mode": "replace-graph" })]);
    ungraphed.ingest("<urn:g> { <urn:a> <urn:p> 'other' }");
    assert_eq!(quads(&broker), [new, left[0]]);
    ungraphed.ingest("");
    assert_eq!(quads(&broker), [left[0]]);
}

#[test]
fn a_bad_message_is_logged_counted_and_passed_on_without_holding_up_the_next() {
    let broker = Broker::in_memory(&[RUNNER[0], RUNNER[1], "--max-body", "1KiB"]);
    broker.update(&format!("INSERT DATA {{ {} {} }}", triple("a"), triple("b")));
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "input": "in", "mode": "delete", "rejects": "bad" })]);
    let half_good = triple("a") + "oops";
    pipeline.send(&half_good);
    assert_eq!(pipeline.reports(2), ["ack 1".into(), format!("bad: {half_good}")]);
    assert!(pipeline.logged().starts_with("error: message 1 is rejected (1 so far): invalid TriG at line 2"));
    pipeline.send("[] <urn:p> 1 .");
    assert_eq!(pipeline.reports(2), ["ack 2", "bad: [] <urn:p> 1 ."]);
    assert!(pipeline.logged().contains("(2 so far): a blank node"));
    pipeline.ingest(" ".repeat(2000));
    assert!(pipeline.logged().contains("--max-body"));
    pipeline.ingest(triple("b"));
    pipeline.acknowledge("bad");
    pipeline.acknowledge("bad");
    pipeline.finish(&["in"]);
    assert_eq!(pipeline.logged(), "info: the input has ended: 1 committed, 3 rejected");
    assert_eq!(quads(&broker), [r#"<s> <p> "a""#]);
}

#[cfg(unix)]
#[test]
fn a_stop_loses_no_reject_to_a_slow_reader() {
    let broker = Broker::in_memory(&RUNNER);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "input": "in", "rejects": "bad" })]);
    ["a", "b", "c"].iter().for_each(|message| pipeline.send(message));
    (0..3).for_each(|_| assert!(pipeline.logged().contains("is rejected")));
    broker.signal("TERM");
    assert_eq!(pipeline.reports(6), ["ack 1", "ack 2", "ack 3", "bad: a", "bad: b", "bad: c"]);
    pipeline.expect_failure("the broker is stopping");
}

#[test]
fn a_silent_reader_of_rejects_holds_up_the_input_only_until_its_timeout() {
    let broker = Broker::in_memory(&[RUNNER[0], RUNNER[1], "--max-backlog", "2KiB"]);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "input": "in", "rejects": "bad", "ackTimeout": 1 })]);
    ["a", "b", "c"].iter().for_each(|message| pipeline.send(message));
    assert_eq!(pipeline.reports(5), ["ack 1", "ack 2", "ack 3", "bad: a", "bad: b"]);
    let logged = [(); 4].map(|()| pipeline.logged());
    assert!(logged[3].contains("only logged: the reader of <bad> did not acknowledge"), "{logged:?}");
    pipeline.ingest(triple("good"));
}

#[test]
fn a_second_writer_of_a_channel_is_refused_and_the_first_goes_on() {
    let broker = Broker::in_memory(&RUNNER);
    let ingest = |input| json!({ "input": input, "rejects": "bad" });
    let mut pipeline = Orchestrator::start(&broker, &[ingest("in"), ingest("other"), ingest("in")]);
    assert!(pipeline.logged().starts_with("error: the processor has ended: <bad> has a writer already"));
    assert!(pipeline.logged().contains("already"));
    assert_eq!(pipeline.closed(), "other");
    pipeline.send("oops");
    assert_eq!(pipeline.reports(2), ["ack 1", "bad: oops"]);
    Orchestrator::start(&broker, &[json!({ "query": TRIPLES, "removals": "out" })])
        .expect_failure("<out> has a writer already");
}

#[test]
fn a_loop_through_the_same_subscription_does_not_deadlock() {
    let broker = Broker::in_memory(&RUNNER);
    let watch = json!({ "query": TRIPLES, "additionsOnly": "true" });
    let mut pipeline = Orchestrator::start(&broker, &[watch, json!({ "input": "in" })]);
    broker.update(&format!("INSERT DATA {{ {} }}", triple(0)));
    for turn in 0..20 {
        // As a JavaScript processor does, it acknowledges only after its own message has been.
        assert_eq!(pipeline.hold("out"), triple(turn));
        pipeline.ingest(triple(turn + 1));
        pipeline.acknowledge("out");
    }
}

#[test]
fn a_websocket_writer_commits_each_message_and_hears_of_bad_ones() {
    let broker = Broker::in_memory(&["--max-frame", "1KiB"]);
    broker.get("/ingest?mode=replace-graph&grahp=urn:g").expect_error(400, "\"grahp\" is unknown");
    broker.get("/ingest").expect_error(426, "ws://");
    let mut subscriber = Subscriber::new(&broker, "SELECT ?o { GRAPH <urn:g> { ?s ?p ?o } }");
    let mut socket = Socket::open_at(&broker.addresses[0], "/ingest?mode=replace-subjects&graph=urn:g");
    for message in [Message::text(triple("a")), Message::text("oops"), Message::binary(triple("b"))] {
        socket.0.send(message).unwrap();
    }
    let report = socket.receive();
    assert_error(&report, 400, "invalid TriG");
    assert_eq!((&report["message"], &report["rejected"]), (&json!(2), &json!(1)));
    subscriber.expect(&["o=a"], &[]);
    subscriber.expect(&["o=b"], &["o=a"]);
    assert_error(&socket.exchange(&json!("x".repeat(2000))), 413, "--max-frame");
    assert_eq!(socket.close_code(), 1009);
}

#[test]
fn triple_terms_pass_through_a_pipeline_and_lead_to_the_blank_nodes_in_them() {
    let (source, broker) = (Broker::in_memory(&RUNNER), Broker::in_memory(&RUNNER));
    source.update("INSERT DATA { <urn:a> <urn:p> <<( <urn:s> <urn:q> 'new'@en--ltr )>> }");
    broker.update("INSERT DATA { <urn:a> <urn:p> <<( _:own <urn:q> _:shared )>> . <urn:b> <urn:p> <<( _:shared <urn:q> <urn:c> )>> .
        _:own <urn:q> 'own' {| <urn:at> 1 |} . <urn:a> <urn:p> 'old' {| <urn:at> 2 {| <urn:by> 3 |} |} .
        _:shared <urn:q> 'shared' }");
    let message = Orchestrator::start(&source, &[json!({ "query": TRIPLES, "removals": "gone" })]).take();
    Orchestrator::start(&broker, &[json!({ "input": "in", "mode": "replace-subjects" })]).ingest(message);
    let left = [r#"<a> <p> <<( <s> <q> "new"@en--ltr )>>"#, "<b> <p> <<( _: <q> <c> )>>", r#"_: <q> "shared""#];
    assert_eq!(quads(&broker), left);
}
