//! Which texts are values of a datatype: <https://www.w3.org/TR/xmlschema11-2/#built-in-datatypes>.

use std::str::FromStr;

use oxsdatatypes as xsd;

pub(crate) use super::xsd::NAMESPACE as XSD;
use super::xsd::{Xsd, integer_type_with};

/// Any text passes for a datatype that is not known here.
pub(crate) fn admits(datatype: &str, text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    match datatype.strip_prefix(XSD).unwrap_or_default() {
        "boolean" => matches!(text, "true" | "false" | "1" | "0"),
        "decimal" => is_digits(&digits.replacen('.', "", 1)),
        // Rust also reads "inf", "infinity" and "nan".
        "double" | "float" => digits == "INF" || text == "NaN" || is::<f64>(text) && !text.contains(['n', 'N']),
        "dateTime" => is::<xsd::DateTime>(text),
        "dateTimeStamp" => text.parse::<xsd::DateTime>().is_ok_and(|time| time.timezone_offset().is_some()),
        "date" => is::<xsd::Date>(text),
        "time" => is::<xsd::Time>(text),
        "gYear" => is::<xsd::GYear>(text),
        "gYearMonth" => is::<xsd::GYearMonth>(text),
        "gMonth" => is::<xsd::GMonth>(text),
        "gMonthDay" => is::<xsd::GMonthDay>(text),
        "gDay" => is::<xsd::GDay>(text),
        "duration" => is::<xsd::Duration>(text),
        "dayTimeDuration" => is::<xsd::DayTimeDuration>(text),
        "yearMonthDuration" => is::<xsd::YearMonthDuration>(text),
        _ if Xsd::of(datatype) == Xsd::Integer => {
            let beyond = if text.starts_with('-') { i128::MIN } else { i128::MAX };
            is_digits(digits) && integer_type_with(datatype, text.parse().unwrap_or(beyond)).is_some()
        }
        _ => true,
    }
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}

fn is<T: FromStr>(text: &str) -> bool {
    text.parse::<T>().is_ok()
}
