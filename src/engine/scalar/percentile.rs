//! `tw:percentile` and `tw:median`, which interpolate between two neighbours as SQL's `PERCENTILE_CONT` does.

use std::cell::RefCell;

use super::aggregate::Bag;
use super::custom::SetFunction;
use super::number::{ONE, decimal};
use super::{Arithmetic, Outcome, SortKey, Value, Zone, calculate, or_error};
use crate::rdf::Term;

/// A number from 0 to 1, in decimal units.
pub(super) fn share(term: &Term) -> Option<i128> {
    let units = Value::of(term).number()?.to_units()?.try_into().ok()?;
    (0..=ONE).contains(&units).then_some(units)
}

#[derive(Debug)]
pub(super) struct Percentile {
    /// In decimal units.
    share: i128,
    numbers: Bag<SortKey>,
    count: i64,
    nans: i64,
    errors: i64,
    /// Where the last search ended, and how many numbers are before that. The next one moves no further than the bag
    /// has changed.
    cursor: RefCell<Option<(SortKey, i64)>>,
}

impl Percentile {
    /// Without a share, the median.
    pub(super) fn new(share: Option<i128>) -> Self {
        let (share, cursor) = (share.unwrap_or(ONE / 2), RefCell::default());
        Self { share, numbers: Bag::default(), count: 0, nans: 0, errors: 0, cursor }
    }

    /// The number that has this many before it.
    fn nth(&self, rank: i64) -> Option<Value<'static>> {
        let (numbers, mut cursor) = (&self.numbers.0, self.cursor.borrow_mut());
        let (start, mut before) = cursor.take().or_else(|| Some((numbers.first_key_value()?.0.clone(), 0)))?;
        let (mut earlier, mut from) = (numbers.range(..&start), &start);
        while before > rank {
            let (key, copies) = earlier.next_back()?;
            (from, before) = (key, before - copies);
        }
        for (key, copies) in numbers.range(from..) {
            if rank < before + copies {
                *cursor = Some((key.clone(), before));
                return Some(Value::of(key.term()?).number()?.into_value());
            }
            before += copies;
        }
        None
    }
}

impl SetFunction for Percentile {
    fn add(&mut self, input: Option<&Term>, weight: i64, zone: Zone) {
        match input.and_then(|term| Some(Value::of(term).number()?.to_double())) {
            None => self.errors += weight,
            Some(number) if number.is_nan() => self.nans += weight,
            Some(_) => {
                let key = SortKey::new(input, zone);
                if let Some((_, before)) = self.cursor.get_mut().as_mut().filter(|(at, _)| key < *at) {
                    *before += weight;
                }
                self.count += weight;
                self.numbers.add(key, weight);
            }
        }
    }

    fn value(&self) -> Outcome<Value<'static>> {
        if self.errors > 0 || self.count + self.nans == 0 {
            return Ok(None);
        }
        if self.nans > 0 {
            return Ok(Some(Value::Double(f64::NAN)));
        }
        let position = i128::from(self.count - 1) * self.share;
        let (rank, fraction) = ((position / ONE) as i64, position % ONE);
        let lower = or_error!(self.nth(rank));
        if fraction == 0 || lower.number().is_some_and(|number| number.to_double().is_infinite()) {
            return Ok(Some(lower));
        }
        let apply = |operator, left: &Value<'_>, right: &Value<'_>| calculate(operator, left, right, Zone::default());
        let gap = or_error!(apply(Arithmetic::Subtract, &or_error!(self.nth(rank + 1)), &lower)?);
        let step = or_error!(apply(Arithmetic::Multiply, &gap, &Value::Decimal(decimal(fraction)))?);
        apply(Arithmetic::Add, &lower, &step)
    }

    fn held(&self) -> usize {
        self.numbers.0.len()
    }
}
