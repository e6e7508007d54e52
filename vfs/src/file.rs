//! Open files. A file has no read or write position: the kernel's descriptors keep that.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::backend::Remote;
use crate::data::Data;
use crate::fs::State;
use crate::inode::{Body, Ino};
use crate::lazy::LazyFile;
use crate::overlay::Intent;
use crate::{Budget, Errno, Fs, Metadata, PageStore, Reach, Restriction, Version, View};

const MAX_LEN: u64 = i64::MAX as u64;
const COPY_CHUNK: usize = 256 * 1024;

/// An open file. It stays usable after its last name is removed.
pub struct File {
    inner: Inner,
    /// The canonical path if it was opened for writing, else just its name.
    path: Vec<u8>,
    /// The serial of the last view that was permitted to write this file.
    announced: AtomicU64,
    /// Whether the guards allowed this file to be opened for writing, but would not allow all of it to be read.
    pub(crate) is_withheld: bool,
}

enum Inner {
    /// A file of the inode tree. `lower` is the backend's file under a copy-on-write mount, which is opened on the
    /// first read and used until the sandbox writes the file.
    Tree {
        fs: Arc<Fs>,
        ino: Ino,
        epoch: u64,
        lower: OnceLock<Lower>,
    },
    Mounted {
        root: Ino,
        remote: Remote,
    },
    Directory(Metadata),
    /// A private copy that is served in place of the real contents, such as one with credentials masked.
    Copy(Box<(Draft, Metadata)>),
}

/// The backend's file that an unchanged file of a copy-on-write mount is streamed from.
struct Lower {
    remote: Remote,
    /// Set when the last read came up short exactly at the listed size. The next read at that offset can then report
    /// the end of the file without asking the backend.
    is_at_end: AtomicBool,
}

impl File {
    fn new(inner: Inner, path: Vec<u8>, serial: u64) -> Self {
        Self { inner, path, announced: serial.into(), is_withheld: false }
    }

    pub(crate) fn in_tree(view: &View, ino: Ino, path: Vec<u8>) -> Result<Self, Errno> {
        let mut state = view.fs.read();
        state.tree.inode(ino)?;
        *state.open.entry(ino).or_default() += 1;
        let inner = Inner::Tree { fs: view.fs.clone(), ino, epoch: state.epoch, lower: OnceLock::new() };
        Ok(Self::new(inner, path, view.serial))
    }

    pub(crate) fn mounted(view: &View, root: Ino, remote: Remote, path: Vec<u8>) -> Self {
        Self::new(Inner::Mounted { root, remote }, path, view.serial)
    }

    pub(crate) fn directory(metadata: Metadata) -> Self {
        Self::new(Inner::Directory(metadata), Vec::new(), 0)
    }

    pub(crate) fn copy_of(contents: Draft, metadata: Metadata) -> Self {
        Self::new(Inner::Copy(Box::new((contents, metadata))), Vec::new(), 0)
    }

    /// Checks that a file opened for writing may also be read, as reopening it through `/dev/fd` would do. Fails with
    /// `EACCES` if the guards withhold its contents.
    pub fn require_readable(&self, view: &View) -> Result<(), Errno> {
        if self.is_withheld {
            view.report_restriction(&self.path, Restriction::Contents);
            return Err(Errno::EACCES);
        }
        Ok(())
    }

    /// The file's canonical path if it was opened for writing, and otherwise just its name.
    pub fn path(&self) -> &[u8] {
        &self.path
    }

    /// The file's attributes now.
    pub async fn metadata(&self) -> Result<Metadata, Errno> {
        match &self.inner {
            Inner::Tree { fs, ino, epoch, .. } => Ok(fs.read().opened(*ino, *epoch)?.metadata(*ino)),
            Inner::Mounted { root, remote } => Ok(remote.stat().await?.metadata(*root, &remote.path)),
            Inner::Directory(metadata) => Ok(metadata.clone()),
            Inner::Copy(copy) => Ok(copy.1.clone()),
        }
    }

