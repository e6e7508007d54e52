//! Why a sandbox could not be built.

use std::{fmt, io};

/// Why [`Builder::build`](crate::Builder::build) failed. A script's failures are in its [`Output`](crate::Output).
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A directory of the host could not be opened.
    HostDirectory {
        /// The directory.
        path: std::path::PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// A file or mount could not be put at its path, such as beneath a file or inside a read-write mount.
    Path {
        /// The path in the sandbox.
        path: String,
        /// Why not.
        source: io::Error,
    },
    /// The file of a WASI module is not there.
    Module {
        /// The file.
        path: std::path::PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// The host has no such program for the jail.
    Program(std::path::PathBuf),
    /// This is not a valid name for a command or variable.
    Name(String),
    /// The [`Network`](crate::Network) has a malformed grant or header, or no transport; or an MCP server has a
    /// malformed URL or header.
    Network(String),
    /// This target has no clock of its own, and [`Builder::host`](crate::Builder::host) gave none.
    NoHost,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostDirectory { path, source } => write!(f, "cannot mount {}: {source}", path.display()),
            Self::Path { path, source } => write!(f, "cannot put anything at {path}: {source}"),
            Self::Module { path, source } => write!(f, "cannot read {}: {source}", path.display()),
            Self::Program(path) => write!(f, "there is no program {} to run in the jail", path.display()),
            Self::Name(name) => write!(f, "{name:?} is not a valid name"),
            Self::Network(reason) => f.write_str(reason),
            Self::NoHost => f.write_str("this target needs a Host"),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::HostDirectory { source, .. } | Self::Path { source, .. } | Self::Module { source, .. } => {
                Some(source)
            }
            _ => None,
        }
    }
}
