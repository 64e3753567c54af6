//! Decision trees, random forests and gradient boosting.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::bins::Column;
use super::grow::{Grower, Shape, Target};
use super::matrix::{Matrix, mean};
use super::scores::shares;
use super::{Labels, Resources, invalid};
use crate::flow::{Flow, Halt};
use crate::models::Pipeline;
use crate::models::estimator::{Estimator, Function, Meaning, softmax};
use crate::models::packed::Packed;
use crate::models::stages::{Algorithm, Stage};
use crate::models::tree::Tree;
use crate::work::{self, Size};

/// Counts the bytes of an ensemble's trees, so that one that could not be stored is given up early.
#[derive(Default)]
pub(super) struct Growth(AtomicUsize);

impl Growth {
    pub(super) fn add(&self, tree: &Tree) -> Flow {
        self.0.fetch_add(tree.bytes(), Relaxed);
        self.check()
    }

    fn check(&self) -> Flow {
        if self.0.load(Relaxed) <= Pipeline::LARGEST { Ok(()) } else { Err(Pipeline::too_large().into()) }
    }
}

fn target(labels: &Labels) -> Result<Target<'_>, Halt> {
    match labels {
        Labels::Numbers(numbers) => Ok(Target::Numbers(numbers)),
        Labels::Classes(classes, count) => Ok(Target::Classes(classes, *count)),
        Labels::None => Err(invalid("a tree needs a label".into())),
    }
}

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
pub(super) fn forest(
    stage: &Stage,
    rows: &Matrix,
    labels: &Labels,
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (target, columns, mut shape) = (target(labels)?, Column::all(rows, resources)?, Shape::of(stage));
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

/// Each tree is fitted to the residuals of one score, and each of its leaves takes one Newton step (Friedman, 2001).
pub(super) fn boosting(
    stage: &Stage,
    rows: &Matrix,
    labels: &Labels,
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (target, columns) = (target(labels)?, Column::all(rows, resources)?);
    let (offsets, meaning): (Vec<_>, _) = match target {
        Target::Numbers(numbers) => (vec![mean(numbers.iter().copied())], Meaning::Number),
        Target::Classes(classes, count) => {
            (shares(classes.iter().copied(), count).into_iter().map(libm::log).collect(), Meaning::Logits)
        }
    };
    let (span, mut rate) = (offsets.len(), stage.number("learningRate").unwrap_or(1.0));
    if span > 2 {
        rate *= (span - 1) as f64 / span as f64;
    }
    resources.take(Shape::of(stage).bytes(rows.len()) + rows.len() * (2 * span + 1) * size_of::<f64>())?;
    let mut grower = Grower::new(&columns, Shape::of(stage), resources.budget, resources.random.u64(..));
    let (mut scores, mut trees, growth) = (offsets.repeat(rows.len()), Vec::new(), Growth::default());
    for _ in 0..stage.count("trees") {
        let mut answers = scores.clone();
        if meaning == Meaning::Logits {
            answers.chunks_mut(span).for_each(|scores| _ = softmax(scores));
        }
        // Of two classes, the first keeps its score.
        for score in usize::from(span == 2)..span {
            resources.budget.steps(rows.len())?;
            let answer = |row: usize| answers[row * span + score];
            let residual = |row| match target {
                Target::Numbers(numbers) => numbers[row] - answer(row),
                Target::Classes(classes, _) => f64::from(classes[row] as usize == score) - answer(row),
            };
            let curvature = |row| if meaning == Meaning::Logits { answer(row) * (1.0 - answer(row)) } else { 1.0 };
            let residuals: Vec<f64> = (0..rows.len()).map(residual).collect();
            let leaf = |members: &[u32], values: &mut Vec<f64>| {
                let members = members.iter().map(|&row| row as usize);
                let slope: f64 = members.clone().map(|row| residuals[row]).sum();
                let step = rate * slope / members.clone().map(curvature).sum::<f64>().max(1e-12);
                members.for_each(|row| scores[row * span + score] += step);
                values.push(step);
            };
            let tree = grower.grow(Target::Numbers(&residuals), (0..rows.len() as u32).collect(), leaf)?;
            growth.add(&tree)?;
            trees.push(Tree { first: score, ..tree });
        }
    }
    Ok(Estimator { offsets: Packed(offsets), function: Function::Trees(trees), meaning })
}
