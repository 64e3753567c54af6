//! The transformers. They learn from the training rows alone, so nothing of the held-out rows leaks into the scores.

use std::cmp::Reverse;

use itertools::Itertools;

use super::matrix::{Matrix, moments};
use super::table::Table;
use super::{Resources, invalid};
use crate::budget::Budget;
use crate::engine::scalar::Value;
use crate::flow::Halt;
use crate::models::input::{Input, Scaling, Terms};
use crate::models::stages::{Algorithm, Stage};

const MOST_COLUMNS: usize = 1024;
/// A feature with less spread than this counts as constant. Its inverse could overflow later sums.
const LEAST_SPREAD: f64 = 1e-40;

/// One for each feature.
pub(super) fn fit(table: &Table<'_>, rows: &[usize], budget: &Budget) -> Result<Vec<Input>, Halt> {
    // Sums run in the order of `rows`, which is the same for the same data.
    let input = |&feature: &usize| {
        budget.steps(rows.len())?;
        let name = &table.layout.variables[feature];
        if rows.iter().all(|&row| table.term(row, feature).is_none()) {
            return Err(invalid(format!(
                "?{name} is unbound in every training row, so there is nothing to impute from"
            )));
        }
        let stages: Vec<_> = table.layout.transformers.iter().filter(|it| it.names(name) != Some(false)).collect();
        if table.is_category(feature) {
            return Ok(category(table, feature, rows, &stages));
        }
        let (mut scaling, mut values) = (Scaling { shift: 0.0, scale: 1.0, fill: None }, Vec::new());
        for stage in stages {
            budget.steps(rows.len())?;
            values.clear();
            values.extend(rows.iter().filter_map(|&row| scaling.apply(table.number(row, feature))));
            scaling = followed_by(scaling, stage, &mut values);
        }
        Ok(Input::Number(scaling))
    };
    let inputs: Vec<_> = table.layout.features.iter().map(input).try_collect()?;
    match inputs.iter().map(Input::width).sum() {
        ..=MOST_COLUMNS => Ok(inputs),
        width => Err(invalid(format!(
            "the features come to {width} columns, and the limit is {MOST_COLUMNS}; lower \"maxCategories\""
        ))),
    }
}

fn category(table: &Table<'_>, feature: usize, rows: &[usize], stages: &[&Stage]) -> Input {
    let stage = |algorithm| stages.iter().find(|stage| stage.kind.algorithm == algorithm);
    let most = stage(Algorithm::OneHotEncoder).map_or(0, |encoder| encoder.count("maxCategories"));
    // The sort is stable, so of equally common terms the first to occur comes first.
    let mut counts = indexmap::IndexMap::<_, usize, foldhash::fast::RandomState>::default();
    rows.iter().filter_map(|&row| table.term(row, feature)).for_each(|term| *counts.entry(term).or_default() += 1);
    let commonest = counts.into_iter().sorted_by_key(|&(_, count)| Reverse(count)).take(most);
    let terms: Terms = commonest.map(|(term, _)| term.clone()).collect();
    let fill = stage(Algorithm::Imputer).map(|imputer| if imputer.number("value").is_some() { terms.len() } else { 0 });
    Input::Category { terms, fill }
}

/// What a scaling and then one more stage come to. `values` are what that stage sees, and there is at least one.
fn followed_by(scaling: Scaling, stage: &Stage, values: &mut [f64]) -> Scaling {
    let (shift, spread) = match stage.kind.algorithm {
        Algorithm::StandardScaler => {
            let (mean, variance) = moments(values.iter().copied());
            (mean, variance.sqrt())
        }
        Algorithm::MinMaxScaler => {
            let (least, most) = values.iter().copied().minmax().into_option().unwrap_or_default();
            (least, most - least)
        }
        Algorithm::Imputer => return Scaling { fill: scaling.fill.or_else(|| Some(fill(stage, values))), ..scaling },
        _ => return scaling,
    };
    let scale = if spread > LEAST_SPREAD { 1.0 / spread } else { 1.0 };
    Scaling {
        shift: scaling.shift + shift / scaling.scale,
        scale: scaling.scale * scale,
        fill: scaling.fill.map(|fill| (fill - shift) * scale),
    }
}

fn fill(imputer: &Stage, values: &mut [f64]) -> f64 {
    let strategy = imputer.choice("strategy").filter(|strategy| *strategy != "mean");
    let Some(strategy) = strategy else {
        return imputer.number("value").unwrap_or_else(|| moments(values.iter().copied()).0);
    };
    values.sort_unstable_by(f64::total_cmp);
    match strategy {
        "median" => values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]),
        _ => values.chunk_by(f64::eq).min_by_key(|run| Reverse(run.len())).map_or(0.0, |run| run[0]),
    }
}

/// The rows as the estimator sees them.
pub(super) fn apply(
    table: &Table<'_>,
    inputs: &[Input],
    rows: &[usize],
    resources: &mut Resources<'_>,
) -> Result<Matrix, Halt> {
    let width: usize = inputs.iter().map(Input::width).sum();
    resources.take(rows.len() * (width + 1) * size_of::<f64>())?;
    let mut values = Vec::with_capacity(rows.len() * width);
    for &row in rows {
        resources.budget.steps(1 + width / 16)?;
        for (input, &feature) in inputs.iter().zip(&table.layout.features) {
            // The table has only rows that can be encoded, and has read their numbers already.
            match input {
                Input::Number(scaling) => values.extend(scaling.apply(table.number(row, feature))),
                Input::Category { .. } => {
                    _ = input.encode(table.term(row, feature).map(Value::of).as_ref(), &mut values)
                }
            }
        }
    }
    Ok(Matrix { values, width })
}
