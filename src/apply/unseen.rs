//! The sandbox's changes that a program on the host does not see, since they have not been applied.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hermitsh_kernel::{System, path};

use super::output::Split;
use super::review::count;
use super::select::{self, Item, beneath};
use super::{shown, some_of};
use crate::{Kind, Notice, NoticeKind};

impl Item {
    /// Whether the contents, type or mode differ from what the host had.
    fn differs(&self) -> bool {
        let both = self.base.as_ref().zip(self.node.as_ref());
        both.is_none_or(|(base, node)| node.mode != base.mode || !node.holds(base))
    }

    fn is_only_a_directory(&self) -> bool {
        let kinds = self.base.iter().map(|base| base.kind).chain(self.node.iter().map(|node| node.kind));
        kinds.into_iter().all(|kind| kind == Kind::Directory)
    }
}

/// The changed paths of a copy-on-write mount, without build output. A git directory counts as one, and comes last.
async fn changed_in(system: &System, mount: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let tree = system.fs.snapshot();
    let items = select::edits(&tree, mount, system.fs.budget()).await?;
    let output = Split::find(system, &tree, (mount, &items), &[]).await;
    let mut paths = BTreeSet::new();
    for (at, item) in items.iter().filter(|(at, item)| !output.holds(at) && item.differs()) {
        if !item.is_only_a_directory() || beneath(&items, at).next().is_none() {
            let git_dir = path::ancestors(at).find(|dir| path::basename(dir) == b".git");
            paths.insert((git_dir.is_some(), git_dir.unwrap_or(at)));
        }
    }
    Ok(paths.into_iter().map(|(_, at)| at.to_vec()).collect())
}

/// The notice for a program `name` that runs in the host's directory `cwd`, if the sandbox has changes in a mount that
/// holds that directory or lies in it.
#[allow(clippy::disallowed_methods, reason = "it finds a directory of the host")]
pub(crate) async fn unseen_by(system: &System, name: &str, cwd: &Path) -> Option<Notice> {
    let (cwd, built) = (cwd.canonicalize().ok()?, system.fs.initial());
    let (cwd, mut paths) = (cwd.as_os_str().as_bytes(), Vec::new());
    for mount in &system.host_directories {
        let is_near = path::strip(cwd, &mount.path).or(path::strip(&mount.path, cwd)).is_some();
        if is_near && built.overlays().any(|at| at == mount.at) {
            paths.extend(changed_in(system, &mount.at).await.ok()?);
        }
    }
    let names = some_of(paths.iter().map(|at| shown(at)), 2)?;
    let changed = count(paths.len(), "path");
    let message = format!("{name} saw the host's files, and not the sandbox's changes to {changed}: {names}");
    Some(Notice::new(NoticeKind::Inexact, message).with_hint(crate::advice::unseen_changes(name)))
}
