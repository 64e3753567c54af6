//! One total order of the terms that the generator writes: <https://www.w3.org/TR/sparql11-query/#modOrderBy>.
//!
//! SPARQL does not order literals of different types, nor equal values. There this follows the broker's choice.

use std::cmp::Ordering;

use oxigraph::model::Term;
use oxigraph::model::vocab::{rdf, xsd};
use oxsdatatypes::{DateTime, Decimal};
use spargebra::algebra::OrderExpression;

use super::calendar;
use super::solution::components;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Unbound,
    Blank(String),
    Iri(String),
    Text {
        text: String,
        language: Option<String>,
    },
    Boolean(bool),
    Number(Decimal),
    /// The time since the start of the year 1.
    Instant(Decimal),
    Other {
        text: String,
        datatype: String,
    },
    Triple(Vec<Value>),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    value: Value,
    spelling: (String, String),
}

/// A double counts as the shortest numeral that stands for it.
fn shortest(double: f64) -> Decimal {
    let numeral = double.to_string();
    numeral[..numeral.find('.').map_or(usize::MAX, |point| point + 19).min(numeral.len())].parse().unwrap()
}

impl Key {
    pub fn new(term: Option<&Term>) -> Self {
        let plain = |value| Self { value, spelling: Default::default() };
        let literal = match term {
            None => return plain(Value::Unbound),
            Some(Term::BlankNode(blank)) => return plain(Value::Blank(blank.as_str().to_owned())),
            Some(Term::NamedNode(iri)) => return plain(Value::Iri(iri.as_str().to_owned())),
            Some(Term::Literal(literal)) => literal,
            Some(term @ Term::Triple(triple)) => {
                let value = Value::Triple(components(triple).iter().map(|it| Self::new(Some(it)).value).collect());
                return Self { value, spelling: (term.to_string(), String::new()) };
            }
        };
        let (text, datatype) = (literal.value().to_owned(), literal.datatype().as_str().to_owned());
        let spelling = (text.clone(), datatype.clone());
        let value = match literal.datatype() {
            xsd::STRING | rdf::LANG_STRING | rdf::DIR_LANG_STRING => {
                let direction = literal.direction().map(|it| format!("--{it}")).unwrap_or_default();
                Value::Text { text, language: literal.language().map(|tag| format!("{tag}{direction}")) }
            }
            xsd::BOOLEAN => Value::Boolean(text == "true" || text == "1"),
            xsd::INTEGER | xsd::INT | xsd::DECIMAL => Value::Number(text.parse().unwrap()),
            xsd::DOUBLE => Value::Number(shortest(text.parse().unwrap())),
            xsd::FLOAT => Value::Number(shortest(text.parse::<f32>().unwrap().into())),
            _ if let Some(start) = term.and_then(calendar::start) => {
                let origin: DateTime = "0001-01-01T00:00:00Z".parse().unwrap();
                Value::Instant(start.checked_sub(origin).unwrap().as_seconds())
            }
            _ => Value::Other { text, datatype },
        };
        Self { value, spelling }
    }
}

/// Compares by value alone, so that the next condition decides between 1 and 1.0. Keys past the conditions ascend.
pub fn by_conditions(conditions: &[OrderExpression], left: &[Key], right: &[Key]) -> Ordering {
    let orderings = left.iter().zip(right).enumerate().map(|(place, (left, right))| match conditions.get(place) {
        Some(OrderExpression::Desc(_)) => right.value.cmp(&left.value),
        _ => left.value.cmp(&right.value),
    });
    orderings.fold(Ordering::Equal, Ordering::then)
}
