//! The trait behind a jail: files go in as a directory, streams as pipes, and files come back as changes to it.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Limits;

/// Runs the programs of a [`Jail`](crate::Jail) somewhere else, such as in a container or on another machine.
///
/// hermitsh writes the sandbox's files to a directory of the host. The runner shows that directory to the program as
/// `/`, and leaves the program's changes in it. hermitsh then takes them in, under the call's permissions and limits.
/// Confining the program is the runner's job. `examples/remote.rs` has one that works over ssh.
///
/// [`Runner::start`] and [`Running::wait`] may block, since each is called on a thread of its own.
pub trait Runner: Send + Sync + 'static {
    /// Starts a program. An error fails the command with status 126, and its text becomes a notice.
    fn start(&self, job: Job) -> io::Result<Box<dyn Running>>;

    /// Whether this runner mounts the workspace on this machine, with Linux's overlay filesystem.
    ///
    /// The host's directories are then not copied, and are listed in [`Workspace::overlays`]. Programs of one call that
    /// run at the same time get one workspace, which the runner must mount only once.
    fn mounts_overlays(&self) -> bool {
        false
    }
}

/// A program that a [`Runner`] has started.
pub trait Running: Send + Sync {
    /// Waits until the program and all that it started have ended, and their changes are in the workspace. Returns the
    /// exit status, which is 128 and the signal's number if a signal ended it.
    fn wait(&self) -> io::Result<u8>;

    /// Sends the signal with this number on Linux, to the program or to its process group. This should not block.
    ///
    /// Signal 9 is sent when the command is killed, or the call is cancelled or reaches a limit.
    fn signal(&self, number: u8, is_for_group: bool);

    /// What all the programs in the workspace use now. It is asked many times a second, and counts against the limits.
    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// For a runner that [mounts overlays](Runner::mounts_overlays), the path at which this process can reach the
    /// program's `/`. A script's edits are written there while the program runs. It must last as long as this value.
    fn mounted_root(&self) -> Option<PathBuf> {
        None
    }
}

/// One program to run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Job {
    /// The program: a path, or a name for the runner to look for.
    pub program: OsString,
    /// The program's arguments.
    pub args: Vec<OsString>,
    /// The script's directory, as a path of the sandbox.
    pub cwd: PathBuf,
    /// The script's exported variables.
    pub env: Vec<(OsString, OsString)>,
    /// The script's umask.
    pub umask: u32,
    /// The numbers of the signals that the program starts by ignoring, as after `nohup`.
    pub ignored_signals: Vec<u8>,
    /// The program's descriptors, by number. The first three are 0, 1 and 2. All are pipes, but 0 may be a file.
    pub descriptors: Vec<(u32, OwnedFd)>,
    /// The sandbox's files.
    pub workspace: Arc<Workspace>,
    /// The call's limits.
    pub limits: Limits,
}

/// The sandbox's files, on the host. The files that a script may not read are left out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Workspace {
    /// The directory that stands for the sandbox's `/`, without `/usr`, `/bin` and `/dev`.
    pub root: PathBuf,
    /// The directories to mount on top of it, outermost first.
    pub overlays: Vec<Overlay>,
    /// A directory in which the runner may keep files of its own.
    pub scratch: PathBuf,
}

/// A directory of the host with the sandbox's changes over it, to be mounted with the option `userxattr`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Overlay {
    /// The mount point, as a path of the sandbox.
    pub at: PathBuf,
    /// The host's directory.
    pub lower: PathBuf,
    /// The directory that has the changes.
    pub upper: PathBuf,
    /// The overlay's work directory.
    pub work: PathBuf,
    /// Whether programs may not write to it.
    pub is_read_only: bool,
}

/// What running programs use.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Usage {
    /// Bytes of memory.
    pub memory: u64,
    /// How many processes there are.
    pub processes: usize,
    /// Bytes on disk that no directory of the workspace shows, such as those of removed files that are still open.
    pub disk: u64,
}
