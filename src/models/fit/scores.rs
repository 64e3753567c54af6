//! How well an estimator does on the held-out rows, and the trivial guess that it should beat.

use serde_json::{Value, json};

use super::Labels;
use super::clusters::{distortion, nearest};
use super::matrix::{Matrix, mean, moments};
use crate::budget::Budget;
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning, highest};
use crate::models::packed::Packed;
use crate::models::stages::Task;

/// For each of `count` classes, its share of the rows.
pub(super) fn shares(classes: impl ExactSizeIterator<Item = u32>, count: usize) -> Vec<f64> {
    let (rows, mut counts) = (classes.len() as f64, vec![0.0; count]);
    classes.for_each(|class| counts[class as usize] += 1.0);
    counts.iter_mut().for_each(|count| *count /= rows);
    counts
}

/// The commonest class, the mean, or one cluster. An anomaly score has no such guess.
pub(super) fn trivial_guess(task: Task, rows: &Matrix, labels: &Labels) -> Option<Estimator> {
    let (offsets, meaning) = match labels {
        Labels::Classes(classes, count) => (shares(classes.iter().copied(), *count), Meaning::Probabilities),
        Labels::Numbers(numbers) => (vec![mean(numbers.iter().copied())], Meaning::Number),
        Labels::None => return (task == Task::Clustering).then(|| nearest(rows.means(), rows.width)),
    };
    Some(Estimator { offsets: Packed(offsets), function: Function::Trees(Vec::new()), meaning })
}

/// `null` without rows. So is a score that the rows leave undefined.
pub(super) fn of(estimator: &Estimator, rows: &Matrix, labels: &Labels, budget: &Budget) -> Result<Value, Halt> {
    let each = |answer: &dyn Fn(&[f64]) -> f64| -> Result<Vec<f64>, Halt> {
        rows.rows().map(|row| budget.steps(estimator.steps()).map(|()| answer(row))).collect()
    };
    Ok(match labels {
        _ if rows.values.is_empty() => Value::Null,
        Labels::Classes(classes, count) => {
            let (mut predicted, mut ranks) = (Vec::new(), Vec::new());
            for row in rows.rows() {
                budget.steps(estimator.steps())?;
                let scores = estimator.scores(row);
                predicted.push(highest(&scores));
                ranks.push(scores[1] - scores[0]);
            }
            let mut scores = classification(&predicted, classes, *count);
            if *count == 2 {
                scores["auc"] = area_under_curve(ranks, classes).into();
            }
            scores
        }
        Labels::Numbers(numbers) => {
            let errors = each(&|row| estimator.number(row))?.into_iter().zip(numbers).map(|(answer, it)| answer - it);
            let (squared, (_, variance)) = (mean(errors.clone().map(|it| it * it)), moments(numbers.iter().copied()));
            json!({ "r2": 1.0 - squared / variance, "rmse": squared.sqrt(), "mae": mean(errors.map(f64::abs)) })
        }
        Labels::None if estimator.meaning == Meaning::Cluster => {
            json!({ "meanSquaredDistance": mean(each(&|row| distortion(estimator, row))?.into_iter()) })
        }
        Labels::None => {
            let mut scores = each(&|row| estimator.number(row))?;
            scores.sort_unstable_by(f64::total_cmp);
            let at = |share: f64| scores[((scores.len() - 1) as f64 * share).round() as usize];
            json!({ "median": at(0.5), "p99": at(0.99), "max": at(1.0) })
        }
    })
}

/// Precision, recall and F1 are means over the classes that occur or are predicted. The labels that no training row had
/// count as one more class.
fn classification(predicted: &[usize], actual: &[u32], count: usize) -> Value {
    // For each class: how often it is rightly predicted, is predicted, and occurs.
    let mut tallies = vec![[0.0; 3]; count + 1];
    for (&predicted, &actual) in predicted.iter().zip(actual) {
        tallies[predicted][0] += f64::from(predicted == actual as usize);
        tallies[predicted][1] += 1.0;
        tallies[actual as usize][2] += 1.0;
    }
    tallies.retain(|[_, predicted, actual]| predicted + actual > 0.0);
    let average = |score: fn([f64; 3]) -> f64| mean(tallies.iter().copied().map(score));
    json!({
        "accuracy": tallies.iter().map(|[right, ..]| right).sum::<f64>() / actual.len() as f64,
        "precision": average(|[right, predicted, _]| right / predicted.max(1.0)),
        "recall": average(|[right, _, actual]| right / actual.max(1.0)),
        "f1": average(|[right, predicted, actual]| 2.0 * right / (predicted + actual)),
    })
}

/// The chance that a row of the second class ranks above another row. A tie counts half.
fn area_under_curve(ranks: Vec<f64>, classes: &[u32]) -> f64 {
    let mut rows: Vec<_> = ranks.into_iter().zip(classes.iter().map(|&class| class == 1)).collect();
    rows.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
    let (mut area, mut negatives) = (0.0, 0.0);
    for tied in rows.chunk_by(|one, other| one.0 == other.0) {
        let positive = tied.iter().filter(|(_, is_positive)| *is_positive).count() as f64;
        let negative = tied.len() as f64 - positive;
        area += positive * (negatives + negative / 2.0);
        negatives += negative;
    }
    area / (negatives * (rows.len() as f64 - negatives))
}
