//! The `working-tree-encoding` attribute: files that the repository holds as UTF-8, and the work tree does not.

use bstr::ByteSlice;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8,
    Latin1,
    /// UTF-16 or UTF-32, by the bytes in a unit. With a byte order mark, the order is the one to write.
    Wide {
        unit: usize,
        big_endian: bool,
        is_marked: bool,
    },
}

/// Why a file is not in its encoding.
pub enum Flaw {
    /// With the bits in a unit.
    LacksMark(usize),
    HasMark(usize),
    Invalid,
}

fn unit_value(bytes: &[u8], big_endian: bool) -> u32 {
    let add = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
    if big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rev().fold(0, add) }
}

impl Encoding {
    /// There is none for a name that we cannot convert.
    pub fn named(name: &[u8]) -> Option<Self> {
        let wide = |unit, big_endian, is_marked| Self::Wide { unit, big_endian, is_marked };
        Some(match &name.to_ascii_uppercase().replace("-", "")[..] {
            b"" | b"UTF8" => Self::Utf8,
            b"ISO88591" | b"LATIN1" => Self::Latin1,
            b"UTF16" | b"UTF16LEBOM" => wide(2, false, true),
            b"UTF16LE" => wide(2, false, false),
            b"UTF16BE" => wide(2, true, false),
            b"UTF32" => wide(4, false, true),
            b"UTF32LE" => wide(4, false, false),
            b"UTF32BE" => wide(4, true, false),
            _ => return None,
        })
    }

    /// A file's text, as UTF-8.
    pub fn decode(self, bytes: &[u8]) -> Result<Vec<u8>, Flaw> {
        let (unit, big_endian, is_marked) = match self {
            Self::Utf8 => return Ok(bytes.to_vec()),
            Self::Latin1 => return Ok(String::from_iter(bytes.iter().map(|&byte| char::from(byte))).into()),
            Self::Wide { unit, big_endian, is_marked } => (unit, big_endian, is_marked),
        };
        let starts_with_mark = |&order: &bool| {
            bytes.get(..unit).is_some_and(|first| unit_value(first, order) == BYTE_ORDER_MARK.into())
        };
        let (body, big_endian) = match ([false, true].into_iter().find(starts_with_mark), is_marked) {
            (Some(order), true) => (&bytes[unit..], order),
            (None, false) => (bytes, big_endian),
            (None, true) => return Err(Flaw::LacksMark(unit * 8)),
            (Some(_), false) => return Err(Flaw::HasMark(unit * 8)),
        };
        let units = body.chunks(unit).map(|bytes| unit_value(bytes, big_endian));
        let text: Option<String> = match unit {
            _ if body.len() % unit != 0 => None,
            2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
            _ => units.map(char::from_u32).collect(),
        };
        text.map(Into::into).ok_or(Flaw::Invalid)
    }

    /// The file for a text. There is none if that is not UTF-8, or has a character that this encoding lacks.
    pub fn encode(self, text: &[u8]) -> Option<Vec<u8>> {
        let text = text.to_str().ok()?;
        let (unit, big_endian, is_marked) = match self {
            Self::Utf8 => return Some(text.into()),
            Self::Latin1 => return text.chars().map(|letter| u8::try_from(letter).ok()).collect(),
            Self::Wide { unit, big_endian, is_marked } => (unit, big_endian, is_marked),
        };
        let mut out = Vec::with_capacity((text.len() + 1) * unit);
        let mut put = |value: u32| match big_endian {
            true => out.extend(&value.to_be_bytes()[4 - unit..]),
            false => out.extend(&value.to_le_bytes()[..unit]),
        };
        for letter in is_marked.then_some(BYTE_ORDER_MARK).into_iter().chain(text.chars()) {
            match unit {
                2 => letter.encode_utf16(&mut [0; 2]).iter().for_each(|&half| put(half.into())),
                _ => put(letter.into()),
            }
        }
        Some(out)
    }
}
