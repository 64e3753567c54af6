//! What is measured. Only one server runs at a time.

mod alerts;
mod brick;
mod cluster;
mod embedded;
mod feeds;
mod history;
mod interfaces;
mod keywords;
mod lamps;
mod lighting;
mod models;
mod neighbours;
mod operators;
mod queries;
mod rules;
mod soak;
mod sources;
mod store;
mod subscriptions;

use futures_util::future::LocalBoxFuture;

use crate::Result;
use crate::city::City;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::Report;
use crate::server::Server;
use crate::writers::Run;

type Measure = dyn for<'a> Fn(&'a Options, &'a mut Report) -> LocalBoxFuture<'a, Result>;

pub struct Scenario {
    pub name: String,
    /// Whether it runs when no names are given.
    pub is_usual: bool,
    pub run: Box<Measure>,
}

fn scenario(name: &str, run: impl AsyncFn(&Options, &mut Report) -> Result + Copy + 'static) -> Scenario {
    let run: Box<Measure> = Box::new(move |options, report| Box::pin(async move { run(options, report).await }));
    Scenario { name: name.into(), is_usual: true, run }
}

pub fn all() -> Vec<Scenario> {
    let mut all = vec![
        scenario("lamps/throughput", lamps::throughput),
        scenario("lamps/socket", lamps::socket),
        scenario("lamps/spread", lamps::spread),
        scenario("lamps/embedded", embedded::lamps),
        scenario("lamps/shared-roads", lamps::shared_roads),
        scenario("lamps/delay", lamps::delay),
        scenario("lamps/baseline", lamps::baseline),
        scenario("lamps/broadcast", lamps::broadcast),
        scenario("lamps/secure", lamps::secure),
        scenario("queries/selective", queries::selective),
        scenario("queries/scans", queries::scans),
        scenario("store/overwrites", store::overwrites),
        scenario("store/hub", store::hub),
        scenario("history", history::compare),
        scenario("lighting", lighting::compare),
        scenario("brick", brick::compare),
        scenario("rules/sensors", rules::sensors),
        scenario("interfaces/graph-store", interfaces::graph_store),
        scenario("interfaces/subscribe", interfaces::subscribe),
        scenario("interfaces/events", interfaces::events),
        scenario("interfaces/jsap", interfaces::jsap),
        scenario("sources/csv", sources::csv),
        scenario("sources/mqtt", sources::mqtt),
        scenario("feeds/named", feeds::named),
        scenario("feeds/replay", feeds::replay),
        scenario("alerts", alerts::compare),
        scenario("models", models::compare),
        scenario("cluster", cluster::compare),
        scenario("subscriptions/one-shape", subscriptions::one_shape),
        scenario("subscriptions/keywords", keywords::compare),
        scenario("subscriptions/shapes-unrelated", subscriptions::unrelated_shapes),
        scenario("subscriptions/shapes-same-predicate", subscriptions::related_shapes),
        scenario("subscriptions/threshold-lowest", async |o, r| subscriptions::thresholds(o, r, "?l ?v", 0).await),
        scenario("subscriptions/threshold-middle", async |o, r| subscriptions::thresholds(o, r, "?l", 50).await),
    ];
    all.extend(operators::ALL.iter().map(|operator| {
        scenario(&format!("operator/{}", operator.name), async move |o, r| operator.compare(o, r).await)
    }));
    all.push(Scenario { is_usual: false, ..scenario("routing", lamps::routing) });
    all.extend(neighbours::all());
    all.push(Scenario { is_usual: false, ..scenario("soak", soak::run) });
    all
}

/// Loads the city and measures updates to all its lamps.
async fn lamp_run(options: &Options, server: Server, city: City, watches: Vec<Watch>, writers: u16) -> Result<Run> {
    server.load(&city.turtle()).await?;
    LampLoad::start(options, &server, city, watches, 0..city.lamps).await?.measure(options, writers).await
}
