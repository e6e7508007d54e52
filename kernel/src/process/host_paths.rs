//! Translating between sandbox paths and host paths. Files in a mounted directory, such as git's links to other
//! directories, contain paths of the host.

use super::Process;
use crate::path;

/// A directory of the host that is mounted.
#[derive(Clone)]
pub struct HostDirectory {
    /// The mount point.
    pub at: Vec<u8>,
    /// The directory's canonical path on the host.
    pub path: Vec<u8>,
    /// Inspects the host around `path`, to find the repository that the directory is part of.
    pub look_around: fn(&[u8]) -> Surroundings,
}

/// What a mounted directory needs to know of the repository that it is part of. No script can read any of it.
#[derive(Default)]
pub struct Surroundings {
    /// The top of the work tree that it lies in or is, as a path of the host.
    pub top: Option<Vec<u8>>,
    /// The ignore files outside the mount whose rules apply inside it, outermost first.
    pub ignores: Vec<OuterIgnores>,
}

/// An ignore file outside a mount.
pub struct OuterIgnores {
    /// The file's path, relative to the directory that its rules apply to.
    pub name: &'static str,
    /// The mount's path, relative to the directory that the rules apply to.
    pub lead: Vec<u8>,
    /// The file's contents.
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

    /// The sandbox path of a host path. If the directory is mounted twice, the mount that contains `near` is chosen.
    pub fn path_from_host(&self, on_host: &[u8], near: &[u8]) -> Option<Vec<u8>> {
        let all = self.system().host_directories.iter();
        let (dir, inner) = all
            .filter_map(|dir| Some((dir, path::strip(on_host, &dir.path)?)))
            .max_by_key(|(dir, _)| (dir.path.len(), path::strip(near, &dir.at).is_some()))?;
        Some(path::normalize(&dir.at, inner))
    }

    /// Resolves `named`, a path written in a file in the sandbox's directory `dir`, to a host path as the host's
    /// programs would. Returns `None` if `dir` is not in a directory of the host.
    pub fn named_on_host(&self, dir: &[u8], named: &[u8]) -> Option<Vec<u8>> {
        Some(path::normalize(&self.path_on_host(dir)?, named))
    }

    /// Resolves `named`, a path written in a file in the directory `dir`, to a sandbox path. It is read as a host path
    /// if that leads into a mount, and otherwise as a sandbox path.
    pub fn named_from(&self, dir: &[u8], named: &[u8]) -> Vec<u8> {
        let mounted = self.named_on_host(dir, named).and_then(|on_host| self.path_from_host(&on_host, dir));
        mounted.unwrap_or_else(|| path::normalize(dir, named))
    }
}
