//! A bag of rows that can be probed on any columns, as it is and as it was before the current commit.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::context::Side;
use super::row::{Emit, IndexMap, Row, bind, spread};
use super::slots::{Slot, Slots};
use crate::budget::Budget;
use crate::flow::{Flow, Halt, count_up_to};
use crate::rdf::{Term, Tuple};

/// A probe on a column that may be unbound also looks for the unbound rows, which doubles its lookups.
const MOST_UNCERTAIN: usize = 2;
/// Up to this size, a scan beats an index.
const SMALL: usize = 4;

/// The hash of a row's values in some columns, with the row's place.
type Index = BTreeSet<(u64, usize)>;
type Columns = SmallVec<[usize; 4]>;

#[derive(Debug, Clone, Copy, Default)]
struct Count {
    old: i64,
    new: i64,
}

/// Invariant: outside a commit, every row has equal and positive counts.
pub(super) struct Table {
    /// The slot that each column stands for.
    slots: Vec<Slot>,
    certain: Slots,
    /// Whether a row shows once, whatever its count.
    distinct: bool,
    rows: IndexMap<Tuple, Count>,
    /// Built when first probed. A probe holds its index, so that a probe nested in it can add another.
    indexes: Mutex<Vec<(Columns, Arc<Index>)>>,
    /// The places of the rows that the current commit has touched.
    touched: Vec<usize>,
}

