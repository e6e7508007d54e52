//! Handing a sandbox's changes back to a directory of the host, in which someone else has gone on working.
//!
//! An apply takes the directory's lock, finishes or undoes an earlier one that was interrupted, and then:
//!
//! 1. chooses the edits that were asked for (`select`), without build output (`output`);
//! 2. merges those in git directories by git's own rules (`git`);
//! 3. compares every edit with the host, which gives a `plan`, or conflicts;
//! 4. carries the plan out as a `transaction`.
//!
//! A [`Review`] is the same plan, shown and not carried out. Paths here are relative to the directory.

mod databases;
mod git;
mod host;
mod output;
mod patch;
mod plan;
mod review;
mod select;
mod transaction;
#[cfg(feature = "host-commands")]
mod unseen;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

pub(crate) use git::GitFiles;
use hermitsh_kernel::{Errno, path};
use hermitsh_vfs::{Backend, HostDir, os_path};
use host::Host;
pub use output::BuildOutput;
#[cfg(feature = "jail")]
pub(crate) use output::Ignores;
use plan::Plan;
pub use review::{Action, Conflict, Planned, Review};
#[cfg(feature = "state")]
pub(crate) use select::discarded;
use transaction::{Failure, Lock};
pub(crate) use transaction::{Receipt, recover as recover_in};
#[cfg(feature = "host-commands")]
pub(crate) use unseen::unseen_by;

use crate::guards::reserved::open_dir;
use crate::{Notice, Side, Snapshot};

/// How many times an apply is tried when the host changes under it or git holds a lock, and the pause between tries.
const ATTEMPTS: u32 = 40;
const PAUSE: Duration = Duration::from_millis(50);

/// Why an apply did not happen. The directory is as it was, unless the error says otherwise.
#[derive(Debug)]
#[non_exhaustive]
pub enum ApplyError {
    /// The host has changed these paths too, in ways that do not merge. [`Snapshot::review`] says how, and
    /// [`ApplyOptions::conflicts`] settles them.
    Conflicts(Vec<String>),
    /// This is a FIFO, or a link that would lead out of the directory.
    Unwritable(String),
    /// Reading or writing failed. The message names the path.
    Io(io::Error),
    /// The apply would remove the history in these git directories, which [`ApplyOptions::allow_history_removal`]
    /// grants.
    RemovesHistory(Vec<String>),
    /// Git holds this lock file, or this path keeps changing. A later attempt may succeed.
    Busy(String),
}

impl fmt::Display for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflicts(paths) => {
                write!(f, "nothing was written, since the host has changed these too: {}", paths.join(", "))
            }
            Self::Unwritable(path) => {
                write!(f, "nothing was written, since {path} is a FIFO or a link that leads outside")
            }
            Self::Io(error) => error.fmt(f),
            Self::RemovesHistory(dirs) => {
                write!(f, "nothing was written, since that would remove the history in {}", dirs.join(", "))
            }
            Self::Busy(path) if path.ends_with(".lock") => write!(
                f,
                "nothing was written, since {path} exists; wait for git to finish, or remove it if no git is running"
            ),
            Self::Busy(path) => write!(f, "nothing was written, since {path} keeps changing on the host"),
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

/// What to apply or review, and how. By default that is everything but build output, and a conflict stops it.
#[derive(Clone, Default)]
#[must_use]
pub struct ApplyOptions {
    paths: Vec<Vec<u8>>,
    side: Option<Side>,
    allows_history_removal: bool,
    has_build_output: bool,
    before_step: Option<Arc<dyn Fn() -> io::Result<()> + Send + Sync>>,
}

impl ApplyOptions {
    /// Restricts the apply to this path, relative to the directory. Call it again to add more paths.
    ///
    /// Both ends of a move go together, and so does everything in one git directory.
    pub fn path(mut self, path: impl AsRef<[u8]>) -> Self {
        self.paths.push(path::normalize(b"/", path.as_ref())[1..].to_vec());
        self
    }

    /// Resolves conflicts in favour of one side: those at the paths given to [`ApplyOptions::path`], or all of them if
    /// none was given.
    ///
    /// In a text file that decides only the lines that conflict, and the rest still merges.
    pub fn conflicts(self, side: Side) -> Self {
        Self { side: Some(side), ..self }
    }

