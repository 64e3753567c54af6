//! For each bin of each column, a node's rows and the sum of their numbers.
//!
//! Those of two children add up to their parent's, so only the rows of the smaller child are ever read.

use super::bins::{Column, MOST_BINS};
use super::split::{Search, Split};
use crate::budget::Budget;
use crate::flow::Halt;
use crate::work::{self, Size};

/// In a node with fewer rows, clearing and sweeping every bin would take longer than reading the rows.
pub(super) const WORTH_HISTOGRAMS: usize = 4 * MOST_BINS;
/// Adding this many cells to their bins takes about one step.
const CELLS_A_STEP: usize = 64;

type Histogram = [[f64; 2]; MOST_BINS];

pub(super) struct Histograms(Vec<Histogram>);

impl Histograms {
    /// The most that are in use at once while a tree with so many leaves grows.
    pub(super) fn bytes(rows: usize, width: usize, leaves: usize) -> usize {
        let nodes = if rows < WORTH_HISTOGRAMS { 0 } else { leaves.min(rows / WORTH_HISTOGRAMS) + 1 };
        nodes * width * size_of::<Histogram>()
    }

    /// One thread adds up each column, so the sums are the same on any number of cores.
    pub(super) fn of(columns: &[Column], numbers: &[f64], rows: &[u32], budget: &Budget) -> Result<Self, Halt> {
        let steps = columns.len() * (rows.len() + MOST_BINS) / CELLS_A_STEP;
        budget.steps(steps)?;
        let mut histograms = vec![[[0.0; 2]; MOST_BINS]; columns.len()];
        work::map_in_parallel(Size::steps(steps), columns.iter().zip(&mut histograms).collect(), |(column, bins)| {
            let places = &column.bins[..numbers.len()];
            for &row in rows {
                let bin = &mut bins[usize::from(places[row as usize]) % MOST_BINS];
                *bin = [bin[0] + 1.0, bin[1] + numbers[row as usize]];
            }
        });
        Ok(Self(histograms))
    }

    pub(super) fn without(mut self, part: &Self) -> Self {
        let sums = self.0.as_flattened_mut().as_flattened_mut().iter_mut();
        sums.zip(part.0.as_flattened().as_flattened()).for_each(|(sum, part)| *sum -= part);
        self
    }

    pub(super) fn best_split(&self, rows: usize, least_rows: usize) -> Option<Split> {
        let total = self.0.first()?.iter().map(|[_, sum]| sum).sum();
        let mut search = Search::new(rows, least_rows, vec![total]);
        for (column, bins) in self.0.iter().enumerate() {
            search.sweep(column, bins.iter().map(|counts| &counts[..]).enumerate().filter(|(_, it)| it[0] > 0.0));
        }
        search.finish()
    }
}
