//! A socket's updates on their way through the leader.

use super::{Nats, node, writing};
use crate::socket_updates::{COUNTER, expect_replies, prepare, while_counting};

#[test]
fn they_keep_their_order_on_any_node_and_through_a_change_of_leader() {
    let Some(nats) = Nats::start(1, "") else { return };
    let (leader, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    prepare(&leader);
    while_counting(&leader, 0..400, |socket| expect_replies(socket, 0..400));
    while_counting(&follower, 400..3000, |socket| {
        expect_replies(socket, 400..1100);
        leader.signal("KILL");
        expect_replies(socket, 1100..3000);
    });
    assert_eq!(follower.select(COUNTER), ["n=3000^^integer"]);
}
