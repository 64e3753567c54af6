//! `tw:bucket`: the start of the interval that holds a time.
//!
//! Intervals are counted from the start of 1970 on the clocks of the broker's zone, so a day begins at its midnight.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::argument::Parameter;
use super::value::Operand;
use super::{Outcome, Value, Zone};

const SECOND: i64 = 1_000_000;

pub(super) const PARAMETERS: [Parameter; 2] = [
    Parameter::Such(|value| instant(value, Zone::default()).is_some(), "an xsd:dateTime or an xsd:date"),
    Parameter::Such(
        |value| width(value).is_some(),
        "a positive duration of either months or days and time, such as \"PT15M\"^^xsd:dayTimeDuration",
    ),
];

enum Width {
    Micros(i64),
    Months(i64),
}

fn width(value: &Value<'_>) -> Option<Width> {
    let Operand::Span(span) = value.operand() else { return None };
    match span.micros() {
        Some(micros) => (micros > 0).then_some(Width::Micros(micros)),
        None => (span.months > 0 && span.seconds == 0).then_some(Width::Months(span.months)),
    }
}

/// Microseconds since 1970, within the years that have calendar rules.
fn instant(value: &Value<'_>, zone: Zone) -> Option<i64> {
    value.moment().and(value.micros(zone)).filter(|&micros| Timestamp::from_microsecond(micros).is_ok())
}

impl Width {
    fn floor(&self, micros: i64) -> Option<i64> {
        match *self {
            Self::Micros(width) => micros.checked_sub(micros.rem_euclid(width)),
            Self::Months(width) => {
                let at = Offset::UTC.to_datetime(Timestamp::from_microsecond(micros).ok()?);
                let months = (i64::from(at.year()) - 1970) * 12 + i64::from(at.month()) - 1;
                let months = months.checked_sub(months.rem_euclid(width))?;
                let year = i16::try_from(1970 + months.div_euclid(12)).ok()?;
                let start = DateTime::new(year, months.rem_euclid(12) as i8 + 1, 1, 0, 0, 0, 0).ok()?;
                Some(Offset::UTC.to_timestamp(start).ok()?.as_second() * SECOND)
            }
        }
    }
}

fn start(time: &Value<'_>, length: &Value<'_>, zone: Zone) -> Option<i64> {
    let seconds = |micros: i64| i128::from(micros.div_euclid(SECOND));
    let offset_at = |micros: i64| i64::from(zone.offset_at(seconds(micros))) * SECOND;
    let time = instant(time, zone)?;
    let local = width(length)?.floor(time + offset_at(time))?;
    let start = local.checked_sub(offset_at(time))?;
    if offset_at(start) == offset_at(time) {
        return Some(start);
    }
    // The clocks have changed since the interval began.
    let before_the_change = local.checked_sub(i64::from(zone.offset_of_local(|| seconds(local))) * SECOND)?;
    Some(if before_the_change <= time { before_the_change } else { start })
}

pub(super) fn bucket(arguments: &[Value<'_>], zone: Zone) -> Outcome<Value<'static>> {
    Ok(start(&arguments[0], &arguments[1], zone).map(Value::instant))
}