    /// Allows the apply to remove a git directory, or the objects or all the references in one.
    pub fn allow_history_removal(self, allowed: bool) -> Self {
        Self { allows_history_removal: allowed, ..self }
    }

    /// Treats [build output](BuildOutput) as any other change. So does [`ApplyOptions::path`], for a path that is
    /// itself ignored.
    pub fn build_output(self, included: bool) -> Self {
        Self { has_build_output: included, ..self }
    }

    /// Calls `check` before each change to the host. An error stops the apply and undoes it, unless the apply is
    /// already committed and can only finish.
    pub fn before_step(self, check: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { before_step: Some(Arc::new(check)), ..self }
    }

    /// The side that wins a conflict at a path.
    fn side_at(&self, at: &[u8]) -> Option<Side> {
        self.side.filter(|_| self.paths.is_empty() || self.paths.iter().any(|given| is_within(at, given)))
    }
}

impl fmt::Debug for ApplyOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.paths.iter().map(|at| shown(at)).collect();
        f.debug_struct("ApplyOptions")
            .field("paths", &paths)
            .field("side", &self.side)
            .finish_non_exhaustive()
    }
}

/// Whether `at` is `dir` or lies beneath it.
fn is_within(at: &[u8], dir: &[u8]) -> bool {
    dir.is_empty() || path::strip(at, dir).is_some()
}

/// The directory that holds `at`, which is empty for the top.
fn parent(at: &[u8]) -> &[u8] {
    path::ancestors(at).next_back().unwrap_or_default()
}

/// A path for a message, quoted if a shell would need that. No control character stays in it.
fn shown(at: &[u8]) -> String {
    if at.is_empty() { ".".into() } else { hermitsh_engines::quote::if_needed(at) }
}

/// The first `most` of some names, and how many more there are. `None` if there are no names.
fn some_of(mut names: impl ExactSizeIterator<Item = String>, most: usize) -> Option<String> {
    let first: Vec<_> = names.by_ref().take(most).collect();
    let more = if names.len() > 0 { format!(" and {} more", names.len()) } else { String::new() };
    (!first.is_empty()).then(|| first.join(", ") + &more)
}

/// Makes an error name its path.
fn about(at: &[u8]) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", shown(at)))
}

/// Called just before an apply writes, with the sandbox paths whose edits it will settle. Returns the receipt to write.
type Announce<'a> = &'a (dyn Fn(&[Vec<u8>]) -> io::Result<Receipt> + Sync);

/// Finishes or undoes an apply that was interrupted in a directory of the host, or in one above it.
///
/// The notices say what was found. Mounting a directory does the same silently, for that directory alone. If an apply
/// is running there, this blocks until it ends.
#[allow(clippy::disallowed_methods, reason = "it looks for an apply's directory on the host")]
pub fn recover(dir: impl AsRef<Path>) -> io::Result<Vec<Notice>> {
    let dir = dir.as_ref().canonicalize()?;
    // A directory above may belong to someone else, so errors there are ignored.
    let above = dir.ancestors().skip(1).filter(|top| top.join(hermitsh_vfs::APPLY_DIR).exists());
    let mut notices: Vec<_> = above.flat_map(|top| recover_in(&open_dir(top)?)).flatten().collect();
    notices.extend(recover_in(&open_dir(&dir)?)?);
    Ok(notices)
}

impl Snapshot {
    /// Writes what has changed beneath `dir` to `host_dir`, all of it or none, merged with what the host has changed.
    ///
    /// Where `host_dir` is what the sandbox has mounted there, the sandbox goes on from the result. Git's hooks and
    /// configuration are left out [unless granted](crate::Builder::allow_git_settings), as are
    /// [build output](BuildOutput) and the changes in other copy-on-write mounts, and the result has a notice of
    /// each.
    pub async fn apply(
        &self,
        dir: impl AsRef<[u8]>,
        host_dir: impl AsRef<Path>,
    ) -> Result<Vec<Notice>, ApplyError> {
        self.apply_with(dir, host_dir, &ApplyOptions::default()).await
    }

