//! The staged file, and the steps, for each thing that a plan puts or removes.

use std::fs::File;
use std::io;

use cap_std::fs::{DirBuilder, DirBuilderExt, MetadataExt, OpenOptions};
use hermitsh_kernel::path;
use hermitsh_vfs::os_path;
use rustix::fs::{Access, AtFlags, Gid, Uid};
use xattr::FileExt;

use super::{Phase, SetAside, Stage, failed};
use crate::apply::host::{Source, names_in, open};
use crate::apply::plan::{Mode, Put, Removal};
use crate::apply::transaction::Failure;
use crate::apply::transaction::journal::create_file;
use crate::apply::transaction::steps::{Role, Stamp, Step, set_mode, set_time, time};
use crate::apply::{about, parent, shown};
use crate::{Kind, Notice, NoticeKind, Stat};

const OWNER_BITS: u32 = 0o700;
const SET_GROUP_ID: u32 = 0o2000;

impl<'a> Stage<'a> {
    fn phase_of(&self, put: &Put) -> Phase {
        match self.plan.repositories.locate(&put.path).map(|(_, name)| name) {
            _ if put.kind == Kind::Directory => Phase::Directories,
            Some(name) if name.starts_with(b"objects/") => Phase::Objects,
            Some(b"index") => Phase::Index,
            Some(b"HEAD") => Phase::Head,
            Some(name) if name.starts_with(b"refs/") || name == b"packed-refs" => Phase::References,
            _ => Phase::Files,
        }
    }

    /// Makes a directory accessible and writable to its owner during the apply. Returns whether that was needed.
    fn open_directory(&mut self, at: &[u8], stat: &Stat) -> bool {
        let is_closed = stat.kind == Kind::Directory && stat.mode & OWNER_BITS != OWNER_BITS;
        if is_closed {
            let step = Step::SetMode {
                path: at.to_vec(),
                stamp: Stamp::identity(stat),
                old: stat.mode,
                new: stat.mode | OWNER_BITS,
            };
            self.steps.push((Phase::OpenDirectories, step));
        }
        is_closed
    }

    pub(super) fn stamp_of(&self, at: &[u8], stat: &Stat) -> Stamp {
        if self.linked.contains(at) { Stamp::contents(stat) } else { Stamp::exact(stat) }
    }

    pub(super) fn remove(&mut self, removal: &'a Removal, phase: Phase) -> Result<(), Failure> {
        let Removal { path: at, stat, entries } = removal;
        for (at, stat) in [(at, stat)].into_iter().chain(entries.iter().map(|(at, stat)| (at, stat))) {
            // Emptying a directory comes after the commit, and so must not be able to fail.
            if stat.kind == Kind::Directory && !self.open_directory(at, stat) {
                let dir = self.root.dir().open_dir(os_path(at)).map_err(|error| failed(at)(error.into()))?;
                let is_empty = || names_in(self.root, at).is_ok_and(|names| names.is_empty());
                match rustix::fs::accessat(dir, ".", Access::WRITE_OK | Access::EXEC_OK, AtFlags::EACCESS) {
                    Err(errno) if !is_empty() => return Err(about(at)(errno.into()).into()),
                    _ => {}
                }
            }
        }
        let (aside, stamp) = (self.scratch(at), self.stamp_of(at, stat));
        self.set_aside.push(SetAside { aside: aside.clone(), path: at, stamp, entries });
        self.steps.push((phase, Step::TakeOut { path: at.clone(), aside, stamp }));
        Ok(())
    }

