//! Files that outlast the process: a filesystem's changes, kept in a [`Store`].
//!
//! The store holds one record for each changed path. A directory's records are read when something first looks
//! inside it, file contents stay in the store's pages until they are read, and saving writes only the records
//! that differ. So a call costs what it touches, whatever the store holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::{fmt, io};

use crate::data::Page;
use crate::fs::State;
use crate::inode::{Body, Ino, Inode, ROOT, Source};
use crate::overlay::{Base, Contents, Edit, LastRead, Node};
use crate::snapshot::format::{Reader, Writer};
use crate::snapshot::is_fixture;
use crate::{Data, Entry, Errno, Fs, LoadError, path};

/// Keeps the pages of files on disk, where they do not count as memory.
pub trait PageStore: Send + Sync {
    /// Stores up to 64 KiB of a file and returns the page's id. The page starts with one reference from memory.
    fn put_page(&self, bytes: &[u8]) -> io::Result<u64>;

    /// The bytes of a page.
    fn page(&self, id: u64) -> io::Result<Arc<Vec<u8>>>;

    /// Adds (`is_pinned`) or drops a reference from memory to a page. A page may not be freed while it has any.
    fn set_pinned(&self, id: u64, is_pinned: bool);

    /// Whether `bytes` more are within its limit.
    fn fits(&self, bytes: u64) -> bool;

    /// The file of the host that it is kept in, if a later process can open it again.
    fn location(&self) -> Option<&std::path::Path>;
}

/// Persistent storage for a filesystem's changes. Paths are absolute. No write is durable until the store's owner
/// commits it.
pub trait Store: PageStore {
    /// The names in a directory that have a record, or have records beneath them.
    fn records_in(&self, dir: &[u8]) -> io::Result<Vec<Listed>>;

    /// The paths whose records were stored with [`Record::is_linked`] set.
    fn linked(&self) -> io::Result<Vec<Vec<u8>>>;

    /// Sets the record of a path, or removes it.
    fn put_record(&self, path: &[u8], record: Option<&Record>) -> io::Result<()>;

    /// What [`Store::put_last_read`] was last given for a path.
    fn last_read(&self, path: &[u8]) -> io::Result<Option<Vec<u8>>>;

    /// Notes which version of a host file the sandbox read.
    fn put_last_read(&self, path: &[u8], version: &[u8]) -> io::Result<()>;
}

/// One name in a stored directory.
pub struct Listed {
    /// The name.
    pub name: Vec<u8>,
    /// The name's record, or `None` if the name is only a directory on the way to other records.
    pub record: Option<Vec<u8>>,
    /// Whether there are records beneath it.
    pub has_children: bool,
}

/// What is stored for one path.
pub struct Record {
    /// The encoded [`Edit`].
    pub bytes: Vec<u8>,
    /// The pages that it refers to.
    pub pages: Vec<u64>,
    /// Whether the path is one name of a file that has several.
    pub is_linked: bool,
}

/// A reference to a page in a store, which keeps the page from being freed.
pub(crate) struct StoredPage {
    pub store: Arc<dyn PageStore>,
    pub id: u64,
    pub len: usize,
}

impl StoredPage {
    pub fn new(store: &Arc<dyn PageStore>, id: u64, len: usize) -> Arc<Self> {
        store.set_pinned(id, true);
        Arc::new(Self { store: store.clone(), id, len })
    }

    pub fn put(store: &Arc<dyn PageStore>, bytes: &[u8]) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { store: store.clone(), id: store.put_page(bytes)?, len: bytes.len() }))
    }

    pub fn read(&self) -> io::Result<Arc<Vec<u8>>> {
        Some(self.store.page(self.id)?).filter(|bytes| bytes.len() == self.len).ok_or(Errno::EIO.into())
    }

    pub fn is_in(&self, store: &Arc<dyn PageStore>) -> bool {
        Arc::ptr_eq(&self.store, store)
    }
}

impl Drop for StoredPage {
    fn drop(&mut self) {
        self.store.set_pinned(self.id, false);
    }
}

impl fmt::Debug for StoredPage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StoredPage").field(&self.id).finish()
    }
}

/// The base and inode that a record was made from. Holding the inode forces any change to copy it, so `save` detects
/// changes by comparing pointers.
type Saved = (Option<Arc<Base>>, Option<Arc<Inode>>);

