//! The compression libraries behind one synchronous face, with their tables charged to the budget.

use std::io::{self, Write};

use hermitsh_kernel::zlib::{self, Deflater, Framing, Inflater};
use hermitsh_kernel::{Charge, Errno, Error, Meter, Stop};
use lzma_rust2::{Action, XzOptions, XzStream, XzWriter};

use super::zstd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Gzip, Self::Bzip2, Self::Xz, Self::Zstd];

    /// How many bytes [`Format::detect`] wants to see.
    pub const MAGIC_LEN: usize = 6;

    pub fn detect(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second is a frame that holds no data, such as pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The format that the ending of a file's name stands for.
    pub fn of_name(name: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.suffixes().iter().any(|(end, _)| name.ends_with(end.as_bytes())))
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    /// The endings of compressed files, the usual one first, each with what takes its place on expansion.
    pub fn suffixes(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Gzip => &[
                (".gz", ""),
                (".z", ""),
                ("-gz", ""),
                ("-z", ""),
                ("_z", ""),
                (".tgz", ".tar"),
                (".taz", ".tar"),
            ],
            Self::Bzip2 => &[(".bz2", ""), (".bz", ""), (".tbz2", ".tar"), (".tbz", ".tar")],
            Self::Xz => &[(".xz", ""), (".txz", ".tar")],
            Self::Zstd => &[(".zst", ""), (".tzst", ".tar")],
        }
    }

    pub fn default_level(self) -> u32 {
        if self == Self::Bzip2 { 9 } else { 6 }
    }
}

/// The program that wrote a file, if its first bytes are those of a format that is not read here.
pub fn foreign_compressor(start: &[u8]) -> Option<&'static str> {
    let magics: [(&[u8], _); 5] = [
        (b"\x1f\x9d", "compress"),
        (b"\x1f\x1e", "pack"),
        (b"LZIP", "lzip"),
        (b"\x5d\0\0", "lzma"),
        (b"\x89LZO", "lzop"),
    ];
    magics.into_iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, program)| program)
}

/// Why reading compressed data failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    WrongFormat,
    Truncated,
    Checksum,
    Corrupt,
    Io(Errno),
    Stop,
}

impl From<Errno> for Fault {
    fn from(errno: Errno) -> Self {
        Self::Io(errno)
    }
}

impl From<Stop> for Fault {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

/// These two include the buffers that the bytes pass through.
const DEFLATE_TABLES: usize = 448 * 1024;
const INFLATE_TABLES: usize = 128 * 1024;
const BZIP2_TABLES_PER_LEVEL: usize = 850 * 1024;
const BUNZIP2_TABLES: usize = 3700 * 1024;
/// xz's presets go up to 64 MiB, for which the encoder would take ten times that from the budget.
const XZ_DICTIONARY: u32 = 1 << 20;

enum Packer {
    /// With the bytes that are ready.
    Deflate(Deflater, Vec<u8>),
    Bzip2(bzip2::write::BzEncoder<Vec<u8>>),
    Xz(Box<XzWriter<Vec<u8>>>),
    Zstd(zstd::Packer),
}

/// What a gzip header says of the file that was compressed.
#[derive(Default)]
pub struct Origin {
    pub name: Vec<u8>,
    pub modified: u32,
}

pub struct Encoder {
    packer: Packer,
    _tables: Charge,
}

fn charged(meter: &Meter, bytes: usize) -> Result<Charge, Stop> {
    let mut charge = meter.charge();
    charge.set(bytes)?;
    Ok(charge)
}

fn failed(error: io::Error) -> Error {
    Error::about("compression failed", error)
}

impl Encoder {
    pub fn new(format: Format, level: u32, origin: &Origin, meter: &Meter) -> Result<Self, Error> {
        let (tables, packer);
        match format {
            Format::Gzip => {
                tables = charged(meter, DEFLATE_TABLES)?;
                let header = zlib::header(level, &origin.name, origin.modified);
                packer = Packer::Deflate(Deflater::new(Framing::Gzip, level), header);
            }
            Format::Bzip2 => {
                tables = charged(meter, BZIP2_TABLES_PER_LEVEL * (level as usize + 1))?;
                packer =
                    Packer::Bzip2(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::new(level)));
            }
            Format::Xz => {
                let mut options = XzOptions::with_preset(level);
                options.lzma_options.dict_size = options.lzma_options.dict_size.min(XZ_DICTIONARY);
                tables = charged(meter, 14 * options.lzma_options.dict_size as usize)?;
                packer = Packer::Xz(Box::new(XzWriter::new(Vec::new(), options).map_err(failed)?));
            }
            Format::Zstd => {
                tables = charged(meter, zstd::PACKER_TABLES)?;
                packer = Packer::Zstd(zstd::Packer::default());
            }
        }
        Ok(Self { packer, _tables: tables })
    }

    /// Bare deflate, as in a zip file.
    pub fn deflate(level: u32, meter: &Meter) -> Result<Self, Stop> {
        let tables = charged(meter, DEFLATE_TABLES)?;
        let packer = Packer::Deflate(Deflater::new(Framing::Bare, level), Vec::new());
        Ok(Self { packer, _tables: tables })
    }