    /// Gives a staged file the owner and extended attributes of the host's file at `old`. Returns `false` if the owner
    /// could not be set.
    fn inherit(&self, staged: &[u8], file: Option<&File>, old: &[u8]) -> io::Result<bool> {
        let [was, is] = [old, staged].map(|at| self.root.dir().symlink_metadata(os_path(at)));
        let (was, is) = (was?, is?);
        if (was.uid(), was.gid()) != (is.uid(), is.gid()) {
            let (dir, owner, group) = (
                self.root.dir().open_dir(os_path(parent(staged)))?,
                Uid::from_raw(was.uid()),
                Gid::from_raw(was.gid()),
            );
            if rustix::fs::chownat(
                dir,
                path::basename(staged),
                Some(owner),
                Some(group),
                AtFlags::SYMLINK_NOFOLLOW,
            )
            .is_err()
            {
                return Ok(false);
            }
        }
        if let (Some(new), Ok(old)) = (file, open(self.root, old, OpenOptions::new().read(true))) {
            // Capabilities go with the old contents, as they do when a file is written. Others may not be ours to set.
            for name in old.list_xattr().into_iter().flatten().filter(|name| name != "security.capability") {
                let _ = old.get_xattr(&name).map(|value| new.set_xattr(&name, &value.unwrap_or_default()));
            }
        }
        Ok(true)
    }

    fn write_file(&mut self, at: &[u8], contents: &Source, mode: u32) -> Result<(Vec<u8>, File), Failure> {
        let staged = self.scratch(at);
        let file = create_file(self.root, &staged, mode)?;
        contents.write_to(&file, self.proceed)?;
        if mode & 0o400 == 0 {
            file.sync_all()?;
        }
        self.written.push(staged.clone());
        Ok((staged, file))
    }

    /// Stages a put's new entry in a working directory. Returns its path, and whether the host's file must be
    /// overwritten in place.
    fn make(&mut self, put: &'a Put) -> Result<(Vec<u8>, bool), Failure> {
        let (root, bits) = (self.root, put.mode.bits());
        let (staged, file) = match (&put.link_to, put.kind, &put.contents) {
            (Some((first, old)), ..) => {
                let staged = self.scratch(&put.path);
                let file = self
                    .staged
                    .get(&first[..])
                    .or(old.as_ref())
                    .ok_or_else(|| Failure::Raced(first.clone()))?;
                root.dir().hard_link(os_path(file), root.dir(), os_path(&staged))?;
                return Ok((staged, false));
            }
            (None, Kind::Symlink, Some(target)) => {
                let staged = self.scratch(&put.path);
                root.dir().symlink_contents(os_path(&target.to_vec()?), os_path(&staged))?;
                (staged, None)
            }
            (None, _, Some(contents)) => {
                let mode = if let Mode::Masked(bits) = put.mode { bits & 0o777 } else { 0o600 };
                self.write_file(&put.path, contents, mode).map(|(staged, file)| (staged, Some(file)))?
            }
            (None, _, None) => {
                let staged = self.scratch(&put.path);
                root.dir()
                    .create_dir_with(os_path(&staged), DirBuilder::new().mode(bits & 0o1777 | OWNER_BITS))?;
                return Ok((staged, false));
            }
        };
        let old = put.old.as_ref().map(|(old, _)| old).or(put.successor_of.as_ref());
        let keeps_owner = old.map_or(Ok(true), |old| self.inherit(&staged, file.as_ref(), old))?;
        if (!keeps_owner || !put.other_names.is_empty()) && file.is_some() {
            if put
                .old
                .as_ref()
                .is_some_and(|(old, _)| open(root, old, OpenOptions::new().write(true)).is_ok())
            {
                return Ok((staged, true));
            }
            let lost = if keeps_owner { "its other names" } else { "its owner" };
            let message =
                format!("{} was replaced and has lost {lost}, since it may not be written", shown(&put.path));
            self.notices.push(Notice::new(NoticeKind::Host, message));
        }
        if let (Mode::Exact(bits), Some(file)) = (put.mode, &file) {
            if bits & 0o400 == 0 {
                file.sync_all()?;
            }
            set_mode(root, &staged, bits)?;
        }
        put.time.iter().try_for_each(|&when| set_time(root, &staged, time(when)))?;
        self.staged.insert(&put.path, staged.clone());
        Ok((staged, false))
    }

