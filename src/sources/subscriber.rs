//! Following MQTT topics. Each message is one commit, so subscribers see every reading, and many share a sync.
//! Only far behind, and only if they cannot undo each other, do messages share a commit.
//!
//! Invariant: a message is acknowledged only once it and all before it are durable, as a commit or as a rejection. After any
//! other failure the connection ends, and the MQTT broker delivers again what was not acknowledged, in order.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::Sources;
use super::definition::MqttDefinition;
use super::mapping::{Document, Mapping};
use super::status::{CONNECTED, RETRYING};
use super::task::Source;
use crate::broker::{Caller, Committing, NamedShapes, Records, Series, Update};
use crate::remote::Backoff;
use crate::remote::mqtt::{Connection, Event, Message, Session};
use crate::work::{self, Size};
use crate::{Error, Result, json};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
/// A connection that has lasted this long counts as a recovery.
const STEADY: Duration = Duration::from_secs(10);
/// How long an ending task waits for its commits, and for the MQTT broker to drop the session of a deleted source.
const PARTING_TIME: Duration = Duration::from_secs(2);

const LONGEST_MESSAGE: usize = 16 << 20;
/// With this many messages on their way to the disk, or this many bytes of them, no more are read.
const MOST_IN_FLIGHT: usize = 2048;
const MOST_BYTES_IN_FLIGHT: usize = 4 << 20;
/// With this many, further ones are gathered, up to as many again. Their commit then still fits one of the writer's turns.
const FAR_BEHIND: usize = 256;

pub(super) async fn follow(source: &Source, definition: &MqttDefinition) {
    let mut backoff = BACKOFF;
    loop {
        let (begun, accepted) = (Instant::now(), source.status.lock().accepted);
        let Err(error) = follow_once(source, definition).await else { break };
        source.fail(RETRYING, &error);
        if begun.elapsed() > STEADY || source.status.lock().accepted > accepted {
            backoff = BACKOFF;
        }
        tokio::select! {
            () = source.ending() => break,
            () = tokio::time::sleep(backoff.after_failure(None)) => {}
        }
    }
    // Otherwise the MQTT broker would go on queueing messages for a source that is deleted.
    if let Ok(None) = source.assignment.record::<Sources>()
        && let Ok(Ok(connection)) = tokio::time::timeout(PARTING_TIME, connect(source, definition, false)).await
    {
        connection.close().await;
    }
}

async fn connect(source: &Source, definition: &MqttDefinition, is_persistent: bool) -> Result<Connection> {
    let config = &source.assignment.writer.config;
    // Every broker must take an ID of up to 23 letters and digits.
    let usual_id = || format!("triplewire{:.12}", json::tag(source.stored.id, &"session"));
    let client_id = definition.client_id.clone().unwrap_or_else(usual_id);
    let session = Session { client_id, is_persistent, largest_packet: LONGEST_MESSAGE.min(config.limits.body) };
    // A node that has lost the lead would take the session from the one that has it.
    source.assignment.lease.clone().held().await;
    config.outbound.connect_mqtt(&definition.server()?, &session).await
}

/// One connection. It succeeds only when the task is to end.
async fn follow_once(source: &Source, definition: &MqttDefinition) -> Result<()> {
    work::run_in_place(Size::UNKNOWN, || source.check())?;
    let mapping = source.mapping()?.ok_or_else(|| Error::Internal("the source has no update".into()))?;
    let connection = tokio::select! {
        biased;
        () = source.ending() => return Ok(()),
        connection = connect(source, definition, true) => connection?,
    };
    let (filters, series) = (definition.filters(), Series::new());
    let (owner, in_flight, gathered) = (source.owner()?, VecDeque::new(), Default::default());
    let mut subscriber =
        Subscriber { source, mapping, filters, connection, owner, series, in_flight, gathered, bytes: 0 };
    let outcome = subscriber.receive().await;
    _ = tokio::time::timeout(PARTING_TIME, subscriber.finish()).await;
    subscriber.connection.close().await;
    outcome
}

struct Subscriber<'a> {
    source: &'a Source,
    mapping: &'a Mapping,
    filters: &'a [String],
    connection: Connection,
    owner: Caller,
    series: Series,
    /// The messages that are not acknowledged yet, in their order.
    in_flight: VecDeque<InFlight>,
    /// Later ones that are to share a commit, and their records. There are some only while others are in flight.
    gathered: (Vec<InFlight>, Records),
    /// Those of both.
    bytes: usize,
}

struct InFlight {
    message: Message,
    records: usize,
    /// `None` if it has nothing to commit.
    commit: Option<Committing>,
    /// Whether its commit also has the records of later messages.
    is_shared: bool,
}

fn size(message: &Message) -> usize {
    message.topic.len() + message.payload.as_ref().map_or(0, |payload| payload.len())
}

/// Resolves once the oldest message is durable or has failed.
async fn oldest(in_flight: &mut VecDeque<InFlight>) -> Result<()> {
    match in_flight.front_mut() {
        Some(InFlight { commit: Some(commit), .. }) => commit.await.map(drop),
        Some(_) => Ok(()),
        None => std::future::pending().await,
    }
}

