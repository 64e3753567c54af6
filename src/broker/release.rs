//! From a group of commits to the world: first the disk, and only then readers, subscribers and replies.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

use super::inbox::News;
use super::threads::CancelOnDrop;
use super::{Subscription, Written};
use crate::engine::Moment;
use crate::journal::{Batch, Checkpoint, Journal, Position};
use crate::store::{Delta, Snapshot};
use crate::{Error, Result};

/// This many commits in one sync mean that many clients are writing.
const BUSY: usize = 6;
const PAUSE: Duration = Duration::from_micros(200);
const MOST_PAUSES: usize = 3;

pub(super) type Reply = oneshot::Sender<Result<Written>>;

/// Those who get the same news. The writer edits its own copy, so each piece of news keeps the list of its time.
pub(super) type Audience = Arc<Vec<Arc<Subscription>>>;

/// All that waits for one sync. Errors and updates that changed nothing wait too, as they may reflect unsynced commits.
#[derive(Default)]
pub(super) struct Group {
    pub commits: Vec<(Position, Arc<Delta>)>,
    /// The state after the commits, if it is new.
    pub moment: Option<Moment>,
    pub news: Vec<(Audience, News)>,
    pub replies: Vec<(Reply, Result<Written>)>,
    /// Told once everything before them is out.
    pub waiters: Vec<oneshot::Sender<()>>,
}

impl Group {
    pub(super) fn is_empty(&self) -> bool {
        self.moment.is_none() && self.news.is_empty() && self.replies.is_empty() && self.waiters.is_empty()
    }

    pub(super) fn tell(&mut self, subscription: Arc<Subscription>, news: News) {
        self.news.push((Arc::new(vec![subscription]), news));
    }
}

/// What everyone but the writer can see.
pub(super) struct Public {
    moment: Mutex<Moment>,
    /// Set for good when the journal fails.
    pub failure: watch::Sender<Option<Error>>,
}

impl Public {
    pub(super) fn new(moment: Moment) -> Self {
        Self { moment: Mutex::new(moment), failure: watch::Sender::new(None) }
    }

    /// The last synced commit, with the time of now.
    pub(super) fn moment(&self) -> Moment {
        let moment = self.moment.lock().clone();
        Moment { time: super::clock(moment.time), ..moment }
    }

    fn release(&self, group: Group, failure: Option<&Error>) {
        if let Some(moment) = group.moment.filter(|_| failure.is_none()) {
            let _freed_after_the_lock = std::mem::replace(&mut *self.moment.lock(), moment);
        }
        for (audience, news) in group.news {
            let news = failure.map_or(news, |error| News::Failed(error.clone()));
            audience.iter().for_each(|subscription| subscription.tell(&news));
        }
        for (reply, outcome) in group.replies {
            let _client_may_have_left = reply.send(failure.cloned().map_or(outcome, Err));
        }
        group.waiters.into_iter().for_each(|waiter| waiter.send(()).unwrap_or_default());
    }
}

/// Takes the writer's groups. With a journal, a thread syncs them while the writer goes on.
pub(super) enum Outlet {
    Memory(Arc<Public>),
    Journal(mpsc::Sender<Group>, JoinHandle<()>),
}

impl Outlet {
    pub(super) fn new(public: Arc<Public>, journal: Option<Journal>) -> Result<Self> {
        let Some(journal) = journal else { return Ok(Self::Memory(public)) };
        let (sender, groups) = mpsc::channel();
        Ok(Self::Journal(sender, spawn("sync", move || sync(&public, journal, &groups))?))
    }

    pub(super) fn send(&self, group: Group) {
        match self {
            Self::Memory(public) => public.release(group, None),
            // If the thread has died, dropping the group tells its clients.
            Self::Journal(sender, _) => drop(sender.send(group)),
        }
    }

    /// Blocks until every group is out and the data folder is free.
    pub(super) fn close(self) {
        if let Self::Journal(sender, thread) = self {
            drop(sender);
            drop(thread.join());
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::Internal(format!("cannot start the {name} thread: {error}")))
}

fn sync(public: &Public, mut journal: Journal, groups: &mpsc::Receiver<Group>) {
    let (mut batch, mut waiting, mut failure) = (Batch::default(), Vec::new(), None);
    let (cancel, mut checkpointing) = (CancelOnDrop::default(), None);
    let mut last_commits = 0;
    while let Ok(first) = groups.recv() {
        waiting.push(first);
        gather(groups, &mut waiting, last_commits >= BUSY);
        last_commits = waiting.iter().map(|group| group.commits.len()).sum();
        for (position, delta) in waiting.iter().flat_map(|group| &group.commits) {
            batch.push_data(*position, delta.changes().iter().map(|change| (&change.quad, change.added)));
        }
        if failure.is_none()
            && !batch.is_empty()
            && let Err(error) = journal.append(&batch)
        {
            tracing::error!(%error, "the journal failed; updates are refused until a restart");
            public.failure.send_replace(Some(error.clone()));
            failure = Some(error);
        }
        batch.clear();
        waiting.drain(..).for_each(|group| public.release(group, failure.as_ref()));
        if failure.is_none() && journal.wants_checkpoint() {
            let (snapshot, cancel) = (public.moment().snapshot, cancel.flag());
            let started = journal.begin_checkpoint().and_then(|checkpoint| {
                spawn("checkpoint", move || write_checkpoint(checkpoint, &snapshot, &cancel).unwrap_or_else(warn))
            });
            checkpointing = started.map_err(warn).ok();
        }
    }
    drop(cancel);
    drop(checkpointing.map(JoinHandle::join));
}

/// Takes the groups that are ready. A sync costs as much processor time as several updates, so under load this also waits
/// a little, for as long as more keep coming.
fn gather(groups: &mpsc::Receiver<Group>, waiting: &mut Vec<Group>, busy: bool) {
    waiting.extend(groups.try_iter());
    for _ in 0..if busy { MOST_PAUSES } else { 0 } {
        let before = waiting.len();
        std::thread::sleep(PAUSE);
        waiting.extend(groups.try_iter());
        if waiting.len() == before {
            break;
        }
    }
}

fn write_checkpoint(mut checkpoint: Checkpoint, snapshot: &Snapshot, cancel: &AtomicBool) -> Result<()> {
    snapshot.scan([None; 4], &mut |quad| {
        if cancel.load(Ordering::Relaxed) { Err(Error::Cancelled.into()) } else { Ok(checkpoint.push(quad)?) }
    })?;
    checkpoint.finish()
}

fn warn(error: Error) {
    if error != Error::Cancelled {
        tracing::warn!(%error, "a checkpoint failed; the journal keeps everything until one succeeds");
    }
}
