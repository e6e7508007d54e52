//! Which parts of the host a jailed program needs in order to run.
//!
//! Nothing is shown unless a rule asks for it. [`system`] has the distribution's files, [`managers`] what version and
//! package managers keep under the home directory, and [`programs`] follows `PATH` to [`installations`]. They all go
//! through a [`Plan`], which refuses what must never be shown.
//!
//! The host's environment is trusted, and so are its files outside the projects. What a project holds is not.

mod files;
mod installations;
mod managers;
mod plan;
mod programs;
mod system;
#[cfg(test)]
mod tests;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

pub use files::is_program;
use plan::Plan;

/// What the search starts from.
pub struct Request<'a> {
    /// The host's environment, for its `PATH`, `HOME` and the variables that say where toolchains are.
    pub environment: &'a [(OsString, OsString)],
    /// The programs that are granted by name, as absolute paths.
    pub programs: &'a [PathBuf],
    /// The canonical paths of the host's directories that the sandbox has mounted.
    pub projects: &'a [PathBuf],
}

impl Request<'_> {
    /// The value of one of the host's variables, unless it is empty.
    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.iter().find(|(it, value)| it == name && !value.is_empty()).map(|(_, value)| &**value)
    }

    /// The absolute paths in a variable that is a list like `PATH`.
    fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.variable(name).into_iter().flat_map(std::env::split_paths).filter(|path| path.is_absolute())
    }
}

/// What the jail shows of the host. Everything is at the path that it has there.
#[derive(Debug, Default)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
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

/// Finds the toolchains. It starts no process and walks no tree.
pub fn find(request: &Request) -> Toolchains {
    let mut plan = Plan::new(request);
    system::show(&mut plan);
    let mut variables = managers::show(&mut plan, request);
    let path = programs::show(&mut plan, request);
    installations::show_bases_of_projects(&mut plan);
    variables.extend(managers::selections(&mut plan, request));
    Toolchains { path, variables, ..plan.finish() }
}
