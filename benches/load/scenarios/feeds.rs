//! What it costs to keep a subscription's notifications, and to read them again as an event stream.

use std::time::{Duration, Instant};

use memchr::memmem;
use serde_json::json;

use super::lamp_run;
use crate::city::{self, City};
use crate::client::Http;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::writers::{Length, Writers};
use crate::{Result, ensure};

const ROOT: &str = "/subscriptions/lamps/ldes";
const TRIG: &str = "application/trig";

/// The default page size, and three times that: enough for a sealed page without the first result on it.
const FEWEST_MEMBERS: usize = 300;

pub async fn named(options: &Options, report: &mut Report) -> Result {
    let city = City::standard(options);
    let rate = async |kind: &str, watches: Vec<Watch>| -> Result<f64> {
        let run = lamp_run(options, Server::broker(options, Storage::Disk)?, city, watches, options.writers).await?;
        Ok(report.rate(&format!("{} {kind} subscriptions, synced", city.roads), &run))
    };
    let plain = rate("plain", Watch::every_road(city, "")).await?;
    let named = rate("named", Watch::every_road(city, "").into_iter().map(Watch::named).collect()).await?;
    report.judge("named / plain", named / plain, Target::AtLeast(0.7));
    Ok(())
}

/// One subscription over all lamps, so that each update adds a member. Nobody reads while they are written.
pub async fn replay(options: &Options, report: &mut Report) -> Result {
    let (city, server) = (City::standard(options), Server::broker(options, Storage::Disk)?);
    server.load(&city.turtle()).await?;
    let query = city::prefixed("SELECT ?l ?v { ?l :dim ?v }");
    Http::connect(&server.endpoint).await?.define("lamps", &query, &json!({})).await?;
    let load = LampLoad::start(options, &server, city, Vec::new(), 0..city.lamps).await?;
    let write = async |count| {
        let run = load.run(&mut Writers::connect(&server, options.writers).await?, Length::Updates(count)).await;
        server.process.until_idle().await;
        run
    };
    let (few, many) = (options.scaled(1_000).max(FEWEST_MEMBERS), options.scaled(1_000_000));

    write(few).await?;
    let short = Replay::of(&server, few).await?.costs(&server, options.seconds).await?;
    let written = report.rate("writing, synced", &write(many).await?);
    let before = server.process.resident_bytes()?;
    let replay = Replay::of(&server, few + many).await?;
    let (rate, megabytes) = (replay.members as f64 / replay.time.as_secs_f64(), replay.bytes as f64 / 1e6);
    let unit = format!("members/s  ({} members, {} pages, {megabytes:.0} MB)", replay.members, replay.pages.len());
    report.value("replaying, one connection, TriG", rate, &unit);
    report.value("resident before the replay", before / 1e6, "MB");
    report.value("resident at most during it", replay.peak / 1e6, "MB");
    let long = replay.costs(&server, options.seconds).await?;
    for (members, [page, root]) in [(few, short), (few + many, long)] {
        report.value(
            &format!("a sealed page of {members} members' feed"),
            page,
            &format!("µs  (its root: {root:.0} µs)"),
        );
    }
    report.judge("replaying / writing", rate / written, Target::AtLeast(3.0));
    report.judge("resident, during / before", replay.peak / before, Target::Under(1.1));
    report.judge("a page's time, long feed / short", long[0] / short[0], Target::Under(1.25));
    Ok(())
}

/// A walk from the root to every member. Pages are scanned, not parsed, so that the broker is what is measured.
#[derive(Default)]
struct Replay {
    /// The paths of the pages of members, in order.
    pages: Vec<String>,
    members: usize,
    bytes: usize,
    time: Duration,
    /// The broker's resident bytes.
    peak: f64,
}

impl Replay {
    async fn of(server: &Server, updates: usize) -> Result<Self> {
        let (mut http, mut replay) = (Http::connect(&server.endpoint).await?, Self::default());
        let (mut waiting, started) = (vec![ROOT.to_owned()], Instant::now());
        while let Some(path) = waiting.pop() {
            let body = http.get(&path, TRIG).await?;
            replay.bytes += body.len();
            if !path.contains("/page/") {
                waiting.extend(links(body, &path)?.into_iter().rev());
                replay.peak = replay.peak.max(server.process.resident_bytes()?);
                continue;
            }
            for sequence in following(body, b"tw:sequence ", b' ') {
                ensure!(sequence?.parse() == Ok(replay.members), "{path} lacks sequence {}", replay.members);
                replay.members += 1;
            }
            replay.pages.push(path);
        }
        (replay.time, replay.peak) = (started.elapsed(), replay.peak.max(server.process.resident_bytes()?));
        ensure!(replay.members == updates + 1, "{} members after {updates} updates", replay.members);
        Ok(replay)
    }

    /// The median microseconds for a random sealed page, and for the root.
    async fn costs(&self, server: &Server, time: Duration) -> Result<[f64; 2]> {
        let (mut http, mut random) = (Http::connect(&server.endpoint).await?, fastrand::Rng::with_seed(1));
        let (mut times, started) = ([Vec::new(), Vec::new()], Instant::now());
        while times[0].is_empty() || started.elapsed() < time / 2 {
            let page = random.choice(&self.pages[1..self.pages.len() - 1]).ok_or("there is no sealed page")?;
            for (path, times) in [page, ROOT].into_iter().zip(&mut times) {
                let asked = Instant::now();
                http.get(path, TRIG).await?;
                times.push(asked.elapsed());
            }
        }
        Ok(times.map(|mut times| {
            times.sort_unstable();
            times[times.len() / 2].as_secs_f64() * 1e6
        }))
    }
}

/// The paths of the pages and indexes that an index at `own` leads to, in order.
fn links(body: &[u8], own: &str) -> Result<Vec<String>> {
    let below_root = format!("{ROOT}/");
    let paths = following(body, below_root.as_bytes(), b'>').map(|rest| Ok([&below_root, rest?].concat()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path != own);
    paths.dedup();
    Ok(paths)
}

/// The text between each `start` and the next `end`.
fn following<'a>(body: &'a [u8], start: &'a [u8], end: u8) -> impl Iterator<Item = Result<&'a str>> {
    memmem::find_iter(body, start).map(move |place| {
        let rest = &body[place + start.len()..];
        Ok(str::from_utf8(&rest[..memchr::memchr(end, rest).ok_or("a page is cut short")?])?)
    })
}
