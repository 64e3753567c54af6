//! Evaluating an input in parts. Each row of it comes from one edge of a scan, so parts of that scan divide its rows.

use super::plan::NodeId;
use crate::rdf::Id;

/// The edges that one scan is limited to.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) scan: NodeId,
    /// The least and the greatest.
    pub(super) objects: [Id; 2],
    pub(super) subjects: Share,
}

/// The ids that have certain bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Share {
    mask: Id,
    bits: Id,
}

impl Share {
    pub(super) const ALL: Self = Self { mask: 0, bits: 0 };

    /// One of `shares`, a power of two, for about this many subjects. Neighbours stay together, for the processor's cache.
    pub(super) fn new(number: usize, shares: usize, subjects: usize) -> Self {
        let shift = (subjects / shares / 4).clamp(2, 1 << 16).ilog2();
        Self { mask: (shares as Id - 1) << shift, bits: (number as Id) << shift }
    }

    #[inline]
    pub(super) fn has(self, id: Id) -> bool {
        id & self.mask == self.bits
    }

    /// About how many of so many subjects it has.
    pub(super) fn of(self, subjects: usize) -> usize {
        subjects.div_ceil(1 << self.mask.count_ones())
    }
}
