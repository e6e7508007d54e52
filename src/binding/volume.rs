//! In just-bash a filesystem comes first, and any number of shells then share it. Here the first is a volume.

use std::sync::{Arc, Mutex};

use hermitsh_kernel::{Commands, Errno, System, lock};
use hermitsh_vfs::{Budget, Fs, Snapshot as Tree};

use crate::image::{BUILT, standard_files};
use crate::sandbox::Shared;
use crate::{Backend, Entry, Files, Host, Kind, Limits, Sandbox, Snapshot};

/// Files that sandboxes can be moved onto. Its methods act at once, and load nothing.
pub struct Volume {
    /// It is used only for its files.
    sandbox: Sandbox,
    fixtures: Mutex<Fixtures>,
}

/// What the sandboxes on a volume need to find there, even in a snapshot that was taken before they came.
#[derive(Clone, Default)]
struct Fixtures {
    commands: Vec<Arc<Commands>>,
    /// Whether the root directory is someone else's, and so gets only the devices and commands.
    sparing: bool,
}

/// This fails beneath a file of the embedder's, such as one named `/etc`, which takes precedence.
fn offer(files: &mut Tree, entries: impl Iterator<Item = (String, hermitsh_vfs::Entry)>) {
    for (at, entry) in entries {
        if files.kind_at(at.as_bytes()).is_none() {
            let _ = files.plant(at.as_bytes(), entry, BUILT);
        }
    }
}

impl Fixtures {
    fn furnish(&self, files: &mut Tree) {
        let is_needed = |at: &str| at.starts_with("/dev") || matches!(at, "/usr" | "/usr/bin");
        if files.kind_at(b"/dev/fd").is_none() {
            offer(files, standard_files().filter(|(at, _)| !self.sparing || is_needed(at)));
        }
    }

    fn install(&self, files: &mut Tree, commands: &Commands) {
        offer(files, commands.files());
        // Where `/bin` is the embedder's own directory, `#!/bin/bash` must still work.
        if self.sparing || files.kind_at(b"/bin") == Some(Kind::Directory) {
            let link = |name| hermitsh_vfs::Entry::symlink(format!("/usr/bin/{name}").as_bytes());
            offer(files, commands.iter().map(|it| (format!("/bin/{}", it.name()), link(it.name()))));
        }
    }
}

impl Volume {
    /// A volume with nothing in it.
    pub fn new(host: impl Host) -> Self {
        let limits = Limits::default();
        let fs = Fs::new(Tree::empty(host.now()), Arc::new(Budget::new(limits.memory)));
        let system = Arc::new(System::new(fs, Arc::new(host), Vec::new()));
        let (env, oversight) = Default::default();
        let sandbox = Sandbox(Arc::new(Shared { system, env, cwd: b"/".to_vec(), limits, oversight }));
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

    /// Passes a directory through to a backend, but for the entries that it has already.
    pub fn underlay(&self, at: &str, backend: impl Backend) -> Result<(), Errno> {
        self.fs().amend(|files| files.underlay(at.as_bytes(), Arc::new(backend)))
    }

    /// Adds whichever standard files it lacks, unless it has had them; if `sparing`, only the devices.
    pub fn furnish(&self, sparing: bool) -> Result<(), Errno> {
        let mut fixtures = lock(&self.fixtures);
        fixtures.sparing = sparing;
        self.amend(|files| fixtures.furnish(files))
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
        let Shared { system: built, env, cwd, limits, oversight } = &*sandbox.0;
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
        let mut system = System::new(unused, built.host.clone(), vec![Arc::new(commands)]);
        (system.fs, system.network) = (self.fs().clone(), built.network.clone());
        let (env, cwd, mut limits, oversight) = (env.clone(), cwd.clone(), limits.clone(), oversight.clone());
        limits.memory = self.fs().budget().limit();
        Ok(Sandbox(Arc::new(Shared { system: Arc::new(system), env, cwd, limits, oversight })))
    }
}
