//! Working out what a replica should hold, from the sandbox's files as they are now.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;

use cap_std::fs::MetadataExt;
use hermitsh_kernel::{Notice, NoticeKind, Process, View, path};
use hermitsh_vfs::Item;

use super::{Replica, Source};
use crate::Kind;

/// What the runner adds to the sandbox's files.
#[derive(Default)]
pub struct Fixtures {
    /// The paths where it mounts something, each with whether that is a directory.
    pub mount_points: BTreeMap<Vec<u8>, bool>,
    /// Symbolic links, each with its target. They take the place of the sandbox's files.
    pub links: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Files for where the sandbox has none.
    pub files: Vec<(&'static str, &'static str)>,
}

pub enum Want {
    Item(Item),
    Absent,
    Hidden,
    Directory(u32),
    Link(Vec<u8>),
    Text(&'static str),
}

impl Want {
    pub fn source(&self) -> Source {
        let hash = |bytes: &[u8]| BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes);
        match self {
            Self::Item(item) => Source::Item(item.revision),
            Self::Absent => Source::Absent,
            Self::Hidden => Source::Hidden,
            Self::Directory(mode) => Source::Support(u64::from(*mode)),
            Self::Link(target) => Source::Support(hash(target)),
            Self::Text(text) => Source::Support(hash(text.as_bytes())),
        }
    }

    /// The mode, if it is a directory.
    pub fn directory_mode(&self) -> Option<u32> {
        match self {
            Self::Item(item) if item.kind == Kind::Directory => Some(item.mode & 0o1777),
            Self::Directory(mode) => Some(*mode),
            _ => None,
        }
    }
}

pub type Wanted = BTreeMap<Vec<u8>, Want>;

impl Replica {
    /// The entries that the layers need. Every directory above one of them is among them.
    pub(super) async fn wanted(&self, p: &Process, view: &View, is_mounted: bool) -> io::Result<Wanted> {
        let fixtures = &self.layout.fixtures;
        let is_covered =
            |at: &[u8]| fixtures.mount_points.contains_key(at) || fixtures.links.contains_key(at);
        let mut wanted = Wanted::new();
        for (mount, survey) in self.mounts.iter().zip(&self.surveys) {
            // An inner mount hides what the outer directory has there.
            let shown = |inner: &Vec<u8>| {
                Some(path::join(&mount.at, inner)).filter(|at| self.layout.locate(at).0.at == mount.at)
            };
            let foreign = survey.foreign.iter().filter(|_| !mount.is_read_only);
            for at in foreign.chain(&survey.masked).filter_map(shown) {
                p.meter().tick(8).await;
                let want = match self.host_directory_mode(&at) {
                    Some(mode) => Some(Want::Directory(mode)),
                    None => view.item(&at).await?.map(Want::Item),
                };
                wanted.extend(want.map(|want| (at, want)));
            }
            wanted.extend(survey.withheld.iter().filter_map(shown).map(|at| (at, Want::Hidden)));
        }
        for (at, item) in view.inventory(&self.mounts, is_mounted, &is_covered).await? {
            let want = item.map_or(Want::Absent, Want::Item);
            // A directory that could not be surveyed stays hidden, since showing it would show all the host has in it.
            let is_hidden = matches!(wanted.get(&at), Some(Want::Hidden));
            if !(is_hidden && want.directory_mode().is_some() && self.host_directory_mode(&at).is_some()) {
                wanted.insert(at, want);
            }
        }
        wanted.extend(fixtures.links.iter().map(|(at, target)| (at.clone(), Want::Link(target.clone()))));
        for &(at, text) in &fixtures.files {
            wanted.entry(at.into()).or_insert(Want::Text(text));
        }

        let points: Vec<_> =
            fixtures.mount_points.keys().chain(self.mounts.iter().map(|mount| &mount.at)).collect();
        for above in points.iter().copied().chain(fixtures.links.keys()).flat_map(|at| path::ancestors(at)) {
            if wanted.get(above).is_none_or(|want| want.directory_mode().is_none()) {
                wanted.insert(above.into(), Want::Directory(0o755));
            }
        }
        Ok(self.with_directories(wanted, is_mounted))
    }

    /// The mode of the host's directory at a path, if it has one there.
    fn host_directory_mode(&self, at: &[u8]) -> Option<u32> {
        let (layer, inner) = self.layout.locate(at);
        let found = layer.lower.as_ref()?.symlink_metadata(inner).ok()?;
        found.is_dir().then(|| found.mode() & 0o1777)
    }

    /// Adds the directories that lead to each entry. Drops what lies beneath another kind of file, and each whiteout
    /// for something that the host does not have.
    fn with_directories(&self, all: Wanted, is_mounted: bool) -> Wanted {
        let mut wanted = Wanted::new();
        for (at, want) in all {
            let is_known = |above: &&[u8]| wanted.contains_key(*above) || self.layout.is_mount_point(above);
            let known = path::ancestors(&at).rev().find(is_known);
            let is_in_directory = known.is_none_or(|above| match wanted.get(above) {
                Some(want) => want.directory_mode().is_some(),
                None => self.mounts.iter().any(|mount| mount.at == above),
            });
            let (layer, inner) = self.layout.locate(&at);
            let is_on_host =
                || layer.lower.as_ref().is_some_and(|lower| lower.symlink_metadata(inner).is_ok());
            if !is_in_directory
                || self.layout.is_mount_point(&at)
                || matches!(want, Want::Absent) && !is_mounted && !is_on_host()
            {
                continue;
            }
            for above in path::ancestors(&at).filter(|above| above.len() > known.map_or(0, <[u8]>::len)) {
                wanted
                    .insert(above.into(), Want::Directory(self.host_directory_mode(above).unwrap_or(0o755)));
            }
            wanted.insert(at, want);
        }
        wanted
    }

    /// Leaves a notice if the sandbox has files of its own where a program sees the runner's.
    pub async fn report_covered_files(&self, p: &Process) {
        let points =
            self.layout.fixtures.mount_points.keys().filter(|at| !matches!(&at[..], b"/dev" | b"/proc"));
        let mut pending: Vec<_> = points.cloned().collect();
        while let Some(dir) = pending.pop() {
            // Only root can make files there, and it has more commands than are worth listing.
            if dir == b"/usr/bin" || p.lstat(&dir).await.is_ok_and(|found| !found.is_dir()) {
                continue;
            }
            for entry in p.fs().read_dir(&dir).await.unwrap_or_default() {
                let at = path::join(&dir, &entry.name);
                if entry.metadata.device != 1 || p.host_directory(&at).is_some() {
                    continue;
                } else if entry.metadata.is_dir() {
                    pending.push(at);
                } else if entry.metadata.owner != 0 && !entry.metadata.is_symlink() {
                    let at = hermitsh_engines::quote::if_needed(&at);
                    let message =
                        format!("jailed programs do not see {at}, since the system's files are there");
                    return p.notice(Notice::new(NoticeKind::Inexact, message));
                }
            }
        }
    }
}
