//! Gradient boosting. Each tree is fitted to the residuals of one score, and each of its leaves takes one Newton step
//! (Friedman, 2001).

use super::bins::Column;
use super::grow::{Grower, Shape, Target};
use super::growth::Growth;
use super::histograms::Histograms;
use super::matrix::{Matrix, mean};
use super::scores::shares;
use super::{Labels, Resources};
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning, softmax};
use crate::models::packed::Packed;
use crate::models::stages::Stage;
use crate::models::tree::Tree;
use crate::work::{self, Size};

/// The rows whose residuals a thread computes at a time.
const BLOCK: usize = 8192;
/// Computing this many residuals of classes takes about one step.
const RESIDUALS_A_STEP: usize = 12;

pub(super) fn fit(
    stage: &Stage,
    rows: &Matrix,
    labels: &Labels,
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (target, columns, shape) = (Target::of(labels)?, Column::all(rows, resources)?, Shape::of(stage));
    let (offsets, meaning): (Vec<_>, _) = match target {
        Target::Numbers(numbers) => (vec![mean(numbers.iter().copied())], Meaning::Number),
        Target::Classes(classes, count) => {
            (shares(classes.iter().copied(), count).into_iter().map(libm::log).collect(), Meaning::Logits)
        }
    };
    // Of two classes the first keeps its score, and only the lead of the second is learned.
    let start = if let [first, second] = offsets[..] { vec![second - first] } else { offsets.clone() };
    let (span, mut rate) = (start.len(), stage.number("learningRate").unwrap_or(1.0));
    if span > 1 {
        rate *= (span - 1) as f64 / span as f64;
    }
    let histograms = Histograms::bytes(rows.len(), rows.width, shape.most_leaves());
    resources.take(shape.bytes(rows.len()) + histograms + rows.len() * (2 * span + 1) * size_of::<f64>())?;
    let mut grower = Grower::new(&columns, shape, resources.budget, resources.random.u64(..)).by_subtraction();
    let (mut scores, mut trees, growth) = (start.repeat(rows.len()), Vec::new(), Growth::default());
    let (mut residuals, mut column) = (vec![0.0; scores.len()], Vec::new());
    for _ in 0..stage.count("trees") {
        compute_residuals(target, &scores, &mut residuals, span);
        for score in 0..span {
            resources.budget.steps(rows.len())?;
            let residuals = if span == 1 {
                &residuals
            } else {
                column.clear();
                column.extend(residuals.iter().skip(score).step_by(span));
                &column
            };
            let leaf = |members: &[u32], values: &mut Vec<f64>| {
                let step = rate * newton_step(members.iter().map(|&row| residuals[row as usize]), meaning);
                members.iter().for_each(|&row| scores[row as usize * span + score] += step);
                values.push(step);
            };
            let tree = grower.grow(Target::Numbers(residuals), (0..rows.len() as u32).collect(), leaf)?;
            growth.add(&tree)?;
            trees.push(Tree { first: offsets.len() - span + score, ..tree });
        }
    }
    Ok(Estimator { offsets: Packed(offsets), function: Function::Trees(trees), meaning })
}

/// Each row has `span` scores, and as many residuals.
fn compute_residuals(target: Target<'_>, scores: &[f64], residuals: &mut [f64], span: usize) {
    let classes = match target {
        Target::Classes(classes, _) => classes,
        Target::Numbers(numbers) => {
            return residuals.iter_mut().zip(numbers.iter().zip(scores)).for_each(|(it, (y, score))| *it = y - score);
        }
    };
    let blocks = residuals.chunks_mut(BLOCK * span).zip(scores.chunks(BLOCK * span)).zip(classes.chunks(BLOCK));
    let size = Size::steps(scores.len() / RESIDUALS_A_STEP);
    work::map_in_parallel(size, blocks.collect(), |((residuals, scores), classes)| {
        if span == 1 {
            for ((residual, lead), &class) in residuals.iter_mut().zip(scores).zip(classes) {
                *residual = f64::from(class) - 1.0 / (1.0 + libm::exp(-lead));
            }
            return;
        }
        residuals.copy_from_slice(scores);
        for (row, &class) in residuals.chunks_mut(span).zip(classes) {
            softmax(row);
            row.iter_mut().for_each(|chance| *chance = -*chance);
            row[class as usize] += 1.0;
        }
    });
}

fn newton_step(residuals: impl ExactSizeIterator<Item = f64>, meaning: Meaning) -> f64 {
    let rows = residuals.len() as f64;
    // The size of a residual is a probability or its complement, and either gives the curvature of the log loss.
    let add = |[slope, curvature]: [f64; 2], it: f64| [slope + it, curvature + it.abs() * (1.0 - it.abs())];
    let [slope, curvature] = residuals.fold([0.0; 2], add);
    slope / if meaning == Meaning::Logits { curvature.max(1e-12) } else { rows }
}
