//! Capturing what the host had at a path: the version that the sandbox reads, and the base before it makes a change.
//!
//! Only synchronous backends are read here. For any other, a base holds just the listed size and time.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::follow::{read_whole, shared_bytes};
use super::{Base, Digest, LastRead, Lower, Version};
use crate::data::PAGE;
use crate::inode::{Body, Inode};
use crate::lazy::LazyFile;
use crate::{Data, Errno, Handle, Kind, PageStore, View, path};

/// The largest file that is copied into a store. A larger one stays a reference to the host's.
pub(super) const LARGEST_COPY: u64 = 256 << 20;
/// How much one call may copy and hash. Each file counts as a page at least, since opening it takes time too.
const BYTES_PER_CALL: u64 = 1 << 30;
/// A removed file up to this size is still copied, because it may hold a single value that an apply compares.
const LARGEST_VALUE: u64 = 128;
/// The first few small files that a call reads are hashed, so that a mere `touch` on the host is no conflict.
const HASHED_READS: u32 = 64;
const LARGEST_HASHED_READ: u64 = 256 << 10;
/// How many of the most recently read files are kept open.
const MOST_HELD: usize = 8;

/// What is about to happen to a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intent {
    /// The path is written or replaced, and its old contents are needed for a merge.
    Write,
    /// The path is moved, linked or given other attributes, and so goes on being used.
    Keep,
    /// The path is removed, and it is enough to tell later whether the host has changed it.
    Remove,
}

/// What the calls that are running have spent of [`BYTES_PER_CALL`] and [`HASHED_READS`].
#[derive(Default)]
pub(crate) struct CaptureQuota {
    bytes: u64,
    reads: u32,
    /// Handles on the most recently read files, oldest first. Most programs save by replacing a file, so an open handle
    /// preserves the version that the sandbox's edit starts from even if the host saves another meanwhile.
    held: VecDeque<(Vec<u8>, Arc<dyn Handle>)>,
}

impl CaptureQuota {
    /// Starts afresh for a new call.
    pub fn renew(&mut self) {
        (self.bytes, self.reads) = (0, 0);
    }

    fn take(&mut self, at: &[u8]) -> Option<Arc<dyn Handle>> {
        let index = self.held.iter().position(|(held, _)| held == at)?;
        self.held.remove(index).map(|(_, handle)| handle)
    }

    fn hold(&mut self, at: &[u8], handle: &Arc<dyn Handle>, shared_names: &[&[u8]]) {
        self.take(at);
        if self.held.len() == MOST_HELD {
            // A program may read many other files between reading a shared file and writing it.
            let is_shared = |(at, _): &(Vec<u8>, _)| shared_names.contains(&path::basename(at));
            let oldest = self.held.iter().take(MOST_HELD / 2).position(|held| !is_shared(held));
            self.held.remove(oldest.unwrap_or(0));
        }
        self.held.push_back((at.to_vec(), handle.clone()));
    }
}

/// Passes each chunk of a host file to `each` and returns its hash, or `None` if the file changed during the read.
fn scan(
    handle: &dyn Handle,
    version: Version,
    mut each: impl FnMut(u64, &[u8]) -> io::Result<()>,
) -> io::Result<Option<Digest>> {
    let (mut hasher, mut chunk, mut offset) = (Sha256::new(), Vec::new(), 0);
    while offset < version.size {
        chunk.clear();
        let count = handle.read(offset, (version.size - offset).min(PAGE as u64) as usize, &mut chunk)?;
        if count == 0 {
            return Ok(None);
        }
        hasher.update(&chunk);
        each(offset, &chunk)?;
        offset += count as u64;
    }
    Ok((Version::of(&handle.stat()?) == version).then(|| hasher.finalize().into()))
}

/// Copies and hashes a host file, into a store if there is one. Pages of zeros become holes. Returns `None` if the file
/// changed during the copy.
pub(super) fn copy(
    handle: &dyn Handle,
    version: Version,
    store: Option<&Arc<dyn PageStore>>,
    proceed: impl Fn() -> Result<(), Errno>,
) -> io::Result<Option<(Digest, Data)>> {
    let mut data = Data::default();
    let digest = scan(handle, version, |offset, bytes| {
        proceed()?;
        if bytes.len() < PAGE || bytes.iter().any(|&byte| byte != 0) {
            data.write(offset, bytes)?;
        }
        store.map_or(Ok(()), |store| data.spill(store))
    })?;
    data.set_len(version.size)?;
    Ok(digest.map(|digest| (digest, data)))
}

