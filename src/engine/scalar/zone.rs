//! The time zone of timestamps that have none.

use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use oxsdatatypes::Time;

use crate::Error;

/// The built-in zones by name. The rules of each are read when it is first named.
static NAMED: LazyLock<Vec<(String, OnceLock<TimeZone>)>> =
    LazyLock::new(|| TimeZoneDatabase::bundled().available().map(|name| (name.to_string(), OnceLock::new())).collect());

/// The zone in which a timestamp without one is compared and subtracted. The default is UTC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Zone {
    minutes_east: i16,
    /// The place in [`NAMED`] of a zone whose rules apply instead of `minutes_east`.
    named: Option<u16>,
}

impl Zone {
    fn rules(self) -> Option<&'static TimeZone> {
        let place = usize::from(self.named?);
        NAMED[place].1.get()
    }

    /// The same zone, for the library's calendar.
    pub(crate) fn time_zone(self) -> TimeZone {
        let fixed = || Offset::from_seconds(i32::from(self.minutes_east) * 60).map_or(TimeZone::UTC, TimeZone::fixed);
        self.rules().cloned().unwrap_or_else(fixed)
    }

    /// The offset in seconds when the zone's clocks show this many seconds since 1970.
    ///
    /// A time that the clocks skip or repeat has the offset from before they changed, as in RFC 5545.
    pub(super) fn offset_of_local(self, seconds: impl FnOnce() -> i128) -> i32 {
        let Some(rules) = self.rules() else { return i32::from(self.minutes_east) * 60 };
        match rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(seconds()))).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Gap { before: offset, .. }
            | AmbiguousOffset::Fold { before: offset, .. } => offset.seconds(),
        }
    }

    /// The offset in seconds at the instant that is this many seconds after the start of 1970 in UTC.
    pub(super) fn offset_at(self, seconds: i128) -> i32 {
        self.rules().map_or(i32::from(self.minutes_east) * 60, |rules| rules.to_offset(timestamp(seconds)).seconds())
    }

    /// Whether its offset never changes.
    pub(crate) fn is_fixed(self) -> bool {
        self.named.is_none()
    }

    /// The least and the greatest offset within two days of an instant. All are in microseconds.
    pub(crate) fn offsets_near(self, micros: i64) -> [i64; 2] {
        let offset = |days: i128| i64::from(self.offset_at(i128::from(micros / 1_000_000) + days * 86_400)) * 1_000_000;
        let [before, now, after] = [-2, 0, 2].map(offset);
        [before.min(now).min(after), before.max(now).max(after)]
    }
}

/// The nearest instant that the library has rules for, which is from the year -9999 to 9999.
fn timestamp(seconds: i128) -> Timestamp {
    let nearest = if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
    i64::try_from(seconds).ok().and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or(nearest)
}

impl Hash for Zone {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.rules() {
            Some(rules) => rules.iana_name().hash(state),
            None => self.minutes_east.hash(state),
        }
    }
}

impl FromStr for Zone {
    type Err = Error;

    /// Reads `Z`, `UTC`, an offset such as `+01:00`, or a name such as `Europe/Rome`.
    fn from_str(text: &str) -> Result<Self, Error> {
        if text.eq_ignore_ascii_case("UTC") || text.eq_ignore_ascii_case("Z") {
            return Ok(Self::default());
        }
        if let Some((place, (name, rules))) = (0..).zip(&*NAMED).find(|(_, (name, _))| name.eq_ignore_ascii_case(text))
            && let Ok(read) = TimeZoneDatabase::bundled().get(name)
        {
            rules.get_or_init(|| read);
            return Ok(Self { minutes_east: 0, named: Some(place) });
        }
        let time = format!("00:00:00{text}").parse::<Time>().ok().filter(|_| text.starts_with(['+', '-']));
        let offset = time.and_then(Time::timezone_offset).ok_or_else(|| {
            Error::Invalid(format!(
                "{text:?} is not a time zone: give UTC, a name such as Europe/Rome, or an offset from -14:00 to +14:00"
            ))
        })?;
        Ok(Self { minutes_east: i16::from_be_bytes(offset.to_be_bytes()), named: None })
    }
}