    /// Adds the steps that set an entry's final mode and time. `stat` describes the entry before those steps.
    fn finish(&mut self, put: &Put, stat: &Stat, mode: u32, was_opened: bool) {
        let (at, stamp) = (&put.path, Stamp::identity(stat));
        if let Some(new) = put.time {
            let step = Step::SetTime { path: at.clone(), stamp, old: time(stat.modified), new: time(new) };
            self.steps.push((Phase::Attributes, step));
        }
        let old = if was_opened { stat.mode | OWNER_BITS } else { stat.mode };
        if mode != old && put.kind != Kind::Symlink {
            self.steps.push((Phase::Attributes, Step::SetMode { path: at.clone(), stamp, old, new: mode }));
        }
    }

    pub(super) fn put(&mut self, put: &'a Put) -> Result<(), Failure> {
        let (at, phase) = (put.path.clone(), self.phase_of(put));
        let made = if put.old.is_none() || put.contents.is_some() { Some(self.make(put)?) } else { None };
        let made = made
            .map(|(staged, is_in_place)| self.root.lstat(&staged).map(|stat| (staged, stat, is_in_place)))
            .transpose()?;
        let role = if phase == Phase::Objects { Role::Object } else { Role::New };
        match (&put.old, made) {
            (None, None) => {}
            (None, Some((staged, stat, _))) => {
                // A new hard link to the host's file is identified by its inode alone, since its contents may change.
                let is_hosts =
                    put.link_to.as_ref().is_some_and(|(first, _)| !self.staged.contains_key(&first[..]));
                let stamp = if is_hosts { Stamp::identity(&stat) } else { Stamp::contents(&stat) };
                self.steps.push((phase, Step::PutIn { path: at, staged, stamp, role }));
                if put.kind == Kind::Directory {
                    let mode = match put.mode {
                        Mode::Exact(bits) => bits | stat.mode & SET_GROUP_ID,
                        Mode::Masked(bits) => stat.mode & (bits | !OWNER_BITS),
                    };
                    self.finish(put, &stat, mode, false);
                }
            }
            (Some((old, was)), Some((staged, stat, false))) => {
                let (stamp, new) = (self.stamp_of(old, was), Stamp::contents(&stat));
                let aside = self.scratch(if put.is_moved { old } else { &at });
                self.set_aside.push(SetAside { aside: aside.clone(), path: old, stamp, entries: &[] });
                if put.is_moved {
                    self.steps.push((Phase::TakeOut, Step::TakeOut { path: old.clone(), aside, stamp }));
                    self.steps.push((phase, Step::PutIn { path: at, staged, stamp: new, role }));
                } else {
                    self.steps.push((phase, Step::Swap { path: at, staged, aside, old: stamp, new }));
                }
            }
            (Some((old, was)), made) => {
                let stamp = Stamp::identity(was);
                let is_entered = put.is_moved || put.mode.bits() & OWNER_BITS == OWNER_BITS;
                let was_opened = is_entered && self.open_directory(old, was);
                if put.is_moved {
                    let aside = self.scratch(old);
                    self.steps.push((
                        Phase::TakeOut,
                        Step::TakeOut { path: old.clone(), aside: aside.clone(), stamp },
                    ));
                    self.steps.push((
                        phase,
                        Step::PutIn { path: at.clone(), staged: aside, stamp, role: Role::Moved },
                    ));
                }
                if let Some((staged, ..)) = made {
                    let contents =
                        self.plan.host.contents(old)?.ok_or_else(|| Failure::Raced(old.clone()))?;
                    let (backup, _) = self.write_file(&at, &contents, 0o600)?;
                    let old = if put.is_moved { Stamp::contents(was) } else { self.stamp_of(old, was) };
                    self.steps.push((phase, Step::Overwrite { path: at, staged, backup, old }));
                }
                self.finish(put, was, put.mode.bits(), was_opened);
            }
        }
        Ok(())
    }
}