/// Builds a base from an inode of the tree, without reading the host. A file's bytes are kept only with `has_contents`.
pub(crate) fn base_of(inode: &Inode, has_contents: bool) -> Base {
    let version = Version { size: inode.metadata(0).size, modified: inode.modified, ..Version::default() };
    let contents = match &inode.body {
        Body::Symlink(target) => Some(Data::from_bytes(target)),
        Body::File(data) if has_contents => Some(data.clone()),
        _ => None,
    };
    let version = inode.hosted().map_or(version, |(_, version, _)| version);
    Base { contents, ..Base::new(inode.body.kind(), inode.mode, version) }
}

impl View {
    fn last_read(&self, at: &[u8]) -> io::Result<Option<LastRead>> {
        let state = self.fs.read();
        match (state.tree.reads.get(at), &state.attachment) {
            (None, Some(attachment)) => attachment.last_read(at),
            (read, _) => Ok(read.copied()),
        }
    }

    /// Notes which version of a host file is being read.
    pub(crate) fn note_read(
        &self,
        at: &[u8],
        handle: Option<&Arc<dyn Handle>>,
        listed: Version,
    ) -> io::Result<()> {
        let version = handle.map_or(listed, |handle| Version::of(handle.as_opened()));
        let mut state = self.fs.read();
        if let Some(handle) = handle.filter(|_| !state.calls.is_empty()) {
            let shared_names = state.tree.lower_of(at).map_or(&[][..], |lower| lower.shared_names());
            state.spent.hold(at, handle, shared_names);
        }
        let handle =
            handle.filter(|_| version.size <= LARGEST_HASHED_READ && state.spent.reads < HASHED_READS);
        let digest = match handle {
            Some(handle) => {
                state.spent.reads += 1;
                scan(&**handle, version, |_, _| Ok(()))?
            }
            None if state.tree.reads.get(at).is_some_and(|read| read.version == Some(version)) => {
                return Ok(());
            }
            None => None,
        };
        state.set_last_read(at, LastRead { version: Some(version), digest });
        Ok(())
    }

    /// Whether a file of this size may be copied now.
    fn has_room_for(&self, size: u64, intent: Intent) -> bool {
        let (state, budget) = (self.fs.read(), self.fs.budget());
        match &state.attachment {
            Some(attachment) => size <= LARGEST_COPY && attachment.pages.fits(size.saturating_mul(4)),
            None => {
                // Bases get a sixteenth of the budget. Moves may use only half of that, because edits need a base to
                // merge.
                let share = budget.limit() / if intent == Intent::Keep { 32 } else { 16 };
                size <= share.saturating_sub(state.tree.base_bytes) as u64 && budget.fits(4 * size as usize)
            }
        }
    }

    /// Copies or hashes a host file into its base, as far as `intent` needs and the call's quota allows.
    fn fill(&self, base: &mut Base, handle: &dyn Handle, intent: Intent) -> io::Result<()> {
        let is_wanted = intent != Intent::Remove || base.version.size <= LARGEST_VALUE;
        let copies = is_wanted && self.has_room_for(base.version.size, intent);
        let cost = base.version.size.max(PAGE as u64);
        {
            let spent = &mut self.fs.read().spent;
            // These copies are exempt from the quota: a script has usually read what it writes, and a small file takes
            // little longer to copy than to list.
            let is_free = copies && (intent == Intent::Write || base.version.size <= PAGE as u64);
            if intent == Intent::Keep && !copies || !is_free && cost > BYTES_PER_CALL - spent.bytes {
                return Ok(());
            }
            spent.bytes += if is_free { 0 } else { cost };
        }
        if !copies {
            base.digest = scan(handle, base.version, |_, _| Ok(self.caller.proceed()?))?;
        } else if let Some((digest, data)) =
            copy(handle, base.version, self.fs.store().as_ref(), || self.caller.proceed())?
        {
            (base.digest, base.contents) = (Some(digest), Some(data));
        }
        Ok(())
    }

    fn base_of_host_file(
        &self,
        lower: &Lower,
        at: &[u8],
        listed: &Inode,
        intent: Intent,
    ) -> io::Result<Base> {
        let mut base = base_of(listed, false);
        let held = self.fs.read().spent.take(at).filter(|_| intent == Intent::Write);
        if let Some(handle) = held {
            let (then, now) = (Version::of(handle.as_opened()), handle.stat()?);
            if now.links == 0 && then.resembles(&Version::of(&now)) {
                base.version = Version::of(&now);
                return self.fill(&mut base, &*handle, intent).map(|()| base);
            }
        }
        // A file that may not be read can still be moved or removed.
        if let Ok(Some(handle)) = lower.backend.open(lower.inner(at), false, false) {
            base.version = Version::of(handle.as_opened());
            self.fill(&mut base, &*handle, intent)?;
        }
        base.is_unseen =
            self.last_read(at)?.is_some_and(|read| match (read.digest.zip(base.digest), read.version) {
                (Some((then, now)), _) => then != now,
                (None, version) => version.is_some_and(|version| version != base.version),
            });
        Ok(base)
    }

