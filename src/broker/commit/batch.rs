//! What waits for one append to the log, and its way from there to the world.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::backup::BackupRequest;
use super::item::{put_entry, put_metadata};
use super::log::Ahead;
use super::metadata::MetadataEntry;
use super::published::Published;
use super::statistics::Statistics;
use super::update::Written;
use super::writer::{Job, JobSender};
use crate::broker::change::Notification;
use crate::broker::feeds::{StagedTail, Staging};
use crate::broker::views::Notifications;
use crate::engine::Moment;
use crate::journal::{self, Position};
use crate::store::Delta;
use crate::{Error, Result, work};

/// What a cleared buffer may keep.
const KEPT_CAPACITY: usize = 1 << 20;

/// Names a request to whoever reads the log.
pub(crate) type Ticket = [u64; 2];

/// What the leader says to a command.
pub(crate) enum Answer {
    Written(Written),
    Json(Bytes),
}

/// The answer to a command that is on its way.
pub(crate) type Pending = oneshot::Receiver<Result<Answer>>;

/// Where the outcome of an update goes.
pub(crate) enum Reply {
    /// With its place in the queue, which is free again whether or not its client takes the answer.
    Here(oneshot::Sender<Result<Answer>>, Option<OwnedSemaphorePermit>),
    /// Into the log, with the commit.
    Logged(Ticket),
}

impl Reply {
    /// Resolves if nobody waits for it any more.
    pub(super) async fn closed(&mut self) {
        match self {
            Self::Here(sender, _) => sender.closed().await,
            Self::Logged(_) => std::future::pending().await,
        }
    }
}

pub(crate) struct Commit {
    pub time: i64,
    pub delta: Arc<Delta>,
    /// A large one is encoded before it commits, where nobody waits for that.
    pub encoded: Option<Vec<Bytes>>,
}

/// What the writer hands on at once. Errors and updates that changed nothing wait too, as they may reflect earlier commits.
#[derive(Default)]
pub(crate) struct Group {
    pub commits: Vec<Commit>,
    pub(super) metadata: Vec<MetadataEntry>,
    /// The state after the commits, if it is new.
    pub moment: Option<Moment>,
    pub(super) notifications: Notifications,
    pub(super) prepared: Vec<StagedTail>,
    /// Part of a large entry that a later group will have, encoded for the journal.
    pub(super) piece: Vec<u8>,
    pub replies: Vec<(Reply, Result<Written>)>,
    /// Answers that belong to no commit, encoded for the log.
    pub answers: Vec<u8>,
    /// Told once everything before them is out.
    pub(super) waiters: Vec<oneshot::Sender<()>>,
    /// Backups that begin after it.
    pub(super) backups: Vec<BackupRequest>,
}

impl Group {
    pub(super) fn is_empty(&self) -> bool {
        let is_awaited =
            !(self.replies.is_empty() && self.answers.is_empty() && self.waiters.is_empty() && self.backups.is_empty());
        self.moment.is_none() && self.notifications.is_empty() && self.prepared.is_empty() && !is_awaited
    }
}

/// The groups that share one append, with their changes to metadata and feeds.
#[derive(Default)]
pub(crate) struct Batch {
    pub groups: Vec<Group>,
    /// Those changes, encoded.
    pub item: Vec<u8>,
    pub feeds: Staging,
    pub statistics: Statistics,
    metadata: Vec<MetadataEntry>,
}

