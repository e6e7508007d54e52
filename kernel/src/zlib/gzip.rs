//! The header and trailer of a gzip member, as RFC 1952 defines them. flate2's gzip types are not used, because they
//! allocate a new zlib state each time.

use flate2::Crc;

use super::Fault;

/// The magic number, and the one method.
const START: [u8; 3] = [0x1f, 0x8b, 8];
const FIXED_LENGTH: usize = 10;
const TIME: std::ops::Range<usize> = 4..8;

/// The flags for the optional fields.
const CHECKSUM: u8 = 2;
const EXTRA: u8 = 4;
const NAME: u8 = 8;
const COMMENT: u8 = 16;
const RESERVED: u8 = 0xe0;

/// The header for a file of this name and time. An empty name is left out.
pub fn header(level: u32, name: &[u8], modified: u32) -> Vec<u8> {
    const UNIX: u8 = 3;
    let has_name = !name.is_empty() && !name.contains(&0);
    let effort = match level {
        ..=1 => 4,
        9.. => 2,
        _ => 0,
    };
    let flags = if has_name { NAME } else { 0 };
    let mut header = [&START[..], &[flags], &modified.to_le_bytes(), &[effort, UNIX]].concat();
    if has_name {
        header.extend(name.iter().chain(&[0]));
    }
    header
}

pub fn trailer(crc: &Crc) -> [u8; 8] {
    (u64::from(crc.amount()) << 32 | u64::from(crc.sum())).to_le_bytes()
}

/// A header that is being read, in pieces of any length.
#[derive(Default)]
pub struct Header {
    /// How many bytes have been read in all, and of the present field.
    length: usize,
    field_length: usize,
    /// The flags of the optional fields that have not been read to their end yet.
    flags: u8,
    /// The first two bytes of the present field.
    number: [u8; 2],
    crc: Crc,
    /// How many bytes the name takes, with its NUL.
    pub name_length: usize,
    /// Where in the header the name starts.
    pub name_start: usize,
    /// The time of the file that was compressed, or 0.
    pub modified: u32,
}

impl Header {
    pub(super) fn is_whole(&self) -> bool {
        self.length >= FIXED_LENGTH && self.flags == 0
    }

    /// Consumes the header's bytes from the start of `input`, and returns how many there were.
    pub fn read(&mut self, input: &[u8]) -> Result<usize, Fault> {
        for (index, &byte) in input.iter().enumerate() {
            if self.is_whole() {
                return Ok(index);
            }
            self.take(byte)?;
        }
        Ok(input.len())
    }

    fn take(&mut self, byte: u8) -> Result<(), Fault> {
        let index = self.length;
        self.length = index.saturating_add(1);
        let field = [EXTRA, NAME, COMMENT, CHECKSUM].into_iter().find(|flag| self.flags & flag != 0);
        let field = field.filter(|_| index >= FIXED_LENGTH);
        if field != Some(CHECKSUM) {
            self.crc.update(&[byte]);
        }
        let Some(field) = field else {
            if index == START.len() {
                self.flags = byte & !1;
            } else if TIME.contains(&index) {
                self.modified |= u32::from(byte) << (8 * (index - TIME.start));
            }
            let is_wrong =
                START.get(index).is_some_and(|&expected| byte != expected) || self.flags & RESERVED != 0;
            return if is_wrong { Err(Fault::Corrupt) } else { Ok(()) };
        };
        if let Some(part) = self.number.get_mut(self.field_length) {
            *part = byte;
        }
        self.field_length = self.field_length.saturating_add(1);
        let number = u16::from_le_bytes(self.number);
        let has_ended = match field {
            EXTRA => self.field_length == 2 + usize::from(number),
            CHECKSUM if self.field_length == 2 && number != self.crc.sum() as u16 => {
                return Err(Fault::Corrupt);
            }
            CHECKSUM => self.field_length == 2,
            _ => byte == 0,
        };
        if has_ended {
            if field == NAME {
                (self.name_start, self.name_length) = (self.length - self.field_length, self.field_length);
            }
            (self.flags, self.field_length) = (self.flags & !field, 0);
        }
        Ok(())
    }
}
