//! One feed, as its readers and its subscription see it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::epoch::Fork;
use super::pages::{Blob, Pages};
use super::tail::Tail;
use super::{Entry, Epoch, Epochs, Outline, PageInfo, Storage};
use crate::broker::change::Notification;
use crate::broker::timing::{Rule, Timing};
use crate::{Error, Result};

/// The entries of one page.
#[derive(Debug)]
pub struct Page {
    /// Its place and bounds.
    pub info: PageInfo,
    /// Whether it will never change.
    pub sealed: bool,
    /// In order.
    pub entries: Vec<Arc<Entry>>,
}

/// Whole pages are dropped once they are past either bound. The default keeps everything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    /// Every notification stays for at least this long, unless `bytes` is reached first.
    pub age: Option<Duration>,
    /// The size of the pages as they are stored.
    pub bytes: Option<u64>,
}

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub page_size: usize,
    pub retention: Retention,
    /// For a feed of entities, their class. It never changes.
    pub class: Option<String>,
    /// The most bytes that its result may take.
    pub view_memory: usize,
    /// The timing of its author, if that has any. It comes and goes with the author.
    pub rule: Option<Arc<Rule>>,
}

#[derive(Clone, Default)]
pub(super) enum Condition {
    /// Its view has yet to report.
    #[default]
    Starting,
    Running,
    /// With how many times that has happened.
    Paused(Error, u64),
    Ended(Error),
}

/// One view's turn at filling a feed. Notifications of the view that it has replaced may still be on their way.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct AuthorId {
    number: u64,
    /// Whether its rows are subject, predicate and object.
    pub has_triples: bool,
}

/// The right to fill a feed.
pub(crate) struct Author {
    pub feed: Arc<Feed>,
    pub(super) id: AuthorId,
}

impl Author {
    /// False once the feed has paused or ended, or has another author.
    pub(crate) fn is_current(&self) -> bool {
        self.feed.state.lock().author == Some(self.id)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub settings: Settings,
    pub tail: Tail,
    pub synced: Pages,
    pub condition: Condition,
    pauses: u64,
    /// How long after its commit the last change was shown, in microseconds.
    pub lag: Option<i64>,
    pub author: Option<AuthorId>,
    authors: u64,
    /// Set while the tail is in the background: the notifications that wait for it.
    pub deferred: Option<Vec<(AuthorId, Notification)>>,
    /// The sequence up to which a mark has had whole pages trimmed.
    pub trim_mark: Option<u64>,
    /// Set from a start until the next entry: whether the last page could still have grown.
    pub inherits_open_page: Option<bool>,
    /// The files that its last durable image refers to.
    pub pinned: Vec<u64>,
}

/// The log of a subscription's notifications.
pub struct Feed {
    pub(crate) id: u64,
    pub(crate) is_named: bool,
    pub(super) epochs: Mutex<Epochs>,
    /// Without it, the feed is kept in memory only.
    pub(super) storage: Option<Arc<Storage>>,
    pub(super) state: Mutex<State>,
    pub(super) changed: watch::Sender<()>,
    pub(super) decoded: Mutex<Option<Decoded>>,
    /// Held by whoever works on its pages or its result without holding `state`.
    pub(super) upkeep: Mutex<()>,
}

/// A snapshot, or a page with one large entry. Those are read in many parts, so the last one is kept for a while.
pub(super) struct Decoded {
    /// The page's number, or none for a snapshot, and the last sequence in it.
    of: (Option<u64>, u64),
    entries: Vec<Arc<Entry>>,
    pub used: Instant,
}

impl Feed {
    pub(super) fn new(id: u64, is_named: bool, storage: Option<Arc<Storage>>, state: State) -> Arc<Self> {
        Arc::new(Self {
            id,
            is_named,
            epochs: Epochs::new(id, home(storage.as_deref()), []).into(),
            storage,
            state: state.into(),
            changed: watch::Sender::new(()),
            decoded: Mutex::default(),
            upkeep: Mutex::default(),
        })
    }

    /// That of its last notification.
    pub fn epoch(&self) -> Epoch {
        let sequence = self.sequence().unwrap_or(0);
        self.epochs.lock().of_sequence(sequence)
    }

    /// The epochs of at least all that has been read from it so far.
    pub fn epochs(&self) -> Epochs {
        self.epochs.lock().clone()
    }

    pub(super) fn set_forks(&self, forks: Vec<Fork>) {
        *self.epochs.lock() = Epochs::new(self.id, home(self.storage.as_deref()), forks);
    }

    /// The pages and the snapshot that it has now.
    pub fn outline(&self) -> Outline {
        self.state.lock().synced.outline.clone()
    }

    /// The sequence of its last notification.
    pub fn sequence(&self) -> Option<u64> {
        self.state.lock().synced.sequence()
    }

    /// Whether its subscription has been deleted or has ended, or the broker has stopped.
    pub fn has_ended(&self) -> bool {
        matches!(self.state.lock().condition, Condition::Ended(_))
    }

    pub(crate) fn lag(&self) -> Option<i64> {
        self.state.lock().lag
    }

    pub(crate) fn paused_because(&self) -> Option<Error> {
        if let Condition::Paused(error, _) = &self.state.lock().condition { Some(error.clone()) } else { None }
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.storage.is_some()
    }

