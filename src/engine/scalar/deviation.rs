//! `tw:stddev`, the standard deviation of a sample.
//!
//! The sums of the doubles and of their squares are exact, and so is the difference that gives the variance. So no digits
//! are lost where the values are large and close together, and a removal undoes an addition.

use super::custom::SetFunction;
use super::sum::BinarySum;
use super::{Outcome, Value, Zone, past_limit};
use crate::rdf::Term;

/// Up to here, the square of a sum of as many numbers as memory holds is finite.
const LARGEST: f64 = 1e140;

#[derive(Debug, Default)]
pub(super) struct Deviation {
    sum: BinarySum,
    squares: BinarySum,
    count: i64,
    not_finite: i64,
    oversized: i64,
    errors: i64,
}

/// Adds a product, as the nearest double and what that misses.
fn add_product(sum: &mut BinarySum, [left, right]: [f64; 2], weight: i64) {
    let nearest = left * right;
    sum.add(nearest, weight);
    sum.add(libm::fma(left, right, -nearest), weight);
}

impl SetFunction for Deviation {
    fn add(&mut self, input: Option<&Term>, weight: i64, _: Zone) {
        self.count += weight;
        match input.and_then(|term| Some(Value::of(term).number()?.to_double())) {
            None => self.errors += weight,
            Some(number) if !number.is_finite() => self.not_finite += weight,
            Some(number) if number.abs() > LARGEST => self.oversized += weight,
            Some(number) => {
                self.sum.add(number, weight);
                add_product(&mut self.squares, [number; 2], weight);
            }
        }
    }

    fn value(&self) -> Outcome<Value<'static>> {
        if self.errors > 0 || self.count < 2 {
            return Ok(None);
        }
        if self.not_finite > 0 {
            return Ok(Some(Value::Double(f64::NAN)));
        }
        if self.oversized > 0 {
            return Err(past_limit("tw:stddev takes numbers up to 1e140; filter out larger ones, or scale them"));
        }
        // The count times the sum of squares, less the square of the sum.
        let (mut spread, parts) = (self.squares.times(self.count), self.sum.parts());
        for (&left, &right) in parts.iter().flat_map(|left| parts.iter().map(move |right| (left, right))) {
            add_product(&mut spread, [left, right], -1);
        }
        let pairs = self.count as f64 * (self.count - 1) as f64;
        Ok(Some(Value::Double((spread.rounded().max(0.0) / pairs).sqrt())))
    }

    fn held(&self) -> usize {
        0
    }
}
