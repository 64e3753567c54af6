//! The commit log, and the sync thread that appends to it while the writer goes on.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use futures_util::future::BoxFuture;
use tokio::sync::mpsc::Sender;

use super::batch::{Batch, FanOut, Group};
use super::published::Published;
use super::writer::JobSender;
use crate::broker::feeds::StagedTail;
use crate::{Error, Result, work};

/// The sync thread waits once this many batches wait for their fan-out.
const MOST_FAN_OUTS: usize = 16;

/// Where commits become durable. Its methods run on the sync thread, and may block.
pub(crate) trait CommitLog: Send {
    /// Makes the batch durable, whole or not at all. After an error it is not called again.
    fn append(&mut self, batch: &mut Batch) -> Result<()>;

    /// Set if a large entry of a feed should not hold up the batches after it.
    fn for_large_entries(&self) -> Option<Arc<dyn LargeEntries>> {
        None
    }

    /// Called between two batches, while what is published is all that the log has. An error counts as one of `append`.
    fn maintain(&mut self, _published: &Arc<Published>) -> Result<()> {
        Ok(())
    }

    /// Called last, unless there has been an error.
    fn close(&mut self) {}
}

/// Takes the large entries of feeds while other batches go on.
pub(crate) trait LargeEntries: Send + Sync {
    /// Stores the tail's large entries and empties them, and then has `append` put the tail in a batch.
    fn store_ahead(&self, tail: StagedTail, append: JobSender) -> BoxFuture<'_, ()>;
}

/// Takes groups to the log, and then to the world.
pub(super) struct Publisher {
    published: Arc<Published>,
    job_sender: JobSender,
    batch: Batch,
}

impl Publisher {
    fn run(mut self, mut log: Box<dyn CommitLog>, groups: &mpsc::Receiver<Group>, fan_outs: &Sender<FanOut>) {
        let (mut failure, large_entries) = (None, log.for_large_entries());
        while let Ok(first) = groups.recv() {
            self.batch.groups.extend([first].into_iter().chain(groups.try_iter()));
            self.batch.stage(&self.job_sender, large_entries.as_ref());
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
