//! Models in the metadata store. Those of a moment are a function of these entries, on every node and after any restart.

use std::sync::Arc;

use bytes::Bytes;
use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use super::caller::Caller;
use crate::engine::{Model, Models};
use crate::models::{ModelDefinition, Pipeline};
use crate::{Error, Result, json};

/// A definition, with what its training gave.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Submission {
    pub definition: ModelDefinition,
    /// Without one, the version that there is stays.
    pub training: Option<Training>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Training {
    /// When it ended, in milliseconds since 1970.
    pub at: i64,
    /// Its scores and counts, as the status shows them.
    pub report: serde_json::Value,
    /// That of the pipeline.
    pub digest: String,
    /// The fitted pipeline, on its way to the leader. It is stored apart, so that the record stays small.
    pub pipeline: Option<String>,
}

/// What the metadata store keeps of a model, beside its pipeline.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredModel {
    /// Random and secret. It lasts until the model is deleted.
    pub id: u64,
    /// Whose rights its present version was trained with.
    pub owner: Caller,
    pub version: u64,
    pub model: Submission,
    /// A new pipeline, until it is stored.
    #[serde(skip)]
    pub pipeline: Option<Bytes>,
}

impl StoredModel {
    /// With a name after them, the keys of a record and of its pipeline. The two change in one commit.
    pub(crate) const RECORDS: &str = "model/";
    pub(crate) const PIPELINES: &str = "model-pipeline/";
}

/// The key of the number of the first commit that has the present models. It changes in one item with them, so that the
/// nodes which copy a batch change theirs at the same commit.
pub(super) const FIRST_COMMIT: &str = "models-first-commit";

/// Whether the entry is one of those that change when the models do.
pub(super) fn is_of_models(key: &str) -> bool {
    key.starts_with(StoredModel::RECORDS) || key.starts_with(StoredModel::PIPELINES) || key == FIRST_COMMIT
}

/// The models that the entries have. The pipelines of `known` are not read again. This is not for the reactor.
pub(super) fn models_in(entries: &OrdMap<String, Bytes>, known: &Models) -> Models {
    let records = entries.range(StoredModel::RECORDS.to_owned()..);
    let records = records.map_while(|(key, record)| Some((key.strip_prefix(StoredModel::RECORDS)?, record)));
    let models = records.filter_map(|(name, record)| match read(name, record, entries, known) {
        Ok(model) => Some((name.to_owned(), model)),
        Err(error) => {
            tracing::error!(%error, model = name, "a model cannot be read, and is left out until it is trained again");
            None
        }
    });
    models.collect()
}

fn read(name: &str, record: &[u8], entries: &OrdMap<String, Bytes>, known: &Models) -> Result<Model> {
    let StoredModel { owner, model: Submission { definition, training }, .. } = json::decode(name, record)?;
    let key = [StoredModel::PIPELINES, name].concat();
    let (Training { digest, .. }, pipeline) =
        training.zip(entries.get(&key)).ok_or_else(|| Error::Storage(format!("{key} is missing")))?;
    let predictor = match known.get(name).filter(|known| known.digest == digest) {
        Some(known) => Arc::clone(&known.predictor),
        None => Arc::new(Pipeline::decode(&key, pipeline)?),
    };
    Ok(Model { predictor, digest, owner: owner.owner().cloned(), grant: definition.grant.into_iter().collect() })
}
