//! Dates, times and durations on one timeline: <https://www.w3.org/TR/xmlschema11-2/#theSevenPropertyModel>.

use std::cmp::Ordering;

use oxsdatatypes::{
    Date, DateTime, DayTimeDuration, Duration, GDay, GMonth, GMonthDay, GYear, GYearMonth, Time, TimezoneOffset,
    YearMonthDuration,
};

use super::number::{ONE, decimal, units};
use super::value::Operand;
use super::{Value, Zone};
use crate::rdf::{Term, Xsd};

// Lengths and instants are in decimal units of a second.
const MICROSECOND: i128 = ONE / 1_000_000;
const MINUTE: i128 = 60 * ONE;
const DAY: i128 = 24 * 60 * MINUTE;
/// The timeline starts with the year 1.
const UNIX_EPOCH: i128 = 719_162 * DAY;

/// A value of a date or time type, as the `xsd:dateTime` at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) kind: Xsd,
    pub(super) at: DateTime,
}

impl Moment {
    /// All these types share one binary form: a place on the timeline, then the zone.
    pub(super) fn new(kind: Xsd, bytes: [u8; 18]) -> Self {
        Self { kind, at: DateTime::from_be_bytes(bytes) }
    }

    pub(super) fn parse(kind: Xsd, text: &str) -> Option<Self> {
        let bytes = match kind {
            Xsd::DateTime => text.parse().map(DateTime::to_be_bytes),
            Xsd::Date => text.parse().map(Date::to_be_bytes),
            Xsd::Time => text.parse().map(Time::to_be_bytes),
            Xsd::GYearMonth => text.parse().map(GYearMonth::to_be_bytes),
            Xsd::GYear => text.parse().map(GYear::to_be_bytes),
            Xsd::GMonthDay => text.parse().map(GMonthDay::to_be_bytes),
            Xsd::GDay => text.parse().map(GDay::to_be_bytes),
            Xsd::GMonth => text.parse().map(GMonth::to_be_bytes),
            _ => return None,
        };
        let mut at = DateTime::from_be_bytes(bytes.ok()?);
        // XML Schema puts a year or a month at its last day.
        if matches!(kind, Xsd::GYear | Xsd::GYearMonth) {
            let month = if kind == Xsd::GYear { 1 } else { at.month() };
            let days = days_before(i128::from(at.year()) * 12 + i128::from(at.month()) - 3)
                - days_before(i128::from(at.year()) * 12 + i128::from(month) - 3)
                + i128::from(at.day() - 1);
            at = at.checked_sub_day_time_duration(DayTimeDuration::new(decimal(days * DAY)))?;
        }
        Some(Self { kind, at })
    }

    /// The type that stands for all that this one compares with. Those with a year share one timeline.
    pub(super) fn family(self) -> Xsd {
        if matches!(self.kind, Xsd::Date | Xsd::GYearMonth | Xsd::GYear) { Xsd::DateTime } else { self.kind }
    }

    /// From microseconds since 1970, and the zone's minutes east.
    #[inline]
    pub(super) fn from_micros(kind: Xsd, micros: i64, zone: Option<i16>) -> Self {
        let mut bytes = [u8::MAX; 18];
        bytes[..16].copy_from_slice(&(UNIX_EPOCH + i128::from(micros) * MICROSECOND).to_be_bytes());
        zone.inspect(|minutes| bytes[16..].copy_from_slice(&minutes.to_be_bytes()));
        Self::new(kind, bytes)
    }

    /// The term of an `xsd:dateTime`, if it is inline.
    pub(super) fn to_inline(self) -> Option<Term> {
        let since = self.place().checked_sub(UNIX_EPOCH)?;
        let micros = Some(to_micros(since)).filter(|&micros| i128::from(micros) * MICROSECOND == since)?;
        Term::inline_date_time(micros, self.at.timezone_offset().map(|zone| i16::from_be_bytes(zone.to_be_bytes())))
    }

    /// The place on the timeline, as if a missing zone were UTC.
    fn place(self) -> i128 {
        let [place @ .., _, _] = self.at.to_be_bytes();
        i128::from_be_bytes(place)
    }

    /// The offset that `zone` has at this moment, in seconds.
    pub(super) fn offset_in(self, zone: Zone) -> i32 {
        let seconds = || self.place().saturating_sub(UNIX_EPOCH).div_euclid(ONE);
        if self.at.timezone_offset().is_some() { zone.offset_at(seconds()) } else { zone.offset_of_local(seconds) }
    }

    /// The place on the timeline.
    pub(super) fn instant(self, zone: Zone) -> i128 {
        let assumed = if self.at.timezone_offset().is_some() { 0 } else { self.offset_in(zone) };
        self.place().saturating_sub(i128::from(assumed) * ONE)
    }

    pub(super) fn micros(self, zone: Zone) -> i64 {
        to_micros(self.instant(zone).saturating_sub(UNIX_EPOCH))
    }

    /// Whether the two can be subtracted.
    pub(super) fn is_measured_from(self, earlier: Self) -> bool {
        self.family() == earlier.family() && matches!(self.family(), Xsd::DateTime | Xsd::Time)
    }

