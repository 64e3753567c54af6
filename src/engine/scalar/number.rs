//! The four numeric types and their promotion: <https://www.w3.org/TR/xpath20/#promotion>.
//!
//! Integers are computed in 128 bits, and decimals in 128 bits with 18 places. A stored number past either still
//! compares exactly, by its digits.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{Display, UpperExp};
use std::ops::Range;
use std::str::FromStr;

use ethnum::I256;
use oxsdatatypes::Decimal;

use super::{Value, XSD};

const PLACES: usize = 18;

/// The units in 1. A unit is the last decimal place.
pub(super) const ONE: i128 = 10_i128.pow(PLACES as u32);

/// The magnitudes at which a computed float or double is written without an exponent.
pub(super) const PLAIN_IN_RESULTS: Range<f64> = 1e-7..1e21;

/// A numeric type. Two numbers meet in the greater of theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Width {
    Integer,
    Decimal,
    Float,
    Double,
}

#[derive(Clone, Copy)]
pub(super) enum Number<'a> {
    Integer(i128),
    /// In units.
    Decimal(i128),
    /// The valid lexical form of an integer or a decimal that the variants above cannot hold.
    Long(Width, &'a str),
    Float(f32),
    Double(f64),
}

impl<'a> Number<'a> {
    pub(super) fn parse_integer(text: &'a str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(small) => Some(Self::Integer(small.into())),
            Err(_) if text.contains('.') || Digits::parse(text).is_none() => None,
            Err(_) => Some(text.parse().map_or(Self::Long(Width::Integer, text), Self::Integer)),
        }
    }

    pub(super) fn parse_decimal(text: &'a str) -> Option<Self> {
        let digits = Digits::parse(text)?;
        let exact = digits.units().filter(|_| digits.fraction.len() <= PLACES);
        Some(exact.map_or(Self::Long(Width::Decimal, text), Self::Decimal))
    }

    /// Whether this integer is in the range of `xsd:integer` or the type derived from it.
    pub(super) fn fits(self, datatype: &str) -> bool {
        let value = match self {
            Self::Integer(value) => value,
            Self::Long(_, text) if text.starts_with('-') => i128::MIN,
            _ => i128::MAX,
        };
        crate::rdf::xsd::integer_type_with(datatype, value).is_some()
    }

    pub(super) fn width(self) -> Width {
        match self {
            Self::Integer(_) => Width::Integer,
            Self::Decimal(_) => Width::Decimal,
            Self::Long(width, _) => width,
            Self::Float(_) => Width::Float,
            Self::Double(_) => Width::Double,
        }
    }

    /// Whether this is neither zero nor NaN.
    pub(super) fn is_true(self) -> bool {
        match self {
            Self::Integer(value) | Self::Decimal(value) => value != 0,
            Self::Long(..) => true,
            Self::Float(_) | Self::Double(_) => self.to_double().abs() > 0.0,
        }
    }

    /// The nearest double. The order of terms relies on this being correctly rounded.
    pub(super) fn to_double(self) -> f64 {
        match self {
            Self::Integer(value) => i64::try_from(value).map_or_else(|_| value as f64, |small| small as f64),
            Self::Decimal(units) => {
                // One division of two exact doubles rounds once. The guess spares a slow division in 128 bits.
                let quotient = [(1e10, 1e8), (1e12, 1e6), (1e6, 1e12)].into_iter().find_map(|(step, steps_in_one)| {
                    let guess =
                        i64::try_from(units >> 16).map_or_else(|_| units as f64, |high| high as f64 * 65536.0) / step;
                    let steps = (guess + 0.5_f64.copysign(guess)) as i64;
                    let is_exact = i128::from(steps) * i128::from(step as i64) == units;
                    (is_exact && steps.unsigned_abs() < 1 << f64::MANTISSA_DIGITS).then(|| steps as f64 / steps_in_one)
                });
                quotient.unwrap_or_else(|| self.plain().parse().unwrap_or(f64::NAN))
            }
            Self::Long(_, text) => text.parse().unwrap_or(f64::NAN),
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    pub(super) fn to_float(self) -> f32 {
        self.to_double() as f32
    }

    /// The value in units, with further places cut off. `None` if it is out of range.
    pub(super) fn to_units(self) -> Option<I256> {
        match self {
            Self::Integer(value) if let Ok(small) = i64::try_from(value) => Some((i128::from(small) * ONE).into()),
            Self::Integer(value) => Some(I256::new(value).wrapping_mul(ONE.into())),
            Self::Decimal(units) => Some(units.into()),
            _ => Digits::parse(&self.plain())?.units().map(I256::new),
        }
    }

    /// Written without an exponent. A float or a double gets the fewest digits that identify it.
    pub(super) fn plain(self) -> Cow<'a, str> {
        match self {
            Self::Integer(value) => value.to_string().into(),
            Self::Decimal(units) => decimal(units).to_string().into(),
            Self::Long(_, text) => text.into(),
            Self::Float(value) => value.to_string().into(),
            Self::Double(value) => value.to_string().into(),
        }
    }

    /// The same number in its primitive type.
    pub(super) fn into_value(self) -> Value<'static> {
        match self {
            Self::Integer(value) => Value::Integer(value),
            Self::Decimal(units) => Value::Decimal(decimal(units)),
            Self::Long(width, text) => {
                let name = if width == Width::Integer { "integer" } else { "decimal" };
                let canonical = Digits::parse(text).map_or_else(|| text.to_owned(), |digits| digits.to_string());
                Value::owned(crate::rdf::Term::typed(&canonical, &format!("{XSD}{name}")))
            }
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
        }
    }

    /// Compares after promotion. `None` if either is NaN.
    #[inline]
    pub(super) fn compare(self, other: Number<'_>) -> Option<Ordering> {
        if let (Self::Integer(left), Number::Integer(right)) | (Self::Decimal(left), Number::Decimal(right)) =
            (self, other)
        {
            return Some(left.cmp(&right));
        }
        match self.width().max(other.width()) {
            Width::Double => self.to_double().partial_cmp(&other.to_double()),
            Width::Float => self.to_float().partial_cmp(&other.to_float()),
            _ if matches!(self, Self::Long(..)) || matches!(other, Number::Long(..)) => {
                Some(Digits::parse(&self.plain())?.compare(&Digits::parse(&other.plain())?))
            }
            _ => Some(self.to_units()?.cmp(&other.to_units()?)),
        }
    }
}

