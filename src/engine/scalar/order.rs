//! One total order of terms: <https://www.w3.org/TR/sparql11-query/#modOrderBy>.
//!
//! Promotion makes `=` intransitive, so numbers cannot simply be ordered by `<`. They go by their nearest double and
//! then by their digits. Rounding is monotonic, so that never contradicts `<`.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::number::{Digits, Number, Width};
use super::value::Operand;
use super::{Value, Zone};
use crate::rdf::{Kind, Term};

/// A term's place in the order: unbound, blank nodes, IRIs, literals, then triple terms.
///
/// It agrees with `<` wherever that is defined, and keys are equal only for the same term.
#[derive(Debug, Clone)]
pub struct SortKey {
    tier: Tier,
    /// Orders a tier as far as 128 bits can.
    rank: i128,
    term: Option<Term>,
    /// The text of a term that is ordered by it, unless that is long. Reading it for each comparison would be slow.
    text: Option<Box<str>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    Unbound,
    Blank,
    Iri,
    Text,
    Boolean,
    NotANumber,
    Number,
    /// One tier for each family of date and time types.
    Moment(u8),
    Span,
    Opaque,
    Triple,
}

impl SortKey {
    /// The key of a term, or of an unbound value. Keys to be compared must share a zone.
    pub fn new(term: Option<&Term>, zone: Zone) -> Self {
        if let Some((term, tier)) = term.and_then(|term| Some((term, Tier::of_text(term.kind())?))) {
            let text = term.text();
            let kept = (text.len() > size_of::<i128>() && term.long_len() == 0).then(|| text.as_str().into());
            return Self { tier, rank: rank_text(&text), term: Some(term.clone()), text: kept };
        }
        let (tier, rank) = term.map_or((Tier::Unbound, 0), |term| match Value::of(term).operand() {
            Operand::Boolean(value) => (Tier::Boolean, value.into()),
            Operand::Number(number) => rank_number(number).map_or((Tier::NotANumber, 0), |rank| (Tier::Number, rank)),
            Operand::Moment(moment) => (Tier::Moment(moment.family() as u8), moment.instant(zone)),
            Operand::Span(span) => span.rank().map_or((Tier::Opaque, 0), |rank| (Tier::Span, rank)),
            Operand::Triple(_) => (Tier::Triple, 0),
            Operand::Opaque | Operand::Node | Operand::Text(..) => (Tier::Opaque, 0),
        });
        Self { tier, rank, term: term.cloned(), text: None }
    }

    /// The order of two terms' keys in UTC, for a single comparison.
    pub fn cmp_terms(left: Option<&Term>, right: Option<&Term>) -> Ordering {
        match left.zip(right) {
            Some((left, right)) if left.kind() == Kind::Iri && right.kind() == Kind::Iri => {
                left.text().cmp(&right.text())
            }
            _ => Self::new(left, Zone::default()).cmp(&Self::new(right, Zone::default())),
        }
    }

    /// The term that this is the key of.
    pub fn term(&self) -> Option<&Term> {
        self.term.as_ref()
    }

    /// As `cmp`, but equal for equal values such as 1 and 1.0, so that the next ORDER BY key decides.
    #[inline]
    pub fn cmp_value(&self, other: &Self) -> Ordering {
        self.rank_then(other, |left, right| self.tier.break_tie(left, right))
    }

    #[inline]
    fn rank_then(&self, other: &Self, break_tie: impl FnOnce(&Term, &Term) -> Ordering) -> Ordering {
        (self.tier, self.rank).cmp(&(other.tier, other.rank)).then_with(|| match (&self.term, &other.term) {
            (Some(left), Some(right)) if left != right => {
                let by_text = self.text.as_ref().zip(other.text.as_ref()).map(|(left, right)| left.cmp(right));
                by_text.unwrap_or(Ordering::Equal).then_with(|| break_tie(left, right))
            }
            _ => Ordering::Equal,
        })
    }
}

