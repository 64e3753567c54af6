//! Exact sums under additions and removals.
//!
//! Invariant: every field is a sum of integers, one for each input, so a removal undoes an addition exactly and order
//! cannot matter. Rounding happens once, when the sum is read.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ethnum::I256;
use smallvec::SmallVec;

use super::arithmetic::in_range;
use super::number::{Number, ONE, Width, decimal};
use super::{Outcome, Value};

const LIMB_BITS: u32 = u64::BITS;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The least double is 2 to this power.
const LEAST_EXPONENT: i32 = -1074;
/// Enough for every double's exponent, with the carries of the highest bin and a sign.
const LIMBS: usize = 37;

/// The sum of a bag of values, which need not all be numbers.
#[derive(Debug, Clone, Default)]
pub(super) struct Sum {
    /// The integers and decimals, in decimal units.
    exact: I256,
    /// The finite floats and doubles, and the oversized numbers.
    binary: BinarySum,
    /// How many numbers there are of each [`Width`].
    widths: [i64; 4],
    /// Integers and decimals too large for `exact`.
    oversized: i64,
    infinities: i64,
    negative_infinities: i64,
    nans: i64,
    errors: i64,
}

impl Sum {
    /// `None` is an input that is not a number.
    pub(super) fn add(&mut self, number: Option<Number<'_>>, weight: i64) {
        let count = |counter: &mut i64| *counter = counter.wrapping_add(weight);
        let Some(number) = number else { return count(&mut self.errors) };
        count(&mut self.widths[number.width() as usize]);
        if number.width() < Width::Float {
            if let Some(units) = number.to_units() {
                self.exact =
                    self.exact.wrapping_add(if weight == 1 { units } else { units.wrapping_mul(weight.into()) });
                return;
            }
            count(&mut self.oversized);
        }
        match number.to_double() {
            f64::INFINITY => count(&mut self.infinities),
            f64::NEG_INFINITY => count(&mut self.negative_infinities),
            value if value.is_nan() => count(&mut self.nans),
            value => self.binary.add(value, weight),
        }
    }

    fn counters(&mut self) -> impl Iterator<Item = &mut i64> {
        let Self { widths, oversized, infinities, negative_infinities, nans, errors, .. } = self;
        widths.iter_mut().chain([oversized, infinities, negative_infinities, nans, errors])
    }

    /// All its fields as text, which equal bags share.
    pub(super) fn partial(&self) -> String {
        let mut sum = self.clone();
        sum.binary.bins.sort_unstable();
        let mut bytes: Vec<u8> = sum.counters().flat_map(|counter| counter.to_le_bytes()).collect();
        bytes.extend(sum.exact.to_le_bytes());
        for (bin, total) in sum.binary.bins {
            bytes.extend(std::iter::once(bin).chain(total.to_le_bytes()));
        }
        BASE64_STANDARD.encode(bytes)
    }

    /// Adds the bag that [`Self::partial`] stands for. `None` if the text is not from there.
    pub(super) fn add_partial(&mut self, partial: &str, weight: i64) -> Option<()> {
        let bytes = BASE64_STANDARD.decode(partial).ok()?;
        let mut rest = bytes.as_slice();
        for counter in self.counters() {
            let count = i64::from_le_bytes(rest.split_off(..size_of::<i64>())?.try_into().ok()?);
            *counter = counter.wrapping_add(count.wrapping_mul(weight));
        }
        let weighted = |bytes: &[u8]| Some(I256::from_le_bytes(bytes.try_into().ok()?).wrapping_mul(weight.into()));
        self.exact = self.exact.wrapping_add(weighted(rest.split_off(..size_of::<I256>())?)?);
        for bin in rest.chunks_exact(1 + size_of::<I256>()) {
            self.binary.add_to_bin(bin[0], weighted(&bin[1..])?);
        }
        Some(())
    }

