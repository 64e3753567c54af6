//! What the transformers have made of one feature: its way from a term to the columns that the estimator sees.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::Packed;
use crate::engine::scalar::Value;
use crate::rdf::{Kind, Term, Xsd};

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
        /// The place of the term that stands in for a missing one. Past the last, it counts as another term.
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
            Self::Category { terms, .. } => terms.len(),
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
                    Some(value) => terms.place(value),
                    None => Some((*fill)?),
                };
                row.extend((0..terms.len()).map(|column| f64::from(Some(column) == place)));
            }
        }
        Some(())
    }
}

/// One term for all that are the same class or category: equal numbers are, and so are equal booleans.
pub(super) fn identity(value: &Value<'_>) -> Term {
    /// From here on, different integers may have one double.
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let is_boolean =
        matches!(value, Value::Boolean(_)) || value.as_term().is_some_and(|it| it.kind() == Kind::Typed(Xsd::Boolean));
    match value.quantity().filter(|number| number.abs() < EXACT) {
        Some(number) if is_boolean => Term::boolean(number > 0.0),
        Some(number) if number.fract() == 0.0 => Term::integer(number as i128),
        Some(number) => Value::Double(number).into_term(),
        None => value.as_term().cloned().unwrap_or_else(|| value.clone().into_term()),
    }
}

/// Classes or categories, in order, each by its [`identity`]. None is a triple term.
#[derive(Default)]
pub(super) struct Terms(IndexMap<Term, Term, foldhash::fast::RandomState>);

impl FromIterator<Term> for Terms {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        let entry = |term: Term| {
            let identity = identity(&Value::of(&term));
            (identity, term)
        };
        Self(terms.into_iter().map(entry).collect())
    }
}

impl Terms {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Term> {
        self.0.values()
    }

    pub(super) fn get(&self, place: usize) -> Option<&Term> {
        self.0.get_index(place).map(|(_, term)| term)
    }

    pub(super) fn place(&self, value: &Value<'_>) -> Option<usize> {
        self.0.get_index_of(&identity(value))
    }
}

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
        serializer.collect_seq(self.iter().map(|term| match (term.language(), term.datatype()) {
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
        Ok(Vec::deserialize(deserializer)?.iter().map(term).collect())
    }
}
