//! Training: from the rows of a query to a fitted pipeline, and a report on it.
//!
//! The outcome depends on the bag of rows and the seed, and not on the order in which the rows arrive. Every long loop
//! charges the budget, so a training stops soon after it is cancelled or late.

mod bayes;
mod bins;
mod boosting;
mod clusters;
mod forest;
mod grow;
mod growth;
mod histograms;
mod isolation;
mod linear;
mod matrix;
mod scores;
mod split;
mod table;
mod transform;

use fastrand::Rng;
use serde_json::{Value, json};

use self::matrix::Matrix;
use self::table::Table;
use super::definition::Layout;
use super::estimator::Estimator;
use super::input::Terms;
use super::stages::{Algorithm, Stage, Task};
use super::{ModelDefinition, Pipeline};
use crate::budget::Budget;
use crate::engine::scalar::Zone;
use crate::flow::{Flow, Halt};
use crate::memory::{LITTLE, Reservation};
use crate::rdf::Term;
use crate::{Error, Result};

/// Fails in a build that cannot train.
pub(crate) fn check_built_in() -> Result<()> {
    Ok(())
}

/// The labels of some rows.
enum Labels {
    None,
    Numbers(Vec<f64>),
    /// The place of each row's class, and the number of classes. One that no training row has is past those.
    Classes(Vec<u32>, usize),
}

/// What one training may use.
struct Resources<'a> {
    budget: &'a Budget,
    random: Rng,
    room: Reservation,
    bytes: usize,
}

impl Resources<'_> {
    /// Charges for memory that is about to be taken, until the training ends.
    fn take(&mut self, bytes: usize) -> Flow {
        let before = self.bytes;
        self.bytes = before.saturating_add(bytes);
        if before / LITTLE != self.bytes / LITTLE {
            self.budget.allow(self.bytes)?;
            self.room.hold(self.bytes)?;
        }
        Ok(())
    }
}

fn invalid(cause: String) -> Halt {
    Error::Invalid(cause).into()
}

fn failed(error: smartcore::error::Failed) -> Halt {
    invalid(format!("the estimator cannot be fitted to these rows: {error}"))
}

/// Collects rows, and then learns from them.
pub(crate) struct Trainer<'a> {
    layout: Layout,
    holdout: f64,
    zone: Zone,
    resources: Resources<'a>,
    /// Row after row.
    cells: Vec<Option<Term>>,
}

impl<'a> Trainer<'a> {
    pub(crate) fn new(
        definition: &ModelDefinition,
        variables: &[String],
        zone: Zone,
        budget: &'a Budget,
    ) -> Result<Self> {
        let resources =
            Resources { budget, random: Rng::with_seed(definition.seed), room: Reservation::default(), bytes: 0 };
        Ok(Self {
            layout: definition.layout(variables)?,
            holdout: definition.holdout,
            zone,
            resources,
            cells: Vec::new(),
        })
    }

    pub(crate) fn add(&mut self, row: &[Option<Term>]) -> Flow {
        self.resources.budget.step()?;
        self.resources.take(Table::bytes_for(row))?;
        self.cells.extend_from_slice(row);
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<(Pipeline, Value)> {
        let Self { layout, holdout, zone, mut resources, cells } = self;
        let resources = &mut resources;
        let table = Table::new(&layout, cells, zone, resources.budget)?;
        let [training, held_out] = table.split(holdout, &mut resources.random)?;
        let inputs = transform::fit(&table, &training, resources.budget)?;
        let classes = table.classes(&training)?;
        let [labels, expected] = [&training, &held_out].map(|rows| table.labels(rows, &classes));
        let (rows, unseen) = (
            transform::apply(&table, &inputs, &training, resources)?,
            transform::apply(&table, &inputs, &held_out, resources)?,
        );
        let (task, counts) = (table.task, table.count(training.len(), held_out.len()));
        drop(table);

        let guess = scores::trivial_guess(task, &rows, &labels);
        let estimator = fit(&layout.estimator, rows, &labels, resources)?;
        let score = |estimator| scores::of(estimator, &unseen, &expected, resources.budget);
        let features: Vec<_> = layout.features.iter().map(|&place| layout.variables[place].clone()).collect();
        let report = json!({
            "task": task, "features": features, "classes": (task == Task::Classification).then(|| describe(&classes)),
            "rows": counts, "scores": score(&estimator)?, "baseline": guess.as_ref().map(score).transpose()?,
        });
        Ok((Pipeline { features, inputs, estimator, classes, _room: Reservation::default() }, report))
    }
}

/// As they are written in SPARQL, within reason.
fn describe(classes: &Terms) -> Vec<String> {
    classes.iter().map(|class| format!("{:.300}", class.to_string())).collect()
}

fn fit(stage: &Stage, rows: Matrix, labels: &Labels, resources: &mut Resources<'_>) -> Result<Estimator, Halt> {
    match (stage.kind.algorithm, labels) {
        (Algorithm::LinearRegression, Labels::Numbers(numbers)) => {
            linear::least_squares(stage, rows, numbers, resources)
        }
        (Algorithm::LogisticRegression | Algorithm::LinearSvm, Labels::Classes(classes, count)) => {
            linear::classifier(stage, rows, (classes, *count), resources)
        }
        (Algorithm::NaiveBayes, Labels::Classes(classes, _)) => bayes::fit(stage, rows, classes, resources),
        (Algorithm::DecisionTree | Algorithm::RandomForest, _) => forest::fit(stage, &rows, labels, resources),
        (Algorithm::GradientBoosting, _) => boosting::fit(stage, &rows, labels, resources),
        (Algorithm::KMeans, _) => clusters::fit(stage, &rows, resources),
        (Algorithm::IsolationForest, _) => isolation::fit(stage, &rows, resources),
        _ => Err(Error::Internal(format!("{} cannot learn these labels", stage.kind.name)).into()),
    }
}
