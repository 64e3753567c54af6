//! The port for orchestrators, and who may do what through it.

use std::io::{Read, Write};

use serde_json::json;

use super::orchestrator::{Orchestrator, runner_address};
use super::{RUNNER, TRIPLES, brief, put, triple};
use crate::harness::{Broker, Expect, connect, eventually, refusal, serve};
use crate::security::{EVERY_QUAD, Site};

#[test]
fn the_port_is_off_unless_asked_for_and_open_to_the_network_only_by_choice() {
    Broker::in_memory(&[]).get("/rdfc.ttl").expect_error(404, "--rdfc-listen");
    let refused = |flags: &[&str]| refusal(serve(&["--memory", "--listen", "127.0.0.1:0"]).args(flags));
    assert!(refused(&["--rdfc-listen", "0.0.0.0:0"]).contains("--no-auth"));
    assert!(refused(&["--rdfc-address", "broker:4001"]).contains("needs --rdfc-listen"));
    for address in ["broker", "a' 'b:1"] {
        assert!(refused(&[RUNNER[0], RUNNER[1], "--rdfc-address", address]).contains("a host and a port"));
    }
    let named = Broker::in_memory(&[RUNNER[0], RUNNER[1], "--rdfc-address", "broker:4001"]);
    assert_eq!(runner_address(&named), "broker:4001");
}

#[test]
fn a_secure_broker_takes_tokens_in_clear_from_the_network_only_by_choice() {
    let folder = tempfile::tempdir().unwrap();
    let secure = |flags: &[&str]| {
        let mut command = serve(&["--secure", "--listen", "127.0.0.1:0", "--data"]);
        command.arg(folder.path()).args(flags);
        command
    };
    assert!(refusal(&mut secure(&["--rdfc-listen", "0.0.0.0:0"])).contains("--rdfc-cleartext"));
    Broker::start(&mut secure(&RUNNER), 1);
    Broker::start(&mut secure(&["--rdfc-listen", "0.0.0.0:0", "--rdfc-cleartext"]), 1);
}

#[test]
fn what_is_not_an_orchestrator_is_hung_up_on() {
    let broker = Broker::in_memory(&[RUNNER[0], RUNNER[1], "--max-header-time", "1s"]);
    for first in ["POST / HTTP/1.1\r\n", "urn:silent"] {
        let (mut connection, mut answer) = (connect(&runner_address(&broker)), Vec::new());
        connection.write_all(first.as_bytes()).unwrap();
        assert_eq!(connection.read_to_end(&mut answer).unwrap(), 0);
    }
}

#[test]
fn processors_have_the_rights_of_their_token() {
    let site = Site::new(&RUNNER);
    let broker = &site.broker;
    let admin = site.log_in("root --scope admin");
    let narrow = site.log_in("narrow --scope read,write --read-graph urn:g --write-graph urn:g");
    site.update(&admin, "INSERT DATA { <urn:s> <urn:p> 'secret' }").expect(200);
    put(broker, "theirs", &json!({ "sparql": EVERY_QUAD })).bearer_auth(&admin).expect(201);
    for (arguments, cause) in [
        (json!({ "query": EVERY_QUAD }), "give the processor a tw:token"),
        (json!({ "subscription": "theirs" }), "give the processor a tw:token"),
        (json!({ "input": "in" }), "give the processor a tw:token"),
        (json!({ "input": "in", "token": "garbage" }), "not a signed JWT"),
        (json!({ "input": "in", "graph": "urn:h", "token": narrow }), "may not write"),
        (json!({ "subscription": "theirs", "token": narrow }), "another client"),
    ] {
        Orchestrator::start(broker, &[arguments]).expect_failure(cause);
    }

    let mut reading = Orchestrator::start(broker, &[json!({ "query": EVERY_QUAD, "token": narrow })]);
    let mut writing =
        Orchestrator::start(broker, &[json!({ "input": "in", "mode": "replace-subjects", "token": narrow })]);
    assert_eq!(brief(&reading.take()), "0");
    writing.ingest(triple("denied"));
    assert!(writing.logged().contains("may not write to the default graph"));
    writing.ingest("<urn:g> { <urn:s> <urn:p> 'mine' }");
    assert_eq!(brief(&reading.take()), "1 +g=<urn:g> o=mine");
    site.client("remove narrow");
    reading.expect_failure("revoked");
    writing.send("<urn:g> { <urn:s> <urn:p> 'late' }");
    writing.expect_failure("revoked");
}

#[test]
fn a_writer_that_loses_its_graph_ends_and_acknowledges_nothing_more() {
    let site = Site::new(&RUNNER);
    let token = site.log_in("ada --scope write --write-graph urn:g");
    let mut writing = Orchestrator::start(&site.broker, &[json!({ "input": "in", "graph": "urn:g", "token": token })]);
    writing.ingest(triple("early"));
    site.client("set ada --write-graph urn:other");
    let update = || site.update(&token, "INSERT DATA { GRAPH <urn:g> { <urn:s> <urn:p> 1 } }");
    eventually(|| update().send().unwrap().status() != 200);
    writing.send(triple("late"));
    writing.expect_failure("the processor has ended: this client may not write to the graph <urn:g>");
}

#[test]
fn a_reader_loses_a_subscription_that_is_no_longer_shared() {
    let site = Site::new(&RUNNER);
    let owner = site.log_in("owner --scope read");
    let share = |public| put(&site.broker, "all", &json!({ "sparql": TRIPLES, "public": public })).bearer_auth(&owner);
    share(true).expect(201);
    let mut pipeline = Orchestrator::start(&site.broker, &[json!({ "subscription": "all", "format": "json" })]);
    assert!(pipeline.logged().starts_with("warn: without a tw:token no cursor is kept"));
    assert_eq!(brief(&pipeline.take()), "0 reset");
    share(false).expect(200);
    pipeline.expect_failure("another client");
}

#[cfg(unix)]
#[test]
fn a_broker_that_stops_says_so_and_closes_its_channels() {
    let broker = Broker::in_memory(&RUNNER);
    let mut pipeline = Orchestrator::start(&broker, &[json!({ "query": EVERY_QUAD })]);
    pipeline.hold("out");
    broker.signal("TERM");
    pipeline.expect_failure("the broker is stopping");
    assert!(broker.wait().success());
}
