//! The lighting benchmark of SEPA's authors (<https://github.com/arces-wot/sepatools>), rebuilt from its shape: roads
//! of four sizes, posts with a lamp and two sensors, and updates to a whole road or to one lamp.

use std::fmt::Write as _;
use std::io::Write as _;

use crate::city::prefixed;
use crate::client::Http;
use crate::options::Options;
use crate::peers::{self, BASELINE_WRITERS, Peer};
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::state_check::Followers;
use crate::writers::{Length, Writers};
use crate::{Result, ensure};

/// For each size of road: its posts, how many such roads there are, and on how many of them every lamp is watched.
/// The road after those is watched as a whole.
const SIZES: [(usize, usize, usize); 4] = [(10, 100, 5), (25, 100, 4), (50, 100, 3), (100, 10, 7)];
/// A prime, so that updates go round all the lamps without following the roads.
const STRIDE: usize = 7_919;

#[derive(Default)]
struct Town {
    turtle: String,
    roads: usize,
    /// By lamp: whether a subscription gives its dimming. None is in two.
    watched: Vec<bool>,
    queries: Vec<String>,
}

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    let town = Town::new(options)?;
    println!("  {} roads, {} lamps, {} subscriptions", town.roads, town.watched.len(), town.queries.len());
    let rates = async |name: &str, server: Server, queries: &[String], writers: u16| {
        town.rates(options, report, name, server, queries, writers).await
    };
    let broker =
        rates("broker, synced", Server::broker(options, Storage::Disk)?, &town.queries, options.writers).await?;
    if options.alone {
        return Ok(());
    }
    let baseline = rates("baseline", Peer::Baseline.start()?, &town.queries, BASELINE_WRITERS).await?;
    let on_disk = rates("Oxigraph on disk", peers::oxigraph(Storage::Disk)?, &[], options.writers).await?;
    let in_memory = rates("Oxigraph in memory", peers::oxigraph(Storage::Memory)?, &[], options.writers).await?;
    for (index, profile) in ["roads", "lamps"].into_iter().enumerate() {
        report.judge(&format!("{profile}: speed / the baseline's"), broker[index] / baseline[index], Target::TWICE);
        let oxigraph = on_disk[index].max(in_memory[index]);
        report.judge(&format!("{profile}: speed / Oxigraph's"), broker[index] / oxigraph, Target::TWICE);
    }
    Ok(())
}

impl Town {
    fn new(options: &Options) -> Result<Self> {
        let mut town = Self { turtle: prefixed(""), ..Self::default() };
        for (posts, roads, by_lamp) in SIZES {
            let by_lamp = options.scaled(by_lamp);
            for place in 0..options.scaled(roads).max(by_lamp + 1) {
                let road = town.roads;
                town.roads += 1;
                writeln!(town.turtle, ":road{road} a :Road .")?;
                for _ in 0..posts {
                    let lamp = town.watched.len();
                    town.watched.push(place <= by_lamp);
                    write_post(&mut town.turtle, road, lamp)?;
                    if place < by_lamp {
                        town.queries.push(prefixed(&format!("SELECT ?dimming {{ {} }}", one_lamp(lamp))));
                    }
                }
                if place == by_lamp {
                    town.queries.push(prefixed(&format!("SELECT ?lamp ?dimming {{ {} }}", lamps_of(road))));
                }
            }
        }
        Ok(town)
    }

    /// One writer sets each road in turn from "0" to "100", as the authors do. Then many set single lamps.
    async fn rates(
        &self,
        options: &Options,
        report: &Report,
        name: &str,
        server: Server,
        queries: &[String],
        writers: u16,
    ) -> Result<[f64; 2]> {
        server.load(&self.turtle).await?;
        let (followers, lamps) = (Followers::start(options, &server, queries).await?, self.watched.len());
        let at_full = async |expected: usize| -> Result {
            let query = prefixed("SELECT ?lamp { ?lamp :dimming '100' }");
            let found = Http::connect(&server.endpoint).await?.count_rows(&query).await?;
            ensure!(found == expected, "{name} has {found} lamps at 100, and not {expected}");
            Ok(())
        };

        let mut road = 0;
        let next = |out: &mut Vec<u8>| {
            road += 1;
            set(out, "?lamp", 100, &lamps_of(road - 1))
        };
        let mut by_road = Writers::connect(&server, 1).await?.run(Length::Updates(self.roads), next).await?;
        followers.account_for(queries.len(), &mut by_road).await?;
        at_full(lamps).await?;

        let (mut sent, mut owed) = (0, 0);
        let next = |out: &mut Vec<u8>| {
            let lamp = sent * STRIDE % lamps;
            sent += 1;
            owed += usize::from(self.watched[lamp] && !queries.is_empty());
            set(out, &format!(":lamp{lamp}"), 100 + sent, &one_lamp(lamp))
        };
        let mut by_lamp =
            Writers::connect(&server, writers).await?.run(Length::Time(options.seconds / 2), next).await?;
        followers.account_for(owed, &mut by_lamp).await?;
        at_full(lamps.saturating_sub(sent)).await?;
        Ok([
            report.rate(&format!("{name}: roads, one writer"), &by_road),
            report.rate(&format!("{name}: lamps, {writers} writers"), &by_lamp),
        ])
    }
}

/// 21 triples.
fn write_post(out: &mut String, road: usize, n: usize) -> Result {
    let (latitude, longitude) = (44.0 + road as f64 / 1e3, 11.0 + n as f64 / 1e5);
    writeln!(
        out,
        ":road{road} :post :post{n} .\n\
         :post{n} a :Post ; :latitude '{latitude:.5}' ; :longitude '{longitude:.5}' ; :lamp :lamp{n} ; \
         :sensor :temperature{n}, :presence{n} .\n\
         :lamp{n} a :Lamp ; :dimming '0' ; :status :Off ; :kind :Led ."
    )?;
    for (kind, unit, value) in [("temperature", "Celsius", 5 + n % 20), ("presence", "Boolean", n % 2)] {
        let time = 1_700_000_000 + n;
        writeln!(out, ":{kind}{n} a :Sensor ; :kind :{kind} ; :unit :{unit} ; :value '{value}' ; :time '{time}' .")?;
    }
    Ok(())
}

fn one_lamp(lamp: usize) -> String {
    format!(":lamp{lamp} a :Lamp ; :dimming ?dimming")
}

fn lamps_of(road: usize) -> String {
    format!(":road{road} a :Road ; :post ?post . ?post a :Post ; :lamp ?lamp . ?lamp a :Lamp ; :dimming ?dimming")
}

fn set(out: &mut Vec<u8>, lamp: &str, level: usize, pattern: &str) -> Result {
    out.extend(prefixed("").bytes());
    Ok(write!(
        out,
        "DELETE {{ {lamp} :dimming ?dimming }} INSERT {{ {lamp} :dimming '{level}' }} WHERE {{ {pattern} }}"
    )?)
}
