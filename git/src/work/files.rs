//! Reading the work tree, and telling whether a file still is what the index says.

use std::sync::Arc;

use hermitsh_kernel::{DirEntry, Errno, Kind, Metadata};

use super::filter::Direction;
use super::index::{ASSUMED_UNCHANGED, Entry, INTENDED, Index, SKIPPED, Stat, stamp};
use crate::bytes::{ancestors, split_name};
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::{Data, Git};
use crate::store::tree::{FILE, Item, LINK, PROGRAM, SUBMODULE};
use crate::store::{self, EMPTY_BLOB, Id};

pub type Listing = Arc<Vec<DirEntry>>;

/// The device of the sandbox's own tree. Files on any other are a mount's, and have the host's inode numbers.
const TREE_DEVICE: u64 = 1;

/// How a file stands to its entry.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Clean,
    Missing,
    /// With the mode that it has now.
    Changed(u32),
}

fn find<'a>(listing: &'a [DirEntry], name: &[u8]) -> Option<&'a Metadata> {
    listing.binary_search_by(|entry| entry.name[..].cmp(name)).ok().map(|at| &listing[at].metadata)
}

/// Whether the times and size show that a file is untouched.
///
/// A host's file in the sandbox's own tree has its times here, but not its inode number. A backend that keeps no
/// change time gives the modification time for it.
fn is_untouched(entry: &Entry, file: &Metadata) -> bool {
    let (stat, modified) = (&entry.stat, stamp(file.modified));
    // Some gits keep whole seconds only.
    let is_coarse = stat.modified[1] == 0 && stat.changed[1] == 0;
    let is_same = |then: [u32; 2], now: [u32; 2]| then == now || is_coarse && then[0] == now[0];
    is_same(stat.modified, modified)
        && modified != [0, 0]
        && file.size_is_known()
        && stat.size == file.size as u32
        && (stat.size != 0 || entry.item.id == EMPTY_BLOB)
        && (file.changed == file.modified || is_same(stat.changed, stamp(file.changed)))
        && (file.device == TREE_DEVICE || stat.identity[1] == file.inode as u32)
}

impl Git {
    /// The entries of a directory of the work tree. One that is reached through a symbolic link has none.
    pub async fn listing(&mut self, dir: &[u8]) -> Result<Listing> {
        if let Some(listing) = self.work.listings.get(dir) {
            return Ok(listing.clone());
        }
        let mut listing = Listing::default();
        for level in [&b""[..]].into_iter().chain(ancestors(dir)) {
            let key = &dir[..level.len() + usize::from(!level.is_empty())];
            if !level.is_empty() && !find(&listing, split_name(level).1).is_some_and(Metadata::is_dir) {
                return Ok(Listing::default());
            } else if let Some(known) = self.work.listings.get(key) {
                listing = known.clone();
                continue;
            }
            listing = Arc::new(match Box::pin(self.p.fs().read_dir(&cat!("./", key))).await {
                Ok(entries) => entries,
                Err(Errno::EACCES) => {
                    tell!(self, "warning: could not open directory '", key, "': Permission denied");
                    Vec::new()
                }
                Err(errno) => die!("could not open directory '", key, "': ", errno),
            });
            let before = self.lasting.bytes();
            self.keep(
                key.len()
                    + listing.iter().map(|entry| entry.name.len() + size_of::<DirEntry>()).sum::<usize>(),
            )?;
            self.work.listed_bytes += self.lasting.bytes() - before;
            self.p.work(listing.len()).await;
            self.work.listings.insert(key.to_vec(), listing.clone());
        }
        Ok(listing)
    }

    /// To be called when the work tree has been written to.
    pub fn forget_listings(&mut self) {
        self.work.recent = None;
        self.work.listings.clear();
        self.lasting.shrink(std::mem::take(&mut self.work.listed_bytes));
    }

    /// Describes what is at a path of the work tree.
    pub async fn file_at(&mut self, path: &[u8]) -> Result<Option<Metadata>> {
        self.meter.tick(1).await;
        let (dir, name) = split_name(path);
        if self.work.recent.as_ref().is_none_or(|recent| recent.0 != dir) {
            self.work.recent = Some((dir.to_vec(), Box::pin(self.listing(dir)).await?));
        }
        Ok(self.work.recent.as_ref().and_then(|recent| find(&recent.1, name)).cloned())
    }

