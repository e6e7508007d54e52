//! What gzip, bzip2, xz and zstd each say, and with what status.

use bstr::ByteSlice;
use hermitsh_kernel::Errno;

use crate::archive::codec::{Fault, Format};

/// Why a file is passed over.
pub enum Problem {
    Unreadable(Errno),
    Directory,
    Symlink,
    Special,
    /// It has this many other names.
    Linked(u32),
    HasSuffix(Vec<u8>),
    UnknownSuffix,
    Exists(Vec<u8>),
    Unwritable(Vec<u8>, Errno),
    Data(Fault),
    Garbage,
}

pub struct Complaint {
    pub text: String,
    pub status: u8,
    /// Whether `-q` hides it.
    pub is_warning: bool,
}

fn error(text: String, status: u8) -> Complaint {
    Complaint { text: text + "\n", status, is_warning: false }
}

fn warning(text: String, status: u8) -> Complaint {
    Complaint { is_warning: true, ..error(text, status) }
}

impl Problem {
    /// `name` is `-` for standard input. `program` is what the command was called.
    pub fn words(&self, format: Format, program: &str, name: &[u8]) -> Complaint {
        let name = shown(format, name);
        match format {
            Format::Gzip => self.of_gzip(&name),
            Format::Bzip2 => self.of_bzip2(program, &name),
            Format::Xz => self.of_xz(program, &name),
            Format::Zstd => self.of_zstd(&name),
        }
    }

    fn of_gzip(&self, name: &str) -> Complaint {
        let broken = |reason| error(format!("\ngzip: {name}: {reason}"), 1);
        match self {
            Self::Unreadable(errno) | Self::Data(Fault::Io(errno)) => {
                error(format!("gzip: {name}: {errno}"), 1)
            }
            Self::Directory => warning(format!("gzip: {name} is a directory -- ignored"), 2),
            Self::Symlink => error(format!("gzip: {name}: {}", Errno::ELOOP), 1),
            Self::Special => {
                warning(format!("gzip: {name} is not a directory or a regular file - ignored"), 2)
            }
            Self::Linked(others) => {
                warning(format!("gzip: {name} has {others} other link{} -- file ignored", plural(*others)), 2)
            }
            Self::HasSuffix(suffix) => {
                warning(format!("gzip: {name} already has {} suffix -- unchanged", suffix.as_bstr()), 0)
            }
            Self::UnknownSuffix => warning(format!("gzip: {name}: unknown suffix -- ignored"), 2),
            Self::Exists(output) => {
                error(format!("gzip: {} already exists;\tnot overwritten", output.as_bstr()), 2)
            }
            Self::Unwritable(output, errno) => error(format!("gzip: {}: {errno}", output.as_bstr()), 1),
            Self::Data(Fault::WrongFormat) => broken("not in gzip format"),
            Self::Data(Fault::Truncated) => broken("unexpected end of file"),
            Self::Data(Fault::Checksum) => broken("invalid compressed data--crc error"),
            Self::Data(_) => broken("invalid compressed data--format violated"),
            Self::Garbage => {
                warning(format!("\ngzip: {name}: decompression OK, trailing garbage ignored"), 2)
            }
        }
    }

    fn of_bzip2(&self, program: &str, name: &str) -> Complaint {
        let input = |what: &str| error(format!("{program}: Input file {name} {what}."), 1);
        match self {
            Self::Unreadable(errno) | Self::Data(Fault::Io(errno)) => {
                error(format!("{program}: Can't open input file {name}: {errno}."), 1)
            }
            Self::Directory => input("is a directory"),
            Self::Symlink | Self::Special => Complaint { is_warning: true, ..input("is not a normal file") },
            Self::Linked(others) => input(&format!("has {others} other link{}", plural(*others))),
            Self::HasSuffix(suffix) => {
                Complaint { is_warning: true, ..input(&format!("already has {} suffix", suffix.as_bstr())) }
            }
            Self::UnknownSuffix => {
                warning(format!("{program}: Can't guess original name for {name} -- using {name}.out"), 0)
            }
            Self::Exists(output) => {
                error(format!("{program}: Output file {} already exists.", output.as_bstr()), 1)
            }
            Self::Unwritable(output, errno) => {
                error(format!("{program}: Can't create output file {}: {errno}.", output.as_bstr()), 1)
            }
            Self::Data(Fault::WrongFormat) => error(format!("{program}: {name} is not a bzip2 file."), 2),
            Self::Data(Fault::Truncated) => error(format!("{program}: {name}: file ends unexpectedly"), 2),
            Self::Data(_) => error(format!("{program}: {name}: data integrity (CRC) error in data"), 2),
            Self::Garbage => warning(format!("\n{program}: {name}: trailing garbage after EOF ignored"), 0),
        }
    }

