//! The functions that Oxigraph's crates evaluate: hashes, casts to dates and durations, and a few more.

use oxigraph::model::{Literal, Term as OxTerm};
use spareval::QueryEvaluator;
use sparopt::algebra::{Expression, Function};

use super::cast::WHITE_SPACE;
use super::value::Operand;
use super::{Outcome, Value, allow_string, or_error};
use crate::rdf::Term;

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

pub(super) fn encode_for_uri(arguments: &[Value<'_>]) -> Outcome<Value<'static>> {
    let (text, _) = or_error!(arguments.first().and_then(Value::string));
    let escaped = text.bytes().filter(|byte| !byte.is_ascii_alphanumeric() && !b"-_.~".contains(byte)).count();
    allow_string(text.len() + 2 * escaped)?;
    Ok(if escaped == 0 { Some(Value::String(text.to_owned())) } else { evaluate(&Function::EncodeForUri, arguments) })
}

fn to_oxigraph(value: &Value<'_>) -> OxTerm {
    value.clone().into_term().spelling().as_oxigraph().into_owned()
}

fn from_oxigraph(term: OxTerm) -> Value<'static> {
    Value::owned(Term::from(term.as_ref()))
}
