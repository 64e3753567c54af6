//! The lamp workload, with every notification checked.
//!
//! Each update gives a lamp a level that no other update uses, so a level names its update.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use crate::city::{self, City, LEVELS, NAMESPACE};
use crate::client::{Change, Check, Http, Subscribers, fresh_rows};
use crate::options::Options;
use crate::server::Server;
use crate::writers::{self, Length, Run, Writers};
use crate::{Result, ensure};

/// A query for `?l` and `?v`, and the road whose lamps it gives. With no road its result is always empty.
pub struct Watch {
    pub query: String,
    pub road: Option<usize>,
    /// The settings with which it is defined over HTTP, to be joined by name.
    pub named: Option<serde_json::Value>,
}

impl Watch {
    pub fn road(road: usize, more: &str) -> Self {
        Self { query: city::road_query(road, more), road: Some(road), named: None }
    }

    pub fn named(self) -> Self {
        Self { named: Some(json!({})), ..self }
    }

    pub fn every_road(city: City, more: &str) -> Vec<Self> {
        (0..city.roads).map(|road| Self::road(road, more)).collect()
    }
}

pub struct LampLoad<'a> {
    server: &'a Server,
    subscribers: Subscribers<Lamps>,
}

impl<'a> LampLoad<'a> {
    /// Subscribes on a server that holds the city as it starts. Updates will go to random ones of `targets`.
    pub async fn start(
        options: &Options,
        server: &'a Server,
        city: City,
        watches: Vec<Watch>,
        targets: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let (mut http, mut requests) = (Http::connect(&server.endpoint).await?, Vec::new());
        for (index, Watch { query, named, .. }) in watches.iter().enumerate() {
            requests.push(if let Some(settings) = named {
                http.define(&format!("watch{index}"), query, settings).await?;
                json!({ "name": format!("watch{index}") })
            } else {
                json!({ "sparql": query })
            });
        }
        let roads: Vec<_> = watches.into_iter().map(|watch| watch.road).collect();
        let mut watchers = vec![0; city.roads];
        roads.iter().flatten().for_each(|&road| watchers[road] += 1);
        let lamps = Lamps {
            city,
            levels: vec![None; roads.len() * city.longest_road()],
            roads,
            watchers,
            targets: targets.into_iter().collect(),
            random: fastrand::Rng::with_seed(1),
            unseen: Vec::new(),
            delays: Vec::new(),
            commits_owed: 0,
        };
        let subscribers = Subscribers::start(&server.endpoint, &requests, options.sockets, lamps).await?;
        Ok(Self { server, subscribers })
    }

    /// Warms up, then measures for the usual time.
    pub async fn measure(&self, options: &Options, writers: u16) -> Result<Run> {
        let mut writers = Writers::connect(self.server, writers).await?;
        writers.warm_up(options.seconds, |out| self.next_update(out)).await?;
        let run = self.run(&mut writers, Length::Time(options.seconds)).await?;
        if run.notifications == 0 {
            let changed = city::prefixed(&format!("SELECT ?l {{ ?l :dim ?v FILTER(?v >= {LEVELS}) }} LIMIT 1"));
            let rows = fresh_rows(&mut Http::connect(&self.server.endpoint).await?, &changed).await?;
            ensure!(!rows.is_empty(), "the updates changed nothing");
        }
        Ok(run)
    }

    /// As [`Self::measure`], with many updates in flight on a few sockets.
    pub async fn measure_on_sockets(&self, options: &Options) -> Result<Run> {
        let send = |time| self.notified(writers::on_sockets(self.server, time, |out| self.next_update(out)));
        send(options.seconds / 5).await?;
        send(options.seconds).await
    }

    /// Sends updates, and waits for all their notifications.
    pub async fn run(&self, writers: &mut Writers<'_>, length: Length) -> Result<Run> {
        self.notified(writers.run(length, |out| self.next_update(out))).await
    }

    async fn notified(&self, sending: impl Future<Output = Result<Run>>) -> Result<Run> {
        self.settle().await?;
        let before = self.subscribers.notifications();
        let mut run = sending.await?;
        self.settle().await?;
        run.extend_to(self.subscribers.latest());
        run.notifications = self.subscribers.notifications() - before;
        Ok(run)
    }

