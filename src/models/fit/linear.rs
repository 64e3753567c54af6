//! Linear models, by smartcore's Cholesky solver and its L-BFGS. The passes over the rows are ours, so they can be stopped.
//!
//! Each problem is solved on centred and scaled columns, with the penalty scaled to match. So the answer is that for the
//! columns as they were given, and is found as quickly whatever their units.

use std::cell::RefCell;

use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linalg::traits::cholesky::CholeskyDecomposable;
use smartcore::optimization::first_order::FirstOrderOptimizer;
use smartcore::optimization::first_order::lbfgs::LBFGS;
use smartcore::optimization::line_search::Backtracking;

use super::matrix::{Matrix, mean};
use super::{Resources, failed};
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::models::estimator::{Estimator, Function, Meaning, dot, softmax};
use crate::models::packed::Packed;
use crate::models::stages::{Algorithm, Stage};

/// Added to the diagonal, so that columns which depend on each other share their weight.
const JITTER: f64 = 1e-9;
/// About how many the optimiser keeps, with its history.
const COPIES_OF_A_POINT: usize = 32;

/// How the columns were changed for the solver.
struct Conditioning {
    means: Vec<f64>,
    factors: Vec<f64>,
    /// For each column, what the square of its weight costs.
    penalties: Vec<f64>,
}

impl Conditioning {
    /// `penalty` is for the square of a weight of a given column, beside the mean loss of a row.
    fn new(rows: &mut Matrix, penalty: f64) -> Self {
        let (means, variances) = rows.centre();
        let factor =
            |variance: &f64| Some(1.0 / (variance + penalty).sqrt()).filter(|it| it.is_finite()).unwrap_or(0.0);
        let factors: Vec<_> = variances.iter().map(factor).collect();
        rows.scale(&factors);
        Self { means, penalties: factors.iter().map(|factor| penalty * factor * factor).collect(), factors }
    }

    /// `solution` has, for each score, its weights and then its intercept.
    fn undo(&self, solution: &[f64], meaning: Meaning) -> Estimator {
        let (mut offsets, mut weights, width) = (Vec::new(), Vec::new(), self.means.len());
        for score in solution.chunks(width + 1) {
            weights.extend(score.iter().zip(&self.factors).map(|(weight, factor)| weight * factor));
            offsets.push(score[width] - dot(&weights[weights.len() - width..], &self.means));
        }
        Estimator { offsets: Packed(offsets), function: Function::Linear { weights: Packed(weights) }, meaning }
    }
}

fn add_multiple(sums: &mut [f64], factor: f64, row: &[f64]) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
}

pub(super) fn least_squares(
    stage: &Stage,
    mut rows: Matrix,
    labels: &[f64],
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (width, share, intercept) = (rows.width, 1.0 / rows.len() as f64, mean(labels.iter().copied()));
    let conditioning = Conditioning::new(&mut rows, stage.number("alpha").unwrap_or(0.0) * share);
    resources.take(width * width * size_of::<f64>())?;
    let (mut products, mut targets) = (vec![0.0; width * width], vec![0.0; width]);
    for (row, label) in rows.rows().zip(labels) {
        resources.budget.steps(1 + width * width / 256)?;
        add_multiple(&mut targets, (label - intercept) * share, row);
        for (column, sums) in products.chunks_mut(width).enumerate() {
            add_multiple(&mut sums[..=column], row[column] * share, row);
        }
    }
    for column in 0..width {
        products[column * width + column] += conditioning.penalties[column] + JITTER;
        (0..column).for_each(|other| products[other * width + column] = products[column * width + other]);
    }
    let matrix = |columns, values| DenseMatrix::new(width, columns, values, false).map_err(failed);
    let weights = matrix(width, products)?.cholesky_solve_mut(matrix(1, targets)?).map_err(failed)?;
    Ok(conditioning.undo(&Vec::from_iter(weights.iter().copied().chain([intercept])), Meaning::Number))
}

/// Gives a row's loss, and replaces its scores by the slopes of that loss. Of two classes, only the second has a score.
type Loss = fn(&mut [f64], usize) -> f64;

fn log_loss(scores: &mut [f64], class: usize) -> f64 {
    if let [only] = scores {
        let mut both = [0.0, *only];
        let loss = log_loss(&mut both, class);
        *only = both[1];
        return loss;
    }
    let (own, all) = (scores[class], softmax(scores));
    scores[class] -= 1.0;
    all - own
}

