//! A sandbox's files, kept in a file of the host from one process to the next.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod store;

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermitsh_kernel::path;
use hermitsh_vfs::Fs;
use store::Database;

use crate::apply::{Receipt, discarded};
use crate::guards::reserved::open_dir;
use crate::image::PROJECT;
use crate::{ApplyError, ApplyOptions, Kind, LoadError, Notice, Review, Sandbox, block_on};

/// Why a [`State`] could not be opened. Its file is left as it was.
#[derive(Debug)]
#[non_exhaustive]
pub enum StateError {
    /// The file is not a hermitsh state.
    NotAState,
    /// The file has this format version, which is later than this release reads.
    Newer(u32),
    /// The file is cut short or altered.
    Damaged,
    /// The state has changes to this directory, and the sandbox has another root.
    OtherRoot(PathBuf),
    /// Reading or writing failed.
    Io(io::Error),
}

impl fmt::Display for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAState => f.write_str("it is not a hermitsh state"),
            Self::Newer(format) => {
                write!(f, "it has format {format}, and this hermitsh reads up to {}", store::FORMAT)
            }
            Self::Damaged => f.write_str("it is damaged"),
            Self::OtherRoot(root) => write!(f, "it holds changes to another directory, {}", root.display()),
            Self::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for StateError {}

impl From<io::Error> for StateError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<LoadError> for StateError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::NotASnapshot => Self::NotAState,
            LoadError::Newer(format) => Self::Newer(format),
            LoadError::Damaged => Self::Damaged,
            other => Self::Io(io::Error::other(other)),
        }
    }
}

/// A file of the host that keeps a sandbox's changes, as `--state` does. Only its owner can read it.
///
/// While it is open the sandbox's files are those of the state, and their contents lie on disk, within
/// [`Limits::disk`](crate::Limits::disk). Dropping it loses what was not saved, and the sandbox is again as it was built.
///
/// ```
/// use hermitsh::{ApplyOptions, Sandbox, State, block_on};
///
/// let (project, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
/// let sandbox = Sandbox::builder().root(&project).build()?;
/// let state = State::open(home.path().join("work.state"), &sandbox)?;
/// sandbox.exec("echo hello > greeting").blocking();
/// block_on(state.save())?;
///
/// assert_eq!(block_on(state.review(&ApplyOptions::default()))?.to_string(), "create greeting\n");
/// block_on(state.apply(&ApplyOptions::default()))?;
/// assert_eq!(std::fs::read(project.path().join("greeting"))?, b"hello\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct State {
    sandbox: Sandbox,
    database: Arc<Database>,
    path: PathBuf,
    /// Held while saving, applying or discarding.
    turn: async_lock::Mutex<()>,
    _lock: File,
}

/// What a file holds, by its first bytes.
#[derive(PartialEq)]
enum Format {
    Database,
    /// Format 1, which was a saved snapshot.
    Snapshot,
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false).mode(0o600);
    options
}

/// Waits for the state's lock. Returns the lock, the file's canonical path and its format.
fn take_turn(path: &Path) -> Result<(File, PathBuf, Format), StateError> {
    let file = private().open(path)?;
    if !file.metadata()?.is_file() {
        return Err(StateError::NotAState);
    }
    // Lock a file beside the link's target. The state file itself cannot carry the lock, as a migration replaces it.
    let path = fs::canonicalize(path)?;
    let lock = private().open(path.with_added_extension("lock"))?;
    lock.lock()?;
    let mut start = Vec::new();
    File::open(&path)?.take(8).read_to_end(&mut start)?;
    match &start[..] {
        b"" | b"SQLite f" => Ok((lock, path, Format::Database)),
        b"HERMITSH" => Ok((lock, path, Format::Snapshot)),
        _ => Err(StateError::NotAState),
    }
}

/// An identity for a directory that survives renaming: its inode number and birth time, since numbers are soon reused.
fn identity(dir: &Path) -> Option<String> {
    let metadata = fs::metadata(dir).ok()?;
    let born = metadata.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(format!("{} {}", metadata.ino(), born.as_nanos()))
}

/// The root that a state was last used with, and its identity.
fn recorded_root(database: &Database) -> io::Result<Option<(PathBuf, Option<String>)>> {
    let path = database.setting("root")?.map(|bytes| OsString::from_vec(bytes).into());
    Ok(path.zip(Some(database.setting("root identity")?)))
}

/// Whether a state has changes that belong to its recorded root.
fn is_bound(database: &Database) -> io::Result<bool> {
    Ok(database.has_records_in(PROJECT.as_bytes())? && database.setting::<bool>("root in doubt")?.is_none())
}

fn root_of(sandbox: &Sandbox) -> Option<PathBuf> {
    let built = sandbox.0.system.fs.initial();
    let (_, backend) = built.overlay_at(PROJECT.as_bytes()).filter(|(at, _)| *at == PROJECT.as_bytes())?;
    backend.host_path().map(Into::into)
}

