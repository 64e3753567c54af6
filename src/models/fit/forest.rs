//! Decision trees and random forests.

use fastrand::Rng;

use super::bins::Column;
use super::grow::{Grower, Shape, Target};
use super::growth::Growth;
use super::matrix::{Matrix, mean};
use super::scores::shares;
use super::{Labels, Resources};
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning};
use crate::models::packed::Packed;
use crate::models::stages::{Algorithm, Stage};
use crate::work::{self, Size};

/// As many rows as there are, drawn with replacement, in their order.
fn bootstrap(rows: u32, random: &mut Rng) -> Vec<u32> {
    let mut draws = vec![0_u8; rows as usize];
    for _ in 0..rows {
        let drawn = &mut draws[random.u32(..rows) as usize];
        *drawn = drawn.saturating_add(1);
    }
    (0..rows).zip(draws).flat_map(|(row, times)| std::iter::repeat_n(row, times.into())).collect()
}

/// A decision tree is a forest of one, which sees every row and column.
pub(super) fn fit(
    stage: &Stage,
    rows: &Matrix,
    labels: &Labels,
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (target, columns, mut shape) = (Target::of(labels)?, Column::all(rows, resources)?, Shape::of(stage));
    let is_random = stage.kind.algorithm == Algorithm::RandomForest;
    let (count, all) = (if is_random { stage.count("trees") } else { 1 }, rows.len() as u32);
    if is_random && matches!(target, Target::Classes(..)) && stage.number("maxFeatures").is_none() {
        shape.columns = rows.width.isqrt();
    }
    resources.take(work::cores().min(count) * shape.bytes(rows.len()))?;
    let leaf = |rows: &[u32], values: &mut Vec<f64>| match target {
        Target::Numbers(numbers) => values.push(mean(rows.iter().map(|&row| numbers[row as usize])) / count as f64),
        Target::Classes(classes, known) => {
            let shares = shares(rows.iter().map(|&row| classes[row as usize]), known);
            values.extend(shares.into_iter().map(|share| share / count as f64));
        }
    };
    let growth = Growth::default();
    // Each tree has a seed of its own, so it does not matter which thread grows it.
    let seeds = (0..count).map(|_| (resources.random.fork(), resources.budget.for_another_thread())).collect();
    let trees = work::map_in_parallel(Size::items(rows.len() * count), seeds, |(mut random, budget)| {
        growth.check()?;
        budget.steps(rows.values.len())?;
        let sample = if is_random { bootstrap(all, &mut random) } else { (0..all).collect() };
        let tree = Grower::new(&columns, shape, &budget, random.u64(..)).grow(target, sample, leaf)?;
        growth.add(&tree).map(|()| tree)
    });
    let trees = trees.into_iter().collect::<Result<Vec<_>, Halt>>()?;
    let meaning = if matches!(target, Target::Numbers(_)) { Meaning::Number } else { Meaning::Probabilities };
    Ok(Estimator { offsets: Packed(vec![0.0; trees[0].span]), function: Function::Trees(trees), meaning })
}
