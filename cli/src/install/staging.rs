//! Changing the runtimes' directory safely.
//!
//! One install at a time works in a directory of its own there, and moves each result into place when it is complete.
//! A signal removes that directory. After SIGKILL, the next install does.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hermitsh::Wasi;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::progress::say;
use super::{Result, about};

/// The programs that are running. Whoever holds this lock is not interrupted.
static CHILDREN: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

fn uninterrupted() -> MutexGuard<'static, Vec<Pid>> {
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Staging {
    /// The runtimes' directory.
    pub dir: PathBuf,
    /// A directory for work in progress.
    pub scratch: PathBuf,
    /// The directory in `scratch` where new runtimes wait. It is laid out as `dir` is.
    pub new: PathBuf,
    _lock: File,
}

impl Staging {
    /// Waits until no other install is at work in `dir`.
    pub fn begin(dir: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(dir).and_then(|()| File::open(dir)).map_err(about(dir))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            say("waiting for another install to finish");
        }
        lock.lock().map_err(about(dir))?;
        let dir = std::path::absolute(dir)?;
        let scratch = dir.join(Wasi::STAGING);
        remove(&scratch);

        // Under `nohup`, which leaves no terminal here, a hangup must stay ignored.
        let hangup = std::io::stderr().is_terminal().then_some(SIGHUP);
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
        let litter = scratch.clone();
        std::thread::spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            let children = uninterrupted();
            for &child in children.iter() {
                let _ = kill_process(child, Signal::KILL);
            }
            remove(&litter);
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        });
        Ok(Self { new: scratch.join("new"), dir, scratch, _lock: lock })
    }

    /// Makes a directory, under `scratch` unless its path is absolute.
    pub fn make_dir(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let (path, _guard) = (self.scratch.join(path), uninterrupted());
        fs::create_dir_all(&path).map_err(about(&path))?;
        Ok(path)
    }

    /// Puts each of these directories of `new` in the place of the one that is installed.
    pub fn commit(&self, names: &[&str]) -> Result {
        let _guard = uninterrupted();
        for name in names {
            let (new, place, old) = (self.new.join(name), self.dir.join(name), self.scratch.join(name));
            // The exchange needs both to exist, and a filesystem that can do it.
            if renameat_with(CWD, &new, CWD, &place, RenameFlags::EXCHANGE).is_ok() {
                fs::rename(&new, &old).map_err(about(&place))?;
                continue;
            }
            let _ = fs::rename(&place, &old);
            fs::rename(&new, &place)
                .inspect_err(|_| drop(fs::rename(&old, &place)))
                .map_err(about(&place))?;
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _guard = uninterrupted();
        remove(&self.scratch);
    }
}

/// Removes a directory that other threads may still be adding to.
fn remove(dir: &Path) {
    for _ in 0..100 {
        match fs::remove_dir_all(dir) {
            Err(error) if error.kind() == std::io::ErrorKind::DirectoryNotEmpty => {}
            _ => return,
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs a program that must succeed, and that must not outlive an interrupted install.
pub fn run_program(command: &mut Command) -> Result {
    let mut children = uninterrupted();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let child = child.map_err(about(command.get_program().as_ref()))?;
    let pid = Pid::from_child(&child);
    children.push(pid);
    drop(children);
    let output = child.wait_with_output();
    uninterrupted().retain(|&other| other != pid);
    match output? {
        output if output.status.success() => Ok(()),
        output => {
            Err(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim()).into())
        }
    }
}

/// Writes a file whole, or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result {
    let (path, _guard) = (std::path::absolute(path)?, uninterrupted());
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))
        .map_err(about(&path))?;
    draft.write_all(bytes).and_then(|()| draft.as_file().sync_all()).map_err(about(&path))?;
    draft.persist(&path).map_err(|failure| about(&path)(failure.error))?;
    Ok(())
}
