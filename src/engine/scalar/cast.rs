//! Casts to strings, booleans and numbers: <https://www.w3.org/TR/sparql11-query/#FunctionMapping>.

use std::ops::Range;

use oxigraph::model::vocab::xsd;

use super::Value;
use super::number::{Digits, Number, Width, format_floating};
use super::value::Operand;
use crate::rdf::{Kind, Term, Xsd};

/// The magnitudes at which XPath writes a float or a double without an exponent.
const PLAIN_IN_CASTS: Range<f64> = 1e-6..1e6;

/// The white space that a cast from a string ignores at either end.
pub(super) const WHITE_SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// Unlike STR, this writes a number or a boolean in its canonical form.
pub(super) fn to_string(value: &Value<'_>) -> Option<Value<'static>> {
    Some(Value::String(match value.operand() {
        Operand::Node | Operand::Triple(_) if !value.is(Kind::Iri) => return None,
        Operand::Boolean(value) => value.to_string(),
        Operand::Number(Number::Float(value)) => format_floating(value, PLAIN_IN_CASTS),
        Operand::Number(Number::Double(value)) => format_floating(value, PLAIN_IN_CASTS),
        Operand::Number(number) => number.into_value().text().into_owned(),
        _ => value.text().into_owned(),
    }))
}

/// Casts to `datatype`, which is boolean or numeric and has the value space `kind`.
pub(super) fn to_primitive(value: &Value<'_>, kind: Xsd, datatype: &str) -> Option<Value<'static>> {
    let source = match value.operand() {
        Operand::Text(text, None) => Operand::parse(kind, text.trim_matches(WHITE_SPACE), datatype)?,
        other => other,
    };
    let number = match source {
        Operand::Boolean(value) => Number::Integer(value.into()),
        Operand::Number(number) => number,
        _ => return None,
    };
    match kind {
        Xsd::Boolean => Some(Value::Boolean(number.is_true())),
        Xsd::Double => Some(Value::Double(number.to_double())),
        Xsd::Float => Some(Value::Float(number.to_float())),
        Xsd::Decimal if number.width() == Width::Decimal => Some(number.into_value()),
        Xsd::Decimal => Some(Number::parse_decimal(&number.plain())?.into_value()),
        _ => to_integer(number, datatype),
    }
}

fn to_integer(number: Number<'_>, datatype: &str) -> Option<Value<'static>> {
    let text;
    let integer = match number {
        Number::Integer(_) => number,
        Number::Float(_) | Number::Double(_) => {
            text = format!("{:.0}", number.to_double().trunc());
            Number::parse_integer(&text)?
        }
        Number::Decimal(_) | Number::Long(..) => {
            text = Digits { fraction: "", ..Digits::parse(&number.plain())? }.to_string();
            Number::parse_integer(&text)?
        }
    };
    let value = integer.fits(datatype).then(|| integer.into_value())?;
    Some(if datatype == xsd::INTEGER.as_str() { value } else { Value::owned(Term::typed(&value.text(), datatype)) })
}
