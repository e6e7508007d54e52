//! The headers of a zip file, as PKWARE's APPNOTE defines them.
//!
//! rawzip's writer is not used, because it puts every member's sizes after its data. Java's `ZipInputStream` rejects a
//! stored member of that kind, and EPUB forbids it. The zip crate's takes only UTF-8 names, and starts a compressor of
//! its own for each member, outside the kernel's pool.

use bstr::ByteSlice;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::Timestamp;

use super::entry::{DIRECTORY, Entry};
use crate::common::time;

const STORED: u16 = 0;
const DEFLATED: u16 = 8;
const BZIP2: u16 = 12;

/// The bits of a member's flags.
const MOST_EFFORT: u16 = 2;
const LEAST_EFFORT: u16 = 4;
const HAS_DESCRIPTOR: u16 = 8;
const UTF8_NAME: u16 = 0x800;

/// Zip 3.0 on Unix.
const MADE_BY: u16 = 0x031e;
const ZIP64_VERSION: u16 = 45;
const ZIP64_FIELD: u16 = 1;
const TIME_FIELD: u16 = 0x5455;

/// What a number of 32 bits is set to when the real one is in the zip64 field.
const ELSEWHERE: u32 = u32::MAX;

/// What the two headers of a member say.
pub struct Record {
    made_by: u16,
    flags: u16,
    method: u16,
    dos_time: u32,
    pub crc: u32,
    pub packed: u64,
    pub size: u64,
    name: Vec<u8>,
    /// Its extra fields, but for the zip64 one.
    extra: Vec<u8>,
    comment: Vec<u8>,
    pub is_text: bool,
    attributes: u32,
    /// Whether the local header has room for sizes of 64 bits.
    pub is_large: bool,
}

fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(ELSEWHERE)
}

fn field(id: u16, data: &[u8]) -> Vec<u8> {
    [&id.to_le_bytes(), &(data.len() as u16).to_le_bytes(), data].concat()
}

/// DOS counts from 1980 in local time, and in steps of two seconds, which zip rounds up.
fn dos_time(modified: Timestamp, zone: &TimeZone) -> u32 {
    const EARLIEST: u32 = 1 << 21 | 1 << 16;
    let even = Timestamp { seconds: modified.seconds.saturating_add(1) & !1, nanos: 0 };
    let local = time::civil(even, zone).filter(|local| local.year() >= 1980);
    local.map_or(EARLIEST, |local| {
        let parts = [
            (local.month(), 21),
            (local.day(), 16),
            (local.hour(), 11),
            (local.minute(), 5),
            (local.second() / 2, 0),
        ];
        let years = (local.year().min(2107) - 1980) as u32;
        parts.into_iter().fold(years << 25, |packed, (part, shift)| packed | (part as u32) << shift)
    })
}

impl Record {
    /// An empty member that is stored. `mode` has the bits for its kind.
    pub fn new(name: &[u8], mode: u32, modified: Timestamp, zone: &TimeZone) -> Self {
        let (is_dir, is_read_only) = (mode & 0o170000 == DIRECTORY, mode & 0o200 == 0);
        Self {
            made_by: MADE_BY,
            flags: if !name.is_ascii() && name.is_utf8() { UTF8_NAME } else { 0 },
            method: STORED,
            dos_time: dos_time(modified, zone),
            crc: 0,
            packed: 0,
            size: 0,
            name: name.to_vec(),
            extra: Vec::new(),
            comment: Vec::new(),
            is_text: false,
            attributes: mode << 16 | u32::from(is_dir) << 4 | u32::from(is_read_only),
            is_large: false,
        }
    }

    /// A member of another archive, with all that its central header says.
    pub fn copy_of(entry: &Entry) -> Option<Self> {
        let (fixed, rest) = entry.central.split_first_chunk::<46>()?;
        let short = |at: usize| u16::from_le_bytes([fixed[at], fixed[at + 1]]);
        let long = |at: usize| u32::from(short(at)) | u32::from(short(at + 2)) << 16;
        let (name, rest) = rest.split_at_checked(short(28).into())?;
        let (extra, rest) = rest.split_at_checked(short(30).into())?;
        let fields =
            rawzip::extra_fields::ExtraFields::new(extra).filter(|(id, _)| id.as_u16() != ZIP64_FIELD);
        let packed = entry.packed.len() as u64;
        Some(Self {
            made_by: short(4),
            flags: entry.flags & !HAS_DESCRIPTOR,
            method: entry.method.as_u16(),
            dos_time: long(12),
            crc: entry.crc,
            packed,
            size: entry.size,
            name: name.to_vec(),
            extra: fields.flat_map(|(id, data)| field(id.as_u16(), data)).collect(),
            comment: rest.get(..short(32).into())?.to_vec(),
            is_text: entry.maker.is_text,
            attributes: long(38),
            is_large: narrow(packed.max(entry.size)) == ELSEWHERE,
        })
    }

