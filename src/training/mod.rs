//! Models as a kind of definition, and the trainings that give them their versions.
//!
//! A training runs on the node that was asked, outside any lock, and ends in an ordinary conditional PUT of its outcome.
//! So a long one holds up no other definition, and one that fails or is cancelled changes nothing.

mod retraining;
mod trainings;

use serde_json::Value;

pub(crate) use self::retraining::Retraining;
pub(crate) use self::trainings::{Trainings, plan};
use crate::broker::{Caller, Catalog, Kind, MetadataEntry, NamedSubscriptions, Revision, StoredModel, Submission};
use crate::models::Pipeline;
use crate::{Error, Result, json};

const MOST_MODELS: usize = 1024;
/// So that one client cannot take all the names. It does not hold for admins.
const MOST_OF_AN_OWNER: usize = 64;

/// The kind of definition. A model is its owner's and the admins' to see, change, train and delete.
pub(crate) struct TrainedModels;

/// The owner, given its rights of now, if it can still train.
fn acting_owner(current: Option<Caller>) -> Result<Caller> {
    let owner = current.filter(|owner| !owner.rights().read.is_empty());
    owner.ok_or_else(|| Error::Forbidden("the model's owner has been removed or may no longer read".into()))
}

fn check_count(catalog: &Catalog, caller: &Caller) -> Result<()> {
    let all = catalog.records::<TrainedModels>()?;
    let own = all.iter().filter(|(_, record)| record.owner.owner() == caller.owner()).count();
    if all.len() >= MOST_MODELS || own >= MOST_OF_AN_OWNER && !caller.is_admin() {
        let limits = format!("a broker keeps at most {MOST_MODELS} models, and {MOST_OF_AN_OWNER} for one client");
        return Err(Error::Full(limits));
    }
    Ok(())
}

impl Kind for TrainedModels {
    const NOUN: &'static str = "model";
    type Definition = Submission;
    type Record = StoredModel;

    /// Whoever manages a model could grant it to itself, so an admin must be able to read what it has learned from.
    fn check_access(_: &Catalog, caller: &Caller, _: &str, record: Option<&StoredModel>) -> Result<()> {
        let owner = record.map_or(caller, |record| &record.owner);
        if caller.oversees(owner) && (caller.owner() == owner.owner() || caller.reads_all_of(owner)) {
            return Ok(());
        }
        Err(Error::Forbidden(
            "a model is only for its owner to manage, and for admins that read all that its owner could".into(),
        ))
    }

    /// A new version of one definition keeps its tag.
    fn tag(record: &StoredModel) -> String {
        json::tag(record.id, &record.model.definition)
    }

    fn definition(record: &StoredModel) -> &Submission {
        &record.model
    }

    fn owner(record: &StoredModel) -> Option<&str> {
        record.owner.owner().map(|owner| &**owner)
    }

    fn discards(_: &StoredModel, new: Option<&StoredModel>) -> Option<&'static str> {
        new.is_none().then_some("what it has learned")
    }

    /// Only a dry run lacks a training that the definition needs.
    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<StoredModel> {
        let Revision { caller, old, definition: mut model, .. } = revision;
        if old.is_none() {
            check_count(catalog, caller)?;
        }
        if catalog.registry.current(caller).is_some_and(|owner| !caller.reads_all_of(&owner)) {
            let cause = "a model is retrained with all of its client's rights, so a token with fewer cannot define one";
            return Err(Error::Forbidden(cause.into()));
        }
        let pipeline = model.training.as_mut().and_then(|training| training.pipeline.take());
        if let (Some(old), None) = (old, &pipeline) {
            model.training.clone_from(&old.model.training);
            return Ok(StoredModel { model, owner: old.owner.clone(), pipeline: None, ..*old });
        }
        Pipeline::check_room(pipeline.as_ref().map_or(0, String::len))?;
        let (id, version) =
            old.map_or_else(|| (uuid::Uuid::new_v4().as_u64_pair().1, 1), |old| (old.id, old.version + 1));
        Ok(StoredModel { id, owner: caller.clone(), version, model, pipeline: pipeline.map(Into::into) })
    }

    fn extra_entries(_: &Catalog, name: &str, record: Option<&StoredModel>) -> Vec<MetadataEntry> {
        match record.map(|record| &record.pipeline) {
            Some(None) => Vec::new(),
            pipeline => vec![([StoredModel::PIPELINES, name].concat(), pipeline.cloned().flatten())],
        }
    }

    /// Named subscriptions that have paused for want of it need not wait for their next try.
    async fn enforce(catalog: &Catalog, name: &str, record: Option<StoredModel>) -> Result<()> {
        let mention = format!("model \"{name}\"");
        for subscription in catalog.subscriptions.all().into_iter().filter(|_| record.is_some()) {
            if subscription.paused_because().is_some_and(|cause| cause.to_string().contains(&mention)) {
                let record = catalog.record::<NamedSubscriptions>(subscription.id())?;
                NamedSubscriptions::enforce(catalog, subscription.id(), record).await?;
            }
        }
        Ok(())
    }

    fn status(catalog: &Catalog, caller: &Caller, name: &str, record: &StoredModel) -> Value {
        let Submission { definition, training } = &record.model;
        let mut status =
            serde_json::json!({ "name": name, "state": "ready", "error": null, "version": record.version });
        let task = catalog.supervisor.status(&Self::key(name)).map(|task| task.describe(caller));
        let parts = [training.as_ref().map(|it| it.report.clone()), task, Some(serde_json::json!(definition))];
        for part in parts {
            if let (Value::Object(status), Some(Value::Object(part))) = (&mut status, part) {
                status.extend(part);
            }
        }
        if let Err(error) = acting_owner(catalog.registry.current(&record.owner)) {
            (status["state"], status["error"]) = ("paused".into(), error.to_string().into());
        }
        status
    }
}
