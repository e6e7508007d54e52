//! The repository that a mounted directory is part of on the host.
//!
//! Its ignore files are followed, so that a search leaves out what it would there. Scripts never see them.
#![allow(clippy::disallowed_methods)]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hermitsh_engines::git_files::linked_git_dir;
use hermitsh_kernel::{HostDirectory, OuterIgnores, Surroundings};
use hermitsh_vfs::{Backend, HostDir};

use crate::snapshot::patch::top_of;

/// The largest ignore file or `.git` file that is read. Nobody writes a larger one by hand.
const LARGEST: u64 = 1 << 20;

/// What the kernel knows of `dir`, which is mounted at `at`.
pub fn of(at: &[u8], dir: &HostDir) -> HostDirectory {
    HostDirectory { at: at.into(), path: dir.host_path().map(bytes).unwrap_or_default(), look_around }
}

fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().into()
}

fn read(file: &Path) -> Option<Vec<u8>> {
    fs::metadata(file).ok().filter(|found| found.is_file() && found.len() <= LARGEST)?;
    fs::read(file).ok()
}

/// The git directory of a linked work tree or a submodule, whose `.git` is a file.
fn linked_dir(top: &Path) -> Option<PathBuf> {
    Some(top.join(OsStr::from_bytes(linked_git_dir(&read(&top.join(".git"))?)?)))
}

/// The way from the top of the work tree around a directory of the host to that directory, and the work tree's index.
pub fn index_around(path: &[u8]) -> io::Result<Option<(Vec<u8>, Vec<u8>)>> {
    let dir = Path::new(OsStr::from_bytes(path));
    let Some(top) = top_of(dir) else { return Ok(None) };
    let index = linked_dir(top).unwrap_or_else(|| top.join(".git")).join("index");
    let lead = bytes(dir.strip_prefix(top).unwrap_or(dir));
    index.is_file().then(|| Ok((lead, fs::read(index)?))).transpose()
}

/// The directory with `info/exclude` for a linked work tree.
fn linked_common_dir(top: &Path) -> Option<PathBuf> {
    let dir = linked_dir(top)?;
    let common = read(&dir.join("commondir")).map(|text| dir.join(OsStr::from_bytes(text.trim_ascii_end())));
    Some(common.unwrap_or(dir))
}

fn look_around(path: &[u8]) -> Surroundings {
    let mount = Path::new(OsStr::from_bytes(path));
    let Some(top) = top_of(mount) else { return Surroundings::default() };
    let rules = |dir: &Path, name, file: PathBuf| {
        Some(OuterIgnores { name, lead: bytes(mount.strip_prefix(dir).ok()?), text: read(&file)? })
    };
    let mut ignores = Vec::new();
    if let Some(common) = linked_common_dir(top).or_else(|| (top != mount).then(|| top.join(".git"))) {
        ignores.extend(rules(top, ".git/info/exclude", common.join("info/exclude")));
    }
    let above: Vec<_> = mount.ancestors().skip(1).take_while(|dir| dir.starts_with(top)).collect();
    for dir in above.into_iter().rev() {
        ignores.extend(
            [".rgignore", ".ignore", ".gitignore"]
                .into_iter()
                .filter_map(|name| rules(dir, name, dir.join(name))),
        );
    }
    Surroundings { top: Some(bytes(top)), ignores }
}
