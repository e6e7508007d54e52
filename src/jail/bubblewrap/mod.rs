//! The runner that confines the host's own programs with bubblewrap.
//!
//! It takes two bubblewraps. The [`holder`] mounts a workspace and makes a network, once for all the programs that
//! share them. Each [`program`] enters the holder's namespaces, where a second bubblewrap makes those mounts its whole
//! filesystem, gives it processes of its own and drops every privilege. When the holder ends, the kernel kills them
//! all.

#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod holder;
#[cfg(target_os = "linux")]
mod launch;
#[cfg(target_os = "linux")]
mod program;
#[cfg(target_os = "linux")]
mod usage;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::replica::Fixtures;
use super::toolchains::{self, Toolchains};
use super::{Job, Runner, Running};

const HOSTS: &str = "127.0.0.1 localhost sandbox\n::1 localhost ip6-localhost ip6-loopback\n";

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Bubblewrap {
    toolchains: Toolchains,
    /// The host's directories that the sandbox has mounted.
    projects: Vec<PathBuf>,
    #[cfg(target_os = "linux")]
    holders: std::sync::Mutex<Vec<std::sync::Weak<holder::Holder>>>,
}

impl Bubblewrap {
    /// A runner that shows the toolchains on the host's `PATH`, and those that `programs` and `projects` need.
    pub fn new(programs: Vec<PathBuf>, projects: Vec<PathBuf>) -> Self {
        let environment: Vec<_> = std::env::vars_os().collect();
        let request =
            toolchains::Request { environment: &environment, programs: &programs, projects: &projects };
        Self {
            toolchains: toolchains::find(&request),
            projects,
            #[cfg(target_os = "linux")]
            holders: Default::default(),
        }
    }

    /// The files in the directories of the `PATH`, in the order that a search would meet them.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let mut seen = std::collections::BTreeSet::new();
        let dirs = self
            .toolchains
            .path
            .iter()
            .filter(move |dir| dir.canonicalize().is_ok_and(|dir| seen.insert(dir)));
        let entries = dirs.flat_map(std::fs::read_dir).flatten().flatten();
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir())).map(|entry| entry.path())
    }

    /// Whether a jailed program would find one of the host's files at this path.
    pub fn shows(&self, path: &Path) -> bool {
        let is_shown = |path: &Path| self.toolchains.shown.iter().any(|shown| path.starts_with(shown));
        let is_linked = self.toolchains.links.iter().any(|(link, _)| path.starts_with(link));
        (is_linked || is_shown(path))
            && path.canonicalize().is_ok_and(|real| is_shown(&real) && real.is_file())
    }

    pub fn fixtures(&self) -> Fixtures {
        let bytes = |path: &PathBuf| path.as_os_str().as_bytes().to_vec();
        let shown = self.toolchains.shown.iter().map(|path| (bytes(path), path.is_dir()));
        Fixtures {
            mount_points: shown.chain([(b"/dev".into(), true), (b"/proc".into(), true)]).collect(),
            links: self.toolchains.links.iter().map(|(at, target)| (bytes(at), bytes(target))).collect(),
            files: vec![("/etc/hosts", HOSTS)],
        }
    }
}

impl Runner for Bubblewrap {
    #[cfg(target_os = "linux")]
    fn start(&self, job: Job) -> io::Result<Box<dyn Running>> {
        let mut holders = hermitsh_kernel::lock(&self.holders);
        holders.retain(|holder| holder.strong_count() > 0);
        let known = holders.iter().filter_map(std::sync::Weak::upgrade).find(|it| it.holds(&job.workspace));
        drop(holders);
        let holder = match known {
            Some(holder) => holder,
            None => {
                let holder = std::sync::Arc::new(holder::Holder::start(self, &job)?);
                hermitsh_kernel::lock(&self.holders).push(std::sync::Arc::downgrade(&holder));
                holder
            }
        };
        Ok(Box::new(program::Program::start(self, holder, job)?))
    }

    #[cfg(not(target_os = "linux"))]
    fn start(&self, _: Job) -> io::Result<Box<dyn Running>> {
        let reason =
            "the jail is bubblewrap, which needs Linux; run hermitsh in a Linux virtual machine or container";
        Err(io::Error::new(io::ErrorKind::Unsupported, reason))
    }

    fn mounts_overlays(&self) -> bool {
        true
    }
}
