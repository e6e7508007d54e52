//! Turning a plan into steps: writing every new file in a working directory, ready to be renamed into place.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};

use cap_std::fs::{DirBuilder, DirBuilderExt, MetadataExt, OpenOptions};
use hermitsh_kernel::path;
use hermitsh_vfs::{APPLY_DIR, HostDir};
use rustix::fs::{Access, AtFlags, Gid, Uid};
use xattr::FileExt;

use super::super::host::{Source, is_absent, names_in, open, os_path};
use super::super::plan::{Mode, Plan, Put, Removal};
use super::super::{about, parent, shown};
use super::journal::{Layout, create_file, create_hidden_dir, sync};
use super::steps::{Role, Stamp, Step, look, rename, set_mode, set_time, time};
use super::{Failure, Proceed};
use crate::{Kind, Notice, NoticeKind, Stat};

const OWNER_BITS: u32 = 0o700;
const SET_GROUP_ID: u32 = 0o2000;

/// The order of the steps. Objects come before what names them, and deletions last where nothing waits for them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    OpenDirectories,
    TakeOut,
    Directories,
    Objects,
    Files,
    Index,
    References,
    Head,
    Deletions,
    Attributes,
}

pub struct Stage<'a> {
    plan: &'a Plan,
    root: &'a HostDir,
    proceed: Proceed<'a>,
    token: String,
    /// The directories that move, come, go or change, and so cannot hold a working directory.
    unsteady: BTreeSet<&'a [u8]>,
    /// The directories that get a working directory.
    anchors: BTreeSet<&'a [u8]>,
    locks: Vec<Vec<u8>>,
    count: usize,
    steps: Vec<(Phase, Step)>,
    written: Vec<Vec<u8>>,
    /// What was staged for each path that has new contents.
    staged: BTreeMap<&'a [u8], Vec<u8>>,
    /// The host's files that get a further name, which moves their change time.
    linked: BTreeSet<&'a [u8]>,
    /// Where each entry that will be lost is set aside: its path, its stamp and what must be all that is in it.
    set_aside: Vec<(Vec<u8>, &'a [u8], Stamp, &'a [(Vec<u8>, Stat)])>,
    pub notices: Vec<Notice>,
}

/// Makes the error of a change name its path. If the path has gone, the plan is out of date.
fn failed(at: &[u8]) -> impl Fn(Failure) -> Failure {
    move |failure| match failure {
        Failure::Io(error) if is_absent(&error) => Failure::Raced(at.to_vec()),
        Failure::Io(error) => about(at)(error).into(),
        other => other,
    }
}

impl<'a> Stage<'a> {
    pub fn new(plan: &'a Plan, proceed: Proceed<'a>) -> io::Result<Self> {
        let dirs = || plan.puts.iter().filter(|put| put.kind == Kind::Directory);
        let mut unsteady: BTreeSet<&[u8]> = dirs().map(|put| &put.path[..]).collect();
        unsteady.extend(dirs().filter_map(|put| Some(&put.old.as_ref()?.0[..])));
        unsteady.extend(plan.removals.iter().map(|removal| &removal.path[..]));
        let linked = plan.puts.iter().filter_map(|put| put.link_to.as_ref()?.1.as_deref()).collect();
        let mut stage = Self {
            plan,
            root: &plan.host.root,
            proceed,
            token: format!(
                "{APPLY_DIR}-{:016x}",
                getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?
            ),
            unsteady,
            anchors: BTreeSet::new(),
            locks: Vec::new(),
            count: 0,
            steps: Vec::new(),
            written: Vec::new(),
            staged: BTreeMap::new(),
            linked,
            set_aside: Vec::new(),
            notices: Vec::new(),
        };
        let moved = plan.puts.iter().filter(|put| put.is_moved).filter_map(|put| Some(&put.old.as_ref()?.0));
        let is_staged = |put: &&Put| put.old.is_none() || put.contents.is_some();
        let paths = plan
            .puts
            .iter()
            .filter(is_staged)
            .map(|put| &put.path)
            .chain(plan.removals.iter().map(|it| &it.path));
        stage.anchors = paths.chain(moved).map(|at| stage.anchor(at)).collect();
        for repository in plan.repositories.all.values() {
            for at in repository
                .locked
                .iter()
                .map(|name| path::join(&repository.old_dir, &[name, &b".lock"[..]].concat()))
            {
                let stays = |dir: &[u8]| !stage.is_leaving(dir);
                // Where a reference's directory is yet to be made, only one side can make the reference.
                if path::ancestors(&at).all(stays) && plan.host.is_dir(parent(&at))? {
                    stage.anchors.insert(&repository.old_dir);
                    stage.locks.push(at);
                }
            }
        }
        Ok(stage)
    }

