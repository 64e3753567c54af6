//! Growing one tree, the best split first.
//!
//! smartcore's trees are not used: they cannot be stopped, and its classifier takes time and memory for all rows at each node.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;

use super::bins::{Column, MOST_BINS};
use super::histograms::{Histograms, WORTH_HISTOGRAMS};
use super::matrix::mean;
use super::split::{Search, Split};
use super::{Labels, invalid};
use crate::budget::Budget;
use crate::flow::Halt;
use crate::memory::Reservation;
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

impl<'a> Target<'a> {
    pub(super) fn of(labels: &'a Labels) -> Result<Self, Halt> {
        match labels {
            Labels::Numbers(numbers) => Ok(Self::Numbers(numbers)),
            Labels::Classes(classes, count) => Ok(Self::Classes(classes, *count)),
            Labels::None => Err(invalid("a tree needs a label".into())),
        }
    }

    /// How many sums the rows add to.
    fn span(self) -> usize {
        if let Self::Classes(_, count) = self { count } else { 1 }
    }

    fn is_constant(self, rows: &[u32]) -> bool {
        match self {
            Self::Classes(classes, _) => rows.iter().map(|&row| classes[row as usize]).all_equal(),
            Self::Numbers(numbers) => rows.iter().map(|&row| numbers[row as usize]).all_equal(),
        }
    }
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

    pub(super) fn most_leaves(&self) -> usize {
        self.leaves.min(2_usize.saturating_pow(self.depth.try_into().unwrap_or(u32::MAX)))
    }

    /// About the memory that growing one tree on this many rows takes.
    pub(super) fn bytes(&self, rows: usize) -> usize {
        const BYTES_A_ROW: usize = 32;
        rows * BYTES_A_ROW + 4 * self.most_leaves().min(rows) * (size_of::<Branch>() + size_of::<Node>())
    }
}

/// A node, with its part of the rows.
struct Branch {
    rows: Range<usize>,
    depth: usize,
    split: Option<Split>,
    /// Kept until it is split, if its children can use them.
    histograms: Option<Histograms>,
}

