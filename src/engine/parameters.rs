//! The parameter values of the views that share a plan.
//!
//! A parameter is a constant lifted out of a query. A row that leaves one unbound stands for each value that some view
//! gives it, so operators bind parameters as late as they can, from here.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::{Bound, RangeInclusive};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::rank::Rank;
use super::row::Row;
use super::scalar::Zone;
use super::slots::{Slot, Slots};
use super::text::search_in;
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::memory::Reservation;
use crate::rdf::{Id, Term};
use crate::words::{Language, Watchlist};
use crate::work::Size;

/// A plan lifts no more constants, so that a set of its parameters fits a word.
pub(super) const MOST_PARAMETERS: usize = 60;

/// The most memory that a text takes for each of its bytes, while it is held as words.
const WORD_BYTES: usize = 16;

/// One view's values for some parameters, in the order of their slots.
pub type Arguments = Arc<[Term]>;

type Known = SmallVec<[Id; 2]>;
/// The values of one parameter in the order of their rank, each with the number of tuples that have it.
type Values = BTreeMap<(Rank, Id), (Term, usize)>;
/// From the ids of some parameters' values to the values that go with them for one more parameter.
type Index = HashMap<Known, Values>;

/// Which parameters are known, and which one is sought, by their places.
#[derive(Clone, Copy, PartialEq)]
struct Question {
    known: u64,
    sought: usize,
}

/// A bag of argument tuples.
pub(super) struct Parameters {
    slots: Slots,
    zone: Zone,
    users: HashMap<Arguments, usize>,
    indexes: RefCell<Vec<(Question, Arc<Index>)>>,
    /// For some pairs of places, at least the greatest distance between their values in one tuple.
    widths: RefCell<HashMap<[usize; 2], f64>>,
    /// For some places, their values as searches.
    searches: RefCell<HashMap<usize, Searches>>,
}

/// The searches by their terms' ids, and the number of tuples that have each.
#[derive(Default)]
struct Searches {
    watchlist: Watchlist,
    tuples: HashMap<Id, usize>,
}

impl Searches {
    fn acquire(&mut self, words: &Term) {
        let tuples = self.tuples.entry(words.id()).or_default();
        *tuples += 1;
        if *tuples == 1
            && let Some(search) = search_in(words)
        {
            self.watchlist.insert(words.id(), search);
        }
    }

    fn release(&mut self, words: &Term) {
        match self.tuples.get_mut(&words.id()) {
            Some(tuples) if *tuples > 1 => *tuples -= 1,
            _ => {
                self.tuples.remove(&words.id());
                self.watchlist.remove(words.id());
            }
        }
    }
}

impl Parameters {
    pub(super) fn new(slots: Slots, zone: Zone) -> Self {
        Self {
            slots,
            zone,
            users: HashMap::default(),
            indexes: RefCell::default(),
            widths: RefCell::default(),
            searches: RefCell::default(),
        }
    }

    pub(super) fn slots(&self) -> &Slots {
        &self.slots
    }

    pub(super) fn contains(&self, arguments: &[Term]) -> bool {
        self.users.contains_key(arguments)
    }

    pub(super) fn users(&self, arguments: &[Term]) -> usize {
        self.users.get(arguments).copied().unwrap_or(0)
    }

    pub(super) fn tuples(&self) -> impl ExactSizeIterator<Item = &Arguments> {
        self.users.keys()
    }

    /// The values that `row` gives these parameters, if it binds them all.
    pub(super) fn values_in(&self, row: &Row) -> Option<SmallVec<[Term; 4]>> {
        self.slots.iter().map(|slot| row[slot].clone()).collect()
    }

    /// The tuple that `row` binds, if a view has it.
    pub(super) fn find(&self, row: &Row) -> Option<&Arguments> {
        self.users.get_key_value(&*self.values_in(row)?).map(|(arguments, _)| arguments)
    }

    /// Counts one more user of a tuple. Returns whether it is the first.
    pub(super) fn acquire(&mut self, arguments: &Arguments) -> bool {
        let users = self.users.entry(Arc::clone(arguments)).or_insert(0);
        *users += 1;
        let first = *users == 1;
        if first {
            for (&places, widest) in self.widths.get_mut() {
                *widest = widest.max(width(arguments, places, self.zone));
            }
            for (question, index) in self.indexes.get_mut() {
                question.file(Arc::make_mut(index), arguments, self.zone);
            }
            self.searches.get_mut().iter_mut().for_each(|(&place, searches)| searches.acquire(&arguments[place]));
        }
        first
    }

    /// Counts one user less. Returns whether it was the last.
    pub(super) fn release(&mut self, arguments: &[Term]) -> bool {
        let Some(users) = self.users.get_mut(arguments) else { return false };
        *users -= 1;
        let last = *users == 0;
        if last {
            self.users.remove(arguments);
            for (question, index) in self.indexes.get_mut() {
                question.unfile(Arc::make_mut(index), arguments, self.zone);
            }
            self.searches.get_mut().iter_mut().for_each(|(&place, searches)| searches.release(&arguments[place]));
        }
        last
    }

