//! In just-bash a filesystem comes first, and any number of shells then share it. Here the first is a volume.

use std::sync::{Arc, Mutex};

use hermitsh_kernel::{Commands, Errno, lock};
use hermitsh_vfs::{Budget, Entry as Node, Fs, Snapshot as Tree};

use crate::image::{BUILT, standard_files};
use crate::sandbox::Shared;
use crate::{Entry, Files, Host, Kind, Limits, Sandbox, Snapshot};

/// Files that sandboxes can be moved onto. Its methods act at once, and load nothing.
pub struct Volume {
    /// It is used only for its files.
    sandbox: Sandbox,
    fixtures: Mutex<Fixtures>,
}

/// Where the standard files are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// In the root directory, as in any sandbox.
    Plain,
    /// Out of sight, since the root directory is a project's. Only absolute paths that the project lacks find them.
    Standby,
    /// As `Standby`, with a `/tmp` whose files stay in memory and do not go into the project.
    StandbyWithScratch,
}

/// What the sandboxes on a volume need to find there, even in a snapshot that was taken before they came.
#[derive(Clone, Default)]
struct Fixtures {
    commands: Vec<Arc<Commands>>,
    /// The first sandbox chooses it.
    layout: Option<Layout>,
}

impl Fixtures {
    fn stand_by(&self) -> bool {
        self.layout.is_some_and(|layout| layout != Layout::Plain)
    }

    /// Adds the entries that are missing. That fails beneath a file of the embedder's, such as one named `/etc`,
    /// which takes precedence.
    fn offer(&self, files: &mut Tree, entries: impl IntoIterator<Item = (String, Node)>) {
        for (at, entry) in entries {
            if self.stand_by() {
                let _ = files.stand_by(at.as_bytes(), entry, BUILT);
            } else if files.kind_at(at.as_bytes()).is_none() {
                let _ = files.plant(at.as_bytes(), entry, BUILT);
            }
        }
    }

    fn furnish(&self, files: &mut Tree) {
        if self.layout == Some(Layout::StandbyWithScratch) {
            self.offer(files, [("/tmp".into(), Node::dir().mode(0o1777).owned_by_root())]);
        }
        if self.stand_by() {
            // Were it a link, a new `/bin/x` would not be the project's `bin/x`.
            self.offer(files, [("/bin".into(), Node::dir().owned_by_root())]);
        }
        if self.stand_by() || files.kind_at(b"/dev/fd").is_none() {
            self.offer(files, standard_files());
        }
    }

    fn install(&self, files: &mut Tree, commands: &Commands) {
        self.offer(files, commands.files());
        // Where `/bin` is a directory, `#!/bin/bash` must still work.
        if self.stand_by() || files.kind_at(b"/bin") == Some(Kind::Directory) {
            let link = |name| Node::symlink(format!("/usr/bin/{name}").as_bytes());
            self.offer(files, commands.iter().map(|it| (format!("/bin/{}", it.name()), link(it.name()))));
        }
    }
}

impl Volume {
    /// A volume with nothing in it.
    pub fn new(host: impl Host) -> Self {
        let limits = Limits::default();
        let fs = Fs::new(Tree::empty(host.now()), Arc::new(Budget::new(limits.memory)));
        let system = Arc::new(crate::sandbox::new_system(fs, Arc::new(host), Vec::new()));
        let (env, policy) = Default::default();
        let sandbox = Sandbox(Arc::new(Shared { system, env, cwd: b"/".to_vec(), limits, policy }));
        Self { sandbox, fixtures: Mutex::default() }
    }

    fn fs(&self) -> &Arc<Fs> {
        &self.sandbox.0.system.fs
    }

    fn amend(&self, change: impl FnOnce(&mut Tree)) -> Result<(), Errno> {
        self.fs().amend(|files| {
            change(files);
            Ok(())
        })
    }

    /// Its files.
    pub fn files(&self) -> Files {
        self.sandbox.files()
    }

