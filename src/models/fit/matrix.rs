//! Rows of numbers, as an estimator learns from them.

use std::slice::ChunksExact;

/// Row after row. It has at least one column.
pub(super) struct Matrix {
    pub values: Vec<f64>,
    pub width: usize,
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The mean and the variance. Values that are all equal have exactly that mean, and no variance.
pub(super) fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let first = values.clone().next().unwrap_or(0.0);
    let centre = first + mean(values.clone().map(|value| value - first));
    (centre, mean(values.map(|value| (value - centre) * (value - centre))))
}

impl Matrix {
    pub(super) fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub(super) fn row(&self, place: usize) -> &[f64] {
        &self.values[place * self.width..][..self.width]
    }

    pub(super) fn rows(&self) -> ChunksExact<'_, f64> {
        self.values.chunks_exact(self.width)
    }

    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.rows().map(move |row| row[column])
    }

    pub(super) fn means(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.width];
        let Some(first) = self.rows().next() else { return sums };
        for row in self.rows() {
            sums.iter_mut().zip(row.iter().zip(first)).for_each(|(sum, (value, first))| *sum += value - first);
        }
        sums.iter().zip(first).map(|(sum, first)| first + sum / self.len() as f64).collect()
    }

    /// Gives each column a mean of 0. Returns the means and the variances that the columns had.
    pub(super) fn centre(&mut self) -> (Vec<f64>, Vec<f64>) {
        let (means, mut variances, share) = (self.means(), vec![0.0; self.width], 1.0 / self.len() as f64);
        for row in self.values.chunks_exact_mut(self.width) {
            for ((value, mean), variance) in row.iter_mut().zip(&means).zip(&mut variances) {
                *value -= mean;
                *variance += *value * *value * share;
            }
        }
        (means, variances)
    }

    pub(super) fn scale(&mut self, factors: &[f64]) {
        for row in self.values.chunks_exact_mut(self.width) {
            row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
    }
}