impl Batch {
    /// Numbers the groups' notifications for feeds, and fills the item.
    pub(super) fn stage(&mut self, job_sender: &JobSender, ahead: Option<&Arc<Ahead>>) {
        let mut replaced = Vec::new();
        for group in &mut self.groups {
            self.statistics.add(group);
            self.metadata.append(&mut group.metadata);
            self.item.extend_from_slice(&group.piece);
            group.prepared.drain(..).for_each(|prepared| self.feeds.take_back(prepared));
            for (audience, notification) in group.notifications.iter().filter(|(audience, _)| audience.authors() > 0) {
                audience.each(notification, |subscriber, notification| {
                    let is_replaced = subscriber.author().is_some_and(|author| !self.feeds.add(author, notification));
                    replaced.extend(is_replaced.then(|| Arc::clone(subscriber)));
                });
            }
        }
        if !replaced.is_empty() {
            job_sender.send(Job::Unsubscribe(replaced));
        }
        for feed in self.feeds.deferred.drain(..) {
            let (job_sender, ahead, own) = (job_sender.clone(), ahead.cloned(), Arc::clone(&feed));
            let preparing = work::spawn(move || Ok(own.prepare()));
            tokio::spawn(async move {
                match (preparing.await, ahead) {
                    (Ok(tail), Some(ahead)) => ahead.append(tail, job_sender).await,
                    (Ok(tail), None) => job_sender.send(Job::StagedTail(tail, None)),
                    (Err(cause), _) => feed.give_up_preparing(cause),
                }
            });
        }
        self.feeds.staged.iter_mut().for_each(|(_, staged)| self.metadata.append(&mut staged.metadata));
        let durable = self.feeds.staged.iter().filter(|(feed, _)| feed.is_durable());
        let entries = durable.filter_map(|(feed, staged)| Some((feed, staged.entry.as_ref()?)));
        self.metadata.extend(entries.clone().filter_map(|(feed, entry)| feed.fork(entry)));
        self.metadata.iter().for_each(|(key, value)| put_metadata(&mut self.item, key, value.as_ref()));
        entries.for_each(|(feed, entry)| put_entry(&mut self.item, feed.id, entry));
    }

    /// For a log that stores more than the writer has asked for.
    pub(crate) fn add_metadata(&mut self, entry: MetadataEntry) {
        put_metadata(&mut self.item, &entry.0, entry.1.as_ref());
        self.metadata.push(entry);
    }

    /// Adds a record for each commit, numbered on from `last`, and returns the position after them.
    pub(crate) fn encode_commits(&self, records: &mut journal::Batch, mut last: Position) -> Position {
        for Commit { time, delta, encoded } in self.groups.iter().flat_map(|group| &group.commits) {
            last = Position { number: last.number + 1, time: last.time.max(*time) };
            // A validation on the writer may have changed a large commit after it was encoded.
            let late = (encoded.is_none() && delta.listing_bytes() > 0).then(|| journal::Batch::encode(delta).ok());
            match encoded.as_ref().or(late.flatten().as_ref()) {
                Some(items) => records.push_encoded(last, items),
                None => records.push_data(last, delta.changes().iter().map(|change| (&change.quad, change.added))),
            }
        }
        last
    }

    /// The data comes before the fan-out, so that whoever hears of a commit can read it.
    pub(super) fn publish(&mut self, published: &Published, failure: Option<&Error>) -> FanOut {
        if let Some(moment) =
            self.groups.iter_mut().rev().find_map(|group| group.moment.take()).filter(|_| failure.is_none())
        {
            let _freed_after_the_lock = std::mem::replace(&mut *published.moment.lock(), moment);
        }
        self.feeds.publish(failure);
        self.metadata.drain(..).filter(|_| failure.is_none()).for_each(|entry| published.metadata.set(entry));
        self.statistics.count(failure.is_none());
        for request in self.groups.iter_mut().flat_map(|group| group.backups.drain(..)) {
            request.answer(published, failure);
        }
        self.item.clear();
        self.item.shrink_to(KEPT_CAPACITY);
        let (groups, statistics) = (std::mem::take(&mut self.groups), std::mem::take(&mut self.statistics));
        FanOut { groups, statistics, failure: failure.cloned() }
    }
}

/// The notifications and replies of a batch that is published.
pub(super) struct FanOut {
    groups: Vec<Group>,
    statistics: Statistics,
    failure: Option<Error>,
}

impl FanOut {
    pub(super) fn size(&self) -> work::Size {
        let notifications = self.groups.iter().flat_map(|group| &group.notifications);
        work::Size::items(notifications.map(|(audience, _)| audience.members().len()).sum())
    }

    pub(super) fn run(mut self) {
        let failure = self.failure.as_ref();
        for group in &mut self.groups {
            for (audience, notification) in
                group.notifications.drain(..).filter(|(it, _)| it.authors() < it.members().len())
            {
                let notification = failure.map_or(notification, |error| Notification::Failed(error.clone()));
                audience.each(&notification, |subscriber, notification| Arc::clone(subscriber).notify(notification));
            }
            for (reply, outcome) in group.replies.drain(..) {
                if let Reply::Here(reply, place) = reply {
                    drop(place);
                    let _client_may_have_left = reply.send(failure.cloned().map_or(outcome, Err).map(Answer::Written));
                }
            }
            group.waiters.drain(..).for_each(|waiter| _ = waiter.send(()));
        }
        self.statistics.time();
    }
}
