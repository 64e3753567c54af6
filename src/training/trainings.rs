//! The trainings that run on this node. One ends early if its future is dropped, or if its definition changes or goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::json;
use siphasher::sip128::SipHasher13;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{TrainedModels, acting_owner};
use crate::broker::{Broker, Caller, Defined, Form, Kind, Precondition, Query, StoredModel, Submission, Training};
use crate::budget::Work;
use crate::metrics::METRICS;
use crate::models::{ModelDefinition, Pipeline, Trainer, check_built_in};
use crate::schedule::{now, timestamp};
use crate::work::{self, CancelOnDrop};
use crate::{Error, Result};

/// How soon a training notices a change of its definition that was made through another node.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Trainings {
    /// In the order of their requests. Of those for one name, only the first runs.
    runs: Mutex<Vec<Arc<Run>>>,
    /// By name: the id and version that a retraining failed to replace, and why.
    failures: Mutex<HashMap<String, ([u64; 2], Error)>>,
    cores: Arc<Semaphore>,
}

struct Run {
    name: String,
    caller: Caller,
    cancelled: CancellationToken,
}

/// Keeps a run in the list.
struct Listed<'a>(&'a Trainings, Arc<Run>);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.runs.lock().retain(|run| !Arc::ptr_eq(run, &self.1));
    }
}

impl Default for Trainings {
    fn default() -> Self {
        Self { runs: Mutex::default(), failures: Mutex::default(), cores: Semaphore::new(work::cores()).into() }
    }
}

fn overtaken() -> Error {
    Error::Conflict("the training was cancelled, since another request has changed or deleted the model".into())
}

fn stored(broker: &Broker, name: &str) -> Result<Option<StoredModel>> {
    broker.metadata().read(&TrainedModels::key(name))
}

/// The definition's query at the last durable commit. It fails unless the two suit each other.
pub(crate) async fn plan(broker: &Broker, caller: &Caller, definition: &ModelDefinition) -> Result<Query> {
    let query = broker.plan(caller, definition.sparql.as_str().into()).await?;
    if query.form() != Form::Select {
        return Err(Error::Invalid("\"sparql\" must be a SELECT".into()));
    }
    definition.check(query.variables()).map(|()| query)
}

impl Trainings {
    /// Makes or changes a model. It is trained first, unless only its grants or its schedule change. It keeps its owner.
    pub(crate) async fn define(
        &self,
        broker: &Broker,
        caller: &Caller,
        name: &str,
        mut model: Submission,
        precondition: Precondition,
    ) -> Result<Defined> {
        let tried = broker.dry_run::<TrainedModels>(caller, name, Some(model.clone()), precondition).await?;
        if tried.definitions.is_some_and(|(old, _)| old.definition.trains_as(&model.definition)) {
            return store(broker, caller, name, model, tried.tag).await;
        }
        // An admin's rights would let the grantees learn what the owner may not read.
        let owner = match stored(broker, name)?.filter(|_| tried.is_foreign) {
            Some(record) => acting_owner(broker.current(&record.owner))?,
            None => caller.clone(),
        };
        if !caller.reads_all_of(&owner) {
            return Err(Error::Forbidden("the model's owner reads graphs that this client may not".into()));
        }
        self.cancel(caller, name);
        let listed = self.list(&owner, name);
        model.training = Some(self.train(broker, &listed.1, &model.definition, tried.tag.as_ref()).await?);
        store(broker, &owner, name, model, tried.tag).await
    }

    /// Gives a model its next version, with the rights that its owner has now.
    pub(crate) async fn retrain(&self, broker: &Broker, name: &str) -> Result<()> {
        let record = stored(broker, name)?.ok_or_else(overtaken)?;
        let (owner, tag) = (acting_owner(broker.current(&record.owner))?, TrainedModels::tag(&record));
        let (listed, definition) = (self.list(&owner, name), record.model.definition);
        let outcome = async {
            let training = Some(self.train(broker, &listed.1, &definition, Some(&tag)).await?);
            store(broker, &owner, name, Submission { definition, training }, Some(tag)).await.map(drop)
        };
        let outcome = outcome.await;
        let mut failures = self.failures.lock();
        failures.retain(|name, _| broker.metadata().get(&TrainedModels::key(name)).is_some());
        if let Some(error) = outcome.as_ref().err().filter(|error| **error != overtaken()) {
            failures.insert(name.into(), ([record.id, record.version], error.clone()));
        }
        outcome
    }

