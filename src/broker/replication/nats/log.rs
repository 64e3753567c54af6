//! Writing the log, and reading single messages of it.
//!
//! Invariant: each message names the sequence before its own, and JetStream stores it only there. So whoever has not seen
//! the last message cannot add one, and a message that is sent twice is stored once.

use std::sync::Arc;

use async_nats::header::{NATS_EXPECTED_LAST_SEQUENCE, NATS_ROLLUP, NATS_SEQUENCE};
use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{HeaderMap, StatusCode};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::{Kind, LEASE, Message, Nats, PATIENCE, RENEWAL, RETRY, Term};
use crate::broker::definitions::Lease;
use crate::{Error, Result};

/// Why a message is not known to be in the log.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    #[error("another node has written to the log")]
    Fenced,
    #[error("NATS does not answer")]
    Unanswered,
    #[error("NATS refuses to store more: {0}")]
    Refused(String),
}

pub(super) fn sequence_of(message: &async_nats::Message) -> Option<u64> {
    message.headers.as_ref()?.get(NATS_SEQUENCE)?.as_str().parse().ok()
}

impl Nats {
    /// Tries once to store a message after the one at `last`. It replaces all others on its subject if it `rolls_up`.
    pub(crate) async fn offer(&self, last: u64, message: &Message, rolls_up: bool) -> Result<(), Halt> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, last.to_string());
        if rolls_up {
            headers.insert(NATS_ROLLUP, "sub");
        }
        let leaf = if message.kind == Kind::Checkpoint { "checkpoint" } else { ["a", "b"][usize::from(message.side)] };
        let reply = self.request(format!("{}.log.{leaf}", self.name).into(), Some(headers), message.encode()).await;
        match reply.and_then(|reply| serde_json::from_slice::<Response<PublishAck>>(&reply.payload).ok()) {
            Some(Response::Ok(_)) => Ok(()),
            Some(Response::Err { error }) => match error.error_code() {
                ErrorCode::STREAM_WRONG_LAST_SEQUENCE | ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT => {
                    Err(Halt::Fenced)
                }
                _ => Err(Halt::Refused(error.to_string())),
            },
            None => Err(Halt::Unanswered),
        }
    }

    /// The message at a sequence. Any replica may answer, so `None` does not prove that there is none.
    pub(super) async fn fetch(&self, sequence: u64) -> Option<Bytes> {
        Some(self.get(&self.name, json!({ "seq": sequence })).await?.payload)
    }

    /// The message that names the latest checkpoint, or one before it.
    pub(crate) async fn last_checkpoint(&self) -> Result<Message> {
        let found = self.get(&self.name, json!({ "last_by_subj": format!("{}.log.checkpoint", self.name) })).await;
        Message::decode(&found.ok_or_else(|| Error::Unavailable("NATS does not name a checkpoint".into()))?.payload)
    }

    /// Asks any replica of a stream for one message.
    pub(super) async fn get(&self, stream: &str, which: Value) -> Option<async_nats::Message> {
        let subject = format!("$JS.API.DIRECT.GET.{stream}").into();
        let reply = self.request(subject, None, which.to_string().into()).await;
        reply.filter(|reply| reply.status.is_none_or(|status| status == StatusCode::OK))
    }

    /// Whether the stream's leader says that the log stops short of a sequence.
    pub(crate) async fn ends_before(&self, sequence: u64) -> bool {
        let Ok(stream) = jetstream::new(self.client.clone()).get_stream(&self.name).await else { return false };
        let info = stream.cached_info();
        let is_led = info.cluster.as_ref().is_none_or(|it| it.replicas.is_empty() || it.leader.is_some());
        is_led && info.state.last_sequence < sequence
    }
}

/// The end of the log, for the node whose claim is in force. After an error, or a cancelled call, it takes nothing more.
pub(crate) struct Appender {
    nats: Arc<Nats>,
    term: Term,
    end: Mutex<Option<End>>,
    /// When the last stored message was first sent. No other node claims the log within a lease of that.
    renewed: watch::Sender<Option<Instant>>,
}

