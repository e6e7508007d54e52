//! The lock that makes applies to one directory take turns. It is on the directory itself, and leaves no file.

use std::fs::{File, TryLockError};
use std::io;

use hermitsh_vfs::{Backend, HostDir};

use super::steps::open_dir;

/// The lock on a directory, held until this is dropped or the process ends.
pub struct Lock {
    _dirs: Vec<File>,
}

impl Lock {
    /// Takes the lock. If someone else has it, this blocks with `waits`, and otherwise returns `None`.
    ///
    /// The directories above are locked as shared, so that applies to a directory and to one within it take turns.
    pub fn take(root: &HostDir, waits: bool) -> io::Result<Option<Self>> {
        let mut above: Vec<_> =
            root.host_path().into_iter().flat_map(|dir| dir.ancestors().skip(1)).collect();
        above.reverse();
        let mut dirs = Vec::new();
        for dir in above.into_iter().filter_map(|dir| File::open(dir).ok()) {
            match dir.try_lock_shared() {
                Err(TryLockError::WouldBlock) if waits => dir.lock_shared()?,
                Err(TryLockError::WouldBlock) => return Ok(None),
                // A filesystem above that has no locks has no applies either.
                Ok(()) | Err(TryLockError::Error(_)) => {}
            }
            dirs.push(dir);
        }
        let dir = open_dir(root, b"")?;
        match dir.try_lock() {
            Err(TryLockError::WouldBlock) if waits => dir.lock()?,
            Err(TryLockError::WouldBlock) => return Ok(None),
            other => other?,
        }
        dirs.push(dir);
        Ok(Some(Self { _dirs: dirs }))
    }
}
