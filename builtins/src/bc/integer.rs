//! Arithmetic on large integers, cut into pieces that are small enough for the meter to stop between.

use hermitsh_kernel::{Metering, Stop};
use num_bigint::BigUint;

/// The most products of 64-bit words that the library is asked for at once.
const PIECE: u64 = 1 << 16;
/// The most digits that the library converts at once.
const DIGITS: usize = 2048;

pub fn words(number: &BigUint) -> u64 {
    number.bits() / 64 + 1
}

/// Accounts for a pass that makes a number of this many words, and a few temporaries like it.
pub fn pass(words: u64, meter: &dyn Metering) -> Result<(), Stop> {
    let words = usize::try_from(words).unwrap_or(usize::MAX);
    if words > 512 {
        meter.admit(words.saturating_mul(8 * 6))?;
    }
    meter.spend(1 + words / 8)
}

/// The high part of `number`, and its low `bits`.
fn split(number: &BigUint, bits: u64) -> (BigUint, BigUint) {
    let high = number >> bits;
    let low = number - (&high << bits);
    (high, low)
}

pub fn multiply(one: &BigUint, other: &BigUint, meter: &dyn Metering) -> Result<BigUint, Stop> {
    let (long, short) = if one.bits() < other.bits() { (other, one) } else { (one, other) };
    let products = words(long).saturating_mul(words(short));
    pass(words(long) + words(short), meter)?;
    if products <= PIECE || words(short) == 1 {
        meter.spend((products / 8) as usize)?;
        return Ok(long * short);
    }
    let half = words(long) / 2 * 64;
    let (high, low) = split(long, half);
    Ok((multiply(&high, short, meter)? << half) + multiply(&low, short, meter)?)
}

/// The quotient and the remainder. The divisor is not zero.
pub fn divide(
    dividend: &BigUint,
    divisor: &BigUint,
    meter: &dyn Metering,
) -> Result<(BigUint, BigUint), Stop> {
    let length = words(dividend).saturating_sub(words(divisor)) + 1;
    let products = length.saturating_mul(words(divisor));
    pass(words(dividend), meter)?;
    if products <= PIECE || length <= 3 {
        meter.spend((products / 4) as usize)?;
        let quotient = dividend / divisor;
        let remainder = dividend - &quotient * divisor;
        return Ok((quotient, remainder));
    }
    let half = length / 2 * 64;
    let (high, low) = split(dividend, half);
    let (upper, carried) = divide(&high, divisor, meter)?;
    let (lower, remainder) = divide(&((carried << half) + low), divisor, meter)?;
    Ok(((upper << half) + lower, remainder))
}

pub fn power(base: &BigUint, exponent: u64, meter: &dyn Metering) -> Result<BigUint, Stop> {
    pass(base.bits().saturating_sub(1).saturating_mul(exponent) / 64, meter)?;
    let mut result = BigUint::from(1_u8);
    for bit in (0..u64::BITS - exponent.leading_zeros()).rev() {
        result = multiply(&result, &result, meter)?;
        if exponent >> bit & 1 == 1 {
            result = multiply(&result, base, meter)?;
        }
    }
    Ok(result)
}

pub fn small_power(base: u32, exponent: u64, meter: &dyn Metering) -> Result<BigUint, Stop> {
    let quick = u32::try_from(exponent).ok().and_then(|exponent| u128::from(base).checked_pow(exponent));
    quick.map_or_else(|| power(&base.into(), exponent, meter), |power| Ok(power.into()))
}

/// Rounded down, by Newton's method from above.
pub fn square_root(number: &BigUint, meter: &dyn Metering) -> Result<BigUint, Stop> {
    if number.bits() <= 4096 {
        meter.spend(number.bits() as usize)?;
        return Ok(number.sqrt());
    }
    let quarter = number.bits() / 4;
    let mut root = (square_root(&(number >> (2 * quarter)), meter)? + 1_u8) << quarter;
    loop {
        let next = (divide(number, &root, meter)?.0 + &root) >> 1_u8;
        if next >= root {
            return Ok(root);
        }
        root = next;
    }
}

/// Each of `digits` is below `base`.
pub fn from_digits(digits: &[u8], base: u32, meter: &dyn Metering) -> Result<BigUint, Stop> {
    meter.spend(digits.len())?;
    if digits.len() <= DIGITS {
        return Ok(BigUint::from_radix_be(digits, base).unwrap_or_default());
    }
    let (high, low) = digits.split_at(digits.len() / 2);
    let high =
        multiply(&from_digits(high, base, meter)?, &small_power(base, low.len() as u64, meter)?, meter)?;
    Ok(high + from_digits(low, base, meter)?)
}

/// The digits of `number`, most significant first, with zeros in front to make at least `least`.
pub fn to_digits(number: &BigUint, base: u32, least: usize, meter: &dyn Metering) -> Result<Vec<u32>, Stop> {
    let at_least = (number.bits() / u64::from(base.ilog2() + 1)) as usize;
    pass(at_least.max(least) as u64 / 2, meter)?;
    let digits: Vec<u32> = if number.bits() == 0 {
        Vec::new()
    } else if base <= 256 && at_least <= DIGITS {
        meter.spend(at_least)?;
        number.to_radix_be(base).into_iter().map(u32::from).collect()
    } else if let Some(digit) = u32::try_from(number).ok().filter(|&digit| digit < base) {
        vec![digit]
    } else {
        let half = (at_least / 2).max(1);
        let (high, low) = divide(number, &small_power(base, half as u64, meter)?, meter)?;
        [to_digits(&high, base, 0, meter)?, to_digits(&low, base, half, meter)?].concat()
    };
    Ok([vec![0; least.saturating_sub(digits.len())], digits].concat())
}
