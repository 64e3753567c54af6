//! A fitted tree. Decision trees, forests, boosting and isolation forests are all sums of these.

use serde::{Deserialize, Serialize};

use super::packed::{Element, Packed};

/// Invariant: the root is the first node, and children come after their parent.
#[derive(Serialize, Deserialize)]
pub(super) struct Tree {
    /// The first of the scores that its leaves add to.
    pub first: usize,
    /// How many scores that are.
    pub span: usize,
    pub nodes: Packed<Node>,
    /// `span` values for each leaf.
    pub values: Packed<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// A row whose column is at most this goes to `next`, and another to the node after that.
    threshold: f64,
    /// [`Self::LEAF`] for a leaf.
    column: u32,
    /// For a leaf, the place of its values.
    next: u32,
}

impl Node {
    const LEAF: u32 = u32::MAX;

    pub(super) fn split(column: usize, threshold: f64, first_child: usize) -> Self {
        Self { threshold, column: column as u32, next: first_child as u32 }
    }

    pub(super) fn leaf(first_value: usize) -> Self {
        Self { threshold: 0.0, column: Self::LEAF, next: first_value as u32 }
    }
}

impl Element for Node {
    const BYTES: usize = 16;

    fn write(&self, out: &mut Vec<u8>) {
        self.threshold.write(out);
        out.extend([self.column, self.next].into_iter().flat_map(u32::to_le_bytes));
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let number = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
        Some(Self { threshold: f64::read(bytes)?, column: number(8)?, next: number(12)? })
    }
}

/// Adds to the scores the values of the row's leaf in each tree, in the order of the trees.
#[inline]
pub(super) fn add_leaves(trees: &[Tree], row: &[f64], scores: &mut [f64]) {
    // Each step waits for a load, so several trees are walked side by side. One that has reached its leaf stays there.
    const SIDE_BY_SIDE: usize = 8;
    for trees in trees.chunks(SIDE_BY_SIDE) {
        let (mut places, mut is_moving) = ([0; SIDE_BY_SIDE], true);
        while std::mem::take(&mut is_moving) {
            for (tree, place) in trees.iter().zip(&mut places) {
                let Node { threshold, column, next } = tree.nodes[*place];
                let child = next as usize + usize::from(row[(column as usize).min(row.len() - 1)] > threshold);
                *place = std::hint::select_unpredictable(column == Node::LEAF, *place, child);
                is_moving |= column != Node::LEAF;
            }
        }
        for (tree, place) in trees.iter().zip(places) {
            let values = &tree.values[tree.nodes[place].next as usize..][..tree.span];
            scores[tree.first..].iter_mut().zip(values).for_each(|(score, value)| *score += value);
        }
    }
}

impl Tree {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.nodes) + size_of_val(&*self.values)
    }
}