/// Replaces a file of format 1 by one of format 2 with the same files in it.
fn migrate(path: &Path, sandbox: &Sandbox) -> Result<(), StateError> {
    let (files, new) = (&sandbox.0.system.fs, path.with_added_extension("new"));
    let loaded = block_on(files.initial().load(&fs::read(path)?, usize::MAX))?;
    // An earlier attempt may have left these.
    for leftover in [new.clone(), new.with_extension("new-journal")] {
        let _ = fs::remove_file(leftover);
    }
    private().open(&new)?;
    let database = Arc::new(Database::open(&new, u64::MAX)?);
    let fill = || {
        files.attach(database.clone(), Vec::new())?;
        files.restore(loaded);
        files.capture_all()?;
        block_on(files.save())?;
        // That format had no root. If none of the files that it changed is here, this may be the wrong one.
        let edits = block_on(files.snapshot().edits(PROJECT.as_bytes(), files.budget()))?;
        let mut bases = edits
            .iter()
            .filter_map(|edit| edit.base.as_ref())
            .filter(|base| base.kind == Kind::File)
            .peekable();
        let is_in_doubt = bases.peek().is_some() && bases.all(|base| base.version.inode == 0);
        database.set("root in doubt", is_in_doubt.then_some(true))?;
        database.commit()
    };
    let filled = fill();
    files.detach();
    database.close();
    filled.and_then(|()| fs::rename(&new, path)).inspect_err(|_| drop(fs::remove_file(&new)))?;
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

impl State {
    /// Opens the state at `path`, or makes one, and gives `sandbox` its files in place of any changes that it had.
    ///
    /// This blocks until no other process has it open. A file that an earlier release wrote is converted. An apply
    /// that was interrupted is finished or undone.
    pub fn open(path: impl AsRef<Path>, sandbox: &Sandbox) -> Result<Self, StateError> {
        let (lock, path, format) = take_turn(path.as_ref())?;
        if format == Format::Snapshot {
            migrate(&path, sandbox)?;
        }
        let database = Arc::new(Database::open(&path, sandbox.0.limits.disk)?);
        if fs::metadata(&path)?.mode() & 0o077 != 0 {
            fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        }
        if let Some(root) = root_of(sandbox) {
            Self::bind(&database, &root)?;
        }
        let state = Self { sandbox: sandbox.clone(), database, path, turn: Default::default(), _lock: lock };
        state.files().attach(state.database.clone(), state.other_mounts()?)?;
        block_on(state.conclude())?;
        Ok(state)
    }

    /// Makes `root` the state's root, unless it has changes to another directory that is still there.
    fn bind(database: &Database, root: &Path) -> Result<(), StateError> {
        match recorded_root(database)? {
            Some((old, was)) if old == root && was == identity(root) => return Ok(()),
            Some((old, _)) if old != root && old.is_dir() && fs::canonicalize(&old)? != root => {
                if is_bound(database)? {
                    return Err(StateError::OtherRoot(old));
                }
                database.forget_reads()?;
            }
            _ => {}
        }
        database.set("root", Some(root.as_os_str().as_bytes()))?;
        database.set("root identity", identity(root))?;
        Ok(database.commit()?)
    }

    /// The host directory that the state at `path` has changes to, if it has any. The directory may no longer exist.
    ///
    /// If it has been renamed and `near` lies in it, this gives its new path. This blocks as [`State::open`] does.
    pub fn find_root(path: impl AsRef<Path>, near: impl AsRef<Path>) -> Result<Option<PathBuf>, StateError> {
        if !path.as_ref().exists() {
            return Ok(None);
        }
        let (_lock, path, Format::Database) = take_turn(path.as_ref())? else { return Ok(None) };
        let database = Database::open(&path, 0)?;
        let has_changes = is_bound(&database)?;
        let Some((root, was)) = recorded_root(&database)?.filter(|_| has_changes) else { return Ok(None) };
        let near = fs::canonicalize(near).unwrap_or_default();
        let is_root = |dir: &&Path| !root.is_dir() && was.is_some() && identity(dir) == was;
        let renamed = near.ancestors().find(is_root).map(Path::to_owned);
        Ok(Some(renamed.unwrap_or_else(|| fs::canonicalize(&root).unwrap_or(root))))
    }

    /// The copy-on-write mounts beside the root: the sandbox's, and the earlier ones that still have changes.
    fn other_mounts(&self) -> io::Result<Vec<Vec<u8>>> {
        let stored = self.database.setting::<Vec<u8>>("mounts")?.unwrap_or_default();
        let mut mounts: Vec<_> = self.files().initial().overlays().map(<[u8]>::to_vec).collect();
        for mount in stored.split(|&byte| byte == 0) {
            mounts.extend(self.database.has_records_in(mount)?.then(|| mount.to_vec()));
        }
        mounts.retain(|mount| mount != PROJECT.as_bytes());
        mounts.sort();
        mounts.dedup();
        if mounts.join(&0) != stored {
            self.database.set("mounts", Some(mounts.join(&0)))?;
        }
        Ok(mounts)
    }

    fn files(&self) -> &Fs {
        &self.sandbox.0.system.fs
    }

    fn root(&self) -> io::Result<PathBuf> {
        root_of(&self.sandbox).ok_or_else(|| io::Error::other("the sandbox has no root"))
    }

    async fn write(&self) -> io::Result<()> {
        let saved = self.files().save().await.and_then(|()| self.database.commit());
        saved.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", self.path.display())))
    }

    /// Writes what has changed since the last save, all of it or none. The cost is proportional to the changes.
    pub async fn save(&self) -> io::Result<()> {
        let _turn = self.turn.lock().await;
        self.write().await
    }

    /// Reports what [`State::apply`] would do now, without applying anything.
    pub async fn review(&self, options: &ApplyOptions) -> io::Result<Review> {
        self.files().read_records()?;
        self.sandbox.snapshot().review(PROJECT, self.root()?, options).await
    }

    fn receipt(&self, token: [u8; 16]) -> Receipt {
        Receipt { path: self.path.with_added_extension("applied"), token }
    }

    /// Saves, and writes the changes under the root to the host as [`Snapshot::apply`](crate::Snapshot::apply) does.
    ///
    /// The applied changes then leave the state. Whatever fails, each change is either on the host or still in the
    /// state.
    pub async fn apply(&self, options: &ApplyOptions) -> Result<Vec<Notice>, ApplyError> {
        let _turn = self.turn.lock().await;
        self.files().read_records()?;
        self.write().await?;
        let announce = |paths: &[Vec<u8>]| {
            let mut token = [0; 16];
            getrandom::fill(&mut token).map_err(|error| io::Error::other(error.to_string()))?;
            self.database
                .set("applying", Some(postcard::to_stdvec(&(token, paths)).map_err(io::Error::other)?))?;
            block_on(self.write()).map(|()| self.receipt(token))
        };
        let root = self.root()?;
        let notices =
            self.sandbox.snapshot().hand_back(PROJECT.as_bytes(), &root, options, Some(&announce)).await?;
        self.finish_apply().await.map_err(|error| {
            let message =
                format!("the changes were written, and will leave the state when it is next opened: {error}");
            io::Error::new(error.kind(), message)
        })?;
        Ok(notices)
    }

    /// Saves the state as it is after an apply, and then drops the receipt unless a journal may still ask for it.
    async fn finish_apply(&self) -> io::Result<()> {
        self.database.set("applying", None::<i64>)?;
        self.database.set("root in doubt", None::<i64>)?;
        self.write().await?;
        let root = recorded_root(&self.database)?.and_then(|(root, _)| open_dir(&root).ok());
        if root.is_some_and(|root| crate::apply::recover_in(&root).is_ok()) {
            let _ = fs::remove_file(self.receipt([0; 16]).path);
        }
        Ok(())
    }

    /// Finds out whether an interrupted apply was committed, and if so drops its changes from the state.
    async fn conclude(&self) -> io::Result<()> {
        let Some(applying) = self.database.setting::<Vec<u8>>("applying")? else { return Ok(()) };
        let (token, paths): ([u8; 16], Vec<Vec<u8>>) =
            postcard::from_bytes(&applying).map_err(io::Error::other)?;
        if self.receipt(token).is_written()? {
            self.files().read_records()?;
            self.files().settle(&self.files().snapshot(), &paths)?;
        }
        self.finish_apply().await
    }

    /// Drops the changes at or beneath these paths, and saves. A file that was moved there goes back.
    ///
    /// A relative path is from the root, and an absolute one is the sandbox's. With no path, it drops all the
    /// changes to the root and to other copy-on-write mounts. If a path has no changes, nothing is dropped.
    pub async fn discard(&self, paths: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let _turn = self.turn.lock().await;
        self.files().read_records()?;
        let snapshot = self.sandbox.snapshot();
        let mut paths: Vec<_> =
            paths.iter().map(|at| path::normalize(PROJECT.as_bytes(), at.as_ref())).collect();
        if let Some(at) = paths.iter().find(|at| !snapshot.tree.has_changes_at(at)) {
            let at = String::from_utf8_lossy(
                path::strip(at, PROJECT.as_bytes()).filter(|at| !at.is_empty()).unwrap_or(at),
            );
            return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("{at} has no changes")));
        } else if paths.is_empty() {
            paths.push(PROJECT.into());
            paths.extend(snapshot.tree.changes_by_mount().into_keys().map(<[u8]>::to_vec));
        }
        let paths = discarded(&snapshot, PROJECT.as_bytes(), paths).await?;
        self.files().restore(snapshot.tree.reverted(&paths).await?);
        self.write().await
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.files().detach();
        self.database.close();
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("path", &self.path).finish_non_exhaustive()
    }
}
