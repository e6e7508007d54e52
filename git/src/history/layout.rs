//! Padding, cutting and wrapping text by the columns that it takes.

use bstr::ByteSlice;
use hermitsh_kernel::{Meter, Metering};
use unicode_width::UnicodeWidthChar;

use crate::bytes::{is_space, number};
use crate::fail::Result;

/// The most columns that a format may ask for.
const WIDEST: usize = 16384;

/// The bytes and the columns of the character, or the colour, that starts some text.
fn first_cell(text: &[u8], is_utf8: bool) -> (usize, usize) {
    let code = text.strip_prefix(b"\x1b[").and_then(|rest| rest.find_not_byteset(b"0123456789;"));
    match (code, bstr::decode_utf8(text)) {
        (Some(len), _) if text[len + 2] == b'm' => (len + 3, 0),
        (_, (Some(letter), len)) if is_utf8 => (len, letter.width().unwrap_or(0)),
        _ => (1, 1),
    }
}

/// Each character or colour, with its columns. In text that is not UTF-8, each byte takes one.
fn cells(mut text: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let is_utf8 = text.is_utf8();
    std::iter::from_fn(move || {
        let (len, columns) = first_cell(text, is_utf8);
        Some((text.split_off(..len)?, columns))
    })
}

pub fn columns(text: &[u8]) -> usize {
    cells(text).map(|cell| cell.1).sum()
}

/// `%<(20,trunc)` and its like, which apply to the next placeholder.
pub struct Padding<'a> {
    align: &'a [u8],
    columns: usize,
    /// Whether `columns` is where the text is to end, and not how wide it is to be.
    is_position: bool,
    cut: &'a [u8],
}

impl<'a> Padding<'a> {
    /// Reads `<(20,trunc)`. A negative position counts back from `screen`.
    pub fn parse(spec: &'a [u8], screen: usize) -> Option<Self> {
        let (align, inner) = spec.strip_suffix(b")")?.split_once_str("(")?;
        let (count, cut) = inner.split_once_str(",").unwrap_or((inner, b""));
        let (align, is_position) = align.strip_suffix(b"|").map_or((align, false), |align| (align, true));
        let count = number::<isize>(count.trim_ascii_start());
        let count = count.filter(|count| (1..=WIDEST).contains(&count.unsigned_abs()))?;
        let from_right = screen.checked_add_signed(count).filter(|_| is_position);
        let columns = usize::try_from(count).ok().or(from_right)?;
        matches!(align, b"<" | b">" | b"><" | b">>").then_some(Self { align, columns, is_position, cut })
    }

    /// Pads or cuts `text`, which is to follow `out` on a line that has `margin` columns before that.
    pub fn apply(&self, text: &[u8], out: &mut Vec<u8>, margin: usize) -> Vec<u8> {
        let used = if self.is_position {
            margin + columns(out.rsplit_str("\n").next().unwrap_or_default())
        } else {
            0
        };
        let (len, mut room) = (columns(text).cast_signed(), self.columns.cast_signed() - used.cast_signed());
        while self.align == b">>" && len > room && out.len() > 1 && out.pop_if(|last| *last == b' ').is_some()
        {
            room += 1;
        }
        if let Ok(spare) = usize::try_from(room - len) {
            let before = match self.align {
                b"<" => 0,
                b"><" => spare / 2,
                _ => spare,
            };
            return cat!(" ".repeat(before), text, " ".repeat(spare - before));
        }
        let from = match self.cut {
            b"trunc" => room - 2,
            b"ltrunc" => 0,
            b"mtrunc" => room / 2 - 1,
            _ => return text.to_vec(),
        };
        let (mut kept, mut at, mut dots) = (Vec::new(), 0, "..");
        for (cell, columns) in cells(text) {
            let is_cut = columns > 0 && (from..from + len - room + 2).contains(&at);
            put!(kept, if is_cut { std::mem::take(&mut dots).as_bytes() } else { cell });
            at += columns.cast_signed();
        }
        kept
    }
}

/// `%w(72,2,4)`: the width of lines, and the indentation of the first and of the others.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Wrapping(pub [usize; 3]);

impl Wrapping {
    /// Reads up to three numbers with commas between them. Those left out stay as they are.
    pub fn parse(mut self, text: &[u8]) -> Option<Self> {
        for (at, part) in text.split_str(",").enumerate().filter(|(_, part)| !part.is_empty()) {
            *self.0.get_mut(at)? = number(part.trim_ascii_start()).filter(|&count| count <= WIDEST)?;
        }
        Some(self)
    }

    /// Fills lines. A single newline is only a space, unless what follows is no letter or digit.
    pub fn apply(self, text: &[u8], meter: &Meter) -> Result<Vec<u8>> {
        let ([width, mut indent, others], mut out) = (self.0, Vec::new());
        let breaks = text.iter().filter(|&&byte| is_space(byte)).count();
        meter.admit(breaks.saturating_mul(others).saturating_add(text.len()))?;
        if width == 0 {
            for line in text.lines_with_terminator() {
                put!(out, " ".repeat(std::mem::replace(&mut indent, others)), line);
            }
            return Ok(out);
        }
        // `pending` is where the text that is not yet written starts, once the line has a word.
        let (mut at, mut start, mut pending, mut used, is_utf8) = (0, 0, None, indent, text.is_utf8());
        loop {
            let next = text.get(at).copied();
            if next.is_some_and(|byte| !is_space(byte)) {
                let (len, columns) = first_cell(&text[at..], is_utf8);
                (at, used) = (at + len, used + columns);
                continue;
            }
            if used <= width || pending.is_none() {
                if next.is_none() && at == start {
                    return Ok(out);
                }
                put!(out, " ".repeat(pending.map_or(indent, |_| 0)), text[pending.unwrap_or(start)..at]);
                let Some(space) = next else { return Ok(out) };
                pending = Some(at + usize::from(space == b'\n'));
                if space != b'\n' || text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric) {
                    out.extend((space == b'\n').then_some(b' '));
                    (at, used) = (at + 1, 1 + if space == b'\t' { used | 7 } else { used });
                    continue;
                }
                out.extend((text.get(at + 1) == Some(&b'\n')).then_some(b'\n'));
            }
            out.push(b'\n');
            at = pending.take().unwrap_or(at);
            at += usize::from(text.get(at).is_some_and(|&byte| is_space(byte)));
            (start, indent, used) = (at, others, others);
        }
    }
}
