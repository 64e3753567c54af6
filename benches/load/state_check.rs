//! Any queries under any updates, with each subscriber's final state checked against a fresh query.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{CATCH_UP, Change, Check, Http, Row, Subscribers, fresh_rows};
use crate::options::Options;
use crate::server::Server;
use crate::writers::{Length, Run, Writers, on_sockets};
use crate::{Result, ensure};

/// Measures the updates that `next` writes. Rows may go on expiring for `window` after the last one.
pub async fn measure(
    options: &Options,
    server: &Server,
    writers: u16,
    queries: &[String],
    window: Option<Duration>,
    next: impl FnMut(&mut Vec<u8>) -> Result,
) -> Result<Run> {
    Followers::start(options, server, queries).await?.measure(options, writers, window, next).await
}

/// Measures updates that each change every result, sending each once the notifications of the last have arrived.
pub async fn in_step(
    options: &Options,
    server: &Server,
    queries: &[String],
    next: impl FnMut(&mut Vec<u8>) -> Result,
) -> Result<Run> {
    let (followers, next) = (Followers::start(options, server, queries).await?, RefCell::new(next));
    let send = async |http: &mut Http, update: &mut Vec<u8>, number: usize| {
        next.borrow_mut()(update)?;
        http.update(update).await?;
        followers.subscribers.until(|states| states.commits >= (number + 1) * queries.len()).await
    };
    let mut run = Writers::connect(server, 1).await?.run_with(Length::Time(options.seconds), send).await?;
    followers.account_for(run.updates * queries.len(), &mut run).await?;
    Ok(run)
}

/// Subscribers that keep their results.
pub struct Followers<'a> {
    server: &'a Server,
    queries: Vec<String>,
    subscribers: Subscribers<States>,
}

impl<'a> Followers<'a> {
    pub async fn start(options: &Options, server: &'a Server, queries: &[String]) -> Result<Self> {
        let requests: Vec<_> = queries.iter().map(|query| json!({ "sparql": query })).collect();
        Self::sending(options, server, queries, &requests).await
    }

    /// Defines a named subscription with these settings for each query, and joins it.
    pub async fn named(options: &Options, server: &'a Server, queries: &[String], settings: &Value) -> Result<Self> {
        let (mut http, mut requests) = (Http::connect(&server.endpoint).await?, Vec::new());
        for (index, query) in queries.iter().enumerate() {
            http.define(&index.to_string(), query, settings).await?;
            requests.push(json!({ "name": index.to_string() }));
        }
        Self::sending(options, server, queries, &requests).await
    }

    async fn sending(options: &Options, server: &'a Server, queries: &[String], requests: &[Value]) -> Result<Self> {
        let states = States { rows: vec![HashMap::default(); queries.len()], commits: 0 };
        let subscribers = Subscribers::start(&server.endpoint, requests, options.sockets, states).await?;
        Ok(Self { server, queries: queries.into(), subscribers })
    }

    /// See [`measure`].
    pub async fn measure(
        &self,
        options: &Options,
        writers: u16,
        window: Option<Duration>,
        mut next: impl FnMut(&mut Vec<u8>) -> Result,
    ) -> Result<Run> {
        let mut writers = Writers::connect(self.server, writers).await?;
        writers.warm_up(options.seconds, &mut next).await?;
        self.checked(window, writers.run(Length::Time(options.seconds), next)).await
    }

    /// As [`Self::measure`], with the updates on sockets.
    pub async fn measure_on_sockets(
        &self,
        options: &Options,
        window: Option<Duration>,
        next: impl FnMut(&mut Vec<u8>) -> Result,
    ) -> Result<Run> {
        let next = RefCell::new(next);
        self.checked(window, on_sockets(self.server, options.seconds, |update| next.borrow_mut()(update))).await
    }

    async fn checked(&self, window: Option<Duration>, run: impl Future<Output = Result<Run>>) -> Result<Run> {
        let (subscribers, before) = (&self.subscribers, self.subscribers.notifications());
        let mut run = run.await?;

        // The backlog is read first, or the time of the fresh queries would count as delay.
        let mut read = None;
        while read.replace(subscribers.notifications()) != Some(subscribers.notifications()) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        match window {
            Some(window) => tokio::time::sleep(window).await,
            None => run.extend_to(subscribers.latest()),
        }
        self.compare().await?;
        run.notifications = subscribers.notifications() - before;
        ensure!(run.notifications > 0 || self.queries.is_empty(), "{} updates caused no notification", run.updates);
        Ok(run)
    }

    pub fn all_right(&self) -> Result {
        self.subscribers.all_right()
    }

    /// Waits for the notifications that `run` owes, which must be all that have come since the last call, and right.
    pub async fn account_for(&self, owed: usize, run: &mut Run) -> Result {
        self.subscribers.until(|states| states.commits >= owed).await?;
        run.extend_to(self.subscribers.latest());
        self.compare().await?;
        run.notifications = std::mem::take(&mut self.subscribers.check_mut().commits);
        ensure!(run.notifications == owed, "{} notifications arrived, and not {owed}", run.notifications);
        Ok(())
    }

    /// Each subscriber's state must come to equal a fresh query.
    pub async fn compare(&self) -> Result {
        let mut http = Http::connect(&self.server.endpoint).await?;
        for (index, query) in self.queries.iter().enumerate() {
            compare(&self.subscribers, &mut http, index, query).await?;
        }
        Ok(())
    }
}

async fn compare(subscribers: &Subscribers<States>, http: &mut Http, index: usize, query: &str) -> Result {
    let deadline = Instant::now() + CATCH_UP;
    loop {
        let fresh = fresh_rows(http, query).await?;
        subscribers.all_right()?;
        let held = subscribers.check().rows(index)?;
        if held == fresh {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "the subscriber has {} rows and a fresh query {}; first difference: {:?}; query: {query}",
            held.len(),
            fresh.len(),
            held.iter().zip(&fresh).find(|(held, fresh)| held != fresh)
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

struct States {
    /// By subscription: how often it holds each row. Rows stay unparsed during the run, which is much cheaper.
    rows: Vec<HashMap<Box<str>, usize>>,
    /// The notifications after the first results, a merged one counting as all that it stands for.
    commits: usize,
}

impl States {
    fn rows(&self, subscription: usize) -> Result<Vec<Row>> {
        let texts = self.rows[subscription].iter().flat_map(|(text, &count)| std::iter::repeat_n(text, count));
        let mut rows = texts.map(|text| Ok(serde_json::from_str(text)?)).collect::<Result<Vec<Row>>>()?;
        rows.sort_unstable();
        Ok(rows)
    }
}

impl Check for States {
    type Row<'a> = &'a RawValue;

    fn apply(&mut self, Change { subscription, sequence, commits, added, removed }: Change<&RawValue>) -> Result {
        ensure!(sequence == 0 || commits > 1 || added.len() + removed.len() > 0, "a notification without a change");
        self.commits += if sequence == 0 { 0 } else { commits };
        let state = &mut self.rows[subscription];
        for row in removed {
            let (text, count) = state.remove_entry(row.get()).ok_or("a removed row was not there")?;
            if count > 1 {
                state.insert(text, count - 1);
            }
        }
        for row in added {
            *state.entry(row.get().into()).or_default() += 1;
        }
        Ok(())
    }
}
