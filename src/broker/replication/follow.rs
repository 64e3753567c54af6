//! The loop of every node: read the log, apply it, and claim it when it has been silent for a lease.
//!
//! No clocks are compared. A claim is stored only right after the last message that its node has seen, so a leader that
//! renews its lease first makes it fail, and one that comes too late is fenced.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::checkpoint::{Constants, Pointer};
use super::copy::{Copier, EarlyEntries};
use super::join::{STARTING, meaning};
use super::lead::{self, Leadership};
use super::nats::{Appender, Halt, Kind, LEASE, Message, PATIENCE, Read, Reader, Sender, Settings, Term, lost};
use super::outbox::Forwarder;
use super::upkeep::Upkeep;
use super::{FAREWELL, Node, command, malformed, random};
use crate::broker::feeds::Storage;
use crate::broker::subscriptions::Subscriptions;
use crate::journal::NodeFolder;
use crate::{Error, Result, json, work};

/// A longer wait for a message means that this process did not run, which says nothing about the log.
const LONGEST_WAIT: Duration = Duration::from_millis(1200);
/// Nodes claim at different times within this, and so seldom at once.
const SPREAD_MILLIS: u64 = 400;
const BETWEEN_CLAIMS: Duration = Duration::from_millis(250);
/// A message that cannot be had for this long may have been trimmed.
const MISSED: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
struct Claim {
    node: u64,
    /// The term that it ends.
    after: Term,
    settings: u64,
}

/// What the node does with its commands in the present term.
enum Part {
    /// Nothing, as there is no writer.
    Waiting,
    Following {
        _forwarder: AbortOnDropHandle<()>,
    },
    Leading(Leadership),
}

pub(super) struct LogReader {
    local: Weak<Subscriptions>,
    node: Arc<Node>,
    storage: Arc<Storage>,
    reader: Reader,
    upkeep: Upkeep,
    /// The term and the side of the last message. `None` until it has a checkpoint.
    term: Option<(Term, bool)>,
    part: Part,
    /// Those of a batch whose last is yet to come.
    pieces: Vec<u8>,
    entries: EarlyEntries,
    silence: Duration,
    /// The silence at which it next claims the log.
    claim_at: Duration,
    /// Gives whether the log has lost messages.
    claiming: Option<AbortOnDropHandle<bool>>,
    /// The digests of this node's settings, and of the leader's.
    settings: [u64; 2],
}

impl LogReader {
    pub(super) async fn new(
        local: &Arc<Subscriptions>,
        node: Arc<Node>,
        storage: Arc<Storage>,
        constants: Constants,
        settings: &Settings,
    ) -> Result<Self> {
        let meaning = meaning(&local.writer.config);
        Ok(Self {
            local: Arc::downgrade(local),
            reader: Reader::new(Arc::clone(&node.nats), 0).await?,
            upkeep: Upkeep::new(Arc::clone(&node.nats), (constants, meaning), settings.checkpoint_after),
            node,
            storage,
            term: None,
            part: Part::Waiting,
            pieces: Vec::new(),
            entries: EarlyEntries::default(),
            silence: Duration::ZERO,
            claim_at: LEASE,
            claiming: None,
            settings: [meaning; 2],
        })
    }

    /// Runs until the node leaves or fails. It keeps the data folder locked.
    pub(super) async fn run(mut self, caught_up: oneshot::Sender<Result<()>>, folder: Option<NodeFolder>) {
        let (node, mut caught_up) = (Arc::clone(&self.node), Some(caught_up));
        let _at_any_end = node.left.clone().drop_guard();
        let farewell = async {
            node.leaving.cancelled().await;
            tokio::time::sleep(FAREWELL).await;
        };
        let outcome = tokio::select! {
            outcome = self.follow(&mut caught_up) => outcome,
            () = node.nats.log_is_gone(|| !node.outbox.is_open()) => Err(lost()),
            () = farewell => Ok(()),
        };
        node.outbox.close(if outcome.is_ok() { "the node is stopping" } else { "the node cannot follow the log" });
        self.part = Part::Waiting;
        match (outcome, caught_up, self.local.upgrade()) {
            (outcome, Some(caught_up), _) => drop(caught_up.send(outcome.and(Err(Error::Stopping)))),
            (Err(error), None, Some(local)) => {
                local.writer.published.failure.send_replace(Some(error));
                drop(local);
                node.leaving.cancelled().await;
            }
            _ => {}
        }
        self.upkeep.finish_filing().await;
        drop(folder);
    }