impl Tier {
    /// The tier of terms of this kind, if they are ordered by their text.
    fn of_text(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Iri => Some(Self::Iri),
            Kind::Blank | Kind::DefaultGraph => Some(Self::Blank),
            Kind::String | Kind::LangString => Some(Self::Text),
            Kind::Typed(_) | Kind::Triple => None,
        }
    }

    /// Compares the values of two terms of equal rank.
    fn break_tie(self, left: &Term, right: &Term) -> Ordering {
        match self {
            Self::Blank | Self::Iri | Self::Text | Self::Opaque => compare_spellings(left, right),
            Self::Triple => component_keys(left).cmp(&component_keys(right)),
            Self::Number => compare_digits(left, right).unwrap_or(Ordering::Equal),
            Self::Unbound | Self::Boolean | Self::NotANumber | Self::Moment(_) | Self::Span => Ordering::Equal,
        }
    }
}

impl Ord for SortKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank_then(other, |left, right| {
            self.tier.break_tie(left, right).then_with(|| compare_spellings(left, right))
        })
    }
}

impl PartialOrd for SortKey {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for SortKey {
    fn eq(&self, other: &Self) -> bool {
        self.term == other.term
    }
}

impl Eq for SortKey {}

/// A row's values for the conditions of an ORDER BY, each with whether it descends. Equal values, such as 1 and 1.0, tie.
#[derive(Debug, Clone, Default)]
pub struct OrderKeys(pub SmallVec<[(SortKey, bool); 1]>);

impl OrderKeys {
    /// The start of the first key. Where two of these differ, they are in that key's ascending order.
    pub fn lead(&self) -> Option<impl Copy + Ord + use<>> {
        self.0.first().map(|(key, _)| (key.tier, (key.rank >> 64) as i64, key.rank as u64))
    }

    /// About the memory that the keys take beyond their own size.
    pub fn heap_bytes(&self) -> usize {
        let texts = self.0.iter().filter_map(|(key, _)| key.text.as_ref()).map(|text| text.len().next_multiple_of(16));
        texts.sum::<usize>() + if self.0.spilled() { self.0.capacity() * size_of::<(SortKey, bool)>() } else { 0 }
    }
}

impl Ord for OrderKeys {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let mut by_key =
            self.0.iter().zip(&other.0).map(
                |((left, descending), (right, _))| {
                    if *descending { right.cmp_value(left) } else { left.cmp_value(right) }
                },
            );
        by_key.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for OrderKeys {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderKeys {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OrderKeys {}

/// `<` does not apply to triple terms, so any fixed zone will do for a time inside one.
fn component_keys(term: &Term) -> OrderKeys {
    OrderKeys(term.components().iter().flatten().map(|it| (SortKey::new(Some(it), Zone::default()), false)).collect())
}

fn compare_spellings(left: &Term, right: &Term) -> Ordering {
    let (left, right) = (left.spelling(), right.spelling());
    left.text()
        .cmp(right.text())
        .then_with(|| (left.language(), left.datatype()).cmp(&(right.language(), right.datatype())))
}

/// The first 16 bytes.
pub(super) fn rank_text(text: &str) -> i128 {
    let mut prefix = [0; 16];
    let length = text.len().min(prefix.len());
    prefix[..length].copy_from_slice(&text.as_bytes()[..length]);
    i128::from_be_bytes(prefix) ^ i128::MIN
}

/// The nearest double, with a true infinity beyond the numerals that round to it. `None` for NaN.
fn rank_number(number: Number<'_>) -> Option<i128> {
    let nearest = number.to_double();
    let infinite = nearest.is_infinite() && number.width() >= Width::Float;
    let magnitude = i128::from(nearest.abs().to_bits()) + i128::from(infinite);
    (!nearest.is_nan()).then_some(if nearest < 0.0 { -magnitude } else { magnitude })
}

/// A double counts as its shortest numeral, so that `0.1` and `0.1e0` are level. `None` for infinities.
fn compare_digits(left: &Term, right: &Term) -> Option<Ordering> {
    fn numeral(term: &Term) -> Option<String> {
        match Value::of(term).operand() {
            Operand::Number(number) if number.width() >= Width::Float => Some(number.to_double().to_string()),
            Operand::Number(_) => Some(term.text().into()),
            _ => None,
        }
    }
    Some(Digits::parse(&numeral(left)?)?.compare(&Digits::parse(&numeral(right)?)?))
}
