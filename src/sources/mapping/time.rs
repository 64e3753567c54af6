//! Dates and times as devices and spreadsheets write them. One that is valid as it stands, with its zone, keeps its text.

use std::fmt::Write;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::field::checked;
use super::number::without_exponent;
use crate::rdf::Term;
use crate::rdf::datatype::{XSD, is_digits};
use crate::{Error, Result};

/// Each with how many digits of nanoseconds its unit has.
const EPOCHS: [(&str, usize); 5] = [
    ("epoch-seconds", 9),
    ("epoch-milliseconds", 6),
    ("epoch-millis", 6),
    ("epoch-microseconds", 3),
    ("epoch-nanoseconds", 0),
];

pub(super) struct TimeFormat {
    datatype: String,
    is_date: bool,
    notation: Notation,
    /// That of times which have none.
    zone: Option<TimeZone>,
}

enum Notation {
    /// ISO 8601, also with a space before the time.
    Iso,
    Epoch(usize),
    /// As for `strptime`.
    Pattern(String),
}

impl TimeFormat {
    /// `None` unless the datatype is that of dates, or of dates with times.
    pub(super) fn new(datatype: &str, format: Option<&str>, zone: Option<TimeZone>) -> Result<Option<Self>> {
        let Some(name @ ("dateTime" | "dateTimeStamp" | "date")) = datatype.strip_prefix(XSD) else { return Ok(None) };
        let notation = match format {
            None => Notation::Iso,
            Some(format) if let Some((_, digits)) = EPOCHS.iter().find(|(it, _)| *it == format) => {
                Notation::Epoch(*digits)
            }
            Some(format) => {
                let pattern = Notation::Pattern(format.into());
                let sample = strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC));
                sample.ok().and_then(|sample| pattern.parse(&sample)).ok_or_else(|| {
                    Error::Invalid(format!(
                        "\"{format:.100}\" is no \"format\" of times: give epoch-seconds, epoch-milliseconds, \
                         epoch-microseconds, epoch-nanoseconds, or a pattern with a date, such as \"%d/%m/%Y %H:%M\""
                    ))
                })?;
                pattern
            }
        };
        Ok(Some(Self { datatype: datatype.into(), is_date: name == "date", notation, zone }))
    }

    pub(super) fn term(&self, text: &str, buffer: &mut String) -> Result<Term, String> {
        if let Notation::Iso = self.notation {
            let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
            buffer.extend([date, if time.is_empty() { "" } else { "T" }, time]);
            if (self.is_date || self.zone.is_none() || time.contains(['Z', '+', '-']))
                && let Ok(term) = checked(buffer, &self.datatype)
            {
                return Ok(term);
            }
            buffer.clear();
        }
        let (mut local, mut offset) = self.notation.parse(text).ok_or_else(|| self.notation.complaint(text))?;
        if self.is_date {
            if let (Notation::Epoch(_), Some(zone), Ok(instant)) =
                (&self.notation, &self.zone, Offset::UTC.to_timestamp(local))
            {
                local = zone.to_datetime(instant);
            }
            return checked(&local.date().to_string(), &self.datatype);
        }
        // A time that the clocks skip or repeat has the offset from before they changed, as it has in a query.
        if let (None, Some(zone)) = (offset, &self.zone) {
            let zoned = local.to_zoned_datetime(zone.clone()).map_err(|_| self.notation.complaint(text))?;
            (local, offset) = (zoned.datetime(), Some(zoned.offset()));
        }
        // XSD has no offsets with seconds.
        if let Some(Ok(instant)) = offset.filter(|it| it.seconds() % 60 != 0).map(|it| it.to_timestamp(local)) {
            (local, offset) = (Offset::UTC.to_datetime(instant), Some(Offset::UTC));
        }
        _ = write!(buffer, "{local}");
        _ = match offset.map(|offset| offset.seconds() / 60) {
            None => Ok(()),
            Some(0) => write!(buffer, "Z"),
            Some(east) => {
                write!(buffer, "{}{:02}:{:02}", if east < 0 { '-' } else { '+' }, east.abs() / 60, east.abs() % 60)
            }
        };
        checked(buffer, &self.datatype)
    }
}

impl Notation {
    fn parse(&self, text: &str) -> Option<(DateTime, Option<Offset>)> {
        let in_utc = |instant| Some((Offset::UTC.to_datetime(instant), Some(Offset::UTC)));
        match self {
            Self::Iso => {
                let pieces = Pieces::parse(text).ok()?;
                let (time, offset) = (pieces.time().unwrap_or(Time::MIN), pieces.to_numeric_offset());
                // The name of a zone in brackets would be lost.
                (offset.is_some() || pieces.time_zone_annotation().is_none())
                    .then(|| (pieces.date().to_datetime(time), offset))
            }
            Self::Epoch(digits) => {
                let text = without_exponent(text.into())?;
                let (whole, fraction) = text.split_once('.').unwrap_or((&text, "0"));
                let is_number = is_digits(whole.strip_prefix('-').unwrap_or(whole)) && is_digits(fraction);
                let nanoseconds = is_number.then(|| format!("{whole}{fraction:0<digits$.digits$}"))?.parse().ok()?;
                in_utc(Timestamp::from_nanosecond(nanoseconds).ok()?)
            }
            Self::Pattern(pattern) => {
                let parts = BrokenDownTime::parse(pattern, text).ok().filter(|it| it.iana_time_zone().is_none())?;
                // `%Y` also reads a year of two digits, as one of the first century.
                let local = || Some((parts.to_datetime().ok().filter(|it| it.year() >= 100)?, parts.offset()));
                parts.timestamp().map_or_else(local, in_utc)
            }
        }
    }

    fn complaint(&self, text: &str) -> String {
        match self {
            Self::Iso => format!(
                "\"{text:.200}\" is not a time such as 2024-03-01T12:30:00; give the field a \"format\", such as \
                 \"%d/%m/%Y %H:%M\" or \"epoch-seconds\""
            ),
            Self::Epoch(_) => format!("\"{text:.200}\" is not a time since 1970 in the unit of the field's \"format\""),
            Self::Pattern(pattern) => format!("\"{text:.200}\" is not a time in the \"format\" \"{pattern}\""),
        }
    }
}
