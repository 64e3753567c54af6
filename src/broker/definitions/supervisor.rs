//! Singleton tasks: the work of a definition that only the leader may do, such as following a stream or calling a webhook.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Kind, Registry};
use crate::broker::caller::Caller;
use crate::broker::commit::Writer;
use crate::{Error, Result};

/// How long a stop waits for tasks to finish what they have begun.
const GRACE: Duration = Duration::from_secs(5);

/// Tells whether another node may have become the leader, for work outside the log, which nothing else can fence.
#[derive(Clone, Default)]
pub(crate) struct Lease(Option<(watch::Receiver<Option<Instant>>, Duration)>);

impl Lease {
    /// One that holds for this long after each renewal. The default holds for ever.
    pub(crate) fn new(renewed: watch::Receiver<Option<Instant>>, duration: Duration) -> Self {
        Self(Some((renewed, duration)))
    }

    /// Resolves at a time when none has, which may be never.
    pub(crate) async fn held(&mut self) {
        let Some((renewed, duration)) = &mut self.0 else { return };
        if renewed.wait_for(|renewed| renewed.is_some_and(|renewed| renewed.elapsed() < *duration)).await.is_err() {
            std::future::pending().await
        }
    }
}

/// The work that the definitions of one kind may ask for.
pub(crate) trait Task: Send + Sync {
    /// That of the kind.
    fn noun(&self) -> &'static str;

    /// With a name after it, the key under which the task keeps its progress. That entry goes when the task does.
    fn progress_prefix(&self) -> &'static str;

    /// `None` if the definition asks for no such work.
    fn start(&self, assignment: Assignment) -> BoxFuture<'_, Result<Option<Started>>>;
}

/// One definition's task, with what it may use.
pub(crate) struct Assignment {
    pub name: String,
    /// What is committed here is committed while this broker leads, or not at all.
    pub writer: Writer,
    pub registry: Arc<Registry>,
    pub lease: Lease,
    /// Whether a PUT has caused this start, and not a start of the broker.
    pub is_renewed: bool,
    /// Once this is cancelled, the task begins nothing new.
    pub stopping: CancellationToken,
    /// Once this is, it ends at once.
    pub aborted: CancellationToken,
}

impl Assignment {
    pub(crate) fn record<K: Kind>(&self) -> Result<Option<K::Record>> {
        self.writer.published.metadata.read(&K::key(&self.name))
    }
}

pub(crate) struct Started {
    pub status: Arc<dyn TaskStatus>,
    /// Ends once the task will do nothing more.
    pub run: BoxFuture<'static, ()>,
}

pub(crate) trait TaskStatus: Send + Sync {
    /// As much as the caller may know.
    fn describe(&self, caller: &Caller) -> Value;

    /// Whether the task may simply go on under what is now stored, in place of starting again.
    fn suits(&self, _assignment: &Assignment) -> bool {
        false
    }

    /// Does the task's work now, and reports on it.
    fn run(&self) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async { Err(Error::Invalid("this cannot be run on demand".into())) })
    }
}

pub(crate) struct Supervisor {
    writer: Writer,
    registry: Arc<Registry>,
    lease: Lease,
    /// By the key of the record. The lock is held for a whole review, so that no progress ever has two writers.
    running: tokio::sync::Mutex<HashMap<String, (CancellationToken, JoinHandle<()>)>>,
    statuses: Mutex<BTreeMap<String, Arc<dyn TaskStatus>>>,
    has_started: CancellationToken,
    stopping: CancellationToken,
    aborted: CancellationToken,
}

impl Supervisor {
    pub(super) fn new(writer: Writer, registry: Arc<Registry>, lease: Lease) -> Self {
        let aborted = registry.released.child_token();
        let stopping = aborted.child_token();
        let has_started = stopping.child_token();
        Self {
            writer,
            registry,
            lease,
            running: Default::default(),
            statuses: Mutex::default(),
            has_started,
            stopping,
            aborted,
        }
    }

    /// Starts the task of each definition, and removes the progress that a crash has left without one.
    pub(crate) async fn start_all(&self) -> Result<()> {
        let Some(tasks) = self.registry.tasks.lock().clone() else { return Ok(()) };
        let _at_any_end = self.has_started.clone().drop_guard();
        let mut outcome = Ok(());
        for task in tasks {
            let prefixes = [format!("{}/", task.noun()), task.progress_prefix().into()];
            let keys = |prefix: &String| self.writer.published.metadata.keys_where(prefix, |_| true);
            let names =
                prefixes.iter().flat_map(|prefix| keys(prefix).into_iter().map(|key| key[prefix.len()..].to_owned()));
            for name in names.collect::<BTreeSet<_>>() {
                outcome = outcome.and(self.reconcile(&*task, &name, false).await);
            }
        }
        outcome
    }

    /// Resolves once [`Self::start_all`] is done, or never will be.
    pub(super) async fn started(&self) {
        self.has_started.cancelled().await;
    }

    /// Follows a PUT or a DELETE.
    pub(super) async fn review(&self, noun: &str, name: &str) -> Result<()> {
        let task = self.registry.tasks.lock().iter().flatten().find(|task| task.noun() == noun).cloned();
        match task {
            Some(task) => self.reconcile(&*task, name, true).await,
            None => Ok(()),
        }
    }

    /// Starts, restarts or ends the task of a name, to match what is stored now.
    async fn reconcile(&self, task: &dyn Task, name: &str, is_renewed: bool) -> Result<()> {
        let (mut running, key, aborted) =
            (self.running.lock().await, format!("{}/{name}", task.noun()), self.aborted.child_token());
        let assignment = Assignment {
            name: name.into(),
            writer: self.writer.clone(),
            registry: Arc::clone(&self.registry),
            lease: self.lease.clone(),
            is_renewed,
            stopping: self.stopping.clone(),
            aborted: aborted.clone(),
        };
        if self.stopping.is_cancelled()
            || is_renewed && self.status(&key).is_some_and(|status| status.suits(&assignment))
        {
            return Ok(());
        }
        if let Some((abort, ended)) = running.remove(&key) {
            abort.cancel();
            _ = ended.await;
        }
        if let Some(Started { status, run }) = task.start(assignment).await? {
            self.statuses.lock().insert(key.clone(), status);
            running.insert(key, (aborted, tokio::spawn(run)));
            return Ok(());
        }
        self.statuses.lock().remove(&key);
        let progress = [task.progress_prefix(), name].concat();
        if self.writer.published.metadata.get(&progress).is_some() {
            self.writer.write(Vec::new(), vec![(progress, None)]).await?;
        }
        Ok(())
    }

    /// By the key of the record.
    pub(crate) fn status(&self, key: &str) -> Option<Arc<dyn TaskStatus>> {
        self.statuses.lock().get(key).cloned()
    }

    /// Those of one kind, by name.
    pub(crate) fn statuses<K: Kind>(&self) -> Vec<(String, Arc<dyn TaskStatus>)> {
        let (statuses, prefix) = (self.statuses.lock(), K::key(""));
        statuses
            .iter()
            .filter_map(|(key, status)| Some((key.strip_prefix(&prefix)?.into(), Arc::clone(status))))
            .collect()
    }

    /// Lets each task finish what it has begun, for a while.
    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        let all_ended = async {
            let mut running = self.running.lock().await;
            futures_util::future::join_all(running.drain().map(|(_, (_, ended))| ended)).await
        };
        _ = tokio::time::timeout(GRACE, all_ended).await;
        self.abort();
    }

    pub(crate) fn abort(&self) {
        self.aborted.cancel();
    }
}
