//! Turning a plan into steps: writing every new file in a working directory, ready to be renamed into place.

mod files;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use hermitsh_kernel::path;
use hermitsh_vfs::{APPLY_DIR, HostDir};

use super::journal::{Layout, create_file, create_hidden_dir, sync};
use super::steps::{Stamp, Step, look, rename};
use super::{Failure, Proceed};
use crate::apply::databases::database_of;
use crate::apply::host::{is_absent, names_in};
use crate::apply::plan::{Plan, Put};
use crate::apply::{about, parent, shown};
use crate::{Kind, Notice, Stat};

/// A host entry that the apply replaces or removes, which waits in a working directory until the commit.
struct SetAside<'a> {
    aside: Vec<u8>,
    path: &'a [u8],
    stamp: Stamp,
    /// The entries that the plan saw inside it. Anything else there means that the host has changed it.
    entries: &'a [(Vec<u8>, Stat)],
}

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
    /// The host's files that get a new hard link, which updates their change time.
    linked: BTreeSet<&'a [u8]>,
    set_aside: Vec<SetAside<'a>>,
    pub notices: Vec<Notice>,
}

/// Makes the error of a change name its path. If the path has gone, the plan is out of date.
fn failed(at: &[u8]) -> impl Fn(Failure) -> Failure {
    move |failure| match failure {
        Failure::Io(error) if is_absent(&error) => Failure::Raced(at.to_vec()),
        other => other.at(at),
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

    /// The directory whose working directory serves a path: the nearest ancestor that the apply leaves as it is. That
    /// is on the same filesystem, and gives new files their group. It is never below a git directory's top, since git
    /// expects nothing foreign among references and objects.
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

    /// Takes git's locks, and then checks that the files which the plan read have not changed.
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
                || path::ancestors(&removal.path).any(|dir| moved.contains(dir))
                // A program that opens the new database must not find the old one's log.
                || targets.contains(database_of(&removal.path));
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

    /// Checks that the entries which were set aside are still as the plan saw them, before they are lost for good. A
    /// program may have had one open, or been working inside one.
    pub fn check_set_aside(&self) -> Result<(), Failure> {
        for SetAside { aside, path: at, stamp, entries } in &self.set_aside {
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
