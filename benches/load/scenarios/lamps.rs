//! The lamp workload beside the peers: subscriptions to roads, and updates to one lamp at a time.

use super::lamp_run;
use crate::Result;
use crate::city::City;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::peers::{self, Peer};
use crate::report::{Report, Target};
use crate::server::{Server, Storage};

/// 10,000 subscriptions, each to a road of its own, so that an update is one notification, as it is for the floor.
pub async fn throughput(options: &Options, report: &mut Report) -> Result {
    rates(options, report, City::with_roads(options.scaled(10_000)), 1).await
}

/// 10,000 subscriptions to 1,000 roads, so that an update is ten notifications, on as many sockets.
pub async fn shared_roads(options: &Options, report: &mut Report) -> Result {
    rates(options, report, City::standard(options), 10).await
}

async fn rates(options: &Options, report: &mut Report, city: City, on_each_road: usize) -> Result {
    let rate = async |name: &str, server: Server, subscriptions: usize| -> Result<f64> {
        let watches = (0..subscriptions).map(|index| Watch::road(index / on_each_road, "")).collect();
        let run = lamp_run(options, server, city, watches, options.writers).await?;
        Ok(report.rate(&format!("{name}, {subscriptions} subscriptions"), &run))
    };
    let all = city.roads * on_each_road;
    let synced = rate("broker, every commit synced", Server::broker(options, Storage::Disk)?, all).await?;
    let unsynced = rate("broker, --memory", Server::broker(options, Storage::Memory)?, all).await?;
    if options.alone {
        return Ok(());
    }
    let floor = rate("floor", Peer::Floor.start()?, all).await?;
    let in_memory = rate("Oxigraph in memory", peers::oxigraph(Storage::Memory)?, 0).await?;
    report.judge("synced / Oxigraph in memory", synced / in_memory, Target::TWICE);
    report.judge("--memory / floor", unsynced / floor, Target::AtLeast(0.5));
    Ok(())
}

/// The updates of [`throughput`], on WebSockets. A subscriber's socket costs a write for each batch that has something for
/// it, so the subscriptions are also put on a hundredth of the sockets.
pub async fn socket(options: &Options, report: &mut Report) -> Result {
    let (city, mut rates) = (City::with_roads(options.scaled(10_000)), Vec::new());
    let rate = async |name: &str, server: Server, sockets: u16| -> Result<f64> {
        let options = &Options { sockets, ..options.clone() };
        server.load(&city.turtle()).await?;
        let load = LampLoad::start(options, &server, city, Watch::every_road(city, ""), 0..city.lamps).await?;
        let label = format!("{name}, {} subscriptions on {sockets} sockets", city.roads);
        Ok(report.rate(&label, &load.measure_on_sockets(options).await?))
    };
    for sockets in [options.sockets, options.sockets.div_ceil(100)] {
        rates.push((sockets, rate("broker, synced", Server::broker(options, Storage::Disk)?, sockets).await?));
        if !options.alone {
            rate("floor", Peer::Floor.start()?, sockets).await?;
        }
    }
    if !options.alone {
        let run = lamp_run(options, peers::oxigraph(Storage::Memory)?, city, Vec::new(), options.writers).await?;
        let in_memory = report.rate("Oxigraph in memory, 0 subscriptions", &run);
        for (sockets, rate) in rates {
            report.judge(&format!("{sockets} sockets / Oxigraph in memory"), rate / in_memory, Target::AtLeast(5.0));
        }
    }
    Ok(())
}

/// Each lamp has a subscription of its own, and updates go to all of them.
pub async fn spread(options: &Options, report: &mut Report) -> Result {
    let rates = async |lamps: usize| -> Result<[f64; 2]> {
        let (city, server) = (City { lamps, roads: lamps }, Server::broker(options, Storage::Disk)?);
        server.load(&city.turtle()).await?;
        let load = LampLoad::start(options, &server, city, Watch::every_road(city, ""), 0..lamps).await?;
        Ok([
            report.rate(&format!("{lamps} watched lamps, HTTP"), &load.measure(options, options.writers).await?),
            report.rate(&format!("{lamps} watched lamps, sockets"), &load.measure_on_sockets(options).await?),
        ])
    };
    let (few, many) = (rates(options.scaled(1_000)).await?, rates(options.scaled(100_000)).await?);
    report.judge("many / few, over HTTP", many[0] / few[0], Target::AtLeast(0.7));
    report.judge("many / few, on sockets", many[1] / few[1], Target::AtLeast(0.7));
    Ok(())
}

