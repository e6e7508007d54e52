//! `printf` as gawk has it: widths count characters, and every number is a double.

use bstr::ByteSlice;
use hermitsh_engines::printf::Spec;

use super::settings::NUMBER_FORMAT;
use super::{Fault, Machine, Result, fatal};
use crate::charset::Charset;
use crate::number::{self, Notation};
use crate::value::Value;

/// Hands out the arguments, in turn or by `n$`.
struct Arguments<'a> {
    format: &'a [u8],
    values: &'a [Value],
    taken: usize,
    /// Whether `n$` has been used.
    numbered: bool,
    notation: Notation,
}

impl<'a> Arguments<'a> {
    /// `rest` is the part of the format that has not been read.
    fn take(&mut self, number: Option<usize>, rest: &[u8]) -> Result<&'a Value> {
        self.numbered |= number.is_some();
        self.taken += usize::from(number.is_none());
        if self.numbered && self.taken > 0 {
            return fatal("must use `count$' on all formats or none");
        }
        self.values.get(number.unwrap_or(self.taken).wrapping_sub(1)).ok_or_else(|| {
            let (format, indent) = (self.format.as_bstr(), " ".repeat(self.format.len() - rest.len() - 1));
            Fault::Fatal(format!("not enough arguments to satisfy format string\n\t`{format}'\n\t{indent}^ ran out for this one"))
        })
    }

    /// Reads a width or a precision.
    fn amount(&mut self, rest: &mut &[u8]) -> Result<Option<i64>> {
        let Some(after) = rest.strip_prefix(b"*") else { return Ok(digits(rest)) };
        *rest = after;
        let number = position(rest);
        Ok(Some(self.take(number, rest)?.number(self.notation) as i64))
    }
}

