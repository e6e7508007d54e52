//! What the host keeps for a running module: its process, and its own table of descriptors.
//!
//! A program with our C layer has the process's descriptors and working directory as they are.
//!
//! Preview 1 has no working directory. A C library keeps one itself, starting at `/`, and turns each path into a
//! preopened directory and a relative path. A program that exports the address of that variable, `__wasilibc_cwd`,
//! has it set, and is given `/`. Any other is given the working directory as `.`, and each directory of `/` by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use hermitsh_kernel::{Descriptor, Errno, LastingCharge, MAX_FD, Notice, NoticeKind, Process, Stop, path};

use crate::abi::{Answer, PATH_MAX};
use crate::database::Databases;
use crate::library::OpenLibrary;
use crate::memory::Memory;
use crate::usage::Usage;

/// The descriptor that stands for the working directory in a call that takes a path, as `AT_FDCWD` does.
const WORKING_DIRECTORY: u32 = -100_i32 as u32;

pub struct Guest {
    pub p: Process,
    pub args: Vec<Vec<u8>>,
    pub usage: Arc<Usage>,
    /// The address of the C library's pointer to the working directory, and what it is to point to.
    pub cwd: Option<(u32, Vec<u8>)>,
    pub closing_on_exec: BTreeSet<u32>,
    pub databases: Databases,
    /// Whether it may name only the files of its library.
    pub is_sealed: bool,
    handles: Vec<Option<Handle>>,
    shelf: Option<Arc<OpenLibrary>>,
    /// How many of the first descriptors are also the process's.
    shared_fds: usize,
}

#[derive(Clone)]
pub enum Handle {
    Stream(Stream),
    Directory(Directory),
}

#[derive(Clone)]
pub struct Stream {
    pub descriptor: Descriptor,
    /// What the file was opened by, unless it was inherited.
    pub path: Option<Vec<u8>>,
    /// The descriptor's `fdflags`.
    pub flags: u16,
}

#[derive(Clone, Default)]
pub struct Directory {
    pub path: Vec<u8>,
    /// The directory's name, if it is preopened.
    pub preopened: Option<Vec<u8>>,
    /// Whether the working directory has an entry of the same name, which the program may have meant.
    pub is_ambiguous: bool,
    /// The listing being read. It is kept so that removing entries meanwhile skips none.
    pub listing: Option<Arc<Listing>>,
}

pub struct Listing {
    /// Each entry's name, inode and type.
    pub entries: Vec<(Vec<u8>, u64, u8)>,
    pub _charge: Option<LastingCharge>,
}

impl Stream {
    pub fn new(descriptor: Descriptor) -> Self {
        Self { descriptor, path: None, flags: 0 }
    }
}

impl Handle {
    pub fn stream(descriptor: Descriptor) -> Self {
        Self::Stream(Stream::new(descriptor))
    }
}

impl Guest {
    pub fn new(p: Process, args: Vec<Vec<u8>>, shelf: Option<OpenLibrary>, is_posix: bool) -> Self {
        // A program of preview 1 looks for its preopened directories from descriptor 3.
        let shared_fds = if is_posix { MAX_FD + 1 } else { 3 };
        let last = (3..shared_fds).rfind(|&fd| p.fd(fd).is_ok()).unwrap_or(2);
        Self {
            args,
            usage: Arc::default(),
            cwd: None,
            closing_on_exec: BTreeSet::new(),
            databases: Databases::default(),
            is_sealed: false,
            handles: (0..=last).map(|fd| p.fd(fd).ok().cloned().map(Handle::stream)).collect(),
            shelf: shelf.map(Arc::new),
            shared_fds: shared_fds as usize,
            p,
        }
    }

    /// The state of a child that is being made.
    pub fn fork(&self) -> Result<Self, Stop> {
        Ok(Self {
            p: self.p.fork()?,
            args: Vec::new(),
            usage: self.usage.clone(),
            cwd: None,
            closing_on_exec: self.closing_on_exec.clone(),
            databases: Databases::default(),
            handles: self.handles.clone(),
            is_sealed: self.is_sealed,
            shelf: self.shelf.clone(),
            shared_fds: self.shared_fds,
        })
    }

    /// Ends the program, and gives its process with the descriptors that another program would inherit.
    pub fn take_process(&mut self) -> Process {
        self.databases.report(&self.p);
        self.closing_on_exec.iter().for_each(|&fd| drop(self.p.set_fd(fd, None)));
        let placeholder = self.p.placeholder();
        std::mem::replace(&mut self.p, placeholder)
    }

    /// Preopens the directories. `cwd_address` is the value of the module's `__wasilibc_cwd`.
    pub async fn enter(&mut self, cwd_address: Option<u32>) -> Result<(), Errno> {
        let cwd = self.p.fs().cwd()?;
        let preopen = |name: &[u8], path: &[u8], is_ambiguous| {
            let preopened = Some(name.to_vec());
            Some(Handle::Directory(Directory { path: path.to_vec(), preopened, is_ambiguous, listing: None }))
        };
        if let Some(address) = cwd_address {
            self.handles.push(preopen(b"/", b"/", false));
            self.cwd = Some((address, cwd));
            return Ok(());
        }
        self.handles.push(preopen(b".", &cwd, false));
        for entry in self.p.fs().read_dir(b"/").await? {
            let path = path::join(b"/", &entry.name);
            if self.p.stat(&path).await.is_ok_and(|found| found.is_dir()) {
                let is_ambiguous = cwd != b"/" && self.p.lstat(&entry.name).await.is_ok();
                self.handles.push(preopen(&path, &path, is_ambiguous));
            }
        }
        Ok(())
    }