    /// Whether a directory of the host is moved or removed.
    fn is_leaving(&self, dir: &[u8]) -> bool {
        let is_moved = |put: &Put| put.is_moved && put.old.as_ref().is_some_and(|(old, _)| old == dir);
        self.unsteady.contains(dir)
            && (self.plan.removals.iter().any(|it| it.path == dir) || self.plan.puts.iter().any(is_moved))
    }

    /// The directory whose working directory serves a path: the nearest above it that stays as it is. That is on
    /// the same filesystem, and gives new files their group. Git expects nothing foreign among references and objects.
    fn anchor<'b>(&self, at: &'b [u8]) -> &'b [u8] {
        let git_dir = self.plan.repositories.locate(at).map(|(repository, _)| repository.dir.len());
        let is_steady =
            |dir: &&[u8]| !self.unsteady.contains(dir) && git_dir.is_none_or(|len| dir.len() <= len);
        path::ancestors(at).take_while(is_steady).last().unwrap_or_default()
    }

    fn working_dir(&self, anchor: &[u8]) -> Vec<u8> {
        path::join(anchor, self.token.as_bytes())
    }

    /// An unused path in the working directory that serves `at`.
    fn scratch(&mut self, at: &[u8]) -> Vec<u8> {
        self.count += 1;
        path::join(&self.working_dir(self.anchor(at)), self.count.to_string().as_bytes())
    }

    pub fn layout(&self) -> Layout {
        let directories = self.anchors.iter().map(|anchor| self.working_dir(anchor)).collect();
        Layout { token: self.token.clone(), directories, locks: self.locks.clone() }
    }

    pub fn make_directories(&mut self) -> Result<(), Failure> {
        for anchor in &self.anchors {
            (self.proceed)()?;
            create_hidden_dir(self.root, &self.working_dir(anchor)).map_err(|error| {
                let mut paths = self
                    .plan
                    .puts
                    .iter()
                    .map(|put| &put.path)
                    .chain(self.plan.removals.iter().map(|it| &it.path));
                let first = paths.find(|at| self.anchor(at) == *anchor).map_or(*anchor, |at| at);
                failed(first)(
                    io::Error::new(error.kind(), format!("cannot write in {}: {error}", shown(anchor)))
                        .into(),
                )
            })?;
        }
        Ok(())
    }

    /// Takes git's locks, and then checks that what the plan read of its files is still so.
    pub fn take_locks(&mut self) -> Result<(), Failure> {
        let repositories = || self.plan.repositories.all.values();
        for at in &self.locks {
            (self.proceed)()?;
            let git_dir = repositories()
                .map(|it| &it.old_dir)
                .filter(|dir| at.starts_with(dir))
                .max_by_key(|dir| dir.len());
            let staged = path::join(&self.working_dir(git_dir.map_or(&[], |dir| dir)), b"lock");
            let written = create_file(self.root, &staged, 0o666)
                .and_then(|mut file| file.write_all(self.token.as_bytes()));
            written.and_then(|()| rename(self.root, &staged, at)).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => Failure::Raced(at.clone()),
                _ => failed(at)(error.into()),
            })?;
        }
        for repository in repositories() {
            for name in &repository.locked {
                let at = path::join(&repository.old_dir, &[name, &b".lock"[..]].concat());
                if !self.locks.contains(&at) && look(self.root, &at)?.is_some() {
                    return Err(Failure::Raced(at));
                }
            }
            for at in repository.relied_on.iter().map(|name| path::join(&repository.old_dir, name)) {
                let is_same = match (self.plan.host.stat(&at)?, look(self.root, &at)?) {
                    (Some(then), Some(now)) => Stamp::exact(&then).matches(&now),
                    (then, now) => then.or(now).is_none(),
                };
                if !is_same {
                    return Err(Failure::Raced(at));
                }
            }
        }
        Ok(())
    }

    /// Stages every file, and gives the steps.
    pub fn write_files(&mut self) -> Result<Vec<Step>, Failure> {
        let plan = self.plan;
        for put in &plan.puts {
            (self.proceed)()?;
            self.put(put).map_err(failed(&put.path))?;
        }
        let targets: BTreeSet<_> = plan.puts.iter().map(|put| &put.path[..]).collect();
        let moved: BTreeSet<_> = plan
            .puts
            .iter()
            .filter(|put| put.is_moved)
            .filter_map(|put| Some(&put.old.as_ref()?.0[..]))
            .collect();
        for removal in &plan.removals {
            let is_in_the_way = targets.contains(&removal.path[..])
                || path::ancestors(&removal.path).any(|dir| moved.contains(dir));
            self.remove(removal, if is_in_the_way { Phase::TakeOut } else { Phase::Deletions })?;
        }
        let directories = self.layout().directories;
        sync(
            self.root,
            &self.written,
            &directories.iter().map(|dir| &dir[..]).chain(self.anchors.iter().copied()).collect(),
        )?;

        // Things are taken out, and given their attributes, from the inside outwards.
        self.steps.sort_by(|(phase, a), (other, b)| {
            let is_outwards = matches!(phase, Phase::TakeOut | Phase::Attributes);
            phase.cmp(other).then(if is_outwards { b.path().cmp(a.path()) } else { a.path().cmp(b.path()) })
        });
        Ok(self.steps.drain(..).map(|(_, step)| step).collect())
    }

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

    /// Lets its owner write in a directory for the length of the apply, and says whether that was needed.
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

    fn stamp_of(&self, at: &[u8], stat: &Stat) -> Stamp {
        if self.linked.contains(at) { Stamp::contents(stat) } else { Stamp::exact(stat) }
    }

    fn remove(&mut self, removal: &'a Removal, phase: Phase) -> Result<(), Failure> {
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
        self.set_aside.push((aside.clone(), at, stamp, entries));
        self.steps.push((phase, Step::TakeOut { path: at.clone(), aside, stamp }));
        Ok(())
    }

    /// Gives a staged file the owner and extended attributes of the host's at `old`. It says whether that was allowed.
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

    /// Makes what a put needs in a working directory. It also says whether the host's file must be written in place.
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

    /// Adds the steps that give an entry, which is `stat` by then, its mode and time.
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

    fn put(&mut self, put: &'a Put) -> Result<(), Failure> {
        let (at, phase) = (put.path.clone(), self.phase_of(put));
        let made = if put.old.is_none() || put.contents.is_some() { Some(self.make(put)?) } else { None };
        let made = made
            .map(|(staged, is_in_place)| self.root.lstat(&staged).map(|stat| (staged, stat, is_in_place)))
            .transpose()?;
        let role = if phase == Phase::Objects { Role::Object } else { Role::New };
        match (&put.old, made) {
            (None, None) => {}
            (None, Some((staged, stat, _))) => {
                // A further name of the host's file goes with that file, whatever is written to it.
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
                self.set_aside.push((aside.clone(), old, stamp, &[]));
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

    /// Checks that what is about to be lost is what the plan saw. Someone may have had it open, or been inside it.
    pub fn check_set_aside(&self) -> Result<(), Failure> {
        for (aside, at, stamp, entries) in &self.set_aside {
            let found = look(self.root, aside)?.filter(|found| stamp.renamed().matches(found));
            let found = found.ok_or_else(|| Failure::Raced(at.to_vec()))?;
            let known: BTreeMap<_, _> = entries.iter().map(|(at, stat)| (&at[..], stat)).collect();
            let mut pending = Vec::from_iter((found.kind == Kind::Directory).then(Vec::new));
            while let Some(dir) = pending.pop() {
                for name in names_in(self.root, &path::join(aside, &dir)).map_err(about(at))? {
                    let rest = path::join(&dir, &name);
                    let (old, now) = (path::join(at, &rest), self.root.lstat(&path::join(aside, &rest))?);
                    if !known.get(&old[..]).is_some_and(|was| self.stamp_of(&old, was).matches(&now)) {
                        return Err(Failure::Raced(old));
                    }
                    pending.extend((now.kind == Kind::Directory).then_some(rest));
                }
            }
        }
        Ok(())
    }
}
