//! A fitted estimator: a function from a row of numbers to scores, and what those scores mean.
//!
//! The arithmetic has a fixed order, and `exp` comes from `libm`, so every machine computes the same bits.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::packed::Packed;
use super::tree::{Tree, add_leaves};

pub(super) type Scores = SmallVec<[f64; 16]>;

#[derive(Serialize, Deserialize)]
pub(super) struct Estimator {
    /// What each score begins with.
    pub offsets: Packed<f64>,
    pub function: Function,
    pub meaning: Meaning,
}

/// What is added to the offsets. A list has a row's worth of numbers for each score.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Function {
    /// The product of the row and the weights.
    Linear {
        weights: Packed<f64>,
    },
    /// The weighted sum of the squared differences from a centre.
    Distance {
        centres: Packed<f64>,
        weights: Packed<f64>,
    },
    Trees(Vec<Tree>),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Meaning {
    /// The one score is the answer.
    Number,
    /// Two to the power of the one score is the answer.
    Anomaly,
    /// The answer is the place of the highest score.
    Cluster,
    /// The answer is the class with the highest score, here and in the variants below.
    Margins,
    Probabilities,
    /// Logarithms of probabilities, but for a constant.
    Logits,
}

pub(super) fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// The place of the first of the highest.
pub(super) fn highest(scores: &[f64]) -> usize {
    (1..scores.len()).fold(0, |best, place| if scores[place] > scores[best] { place } else { best })
}

/// Turns logits into probabilities. Returns the logarithm of the sum of their exponentials.
pub(super) fn softmax(scores: &mut [f64]) -> f64 {
    let most = scores[highest(scores)];
    scores.iter_mut().for_each(|score| *score = if *score == most { 1.0 } else { libm::exp(*score - most) });
    let sum: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= sum);
    most + libm::log(sum)
}

impl Estimator {
    #[inline]
    pub(super) fn scores(&self, row: &[f64]) -> Scores {
        let mut scores = Scores::from_slice(&self.offsets);
        match &self.function {
            Function::Linear { weights } => {
                scores
                    .iter_mut()
                    .zip(weights.chunks(row.len()))
                    .for_each(|(score, weights)| *score += dot(weights, row));
            }
            Function::Distance { centres, weights } => {
                let each = centres.chunks(row.len()).zip(weights.chunks(row.len()));
                for (score, (centre, weights)) in scores.iter_mut().zip(each) {
                    let squares = row.iter().zip(centre).map(|(value, centre)| (value - centre) * (value - centre));
                    *score += squares.zip(weights).map(|(square, weight)| square * weight).sum::<f64>();
                }
            }
            Function::Trees(trees) => add_leaves(trees, row, &mut scores),
        }
        scores
    }

    /// The answer, where that is one number.
    pub(super) fn number(&self, row: &[f64]) -> f64 {
        let score = self.scores(row)[0];
        if self.meaning == Meaning::Anomaly { libm::exp2(score) } else { score }
    }

    pub(super) fn has_probabilities(&self) -> bool {
        matches!(self.meaning, Meaning::Probabilities | Meaning::Logits)
    }

    /// One for each class. Without probabilities they are the scores, which at least rank rows.
    pub(super) fn probabilities(&self, row: &[f64]) -> Scores {
        let mut scores = self.scores(row);
        if self.meaning == Meaning::Logits {
            softmax(&mut scores);
        }
        scores
    }

    pub(super) fn trees(&self) -> &[Tree] {
        if let Function::Trees(trees) = &self.function { trees } else { &[] }
    }

    /// About what one answer costs, in the steps of a budget.
    pub(super) fn steps(&self) -> usize {
        1 + match &self.function {
            Function::Linear { weights } | Function::Distance { weights, .. } => weights.len() / 64,
            Function::Trees(trees) => trees.len() / 2,
        }
    }
}
