//! Stands in for training in a build without the feature `models`. Stored models still answer.

use serde_json::Value;

use super::{ModelDefinition, Pipeline};
use crate::budget::Budget;
use crate::engine::scalar::Zone;
use crate::flow::Flow;
use crate::rdf::Term;
use crate::{Error, Result};

fn left_out() -> Error {
    Error::left_out("training a model", "models")
}

pub(crate) fn check_built_in() -> Result<()> {
    Err(left_out())
}

pub(crate) struct Trainer;

impl Trainer {
    pub(crate) fn new(_: &ModelDefinition, _: &[String], _: Zone, _: &Budget) -> Result<Self> {
        Err(left_out())
    }

    pub(crate) fn add(&mut self, _: &[Option<Term>]) -> Flow {
        Err(left_out().into())
    }

    pub(crate) fn finish(self) -> Result<(Pipeline, Value)> {
        Err(left_out())
    }
}