    /// The mode that a file would have in the index, where `old` is there now. What git cannot hold has none.
    pub fn mode_of(&self, file: &Metadata, old: u32) -> Option<u32> {
        let mode = match file.kind {
            Kind::File if file.mode & 0o100 != 0 => PROGRAM,
            Kind::File => FILE,
            Kind::Symlink => return Some(LINK),
            Kind::Directory => return Some(SUBMODULE),
            _ => return None,
        };
        Some(match old {
            _ if mode == old => mode,
            LINK if self.config.flag("core.symlinks") == Some(false) => LINK,
            _ if self.config.flag("core.filemode") != Some(false) => mode,
            PROGRAM => PROGRAM,
            _ => FILE,
        })
    }

    /// The bytes of a file as they are, or the target of a link.
    pub async fn raw_contents(&mut self, path: &[u8]) -> Result<Data> {
        match Box::pin(self.p.fs().read_link(path)).await {
            Ok(target) => Data::new(target, &self.meter),
            Err(_) => {
                let read = self.try_read(if path == b"-" { b"./-" } else { path }).await;
                read.map_err(|errno| {
                    exit!(128, "error: open(\"", path, "\"): ", errno, "\nfatal: cannot hash ", path)
                })
            }
        }
    }

    /// A file as git would store it, where the index has the blob `old`. One that needs a filter cannot be stored.
    pub async fn contents(&mut self, path: &[u8], mode: u32, old: Id, is_stored: bool) -> Result<Data> {
        if mode == LINK || self.dir.is_empty() {
            return self.raw_contents(path).await;
        } else if is_stored {
            Box::pin(self.check_no_filter(path, Direction::Clean)).await?;
        } else if let Some(filter) = Box::pin(self.filter_of(path, Direction::Clean)).await? {
            if Box::pin(self.is_lfs(&filter, old)).await? {
                return Box::pin(self.lfs_pointer(path)).await;
            }
            self.inexact(format_args!("{filter} was not applied, so its files may seem to have changed"));
        }
        let raw = self.raw_contents(path).await?;
        Box::pin(self.clean(path, raw, old, is_stored)).await
    }

    /// The name that a file would have as an object.
    pub async fn hash_file(&mut self, path: &[u8], mode: u32, old: Id) -> Result<Id> {
        if mode == SUBMODULE {
            return Ok(Box::pin(self.nested_head(path)).await?.unwrap_or(old));
        }
        let contents = self.true_contents(path, mode, old).await?;
        self.hash(store::Kind::Blob, &contents)
    }

    /// Whether a file that its times do not vouch for has its entry's contents all the same.
    async fn has_same_contents(&mut self, path: &[u8], entry: &Entry, file: &Metadata) -> Result<bool> {
        // A file as new as the index is normally read. That tells nothing where an unknown filter is needed.
        let settled = Entry { stat: Stat { size: file.size as u32, ..entry.stat }, ..*entry };
        if is_untouched(&settled, file)
            && let Some(filter) = self.filter_of(path, Direction::Clean).await?
            && !self.is_lfs(&filter, entry.item.id).await?
        {
            return Ok(true);
        }
        Ok(self.hash_file(path, entry.item.mode, entry.item.id).await? == entry.item.id)
    }

    /// How a file stands to its entry. One that is skipped or assumed unchanged is not looked at.
    pub async fn state(&mut self, path: &[u8], entry: &Entry) -> Result<State> {
        if entry.is(ASSUMED_UNCHANGED | SKIPPED) {
            Ok(State::Clean)
        } else {
            self.actual_state(path, entry).await
        }
    }

    /// How a file stands to its entry, whatever the entry's flags say.
    pub async fn actual_state(&mut self, path: &[u8], entry: &Entry) -> Result<State> {
        let Some(file) = self.file_at(path).await? else { return Ok(State::Missing) };
        let Some(mode) = self.mode_of(&file, entry.item.mode) else { return Ok(State::Missing) };
        if mode == SUBMODULE {
            return Ok(match Box::pin(self.nested_head(path)).await? {
                None if entry.item.mode != SUBMODULE => State::Missing,
                None => State::Clean,
                Some(id) if (Item { mode, id }) == entry.item => State::Clean,
                Some(_) => State::Changed(mode),
            });
        }
        let is_resized = entry.stat.size != 0 && file.size_is_known() && entry.stat.size != file.size as u32;
        let is_clean = mode == entry.item.mode
            && !entry.is(INTENDED)
            && !is_resized
            && (is_untouched(entry, &file) || Box::pin(self.has_same_contents(path, entry, &file)).await?);
        Ok(if is_clean { State::Clean } else { State::Changed(mode) })
    }

