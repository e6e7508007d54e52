//! Path resolution: walking from a path to the file that it names, one component at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::{SEARCH, View};
use crate::backend::Mount;
use crate::fs::State;
use crate::inode::{Body, Ino, ROOT, STANDBY, Source};
use crate::lazy::LazyDir;
use crate::metadata::permits;
use crate::tree::entry_cost;
use crate::{Errno, Kind, Metadata, Stat, Timestamp, path};

const PATH_MAX: usize = 4096;
const NAME_MAX: usize = 255;

/// Somewhere that a file is, or would be.
#[derive(Clone)]
pub(super) enum Place {
    Tree(Ino),
    Mounted(Inside),
}

/// A path within a pass-through mount.
#[derive(Clone)]
pub(super) struct Inside {
    /// The directory of the tree that it is mounted on.
    pub root: Ino,
    pub mount: Arc<Mount>,
    pub path: Vec<u8>,
}

impl Inside {
    pub fn child(&self, name: &[u8]) -> Self {
        Self { root: self.root, mount: self.mount.clone(), path: path::join(&self.path, name) }
    }

    pub async fn metadata(&self) -> Result<Metadata, Errno> {
        let stat = if self.path.is_empty() {
            self.root_stat().await
        } else {
            self.mount.backend.stat(&self.path).await?
        };
        Ok(stat.metadata(self.root, &self.path))
    }

    /// Describes the mount's root. A backend such as an object store may have no entry for it, so there is a fallback.
    async fn root_stat(&self) -> Stat {
        self.mount.backend.stat(b"").await.unwrap_or(Stat::new(Kind::Directory, 4096))
    }
}

/// An existing file: an inode of the tree, a file in a pass-through mount, or `/dev/fd/N`.
#[derive(Clone)]
pub(super) enum Node {
    Tree(Ino),
    Mounted(Inside),
    Descriptor(u32),
}

/// The result of resolving a path.
pub(super) struct Found {
    /// The directory that holds the last component, or the file itself if that was `.`, `..` or `/`.
    pub dir: Place,
    /// The last component. It is empty if that was `.`, `..` or `/`.
    pub name: Vec<u8>,
    /// The file, or `None` if only the last component is missing.
    pub node: Option<(Node, Metadata)>,
    pub trailing_slash: bool,
}

impl Found {
    pub fn existing(&self) -> Result<&(Node, Metadata), Errno> {
        self.node.as_ref().ok_or(Errno::ENOENT)
    }

    /// Where the file is or would be, if that is in a pass-through mount.
    pub fn inside(&self) -> Option<Inside> {
        match (&self.node, &self.dir) {
            (Some((Node::Mounted(inside), _)), _) => Some(inside.clone()),
            (None, Place::Mounted(dir)) => Some(dir.child(&self.name)),
            _ => None,
        }
    }
}

/// Whether to follow a symbolic link in the last component.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Follow {
    Always,
    /// As `lstat` does: `link/` is the directory, `link` is the link.
    IfSlash,
    /// Never follow it, as when making or removing a name.
    Never,
}

/// A path resolution in progress.
#[derive(Clone)]
pub(super) struct Walk<'a> {
    pub at: Place,
    pub path: Cow<'a, [u8]>,
    pub position: usize,
    pub follow: Follow,
    pub links: usize,
}

enum Step {
    Done(Box<Found>),
    Load(Ino),
    Continue,
    /// A symbolic link has made the path an absolute one.
    Restart,
}

