//! Files that several sandboxes share.
//!
//! A sandbox needs `/dev`, `/tmp` and a file in `/usr/bin` for each of its commands. One that joins a volume installs
//! those that are missing. The volume remembers them, because a snapshot from before that sandbox joined lacks them,
//! and restoring it must not take the sandbox's commands away.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use hermitsh_kernel::{Commands, Errno, System, lock, path};
use hermitsh_vfs::{Budget, Entry as Node, Fs, Snapshot as Tree};

use crate::image::{BUILT, standard_files};
use crate::sandbox::{Shared, new_system};
use crate::{Entry, Files, Host, Kind, Limits, Sandbox, Snapshot};

/// A filesystem and its memory limit, which any number of sandboxes can share. Clones are the same volume.
///
/// The sandboxes keep their own commands, environment, permissions and network. They see each other's changes at once,
/// and each other's locks and FIFOs.
///
/// ```
/// use hermitsh::{Permissions, Sandbox};
///
/// let author = Sandbox::new();
/// let reviewer = Sandbox::builder().volume(&author.volume()).permissions(Permissions::read_only()).build()?;
/// author.exec("echo draft > notes.txt").blocking();
/// assert_eq!(reviewer.exec("cat notes.txt").blocking().stdout_text(), "draft\n");
/// assert!(!reviewer.exec("rm notes.txt").blocking().success());
/// # Ok::<(), hermitsh::Error>(())
/// ```
///
/// The methods that change it are not async: they load nothing, and so follow no symbolic link.
#[derive(Clone)]
pub struct Volume(pub(crate) Sandbox);

/// Where a [`Volume`] keeps the standard files, such as `/dev`, `/etc` and `/usr/bin`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// In the root directory, where `ls /` lists them.
    #[default]
    Listed,
    /// Out of sight, for a root directory that is a project's. An absolute path finds them where the project has
    /// nothing of that name. Files that are put in `/tmp` go into the project.
    Hidden,
    /// Out of sight, and with a `/tmp` whose files stay in memory.
    HiddenWithTmp,
}

/// What has been installed in a volume for the sandboxes that joined it.
#[derive(Clone, Default)]
pub(crate) struct Installed {
    commands: Vec<Arc<Commands>>,
    /// The starting directories that [`Volume::install`] has been given.
    directories: BTreeSet<Vec<u8>>,
    /// `None` until the standard files are first installed.
    layout: Option<Layout>,
}

impl Installed {
    fn is_hidden(&self) -> bool {
        self.layout.is_some_and(|layout| layout != Layout::Listed)
    }

    /// Adds the entries that are missing. An entry beneath a file of the embedder's, such as one named `/etc`, is
    /// left out.
    fn add_missing(&self, files: &mut Tree, entries: impl IntoIterator<Item = (String, Node)>) {
        for (at, entry) in entries {
            if self.is_hidden() {
                let _ = files.add_to_standby(at.as_bytes(), entry, BUILT);
            } else if files.kind_at(at.as_bytes()).is_none() {
                let _ = files.plant(at.as_bytes(), entry, BUILT);
            }
        }
    }

    fn add_standard_files(&self, files: &mut Tree) {
        if self.layout == Some(Layout::HiddenWithTmp) {
            self.add_missing(files, [("/tmp".into(), Node::dir().mode(0o1777).owned_by_root())]);
        }
        if self.is_hidden() {
            // If `/bin` were the usual link, a new `/bin/x` would not become the project's `bin/x`.
            self.add_missing(files, [("/bin".into(), Node::dir().owned_by_root())]);
        }
        if self.is_hidden() || files.kind_at(b"/dev/fd").is_none() {
            self.add_missing(files, standard_files());
        }
    }

    fn add_commands(&self, files: &mut Tree, commands: &Commands) {
        self.add_missing(files, commands.files());
        // Where `/bin` is a directory, `#!/bin/bash` must still work.
        if self.is_hidden() || files.kind_at(b"/bin") == Some(Kind::Directory) {
            let link = |name| Node::symlink(format!("/usr/bin/{name}").as_bytes());
            let links =
                commands.iter().map(|command| (format!("/bin/{}", command.name()), link(command.name())));
            self.add_missing(files, links);
        }
    }
}

impl Sandbox {
    /// The volume that holds this sandbox's files, for [`Builder::volume`](crate::Builder::volume) to give to another.
    pub fn volume(&self) -> Volume {
        Volume(self.clone())
    }
}

impl Volume {
    /// A volume with nothing in it and the default memory limit. `host` gives the times of its files.
    pub fn new(host: impl Host) -> Self {
        let limits = Limits::default();
        let fs = Fs::new(Tree::empty(host.now()), Arc::new(Budget::new(limits.memory)));
        let system = Arc::new(new_system(fs, Arc::new(host), Vec::new()));
        let (env, policy, installed) = Default::default();
        Self(Sandbox(Arc::new(Shared { system, env, cwd: b"/".to_vec(), limits, policy, installed })))
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.0
    }

