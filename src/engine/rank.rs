//! A rough, cheap order of numbers and of instants, for finding the thresholds near a value.
//!
//! Invariant: where `below(a)..=above(a)` does not hold the rank of `b`, ranks order `a` and `b` as `<` does. The margin
//! covers rounding, such as a decimal's promotion to a float.

use super::scalar::{Comparison, Value, Zone, compare};
use crate::rdf::{Kind, Term, Xsd};

/// Beyond this, a float is infinite.
const LARGEST: f64 = 3e38;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scale {
    None,
    Number,
    Instant,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Rank {
    scale: Scale,
    /// Microseconds, or the bits of a double arranged to sort as it does.
    place: i64,
}

impl Rank {
    /// Stands for all terms that have no rank.
    pub(super) const NONE: Self = Self { scale: Scale::None, place: 0 };

    /// The rank of a number, or of a date or time with a year, that compares with others.
    pub(super) fn of_term(term: &Term, zone: Zone) -> Option<Self> {
        let value = Value::of(term);
        let rank = match term.kind() {
            Kind::Typed(Xsd::Integer | Xsd::Decimal | Xsd::Float | Xsd::Double) => {
                Self::of_number(term.text().trim().parse().ok()?)
            }
            Kind::Typed(Xsd::DateTime | Xsd::Date | Xsd::GYearMonth | Xsd::GYear) => {
                Self { scale: Scale::Instant, place: value.micros(zone)? }
            }
            _ => return None,
        };
        compare(Comparison::LessOrEqual, &value, &value, zone)?.then_some(rank)
    }

    fn of_number(number: f64) -> Self {
        Self { scale: Scale::Number, place: sortable(number.clamp(-LARGEST, LARGEST).to_bits().cast_signed()) }
    }

    pub(super) fn below(self) -> Self {
        self.nudged(-1)
    }

    pub(super) fn above(self) -> Self {
        self.nudged(1)
    }

    fn nudged(self, direction: i8) -> Self {
        if self.scale != Scale::Number {
            return Self { place: self.place.saturating_add(direction.into()), ..self };
        }
        let number = self.number();
        Self::of_number(number + f64::from(direction) * (number.abs() * 1e-6 + 1e-17))
    }

    /// How far apart two ranks are, if they are on one scale.
    pub(super) fn distance(self, other: Self) -> Option<f64> {
        let difference = match self.scale {
            _ if self.scale != other.scale => return None,
            Scale::Number => self.number() - other.number(),
            Scale::Instant | Scale::None => self.place.abs_diff(other.place) as f64,
        };
        Some(difference.abs())
    }

    /// The rank at least this far away.
    pub(super) fn moved(self, distance: f64) -> Self {
        let distance = distance * (1.0 + 1e-6);
        match self.scale {
            Scale::Number => Self::of_number(self.number() + distance),
            Scale::Instant | Scale::None => Self { place: self.place.saturating_add(distance as i64), ..self },
        }
    }

    fn number(self) -> f64 {
        f64::from_bits(sortable(self.place).cast_unsigned())
    }

    /// The lowest rank on this one's scale.
    pub(super) fn first(self) -> Self {
        Self { place: i64::MIN, ..self }
    }

    /// The highest rank on this one's scale.
    pub(super) fn last(self) -> Self {
        Self { place: i64::MAX, ..self }
    }
}

/// Maps a double's bits to an integer of the same order, and back.
fn sortable(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
