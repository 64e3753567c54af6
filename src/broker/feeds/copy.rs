//! A feed that is filled from the log, and not by a view. It learns all else about its original from marks.

use std::sync::Arc;

use super::feed::State;
use super::result::FeedResult;
use super::{Entry, Feed, Key, Mark, Recovering};
use crate::Result;
use crate::journal::encoding::{Input, TermDecoder};
use crate::work::Size;

/// What an original's entries before this sequence add up to.
pub(crate) struct Sum(u64, FeedResult);

impl Feed {
    pub(crate) fn sum(&self) -> Sum {
        let tail = &self.state.lock().tail;
        Sum(tail.next_sequence(), tail.result.clone())
    }

    /// Shows an entry of the log. `None` if it is malformed, or not the next. Where the original is in this process, the copy
    /// shares its `sum`.
    pub(crate) fn copy_entry(&self, page: u64, members: usize, bytes: Vec<u8>, sum: Option<&Sum>) -> Option<()> {
        let (key, length) = (Key::take(&mut Input(&bytes))?, bytes.len());
        let decode = || Entry::take(&mut Input(&bytes), &mut TermDecoder::default()).map(Arc::new);
        let entry = if Size::bytes(length).is_brief() { Some(decode()?) } else { None };
        (self.state.lock().tail.next_sequence() == key.sequence).then_some(())?;
        let sum = sum.filter(|sum| sum.0 == key.sequence + 1).and_then(|sum| Some((sum, self.upkeep.try_lock()?)));
        self.edit(|state| {
            state.add_logged(page, key, members, bytes);
            let result = &mut state.tail.result;
            let is_brief = |entry: &&Arc<Entry>| {
                result.is_ready() && (result.has_variables(&entry.change.variables) || result.size().is_brief())
            };
            match (sum, entry.as_ref().filter(is_brief)) {
                (Some((Sum(_, shared), _not_being_added_up)), _) => *result = shared.clone(),
                (None, Some(entry)) => _ = result.bag().map(|bag| bag.apply(&entry.change, 1)),
                (None, None) => result.add_later(state.synced.last_bytes(length)),
            }
            state.lag = Some(crate::broker::clock::clock(0) - key.time);
            state.synced.remember(entry.filter(|_| self.changed.receiver_count() > 0));
        });
        Some(())
    }

    /// Adds up the entries that were too large for that when they came, and trims as marked. This blocks.
    ///
    /// A result that `is_shared` with the original counts in the pool as that one's.
    pub(crate) fn maintain_copy(&self, is_shared: bool) -> Result<()> {
        let not_replaced = self.upkeep.lock();
        let unready = || Some(self.state.lock().tail.result.clone()).filter(|result| !result.is_ready());
        while let Some(mut result) = unready() {
            let entries = result.encoded_entries();
            result.bag()?;
            self.state.lock().tail.result.catch_up(result, entries);
        }
        match &mut self.state.lock().tail {
            tail if is_shared => tail.room.force(0),
            tail => tail.account(),
        }
        drop(not_replaced);
        let marked = |state: &mut State| {
            state.synced.outline.pages.iter().take_while(|page| Some(page.last.sequence) <= state.trim_mark).count()
        };
        self.drop_pages(marked, false)
    }

    /// Jumps to a later state of the same feed. Its cursors go on from where they are. This blocks.
    pub(crate) fn copy_whole(&self, Recovering(State { mut tail, synced, .. }): Recovering) {
        let _not_trimmed = self.upkeep.lock();
        tail.account();
        self.edit(|state| (state.tail, state.synced) = (tail, synced));
    }

    /// What it takes to make an original that goes on from this copy.
    pub(crate) fn successor(&self) -> Recovering {
        let copy = self.state.lock();
        let mut state = State::default();
        (state.tail, state.inherits_open_page) = (copy.tail.successor(), Some(copy.has_open_page()));
        state.tail.account();
        Recovering(state)
    }

    /// On the original: the mark for the pages of its copy that are past the retention, if any are new to that.
    pub(crate) fn trim_mark(&self, copy: &Self, now: i64) -> Option<Mark> {
        let mut state = copy.state.lock();
        let last = state.expired(now, u64::MAX).checked_sub(1)?;
        let through =
            Some(state.synced.outline.pages.get(last)?.last.sequence).filter(|&it| Some(it) > state.trim_mark)?;
        drop(state);
        // No later entry may join a page that the mark takes. One that has joined it already saves it on every node.
        let tail = &mut self.state.lock().tail;
        if tail.next_sequence() == through + 1 {
            tail.end_page();
        }
        Some(Mark::Trim(through))
    }
}
