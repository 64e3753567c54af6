//! Lengths of time as users write them: <https://www.w3.org/TR/xmlschema11-2/#duration>.

use std::time::Duration;

use oxsdatatypes::{DayTimeDuration, Double};
use serde_json::Value;

use crate::{Error, Result};

const DAY: f64 = 24.0 * 3600.0;

/// Longer than anything lasts here, and short enough that every clock can count it.
const LONGEST: f64 = 1000.0 * 366.0 * DAY;

/// Reads the value of a member, to the millisecond. A month or a year counts as the longest that there is.
pub(crate) fn parse(member: &str, text: &str) -> Result<Duration> {
    let seconds = text.parse::<oxsdatatypes::Duration>().ok().map(|length| {
        let days = length.years() as f64 * 366.0 + length.months() as f64 * 31.0 + length.days() as f64;
        days * DAY + (length.hours() * 3600 + length.minutes() * 60) as f64 + f64::from(Double::from(length.seconds()))
    });
    let seconds = seconds.filter(|seconds| (0.0..=LONGEST).contains(seconds)).ok_or_else(|| {
        let expected = "an xsd:duration of up to 1,000 years, such as \"P7D\", \"PT12H\" or \"PT0.5S\"";
        Error::Invalid(format!("\"{member}\" must be {expected}, not \"{text:.200}\""))
    })?;
    Ok(Duration::from_millis((seconds * 1000.0).round() as u64))
}

/// Reads a member of a JSON object, unless it is absent or `null`.
pub(crate) fn member(object: &Value, name: &str) -> Result<Option<Duration>> {
    match &object[name] {
        Value::Null => Ok(None),
        Value::String(text) => parse(name, text).map(Some),
        _ => Err(Error::Invalid(format!("\"{name}\" must be a string with an xsd:duration, such as \"PT30S\""))),
    }
}

/// The text that [`parse`] takes for this length.
pub(crate) fn show(length: Duration) -> Option<String> {
    DayTimeDuration::try_from(length).ok().map(|length| length.to_string())
}
