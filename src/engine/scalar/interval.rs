//! The numbers or times that some comparisons leave possible, as spans of ids.

use smallvec::SmallVec;

use super::number::Width;
use super::value::Operand;
use super::{Comparison, Value, Zone};
use crate::rdf::id::{Span, UNORDERED_LITERALS};
use crate::rdf::inline::{number_spans, time_spans};

/// It may hold more values than pass the comparisons, and never fewer.
#[derive(Clone, Copy)]
pub enum Interval {
    Numbers([f64; 2]),
    /// In microseconds since 1970.
    Times([i64; 2]),
}

impl Interval {
    /// The values for which `value comparison limit` may hold, if the limit is a number or a time.
    pub fn of(comparison: Comparison, limit: &Value<'_>, zone: Zone) -> Option<Self> {
        fn ends<T: Copy>(comparison: Comparison, [low, high]: [T; 2], [least, greatest]: [T; 2]) -> [T; 2] {
            match comparison {
                Comparison::Less | Comparison::LessOrEqual => [least, high],
                Comparison::Greater | Comparison::GreaterOrEqual => [low, greatest],
                Comparison::Equal | Comparison::SameTerm => [low, high],
            }
        }
        match limit.operand() {
            Operand::Number(number) => {
                let value = Some(number.to_double()).filter(|value| value.is_finite())?;
                // A float has the other side rounded to a float too.
                let margin = if number.width() == Width::Float { value.abs() * 1e-6 } else { 0.0 };
                Some(Self::Numbers(ends(comparison, [value - margin, value + margin], [f64::MIN, f64::MAX])))
            }
            Operand::Moment(_) => Some(Self::Times(ends(comparison, [limit.micros(zone)?; 2], [i64::MIN, i64::MAX]))),
            _ => None,
        }
    }

    /// What both allow. No value is both a number and a time, so either will do there.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Numbers([a, b]), Self::Numbers([c, d])) => Self::Numbers([a.max(c), b.min(d)]),
            (Self::Times([a, b]), Self::Times([c, d])) => Self::Times([a.max(c), b.min(d)]),
            _ => self,
        }
    }

    /// Disjoint spans that have the id of each of its values.
    pub fn spans(self, zone: Zone) -> SmallVec<[Span; 5]> {
        let mut spans = SmallVec::from_iter([UNORDERED_LITERALS]);
        match self {
            Self::Numbers([low, high]) => spans.extend(number_spans(low, high)),
            Self::Times([low, high]) => {
                let local =
                    [low.saturating_add(zone.offsets_near(low)[0]), high.saturating_add(zone.offsets_near(high)[1])];
                spans.extend(time_spans([low, high], local));
            }
        }
        spans
    }
}
