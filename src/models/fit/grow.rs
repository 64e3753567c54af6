//! Growing one tree, the best split first.
//!
//! Each row adds an amount to one of some sums: 1 to that of its class, or its number to the only one. The split that most
//! raises the sum of `sum² / rows` over both sides has the least Gini impurity in the first case, and the least squared
//! error in the second.
//!
//! smartcore's trees are not used: they cannot be stopped, and its classifier takes time and memory for all rows at each node.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;

use super::bins::{Column, MOST_BINS};
use super::matrix::mean;
use crate::budget::Budget;
use crate::flow::Halt;
use crate::models::Pipeline;
use crate::models::packed::Packed;
use crate::models::stages::Stage;
use crate::models::tree::{Node, Tree};

/// What a tree learns, for each row of the table.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    /// With the number of classes.
    Classes(&'a [u32], usize),
    Numbers(&'a [f64]),
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    depth: usize,
    leaves: usize,
    least_rows: usize,
    /// How many columns that vary are tried for each split.
    pub columns: usize,
}

impl Shape {
    pub(super) fn of(stage: &Stage) -> Self {
        let [depth, leaves, least_rows, columns] =
            ["maxDepth", "maxLeaves", "minLeaf", "maxFeatures"].map(|it| stage.count(it));
        Self { depth, leaves, least_rows, columns }
    }

    /// About the memory that growing one tree on this many rows takes.
    pub(super) fn bytes(&self, rows: usize) -> usize {
        const BYTES_A_ROW: usize = 32;
        rows * BYTES_A_ROW + 4 * self.leaves.min(rows) * (size_of::<Branch>() + size_of::<Node>())
    }
}

#[derive(Clone, Copy)]
struct Split {
    gain: f64,
    column: usize,
    /// The last bin on its left, and the first on its right.
    bins: [usize; 2],
}

/// A node, with its part of the rows.
struct Branch {
    rows: Range<usize>,
    depth: usize,
    split: Option<Split>,
}

pub(super) struct Grower<'a> {
    columns: &'a [Column],
    shape: Shape,
    budget: &'a Budget,
    random: Rng,
    order: Vec<usize>,
    /// For each row of a node, which sum it adds to, and how much.
    amounts: Vec<(u32, f64)>,
    /// For each bin, its rows and then its sums. It is all zeros between two searches.
    histogram: Vec<f64>,
    spare: Vec<u32>,
}

impl<'a> Grower<'a> {
    pub(super) fn new(columns: &'a [Column], shape: Shape, budget: &'a Budget, seed: u64) -> Self {
        let (random, order) = (Rng::with_seed(seed), (0..columns.len()).collect());
        Self { columns, shape, budget, random, order, amounts: Vec::new(), histogram: Vec::new(), spare: Vec::new() }
    }

    /// A row may be in `rows` several times. `leaf` appends the values of a leaf with the given rows.
    pub(super) fn grow(
        &mut self,
        target: Target<'_>,
        mut rows: Vec<u32>,
        mut leaf: impl FnMut(&[u32], &mut Vec<f64>),
    ) -> Result<Tree, Halt> {
        let span = if let Target::Classes(_, count) = target { count } else { 1 };
        self.histogram.resize(MOST_BINS * (span + 1), 0.0);
        let (mut branches, mut nodes, mut queue) = (Vec::new(), Vec::new(), BinaryHeap::new());
        let mut new = vec![(0..rows.len(), 0)];
        while !new.is_empty() {
            for (part, depth) in new.drain(..) {
                let split =
                    if depth < self.shape.depth { self.best_split(target, span, &rows[part.clone()])? } else { None };
                // The bits of numbers that are not negative are in their order.
                queue.extend(split.map(|split| (split.gain.to_bits(), Reverse(branches.len()))));
                branches.push(Branch { rows: part, depth, split });
                nodes.push(None);
            }
            if let Some((_, Reverse(place))) = queue.pop().filter(|_| branches.len().div_ceil(2) < self.shape.leaves)
                && let Branch { rows: part, depth, split: Some(split) } = &branches[place]
            {
                let middle = part.start + self.partition(&mut rows[part.clone()], split);
                let threshold = self.columns[split.column].between(split.bins);
                nodes[place] = Some(Node::split(split.column, threshold, branches.len()));
                new.extend([(part.start..middle, depth + 1), (middle..part.end, depth + 1)]);
            }
        }
        if branches.len() / 2 * span * size_of::<f64>() > Pipeline::LARGEST {
            return Err(Pipeline::too_large().into());
        }
        let mut values = Vec::new();
        let complete = |(node, branch): (Option<Node>, Branch)| {
            node.unwrap_or_else(|| {
                leaf(&rows[branch.rows], &mut values);
                Node::leaf(values.len() - span)
            })
        };
        let nodes = Packed(nodes.into_iter().zip(branches).map(complete).collect());
        Ok(Tree { first: 0, span, nodes, values: Packed(values) })
    }

