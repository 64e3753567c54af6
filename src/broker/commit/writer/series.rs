//! The updates of one series commit in their order, also when one of them has to wait or moves to the background.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use super::WriterTask;
use crate::broker::commit::batch::Reply;
use crate::broker::commit::update::{Series, Update};

/// For each series with an update that has begun and is not concluded: the updates that wait behind that one.
pub(super) type Waiting = foldhash::HashMap<Series, VecDeque<(Update, Reply)>>;

impl WriterTask {
    pub(super) fn admit(&mut self, update: Update, reply: Reply) {
        let Some(series) = update.series else { return self.update(update, reply) };
        match self.waiting.entry(series) {
            Entry::Occupied(mut waiting) => waiting.get_mut().push_back((update, reply)),
            Entry::Vacant(waiting) => {
                waiting.insert(VecDeque::new());
                // A series can have many updates in the queue, so it gets nothing of a turn that is spent.
                if self.turn.is_spent() { self.deferred.push_back((update, reply)) } else { self.update(update, reply) }
            }
        }
    }

    /// Lets the next update begin. After one that was cancelled, since its client has left, the rest would leave a gap.
    pub(super) fn continue_series(&mut self, series: Series, is_cancelled: bool) {
        match self.waiting.get_mut(&series).and_then(VecDeque::pop_front).filter(|_| !is_cancelled) {
            Some(next) => self.deferred.push_back(next),
            None => drop(self.waiting.remove(&series)),
        }
    }
}
