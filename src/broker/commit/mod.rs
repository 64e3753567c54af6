//! Transactions, the writer, and the way of a commit to the log and on to readers.

mod backup;
mod batch;
mod forget;
mod idempotency;
mod item;
mod local_log;
mod log;
mod metadata;
mod published;
mod records;
mod replayed;
mod statistics;
mod transaction;
mod triggers;
mod update;
mod validation;
mod writer;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::{Context, Poll};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub use self::backup::Backup;
pub(crate) use self::batch::{Answer, Batch, Commit, Pending, Reply, Ticket};
pub(crate) use self::idempotency::IdempotencyKey;
pub(crate) use self::item::{ItemChange, Recovered};
pub(crate) use self::local_log::LocalLog;
pub(crate) use self::log::{CommitLog, LargeEntries};
pub(crate) use self::metadata::{Entries, MetadataEntry, MetadataStore};
pub(crate) use self::published::Published;
pub(crate) use self::records::{Parameter, RecordUpdate, Records};
pub(crate) use self::triggers::{Cause, Replacement, has_triggers, has_triggers_under};
pub(crate) use self::update::{Operation, Series, Update};
pub use self::update::{Target, Write, Written};
pub(crate) use self::writer::{Copied, CopiedModels, Job, JobSender};
use super::caller::Caller;
use super::config::Config;
use super::feeds::{Feeds, Storage};
use super::models::{is_of_models, models_in};
use crate::engine::{Models, Moment};
use crate::store::Snapshot;
use crate::{Error, Result, work};

/// What a writer begins with.
pub(crate) struct InitialState {
    pub moment: Moment,
    /// The number of the last commit.
    pub number: u64,
    pub metadata: Entries,
    pub feeds: Feeds,
    pub compactions: Arc<AtomicU64>,
}

impl InitialState {
    /// No commits yet.
    pub(crate) fn empty(storage: Option<Arc<Storage>>) -> Self {
        let (moment, feeds) = (Moment::default(), Feeds::new(storage, Default::default()));
        Self { moment, number: 0, metadata: Entries::new(), feeds, compactions: Arc::default() }
    }
}

/// An update that has its place in line. It resolves once the update is durable.
pub(crate) struct Committing(pub Pending);

impl Future for Committing {
    type Output = Result<Written>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(task).map(|answer| match answer.unwrap_or(Err(Error::Stopping))? {
            Answer::Written(written) => Ok(written),
            Answer::Json(_) => Err(Error::Internal("the leader has answered another question".into())),
        })
    }
}

/// A cheap handle to the writer and to what it has published. The writer ends with the last one.
#[derive(Clone)]
pub(crate) struct Writer {
    pub config: Arc<Config>,
    pub published: Arc<Published>,
    jobs: mpsc::UnboundedSender<Job>,
    /// One permit for each update that may wait.
    queue: Arc<Semaphore>,
}

impl Writer {
    /// Starts it on the current tokio runtime. Without a log, commits are published at once.
    pub(crate) fn start(config: Arc<Config>, initial: InitialState, log: Option<Box<dyn CommitLog>>) -> Result<Self> {
        let (number, (jobs, queue)) = (initial.number, mpsc::unbounded_channel());
        let (published, job_sender) = (Arc::new(Published::new(initial)?), JobSender(jobs.downgrade()));
        let groups_out = log::GroupSender::new(Arc::clone(&published), job_sender.clone(), log)?;
        let task = writer::WriterTask::new(Arc::clone(&config), job_sender, &published, number);
        let (running, watched) = (tokio::spawn(task.run(queue, groups_out)), Arc::clone(&published));
        tokio::spawn(async move {
            if running.await.is_err_and(|error| error.is_panic()) {
                watched.failure.send_replace(Some(Error::Internal("the writer panicked".into())));
            }
            watched.feeds.all().iter().for_each(|feed| feed.end(Error::Stopping));
        });
        let queue = Semaphore::new(config.limits.queue.min(Semaphore::MAX_PERMITS)).into();
        Ok(Self { config, published, jobs, queue })
    }

    pub(crate) fn send(&self, job: Job) -> Result<()> {
        self.jobs.send(job).map_err(|_| Error::Stopping)
    }

    pub(crate) async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(job(reply))?;
        answer.await.map_err(|_| Error::Stopping)
    }

    /// The store at the last durable commit.
    pub(crate) fn snapshot(&self) -> Snapshot {
        self.published.moment().snapshot
    }

    pub(crate) fn job_sender(&self) -> JobSender {
        JobSender(self.jobs.downgrade())
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.jobs.is_closed()
    }

    pub(crate) fn place_in_queue(&self) -> Result<OwnedSemaphorePermit> {
        self.published.check_health()?;
        let full = |_| Error::Busy(format!("{} updates are waiting already (--max-queue)", self.config.limits.queue));
        Arc::clone(&self.queue).try_acquire_owned().map_err(full)
    }

    pub(crate) fn waiting_updates(&self) -> usize {
        self.config.limits.queue - self.queue.available_permits()
    }

    /// Makes one commit of the changes and the entries, whatever anyone's rights, and however many updates wait.
    pub(crate) async fn write(&self, writes: Vec<Write>, entries: Vec<MetadataEntry>) -> Result<()> {
        self.submit(Update::from_writes(Caller::trusted(), writes, entries))?.await.map(drop)
    }

    /// Makes one commit of the entries, of a change to the triggers, and of all that follows from that.
    pub(crate) async fn replace(
        &self,
        replacement: Option<Replacement>,
        mut entries: Vec<MetadataEntry>,
    ) -> Result<()> {
        entries.extend(replacement.as_ref().and_then(Replacement::entry));
        let models = self.models_after(&entries).await?;
        let update = Update { replacement, models, ..Update::from_writes(Caller::trusted(), Vec::new(), entries) };
        self.submit(update)?.await.map(drop)
    }

    /// The models once these entries have changed too, unless they concern none. Such changes are made one at a time.
    pub(crate) async fn models_after(&self, changes: &[MetadataEntry]) -> Result<Option<Models>> {
        if !changes.iter().any(|(key, _)| is_of_models(key)) {
            return Ok(None);
        }
        let (mut entries, known) = (self.published.metadata.all(), self.published.models());
        changes.iter().for_each(|change| metadata::set(&mut entries, change.clone()));
        work::spawn(move || Ok(Some(models_in(&entries, &known)))).await
    }

    /// Gives an update its place in line, however many wait. The caller limits how many of its own are under way.
    pub(crate) fn submit(&self, update: Update) -> Result<Committing> {
        let (reply, pending) = oneshot::channel();
        self.published.check_health()?;
        self.send(Job::Update(update, Reply::Here(reply, None))).map(|()| Committing(pending))
    }

    /// Resolves once nothing is in the background, and all notifications so far are out.
    pub(crate) async fn settled(&self) {
        _ = self.ask(Job::Settle).await;
        for feed in self.published.feeds.all() {
            feed.staged().await;
        }
        _ = self.ask(Job::Settle).await;
    }

    /// Finishes what is queued, and closes the log.
    pub(crate) async fn stop(&self) {
        let _stopped_already = self.ask(Job::Stop).await;
    }
}
