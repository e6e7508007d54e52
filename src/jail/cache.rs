//! The private directory of the host in which replicas are kept.
//!
//! It has a *shelf* for each state and for each sandbox without one, and a shelf has a replica for each call that runs
//! jailed programs at the same time as another. Whoever uses a shelf holds a shared lock on it. Nothing here is the
//! only copy of anything, so an unlocked shelf can be removed at any time.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

/// The name ends as those do that no script may change through a mount.
const NAME: &str = "jail.hermit-code";
/// The link in a state's shelf that leads to the state.
const STATE: &str = "state";
const PREFIX: &str = "shelf-";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// A shelf that is younger may be one whose maker has not locked it yet.
const JUST_MADE: Duration = Duration::from_secs(10);

pub fn make_private(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Finds or makes the directory. It cannot lie in one of `mounted`, since an overlay's layers may not overlap.
pub fn open(mounted: &[PathBuf]) -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let own = named
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .map(|dir| dir.join("hermitsh").join(NAME));
    let shared =
        [std::env::temp_dir(), "/var/tmp".into()].map(|dir| dir.join(format!("hermitsh-{user}-{NAME}")));
    let usable = |dir: PathBuf| {
        let above = dir.ancestors().find_map(|above| above.canonicalize().ok())?;
        if mounted.iter().any(|mount| above.starts_with(mount)) {
            return None;
        }
        let found = make_private(&dir).and_then(|()| fs::symlink_metadata(&dir)).ok()?;
        (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
            .then(|| dir.canonicalize().ok())?
    };
    own.into_iter().chain(shared).find_map(usable).ok_or_else(|| {
        io::Error::other(
            "it has nowhere to keep files; set XDG_CACHE_HOME to a directory outside the mounted ones",
        )
    })
}

/// Removes a file or a whole directory, whatever modes a program left in it. No program may be running there.
pub fn remove_all(top: &Path) -> io::Result<()> {
    match fs::symlink_metadata(top) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(found) if !found.is_dir() => return fs::remove_file(top),
        _ if fs::remove_dir_all(top).is_ok() => return Ok(()),
        _ => {}
    }
    let mut pending = vec![top.to_owned()];
    while let Some(dir) = pending.pop() {
        fs::set_permissions(&dir, Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(dir)?.flatten();
        pending.extend(entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
    }
    fs::remove_dir_all(top)
}

/// Removes the shelves that nobody will use again: those of processes that were killed, and of states that are gone or
/// have not run a jailed program for a week.
pub fn sweep(cache: &Path) {
    let sweep_one = |shelf: PathBuf| {
        let age = shelf.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        if age < if shelf.join(STATE).exists() { KEPT_FOR } else { JUST_MADE } {
            return None;
        }
        let lock = File::open(&shelf).ok()?;
        lock.try_lock().ok()?;
        // It gets another name first, so that a removal that is cut short leaves no replica that looks whole.
        let doomed = shelf.with_extension("old");
        fs::rename(&shelf, &doomed).and_then(|()| remove_all(&doomed)).ok()
    };
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()) {
            sweep_one(entry.path());
        }
    }
}

/// A shelf that is in use.
pub struct Shelf {
    pub path: PathBuf,
    is_temporary: bool,
    _lock: File,
}

impl Shelf {
    /// The shelf of the state in this file.
    pub fn of_state(cache: &Path, state: &Path) -> io::Result<Self> {
        let path = cache.join(format!("{PREFIX}{:.24x}", Sha256::digest(state.as_os_str().as_bytes())));
        let shelf = Self::lock(path, false)?;
        // Only the first use makes the link.
        let _ = std::os::unix::fs::symlink(state, shelf.path.join(STATE));
        Ok(shelf)
    }

    /// A new shelf, which is removed when it is dropped.
    pub fn temporary(cache: &Path) -> io::Result<Self> {
        Self::lock(tempfile::Builder::new().prefix(OsStr::new(PREFIX)).tempdir_in(cache)?.keep(), true)
    }

    fn lock(path: PathBuf, is_temporary: bool) -> io::Result<Self> {
        loop {
            make_private(&path)?;
            let lock = File::open(&path)?;
            lock.lock_shared()?;
            // A sweep may have removed it while this waited.
            if path.metadata().is_ok_and(|now| lock.metadata().is_ok_and(|locked| locked.ino() == now.ino()))
            {
                lock.set_modified(SystemTime::now())?;
                return Ok(Self { path, is_temporary, _lock: lock });
            }
        }
    }

    /// A directory in the shelf that nobody else is using, and its lock. The same `kind` tends to get the same one.
    pub fn take(&self, kind: u64) -> io::Result<(PathBuf, File)> {
        let mut number = 0;
        loop {
            let dir = self.path.join(format!("{kind:016x}-{number}"));
            make_private(&dir)?;
            let lock = File::open(&dir)?;
            match lock.try_lock() {
                Ok(()) => return Ok((dir, lock)),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        if self.is_temporary {
            // A later sweep removes what this leaves.
            let _ = remove_all(&self.path);
        }
    }
}
