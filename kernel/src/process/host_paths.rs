//! Paths of the host, as the files in a directory of the host name them: git's links to other directories.

use super::Process;
use crate::path;

/// A directory of the host that is mounted.
#[derive(Clone)]
pub struct HostDirectory {
    /// The mount point.
    pub at: Vec<u8>,
    /// Its canonical path on the host.
    pub path: Vec<u8>,
    /// Looks at the host around that path.
    pub look_around: fn(&[u8]) -> Surroundings,
}

/// What a mounted directory needs to know of the repository that it is part of. No script can read any of it.
#[derive(Default)]
pub struct Surroundings {
    /// The top of the work tree that it lies in or is, as a path of the host.
    pub top: Option<Vec<u8>>,
    /// The ignore files outside it that have a say in it, outermost first.
    pub ignores: Vec<OuterIgnores>,
}

/// An ignore file outside a mount.
pub struct OuterIgnores {
    /// Its name, from the directory that its rules are for.
    pub name: &'static str,
    /// The way from that directory to the mount.
    pub lead: Vec<u8>,
    /// Its contents.
    pub text: Vec<u8>,
}

impl Process {
    /// The directory of the host that a canonical path lies in, or is.
    pub fn host_directory(&self, at: &[u8]) -> Option<&HostDirectory> {
        let around = self.system().host_directories.iter().filter(|dir| path::strip(at, &dir.at).is_some());
        around.max_by_key(|dir| dir.at.len())
    }

    /// Where a canonical path is on the host.
    pub fn path_on_host(&self, at: &[u8]) -> Option<Vec<u8>> {
        let dir = self.host_directory(at)?;
        Some(path::normalize(&dir.path, path::strip(at, &dir.at)?))
    }

    /// Where a path of the host is in the sandbox. Of two mounts of one directory, that of `near` is meant.
    pub fn path_from_host(&self, on_host: &[u8], near: &[u8]) -> Option<Vec<u8>> {
        let all = self.system().host_directories.iter();
        let (dir, inner) = all
            .filter_map(|dir| Some((dir, path::strip(on_host, &dir.path)?)))
            .max_by_key(|(dir, _)| (dir.path.len(), path::strip(near, &dir.at).is_some()))?;
        Some(path::normalize(&dir.at, inner))
    }

    /// What a file in the directory `dir` means by `named`, were it the host's own programs that read it.
    pub fn named_on_host(&self, dir: &[u8], named: &[u8]) -> Option<Vec<u8>> {
        Some(path::normalize(&self.path_on_host(dir)?, named))
    }

    /// The path of the sandbox that a file in the directory `dir` means by `named`.
    pub fn named_from(&self, dir: &[u8], named: &[u8]) -> Vec<u8> {
        let mounted = self.named_on_host(dir, named).and_then(|on_host| self.path_from_host(&on_host, dir));
        mounted.unwrap_or_else(|| path::normalize(dir, named))
    }
}
