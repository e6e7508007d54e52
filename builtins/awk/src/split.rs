//! The ways to cut a text into fields: `FS`, `FPAT` and `FIELDWIDTHS`.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::{Metering, Stop};

use super::charset::Charset;
use super::pattern::Pattern;

pub type Span = Range<usize>;

#[derive(Clone, Default)]
pub enum Splitter {
    #[default]
    Blanks,
    /// Either byte separates. The second is a newline in paragraph mode, and otherwise the first again.
    Bytes(u8, u8),
    Characters(Charset),
    Separator(Pattern),
    Content(Pattern),
    /// Characters to skip, then characters to take, for each field.
    Widths(Vec<(usize, usize)>, Charset),
}

impl Splitter {
    /// Parses a value of `FIELDWIDTHS`, such as `2 1:3 *`.
    pub fn widths(text: &[u8], charset: Charset) -> Result<Self, String> {
        let width = |word: &str| {
            let (skip, take) = word.split_once(':').unwrap_or(("0", word));
            Some((skip.parse().ok()?, if take == "*" { usize::MAX } else { take.parse().ok()? }))
        };
        let mut widths = Vec::new();
        for word in text.to_str_lossy().split_ascii_whitespace() {
            if let Some((_, usize::MAX)) = widths.last() {
                return Err("`*' must be the last designator in FIELDWIDTHS".into());
            }
            let invalid =
                || format!("invalid FIELDWIDTHS value, for field {}, near `{word}'", widths.len() + 1);
            widths.push(width(word).ok_or_else(invalid)?);
        }
        Ok(Self::Widths(widths, charset))
    }

    /// Carries on from the fields in `spans` until there are `wanted`. Answers whether it found them all.
    pub fn split(
        &self,
        text: &[u8],
        spans: &mut Vec<Span>,
        wanted: usize,
        meter: &dyn Metering,
    ) -> Result<bool, Stop> {
        if text.is_empty() {
            return Ok(true);
        }
        let mut fields = Fields { text, spans, meter };
        match self {
            Self::Blanks => return fields.between_blanks(wanted),
            Self::Bytes(first, second) => return fields.between_bytes(*first, *second, wanted),
            Self::Characters(charset) => fields.by_width(std::iter::repeat((0, 1)), *charset)?,
            Self::Widths(widths, charset) => fields.by_width(widths.iter().copied(), *charset)?,
            Self::Separator(pattern) => fields.between_matches(pattern)?,
            Self::Content(pattern) => fields.matches(pattern)?,
        }
        Ok(true)
    }
}

struct Fields<'a> {
    text: &'a [u8],
    spans: &'a mut Vec<Span>,
    meter: &'a dyn Metering,
}

impl Fields<'_> {
    #[inline]
    fn push(&mut self, span: Span) -> Result<(), Stop> {
        self.spans.push(span);
        if self.spans.len().is_multiple_of(4096) {
            self.meter.spend(4096)?;
            self.meter.admit(self.spans.len() * size_of::<Span>())?;
        }
        Ok(())
    }

    fn between_blanks(&mut self, wanted: usize) -> Result<bool, Stop> {
        let mut position = self.spans.last().map_or(0, |last| last.end);
        while self.spans.len() < wanted {
            let Some(blanks) = self.text[position..].iter().position(|&byte| !is_blank(byte)) else {
                return Ok(true);
            };
            let start = position + blanks;
            position = word_end(self.text, start);
            self.push(start..position)?;
        }
        Ok(false)
    }

    fn between_bytes(&mut self, first: u8, second: u8, wanted: usize) -> Result<bool, Stop> {
        let mut start = self.spans.last().map_or(0, |last| last.end + 1);
        while self.spans.len() < wanted {
            let Some(length) = memchr::memchr2(first, second, &self.text[start..]) else {
                return self.push(start..self.text.len()).map(|()| true);
            };
            self.push(start..start + length)?;
            start += length + 1;
        }
        Ok(false)
    }

    fn by_width(
        &mut self,
        widths: impl Iterator<Item = (usize, usize)>,
        charset: Charset,
    ) -> Result<(), Stop> {
        let mut position = 0;
        for (skip, take) in widths {
            if position == self.text.len() {
                break;
            }
            let start = position + charset.offset(&self.text[position..], skip);
            position = start + charset.offset(&self.text[start..], take);
            self.push(start..position)?;
        }
        Ok(())
    }

    fn between_matches(&mut self, pattern: &Pattern) -> Result<(), Stop> {
        let mut start = 0;
        while let Some(separator) = pattern.find_non_empty(self.text, start, self.meter)? {
            self.push(start..separator.start)?;
            start = separator.end;
        }
        self.push(start..self.text.len())
    }

    /// An empty match right after a field is the separator, not another field.
    fn matches(&mut self, pattern: &Pattern) -> Result<(), Stop> {
        let mut position = 0;
        while let Some(found) = pattern.find(self.text, position, self.meter)? {
            if !found.is_empty() || self.spans.last().is_none_or(|last| last.end != found.start) {
                position = found.end;
                self.push(found)?;
            } else if position < self.text.len() {
                position += pattern.charset.first_len(&self.text[position..]);
            } else {
                break;
            }
        }
        Ok(())
    }
}

#[inline]
fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

/// The first blank at or after `position`. Words are too short for `memchr`, so test eight bytes at a time.
#[inline]
fn word_end(text: &[u8], mut position: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = text[position..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let at_most_space = word.wrapping_sub(ONES * 0x21) & !word & (ONES * 0x80);
        position += at_most_space.trailing_zeros() as usize / 8;
        if at_most_space != 0 {
            if is_blank(text[position]) {
                return position;
            }
            position += 1;
        }
    }
    text[position..].iter().position(|&byte| is_blank(byte)).map_or(text.len(), |length| position + length)
}
