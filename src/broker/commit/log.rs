//! The commit log, and the sync thread that appends to it while the writer goes on.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::Sender;
use tokio::sync::{Mutex, oneshot};

use super::batch::{Batch, FanOut, Group};
use super::published::Published;
use super::writer::{Job, JobSender};
use crate::broker::feeds::{StagedEntry, StagedTail};
use crate::{Error, Result, work};

/// The sync thread waits once this many batches wait for their fan-out.
const MOST_FAN_OUTS: usize = 16;

/// Where commits become durable. Its methods run on the sync thread, and may block.
pub(crate) trait CommitLog: Send {
    /// Makes the batch durable, whole or not at all. After an error it is not called again.
    fn append(&mut self, batch: &mut Batch) -> Result<()>;

    /// How a large entry of a feed gets in without holding up the batches after it.
    fn for_large_entries(&self) -> Box<dyn LargeEntries>;

    /// Called between two batches, while what is published is all that the log has. An error counts as one of `append`.
    fn maintain(&mut self, _published: &Arc<Published>) -> Result<()> {
        Ok(())
    }

    /// Called last, unless there has been an error.
    fn close(&mut self) {}
}

/// Takes the large entries of feeds while other batches go on.
pub(crate) trait LargeEntries: Send + Sync {
    /// An entry of more bytes than this is large.
    fn limit(&self) -> usize;

    /// Stores the entry's bytes in pieces. After a failure the log takes no batch either, so none is reported.
    fn store<'a>(&'a self, feed: u64, entry: &'a mut StagedEntry, writer: &'a JobSender) -> BoxFuture<'a, ()>;
}

/// Stores the large entries of one tail at a time ahead of their batch, which then has them without their bytes.
pub(super) struct Ahead {
    log: Box<dyn LargeEntries>,
    /// Held from a tail's first piece until its batch is in the log. So entries come in the order of their pieces, and
    /// between two tails there is a place for a checkpoint.
    alone: Mutex<()>,
}

impl Ahead {
    pub(super) async fn append(&self, mut tail: StagedTail, writer: JobSender) {
        let (feed, mut alone) = (tail.feed(), None);
        for entry in tail.durable_entries().filter(|entry| entry.bytes.len() > self.log.limit()).collect::<Vec<_>>() {
            if alone.is_none() {
                alone = Some(self.alone.lock().await);
            }
            self.log.store(feed, entry, &writer).await;
            entry.is_stored_ahead = true;
        }
        let (done, is_logged) = oneshot::channel();
        writer.send(Job::StagedTail(tail, Some(done)));
        _ = is_logged.await;
    }
}

/// Takes groups to the log, and then to the world.
pub(super) struct Publisher {
    published: Arc<Published>,
    job_sender: JobSender,
    batch: Batch,
}

impl Publisher {
    fn run(mut self, mut log: Box<dyn CommitLog>, groups: &mpsc::Receiver<Group>, fan_outs: &Sender<FanOut>) {
        let (mut failure, ahead) = (None, Arc::new(Ahead { log: log.for_large_entries(), alone: Mutex::default() }));
        while let Ok(first) = groups.recv() {
            self.batch.groups.extend([first].into_iter().chain(groups.try_iter()));
            self.batch.stage(&self.job_sender, Some(&ahead));
            let fail = |error: &Error| drop(self.published.failure.send_replace(Some(error.clone())));
            failure = failure.or_else(|| log.append(&mut self.batch).inspect_err(fail).err());
            let fan_out = self.batch.publish(&self.published, failure.as_ref());
            if fan_outs.blocking_send(fan_out).is_err() {
                // Subscribers would miss every later commit.
                return;
            }
            failure = failure.or_else(|| log.maintain(&self.published).inspect_err(fail).err());
        }
        if failure.is_none() {
            log.close();
        }
    }
}

/// Takes the writer's groups.
pub(super) enum GroupSender {
    Inline(Box<Publisher>),
    /// With the task that fans out what the thread has published.
    SyncThread(mpsc::Sender<Group>, JoinHandle<()>, tokio::task::JoinHandle<()>),
}

impl GroupSender {
    pub(super) fn new(
        published: Arc<Published>,
        job_sender: JobSender,
        log: Option<Box<dyn CommitLog>>,
    ) -> Result<Self> {
        let publisher = Publisher { published, job_sender, batch: Batch::default() };
        let Some(log) = log else { return Ok(Self::Inline(publisher.into())) };
        let ((sender, groups), runtime) = (mpsc::channel(), tokio::runtime::Handle::current());
        let (fan_outs, mut published) = tokio::sync::mpsc::channel::<FanOut>(MOST_FAN_OUTS);
        let fanning_out = tokio::spawn(async move {
            while let Some(fan_out) = published.recv().await {
                work::run_in_place(fan_out.size(), || fan_out.run());
            }
        });
        let thread = work::thread("sync", move || {
            let _within = runtime.enter();
            publisher.run(log, &groups, &fan_outs);
        });
        Ok(Self::SyncThread(sender, thread?, fanning_out))
    }

    pub(super) fn send(&mut self, group: Group) {
        match self {
            Self::Inline(publisher) => {
                let Publisher { published, job_sender, batch } = &mut **publisher;
                batch.groups.push(group);
                batch.stage(job_sender, None);
                batch.publish(published, None).run();
            }
            // If the thread has died, dropping the group tells its clients.
            Self::SyncThread(sender, ..) => drop(sender.send(group)),
        }
    }

    /// Resolves once every group is out and the log is closed.
    pub(super) async fn close(self) {
        if let Self::SyncThread(sender, thread, fanning_out) = self {
            drop(sender);
            _ = work::spawn(|| Ok::<_, Error>(thread.join())).await;
            _ = fanning_out.await;
        }
    }
}