    /// The base of a path where the host has no file, but [a record](super::SharedFiles::pack_of) that stands for one.
    fn base_of_packed(&self, lower: &Lower, at: &[u8]) -> Option<Base> {
        let shared = lower.shared?;
        let (file, key) = shared.pack_of(&*lower.backend, lower.inner(at))?;
        let file = path::join(&lower.at, &file);
        let changed = self.fs.read().tree.changed.get(&file).cloned().flatten();
        let packed = match changed {
            Some(base) => shared_bytes(base.contents.as_ref()?)?,
            None => {
                let (stat, bytes) = read_whole(lower, &file).ok()??;
                let read = self.last_read(&file).ok()?.and_then(|read| read.version);
                read.is_none_or(|version| version == Version::of(&stat)).then_some(bytes)?
            }
        };
        let contents = Some(Data::from_bytes(&shared.unpack(&packed, key)?));
        Some(Base { contents, ..Base::new(Kind::File, 0o644, Version::default()) })
    }

    /// Records the base of a path that is about to change. A host file there becomes a copy in the sandbox, or a
    /// reference pinned to its current version if it cannot be copied.
    pub(crate) fn capture(&self, at: &[u8], intent: Intent) -> io::Result<()> {
        let (lower, known, found) = {
            let tree = &self.fs.read().tree;
            if !tree.is_tracked(at) {
                return Ok(());
            }
            let found = tree.ino_at(at).and_then(|ino| Some((ino, tree.inodes.get(ino)?.clone())));
            (tree.lower_of(at).cloned(), tree.changed.get(at).cloned(), found)
        };
        if found.as_ref().is_none_or(|(_, inode)| inode.as_dir().is_none()) {
            // A directory that is made here must not show what was removed from the last one.
            self.fs.write(|state| state.read_records_beneath(at))?;
        }
        let is_hosts = |inode: &Inode| inode.origin.is_some() && inode.body.kind() == Kind::File;
        let base = match (&lower, known, &found) {
            (Some(lower), Some(Some(base)), None) if base.kind == Kind::File && base.contents.is_none() => {
                // It was removed and is now written anew, which is how some programs replace a file.
                let Ok(Some(handle)) = lower.backend.open(lower.inner(at), false, false) else {
                    return Ok(());
                };
                if Version::of(handle.as_opened()) != base.version {
                    return Ok(());
                }
                let mut base = Base::clone(&base);
                self.fill(&mut base, &*handle, intent)?;
                Some(base)
            }
            (_, Some(_), _) => return Ok(()),
            (Some(lower), None, Some((_, inode))) if is_hosts(inode) => {
                Some(self.base_of_host_file(lower, at, inode, intent)?)
            }
            (_, None, Some((_, inode))) => Some(base_of(inode, lower.is_some())),
            (_, None, None) => lower.as_ref().and_then(|lower| self.base_of_packed(lower, at)),
        };
        self.fs.write(|state| {
            if let Some((base, (ino, _))) = base.as_ref().zip(found.filter(|(_, inode)| is_hosts(inode))) {
                if state.tree.changed.contains_key(at) {
                    return Ok(());
                }
                state.tree.edit(ino, |inode| {
                    let reference = || LazyFile::hosted(at.into(), base.version, true);
                    inode.body = base.contents.clone().map_or_else(reference, Body::File);
                    inode.touch(base.version.modified);
                    inode.changed = base.version.changed.max(inode.changed);
                })?;
            }
            state.tree.set_base(at, base.map(Arc::new));
            Ok(())
        })
    }
}

impl crate::fs::State {
    pub fn set_last_read(&mut self, at: &[u8], read: LastRead) {
        if self.tree.reads.get(at) != Some(&read) {
            self.tree.set_last_read(at, read);
            if let Some(attachment) = &mut self.attachment {
                attachment.new_reads.insert(at.to_vec());
            }
        }
    }

    /// Notes that the sandbox is reading a file that it has captured from the host's `origin`.
    pub fn note_captured_read(&mut self, origin: &[u8]) {
        let Some(Some(base)) = self.tree.changed.get(origin).cloned() else { return };
        // The read is recorded too, because it matters again if the change is undone or discarded.
        self.set_last_read(origin, LastRead { version: Some(base.version), digest: base.digest });
        if base.is_unseen {
            self.tree.set_base(origin, Some(Arc::new(Base { is_unseen: false, ..Base::clone(&base) })));
        }
    }
}