/// A store, and how far the tree has been read from it and written to it.
pub(crate) struct Attachment {
    store: Arc<dyn Store>,
    /// The same store, as files refer to it.
    pub pages: Arc<dyn PageStore>,
    saved: BTreeMap<Vec<u8>, Saved>,
    /// The paths that have records beneath them which have not been read.
    unread: BTreeSet<Vec<u8>>,
    /// The files that the sandbox has read since the last save.
    pub new_reads: BTreeSet<Vec<u8>>,
    /// The inodes of the files with several names, by the numbers that their records share.
    links: BTreeMap<u64, Ino>,
    /// How much of the memory limit is left for the holes of the sparse files in records that are yet to be read.
    room: usize,
}

fn is_same<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}

fn damaged(at: &[u8], error: LoadError) -> io::Error {
    io::Error::other(format!("the state's record of {} cannot be read: {error}", String::from_utf8_lossy(at)))
}

impl Attachment {
    pub fn last_read(&self, at: &[u8]) -> io::Result<Option<LastRead>> {
        let decode =
            |bytes: Vec<u8>| Reader::bare(&bytes, None).last_read().map_err(|error| damaged(at, error));
        self.store.last_read(at)?.map(decode).transpose()
    }
}

impl State {
    /// Puts the records of one directory in the tree, if that is still to do.
    pub fn read_records(&mut self, dir: &[u8]) -> io::Result<()> {
        let Self { attachment: Some(attachment), tree, lineage, .. } = self else { return Ok(()) };
        if !attachment.unread.contains(dir) {
            return Ok(());
        }
        let (mut edits, mut room) = (Vec::new(), attachment.room);
        for Listed { name, record, has_children } in attachment.store.records_in(dir)? {
            let at = path::join(dir, &name);
            let decode = |bytes: Vec<u8>| {
                let mut reader = Reader::bare(&bytes, Some(&attachment.pages));
                reader.edit(&at, room).inspect(|_| room -= reader.holes)
            };
            let edit = record.map(decode).transpose().map_err(|error| damaged(&at, error))?;
            edits.push((name, edit, has_children, at));
        }
        attachment.room = room;
        attachment.unread.remove(dir);
        let parent = tree.ino_at(dir).filter(|&ino| tree.dir(ino).is_ok());
        if let Some(parent) = parent {
            let dir = tree.dir_mut(parent)?;
            dir.has_records = false;
            // A pass-through mount hides these records. They stay in the store for a run without that mount.
            if let Source::Mounted(_) | Source::Descriptors = dir.source {
                return Ok(());
            }
        }
        for (name, edit, has_children, at) in edits {
            if let Some(parent) = parent.filter(|_| edit.as_ref().is_some_and(|edit| edit.node.is_some())) {
                tree.make_way(parent, &name)?;
            }
            let present = parent.and_then(|parent| tree.child(parent, &name));
            match (edit, parent) {
                _ if present.is_some_and(|ino| tree.inode(ino).is_ok_and(|inode| is_fixture(inode))) => {}
                (Some(edit), _) => {
                    let base = edit.base.clone();
                    tree.put_edit(parent, edit, &mut attachment.links, lineage)?;
                    attachment.saved.insert(at.clone(), (base, None));
                }
                (None, Some(parent)) if present.is_none() => {
                    let mut passage = Entry::dir().into_inode(tree.inode(parent)?.modified);
                    passage.origin = tree.lower_of(&at).map(|_| at[..].into());
                    tree.put(parent, &name, passage, lineage)?;
                }
                (None, _) => {}
            }
            if has_children {
                if let Some(Ok(dir)) = tree.ino_at(&at).map(|ino| tree.dir_mut(ino)) {
                    dir.has_records = true;
                }
                attachment.unread.insert(at.clone());
            }
            if let Some(saved) = attachment.saved.get_mut(&at) {
                saved.1 = tree.at(&at).cloned();
            }
        }
        Ok(())
    }

    /// Reads every record beneath a directory whose own record has been read.
    pub fn read_records_beneath(&mut self, top: &[u8]) -> io::Result<()> {
        let inside = path::join(top, b"");
        self.read_records(top)?;
        while let Some(dir) = (self.attachment.as_ref())
            .and_then(|attachment| attachment.unread.range(inside.clone()..).next())
            .filter(|dir| dir.starts_with(&inside))
        {
            self.read_records(&dir.clone())?;
        }
        Ok(())
    }

    /// Reads the records of every directory on the way to a path.
    pub fn read_records_above(&mut self, at: &[u8]) -> io::Result<()> {
        self.read_records(b"/")?;
        path::ancestors(at).try_for_each(|dir| self.read_records(dir))
    }

