//! Bounded ways to look at the host's files. What cannot be read counts as absent.

use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hermitsh_vfs::{Guards, Suspicion};
use rustix::fs::{Mode, OFlags};

use crate::guards::HostGuards;

/// The last component of a path, or nothing if that is not text.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().map_while(Result::ok)
}

/// Whether a name fits one of some patterns. They are separated by spaces, and each may have one `*`.
pub fn fits(name: &str, patterns: &str) -> bool {
    patterns.split_whitespace().any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    })
}

/// What exists beneath `dir` at some relative paths. They are separated by spaces, and each component may have a `*`.
pub fn glob(dir: &Path, patterns: &str) -> Vec<PathBuf> {
    let step = |found: Vec<PathBuf>, part: &str| match part.contains('*') {
        true => (found.iter().flat_map(|dir| entries(dir)))
            .filter(|entry| entry.file_name().to_str().is_some_and(|name| fits(name, part)))
            .map(|entry| entry.path())
            .collect(),
        false => found.iter().map(|dir| dir.join(part)).collect(),
    };
    let found = patterns.split_whitespace().flat_map(|it| it.split('/').fold(vec![dir.to_owned()], step));
    found.filter(|path| path.exists()).collect()
}

/// Whether a path leads to an executable regular file.
pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// Whether a path is certainly that of credentials, going by its name or by a directory such as `.ssh`.
pub fn is_credential(path: &Path) -> bool {
    HostGuards.suspect(path.as_os_str().as_encoded_bytes()) == Some(Suspicion::Certain)
}

/// The first bytes of a regular file. A pipe or a device in its place is not opened, and cannot block.
pub fn head(path: &Path, limit: usize) -> Vec<u8> {
    let mut text = Vec::with_capacity(limit.min(4096));
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    if path.is_file()
        && let Ok(file) = rustix::fs::open(path, flags, Mode::empty())
    {
        let _ = File::from(file).take(limit as u64).read_to_end(&mut text);
    }
    text
}

/// Whether a file of settings has a password, a token or a key, or is too long to tell.
pub fn has_secret(path: &Path) -> bool {
    const LIMIT: usize = 256 << 10;
    // These files also set variables, such as `API_KEY`, whose names the guards do not look for.
    let text = head(path, LIMIT).to_ascii_lowercase().replace("_key", "_token");
    let mut masked = text.clone();
    HostGuards.mask(&mut masked);
    text.len() >= LIMIT || masked != text
}
