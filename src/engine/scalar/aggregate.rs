//! Aggregates over a changing bag: <https://www.w3.org/TR/sparql11-query/#aggregateAlgebra>.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use hashbrown::{HashMap, HashSet};

use super::custom::{Custom, SetFunction};
use super::sum::Sum;
use super::{OrderKeys, Outcome, SortKey, Value, Zone, allow_string};
use crate::rdf::{Kind, Term};

/// A set function.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Aggregate {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    /// Gives the least value, so that the choice does not depend on history.
    Sample,
    /// Joins the values in the order of their rows, and ascending where that leaves a choice.
    GroupConcat {
        separator: Box<str>,
    },
    Custom(Custom),
    /// The state of a sum, as a term that only the next two read. They give what SUM and AVG would of all the inputs.
    PartialSum,
    SumOfPartials,
    AvgOfPartials,
}

/// One aggregate of one group. Its value depends only on the bag of inputs, never on how they arrived.
///
/// An unbound input makes SUM, AVG and the statistics unbound while it is in the bag. The other aggregates skip it.
#[derive(Debug)]
pub struct Accumulator(State);

#[derive(Debug)]
enum State {
    Count(i64),
    Sum(Box<Sum>),
    Average(Box<Sum>),
    Partial(Box<Sum>),
    OfPartials {
        averages: bool,
        sum: Box<Sum>,
    },
    /// Passes each term on once, while its weight is positive.
    Distinct(Box<(HashMap<Term, i64>, Accumulator)>),
    /// MIN or MAX where nothing is ever removed.
    Best {
        greatest: bool,
        best: Option<SortKey>,
    },
    Extreme {
        greatest: bool,
        bag: Bag<SortKey>,
    },
    Concat {
        separator: Box<str>,
        distinct: bool,
        bag: Bag<(OrderKeys, SortKey)>,
    },
    Custom(Box<dyn SetFunction>),
}

impl Accumulator {
    /// The aggregate of the empty bag. Unless it is `retractable`, every weight must be positive.
    pub fn new(aggregate: &Aggregate, distinct: bool, retractable: bool) -> Self {
        let greatest = *aggregate == Aggregate::Max;
        Self(match aggregate {
            Aggregate::Count | Aggregate::Sum | Aggregate::Avg | Aggregate::Custom(_) if distinct => {
                State::Distinct(Box::new((HashMap::new(), Self::new(aggregate, false, retractable))))
            }
            Aggregate::Count => State::Count(0),
            Aggregate::Sum => State::Sum(Box::default()),
            Aggregate::Avg => State::Average(Box::default()),
            Aggregate::PartialSum => State::Partial(Box::default()),
            Aggregate::SumOfPartials | Aggregate::AvgOfPartials => {
                State::OfPartials { averages: *aggregate == Aggregate::AvgOfPartials, sum: Box::default() }
            }
            Aggregate::Custom(custom) => State::Custom(custom.start()),
            Aggregate::GroupConcat { separator } => {
                State::Concat { separator: separator.clone(), distinct, bag: Bag::default() }
            }
            _ if retractable => State::Extreme { greatest, bag: Bag::default() },
            _ => State::Best { greatest, best: None },
        })
    }

    /// Adds `weight` copies of an input, or removes them. `None` is an unbound input or an error.
    ///
    /// A removal may come before its addition, so long as no weight is negative when the value is read.
    pub fn add(&mut self, value: Option<&Term>, weight: i64, zone: Zone) {
        self.add_at(OrderKeys::default, value, weight, zone);
    }

    /// As [`Self::add`], where the rows have an order. `place` gives this row's place in it.
    pub fn add_at(&mut self, place: impl FnOnce() -> OrderKeys, value: Option<&Term>, weight: i64, zone: Zone) {
        match (&mut self.0, value) {
            _ if weight == 0 => {}
            (State::Count(count), Some(_)) => *count = count.wrapping_add(weight),
            (State::Sum(sum) | State::Average(sum) | State::Partial(sum), _) => {
                sum.add(value.map(Value::of).as_ref().and_then(Value::number), weight)
            }
            (State::Distinct(distinct), None) => distinct.1.add(None, weight, zone),
            (State::Distinct(distinct), Some(term)) => {
                let (weights, inner) = &mut **distinct;
                let total = weights.entry(term.clone()).or_default();
                let was_present = *total > 0;
                *total = total.wrapping_add(weight);
                inner.add(value, i64::from(*total > 0) - i64::from(was_present), zone);
                if *total == 0 {
                    weights.remove(term);
                }
            }
            (State::Custom(function), _) => function.add(value, weight, zone),
            (_, None) => {}
            (State::OfPartials { sum, .. }, Some(partial)) => _ = sum.add_partial(&partial.text(), weight),
            (State::Best { greatest, best }, _) => {
                let key = SortKey::new(value, zone);
                if best.as_ref().is_none_or(|best| (key > *best) == *greatest) {
                    *best = Some(key);
                }
            }
            (State::Extreme { bag, .. }, _) => bag.add(SortKey::new(value, zone), weight),
            (State::Concat { bag, .. }, _) => bag.add((place(), SortKey::new(value, zone)), weight),
        }
    }

