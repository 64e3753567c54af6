//! The members of a model, as its owner writes them and reads them back.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::stages::{Stage, Task, variable_name};
use crate::engine::scalar::Zone;
use crate::schedule::Schedule;
use crate::{Error, Result};

const MOST_STAGES: usize = 32;
const MOST_FEATURES: usize = 256;
const MOST_HELD_OUT: f64 = 0.9;

/// The body of `PUT /models/NAME`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ModelDefinition {
    pub sparql: String,
    pub(super) label: Option<String>,
    /// The variable by which the latest rows are held out.
    pub(super) time: Option<String>,
    stages: Vec<Value>,
    /// The share of the rows that is kept for the scores.
    pub(super) holdout: f64,
    pub(super) seed: u64,
    /// Users as they are written, and once it is stored, grantees.
    pub grant: Vec<String>,
    schedule: Option<String>,
    timezone: Option<String>,
}

impl Default for ModelDefinition {
    fn default() -> Self {
        Self {
            sparql: String::new(),
            label: None,
            time: None,
            stages: Vec::new(),
            holdout: 0.2,
            seed: 0,
            grant: Vec::new(),
            schedule: None,
            timezone: None,
        }
    }
}

/// A definition's stages, and the part that each variable of its query has, by its place there.
pub(super) struct Layout {
    pub transformers: Vec<Stage>,
    pub estimator: Stage,
    pub variables: Vec<String>,
    pub features: Vec<usize>,
    pub label: Option<usize>,
    pub time: Option<usize>,
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(cause.into()))
}

impl ModelDefinition {
    /// Reads and checks all but the query, and gives the members the one spelling that is stored.
    pub(crate) fn from_json(text: &str) -> Result<Self> {
        let members = serde_json::from_str::<Map<_, _>>(text);
        let mut members = members.or_else(|error| invalid(format!("the body is not a JSON object: {error}")))?;
        members.retain(|_, value| !value.is_null());
        // Each member is tried alone, since the parser's error would not name it.
        for (name, value) in &members {
            Self::deserialize(json!({ name: value }))
                .or_else(|error| invalid(format!("in \"{name:.100}\", {error}")))?;
        }
        let mut definition = Self::deserialize(Value::Object(members)).or_else(|error| invalid(error.to_string()))?;
        if definition.sparql.is_empty() {
            return invalid("a model needs \"sparql\": a SELECT that gives its rows");
        }
        if !(0.0..=MOST_HELD_OUT).contains(&definition.holdout) {
            return invalid(format!("\"holdout\" is a share of the rows, from 0 to {MOST_HELD_OUT}"));
        }
        for name in [&mut definition.label, &mut definition.time].into_iter().flatten() {
            *name = variable_name(name).into();
        }
        let (transformers, estimator) = definition.stages()?;
        definition.stages = transformers.into_iter().chain([estimator]).map(|stage| stage.members.into()).collect();
        definition.timetable(Zone::default()).map(|_| definition)
    }

    fn stages(&self) -> Result<(Vec<Stage>, Stage)> {
        if self.stages.len() > MOST_STAGES {
            return invalid(format!("a model has at most {MOST_STAGES} stages"));
        }
        let mut stages: Vec<_> = self.stages.iter().map(Stage::read).try_collect()?;
        let is_estimator = |stage: &Stage| !stage.kind.tasks.is_empty();
        let Some(estimator) = stages.pop().filter(|last| is_estimator(last) && !stages.iter().any(is_estimator)) else {
            return invalid("\"stages\" must be any transformers, and then one estimator; /model-stages lists them");
        };
        let (name, is_supervised) =
            (estimator.kind.name, matches!(estimator.kind.tasks[0], Task::Classification | Task::Regression));
        match (is_supervised, &self.label) {
            (true, None) => invalid(format!("{name} needs a \"label\": the variable that it learns to predict")),
            (false, Some(_)) => invalid(format!("{name} learns without a \"label\", so leave that out")),
            _ => Ok((stages, estimator)),
        }
    }

    /// Fails unless it suits a query with these variables.
    pub(crate) fn check(&self, variables: &[String]) -> Result<()> {
        self.layout(variables).map(drop)
    }

    pub(super) fn layout(&self, variables: &[String]) -> Result<Layout> {
        let place = |member: &str, name: &str, among: &[usize]| {
            among.iter().copied().find(|&place| variables[place] == name).ok_or_else(|| {
                let choices = among.iter().map(|&place| &variables[place]).join(", ");
                Error::Invalid(format!("\"{member}\" names \"{name:.100}\", which is none of {choices}"))
            })
        };
        let mut features: Vec<_> = (0..variables.len()).collect();
        let mut set_aside = |member, name: &Option<String>| {
            let found = name.as_ref().map(|name| place(member, name, &features)).transpose()?;
            features.retain(|&feature| Some(feature) != found);
            Ok::<_, Error>(found)
        };
        let (label, time) = (set_aside("label", &self.label)?, set_aside("time", &self.time)?);
        if !(1..=MOST_FEATURES).contains(&features.len()) {
            return invalid(format!(
                "the SELECT must have 1 to {MOST_FEATURES} features, beside \"label\" and \"time\""
            ));
        }
        let (transformers, estimator) = self.stages()?;
        for name in transformers.iter().filter_map(Stage::columns).flatten() {
            place("columns", name, &features)?;
        }
        Ok(Layout { transformers, estimator, variables: variables.into(), features, label, time })
    }

    /// Whether the two would learn the same from the same data.
    pub(crate) fn trains_as(&self, other: &Self) -> bool {
        let learning = |it: &Self| Self { grant: Vec::new(), schedule: None, timezone: None, ..it.clone() };
        learning(self) == learning(other)
    }

    /// When it is trained again. `zone` is the broker's.
    pub(crate) fn timetable(&self, zone: Zone) -> Result<Option<Schedule>> {
        let about = |member| move |error| Error::Invalid(format!("in \"{member}\", {error}"));
        let zone = self.timezone.as_deref().map_or(Ok(zone), str::parse).map_err(about("timezone"))?;
        self.schedule.as_ref().map(|text| Schedule::new(text, zone.time_zone()).map_err(about("schedule"))).transpose()
    }
}
