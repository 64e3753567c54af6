//! A model's singleton task, which trains it again by its schedule.
//!
//! The next time counts from the last training, which is stored with its version. So after any downtime one is made up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{TrainedModels, Trainings};
use crate::Result;
use crate::broker::{Assignment, Caller, Kind, Started, StoredModel, Task, TaskStatus, WeakBroker};
use crate::schedule::{now, sleep_until, timestamp};

#[derive(Clone)]
pub(crate) struct Retraining {
    pub broker: Arc<WeakBroker>,
    pub trainings: Arc<Trainings>,
}

struct Scheduled {
    retraining: Retraining,
    assignment: Assignment,
    /// That of the definition that it was started for.
    tag: String,
    /// When it last tried, in milliseconds since 1970.
    tried: AtomicI64,
}

impl Task for Retraining {
    fn noun(&self) -> &'static str {
        TrainedModels::NOUN
    }

    /// It keeps none.
    fn progress_prefix(&self) -> &'static str {
        "model-progress/"
    }

    fn start(&self, assignment: Assignment) -> BoxFuture<'_, Result<Option<Started>>> {
        async {
            let Some(record) = assignment.record::<TrainedModels>()? else { return Ok(None) };
            let (retraining, tag) = (self.clone(), TrainedModels::tag(&record));
            let task = Arc::new(Scheduled { retraining, assignment, tag, tried: 0.into() });
            let status = Arc::clone(&task);
            let run = async move {
                let Assignment { aborted, stopping, .. } = &task.assignment;
                aborted.run_until_cancelled(stopping.run_until_cancelled(task.keep_schedule())).await;
            };
            Ok(Some(Started { status, run: run.boxed() }))
        }
        .boxed()
    }
}

impl Scheduled {
    fn record(&self) -> Option<StoredModel> {
        self.assignment.record::<TrainedModels>().ok().flatten()
    }

    fn due(&self) -> Option<i64> {
        let model = self.record()?.model;
        let (schedule, trained) =
            (model.definition.timetable(self.assignment.writer.config.zone).ok()??, model.training?.at);
        schedule.next(trained, trained.max(self.tried.load(Relaxed)))
    }

    async fn keep_schedule(&self) {
        let name = &self.assignment.name;
        while let Some(due) = self.due() {
            // A training on demand may put it off meanwhile.
            if due > now() {
                sleep_until(Some(due)).await;
                continue;
            }
            let Ok(broker) = self.retraining.broker.upgrade() else { return };
            if self.retraining.trainings.retrain(&broker, name).await.is_err() {
                tracing::warn!(model = name, "a model could not be trained again; its status says why");
            }
            self.tried.store(now(), Relaxed);
        }
    }
}

impl TaskStatus for Scheduled {
    /// What the model's record does not say.
    fn describe(&self, caller: &Caller) -> Value {
        let (trainings, name) = (&self.retraining.trainings, &self.assignment.name);
        let failure = self.record().and_then(|record| trainings.failure(name, &record));
        let state = match failure {
            _ if trainings.is_training(caller, name) => "training",
            Some(_) => "failed",
            None => "ready",
        };
        json!({ "state": state, "error": failure.map(|it| it.to_string()), "nextRun": self.due().map(timestamp) })
    }

    fn suits(&self, _: &Assignment) -> bool {
        self.record().is_some_and(|record| TrainedModels::tag(&record) == self.tag)
    }
}