    /// Both sides keep their order, so that they go on reading the columns forwards. Returns the size of the left one.
    fn partition(&mut self, rows: &mut [u32], split: &Split) -> usize {
        let (bins, mut left, mut right) = (&self.columns[split.column].bins, 0, 0);
        self.spare.resize(self.spare.len().max(rows.len()), 0);
        for place in 0..rows.len() {
            // The side of a row cannot be foreseen, so it is written to both and counted on one.
            let row = rows[place];
            let is_left = usize::from(usize::from(bins[row as usize]) <= split.bins[0]);
            (rows[left], self.spare[right]) = (row, row);
            (left, right) = (left + is_left, right + 1 - is_left);
        }
        rows[left..].copy_from_slice(&self.spare[..right]);
        left
    }

    fn best_split(&mut self, target: Target<'_>, span: usize, rows: &[u32]) -> Result<Option<Split>, Halt> {
        self.amounts.clear();
        match target {
            Target::Classes(classes, _) => self.amounts.extend(rows.iter().map(|&row| (classes[row as usize], 1.0))),
            Target::Numbers(numbers) => {
                self.amounts.extend(rows.iter().map(|&row| (0, numbers[row as usize])));
                // Around their mean, the sums of large numbers do not drown the differences between splits.
                let centre = mean(self.amounts.iter().map(|(_, amount)| *amount));
                self.amounts.iter_mut().for_each(|(_, amount)| *amount -= centre);
            }
        }
        if rows.len() / 2 < self.shape.least_rows || self.amounts.iter().all(|it| *it == self.amounts[0]) {
            return Ok(None);
        }
        let mut totals = vec![0.0; span];
        self.amounts.iter().for_each(|&(sum, amount)| totals[sum as usize] += amount);
        let (mut best, mut tried, mut left) = (None, 0, vec![0.0; span]);
        for place in 0..self.order.len() {
            if tried == self.shape.columns {
                break;
            }
            self.budget.steps(1 + rows.len() / 32)?;
            let chosen = self.random.usize(place..self.order.len());
            self.order.swap(place, chosen);
            tried += usize::from(self.search(self.order[place], rows, (&totals, &mut left), &mut best));
        }
        let before = totals.iter().map(|total| total * total).sum::<f64>() / rows.len() as f64;
        Ok(best.map(|split| Split { gain: if split.gain > before { split.gain - before } else { 0.0 }, ..split }))
    }

    /// Puts the column's best split in `best`, if it is better. Returns whether the rows differ in that column.
    fn search(
        &mut self,
        column: usize,
        rows: &[u32],
        (totals, left): (&[f64], &mut [f64]),
        best: &mut Option<Split>,
    ) -> bool {
        let (bins, stride, mut used) = (&self.columns[column].bins, totals.len() + 1, [0_u64; MOST_BINS / 64]);
        for (&row, &(sum, amount)) in rows.iter().zip(&self.amounts) {
            let bin = usize::from(bins[row as usize]);
            used[bin / 64] |= 1 << (bin % 64);
            self.histogram[bin * stride] += 1.0;
            self.histogram[bin * stride + 1 + sum as usize] += amount;
        }
        left.fill(0.0);
        let (all, least) = (rows.len() as f64, self.shape.least_rows as f64);
        let (mut on_left, mut last, mut varies) = (0.0, None, false);
        for (word, mut bits) in used.into_iter().enumerate() {
            while bits != 0 {
                let bin = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                varies = last.is_some();
                if let Some(last) = last.replace(bin).filter(|_| on_left >= least && all - on_left >= least) {
                    let squares =
                        left.iter().zip(totals).map(|(left, total)| [left * left, (total - left) * (total - left)]);
                    let squares = squares.fold([0.0; 2], |sums, squares| [sums[0] + squares[0], sums[1] + squares[1]]);
                    let gain = squares[0] / on_left + squares[1] / (all - on_left);
                    if best.is_none_or(|best| gain > best.gain) {
                        *best = Some(Split { gain, column, bins: [last, bin] });
                    }
                }
                let counts = &mut self.histogram[bin * stride..][..stride];
                on_left += std::mem::take(&mut counts[0]);
                left.iter_mut().zip(&mut counts[1..]).for_each(|(left, sum)| *left += std::mem::take(sum));
            }
        }
        varies
    }
}
