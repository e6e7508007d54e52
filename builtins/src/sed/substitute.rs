//! The `s` command: its replacement text, and the loop over matches.

use std::ops::Range;

use hermitsh_engines::regex::{Captures, Regex};
use hermitsh_engines::{Metering, Stop};

use super::escape::take_escape;

#[derive(Default)]
pub struct Replacement {
    pieces: Vec<Piece>,
    pub highest_group: usize,
}

enum Piece {
    Text(Vec<u8>),
    Group(usize),
    /// `\U`, `\L` or `\E`
    Convert(Option<Case>),
    /// `\u` or `\l`
    ConvertNext(Case),
}

#[derive(Clone, Copy)]
enum Case {
    Upper,
    Lower,
}

/// Buffers that one substitution leaves for the next.
#[derive(Default)]
pub struct Scratch {
    pub spare: Vec<u8>,
    captures: Captures,
}

impl Replacement {
    pub fn parse(source: &[u8]) -> Self {
        Self::parse_with(source, true)
    }

    /// Unless it `converts_case`, `\U` and its like are plain letters.
    pub fn parse_with(mut source: &[u8], converts_case: bool) -> Self {
        let mut replacement = Self::default();
        while let Some(&byte) = source.split_off_first() {
            let piece = match byte {
                b'&' => Piece::Group(0),
                b'\\' if let Some(byte) = take_escape(&mut source) => Piece::Text(vec![byte]),
                b'\\' => match source.split_off_first().copied().unwrap_or(byte) {
                    digit @ b'0'..=b'9' => Piece::Group(usize::from(digit - b'0')),
                    other if !converts_case => Piece::Text(vec![other]),
                    b'U' => Piece::Convert(Some(Case::Upper)),
                    b'L' => Piece::Convert(Some(Case::Lower)),
                    b'E' => Piece::Convert(None),
                    b'u' => Piece::ConvertNext(Case::Upper),
                    b'l' => Piece::ConvertNext(Case::Lower),
                    other => Piece::Text(vec![other]),
                },
                _ => Piece::Text(vec![byte]),
            };
            if let Piece::Group(group) = piece {
                replacement.highest_group = replacement.highest_group.max(group);
            }
            match (replacement.pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
                (_, piece) => replacement.pieces.push(piece),
            }
        }
        replacement
    }

    fn expand(
        &self,
        text: &[u8],
        whole: Range<usize>,
        scratch: &mut Scratch,
        utf8: bool,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        let (mut all, mut next) = (None, None);
        for piece in &self.pieces {
            let mut part = match piece {
                Piece::Text(literal) => &literal[..],
                Piece::Group(0) => &text[whole.clone()],
                Piece::Group(group) => scratch.captures.get(*group).map_or(&text[..0], |span| &text[span]),
                Piece::Convert(case) => {
                    all = *case;
                    continue;
                }
                Piece::ConvertNext(case) => {
                    next = Some(*case);
                    continue;
                }
            };
            while !part.is_empty()
                && let Some(case) = next.take().or(all)
            {
                let (character, rest) = part.split_at(char_len(part, utf8));
                meter.spend(1)?;
                extend(&mut scratch.spare, case.convert(character, &mut [0; 4]), meter)?;
                part = rest;
            }
            extend(&mut scratch.spare, part, meter)?;
        }
        Ok(())
    }
}

impl Case {
    fn convert<'a>(self, character: &'a [u8], buffer: &'a mut [u8; 4]) -> &'a [u8] {
        let converted = bstr::decode_utf8(character).0.and_then(|c| match self {
            Self::Upper => c.to_uppercase().next().filter(|_| c.to_uppercase().len() == 1),
            Self::Lower => c.to_lowercase().next(),
        });
        converted.map_or(character, |c| c.encode_utf8(buffer).as_bytes())
    }
}

/// Which matches are replaced.
#[derive(Clone, Copy)]
pub struct Occurrences {
    /// How many to leave alone first.
    pub skip: u64,
    pub global: bool,
}

/// Replaces matches in `text`, and says whether there were any.
pub fn substitute(
    replacement: &Replacement,
    occurrences: Occurrences,
    regex: &Regex,
    text: &mut Vec<u8>,
    scratch: &mut Scratch,
    utf8: bool,
    meter: &dyn Metering,
) -> Result<bool, Stop> {
    Pass { replacement, occurrences, regex, is_by_record: false, utf8, meter }.run(text, scratch)
}

/// One run of an `s` command over a text.
pub struct Pass<'a> {
    pub replacement: &'a Replacement,
    pub occurrences: Occurrences,
    pub regex: &'a Regex,
    /// Each stretch between NULs is searched by itself.
    pub is_by_record: bool,
    pub utf8: bool,
    pub meter: &'a dyn Metering,
}

impl Pass<'_> {
    /// Says whether anything was replaced.
    pub fn run(&self, text: &mut Vec<u8>, scratch: &mut Scratch) -> Result<bool, Stop> {
        let Self { replacement, occurrences: Occurrences { skip, global }, regex, utf8, meter, .. } = *self;
        scratch.spare.clear();
        let (mut start, mut copied, mut seen) = (0, 0, 0u64);
        while start <= text.len() && (global || seen <= skip) {
            let length = self.is_by_record.then(|| memchr::memchr(0, &text[start..])).flatten();
            let record = &text[start..length.map_or(text.len(), |length| start + length)];
            let (mut at, mut last_end) = (0, None);
            while global || seen <= skip {
                let found = if replacement.highest_group > 0 {
                    regex.captures_at(record, at, &mut scratch.captures, meter)?
                } else {
                    regex.find_at(record, at, meter)?
                };
                let Some(found) = found else { break };
                at = if found.is_empty() {
                    found.end + char_len(&record[found.end..], utf8)
                } else {
                    found.end
                };
                // An empty match does not count straight after another match: `s/b*/X/g` turns `abc` into `XaXcX`.
                if last_end.replace(found.end) == Some(found.end) {
                    continue;
                }
                seen += 1;
                if seen.is_multiple_of(16) {
                    meter.spend(16 * replacement.pieces.len().max(1))?;
                }
                if seen > skip {
                    extend(&mut scratch.spare, &text[copied..start + found.start], meter)?;
                    copied = start + found.end;
                    replacement.expand(record, found, scratch, utf8, meter)?;
                }
            }
            start += record.len() + 1;
        }
        if seen > skip {
            extend(&mut scratch.spare, &text[copied..], meter)?;
            std::mem::swap(text, &mut scratch.spare);
        }
        Ok(seen > skip)
    }
}

/// The length of the first character, which is 1 if there is none.
pub fn char_len(text: &[u8], utf8: bool) -> usize {
    bstr::decode_utf8(text).0.filter(|_| utf8).map_or(1, char::len_utf8)
}

/// Appends to a buffer whose size the script controls.
#[inline]
pub fn extend(buffer: &mut Vec<u8>, more: &[u8], meter: &dyn Metering) -> Result<(), Stop> {
    const BLOCK: usize = 1 << 20;
    if more.len() > buffer.capacity() - buffer.len() {
        meter.admit((buffer.len() + more.len()).max(buffer.capacity().saturating_mul(2)))?;
        buffer.reserve(more.len());
    }
    if more.len() < 1024 {
        buffer.extend_from_slice(more);
        return Ok(());
    }
    more.chunks(BLOCK).try_for_each(|block| {
        buffer.extend_from_slice(block);
        meter.spend(block.len() / 64)
    })
}
