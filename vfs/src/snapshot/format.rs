//! The bytes of a saved snapshot. `docs/snapshots.md` specifies them.

use std::{fmt, io};

use super::Fingerprint;
use crate::{Errno, Timestamp};

const MAGIC: &[u8; 8] = b"HERMITSH";
const VERSION: u32 = 1;

/// The byte after the version.
pub(super) const WHOLE: u8 = b'W';
pub(super) const DELTA: u8 = b'D';

/// The byte that says what a record puts at its path.
pub(super) mod tag {
    pub const REMOVED: u8 = b'-';
    pub const DIRECTORY: u8 = b'd';
    pub const FILE: u8 = b'f';
    pub const SYMLINK: u8 = b's';
    pub const FIFO: u8 = b'p';
    pub const HARD_LINK: u8 = b'h';
    pub const LAZY_FILE: u8 = b'F';
    pub const AS_BUILT: u8 = b'D';
}

/// Why saved bytes could not be loaded.
#[derive(Debug)]
#[non_exhaustive]
pub enum LoadError {
    /// They are not a saved snapshot.
    NotASnapshot,
    /// They were saved in this later version of the format.
    Newer(u32),
    /// They are cut short or altered.
    Damaged,
    /// They refer to a lazy file or directory at this path, and the sandbox was not built with one.
    Missing(String),
    /// They hold more than the memory limit allows.
    TooLarge,
    /// A lazy directory could not be listed, or a mount is in the way.
    Io(io::Error),
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotASnapshot => f.write_str("it is not a hermitsh snapshot"),
            Self::Newer(version) => {
                write!(f, "it has format version {version}, and this hermitsh reads up to {VERSION}")
            }
            Self::Damaged => f.write_str("it is damaged"),
            Self::Missing(path) => write!(f, "it refers to {path}, which this sandbox was not given"),
            Self::TooLarge => f.write_str("it does not fit in the memory limit"),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LoadError {}

impl From<io::Error> for LoadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Errno> for LoadError {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

pub(super) struct Writer(Vec<u8>);

impl Writer {
    pub fn new(extent: u8) -> Self {
        Self([&MAGIC[..], &VERSION.to_le_bytes(), &[extent]].concat())
    }

    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.0.push(byte);
        self
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend(number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).0.extend(bytes);
        self
    }

    pub fn time(&mut self, time: Timestamp) -> &mut Self {
        self.number(time.seconds as u64).number(time.nanos.into())
    }

    pub fn fingerprint(&mut self, fingerprint: Option<Fingerprint>) -> &mut Self {
        match fingerprint {
            None => self.byte(tag::REMOVED),
            Some(Fingerprint { is_dir: true, mode, .. }) => self.byte(tag::DIRECTORY).number(mode.into()),
            Some(file) => self.byte(tag::FILE).number(file.mode.into()).number(file.size).time(file.modified),
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend(crc32fast::hash(&self.0).to_le_bytes());
        self.0
    }
}

pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Checks the envelope, and starts after the version.
    pub fn new(saved: &'a [u8]) -> Result<Self, LoadError> {
        let rest = saved.strip_prefix(MAGIC).ok_or(LoadError::NotASnapshot)?;
        let (version, rest) = rest.split_first_chunk().ok_or(LoadError::Damaged)?;
        let (body, checksum) = rest.split_last_chunk().ok_or(LoadError::Damaged)?;
        match u32::from_le_bytes(*version) {
            version if version > VERSION => Err(LoadError::Newer(version)),
            VERSION if crc32fast::hash(&saved[..saved.len() - 4]).to_le_bytes() == *checksum => {
                Ok(Self(body))
            }
            _ => Err(LoadError::Damaged),
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> Result<u8, LoadError> {
        self.0.split_off_first().copied().ok_or(LoadError::Damaged)
    }

    /// A number, which must be at most `max`.
    pub fn number(&mut self, max: u64) -> Result<u64, LoadError> {
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk().ok_or(LoadError::Damaged)?;
        Some(u64::from_le_bytes(*bytes)).filter(|&number| number <= max).ok_or(LoadError::Damaged)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], LoadError> {
        let len = self.number(self.0.len() as u64)?;
        self.0.split_off(..len as usize).ok_or(LoadError::Damaged)
    }

    pub fn path(&mut self) -> Result<&'a [u8], LoadError> {
        let path = self.bytes()?;
        if path.contains(&0) || crate::path::normalize(b"/", path) != path {
            Err(LoadError::Damaged)
        } else {
            Ok(path)
        }
    }

    pub fn time(&mut self) -> Result<Timestamp, LoadError> {
        Ok(Timestamp { seconds: self.number(u64::MAX)? as i64, nanos: self.number(999_999_999)? as u32 })
    }

    pub fn fingerprint(&mut self) -> Result<Option<Fingerprint>, LoadError> {
        Ok(match self.byte()? {
            tag::REMOVED => None,
            tag::DIRECTORY => Some(Fingerprint {
                is_dir: true,
                mode: self.number(0o7777)? as u32,
                size: 0,
                modified: Timestamp::default(),
            }),
            tag::FILE => Some(Fingerprint {
                is_dir: false,
                mode: self.number(0o7777)? as u32,
                size: self.number(u64::MAX)?,
                modified: self.time()?,
            }),
            _ => return Err(LoadError::Damaged),
        })
    }
}
