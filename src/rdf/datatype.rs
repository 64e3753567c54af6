//! Which texts are values of a datatype: <https://www.w3.org/TR/xmlschema11-2/#built-in-datatypes>.

use std::str::FromStr;

use oxsdatatypes as xsd;

pub(crate) const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// Any text passes for a datatype that is not known here.
pub(crate) fn admits(datatype: &str, text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_zero = digits.bytes().all(|digit| digit == b'0');
    let (is_negative, is_positive) = (text.starts_with('-') && !is_zero, !text.starts_with('-') && !is_zero);
    match datatype.strip_prefix(XSD).unwrap_or_default() {
        "boolean" => matches!(text, "true" | "false" | "1" | "0"),
        "integer" => is_digits(digits),
        "nonNegativeInteger" => is_digits(digits) && !is_negative,
        "nonPositiveInteger" => is_digits(digits) && !is_positive,
        "positiveInteger" => is_digits(digits) && is_positive,
        "negativeInteger" => is_digits(digits) && is_negative,
        "long" => is::<i64>(text),
        "int" => is::<i32>(text),
        "short" => is::<i16>(text),
        "byte" => is::<i8>(text),
        "unsignedLong" => is::<u64>(text),
        "unsignedInt" => is::<u32>(text),
        "unsignedShort" => is::<u16>(text),
        "unsignedByte" => is::<u8>(text),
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
        _ => true,
    }
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit())
}

fn is<T: FromStr>(text: &str) -> bool {
    text.parse::<T>().is_ok()
}
