//! The comparison operators: <https://www.w3.org/TR/sparql11-query/#OperatorMapping>.

use std::cmp::Ordering;

use super::value::Operand;
use super::{Value, Zone};
use crate::rdf::Term;
use crate::rdf::id::{node_number, order_of_values};

/// A comparison operator. `!=` is the negation of `Equal`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    SameTerm,
}

impl Comparison {
    /// The one that holds with the sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Equal | Self::SameTerm => self,
        }
    }
}

/// The outcome of a comparison of two terms, if their ids alone tell.
#[inline]
pub fn compare_ids(comparison: Comparison, left: &Term, right: &Term, zone: Zone) -> Option<bool> {
    let order = order_of_values(left.id(), right.id(), zone.is_fixed());
    Some(match comparison {
        Comparison::SameTerm => left == right,
        Comparison::Equal if [left, right].iter().any(|it| node_number(it.id()).is_some()) => left == right,
        Comparison::Equal => order?.is_eq(),
        Comparison::Less => order?.is_lt(),
        Comparison::LessOrEqual => order?.is_le(),
        Comparison::Greater => order?.is_gt(),
        Comparison::GreaterOrEqual => order?.is_ge(),
    })
}

/// Applies a comparison. `None` is a type error.
pub fn compare(comparison: Comparison, left: &Value<'_>, right: &Value<'_>, zone: Zone) -> Option<bool> {
    let holds = match comparison {
        Comparison::SameTerm => return Some(same_term(left, right)),
        Comparison::Equal => return equal(left, right, zone),
        Comparison::Less => Ordering::is_lt,
        Comparison::LessOrEqual => Ordering::is_le,
        Comparison::Greater => Ordering::is_gt,
        Comparison::GreaterOrEqual => Ordering::is_ge,
    };
    match (left.operand(), right.operand()) {
        (Operand::Number(left), Operand::Number(right)) => Some(left.compare(right).is_some_and(holds)),
        (left, right) => order(left, right, zone).map(holds),
    }
}

fn order(left: Operand<'_>, right: Operand<'_>, zone: Zone) -> Option<Ordering> {
    match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => left.compare(right),
        (Operand::Text(left, tag), Operand::Text(right, other_tag)) if tag == other_tag => Some(left.cmp(right)),
        (Operand::Boolean(left), Operand::Boolean(right)) => Some(left.cmp(&right)),
        (Operand::Moment(left), Operand::Moment(right)) if left.family() == right.family() => {
            Some(left.instant(zone).cmp(&right.instant(zone)))
        }
        (Operand::Span(left), Operand::Span(right)) => left.compare(right),
        _ => None,
    }
}

/// The world is open: a literal of unknown value may equal any other that has no language tag.
fn equal(left: &Value<'_>, right: &Value<'_>, zone: Zone) -> Option<bool> {
    match (left.operand(), right.operand()) {
        (Operand::Triple(left), Operand::Triple(right)) => {
            let (left, right) = (left.components()?, right.components()?);
            if left[..2] == right[..2] { equal(&Value::of(&left[2]), &Value::of(&right[2]), zone) } else { Some(false) }
        }
        (Operand::Node | Operand::Triple(_) | Operand::Text(_, Some(_)), _)
        | (_, Operand::Node | Operand::Triple(_) | Operand::Text(_, Some(_)))
        | (Operand::Text(..), Operand::Text(..)) => Some(same_term(left, right)),
        (Operand::Opaque, _) | (_, Operand::Opaque) => same_term(left, right).then_some(true),
        (Operand::Span(left), Operand::Span(right)) => {
            Some((left.months, left.seconds) == (right.months, right.seconds))
        }
        (left, right) => Some(order(left, right, zone) == Some(Ordering::Equal)),
    }
}

fn same_term(left: &Value<'_>, right: &Value<'_>) -> bool {
    match (left.as_term(), right.as_term()) {
        (Some(left), Some(right)) => left == right,
        _ => left.datatype() == right.datatype() && left.language() == right.language() && left.text() == right.text(),
    }
}
