//! Which parts of the host a jailed program needs in order to run.

use std::ffi::OsString;
use std::path::PathBuf;

/// What the search starts from.
pub struct Request<'a> {
    /// The host's environment, for its `PATH`, `HOME` and the variables that say where toolchains are.
    pub environment: &'a [(OsString, OsString)],
    /// The programs that are granted by name, as absolute paths.
    pub programs: &'a [PathBuf],
    /// The canonical paths of the host's directories that the sandbox has mounted.
    pub projects: &'a [PathBuf],
}

/// What the jail shows of the host. Everything is at the path that it has there.
#[derive(Debug, Default)]
pub struct Toolchains {
    /// Directories and regular files to show read-only. Each is a canonical path, and none lies in another.
    pub shown: Vec<PathBuf>,
    /// Symbolic links to make, each with its target. None lies in `shown` or beneath another link.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Files and directories inside `shown` that may hold credentials, and are to be covered.
    pub covered: Vec<PathBuf>,
    /// The directories to search for programs, in order.
    pub path: Vec<PathBuf>,
    /// The variables that toolchains need in order to find their files, since `HOME` is the sandbox's.
    pub variables: Vec<(OsString, OsString)>,
}

/// Finds the toolchains.
pub fn find(_request: &Request) -> Toolchains {
    let links = ["bin", "lib", "lib64"].map(|name| (format!("/{name}").into(), format!("usr/{name}").into()));
    Toolchains {
        shown: vec!["/usr".into(), "/etc/alternatives".into()],
        links: links.into(),
        path: vec!["/usr/bin".into()],
        ..Toolchains::default()
    }
}
