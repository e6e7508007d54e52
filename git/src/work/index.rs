//! The index file, versions 2 to 4.
//!
//! gix-index is not used: it reads the host's clock, and recurses without bound on a cached tree.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use bstr::ByteSlice;
use hermitsh_kernel::{Metadata, Metering, Timestamp};

use crate::bytes::{ancestors, octal};
use crate::fail::{Result, refuse};
use crate::repo::Git;
use crate::store::tree::{Files, Item, LINK, canonical_mode};
use crate::store::{Id, digest};

/// The flags of an entry: those of the first word, then those of the extended one above them.
pub const ASSUMED_UNCHANGED: u32 = 0x8000;
pub const INTENDED: u32 = 0x2000 << 16;
pub const SKIPPED: u32 = 0x4000 << 16;
const EXTENDED: u16 = 0x4000;

/// What the file was like when it last held the entry's contents.
#[derive(Clone, Copy, Default)]
pub struct Stat {
    pub changed: [u32; 2],
    pub modified: [u32; 2],
    /// Device, inode, owner and group.
    pub identity: [u32; 4],
    /// Zero also stands for a file that must be read to be sure.
    pub size: u32,
}

pub fn stamp(time: Timestamp) -> [u32; 2] {
    [time.seconds as u32, time.nanos]
}

