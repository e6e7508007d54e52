//! Files that one program alone sees, such as an interpreter's standard library.
//!
//! They are no part of the sandbox, so its listings and snapshots are the same whatever is installed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use hermitsh_kernel::{Errno, Process, Reach, Timestamp, View, path};
use hermitsh_vfs::{Access, Caller, Entry, Fs, Guards, HostDir, Journal, Snapshot};

use crate::zones::{self, ZONES};

/// A directory of the host that a program may read.
#[derive(Clone)]
pub struct Library {
    /// The directory.
    pub dir: PathBuf,
    /// Where the program sees it.
    pub at: &'static str,
    /// A path beneath `at` that still leads to the sandbox's own files.
    pub except: &'static str,
    /// A second directory, which need not exist, and where the program sees it.
    pub packages: Option<(PathBuf, &'static str)>,
}

/// What a program alone sees: a handle on its process whose filesystem holds only its library and the time zones.
pub struct OpenLibrary {
    library: Option<Library>,
    p: Process,
}

impl OpenLibrary {
    pub fn new(p: &Process, library: Option<&Library>) -> Result<Self, Errno> {
        let mut files = Snapshot::empty(Timestamp::default());
        files.plant(ZONES.as_bytes(), zones::directory(""), Timestamp::default())?;
        let mut show = |dir: PathBuf, at: &str| {
            let mount = Entry::mount(Arc::new(HostDir::open(&dir, |_| true)?), Access::ReadOnly);
            files.plant(at.as_bytes(), mount, Timestamp::default())
        };
        let mut library = library.cloned();
        if let Some(Library { dir, at, packages, .. }) = &mut library {
            show(dir.clone(), at)?;
            packages.take_if(|(dir, at)| show(dir.clone(), at).is_err());
        }
        let fs = Fs::scratch(files, p.system().fs.budget().clone());
        let caller = Unchanging(p.system().guards);
        let mut p = p.placeholder();
        *p.fs_mut() = View::new(Arc::new(fs), Arc::new(caller));
        Ok(Self { library, p })
    }

    /// The handle to look an absolute path up with, if the path is the library's.
    pub fn serving(&self, path: &[u8]) -> Option<&Process> {
        let path = path::normalize(b"/", path);
        let is_under = |dir: &str| path::strip(&path, dir.as_bytes()).is_some();
        let is_librarys = |library: &Library| {
            is_under(library.at) && !is_under(library.except)
                || library.packages.as_ref().is_some_and(|(_, at)| is_under(at))
        };
        (is_under(ZONES) || self.library.as_ref().is_some_and(is_librarys)).then_some(&self.p)
    }

    /// The handle that has a directory, if that is the library's own or one above it. The program takes those to exist,
    /// though the sandbox may lack them.
    pub fn leading_to(&self, path: &[u8]) -> Option<&Process> {
        path::strip(self.library.as_ref()?.at.as_bytes(), &path::normalize(b"/", path)).map(|_| &self.p)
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