impl Subscriber<'_> {
    async fn receive(&mut self) -> Result<()> {
        let (mut known, is_subscribed) = {
            let progress = &self.source.status.lock().progress;
            (progress.filters.clone(), progress.is_subscribed)
        };
        // It subscribes even so, since a session that an earlier attempt has made may have no filters.
        let is_resumed = self.connection.has_session() && is_subscribed && known == self.filters;
        known.retain(|filter| !self.filters.contains(filter));
        if !is_resumed {
            self.note_filters([&known, self.filters].concat(), false).await?;
        }
        self.connection.subscribe(&known, self.filters)?;
        let mut ending = pin!(self.source.ending());
        loop {
            let has_room = self.in_flight.len() < MOST_IN_FLIGHT && self.bytes < MOST_BYTES_IN_FLIGHT;
            let connection = &mut self.connection;
            let next = async { if has_room { connection.receive().await } else { Err(connection.hold_back().await) } };
            tokio::select! {
                biased;
                () = &mut ending => return Ok(()),
                outcome = oldest(&mut self.in_flight) => self.settle(outcome).await?,
                event = next => match event? {
                    Event::Message(message) if is_resumed && message.comes_with_every_subscribe => {
                        self.submit(Message { payload: Some(Default::default()), ..message }).await?
                    }
                    Event::Message(message) => self.submit(message).await?,
                    Event::Subscribed => {
                        if !is_resumed {
                            self.note_filters(self.filters.to_vec(), true).await?;
                        }
                        self.source.status.lock().enter(CONNECTED, None);
                    }
                },
            }
        }
    }

    async fn note_filters(&mut self, filters: Vec<String>, is_subscribed: bool) -> Result<()> {
        {
            let status = &mut *self.source.status.lock();
            (status.progress.filters, status.progress.is_subscribed, status.is_unstored) =
                (filters, is_subscribed, true);
        }
        self.source.store_progress().await
    }

    async fn submit(&mut self, message: Message) -> Result<()> {
        if self.in_flight.is_empty() {
            self.owner = self.source.owner()?;
        }
        let records = self.read(&message).or_else(|error| self.reject(&message, error).map(|()| Records::default()))?;
        self.bytes += size(&message);
        let mut next = InFlight { message, records: records.count, commit: None, is_shared: false };
        if !self.gathered.0.is_empty() || self.in_flight.len() >= FAR_BEHIND && self.may_share_commits() {
            self.gathered.0.push(next);
            self.gathered.1.append(records);
            return if self.gathered.0.len() < FAR_BEHIND { Ok(()) } else { self.submit_gathered().await };
        }
        match self.commit(records).await {
            Ok(commit) => next.commit = commit,
            Err(error) => next.records = self.reject(&next.message, error).map(|()| 0)?,
        }
        self.in_flight.push_back(next);
        Ok(())
    }

    /// Shapes would refuse the valid messages of a commit with an invalid one.
    fn may_share_commits(&self) -> bool {
        self.mapping.update.only_appends(&self.owner)
            && !NamedShapes::are_in_force(&self.source.assignment.writer.published.metadata)
    }

    /// The first of them waits for the commit, and the others wait behind it.
    async fn submit_gathered(&mut self) -> Result<()> {
        let (mut messages, records) = std::mem::take(&mut self.gathered);
        if let Some(first) = messages.first_mut() {
            (first.commit, first.is_shared) = (self.commit(records).await?, true);
        }
        self.in_flight.extend(messages);
        Ok(())
    }

    fn read(&self, Message { topic, payload, .. }: &Message) -> Result<Records> {
        let too_long = || {
            let limit = LONGEST_MESSAGE.min(self.source.assignment.writer.config.limits.body);
            Error::TooLarge(format!("the message is longer than {limit} bytes"))
        };
        let document = Document { bytes: payload.as_ref().ok_or_else(too_long)?, media_type: "", topic: Some(topic) };
        work::run_in_place(self.mapping.size_of(document), || self.source.sift(self.mapping, document))
    }

    async fn commit(&mut self, records: Records) -> Result<Option<Committing>> {
        if records.count == 0 {
            return Ok(None);
        }
        let writer = &self.source.assignment.writer;
        let update = self.mapping.update.prepare(records, &self.owner, &writer.config).await?;
        writer.submit(Update { series: Some(self.series), ..update }).map(Some)
    }

    /// Sets a message aside if it is at fault itself. Any other error is passed on, so that it is delivered again.
    fn reject(&self, message: &Message, error: Error) -> Result<()> {
        match error {
            Error::Forbidden(_) => self.source.check()?,
            Error::Syntax(_)
            | Error::Invalid(_)
            | Error::InvalidData(_)
            | Error::TooLarge(_)
            | Error::OverBudget(_) => {}
            _ => return Err(error),
        }
        self.source.status.lock().reject(Some(&message.topic), message.payload.as_deref().unwrap_or_default(), &error);
        Ok(())
    }

    /// Acknowledges the oldest message, which had this outcome, and all after it that are durable too.
    async fn settle(&mut self, first: Result<()>) -> Result<()> {
        // Until all goes well the later messages are out of the list, so that none is acknowledged after a failure.
        let (mut in_flight, mut next, mut ids) = (std::mem::take(&mut self.in_flight), Some(first), Vec::new());
        while let Some(outcome) = next
            && let Some(InFlight { message, records, is_shared, .. }) = in_flight.pop_front()
        {
            match outcome {
                Ok(()) => self.source.status.lock().accept(records),
                Err(error) if is_shared => return Err(error),
                Err(error) => self.reject(&message, error)?,
            }
            self.bytes -= size(&message);
            ids.extend(message.id);
            next = tokio::task::unconstrained(oldest(&mut in_flight)).now_or_never();
        }
        self.source.store_progress().await?;
        ids.into_iter().try_for_each(|id| self.connection.acknowledge(id))?;
        self.in_flight = in_flight;
        self.owner = self.source.owner()?;
        self.submit_gathered().await
    }

    /// Acknowledges what is on its way, so that it does not come again.
    async fn finish(&mut self) -> Result<()> {
        while !self.in_flight.is_empty() {
            let outcome = oldest(&mut self.in_flight).await;
            self.settle(outcome).await?;
        }
        Ok(())
    }
}
