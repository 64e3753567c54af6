//! A long, steady run on a data folder: overwrites, new readings, deletes of the oldest, subscribers that come and go,
//! and feeds that are trimmed. Nothing may grow, and nothing may stall.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use crate::city::{self, City, LEVELS, prefixed};
use crate::client::Http;
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::state_check::Followers;
use crate::writers::paced_during;
use crate::{Result, ensure};

const PERIODS: usize = 20;
const SAMPLES_IN_A_PERIOD: u32 = 60;
/// Groups of visitors that are subscribed at once. One leaves and one comes at each turn.
const VISITING: usize = 10;
const TURN: Duration = Duration::from_millis(200);

/// The most that was seen in a twentieth of the run, and its delays.
#[derive(Default)]
struct Period {
    memory: f64,
    disk: f64,
    files: f64,
    p99: f64,
    worst: f64,
}

struct Soak<'a> {
    options: &'a Options,
    server: &'a Server,
    city: City,
    lamps: LampLoad<'a>,
    /// How many readings are kept.
    window: usize,
    sent: Cell<usize>,
    /// The times until updates were acknowledged, in this period.
    delays: RefCell<Vec<Duration>>,
}

pub async fn run(options: &Options, report: &mut Report) -> Result {
    let (city, window) = (City::standard(options), options.scaled(20_000));
    let server = Server::broker(options, Storage::Disk)?;
    server.load(&(city.turtle() + "\n" + &city::turtle(window, |number| reading(city, number)))).await?;
    let settings = json!({ "retention": format!("PT{}S", (options.minutes / 40).as_secs().max(1)), "pageSize": 10 });
    let mut http = Http::connect(&server.endpoint).await?;
    http.define("high", &prefixed("SELECT ?r ?v { ?r :value ?v FILTER(?v >= 900) }"), &settings).await?;
    let mut watches = Watch::every_road(city, "");
    watches.iter_mut().step_by(10).for_each(|watch| watch.named = Some(settings.clone()));
    let lamps = LampLoad::start(options, &server, city, watches, 0..city.lamps).await?;
    let totals = [prefixed("SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?sum) (MAX(?v) AS ?high) { ?r :value ?v }")];
    let totals = Followers::start(options, &server, &totals).await?;
    server.process.until_idle().await;
    let before = housekeeping(&server).await?;

    let soak = Soak { options, server: &server, city, lamps, window, sent: Cell::new(0), delays: RefCell::default() };
    let work = async {
        tokio::select! {
            periods = soak.observe() => periods,
            failed = soak.visit() => failed.map(|()| Vec::new()),
        }
    };
    let (periods, rate) = paced_during(&server, options.rate, async |http, _| soak.update(http).await, work).await?;
    soak.lamps.settle().await?;
    totals.compare().await?;
    soak.check_readings().await?;
    check_trimmed(&server, "high").await?;

    report.judge("updates a second / those asked for", rate / f64::from(options.rate), Target::AtLeast(0.99));
    judge(report, &periods);
    let after = housekeeping(&server).await?;
    report.judge("checkpoints", after[0] - before[0], Target::AtLeast(3.0));
    report.judge("folds", after[1] - before[1], Target::AtLeast(3.0));
    Ok(())
}

/// The first quarter fills the feeds and the allocator, so the last is compared with the second. Memory and disk go
/// up and down with folds and checkpoints, so their highs are compared, and the p99 of the middle period.
fn judge(report: &mut Report, periods: &[Period]) {
    let growth = |figure: fn(&Period) -> f64, rank: usize| {
        let [early, late] = [1, 3].map(|quarter| {
            let mut figures: Vec<_> = periods[quarter * PERIODS / 4..][..PERIODS / 4].iter().map(figure).collect();
            figures.sort_unstable_by(|a, b| b.total_cmp(a));
            figures[rank]
        });
        late / early
    };
    report.judge("memory, last quarter / second", growth(|period| period.memory, 0), Target::AtMost(1.1));
    report.judge("disk, last quarter / second", growth(|period| period.disk, 0), Target::AtMost(1.1));
    report.judge("open files, last quarter / second", growth(|period| period.files, 0), Target::AtMost(1.1));
    report.judge("p99 delay, last quarter / second", growth(|period| period.p99, PERIODS / 8), Target::AtMost(1.5));
    let worst = periods.iter().map(|period| period.worst).fold(0.0, f64::max);
    report.judge("the longest delay in ms", worst, Target::AtMost(100.0));
}