/// What axum's `Router` and one middleware cost. The two take turns, so that a drift of the machine meets both.
pub async fn routing(options: &Options, report: &mut Report) -> Result {
    let (city, mut sums) = (City::standard(options), [0.0; 2]);
    for _ in 0..3 {
        for (sum, (name, peer)) in sums.iter_mut().zip([("match", Peer::FloorByMatch), ("Router", Peer::FloorByRouter)])
        {
            let run = lamp_run(options, peer.start()?, city, Watch::every_road(city, ""), options.writers).await?;
            *sum += report.rate(&format!("the floor behind a {name}"), &run);
        }
    }
    report.judge("Router / match", sums[1] / sums[0], Target::AtLeast(0.98));
    Ok(())
}

pub async fn delay(options: &Options, report: &mut Report) -> Result {
    let ratio = delay_beside(options, report, City::with_roads(options.scaled(10_000)), Peer::Floor).await?;
    report.judge("median delay / the floor's", ratio, Target::AtMost(2.0));
    Ok(())
}

pub async fn baseline(options: &Options, report: &mut Report) -> Result {
    let ratio = delay_beside(options, report, City::standard(options), Peer::Baseline).await?;
    report.judge("median delay / the baseline's", ratio, Target::Under(0.01));
    Ok(())
}

async fn delay_beside(options: &Options, report: &Report, city: City, peer: Peer) -> Result<f64> {
    let broker =
        median_delay(options, report, "broker, --memory", &Server::broker(options, Storage::Memory)?, city).await?;
    Ok(broker / median_delay(options, report, &format!("{peer:?}").to_lowercase(), &peer.start()?, city).await?)
}

/// Loads the city, and reports the time from sending an update to its notification.
pub async fn median_delay(options: &Options, report: &Report, name: &str, server: &Server, city: City) -> Result<f64> {
    server.load(&city.turtle()).await?;
    let load = LampLoad::start(options, server, city, Watch::every_road(city, ""), 0..city.lamps).await?;
    load.one_at_a_time(options.seconds).await?;
    let delays = load.take_delays();
    let [median, p99] = [50, 99].map(|percent| delays[delays.len() * percent / 100].as_secs_f64() * 1e3);
    let unit = format!("ms, median from send to notification  (p99 {p99:.3} ms; {} updates)", delays.len());
    report.value(&format!("{name}, {} subscriptions, one writer", city.roads), median, &unit);
    Ok(median)
}

/// Every socket watches the same road.
pub async fn broadcast(options: &Options, report: &mut Report) -> Result {
    let (city, sockets) = (City::with_roads(1), options.scaled(5_000));
    let options = &Options { sockets: sockets.try_into()?, ..options.clone() };
    let rate = async |name: &str, server: Server| -> Result<f64> {
        server.load(&city.turtle()).await?;
        let watches = (0..sockets).map(|_| Watch::road(0, "")).collect();
        let run = LampLoad::start(options, &server, city, watches, 0..city.lamps)
            .await?
            .one_at_a_time(options.seconds)
            .await?;
        let unit = format!("deliveries/s  ({} changes{})", run.updates, run.cpu_each(run.notifications));
        report.value(&format!("{name}, {sockets} sockets"), run.rate() * sockets as f64, &unit);
        Ok(run.rate())
    };
    let broker = rate("broker, every commit synced", Server::broker(options, Storage::Disk)?).await?;
    let bare = rate("a bare broadcast", Peer::Floor.start()?).await?;
    report.judge("deliveries / a bare broadcast's", broker / bare, Target::AtLeast(0.8));
    Ok(())
}

pub async fn secure(options: &Options, report: &mut Report) -> Result {
    let city = City::standard(options);
    let rate = async |name: &str, server: Server| -> Result<f64> {
        let run = lamp_run(options, server, city, Watch::every_road(city, ""), options.writers).await?;
        Ok(report.rate(&format!("{name}, synced, {} subscriptions", city.roads), &run))
    };
    let plain = rate("plain", Server::broker(options, Storage::Disk)?).await?;
    let secure = rate("TLS and JWT", Server::secure_broker(options).await?).await?;
    report.judge("secure / plain", secure / plain, Target::AtLeast(0.8));
    Ok(())
}