/// A decimal numeral of any length, without leading or trailing zeros. Zero is not negative.
pub(super) struct Digits<'a> {
    pub(super) negative: bool,
    pub(super) whole: &'a str,
    pub(super) fraction: &'a str,
}

impl<'a> Digits<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
        let fraction = if fraction.is_empty() { fraction } else { fraction.strip_prefix('.')? };
        if whole.len() + fraction.len() == 0 || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        Some(Self { negative: text.starts_with('-') && whole.len() + fraction.len() > 0, whole, fraction })
    }

    pub(super) fn compare(&self, other: &Digits<'_>) -> Ordering {
        let magnitude =
            (self.whole.len(), self.whole, self.fraction).cmp(&(other.whole.len(), other.whole, other.fraction));
        other.negative.cmp(&self.negative).then(if self.negative { magnitude.reverse() } else { magnitude })
    }

    fn units(&self) -> Option<i128> {
        let places = self.fraction.len().min(PLACES);
        let mut digits = self.whole.bytes().chain(self.fraction.bytes().take(places));
        let value =
            digits.try_fold(0_u128, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let units = value.checked_mul(10_u64.pow((PLACES - places) as u32).into())?;
        if self.negative { 0_i128.checked_sub_unsigned(units) } else { units.try_into().ok() }
    }
}

impl Display for Digits<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let whole = if self.whole.is_empty() { "0" } else { self.whole };
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(formatter, "{sign}{whole}{point}{}", self.fraction)
    }
}

pub(super) fn units(value: Decimal) -> i128 {
    i128::from_be_bytes(value.to_be_bytes())
}

pub(super) fn decimal(units: i128) -> Decimal {
    Decimal::from_be_bytes(units.to_be_bytes())
}

/// Reads a float or a double. Rust also takes `inf` and `nan`, which XML Schema does not.
pub(super) fn parse_floating<F: FromStr>(text: &str) -> Option<F> {
    let valid =
        matches!(text.as_bytes().last()?, b'0'..=b'9' | b'.') || matches!(text, "NaN" | "INF" | "+INF" | "-INF");
    text.parse().ok().filter(|_| valid)
}

/// Writes a float or a double, with an exponent if its magnitude is outside `plain`.
pub(super) fn format_floating<F: Copy + Into<f64> + Display + UpperExp>(value: F, plain: Range<f64>) -> String {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        if wide > 0.0 { "INF" } else { "-INF" }.to_owned()
    } else if wide.is_nan() || wide == 0.0 || plain.contains(&wide.abs()) {
        value.to_string()
    } else {
        let text = format!("{value:E}");
        if text.contains('.') { text } else { text.replace('E', ".0E") }
    }
}
