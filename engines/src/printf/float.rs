//! Exact formatting of binary floating point, for `double` and for x86's 80-bit `long double`.

use std::io::Write;

use num_bigint::BigUint;

use super::{Spec, fill, make_room};
use crate::{Metering, Stop};

/// How many bits `%a` shows after the point.
pub const DOUBLE_FRACTION_BITS: u32 = 52;
pub const LONG_DOUBLE_FRACTION_BITS: u32 = 60;

/// No value has more decimal digits after the point, or more significant ones.
const MAX_DIGITS: usize = 16_500;

/// A number with 64 significant bits, which is what bash and coreutils compute with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LongDouble {
    pub(super) negative: bool,
    pub(super) magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Magnitude {
    /// A mantissa and the power of two that multiplies it.
    Finite(u64, i32),
    Infinite,
    Nan,
}

impl LongDouble {
    /// The number that x86 keeps in the low 80 of these bits.
    pub fn from_bits(bits: u128) -> Self {
        let mantissa = bits as u64;
        let magnitude = match (bits >> 64) as i32 & 0x7fff {
            0 => Magnitude::Finite(mantissa, -16445),
            0x7fff if mantissa == 1 << 63 => Magnitude::Infinite,
            // The leading bit is stored, and no number with an exponent lacks it.
            biased if biased == 0x7fff || mantissa >> 63 == 0 => Magnitude::Nan,
            biased => Magnitude::Finite(mantissa, biased - 16446),
        };
        Self { negative: bits >> 79 & 1 == 1, magnitude }
    }

    /// An integer that compares as the number does, with both zeros equal. NaN has none.
    pub fn rank(self) -> Option<i128> {
        let size = match self.magnitude {
            Magnitude::Finite(0, _) => 0,
            Magnitude::Finite(mantissa, power) => {
                let shift = mantissa.leading_zeros();
                (i128::from(power) - i128::from(shift) + (1 << 32)) << 64 | i128::from(mantissa << shift)
            }
            Magnitude::Infinite => i128::MAX,
            Magnitude::Nan => return None,
        };
        Some(if self.negative { -size } else { size })
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        let magnitude = match self.magnitude {
            Magnitude::Finite(0, _) => 0.0,
            // In two steps, since the power alone may be out of range where the product is not.
            Magnitude::Finite(mantissa, power) => {
                mantissa as f64 * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2)
            }
            Magnitude::Infinite => f64::INFINITY,
            Magnitude::Nan => f64::NAN,
        };
        if self.negative { -magnitude } else { magnitude }
    }
}

impl From<f64> for LongDouble {
    fn from(value: f64) -> Self {
        let fraction = value.to_bits() & ((1 << 52) - 1);
        let magnitude = match (value.to_bits() >> 52 & 0x7ff) as i32 {
            0x7ff if fraction == 0 => Magnitude::Infinite,
            0x7ff => Magnitude::Nan,
            0 => Magnitude::Finite(fraction, -1074),
            biased => Magnitude::Finite(fraction | 1 << 52, biased - 1075),
        };
        Self { negative: value.is_sign_negative(), magnitude }
    }
}

pub fn format(
    spec: &Spec,
    value: LongDouble,
    fraction_bits: u32,
    out: &mut Vec<u8>,
    meter: &dyn Metering,
) -> Result<(), Stop> {
    let mut prefix = spec.sign(value.negative);
    let mut body = Vec::with_capacity(32);
    let conversion = spec.conversion.to_ascii_lowercase();
    let precision = spec.precision.unwrap_or(6);
    let hex_prefix;
    match value.magnitude {
        Magnitude::Infinite => body.extend(b"inf"),
        Magnitude::Nan => body.extend(b"nan"),
        Magnitude::Finite(mantissa, exponent) => {
            let mut writer = Writer { mantissa, exponent, alternate: spec.alternate, out: &mut body, meter };
            match conversion {
                b'e' => writer.scientific(precision)?,
                b'g' => writer.general(precision.max(1))?,
                b'a' => {
                    hex_prefix = [prefix, if spec.conversion == b'A' { b"0X" } else { b"0x" }].concat();
                    prefix = &hex_prefix;
                    writer.hexadecimal(spec.precision, fraction_bits)?;
                }
                _ => writer.fixed(precision)?,
            }
        }
    }
    if conversion != spec.conversion {
        body.make_ascii_uppercase();
    }
    let zero_padded = spec.zero && !spec.left && matches!(value.magnitude, Magnitude::Finite(..));
    let zeros = if zero_padded { spec.width.saturating_sub(prefix.len() + body.len()) } else { 0 };
    spec.pad(prefix, zeros, &body, body.len(), out, meter)
}

/// Writes one finite magnitude into an empty buffer.
struct Writer<'a> {
    mantissa: u64,
    exponent: i32,
    alternate: bool,
    out: &'a mut Vec<u8>,
    meter: &'a dyn Metering,
}

