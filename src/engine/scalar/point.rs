//! Where a value lies among those that it compares with, so that tables can be searched by `=` and `<`.
//!
//! Invariant: a value compares only with those on the scales of its [`Point::levels`]. There, one that lies below the level
//! is less, and one above it is greater, if they compare at all. Within the level, the comparison itself must decide.

use std::ops::RangeInclusive;

use super::number::Number;
use super::order::rank_text;
use super::value::Operand;
use super::{Value, Zone};
use crate::rdf::Term;

/// Consecutive places on one scale.
pub type Places = RangeInclusive<i128>;

/// Keys are remainders by this, so that they are small integers.
const KEYS: i128 = (1 << 50) - 27;

/// Values that are ordered alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scale {
    /// Nodes, triple terms, NaN and literals of unknown value, for which `<` never holds.
    Unordered,
    Boolean,
    /// Integers, decimals and doubles, by their nearest double.
    Number,
    /// Apart from the other numbers, because one that meets a float is rounded to a float.
    Float,
    /// One for each family of date and time types.
    Moment(u8),
    Span,
    Text,
    Tagged,
}

impl Scale {
    /// Whether all that compares with one value on this scale compares with every other too.
    pub fn is_total(self) -> bool {
        !matches!(self, Self::Unordered | Self::Span | Self::Tagged)
    }
}

/// A value's place on its scale. A greater value never has a lower place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub scale: Scale,
    pub place: i128,
}

impl Point {
    pub fn of(value: &Value<'_>, zone: Zone) -> Self {
        let (scale, place) = match value.operand() {
            Operand::Boolean(value) => (Scale::Boolean, value.into()),
            Operand::Number(number) => match number.to_double() {
                nearest if nearest.is_nan() => (Scale::Unordered, 0),
                nearest if matches!(number, Number::Float(_)) => (Scale::Float, place_of(nearest)),
                nearest => (Scale::Number, place_of(nearest)),
            },
            Operand::Moment(moment) => (Scale::Moment(moment.family() as u8), moment.instant(zone)),
            Operand::Span(span) => span.rank().map_or((Scale::Unordered, 0), |rank| (Scale::Span, rank)),
            Operand::Text(text, None) => (Scale::Text, rank_text(text)),
            Operand::Text(text, Some(_)) => (Scale::Tagged, rank_text(text)),
            _ => (Scale::Unordered, 0),
        };
        Self { scale, place }
    }

    /// For each scale with values that this one may compare with, the places of those that may equal it.
    pub fn levels(self) -> impl Iterator<Item = (Scale, Places)> {
        let other = match self.scale {
            Scale::Number => {
                let rounded = place_of(self.float().into());
                Some((Scale::Float, rounded.min(self.place)..=rounded.max(self.place)))
            }
            Scale::Float => {
                let float = self.float();
                Some((Scale::Number, place_of(float.next_down().into())..=place_of(float.next_up().into())))
            }
            _ => None,
        };
        std::iter::once((self.scale, self.place..=self.place)).chain(other)
    }

    /// One of [`Self::levels`].
    pub fn level_on(self, scale: Scale) -> Option<Places> {
        self.levels().find_map(|(other, level)| (other == scale).then_some(level))
    }

    /// The nearest float, if this is a number.
    fn float(self) -> f32 {
        (f64::from_bits(self.place.unsigned_abs() as u64) * self.place.signum() as f64) as f32
    }
}

fn place_of(number: f64) -> i128 {
    let magnitude = i128::from(number.abs().to_bits());
    if number < 0.0 { -magnitude } else { magnitude }
}

/// Two keys for joining by `=`. Equal values have the same first key, and the same second one if both have one.
///
/// A float equals every number that rounds to it, so all of those share its first key. The second tells them apart.
pub fn equality_keys(value: Value<'_>, zone: Zone) -> (Term, Option<Term>) {
    // Triple terms are equal if their objects are, and the rest is the same.
    if let Some([subject, predicate, object]) = value.as_term().and_then(Term::components) {
        let (first, second) = equality_keys(Value::of(&object), zone);
        return (Term::triple([subject, predicate, first]), second);
    }
    let point = Point::of(&value, zone);
    let key = |place: i128| Value::Integer(place.rem_euclid(KEYS)).into_term();
    match point.scale {
        Scale::Unordered | Scale::Text | Scale::Tagged => (value.into_term(), None),
        Scale::Number | Scale::Float => {
            let rounded = place_of(point.float().into());
            (key(rounded), (rounded != point.place).then(|| key(point.place)))
        }
        Scale::Boolean | Scale::Moment(_) | Scale::Span => (key(point.place), None),
    }
}
