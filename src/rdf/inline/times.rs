//! Dates and times in ids. The rank is microseconds from a middle year, and the low bits say how the time is written.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::{Inline, Place, digits, write_digits};
use crate::rdf::id::{Class, Id, Span};
use crate::rdf::text::Buffer;

const SECOND: i64 = 1_000_000;
/// The start of 2040, in microseconds since 1970. Inline times reach 142 years to either side of it.
const MIDDLE: i64 = 2_208_988_800 * SECOND;
/// The step of a time's rank in the dictionary, which then reaches 68 years to either side.
const ROUGH_STEP: i64 = 16 * SECOND;

/// How many digits a fraction of a second has. The first stands for as few as it needs.
const FRACTIONS: [usize; 4] = [0, 3, 6, 9];
const FRACTION_BITS: u32 = 2;
/// Minutes east of UTC. The first is written `Z`.
const ZONES: [i16; 32] = [
    0, 0, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 660, 720, 780, 840, -60, -120, -180, -240, -300, -360, -420,
    -480, -540, -600, -660, -210, 210, 330, 345, 570,
];
/// In place of a zone, in a local time.
const DATE: u64 = 1;

/// Microseconds since 1970 of `YYYY-MM-DD` and a time of day, as if in UTC.
fn civil(date: &[u8], [hour, minute, second]: [i64; 3]) -> Option<i64> {
    let [year @ .., b'-', m1, m2, b'-', d1, d2] = *<&[u8; 10]>::try_from(date).ok()? else { return None };
    let (year, month, day) = (digits(&year)? as i16, digits(&[m1, m2])? as i8, digits(&[d1, d2])? as i8);
    let at = DateTime::new(year, month, day, hour as i8, minute as i8, second as i8, 0).ok()?;
    Some(Offset::UTC.to_timestamp(at).ok()?.as_second() * SECOND)
}

pub(super) fn place_date(text: &str) -> Option<Place> {
    Class::Local.pack(civil(text.as_bytes(), [0; 3])? - MIDDLE, DATE << FRACTION_BITS).map(Place::Inline)
}

pub(super) fn place_date_time(text: &str) -> Option<Place> {
    let (date, &[b'T', h1, h2, b':', m1, m2, b':', s1, s2, ref rest @ ..]) = text.as_bytes().split_at_checked(10)?
    else {
        return None;
    };
    let whole = civil(date, [digits(&[h1, h2])?, digits(&[m1, m2])?, digits(&[s1, s2])?])?;
    let (fraction, zone) = match rest {
        [b'.', rest @ ..] => {
            rest.split_at(rest.iter().take_while(|it| it.is_ascii_digit()).count().max(1).min(rest.len()))
        }
        _ => (&[][..], rest),
    };
    let nanos = match fraction.len() as u32 {
        0 if zone.len() == rest.len() => 0,
        length => digits(fraction)? * 10_i64.pow(9_u32.checked_sub(length)?),
    };
    let style = match fraction.last() {
        _ if nanos % 1000 != 0 => None,
        Some(b'0') => FRACTIONS.iter().position(|&length| length == fraction.len()),
        _ => Some(0),
    };
    let local = whole + nanos / 1000 - MIDDLE;
    let (minutes, code) = match *zone {
        [] => return Class::Local.pack(local, style? as u64).map(Place::Inline),
        [b'Z'] => (0, Some(0)),
        [sign @ (b'+' | b'-'), h1, h2, b':', m1 @ b'0'..=b'5', m2] => {
            let size = Some(digits(&[h1, h2])? * 60 + digits(&[m1, m2])?).filter(|&size| size <= 14 * 60)?;
            let minutes = if sign == b'-' { -size } else { size };
            let code = ZONES.iter().rposition(|&zone| i64::from(zone) == minutes);
            (minutes, code.filter(|_| size > 0 || sign == b'+'))
        }
        _ => return None,
    };
    let rank = local - minutes * 60 * SECOND;
    let inline =
        code.zip(style).and_then(|(code, style)| Class::Instant.pack(rank, (code << FRACTION_BITS | style) as u64));
    Some(
        inline.map_or_else(
            || Place::Entry(Class::InstantEntry.pack_nearest(rank.div_euclid(ROUGH_STEP), 0)),
            Place::Inline,
        ),
    )
}

/// The id of a time in its canonical form.
pub(in crate::rdf) fn date_time(micros: i64, zone: Option<i16>) -> Option<Id> {
    let rank = micros.checked_sub(MIDDLE)?;
    let Some(zone) = zone else { return Class::Local.pack(rank, 0) };
    Class::Instant.pack(rank, (ZONES.iter().position(|&known| known == zone)? as u64) << FRACTION_BITS)
}

/// What the clock and the calendar show at an inline time, to the second.
pub(crate) fn civil_time(micros: i64, zone: Option<i16>) -> DateTime {
    let second = micros.div_euclid(SECOND) + i64::from(zone.unwrap_or_default()) * 60;
    Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap_or_default())
}

pub(super) fn is_date(id: Id) -> bool {
    Class::Local.unpack(id).1 >> FRACTION_BITS == DATE
}

#[inline]
pub(super) fn value(id: Id) -> Inline {
    let class = Class::of(id);
    let (rank, low) = class.unpack(id);
    match class {
        Class::Instant => Inline::DateTime(rank + MIDDLE, Some(ZONES[(low >> FRACTION_BITS) as usize % ZONES.len()])),
        _ if is_date(id) => Inline::Date(rank + MIDDLE),
        _ => Inline::DateTime(rank + MIDDLE, None),
    }
}

pub(super) fn write(id: Id, out: &mut Buffer) {
    let class = Class::of(id);
    let (rank, low) = class.unpack(id);
    let code = (low >> FRACTION_BITS) as usize;
    let minutes = if class == Class::Instant { i64::from(ZONES[code]) } else { 0 };
    let local = rank + MIDDLE + minutes * 60 * SECOND;
    let at = civil_time(local, None);
    let field = |out: &mut Buffer, before: char, value: i64| {
        out.push(before);
        write_digits(out, value, 2, 2);
    };
    write_digits(out, at.year().into(), 4, 4);
    field(out, '-', at.month().into());
    field(out, '-', at.day().into());
    if class == Class::Local && is_date(id) {
        return;
    }
    field(out, 'T', at.hour().into());
    field(out, ':', at.minute().into());
    field(out, ':', at.second().into());
    let (micros, length) = (local.rem_euclid(SECOND), FRACTIONS[low as usize % FRACTIONS.len()]);
    if micros > 0 || length > 0 {
        out.push('.');
        write_digits(out, micros * 1000, 9, if length > 0 { length } else { 6 });
        if length == 0 {
            out.truncate(out.trim_end_matches('0').len());
        }
    }
    match class {
        Class::Instant if code == 0 => out.push('Z'),
        Class::Instant => {
            field(out, if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60);
            field(out, ':', minutes.abs() % 60);
        }
        _ => {}
    }
}

/// The ids in each ordered class of the times between two instants, or if they have no zone, between two local times.
/// All are microseconds since 1970.
pub(crate) fn time_spans(instants: [i64; 2], local: [i64; 2]) -> [Span; 3] {
    let [[low, high], local] = [instants, local].map(|ends| ends.map(|end| end.saturating_sub(MIDDLE)));
    [
        Class::Instant.ranks(low, high),
        Class::Local.ranks(local[0], local[1]),
        Class::InstantEntry.ranks(low.div_euclid(ROUGH_STEP), high.div_euclid(ROUGH_STEP)),
    ]
}
