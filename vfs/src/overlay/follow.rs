//! Bringing a directory of a copy-on-write mount up to date with the host.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::{Base, Lower, Version};
use crate::fs::State;
use crate::inode::{Body, Dir, Ino, Inode, Name, Source};
use crate::lazy::LazyFile;
use crate::tree::{Tree, entry_cost};
use crate::{Data, Errno, Fs, Kind, Stat, path};

/// A larger [shared file](super::SharedFiles) is not merged.
const LARGEST_CAUGHT_UP: u64 = 256 << 20;

/// A directory's entries on the host, each as the inode that would stand for it.
type Listing = BTreeMap<Name, Inode>;

async fn list(lower: &Lower, dir: &[u8]) -> io::Result<Listing> {
    let entries = match lower.backend.list(lower.inner(dir)).await {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Vec::new()
        }
        other => other?,
    };
    let mut listing = Listing::new();
    for (name, stat) in entries {
        crate::lazy::check_name(&name)?;
        let at: Name = path::join(dir, &name).into();
        let body = match stat.kind {
            Kind::File => LazyFile::hosted(at.clone(), Version::of(&stat), false),
            Kind::Directory => Body::Dir(Dir {
                host_links: stat.links,
                ..Dir::new(Source::Host { listed: 0, is_there: true })
            }),
            Kind::Symlink => match lower.backend.read_link(lower.inner(&at)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                target => Body::Symlink(target?.into()),
            },
            special => Body::Inert(special),
        };
        let inode = Inode::new(body, stat.mode & 0o7777, stat.modified);
        listing.insert(name.into(), Inode { origin: Some(at), changed: stat.last_changed(), ..inode });
    }
    Ok(listing)
}

impl Tree {
    /// The copy-on-write mount that an absolute path lies in, or is.
    pub fn lower_of(&self, at: &[u8]) -> Option<&Arc<Lower>> {
        self.lowers
            .iter()
            .filter(|lower| path::strip(at, &lower.at).is_some())
            .max_by_key(|lower| lower.at.len())
    }

    /// Whether a change to a path is entered among the changed paths.
    pub fn is_tracked(&self, at: &[u8]) -> bool {
        self.is_stored || self.lower_of(at).is_some()
    }

    /// The changed paths beneath a directory, in order.
    pub fn changed_beneath(&self, dir: &[u8]) -> impl Iterator<Item = (&Vec<u8>, &Option<Arc<Base>>)> {
        let inside = path::join(dir, b"");
        self.changed.range(inside.clone()..).take_while(move |(at, _)| at.starts_with(&inside))
    }

    /// Whether a directory holds anything that is not the host's.
    fn holds_our_own(&self, at: &[u8]) -> bool {
        let mut pending = Vec::from_iter(self.ino_at(at));
        while let Some(Ok(inode)) = pending.pop().map(|ino| self.inode(ino)) {
            if inode.origin.is_none() {
                return true;
            }
            pending.extend(inode.as_dir().into_iter().flat_map(|dir| dir.entries.values()));
        }
        self.changed_beneath(at).any(|(at, _)| self.at(at).is_some())
    }
}

impl State {
    /// Updates the entries of `dir` from the host's `listing`, except those that the sandbox has changed.
    fn follow(&mut self, dir: Ino, at: &[u8], mut listing: Listing) -> io::Result<()> {
        for (name, &ino) in self.tree.dir(dir)?.entries.clone().iter() {
            let (at, theirs) = (path::join(at, name), listing.remove(name));
            let ours = self.tree.inode(ino)?.clone();
            let is_hosts = ours.origin.is_some() && !self.tree.changed.contains_key(&at);
            let is_there = theirs.as_ref().is_some_and(|theirs| theirs.as_dir().is_some());
            if let Some(inner) = ours.as_dir() {
                if is_hosts && !is_there {
                    self.read_records_beneath(&at)?;
                }
                if !is_hosts || is_there || self.tree.holds_our_own(&at) {
                    let is_mount_point = self.tree.lowers.iter().any(|lower| lower.at == at);
                    let source = match inner.source {
                        Source::Own if is_there => Some(Source::Host { listed: 0, is_there }),
                        Source::Host { is_there: was, .. } if was != is_there && !is_mount_point => {
                            Some(Source::Host { listed: 0, is_there })
                        }
                        _ => None,
                    };
                    if let Some(source) = source {
                        self.tree.dir_mut(ino)?.source = source;
                    }
                    let theirs = theirs.filter(|_| is_hosts && is_there);
                    if let Some(theirs) =
                        theirs.filter(|it| (it.mode, it.modified) != (ours.mode, ours.modified))
                    {
                        let is_later = theirs.modified > ours.modified
                            || !inner.has_records && self.tree.changed_beneath(&at).next().is_none();
                        let inode = self.tree.inode_mut(ino)?;
                        inode.mode = theirs.mode;
                        if let (Body::Dir(ours), Some(theirs)) = (&mut inode.body, theirs.as_dir()) {
                            ours.host_links = theirs.host_links;
                        }
                        if is_later || inner.entries.is_empty() {
                            inode.touch(theirs.modified);
                        }
                    }
                    continue;
                }
            } else if !is_hosts {
                continue;
            }
            match theirs {
                Some(theirs) if is_unchanged(&ours, &theirs) => {}
                // It keeps its number, since a call that is running may have just looked it up.
                Some(theirs) if theirs.body.kind() == ours.body.kind() => {
                    self.tree.edit(ino, |inode| *inode = Inode { links: inode.links, ..theirs })?;
                }
                theirs => {
                    self.tree.remove_all(dir, name, &self.open)?;
                    listing.extend(theirs.map(|theirs| (name.clone(), theirs)));
                }
            }
        }
        let has_changes = self.tree.changed_beneath(at).next().is_some();
        for (name, inode) in listing {
            let is_ours = has_changes && self.tree.changed.contains_key(&path::join(at, &name));
            if !is_ours && self.tree.child(dir, &name).is_none() {
                self.tree.create(dir, name, inode, &self.lineage)?;
            }
        }
        Ok(())
    }