impl Walk<'_> {
    /// The next component, and whether it is the last. It is empty only for the root itself.
    fn peek(&self) -> Result<(Range<usize>, bool), Errno> {
        let rest = &self.path[self.position..];
        let start = rest.iter().position(|&byte| byte != b'/').unwrap_or(rest.len());
        let end = rest[start..].iter().position(|&byte| byte == b'/').map_or(rest.len(), |len| start + len);
        if end - start > NAME_MAX {
            return Err(Errno::ENAMETOOLONG);
        }
        Ok((self.position + start..self.position + end, rest[end..].iter().all(|&byte| byte == b'/')))
    }

    fn follows(&self, last: bool) -> bool {
        !last || self.follow == Follow::Always || self.follow == Follow::IfSlash && self.path.ends_with(b"/")
    }

    /// Continues the walk through a symbolic link: the path becomes `target` plus what is left from `after` on.
    fn splice(&mut self, target: &[u8], after: usize) -> Result<Step, Errno> {
        self.links += 1;
        if self.links > path::MAX_LINKS {
            return Err(Errno::ELOOP);
        }
        let step = match target.first() {
            None => return Err(Errno::ENOENT),
            Some(b'/') => {
                self.at = Place::Tree(ROOT);
                Step::Restart
            }
            Some(_) => Step::Continue,
        };
        self.path = Cow::Owned([target, &self.path[after..]].concat());
        self.position = 0;
        Ok(step)
    }

    fn done(&self, name: &[u8], node: Option<(Node, Metadata)>) -> Result<Step, Errno> {
        let trailing_slash = self.path.ends_with(b"/");
        if trailing_slash
            && self.follow != Follow::Never
            && node.as_ref().is_some_and(|(_, found)| !found.is_dir())
        {
            return Err(Errno::ENOTDIR);
        }
        Ok(Step::Done(Box::new(Found { dir: self.at.clone(), name: name.to_vec(), node, trailing_slash })))
    }

    /// Walks under the lock until the walk ends, enters a mount, or needs a directory to be listed.
    fn through_tree(&mut self, state: &State, view: &View) -> Result<Step, Errno> {
        let tree = &state.tree;
        while let Place::Tree(at) = self.at {
            let inode = tree.inode(at)?;
            let dir = inode.as_dir().ok_or(Errno::ENOTDIR)?;
            let (range, last) = self.peek()?;
            let name = &self.path[range.clone()];
            if let Source::Mounted(mount) = &dir.source {
                self.at = Place::Mounted(Inside { root: at, mount: mount.clone(), path: Vec::new() });
                break;
            }
            if name.is_empty() {
                return self.done(b"", Some((Node::Tree(at), inode.metadata(at))));
            }
            if !view.privileged && !permits(inode.mode, inode.owner, SEARCH) {
                return Err(Errno::EACCES);
            }
            let child = match (name, &dir.source) {
                (b".", _) => at,
                (b"..", _) if dir.parent == STANDBY => ROOT,
                (b"..", _) => dir.parent,
                _ if !dir.is_listed(view.generation(state)) => return Ok(Step::Load(at)),
                (_, Source::Descriptors) => {
                    let fd = str::from_utf8(name).ok().and_then(|name| name.parse().ok()).filter(|_| last);
                    let metadata = Metadata::anonymous(Kind::Fifo, 0, Timestamp::default());
                    return self.done(name, Some((Node::Descriptor(fd.ok_or(Errno::ENOENT)?), metadata)));
                }
                _ => match dir.entries.get(name) {
                    Some(&child) => child,
                    None if last => return self.done(name, None),
                    None => return Err(Errno::ENOENT),
                },
            };
            let found = tree.inode(child)?;
            match &found.body {
                Body::Symlink(target) if self.follows(last) => {
                    if let Step::Restart = self.splice(target, range.end)? {
                        return Ok(Step::Restart);
                    }
                }
                _ if last && !matches!(name, b"." | b"..") => {
                    return self.done(name, Some((Node::Tree(child), found.metadata(child))));
                }
                _ => (self.at, self.position) = (Place::Tree(child), range.end),
            }
        }
        Ok(Step::Continue)
    }

    /// Takes one step within a pass-through mount.
    async fn through_mount(&mut self, view: &View, mut dir: Inside) -> Result<Step, Errno> {
        let (range, last) = self.peek()?;
        match &self.path[range.clone()] {
            b"" => return self.done(b"", Some((Node::Mounted(dir.clone()), dir.metadata().await?))),
            b"." => {}
            b".." if dir.path.is_empty() => self.at = Place::Tree(view.fs.read().tree.dir(dir.root)?.parent),
            b".." => {
                dir.path.truncate(dir.path.iter().rposition(|&byte| byte == b'/').unwrap_or(0));
                self.at = Place::Mounted(dir);
            }
            name => {
                let child = dir.child(name);
                let metadata = match child.metadata().await {
                    Err(Errno::ENOENT) if last => return self.done(name, None),
                    other => other?,
                };
                if metadata.is_symlink() && self.follows(last) {
                    return self.splice(&child.mount.backend.read_link(&child.path).await?, range.end);
                } else if last {
                    return self.done(name, Some((Node::Mounted(child), metadata)));
                } else if !metadata.is_dir() {
                    return Err(Errno::ENOTDIR);
                }
                view.require(&metadata, SEARCH)?;
                self.at = Place::Mounted(child);
            }
        }
        self.position = range.end;
        Ok(Step::Continue)
    }
}

