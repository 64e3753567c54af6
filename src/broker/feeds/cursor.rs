//! A reader's place in a feed. However slow the reader, it gets each notification, or else a reset. It never gets a gap.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::feed::{Condition, State};
use super::result::FeedResult;
use super::{Deliveries, Entry, Epoch, Feed, Key, Pace};
use crate::broker::change::Change;
use crate::work::{self, Size};
use crate::{Error, Result};

/// A broker that is no further behind its readers than this is not asked to make sure.
const USUAL_LAG: Duration = Duration::from_millis(200);

/// A notification for one reader.
#[derive(Debug, Clone)]
pub struct Delivery {
    /// Its number in the feed.
    pub sequence: u64,
    /// The epoch that it belongs to, if it comes from a feed.
    pub epoch: Option<Epoch>,
    /// Whether `change` adds the whole result, which replaces what the reader has.
    pub reset: bool,
    /// The time of its commit, in microseconds since 1970.
    pub time: i64,
    /// The rows.
    pub change: Arc<Change>,
}

/// Follows a feed.
pub struct Cursor {
    reader: Reader,
    pace: Option<Box<Pace>>,
}

struct Reader {
    feed: Arc<Feed>,
    changed: watch::Receiver<()>,
    place: Place,
    /// The last pause that it has reported.
    pauses: u64,
}

enum Place {
    /// It has had everything up to this sequence.
    After(u64),
    /// It has had more than this feed has, perhaps from another copy of it.
    Ahead(u64, Option<Epoch>),
    /// It needs the whole result. Once that has been taken, it waits here for its sync.
    Lost(Option<(FeedResult, Key)>),
}

enum Step {
    Deliver(Vec<Delivery>),
    Reset(FeedResult, Key),
    Read(u64),
    Wait,
}

impl Feed {
    /// Follows the feed from after a sequence. It begins with a reset if there is none, if that is outside the feed, or if
    /// `epoch` is not the one that the sequence belongs to.
    pub fn cursor(self: &Arc<Self>, after: Option<u64>, epoch: Option<Epoch>) -> Cursor {
        let place = match after {
            Some(after) if self.has_position(after, epoch) => Place::After(after),
            Some(after)
                if Some(after) > self.sequence()
                    && self.storage.as_ref().is_some_and(|it| it.barrier.get().is_some()) =>
            {
                Place::Ahead(after, epoch)
            }
            _ => Place::Lost(None),
        };
        Cursor {
            reader: Reader { feed: Arc::clone(self), changed: self.changed.subscribe(), place, pauses: 0 },
            pace: None,
        }
    }

    /// Whether it has had a notification with this sequence, and in this epoch if one is given.
    pub fn has_position(&self, sequence: u64, epoch: Option<Epoch>) -> bool {
        Some(sequence) <= self.sequence() && epoch.is_none_or(|it| it == self.epochs.lock().of_sequence(sequence))
    }

    /// Resolves once it has this sequence, or once it is certain that no copy of it had that.
    async fn reach(&self, sequence: u64) {
        let Some(barrier) = self.storage.as_ref().and_then(|storage| storage.barrier.get()) else { return };
        tokio::select! {
            () = self.wait_while(|state| state.synced.sequence() < Some(sequence)) => {}
            () = async { tokio::time::sleep(USUAL_LAG).await; barrier().await } => {}
        }
    }

    pub(super) fn delivery(&self, sequence: u64, reset: bool, time: i64, change: Arc<Change>) -> Delivery {
        Delivery { sequence, epoch: Some(self.epochs.lock().of_sequence(sequence)), reset, time, change }
    }

    fn deliveries<'a>(&self, entries: impl Iterator<Item = &'a Arc<Entry>>, after: u64) -> Vec<Delivery> {
        let entries = entries.filter(|entry| entry.key.sequence > after);
        entries.map(|it| self.delivery(it.key.sequence, it.whole, it.key.time, Arc::clone(&it.change))).collect()
    }
}

impl Cursor {
    /// The feed that it follows.
    pub fn feed(&self) -> &Arc<Feed> {
        &self.reader.feed
    }

    /// With an interval, it gives at most one notification in that time: the net change, under the last of its sequences.
    pub(crate) fn paced(self, interval: Option<Duration>) -> Self {
        Self { pace: interval.map(|interval| Pace::new(interval).into()), ..self }
    }

    /// Waits for at least one notification. Cancelling it loses nothing.
    ///
    /// Once it has caught up, it fails for good if the feed has ended, and once for each time that the feed pauses.
    pub async fn next(&mut self) -> Result<Vec<Delivery>> {
        match &mut self.pace {
            Some(pace) => Box::pin(pace.next(&mut self.reader)).await.map(|delivery| vec![delivery]),
            None => self.reader.deliveries().await,
        }
    }
}

impl Deliveries for Reader {
    async fn deliveries(&mut self) -> Result<Vec<Delivery>> {
        if let Place::Ahead(after, epoch) = self.place {
            self.feed.reach(after).await;
            self.place = if self.feed.has_position(after, epoch) { Place::After(after) } else { Place::Lost(None) };
        }
        loop {
            self.changed.mark_unchanged();
            let feed = Arc::clone(&self.feed);
            let step = self.step(&feed.state.lock())?;
            let found = match (step, &self.place) {
                (Step::Deliver(found), _) => found,
                (Step::Reset(mut result, Key { sequence, time, .. }), _) => {
                    let size = result.size();
                    let change =
                        work::run(size, move || Ok::<_, Error>(Arc::new(result.bag()?.to_change(1, time)))).await?;
                    vec![feed.delivery(sequence, true, time, change)]
                }
                (Step::Read(number), &Place::After(after)) => {
                    match work::run(Size::UNKNOWN, move || feed.page(number)).await {
                        Err(Error::Gone(_)) => continue,
                        page => self.feed.deliveries(page?.entries.iter(), after),
                    }
                }
                (Step::Read(_) | Step::Wait, _) => {
                    self.changed.changed().await.map_err(|_| Error::Stopping)?;
                    continue;
                }
            };
            if let Some(last) = found.last() {
                self.place = Place::After(last.sequence);
                return Ok(found);
            }
        }
    }
}

impl Reader {
    fn step(&mut self, state: &State) -> Result<Step> {
        let (synced, latest) = (&state.synced, state.synced.sequence());
        if let Place::After(after) = self.place
            && Some(after) < latest
        {
            if synced.recent.front().is_some_and(|entry| entry.key.sequence <= after + 1) {
                let skipped = synced.recent.partition_point(|entry| entry.key.sequence <= after);
                return Ok(Step::Deliver(self.feed.deliveries(synced.recent.range(skipped..), after)));
            }
            let (Ok(place) | Err(place)) =
                synced.outline.pages.binary_search_by_key(&(after + 1), |page| page.last.sequence);
            match synced.outline.pages.get(place).filter(|page| page.first.sequence <= after + 1) {
                Some(page) => return Ok(Step::Read(page.number)),
                None => self.place = Place::Lost(None),
            }
        }
        if let Place::Lost(taken) = &mut self.place {
            *taken = taken.take().or_else(|| Some((state.tail.result.clone(), state.tail.last?)));
            if let Some((result, key)) = taken.as_ref().filter(|(_, key)| Some(key.sequence) <= latest) {
                return Ok(Step::Reset(result.clone(), *key));
            }
        }
        match &state.condition {
            Condition::Ended(cause) => Err(cause.clone()),
            Condition::Paused(cause, pauses) if std::mem::replace(&mut self.pauses, *pauses) != *pauses => {
                Err(cause.clone())
            }
            _ => Ok(Step::Wait),
        }
    }
}
