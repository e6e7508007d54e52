//! The types of `od -t`, and how each shows one datum.

use std::io::Write;

use bstr::ByteSlice;
use hermitsh_engines::printf::{self, LongDouble, Spec};
use hermitsh_engines::{Metering, Stop, quote};

pub const CONTROL_NAMES: [&str; 33] = [
    "nul", "soh", "stx", "etx", "eot", "enq", "ack", "bel", "bs", "ht", "nl", "vt", "ff", "cr", "so", "si",
    "dle", "dc1", "dc2", "dc3", "dc4", "nak", "syn", "etb", "can", "em", "sub", "esc", "fs", "gs", "rs",
    "us", "sp",
];

#[derive(Clone, Copy)]
pub struct Format {
    /// One of `acdfoux`.
    pub letter: u8,
    pub size: usize,
    /// The `z` suffix.
    pub shows_text: bool,
}

impl Format {
    pub fn parse_all(types: &[u8]) -> Result<Vec<Self>, String> {
        let (mut formats, mut rest) = (Vec::new(), types);
        while let Some((&letter, tail)) = rest.split_first() {
            let digits = tail.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (size, length) = match (letter, tail.first()) {
                (b'a' | b'c', _) => (1, 0),
                (b'd' | b'f' | b'o' | b'u' | b'x', Some(b'0'..=b'9')) => {
                    (tail[..digits].to_str_lossy().parse().unwrap_or(usize::MAX), digits)
                }
                (b'f', Some(b'F')) => (4, 1),
                (b'f', Some(b'D')) => (8, 1),
                (b'f', Some(b'L')) => (16, 1),
                (b'f', _) => (8, 0),
                (b'd' | b'o' | b'u' | b'x', next) => {
                    next.and_then(|name| b"CSIL".find_byte(*name)).map_or((4, 0), |index| (1 << index, 1))
                }
                _ => {
                    let letter = char::from(letter);
                    return Err(format!(
                        "invalid character '{letter}' in type string {}",
                        quote::curly(types)
                    ));
                }
            };
            if !matches!((letter == b'f', size), (_, 4 | 8) | (false, 1 | 2) | (true, 16)) {
                let (types, kind) =
                    (quote::curly(types), if letter == b'f' { "floating point" } else { "integral" });
                return Err(format!(
                    "invalid type string {types};\nthis system doesn't provide a {size}-byte {kind} type"
                ));
            }
            let shows_text = tail.get(length) == Some(&b'z');
            formats.push(Self { letter, size, shows_text });
            rest = &tail[length + usize::from(shows_text)..];
        }
        Ok(formats)
    }

    /// The columns that the widest value takes.
    pub fn width(&self) -> usize {
        let by_size = |widths: [usize; 4]| widths[self.size.ilog2() as usize];
        match self.letter {
            b'd' => by_size([4, 6, 11, 20]),
            b'u' => by_size([3, 5, 10, 20]),
            b'o' => by_size([3, 6, 11, 22]),
            b'f' if self.size == 16 => 29,
            b'f' => by_size([0, 0, 15, 24]),
            b'x' => 2 * self.size,
            _ => 3,
        }
    }

    /// Appends the datum, unpadded.
    pub fn show(&self, bits: u128, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        match (self.letter, self.size) {
            (b'f', 16) => return shortest_long_double(bits, out, meter),
            (b'f', size) => return shortest_float(bits as u64, size, out, meter),
            _ => self.show_integer(bits as u64, out),
        }
        Ok(())
    }

    fn show_integer(&self, value: u64, out: &mut Vec<u8>) {
        let (width, unused_bits) = (self.width(), 64 - 8 * self.size);
        // Writing to a vector cannot fail.
        let _ = match self.letter {
            b'd' => write!(out, "{}", (value << unused_bits) as i64 >> unused_bits),
            b'u' => write!(out, "{value}"),
            b'o' => write!(out, "{value:0width$o}"),
            b'x' => write!(out, "{value:0width$x}"),
            b'c' => return escaped_character(value as u8, out),
            _ => match value as u8 & 0x7f {
                0x7f => write!(out, "del"),
                code @ ..=b' ' => write!(out, "{}", CONTROL_NAMES[usize::from(code)]),
                code => return out.push(code),
            },
        };
    }
}

/// The character itself, its C escape or its octal code.
pub fn escaped_character(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => out.extend(b"\\0"),
        7..=13 => out.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
        b' '..=b'~' => out.push(byte),
        _ => out.extend([byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| b'0' + digit)),
    }
}

/// `%g` with the fewest digits that read back as the same number, but no fewer than the type always holds.
fn shortest_float(bits: u64, size: usize, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    let (value, shortest, least) = match size {
        4 => (single.into(), format!("{single:e}"), if single.is_normal() { 6 } else { 1 }),
        _ => (double, format!("{double:e}"), if double.is_normal() { 15 } else { 1 }),
    };
    let digits = shortest.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
    let spec = Spec { conversion: b'g', precision: Some(digits.max(least)), ..Spec::default() };
    spec.float(value, out, meter)
}

/// Like [`shortest_float`]. Rust cannot print this type, so each number of digits is tried in turn.
fn shortest_long_double(bits: u128, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
    let (value, start) = (LongDouble::from_bits(bits), out.len());
    let is_normal = bits >> 64 & 0x7fff != 0;
    for digits in if is_normal { 18 } else { 1 }..=21 {
        out.truncate(start);
        Spec { conversion: b'g', precision: Some(digits), ..Spec::default() }
            .long_double(value, out, meter)?;
        if printf::parse_float(&out[start..]).value.rank() == value.rank() {
            break;
        }
    }
    Ok(())
}
