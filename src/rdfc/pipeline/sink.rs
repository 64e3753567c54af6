//! `tw:Ingest`: each message of a channel as one commit.
//!
//! An acknowledgement waits for the disk alone, never for a subscriber or for the reader of the rejects. So a pipeline
//! may lead from either back into the same store.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::channels::{Input, Output, Room};
use super::session::Stage;
use super::source::refused;
use crate::rdfc::ingest::{Ingest, Verdict};
use crate::{Error, Result};

/// How long a stop waits for rejects that are still to be sent.
const LAST_CHANCE: Duration = Duration::from_secs(1);

type Reject = (Bytes, Option<OwnedSemaphorePermit>);

pub(super) async fn run(stage: Stage, mut input: Input, mut rejects: Option<Output>) {
    if let Some((ingest, patience)) = stage.initialize(prepare(&stage)).await {
        let (sender, waiting) = mpsc::unbounded_channel();
        let consuming = async { stage.or_report(consume(&stage, &ingest, &mut input, sender).await).await };
        tokio::join!(consuming, pass_on(&stage, waiting, &mut rejects, patience));
    }
    // What still waits here stays unacknowledged, so that its writer cannot take it for stored.
    let closing = input.close();
    stage.start().await;
    closing.await;
    OptionFuture::from(rejects.map(Output::close)).await;
}

async fn prepare(Stage { runner, arguments, from, .. }: &Stage) -> Result<(Arc<Ingest>, Duration)> {
    let settings = ["mode", "graph", "format"].map(|name| arguments.text(name));
    let ingest = Ingest::open(runner.context.clone(), settings, arguments.token(), *from).await.map_err(refused)?;
    Ok((ingest, arguments.ack_timeout()?))
}

async fn consume(
    stage: &Stage,
    ingest: &Arc<Ingest>,
    input: &mut Input,
    rejects: mpsc::UnboundedSender<Reject>,
) -> Result<()> {
    let limits = &stage.runner.context.broker.config().limits;
    let (room, mut received, mut rejected) = (Room::new(limits.backlog), 0_u64, 0_u64);
    while let Some(arrival) =
        stage.ending.run_until_cancelled(input.arrivals.recv()).await.ok_or_else(|| stage.end())?
    {
        received += 1;
        let data = match arrival.data.clone() {
            Some(data) => Some(data).filter(|data| data.len() <= limits.body),
            None => {
                let fetching = stage.link.fetch(arrival.number, limits.body);
                stage.ending.run_until_cancelled(fetching).await.ok_or_else(|| stage.end())??
            }
        };
        let verdict = match &data {
            Some(data) => ingest.take(data).await?,
            None => Verdict::rejected(Error::TooLarge(format!("it is larger than {} bytes (--max-body)", limits.body))),
        };
        let Verdict::Rejected(cause) = verdict else {
            input.acknowledge(arrival.number).await?;
            continue;
        };
        rejected += 1;
        stage.log("error", format!("message {received} is rejected ({rejected} so far): {cause}")).await;
        if let Some(data) = data {
            let place = stage.ending.run_until_cancelled(room.take(data.len())).await.flatten();
            _ = rejects.send((data, place));
        }
        // With an error in it, a newer writer would throw, and one bad message would end the pipeline.
        input.acknowledge(arrival.number).await?;
    }
    stage.log("info", format!("the input has ended: {} committed, {rejected} rejected", received - rejected)).await;
    Ok(())
}

async fn pass_on(
    stage: &Stage,
    mut waiting: mpsc::UnboundedReceiver<Reject>,
    rejects: &mut Option<Output>,
    patience: Duration,
) {
    let Some(rejects) = rejects else { return };
    stage.start().await;
    let too_late = async {
        stage.ending.cancelled().await;
        tokio::time::sleep(LAST_CHANCE).await;
    };
    let cause = tokio::select! {
        outcome = post_all(stage, &mut waiting, rejects, patience) => match outcome {
            Ok(()) => return,
            Err(Error::Cancelled) => "the channel is closed".into(),
            Err(cause) => cause.to_string(),
        },
        () = too_late => "the pipeline or the broker has stopped".into(),
    };
    let text = format!("tw:rejects takes no more, so rejected messages that it has not had are only logged: {cause}");
    stage.log("error", text).await;
}

/// Sends each reject at once, since its writer has been acknowledged, and a stop would lose one that waited here.
async fn post_all(
    stage: &Stage,
    waiting: &mut mpsc::UnboundedReceiver<Reject>,
    rejects: &mut Output,
    patience: Duration,
) -> Result<()> {
    let mut rooms = VecDeque::new();
    loop {
        tokio::select! {
            biased;
            next = waiting.recv() => {
                let Some((data, room)) = next else { break };
                rejects.post(data, patience).await?;
                rooms.push_back(room);
            }
            outcome = rejects.until_missing(rooms.len().saturating_sub(1), patience), if !rooms.is_empty() => {
                outcome?;
                rooms.pop_front();
            }
        }
    }
    stage.ending.run_until_cancelled(rejects.until_missing(0, patience)).await.unwrap_or(Ok(()))
}