    /// The distinct rows of the result that it adds up to.
    pub(crate) fn rows_held(&self) -> usize {
        self.state.lock().tail.result.len()
    }

    /// Reads a page, perhaps from a file.
    pub fn page(&self, number: u64) -> Result<Page> {
        let state = self.state.lock();
        let Some((info, blob, sealed)) = state.synced.page(number) else {
            let is_ahead =
                state.synced.outline.pages.back().map_or(number >= state.tail.pages, |last| number > last.number);
            return Err(if is_ahead {
                Error::NotFound(format!("the feed has no page {number} yet"))
            } else {
                Error::Gone(format!("page {number} has been trimmed; the snapshot has its effect"))
            });
        };
        let is_large = info.members > state.settings.page_size;
        drop(state);
        let entries =
            if is_large { self.decode_once((Some(number), info.last.sequence), blob) } else { self.decode(blob) };
        Ok(Page { info, sealed, entries: entries? })
    }

    /// Reads the snapshot that stands for the notifications up to this sequence, perhaps from a file.
    pub fn snapshot(&self, sequence: u64) -> Result<Arc<Entry>> {
        let state = self.state.lock();
        let unlinked = state.synced.unlinked.iter().filter_map(|trim| trim.snapshot.clone());
        let found =
            state.synced.current_snapshot().into_iter().chain(unlinked).find(|(it, _)| it.key.sequence == sequence);
        drop(state);
        let gone = || Error::Gone(format!("the feed has no snapshot at sequence {sequence} now"));
        self.decode_once((None, sequence), found.ok_or_else(gone)?.1)?.pop().ok_or_else(gone)
    }

    pub(super) fn decode(&self, blob: Blob) -> Result<Vec<Arc<Entry>>> {
        Entry::take_all(&self.read(blob)?)
    }

    pub(super) fn read(&self, blob: Blob) -> Result<bytes::Bytes> {
        match (blob, &self.storage) {
            (Blob::Held(bytes), _) => Ok(bytes),
            (Blob::Filed(location), Some(storage)) => storage.archive.read(location),
            (Blob::Filed(_), None) => Err(Error::Internal("a feed without an archive has a filed page".into())),
        }
    }

    fn decode_once(&self, of: (Option<u64>, u64), blob: Blob) -> Result<Vec<Arc<Entry>>> {
        let mut decoded = self.decoded.lock();
        let entries =
            decoded.take().filter(|last| last.of == of).map_or_else(|| self.decode(blob), |last| Ok(last.entries))?;
        *decoded = Some(Decoded { of, entries: entries.clone(), used: Instant::now() });
        Ok(entries)
    }

    pub(crate) fn configure(&self, settings: Settings) {
        let state = &mut *self.state.lock();
        state.settings = Settings { rule: state.settings.rule.take(), ..settings };
    }

    /// Takes what its timing had saved, if anything.
    pub(crate) fn recall_timing(&self, entries: Vec<(String, bytes::Bytes)>) {
        self.state.lock().tail.timing = (!entries.is_empty()).then(|| Timing::new(self.id, entries).into());
    }

    /// From now on, takes notifications from the returned author alone.
    pub(crate) fn new_author(self: &Arc<Self>, has_triples: bool, rule: Option<Arc<Rule>>) -> Author {
        let mut id = AuthorId { number: 0, has_triples };
        self.edit(|state| {
            state.authors += 1;
            (id.number, state.settings.rule) = (state.authors, rule);
            (state.author, state.condition) = (Some(id), Condition::Starting);
        });
        Author { feed: Arc::clone(self), id }
    }

    /// Takes no more notifications until it has another author.
    pub(crate) fn pause(&self, cause: Error) {
        self.edit(|state| state.pause(cause));
    }

    pub(crate) fn end(&self, cause: Error) {
        self.edit(|state| (state.author, state.condition) = (None, Condition::Ended(cause)));
    }

    pub(super) fn edit(&self, edit: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !matches!(state.condition, Condition::Ended(_)) {
            edit(&mut state);
        }
        drop(state);
        self.changed.send_replace(());
    }

    pub(super) async fn wait_while(&self, holds: impl Fn(&State) -> bool) {
        let mut changed = self.changed.subscribe();
        let goes_on = |state: &State| holds(state) && !matches!(state.condition, Condition::Ended(_));
        while goes_on(&self.state.lock()) && changed.changed().await.is_ok() {}
    }

    /// Resolves once its author has given its first result, or has failed.
    pub(crate) async fn started(&self) {
        self.wait_while(|state| matches!(state.condition, Condition::Starting)).await;
    }

    /// Resolves once none of its notifications is in the background.
    pub(crate) async fn staged(&self) {
        self.wait_while(|state| state.deferred.is_some()).await;
    }
}

fn home(storage: Option<&Storage>) -> &str {
    storage.map_or("", |storage| storage.archive.identity())
}

impl State {
    pub(super) fn has_open_page(&self) -> bool {
        self.synced.outline.pages.back().is_some_and(|page| !page.full)
    }

    pub(super) fn pause(&mut self, cause: Error) {
        self.pauses += 1;
        (self.author, self.condition) = (None, Condition::Paused(cause, self.pauses));
    }
}