    /// Adds the time in Unix's form, which has no zone and counts every second.
    pub fn add_unix_time(&mut self, modified: Timestamp) {
        const HAS_MODIFIED: u8 = 1;
        let seconds = modified.seconds.clamp(0, u32::MAX.into()) as u32;
        self.extra.extend(field(TIME_FIELD, &[&[HAS_MODIFIED][..], &seconds.to_le_bytes()].concat()));
    }

    pub fn set_deflated(&mut self, level: u32) {
        self.method = DEFLATED;
        self.flags |= match level {
            ..=2 => LEAST_EFFORT,
            8.. => MOST_EFFORT,
            _ => 0,
        };
    }

    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    /// Says that the checksum and sizes follow the data, and so are zero in the local header.
    pub fn set_descriptor(&mut self) {
        self.flags |= HAS_DESCRIPTOR;
    }

    /// Whether the local header can describe it.
    pub fn fits(&self) -> bool {
        /// The zip64 field at its longest.
        const ROOM: usize = 28;
        let are_lengths_short = self.name.len().max(self.extra.len() + ROOM) <= u16::MAX.into();
        are_lengths_short && (self.is_large || narrow(self.packed.max(self.size)) != ELSEWHERE)
    }

    /// The part that both headers have, and their extra fields. `wide` is the numbers for the zip64 field.
    fn shared(&self, wide: &[u64]) -> (Vec<u8>, Vec<u8>) {
        let needed = match self.method {
            BZIP2 => 46,
            _ if !wide.is_empty() => ZIP64_VERSION,
            STORED => 10,
            _ => 20,
        };
        let mut extra = Vec::new();
        if !wide.is_empty() {
            extra =
                field(ZIP64_FIELD, &wide.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>());
        }
        extra.extend(&self.extra);
        let [packed, size] =
            if self.is_large { [ELSEWHERE; 2] } else { [self.packed, self.size].map(narrow) };
        let mut bytes = [needed, self.flags, self.method].map(u16::to_le_bytes).concat();
        bytes.extend([self.dos_time, self.crc, packed, size].map(u32::to_le_bytes).concat());
        bytes.extend([self.name.len() as u16, extra.len() as u16].map(u16::to_le_bytes).concat());
        (bytes, extra)
    }

    fn wide_sizes(&self) -> Vec<u64> {
        if self.is_large { vec![self.size, self.packed] } else { Vec::new() }
    }

    pub fn local_header(&self) -> Vec<u8> {
        let (shared, extra) = self.shared(&self.wide_sizes());
        [&b"PK\x03\x04"[..], &shared, &self.name, &extra].concat()
    }

    pub fn descriptor(&self) -> Vec<u8> {
        let (packed, size, width) =
            (self.packed.to_le_bytes(), self.size.to_le_bytes(), if self.is_large { 8 } else { 4 });
        [&b"PK\x07\x08"[..], &self.crc.to_le_bytes(), &packed[..width], &size[..width]].concat()
    }

    /// Its header in the central directory, given where the local one is.
    pub fn central_header(&self, offset: u64) -> Vec<u8> {
        let mut wide = self.wide_sizes();
        wide.extend((narrow(offset) == ELSEWHERE).then_some(offset));
        let ((shared, extra), disk) = (self.shared(&wide), 0);
        let shorts = [self.comment.len() as u16, disk, self.is_text.into()].map(u16::to_le_bytes).concat();
        let longs = [self.attributes, narrow(offset)].map(u32::to_le_bytes).concat();
        [
            &b"PK\x01\x02"[..],
            &self.made_by.to_le_bytes(),
            &shared,
            &shorts,
            &longs,
            &self.name,
            &extra,
            &self.comment,
        ]
        .concat()
    }
}

/// What ends an archive whose central directory has `count` headers, in `length` bytes from `start`.
pub fn ending(count: u64, start: u64, length: u64, comment: &[u8]) -> Vec<u8> {
    /// The numbers of this disk and of the directory's.
    const DISKS: [u8; 8] = [0; 8];
    let (mut bytes, short_count) = (Vec::new(), count.try_into().unwrap_or(u16::MAX));
    if short_count == u16::MAX || narrow(start.max(length)) == ELSEWHERE {
        const LENGTH_OF_REST: u64 = 44;
        let versions = [MADE_BY, ZIP64_VERSION].map(u16::to_le_bytes).concat();
        let numbers = [count, count, length, start].map(u64::to_le_bytes).concat();
        bytes = [&b"PK\x06\x06"[..], &LENGTH_OF_REST.to_le_bytes(), &versions, &DISKS, &numbers].concat();
        bytes.extend(
            [b"PK\x06\x07", &DISKS[..4], &(start + length).to_le_bytes(), &1_u32.to_le_bytes()].concat(),
        );
    }
    let (counts, place) = (
        [short_count; 2].map(u16::to_le_bytes).concat(),
        [length, start].map(|it| narrow(it).to_le_bytes()).concat(),
    );
    [&bytes[..], b"PK\x05\x06", &DISKS[..4], &counts, &place, &(comment.len() as u16).to_le_bytes(), comment]
        .concat()
}
