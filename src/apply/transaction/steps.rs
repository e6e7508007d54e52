//! The steps in which an apply changes the host. Each can be undone.
//!
//! Undoing may happen after a crash, and after more work on the host. So it first looks at what is there, does nothing
//! if the step did not happen, and never replaces what someone has written since.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::fs::FileExt;

use cap_std::fs::{OpenOptions, Permissions, PermissionsExt};
use hermitsh_kernel::path;
use hermitsh_vfs::{HostDir, os_path};
use rustix::fs::{AtFlags, Mode, OFlags, Timespec, Timestamps, UTIME_OMIT};
use serde::{Deserialize, Serialize};

use super::Failure;
use crate::apply::host::{is_absent, names_in, open};
use crate::apply::{about, parent, shown};
use crate::{Kind, Notice, NoticeKind, Stat, Timestamp};

type Time = (i64, u32);

pub fn time(time: Timestamp) -> Time {
    (time.seconds, time.nanos)
}

/// The attributes that an entry must still have to count as the one that the plan saw.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    inode: Option<u64>,
    /// The entry's size and modification time, if its contents matter.
    written: Option<(u64, Time)>,
    /// The entry's change time, unless the apply itself updates that before the check.
    changed: Option<Time>,
}

impl Stamp {
    /// A stamp that matches the same entry, whatever it holds.
    pub fn identity(stat: &Stat) -> Self {
        Self { inode: stat.id, written: None, changed: None }
    }

    /// A stamp that matches the same entry with the same contents, under any name.
    pub fn contents(stat: &Stat) -> Self {
        let written = (stat.kind != Kind::Directory).then_some((stat.size, time(stat.modified)));
        Self { written, ..Self::identity(stat) }
    }

    /// A stamp that matches the same entry, not touched at all. A hard-linked file's change time is not checked, since
    /// the apply may rename another of its links.
    pub fn exact(stat: &Stat) -> Self {
        let changed = (stat.kind != Kind::Directory && stat.links == 1).then_some(time(stat.changed));
        Self { changed, ..Self::contents(stat) }
    }

    /// The stamp to expect after a rename, which updates the change time.
    pub fn renamed(self) -> Self {
        Self { changed: None, ..self }
    }

    pub fn matches(&self, stat: &Stat) -> bool {
        self.inode == stat.id
            && self.written.is_none_or(|written| written == (stat.size, time(stat.modified)))
            && self.changed.is_none_or(|changed| changed == time(stat.changed))
    }
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Moves the host's entry to a working directory, to be removed or put elsewhere.
    TakeOut {
        path: Vec<u8>,
        aside: Vec<u8>,
        stamp: Stamp,
    },
    /// Moves something from a working directory to a free path.
    PutIn {
        path: Vec<u8>,
        staged: Vec<u8>,
        stamp: Stamp,
        role: Role,
    },
    /// Puts a new file in the place of the host's, which ends up at `aside`.
    Swap {
        path: Vec<u8>,
        staged: Vec<u8>,
        aside: Vec<u8>,
        old: Stamp,
        new: Stamp,
    },
    /// Copies new contents into the host's file, which keeps its names and owner. `backup` has the old contents.
    Overwrite {
        path: Vec<u8>,
        staged: Vec<u8>,
        backup: Vec<u8>,
        old: Stamp,
    },
    SetMode {
        path: Vec<u8>,
        stamp: Stamp,
        old: u32,
        new: u32,
    },
    SetTime {
        path: Vec<u8>,
        stamp: Stamp,
        old: Time,
        new: Time,
    },
}

/// The kind of entry that a `PutIn` step moves into place.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// The host's own entry, which was taken out elsewhere.
    Moved,
    New,
    /// One of git's objects, which other files may have come to need.
    Object,
}

/// A directory, opened so that it can be locked and synced.
pub fn open_dir(root: &HostDir, at: &[u8]) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(root.dir().open_dir(os_path(at))?, ".", flags, Mode::empty())?.into())
}

pub fn look(root: &HostDir, at: &[u8]) -> io::Result<Option<Stat>> {
    root.lstat(at).map(Some).or_else(|error| if is_absent(&error) { Ok(None) } else { Err(about(at)(error)) })
}