    /// Applies the changes beneath `dir` to `host_dir` as [`Snapshot::apply`] does, with options.
    pub async fn apply_with(
        &self,
        dir: impl AsRef<[u8]>,
        host_dir: impl AsRef<Path>,
        options: &ApplyOptions,
    ) -> Result<Vec<Notice>, ApplyError> {
        self.hand_back(&self.locate(dir), host_dir.as_ref(), options, None).await
    }

    /// Reports what [`Snapshot::apply_with`] would do now, without applying anything.
    pub async fn review(
        &self,
        dir: impl AsRef<[u8]>,
        host_dir: impl AsRef<Path>,
        options: &ApplyOptions,
    ) -> io::Result<Review> {
        let dir = self.locate(dir);
        let (root, _lock, mut notices) = self.enter(host_dir.as_ref()).await?;
        let mut attempts = 1..ATTEMPTS;
        let mut plan = loop {
            match Plan::make(self, &dir, Host::new(root.clone()), options).await {
                Err(Failure::Raced(_)) if attempts.next().is_some() => {
                    self.sandbox.system.host.sleep(PAUSE).await
                }
                other => break other?,
            }
        };
        notices.append(&mut plan.notices);
        Ok(Review::new(self.clone(), dir, plan, notices))
    }

    /// Opens a directory of the host, waits for its lock and deals with an apply that was interrupted there.
    async fn enter(&self, host_dir: &Path) -> io::Result<(Arc<HostDir>, Lock, Vec<Notice>)> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", host_dir.display()));
        let root = Arc::new(open_dir(host_dir).map_err(named)?);
        let lock = loop {
            match Lock::take(&root, false).map_err(named)? {
                Some(lock) => break lock,
                None => self.sandbox.system.host.sleep(PAUSE / 5).await,
            }
        };
        let notices = transaction::recover_locked(&root)?;
        Ok((root, lock, notices))
    }

    /// Plans and carries out an apply, retrying while the host changes under it. If `host_dir` is what is mounted at
    /// `dir`, the applied edits are then dropped from the sandbox.
    pub(crate) async fn hand_back(
        &self,
        dir: &[u8],
        host_dir: &Path,
        options: &ApplyOptions,
        announce: Option<Announce<'_>>,
    ) -> Result<Vec<Notice>, ApplyError> {
        let (root, _lock, mut notices) = self.enter(host_dir).await?;
        let fs = &self.sandbox.system.fs;
        let mounted = self
            .tree
            .overlay_at(dir)
            .and_then(|(at, backend)| Some(backend.host_path()?.join(os_path(path::strip(dir, at)?))));
        let is_mounted = mounted.as_deref() == root.host_path();
        let mut attempts = 1..ATTEMPTS;
        let settled = loop {
            let attempt = async {
                let plan = Plan::make(self, dir, Host::new(root.clone()), options).await?;
                plan.check().map_err(Failure::Refused)?;
                let settled: Vec<_> = plan.settled.iter().map(|at| path::join(dir, at)).collect();
                let is_settled = |at: &[u8]| settled.binary_search_by(|other| other[..].cmp(at)).is_ok();
                // A file that was moved out of the directory may still be read from its old place.
                let captured =
                    fs.capture_references(|at, from, _| is_mounted && !is_settled(at) && is_settled(from));
                captured
                    .map_err(|error| io::Error::new(error.kind(), format!("nothing was written: {error}")))?;
                let receipt =
                    announce.filter(|_| plan.has_work()).map(|announce| announce(&settled)).transpose()?;
                let more = transaction::carry_out(&plan, options, receipt)?;
                Ok((
                    settled,
                    [plan.notices, Vec::from_iter(output::left_out(&plan.build_output)), more].concat(),
                ))
            };
            match attempt.await {
                Ok((settled, more)) => {
                    notices.extend(more);
                    break settled;
                }
                Err(Failure::Raced(_)) if attempts.next().is_some() => {
                    self.sandbox.system.host.sleep(PAUSE).await
                }
                Err(failure) => return Err(failure.into()),
            }
        };
        if is_mounted {
            fs.settle(&self.tree, &settled)?;
        }
        Ok(notices)
    }
}
