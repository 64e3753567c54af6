//! The commit log, and the sync thread that appends to it while the writer goes on.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use futures_util::future::BoxFuture;

use super::batch::{Batch, Group};
use super::published::Published;
use super::writer::JobSender;
use crate::broker::feeds::StagedTail;
use crate::{Error, Result, work};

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
    fn run(mut self, mut log: Box<dyn CommitLog>, groups: &mpsc::Receiver<Group>) {
        let (mut failure, large_entries) = (None, log.for_large_entries());
        while let Ok(first) = groups.recv() {
            self.batch.groups.extend([first].into_iter().chain(groups.try_iter()));
            self.batch.stage(&self.job_sender, large_entries.as_ref());
            let fail = |error: &Error| drop(self.published.failure.send_replace(Some(error.clone())));
            failure = failure.or_else(|| log.append(&mut self.batch).inspect_err(fail).err());
            self.batch.publish(&self.published, failure.as_ref());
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
    SyncThread(mpsc::Sender<Group>, JoinHandle<()>),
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
        let thread = work::thread("sync", move || {
            let _within = runtime.enter();
            publisher.run(log, &groups);
        });
        Ok(Self::SyncThread(sender, thread?))
    }

    pub(super) fn send(&mut self, group: Group) {
        match self {
            Self::Inline(publisher) => {
                let Publisher { published, job_sender, batch } = &mut **publisher;
                batch.groups.push(group);
                batch.stage(job_sender, None);
                batch.publish(published, None);
            }
            // If the thread has died, dropping the group tells its clients.
            Self::SyncThread(sender, _) => drop(sender.send(group)),
        }
    }

    /// Resolves once every group is out and the log is closed.
    pub(super) async fn close(self) {
        if let Self::SyncThread(sender, thread) = self {
            drop(sender);
            _ = work::spawn(|| Ok::<_, Error>(thread.join())).await;
        }
    }
}
