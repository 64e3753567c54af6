//! The lamp workload beside the peers: a subscription for each road, and updates to one lamp at a time.

use super::lamp_run;
use crate::Result;
use crate::city::City;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::peers::{self, BASELINE_WRITERS, Peer};
use crate::report::{Report, Target};
use crate::server::{Server, Storage};

pub async fn throughput(options: &Options, report: &mut Report) -> Result {
    let city = City::standard(options);
    let rate = async |name: &str, server: Server, subscriptions: usize, writers: u16| -> Result<f64> {
        let watches = (0..subscriptions).map(|road| Watch::road(road, "")).collect();
        let run = lamp_run(options, server, city, watches, writers).await?;
        Ok(report.rate(&format!("{name}, {subscriptions} subscriptions"), &run))
    };
    let (all, writers) = (city.roads, options.writers);
    let synced = rate("broker, every commit synced", Server::broker(options, Storage::Disk)?, all, writers).await?;
    let on_disk = rate("Oxigraph's server, disk, no sync", peers::oxigraph(Storage::Disk)?, 0, writers).await?;
    let in_memory = rate("Oxigraph's server, memory", peers::oxigraph(Storage::Memory)?, 0, writers).await?;
    let unsynced = rate("broker, --memory", Server::broker(options, Storage::Memory)?, all, writers).await?;
    let floor = rate("floor", Peer::Floor.start()?, all, writers).await?;
    let baseline = rate("baseline", Peer::Baseline.start()?, all, BASELINE_WRITERS).await?;
    report.judge("synced / the faster Oxigraph", synced / on_disk.max(in_memory), Target::AtLeast(1.0));
    report.value("synced / baseline", synced / baseline, "");
    report.value("--memory / floor", unsynced / floor, "");
    Ok(())
}

pub async fn delay(options: &Options, report: &mut Report) -> Result {
    let city = City::standard(options);
    let median = async |name: &str, server: Server| -> Result<f64> {
        server.load(&city.turtle()).await?;
        let load = LampLoad::start(options, &server, city, Watch::every_road(city, ""), 0..city.lamps).await?;
        let delays = load.delays(options.seconds).await?;
        let [median, p99] = [50, 99].map(|percent| delays[delays.len() * percent / 100].as_secs_f64() * 1e3);
        let unit = format!("ms, median from send to notification  (p99 {p99:.3} ms; {} updates)", delays.len());
        report.value(&format!("{name}, {} subscriptions, one writer", city.roads), median, &unit);
        Ok(median)
    };
    let broker = median("broker, --memory", Server::broker(options, Storage::Memory)?).await?;
    let floor = median("floor", Peer::Floor.start()?).await?;
    let baseline = median("baseline", Peer::Baseline.start()?).await?;
    report.judge("broker / baseline", broker / baseline, Target::Under(0.01));
    report.value("broker / floor", broker / floor, "");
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