    pub(super) fn total(&self) -> Outcome<Value<'static>> {
        self.divided_by(None)
    }

    pub(super) fn average(&self) -> Outcome<Value<'static>> {
        let count = self.widths.iter().copied().map(i128::from).sum();
        self.divided_by(Some(count).filter(|&count| count > 0))
    }

    fn divided_by(&self, count: Option<i128>) -> Outcome<Value<'static>> {
        let holds = |width: Width| self.widths[width as usize] > 0;
        let divisor = count.unwrap_or(1);
        if self.errors > 0 {
            return Ok(None);
        }
        in_range(if holds(Width::Double) {
            Some(Value::Double(self.to_double() / divisor as f64))
        } else if holds(Width::Float) {
            Some(Value::Float((self.to_double() / divisor as f64) as f32))
        } else if self.oversized > 0 {
            None
        } else if holds(Width::Decimal) || count.is_some() {
            (self.exact / divisor).try_into().ok().map(decimal).map(Value::Decimal)
        } else {
            (self.exact / ONE).try_into().ok().map(Value::Integer)
        })
    }

    fn to_double(&self) -> f64 {
        match (self.nans > 0, self.infinities > 0, self.negative_infinities > 0) {
            (true, ..) | (_, true, true) => f64::NAN,
            (_, true, _) => f64::INFINITY,
            (.., true) => f64::NEG_INFINITY,
            _ if self.exact == 0 => self.binary.rounded(),
            _ => {
                let mut all = self.binary.clone();
                let exact = i128::try_from(self.exact).map(|units| Number::Decimal(units).to_double());
                all.add(exact.unwrap_or_else(|_| (self.exact / ONE).as_f64()), 1);
                all.rounded()
            }
        }
    }
}

/// A sum of finite doubles, as a multiple of the least one.
///
/// Bin `i` counts in steps of 2^(64 i), and never carries into the next. Readings of one magnitude fill one bin.
#[derive(Debug, Clone, Default)]
pub(super) struct BinarySum {
    bins: SmallVec<[(u8, I256); 1]>,
}

impl BinarySum {
    pub(super) fn add(&mut self, value: f64, weight: i64) {
        let bits = value.abs().to_bits();
        // A subnormal has the scale of the least normal double, without its implicit bit.
        let shift = ((bits >> FRACTION_BITS) as u32).saturating_sub(1);
        let mantissa = i128::from(bits - (u64::from(shift) << FRACTION_BITS));
        let signed = if value < 0.0 { -mantissa } else { mantissa } * i128::from(weight);
        self.add_to_bin((shift / LIMB_BITS) as u8, I256::new(signed) << (shift % LIMB_BITS));
    }

    fn add_to_bin(&mut self, bin: u8, amount: I256) {
        match self.bins.iter_mut().find(|(index, _)| *index == bin) {
            Some((_, total)) => *total = total.wrapping_add(amount),
            None => self.bins.push((bin, amount)),
        }
        self.bins.retain(|(_, total)| *total != 0);
    }

    pub(super) fn times(&self, factor: i64) -> Self {
        Self { bins: self.bins.iter().map(|&(bin, total)| (bin, total.wrapping_mul(factor.into()))).collect() }
    }

    /// Doubles that add up to exactly this sum, which must be within their range.
    pub(super) fn parts(&self) -> Vec<f64> {
        let mut rest = self.clone();
        let next =
            || Some(rest.rounded()).filter(|part| *part != 0.0 && part.is_finite()).inspect(|&part| rest.add(part, -1));
        std::iter::from_fn(next).collect()
    }

    /// The nearest double.
    pub(super) fn rounded(&self) -> f64 {
        match self.magnitude(I256::ONE) {
            Some(magnitude) => magnitude,
            None => -self.magnitude(I256::MINUS_ONE).unwrap_or_default(),
        }
    }

    /// The nearest double to the sum times `sign`, unless that is negative.
    fn magnitude(&self, sign: I256) -> Option<f64> {
        let indices = || self.bins.iter().map(|(index, _)| usize::from(*index));
        let (lowest, highest) = (indices().min().unwrap_or(0), indices().max().unwrap_or(0));
        let mut limbs = [0_u64; LIMBS];
        let mut carry = I256::ZERO;
        for (index, limb) in limbs.iter_mut().enumerate().take(highest + 5).skip(lowest) {
            if let Some((_, total)) = self.bins.iter().find(|(bin, _)| usize::from(*bin) == index) {
                carry = carry.wrapping_add(total.wrapping_mul(sign));
            }
            *limb = carry.as_u64();
            carry >>= LIMB_BITS;
        }
        if carry < 0 {
            return None;
        }
        // Two limbs hold more bits than a double. Of those below, rounding only needs to know whether any is set.
        let low = limbs.iter().rposition(|&limb| limb != 0).unwrap_or(0).saturating_sub(1);
        let inexact = limbs[..low].iter().any(|&limb| limb != 0);
        let leading = u128::from(limbs[low + 1]) << LIMB_BITS | u128::from(limbs[low]) | u128::from(inexact);
        // The scale may be no double, but each half of it is.
        let half = (low as i32 * LIMB_BITS as i32 + LEAST_EXPONENT) / 2;
        let factor = f64::from_bits(((half + f64::MAX_EXP - 1) as u64) << FRACTION_BITS);
        Some(leading as f64 * factor * factor)
    }
}
