//! The members of a zip file, and their data.

use hermitsh_engines::time::{self, TimeZone};
use hermitsh_kernel::{Charge, Error, Process, Result, Stop, Timestamp};
use rawzip::time::ZipDateTimeKind;
use rawzip::{CompressionMethod, ZipArchive, ZipFileHeaderRecord};

use super::origin::{self, Maker};
use crate::archive::CHUNK;
use crate::archive::codec::{Decoder, Fault, Format};

pub const DIRECTORY: u32 = 0o040000;
pub const SYMLINK: u32 = 0o120000;
pub const FILE: u32 = 0o100000;

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: Vec<u8>,
    /// Whether the backslashes in its name stand for slashes.
    pub uses_backslashes: bool,
    /// With the bits for its kind.
    pub mode: u32,
    pub modified: Timestamp,
    pub method: CompressionMethod,
    pub flags: u16,
    pub crc: u32,
    pub size: u64,
    /// Its data as it is stored.
    pub packed: &'a [u8],
    pub maker: Maker,
    /// The archive from its header in the central directory on.
    pub central: &'a [u8],
}

pub struct Listing<'a> {
    pub entries: Vec<Entry<'a>>,
    pub comment: Vec<u8>,
    /// How many bytes come before the archive without its offsets counting them, such as a jar's launch script.
    pub prefix: u64,
    _charge: Charge,
}

impl<'a> Listing<'a> {
    /// Reads the central directory, unless this is no zip file or a damaged one.
    pub async fn read(p: &mut Process, bytes: &'a [u8]) -> Result<Option<Self>, Stop> {
        let skipped = zip64_prefix(bytes).unwrap_or(0);
        let bytes = &bytes[skipped..];
        let Ok(archive) = ZipArchive::from_slice(bytes) else { return Ok(None) };
        let (mut entries, mut charge, zone) = (Vec::new(), p.meter().charge(), p.time_zone());
        for record in archive.entries() {
            let Ok(record) = record else { return Ok(None) };
            let Ok(located) = archive.get_entry(record.wayfinder()) else { return Ok(None) };
            let (start, end) = located.compressed_data_range();
            let Some(packed) = bytes.get(start as usize..end as usize) else { return Ok(None) };
            charge.grow(2 * size_of::<Entry>() + record.file_path().len())?;
            entries.push(Entry::new(&record, bytes, packed, &zone, p.fs().umask()));
            p.work(8).await;
        }
        // The end record says 16 bytes in where the directory starts, unless that takes 64 bits.
        let claimed = bytes.get(archive.eocd_offset() as usize + 16..).and_then(|rest| rest.first_chunk());
        let claimed = claimed.map(|&field| u32::from_le_bytes(field)).filter(|&offset| offset != u32::MAX);
        let prefix = skipped as u64
            + claimed.map_or(0, |claimed| archive.directory_offset().saturating_sub(claimed.into()));
        Ok(Some(Self { entries, comment: archive.comment().as_bytes().to_vec(), prefix, _charge: charge }))
    }

    /// What to say of the bytes before the archive in the file `name`, if there are any.
    pub fn prefix_warning(&self, name: &str) -> Option<String> {
        let bytes = format!("{} extra byte{}", self.prefix, if self.prefix == 1 { "" } else { "s" });
        let place = "at beginning or within zipfile\n  (attempting to process anyway)";
        (self.prefix > 0).then(|| format!("warning [{name}]:  {bytes} {place}\n"))
    }
}

/// How many bytes come before an archive with 64-bit offsets that do not count them. The library sees past a prefix only
/// in other archives.
fn zip64_prefix(bytes: &[u8]) -> Option<usize> {
    /// The lengths of the 64-bit end record, and of the locator after it.
    const RECORD: usize = 56;
    const LOCATOR: usize = 20;
    let tail = bytes.len().saturating_sub(22 + usize::from(u16::MAX));
    let end = tail + memchr::memmem::rfind(&bytes[tail..], b"PK\x05\x06")?;
    let start =
        end.checked_sub(RECORD + LOCATOR).filter(|&start| bytes[start..].starts_with(b"PK\x06\x06"))?;
    let locator = bytes[start + RECORD..].strip_prefix(b"PK\x06\x07")?;
    start.checked_sub(u64::from_le_bytes(*locator[4..].first_chunk()?).try_into().ok()?)
}