    async fn follow(&mut self, caught_up: &mut Option<oneshot::Sender<Result<()>>>) -> Result<()> {
        while !self.node.leaving.is_cancelled() || matches!(self.part, Part::Leading(_)) {
            let asked = Instant::now();
            let read = if self.term.is_some() { self.reader.next().await? } else { Read::Missing };
            let Some(local) = self.local.upgrade() else { break };
            let is_missing = matches!(read, Read::Missing);
            if let Read::Message(message) = read {
                self.apply(&local, message).await?;
            } else {
                self.silence += asked.elapsed().min(LONGEST_WAIT);
                if self.silence >= PATIENCE && self.node.outbox.is_open() {
                    tracing::warn!("the log stands still; updates are refused until NATS has a quorum and room");
                    self.node
                        .outbox
                        .close("the cluster's log stands still, as NATS has no quorum, is full or cannot be reached");
                }
                if !is_missing {
                    self.claim()?;
                } else if self.silence >= MISSED || self.term.is_none() {
                    self.jump(&local, caught_up.is_some()).await?;
                }
            }
            if self.term.is_some() && self.reader.last >= self.node.nats.head.max(1) {
                caught_up.take().map(|caught_up| caught_up.send(Ok(())));
                self.compare_settings();
            }
        }
        Ok(())
    }

    async fn apply(&mut self, local: &Subscriptions, message: Message) -> Result<()> {
        let (&Message { kind, term, side, ref body }, sequence) = (&message, self.reader.last);
        let before = self.term.replace((term, side)).map(|(term, _)| term);
        if kind != Kind::Claim && before != Some(term) {
            return Err(lost());
        }
        match kind {
            Kind::Claim => {
                let claim: Claim = serde_json::from_slice(body).map_err(|_| malformed("a claim"))?;
                if before != Some(claim.after) {
                    return Err(lost());
                }
                self.settings[1] = claim.settings;
                let forwarder = self.begin_term(local);
                self.part = if claim.node == self.node.id {
                    let appender = Appender::new(Arc::clone(&self.node.nats), sequence, &message);
                    let position = *self.node.copied.lock().await;
                    Part::Leading(lead::begin((local, &self.node), position, (term, appender, forwarder))?)
                } else {
                    self.send_to(term, forwarder)
                };
            }
            Kind::Renewal => {}
            Kind::Piece => self.pieces.extend_from_slice(body),
            Kind::Entry => self.entries.add(body).ok_or_else(|| malformed("a piece of an entry"))?,
            Kind::Batch => {
                let whole = (!self.pieces.is_empty()).then(|| {
                    self.pieces.extend_from_slice(body);
                    std::mem::take(&mut self.pieces)
                });
                let own =
                    if let Part::Leading(leadership) = &mut self.part { leadership.own.try_recv().ok() } else { None };
                Copier { local, node: &self.node }
                    .batch(whole.as_deref().unwrap_or(body), own, &mut self.entries)
                    .await?;
            }
            Kind::Checkpoint => self.upkeep.checkpointed(&local.writer.published, Pointer::of(&message)?.size),
            Kind::Resignation => drop(self.begin_term(local)),
        }
        self.heard();
        self.upkeep.logged(&local.writer.published, body.len());
        if let (Part::Leading(leadership), true) = (&self.part, self.pieces.is_empty() && self.entries.is_empty()) {
            let number = self.node.copied.lock().await.number;
            self.upkeep.checkpoint_if_due(&local.writer.published, leadership, sequence, number);
        }
        Ok(())
    }

    fn heard(&mut self) {
        if self.silence >= PATIENCE {
            tracing::info!("the log moves again");
            self.node.outbox.open();
        }
        let lease = if matches!(self.part, Part::Waiting) { Duration::ZERO } else { LEASE };
        // The same for one node in one term, and cheap.
        let spread = (self.node.id ^ self.term.map_or(0, |(term, _)| term)) % SPREAD_MILLIS;
        (self.silence, self.claim_at) = (Duration::ZERO, lease + Duration::from_millis(spread));
        self.node.sequence.store(self.reader.last, Relaxed);
    }

    fn begin_term(&mut self, local: &Subscriptions) -> Forwarder {
        (self.part, self.pieces, self.entries) = (Part::Waiting, Vec::new(), EarlyEntries::default());
        self.upkeep.begin_term();
        self.node.outbox.begin_term(|key| local.writer.published.metadata.get(key))
    }