    fn save(&mut self) -> io::Result<()> {
        let Self { attachment: Some(attachment), tree, .. } = self else { return Ok(()) };
        let (store, pages) = (&attachment.store, &attachment.pages);
        let mut links: BTreeMap<Ino, u64> =
            attachment.links.iter().map(|(&link, &ino)| (ino, link)).collect();
        for (at, base) in tree.changed.clone().iter() {
            let is_saved = attachment.saved.get(at).is_some_and(|saved| {
                is_same(saved.0.as_ref(), base.as_ref()) && is_alike(saved.1.as_ref(), tree.at(at))
            });
            if is_saved {
                continue;
            }
            let is_unstored =
                |inode: &Arc<Inode>| matches!(&inode.body, Body::File(data) if !data.is_all_in(pages));
            if let Some(ino) = tree.ino_at(at).filter(|_| tree.at(at).is_some_and(is_unstored)) {
                tree.edit(ino, |inode| match &mut inode.body {
                    Body::File(data) => data.move_to(pages),
                    _ => Ok(()),
                })??;
            }
            let mut edit = tree.edit_at(at, base.clone());
            if let Some(link) = edit.node.as_mut().and_then(|node| node.link.as_mut()) {
                let unused = attachment.links.last_key_value().map_or(1, |(last, _)| last + 1);
                let known = links.entry(*link).or_insert(unused);
                attachment.links.insert(*known, *link);
                *link = *known;
            }
            store.put_record(at, Some(&encode(edit, pages)?))?;
            attachment.saved.insert(at.clone(), (base.clone(), tree.at(at).cloned()));
        }
        for (at, _) in attachment.saved.extract_if(.., |at, _| !tree.changed.contains_key(at)) {
            store.put_record(&at, None)?;
        }
        for at in std::mem::take(&mut attachment.new_reads) {
            let Some(read) = tree.reads.get(&at) else { continue };
            store.put_last_read(&at, Writer::bare().last_read(read).as_bytes())?;
        }
        Ok(())
    }
}

/// Whether a record made from `saved` still describes `now`. Directories are compared by their attributes, because
/// every listing changes their inode.
fn is_alike(saved: Option<&Arc<Inode>>, now: Option<&Arc<Inode>>) -> bool {
    match (saved, now) {
        (Some(a), Some(b)) if a.as_dir().is_some() && b.as_dir().is_some() => {
            (a.mode, a.modified, &a.origin, a.marks) == (b.mode, b.modified, &b.origin, b.marks)
        }
        _ => is_same(saved, now),
    }
}

fn encode(mut edit: Edit, store: &Arc<dyn PageStore>) -> io::Result<Record> {
    let mut pages = Vec::new();
    let mut keep = |data: &mut Data| {
        data.move_to(store)?;
        pages.extend(data.pages().filter_map(|(_, page)| match page {
            Page::Stored(page) => Some(page.id),
            Page::Resident(_) => None,
        }));
        io::Result::Ok(())
    };
    if let Some(Base { contents: Some(data), .. }) = edit.base.as_mut().map(Arc::make_mut) {
        keep(data)?;
    }
    if let Some(Node { contents: Contents::Bytes(data), .. }) = &mut edit.node {
        keep(data)?;
    }
    let is_linked = edit.node.as_ref().is_some_and(|node| node.link.is_some());
    Ok(Record { bytes: Writer::bare().edit(&edit)?.as_bytes().to_vec(), pages, is_linked })
}

impl Fs {
    /// Resets the files to the tree as it was built, with the changes in `store` on top.
    ///
    /// `former_mounts` are the mount points of the copy-on-write mounts in earlier runs, which need not be mounted now.
    pub fn attach(&self, store: Arc<dyn Store>, former_mounts: Vec<Vec<u8>>) -> io::Result<()> {
        self.detach();
        self.write(|state| {
            let linked = store.linked()?;
            let (saved, new_reads, links) = Default::default();
            let (unread, room) = ([b"/".to_vec()].into(), self.budget().limit());
            state.attachment =
                Some(Attachment { pages: store.clone(), store, saved, unread, new_reads, links, room });
            (state.tree.is_stored, state.tree.former_mounts) = (true, former_mounts.into());
            state.tree.dir_mut(ROOT)?.has_records = true;
            // A change through one name must reach the records of all.
            linked.iter().try_for_each(|at| state.read_records_above(at))
        })
    }

    /// Resets the files to the tree as it was built, and releases the store.
    pub fn detach(&self) {
        self.write(|state| state.attachment = None);
        self.restore(self.initial());
    }

    /// Writes to the store what has changed since it was last saved. The caller then commits that.
    pub async fn save(&self) -> io::Result<()> {
        let unloaded = self.read().tree.unloaded_edits(b"/");
        for lazy in unloaded {
            lazy.load(self.budget()).await?;
        }
        self.write(State::save)
    }

    pub(crate) fn store(&self) -> Option<Arc<dyn PageStore>> {
        self.read().attachment.as_ref().map(|attachment| attachment.pages.clone())
    }
}