    /// Changes its memory limit.
    pub fn set_memory(&self, bytes: usize) {
        self.fs().budget().set_limit(bytes);
    }

    /// Puts an entry at a path, as the builder would.
    pub fn plant(&self, at: &str, entry: Entry) -> Result<(), Errno> {
        self.fs().amend(|files| files.plant(at.as_bytes(), entry.0, self.sandbox.0.system.host.now()))
    }

    /// Makes a directory and those above it, as far as they are known to be missing.
    pub fn ensure_dir(&self, at: &str) -> Result<(), Errno> {
        self.amend(|files| files.ensure_dir(at.as_bytes(), self.sandbox.0.system.host.now()))
    }

    /// Has the directories of the host listed again when they are next used.
    pub fn refresh(&self) {
        self.fs().refresh();
    }

    /// Installs `/dev`, `/tmp` and the other standard files, and a directory for a sandbox to start in.
    ///
    /// The first `layout` that it is given holds from then on.
    pub fn furnish(&self, layout: Layout, cwd: &str) -> Result<(), Errno> {
        let mut fixtures = lock(&self.fixtures);
        fixtures.layout.get_or_insert(layout);
        self.amend(|files| {
            fixtures.furnish(files);
            if fixtures.stand_by() {
                fixtures.offer(files, [(cwd.into(), Node::dir())]);
            } else {
                [cwd, "/tmp"]
                    .iter()
                    .for_each(|dir| files.ensure_dir(dir.as_bytes(), self.sandbox.0.system.host.now()));
            }
        })
    }

    /// Makes what it holds now the files that it was built with, which saved snapshots refer to.
    ///
    /// Nothing may have been read from it yet.
    pub fn seal(&self) {
        let built = Fs::new(self.fs().snapshot().as_template(), Arc::new(Budget::new(0)));
        self.fs().restore(built.snapshot());
    }

    /// A volume with a copy of its files, and as much memory again.
    pub fn fork(&self) -> Self {
        let fork = Self { sandbox: self.sandbox.fork(), fixtures: lock(&self.fixtures).clone().into() };
        fork.set_memory(self.fs().budget().limit());
        fork
    }

    /// Makes its files what a snapshot holds.
    pub fn restore(&self, snapshot: &Snapshot) -> Result<(), Errno> {
        self.sandbox.restore(snapshot);
        let fixtures = lock(&self.fixtures);
        self.amend(|files| {
            fixtures.furnish(files);
            fixtures.commands.iter().for_each(|commands| fixtures.install(files, commands));
        })
    }

    /// Moves a new sandbox onto it, with only the commands that `keep` accepts.
    pub fn attach(&self, sandbox: &Sandbox, keep: impl Fn(&str) -> bool) -> Result<Sandbox, Errno> {
        let Shared { system: built, env, cwd, limits, policy } = &*sandbox.0;
        let mut fixtures = lock(&self.fixtures);
        let (mut commands, mut unseen) = (Commands::default(), Commands::default());
        for command in built.commands().filter(|command| keep(command.name())) {
            commands.add(command.clone());
            if fixtures.commands.iter().all(|seen| seen.get(command.name()).is_none()) {
                unseen.add(command.clone());
            }
        }
        if unseen.iter().next().is_some() {
            self.amend(|files| fixtures.install(files, &unseen))?;
            fixtures.commands.push(Arc::new(unseen));
        }
        let unused = Fs::new(Tree::empty(BUILT), Arc::new(Budget::new(0)));
        let mut system = crate::sandbox::new_system(unused, built.host.clone(), vec![Arc::new(commands)]);
        (system.fs, system.network) = (self.fs().clone(), built.network.clone());
        system.allows_git_settings = built.allows_git_settings;
        let (env, cwd, mut limits, policy) = (env.clone(), cwd.clone(), limits.clone(), policy.clone());
        limits.memory = self.fs().budget().limit();
        Ok(Sandbox(Arc::new(Shared { system: Arc::new(system), env, cwd, limits, policy })))
    }
}
