//! What a sandbox keeps from call to call.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use bstr::ByteSlice;
use hermitsh_vfs::{Fs, Guards};

use crate::io::lock::Locks;
use crate::io::pipe::Pipe;
use crate::net::{Gateway, Mask};
use crate::{Advice, Command, Commands, Host, HostDirectory, NativePrograms, Notice, Obstacle, Pid, lock};

const FIRST_PID: Pid = 1000;

/// A sandbox's files, commands and host.
pub struct System {
    /// The files.
    pub fs: Arc<Fs>,
    /// The host's services, such as the clock and randomness.
    pub host: Arc<dyn Host>,
    /// Which of the host's files are protected from scripts.
    pub guards: &'static dyn Guards,
    /// Writes the hints for notices about what is refused or missing.
    pub(crate) advice: Advice,
    /// The network, if any of it is granted.
    pub network: Option<Arc<Gateway>>,
    /// The secrets that are masked in all output from MCP servers and real programs.
    pub secrets: Arc<Mask>,
    /// Whether git's hooks and configuration may be written on the host.
    pub allows_git_settings: bool,
    /// The directories of the host that are mounted.
    pub host_directories: Vec<HostDirectory>,
    /// The paths where a mount shows an installed runtime, which later sandboxes will run.
    pub runtime_paths: Vec<Vec<u8>>,
    /// Runs the files that only the host can run, if a jail is granted.
    pub native: Option<Arc<dyn NativePrograms>>,
    /// Searched in order. The standard set is one table that every sandbox points to.
    commands: Vec<Arc<Commands>>,
    pub(crate) locks: Arc<Locks>,
    tables: Arc<Tables>,
}

/// What systems that share their files must also share, beside the locks.
#[derive(Default)]
struct Tables {
    /// The pipe behind each FIFO that is open, by inode number.
    fifos: Mutex<BTreeMap<u64, Weak<Pipe>>>,
    /// How many process ids have been given out. Scripts rely on `$$` to keep their temporary files apart.
    pids: AtomicU32,
}

impl System {
    /// Creates a system with the commands in `commands`. If two tables have the same name, the earlier one wins.
    pub fn new(
        fs: impl Into<Arc<Fs>>,
        host: Arc<dyn Host>,
        commands: Vec<Arc<Commands>>,
        guards: &'static dyn Guards,
        advice: Advice,
    ) -> Self {
        Self {
            fs: fs.into(),
            host,
            guards,
            advice,
            network: None,
            secrets: Arc::default(),
            allows_git_settings: false,
            host_directories: Vec::new(),
            runtime_paths: Vec::new(),
            native: None,
            commands,
            locks: Arc::default(),
            tables: Arc::default(),
        }
    }

    /// A system with the same commands, host and network, and other files.
    pub fn with_fs(&self, fs: Fs) -> Self {
        let (network, allows_git_settings) = (self.network.clone(), self.allows_git_settings);
        let secrets = self.secrets.clone();
        Self {
            network,
            secrets,
            allows_git_settings,
            host_directories: self.host_directories.clone(),
            runtime_paths: self.runtime_paths.clone(),
            native: self.native.clone(),
            ..Self::new(fs, self.host.clone(), self.commands.clone(), self.guards, self.advice)
        }
    }

    /// A system with other commands and no network, on the same files, mounts, locks and FIFOs.
    pub fn beside(&self, host: Arc<dyn Host>, commands: Vec<Arc<Commands>>) -> Self {
        Self {
            host_directories: self.host_directories.clone(),
            runtime_paths: self.runtime_paths.clone(),
            locks: self.locks.clone(),
            tables: self.tables.clone(),
            ..Self::new(self.fs.clone(), host, commands, self.guards, self.advice)
        }
    }

    /// The command registered under a name.
    pub fn command(&self, name: &str) -> Option<&Arc<dyn Command>> {
        self.commands.iter().find_map(|table| table.get(name))
    }

    /// Every command, in name order.
    pub fn commands(&self) -> impl Iterator<Item = &Arc<dyn Command>> {
        let all = self.commands.iter().rev().flat_map(|table| table.iter());
        all.map(|command| (command.name(), command)).collect::<BTreeMap<_, _>>().into_values()
    }

    /// Refuses a change to a canonical path that lies in an installed runtime.
    pub(crate) fn guard_runtimes(&self, at: &[u8]) -> Result<(), Notice> {
        // Some filesystems ignore case.
        let is_within = |dir: &Vec<u8>| {
            at.split_at_checked(dir.len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(dir) && matches!(rest, [] | [b'/', ..])
            })
        };
        let Some(dir) = self.runtime_paths.iter().find(|dir| is_within(dir)) else { return Ok(()) };
        let message =
            format!("{} may not be changed, since later sandboxes run what is there", dir.as_bstr());
        Err(self.refused(message, Obstacle::RuntimeFiles))
    }

    pub(crate) fn next_pid(&self) -> Pid {
        FIRST_PID + self.tables.pids.fetch_add(1, Relaxed) % (1 << 30)
    }

    /// The pipe behind a FIFO, which exists for as long as someone has it open.
    pub(crate) fn fifo(&self, inode: u64, make: impl FnOnce() -> Arc<Pipe>) -> Arc<Pipe> {
        let mut fifos = lock(&self.tables.fifos);
        fifos.get(&inode).and_then(Weak::upgrade).unwrap_or_else(|| {
            fifos.retain(|_, pipe| pipe.strong_count() > 0);
            let pipe = make();
            fifos.insert(inode, Arc::downgrade(&pipe));
            pipe
        })
    }
}
