//! A mirror as a singleton task.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::owner::Owner;
use super::record::{PROGRESS, Record};
use super::rounds::Rounds;
use super::source::Source;
use super::status::Status;
use super::{MirrorDefinition, Mirrors, ledger};
use crate::broker::{Assignment, Caller, Kind, Started, Task, TaskStatus};
use crate::{Error, Result};

impl Task for Mirrors {
    fn noun(&self) -> &'static str {
        Self::NOUN
    }

    fn progress_prefix(&self) -> &'static str {
        PROGRESS
    }

    fn start(&self, assignment: Assignment) -> BoxFuture<'_, Result<Option<Started>>> {
        async {
            if let Some(record) = assignment.record::<Self>()? {
                return launch(assignment, Arc::new(record)).map(Some);
            }
            // The progress goes after this, so a crash in between leaves no ledger behind.
            let removal = ledger::removal(&assignment.name, &assignment.writer);
            if !removal.is_empty() {
                assignment.writer.write(Vec::new(), removal).await?;
            }
            Ok(None)
        }
        .boxed()
    }
}

fn launch(assignment: Assignment, record: Arc<Record>) -> Result<Started> {
    let (Assignment { name, writer, registry, stopping, aborted, .. }, definition) = (assignment, &record.definition);
    let owner = Owner { name: record.owner.clone(), graph: definition.target(), registry };
    let source = Source {
        owner: owner.clone(),
        writer,
        root: definition.root()?,
        credentials: definition.credentials()?,
        zone: definition.timezone.clone(),
        runtime: Handle::current(),
        stop: aborted.child_token(),
    };
    let (stop, has_ended, status) = (source.stop.clone().drop_guard(), CancellationToken::new(), Arc::default());
    let rounds = Rounds::new(&name, Arc::clone(&record), source, Arc::clone(&status));
    let running = has_ended.clone().drop_guard();
    let thread = std::thread::Builder::new().name("mirror".into()).spawn(move || {
        let _until_the_end = running;
        rounds.run();
    });
    thread.map_err(|error| Error::Internal(format!("the mirror's thread could not start: {error}")))?;
    let run = async move {
        has_ended.run_until_cancelled(stopping.cancelled()).await;
        drop(stop);
        has_ended.cancelled().await;
    };
    Ok(Started { status: Arc::new(Running { name, record, owner, status }), run: run.boxed() })
}

struct Running {
    name: String,
    record: Arc<Record>,
    owner: Owner,
    status: Arc<Mutex<Status>>,
}

impl TaskStatus for Running {
    /// Its definition, without the secrets, and its state.
    fn describe(&self, caller: &Caller) -> Value {
        let MirrorDefinition { stream, graph, replace, poll_seconds, timezone, token: _, headers: _ } =
            &self.record.definition;
        let withheld = crate::secret_names::present(&json!(self.record.definition), MirrorDefinition::SECRETS);
        let mut object = json!({
            "name": self.name, "stream": stream, "graph": graph, "hasCredentials": !withheld.is_empty(),
            "withheld": withheld, "replace": replace, "pollSeconds": poll_seconds, "timezone": timezone,
        });
        let mut status = self.status.lock().clone();
        if !self.record.definition.is_read_by(caller) {
            status.conceal(&self.record.occupied());
        }
        if let Err(cause) = self.owner.check_rights() {
            status.pause(&cause);
        }
        if let (Value::Object(object), Value::Object(status)) = (&mut object, json!(status)) {
            object.extend(status);
        }
        object
    }
}
