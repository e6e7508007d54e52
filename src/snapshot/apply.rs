//! Writing a snapshot's changes to a directory of the host.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use hermitsh_kernel::{Errno, View, path};
use hermitsh_vfs::{Backend, Difference, Entry, Fingerprint, Fs, HostDir, is_git_setting, stays_inside};

use super::Snapshot;
use crate::{Access, Files, Kind, Notice, Timestamp};

/// Why [`Snapshot::apply`] did not finish.
#[derive(Debug)]
#[non_exhaustive]
pub enum ApplyError {
    /// The host's copies of these paths have changed since the sandbox saw them. Nothing was written.
    Conflicts(Vec<String>),
    /// This is a FIFO, or a link that would lead out of the directory. Nothing was written.
    Unwritable(String),
    /// Reading or writing failed. Each file is either as it was or as it was to be.
    Io(io::Error),
}

impl fmt::Display for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflicts(paths) => {
                write!(f, "nothing was written, since these changed meanwhile: {}", paths.join(", "))
            }
            Self::Unwritable(path) => {
                write!(f, "nothing was written, since {path} is a FIFO or a link that leads outside")
            }
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for ApplyError {}

impl From<io::Error> for ApplyError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

#[doc(hidden)]
impl From<Errno> for ApplyError {
    fn from(errno: Errno) -> Self {
        Self::Io(errno.into())
    }
}

fn shown(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into()
}

/// Whether the host has at `name` what the sandbox had, reached through real directories.
async fn is_undisturbed(
    host: &View,
    name: &[u8],
    difference: &Difference,
    changed: &BTreeSet<&[u8]>,
) -> io::Result<bool> {
    let parent = path::dirname(name);
    if changed.contains(parent) && difference.changed_from.is_none() {
        // If its directory is not new as well, the directory's own check finds what is in it.
        if !matches!(host.look_up(parent, false).await, Ok(Ok(found)) if found.is_dir()) {
            return Ok(true);
        }
    } else if host.canonicalize(parent).await != Ok(path::normalize(b"/host", parent)) {
        return Ok(false);
    }
    let found = match host.look_up(name, false).await {
        Err(Errno::ENOENT) => None,
        other => other?.ok(),
    };
    let loses_entries = found.as_ref().is_some_and(|found| found.is_dir())
        && !difference.after.as_ref().is_some_and(|after| after.is_dir())
        && host
            .read_dir(name)
            .await?
            .iter()
            .any(|entry| !changed.contains(&path::join(name, &entry.name)[..]));
    Ok(found.as_ref().map(Fingerprint::of) == difference.changed_from && !loses_entries)
}

/// Takes out the changes to git's settings, and those that cannot be made without them. Gives a notice of each.
fn withhold_git_settings(differences: &mut Vec<(Vec<u8>, Difference)>, host: &HostDir) -> Vec<Notice> {
    let (mut held, mut notices) = (BTreeSet::<Vec<u8>>::new(), Vec::new());
    for (name, Difference { before, after, .. }) in differences.iter() {
        let is_dir = before.iter().chain(after).all(|side| side.is_dir());
        if held.contains(path::dirname(name)) {
            held.insert(name.clone());
        } else if is_git_setting(name, is_dir, |dir| host.has_head(dir)) {
            held.insert(name.clone());
            notices.push(Notice::git_setting(name));
        }
    }
    differences.retain(|(name, Difference { after, .. })| {
        let inside = path::join(name, b"");
        let is_above = held.range(inside.clone()..).next().is_some_and(|kept| kept.starts_with(&inside));
        !held.contains(name) && (!is_above || after.as_ref().is_some_and(|after| after.is_dir()))
    });
    notices
}

