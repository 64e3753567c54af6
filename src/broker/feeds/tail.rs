//! The end of a feed, where a view's notifications become numbered entries before they are synced.

use std::sync::Arc;

use super::entities::Entities;
use super::feed::AuthorId;
use super::result::FeedResult;
use super::staging::{MOST_ROWS, Staged, StagedEntry};
use super::{Entry, Key, Settings, Version};
use crate::broker::bag::TABLE_FACTOR;
use crate::broker::change::{Change, Notification};
use crate::broker::timing::Timing;
use crate::journal::encoding::TermEncoder;
use crate::memory::{Class, Reservation};
use crate::{Error, Result};

/// A page ends at this size, however few its members.
pub(super) const PAGE_BYTES: usize = 1 << 20;

/// The page that entries are being added to.
#[derive(Clone, Copy)]
struct Fill {
    members: usize,
    entries: usize,
    bytes: usize,
    begun: i64,
}

pub(super) struct Tail {
    pub result: FeedResult,
    /// For a feed of entities, from when it first needs them.
    entities: Option<Entities>,
    /// For a feed of alerts, or one that is paced.
    pub timing: Option<Box<Timing>>,
    /// The key of the last member, with the sequence and time of the last entry.
    pub last: Option<Key>,
    pub first_sequence: u64,
    /// How many pages have been begun.
    pub pages: u64,
    /// `None` if the next entry begins a page.
    fill: Option<Fill>,
    /// The author that last failed. What it has sent after that is ignored.
    failed: Option<AuthorId>,
    pub room: Reservation,
}

impl Default for Tail {
    fn default() -> Self {
        let (result, room) = (FeedResult::default(), Reservation::of(Class::Views));
        Self {
            result,
            entities: None,
            timing: None,
            last: None,
            first_sequence: 0,
            pages: 0,
            fill: None,
            failed: None,
            room,
        }
    }
}

impl Tail {
    pub(super) fn next_sequence(&self) -> u64 {
        self.last.map_or(self.first_sequence, |last| last.sequence + 1)
    }

    pub(super) fn end_page(&mut self) {
        self.fill = None;
    }

    /// A tail at the same place, whose next entry begins a page.
    pub(super) fn successor(&self) -> Self {
        let Self { last, first_sequence, pages, failed, .. } = *self;
        Self { result: self.result.clone(), last, first_sequence, pages, failed, ..Self::default() }
    }

    /// Takes the tail away, and leaves what readers need of it.
    pub(super) fn detach(&mut self) -> Self {
        self.end_page();
        let stand_in = self.successor();
        std::mem::replace(self, stand_in)
    }

    /// Reserves the room that its result has taken already.
    pub(super) fn account(&mut self) {
        self.room.force(self.result.bytes().next_multiple_of(4096) * TABLE_FACTOR);
    }

    /// How many rows [`Self::stage`] has to go through.
    pub(super) fn rows_to_stage(&self, notification: &Notification, settings: &Settings) -> usize {
        let Some(change) = notification.change() else { return 0 };
        let is_first = matches!(notification, Notification::First(_));
        let timed = self.timing.as_ref().map_or(0, |timing| match is_first {
            true => timing.rows_saved(),
            false => timing.rows_due(change.time, MOST_ROWS + 1),
        });
        let variables = settings.rule.as_ref().map_or(&change.variables, |rule| &rule.variables);
        let reads_result =
            is_first || !self.result.has_variables(variables) || settings.class.is_some() && self.entities.is_none();
        if !self.result.is_ready() {
            usize::MAX
        } else {
            let entities = self.entities.as_ref().filter(|_| change.len() <= MOST_ROWS);
            let described = entities.map_or(0, |entities| entities.count_triples(change, MOST_ROWS));
            change.len() + timed + described + usize::from(reads_result) * self.result.len()
        }
    }

    pub(super) fn stage(
        &mut self,
        author: AuthorId,
        notification: &Notification,
        settings: &Settings,
        terms: &mut TermEncoder,
    ) -> Staged {
        // A reminder can come before its author's first result, or be meant for an earlier author.
        let is_timed = || self.timing.as_ref().zip(settings.rule.as_ref()).is_some_and(|(it, rule)| it.runs(rule));
        if self.failed == Some(author) || notification.change().is_some_and(|it| it.is_reminder() && !is_timed()) {
            return Staged { author, entry: None, metadata: Vec::new(), condition: None };
        }
        let mut stage = || match notification {
            Notification::Failed(error) => Err(error.clone()),
            Notification::Next(change) if let Some(timing) = &mut self.timing => {
                let Some(change) = timing.next(change, settings.view_memory)? else { return Ok((None, None)) };
                Ok((self.append(&change, author, settings, terms)?, None))
            }
            Notification::Next(change) => Ok((self.append(change, author, settings, terms)?, None)),
            Notification::First(whole) => {
                let whole = &self.start_timing(whole, settings)?;
                let change =
                    if self.last.is_some() { self.result.bag()?.change_to(whole).into() } else { Arc::clone(whole) };
                let entry = self.append(&change, author, settings, terms)?;
                self.result.bag()?.rename(&whole.variables);
                Ok((entry, Some(Ok(Arc::clone(&whole.variables)))))
            }
        };
        let (entry, condition) = stage().unwrap_or_else(|error| {
            self.failed = Some(author);
            self.timing.iter_mut().for_each(|timing| timing.stop(matches!(notification, Notification::First(_))));
            (None, Some(Err(error)))
        });
        let metadata = self.timing.as_mut().map(|timing| timing.take_changes()).unwrap_or_default();
        Staged { author, entry, metadata, condition }
    }

