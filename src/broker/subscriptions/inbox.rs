//! The notifications of one connection: those of its own subscriptions, which wait here, and those of the feeds it has joined.
//!
//! Nothing is ever skipped. Past the backlog limit, each subscription's further changes are netted into one, so a reader
//! that stalls costs no more than its results, and ends in the right state. Sequence numbers are given on the way out.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use futures_util::stream::{AbortHandle, SelectAll, StreamExt};
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::join::{Join, join};
use super::subscription::Sink;
use super::{Subscription, Subscriptions, ended};
use crate::broker::bag::Bag;
use crate::broker::change::{Change, Notification};
use crate::broker::clock::clock;
use crate::broker::feeds::{Cursor, Epoch};
use crate::memory::{Class, LITTLE, Reservation};
use crate::sparql::Request;
use crate::work::{self, Size};
use crate::{Error, Result};

/// A backlog up to this size is not counted against the pool of memory.
const SMALL: usize = 64 << 10;
/// About what a subscription takes besides its text.
const SUBSCRIPTION_BYTES: usize = 1000;

/// Something that happened to a subscription.
#[derive(Clone)]
pub enum Event {
    /// Its result changed.
    Notification {
        /// Whose result.
        subscription: Arc<Subscription>,
        /// One more than that of its last notification.
        sequence: u64,
        /// The epoch that it belongs to, if it comes from a feed.
        epoch: Option<Epoch>,
        /// Whether `change` adds the whole result, which replaces what the reader has. Sequence 0 does.
        reset: bool,
        /// The time of its commit, in microseconds since 1970.
        time: i64,
        /// The rows.
        change: Arc<Change>,
    },
    /// The named subscription that it has joined gets no notifications for now. More may follow.
    Paused {
        /// Which one.
        subscription: Arc<Subscription>,
        /// Why.
        error: Error,
    },
    /// It has ended.
    Failed {
        /// Which one.
        subscription: Arc<Subscription>,
        /// Why.
        error: Error,
    },
}

/// The net effect of a subscription's changes that came after all of the queue.
struct Merged {
    subscription: Arc<Subscription>,
    /// `None` once it has outgrown the room for backlogs.
    rows: Option<Bag>,
    /// Large changes, which are left for the reader to add, so that publishing does not wait for that.
    large: Vec<Arc<Change>>,
    commits: u64,
    time: i64,
}

impl Merged {
    fn bytes(&self) -> usize {
        self.rows.as_ref().map_or(0, |rows| 2 * rows.bytes()) + self.large.iter().map(|it| it.bytes).sum::<usize>()
    }

    fn items(&self) -> usize {
        self.rows.as_ref().map_or(0, Bag::len) + self.large.iter().map(|change| change.len()).sum::<usize>()
    }

    /// `None` if everything cancelled out.
    fn into_notification(self) -> Option<(Arc<Subscription>, Notification)> {
        let Some(mut rows) = self.rows else {
            let cause =
                "the subscriber has fallen too far behind for the broker's memory (--max-memory); subscribe again";
            return Some((self.subscription, Notification::Failed(Error::Full(cause.into()))));
        };
        self.large.iter().for_each(|change| rows.apply(change, 1));
        (rows.len() > 0)
            .then(|| (self.subscription, Notification::Next(rows.to_change(self.commits, self.time).into())))
    }
}

#[derive(Default)]
struct Backlog {
    queue: SmallVec<[(Arc<Subscription>, Notification); 1]>,
    bytes: usize,
    /// The commit time of the oldest change.
    since: Option<i64>,
    /// By subscription.
    merged: HashMap<Arc<str>, Merged>,
    merged_bytes: usize,
    /// Those of `bytes` that have no other room than this backlog's.
    queued_bytes: usize,
    /// Whether the queue has a change that has room of its own.
    has_large: bool,
    /// Made once the backlog is not small.
    room: Option<Box<Reservation>>,
}

impl Backlog {
    /// `bytes` and `since` may outlast the notifications of a subscription that has ended.
    fn is_clear(&self) -> bool {
        self.queue.is_empty() && self.merged.is_empty() && self.bytes == 0 && self.since.is_none()
    }

    /// Stalled readers share the room for backlogs, and all merge once half of that is taken, or half of the room for views,
    /// which is where large changes are counted. A backlog that merges goes on doing so until it is read, since a later
    /// change must not overtake the merged ones.
    fn is_full(&self, limit: usize) -> bool {
        let is_room_short = || Class::Backlogs.is_half_full() || Class::Views.is_half_full();
        self.bytes > limit || !self.merged.is_empty() || self.bytes > SMALL && is_room_short()
    }

    fn room(&mut self) -> &mut Reservation {
        self.room.get_or_insert_with(|| Reservation::of(Class::Backlogs).into())
    }

