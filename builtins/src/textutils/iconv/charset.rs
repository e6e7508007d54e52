//! Character sets, one character at a time.
//!
//! The Unicode forms, ASCII and Latin-1 come from the standard library, since `encoding_rs` follows the web, where
//! the last two mean Windows-1252 and UTF-16 cannot be written.

use encoding_rs::Encoding;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

#[derive(Clone, Copy, PartialEq)]
pub enum Charset {
    /// Bytes are the code points below this.
    Below(u32),
    Utf8,
    /// Units of 2 or 4 bytes. `marked` text starts with a byte order mark.
    Wide {
        size: usize,
        big_endian: bool,
        marked: bool,
    },
    Legacy(&'static Encoding),
}

pub enum Decoded {
    Character(char, usize),
    Invalid,
    Incomplete,
}

pub const NAMES: &str = "ASCII BIG5 CP866 CP874 CP1250 CP1251 CP1252 CP1253 CP1254 CP1255 CP1256 CP1257 CP1258 EUC-JP \
    EUC-KR GB18030 GBK ISO-8859-1 ISO-8859-2 ISO-8859-3 ISO-8859-4 ISO-8859-5 ISO-8859-6 ISO-8859-7 ISO-8859-8 \
    ISO-8859-9 ISO-8859-10 ISO-8859-13 ISO-8859-14 ISO-8859-15 ISO-8859-16 KOI8-R KOI8-U MACINTOSH SHIFT_JIS UTF-8 \
    UTF-16 UTF-16BE UTF-16LE UTF-32 UTF-32BE UTF-32LE";

impl Charset {
    pub fn named(name: &str) -> Option<Self> {
        let wide = |size, big_endian, marked| Some(Self::Wide { size, big_endian, marked });
        match name.to_ascii_uppercase().replace(['-', '_'], "").as_str() {
            "UTF8" => Some(Self::Utf8),
            "ASCII" | "USASCII" | "US" | "ANSIX3.41968" => Some(Self::Below(0x80)),
            "ISO88591" | "LATIN1" | "L1" | "CP819" => Some(Self::Below(0x100)),
            "UTF16" | "UNICODE" => wide(2, false, true),
            "UTF16LE" | "UCS2" | "UCS2LE" => wide(2, false, false),
            "UTF16BE" | "UCS2BE" => wide(2, true, false),
            "UTF32" => wide(4, false, true),
            "UTF32LE" | "UCS4LE" => wide(4, false, false),
            "UTF32BE" | "UCS4" | "UCS4BE" => wide(4, true, false),
            "LATIN9" => Some(Self::Legacy(encoding_rs::ISO_8859_15)),
            "CP874" => Some(Self::Legacy(encoding_rs::WINDOWS_874)),
            "CP932" => Some(Self::Legacy(encoding_rs::SHIFT_JIS)),
            "CP936" => Some(Self::Legacy(encoding_rs::GBK)),
            "CP949" | "EUCKR" => Some(Self::Legacy(encoding_rs::EUC_KR)),
            "EUCJP" => Some(Self::Legacy(encoding_rs::EUC_JP)),
            _ => Encoding::for_label(name.as_bytes())
                .filter(|found| found.is_ascii_compatible())
                .map(Self::Legacy),
        }
    }

    /// How many bytes are skipped when they are invalid.
    pub fn unit(self) -> usize {
        if let Self::Wide { size, .. } = self { size } else { 1 }
    }

