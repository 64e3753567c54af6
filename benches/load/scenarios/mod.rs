//! What is measured. Every measurement gets a new server, and only one server runs at a time.

mod feeds;
mod lamps;
mod operators;
mod store;
mod subscriptions;

use crate::Result;
use crate::city::City;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::Report;
use crate::server::Server;
use crate::writers::Run;

#[derive(Clone, Copy)]
pub enum Scenario {
    Throughput,
    Delay,
    Secure,
    Named,
    Replay,
    Overwrites,
    Hub,
    Operator(&'static operators::Operator),
    OneShape,
    UnrelatedShapes,
    RelatedShapes,
    LowestThreshold,
    MiddleThreshold,
}

pub fn all() -> Vec<(String, Scenario)> {
    let named = [
        ("lamps/throughput", Scenario::Throughput),
        ("lamps/delay", Scenario::Delay),
        ("lamps/secure", Scenario::Secure),
        ("feeds/named", Scenario::Named),
        ("feeds/replay", Scenario::Replay),
        ("store/overwrites", Scenario::Overwrites),
        ("store/hub", Scenario::Hub),
        ("subscriptions/one-shape", Scenario::OneShape),
        ("subscriptions/shapes-unrelated", Scenario::UnrelatedShapes),
        ("subscriptions/shapes-same-predicate", Scenario::RelatedShapes),
        ("subscriptions/threshold-lowest", Scenario::LowestThreshold),
        ("subscriptions/threshold-middle", Scenario::MiddleThreshold),
    ];
    let operators = operators::ALL.iter().map(|each| (format!("operator/{}", each.name), Scenario::Operator(each)));
    named.into_iter().map(|(name, scenario)| (name.into(), scenario)).chain(operators).collect()
}

impl Scenario {
    pub async fn run(self, options: &Options, report: &mut Report) -> Result {
        match self {
            Self::Throughput => lamps::throughput(options, report).await,
            Self::Delay => lamps::delay(options, report).await,
            Self::Secure => lamps::secure(options, report).await,
            Self::Named => feeds::named(options, report).await,
            Self::Replay => feeds::replay(options, report).await,
            Self::Overwrites => store::overwrites(options, report).await,
            Self::Hub => store::hub(options, report).await,
            Self::Operator(operator) => operator.compare(options, report).await,
            Self::OneShape => subscriptions::one_shape(options, report).await,
            Self::UnrelatedShapes => subscriptions::unrelated_shapes(options, report).await,
            Self::RelatedShapes => subscriptions::related_shapes(options, report).await,
            Self::LowestThreshold => subscriptions::thresholds(options, report, "?l ?v", 0).await,
            Self::MiddleThreshold => subscriptions::thresholds(options, report, "?l", 50).await,
        }
    }
}

/// Loads the city and measures updates to all its lamps.
async fn lamp_run(options: &Options, server: Server, city: City, watches: Vec<Watch>, writers: u16) -> Result<Run> {
    server.load(&city.turtle()).await?;
    LampLoad::start(options, &server, city, watches, 0..city.lamps).await?.measure(options, writers).await
}
