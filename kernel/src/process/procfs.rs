//! What stands in for `/proc`.
//!
//! There is no such directory, so that a script which tests for it takes its portable branch. One file in it is so
//! often read without a test that it is served all the same. Opening any other leaves a notice, and so does
//! asking whether `/proc/PID` exists for a process that is running.

use bstr::ByteSlice;

use super::Process;
use crate::{Descriptor, Errno, Kind, Metadata, Notice, NoticeKind, OpenOptions, lock, path};

/// The one file of `/proc` that is served. Each open of it gives a new random UUID.
const UUID: &[u8] = b"/proc/sys/kernel/random/uuid";

impl Process {
    /// Opens a path that the filesystem does not have, if it is one that is served here.
    pub(super) fn open_absent(&self, path: &[u8], options: OpenOptions) -> Result<Descriptor, Errno> {
        match path {
            UUID if options.write => Err(Errno::EACCES),
            UUID => {
                let mut bytes = [0; 16];
                self.random(&mut bytes);
                let line = format!("{}\n", uuid::Builder::from_random_bytes(bytes).into_uuid());
                Descriptor::from_bytes(line.into_bytes(), self.meter()).map_err(|_| Errno::ENOMEM)
            }
            _ if path.starts_with(b"/proc/") => {
                self.notice_no_proc(path, "use ps, nproc, uname, env or /dev/fd");
                Err(Errno::ENOENT)
            }
            _ => Err(Errno::ENOENT),
        }
    }

    fn notice_no_proc(&self, path: &[u8], hint: &str) {
        let message = format!("{}: there is no /proc in the sandbox", path.as_bstr());
        self.notice(Notice::new(NoticeKind::Unsupported, message).with_hint(hint));
    }

    /// Describes a path that the filesystem does not have, if it is one that is served here.
    pub(super) fn describe_absent(&self, path: &[u8]) -> Result<Metadata, Errno> {
        let pid = path::trim_slashes(path)
            .strip_prefix(b"/proc/")
            .and_then(|name| name.to_str().ok()?.parse().ok());
        if pid.is_some_and(|pid| lock(&self.call().processes).contains_key(&pid)) {
            self.notice_no_proc(path, "kill -0 PID tests whether a process is running");
        }
        if path != UUID {
            return Err(Errno::ENOENT);
        }
        let mut metadata = Metadata::anonymous(Kind::File, 4, self.now());
        (metadata.mode, metadata.owner) = (0o444, 0);
        Ok(metadata)
    }
}
