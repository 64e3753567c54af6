//! The shape of the tree of index pages. It follows from page numbers alone, so nothing is stored for it.

use std::ops::Range;

/// How many links an index page has at most.
const FAN_OUT: u64 = 16;

/// `FAN_OUT` to the power of `level` consecutive pages or parts, starting at a multiple of that. Level 0 is just one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub level: u32,
    pub number: u64,
}

impl Block {
    /// Saturates, as the numbers in a URL may be any.
    pub(crate) fn span(self) -> Range<u64> {
        let width = FAN_OUT.saturating_pow(self.level);
        self.number.saturating_mul(width)..self.number.saturating_add(1).saturating_mul(width)
    }

    /// The smallest block that holds `count` from 0 on.
    pub(crate) fn holding(count: u64) -> Self {
        Self { level: count.saturating_sub(1).checked_ilog(FAN_OUT).map_or(0, |level| level + 1), number: 0 }
    }

    fn around(place: u64, level: u32) -> Self {
        Self { level, number: place / FAN_OUT.saturating_pow(level) }
    }
}

/// The fewest blocks that hold these pages. The last page, which grows, is in no index. With `is_exact`, no block begins
/// before the pages do.
pub(crate) fn cover(pages: Range<u64>, is_exact: bool) -> impl Iterator<Item = Block> {
    let end = pages.end;
    let largest = move |page: u64| {
        let fits = |block: &Block| block.span().end < end && (!is_exact || block.span().start == page);
        let indexes = (1..).map(|level| Block::around(page, level)).take_while(fits);
        (page < end).then(|| indexes.last().unwrap_or(Block::around(page, 0)))
    };
    std::iter::successors(largest(pages.start), move |block| largest(block.span().end))
}

/// The blocks one level down that have any of `present`.
pub(crate) fn children(block: Block, present: Range<u64>) -> impl Iterator<Item = Block> {
    let first = Block::around(block.span().start, block.level - 1);
    let all = (0..FAN_OUT).map(move |offset| Block { number: first.number.saturating_add(offset), ..first });
    all.filter(move |child| child.span().start < present.end && child.span().end > present.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves(block: Block, pages: &Range<u64>) -> Vec<u64> {
        match block.level {
            0 => vec![block.number],
            _ => children(block, pages.clone()).flat_map(|child| leaves(child, pages)).collect(),
        }
    }

    #[test]
    fn the_tree_reaches_each_page_once_and_in_order() {
        for start in [0, 1, 15, 16, 17, 255, 256, 4090] {
            for pages in (0..300).map(|length| start..start + length) {
                for is_exact in [false, true] {
                    let present = if is_exact { 0..u64::MAX } else { pages.clone() };
                    let reached: Vec<_> =
                        cover(pages.clone(), is_exact).flat_map(|block| leaves(block, &present)).collect();
                    assert_eq!(reached, Vec::from_iter(pages.clone()));
                    assert!(cover(pages.clone(), is_exact).last().is_none_or(|newest| newest.level == 0));
                }
            }
        }
    }

    #[test]
    fn the_root_of_a_hundred_million_members_has_under_a_hundred_links() {
        let most = (999_000..1_050_000).map(|end| cover(12_345..end, false).count()).max();
        assert_eq!(most, Some(76));
    }
}
