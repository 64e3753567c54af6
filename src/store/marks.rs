//! A bit for each place of a column, with counts that make a range quick to count.

use std::ops::Range;

/// Places that share a count.
const BLOCK: usize = 1 << 13;

#[derive(Clone)]
pub(super) struct Marks {
    pub(super) bits: Vec<u64>,
    blocks: Vec<u16>,
}

impl Marks {
    pub(super) fn none_of(places: usize) -> Self {
        Self { bits: vec![0; places.div_ceil(64)], blocks: vec![0; places.div_ceil(BLOCK)] }
    }

    /// The place must not be marked yet.
    pub(super) fn mark(&mut self, place: usize) {
        self.bits[place / 64] |= 1 << (place % 64);
        self.blocks[place / BLOCK] += 1;
    }

    pub(super) fn count(&self, Range { start, end }: Range<usize>) -> usize {
        if end - start <= BLOCK {
            return self.count_bits(start, end);
        }
        let blocks: usize = self.blocks[start / BLOCK..end / BLOCK].iter().copied().map(usize::from).sum();
        blocks + self.count_bits(end - end % BLOCK, end) - self.count_bits(start - start % BLOCK, start)
    }

    fn count_bits(&self, start: usize, end: usize) -> usize {
        let before =
            |at: usize| self.bits.get(at / 64).map_or(0, |word| (word & !(u64::MAX << (at % 64))).count_ones());
        let words: u32 = self.bits[start / 64..end / 64].iter().map(|word| word.count_ones()).sum();
        (words + before(end) - before(start)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_that_of_the_marked_places() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut marks, marked) = (Marks::none_of(4 * BLOCK), Vec::from_iter((0..4 * BLOCK).map(|_| random.bool())));
        (0..marked.len()).filter(|&place| marked[place]).for_each(|place| marks.mark(place));
        for start in [0, 1, 64, BLOCK - 1, BLOCK, random.usize(..BLOCK)] {
            for end in [start, start + 70, 2 * BLOCK, 3 * BLOCK + 1, 4 * BLOCK] {
                assert_eq!(marks.count(start..end), marked[start..end].iter().filter(|&&it| it).count());
            }
        }
    }
}
