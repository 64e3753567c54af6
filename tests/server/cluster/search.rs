//! Each node searches its own copy of the data.

use super::nats::Nats;
use super::{catch_up, node, writing};
use crate::harness::Expect;
use crate::search::{search, titles};
use crate::subscriber::Subscriber;

#[test]
fn a_follower_finds_words_and_keeps_a_keyword_alert() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (writer, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    let mut alert = Subscriber::new(&follower, &search("w7 road"));
    writer.post("/store?default", "text/turtle", titles(10_000)).expect(201);
    alert.expect(&["d=<urn:d7>"], &[]);
    catch_up(&follower, &writer);
    assert_eq!(follower.select(&search("w9999")), ["d=<urn:d9999>"]);
}
