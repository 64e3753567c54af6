//! A view's result in the order of its ORDER BY, for a subscriber who is told where each row enters and leaves.
//!
//! Rows compare exactly as they do when the query is asked once, so both have the same order, also among ties.

use super::plan::Order;
use super::scalar::Zone;
use super::stages::Ranked;
use crate::budget::row_bytes;
use crate::rdf::Tuple;
use crate::work::{self, Size};

/// A chunk is split in two once it has more rows than this.
const LONGEST_CHUNK: usize = if cfg!(test) { 4 } else { 512 };

/// How the rows of a view are ordered. They have the selected columns, and then those that only ORDER BY reads.
#[derive(Clone)]
pub(crate) struct RowOrder {
    /// The slot of each is the index of a column.
    pub(super) keys: Vec<Order>,
    /// How many columns are selected.
    pub(crate) selected: usize,
}

/// A sorted bag. Invariant: no chunk is empty, and no row sorts after one of a later chunk.
pub(crate) struct SortedRows {
    order: RowOrder,
    zone: Zone,
    chunks: Vec<Vec<Ranked>>,
    bytes: usize,
}

/// A chunk, and the number of rows before it. Changes are made in ascending order, so it only moves forward.
#[derive(Default)]
struct Cursor {
    chunk: usize,
    before: usize,
}

impl Cursor {
    /// Moves to the first row that `precedes` does not hold for, or to the end. Returns the index within the chunk.
    fn seek(&mut self, chunks: &[Vec<Ranked>], precedes: impl Fn(&Ranked) -> bool) -> usize {
        let all_but_last = chunks.get(self.chunk..chunks.len().saturating_sub(1)).unwrap_or_default();
        let passed = all_but_last.partition_point(|chunk| chunk.last().is_some_and(&precedes));
        self.before += all_but_last[..passed].iter().map(Vec::len).sum::<usize>();
        self.chunk += passed;
        chunks.get(self.chunk).map_or(0, |chunk| chunk.partition_point(precedes))
    }
}

impl SortedRows {
    pub(crate) fn new(order: RowOrder, zone: Zone) -> Self {
        Self { order, zone, chunks: Vec::new(), bytes: 0 }
    }

    /// About what its rows cost to keep.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// About what a row costs to keep. Chunks may be half empty.
    pub(crate) fn bytes_of(&self, row: &Tuple) -> usize {
        row_bytes(row) + (1 + self.order.keys.len()) * size_of::<Ranked>()
    }

    /// Takes rows out. Returns their selected columns and the indexes that they had, in ascending order.
    pub(crate) fn remove(&mut self, rows: &[Tuple]) -> (Vec<Tuple>, Vec<usize>) {
        let (mut cursor, mut removed, mut indexes) = (Cursor::default(), Vec::new(), Vec::new());
        for row in self.ranked(rows) {
            let index = cursor.seek(&self.chunks, |other| *other < row);
            let Some(chunk) = self.chunks.get_mut(cursor.chunk).filter(|it| it.get(index) == Some(&row)) else {
                continue;
            };
            chunk.remove(index);
            if chunk.is_empty() {
                self.chunks.remove(cursor.chunk);
            } else if chunk.len() < chunk.capacity() / 4 {
                chunk.shrink_to_fit();
            }
            self.bytes -= self.bytes_of(&row.values);
            indexes.push(cursor.before + index + removed.len());
            removed.push(self.selected(&row.values));
        }
        (removed, indexes)
    }

    /// Puts rows in. Returns their selected columns and the indexes that they have afterwards, in ascending order.
    pub(crate) fn insert(&mut self, rows: &[Tuple]) -> (Vec<Tuple>, Vec<usize>) {
        let (mut cursor, mut added, mut indexes) = (Cursor::default(), Vec::new(), Vec::new());
        for row in self.ranked(rows) {
            if self.chunks.is_empty() {
                self.chunks.push(Vec::new());
            }
            let index = cursor.seek(&self.chunks, |other| *other <= row);
            self.bytes += self.bytes_of(&row.values);
            indexes.push(cursor.before + index);
            added.push(self.selected(&row.values));
            let chunk = &mut self.chunks[cursor.chunk];
            chunk.insert(index, row);
            if chunk.len() > LONGEST_CHUNK {
                let second_half = chunk.split_off(LONGEST_CHUNK / 2);
                chunk.shrink_to_fit();
                self.chunks.insert(cursor.chunk + 1, second_half);
            }
        }
        (added, indexes)
    }

    fn ranked(&self, rows: &[Tuple]) -> Vec<Ranked> {
        let mut ranked: Vec<_> = rows.iter().map(|row| Ranked::whole(&self.order.keys, row, self.zone)).collect();
        ranked.sort_unstable();
        ranked
    }

    fn selected(&self, row: &Tuple) -> Tuple {
        if row.len() == self.order.selected { row.clone() } else { row[..self.order.selected].into() }
    }
}

impl Drop for SortedRows {
    fn drop(&mut self) {
        work::free(Size::items(self.chunks.iter().map(Vec::len).sum()), std::mem::take(&mut self.chunks));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rdf::Term;

    #[test]
    fn the_indexes_keep_a_plain_list_sorted() {
        let row = |letter: char| Tuple::from([Some(Term::blank(&letter.to_string()))].as_slice());
        let order = RowOrder { keys: vec![Order { slot: 0, descending: true }], selected: 1 };
        let (mut sorted, mut random) = (SortedRows::new(order, Zone::default()), fastrand::Rng::with_seed(1));
        let (mut letters, mut list, mut most_chunks) = (Vec::new(), Vec::<Tuple>::new(), 0);
        for _ in 0..500 {
            random.shuffle(&mut letters);
            let kept = if random.u8(..10) == 0 { 0 } else { letters.len().saturating_sub(random.usize(..8)) };
            let (removed, indexes) = sorted.remove(&letters.drain(kept..).map(row).collect::<Vec<_>>());
            for (row, index) in removed.into_iter().zip(indexes).rev() {
                assert_eq!(list.remove(index), row);
            }
            letters.extend((0..random.usize(..12)).map(|_| random.lowercase()));
            let (added, indexes) = sorted.insert(&letters[kept..].iter().copied().map(row).collect::<Vec<_>>());
            assert!(indexes.is_sorted_by(|left, right| left < right));
            for (row, index) in added.into_iter().zip(indexes) {
                list.insert(index, row);
            }
            letters.sort_unstable();
            assert_eq!(list, letters.iter().rev().copied().map(row).collect::<Vec<_>>());
            assert_eq!(sorted.bytes(), list.iter().map(|row| sorted.bytes_of(row)).sum::<usize>());
            most_chunks = most_chunks.max(sorted.chunks.len());
        }
        assert!(most_chunks > 10);
    }
}
