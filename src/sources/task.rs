//! A source as a singleton task, which follows its MQTT topics or makes its runs.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::mapping::{Document, Mapping};
use super::runs::{self, RunRequest};
use super::status::{CONNECTING, FAILED, PAUSED, Progress, READY, Status};
use super::{Sources, StoredSource, crawl, subscriber};
use crate::broker::{Assignment, Caller, Kind, MetadataEntry, Records, Started, Task, TaskStatus};
use crate::schedule::timestamp;
use crate::{Error, Result, json};

const PROGRESS: &str = "source-progress/";

/// How many requests for a run may wait. They share the next one.
const MOST_WAITING: usize = 256;

pub(super) struct Source {
    pub assignment: Assignment,
    pub stored: StoredSource,
    /// An error if the broker's settings have changed so that it no longer holds.
    pub mapping: Result<Option<Mapping>>,
    pub status: Mutex<Status>,
    requests: mpsc::Sender<RunRequest>,
}

impl Task for Sources {
    fn noun(&self) -> &'static str {
        Self::NOUN
    }

    fn progress_prefix(&self) -> &'static str {
        PROGRESS
    }

    fn start(&self, assignment: Assignment) -> BoxFuture<'_, Result<Option<Started>>> {
        async {
            let stored = assignment.record::<Self>()?;
            let crawler = stored.as_ref().filter(|it| it.definition.crawl.is_some()).map(|it| it.id);
            crawl::forget_pages(&assignment.writer, &assignment.name, crawler).await?;
            Ok(stored.map(|stored| launch(assignment, stored)))
        }
        .boxed()
    }
}

fn launch(assignment: Assignment, stored: StoredSource) -> Started {
    let (writer, (sender, requests)) = (&assignment.writer, mpsc::channel(MOST_WAITING));
    let progress = writer.published.metadata.read::<Progress>(&[PROGRESS, &assignment.name].concat()).ok().flatten();
    let progress =
        progress.filter(|it| it.id == stored.id).unwrap_or(Progress { id: stored.id, ..Progress::default() });
    let state = if stored.definition.mqtt.is_some() { CONNECTING } else { READY };
    let status = Status { state, error: None, accepted: 0, crawling: None, progress, is_unstored: false }.into();
    let mapping = Mapping::new(&stored.definition, &writer.config);
    let source = Arc::new(Source { assignment, stored, mapping, status, requests: sender });
    let (schedule, running) = (runs::plan(&source), Arc::clone(&source));
    let run = async move {
        match &running.stored.definition.mqtt {
            Some(mqtt) => subscriber::follow(&running, mqtt).await,
            None => _ = running.assignment.aborted.run_until_cancelled(runs::serve(&running, schedule, requests)).await,
        }
    };
    Started { status: source, run: run.boxed() }
}

impl Source {
    pub(super) fn owner(&self) -> Result<Caller> {
        StoredSource::acting_owner(self.assignment.registry.current(&self.stored.owner))
    }

    pub(super) fn mapping(&self) -> Result<Option<&Mapping>> {
        self.mapping.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Fails if no record could be committed now.
    pub(super) fn check(&self) -> Result<()> {
        let (owner, config) = (self.owner()?, &self.assignment.writer.config);
        if let Some(crawl) = &self.stored.definition.crawl {
            return crawl.plan(config)?.check(&owner, config);
        }
        self.mapping()?.map_or(Ok(()), |mapping| mapping.check(&owner, config))
    }

    /// The good records of a document. The others are counted and kept.
    pub(super) fn sift(&self, mapping: &Mapping, document: Document<'_>) -> Result<Records> {
        mapping.read(document, &mut |record, error| {
            self.status.lock().reject(document.topic, record.as_bytes(), &error);
            Ok(())
        })
    }

    /// The entry that stores the progress, if that has changed.
    pub(super) fn unstored_progress(&self) -> Result<Vec<MetadataEntry>> {
        let mut status = self.status.lock();
        if !std::mem::take(&mut status.is_unstored) {
            return Ok(Vec::new());
        }
        Ok(vec![([PROGRESS, &self.assignment.name].concat(), Some(json::encode(&status.progress)?))])
    }

    pub(super) async fn store_progress(&self) -> Result<()> {
        let entries = self.unstored_progress()?;
        if entries.is_empty() {
            return Ok(());
        }
        self.assignment.writer.write(Vec::new(), entries).await.inspect_err(|_| self.status.lock().is_unstored = true)
    }

    /// Resolves once the task is to begin nothing new.
    pub(super) async fn ending(&self) {
        self.assignment.aborted.run_until_cancelled(self.assignment.stopping.cancelled()).await;
    }

    pub(super) fn fail(&self, state: &'static str, error: &Error) {
        let mut status = self.status.lock();
        if status.error.is_none() {
            tracing::warn!(source = self.assignment.name, "a source has failed; its status says why");
        }
        status.enter(state, Some(error));
    }
}

impl TaskStatus for Source {
    /// Its definition, without the secrets, and its state.
    fn describe(&self, _: &Caller) -> Value {
        let trouble = match (self.owner(), &self.mapping) {
            (_, Err(error)) => Some((FAILED, error.clone())),
            (Ok(owner), _) if owner == self.stored.owner => None,
            _ => self.check().err().map(|error| (PAUSED, error)),
        };
        let Status { state, error, accepted, crawling, progress, .. } = &*self.status.lock();
        let (state, error) = trouble.map_or((*state, error.clone()), |(state, error)| (state, Some(error.to_string())));
        let mut object = json!({
            "name": self.assignment.name, "state": state, "error": error,
            "accepted": accepted, "rejected": progress.rejected, "lastRejected": progress.last_rejected,
            "runs": progress.runs, "nextRun": progress.due.map(timestamp),
        });
        if self.stored.definition.crawl.is_some() {
            object["progress"] = json!(crawling);
        }
        if let (Value::Object(object), Value::Object(members)) = (&mut object, self.stored.definition.shown()) {
            object.extend(members);
        }
        object
    }

    /// One that cannot connect starts again, and so is tried at once.
    fn suits(&self, assignment: &Assignment) -> bool {
        let is_connected = self.stored.definition.mqtt.is_none() || self.status.lock().error.is_none();
        is_connected && assignment.record::<Sources>().is_ok_and(|stored| stored.as_ref() == Some(&self.stored))
    }

    fn run(&self) -> BoxFuture<'_, Result<Value>> {
        async {
            let definition = &self.stored.definition;
            if definition.mqtt.is_some() || definition.url.is_none() && self.mapping()?.is_some_and(Mapping::has_fields)
            {
                return Err(Error::Invalid("this source takes records, so there is nothing to run; post them".into()));
            }
            let (reply, report) = oneshot::channel();
            let replaced = || Error::Unavailable("the source was changed or stopped before the run was done".into());
            self.requests.try_send(reply).map_err(|error| match error {
                mpsc::error::TrySendError::Full(_) => Error::Busy(format!("{MOST_WAITING} requests wait for a run")),
                mpsc::error::TrySendError::Closed(_) => replaced(),
            })?;
            report.await.map_err(|_| replaced())?.map(|run| json!(run))
        }
        .boxed()
    }
}
