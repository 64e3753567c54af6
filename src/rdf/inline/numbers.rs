//! Numbers in ids. A numeral's rank is its value in units, and its low bits are its notation and its type.

use oxigraph::model::vocab::xsd;

use super::{Inline, Place, digits, write_digits};
use crate::rdf::Xsd;
use crate::rdf::id::{Class, Id, NUMBER_TYPES, Span};
use crate::rdf::text::Buffer;
use crate::rdf::xsd::integer_type_with;

const PLACES: u32 = 8;
pub(crate) const UNITS_IN_ONE: i64 = 10_i64.pow(PLACES);
/// Numerals of up to 15 digits are distinct doubles, and those of up to 6 are distinct floats. So ranks never tie.
const MOST_UNITS: i64 = 10_i64.pow(15);
const MOST_FLOAT_DIGITS: usize = 6;

/// The notation of `2.15E1`. A lower one is a number of decimal places.
const SCIENTIFIC: u64 = 15;
const DECIMAL: u64 = 0;
const FLOATING: u64 = 1;
/// With `e0` after it, which is how Turtle and SPARQL mark a double.
const MARKED: u64 = 2;
const TYPE_BITS: u32 = 2;

pub(super) fn place(text: &str, space: Xsd, datatype: &str) -> Option<Place> {
    let inline = if space == Xsd::Integer { integer(text, datatype) } else { numeral(text, space) };
    inline.map(Place::Inline).or_else(|| ranked_entry(text, space, datatype).map(Place::Entry))
}

fn integer(text: &str, datatype: &str) -> Option<Id> {
    let (value, _) = plain(text).filter(|&(_, places)| places == 0)?;
    Class::Integer.pack(value, integer_type_with(datatype, value.into())? as u64)
}

/// The digits as one number, and how many follow the point. Refuses a plus sign, leading zeros and minus zero.
fn plain(text: &str) -> Option<(i64, u32)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    let point = unsigned.iter().position(|&byte| byte == b'.');
    let (whole, fraction) = point.map_or((unsigned, None), |at| (&unsigned[..at], Some(&unsigned[at + 1..])));
    let (mut value, mut places) = (digits(whole).filter(|_| whole.len() == 1 || whole[0] != b'0')?, 0);
    if let Some(fraction) = fraction {
        let last = digits(fraction)?;
        places = fraction.len() as u32;
        value = value.checked_mul(10_i64.pow(places))?.checked_add(last)?;
    }
    if unsigned.len() == text.len() { Some((value, places)) } else { (value > 0).then_some((-value, places)) }
}

fn numeral(text: &str, space: Xsd) -> Option<Id> {
    let (mantissa, exponent, sort) = match space {
        Xsd::Decimal => (text, None, DECIMAL),
        _ if let Some(mantissa) = text.strip_suffix("e0") => (mantissa, None, MARKED),
        _ if let Some((mantissa, exponent)) = text.split_once('E') => (mantissa, Some(exponent), FLOATING),
        _ => (text, None, FLOATING),
    };
    let (value, places) = plain(mantissa)?;
    let shift = i64::from(PLACES) - i64::from(places) + i64::from(exponent.map_or(Ok(0), str::parse::<i8>).ok()?);
    let units = value.checked_mul(10_i64.checked_pow(shift.try_into().ok()?)?).filter(|it| it.abs() < MOST_UNITS)?;
    let class = if space == Xsd::Float { Class::Float } else { Class::Numeral };
    if class == Class::Float && itoa::Buffer::new().format(value.abs()).trim_end_matches('0').len() > MOST_FLOAT_DIGITS
    {
        return None;
    }
    let notation = if exponent.is_some() { SCIENTIFIC } else { places.into() };
    class.pack(units, notation << TYPE_BITS | sort).filter(|&id| {
        exponent.is_none() || {
            let mut written = Buffer::new();
            write_numeral(id, &mut written);
            *written == *text
        }
    })
}