pub(super) struct Grower<'a> {
    columns: &'a [Column],
    shape: Shape,
    budget: &'a Budget,
    random: Rng,
    subtracts: bool,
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
        let (amounts, histogram, spare) = Default::default();
        Self { columns, shape, budget, random, subtracts: false, order, amounts, histogram, spare }
    }

    /// Has large nodes split by their [`Histograms`]. That suits numbers around 0, where every column is tried.
    pub(super) fn by_subtraction(self) -> Self {
        Self { subtracts: true, ..self }
    }

    /// A row may be in `rows` several times. `leaf` appends the values of a leaf with the given rows.
    pub(super) fn grow(
        &mut self,
        target: Target<'_>,
        mut rows: Vec<u32>,
        mut leaf: impl FnMut(&[u32], &mut Vec<f64>),
    ) -> Result<Tree, Halt> {
        let span = target.span();
        self.histogram.resize(MOST_BINS * (span + 1), 0.0);
        let (mut branches, mut nodes, mut queue) = (Vec::new(), Vec::new(), BinaryHeap::new());
        let is_large = self.subtracts && rows.len() >= WORTH_HISTOGRAMS;
        let mut new = vec![(0..rows.len(), 0, if is_large { self.histograms(target, &rows)? } else { None })];
        while !new.is_empty() {
            for (part, depth, histograms) in new.drain(..) {
                let members = &rows[part.clone()];
                let is_final = depth == self.shape.depth
                    || members.len() / 2 < self.shape.least_rows
                    || target.is_constant(members);
                let split = match &histograms {
                    _ if is_final => None,
                    Some(histograms) => histograms.best_split(members.len(), self.shape.least_rows),
                    None => self.best_split(target, members)?,
                };
                // The bits of numbers that are not negative are in their order.
                queue.extend(split.map(|split| (split.gain.to_bits(), Reverse(branches.len()))));
                let histograms = histograms.filter(|_| depth + 1 < self.shape.depth && part.len() >= WORTH_HISTOGRAMS);
                branches.push(Branch { rows: part, depth, split, histograms });
                nodes.push(None);
            }
            let count = branches.len();
            if let Some((_, Reverse(place))) = queue.pop().filter(|_| count.div_ceil(2) < self.shape.leaves)
                && let Branch { rows: part, depth, split: Some(split), histograms } = &mut branches[place]
            {
                let middle = part.start + self.partition(&mut rows[part.clone()], split);
                let threshold = self.columns[split.column].between(split.bins);
                nodes[place] = Some(Node::split(split.column, threshold, count));
                let sides = [part.start..middle, middle..part.end];
                let divided = self.divide(histograms.take(), target, sides.clone().map(|side| &rows[side]))?;
                new.extend(sides.into_iter().zip(divided).map(|(side, histograms)| (side, *depth + 1, histograms)));
            }
        }
        let (count, mut room) = (branches.len().div_ceil(2) * span, Reservation::default());
        if count * size_of::<f64>() > Pipeline::LARGEST {
            return Err(Pipeline::too_large().into());
        }
        room.cover(count * size_of::<f64>())?;
        let mut values = Vec::with_capacity(count);
        let complete = |(node, branch): (Option<Node>, Branch)| {
            node.unwrap_or_else(|| {
                leaf(&rows[branch.rows], &mut values);
                Node::leaf(values.len() - span)
            })
        };
        let nodes = Packed(nodes.into_iter().zip(branches).map(complete).collect());
        Ok(Tree { first: 0, span, nodes, values: Packed(values) })
    }

    fn histograms(&self, target: Target<'_>, rows: &[u32]) -> Result<Option<Histograms>, Halt> {
        let Target::Numbers(numbers) = target else { return Ok(None) };
        Histograms::of(self.columns, numbers, rows, self.budget).map(Some)
    }

    /// The histograms of the two sides of a node that has some.
    fn divide(
        &self,
        whole: Option<Histograms>,
        target: Target<'_>,
        sides: [&[u32]; 2],
    ) -> Result<[Option<Histograms>; 2], Halt> {
        let (mut divided, smaller) = ([None, None], usize::from(sides[1].len() < sides[0].len()));
        if let Some(whole) = whole {
            divided[smaller] = self.histograms(target, sides[smaller])?;
            divided[1 - smaller] = divided[smaller].as_ref().map(|part| whole.without(part));
        }
        Ok(divided)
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

    fn best_split(&mut self, target: Target<'_>, rows: &[u32]) -> Result<Option<Split>, Halt> {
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
        let mut totals = vec![0.0; target.span()];
        self.amounts.iter().for_each(|&(sum, amount)| totals[sum as usize] += amount);
        let (mut search, mut tried) = (Search::new(rows.len(), self.shape.least_rows, totals), 0);
        for place in 0..self.order.len() {
            if tried == self.shape.columns {
                break;
            }
            self.budget.steps(1 + rows.len() / 32)?;
            let chosen = self.random.usize(place..self.order.len());
            self.order.swap(place, chosen);
            tried += usize::from(self.try_column(self.order[place], rows, &mut search));
        }
        Ok(search.finish())
    }

    /// Visits only the bins that the rows are in. Returns whether those are several.
    fn try_column(&mut self, column: usize, rows: &[u32], search: &mut Search) -> bool {
        let (bins, histogram) = (&self.columns[column].bins, &mut self.histogram[..]);
        let (stride, mut used) = (histogram.len() / MOST_BINS, [0_u64; MOST_BINS / 64]);
        for (&row, &(sum, amount)) in rows.iter().zip(&self.amounts) {
            let bin = usize::from(bins[row as usize]);
            used[bin / 64] |= 1 << (bin % 64);
            histogram[bin * stride] += 1.0;
            histogram[bin * stride + 1 + sum as usize] += amount;
        }
        let varies = search.sweep(column, ones(&used).map(|bin| (bin, &histogram[bin * stride..][..stride])));
        ones(&used).for_each(|bin| histogram[bin * stride..][..stride].fill(0.0));
        varies
    }
}

/// The places of the bits that are set, in order.
fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(place, &word)| {
        let rests = std::iter::successors(Some(word), |bits| Some(bits & bits.wrapping_sub(1)));
        rests.take_while(|&bits| bits != 0).map(move |bits| place * 64 + bits.trailing_zeros() as usize)
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::budget::Work;

    #[test]
    fn subtraction_divides_the_rows_as_counting_each_node_does() {
        let (count, mut random) = (10 * WORTH_HISTOGRAMS, Rng::with_seed(1));
        let values = [(); 3].map(|()| Vec::from_iter((0..count).map(|_| random.f64())));
        let number = |row: usize| values[0][row] * values[1][row] - values[2][row] + random.f64();
        let (numbers, columns) = (Vec::from_iter((0..count).map(number)), values.each_ref().map(|it| Column::new(it)));
        let budget = Budget::new(Work::Query, Duration::MAX, usize::MAX);
        let shape = Shape { depth: 6, leaves: 40, least_rows: 50, columns: usize::MAX };
        let leaves = |mut grower: Grower<'_>| {
            let mut leaves = Vec::new();
            let leaf = |rows: &[u32], values: &mut Vec<f64>| (leaves.push(rows.to_vec()), values.push(0.0)).0;
            assert!(grower.grow(Target::Numbers(&numbers), (0..count as u32).collect(), leaf).is_ok());
            leaves
        };
        let grower = || Grower::new(&columns, shape, &budget, 1);
        let expected = leaves(grower());
        assert!(expected.len() == 40 && leaves(grower().by_subtraction()) == expected);
    }
}
