//! Comparing JSON's numbers by their digits, which no double can do.

use std::cmp::Ordering;

/// The number `sign` × 0.`digits` × 10^`exponent`.
#[derive(PartialEq, Eq)]
pub struct Decimal {
    /// How the number compares with zero.
    sign: Ordering,
    exponent: i128,
    /// With no zero at either end.
    digits: String,
}

impl Decimal {
    /// Reads a valid JSON number.
    pub fn new(text: &str) -> Self {
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let power = power.parse().unwrap_or(if power.starts_with('-') { i128::MIN } else { i128::MAX });
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches(['-', '0']);
        if significant.is_empty() {
            return Self { sign: Ordering::Equal, exponent: 0, digits: String::new() };
        }
        Self {
            sign: if text.starts_with('-') { Ordering::Less } else { Ordering::Greater },
            exponent: power.saturating_add(significant.len() as i128 - fraction.len() as i128),
            digits: significant.trim_end_matches('0').into(),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.exponent >= self.digits.len() as i128
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign.is_lt() { size.reverse() } else { size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
