//! Literals that lie in their id. Each is written back exactly as it was read, or is left to the dictionary.

mod numbers;
#[cfg(test)]
mod tests;
mod times;

use oxigraph::model::vocab::xsd;

pub(super) use self::numbers::double;
pub(crate) use self::numbers::{UNITS_IN_ONE, number_spans};
pub(super) use self::times::date_time;
pub(crate) use self::times::{civil_time, time_spans};
use super::id::{self, Class, Id};
use super::text::Buffer;
use super::{Kind, Xsd};

/// The value of an inline literal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Inline {
    Boolean(bool),
    Integer(i64),
    /// In units, of which [`UNITS_IN_ONE`] make 1.
    Decimal(i64),
    Float(f32),
    Double(f64),
    /// Microseconds since 1970, as if a missing zone were UTC, and the zone's minutes east.
    DateTime(i64, Option<i16>),
    /// The microseconds from 1970 to its start.
    Date(i64),
}

/// Where a typed literal belongs.
pub(super) enum Place {
    Inline(Id),
    /// In the dictionary. This is its id but for the entry.
    Entry(Id),
}

pub(super) fn place(text: &str, space: Xsd, datatype: &str) -> Place {
    let place = match space {
        Xsd::Boolean => text.parse().ok().map(boolean).map(Place::Inline),
        Xsd::Integer | Xsd::Decimal | Xsd::Float | Xsd::Double => numbers::place(text, space, datatype),
        Xsd::DateTime if datatype == xsd::DATE_TIME.as_str() => times::place_date_time(text),
        Xsd::Date => times::place_date(text),
        _ => None,
    };
    place.unwrap_or_else(|| Place::Entry(id::unordered(Kind::Typed(space))))
}

pub(super) fn boolean(value: bool) -> Id {
    Class::Constant.pack_nearest(0, value.into())
}

#[inline]
pub(super) fn value(id: Id) -> Option<Inline> {
    Some(match Class::of(id) {
        Class::Constant => Inline::Boolean(id & 1 == 1),
        Class::Integer => Inline::Integer(Class::Integer.unpack(id).0),
        Class::Numeral | Class::Float => numbers::numeral_value(id),
        Class::Instant | Class::Local => times::value(id),
        Class::Entry | Class::NumberEntry | Class::InstantEntry => return None,
    })
}

#[inline]
pub(super) fn kind(id: Id) -> Kind {
    Kind::Typed(match Class::of(id) {
        Class::Entry => return id::unordered_kind(id),
        Class::Constant => Xsd::Boolean,
        Class::Integer => Xsd::Integer,
        Class::Numeral if numbers::is_decimal(id) => Xsd::Decimal,
        Class::Numeral => Xsd::Double,
        Class::Float => Xsd::Float,
        Class::Local if times::is_date(id) => Xsd::Date,
        Class::Instant | Class::Local | Class::InstantEntry => Xsd::DateTime,
        Class::NumberEntry => id::NUMBER_TYPES[(id >> 32) as usize % id::NUMBER_TYPES.len()],
    })
}

/// The datatype, if the id is inline.
pub(super) fn datatype(id: Id) -> Option<&'static str> {
    let datatype = match value(id)? {
        Inline::Boolean(_) => xsd::BOOLEAN,
        Inline::Integer(_) => super::xsd::INTEGER_TYPES.get(Class::Integer.unpack(id).1 as usize)?.0,
        Inline::Decimal(_) => xsd::DECIMAL,
        Inline::Float(_) => xsd::FLOAT,
        Inline::Double(_) => xsd::DOUBLE,
        Inline::DateTime(..) => xsd::DATE_TIME,
        Inline::Date(_) => xsd::DATE,
    };
    Some(datatype.as_str())
}

/// Writes the lexical form, if the id is inline.
pub(super) fn write(id: Id, out: &mut Buffer) {
    match Class::of(id) {
        Class::Constant => out.push_str(if id & 1 == 1 { "true" } else { "false" }),
        Class::Integer => out.push_str(itoa::Buffer::new().format(Class::Integer.unpack(id).0)),
        Class::Numeral | Class::Float => numbers::write_numeral(id, out),
        Class::Instant | Class::Local => times::write(id, out),
        Class::Entry | Class::NumberEntry | Class::InstantEntry => {}
    }
}

/// Reads up to 18 digits, and nothing else.
fn digits(text: &[u8]) -> Option<i64> {
    let add = |value: i64, digit: &u8| digit.is_ascii_digit().then(|| value * 10 + i64::from(digit - b'0'));
    (1..=18).contains(&text.len()).then(|| text.iter().try_fold(0, add))?
}

/// Writes the first `shown` digits of a number that is padded to `width`.
fn write_digits(out: &mut Buffer, number: i64, width: u32, shown: usize) {
    let mut digits = itoa::Buffer::new();
    out.push_str(&digits.format(10_i64.pow(width) + number)[1..=shown]);
}