/// Atomically exchanges two entries, or renames without replacing. Returns `false` if the filesystem cannot do that.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn rename_specially(root: &HostDir, from: &[u8], to: &[u8], exchanges: bool) -> io::Result<bool> {
    use rustix::fs::RenameFlags;
    use rustix::io::Errno;
    let [from_dir, to_dir] = [from, to].map(|at| root.dir().open_dir(os_path(parent(at))));
    let flags = if exchanges { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    match rustix::fs::renameat_with(from_dir?, path::basename(from), to_dir?, path::basename(to), flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn rename_specially(_: &HostDir, _: &[u8], _: &[u8], _: bool) -> io::Result<bool> {
    Ok(false)
}

fn rename_over(root: &HostDir, from: &[u8], to: &[u8]) -> io::Result<()> {
    root.dir().rename(os_path(from), root.dir(), os_path(to))
}

/// Renames to a path that must be free.
pub fn rename(root: &HostDir, from: &[u8], to: &[u8]) -> io::Result<()> {
    match rename_specially(root, from, to, false)? {
        true => Ok(()),
        false if look(root, to)?.is_some() => Err(io::ErrorKind::AlreadyExists.into()),
        false => rename_over(root, from, to),
    }
}

pub fn set_mode(root: &HostDir, at: &[u8], mode: u32) -> io::Result<()> {
    root.dir().set_permissions(os_path(at), Permissions::from_mode(mode))
}

pub fn set_time(root: &HostDir, at: &[u8], (seconds, nanos): Time) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanos.into() },
    };
    let dir = root.dir().open_dir(os_path(parent(at)))?;
    Ok(rustix::fs::utimensat(dir, path::basename(at), &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Overwrites the file at `to` with the contents of `from`. If interrupted, `to` holds a prefix of those contents.
fn copy_into(root: &HostDir, from: &[u8], to: &[u8]) -> io::Result<()> {
    let mut source = open(root, from, OpenOptions::new().read(true))?;
    let mut target = open(root, to, OpenOptions::new().write(true))?;
    target.set_len(0)?;
    target.rewind()?;
    io::copy(&mut source, &mut target)?;
    target.sync_all()
}

/// Whether the file at `whole` starts with all that the one at `part` holds.
fn is_start_of(root: &HostDir, part: &[u8], whole: &[u8]) -> io::Result<bool> {
    let [part, whole] = [part, whole].map(|at| open(root, at, OpenOptions::new().read(true)));
    let (part, whole, mut offset) = (part?, whole?, 0);
    let (mut ours, mut theirs) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let count = part.read_at(&mut ours, offset)?;
        if count == 0 {
            return Ok(true);
        } else if whole.read_exact_at(&mut theirs[..count], offset).is_err()
            || ours[..count] != theirs[..count]
        {
            return Ok(false);
        }
        offset += count as u64;
    }
}

/// The outcome of undoing steps.
#[derive(Default)]
pub struct Undone {
    /// Whether someone changed a step's result meanwhile, so that it could not be undone.
    pub is_disturbed: bool,
    pub notices: Vec<Notice>,
}

impl Undone {
    fn leave(&mut self, at: &[u8]) {
        self.is_disturbed = true;
        let message =
            format!("{} was changed during an apply that was then taken back, and stays as it is", shown(at));
        self.notices.push(Notice::new(NoticeKind::Host, message));
    }

    /// Puts one of the host's entries back, beside its path if something else is there now.
    fn restore(&mut self, root: &HostDir, aside: &[u8], at: &[u8]) -> io::Result<()> {
        root.dir().create_dir_all(os_path(parent(at)))?;
        let suffix = |number| if number == 0 { String::new() } else { format!(".recovered-{number}") };
        for place in (0..100).map(|number| [at, suffix(number).as_bytes()].concat()) {
            match rename(root, aside, &place) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                other => other?,
            }
            if place != at {
                let message = format!(
                    "{} was made anew during an apply that was then taken back; the old one is {}",
                    shown(at),
                    shown(&place)
                );
                self.notices.push(Notice::new(NoticeKind::Host, message));
            }
            return Ok(());
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

impl Step {
    pub fn path(&self) -> &[u8] {
        let (Self::TakeOut { path, .. }
        | Self::PutIn { path, .. }
        | Self::Swap { path, .. }
        | Self::Overwrite { path, .. }
        | Self::SetMode { path, .. }
        | Self::SetTime { path, .. }) = self;
        path
    }

    pub fn run(&self, root: &HostDir) -> Result<(), Failure> {
        let at = self.path();
        let expected = match self {
            Self::PutIn { .. } => None,
            Self::TakeOut { stamp, .. } | Self::SetMode { stamp, .. } | Self::SetTime { stamp, .. } => {
                Some(stamp)
            }
            Self::Swap { old, .. } | Self::Overwrite { old, .. } => Some(old),
        };
        if let Some(expected) = expected
            && !look(root, at)?.is_some_and(|stat| expected.matches(&stat))
        {
            return Err(Failure::Raced(at.to_vec()));
        }
        let done = match self {
            Self::TakeOut { aside, .. } => rename(root, at, aside),
            Self::PutIn { staged, .. } => rename(root, staged, at),
            Self::Swap { staged, aside, .. } => {
                rename_specially(root, staged, at, true).and_then(|is_done| match is_done {
                    true => rename(root, staged, aside),
                    false => rename(root, at, aside).and_then(|()| rename(root, staged, at)),
                })
            }
            Self::Overwrite { staged, .. } => copy_into(root, staged, at),
            Self::SetMode { new, .. } => set_mode(root, at, *new),
            Self::SetTime { new, .. } => set_time(root, at, *new),
        };
        done.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound => Failure::Raced(at.to_vec()),
            _ => about(at)(error).into(),
        })
    }

    pub fn undo(&self, root: &HostDir, undone: &mut Undone) -> io::Result<()> {
        self.try_undo(root, undone).map_err(about(self.path()))
    }

    fn try_undo(&self, root: &HostDir, undone: &mut Undone) -> io::Result<()> {
        let (at, found) = (self.path(), look(root, self.path())?);
        let is = |stamp: &Stamp| found.as_ref().is_some_and(|found| stamp.matches(found));
        match self {
            Self::TakeOut { aside, .. } if look(root, aside)?.is_some() => undone.restore(root, aside, at)?,
            Self::TakeOut { .. } => {}
            Self::PutIn { staged, .. } if look(root, staged)?.is_some() => {}
            Self::PutIn { role: Role::Object, .. } if undone.is_disturbed => {}
            Self::PutIn { staged, stamp, role, .. } => {
                let is_new_dir =
                    *role != Role::Moved && found.as_ref().is_some_and(|found| found.kind == Kind::Directory);
                if is_new_dir && !names_in(root, at)?.is_empty() {
                    // Its contents were left with notices of their own, or are someone else's.
                } else if is(stamp) {
                    rename(root, at, staged)?;
                } else if *role != Role::Object {
                    undone.leave(at);
                }
            }
            Self::Swap { staged, aside, new, .. } => {
                let is_unused = look(root, staged)?.is_some_and(|stat| new.inode == stat.id);
                let old = if look(root, aside)?.is_some() { aside } else { staged };
                match look(root, old)? {
                    None => {}
                    Some(_) if is_unused && old == staged => {}
                    Some(_) if is_unused => undone.restore(root, old, at)?,
                    Some(_) if is(new) => rename_over(root, old, at)?,
                    Some(_) => undone.leave(at),
                }
            }
            Self::Overwrite { old, .. } if is(&old.renamed()) => {}
            Self::Overwrite { staged, backup, old, .. } => {
                let is_same_file = found.is_some_and(|found| found.id == old.inode);
                if is_same_file && (is_start_of(root, at, staged)? || is_start_of(root, at, backup)?) {
                    copy_into(root, backup, at)?;
                    // Only its owner may set the time.
                    let _ = old.written.map(|(_, time)| set_time(root, at, time));
                } else {
                    undone.leave(at);
                }
            }
            Self::SetMode { stamp, old, new, .. } => {
                if is(stamp)
                    && found.is_some_and(|found| found.mode & 0o1777 == new & 0o1777 && found.mode != *old)
                {
                    set_mode(root, at, *old)?;
                }
            }
            Self::SetTime { stamp, old, new, .. } => {
                if is(stamp) && found.is_some_and(|found| found.modified.seconds == new.0) {
                    set_time(root, at, *old)?;
                }
            }
        }
        Ok(())
    }
}
