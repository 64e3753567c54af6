//! The functions that Oxigraph's crates evaluate: hashes, casts to dates and durations, GeoSPARQL and a few more.

use std::panic::catch_unwind;

use oxigraph::model::{Literal, Term as OxTerm};
use spareval::QueryEvaluator;
use sparopt::algebra::{Expression, Function};

use super::cast::WHITE_SPACE;
use super::value::Operand;
use super::{Value, longest_string};
use crate::rdf::Term;

/// The geometry parsers recurse, so deeper brackets are an evaluation error.
const DEEPEST_GEOMETRY: usize = 32;

pub(super) type GeoFunction = fn(&[OxTerm]) -> Option<OxTerm>;

/// Evaluates a function of literals with `spareval`. The caller has checked the number of arguments.
pub(super) fn evaluate(function: &Function, arguments: &[Value<'_>]) -> Option<Value<'static>> {
    let literals = arguments.iter().map(|argument| match (argument.operand(), to_oxigraph(argument)) {
        (Operand::Opaque, _) => None,
        (Operand::Text(text, None), _) if matches!(function, Function::Custom(_)) => {
            Some(Literal::from(text.trim_matches(WHITE_SPACE)).into())
        }
        (_, OxTerm::Literal(literal)) => Some(literal.into()),
        _ => None,
    });
    let call = Expression::FunctionCall(function.clone(), literals.collect::<Option<_>>()?);
    QueryEvaluator::new().evaluate_expression(&call, []).map(from_oxigraph)
}

pub(super) fn encode_for_uri(arguments: &[Value<'_>]) -> Option<Value<'static>> {
    let (text, _) = arguments.first()?.string()?;
    let escaped = text.bytes().filter(|byte| !byte.is_ascii_alphanumeric() && !b"-_.~".contains(byte)).count();
    match escaped {
        _ if text.len() + 2 * escaped > longest_string() => None,
        0 => Some(Value::String(text.to_owned())),
        _ => evaluate(&Function::EncodeForUri, arguments),
    }
}

pub(super) fn find_geo(iri: &str) -> Option<GeoFunction> {
    spargeo::GEOSPARQL_EXTENSION_FUNCTIONS.iter().find(|(name, _)| name.as_str() == iri).map(|(_, function)| *function)
}

pub(super) fn evaluate_geo(function: GeoFunction, arguments: &[Value<'_>]) -> Option<Value<'static>> {
    if !arguments.iter().all(|argument| is_shallow(&argument.text())) {
        return None;
    }
    let terms: Vec<_> = arguments.iter().map(to_oxigraph).collect();
    // The geometry algorithms assert that their input is well formed, such as that no coordinate is NaN.
    catch_unwind(|| function(&terms)).ok()?.map(from_oxigraph)
}

fn is_shallow(geometry: &str) -> bool {
    let mut depth = 0_usize;
    geometry.bytes().all(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth <= DEEPEST_GEOMETRY
    })
}

fn to_oxigraph(value: &Value<'_>) -> OxTerm {
    value.clone().into_term().as_oxigraph().into_owned()
}

fn from_oxigraph(term: OxTerm) -> Value<'static> {
    Value::Owned(Term::from(term.as_ref()))
}