    /// Reads the first character of `bytes`, which is not empty.
    pub fn decode(self, bytes: &[u8]) -> Decoded {
        let scalar = |code: u32, length| {
            char::from_u32(code).map_or(Decoded::Invalid, |c| Decoded::Character(c, length))
        };
        match self {
            Self::Wide { size, big_endian, .. } => {
                let mut units = bytes.chunks_exact(size).map(|unit| {
                    let shift_in = |sum: u32, byte: &u8| sum << 8 | u32::from(*byte);
                    if big_endian {
                        unit.iter().fold(0, shift_in)
                    } else {
                        unit.iter().rev().fold(0, shift_in)
                    }
                });
                match (units.next(), units.next(), size) {
                    (None, ..) | (Some(0xd800..0xdc00), None, 2) => Decoded::Incomplete,
                    (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000), 2) => {
                        scalar(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 4)
                    }
                    (Some(code), ..) => scalar(code, size),
                }
            }
            _ if bytes[0].is_ascii() => scalar(bytes[0].into(), 1),
            Self::Below(limit) if u32::from(bytes[0]) < limit => scalar(bytes[0].into(), 1),
            Self::Below(_) => Decoded::Invalid,
            Self::Utf8 => match bstr::decode_utf8(bytes) {
                (Some(character), length) => Decoded::Character(character, length),
                (None, length) if length == bytes.len() && matches!(bytes[0], 0xc2..=0xf4) => {
                    Decoded::Incomplete
                }
                _ => Decoded::Invalid,
            },
            Self::Legacy(encoding) => {
                let mut decoder = encoding.new_decoder_without_bom_handling();
                let mut units = [0; 4];
                for (index, byte) in bytes.iter().enumerate() {
                    match decoder.decode_to_utf16_without_replacement(&[*byte], &mut units, false) {
                        (encoding_rs::DecoderResult::InputEmpty, _, 0) => {}
                        (encoding_rs::DecoderResult::InputEmpty, ..) => {
                            let character = char::decode_utf16(units).next().and_then(Result::ok);
                            return character
                                .filter(|found| !fills_a_gap(encoding, *found))
                                .map_or(Decoded::Invalid, |found| Decoded::Character(found, index + 1));
                        }
                        _ => return Decoded::Invalid,
                    }
                }
                Decoded::Incomplete
            }
        }
    }

    /// Appends the character, if the set has it.
    pub fn encode(self, character: char, out: &mut Vec<u8>) -> bool {
        let mut utf8 = [0; 4];
        match self {
            Self::Below(limit) if u32::from(character) >= limit => return false,
            Self::Below(_) => out.push(character as u8),
            Self::Utf8 => out.extend(character.encode_utf8(&mut utf8).bytes()),
            Self::Wide { size: 2, big_endian, .. } => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    out.extend(if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() });
                }
            }
            Self::Wide { big_endian: true, .. } => out.extend(u32::from(character).to_be_bytes()),
            Self::Wide { .. } => out.extend(u32::from(character).to_le_bytes()),
            Self::Legacy(encoding) => {
                let (bytes, _, unmappable) = encoding.encode(character.encode_utf8(&mut utf8));
                if unmappable || fills_a_gap(encoding, character) {
                    return false;
                }
                out.extend_from_slice(&bytes);
            }
        }
        true
    }
}

/// The web reads the bytes that a Windows code page leaves undefined as control characters.
fn fills_a_gap(encoding: &'static Encoding, character: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&character) && encoding.name().starts_with("windows-")
}

/// What `//TRANSLIT` writes for a character that the target lacks.
pub fn approximation(character: char) -> String {
    if let Some(ascii) = stand_in(character) {
        return ascii.into();
    }
    let mut text = String::new();
    decompose_compatible(character, |part| match stand_in(part) {
        Some(ascii) => text.push_str(ascii),
        None if is_combining_mark(part) => {}
        None => text.push(part),
    });
    match text {
        _ if text.contains('/') && character.is_numeric() => format!(" {text} "),
        _ if text.is_ascii() => text,
        _ => "?".into(),
    }
}

/// Characters that Unicode does not decompose, or not as glibc does.
fn stand_in(character: char) -> Option<&'static str> {
    const PAIRS: &str = "ß=ss ẞ=SS æ=ae Æ=AE œ=oe Œ=OE ø=o Ø=O đ=d Đ=D ð=d Ð=D þ=th Þ=TH ł=l Ł=L ħ=h Ħ=H ı=i ‘=' ’=' ‚=, \
        “=\" ”=\" „=,, «=<< »=>> ‹=< ›=> ‐=- –=- —=-- ―=- −=- ⁄=/ •=o ·=. ×=x ÷=/ €=EUR £=GBP ¥=JPY ¢=c ©=(C) ®=(R) \
        ←=<- →=-> ↔=<-> ⇒==> ≤=<= ≥=>= ±=+- ¡=! ¿=? †=+ \
        µ=u ™=(TM) ¦=| ¬=! ´=' ¸=, ¨=? ¯=? ĸ=q Ŀ=L ŀ=l ʼ=' Ŋ=N ŋ=n Ŧ=T ŧ=t ƒ=f ‒=- ‛=' ‟=\" ₩=KRW ₪=ILS ₹=INR ₽=RUB \
        ─=- │=| ┌=+ ┐=+ └=+ ┘=+ ├=+ ┤=+ ┬=+ ┴=+ ┼=+ \u{ad}=- \u{200b}= \u{feff}=";
    PAIRS.split(' ').find_map(|pair| pair.strip_prefix(character)?.strip_prefix('='))
}
