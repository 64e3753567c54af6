//! The terms of RDF 1.2 in forwarded commands and in the log.

use super::nats::Nats;
use super::{catch_up, node, writing};
use crate::harness::Expect;
use crate::triple_terms::{DATA, assert_has_data};

#[test]
fn a_document_sent_to_a_follower_reaches_every_node_whole() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (writer, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    follower.post("/store?default", "text/turtle", DATA).expect(201);
    for node in [&writer, &follower, &node(&nats, &[])] {
        catch_up(node, &writer);
        assert_has_data(node);
    }
}
