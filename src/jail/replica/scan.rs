//! Listing what a replica's layers hold now. A program may be changing them meanwhile, so nothing leads out of a layer.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;

use cap_std::fs::{FileTypeExt, Metadata, MetadataExt};
use hermitsh_kernel::path;
use hermitsh_vfs::os_path;
use serde::{Deserialize, Serialize};

use super::{Layer, Layout, set_mode};
use crate::Timestamp;

/// The attribute by which an overlay hides all that the lower directory has.
pub const OPAQUE: &str = "user.overlay.opaque";
/// The rights that listing and changing a directory take.
pub const OPEN: u32 = 0o700;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    File,
    Directory,
    Link,
    Fifo,
    /// An overlay's mark for a removed file, which is the only device that a program can make.
    Whiteout,
    Socket,
}

/// The attributes that show whether an entry has changed. A directory's do not depend on its entries.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub shape: Shape,
    pub mode: u32,
    pub is_opaque: bool,
    pub inode: u64,
    pub size: u64,
    modified: (i64, u32),
    changed: (i64, u32),
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        let shape = match found.file_type() {
            kind if kind.is_file() => Shape::File,
            kind if kind.is_dir() => Shape::Directory,
            kind if kind.is_symlink() => Shape::Link,
            kind if kind.is_fifo() => Shape::Fifo,
            kind if kind.is_socket() => Shape::Socket,
            _ => Shape::Whiteout,
        };
        let (inode, size, modified, changed) = match shape {
            Shape::File | Shape::Link => (
                found.ino(),
                found.len(),
                (found.mtime(), found.mtime_nsec() as u32),
                (found.ctime(), found.ctime_nsec() as u32),
            ),
            _ => Default::default(),
        };
        Self { shape, mode: found.mode() & 0o1777, is_opaque: false, inode, size, modified, changed }
    }

    pub fn modified(&self) -> Timestamp {
        Timestamp { seconds: self.modified.0, nanos: self.modified.1 }
    }

    pub fn changed(&self) -> Timestamp {
        Timestamp { seconds: self.changed.0, nanos: self.changed.1 }
    }
}

#[derive(Default)]
pub struct Scan {
    /// By path of the sandbox. Mount points are left out.
    pub entries: BTreeMap<Vec<u8>, Stamp>,
    /// The directories that could not be listed.
    pub unlisted: Vec<(Vec<u8>, ErrorKind)>,
    /// The directories that were opened up, each with the mode to give back, outermost first.
    pub opened: Vec<(Vec<u8>, u32)>,
    /// The bytes that the entries take.
    pub disk: u64,
    /// Whether it stopped because there were too many entries.
    pub is_cut_short: bool,
}

impl Layer {
    fn is_opaque(&self, dir: &std::path::Path) -> bool {
        self.lower.is_some()
            && xattr::get(self.path.join(dir), OPAQUE).is_ok_and(|it| it.is_some_and(|it| it == b"y"))
    }
}

impl Layout {
    /// Lists up to `most` entries. With `opens_up`, a directory whose mode forbids that is given another.
    pub(super) fn scan(&self, most: usize, opens_up: bool) -> Scan {
        let mut scan = Scan::default();
        for layer in self.layers.iter().filter(|layer| !layer.is_read_only) {
            if opens_up && layer.upper.dir_metadata().is_ok_and(|top| top.mode() & OPEN != OPEN) {
                let _ = std::fs::set_permissions(&layer.path, std::fs::Permissions::from_mode(OPEN));
            }
            let mut pending = vec![Vec::new()];
            while let Some(dir) = pending.pop().filter(|_| !scan.is_cut_short) {
                if let Err(error) = self.list(layer, &dir, &mut scan, &mut pending, (most, opens_up)) {
                    scan.unlisted.push((path::normalize(&layer.at, &dir), error.kind()));
                }
            }
        }
        scan
    }

    fn list(
        &self,
        layer: &Layer,
        dir: &[u8],
        scan: &mut Scan,
        pending: &mut Vec<Vec<u8>>,
        (most, opens_up): (usize, bool),
    ) -> io::Result<()> {
        for entry in layer.upper.read_dir(os_path(dir))? {
            let entry = entry?;
            let inner = path::join(dir, entry.file_name().as_encoded_bytes());
            let at = path::join(&layer.at, &inner);
            let found = match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                _ if self.is_mount_point(&at) => continue,
                found => found?,
            };
            let mut stamp = Stamp::of(&found);
            scan.disk += found.blocks() * 512 / if found.is_dir() { 1 } else { found.nlink().max(1) };
            if stamp.shape == Shape::Directory {
                if opens_up && stamp.mode & OPEN != OPEN {
                    set_mode(&layer.upper, os_path(&inner), stamp.mode | OPEN)?;
                    scan.opened.push((at.clone(), stamp.mode));
                }
                stamp.is_opaque = layer.is_opaque(os_path(&inner));
                pending.push(inner);
            }
            scan.entries.insert(at, stamp);
            if scan.entries.len() > most {
                scan.is_cut_short = true;
                break;
            }
        }
        Ok(())
    }

    /// Gives directories back their modes, innermost first.
    pub(super) fn close_up(&self, opened: &[(Vec<u8>, u32)]) -> io::Result<()> {
        opened.iter().rev().try_for_each(|(at, mode)| {
            let (layer, inner) = self.locate(at);
            set_mode(&layer.upper, inner, *mode)
        })
    }

    /// What the entry for a path looks like now.
    pub(super) fn stamp(&self, at: &[u8]) -> Option<Stamp> {
        let (layer, inner) = self.locate(at);
        let stamp = Stamp::of(&layer.upper.symlink_metadata(inner).ok()?);
        Some(Stamp { is_opaque: stamp.shape == Shape::Directory && layer.is_opaque(inner), ..stamp })
    }
}