#[derive(Clone, Copy)]
struct End {
    sequence: u64,
    side: bool,
}

impl Appender {
    /// Goes on after the claim at this sequence.
    pub(crate) fn new(nats: Arc<Nats>, sequence: u64, claim: &Message) -> Self {
        let end = Mutex::new(Some(End { sequence, side: claim.side }));
        Self { nats, term: claim.term, end, renewed: watch::Sender::new(None) }
    }

    pub(crate) fn lease(&self) -> Lease {
        Lease::new(self.renewed.subscribe(), LEASE)
    }

    /// Renews the lease whenever nothing else has, until that fails.
    pub(crate) async fn keep_lease(&self) -> Halt {
        let due = || self.renewed.borrow().map(|renewed| renewed + RENEWAL).filter(|due| *due > Instant::now());
        loop {
            while let Some(due) = due() {
                tokio::time::sleep_until(due).await;
            }
            let mut end = self.end.lock().await;
            if due().is_none()
                && let Err(halt) = self.store(&mut end, Kind::Renewal, Bytes::new(), false).await
            {
                return halt;
            }
        }
    }

    /// Stores a batch of any size, which counts only once its last piece is there.
    pub(crate) async fn append_batch(&self, mut batch: Bytes) -> Result<(), Halt> {
        let end = &mut *self.end.lock().await;
        while batch.len() > self.nats.piece() {
            self.store(end, Kind::Piece, batch.split_to(self.nats.piece()), false).await?;
        }
        self.store(end, Kind::Batch, batch, false).await
    }

    /// Stores an entry ahead of its batch. Other batches may come between its pieces.
    pub(crate) async fn append_entry(&self, entry: &[u8]) -> Result<(), Halt> {
        let length = (entry.len() as u64).to_le_bytes();
        for piece in entry.chunks(self.nats.piece().saturating_sub(length.len()).max(1)) {
            self.store(&mut *self.end.lock().await, Kind::Entry, [&length, piece].concat().into(), false).await?;
        }
        Ok(())
    }

    /// Names a checkpoint, and trims the log up to where the last one was named. The new one must reach that far.
    ///
    /// A purge would not do: a 2.9 server that replays one after a crash drops every message before it.
    pub(crate) async fn append_checkpoint(&self, body: Bytes) -> Result<(), Halt> {
        let end = &mut *self.end.lock().await;
        self.store(end, Kind::Checkpoint, body, true).await?;
        end.iter_mut().for_each(|end| end.side = !end.side);
        self.store(end, Kind::Renewal, Bytes::new(), true).await
    }

    pub(crate) async fn resign(&self) -> Result<(), Halt> {
        let mut end = self.end.lock().await;
        self.renewed.send_replace(None);
        self.store(&mut end.take(), Kind::Resignation, Bytes::new(), false).await
    }

    async fn store(&self, end: &mut Option<End>, kind: Kind, body: Bytes, rolls_up: bool) -> Result<(), Halt> {
        let End { sequence, side } = end.take().ok_or(Halt::Fenced)?;
        let (message, started) = (Message { kind, term: self.term, side, body }, Instant::now());
        let mut outcome = self.nats.offer(sequence, &message, rolls_up).await;
        let may_be_stored = !matches!(outcome, Err(Halt::Fenced));
        while outcome.is_err() && may_be_stored && started.elapsed() < PATIENCE {
            tokio::time::sleep(RETRY).await;
            // Looking first spares the stream a refusal, which in 2.9 every replica has to keep count of.
            outcome = match self.nats.fetch(sequence + 1).await {
                Some(stored) if stored == message.encode() => Ok(()),
                Some(_) => return Err(Halt::Fenced),
                None if matches!(outcome, Err(Halt::Fenced)) => outcome,
                None => self.nats.offer(sequence, &message, rolls_up).await,
            };
        }
        outcome?;
        *end = Some(End { sequence: sequence + 1, side });
        self.renewed.send_replace((kind != Kind::Resignation).then_some(started));
        Ok(())
    }
}