    fn send_to(&self, term: Term, forwarder: Forwarder) -> Part {
        let node = Arc::clone(&self.node);
        let sending = tokio::spawn(async move {
            let mut sender = Sender::new(Arc::clone(&node.nats), node.id, term);
            loop {
                let commands = node.outbox.take(&forwarder).await;
                let size = work::Size::bytes(
                    commands.iter().map(|forwarded| command::size(&forwarded.command)).sum::<usize>(),
                );
                let bytes = work::run_in_place(size, || command::encode(commands.iter().map(|it| &**it)));
                drop(commands);
                sender.send(&bytes, || node.outbox.give_up("the cluster's leader cannot be reached", true)).await;
            }
        });
        Part::Following { _forwarder: AbortOnDropHandle::new(sending) }
    }

    /// Whether it has succeeded is read from the log, like anything else.
    fn claim(&mut self) -> Result<()> {
        if let Some(claiming) = self.claiming.take_if(|claiming| claiming.is_finished())
            && futures_util::FutureExt::now_or_never(claiming).is_some_and(|outcome| outcome.unwrap_or(false))
        {
            return Err(lost());
        }
        let is_leading = matches!(&self.part, Part::Leading(leadership) if !leadership.ended.is_cancelled());
        let is_due = self.silence >= self.claim_at && self.claiming.is_none() && !self.node.leaving.is_cancelled();
        let Some((after, side)) = self.term.filter(|_| is_due && !is_leading) else { return Ok(()) };
        let body = json::encode(&Claim { node: self.node.id, after, settings: self.settings[0] })?;
        let (nats, last) = (Arc::clone(&self.node.nats), self.reader.last);
        self.claim_at = self.silence + BETWEEN_CLAIMS;
        self.claiming = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let outcome = nats.offer(last, &Message { kind: Kind::Claim, term: random(), side, body }, false).await;
            matches!(outcome, Err(Halt::Fenced)) && nats.ends_before(last).await
        })));
        Ok(())
    }

    /// Goes on from the latest checkpoint, if that is ahead.
    async fn jump(&mut self, local: &Subscriptions, is_starting: bool) -> Result<()> {
        let asked = Instant::now();
        let cause = match self.try_jump(local).await {
            Ok(true) => return Ok(()),
            Ok(false) => Error::Unavailable(format!("NATS does not give message {} of the log", self.reader.last + 1)),
            Err(cause @ Error::Unavailable(_)) => cause,
            Err(error) => return Err(error),
        };
        tracing::debug!(%cause, "the node cannot catch up yet");
        tokio::time::sleep(MISSED).await;
        self.silence += asked.elapsed();
        if is_starting && self.silence > STARTING { Err(cause) } else { Ok(()) }
    }

    async fn try_jump(&mut self, local: &Subscriptions) -> Result<bool> {
        let message = self.node.nats.last_checkpoint().await?;
        let pointer = Pointer::of(&message)?;
        if pointer.constants.identity != self.storage.archive.identity() {
            return Err(lost());
        }
        if self.term.is_some() && pointer.sequence <= self.reader.last {
            return Ok(false);
        }
        self.upkeep.finish_filing().await;
        let found = pointer.download(&self.node.nats, Arc::clone(&self.storage)).await?;
        tracing::info!(sequence = pointer.sequence, quads = found.quads.len(), "going on from a checkpoint");
        Copier { local, node: &self.node }.whole(found, pointer.position).await?;
        self.reader.skip_to(pointer.sequence);
        (self.pieces, self.entries, self.settings[1]) = (Vec::new(), EarlyEntries::default(), pointer.settings);
        let is_same_term = self.term.replace((message.term, message.side)).is_some_and(|(it, _)| it == message.term);
        if !is_same_term {
            self.node.outbox.dismiss_forwarder();
        }
        self.node.outbox.give_up("this node fell behind the log, and has missed the answer", false);
        if !is_same_term {
            let forwarder = self.begin_term(local);
            self.part = if pointer.sequence > 0 { self.send_to(message.term, forwarder) } else { Part::Waiting };
        }
        self.heard();
        Ok(true)
    }

    fn compare_settings(&mut self) {
        let [own, writers] = &mut self.settings;
        if std::mem::replace(writers, *own) != *own {
            tracing::warn!(
                "--union-default-graph, --timezone or --prefix differ from the leader's, and updates follow the leader's"
            );
        }
    }
}