impl View {
    fn generation(&self, state: &State) -> u64 {
        self.generation.unwrap_or_else(|| state.lineage.generation())
    }

    fn walk<'a>(&self, path: &'a [u8], follow: Follow) -> Result<Walk<'a>, Errno> {
        let at = match path {
            _ if path.len() >= PATH_MAX => return Err(Errno::ENAMETOOLONG),
            _ if path.is_empty() || path.contains(&0) => return Err(Errno::ENOENT),
            [b'/', ..] => Place::Tree(ROOT),
            _ => self.cwd.clone(),
        };
        let grafted = self.graft.as_ref().and_then(|graft| {
            let whole = path::normalize(&graft.base, path);
            let slash: &[u8] = if path.ends_with(b"/") { b"/" } else { b"" };
            Some([&path::join(&graft.directory, path::strip(&whole, &graft.at)?), slash].concat())
        });
        let (at, path) =
            grafted.map_or((at, Cow::Borrowed(path)), |path| (Place::Tree(ROOT), Cow::Owned(path)));
        Ok(Walk { at, path, position: 0, follow, links: 0 })
    }

    /// The synchronous fast path of resolution. Returns `None` if the path is a directory, or needs a load or a
    /// backend.
    pub(super) fn resolve_now(
        &self,
        state: &State,
        path: &[u8],
        follow: Follow,
    ) -> Option<Result<(Ino, Metadata), Errno>> {
        let mut walk = match self.walk(path, follow) {
            Ok(walk) => walk,
            Err(errno) => return Some(Err(errno)),
        };
        let has_standby = state.tree.has_standby();
        if has_standby && matches!(walk.at, Place::Tree(dir) if state.tree.is_within(dir, STANDBY)) {
            return None;
        } else if has_standby && self.is_reserved(path) {
            walk.at = Place::Tree(STANDBY);
        }
        let found = match walk.through_tree(state, self) {
            Ok(Step::Done(found)) => match found.node {
                Some((Node::Tree(ino), metadata)) if !metadata.is_dir() => Some(Ok((ino, metadata))),
                Some(_) => None,
                None => Some(Err(Errno::ENOENT)),
            },
            Ok(_) => None,
            Err(errno) => Some(Err(errno)),
        };
        // An absolute path that is not in one tree may be in the other.
        found.filter(|found| found.is_ok() || !has_standby || !path.starts_with(b"/"))
    }

    pub(super) async fn resolve(&self, path: &[u8], follow: Follow) -> Result<Box<Found>, Errno> {
        let mut walk = self.walk(path, follow)?;
        if self.fs.read().tree.has_standby() {
            return Box::pin(self.resolve_with_standby(walk)).await;
        }
        loop {
            if let Some(found) = self.advance(&mut walk).await? {
                return Ok(found);
            }
        }
    }

    /// Walks to the end. Returns `None` if an absolute symbolic link restarts the walk at the root.
    pub(super) async fn advance(&self, walk: &mut Walk<'_>) -> Result<Option<Box<Found>>, Errno> {
        loop {
            let step = match walk.at.clone() {
                Place::Tree(_) => walk.through_tree(&self.fs.read(), self)?,
                Place::Mounted(dir) => Box::pin(walk.through_mount(self, dir)).await?,
            };
            match step {
                Step::Done(found) => return self.cross_mount_point(found).await.map(Some),
                Step::Restart => return Ok(None),
                Step::Load(dir) => self.ensure_listed(dir).await?,
                Step::Continue => {}
            }
        }
    }

    /// A walk that ends on a mount point has found the root of what is mounted there.
    async fn cross_mount_point(&self, mut found: Box<Found>) -> Result<Box<Found>, Errno> {
        if let Some((Node::Tree(root), Metadata { kind: Kind::Directory, .. })) = found.node
            && let Source::Mounted(mount) = self.source_of(root)?
        {
            let inside = Inside { root, mount, path: Vec::new() };
            let metadata = Box::pin(inside.metadata()).await?;
            found.node = Some((Node::Mounted(inside), metadata));
        }
        Ok(found)
    }

    fn source_of(&self, dir: Ino) -> Result<Source, Errno> {
        Ok(self.fs.read().tree.dir(dir)?.source.clone())
    }

    /// Makes sure that a directory of the tree has all its entries.
    pub(super) async fn ensure_listed(&self, dir: Ino) -> Result<(), Errno> {
        let generation = {
            let state = self.fs.read();
            let generation = self.generation(&state);
            if state.tree.dir(dir)?.is_listed(generation) {
                return Ok(());
            }
            generation
        };
        Box::pin(self.load_dir(dir, generation)).await.map_err(|error| {
            let path = self.fs.read().tree.path_of(dir).unwrap_or_default();
            self.failed_load(&path, error)
        })
    }

    async fn load_dir(&self, dir: Ino, generation: u64) -> std::io::Result<()> {
        self.fs.write(|state| match state.tree.dir(dir)?.has_records {
            true => {
                state.read_records(&state.tree.path_of(dir)?).and_then(|()| state.tree.require_records(dir))
            }
            false => Ok(()),
        })?;
        match self.source_of(dir)? {
            Source::Pending(lazy) => self.load_lazy_dir(dir, &lazy).await,
            _ => self.fs.follow(dir, generation).await,
        }
    }

    async fn load_lazy_dir(&self, dir: Ino, lazy: &LazyDir) -> std::io::Result<()> {
        let time = self.fs.read().tree.inode(dir)?.modified;
        let lineage = self.fs.lineage();
        let listing = lazy.load(&lineage, time).await?;
        self.check_budget(listing.iter().map(|(name, _, inode)| entry_cost(name) + inode.footprint()).sum())?;
        self.fs.write(|state| match &state.tree.dir(dir)?.source {
            Source::Pending(still) if std::ptr::eq(&**still, lazy) => {
                Ok(state.tree.merge(dir, listing, &lineage)?)
            }
            _ => Ok(()),
        })
    }

    pub(super) fn path_of_place(&self, place: &Place) -> Result<Vec<u8>, Errno> {
        match place {
            Place::Tree(dir) => self.fs.read().tree.path_of(*dir),
            Place::Mounted(Inside { root, path, .. }) => {
                let root = self.fs.read().tree.path_of(*root)?;
                Ok(if path.is_empty() { root } else { path::join(&root, path) })
            }
        }
    }

    pub(super) fn path_of(&self, found: &Found) -> Result<Vec<u8>, Errno> {
        let dir = self.path_of_place(&found.dir)?;
        Ok(if found.name.is_empty() { dir } else { path::join(&dir, &found.name) })
    }
}