    fn of_xz(&self, program: &str, name: &str) -> Complaint {
        let skipping = |reason: &str| warning(format!("{program}: {name}: {reason}, skipping"), 2);
        let failure = |reason: &str| error(format!("{program}: {name}: {reason}"), 1);
        match self {
            Self::Unreadable(errno) | Self::Data(Fault::Io(errno)) => failure(errno.message()),
            Self::Directory => skipping("Is a directory"),
            Self::Symlink => skipping("Is a symbolic link"),
            Self::Special => skipping("Not a regular file"),
            Self::Linked(_) => skipping("Input file has more than one hard link"),
            Self::HasSuffix(suffix) => skipping(&format!("File already has `{}' suffix", suffix.as_bstr())),
            Self::UnknownSuffix => skipping("Filename has an unknown suffix"),
            Self::Exists(output) => error(format!("{program}: {}: File exists", output.as_bstr()), 1),
            Self::Unwritable(output, errno) => error(format!("{program}: {}: {errno}", output.as_bstr()), 1),
            Self::Data(Fault::WrongFormat) => failure("File format not recognized"),
            Self::Data(Fault::Truncated) => failure("Unexpected end of input"),
            Self::Data(_) | Self::Garbage => failure("Compressed data is corrupt"),
        }
    }

    fn of_zstd(&self, name: &str) -> Complaint {
        let failure = |text: String| error(format!("zstd: {text}"), 1);
        let broken = |reason: &str| error(format!("{name} : {reason} "), 1);
        match self {
            Self::Unreadable(errno @ Errno::ENOENT) => {
                failure(format!("can't stat {name} : {errno} -- ignored "))
            }
            Self::Unreadable(errno) | Self::Data(Fault::Io(errno)) => failure(format!("{name}: {errno} ")),
            Self::Directory => failure(format!("{name} is a directory -- ignored ")),
            Self::Symlink => warning(format!("Warning : {name} is a symbolic link, ignoring "), 1),
            Self::Special | Self::Linked(_) | Self::HasSuffix(_) => {
                failure(format!("{name} is not a regular file -- ignored "))
            }
            Self::UnknownSuffix => failure(format!(
                "{name}: unknown suffix (.zst/.tzst/.gz/.tgz/.xz/.txz expected). Can't derive the output file name. \
                 Specify it with -o dstFileName. Ignoring."
            )),
            Self::Exists(output) => {
                failure(format!("{} already exists; not overwritten  ", output.as_bstr()))
            }
            Self::Unwritable(output, errno) => failure(format!("{}: {errno}", output.as_bstr())),
            Self::Data(Fault::WrongFormat) | Self::Garbage => failure(format!("{name}: unsupported format ")),
            Self::Data(Fault::Truncated) => broken("Read error (39) : premature end"),
            Self::Data(Fault::Checksum) => {
                broken("Decoding error (36) : Restored data doesn't match checksum")
            }
            Self::Data(_) => broken("Decoding error (36) : Data corruption detected"),
        }
    }
}

fn plural(count: u32) -> &'static str {
    if count == 1 { "" } else { "s" }
}

pub fn shown(format: Format, name: &[u8]) -> String {
    match (name, format) {
        (b"-", Format::Gzip) => "stdin".into(),
        (b"-", Format::Zstd) => "/*stdin*\\".into(),
        (b"-", _) => "(stdin)".into(),
        _ => name.to_str_lossy().into(),
    }
}

/// The two sizes of a file.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub packed: u64,
    pub plain: u64,
    /// How much of `packed` is gzip's header and trailer, which its ratio leaves out.
    pub overhead: u64,
}

impl Sizes {
    pub fn gzip_ratio(self) -> String {
        let saved = self.plain as f64 - (self.packed as f64 - self.overhead as f64);
        format!("{:5.1}%", if self.plain == 0 { 0.0 } else { 100.0 * saved / self.plain as f64 })
    }

    pub fn gzip_listing(self, name: &[u8]) -> Vec<u8> {
        [format!("{:19} {:19} {} ", self.packed, self.plain, self.gzip_ratio()).as_bytes(), name, b"\n"]
            .concat()
    }

    pub fn bzip2_summary(self) -> String {
        let Self { packed, plain, .. } = self;
        if plain == 0 {
            return " no data compressed.".into();
        }
        let share = packed as f64 / plain as f64;
        let (ratio, bits, saved) = (1.0 / share, 8.0 * share, 100.0 * (1.0 - share));
        format!("{ratio:6.3}:1, {bits:6.3} bits/byte, {saved:5.2}% saved, {plain} in, {packed} out.")
    }

    /// The ratio, and the sizes before and after.
    pub fn zstd_summary(self) -> (String, String) {
        let size = |bytes: u64| {
            let power = (bytes.max(1).ilog2() / 10).min(4);
            let value = bytes as f64 / (1_u64 << (10 * power)) as f64;
            let decimals = if value >= 100.0 || power == 0 { 0 } else { 1 + usize::from(value < 10.0) };
            format!("{value:6.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
        };
        let ratio = format!("{:6.2}%", 100.0 * self.packed as f64 / self.plain as f64);
        (
            if self.plain == 0 { String::new() } else { ratio },
            format!("{} => {}", size(self.plain), size(self.packed)),
        )
    }

    pub fn xz_summary(self) -> String {
        let size = |bytes: u64| match bytes {
            0..10_000 => format!("{bytes} B"),
            10_000..10_240_000 => format!("{:.1} KiB", bytes as f64 / 1024.0),
            _ => format!("{:.1} MiB", bytes as f64 / 1024.0 / 1024.0),
        };
        let ratio = self.packed as f64 / self.plain as f64;
        let ratio = if ratio > 9.999 { "> 9.999".into() } else { format!("= {ratio:.3}") };
        format!("{} / {} {ratio}", size(self.packed), size(self.plain))
    }
}