impl Stat {
    pub fn of(file: &Metadata) -> Self {
        let identity = [file.device as u32, file.inode as u32, file.owner, file.owner];
        Self {
            changed: stamp(file.changed),
            modified: stamp(file.modified),
            identity,
            size: file.size as u32,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub item: Item,
    pub stat: Stat,
    pub flags: u32,
}

impl Entry {
    /// An entry whose file has not been looked at.
    pub fn new(item: Item) -> Self {
        Self { item, stat: Stat::default(), flags: 0 }
    }

    pub fn is(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }
}

#[derive(Clone, Default)]
pub struct Index {
    pub entries: BTreeMap<Vec<u8>, Entry>,
    /// The base, ours and theirs of each unmerged path. Any may be absent.
    pub conflicts: BTreeMap<Vec<u8>, [Item; 3]>,
    /// The conflicts that have been resolved, so that `checkout -m` can bring them back.
    pub resolved: BTreeMap<Vec<u8>, [Item; 3]>,
    /// Whether it is of version 4, in which a path leaves out what it shares with the one before.
    pub is_compressed: bool,
    /// Whether [`Git::refresh`] has changed it.
    pub is_refreshed: bool,
    /// The tree that the file said it holds, until an entry changes.
    pub tree: Option<Id>,
    /// The file as it was read.
    source: Option<(u64, u64, Timestamp)>,
    /// Under `core.ignoreCase`, each path by its lower case. It is made when it is first needed.
    spellings: Option<OnceLock<BTreeMap<Vec<u8>, Vec<u8>>>>,
}

/// Whether a path may be in the index. One that may not could lead out of the work tree, or into `.git`.
pub fn is_safe(path: &[u8], mode: u32) -> bool {
    use gix_validate::path::component::{Mode, Options};
    let options = Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    let mode = (mode == LINK).then_some(Mode::Symlink);
    path.split_str("/").all(|name| gix_validate::path::component(name.as_bstr(), mode, options).is_ok())
}

fn has_under<T>(map: &BTreeMap<Vec<u8>, T>, dir: &[u8]) -> bool {
    let from = (std::ops::Bound::Included(dir), std::ops::Bound::Unbounded);
    map.range::<[u8], _>(from).next().is_some_and(|(path, _)| path.starts_with(dir))
}

impl Index {
    pub fn has(&self, path: &[u8]) -> bool {
        self.entries.contains_key(path) || self.conflicts.contains_key(path)
    }

    pub fn item(&self, path: &[u8]) -> Item {
        self.entries.get(path).map_or(Item::ABSENT, |entry| entry.item)
    }

    /// Whether any path starts with `dir`, which ends in a slash.
    pub fn has_under(&self, dir: &[u8]) -> bool {
        has_under(&self.entries, dir) || has_under(&self.conflicts, dir)
    }

    /// Whether there is no index file yet.
    pub fn is_unborn(&self) -> bool {
        self.source.is_none()
    }

    /// The index's own spelling of a file, or of a directory with its final slash, where case is ignored.
    pub fn spelling(&self, path: &[u8]) -> Option<&[u8]> {
        let fold = |path: &Vec<u8>| (path.to_ascii_lowercase(), path.clone());
        let spellings = self.spellings.as_ref()?.get_or_init(|| self.paths().into_iter().map(fold).collect());
        let wanted = path.to_ascii_lowercase();
        let (folded, spelled) = spellings.range(wanted.clone()..).next()?;
        (*folded == wanted || path.ends_with(b"/") && folded.starts_with(&wanted))
            .then(|| &spelled[..path.len()])
    }

    /// Whether a file, or a directory with its final slash, is tracked, in any case if case is ignored.
    pub fn tracks(&self, path: &[u8]) -> bool {
        (if path.ends_with(b"/") { self.has_under(path) } else { self.has(path) })
            || self.spelling(path).is_some()
    }

    /// Every path, merged or not, in order.
    pub fn paths(&self) -> Vec<&Vec<u8>> {
        let mut paths: Vec<_> = self.entries.keys().chain(self.conflicts.keys()).collect();
        paths.sort();
        paths
    }

    /// Every entry with its stage, in the order of the file.
    pub fn staged(&self) -> Vec<(&Vec<u8>, usize, Entry)> {
        let mut all: Vec<_> = self.entries.iter().map(|(path, &entry)| (path, 0, entry)).collect();
        for (path, items) in &self.conflicts {
            all.extend(
                (1..)
                    .zip(items)
                    .filter(|(_, item)| item.exists())
                    .map(|(stage, &item)| (path, stage, Entry::new(item))),
            );
        }
        all.sort_by_key(|&(path, stage, _)| (path, stage));
        all
    }

    pub fn remove(&mut self, path: &[u8]) {
        self.tree = None;
        self.entries.remove(path);
        self.resolved.extend(self.conflicts.remove_entry(path));
    }

    /// Brings back the conflict that was resolved at a path, if there was one.
    pub fn unresolve(&mut self, path: &[u8]) {
        if let Some((path, stages)) = self.resolved.remove_entry(path) {
            self.tree = None;
            self.entries.remove(&path);
            self.conflicts.insert(path, stages);
        }
    }

    /// What must change for it to hold these files and no others.
    pub fn differences(&self, mut files: Files) -> Files {
        for path in self.paths() {
            let wanted = *files.entry(path.clone()).or_insert(Item::ABSENT);
            if self.entries.get(path).is_some_and(|entry| entry.item == wanted && !entry.is(INTENDED)) {
                files.remove(path);
            }
        }
        files
    }

    /// The version of the file that it is written as.
    pub fn version(&self) -> u32 {
        let is_extended = self.entries.values().any(|entry| entry.flags >> 16 != 0);
        if self.is_compressed { 4 } else { 2 + u32::from(is_extended) }
    }

    /// Adds an entry, in place of a conflict there, of files above it and of a directory of its name.
    pub fn insert(&mut self, path: &[u8], entry: Entry) -> Result<()> {
        if !is_safe(path, entry.item.mode) {
            return Err(exit!(128, "error: invalid path '", path, "'"));
        }
        ancestors(path).chain([path]).for_each(|other| self.remove(other));
        // '0' is the byte after '/'.
        let under = cat!(path, "/")..cat!(path, "0");
        self.entries.extract_if(under.clone(), |_, _| true).for_each(drop);
        self.conflicts.extract_if(under, |_, _| true).for_each(drop);
        self.entries.insert(path.to_vec(), entry);
        Ok(())
    }

    /// Makes a path hold `item`, or nothing. What is known of its file is kept if that is no change.
    pub fn set(&mut self, path: &[u8], item: Item) -> Result<()> {
        if !item.exists() {
            self.remove(path);
        } else if self.entries.get(path).is_none_or(|old| old.item != item || old.is(INTENDED)) {
            self.insert(path, Entry::new(item))?;
        }
        Ok(())
    }

    /// What a commit would hold.
    pub fn files(&self) -> Files {
        let real = self.entries.iter().filter(|(_, entry)| !entry.is(INTENDED));
        real.map(|(path, entry)| (path.clone(), entry.item)).collect()
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn word(bytes: &mut &[u8]) -> Option<u32> {
    take(bytes).map(u32::from_be_bytes)
}

/// Reads an entry and its stage. `path` holds the path before it, and is left holding its own.
fn decode_entry(bytes: &mut &[u8], version: u32, path: &mut Vec<u8>) -> Option<(Entry, u16)> {
    let before = bytes.len();
    let mut words = [0; 10];
    for slot in &mut words {
        *slot = word(bytes)?;
    }
    let [c0, c1, m0, m1, device, inode, mode, owner, group, size] = words;
    let stat = Stat { changed: [c0, c1], modified: [m0, m1], identity: [device, inode, owner, group], size };
    let item = Item { mode: canonical_mode(mode), id: Id::Sha1(take(bytes)?) };
    let low = u16::from_be_bytes(take(bytes)?);
    let high = if low & EXTENDED == 0 { 0 } else { u16::from_be_bytes(take(bytes)?) };
    let mut dropped = path.len();
    if version == 4 {
        let mut byte = *bytes.split_off_first()?;
        dropped = usize::from(byte & 127);
        while byte > 127 {
            byte = *bytes.split_off_first()?;
            dropped = dropped.checked_add(1)?.checked_mul(128)? | usize::from(byte & 127);
        }
    }
    path.truncate(path.len().checked_sub(dropped)?);
    path.extend_from_slice(bytes.split_off(..bytes.find_byte(0)?)?);
    bytes.split_off(..if version == 4 { 1 } else { 8 - (before - bytes.len()) % 8 })?;
    let flags = u32::from(high) << 16 | u32::from(low) & ASSUMED_UNCHANGED;
    (!path.is_empty()).then_some((Entry { item, stat, flags }, low >> 12 & 3))
}

/// Reads a record of the extension that holds resolved conflicts.
fn decode_resolved(bytes: &mut &[u8]) -> Option<(Vec<u8>, [Item; 3])> {
    let mut field = || bytes.split_off(..=bytes.find_byte(0)?).map(|field| &field[..field.len() - 1]);
    let (path, mut stages) = (field()?.to_vec(), [Item::ABSENT; 3]);
    let modes = [field()?, field()?, field()?];
    for (stage, mode) in stages.iter_mut().zip(modes).filter(|(_, mode)| *mode != b"0") {
        *stage = Item { mode: canonical_mode(octal(mode)?), id: Id::Sha1(take(bytes)?) };
    }
    Some((path, stages))
}

/// Writes an entry. In version 4, that needs the path `before` it.
fn encode_entry(out: &mut Vec<u8>, path: &[u8], before: Option<&[u8]>, stage: usize, entry: Entry) {
    let Entry { item, stat, flags } = entry;
    let start = out.len();
    let (Stat { changed: [c0, c1], modified: [m0, m1], size, .. }, [device, inode, owner, group]) =
        (stat, stat.identity);
    out.extend(
        [c0, c1, m0, m1, device, inode, item.mode, owner, group, size].map(u32::to_be_bytes).as_flattened(),
    );
    out.extend(item.id.as_bytes());
    let low = flags as u16 | (stage << 12 | path.len().min(0xfff)) as u16;
    match (flags >> 16) as u16 {
        0 => out.extend(low.to_be_bytes()),
        high => out.extend([low | EXTENDED, high].map(u16::to_be_bytes).as_flattened()),
    }
    let Some(before) = before else {
        out.extend(path);
        return out.resize(out.len() + 8 - (out.len() - start) % 8, 0);
    };
    let (shared, at) = (path.iter().zip(before).take_while(|(a, b)| a == b).count(), out.len());
    let mut dropped = before.len() - shared;
    out.push(dropped as u8 & 127);
    while dropped > 127 {
        dropped = dropped / 128 - 1;
        out.insert(at, dropped as u8 | 128);
    }
    put!(*out, path[shared..], "\0");
}

impl Index {
    /// Reads a file that was written at the time `written`. `charge` is told the memory that each entry takes.
    pub fn decode(
        file: &[u8],
        written: Timestamp,
        mut charge: impl FnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        let (mut index, written) = (Self::default(), stamp(written));
        let corrupt = || fatal!("index file corrupt");
        let mut bytes = file[..file.len().saturating_sub(20)].strip_prefix(b"DIRC").ok_or_else(corrupt)?;
        let version = word(&mut bytes).filter(|version| (2..=4).contains(version)).ok_or_else(corrupt)?;
        let (mut path, mut entries) = (Vec::new(), Vec::new());
        for _ in 0..word(&mut bytes).ok_or_else(corrupt)? {
            let (mut entry, stage) = decode_entry(&mut bytes, version, &mut path).ok_or_else(corrupt)?;
            // Commands keep a few copies of each path.
            charge(3 * path.len() + 200)?;
            // A file that was written as late as the index may have changed again within the clock's step.
            if entry.stat.modified >= written {
                entry.stat.size = 0;
            }
            match stage.checked_sub(1) {
                None => entries.push((path.clone(), entry)),
                Some(side) => {
                    index.conflicts.entry(path.clone()).or_insert([Item::ABSENT; 3])[usize::from(side)] =
                        entry.item
                }
            }
        }
        (index.entries, index.is_compressed) = (entries.into_iter().collect(), version == 4);
        while let Some(name) = take::<4>(&mut bytes) {
            let mut body =
                word(&mut bytes).and_then(|len| bytes.split_off(..len as usize)).ok_or_else(corrupt)?;
            match &name {
                b"TREE" if !body.starts_with(b"\0-") => {
                    index.tree =
                        body.split_once_str("\n").and_then(|(_, mut rest)| take(&mut rest)).map(Id::Sha1);
                }
                b"REUC" => {
                    while let Some((path, stages)) = decode_resolved(&mut body) {
                        charge(path.len() + 200)?;
                        index.resolved.insert(path, stages);
                    }
                }
                b"link" => return Err(refuse("a split index")),
                b"sdir" => return Err(refuse("a sparse index")),
                [b'A'..=b'Z', ..] => {}
                _ => return Err(refuse(format_args!("the index extension '{}'", name.escape_ascii()))),
            }
        }
        Ok(index)
    }

    pub fn encode(&self, meter: &dyn Metering) -> Result<Vec<u8>> {
        let (all, version, mut before) = (self.staged(), self.version(), &b""[..]);
        let mut out = cat!("DIRC", [version, all.len() as u32].map(u32::to_be_bytes).as_flattened());
        for (path, stage, entry) in all {
            encode_entry(&mut out, path, self.is_compressed.then_some(before), stage, entry);
            before = path;
        }
        let mut resolved = Vec::new();
        for (path, stages) in self.resolved.iter().filter(|(path, _)| !self.conflicts.contains_key(*path)) {
            put!(resolved, path, "\0");
            stages.iter().for_each(|stage| put!(resolved, format!("{:o}\0", stage.mode)));
            stages
                .iter()
                .filter(|stage| stage.exists())
                .for_each(|stage| put!(resolved, stage.id.as_bytes()));
        }
        if !resolved.is_empty() {
            put!(out, "REUC", (resolved.len() as u32).to_be_bytes()[..], resolved);
        }
        out.extend(digest(&[&out], meter)?.as_bytes());
        Ok(out)
    }
}

impl Git {
    fn index_path(&self) -> Vec<u8> {
        self.env("GIT_INDEX_FILE").map_or(self.path("index"), <[u8]>::to_vec)
    }

    async fn index_source(&self) -> Option<(u64, u64, Timestamp)> {
        let file = self.p.stat(&self.index_path()).await.ok()?;
        Some((file.inode, self.p.fs().exact_size(&file).await.ok()?, file.modified))
    }

    pub async fn index(&mut self) -> Result<Index> {
        let source = self.index_source().await;
        let Some(file) = self.read(&self.index_path()).await? else {
            let is_compressed =
                self.env("GIT_INDEX_VERSION").or(self.config.get("index.version")) == Some(b"4");
            return Ok(Index { source, is_compressed, ..Index::default() });
        };
        let mut index = Index::decode(&file, source.unwrap_or_default().2, |bytes| self.charge(bytes))?;
        (index.source, index.spellings) = (source, self.ignores_case().then(OnceLock::new));
        self.note_staged_attributes(&index);
        Box::pin(self.unskip_present_files(&mut index)).await?;
        self.note_skipped_ignores(&index);
        Ok(index)
    }

    /// Fails if another git has the index locked, or has written it since this was read.
    ///
    /// We leave no lock of our own, since a process that is killed could not remove it.
    pub async fn check_index(&mut self, index: &Index) -> Result<()> {
        let lock = cat!(self.index_path(), ".lock");
        if self.exists(&lock).await || self.index_source().await != index.source {
            die!(
                "Unable to create '",
                lock,
                "': File exists.\n\nAnother git process seems to be running in this repository, e.g.\nan editor opened by ",
                "'git commit'. Please make sure all processes\nare terminated then try again. If it still fails, a git ",
                "process\nmay have crashed in this repository earlier:\nremove the file manually to continue."
            );
        }
        Ok(())
    }

    /// The index, for a command that will write it.
    pub async fn index_to_edit(&mut self) -> Result<Index> {
        let index = self.index().await?;
        self.check_index(&index).await?;
        Ok(index)
    }

    pub async fn put_index(&mut self, index: &mut Index) -> Result<()> {
        index.tree = None;
        let out = index.encode(&self.meter)?;
        self.p.work(out.len() / 64).await;
        self.check_index(index).await?;
        self.write(&self.index_path(), &out, 0o666).await?;
        index.source = self.index_source().await;
        Ok(())
    }
}