    pub fn handle(&self, fd: u32) -> Answer<&Handle> {
        Ok(self.handles.get(fd as usize).and_then(Option::as_ref).ok_or(Errno::EBADF)?)
    }

    pub fn handle_mut(&mut self, fd: u32) -> Answer<&mut Handle> {
        Ok(self.handles.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::EBADF)?)
    }

    pub fn stream(&self, fd: u32) -> Answer<&Stream> {
        match self.handle(fd)? {
            Handle::Stream(stream) => Ok(stream),
            Handle::Directory(_) => Err(Errno::EISDIR.into()),
        }
    }

    pub fn directory(&self, fd: u32) -> Answer<&Directory> {
        match self.handle(fd)? {
            Handle::Directory(directory) => Ok(directory),
            Handle::Stream(_) => Err(Errno::ENOTDIR.into()),
        }
    }

    /// Gives a handle the lowest free number.
    pub fn insert(&mut self, handle: Handle) -> Answer<usize> {
        self.insert_from(0, handle)
    }

    /// Gives a handle the lowest free number that is at least `least`.
    pub fn insert_from(&mut self, least: u32, handle: Handle) -> Answer<usize> {
        let fd = (least..=MAX_FD).find(|&fd| self.handle(fd).is_err()).ok_or(Errno::EMFILE)? as usize;
        self.set(fd, Some(handle));
        Ok(fd)
    }

    /// Closes an open descriptor, or makes it another handle.
    pub fn replace(&mut self, fd: u32, handle: Option<Handle>) -> Answer {
        self.handle(fd)?;
        self.set(fd as usize, handle);
        Ok(())
    }

    /// Sets a handle. The process's descriptors follow the guest's, for `/dev/fd`, for children, and so that closing
    /// one is seen.
    pub fn set(&mut self, fd: usize, handle: Option<Handle>) {
        match &handle {
            _ if fd >= self.shared_fds => {}
            Some(Handle::Stream(stream)) => drop(self.p.set_fd(fd as u32, Some(stream.descriptor.clone()))),
            _ => drop(self.p.set_fd(fd as u32, None)),
        }
        self.closing_on_exec.remove(&(fd as u32));
        self.databases.unlock(fd as u32);
        self.handles.resize(self.handles.len().max(fd + 1), None);
        self.handles[fd] = handle;
    }

    /// Keeps the paths of open files and directories true after the program has renamed them, or a directory above.
    pub fn follow_rename(&mut self, from: &[u8], to: &[u8]) {
        let [from, to] = [from, to].map(|path| path::normalize(b"/", path));
        for handle in self.handles.iter_mut().flatten() {
            if let Handle::Stream(Stream { path: Some(path), .. }) | Handle::Directory(Directory { path, .. }) =
                handle
                && let Some(rest) = path::strip(&path::normalize(b"/", path), &from)
            {
                *path = path::normalize(&to, rest);
            }
        }
    }

    /// The absolute path that a directory and a name in memory spell.
    pub fn path(&self, memory: &Memory, fd: u32, at: u32, len: u32) -> Answer<Vec<u8>> {
        let given = memory.path(at, len)?;
        let working = Directory::default();
        let directory = if fd == WORKING_DIRECTORY { &working } else { self.directory(fd)? };
        let path = match &given[..] {
            [] => return Err(Errno::ENOENT.into()),
            // This is how a C library names a preopened directory itself.
            b"." if directory.preopened.is_some() => directory.path.clone(),
            path @ [b'/', ..] => path.to_vec(),
            path if fd == WORKING_DIRECTORY => path::join(&self.p.fs().cwd()?, path),
            path => path::join(&directory.path, path),
        };
        if directory.is_ambiguous {
            let [program, top] = [self.p.name(), &directory.path[1..]].map(String::from_utf8_lossy);
            let message = format!("{program}: a path that starts with {top} was taken from /, not from here");
            let hint = "give this program absolute paths";
            self.p.notice(Notice::new(NoticeKind::Inexact, message).with_hint(hint));
        }
        if self.is_sealed && self.shelf.as_ref().and_then(|shelf| shelf.serving(&path)).is_none() {
            return Err(Errno::ENOENT.into());
        }
        if path.len() < PATH_MAX { Ok(path) } else { Err(Errno::ENAMETOOLONG.into()) }
    }

    /// The library's process, if the path is a directory on the way to the library.
    pub fn above_library(&self, path: &[u8]) -> Option<&Process> {
        self.shelf.as_ref()?.leading_to(path)
    }

    /// The process through which to access an absolute path: the library's for its paths, and otherwise the guest's
    /// own.
    pub fn at(&self, path: &[u8]) -> &Process {
        self.shelf.as_ref().and_then(|shelf| shelf.serving(path)).unwrap_or(&self.p)
    }
}
