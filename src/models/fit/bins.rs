//! Columns as ranks, so that a tree finds its splits by counting and never sorts.

use itertools::Itertools;

use super::Resources;
use super::matrix::Matrix;
use crate::flow::Halt;

/// A column with no more distinct values than this loses no split. Another is cut at its quantiles.
pub(super) const MOST_BINS: usize = 1024;
/// The quantiles come from about this many rows.
const SAMPLE: usize = 65_536;

pub(super) struct Column {
    /// For each row, its bin.
    pub bins: Vec<u16>,
    /// For each bin, the least and the greatest value in it.
    ranges: Vec<[f64; 2]>,
}

impl Column {
    pub(super) fn all(rows: &Matrix, resources: &mut Resources<'_>) -> Result<Vec<Self>, Halt> {
        resources.take(rows.width * (rows.len() * size_of::<u16>() + MOST_BINS * size_of::<[f64; 2]>()))?;
        let column =
            |place| resources.budget.steps(rows.len()).map(|()| Self::new(&Vec::from_iter(rows.column(place))));
        (0..rows.width).map(column).collect()
    }

    pub(super) fn new(values: &[f64]) -> Self {
        let sample = values.iter().copied().step_by(values.len().div_ceil(SAMPLE));
        let sample: Vec<_> = sample.sorted_unstable_by(f64::total_cmp).collect();
        // Each bin ends with its edge, and one more takes what lies beyond the sample.
        let mut edges: Vec<_> = sample.iter().copied().dedup().collect();
        if edges.len() >= MOST_BINS {
            edges = (1..MOST_BINS).map(|bin| sample[bin * sample.len() / MOST_BINS]).dedup().collect();
        }
        let mut ranges = vec![[f64::INFINITY, f64::NEG_INFINITY]; edges.len() + 1];
        let bin = |&value: &f64| {
            let bin = edges.partition_point(|&edge| edge < value);
            ranges[bin] = [ranges[bin][0].min(value), ranges[bin][1].max(value)];
            bin as u16
        };
        Self { bins: values.iter().map(bin).collect(), ranges }
    }

    /// A threshold halfway between two bins that have values, with all of the first at or below it and none of the second.
    pub(super) fn between(&self, [lower, upper]: [usize; 2]) -> f64 {
        let (below, above) = (self.ranges[lower][1], self.ranges[upper][0]);
        Some(below.midpoint(above)).filter(|middle| *middle < above).unwrap_or(below)
    }
}
