//! The log and the checkpoint in `tests/format-1-cluster`, which version 0.1.0 wrote.

use std::process::Command;

use super::{Nats, catch_up, node, writing};
use crate::harness::{Broker, Expect};
use crate::loading::{TOTALS, readings, totals};
use crate::named::insert;

#[test]
fn a_log_of_format_1_opens_whole_and_goes_on_with_blocks() {
    let Some(mut nats) = Nats::start(1, "") else { return };
    nats.kill(0);
    let (fixture, store) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1-cluster/jetstream"), nats.folder.path().join("0"));
    std::fs::create_dir_all(&store).unwrap();
    assert!(Command::new("cp").args(["-R", fixture]).arg(store).status().unwrap().success());
    nats.run(0);

    let (leader, follower) = (writing(node(&nats, &[])), node(&nats, &[]));
    insert(&leader, "new");
    follower.post("/store?default", "text/turtle", readings(0..4000)).expect(200);
    let assert_has_it_all = |node: &Broker| {
        catch_up(node, &leader);
        let sizes = node.select("SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g");
        assert_eq!(sizes, ["g=<urn:checkpoint> n=20^^integer", "g=<urn:log> n=20^^integer"]);
        assert_eq!(node.get("/subscriptions/v/results").expect(200).rows(), ["v=new", "v=old"]);
        assert_eq!(node.select(TOTALS), totals(0..4000, 10));
    };
    [&leader, &follower, &node(&nats, &[])].into_iter().for_each(assert_has_it_all);
}