    /// Merges the host's newer version of a [shared file](super::SharedFiles) into the sandbox's, if they do not conflict.
    fn catch_up(&mut self, lower: &Lower, at: &[u8], theirs: &Inode) -> Option<()> {
        let (base, ino) = (self.tree.changed.get(at)?.clone(), self.tree.ino_at(at)?);
        let (shared, version) = (lower.shared?, theirs.hosted()?.1);
        let Body::File(ours) = &self.tree.inode(ino).ok()?.body else { return None };
        let is_current = base.as_ref().is_some_and(|base| base.version == version);
        if is_current
            || version.size > LARGEST_CAUGHT_UP
            || !shared.are_kept_in(&*lower.backend, lower.inner(path::dirname(at)))
        {
            return None;
        }
        let old = base.map_or(Some(Vec::new()), |base| shared_bytes(base.contents.as_ref()?))?;
        let (stat, new) = read_whole(lower, at).ok()??;
        let merged = shared.merge(path::basename(at), &old, &shared_bytes(ours)?, &new)?;
        let contents = Some(Data::from_bytes(&new));
        self.tree.set_base(
            at,
            Some(Base { contents, ..Base::new(Kind::File, stat.mode, Version::of(&stat)) }.into()),
        );
        self.tree.edit(ino, |inode| inode.body = Body::File(Data::from_bytes(&merged))).ok()
    }
}

/// The bytes of a shared file, unless it is too large to merge. A sparse file can be far larger than memory.
pub(super) fn shared_bytes(data: &Data) -> Option<Vec<u8>> {
    (data.size() <= LARGEST_CAUGHT_UP).then(|| data.to_vec().ok())?
}

/// Reads a host file whole, stopping at about `LARGEST_CAUGHT_UP` bytes. Returns `None` if the backend has no handles.
pub(super) fn read_whole(lower: &Lower, at: &[u8]) -> io::Result<Option<(Stat, Vec<u8>)>> {
    let Some(handle) = lower.backend.open(lower.inner(at), false, false)? else { return Ok(None) };
    let (stat, mut bytes) = (handle.as_opened().clone(), Vec::new());
    while (bytes.len() as u64) < stat.size.min(LARGEST_CAUGHT_UP)
        && handle.read(bytes.len() as u64, 1 << 16, &mut bytes)? > 0
    {}
    Ok(Some((stat, bytes)))
}

fn is_unchanged(ours: &Inode, theirs: &Inode) -> bool {
    (ours.mode, ours.modified) == (theirs.mode, theirs.modified)
        && match (&ours.body, &theirs.body) {
            (Body::Symlink(a), Body::Symlink(b)) => a == b && ours.changed == theirs.changed,
            (Body::Inert(a), Body::Inert(b)) => a == b,
            _ => {
                ours.hosted().is_some_and(|(_, _, is_pinned)| !is_pinned) && ours.hosted() == theirs.hosted()
            }
        }
}

impl Fs {
    /// Lists a directory of a copy-on-write mount, unless that has been done in this `generation`.
    pub(crate) async fn follow(&self, dir: Ino, generation: u64) -> io::Result<()> {
        let (at, lower, is_there) = {
            let tree = &self.read().tree;
            let is_there = match tree.dir(dir)?.source {
                Source::Host { listed, is_there } if listed < generation => is_there,
                _ => return Ok(()),
            };
            let at = tree.path_of(dir)?;
            let lower = tree.lower_of(&at).cloned();
            (at, lower, is_there)
        };
        let listing = match &lower {
            Some(lower) if is_there => list(lower, &at).await?,
            _ => Listing::new(),
        };
        self.write(|state| {
            let entries = &state.tree.dir(dir)?.entries;
            let new = listing.iter().filter(|(name, _)| !entries.contains_key(*name));
            if !self.budget().fits(new.map(|(name, inode)| entry_cost(name) + inode.footprint()).sum()) {
                return Err(Errno::ENOMEM.into());
            }
            // Another call may have moved the directory meanwhile, or listed it more recently.
            match &mut state.tree.dir_mut(dir)?.source {
                Source::Host { listed, .. } if *listed < generation => *listed = generation,
                _ => return Ok(()),
            }
            if let Some(lower) = &lower {
                for (name, theirs) in
                    lower.shared_names().iter().filter_map(|name| listing.get_key_value(*name))
                {
                    state.catch_up(lower, &path::join(&at, name), theirs);
                }
            }
            state.follow(dir, &at, listing)
        })
    }
}
