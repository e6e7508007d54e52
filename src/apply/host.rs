//! Reading the host's directory for a plan, and the contents that a plan will write.
#![allow(clippy::disallowed_types, reason = "this reads the host's files for an apply")]

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use cap_std::fs::OpenOptions;
use hermitsh_kernel::{lock, path};
use hermitsh_vfs::{Backend, Data, Digest, HostDir, Version, os_path};
use sha2::{Digest as _, Sha256};

use super::transaction::Failure;
use super::{about, parent, shown};
use crate::{Kind, Stat};

const CHUNK: usize = 256 << 10;

/// Reads a given number of bytes from an offset into an empty buffer.
type ReadAt<'a> = &'a dyn Fn(u64, usize, &mut Vec<u8>) -> Result<(), Failure>;

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Every name in a directory, those of hermitsh's own working directories included, in order.
pub fn names_in(root: &HostDir, dir: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let names = root.dir().read_dir(os_path(dir))?.map(|entry| Ok(entry?.file_name().into_vec()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// The host's directory as one plan sees it. Each path's attributes are read once and cached, so the plan is consistent
/// and the transaction can tell whether anything has changed since.
pub struct Host {
    pub root: Arc<HostDir>,
    seen: Mutex<HashMap<Vec<u8>, Option<Stat>>>,
}

impl Host {
    pub fn new(root: Arc<HostDir>) -> Self {
        Self { root, seen: Mutex::default() }
    }

    /// Describes a path. `None` if it is missing, or if any parent is a symbolic link or is not a directory.
    pub fn stat(&self, at: &[u8]) -> io::Result<Option<Stat>> {
        if let Some(seen) = lock(&self.seen).get(at) {
            return Ok(seen.clone());
        }
        let stat = match at.is_empty() || self.is_dir(parent(at))? {
            true => self
                .root
                .lstat(at)
                .map(Some)
                .or_else(|error| if is_absent(&error) { Ok(None) } else { Err(error) }),
            false => Ok(None),
        };
        let stat = stat.map_err(about(at))?;
        lock(&self.seen).insert(at.to_vec(), stat.clone());
        Ok(stat)
    }

    pub fn kind(&self, at: &[u8]) -> io::Result<Option<Kind>> {
        Ok(self.stat(at)?.map(|stat| stat.kind))
    }

    pub fn is_dir(&self, at: &[u8]) -> io::Result<bool> {
        Ok(self.kind(at)? == Some(Kind::Directory))
    }

    /// The paths in a directory, or none if it is not there.
    pub fn children(&self, dir: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let names = match self.is_dir(dir)?.then(|| names_in(&self.root, dir)) {
            Some(Err(error)) if !is_absent(&error) => return Err(about(dir)(error)),
            names => names.and_then(Result::ok).unwrap_or_default(),
        };
        Ok(names.iter().map(|name| path::join(dir, name)).collect())
    }

    /// Every path beneath a directory, parents first.
    pub fn walk(&self, top: &[u8]) -> io::Result<Vec<Vec<u8>>> {
        let (mut paths, mut next) = (self.children(top)?, 0);
        while let Some(at) = paths.get(next) {
            paths.extend(self.children(at)?);
            next += 1;
        }
        Ok(paths)
    }

    /// The contents of the file or link that [`Host::stat`] found.
    pub fn contents(&self, at: &[u8]) -> Result<Option<Source>, Failure> {
        Ok(match self.stat(at)? {
            Some(Stat { kind: Kind::Symlink, .. }) => {
                let target = self.root.dir().read_link_contents(os_path(at)).map_err(about(at))?;
                Some(Source::bytes(target.as_os_str().as_bytes()))
            }
            Some(stat @ Stat { kind: Kind::File, .. }) => {
                Some(Source::Host { root: self.root.clone(), path: at.to_vec(), version: Version::of(&stat) })
            }
            _ => None,
        })
    }

    /// Reads a whole file, or a link's target, into memory. The caller must know that it is small.
    pub fn read(&self, at: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
        self.contents(at)?.map(|source| source.to_vec()).transpose()
    }
}

/// The contents of a file, or the target of a link.
#[derive(Clone)]
pub enum Source {
    Data(Data),
    /// A file of the directory that is being applied to, as the plan saw it.
    Host {
        root: Arc<HostDir>,
        path: Vec<u8>,
        version: Version,
    },
    /// A file of a mount that the sandbox refers to, and could not copy.
    Reference {
        backend: Arc<dyn Backend>,
        path: Vec<u8>,
        version: Version,
    },
}

impl Source {
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::Data(Data::from_bytes(bytes))
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Data(data) => data.size(),
            Self::Host { version, .. } | Self::Reference { version, .. } => version.size,
        }
    }

    /// Passes the contents to `each` a piece at a time, until that returns `false`. Returns whether the end was
    /// reached, and fails if a host file changed during the read.
    fn scan(&self, mut each: impl FnMut(u64, &[u8]) -> Result<bool, Failure>) -> Result<bool, Failure> {
        let mut pieces = |read: ReadAt| {
            let mut chunk = Vec::new();
            for offset in (0..self.size()).step_by(CHUNK) {
                chunk.clear();
                read(offset, (self.size() - offset).min(CHUNK as u64) as usize, &mut chunk)?;
                if !each(offset, &chunk)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let (backend, at, version): (&dyn Backend, _, _) = match self {
            Self::Data(data) => {
                return pieces(&|offset, len, out| Ok(data.read(offset, len, out).map(drop)?));
            }
            Self::Host { root, path, version } => (&**root, path, version),
            Self::Reference { backend, path, version } => (&**backend, path, version),
        };
        let gone = |at: &[u8]| match self {
            Self::Reference { .. } => {
                let why =
                    format!("the sandbox's copy was a reference to {}, which has since changed", shown(at));
                io::Error::new(io::ErrorKind::StaleNetworkFileHandle, why).into()
            }
            _ => Failure::Raced(at.to_vec()),
        };
        let handle = match backend.open(at, false, false) {
            Ok(Some(handle)) => handle,
            Err(error) if !is_absent(&error) => return Err(about(at)(error).into()),
            _ => return Err(gone(at)),
        };
        let done = pieces(&|offset, len, out| {
            while out.len() < len {
                if handle.read(offset + out.len() as u64, len - out.len(), out).map_err(about(at))? == 0 {
                    return Err(gone(at));
                }
            }
            Ok(())
        })?;
        if version.resembles(&Version::of(&handle.stat()?)) { Ok(done) } else { Err(gone(at)) }
    }

    /// Whether the contents can still be read. A reference cannot once the host has changed its file.
    pub fn is_available(&self) -> bool {
        let Self::Reference { backend, path, version } = self else { return true };
        let handle = backend.open(path, false, false).ok().flatten();
        handle.is_some_and(|handle| version.resembles(&Version::of(handle.as_opened())))
    }

    pub fn to_vec(&self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.scan(|_, piece| {
            bytes.extend_from_slice(piece);
            Ok(true)
        })?;
        Ok(bytes)
    }

    pub fn first_byte(&self) -> Result<Option<u8>, Failure> {
        let mut first = None;
        self.scan(|_, piece| {
            first = piece.first().copied();
            Ok(false)
        })?;
        Ok(first)
    }

    pub fn digest(&self) -> Result<Digest, Failure> {
        let mut hasher = Sha256::new();
        self.scan(|_, piece| {
            hasher.update(piece);
            Ok(true)
        })?;
        Ok(hasher.finalize().into())
    }

    /// Whether `data` starts with these contents.
    pub fn is_start_of(&self, data: &Data) -> Result<bool, Failure> {
        let mut chunk = Vec::new();
        self.scan(|offset, piece| {
            chunk.clear();
            data.read(offset, piece.len(), &mut chunk)?;
            Ok(chunk == piece)
        })
    }

    pub fn equals(&self, other: &Self) -> Result<bool, Failure> {
        Ok(self.size() == other.size()
            && match (self, other) {
                (Self::Data(data), other) | (other, Self::Data(data)) => other.is_start_of(data)?,
                _ => self.digest()? == other.digest()?,
            })
    }

    /// Writes the contents to an empty file, preserving holes. `proceed` is called now and then, and its error aborts.
    pub fn write_to(&self, file: &File, proceed: &dyn Fn() -> io::Result<()>) -> Result<(), Failure> {
        let write = |offset: u64, piece: &[u8]| {
            if offset > 0 && offset.is_multiple_of(16 << 20) {
                proceed()?;
            }
            file.write_all_at(piece, offset)
        };
        match self {
            Self::Data(data) => data.for_each_extent(write)?,
            _ => drop(self.scan(|offset, piece| {
                Ok(piece.iter().all(|&byte| byte == 0) || write(offset, piece).map(|()| true)?)
            })?),
        }
        Ok(file.set_len(self.size())?)
    }
}

/// Opens a regular file, following no link there.
pub fn open(root: &HostDir, at: &[u8], options: &mut OpenOptions) -> io::Result<File> {
    Ok(root.open_regular(at, options)?.0.into_std())
}