    fn merge(&mut self, subscription: &Arc<Subscription>, change: &Arc<Change>) {
        let new = || Merged {
            subscription: Arc::clone(subscription),
            rows: Some(Bag::default()),
            large: Vec::new(),
            commits: 0,
            time: 0,
        };
        let merged = self.merged.entry(Arc::clone(&subscription.id)).or_insert_with(new);
        let before = merged.bytes();
        (merged.commits, merged.time) = (merged.commits + change.commits, change.time);
        match &mut merged.rows {
            Some(rows) if Size::items(change.len()).is_brief() => rows.apply(change, 1),
            Some(_) => merged.large.push(Arc::clone(change)),
            None => return,
        }
        let after = merged.bytes();
        self.merged_bytes = self.merged_bytes - before + after;
        let bytes = self.queued_bytes + self.merged_bytes;
        if self.merged_bytes > SMALL && self.room().resize(bytes).is_err() {
            self.merged.entry(Arc::clone(&subscription.id)).and_modify(|it| (it.rows, it.large) = (None, Vec::new()));
            self.merged_bytes -= after;
        }
    }
}

/// The side of an inbox that the broker fills.
#[derive(Default)]
pub(super) struct Queue {
    backlog: Mutex<Backlog>,
    filled: Notify,
}

impl Queue {
    pub(super) fn waiting_since(&self) -> Option<i64> {
        self.backlog.lock().since
    }

    pub(super) fn push(&self, subscription: &Arc<Subscription>, notification: &Notification) {
        let mut backlog = self.backlog.lock();
        // Under the lock: what is queued after its inbox has gone would never be freed.
        if subscription.has_ended() {
            return;
        }
        let was_empty = backlog.queue.is_empty();
        if let Notification::Next(change) = notification {
            backlog.since.get_or_insert(change.time);
        }
        match notification {
            Notification::Next(change) if backlog.is_full(subscription.source.config.limits.backlog) => {
                backlog.merge(subscription, change);
            }
            _ => {
                backlog.bytes += notification.change().map_or(0, |change| change.bytes);
                backlog.queue.push((Arc::clone(subscription), notification.clone()));
                // A large change has room of its own.
                backlog.has_large |= notification.change().is_some_and(|it| it.bytes > LITTLE);
                let unreserved = notification.change().filter(|it| it.bytes <= LITTLE && backlog.bytes > SMALL);
                if let Some(change) = unreserved {
                    backlog.queued_bytes += change.bytes;
                    let bytes = (backlog.queued_bytes + backlog.merged_bytes).next_multiple_of(SMALL);
                    backlog.room().force(bytes);
                }
            }
        }
        drop(backlog);
        if was_empty {
            self.filled.notify_one();
        }
    }
}

/// What an inbox holds for its subscriptions.
struct Members {
    /// One that joins a feed has a handle that stops the reading.
    by_id: HashMap<Arc<str>, (Arc<Subscription>, Option<AbortHandle>)>,
    bytes: usize,
    room: Reservation,
}

/// One connection's queue of events. Dropping it ends its subscriptions.
pub struct Inbox {
    subscriptions: Arc<Subscriptions>,
    pub(super) queue: Arc<Queue>,
    members: Mutex<Members>,
    joins: OnceLock<Mutex<SelectAll<Join>>>,
    /// The room of the events that were last taken. The reader has them until it comes back for more.
    taken: Mutex<Option<Box<Reservation>>>,
}

impl Inbox {
    pub(crate) fn new(subscriptions: Arc<Subscriptions>) -> Self {
        let members = Members { by_id: HashMap::default(), bytes: 0, room: Reservation::of(Class::Views) };
        Self {
            subscriptions,
            queue: Arc::default(),
            members: members.into(),
            joins: OnceLock::new(),
            taken: None.into(),
        }
    }

    /// Fails unless there is room for one more subscription, with a text of this length.
    pub(super) fn make_room(&self, text: usize) -> Result<()> {
        let Members { bytes, room, .. } = &mut *self.members.lock();
        room.resize(*bytes + SUBSCRIPTION_BYTES + text)
    }

    pub(super) fn add(&self, subscription: &Arc<Subscription>, join: Option<AbortHandle>) {
        let mut members = self.members.lock();
        members.bytes += SUBSCRIPTION_BYTES + subscription.text().len();
        members.by_id.insert(Arc::clone(&subscription.id), (Arc::clone(subscription), join));
    }

    /// Adds a subscription with this ID and alias, whose notifications are those of a cursor in the feed of `followed`.
    pub(crate) fn join(
        &self,
        followed: &Subscription,
        cursor: Cursor,
        id: &str,
        alias: Option<String>,
    ) -> Result<(Arc<Subscription>, Join)> {
        self.make_room(0)?;
        let source = self.subscriptions.source(followed.caller(), Request::default());
        let member = Subscription::new(id.into(), alias, source, None, Sink::Queue(Arc::clone(&self.queue)));
        let (join, handle) = join(Arc::clone(&member), cursor, followed.epoch().is_some());
        self.add(&member, Some(handle));
        Ok((member, join))
    }

    /// Lets a join's events into the next [`Self::recv`]. Until then, a protocol can send what has to come before them.
    pub(crate) fn start(&self, join: Join) {
        self.joins.get_or_init(Mutex::default).lock().push(join);
    }

