//! The requests of RDF-Connect's stock SPARQL ingest processor, and of writers that can only be given a URL.

use tokio_tungstenite::tungstenite::Message;

use super::{quads, triple};
use crate::harness::{Broker, Expect, eventually};
use crate::security::{EVERY_QUAD, Site};
use crate::subscriber::{Socket, Subscriber};

const FORM: &str = "application/x-www-form-urlencoded; charset=UTF-8";

fn form(update: &str, token: &str) -> String {
    format!(
        "update={}&access-token={token}",
        url::form_urlencoded::byte_serialize(update.as_bytes()).collect::<String>()
    )
}

#[test]
fn its_update_of_many_subjects_is_one_cheap_commit() {
    let broker = Broker::in_memory(&[]);
    let data = |value| (0..400).map(|n| format!("<urn:s{}> <urn:p{n}> {value} .", n / 10)).collect::<String>();
    broker.update(&format!("INSERT DATA {{ GRAPH <urn:g> {{ {} }} }}", data(1)));
    let mut subscriber = Subscriber::new(&broker, "SELECT (SUM(?o) AS ?n) { GRAPH <urn:g> { ?s ?p ?o } }");
    // As a product, these would be 10 to the 40th rows.
    let patterns: String = (0..40).map(|n| format!("<urn:s{n}> ?p_{n} ?o_{n}. ")).collect();
    let update = format!(
        "WITH <urn:g> DELETE {{ {patterns} }} WHERE {{ {patterns} }}; INSERT DATA {{ GRAPH <urn:g> {{ {} }} }};",
        data(2)
    );
    broker.post("/sparql", FORM, form(&update, "unused")).expect(200);
    subscriber.expect(&["n=800^^integer"], &["n=400^^integer"]);
}

#[test]
fn its_bare_statements_go_to_the_same_url() {
    let broker = Broker::in_memory(&[]);
    broker.post("/sparql?access-token=unused", "application/n-triples", triple("a")).expect(200);
    broker.post("/update", "application/n-quads", "<urn:s> <urn:p> \"b\" <urn:g> .").expect(200);
    broker.post("/update", "application/n-quads", triple("c") + "oops").expect_error(400, "line 2");
    broker.post("/query", "application/n-quads", triple("d")).expect(415);
    assert_eq!(quads(&broker), [r#"<s> <p> "a""#, r#"<s> <p> "b" <g>"#]);
}

#[test]
fn its_token_is_a_parameter() {
    let site = Site::new(&["--max-frame", "4KiB"]);
    let (broker, [writer, reader]) =
        (&site.broker, ["write", "read"].map(|it| site.log_in(&format!("{it} --scope {it}"))));
    let insert = |value: &str| format!("INSERT DATA {{ {} }}", triple(value));
    for (token, status) in [("garbage", 401), ("", 401), (&reader, 403), (&writer, 200)] {
        broker.post("/sparql", FORM, form(&insert(&format!("form{status}")), token)).expect(status);
        for path in ["/sparql", "/store"] {
            let statement = triple(format!("{path}{status}"));
            broker.post(&format!("{path}?access-token={token}"), "application/n-quads", statement).expect(status);
        }
    }
    let long = form(&format!("{}{}", " ".repeat(5000), insert("long")), &writer);
    broker.post("/update", FORM, &long).expect(401);
    broker.post(&format!("/update?access-token={writer}"), FORM, &long).expect(200);
    broker.get(&format!("/store?access-token={reader}")).expect(401);
    let mut socket = Socket::open_at(&broker.addresses[0], &format!("/ingest?access-token={writer}"));
    socket.0.send(Message::text(triple("socket"))).unwrap();
    let stored = || broker.query_request(EVERY_QUAD).bearer_auth(&reader).expect(200).rows();
    eventually(|| stored().contains(&"o=socket".into()));
    assert_eq!(stored(), ["o=/sparql200", "o=/store200", "o=form200", "o=long", "o=socket"]);
}