impl Writer<'_> {
    /// Sets the output to the digits of the value times 10 to the `power`, rounded half to even.
    fn scaled(&mut self, power: i32) -> Result<(), Stop> {
        self.out.clear();
        if self.mantissa == 0 {
            self.out.push(b'0');
        } else if let (0..=19, shift @ 1..=127) = (power, -self.exponent) {
            let product = u128::from(self.mantissa) * u128::from(10u64.pow(power.unsigned_abs()));
            let _ = write!(self.out, "{}", shift_rounding(product, shift.unsigned_abs()));
        } else {
            self.meter.spend(16 + 4 * (power.unsigned_abs() + self.exponent.unsigned_abs()) as usize)?;
            let factor =
                |twos: i32, tens: i32| BigUint::from(10u8).pow(tens.max(0).unsigned_abs()) << twos.max(0);
            let quotient = divide_rounding(
                factor(self.exponent, power) * self.mantissa,
                &factor(-self.exponent, -power),
            );
            let _ = write!(self.out, "{quotient}");
        }
        Ok(())
    }

    /// Sets the output to `count` significant digits, and returns the decimal exponent of the first.
    fn significant(&mut self, count: usize) -> Result<i32, Stop> {
        let exact = count.min(MAX_DIGITS);
        let binary = self.mantissa.checked_ilog2().map_or(0, |bits| bits.cast_signed() + self.exponent);
        // The estimate is never too high, and a carry can add one more.
        let mut decimal = (f64::from(binary) * std::f64::consts::LOG10_2).floor() as i32;
        loop {
            self.scaled(exact as i32 - 1 - decimal)?;
            if self.out.len() <= exact {
                self.zeros(count - self.out.len())?;
                return Ok(decimal);
            }
            decimal += 1;
        }
    }

    fn zeros(&mut self, count: usize) -> Result<(), Stop> {
        make_room(self.out, count, self.meter)?;
        fill(self.out, b'0', count, self.meter)
    }

    /// Puts the point before the last `decimals` digits, adding leading zeros if there are too few.
    fn point(&mut self, decimals: usize) {
        if self.out.len() <= decimals {
            self.out.splice(..0, std::iter::repeat_n(b'0', decimals + 1 - self.out.len()));
        }
        if decimals > 0 || self.alternate {
            self.out.insert(self.out.len() - decimals, b'.');
        }
    }

    fn fixed(&mut self, precision: usize) -> Result<(), Stop> {
        let exact = precision.min(MAX_DIGITS);
        self.scaled(exact as i32)?;
        self.point(exact);
        self.zeros(precision - exact)
    }

    fn scientific(&mut self, precision: usize) -> Result<(), Stop> {
        let decimal = self.significant(precision.saturating_add(1))?;
        self.point(precision);
        let _ = write!(self.out, "e{decimal:+03}");
        Ok(())
    }

    fn general(&mut self, precision: usize) -> Result<(), Stop> {
        let precision = if self.alternate { precision } else { precision.min(MAX_DIGITS) };
        let decimal = self.significant(precision)?;
        let plain_decimals = (precision - 1).checked_add_signed(-decimal as isize).filter(|_| decimal >= -4);
        let decimals = plain_decimals.unwrap_or(precision - 1);
        self.point(decimals);
        if !self.alternate && decimals > 0 {
            while self.out.pop_if(|digit| *digit == b'0').is_some() {}
            self.out.pop_if(|last| *last == b'.');
        }
        if plain_decimals.is_none() {
            let _ = write!(self.out, "e{decimal:+03}");
        }
        Ok(())
    }

    fn hexadecimal(&mut self, precision: Option<usize>, fraction_bits: u32) -> Result<(), Stop> {
        let available = fraction_bits / 4;
        let needed = available.saturating_sub(self.mantissa.trailing_zeros() / 4) as usize;
        let precision = precision.unwrap_or(needed);
        let shown = precision.min(available as usize);
        let mut digits = shift_rounding(self.mantissa.into(), fraction_bits - 4 * shown as u32);
        let mut binary = if self.mantissa == 0 { 0 } else { self.exponent + fraction_bits.cast_signed() };
        if digits >> (4 * shown) > 15 {
            (digits, binary) = (digits >> 4, binary + 4);
        }
        let _ = write!(self.out, "{digits:x}");
        self.point(shown);
        self.zeros(precision - shown)?;
        let _ = write!(self.out, "p{binary:+}");
        Ok(())
    }
}

/// `value` over 2 to the `shift`, rounded half to even.
fn shift_rounding(value: u128, shift: u32) -> u128 {
    let Some(half) = shift.checked_sub(1).map(|shift| 1u128 << shift) else { return value };
    let (quotient, remainder) = (value >> shift, value & (half | (half - 1)));
    quotient + u128::from(remainder > half || remainder == half && quotient & 1 == 1)
}

/// The quotient, rounded half to even.
pub fn divide_rounding(dividend: BigUint, divisor: &BigUint) -> BigUint {
    let quotient = &dividend / divisor;
    let doubled_remainder = (dividend - &quotient * divisor) << 1u8;
    let up = doubled_remainder > *divisor || doubled_remainder == *divisor && quotient.bit(0);
    quotient + u8::from(up)
}