impl Soak<'_> {
    /// Of five updates, one adds a reading, one deletes the oldest, and three overwrite a lamp's level.
    async fn update(&self, http: &mut Http) -> Result {
        let (number, mut text) = (self.sent.replace(self.sent.get() + 1), Vec::new());
        let oldest = number / 5;
        match number % 5 {
            0 => text = prefixed(&format!("INSERT DATA {{ {} }}", reading(self.city, oldest + self.window))).into(),
            1 => text = prefixed(&format!("DELETE WHERE {{ :reading{oldest} ?p ?o }}")).into(),
            _ => self.lamps.next_update(&mut text)?,
        }
        let sent = Instant::now();
        http.update(&text).await?;
        self.delays.borrow_mut().push(sent.elapsed());
        Ok(())
    }

    /// Only returns with an error. Visitors ask what nobody has asked before, and leave without unsubscribing.
    async fn visit(&self) -> Result {
        let (mut visitors, mut turns) = (VecDeque::new(), tokio::time::interval(TURN));
        for number in 0.. {
            turns.tick().await;
            let (lamp, road) = (number % self.city.lamps, number % self.city.roads);
            let queries = [
                city::road_query(road, &format!("FILTER(?v > -{number}) ")),
                prefixed(&format!("SELECT (AVG(?v) AS ?mean{number}) {{ ?r :of :lamp{lamp} ; :value ?v }}")),
            ];
            visitors.push_back(Followers::start(self.options, self.server, &queries).await?);
            if visitors.len() > VISITING {
                visitors.pop_front().map_or(Ok(()), |leaving| leaving.all_right())?;
            }
        }
        Ok(())
    }

    async fn observe(&self) -> Result<Vec<Period>> {
        let (process, length) = (&self.server.process, self.options.minutes / PERIODS as u32);
        let folder = self.server.folder().ok_or("no data folder")?;
        let mut samples = tokio::time::interval((length / SAMPLES_IN_A_PERIOD).max(Duration::from_millis(1)));
        println!("  minute  memory MB  disk MB  open files  p99 ms  worst ms  cores  checkpoints  folds");
        let mut periods = Vec::new();
        for number in 1..=PERIODS as u32 {
            let (mut period, cpu) = (Period::default(), process.cpu_times());
            for _ in 0..SAMPLES_IN_A_PERIOD {
                samples.tick().await;
                let folder = folder.to_owned();
                period.disk =
                    period.disk.max(tokio::task::spawn_blocking(move || bytes_in(&folder)).await? as f64 / 1e6);
                period.memory = period.memory.max(process.resident_bytes()? / 1e6);
                period.files = period.files.max(process.open_files()? as f64);
            }
            let mut delays = self.delays.take();
            delays.append(&mut self.lamps.take_delays());
            delays.sort_unstable();
            ensure!(!delays.is_empty(), "no update was acknowledged for {length:?}");
            [period.p99, period.worst] =
                [delays.len() * 99 / 100, delays.len() - 1].map(|rank| delays[rank].as_secs_f64() * 1e3);
            let cores = process.cpu_since(cpu).map_or(f64::NAN, |[server, _]| server.div_duration_f64(length));
            let (minute, [checkpoints, folds]) =
                ((length * number).as_secs_f64() / 60.0, housekeeping(self.server).await?);
            let Period { memory, disk, files, p99, worst } = period;
            println!(
                "  {minute:6.2}{memory:11.1}{disk:9.1}{files:12}{p99:8.2}{worst:10.1}{cores:7.2}{checkpoints:13}{folds:7}"
            );
            periods.push(period);
        }
        Ok(periods)
    }

    async fn check_readings(&self) -> Result {
        let (added, deleted) = (self.sent.get().div_ceil(5), (self.sent.get() + 3) / 5);
        let query = prefixed("SELECT ?r ?n { ?r :number ?n }");
        let recent = prefixed(&format!("SELECT ?r {{ ?r :of ?l ; :value ?v ; :number ?n FILTER(?n >= {deleted}) }}"));
        let (mut http, expected) = (Http::connect(&self.server.endpoint).await?, self.window + added - deleted);
        let found = [http.count_rows(&query).await?, http.count_rows(&recent).await?];
        ensure!(found == [expected; 2], "there are {found:?} readings and recent ones, and not {expected}");
        Ok(())
    }
}

fn reading(city: City, number: usize) -> String {
    let (lamp, value) = (number % city.lamps, fastrand::Rng::with_seed(number as u64).usize(..LEVELS));
    format!(":reading{number} :of :lamp{lamp} ; :value {value} ; :number {number} .")
}

/// A reader that asks for what retention has dropped gets a reset.
async fn check_trimmed(server: &Server, name: &str) -> Result {
    let mut socket = server.endpoint.websocket().await?;
    socket.send(Message::text(json!({ "subscribe": { "name": name, "after": 0 } }).to_string())).await?;
    let first: Value = serde_json::from_str(socket.next().await.ok_or("the server closed a WebSocket")??.to_text()?)?;
    ensure!(first["notification"]["reset"] == true, "the feed {name} was never trimmed");
    Ok(())
}

/// The checkpoints and folds so far.
async fn housekeeping(server: &Server) -> Result<[f64; 2]> {
    let mut http = Http::connect(&server.endpoint).await?;
    let metrics = str::from_utf8(http.get("/metrics", "*/*").await?)?;
    let counter = |name: &str| -> Result<f64> {
        let value = metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.ok_or_else(|| format!("/metrics lacks {name}"))?.parse()?)
    };
    Ok([counter("triplewire_checkpoints_total")?, counter("triplewire_folds_total")?])
}

/// A file that the broker deletes meanwhile counts as empty.
fn bytes_in(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |entry: std::fs::DirEntry| {
        entry.metadata().map_or(0, |found| if found.is_dir() { bytes_in(&entry.path()) } else { found.len() })
    };
    entries.map(size).sum()
}