    fn fs(&self) -> &Arc<Fs> {
        &self.shared().system.fs
    }

    /// Changes the tree. If the result does not fit in memory, nothing has changed.
    fn amend(&self, change: impl FnOnce(&mut Tree)) -> Result<(), Errno> {
        self.fs().amend(|files| {
            change(files);
            Ok(())
        })
    }

    fn locate(&self, at: impl AsRef<[u8]>) -> Vec<u8> {
        path::normalize(&self.shared().cwd, at.as_ref())
    }

    /// The volume's files. Relative paths are from the starting directory of the sandbox that it came from, or else
    /// from `/`.
    pub fn files(&self) -> Files {
        self.0.files()
    }

    /// Sets how much memory the volume's files and the calls of all its sandboxes may use together.
    pub fn set_memory_limit(&self, bytes: usize) {
        self.fs().budget().set_limit(bytes);
    }

    /// Puts an entry at a path, making its parents and replacing a file that is there.
    pub fn insert(&self, path: impl AsRef<[u8]>, entry: Entry) -> io::Result<()> {
        let now = self.shared().system.host.now();
        Ok(self.fs().amend(|files| files.plant(&self.locate(path), entry.0, now))?)
    }

    /// Makes a directory and those above it, if they are missing. It stops at a lazy directory or a mount.
    pub fn ensure_dir(&self, path: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.amend(|files| files.ensure_dir(&self.locate(path), self.shared().system.host.now()))?)
    }

    /// Makes the directories of copy-on-write mounts be listed again on their next use, as each new call does.
    pub fn refresh(&self) {
        self.fs().refresh();
    }

    /// Installs the standard files, and a directory `cwd` for scripts to start in. The first `layout` given is kept.
    ///
    /// Building a sandbox on the volume does this too. Call it first to choose another layout, or before
    /// [`Volume::mark_initial`].
    pub fn install(&self, layout: Layout, cwd: impl AsRef<[u8]>) -> io::Result<()> {
        let (cwd, now) = (self.locate(cwd), self.shared().system.host.now());
        let mut installed = lock(&self.shared().installed);
        installed.layout.get_or_insert(layout);
        installed.directories.insert(cwd.clone());
        Ok(self.amend(|files| {
            installed.add_standard_files(files);
            if installed.is_hidden() {
                // As with the standard files, one of the embedder's takes precedence.
                let _ = files.add_to_standby(&cwd, Node::dir(), BUILT);
            } else {
                files.ensure_dir(&cwd, now);
                files.ensure_dir(b"/tmp", now);
            }
        })?)
    }

    /// Makes the current files the ones that [`Snapshot::initial`] gives, and that saved snapshots refer to.
    ///
    /// Call it when a new volume has been filled, before anything reads from it.
    pub fn mark_initial(&self) {
        let initial = Fs::new(self.fs().snapshot().as_template(), Arc::new(Budget::new(0)));
        self.fs().restore(initial.snapshot());
    }

    /// A new volume with a copy of the files, and its own memory limit of the same size.
    pub fn fork(&self) -> Self {
        Self(self.0.fork())
    }

    /// Replaces the files with a snapshot's. Calls that are running see the change at once.
    ///
    /// An error means that the files were restored, but there was no room to reinstall the commands of a sandbox that
    /// joined after the snapshot was taken.
    pub fn restore(&self, snapshot: &Snapshot) -> io::Result<()> {
        self.fs().restore(snapshot.tree.clone());
        let installed = lock(&self.shared().installed);
        if installed.layout.is_none() {
            return Ok(());
        }
        Ok(self.amend(|files| {
            installed.add_standard_files(files);
            installed.commands.iter().for_each(|commands| installed.add_commands(files, commands));
        })?)
    }

    /// Installs the standard files and commands that a joining sandbox needs, if they are not there yet.
    pub(crate) fn admit(&self, system: &System, cwd: &[u8]) -> io::Result<()> {
        // Installing again would bring back what has since been removed on purpose, such as `/tmp`.
        if !lock(&self.shared().installed).directories.contains(cwd) {
            self.install(Layout::default(), cwd)?;
        }
        let (mut installed, mut new) = (lock(&self.shared().installed), Commands::default());
        for command in system.commands() {
            if installed.commands.iter().all(|known| known.get(command.name()).is_none()) {
                new.add(command.clone());
            }
        }
        if new.iter().next().is_some() {
            self.amend(|files| installed.add_commands(files, &new))?;
            installed.commands.push(Arc::new(new));
        }
        Ok(())
    }
}

impl std::fmt::Debug for Volume {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Volume").field("bytes", &self.0.memory_used()).finish_non_exhaustive()
    }
}