impl Table {
    pub(super) fn new(slots: Vec<Slot>, certain: Slots, distinct: bool) -> Self {
        Self { slots, certain, distinct, rows: IndexMap::default(), indexes: Mutex::default(), touched: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// The value of one column in each row that binds it.
    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = &Term> {
        self.rows.keys().filter_map(move |tuple| tuple[column].as_ref())
    }

    pub(super) fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// Changes a row's count on the new side. Returns by how much that changes the number of distinct rows.
    pub(super) fn add(&mut self, tuple: Tuple, weight: i64) -> i64 {
        let entry = self.rows.entry(tuple);
        let (place, vacant) = (entry.index(), matches!(entry, indexmap::map::Entry::Vacant(_)));
        let count = entry.or_default();
        if count.old == count.new {
            self.touched.push(place);
        }
        let was_present = count.new > 0;
        count.new += weight;
        let growth = i64::from(count.new > 0) - i64::from(was_present);
        if vacant {
            self.reindex(place, |index, hash| index.insert((hash, place)));
        }
        growth
    }

    /// Ends the additions of a commit, so that [`Self::changes`] lists each row once.
    pub(super) fn seal(&mut self) {
        self.touched.sort_unstable();
        self.touched.dedup();
    }

    /// How the current commit changes what the table shows.
    pub(super) fn changes(&self) -> impl Iterator<Item = (&Tuple, i64)> {
        let rows = self.touched.iter().filter_map(|&place| self.rows.get_index(place));
        rows.map(|(tuple, &count)| (tuple, self.shown(count, Side::New) - self.shown(count, Side::Old)))
            .filter(|&(_, weight)| weight != 0)
    }

    /// Ends a commit: the new side becomes the old one.
    pub(super) fn settle(&mut self) {
        self.seal();
        // From the back, so that a removal only ever moves a row that is settled.
        while let Some(place) = self.touched.pop() {
            let count = &mut self.rows[place];
            count.old = count.new;
            if count.new <= 0 {
                let last = self.rows.len() - 1;
                self.reindex(place, |index, hash| index.remove(&(hash, place)));
                self.reindex(last, |index, hash| index.remove(&(hash, last)) && index.insert((hash, place)));
                self.rows.swap_remove_index(place);
            }
        }
        self.touched.shrink_to(64);
    }

    /// Takes out the rows that are compatible with `row`, with their counts.
    pub(super) fn extract(&mut self, row: &Row) -> Vec<(Tuple, i64)> {
        self.settle();
        let mut found = Vec::new();
        let wanted = self.wanted(row);
        let _cannot_fail = self.candidates(&wanted, &mut |tuple, count| {
            if super::row::compatible(tuple, &wanted) {
                found.push((tuple.clone(), count.new));
            }
            Ok(())
        });
        for (tuple, count) in &found {
            self.add(tuple.clone(), -count);
        }
        self.settle();
        found
    }

    /// Emits `row` merged with each compatible row of the table.
    pub(super) fn fetch(&self, side: Side, budget: &Budget, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.candidates(&self.wanted(row), &mut |tuple, count| {
            budget.step()?;
            bind(row, spread(&self.slots, tuple), |row| {
                (0..self.shown(count, side)).try_for_each(|_| budget.step().and_then(|()| emit(row)))
            })
        })
    }

    pub(super) fn estimate(&self, row: &Row, cap: usize) -> Result<usize, Halt> {
        let wanted = self.wanted(row);
        if wanted.iter().all(Option::is_none) {
            return Ok(self.len());
        }
        count_up_to(cap, |count| self.candidates(&wanted, &mut |_, _| count()))
    }

    fn shown(&self, count: Count, side: Side) -> i64 {
        let count = if side == Side::Old { count.old } else { count.new };
        if self.distinct { count.min(1) } else { count }
    }

    fn wanted(&self, row: &Row) -> SmallVec<[Option<Term>; 8]> {
        self.slots.iter().map(|&slot| row[slot].clone()).collect()
    }

    /// Visits a superset of the rows that are compatible with `wanted`, each once.
    fn candidates(&self, wanted: &Row, visit: &mut dyn FnMut(&Tuple, Count) -> Flow) -> Flow {
        let bound = (0..wanted.len()).filter(|&column| wanted[column].is_some());
        let (mut columns, mut uncertain): (Columns, Columns) =
            bound.partition(|&column| self.certain.contains(self.slots[column]));
        uncertain.truncate(MOST_UNCERTAIN);
        columns.extend_from_slice(&uncertain);
        if columns.is_empty() || self.len() <= SMALL {
            return self.rows.iter().try_for_each(|(tuple, &count)| visit(tuple, count));
        }
        let index = self.index(&columns);
        for unbound in 0..1 << uncertain.len() {
            let value = |column: usize| {
                let left_out =
                    uncertain.iter().position(|&other| other == column).is_some_and(|bit| unbound >> bit & 1 == 1);
                wanted[column].as_ref().filter(|_| !left_out)
            };
            let hash = hash(self.rows.hasher(), columns.iter().map(|&column| value(column)));
            for (_, place) in index.range((hash, 0)..).take_while(|(found, _)| *found == hash) {
                if let Some((tuple, &count)) = self.rows.get_index(*place)
                    && uncertain.iter().all(|&column| tuple[column].as_ref() == value(column))
                {
                    visit(tuple, count)?;
                }
            }
        }
        Ok(())
    }

    fn index(&self, columns: &Columns) -> Arc<Index> {
        let mut indexes = self.indexes.lock();
        if let Some((_, index)) = indexes.iter().find(|(indexed, _)| indexed == columns) {
            return Arc::clone(index);
        }
        let hashes = self.rows.keys().map(|tuple| hash_columns(self.rows.hasher(), tuple, columns));
        let index = Arc::new(hashes.zip(0..).collect::<Index>());
        indexes.push((columns.clone(), Arc::clone(&index)));
        index
    }

    fn reindex(&mut self, place: usize, edit: impl Fn(&mut Index, u64) -> bool) {
        let Some((tuple, _)) = self.rows.get_index(place) else { return };
        for (columns, index) in self.indexes.get_mut() {
            edit(Arc::make_mut(index), hash_columns(self.rows.hasher(), tuple, columns));
        }
    }
}

fn hash_columns(hasher: &impl BuildHasher, tuple: &Row, columns: &[usize]) -> u64 {
    hash(hasher, columns.iter().map(|&column| tuple[column].as_ref()))
}

fn hash<'a>(hasher: &impl BuildHasher, values: impl Iterator<Item = Option<&'a Term>>) -> u64 {
    let mut state = hasher.build_hasher();
    values.for_each(|value| state.write_u64(value.map_or(0, Term::id)));
    state.finish()
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        let counted = |(tuple, count): (&Tuple, &Count)| (tuple.clone(), count.new);
        self.slots == other.slots && self.rows.iter().map(counted).eq(other.rows.iter().map(counted))
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rows.keys().for_each(|tuple| tuple.hash(state));
    }
}