    /// Sends each update once every subscriber has the last.
    pub async fn one_at_a_time(&self, time: Duration) -> Result<Run> {
        let send = async |http: &mut Http, update: &mut Vec<u8>, _| {
            self.next_update(update)?;
            http.update(update).await?;
            self.settle().await
        };
        let (mut writer, before) = (Writers::connect(self.server, 1).await?, self.subscribers.notifications());
        let mut run = writer.run_with(Length::Time(time), send).await?;
        run.notifications = self.subscribers.notifications() - before;
        Ok(run)
    }

    /// The times from sending an update to getting its notification, since the last call, in ascending order.
    pub fn take_delays(&self) -> Vec<Duration> {
        let mut delays = std::mem::take(&mut self.subscribers.check_mut().delays);
        delays.sort_unstable();
        delays
    }

    pub fn next_update(&self, out: &mut Vec<u8>) -> Result {
        self.subscribers.all_right()?;
        self.subscribers.check_mut().next_update(out)
    }

    /// Waits until every subscriber has had every update.
    pub async fn settle(&self) -> Result {
        self.subscribers.until(|lamps| lamps.commits_owed == 0).await
    }
}

struct Lamps {
    city: City,
    /// By subscription.
    roads: Vec<Option<usize>>,
    /// By road.
    watchers: Vec<usize>,
    targets: Vec<usize>,
    random: fastrand::Rng,
    /// By subscription, then by lamp of its road: the level as that subscriber knows it.
    levels: Vec<Option<usize>>,
    /// By update: its lamp, how many subscribers have not been told of its level, and when it was sent.
    unseen: Vec<(usize, usize, Instant)>,
    delays: Vec<Duration>,
    commits_owed: usize,
}

impl Lamps {
    fn next_update(&mut self, out: &mut Vec<u8>) -> Result {
        let lamp = *self.random.choice(&self.targets).ok_or("no lamp to update")?;
        let level = LEVELS + self.unseen.len();
        let watchers = self.watchers[self.city.road_of(lamp)];
        self.unseen.push((lamp, watchers, Instant::now()));
        self.commits_owed += watchers;
        city::overwrite(out, lamp, "dim", level, "")
    }

    fn lamp_and_level(&self, row: &LampRow<'_>, road: Option<usize>) -> Result<(usize, usize)> {
        let name = row.l.value.strip_prefix(NAMESPACE).and_then(|name| name.strip_prefix("lamp"));
        let lamp = name.ok_or("not a lamp")?.parse()?;
        ensure!(lamp < self.city.lamps && Some(self.city.road_of(lamp)) == road, "lamp {lamp} is not on this road");
        Ok((lamp, row.v.value.parse()?))
    }
}

#[derive(Deserialize)]
struct LampRow<'a> {
    #[serde(borrow)]
    l: Value<'a>,
    #[serde(borrow)]
    v: Value<'a>,
}

#[derive(Deserialize)]
struct Value<'a> {
    value: &'a str,
}

impl Check for Lamps {
    type Row<'a> = LampRow<'a>;

    fn apply(&mut self, Change { subscription, sequence, commits, added, removed }: Change<LampRow<'_>>) -> Result {
        let (road, city) = (self.roads[subscription], self.city);
        let place = |lamp: usize| subscription * city.longest_road() + lamp / city.roads;
        if sequence == 0 {
            let lamps = road.map_or(0, |road| self.city.lamps_on(road).count());
            ensure!(added.len() == lamps && removed.is_empty(), "the first result should have {lamps} rows");
        } else {
            ensure!(added.len() == removed.len() && (1..=commits).contains(&added.len()), "a wrong number of rows");
            self.commits_owed = self.commits_owed.checked_sub(commits).ok_or("more notifications than updates")?;
        }
        for row in &removed {
            let (lamp, level) = self.lamp_and_level(row, road)?;
            ensure!(self.levels[place(lamp)].take() == Some(level), "lamp {lamp} was not at {level}");
        }
        for row in &added {
            let (lamp, level) = self.lamp_and_level(row, road)?;
            let expected = match level.checked_sub(LEVELS) {
                Some(update) => match self.unseen.get_mut(update) {
                    Some((updated, untold @ 1.., sent)) => {
                        self.delays.push(sent.elapsed());
                        *untold -= 1;
                        *updated == lamp
                    }
                    _ => false,
                },
                None => sequence == 0 && level == city::first_level(lamp),
            };
            ensure!(expected, "no update set lamp {lamp} to {level}, or it was notified before");
            ensure!(self.levels[place(lamp)].replace(level).is_none(), "lamp {lamp} keeps its old level too");
        }
        Ok(())
    }
}
