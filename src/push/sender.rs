//! The loop of one push: each message is tried until the reader has it, and only then acknowledged.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::Push;
use super::alertmanager::REPEAT_EVERY;
use super::carrier::{Carrier, Failure};
use super::composer::{Composer, Message};
use crate::broker::{Broker, Feed};
use crate::formats::channel::outbox::{News, Outbox};
use crate::metrics::METRICS;
use crate::remote::Backoff;
use crate::{Error, Result};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));

/// How long a stop waits for the request in flight. The broker waits 5 s for its tasks, and the cursor needs the rest.
const GRACE: Duration = Duration::from_millis(4500);

pub(super) enum Ending {
    Stopping,
    ReaderGone,
}

pub(super) struct Sender {
    pub broker: Broker,
    pub push: Arc<Push>,
    pub feed: Arc<Feed>,
    pub outbox: Outbox,
    pub composer: Composer,
    pub carrier: Carrier,
    /// Once it is cancelled no request is begun. The one in flight may finish, so that a restart does not repeat it.
    pub stopping: CancellationToken,
}

impl Sender {
    pub(super) async fn forward(&mut self) -> Result<Ending> {
        let mut repeats = tokio::time::interval(REPEAT_EVERY);
        repeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // Without news, it is time to repeat the result that the reader has had.
            let news = tokio::select! {
                biased;
                () = self.stopping.cancelled() => return Ok(Ending::Stopping),
                _ = repeats.tick(), if self.composer.repeats() => None,
                news = self.outbox.peek_rows() => Some(news?),
                never = self.carrier.idle() => match never {},
            };
            let (is_new, delivered) = (news.is_some(), self.push.progress.lock().delivered);
            let (delivery, rows_done) = match (news, delivered) {
                (Some(News::Message(delivery)), _) => (delivery, self.outbox.rows_acknowledged()),
                (None, Some(sequence)) if let Some(whole) = self.feed.result_at(sequence).await => (whole, 0),
                _ => continue,
            };
            let (sequence, mut draft) = (delivery.sequence, self.composer.draft(delivery, rows_done).await?);
            while let Some(message) = self.composer.next(&mut draft, &self.outbox).await? {
                if let Break(ending) = self.send(&message).await {
                    return Ok(ending);
                }
                if is_new && draft.rows_done > 0 {
                    self.outbox.acknowledge_rows(draft.rows_done);
                }
            }
            if is_new {
                self.outbox.acknowledge();
                self.push.progress.lock().delivered = Some(sequence);
            }
        }
    }

    /// Goes on once the reader has the message, or it has been set aside.
    async fn send(&mut self, message: &Message) -> ControlFlow<Ending> {
        let (mut backoff, stopping) = (BACKOFF, self.stopping.clone());
        loop {
            if stopping.run_until_cancelled(self.carrier.ready()).await.is_none() {
                return Break(Ending::Stopping);
            }
            let outcome = tokio::select! {
                outcome = self.carrier.deliver(message) => outcome,
                () = grace(&stopping) => return Break(Ending::Stopping),
            };
            let outcome = match outcome {
                Ok(()) => Ok(&METRICS.pushed_messages),
                Err(Failure { cause: Error::Gone(_), .. }) => return Break(Ending::ReaderGone),
                Err(Failure { cause, is_final: true, .. }) if self.push.wanted.target.set_aside => {
                    self.set_aside(message, cause).await.map(|()| &METRICS.set_aside_messages).map_err(Failure::from)
                }
                Err(failure) => Err(failure),
            };
            match outcome {
                Ok(counter) => {
                    counter.inc();
                    self.push.progress.lock().failures = 0;
                    return Continue(());
                }
                Err(Failure { cause, retry_after, .. }) => {
                    METRICS.push_failures.inc();
                    self.push.progress.lock().fail(&self.composer.subscription, &cause);
                    stopping.run_until_cancelled(tokio::time::sleep(backoff.after_failure(retry_after))).await;
                }
            }
        }
    }

    async fn set_aside(&mut self, message: &Message, cause: Error) -> Result<()> {
        let before = self.push.progress.lock().set_aside.clone();
        let after = before.with(&self.broker, &self.composer.subscription, message, &cause).await?;
        self.push.progress.lock().set_aside = after;
        Ok(())
    }
}

async fn grace(stopping: &CancellationToken) {
    stopping.cancelled().await;
    tokio::time::sleep(GRACE).await;
}
