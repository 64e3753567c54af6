//! XPath's functions, called by IRI: <https://www.w3.org/TR/xpath-functions-31/>.
//!
//! Floating-point results come from `libm`, so that every node of a cluster computes the same bits.

mod calendar;
mod numbers;
mod picture;
mod text;

use std::ops::RangeInclusive;

use spargebra::algebra::Function as Name;

use super::argument::Parameter;
use super::{Outcome, Value, Zone, bucket};
use crate::sparql::aggregates::TW;
use crate::{Error, Result};

const FN: &str = "http://www.w3.org/2005/xpath-functions#";
const MATH: &str = "http://www.w3.org/2005/xpath-functions/math#";

/// The function that takes NOW() as a hidden argument, because a named zone's offset changes.
pub const IMPLICIT_TIMEZONE: &str = "http://www.w3.org/2005/xpath-functions#implicit-timezone";
/// The function that calls the one that its first argument names.
pub const APPLY: &str = "http://www.w3.org/2005/xpath-functions#apply";

/// It is given as many arguments as its definition allows.
pub(super) type Body = fn(&[Value<'_>], Zone) -> Outcome<Value<'static>>;

pub(super) enum Definition {
    /// Another name for one of SPARQL's functions.
    Alias(Name),
    Own(Body, &'static [Parameter]),
    /// A function from one double to another.
    Math(fn(f64) -> f64),
}

/// The function with this IRI, if there is one. Fails if it does not take so many arguments.
pub(super) fn find(iri: &str, arguments: usize) -> Result<Option<Definition>> {
    let found = iri.strip_prefix(FN).and_then(general).or_else(|| math(iri.strip_prefix(MATH)?));
    let found = found.or_else(|| own(iri.strip_prefix(TW)?));
    let Some((counts, definition)) = found else { return Ok(None) };
    if counts.contains(&arguments) {
        return Ok(Some(definition));
    }
    let (least, most) = counts.into_inner();
    let counts = if least == most { least.to_string() } else { format!("{least} or {most}") };
    Err(Error::Invalid(format!("<{iri}> is supported with {counts} argument(s), not {arguments}")))
}

/// The broker's own functions are defined in the same way.
fn own(name: &str) -> Option<(RangeInclusive<usize>, Definition)> {
    (name == "bucket").then_some((2..=2, Definition::Own(bucket::bucket, &bucket::PARAMETERS)))
}

fn general(name: &str) -> Option<(RangeInclusive<usize>, Definition)> {
    use Definition::{Alias, Own};
    use Parameter::{Any, Integer, Number, Offset, Text};
    Some(match name {
        "abs" => (1..=1, Alias(Name::Abs)),
        "ceiling" => (1..=1, Alias(Name::Ceil)),
        "floor" => (1..=1, Alias(Name::Floor)),
        "round" => (1..=2, Own(|all, _| numbers::round(all, numbers::Ties::Up), &[Number, Integer])),
        "round-half-to-even" => (1..=2, Own(|all, _| numbers::round(all, numbers::Ties::ToEven), &[Number, Integer])),
        "numeric-mod" => (2..=2, Own(numbers::remainder, &[Number])),
        "numeric-integer-divide" => (2..=2, Own(numbers::whole_quotient, &[Number])),
        "format-number" => (2..=2, Own(picture::format_number, &[Number, picture::PICTURE])),

        "concat" => (0..=usize::MAX, Own(text::concat, &[])),
        "substring" => (2..=3, Alias(Name::SubStr)),
        "string-length" => (1..=1, Alias(Name::StrLen)),
        "normalize-space" => (1..=1, Own(text::normalize_space, &[])),
        "normalize-unicode" => (1..=2, Own(text::normalize_unicode, &[Text, text::FORM])),
        "upper-case" => (1..=1, Alias(Name::UCase)),
        "lower-case" => (1..=1, Alias(Name::LCase)),
        "contains" => (2..=2, Alias(Name::Contains)),
        "starts-with" => (2..=2, Alias(Name::StrStarts)),
        "ends-with" => (2..=2, Alias(Name::StrEnds)),
        "substring-before" => (2..=2, Alias(Name::StrBefore)),
        "substring-after" => (2..=2, Alias(Name::StrAfter)),
        "matches" => (2..=3, Alias(Name::Regex)),
        "replace" => (3..=4, Alias(Name::Replace)),
        "encode-for-uri" => (1..=1, Alias(Name::EncodeForUri)),

        "boolean" => (1..=1, Own(|all, _| Ok(all[0].effective_boolean().map(Value::Boolean)), &[])),
        "not" => (1..=1, Own(|all, _| Ok(all[0].effective_boolean().map(|truth| Value::Boolean(!truth))), &[])),
        "error" => (0..=1, Own(|_, _| Ok(None), &[])),

        "dateTime" => (2..=2, Own(calendar::date_time, &calendar::DATE_AND_TIME)),
        "year-from-dateTime" | "year-from-date" => (1..=1, Alias(Name::Year)),
        "month-from-dateTime" | "month-from-date" => (1..=1, Alias(Name::Month)),
        "day-from-dateTime" | "day-from-date" => (1..=1, Alias(Name::Day)),
        "hours-from-dateTime" | "hours-from-time" => (1..=1, Alias(Name::Hours)),
        "minutes-from-dateTime" | "minutes-from-time" => (1..=1, Alias(Name::Minutes)),
        "seconds-from-dateTime" | "seconds-from-time" => (1..=1, Alias(Name::Seconds)),
        "timezone-from-dateTime" | "timezone-from-date" | "timezone-from-time" => (1..=1, Alias(Name::Timezone)),
        "years-from-duration" => (1..=1, Own(|all, _| calendar::part(all, |it| it.years().into()), &[])),
        "months-from-duration" => (1..=1, Own(|all, _| calendar::part(all, |it| it.months().into()), &[])),
        "days-from-duration" => (1..=1, Own(|all, _| calendar::part(all, |it| it.days().into()), &[])),
        "hours-from-duration" => (1..=1, Own(|all, _| calendar::part(all, |it| it.hours().into()), &[])),
        "minutes-from-duration" => (1..=1, Own(|all, _| calendar::part(all, |it| it.minutes().into()), &[])),
        "seconds-from-duration" => (1..=1, Own(calendar::seconds, &[])),
        "adjust-dateTime-to-timezone" | "adjust-date-to-timezone" | "adjust-time-to-timezone" => {
            (1..=2, Own(calendar::adjust, &[Any, Offset]))
        }
        "implicit-timezone" => (0..=0, Own(calendar::implicit_timezone, &[])),
        _ => return None,
    })
}

fn math(name: &str) -> Option<(RangeInclusive<usize>, Definition)> {
    let binary = |body| Some((2..=2, Definition::Own(body, &[Parameter::Number])));
    let unary: fn(f64) -> f64 = match name {
        "pi" => return Some((0..=0, Definition::Own(|_, _| Ok(Some(Value::Double(std::f64::consts::PI))), &[]))),
        "pow" => return binary(|all, _| numbers::on_doubles(all, libm::pow)),
        "atan2" => return binary(|all, _| numbers::on_doubles(all, libm::atan2)),
        "exp" => libm::exp,
        "exp10" => libm::exp10,
        "log" => libm::log,
        "log10" => libm::log10,
        "sqrt" => libm::sqrt,
        "sin" => libm::sin,
        "cos" => libm::cos,
        "tan" => libm::tan,
        "asin" => libm::asin,
        "acos" => libm::acos,
        "atan" => libm::atan,
        _ => return None,
    };
    Some((1..=1, Definition::Math(unary)))
}