fn digits(rest: &mut &[u8]) -> Option<i64> {
    let digits;
    (digits, *rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    digits
        .iter()
        .map(|digit| i64::from(digit - b'0'))
        .reduce(|value, digit| value.saturating_mul(10).saturating_add(digit))
}

/// Reads `n$`, if that is next.
fn position(rest: &mut &[u8]) -> Option<usize> {
    let mut after = *rest;
    let number = digits(&mut after)?;
    *rest = after.strip_prefix(b"$")?;
    Some(usize::try_from(number).unwrap_or(usize::MAX))
}

/// Reads what follows the `%` or the `n$`. It differs from [`Spec::parse`] in allowing `*n$`.
fn directive(rest: &mut &[u8], arguments: &mut Arguments<'_>) -> Result<Spec> {
    let flags;
    (flags, *rest) = rest.split_at(rest.iter().take_while(|byte| b"-+ #0'".contains(byte)).count());
    let (mut spec, _) = Spec::parse(flags);
    spec.set_width(arguments.amount(rest)?.unwrap_or(0));
    if let Some(after) = rest.strip_prefix(b".") {
        *rest = after;
        spec.set_precision(arguments.amount(rest)?.unwrap_or(0));
    }
    *rest = &rest[rest.iter().take_while(|byte| b"hlLjzt".contains(byte)).count()..];
    spec.conversion = rest.split_off_first().copied().unwrap_or(0);
    Ok(spec)
}

impl Machine<'_> {
    pub(super) fn format(&self, out: &mut Vec<u8>, format: &[u8], values: &[Value]) -> Result<()> {
        self.format_with(out, format, values, &self.settings.conversion_format)
    }

    /// An integer is written as one, whatever `format` is.
    #[inline]
    pub(super) fn write_number(&self, out: &mut Vec<u8>, value: f64, format: &[u8]) -> Result<()> {
        if let Some(integer) = number::integer(value) {
            return self.usage.extend(out, number::spell(integer, &mut [0; 20]));
        }
        let format = if value.fract() == 0.0 || !value.is_finite() { b"%.0f" } else { format };
        self.format_with(out, format, &[Value::Number(value)], NUMBER_FORMAT.as_bytes())
    }

    /// `conversion` is the format for a number given to `%s`.
    fn format_with(
        &self,
        out: &mut Vec<u8>,
        format: &[u8],
        values: &[Value],
        conversion: &[u8],
    ) -> Result<()> {
        let mut arguments = Arguments { format, values, taken: 0, numbered: false, notation: self.notation };
        let mut rest = format;
        while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
            self.usage.extend(out, &rest[..percent])?;
            let source = &rest[percent..];
            rest = &source[1..];
            let number = position(&mut rest);
            let spec = directive(&mut rest, &mut arguments)?;
            let mut next = || arguments.take(number, rest);
            match spec.conversion {
                b'%' => out.push(b'%'),
                b's' => self.string(out, spec, next()?, conversion)?,
                b'c' => self.character(out, Spec { precision: None, ..spec }, next()?)?,
                b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                    self.integer(out, spec, next()?.number(self.notation))?
                }
                b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'a' | b'A' => {
                    self.real(out, spec, next()?.number(self.notation))?
                }
                _ => self.usage.extend(out, &source[..source.len() - rest.len()])?,
            }
        }
        self.usage.extend(out, rest)
    }

    fn word(&self, out: &mut Vec<u8>, spec: Spec, text: &[u8]) -> Result<()> {
        self.usage.grow(out, text.len())?;
        Ok(match self.charset {
            Charset::Utf8 => spec.chars(text, out, self.usage.meter),
            Charset::Bytes => spec.bytes(text, out, self.usage.meter),
        }?)
    }

    fn string(&self, out: &mut Vec<u8>, spec: Spec, value: &Value, conversion: &[u8]) -> Result<()> {
        if let Some(text) = value.string() {
            return self.word(out, spec, text);
        }
        let mut text = Vec::new();
        self.write_value(&mut text, value, conversion)?;
        self.word(out, spec, &text)
    }

    fn character(&self, out: &mut Vec<u8>, spec: Spec, value: &Value) -> Result<()> {
        let Some(code) = value.numeric(self.notation) else {
            let text = self.text(value)?;
            return self.word(
                out,
                spec,
                if text.is_empty() { b"\0" } else { &text[..self.charset.first_len(&text)] },
            );
        };
        match u32::try_from(code as i64).ok().and_then(char::from_u32) {
            Some(letter) if self.charset == Charset::Utf8 => {
                self.word(out, spec, letter.encode_utf8(&mut [0; 4]).as_bytes())
            }
            _ => self.word(out, spec, &[code as i64 as u8]),
        }
    }

    /// What does not fit 64 bits is written as a real number.
    fn integer(&self, out: &mut Vec<u8>, spec: Spec, value: f64) -> Result<()> {
        let whole = value.trunc();
        match (number::integer(whole), spec.conversion) {
            // C writes no digit for a zero with a precision of 0. gawk then drops the sign too, but keeps the digit of
            // an unsigned fraction, and the one that `#` asks for.
            (Some(0), conversion) if spec.precision == Some(0) => {
                let has_digit = !matches!(conversion, b'd' | b'i') && (value != 0.0 || spec.alternate);
                self.word(out, Spec { precision: None, ..spec }, if has_digit { b"0" } else { b"" })
            }
            (Some(integer), _) => Ok(spec.signed(integer, out, self.usage.meter)?),
            (None, b'd' | b'i') => {
                self.real(out, Spec { conversion: b'f', precision: Some(0), alternate: false, ..spec }, whole)
            }
            _ if (0.0..u64::MAX as f64).contains(&whole) => {
                Ok(spec.unsigned(whole as u64, out, self.usage.meter)?)
            }
            _ => self.real(out, Spec { conversion: b'g', ..spec }, value),
        }
    }

    /// Infinities and NaNs always have a sign, and ignore the width.
    fn real(&self, out: &mut Vec<u8>, spec: Spec, value: f64) -> Result<()> {
        let spec = if value.is_finite() { spec } else { Spec { plus: true, width: 0, ..spec } };
        Ok(spec.float(value, out, self.usage.meter)?)
    }
}
