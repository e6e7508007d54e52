//! Decimal numbers of any size, with bc's rules for how many digits follow the point.

use std::borrow::Cow;
use std::cmp::Ordering;

use hermitsh_kernel::{Metering, Stop};
use num_bigint::{BigInt, BigUint, Sign};

use super::integer;

/// `units / 10^scale`.
#[derive(Clone, Default)]
pub struct Number {
    units: BigInt,
    scale: u64,
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self { units: value.into(), scale: 0 }
    }
}

fn signed(sign: Sign, magnitude: BigUint, scale: u64) -> Number {
    Number { units: BigInt::from_biguint(sign, magnitude), scale }
}

impl Number {
    /// Reads digits from `0` to `Z` with a point. Unless it is alone, a digit is cut down to fit the base.
    pub fn parse(text: &[u8], base: u32, meter: &dyn Metering) -> Result<Self, Stop> {
        let value = |&digit: &u8| char::from(digit).to_digit(36);
        if let [digit] = text {
            return Ok(i64::from(value(digit).unwrap_or(0)).into());
        }
        let digits: Vec<u8> = text.iter().filter_map(value).map(|digit| digit.min(base - 1) as u8).collect();
        let scale = text.iter().rev().position(|&byte| byte == b'.').unwrap_or(0) as u64;
        let units = integer::from_digits(&digits, base, meter)?;
        if base == 10 {
            return Ok(signed(Sign::Plus, units, scale));
        }
        signed(Sign::Plus, units, 0).divide(
            &signed(Sign::Plus, integer::small_power(base, scale, meter)?, 0),
            scale,
            meter,
        )
    }

    pub fn scale(&self) -> u64 {
        self.scale
    }

    pub fn is_zero(&self) -> bool {
        self.units.sign() == Sign::NoSign
    }

    pub fn is_negative(&self) -> bool {
        self.units.sign() == Sign::Minus
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        64 + 8 * integer::words(self.units.magnitude()) as usize
    }

    /// Its whole part, if that fits.
    pub fn to_integer(&self, meter: &dyn Metering) -> Result<Option<i64>, Stop> {
        Ok(i64::try_from(&*self.units_at(0, meter)?).ok())
    }

    /// Its units at another scale. Digits that go are dropped, not rounded.
    fn units_at(&self, scale: u64, meter: &dyn Metering) -> Result<Cow<'_, BigInt>, Stop> {
        let (magnitude, shift) = (self.units.magnitude(), scale.abs_diff(self.scale));
        integer::pass(integer::words(magnitude), meter)?;
        let magnitude = if shift == 0 || self.is_zero() {
            return Ok(Cow::Borrowed(&self.units));
        } else if scale > self.scale {
            integer::multiply(magnitude, &integer::small_power(10, shift, meter)?, meter)?
        } else {
            integer::divide(magnitude, &integer::small_power(10, shift, meter)?, meter)?.0
        };
        Ok(Cow::Owned(BigInt::from_biguint(self.units.sign(), magnitude)))
    }

    fn cut_to(self, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        if scale >= self.scale {
            Ok(self)
        } else {
            Ok(Self { units: self.units_at(scale, meter)?.into_owned(), scale })
        }
    }

    pub fn negate(self) -> Self {
        Self { units: -self.units, ..self }
    }

    pub fn compare(&self, other: &Self, meter: &dyn Metering) -> Result<Ordering, Stop> {
        let scale = self.scale.max(other.scale);
        Ok(self.units_at(scale, meter)?.cmp(&other.units_at(scale, meter)?))
    }

    pub fn add(&self, other: &Self, meter: &dyn Metering) -> Result<Self, Stop> {
        let scale = self.scale.max(other.scale);
        Ok(Self { units: &*self.units_at(scale, meter)? + &*other.units_at(scale, meter)?, scale })
    }

    pub fn multiply(&self, other: &Self, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        let product = integer::multiply(self.units.magnitude(), other.units.magnitude(), meter)?;
        let exact = signed(self.units.sign() * other.units.sign(), product, self.scale + other.scale);
        exact.cut_to(scale.max(self.scale).max(other.scale), meter)
    }

    /// `other` is not zero.
    pub fn divide(&self, other: &Self, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        let dividend = self.units_at(scale + other.scale, meter)?;
        let (quotient, _) = integer::divide(dividend.magnitude(), other.units.magnitude(), meter)?;
        Ok(signed(self.units.sign() * other.units.sign(), quotient, scale))
    }

    /// `other` is not zero.
    pub fn remainder(&self, other: &Self, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        let taken = self.divide(other, scale, meter)?.multiply(other, scale + other.scale, meter)?;
        self.add(&taken.negate(), meter)
    }

    /// It is not zero if the exponent is negative.
    pub fn power(&self, exponent: i64, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        let count = exponent.unsigned_abs();
        let sign = if self.is_negative() && count % 2 == 1 { Sign::Minus } else { Sign::Plus };
        let places = self.scale.saturating_mul(count).min(1 << 60);
        let exact = signed(sign, integer::power(self.units.magnitude(), count, meter)?, places);
        if exponent < 0 {
            Self::from(1).divide(&exact, scale, meter)
        } else {
            exact.cut_to(scale.max(self.scale), meter)
        }
    }

    /// It is not negative.
    pub fn square_root(&self, scale: u64, meter: &dyn Metering) -> Result<Self, Stop> {
        if self.is_zero() || self.compare(&1.into(), meter)?.is_eq() {
            return Ok(i64::from(!self.is_zero()).into());
        }
        let scale = scale.max(self.scale);
        Ok(signed(
            Sign::Plus,
            integer::square_root(self.units_at(2 * scale, meter)?.magnitude(), meter)?,
            scale,
        ))
    }

    /// How many decimal digits it is written with.
    pub fn length(&self, meter: &dyn Metering) -> Result<u64, Stop> {
        Ok((integer::to_digits(self.units.magnitude(), 10, 1, meter)?.len() as u64).max(self.scale))
    }

    /// The digits before the point and after it. There are enough after it to tell any two numbers apart.
    fn digits(&self, base: u32, meter: &dyn Metering) -> Result<[Vec<u32>; 2], Stop> {
        let places = (self.scale as f64 / libm::log10(base.into()) - 1e-9).ceil() as usize;
        let mut digits = if base == 10 {
            integer::to_digits(self.units.magnitude(), base, places, meter)?
        } else {
            let shifted = integer::multiply(
                self.units.magnitude(),
                &integer::small_power(base, places as u64, meter)?,
                meter,
            )?;
            integer::to_digits(
                signed(Sign::Plus, shifted, self.scale).units_at(0, meter)?.magnitude(),
                base,
                places,
                meter,
            )?
        };
        let fraction = digits.split_off(digits.len() - places);
        Ok([digits, fraction])
    }

    /// Above base 16, each digit is written as a decimal number after a space.
    pub fn to_text(&self, base: u32, meter: &dyn Metering) -> Result<Vec<u8>, Stop> {
        if self.is_zero() {
            return Ok(b"0".into());
        }
        let mut text = Vec::from_iter(self.is_negative().then_some(b'-'));
        let ([whole, fraction], width) = (self.digits(base, meter)?, (base - 1).ilog10() as usize + 1);
        for (index, &digit) in whole.iter().chain(&fraction).enumerate() {
            text.extend(if index == whole.len() { Some(b'.') } else { (base > 16).then_some(b' ') });
            match base {
                ..=16 => text.push(b"0123456789ABCDEF"[digit as usize]),
                _ => text.extend(format!("{digit:0width$}").bytes()),
            }
            meter.spend(1)?;
        }
        Ok(text)
    }
}
