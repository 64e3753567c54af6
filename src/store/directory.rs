//! Finds a node in a sorted column, by the leading bits of its number.
//!
//! Nodes are numbered densely, so this takes one lookup, as a hash table would. It keeps their order too, so probes that
//! come in order read memory in order, as a merge would.

use std::ops::Range;

#[derive(Default)]
pub(super) struct Directory {
    least: u32,
    shift: u32,
    /// Where each bucket starts, and where the last one ends.
    starts: Vec<u32>,
}

impl Directory {
    /// For the sorted `numbers` that start at this place of a column.
    pub(super) fn new(start: usize, numbers: impl Iterator<Item = u32> + Clone) -> Self {
        let (mut len, mut distinct, mut ends) = (0, 0, None);
        for number in numbers.clone() {
            distinct += usize::from(ends.is_none_or(|(_, last)| last != number));
            (len, ends) = (len + 1, Some((ends.map_or(number, |(first, _)| first), number)));
        }
        let Some((least, greatest)) = ends else { return Self::default() };
        let most_buckets = (distinct * 8).min(len * 2);
        let shift = (0..u32::BITS).find(|shift| ((greatest - least) >> shift) as usize <= most_buckets).unwrap_or(31);
        let mut starts = Vec::with_capacity(((greatest - least) >> shift) as usize + 2);
        for (number, place) in numbers.zip(start as u32..) {
            starts.resize(((number - least) >> shift) as usize + 1, place);
        }
        starts.push((start + len) as u32);
        Self { least, shift, starts }
    }

    /// The places in the column that have this node. `value` is how the column writes it.
    #[inline]
    pub(super) fn find<T: Ord + Copy>(&self, column: &[T], number: u32, value: T) -> Range<usize> {
        let bucket = number.checked_sub(self.least).map_or(usize::MAX - 2, |offset| (offset >> self.shift) as usize);
        let Some(&[start, end]) = self.starts.get(bucket..bucket + 2) else { return 0..0 };
        let places = start as usize..end as usize;
        if self.shift == 0 { places } else { narrow(column, places, [value; 2]) }
    }
}

/// Those of the places, whose values are sorted, that have one from `least` to `greatest`.
#[inline]
pub(super) fn narrow<T: Ord + Copy>(column: &[T], places: Range<usize>, [least, greatest]: [T; 2]) -> Range<usize> {
    match &column[places.clone()] {
        [] => places,
        sorted if sorted[0] >= least && sorted[sorted.len() - 1] <= greatest => places,
        sorted if sorted[0] > greatest || sorted[sorted.len() - 1] < least => 0..0,
        sorted => {
            let below = sorted.partition_point(|&value| value < least);
            let within = sorted[below..].partition_point(|&value| value <= greatest);
            places.start + below..places.start + below + within
        }
    }
}
