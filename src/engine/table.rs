//! A bag of rows that can be probed on any columns, and walked in the order of one, as it is and as it was before the
//! current commit.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::context::{Context, Side};
use super::row::{Emit, IndexMap, Row, bind, spread};
use super::scalar::{Places, Point, Scale, Value, Zone};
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
/// As an [`Index`], with the rows of each hash in the order of their values in one more column.
type Arrangement = BTreeSet<(u64, Scale, i128, usize)>;

/// What an [`Arrangement`] files the rows by.
#[derive(Clone, PartialEq)]
struct Arranged {
    keys: Columns,
    column: usize,
    zone: Zone,
}

impl Arranged {
    fn entry(&self, hasher: &impl BuildHasher, tuple: &Row, place: usize) -> Option<(u64, Scale, i128, usize)> {
        let point = Point::of(&Value::of(tuple[self.column].as_ref()?), self.zone);
        Some((hash_columns(hasher, tuple, &self.keys), point.scale, point.place, place))
    }
}

/// Some values of a slot, and the end from which to walk them.
pub(super) struct Range {
    pub(super) slot: Slot,
    pub(super) scale: Scale,
    pub(super) places: Places,
    pub(super) descending: bool,
}

/// A row that a walk has come to.
pub(super) struct Found {
    /// That of its value.
    pub(super) place: i128,
    copies: [i64; 2],
}

impl Found {
    pub(super) fn copies(&self, side: Side) -> i64 {
        self.copies[usize::from(side == Side::New)]
    }
}

/// Indexes by what they file rows by. Each is built when first probed. A probe holds its index, so that a probe nested in
/// it can add another.
struct Indexes<K, I>(Mutex<Vec<(K, Arc<I>)>>);

impl<K: Clone + PartialEq, I> Indexes<K, I> {
    fn get(&self, key: &K, build: impl FnOnce() -> I) -> Arc<I> {
        let mut indexes = self.0.lock();
        if let Some((_, index)) = indexes.iter().find(|(other, _)| other == key) {
            return Arc::clone(index);
        }
        let index = Arc::new(build());
        indexes.push((key.clone(), Arc::clone(&index)));
        index
    }
}

impl<K, E: Clone + Ord> Indexes<K, BTreeSet<E>> {
    /// Adds one row's entry to each index, or removes it.
    fn file(&mut self, present: bool, entry: impl Fn(&K) -> Option<E>) {
        for (key, index) in self.0.get_mut() {
            match entry(key) {
                Some(entry) if present => _ = Arc::make_mut(index).insert(entry),
                Some(entry) => _ = Arc::make_mut(index).remove(&entry),
                None => {}
            }
        }
    }
}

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
    indexes: Indexes<Columns, Index>,
    arrangements: Indexes<Arranged, Arrangement>,
    /// The places of the rows that the current commit has touched.
    touched: Vec<usize>,
}

impl Table {
    pub(super) fn new(slots: Vec<Slot>, certain: Slots, distinct: bool) -> Self {
        let (indexes, arrangements) = (Indexes(Mutex::default()), Indexes(Mutex::default()));
        Self { slots, certain, distinct, rows: IndexMap::default(), indexes, arrangements, touched: Vec::new() }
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
            self.file(place, place, true);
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
                self.file(place, place, false);
                if place != last {
                    self.file(last, last, false);
                    self.file(last, place, true);
                }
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
        self.fetch_among(&self.wanted(row), side, budget, row, emit)
    }

    /// As [`Self::fetch`], but it may leave out the rows that are not compatible with `key`.
    pub(super) fn fetch_for(&self, key: &Row, side: Side, budget: &Budget, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.fetch_among(&self.wanted(key), side, budget, row, emit)
    }

    fn fetch_among(&self, wanted: &Row, side: Side, budget: &Budget, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.candidates(wanted, &mut |tuple, count| {
            budget.step()?;
            bind(row, spread(&self.slots, tuple), |row| {
                (0..self.shown(count, side)).try_for_each(|_| budget.step().and_then(|()| emit(row)))
            })
        })
    }

    /// Visits `row` merged with each compatible row in the range, of either side, for as long as `visit` returns true.
    pub(super) fn walk(
        &self,
        context: &Context<'_>,
        Range { slot, scale, places, descending }: Range,
        row: &mut Row,
        mut visit: impl FnMut(&mut Row, Found) -> Result<bool, Halt>,
    ) -> Flow {
        let arranged = self.arranged(|key| row[key].is_some(), slot, context.zone);
        let Some((Arranged { keys, .. }, arrangement)) = arranged.filter(|_| !places.is_empty()) else { return Ok(()) };
        let hash = hash(self.rows.hasher(), keys.iter().map(|&column| row[self.slots[column]].as_ref()));
        let mut entries =
            arrangement.range((hash, scale, *places.start(), 0)..=(hash, scale, *places.end(), usize::MAX));
        let mut goes_on = true;
        while goes_on
            && let Some(&(.., place, at)) = if descending { entries.next_back() } else { entries.next() }
            && let Some((tuple, &count)) = self.rows.get_index(at)
        {
            context.budget.step()?;
            let found = Found { place, copies: [Side::Old, Side::New].map(|side| self.shown(count, side)) };
            bind(row, spread(&self.slots, tuple), |row| visit(row, found).map(|more| goes_on = more))?;
        }
        Ok(())
    }

    /// Builds ahead what a walk along `slot` needs, for rows that bind `keys`.
    pub(super) fn arrange(&self, keys: &Slots, slot: Slot, zone: Zone) {
        self.arranged(|key| keys.contains(key), slot, zone);
    }

    fn arranged(
        &self,
        is_known: impl Fn(Slot) -> bool,
        slot: Slot,
        zone: Zone,
    ) -> Option<(Arranged, Arc<Arrangement>)> {
        let is_key = |&column: &usize| is_known(self.slots[column]) && self.certain.contains(self.slots[column]);
        let column = self.slots.iter().position(|&other| other == slot)?;
        let arranged = Arranged { keys: (0..self.slots.len()).filter(is_key).collect(), column, zone };
        let arrangement = self.arrangements.get(&arranged, || {
            let entry = |(tuple, place): (&Tuple, usize)| arranged.entry(self.rows.hasher(), tuple, place);
            self.rows.keys().zip(0..).filter_map(entry).collect()
        });
        Some((arranged, arrangement))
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
        let index = self.indexes.get(&columns, || {
            self.rows.keys().map(|tuple| hash_columns(self.rows.hasher(), tuple, &columns)).zip(0..).collect()
        });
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

    /// Enters the row at `place` in the indexes as if it were at `listed`, or takes that entry out.
    fn file(&mut self, place: usize, listed: usize, present: bool) {
        let (Some((tuple, _)), hasher) = (self.rows.get_index(place), self.rows.hasher()) else { return };
        self.indexes.file(present, |columns| Some((hash_columns(hasher, tuple, columns), listed)));
        self.arrangements.file(present, |arranged| arranged.entry(hasher, tuple, listed));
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
