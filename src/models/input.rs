//! What the transformers have made of one feature: its way from a term to the columns that the estimator sees.

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::Packed;
use crate::engine::scalar::Value;
use crate::rdf::{Kind, Term};

/// Sums of squares of larger numbers could overflow.
const LARGEST: f64 = 1e100;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Input {
    /// One column. Any sequence of scalers comes to one [`Scaling`].
    Number(Scaling),
    /// A column for each term, which is 1 for that term. Another term has 0 in all.
    Category {
        terms: Terms,
        /// The place of the term that stands in for a missing one.
        fill: Option<usize>,
    },
}

/// `(value - shift) * scale`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "Packed<f64>", try_from = "Packed<f64>")]
pub(super) struct Scaling {
    pub shift: f64,
    pub scale: f64,
    /// What the column has if the value is missing.
    pub fill: Option<f64>,
}

impl From<Scaling> for Packed<f64> {
    fn from(Scaling { shift, scale, fill }: Scaling) -> Self {
        Self([shift, scale].into_iter().chain(fill).collect())
    }
}

impl TryFrom<Packed<f64>> for Scaling {
    type Error = &'static str;

    fn try_from(numbers: Packed<f64>) -> Result<Self, Self::Error> {
        let [shift, scale, fill @ ..] = &*numbers else { return Err("a scaling has too few numbers") };
        Ok(Self { shift: *shift, scale: *scale, fill: fill.first().copied() })
    }
}

impl Scaling {
    #[inline]
    pub(super) fn apply(&self, value: Option<f64>) -> Option<f64> {
        value.map(|value| (value - self.shift) * self.scale).or(self.fill)
    }
}

/// The value, if it is a number that a model can work with.
#[inline]
pub(super) fn number(value: &Value<'_>) -> Option<f64> {
    value.quantity().filter(|number| number.abs() <= LARGEST)
}

impl Input {
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Number(_) => 1,
            Self::Category { terms, .. } => terms.0.len(),
        }
    }

    /// Appends the value's columns. `None` if it has none.
    #[inline]
    pub(super) fn encode(&self, value: Option<&Value<'_>>, row: &mut impl Extend<f64>) -> Option<()> {
        match (self, value) {
            (Self::Number(scaling), Some(value)) => row.extend([scaling.apply(Some(number(value)?))?]),
            (Self::Number(scaling), None) => row.extend([scaling.fill?]),
            (Self::Category { terms, fill }, _) => {
                let place = match value {
                    Some(value) if let Some(term) = value.as_term() => terms.0.get_index_of(term),
                    Some(computed) => terms.0.get_index_of(&computed.clone().into_term()),
                    None => Some((*fill)?),
                };
                row.extend((0..terms.0.len()).map(|column| f64::from(Some(column) == place)));
            }
        }
        Some(())
    }
}

/// Classes or categories, in order. None is a triple term.
#[derive(Default)]
pub(super) struct Terms(pub IndexSet<Term, foldhash::fast::RandomState>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum StoredTerm {
    Iri(String),
    Blank(String),
    /// With its language tag.
    Text(String, String),
    /// With its datatype.
    Literal(String, String),
}

impl Serialize for Terms {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|term| match (term.language(), term.datatype()) {
            (Some(language), _) => StoredTerm::Text(term.text().into(), language.into()),
            (None, Some(datatype)) => StoredTerm::Literal(term.text().into(), datatype.into()),
            _ if term.kind() == Kind::Blank => StoredTerm::Blank(term.text().into()),
            _ => StoredTerm::Iri(term.text().into()),
        }))
    }
}

impl<'de> Deserialize<'de> for Terms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let term = |stored: &StoredTerm| match stored {
            StoredTerm::Iri(iri) => Term::iri(iri),
            StoredTerm::Blank(label) => Term::blank(label),
            StoredTerm::Text(text, language) => Term::lang_string(text, language),
            StoredTerm::Literal(text, datatype) => Term::typed(text, datatype),
        };
        Ok(Self(Vec::deserialize(deserializer)?.iter().map(term).collect()))
    }
}
