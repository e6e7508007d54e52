//! Opening and creating files.

use super::resolve::{Follow, Found, Inside, Node};
use super::{READ, View, WRITE};
use crate::backend::Remote;
use crate::data::Data;
use crate::inode::Body;
use crate::overlay::Intent;
use crate::{Device, Errno, Exposure, File, Kind, Metadata};

/// The flags of `open`. Start from one of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenOptions {
    /// Open for reading.
    pub read: bool,
    /// Open for writing.
    pub write: bool,
    /// Every write goes to the end.
    pub append: bool,
    /// Make the file if it is missing.
    pub create: bool,
    /// Fail if the name is taken, even by a symbolic link.
    pub exclusive: bool,
    /// Empty the file.
    pub truncate: bool,
    /// The mode of a new file, before the umask.
    pub mode: u32,
}

impl OpenOptions {
    /// As `<` opens a file.
    pub const READ: Self = Self {
        read: true,
        write: false,
        append: false,
        create: false,
        exclusive: false,
        truncate: false,
        mode: 0o666,
    };
    /// As `<>` opens a file.
    pub const READ_WRITE: Self = Self { write: true, create: true, ..Self::READ };
    /// As `>` opens a file.
    pub const WRITE: Self = Self { read: false, truncate: true, ..Self::READ_WRITE };
    /// As `>>` opens a file.
    pub const APPEND: Self = Self { read: false, append: true, ..Self::READ_WRITE };
    /// For writing a file that must not exist yet.
    pub const CREATE_NEW: Self = Self { exclusive: true, ..Self::WRITE };
}

/// The result of opening a path. The kernel implements every variant except `File`.
pub enum Opened {
    /// A regular file, or a directory opened for reading.
    File(File),
    /// A named pipe.
    Fifo(Metadata),
    /// A device.
    Device(Device, Metadata),
    /// `/dev/fd/N`.
    Descriptor(u32),
}

impl View {
    /// Opens a file. A lazy one is not loaded until it is read.
    pub async fn open(&self, path: &[u8], options: OpenOptions) -> Result<Opened, Errno> {
        if options.create && path.ends_with(b"/") {
            return self.resolve(path, Follow::Never).await.and(Err(Errno::EISDIR));
        }
        loop {
            let follow = if options.exclusive { Follow::Never } else { Follow::Always };
            let found = match options.create {
                true => self.resolve_to_create(path, follow).await?,
                false => self.resolve(path, follow).await?,
            };
            let result = match &found.node {
                Some(_) if options.exclusive => return Err(Errno::EEXIST),
                Some((node, metadata)) => self.open_existing(&found, path, (node, metadata), options).await,
                None if !options.create => return Err(Errno::ENOENT),
                None if found.trailing_slash => return Err(Errno::EISDIR),
                None => self.open_new(&found, options).await.map(Opened::File),
            };
            // Another call may have made the file since it was looked for.
            if options.exclusive || found.inside().is_some() || !matches!(result, Err(Errno::EEXIST)) {
                return result;
            }
        }
    }

    async fn open_existing(
        &self,
        found: &Found,
        typed: &[u8],
        (node, metadata): (&Node, &Metadata),
        options: OpenOptions,
    ) -> Result<Opened, Errno> {
        if options.write && metadata.is_dir() {
            return Err(Errno::EISDIR);
        }
        self.require(metadata, if options.read { READ } else { 0 } | if options.write { WRITE } else { 0 })?;
        let exposure = self.screen(found, typed, options).await?;
        let canonical = || {
            if options.write { self.authorize_change(found, Intent::Write) } else { Ok(found.name.clone()) }
        };
        let mut file = match (node, metadata.kind) {
            (Node::Descriptor(fd), _) => return Ok(Opened::Descriptor(*fd)),
            (_, Kind::Directory) => File::directory(metadata.clone()),
            (Node::Tree(ino), Kind::File) => File::in_tree(self, *ino, canonical()?)?,
            (Node::Mounted(inside), Kind::File) => self.open_mounted(inside, canonical()?, true, options)?,
            (Node::Mounted(_), _) => return Err(Errno::ENXIO),
            (Node::Tree(ino), _) => {
                return match self.fs.read().tree.inode(*ino)?.body {
                    Body::Fifo => Ok(Opened::Fifo(metadata.clone())),
                    Body::Device(device) => Ok(Opened::Device(device, metadata.clone())),
                    _ => Err(Errno::ENXIO),
                };
            }
        };
        if exposure == Exposure::Masked && options.read {
            return Box::pin(self.masked(found, file)).await.map(Opened::File);
        }
        file.is_withheld = exposure != Exposure::Open;
        if options.truncate {
            Box::pin(file.set_len(self, 0)).await?;
        }
        Ok(Opened::File(file))
    }

    async fn open_new(&self, found: &Found, options: OpenOptions) -> Result<File, Errno> {
        self.require_writable_parent(found).await?;
        let path = self.authorize_change(found, Intent::Write)?;
        let mode = options.mode & 0o7777 & !self.umask;
        match found.inside() {
            None => File::in_tree(self, self.create(found, Body::File(Data::default()), mode, false)?, path),
            Some(new) => {
                new.mount.backend.create_file(&new.path, mode).await?;
                self.open_mounted(&new, path, false, options)
            }
        }
    }

    fn open_mounted(
        &self,
        file: &Inside,
        path: Vec<u8>,
        existed: bool,
        options: OpenOptions,
    ) -> Result<File, Errno> {
        let remote = Remote::open(&file.mount.backend, &file.path, options.write, options.append)?;
        if options.write {
            self.changed_mounted(&path, existed, true);
        }
        Ok(File::mounted(self, file.root, remote, path))
    }
}