    /// Cancels the trainings of a name that the caller oversees, and says whether there were any.
    pub(crate) fn cancel(&self, caller: &Caller, name: &str) -> bool {
        let runs = self.runs.lock();
        let own: Vec<_> = runs.iter().filter(|run| run.name == name && caller.oversees(&run.caller)).collect();
        own.iter().for_each(|run| run.cancelled.cancel());
        !own.is_empty()
    }

    /// Whether a training of that name is under way here, which the caller oversees.
    pub(crate) fn is_training(&self, caller: &Caller, name: &str) -> bool {
        self.runs.lock().iter().any(|run| run.name == name && caller.oversees(&run.caller))
    }

    /// Why the last retraining here failed, unless there has been a version since.
    pub(crate) fn failure(&self, name: &str, record: &StoredModel) -> Option<Error> {
        let failures = self.failures.lock();
        failures.get(name).filter(|(of, _)| *of == [record.id, record.version]).map(|(_, error)| error.clone())
    }

    fn list(&self, caller: &Caller, name: &str) -> Listed<'_> {
        let run = Arc::new(Run { name: name.into(), caller: caller.clone(), cancelled: CancellationToken::new() });
        self.runs.lock().push(Arc::clone(&run));
        Listed(self, run)
    }

    /// `tag` is that of the definition which the name has meanwhile.
    async fn train(
        &self,
        broker: &Broker,
        run: &Arc<Run>,
        definition: &ModelDefinition,
        tag: Option<&String>,
    ) -> Result<Training> {
        check_built_in()?;
        let changed = async {
            while stored(broker, &run.name).is_ok_and(|record| record.as_ref().map(TrainedModels::tag).as_ref() == tag)
            {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        let is_next = || self.runs.lock().iter().find(|it| it.name == run.name).is_none_or(|it| Arc::ptr_eq(it, run));
        let trained = async {
            while !is_next() {
                tokio::time::sleep(LOOK_EVERY).await;
            }
            let core = Arc::clone(&self.cores).acquire_owned().await.map_err(|_| Error::Stopping)?;
            let (query, definition) = (plan(broker, &run.caller, definition).await?, definition.clone());
            let cancel = CancelOnDrop::default();
            let (budget, zone) =
                (broker.config().budget(Work::Query).cancelled_by(cancel.flag()), broker.config().zone);
            let (flag, started) = (cancel.flag(), Instant::now());
            let outcome = work::spawn(move || {
                let (_until_done, mut trainer) = (core, Trainer::new(&definition, query.variables(), zone, &budget)?);
                query.run(flag, &mut |row| Ok(trainer.add(row).map(|()| Duration::ZERO)?))?;
                drop(query);
                let (fitted, mut report) = trainer.finish()?;
                let (pipeline, at) = (fitted.encode()?, now());
                drop(fitted);
                // It is copied on its way to the leader, before that checks for room.
                Pipeline::check_room(pipeline.len())?;
                report["trainedAt"] = json!(timestamp(at));
                report["seconds"] = json!(started.elapsed().as_millis() as f64 / 1000.0);
                report["bytes"] = json!(pipeline.len());
                let digest = format!("{:032x}", SipHasher13::new().hash(pipeline.as_bytes()).as_u128());
                Ok(Training { at, report, digest, pipeline: Some(pipeline) })
            });
            let outcome = outcome.await;
            METRICS.trainings.inc();
            METRICS.training_failures.inc_by(outcome.is_err().into());
            outcome.map_err(|error| match error {
                Error::OverBudget(cause) => {
                    Error::OverBudget(format!("training has the limits of a query, and {cause}"))
                }
                other => other,
            })
        };
        tokio::select! {
            outcome = trained => outcome,
            () = changed => Err(overtaken()),
            () = run.cancelled.cancelled() => Err(overtaken()),
        }
    }
}

/// Commits it, if the name still has the definition with this tag, or still has none.
async fn store(
    broker: &Broker,
    caller: &Caller,
    name: &str,
    model: Submission,
    tag: Option<String>,
) -> Result<Defined> {
    let precondition = tag.map_or(Precondition::IfAbsent, |tag| Precondition::IfMatch(vec![tag]));
    let defined = broker.put::<TrainedModels>(caller, name, model, precondition).await;
    defined.map_err(|error| if matches!(error, Error::Stale(_)) { overtaken() } else { error })
}