    /// `None` on overflow.
    pub(super) fn since(self, earlier: Self, zone: Zone) -> Option<Value<'static>> {
        let seconds = self.instant(zone).checked_sub(earlier.instant(zone))?;
        Span { kind: Xsd::DayTimeDuration, months: 0, seconds }.into_value()
    }

    /// Whether the duration can be added.
    pub(super) fn takes(self, span: Span) -> bool {
        matches!(self.kind, Xsd::DateTime | Xsd::Date)
            || (self.kind == Xsd::Time && span.kind != Xsd::YearMonthDuration)
    }

    /// `None` on overflow.
    pub(super) fn plus(self, span: Span) -> Option<Value<'static>> {
        // Months and seconds go in separately: given both, the library counts the days off month by month.
        let mut at = self.at;
        if span.months != 0 && self.kind != Xsd::Time {
            at = at.checked_add_year_month_duration(YearMonthDuration::new(span.months))?;
        }
        let at = at.checked_add_day_time_duration(DayTimeDuration::new(decimal(span.seconds)))?;
        match self.kind {
            Xsd::Date => at.try_into().ok().map(Value::Date),
            Xsd::Time => Some(Value::Time(at.into())),
            _ => Some(Value::DateTime(at)),
        }
    }
}

/// A value of a duration type.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) kind: Xsd,
    pub(super) months: i64,
    /// In decimal units.
    pub(super) seconds: i128,
}

impl Span {
    /// The years and months from which XML Schema measures durations to order them.
    const STARTS: [(i128, i128); 4] = [(1696, 9), (1697, 2), (1903, 3), (1903, 7)];

    pub(super) fn new(kind: Xsd, length: Duration) -> Self {
        let minutes = (i128::from(length.days()) * 24 + i128::from(length.hours())) * 60 + i128::from(length.minutes());
        Self {
            kind,
            months: length.years() * 12 + length.months(),
            seconds: minutes * MINUTE + units(length.seconds()),
        }
    }

    pub(super) fn parse(kind: Xsd, text: &str) -> Option<Self> {
        let length = match kind {
            Xsd::YearMonthDuration => text.parse::<YearMonthDuration>().map(Duration::from),
            Xsd::DayTimeDuration => text.parse::<DayTimeDuration>().map(Duration::from),
            _ => text.parse(),
        };
        Some(Self::new(kind, length.ok()?))
    }

    pub(super) fn into_value(self) -> Option<Value<'static>> {
        // The library cannot write the least value of either part.
        self.negated()?;
        match self.kind {
            Xsd::YearMonthDuration => Some(Value::YearMonthDuration(YearMonthDuration::new(self.months))),
            Xsd::DayTimeDuration => Some(Value::DayTimeDuration(DayTimeDuration::new(decimal(self.seconds)))),
            _ => self.duration().map(Value::Duration),
        }
    }

    /// `None` if the months and the seconds have opposite signs, which no duration can.
    pub(super) fn duration(self) -> Option<Duration> {
        Duration::new(self.months, decimal(self.seconds)).ok()
    }

    pub(super) fn micros(self) -> Option<i64> {
        (self.months == 0).then(|| to_micros(self.seconds))
    }

    pub(super) fn negated(self) -> Option<Self> {
        Some(Self { months: self.months.checked_neg()?, seconds: self.seconds.checked_neg()?, ..self })
    }

    pub(super) fn plus(self, other: Self) -> Option<Self> {
        Some(Self {
            kind: if self.kind == other.kind { self.kind } else { Xsd::Duration },
            months: self.months.checked_add(other.months)?,
            seconds: self.seconds.checked_add(other.seconds)?,
        })
    }

    /// `None` where the order depends on the calendar, as for a month and 30 days.
    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        let order = self.rank()?.cmp(&other.rank()?);
        let agrees = |&start| Some(self.length_from(start)?.cmp(&other.length_from(start)?) == order);
        (self.months == other.months || Self::STARTS.iter().all(|start| agrees(start) == Some(true))).then_some(order)
    }

    /// A length whose order extends [`Self::compare`].
    pub(super) fn rank(self) -> Option<i128> {
        self.length_from(Self::STARTS[0])
    }

    fn length_from(self, (year, month): (i128, i128)) -> Option<i128> {
        if self.months == 0 {
            return Some(self.seconds);
        }
        let start = year * 12 + month - 3;
        (days_before(start + i128::from(self.months)) - days_before(start)).checked_mul(DAY)?.checked_add(self.seconds)
    }
}

/// The offset of a time zone that a duration stands for.
pub(super) fn offset(value: &Value<'_>) -> Option<TimezoneOffset> {
    let Operand::Span(span) = value.operand() else { return None };
    span.duration()?.try_into().ok()
}

/// The days in so many months from March of the year 0. Starting in March puts each leap day last in its year.
fn days_before(months: i128) -> i128 {
    let (years, months) = (months.div_euclid(12), months.rem_euclid(12));
    years * 365 + years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400) + (153 * months + 2) / 5
}

fn to_micros(length: i128) -> i64 {
    length.div_euclid(MICROSECOND).clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