    /// At least the greatest distance between the values that one view gives two parameters.
    pub(super) fn widest(&self, slots: [Slot; 2]) -> f64 {
        let places = slots.map(|slot| self.slots.iter().position(|other| other == slot));
        let [Some(first), Some(second)] = places else { return f64::INFINITY };
        let widths =
            || self.users.keys().map(|arguments| width(arguments, [first, second], self.zone)).fold(0.0, f64::max);
        *self.widths.borrow_mut().entry([first, second]).or_insert_with(widths)
    }

    /// How many values `slot` can take, given the parameters that `row` binds.
    pub(super) fn count(&self, row: &Row, slot: Slot) -> usize {
        self.lookup(row, slot).and_then(|(index, known)| index.get(&known).map(Values::len)).unwrap_or(0)
    }

    /// Calls `then` with `slot` bound to each value that it can take, within a range of ranks if one is given.
    pub(super) fn each(
        &self,
        row: &mut Row,
        slot: Slot,
        ranks: Option<&RangeInclusive<Rank>>,
        then: &mut dyn FnMut(&mut Row) -> Flow,
    ) -> Flow {
        let Some((index, known)) = self.lookup(row, slot) else { return Ok(()) };
        let Some(values) = index.get(&known) else { return Ok(()) };
        let bounds = match ranks {
            Some(ranks) if ranks.is_empty() => return Ok(()),
            Some(ranks) => (Bound::Included((*ranks.start(), 0)), Bound::Included((*ranks.end(), Id::MAX))),
            None => (Bound::Unbounded, Bound::Unbounded),
        };
        values.range(bounds).try_for_each(|(_, (value, _))| super::row::bind(row, [(slot, value)], &mut *then))
    }

    /// Of the values that `slot` can take, the searches that one of the texts matches.
    pub(super) fn matched_by(
        &self,
        row: &Row,
        slot: Slot,
        texts: &[(&str, Language)],
        budget: &Budget,
    ) -> Result<Vec<Term>, Halt> {
        let Some((index, known)) = self.lookup(row, slot) else { return Ok(Vec::new()) };
        let Some((values, place)) = index.get(&known).zip(self.slots.iter().position(|other| other == slot)) else {
            return Ok(Vec::new());
        };
        let (mut all, mut found) = (self.searches.borrow_mut(), Vec::new());
        if !all.contains_key(&place) {
            budget.steps(self.users.len() * Size::STEPS_AN_ITEM)?;
            let searches = all.entry(place).or_default();
            self.users.keys().for_each(|arguments| searches.acquire(&arguments[place]));
        }
        let (searches, value) = (all.entry(place).or_default(), |id| values.get(&(Rank::NONE, id)));
        for &text in texts {
            let mut room = Reservation::default();
            room.cover(text.0.len() * WORD_BYTES)?;
            searches.watchlist.find(text, |id| value(id).is_some(), |steps| budget.steps(steps), &mut found)?;
        }
        found.sort_unstable();
        found.dedup();
        Ok(found.into_iter().filter_map(value).map(|(words, _)| words.clone()).collect())
    }

    fn lookup(&self, row: &Row, slot: Slot) -> Option<(Arc<Index>, Known)> {
        let mut question = Question { known: 0, sought: self.slots.iter().position(|other| other == slot)? };
        let mut known = Known::new();
        for (place, slot) in self.slots.iter().enumerate() {
            if let Some(value) = &row[slot] {
                question.known |= 1 << place;
                known.push(value.id());
            }
        }
        let mut indexes = self.indexes.borrow_mut();
        if let Some((_, index)) = indexes.iter().find(|(asked, _)| *asked == question) {
            return Some((Arc::clone(index), known));
        }
        let mut index = Index::default();
        self.users.keys().for_each(|arguments| question.file(&mut index, arguments, self.zone));
        let index = Arc::new(index);
        indexes.push((question, Arc::clone(&index)));
        Some((index, known))
    }
}

fn width(arguments: &[Term], places: [usize; 2], zone: Zone) -> f64 {
    let [first, second] = places.map(|place| Rank::of_term(&arguments[place], zone));
    first.zip(second).and_then(|(first, second)| first.distance(second)).unwrap_or(0.0)
}

impl Question {
    fn keys(self, arguments: &[Term], zone: Zone) -> (Known, (Rank, Id)) {
        let known = arguments.iter().enumerate().filter(|(place, _)| self.known >> place & 1 == 1);
        let sought = &arguments[self.sought];
        (known.map(|(_, value)| value.id()).collect(), (Rank::of_term(sought, zone).unwrap_or(Rank::NONE), sought.id()))
    }

    fn file(self, index: &mut Index, arguments: &[Term], zone: Zone) {
        let (known, value) = self.keys(arguments, zone);
        index.entry(known).or_default().entry(value).or_insert_with(|| (arguments[self.sought].clone(), 0)).1 += 1;
    }

    fn unfile(self, index: &mut Index, arguments: &[Term], zone: Zone) {
        let (known, value) = self.keys(arguments, zone);
        let Some(values) = index.get_mut(&known) else { return };
        match values.get_mut(&value) {
            Some((_, tuples)) if *tuples > 1 => *tuples -= 1,
            _ => drop(values.remove(&value)),
        }
        if values.is_empty() {
            index.remove(&known);
        }
    }
}
