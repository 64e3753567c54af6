//! Any queries under any updates, with each subscriber's final state checked against a fresh query.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde_json::value::RawValue;

use crate::client::{CATCH_UP, Change, Check, Http, Row, Subscribers, fresh_rows};
use crate::options::Options;
use crate::server::Server;
use crate::writers::{Length, Run, Writers};
use crate::{Result, ensure};

/// Measures the updates that `next` writes. Rows may go on expiring for `window` after the last one.
pub async fn measure(
    options: &Options,
    server: &Server,
    writers: u16,
    queries: &[String],
    window: Option<Duration>,
    mut next: impl FnMut(&mut Vec<u8>) -> Result,
) -> Result<Run> {
    let states = States(vec![HashMap::default(); queries.len()]);
    let requests: Vec<_> = queries.iter().map(|query| serde_json::json!({ "sparql": query })).collect();
    let subscribers = Subscribers::start(&server.endpoint, &requests, options.sockets, states).await?;
    let mut writers = Writers::connect(server, writers).await?;
    writers.warm_up(options.seconds, &mut next).await?;
    let before = subscribers.notifications();
    let mut run = writers.run(Length::Time(options.seconds), next).await?;

    // The backlog is read first, or the time of the fresh queries would count as delay.
    let mut read = None;
    while read.replace(subscribers.notifications()) != Some(subscribers.notifications()) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    match window {
        Some(window) => tokio::time::sleep(window).await,
        None => run.extend_to(subscribers.latest()),
    }
    let mut http = Http::connect(&server.endpoint).await?;
    for (index, query) in queries.iter().enumerate() {
        compare(&subscribers, &mut http, index, query).await?;
    }
    run.notifications = subscribers.notifications() - before;
    ensure!(run.notifications > 0, "{} updates caused no notification", run.updates);
    Ok(run)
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

/// By subscription: how often it holds each row. Rows stay unparsed during the run, which is much cheaper.
struct States(Vec<HashMap<Box<str>, usize>>);

impl States {
    fn rows(&self, subscription: usize) -> Result<Vec<Row>> {
        let texts = self.0[subscription].iter().flat_map(|(text, &count)| std::iter::repeat_n(text, count));
        let mut rows = texts.map(|text| Ok(serde_json::from_str(text)?)).collect::<Result<Vec<Row>>>()?;
        rows.sort_unstable();
        Ok(rows)
    }
}

impl Check for States {
    type Row<'a> = &'a RawValue;

    fn apply(&mut self, Change { subscription, sequence, commits, added, removed }: Change<&RawValue>) -> Result {
        ensure!(sequence == 0 || commits > 1 || added.len() + removed.len() > 0, "a notification without a change");
        let state = &mut self.0[subscription];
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