impl Snapshot {
    /// Writes what has changed beneath `dir` since the sandbox was built to `host_dir`, each file atomically.
    ///
    /// If the host's copy of any of them has another size, time or mode than the sandbox saw, nothing is written.
    /// Git's hooks and configuration are left out [unless granted](crate::Builder::allow_git_settings), and the
    /// result has a notice of each.
    ///
    /// The sandbox still shows the directory as it first listed it, so build a new one to go on.
    pub async fn apply(
        &self,
        dir: impl AsRef<[u8]>,
        host_dir: impl AsRef<Path>,
    ) -> Result<Vec<Notice>, ApplyError> {
        let mut differences = self.differences(&self.initial(), dir.as_ref()).await?;
        let host_dir = HostDir::open(host_dir.as_ref())?;
        let is_granted = self.sandbox.system.allows_git_settings;
        let notices =
            if is_granted { Vec::new() } else { withhold_git_settings(&mut differences, &host_dir) };
        let mut tree = hermitsh_vfs::Snapshot::empty(Timestamp::default());
        let mount = Entry::mount(Arc::new(host_dir), Access::ReadWrite);
        tree.plant(b"/host", mount, Timestamp::default())?;
        let fs = Arc::new(Fs::scratch(tree, self.sandbox.system.fs.budget().clone()));
        let mut host = Files::of(fs, &self.sandbox).view().clone();
        host.chdir(b"/host").await?;
        host.set_umask(0);

        let changed = differences.iter().map(|(name, _)| &name[..]).collect();
        let mut conflicts = Vec::new();
        for (name, difference) in &differences {
            if !is_undisturbed(&host, name, difference, &changed).await? {
                conflicts.push(shown(name));
            }
        }
        if !conflicts.is_empty() {
            return Err(ApplyError::Conflicts(conflicts));
        }
        let contents = self.contents(&differences).await?;

        let kinds = |difference: &Difference| {
            [&difference.before, &difference.after].map(|side| side.as_ref().map(|side| side.kind))
        };
        for (name, difference) in differences.iter().rev() {
            match kinds(difference) {
                [None, _] | [Some(Kind::Directory), Some(Kind::Directory)] => {}
                [Some(Kind::Directory), _] => host.rmdir(name).await?,
                [_, Some(Kind::File)] => {}
                _ => host.unlink(name).await?,
            }
        }
        for ((name, difference), bytes) in differences.iter().zip(contents) {
            let mode = difference.after.as_ref().map_or(0, |after| after.mode);
            match kinds(difference) {
                [_, None] | [Some(Kind::Directory), Some(Kind::Directory)] => {}
                [_, Some(Kind::Directory)] => host.mkdir(name, 0o700).await?,
                [_, Some(Kind::Symlink)] => host.symlink(&bytes, name).await?,
                _ => host.replace(name, &bytes, mode).await?,
            }
        }
        // Last, since a directory's mode may forbid writing in it.
        for (name, difference) in differences.iter().rev() {
            if let Some(dir) = difference.after.as_ref().filter(|after| after.is_dir()) {
                host.chmod(name, dir.mode).await?;
            }
        }
        Ok(notices)
    }

    /// What each path is to hold. All is read first, since a moved file streams from its old place on the host.
    async fn contents(&self, differences: &[(Vec<u8>, Difference)]) -> Result<Vec<Vec<u8>>, ApplyError> {
        let (files, mut contents, mut total) = (self.files(), Vec::new(), 0);
        for (name, Difference { path, after, .. }) in differences {
            let bytes = match after.as_ref().map(|after| after.kind) {
                None | Some(Kind::Directory) => Some(Vec::new()),
                Some(Kind::File) => Some(files.read(path).await?),
                Some(Kind::Symlink) => {
                    Some(files.view().read_link(path).await?).filter(|target| stays_inside(target, name))
                }
                Some(_) => None,
            };
            total += bytes.as_ref().map_or(0, Vec::len);
            files.view().afford_copy(total)?;
            contents.push(bytes.ok_or_else(|| ApplyError::Unwritable(shown(name)))?);
        }
        Ok(contents)
    }
}