    /// Takes in `bytes`, and gives whatever is ready.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let ready = match &mut self.packer {
            Packer::Deflate(packer, ready) => {
                packer.push(bytes, ready).map(|()| ready).map_err(io::Error::other)
            }
            Packer::Bzip2(packer) => packer.write_all(bytes).map(|()| packer.get_mut()),
            Packer::Xz(packer) => packer.write_all(bytes).map(|()| packer.inner_mut()),
            Packer::Zstd(packer) => return Ok(packer.push(bytes)),
        };
        ready.map(std::mem::take).map_err(failed)
    }

    /// The rest of the stream.
    pub fn finish(self) -> Result<Vec<u8>, Error> {
        let rest = match self.packer {
            Packer::Deflate(packer, mut rest) => {
                packer.finish(&mut rest).map(|()| rest).map_err(io::Error::other)
            }
            Packer::Bzip2(packer) => packer.finish(),
            Packer::Xz(packer) => packer.finish(),
            Packer::Zstd(packer) => Ok(packer.finish()),
        };
        rest.map_err(failed)
    }
}

enum Unpacker {
    Flate(Box<Inflater>),
    Bzip2(bzip2::Decompress),
    Xz(Box<XzStream>),
    Zstd(Box<zstd::Unpacker>),
}

/// Decodes one stream. An xz decoder goes on through those that follow.
pub struct Decoder {
    unpacker: Unpacker,
    tables: Charge,
    /// A fault that is kept back until the bytes before it have been handed over.
    fault: Option<Fault>,
}

pub struct Progress {
    pub consumed: usize,
    pub produced: usize,
    pub ended: bool,
}

impl Decoder {
    pub fn new(format: Format, meter: &Meter) -> Result<Self, Stop> {
        let (tables, unpacker) = match format {
            Format::Gzip => (INFLATE_TABLES, Unpacker::Flate(Inflater::new(Framing::Gzip).into())),
            Format::Bzip2 => (BUNZIP2_TABLES, Unpacker::Bzip2(bzip2::Decompress::new(false))),
            // With no allowance, the library stops at a block's header and says what it needs.
            Format::Xz => (0, Unpacker::Xz(Box::new(XzStream::new_mem_limit(true, 0)))),
            Format::Zstd => (0, Unpacker::Zstd(Box::default())),
        };
        Ok(Self { unpacker, tables: charged(meter, tables)?, fault: None })
    }

    /// Bare deflate, as in a zip file.
    pub fn inflate(meter: &Meter) -> Result<Self, Stop> {
        let unpacker = Unpacker::Flate(Inflater::new(Framing::Bare).into());
        Ok(Self { unpacker, tables: charged(meter, INFLATE_TABLES)?, fault: None })
    }

    fn totals(&self) -> (u64, u64) {
        match &self.unpacker {
            Unpacker::Flate(unpacker) => unpacker.totals(),
            Unpacker::Bzip2(unpacker) => (unpacker.total_in(), unpacker.total_out()),
            Unpacker::Xz(unpacker) => (unpacker.total_in(), unpacker.total_out()),
            Unpacker::Zstd(unpacker) => unpacker.totals,
        }
    }

    /// Decodes as much as fits in `output`. An empty `input` means that there is no more.
    pub fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress, Fault> {
        self.fault.map_or(Ok(()), Err)?;
        let before = self.totals();
        let result = self.decode(input, output);
        let after = self.totals();
        let (consumed, produced) = ((after.0 - before.0) as usize, (after.1 - before.1) as usize);
        self.fault = match result {
            Ok(false) if consumed + produced == 0 && input.is_empty() => Some(Fault::Truncated),
            other => other.err(),
        };
        Ok(Progress { consumed, produced, ended: result == Ok(true) })
    }

    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<bool, Fault> {
        match &mut self.unpacker {
            Unpacker::Flate(unpacker) => unpacker.step(input, output).map_err(|fault| match fault {
                zlib::Fault::Checksum => Fault::Checksum,
                zlib::Fault::Corrupt => Fault::Corrupt,
            }),
            Unpacker::Bzip2(unpacker) => match unpacker.decompress(input, output) {
                Ok(bzip2::Status::MemNeeded) | Err(_) => Err(Fault::Corrupt),
                Ok(status) => Ok(status == bzip2::Status::StreamEnd),
            },
            Unpacker::Zstd(unpacker) => unpacker.step(input, output, &mut self.tables),
            Unpacker::Xz(unpacker) => {
                let action = if input.is_empty() { Action::Finish } else { Action::Run };
                match (unpacker.process(input, output, action), unpacker.memory_usage()) {
                    (Ok(result), _) => Ok(result.status == lzma_rust2::Status::StreamEnd),
                    (Err(_), Some(kibibytes)) if kibibytes > unpacker.mem_limit() => {
                        self.tables.set((kibibytes as usize).saturating_mul(1024))?;
                        unpacker.set_mem_limit(kibibytes);
                        Ok(false)
                    }
                    (Err(_), _) if input.is_empty() => Err(Fault::Truncated),
                    (Err(_), _) => Err(Fault::Corrupt),
                }
            }
        }
    }
}