fn modified(record: &ZipFileHeaderRecord, zone: &TimeZone) -> Timestamp {
    let seconds = match record.last_modified() {
        ZipDateTimeKind::Utc(utc) if origin::has_unix_time(record) => Some(utc.to_unix()),
        _ => {
            let local = record.last_modified_dos();
            let (year, month, day) = (local.year(), local.month(), local.day());
            let utc = rawzip::time::UtcDateTime::from_components(
                year,
                month,
                day,
                local.hour(),
                local.minute(),
                local.second(),
                0,
            );
            let as_utc = utc.map(|utc| utc.to_unix());
            as_utc
                .and_then(|seconds| Some(seconds - i64::from(time::at(seconds, 0, zone)?.offset().seconds())))
        }
    };
    Timestamp { seconds: seconds.unwrap_or(0), nanos: 0 }
}

fn is_dir(name: &[u8], uses_backslashes: bool) -> bool {
    name.ends_with(if uses_backslashes { b"\\" } else { b"/" })
}

impl<'a> Entry<'a> {
    fn new(
        record: &ZipFileHeaderRecord,
        archive: &'a [u8],
        packed: &'a [u8],
        zone: &TimeZone,
        umask: u32,
    ) -> Self {
        let central = archive.get(record.central_directory_offset() as usize..).unwrap_or_default();
        let name = origin::name(record);
        let uses_backslashes = origin::uses_backslashes(record, &name);
        Self {
            mode: origin::mode(record, is_dir(&name, uses_backslashes), umask),
            name,
            uses_backslashes,
            modified: modified(record, zone),
            method: record.compression_method(),
            flags: record.flags().bits(),
            crc: record.crc32(),
            size: record.uncompressed_size_hint(),
            packed,
            maker: Maker::of(record, central),
            central,
        }
    }

    pub fn is_dir(&self) -> bool {
        is_dir(&self.name, self.uses_backslashes)
    }

    /// Its name, with slashes between its parts.
    pub fn path(&self) -> Vec<u8> {
        self.name
            .iter()
            .map(|&byte| if self.uses_backslashes && byte == b'\\' { b'/' } else { byte })
            .collect()
    }

    pub fn is_symlink(&self) -> bool {
        self.mode & 0o170000 == SYMLINK
    }

    /// The letter for how hard deflate tried: normal, maximum, fast or superfast.
    pub fn effort(&self) -> char {
        ['N', 'X', 'F', 'S'][usize::from(self.flags >> 1 & 3)]
    }

    pub fn is_encrypted(&self) -> bool {
        self.flags & 1 != 0
    }

    /// Fails if its data is stored in a way that is not supported.
    pub fn check_readable(&self) -> Result<()> {
        let what = match self.method {
            _ if self.is_encrypted() => "encryption".into(),
            CompressionMethod::STORE | CompressionMethod::DEFLATE | CompressionMethod::BZIP2 => return Ok(()),
            other => format!("compression method {}", other.as_u16()),
        };
        Err(Error::unsupported(format_args!("{}: {what}", bstr::BStr::new(&self.name))))
    }

    pub fn data(&self, p: &Process) -> Result<Data<'a>> {
        self.check_readable()?;
        let decoder = match self.method {
            CompressionMethod::DEFLATE => Some(Decoder::inflate(p.meter())?),
            CompressionMethod::BZIP2 => Some(Decoder::new(Format::Bzip2, p.meter())?),
            _ => None,
        };
        let buffer =
            vec![0; if decoder.is_some() { self.size.clamp(1024, CHUNK as u64) as usize } else { 0 }];
        Ok(Data { rest: self.packed, decoder, buffer, crc: flate2::Crc::new(), expected: self.crc })
    }
}

/// A member's data, as it is expanded.
pub struct Data<'a> {
    rest: &'a [u8],
    decoder: Option<Decoder>,
    buffer: Vec<u8>,
    pub crc: flate2::Crc,
    expected: u32,
}

impl Data<'_> {
    /// The next bytes, and none at the end, by when the checksum has been checked.
    pub async fn next(&mut self, p: &mut Process) -> Result<&[u8], Fault> {
        while let Some(decoder) = &mut self.decoder {
            let progress = decoder.step(&self.rest[..self.rest.len().min(CHUNK)], &mut self.buffer)?;
            self.rest = &self.rest[progress.consumed..];
            if progress.ended {
                (self.decoder, self.rest) = (None, b"");
            }
            p.work(64 + (progress.consumed + progress.produced) / 16).await;
            if progress.produced > 0 {
                self.crc.update(&self.buffer[..progress.produced]);
                return Ok(&self.buffer[..progress.produced]);
            }
        }
        let bytes;
        (bytes, self.rest) = self.rest.split_at(self.rest.len().min(CHUNK));
        self.crc.update(bytes);
        p.work(1 + bytes.len() / 64).await;
        if bytes.is_empty() && self.crc.sum() != self.expected { Err(Fault::Checksum) } else { Ok(bytes) }
    }
}
