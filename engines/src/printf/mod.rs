//! C's conversions, one at a time ([`Spec`]), and the `printf` utility built on them ([`run`]).
//!
//! ```
//! use hermitsh_engines::Unmetered;
//! use hermitsh_engines::printf::Spec;
//!
//! let (spec, len) = Spec::parse(b"07.2f\n");
//! let mut out = Vec::new();
//! spec.float(-1.5, &mut out, &Unmetered).unwrap();
//! assert_eq!((&out[..], len), (&b"-001.50"[..], 5));
//! ```

mod float;
mod number;
mod utility;

use bstr::ByteSlice;

pub use self::float::LongDouble;
pub use self::number::{Parsed, parse_float, parse_integer};
pub use self::utility::{Diagnostic, Dialect, FormatTime, Outcome, run};
use crate::{Metering, Stop};

/// One conversion specification. The formatting methods append to `out`, and check that padding fits in memory first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spec {
    /// `-`
    pub left: bool,
    /// `+`
    pub plus: bool,
    /// A space.
    pub space: bool,
    /// `#`
    pub alternate: bool,
    /// `0`
    pub zero: bool,
    /// `'`, which groups nothing in this locale.
    pub grouping: bool,
    pub width: usize,
    pub precision: Option<usize>,
    /// The width is `*`: pass the next argument to [`set_width`](Self::set_width).
    pub star_width: bool,
    /// The precision is `*`: pass the next argument to [`set_precision`](Self::set_precision).
    pub star_precision: bool,
    /// The byte that ends the specification, whatever it is, or 0 if the format ends first.
    pub conversion: u8,
}

impl Spec {
    /// Reads the specification whose `%` came just before `format`, and returns its length too.
    /// Length modifiers are skipped.
    pub fn parse(format: &[u8]) -> (Self, usize) {
        let mut spec = Self::default();
        let mut rest = format;
        while let Some((flag, after)) = rest.split_first() {
            match flag {
                b'-' => spec.left = true,
                b'+' => spec.plus = true,
                b' ' => spec.space = true,
                b'#' => spec.alternate = true,
                b'0' => spec.zero = true,
                b'\'' => spec.grouping = true,
                _ => break,
            }
            rest = after;
        }
        (spec.width, spec.star_width) = take_count(&mut rest);
        if let Some(after) = rest.strip_prefix(b".") {
            rest = after;
            let (precision, star) = take_count(&mut rest);
            (spec.precision, spec.star_precision) = (Some(precision), star);
        }
        rest = &rest[rest.iter().take_while(|byte| b"hjlLtz".contains(byte)).count()..];
        spec.conversion = rest.split_off_first().copied().unwrap_or(0);
        (spec, format.len() - rest.len())
    }

    /// A negative width justifies to the left.
    pub fn set_width(&mut self, width: i64) {
        self.left |= width < 0;
        self.width = usize::try_from(width.unsigned_abs()).unwrap_or(usize::MAX);
    }

    /// A negative precision counts as none.
    pub fn set_precision(&mut self, precision: i64) {
        self.precision = (precision >= 0).then(|| usize::try_from(precision).unwrap_or(usize::MAX));
    }

    /// `%d` and `%i`. For `%o`, `%u`, `%x` and `%X` a negative value wraps, as in C.
    pub fn signed(&self, value: i64, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        if matches!(self.conversion, b'o' | b'u' | b'x' | b'X') {
            self.unsigned(value.cast_unsigned(), out, meter)
        } else {
            self.integer(self.sign(value < 0), value.unsigned_abs(), out, meter)
        }
    }

    /// `%o`, `%x` and `%X`; decimal for any other conversion.
    pub fn unsigned(&self, value: u64, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        let prefix: &[u8] = match self.conversion {
            b'x' if self.alternate && value != 0 => b"0x",
            b'X' if self.alternate && value != 0 => b"0X",
            _ => b"",
        };
        self.integer(prefix, value, out, meter)
    }

    /// `%f`, `%e`, `%g`, `%a` and their capitals.
    pub fn float(&self, value: f64, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        float::format(self, value.into(), float::DOUBLE_FRACTION_BITS, out, meter)
    }