fn squared_hinge(scores: &mut [f64], class: usize) -> f64 {
    let first = usize::from(scores.len() == 1);
    let one_against_the_rest = |(other, score): (usize, &mut f64)| {
        let sign = if other == class { 1.0 } else { -1.0 };
        let shortfall = (1.0 - sign * *score).max(0.0);
        *score = -2.0 * sign * shortfall;
        shortfall * shortfall
    };
    (first..).zip(scores).map(one_against_the_rest).sum()
}

/// The mean loss with its penalty. The optimiser asks for its value and its gradient apart, so the last of both is kept.
struct Objective<'a> {
    rows: &'a Matrix,
    classes: &'a [u32],
    penalties: &'a [f64],
    loss: Loss,
    budget: &'a Budget,
    point: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
    flow: Flow,
}

impl Objective<'_> {
    /// Once the budget has ended, the objective is flat and lowest everywhere, so the optimiser stops.
    fn at(&mut self, point: &[f64]) -> &Self {
        if self.flow.is_ok() && self.point != point {
            self.point = point.into();
            self.flow = self.evaluate();
        }
        if self.flow.is_err() {
            (self.value, self.gradient) = (f64::MIN, vec![0.0; point.len()]);
        }
        self
    }

    fn evaluate(&mut self) -> Flow {
        let (width, share) = (self.rows.width, 1.0 / self.rows.len() as f64);
        let mut scores = vec![0.0; self.point.len() / (width + 1)];
        (self.value, self.gradient) = (0.0, vec![0.0; self.point.len()]);
        for (row, &class) in self.rows.rows().zip(self.classes) {
            self.budget.steps(1 + self.point.len() / 64)?;
            for (score, weights) in scores.iter_mut().zip(self.point.chunks(width + 1)) {
                *score = dot(weights, row) + weights[width];
            }
            self.value += (self.loss)(&mut scores, class as usize) * share;
            for (slope, gradient) in scores.iter().zip(self.gradient.chunks_mut(width + 1)) {
                add_multiple(gradient, slope * share, row);
                gradient[width] += slope * share;
            }
        }
        for (weights, gradient) in self.point.chunks(width + 1).zip(self.gradient.chunks_mut(width + 1)) {
            for ((weight, slope), penalty) in weights.iter().zip(gradient).zip(self.penalties) {
                self.value += penalty * weight * weight / 2.0;
                *slope += penalty * weight;
            }
        }
        Ok(())
    }
}

/// Logistic regression, or a linear support vector machine.
pub(super) fn classifier(
    stage: &Stage,
    mut rows: Matrix,
    (classes, count): (&[u32], usize),
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    let (loss, meaning): (Loss, _) = match stage.kind.algorithm {
        Algorithm::LinearSvm => (squared_hinge, Meaning::Margins),
        _ => (log_loss, Meaning::Logits),
    };
    let conditioning = Conditioning::new(&mut rows, 1.0 / (stage.number("c").unwrap_or(1.0) * classes.len() as f64));
    resources.take(COPIES_OF_A_POINT * count * (rows.width + 1) * size_of::<f64>())?;
    let (penalties, budget, point, gradient) = (&conditioning.penalties[..], resources.budget, Vec::new(), Vec::new());
    let objective = RefCell::new(Objective {
        rows: &rows,
        classes,
        penalties,
        loss,
        budget,
        point,
        value: 0.0,
        gradient,
        flow: Ok(()),
    });
    let optimiser = LBFGS { max_iter: stage.count("iterations"), g_atol: 1e-5, f_reltol: 1e-10, ..LBFGS::default() };
    let found = optimiser.optimize(
        &|point: &Vec<f64>| objective.borrow_mut().at(point).value,
        &|gradient: &mut Vec<f64>, point: &Vec<f64>| gradient.clone_from(&objective.borrow_mut().at(point).gradient),
        &vec![0.0; if count == 2 { 1 } else { count } * (rows.width + 1)],
        &Backtracking::default(),
    );
    objective.into_inner().flow?;
    let first_class = vec![0.0; count * (rows.width + 1) - found.x.len()];
    Ok(conditioning.undo(&[first_class, found.x].concat(), meaning))
}