    /// Waits for at least one event, and appends all that there are. Cancelling it loses nothing.
    pub async fn recv(&self, events: &mut Vec<Event>) {
        let before = events.len();
        loop {
            self.try_recv(events);
            if events.len() > before {
                return;
            }
            tokio::select! {
                biased;
                () = self.queue.filled.notified() => {}
                () = poll_fn(|task| self.read_joins(task, events)) => return,
            }
        }
    }

    /// Stops once it has more than a small backlog, since a reader that stalls keeps what it has taken.
    fn read_joins(&self, task: &mut Context<'_>, events: &mut Vec<Event>) -> Poll<()> {
        let Some(mut joins) = self.joins.get().map(Mutex::lock) else { return Poll::Pending };
        let (before, mut bytes) = (events.len(), 0);
        while bytes < SMALL
            && let Poll::Ready(Some(batch)) = joins.poll_next_unpin(task)
        {
            for event in batch {
                bytes += if let Event::Notification { change, .. } = &event { change.bytes } else { SMALL };
                events.push(event);
            }
        }
        if events.len() > before { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Appends the events that are waiting, if any.
    pub fn try_recv(&self, events: &mut Vec<Event>) {
        self.read_queue(events);
        _ = self.read_joins(&mut Context::from_waker(Waker::noop()), events);
    }

    fn read_queue(&self, events: &mut Vec<Event>) {
        let mut taken = self.taken.lock();
        *taken = None;
        let Backlog { queue, merged, room, .. } = match &mut *self.queue.backlog.lock() {
            backlog if backlog.is_clear() => return,
            backlog => std::mem::take(backlog),
        };
        *taken = room;
        drop(taken);
        let size = Size::items(merged.values().map(Merged::items).sum());
        let merged: Vec<_> =
            work::run_in_place(size, || merged.into_values().filter_map(Merged::into_notification).collect());
        let mut now = None;
        for (subscription, notification) in queue.into_iter().chain(merged).filter(|(it, _)| !it.has_ended()) {
            let notification = match subscription.ordered.get() {
                Some(ordered) => ordered.lock().place(notification, &subscription.source.config),
                None => Some(notification),
            };
            let Some(notification) = notification else { continue };
            events.push(match notification {
                Notification::First(change) | Notification::Next(change) => {
                    subscription.lag.store(*now.get_or_insert_with(|| clock(0)) - change.time, Relaxed);
                    let (sequence, time) = (subscription.sent.fetch_add(1, Relaxed), change.time);
                    Event::Notification { subscription, sequence, epoch: None, reset: sequence == 0, time, change }
                }
                Notification::Failed(error) => {
                    let _already_gone = self.cancel(&subscription.id);
                    Event::Failed { subscription, error }
                }
            });
        }
    }

    /// Whether more is waiting than the backlog limit. First results cannot be merged, so new subscriptions should wait.
    pub fn is_behind(&self) -> bool {
        self.queue.backlog.lock().bytes > self.subscriptions.writer.config.limits.backlog
    }

    /// Whether a large change waits. That is not bounded by the room for backlogs.
    pub(crate) fn has_large_change(&self) -> bool {
        self.queue.backlog.lock().has_large
    }

    pub(crate) fn cancel(&self, id: &str) -> Result<()> {
        let Members { by_id, bytes, room } = &mut *self.members.lock();
        let (subscription, join) =
            by_id.remove(id).ok_or_else(|| Error::NotFound("this connection has no such subscription".into()))?;
        if let Some(join) = join {
            join.abort();
        }
        *bytes -= SUBSCRIPTION_BYTES + subscription.text().len();
        _ = room.resize(*bytes);
        self.subscriptions.end([subscription], &ended());
        Ok(())
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let members = std::mem::take(&mut self.members.get_mut().by_id);
        work::run_in_place(Size::items(members.len()), || {
            self.subscriptions.end(members.into_values().map(|(member, _)| member), &ended());
            let _freed_after_the_lock = std::mem::take(&mut *self.queue.backlog.lock());
        });
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::broker::commit::{InitialState, Writer};
    use crate::broker::{Caller, Config};
    use crate::limits::Limits;

    #[tokio::test]
    async fn a_subscription_that_ends_while_it_is_told_leaves_no_backlog() {
        let config = Config { limits: Limits { backlog: 0, ..Limits::default() }, ..Config::default() };
        let broker = Subscriptions::new(Writer::start(config.into(), InitialState::empty(None), None).unwrap(), 0);
        let inbox = Inbox::new(Arc::clone(&broker));
        let subscription =
            broker.subscribe(&Caller::trusted(), "ASK {}".into(), Default::default(), &inbox).await.unwrap();
        broker.writer.settled().await;
        assert!(inbox.is_behind());

        let backlog = inbox.queue.backlog.lock();
        std::thread::scope(|scope| {
            scope.spawn(|| subscription.fail(ended()));
            // Time to find it running, and to wait for the lock.
            std::thread::sleep(Duration::from_millis(100));
            inbox.cancel(subscription.id()).unwrap();
            drop(backlog);
        });
        let mut events = Vec::new();
        inbox.try_recv(&mut events);
        assert!(events.is_empty() && !inbox.is_behind());
    }
}