    /// The aggregate of the bag as it stands, or `None` where that is unbound.
    pub fn value(&self) -> Outcome<Term> {
        Ok(match &self.0 {
            State::Count(count) => Some(Value::Integer((*count).into()).into_term()),
            State::Partial(sum) => Some(Term::string(&sum.partial())),
            State::Sum(sum) | State::OfPartials { averages: false, sum } => sum.total()?.map(Value::into_term),
            State::Average(sum) | State::OfPartials { averages: true, sum } => sum.average()?.map(Value::into_term),
            State::Distinct(distinct) => distinct.1.value()?,
            State::Best { best, .. } => best.as_ref().and_then(SortKey::term).cloned(),
            State::Extreme { greatest, bag } => if *greatest { bag.keys().next_back() } else { bag.keys().next() }
                .and_then(|(key, _)| key.term().cloned()),
            State::Concat { separator, distinct, bag } => bag.join(separator, *distinct)?,
            State::Custom(function) => function.value()?.map(Value::into_term),
        })
    }

    /// How many input values this keeps.
    pub fn held(&self) -> usize {
        match &self.0 {
            State::Count(_) | State::Sum(_) | State::Average(_) | State::Partial(_) | State::OfPartials { .. } => 0,
            State::Distinct(distinct) => distinct.0.len() + distinct.1.held(),
            State::Custom(function) => function.held(),
            State::Best { best, .. } => best.is_some().into(),
            State::Extreme { bag, .. } => bag.0.len(),
            State::Concat { bag, .. } => bag.0.len(),
        }
    }
}

/// Keys in order. Invariant: no weight is zero.
#[derive(Debug)]
pub(super) struct Bag<K>(pub(super) BTreeMap<K, i64>);

impl<K> Default for Bag<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Bag<K> {
    pub(super) fn add(&mut self, key: K, weight: i64) {
        match self.0.entry(key) {
            Entry::Vacant(entry) => _ = entry.insert(weight),
            Entry::Occupied(mut entry) => match entry.get().wrapping_add(weight) {
                0 => _ = entry.remove(),
                total => *entry.get_mut() = total,
            },
        }
    }

    fn keys(&self) -> impl DoubleEndedIterator<Item = (&K, usize)> {
        self.0.iter().filter_map(|(key, &weight)| Some((key, weight.try_into().ok()?)))
    }
}

impl Bag<(OrderKeys, SortKey)> {
    /// GROUP_CONCAT, which fails on a blank node or a triple term because STR does. DISTINCT keeps each term's first copy.
    fn join(&self, separator: &str, distinct: bool) -> Outcome<Term> {
        let mut terms: Vec<_> = self.keys().filter_map(|((_, key), copies)| Some((key.term()?, copies))).collect();
        if terms.iter().any(|(term, _)| matches!(term.kind(), Kind::Blank | Kind::Triple)) {
            return Ok(None);
        }
        if distinct {
            let mut seen = HashSet::new();
            terms = terms.into_iter().filter(|(term, _)| seen.insert(*term)).map(|(term, _)| (term, 1)).collect();
        }
        let piece_length = |term: &Term| separator.len() + term.text().len();
        let lengths = terms.iter().map(|(term, copies)| piece_length(term).saturating_mul(*copies));
        let length = lengths.fold(0, usize::saturating_add);
        allow_string(length.saturating_sub(separator.len()))?;
        let mut joined = String::with_capacity(length);
        for (term, copies) in terms.into_iter().filter(|(term, _)| piece_length(term) > 0) {
            (0..copies).for_each(|_| joined.extend([separator, &term.text()]));
        }
        Ok(Some(Term::string(joined.strip_prefix(separator).unwrap_or_default())))
    }
}
