//! Files that one program alone sees, such as an interpreter's standard library.
//!
//! They are no part of the sandbox, so its listings and snapshots are the same whatever is installed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use hermitsh_kernel::{Errno, Process, Reach, Timestamp, View, path};
use hermitsh_vfs::{Access, Caller, Entry, Fs, Guards, HostDir, Journal, Snapshot};

/// A directory of the host that a program may read.
#[derive(Clone)]
pub struct Library {
    /// The directory.
    pub dir: PathBuf,
    /// Where the program sees it.
    pub at: &'static str,
    /// A path beneath `at` that still leads to the sandbox's own files.
    pub except: &'static str,
}

/// An opened library: a handle on the program's process whose filesystem holds only the library.
pub struct OpenLibrary {
    library: Library,
    p: Process,
}

impl Library {
    pub(crate) fn open(&self, p: &Process) -> Result<OpenLibrary, Errno> {
        let mut files = Snapshot::empty(Timestamp::default());
        let mount = Entry::mount(Arc::new(HostDir::open(&self.dir, |_| true)?), Access::ReadOnly);
        files.plant(self.at.as_bytes(), mount, Timestamp::default())?;
        let fs = Fs::scratch(files, p.system().fs.budget().clone());
        let caller = Unchanging(p.system().guards);
        let mut p = p.placeholder();
        *p.fs_mut() = View::new(Arc::new(fs), Arc::new(caller));
        Ok(OpenLibrary { library: self.clone(), p })
    }
}

impl OpenLibrary {
    /// The handle to look an absolute path up with, if the path is the library's.
    pub fn serving(&self, path: &[u8]) -> Option<&Process> {
        let path = path::normalize(b"/", path);
        let is_under = |dir: &str| path::strip(&path, dir.as_bytes()).is_some();
        (is_under(self.library.at) && !is_under(self.library.except)).then_some(&self.p)
    }
}

/// The caller of a view that only reads.
struct Unchanging(&'static dyn Guards);

impl Caller for Unchanging {
    fn now(&self) -> Timestamp {
        Timestamp::default()
    }

    fn permit(&self, _: &[u8], _: Reach) -> Result<(), Errno> {
        Err(Errno::EROFS)
    }

    fn guards(&self) -> &dyn Guards {
        self.0
    }

    fn permit_setting(&self, _: &[u8]) -> Result<(), Errno> {
        Err(Errno::EROFS)
    }

    fn journal(&self) -> Option<&Journal> {
        None
    }

    fn proceed(&self) -> Result<(), Errno> {
        Ok(())
    }

    fn out_of_memory(&self) {}

    fn load_failed(&self, _: &[u8], _: &io::Error) {}
}
