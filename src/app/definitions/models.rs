//! `/models`: their definitions, training on demand, and the list of stages.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{DRY_RUN, Resource, address_grants, described, status_of, statuses, with_users};
use crate::app::App;
use crate::auth::user_name;
use crate::broker::{Defined, Precondition, Submission};
use crate::formats::Failure;
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{self, JSON, Outcome};
use crate::models::{ModelDefinition, describe_stages};
use crate::training::{TrainedModels, plan};
use crate::{Error, Result};

const LONGEST_DEFINITION: usize = 256 << 10;

/// What follows `/models/`.
#[derive(Clone, Copy)]
pub(in crate::app) enum Target<'a> {
    Definition(&'a str),
    Train(&'a str),
}

impl<'a> Target<'a> {
    pub(in crate::app) fn of(path: &'a str) -> Option<Self> {
        match path.split_at(path.find('/').unwrap_or(path.len())) {
            (_, "" | DRY_RUN) => Some(Self::Definition(path)),
            (name, "/train") => Some(Self::Train(name)),
            _ => None,
        }
    }
}

pub(in crate::app) async fn handle(app: &Arc<App>, call: Call<'_>, target: Target<'_>, body: RequestBody) -> Outcome {
    match target {
        Target::Definition(name) => super::handle::<TrainedModels>(app, call, name, body).await,
        Target::Train(name) => {
            Parameters::of_url(&call.head.uri)?.refuse_rest("a training takes none")?;
            // The leader's answer checks the caller, and brings this node up to date.
            status_of::<TrainedModels>(app, call, name).await?;
            in_background(app, call, app.trainings.retrain(&app.broker, name)).await?;
            TrainedModels::show(app, call, name).await
        }
    }
}

pub(in crate::app) async fn list(app: &App, call: Call<'_>) -> Outcome {
    let all = statuses::<TrainedModels>(app, call).await?.map(|status| with_users(app, status));
    Ok(reply::with_type(JSON, all.collect::<Value>().to_string()))
}

pub(in crate::app) fn stages() -> Outcome {
    Ok(reply::with_type(JSON, describe_stages().to_string()))
}

/// A training counts among its client's long requests, and does not hold up a stop.
async fn in_background<T>(app: &App, call: Call<'_>, training: impl Future<Output = Result<T>>) -> Result<T> {
    let _until_done = call.long_request()?;
    app.requests.finish.run_until_cancelled(training).await.unwrap_or(Err(Error::Stopping))
}

impl Resource for TrainedModels {
    const SECRETS: &[&str] = &[];

    fn members(Submission { definition, .. }: &Submission) -> Value {
        let mut members = json!(definition);
        members["grant"] = definition.grant.iter().map(|grant| user_name(grant)).collect();
        members
    }

    async fn read(app: &App, call: Call<'_>, _: &str, body: RequestBody) -> Result<Submission, Failure> {
        let text = utf8(body.at_most(LONGEST_DEFINITION).bytes(call).await?)?;
        let mut definition = ModelDefinition::from_json(text.trim_start_matches('\u{feff}'))?;
        address_grants(app, &mut definition.grant)?;
        plan(&app.broker, call.caller, &definition).await?;
        Ok(Submission { definition, training: None })
    }

    /// The leader does not know of a training on this node, nor of a first one.
    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        let found = status_of::<Self>(app, call, name).await;
        let is_training = app.trainings.is_training(call.caller, name);
        let (mut status, tag) = match found {
            Err(Error::NotFound(_)) if is_training => (json!({ "name": name, "version": null }), None),
            found => found.map(|found| (with_users(app, found.status), Some(found.tag)))?,
        };
        if is_training {
            status["state"] = "training".into();
        }
        Ok(described(&status, tag))
    }

    async fn put(
        app: &Arc<App>,
        call: Call<'_>,
        name: &str,
        model: Submission,
        precondition: Precondition,
    ) -> Result<Defined> {
        in_background(app, call, app.trainings.define(&app.broker, call.caller, name, model, precondition)).await
    }

    /// A model in its first training has no record yet.
    async fn delete(app: &Arc<App>, call: Call<'_>, name: &str, precondition: Precondition) -> Result<()> {
        match app.broker.delete::<Self>(call.caller, name, precondition).await {
            Err(Error::NotFound(_)) if app.trainings.cancel(call.caller, name) => Ok(()),
            outcome => outcome,
        }
    }
}