    /// The file's true length. A declared or listed size may be wrong or out of date, so a file that is not in memory
    /// is checked by reading from its supposed end.
    pub async fn length(&self, view: &View) -> Result<u64, Errno> {
        let size = self.metadata().await?.size;
        let is_certain = match &self.inner {
            Inner::Tree { fs, ino, epoch, .. } => {
                !matches!(fs.read().opened(*ino, *epoch)?.body, Body::Lazy(_))
            }
            Inner::Mounted { remote, .. } => remote.handle.is_some(),
            Inner::Directory(_) | Inner::Copy(_) => true,
        };
        if is_certain {
            return Ok(size);
        }
        let (last, mut chunk) = (size.saturating_sub(1), Vec::new());
        let mut end = match self.read(view, last, 2, &mut chunk).await? {
            0 => 0,
            count => last + count as u64,
        };
        while let count @ 1.. = self.read(view, end, crate::data::PAGE, &mut chunk).await? {
            view.caller.proceed()?;
            end += count as u64;
            chunk.clear();
        }
        Ok(end)
    }

    /// Appends up to `max` bytes from `offset` to `out`, and returns how many. Zero means the end of the file.
    pub async fn read(
        &self,
        view: &View,
        offset: u64,
        max: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize, Errno> {
        match &self.inner {
            Inner::Tree { fs, ino, epoch, lower } => {
                let lazy = {
                    let mut state = fs.read();
                    if let Some(origin) = state.opened(*ino, *epoch)?.origin.clone().filter(|_| offset == 0) {
                        state.note_captured_read(&origin);
                    }
                    match &state.opened(*ino, *epoch)?.body {
                        Body::File(data) => Err(data.read(offset, max, out)),
                        Body::Lazy(lazy) => Ok(lazy.clone()),
                        _ => return Err(Errno::ESTALE),
                    }
                };
                let read = match lazy {
                    Ok(lazy) => Box::pin(read_lazy(&lazy, lower, view, offset, max, out)).await,
                    Err(done) => done,
                };
                read.map_err(|error| view.failed_load(&self.path, error))
            }
            Inner::Mounted { remote, .. } => Ok(remote.read(offset, max, out).await?),
            Inner::Directory(_) => Err(Errno::EISDIR),
            Inner::Copy(copy) => Ok(copy.0.data.read(offset, max, out)?),
        }
    }

    /// Writes at `offset`, or appends if it is `None`. Returns the offset just past the written bytes.
    pub async fn write(&self, view: &View, offset: Option<u64>, bytes: &[u8]) -> Result<u64, Errno> {
        self.authorize_and_record(view)?;
        let end_of = |start: u64| {
            start.checked_add(bytes.len() as u64).filter(|&end| end <= MAX_LEN).ok_or(Errno::EFBIG)
        };
        if let Inner::Mounted { remote, .. } = &self.inner {
            let start = if let Some(offset) = offset { offset } else { remote.stat().await?.size };
            let end = end_of(start)?;
            remote.write(start, bytes).await?;
            return Ok(end);
        }
        self.edit(view, true, |data, store| {
            let start = offset.unwrap_or(data.size());
            let end = end_of(start)?;
            write_within_limits(view, data, start, bytes, store).map(|()| end)
        })
        .await
    }

    /// Cuts the file, or extends it with a hole.
    pub async fn set_len(&self, view: &View, len: u64) -> Result<(), Errno> {
        self.authorize_and_record(view)?;
        match &self.inner {
            _ if len > MAX_LEN => Err(Errno::EFBIG),
            Inner::Mounted { remote, .. } => Ok(remote.set_len(len).await?),
            _ => self.edit(view, len > 0, |data, _| Ok(data.set_len(len)?)).await,
        }
    }

    /// Asks the view's caller for permission to write, once for each view. A session can keep a file open from one call
    /// to the next, and each call's policy must be asked.
    fn authorize_and_record(&self, view: &View) -> Result<(), Errno> {
        if self.announced.load(Relaxed) != view.serial {
            if let Inner::Mounted { .. } = self.inner {
                view.caller.permit(&self.path, Reach::Shared)?;
                view.changed_mounted(&self.path, true, true);
            } else {
                view.authorize_and_record(&self.path, Intent::Write)?;
            }
            self.announced.store(view.serial, Relaxed);
        }
        Ok(())
    }

    /// Applies `change` to the file's bytes in the tree. A lazy file is loaded first, or emptied if `keep` is false.
    async fn edit<T>(
        &self,
        view: &View,
        keep: bool,
        change: impl Fn(&mut Data, Option<&Arc<dyn PageStore>>) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let Inner::Tree { fs, ino, epoch, .. } = &self.inner else { return Err(Errno::EISDIR) };
        let mut contents = (!keep).then(Data::default);
        loop {
            let now = view.caller.now();
            let changed = fs.write(|state| {
                state.opened(*ino, *epoch)?;
                view.warn_other_calls(state, &self.path);
                let store = state.attachment.as_ref().map(|attachment| &attachment.pages);
                state.tree.edit(*ino, |inode| {
                    if let Body::Lazy(_) = inode.body {
                        inode.body = Body::File(contents.take()?);
                    }
                    let Body::File(data) = &mut inode.body else { return Some(Err(Errno::ESTALE)) };
                    Some(change(data, store).inspect(|_| inode.touch(now)))
                })
            })?;
            match changed {
                Some(result) => return result,
                None => contents = Some(Box::pin(self.copy(view)).await?),
            }
        }
    }

    async fn copy(&self, view: &View) -> Result<Data, Errno> {
        let (mut draft, mut chunk) = (Draft::new(view), Vec::new());
        while self.read(view, draft.data.size(), COPY_CHUNK, &mut chunk).await? > 0 {
            view.caller.proceed()?;
            draft.append(view, &chunk)?;
            chunk.clear();
        }
        Ok(draft.finish())
    }
}

/// Writes `bytes` into `data`, checking the memory and disk limits. With a store, a long write is split into chunks so
/// that little of it is in memory at once.
fn write_within_limits(
    view: &View,
    data: &mut Data,
    mut offset: u64,
    bytes: &[u8],
    store: Option<&Arc<dyn PageStore>>,
) -> Result<(), Errno> {
    for piece in bytes.chunks(if store.is_some() { COPY_CHUNK } else { usize::MAX }) {
        view.make_room(data, data.growth(offset, piece.len()), store)?;
        data.write(offset, piece)?;
        offset += piece.len() as u64;
    }
    Ok(())
}

/// The contents of a file that has no name yet, for [`View::replace_with`]. They count against the limits.
pub struct Draft {
    data: Data,
    store: Option<Arc<dyn PageStore>>,
    budget: Arc<Budget>,
}

impl Draft {
    /// Creates an empty draft.
    pub fn new(view: &View) -> Self {
        Self { data: Data::default(), store: view.fs.store(), budget: view.fs.budget().clone() }
    }

