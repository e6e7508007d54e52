//! Starting bubblewrap: its options, its descriptors and what it reports.

use std::ffi::{CString, OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use rustix::process::{Pid, WaitOptions, waitpid};

/// Options for bubblewrap, which it reads from a file so that nothing has to fit on a command line.
#[derive(Default)]
pub struct Options(Vec<u8>);

impl Options {
    pub fn add(&mut self, option: &str, values: &[&dyn AsRef<OsStr>]) -> &mut Self {
        for word in [OsStr::new(option)].into_iter().chain(values.iter().map(|value| value.as_ref())) {
            // A NUL would start another option. No program could be given one anyway.
            self.0.extend(word.as_bytes().iter().take_while(|&&byte| byte != 0).chain(b"\0"));
        }
        self
    }

    pub fn flags(&mut self, words: &str) -> &mut Self {
        words.split(' ').fold(self, |options, word| options.add(word, &[]))
    }

    pub fn into_file(self) -> io::Result<OwnedFd> {
        in_memory(&self.0)
    }
}

/// A file that holds these bytes, open at its start.
pub fn in_memory(bytes: &[u8]) -> io::Result<OwnedFd> {
    let mut file = File::from(rustix::fs::memfd_create("hermitsh", rustix::fs::MemfdFlags::CLOEXEC)?);
    file.write_all(bytes).and_then(|()| file.rewind()).map(|()| file.into())
}

/// Starts the program at the path `words[0]` in a group of its own. It has no variables, no signal blocked or ignored,
/// and only these descriptors, whatever this process inherited.
///
/// `Command` could pass the descriptors only after a fork, whose cost grows with the embedder's memory.
pub fn spawn(words: Vec<OsString>, mut descriptors: Vec<(u32, OwnedFd)>) -> io::Result<Pid> {
    let numbers: Vec<_> = descriptors.iter().map(|(number, _)| number.cast_signed()).collect();
    let mut actions = PosixSpawnFileActions::init()?;
    for (number, open) in &mut descriptors {
        // It must not be overwritten before its own turn.
        while numbers.contains(&open.as_raw_fd()) {
            *open = rustix::io::fcntl_dupfd_cloexec(&open, open.as_raw_fd() + 1)?;
        }
        actions.add_dup2(open.as_raw_fd(), number.cast_signed())?;
    }
    for entry in fs::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|name| name.parse().ok());
        number
            .into_iter()
            .filter(|number| !numbers.contains(number))
            .try_for_each(|it| actions.add_close(it))?;
    }
    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_sigdefault(&SigSet::all())?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETPGROUP
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF
            | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK,
    )?;
    let words = words.into_iter().map(|word| CString::new(word.into_vec())).collect::<Result<Vec<_>, _>>()?;
    let program = words.first().ok_or(io::ErrorKind::InvalidInput)?;
    let pid = posix_spawn(program.as_c_str(), &actions, &attributes, &words, &[] as &[CString])?;
    Pid::from_raw(pid.as_raw()).ok_or_else(io::Error::last_os_error)
}

/// Waits for a process that [`spawn`] started, and returns its status if it exited by itself.
pub fn wait(pid: Pid) -> Option<i32> {
    // This fails if the embedder ignores SIGCHLD, but only once the process has ended.
    rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty())).ok()??.1.exit_status()
}

/// The number that bubblewrap reports for the first process in its new namespaces.
pub fn child_pid(status: &mut impl BufRead) -> Option<u32> {
    let mut line = String::new();
    status.read_line(&mut line).ok()?;
    serde_json::from_str::<serde_json::Value>(&line).ok()?["child-pid"].as_u64()?.try_into().ok()
}