    /// [`float`](Self::float) with the `L` modifier.
    pub fn long_double(
        &self,
        value: LongDouble,
        out: &mut Vec<u8>,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        float::format(self, value, float::LONG_DOUBLE_FRACTION_BITS, out, meter)
    }

    /// `%s` as in C: the width and the precision count bytes.
    pub fn bytes(&self, text: &[u8], out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        let text = &text[..text.len().min(self.precision.unwrap_or(usize::MAX))];
        self.pad(b"", 0, text, text.len(), out, meter)
    }

    /// `%s` as in gawk: the width and the precision count characters.
    pub fn chars(&self, text: &[u8], out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        if self.width == 0 && self.precision.is_none() || text.is_ascii() {
            return self.bytes(text, out, meter);
        }
        let kept = text.char_indices().take(self.precision.unwrap_or(usize::MAX));
        let (count, len) = kept.fold((0, 0), |(count, _), (_, end, _)| (count + 1, end));
        self.pad(b"", 0, &text[..len], count, out, meter)
    }

    fn sign(&self, negative: bool) -> &'static [u8] {
        match (negative, self.plus, self.space) {
            (true, ..) => b"-",
            (_, true, _) => b"+",
            (_, _, true) => b" ",
            _ => b"",
        }
    }

    fn integer(
        &self,
        prefix: &[u8],
        value: u64,
        out: &mut Vec<u8>,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        let mut buffer = [0; 22];
        let digits = match self.conversion {
            b'o' => digits::<8>(value, &mut buffer),
            b'x' | b'X' => digits::<16>(value, &mut buffer),
            _ => digits::<10>(value, &mut buffer),
        };
        if self.conversion == b'X' {
            digits.make_ascii_uppercase();
        }
        let least_zeros = usize::from(self.alternate && self.conversion == b'o');
        let fewest_digits = match self.precision {
            None if self.zero && !self.left => self.width.saturating_sub(prefix.len()).max(1),
            precision => precision.unwrap_or(1),
        };
        self.pad(
            prefix,
            fewest_digits.saturating_sub(digits.len()).max(least_zeros),
            digits,
            digits.len(),
            out,
            meter,
        )
    }

    /// Appends `prefix`, some zeros and `body`, which fills `columns`, with spaces to make up the width.
    fn pad(
        &self,
        prefix: &[u8],
        zeros: usize,
        body: &[u8],
        columns: usize,
        out: &mut Vec<u8>,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        let spaces = self.width.saturating_sub(zeros).saturating_sub(prefix.len() + columns);
        make_room(out, (prefix.len() + body.len()).saturating_add(zeros).saturating_add(spaces), meter)?;
        let (before, after) = if self.left { (0, spaces) } else { (spaces, 0) };
        fill(out, b' ', before, meter)?;
        out.extend_from_slice(prefix);
        fill(out, b'0', zeros, meter)?;
        out.extend_from_slice(body);
        fill(out, b' ', after, meter)
    }
}

/// The digits of `value`, of which zero has none.
fn digits<const RADIX: u64>(mut value: u64, buffer: &mut [u8; 22]) -> &mut [u8] {
    let mut start = buffer.len();
    while value != 0 {
        start -= 1;
        buffer[start] = b"0123456789abcdef"[(value % RADIX) as usize];
        value /= RADIX;
    }
    &mut buffer[start..]
}

fn take_count(rest: &mut &[u8]) -> (usize, bool) {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return (0, true);
    }
    let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *rest = after;
    (
        digits.iter().fold(0, |count: usize, digit| {
            count.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
        }),
        false,
    )
}

fn make_room(out: &mut Vec<u8>, more: usize, meter: &dyn Metering) -> Result<(), Stop> {
    if more > out.capacity() - out.len() {
        meter.admit(out.len().saturating_add(more))?;
        meter.spend(more / 64)?;
        out.try_reserve(more).map_err(|_| Stop)?;
    }
    Ok(())
}

#[inline]
fn fill(out: &mut Vec<u8>, byte: u8, mut count: usize, meter: &dyn Metering) -> Result<(), Stop> {
    const BLOCK: usize = 1 << 20;
    while count > BLOCK {
        meter.spend(BLOCK / 64)?;
        out.resize(out.len() + BLOCK, byte);
        count -= BLOCK;
    }
    out.resize(out.len() + count, byte);
    Ok(())
}
