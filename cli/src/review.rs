//! What happens to the files around a run: `--state`, `--diff` and `--apply`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hermitsh::{ApplyError, Sandbox, Snapshot, block_on};

use crate::Failure;
use crate::options::Options;

const PROJECT: &str = "/home/user/project";

/// The file of `--state`, held against other invocations for as long as this lives.
pub struct StateFile {
    path: PathBuf,
    _lock: File,
}

/// `FILE.suffix`.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_added_extension(suffix)
}

impl StateFile {
    /// Waits for its turn, and gives the sandbox the files that were kept.
    pub fn open(path: &Path, sandbox: &Sandbox) -> Result<Self, Failure> {
        let failed = |error: &dyn std::fmt::Display| format!("--state {}: {error}", path.display());
        // Through a link, it is the target that is locked and replaced.
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.into());
        // The state file itself is replaced on each save, so it cannot carry the lock.
        let lock = File::create(beside(path, "lock")).map_err(|error| failed(&error))?;
        lock.lock().map_err(|error| failed(&error))?;
        match fs::read(path) {
            Ok(saved) => {
                sandbox.restore(&block_on(sandbox.snapshot().load(&saved)).map_err(|error| failed(&error))?)
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(failed(&error).into()),
        }
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn save(&self, files: &Snapshot) -> Result<(), Failure> {
        let write = || {
            let saved = block_on(files.save_delta(&files.initial()))?;
            let scratch = beside(&self.path, "new");
            // A save that was killed may have left one.
            let _ = fs::remove_file(&scratch);
            let mut file = File::create_new(&scratch)?;
            if let Ok(old) = fs::metadata(&self.path) {
                file.set_permissions(old.permissions())?;
            }
            file.write_all(&saved)?;
            file.sync_all()?;
            fs::rename(scratch, &self.path)
        };
        write().map_err(|error: io::Error| Failure::io(format!("--state {}: {error}", self.path.display())))
    }
}

/// The changes under the root as a patch, if that was asked for.
pub fn diff(files: &Snapshot, options: &Options) -> Result<Option<String>, Failure> {
    let patch = options.diff.then(|| block_on(files.patch(&files.initial(), PROJECT))).transpose();
    let patch = patch.map_err(|error| Failure::io(format!("--diff: {error}")))?;
    Ok(patch.map(|patch| String::from_utf8_lossy(&patch).into()))
}

/// Writes the changes under the root to the host, after which they are no longer part of the state.
pub fn apply(files: &Snapshot, root: &Path, state: Option<&StateFile>) -> Result<(), Failure> {
    let notices = block_on(files.apply(PROJECT, root)).map_err(|error| match error {
        ApplyError::Conflicts(_) => {
            Failure { kind: "conflict", status: 75, message: format!("--apply: {error}") }
        }
        _ => Failure::io(format!("--apply: {error}")),
    })?;
    crate::report_notices(&notices);
    state.map_or(Ok(()), |state| state.save(&block_on(files.reverted(PROJECT))?))
}
