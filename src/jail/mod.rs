//! The jail: the host's own programs, run on the sandbox's files.
//!
//! A jailed [`command`] joins its call's [`session`], which keeps a [`replica`] of the sandbox's files on the host and
//! takes in what programs change there. A [`Runner`] shows that replica to the program. Ours is [`bubblewrap`], which
//! mounts the host's directories as overlays, without the files that a [`survey`] finds, beside the host's
//! [`toolchains`].
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod bubblewrap;
mod cache;
mod command;
mod hints;
mod input;
mod pages;
mod replica;
mod runner;
mod session;
mod survey;
mod toolchains;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bubblewrap::Bubblewrap;
use command::Jailed;
use hermitsh_kernel::{Command, HostDirectory, NativePrograms};
use hermitsh_vfs::os_path;
use replica::Fixtures;
pub use runner::{Job, Overlay, Runner, Running, Usage, Workspace};
use session::Sessions;
use toolchains::is_program;

use crate::Error;

/// Real programs that run confined, on the sandbox's files. What they write becomes the sandbox's changes.
///
/// By default they are the host's own, and run in bubblewrap, which needs Linux. Where that cannot be had, each such
/// command fails with a notice that gives the cause. It is never run unconfined.
///
/// ```no_run
/// use hermitsh::{Jail, Sandbox};
///
/// let sandbox = Sandbox::builder().root(".").jail(Jail::new().program("npm")).build()?;
/// let output = sandbox.exec("sed -i 's/a - b/a + b/' src/add.js && npm test").blocking();
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Jail {
    runner: Option<Arc<dyn Runner>>,
    programs: BTreeMap<String, PathBuf>,
    grants_all: bool,
}

impl Jail {
    /// A jail for the host's programs, of which none is granted yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A jail whose programs are found and run by `runner`, such as in a container or on another machine.
    pub fn with_runner(runner: impl Runner) -> Self {
        Self { runner: Some(Arc::new(runner)), ..Self::default() }
    }

    /// Grants the program `name` from the host's `PATH`, in place of any command of that name.
    pub fn program(self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.program_at(name.clone(), name)
    }

    /// Grants the program at `path` as the command `name`.
    pub fn program_at(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.programs.insert(name.into(), path.into());
        self
    }

    /// Grants each program on the host's `PATH` whose name no command has, and the sandbox's own native executables.
    ///
    /// With another runner, it grants only the latter.
    pub fn all_programs(self, granted: bool) -> Self {
        Self { grants_all: granted, ..self }
    }

    /// Finds the programs, for a sandbox with these directories. `is_taken` says whether it has a command of some name.
    pub(crate) fn grant(
        self,
        directories: &[HostDirectory],
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<Granted, Error> {
        let Self { runner, mut programs, grants_all } = self;
        let named = programs.keys().cloned().collect();
        let grant = match runner {
            Some(runner) => {
                let mount_points = ["/bin", "/dev", "/proc", "/usr"].map(|at| (at.into(), true)).into();
                let fixtures = Arc::new(Fixtures { mount_points, ..Fixtures::default() });
                Grant { sessions: Sessions::new(runner, fixtures), host: None, named, grants_all }
            }
            None => {
                for path in programs.values_mut() {
                    *path = find_on_host(path).ok_or_else(|| Error::Program(path.clone()))?;
                }
                let projects = directories.iter().map(|dir| os_path(&dir.path).into()).collect();
                let host = Arc::new(Bubblewrap::new(programs.values().cloned().collect(), projects));
                for path in host.programs().filter(|_| grants_all) {
                    let name = path.file_name().and_then(OsStr::to_str).filter(|name| !is_taken(name));
                    if let Some(name) = name.filter(|name| crate::builder::is_command_name(name)) {
                        programs.entry(name.into()).or_insert(path);
                    }
                }
                let sessions = Sessions::new(host.clone(), Arc::new(host.fixtures()));
                Grant { sessions, host: Some(host), named, grants_all }
            }
        };
        let grant = Arc::new(grant);
        let names = programs.keys().cloned().collect();
        let command = |(name, program)| Arc::new(Jailed { name, program, grant: grant.clone() }) as _;
        Ok(Granted {
            commands: programs.into_iter().map(command).collect(),
            native: Arc::new(Native { grant, names }),
        })
    }
}

impl fmt::Debug for Jail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { programs, grants_all, .. } = self;
        f.debug_struct("Jail")
            .field("programs", programs)
            .field("grants_all", grants_all)
            .finish_non_exhaustive()
    }
}

/// The host's executable at a path, or on its `PATH` if that is a bare name. Its own links are not followed, since a
/// program may depend on the name that it is run by.
pub(crate) fn find_on_host(program: &Path) -> Option<PathBuf> {
    let found = match program.as_os_str().as_bytes().contains(&b'/') {
        true => std::path::absolute(program).ok().filter(|path| is_program(path))?,
        false => std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|dir| dir.join(program))
            .find(|path| is_program(path))?,
    };
    Some(found.parent()?.canonicalize().ok()?.join(found.file_name()?))
}

/// What the jailed commands of one sandbox share.
struct Grant {
    sessions: Sessions,
    host: Option<Arc<Bubblewrap>>,
    /// The programs that are granted by name.
    named: BTreeSet<String>,
    grants_all: bool,
}

/// What a jail adds to a sandbox.
pub(crate) struct Granted {
    pub commands: Vec<Arc<dyn Command>>,
    pub native: Arc<dyn NativePrograms>,
}

struct Native {
    grant: Arc<Grant>,
    names: BTreeSet<String>,
}

impl NativePrograms for Native {
    fn command(&self, path: &[u8], leads_to: &[Vec<u8>]) -> Option<Arc<dyn Command>> {
        let mut names = leads_to.iter().map(Vec::as_slice).chain([hermitsh_kernel::path::basename(path)]);
        let is_named = |name| str::from_utf8(name).is_ok_and(|name| self.grant.named.contains(name));
        let is_granted = self.grant.grants_all || names.any(is_named);
        // The slash keeps the runner from searching for it, and a policy from taking it for another command.
        let path = if path.contains(&b'/') { path.to_vec() } else { [b"./", path].concat() };
        let (name, program) = (String::from_utf8_lossy(&path).into(), os_path(&path).into());
        is_granted.then(|| Arc::new(Jailed { name, program, grant: self.grant.clone() }) as _)
    }

    fn has(&self, path: &[u8]) -> bool {
        self.grant.host.as_ref().is_some_and(|host| host.shows(os_path(path)))
    }

    fn is_jailed(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn summary(&self) -> String {
        let named = Vec::from_iter(self.grant.named.iter().map(String::as_str)).join(", ");
        let which = match (self.grant.grants_all, &self.grant.host) {
            (true, Some(_)) => {
                "The host's other programs (compilers, test runners, interpreters) and the project's own"
            }
            (true, None) => &format!("The project's own executables and these programs ({named:.200})"),
            (false, _) => &format!("These real programs ({named:.200})"),
        };
        format!(
            "{which} run in a jail on these same files, without the network; what they write is a change like any other."
        )
    }
}
