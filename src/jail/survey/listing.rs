//! What a survey needs to know of one directory.

use std::borrow::Cow;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;

use hermitsh_vfs::{APPLY_DIR, Suspicion, path};
use rustix::fs::{Dir, FileType, Mode, OFlags, Stat};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use super::Request;
use super::judge::{self, Verdict, lstat, type_of};
use super::stamp::{Stamp, Start};

/// The entries of a directory that need attention. Most files need none, and are left out.
#[derive(Default, Deserialize, Serialize)]
pub struct Listing<'a> {
    /// The directory's stamp from before it was listed.
    pub stamp: Option<Stamp>,
    /// These are in the order of their names.
    #[serde(borrow)]
    pub entries: Vec<Entry<'a>>,
    /// The names of the foreign files and links, each followed by a slash. They are seldom needed, so they stay packed.
    #[serde(borrow)]
    pub foreign: Cow<'a, [u8]>,
}

#[derive(Deserialize, Serialize)]
pub struct Entry<'a> {
    #[serde(borrow)]
    pub name: Cow<'a, [u8]>,
    pub role: Role,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub enum Role {
    /// A directory, with the slot of its own listing in the cache.
    Directory(usize),
    /// An entry that is withheld for its path.
    Withheld,
    /// A file that is judged by its contents, with its stamp from before they were read.
    Inspected(Option<Stamp>, Verdict),
    /// A link such as `.env`. Its verdict depends on other directories, so it is not kept.
    Alias,
}

/// What the listings of one survey have in common.
pub struct Lister<'a> {
    pub request: &'a Request,
    pub start: Start,
    owner: (u32, u32),
}

impl<'a> Lister<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { request, start: Start::now(), owner: (geteuid().as_raw(), getegid().as_raw()) }
    }

    pub fn proceed(&self) -> io::Result<()> {
        if self.request.is_abandoned.load(Relaxed) { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }

    pub fn is_foreign(&self, stat: &Stat) -> bool {
        (stat.st_uid, stat.st_gid) != self.owner
    }

    /// Lists the open directory whose path is `at`. Entries that `old` has too keep their slots and verdicts, and the
    /// result has no stamp yet.
    pub fn list(
        &self,
        dir: BorrowedFd,
        at: &[u8],
        old: &Listing,
        new_slot: &dyn Fn() -> usize,
    ) -> io::Result<Listing<'static>> {
        let (mut listing, lists_foreign) = (Listing::default(), lists_foreign(at));
        // Opening `.` takes the right to search the directory as well as to read it.
        for entry in Dir::new(rustix::fs::openat(dir, ".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)?
        {
            self.proceed()?;
            let entry = entry?;
            let (name, mut kind, mut is_foreign) = (entry.file_name().to_bytes(), entry.file_type(), false);
            if matches!(name, b"." | b"..") {
                continue;
            } else if kind == FileType::Unknown || lists_foreign && kind != FileType::Directory {
                match lstat(dir, name) {
                    Ok(stat) => {
                        (kind, is_foreign) = (type_of(&stat), lists_foreign && self.is_foreign(&stat))
                    }
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    Err(error) => return Err(error),
                }
            }
            let was =
                || Some(old.entries[old.entries.binary_search_by(|it| (*it.name).cmp(name)).ok()?].role);
            let role = match kind {
                _ if name.starts_with(APPLY_DIR.as_bytes()) => Some(Role::Withheld),
                FileType::Directory => was()
                    .filter(|role| matches!(role, Role::Directory(_)))
                    .or_else(|| Some(Role::Directory(new_slot()))),
                FileType::Symlink => judge::is_alias(name).then_some(Role::Alias),
                FileType::RegularFile => {
                    judge::suspect(self.request, &path::join(at, name)).map(|suspicion| {
                        match (suspicion, was()) {
                            (Suspicion::Certain, _) => Role::Withheld,
                            (_, Some(role @ Role::Inspected(..))) => role,
                            _ => Role::Inspected(None, Verdict::Withheld),
                        }
                    })
                }
                _ => None,
            };
            listing.entries.extend(role.map(|role| Entry { name: name.to_vec().into(), role }));
            if is_foreign && matches!(kind, FileType::RegularFile | FileType::Symlink) {
                listing.foreign.to_mut().extend(name.iter().chain(b"/"));
            }
        }
        listing.entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(listing)
    }

    /// Brings the role of an inspected file up to date. Its path is `file`, of which `file[skip..]` is beneath `dir`.
    pub fn reinspect(&self, dir: BorrowedFd, file: &[u8], skip: usize, old: Role) -> io::Result<Role> {
        self.proceed()?;
        let inspected = lstat(dir, &file[skip..]).and_then(|stat| {
            let stamp = self.start.stamp(&stat);
            if stamp.is_some() && matches!(old, Role::Inspected(was, _) if was == stamp) {
                return Ok(old);
            }
            let suspicion = judge::suspect(self.request, file).unwrap_or(Suspicion::Certain);
            Ok(Role::Inspected(stamp, judge::inspect(dir, &file[skip..], &stat, suspicion)?))
        });
        inspected.or_else(|error| Ok(Role::Inspected(None, Verdict::after(error)?)))
    }
}

/// Whether the foreign entries of a directory are listed. Installed packages and git's objects are many, and programs
/// have no need to change them.
pub fn lists_foreign(dir: &[u8]) -> bool {
    let mut parent: &[u8] = b"";
    !path::components(dir).any(|name| {
        matches!(
            (std::mem::replace(&mut parent, name), name),
            (_, b"node_modules" | b"site-packages") | (b".git", b"objects")
        )
    })
}
