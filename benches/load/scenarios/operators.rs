//! One subscription over the whole city for each operator, beside the baseline and with ten times the data.

use std::time::Duration;

use fastrand::Rng;

use crate::city::{self, City, LEVELS};
use crate::options::Options;
use crate::peers::{BASELINE_WRITERS, Peer};
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::{Result, state_check};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
/// As in the query of the `now-window` operator.
const WINDOW: Duration = Duration::from_secs(1);

pub struct Operator {
    pub name: &'static str,
    updates: Updates,
    query: &'static str,
}

/// Each kind is chosen so that many of its updates change the result.
#[derive(Clone, Copy, PartialEq)]
enum Updates {
    /// A random lamp gets a random level.
    Random,
    /// A random lamp gets the highest level yet.
    Rising,
    /// One lamp goes above all others, and back.
    Toggling,
    /// A random lamp gets its power from elsewhere, and with it the lamps that it feeds.
    Rewiring,
    /// A random lamp reports the time.
    Heartbeats,
}

const fn operator(name: &'static str, updates: Updates, query: &'static str) -> Operator {
    Operator { name, updates, query }
}

pub static ALL: &[Operator] = &[
    operator("join", Updates::Random, "SELECT ?l ?r ?v { ?l :road ?r ; :dim ?v }"),
    operator("filter", Updates::Random, "SELECT ?l ?v { ?l :dim ?v FILTER(?v > 500) }"),
    operator("bind", Updates::Random, "SELECT ?l ?watts { ?l :dim ?v BIND(?v * 2 + 5 AS ?watts) }"),
    operator("union", Updates::Random, "SELECT ?l ?x { { ?l :dim ?x } UNION { ?l :label ?x } }"),
    operator("distinct", Updates::Random, "SELECT DISTINCT ?r ?v { ?l :road ?r ; :dim ?v }"),
    operator("optional", Updates::Random, "SELECT ?l ?v { ?l a :Lamp OPTIONAL { ?l :dim ?v FILTER(?v > 500) } }"),
    operator("minus", Updates::Random, "SELECT ?l { ?l a :Lamp MINUS { ?l :dim ?v FILTER(?v > 500) } }"),
    operator("exists", Updates::Random, "SELECT ?l { ?l a :Lamp FILTER EXISTS { ?l :dim ?v FILTER(?v > 500) } }"),
    operator(
        "not-exists",
        Updates::Random,
        "SELECT ?l { ?l a :Lamp FILTER NOT EXISTS { ?l :dim ?v FILTER(?v > 500) } }",
    ),
    operator(
        "subquery",
        Updates::Random,
        "SELECT ?l ?v { ?l :road ?r ; :dim ?v { SELECT ?r (MAX(?x) AS ?v) { ?m :road ?r ; :dim ?x } GROUP BY ?r } }",
    ),
    operator(
        "group",
        Updates::Random,
        "SELECT ?r (COUNT(*) AS ?n) (SUM(?v) AS ?sum) (AVG(?v) AS ?mean) (MIN(?v) AS ?low) (MAX(?v) AS ?high) \
         { ?l :road ?r ; :dim ?v } GROUP BY ?r HAVING(SUM(?v) > 4000)",
    ),
    operator("order-limit", Updates::Rising, "SELECT ?l ?v { ?l :dim ?v } ORDER BY DESC(?v) ?l LIMIT 10"),
    operator("path", Updates::Rewiring, "SELECT ?l { ?l :fedBy+ :station }"),
    operator("ask", Updates::Toggling, "ASK { ?l :dim ?v FILTER(?v >= 1000) }"),
    operator("construct", Updates::Random, "CONSTRUCT { ?l :level ?v . ?r :shows ?v } { ?l :road ?r ; :dim ?v }"),
    operator("describe", Updates::Random, "DESCRIBE ?l { ?l :dim ?v FILTER(?v > 500) }"),
    operator(
        "now-window",
        Updates::Heartbeats,
        "SELECT ?l ?t { ?l :seen ?t FILTER(?t > NOW() - 'PT1S'^^<http://www.w3.org/2001/XMLSchema#dayTimeDuration>) }",
    ),
];

impl Operator {
    pub async fn compare(&self, options: &Options, report: &mut Report) -> Result {
        let rate = async |name: &str, server: Server, city: City, writers: u16| -> Result<f64> {
            let (mut random, mut count) = (Rng::with_seed(1), 0);
            server.load(&(city.turtle() + "\n" + &self.updates.further_data(city, &mut random))).await?;
            let next = |out: &mut Vec<u8>| {
                count += 1;
                self.updates.write(out, city, &mut random, count)
            };
            let window = (self.updates == Updates::Heartbeats).then_some(WINDOW);
            let run =
                state_check::measure(options, &server, writers, &[city::prefixed(self.query)], window, next).await?;
            Ok(report.rate(&format!("{name}, {} lamps", city.lamps), &run))
        };
        let (city, broker) = (City::standard(options), || Server::broker(options, Storage::Memory));
        let small = rate("broker", broker()?, city, options.writers).await?;
        let large = rate("broker", broker()?, City::with_roads(city.roads * 10), options.writers).await?;
        let baseline = rate("baseline", Peer::Baseline.start()?, city, BASELINE_WRITERS).await?;
        report.judge("broker / baseline", small / baseline, Target::AtLeast(200.0));
        report.judge("with ten times the data / without", large / small, Target::AtLeast(0.5));
        Ok(())
    }
}

impl Updates {
    fn further_data(self, city: City, random: &mut Rng) -> String {
        match self {
            Self::Rewiring => {
                city::turtle(city.lamps, |lamp| format!(":lamp{lamp} :fedBy {} .", supply(city, lamp, random)))
            }
            // The first lamp stays in the window, so that the final state is not just empty.
            Self::Heartbeats => city::turtle(city.lamps, |lamp| {
                let year = if lamp == 0 { 2999 } else { 2020 };
                format!(":lamp{lamp} :seen '{year}-01-01T00:00:00Z'^^<{XSD}dateTime> .")
            }),
            Self::Random | Self::Rising | Self::Toggling => String::new(),
        }
    }

    fn write(self, out: &mut Vec<u8>, city: City, random: &mut Rng, count: usize) -> Result {
        let lamp = random.usize(1..city.lamps);
        match self {
            Self::Random => city::overwrite(out, lamp, "dim", random.usize(..LEVELS), ""),
            Self::Rising => city::overwrite(out, lamp, "dim", LEVELS + count, ""),
            Self::Toggling => city::toggle(out, 0, LEVELS),
            Self::Rewiring => city::overwrite(out, lamp, "fedBy", supply(city, lamp, random), ""),
            Self::Heartbeats => city::overwrite(out, lamp, "seen", "?now", "BIND(NOW() AS ?now) "),
        }
    }
}

/// The lamps form ten tiers, each fed from the tier before it. One lamp in ten hangs on a dead spare.
fn supply(city: City, lamp: usize, random: &mut Rng) -> String {
    match lamp / city.roads {
        _ if random.usize(..10) == 0 => ":spare".into(),
        0 => ":station".into(),
        tier => format!(":lamp{}", (tier - 1) * city.roads + random.usize(..city.roads)),
    }
}
