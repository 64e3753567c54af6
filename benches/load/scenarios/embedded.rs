//! The lamp workload on a broker in this process: what parsing, the store and the views cost without any transport.

use std::time::Instant;

use futures_util::future::try_join_all;
use triplewire::broker::{Broker, Caller, Config, Event};

use crate::city::{self, City, LEVELS};
use crate::options::Options;
use crate::report::Report;
use crate::{Result, ensure};

pub async fn lamps(options: &Options, report: &mut Report) -> Result {
    for (lamps, roads) in [(1_000, 1_000), (100_000, 10_000), (100_000, 100_000)] {
        let city = City { lamps: options.scaled(lamps), roads: options.scaled(roads) };
        let rate = rate(options, city).await?;
        let unit = format!("updates/s  ({:.1} µs each)", 1e6 / rate);
        report.value(&format!("{} lamps, {} subscriptions", city.lamps, city.roads), rate, &unit);
    }
    Ok(())
}

async fn rate(options: &Options, city: City) -> Result<f64> {
    let (broker, caller) = (Broker::start(Config::default()).await?, Caller::trusted());
    let (inbox, turtle, mut events) = (broker.inbox(), city.turtle(), Vec::new());
    let (prefix, triples) = turtle.split_once('\n').ok_or("the city is empty")?;
    for lines in triples.lines().collect::<Vec<_>>().chunks(10_000) {
        broker.update(&caller, format!("{prefix} INSERT DATA {{ {} }}", lines.join("\n")).as_str().into()).await?;
    }
    for road in 0..city.roads {
        broker.subscribe(&caller, city::road_query(road, "").as_str().into(), None, &inbox).await?;
    }
    let (mut random, mut sent) = (fastrand::Rng::with_seed(1), 0);
    let mut run = async |time| -> Result<f64> {
        broker.settled().await;
        inbox.try_recv(&mut Vec::new());
        let (before, mut notified, started) = (sent, 0, Instant::now());
        while started.elapsed() < time {
            let mut updates = Vec::new();
            for _ in 0..options.writers {
                let mut text = Vec::new();
                city::overwrite(&mut text, random.usize(..city.lamps), "dim", LEVELS + sent, "")?;
                updates.push(broker.update(&caller, str::from_utf8(&text)?.into()));
                sent += 1;
            }
            try_join_all(updates).await?;
            while notified < sent - before {
                inbox.recv(&mut events).await;
                for event in events.drain(..) {
                    let Event::Notification { change, .. } = event else { return Err("a view has failed".into()) };
                    ensure!(change.added.len() == change.removed.len(), "a lamp has no level, or two");
                    notified += change.commits as usize;
                }
            }
        }
        Ok(notified as f64 / started.elapsed().as_secs_f64())
    };
    run(options.seconds / 5).await?;
    let rate = run(options.seconds).await?;
    broker.stop().await?;
    Ok(rate)
}