/// The id of the shortest plain numeral for a double. XML Schema's notation is for the smaller ones.
pub(in crate::rdf) fn double(value: f64) -> Option<Id> {
    let units = (value * UNITS_IN_ONE as f64 + 0.5_f64.copysign(value)) as i64;
    let is_exact = (10..MOST_UNITS).contains(&units.saturating_abs()) && units as f64 / UNITS_IN_ONE as f64 == value;
    let (mut places, mut rest) = (PLACES, units);
    while places > 0 && rest % 10 == 0 {
        (places, rest) = (places - 1, rest / 10);
    }
    Class::Numeral.pack(units, u64::from(places) << TYPE_BITS | FLOATING).filter(|_| is_exact)
}

pub(super) fn is_decimal(id: Id) -> bool {
    id % (1 << TYPE_BITS) == DECIMAL
}

#[inline]
pub(super) fn numeral_value(id: Id) -> Inline {
    let class = Class::of(id);
    let (units, _) = class.unpack(id);
    // One division of two exact doubles rounds as reading the text would.
    let nearest = || units as f64 / UNITS_IN_ONE as f64;
    match class {
        Class::Float => Inline::Float(nearest() as f32),
        _ if is_decimal(id) => Inline::Decimal(units),
        _ => Inline::Double(nearest()),
    }
}

pub(super) fn write_numeral(id: Id, out: &mut Buffer) {
    let (units, low) = Class::of(id).unpack(id);
    let mut buffer = itoa::Buffer::new();
    if units < 0 {
        out.push('-');
    }
    match low >> TYPE_BITS {
        SCIENTIFIC => {
            let all = buffer.format(units.abs());
            let exponent = if units == 0 { 0 } else { all.len() as i32 - 1 - PLACES as i32 };
            let fraction = Some(all[1..].trim_end_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
            [&all[..1], ".", fraction, "E"].into_iter().for_each(|part| out.push_str(part));
            out.push_str(itoa::Buffer::new().format(exponent));
        }
        places => {
            out.push_str(buffer.format(units.abs() / UNITS_IN_ONE));
            if places > 0 {
                out.push('.');
                write_digits(out, units.abs() % UNITS_IN_ONE, PLACES, places as usize);
            }
        }
    }
    if low % (1 << TYPE_BITS) == MARKED {
        out.push_str("e0");
    }
}

/// The id of a number in the dictionary, if it is plainly valid and finite.
fn ranked_entry(text: &str, space: Xsd, datatype: &str) -> Option<Id> {
    let signs: &[u8] = match space {
        Xsd::Integer if datatype == xsd::INTEGER.as_str() => b"+-",
        Xsd::Integer => integer_type_with(datatype, text.parse().ok()?).map(|_| b"+-")?,
        Xsd::Decimal => b"+-.",
        _ => b"+-.eE",
    };
    text.bytes().all(|byte| byte.is_ascii_digit() || signs.contains(&byte)).then_some(())?;
    let value = if space == Xsd::Float { text.parse::<f32>().ok()?.into() } else { text.parse::<f64>().ok()? };
    let code = NUMBER_TYPES.iter().position(|&it| it == space).filter(|_| (value as f32).is_finite())?;
    Class::NumberEntry.pack(rough_rank(value), (code as u64) << 32)
}

/// The first 26 bits of the nearest float.
fn rough_rank(value: f64) -> i64 {
    let magnitude = i64::from((value as f32).abs().to_bits() >> 6);
    if value < 0.0 { -magnitude } else { magnitude }
}

/// The ids in each ordered class of the numbers from `low` to `high`, and of those that promotion to a float makes such.
pub(crate) fn number_spans(low: f64, high: f64) -> [Span; 4] {
    let widened = |margin: f64| (low - low.abs().min(f64::MAX) * margin, high + high.abs().min(f64::MAX) * margin);
    let scaled = |class: Class, (low, high): (f64, f64), scale: i64| {
        class.ranks((low * scale as f64).ceil() as i64, (high * scale as f64).floor() as i64)
    };
    // A number that is too small for a float becomes the float 0.
    let (as_double, (low, high), tiny) = (widened(1e-15), widened(1e-6), f64::from(f32::MIN_POSITIVE));
    let as_float = (low - tiny, high + tiny);
    [
        scaled(Class::Integer, as_double, 1),
        scaled(Class::Numeral, as_double, UNITS_IN_ONE),
        scaled(Class::Float, as_float, UNITS_IN_ONE),
        Class::NumberEntry.ranks(rough_rank(as_float.0), rough_rank(as_float.1)),
    ]
}