    /// What the feed is to show of a view's first result.
    fn start_timing(&mut self, whole: &Arc<Change>, settings: &Settings) -> Result<Arc<Change>> {
        if let (None, Some(rule)) = (&self.timing, &settings.rule) {
            self.timing = Some(Timing::new(rule.feed, Vec::new()).into());
        }
        let Some(timing) = &mut self.timing else { return Ok(Arc::clone(whole)) };
        let (shown, is_alert) = (&*self.result.bag()?, settings.rule.as_ref().is_some_and(|rule| rule.alert.is_some()));
        // An empty first result tells nobody of an alert, so it starts no interval.
        let last = self.last.filter(|last| !is_alert || last.sequence > 0 || shown.len() > 0);
        timing.start(settings.rule.as_ref(), whole, (shown, last.map(|last| last.time)), settings.view_memory)
    }

    /// Makes the next entry, and applies it to the result. On error nothing changes.
    fn append(
        &mut self,
        change: &Arc<Change>,
        author: AuthorId,
        settings: &Settings,
        terms: &mut TermEncoder,
    ) -> Result<Option<StagedEntry>> {
        if self.last.is_some() && change.len() == 0 {
            return Ok(None);
        }
        let (sequence, bag) = (self.next_sequence(), self.result.bag()?);
        let (bytes, limit) = (bag.bytes().saturating_add_signed(change.growth), settings.view_memory);
        if change.growth > 0 && bytes > limit {
            return Err(Error::OverBudget(format!(
                "the result needs more than {limit} bytes of memory (--max-view-memory)"
            )));
        }
        match change.growth > 0 {
            true => self.room.resize(bytes * TABLE_FACTOR)?,
            false => _ = self.room.resize(bytes * TABLE_FACTOR),
        }
        let entities = settings
            .class
            .as_deref()
            .map(|class| self.entities.get_or_insert_with(|| Entities::new(class, &bag.to_change(1, 0))));
        let time = self.last.map_or(change.time, |last| last.time.max(change.time));
        let stamp = self.last.map_or(time / 1000, |last| (time / 1000).max(last.stamp + 1));
        let key = Key { sequence, time, stamp };
        let versions = entities.map(|entities| entities.versions(change, limit)).transpose();
        // They have had a change that the result will not have.
        let versions = versions.inspect_err(|_| self.entities = None)?.unwrap_or_default().into_iter().zip(stamp..);
        let versions =
            versions.map(|((entity, triples), stamp)| Version { key: Key { stamp, ..key }, entity, triples });
        let (whole, triples) = (self.last.is_none(), author.has_triples && change.variables.len() == 3);
        let entry = Entry { key, whole, triples, versions: versions.collect(), change: Arc::clone(change) };
        bag.apply(change, 1);
        let (members, mut bytes) = (entry.members(settings), Vec::with_capacity(256));
        self.last = Some(key.of_last(members));
        entry.put(&mut bytes, terms);
        let page = self.place(&entry, bytes.len(), settings);
        Ok(Some(StagedEntry { entry: Arc::new(entry), page, members, bytes, is_stored_ahead: false }))
    }

    /// The number of the page for an entry of this size.
    fn place(&mut self, entry: &Entry, bytes: usize, settings: &Settings) -> u64 {
        let members = entry.members(settings);
        // A page goes only once its last entry is old, so it must not span much of the retention.
        let longest =
            settings.retention.age.map_or(i64::MAX, |age| (age.as_micros() / 4).try_into().unwrap_or(i64::MAX));
        let most_bytes = settings.retention.bytes.map_or(PAGE_BYTES, |bytes| PAGE_BYTES.min(bytes as usize / 4));
        let has_room = |fill: &Fill| {
            fill.members + members <= settings.page_size
                && fill.entries < settings.page_size
                && fill.bytes < most_bytes
                && entry.key.time - fill.begun <= longest
        };
        let fill = self.fill.filter(has_room).unwrap_or_else(|| {
            self.pages += 1;
            Fill { members: 0, entries: 0, bytes: 0, begun: entry.key.time }
        });
        self.fill = Some(Fill {
            members: fill.members + members,
            entries: fill.entries + 1,
            bytes: fill.bytes + bytes,
            ..fill
        });
        self.pages - 1
    }
}

impl Entry {
    pub(super) fn members(&self, settings: &Settings) -> usize {
        if settings.class.is_some() { self.versions.len() } else { 1 }
    }
}