    /// Notes the times of the files that are unchanged, so that they need not be read again.
    ///
    /// Gives the others, each with whether it is missing. If `is_thorough`, nothing is assumed to be unchanged.
    pub async fn refresh(
        &mut self,
        index: &mut Index,
        paths: &Pathspec,
        is_thorough: bool,
    ) -> Result<Vec<(Vec<u8>, bool)>> {
        let mut changed = Vec::new();
        for (path, entry) in &mut index.entries {
            if entry.is(SKIPPED) || entry.is(ASSUMED_UNCHANGED) && !is_thorough || !paths.matches(path)? {
                continue;
            }
            let state = self.actual_state(path, entry).await?;
            if state != State::Clean {
                index.is_refreshed |= entry.is(ASSUMED_UNCHANGED);
                entry.flags &= !ASSUMED_UNCHANGED;
                changed.push((path.clone(), state == State::Missing));
            } else if let Some(file) =
                self.file_at(path).await?.filter(|file| !file.is_dir() && !is_untouched(entry, file))
            {
                index.is_refreshed = true;
                entry.stat =
                    Stat { size: if file.size_is_known() { file.size as u32 } else { 0 }, ..Stat::of(&file) };
            }
        }
        Ok(changed)
    }

    /// Whether one of a path's directories is a symbolic link.
    pub async fn is_beyond_link(&mut self, path: &[u8]) -> Result<bool> {
        let Some(above) = self.file_above(path).await? else { return Ok(false) };
        Ok(self.file_at(above).await?.is_some_and(|found| found.is_symlink()))
    }

    /// Whether the file at a path needs a filter. It is refused if it does, unless the index has its contents.
    ///
    /// Commands ask this about every file before they stage the first.
    pub async fn check_stageable(&mut self, index: &Index, path: &[u8]) -> Result<bool> {
        let Some(file) = self.file_at(path).await?.filter(Metadata::is_file) else { return Ok(false) };
        if self.filter_of(path, Direction::Clean).await?.is_none() {
            return Ok(false);
        }
        match index.entries.get(path).filter(|entry| entry.item.is_file() && !entry.is(INTENDED)) {
            Some(entry) if self.state(path, entry).await? == State::Clean => {}
            Some(entry) if self.hash_file(path, FILE, entry.item.id).await? == entry.item.id => {}
            _ if self.mode_of(&file, index.item(path).mode) == Some(LINK) => return Ok(false),
            _ => self.check_no_filter(path, Direction::Clean).await?,
        }
        Ok(true)
    }

    /// Stores the file at a path and makes it the index's, or removes the entry if there is no file.
    ///
    /// Says whether that changed the entry.
    pub async fn stage(&mut self, index: &mut Index, path: &[u8]) -> Result<bool> {
        let (old, was_known) = (index.entries.get(path).copied(), index.has(path));
        let item = old.map_or(Item::ABSENT, |old| old.item);
        let file = self.file_at(path).await?;
        let sides = index
            .conflicts
            .get(path)
            .and_then(|stages| [1, 0, 2].map(|at| stages[at]).into_iter().find(|it| it.exists()));
        let mode = file.as_ref().and_then(|file| self.mode_of(file, sides.unwrap_or(item).mode));
        let id = match file.as_ref().zip(mode) {
            _ if old.is_some_and(|old| old.is(ASSUMED_UNCHANGED | SKIPPED)) => return Ok(false),
            None => None,
            Some((_, SUBMODULE)) => {
                Box::pin(self.nested_head(path)).await?.or((item.mode == SUBMODULE).then_some(item.id))
            }
            Some((file, mode)) => {
                if old.is_some_and(|old| mode == item.mode && !old.is(INTENDED) && is_untouched(&old, file)) {
                    return Ok(false);
                }
                if Box::pin(self.check_stageable(index, path)).await? {
                    Some(item.id)
                } else if self.is_withheld(path).await {
                    // It may be staged only as the repository has it already, as it does when its directory has moved.
                    let id = Box::pin(self.hash_file(path, mode, item.id)).await?;
                    if !self.has_object(id).await? {
                        self.tell_withheld(path);
                        return Ok(false);
                    }
                    Some(id)
                } else {
                    let contents = self.contents(path, mode, item.id, true).await?;
                    Some(Box::pin(self.put_object(store::Kind::Blob, &contents)).await?)
                }
            }
        };
        let (Some(file), Some(mode), Some(id)) = (file, mode, id) else {
            index.remove(path);
            return Ok(was_known);
        };
        let stat = Stat { size: self.p.fs().exact_size(&file).await.unwrap_or(0) as u32, ..Stat::of(&file) };
        self.charge(path.len())?;
        index.insert(path, Entry { item: Item { mode, id }, stat, flags: 0 })?;
        Ok(old.is_none_or(|old| old.item != Item { mode, id } || old.is(INTENDED)))
    }
}
