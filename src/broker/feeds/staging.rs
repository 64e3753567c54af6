//! From notifications to entries, which are numbered and encoded before the sync that they wait for.
//!
//! An entry goes into the batch of the commit that caused it, unless that would hold the batch up. The feed's tail then
//! moves to the background, and its entries come back in a later batch. After a crash between the two, the view's whole
//! result enters the feed as its difference from what the feed adds up to, as it does at every start.

use std::sync::Arc;

use bytes::Bytes;

use super::epoch::Fork;
use super::feed::{AuthorId, Condition};
use super::tail::Tail;
use super::{Author, Entry, Feed, Mark};
use crate::broker::change::Notification;
use crate::broker::clock::clock;
use crate::journal::encoding::TermEncoder;
use crate::{Error, Result};

/// Past this many rows in one batch, only small notifications are staged at once.
pub(super) const MOST_ROWS: usize = 16_384;
/// How many decoded entries a feed keeps for its cursors, and their most bytes.
const MOST_RECENT: usize = 128;
const LARGEST_RECENT: usize = 256 << 10;

/// What a notification has become.
pub(crate) struct Staged {
    pub(super) author: AuthorId,
    pub entry: Option<StagedEntry>,
    /// What the feed's timing saves in the same batch.
    pub metadata: Vec<(String, Option<Bytes>)>,
    /// Set if it starts the feed, with these variables, or pauses it.
    pub(super) condition: Option<Result<Arc<[String]>>>,
}

pub(crate) struct StagedEntry {
    pub(super) entry: Arc<Entry>,
    pub page: u64,
    pub members: usize,
    pub bytes: Vec<u8>,
    /// Whether the log has the bytes already.
    pub is_stored_ahead: bool,
}

impl Staged {
    /// What a copy of the feed has to be told besides the entry.
    pub(crate) fn mark(&self) -> Option<Mark> {
        Some(self.condition.clone()?.map_or_else(Mark::Paused, Mark::Running))
    }
}

/// A tail that comes back from the background, with what it has staged there.
pub(crate) struct StagedTail(Arc<Feed>, Box<Tail>, Vec<Staged>);

impl StagedTail {
    pub(crate) fn feed(&self) -> u64 {
        self.0.id
    }

    /// Its entries that are for the log.
    pub(crate) fn durable_entries(&mut self) -> impl Iterator<Item = &mut StagedEntry> {
        let is_durable = self.0.is_durable();
        self.2.iter_mut().filter_map(move |staged| staged.entry.as_mut().filter(|_| is_durable))
    }
}

/// The feeds' part of one batch.
#[derive(Default)]
pub(crate) struct Staging {
    pub staged: Vec<(Arc<Feed>, Staged)>,
    /// Feeds that need [`Feed::prepare`].
    pub deferred: Vec<Arc<Feed>>,
    terms: TermEncoder,
    rows: usize,
}

impl Staging {
    /// Returns whether the feed still listens to the author.
    pub(crate) fn add(&mut self, author: &Author, notification: &Notification) -> bool {
        self.stage(&author.feed, author.id, notification)
    }

    fn stage(&mut self, feed: &Arc<Feed>, author: AuthorId, notification: &Notification) -> bool {
        let state = &mut *feed.state.lock();
        if state.author != Some(author) {
            return false;
        }
        let rows = state.tail.rows_to_stage(notification, &state.settings);
        let is_small = rows <= 16 || self.rows.saturating_add(rows) <= MOST_ROWS;
        if state.deferred.is_none() && is_small {
            self.rows += rows;
            let staged = state.tail.stage(author, notification, &state.settings, &mut self.terms);
            self.staged.push((Arc::clone(feed), staged));
        } else {
            self.deferred.extend(state.deferred.is_none().then(|| Arc::clone(feed)));
            state.deferred.get_or_insert_default().push((author, notification.clone()));
        }
        true
    }

    pub(crate) fn take_back(&mut self, StagedTail(feed, tail, staged): StagedTail) {
        let mut state = feed.state.lock();
        let (_stand_in, waiting) = (std::mem::replace(&mut state.tail, *tail), state.deferred.take());
        drop(state);
        feed.changed.send_replace(());
        self.staged.extend(staged.into_iter().map(|staged| (Arc::clone(&feed), staged)));
        waiting.iter().flatten().for_each(|(author, notification)| _ = self.stage(&feed, *author, notification));
    }

    /// Shows it all to readers, unless the sync failed.
    pub(crate) fn publish(&mut self, failure: Option<&Error>) {
        for (feed, staged) in self.staged.drain(..) {
            match failure {
                None => feed.publish(staged),
                Some(error) => feed.pause(error.clone()),
            }
        }
        self.rows = 0;
    }
}

impl Feed {
    /// Stages the notifications that have been deferred so far. This blocks.
    pub(crate) fn prepare(self: Arc<Self>) -> StagedTail {
        let mut state = self.state.lock();
        let (mut tail, settings) = (state.tail.detach(), state.settings.clone());
        let (waiting, terms) = (state.deferred.replace(Vec::new()), &mut TermEncoder::default());
        let current = state.author;
        drop(state);
        let waiting = waiting.into_iter().flatten().filter(|(author, _)| Some(*author) == current);
        let staged =
            waiting.map(|(author, notification)| tail.stage(author, &notification, &settings, terms)).collect();
        StagedTail(self, tail.into(), staged)
    }

    /// For a [`Self::prepare`] that has not come to its end.
    pub(crate) fn give_up_preparing(&self, cause: Error) {
        self.edit(|state| {
            state.deferred = None;
            state.pause(cause);
        });
    }

    /// Begins an epoch with a staged entry, if that is the first since the broker started. The mark goes before the entry.
    pub(crate) fn fork(&self, StagedEntry { entry, page, .. }: &StagedEntry) -> Option<(String, Option<Bytes>)> {
        let seals_page = self.state.lock().inherits_open_page.take()?;
        let (salt, sequence) = (uuid::Uuid::new_v4().as_u64_pair().1, entry.key.sequence);
        let forks: Vec<_> = self.epochs().forks().chain([Fork { salt, sequence, page: *page, seals_page }]).collect();
        self.set_forks(forks.clone());
        Some(Mark::Epochs(forks).entry(self.id))
    }

    fn publish(&self, Staged { author, entry, condition, .. }: Staged) {
        let mut state = self.state.lock();
        // Under the lock, since a cursor subscribes before it looks at the state.
        let is_followed = self.changed.receiver_count() > 0;
        if let Some(StagedEntry { entry, page, members, bytes, .. }) = entry {
            state.lag = condition.is_none().then(|| clock(0) - entry.change.time);
            state.synced.add(page, entry.key, members, bytes);
            state.synced.remember(is_followed.then_some(entry));
        }
        match condition.filter(|_| state.author == Some(author)) {
            Some(Ok(_)) => state.condition = Condition::Running,
            Some(Err(cause)) => state.pause(cause),
            None => {}
        }
        drop(state);
        if is_followed {
            self.changed.send_replace(());
        }
    }
}

impl super::pages::Pages {
    /// Keeps the latest entry for cursors, which then share one encoding of it. Without it, they read the pages.
    pub(super) fn remember(&mut self, latest: Option<Arc<Entry>>) {
        let Some(latest) = latest else { return self.recent.clear() };
        let is_large = self.recent.back().is_some_and(|entry| entry.change.bytes > LARGEST_RECENT);
        let kept = if is_large { 0 } else { MOST_RECENT - 1 };
        self.recent.drain(..self.recent.len().saturating_sub(kept));
        self.recent.push_back(latest);
    }
}
