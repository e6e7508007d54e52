//! The verdict on one file or link. It must be what a script gets from the guards in `vfs/src/view/guard.rs`.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;

use hermitsh_vfs::{Exposure, Guards, Suspicion, path};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::guards::HostGuards;

/// A file that must be inspected whole is withheld if it is larger than this.
const MOST_INSPECTED: u64 = 256 << 20;

/// How much of a file the jail is shown.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Verdict {
    Open,
    Masked,
    Withheld,
}

impl Verdict {
    /// The verdict on an entry that could not be looked at. A lack of resources says nothing of the entry, and ends
    /// the survey.
    pub fn after(error: io::Error) -> io::Result<Self> {
        match Errno::from_io_error(&error) {
            Some(Errno::NOENT) => Ok(Self::Open),
            Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => Err(error),
            _ => Ok(Self::Withheld),
        }
    }
}

pub fn lstat(dir: BorrowedFd, path: &[u8]) -> io::Result<Stat> {
    Ok(rustix::fs::statat(dir, path, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub fn type_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

fn rule(request: &Request, file: &[u8]) -> Option<bool> {
    request.rules.as_ref().and_then(|(_, rule)| rule(&path::join(&request.at, file)))
}

/// What the path of a regular file, relative to the surveyed directory, says about it. A denial counts as certainty.
pub fn suspect(request: &Request, file: &[u8]) -> Option<Suspicion> {
    match rule(request, file) {
        Some(is_allowed) => (!is_allowed).then_some(Suspicion::Certain),
        None => HostGuards.suspect(&path::join(request.dir.as_os_str().as_bytes(), file)),
    }
}

/// Judges a suspect file, which `stat` describes, by its first bytes.
pub fn inspect(dir: BorrowedFd, file: &[u8], stat: &Stat, suspicion: Suspicion) -> io::Result<Verdict> {
    let (Suspicion::Possible(inspection), FileType::RegularFile) = (suspicion, type_of(stat)) else {
        return Ok(Verdict::Withheld);
    };
    let length = (stat.st_size as u64).min(inspection.needs as u64);
    if length > MOST_INSPECTED {
        return Ok(Verdict::Withheld);
    }
    let mut head = Vec::with_capacity(length as usize);
    if length > 0 {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        File::from(rustix::fs::openat(dir, file, flags, Mode::empty())?)
            .take(length)
            .read_to_end(&mut head)?;
    }
    Ok(match suspicion.exposure(&head) {
        Exposure::Open => Verdict::Open,
        Exposure::Masked => Verdict::Masked,
        Exposure::Withheld => Verdict::Withheld,
    })
}

/// Whether a symbolic link of this name protects the file that it leads to.
pub fn is_alias(name: &[u8]) -> bool {
    HostGuards.suspect(name) == Some(Suspicion::Certain)
}

/// Judges a link for which [`is_alias`] holds. If it stays, the verdict on the file that it leads to still applies.
pub fn alias(request: &Request, root: BorrowedFd, link: &[u8]) -> Verdict {
    let link = path::join(&request.at, link);
    let target = match destination(request, root, &link) {
        Ok(Some(target)) => target,
        Ok(None) => return Verdict::Open,
        Err(_) => return Verdict::Withheld,
    };
    let name = path::basename(&target);
    let rules = request.rules.iter().flat_map(|(_, rule)| [rule(&link), rule(&target)]).flatten();
    match name == path::basename(&link) || HostGuards.is_public(name) || rules.min() == Some(true) {
        true => Verdict::Open,
        false => Verdict::Withheld,
    }
}

/// Where in the sandbox a link leads, or `None` if that is known not to be a regular file. Only the surveyed directory
/// is looked at, and whatever lies outside it is taken to hold no links.
fn destination(request: &Request, root: BorrowedFd, link: &[u8]) -> Result<Option<Vec<u8>>, Errno> {
    let (mut at, mut links) = (path::dirname(link).to_vec(), 0);
    let mut names = vec![path::basename(link).to_vec()];
    while let Some(name) = names.pop() {
        let next = path::normalize(&at, &name);
        match path::strip(&next, &request.at).map(|inner| rustix::fs::readlinkat(root, inner, [])) {
            None | Some(Err(Errno::INVAL | Errno::NOENT | Errno::NOTDIR)) => at = next,
            Some(Err(errno)) => return Err(errno),
            Some(Ok(_)) if links == path::MAX_LINKS => return Ok(None),
            Some(Ok(target)) => {
                links += 1;
                names.extend(path::components(target.as_bytes()).rev().map(Vec::from));
                if target.as_bytes().starts_with(b"/") {
                    at = b"/".into();
                }
            }
        }
    }
    let stat = path::strip(&at, &request.at).and_then(|inner| lstat(root, &[b"./", inner].concat()).ok());
    Ok(stat.is_none_or(|stat| type_of(&stat) == FileType::RegularFile).then_some(at))
}