    /// Creates an empty draft that stays in memory even if the filesystem has a store.
    pub(crate) fn in_memory(view: &View) -> Self {
        Self { data: Data::default(), store: None, budget: view.fs.budget().clone() }
    }

    /// Creates a draft with these contents.
    pub(crate) fn holding(view: &View, data: Data) -> Self {
        view.fs.budget().force(data.footprint());
        Self { data, store: None, budget: view.fs.budget().clone() }
    }

    /// Appends bytes. Fails with `ENOMEM` at the memory limit, or `ENOSPC` at the store's limit.
    pub fn append(&mut self, view: &View, bytes: &[u8]) -> Result<(), Errno> {
        let (charged, end) = (self.data.footprint(), self.data.size());
        let result = write_within_limits(view, &mut self.data, end, bytes, self.store.as_ref());
        self.budget.force(self.data.footprint());
        self.budget.release(charged);
        result
    }

    pub(crate) fn data(&self) -> &Data {
        &self.data
    }

    /// Releases the draft's charge and returns its contents, for the tree to take over.
    pub(crate) fn finish(mut self) -> Data {
        self.budget.release(self.data.footprint());
        std::mem::take(&mut self.data)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        self.budget.release(self.data.footprint());
    }
}

/// Opens for reading the backend's file under `at`, an absolute path in a copy-on-write mount.
pub(crate) fn open_hosted(view: &View, at: &[u8]) -> std::io::Result<Remote> {
    let lower = view.fs.read().tree.lower_of(at).cloned().ok_or(Errno::ENOENT)?;
    Remote::open(&lower.backend, lower.inner(at), false, false)
}

/// Opens a host file that the sandbox moved or linked but could not copy. Fails with a stale-handle error if the host
/// has since changed or removed that version.
fn open_pinned(view: &View, at: &[u8], version: &Version) -> std::io::Result<Remote> {
    let stale = || {
        let at = String::from_utf8_lossy(at);
        let message =
            format!("it is a reference to the host's {at}, which has since been changed or removed");
        std::io::Error::new(std::io::ErrorKind::StaleNetworkFileHandle, message)
    };
    let remote = open_hosted(view, at)
        .map_err(|error| if error.kind() == std::io::ErrorKind::NotFound { stale() } else { error })?;
    match &remote.handle {
        Some(handle) if !version.resembles(&Version::of(handle.as_opened())) => Err(stale()),
        _ => Ok(remote),
    }
}

async fn read_lazy(
    lazy: &LazyFile,
    lower: &OnceLock<Lower>,
    view: &View,
    offset: u64,
    max: usize,
    out: &mut Vec<u8>,
) -> std::io::Result<usize> {
    let LazyFile::Hosted { path, version: version @ Version { size, .. }, is_pinned } = lazy else {
        return lazy.load(view.fs.budget()).await?.map_or(Ok(0), |data| data.read(offset, max, out));
    };
    let Lower { remote, is_at_end } = match lower.get() {
        Some(lower) => lower,
        None => {
            let remote =
                if *is_pinned { open_pinned(view, path, version)? } else { open_hosted(view, path)? };
            view.note_read(path, remote.handle.as_ref(), *version)?;
            lower.get_or_init(|| Lower { remote, is_at_end: false.into() })
        }
    };
    if is_at_end.swap(false, Relaxed) && offset == *size {
        return Ok(0);
    }
    // The listed size is a hint that spares a small file a large buffer. The file may have grown since.
    let expected = if offset > *size { max as u64 } else { (size - offset).saturating_add(256) };
    let wanted = expected.min(max as u64) as usize;
    let count = remote.read(offset, wanted, out).await?;
    is_at_end.store(count > 0 && count < wanted && offset + count as u64 == *size, Relaxed);
    Ok(count)
}

impl Drop for File {
    fn drop(&mut self) {
        let Inner::Tree { fs, ino, epoch, .. } = &self.inner else { return };
        fs.write(|state| match state.open.get_mut(ino) {
            _ if state.epoch != *epoch => {}
            Some(handles @ 2..) => *handles -= 1,
            _ => {
                state.open.remove(ino);
                state.collect(*ino);
                state.spill_if_crowded(*ino, fs.budget());
            }
        });
    }
}

impl State {
    /// Moves a finished file's contents to the store, if there is one and the tree is using much memory.
    pub(crate) fn spill_if_crowded(&mut self, ino: Ino, budget: &Budget) {
        let is_crowded = self.tree.used > (budget.limit() / 8).min(32 << 20);
        let Some(attachment) = self.attachment.as_ref().filter(|_| is_crowded) else { return };
        if matches!(self.tree.inode(ino).map(|inode| &inode.body), Ok(Body::File(data)) if data.resident() > 0)
        {
            // If this fails the bytes stay in memory, and saving them reports the error.
            let _ = self.tree.edit(ino, |inode| match &mut inode.body {
                Body::File(data) => data.spill(&attachment.pages),
                _ => Ok(()),
            });
        }
    }
}
