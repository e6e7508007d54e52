//! Git directories, whose files both sides rewrite all the time and which do not merge as text.
//!
//! References are compared and swapped by value, loose or packed; the index merges by its entries and a reflog by
//! its lines. Each result replaces the sandbox's edit, with the host's present file as its base, so the planner
//! finds nothing more to merge. Objects are only ever added, unless removing history is granted.

mod objects;
mod refs;
mod shared;
#[cfg(feature = "git")]
mod survey;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::sync::Arc;

use hermitsh_kernel::path;
use hermitsh_vfs::{Base, Contents, Data, Marks, Node, Version};
use objects::merge_index;
pub use objects::tracked_paths;
pub use refs::brief;

pub use self::shared::GitFiles;
use super::host::Host;
use super::plan::{Claims, is_carried};
use super::select::{Items, within};
use super::transaction::Failure;
use super::{ApplyOptions, is_within, parent, shown};
use crate::{Kind, Side};

/// Files that record git's last operation. If the host has rewritten one too, the host's version is kept.
const SCRATCH: [&[u8]; 5] = [b"AUTO_MERGE", b"COMMIT_EDITMSG", b"FETCH_HEAD", b"ORIG_HEAD", b"TAG_EDITMSG"];

/// A reference that the apply changes. A value is an object's name or `ref: NAME`, and empty for none.
pub struct RefChange {
    pub name: Vec<u8>,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
    /// The commits that the reference gains and loses, each described in one line.
    pub gained: Vec<Vec<u8>>,
    pub lost: Vec<Vec<u8>>,
}

/// One git directory that has edits.
#[derive(Default)]
pub struct Repository {
    /// The git directory's path after the apply.
    pub dir: Vec<u8>,
    /// The git directory's path on the host now.
    pub old_dir: Vec<u8>,
    /// For a linked work tree, the contents of `commondir`: the path to the directory that has its objects.
    common: Vec<u8>,
    /// Whether the edits remove objects, or the means to find them.
    pub is_losing_history: bool,
    pub refs: Vec<RefChange>,
    /// The paths whose entries in the index change.
    pub staged: Vec<Vec<u8>>,
    /// The blobs that those entries name.
    blobs: Vec<Vec<u8>>,
    /// The values of the host's references, now and after the apply.
    tips: Vec<Vec<u8>>,
    later_tips: Vec<Vec<u8>>,
    /// The files in the git directory, by name, for which the apply must take git's `.lock` file.
    pub locked: BTreeSet<Vec<u8>>,
    /// The files that the plan read, by name. They are checked again once the locks are held.
    pub relied_on: BTreeSet<Vec<u8>>,
}

#[derive(Default)]
pub struct Repositories {
    /// The repositories, by their paths after the apply.
    pub all: BTreeMap<Vec<u8>, Repository>,
    pub conflicts: BTreeMap<Vec<u8>, String>,
    /// The git directories that would lose history without that having been granted.
    pub ungranted: Vec<Vec<u8>>,
}

impl Repositories {
    /// The innermost git directory that a path is in, and the path's name there.
    pub fn locate<'a>(&self, at: &'a [u8]) -> Option<(&Repository, &'a [u8])> {
        let mut dirs = path::ancestors(at).rev().chain([&b""[..]]);
        dirs.find_map(|dir| Some((self.all.get(dir)?, name_in(at, dir)?)))
    }

    pub fn holds(&self, at: &[u8]) -> bool {
        self.locate(at).is_some()
    }

    /// Whether a path is a loose object, whose name says what it holds.
    pub fn is_object(&self, at: &[u8]) -> bool {
        self.locate(at).is_some_and(|(_, name)| is_object(name))
    }

    /// Whether a path is git's own bookkeeping, which a review summarises as history instead of listing as a file.
    pub fn is_bookkeeping(&self, at: &[u8]) -> bool {
        let is_known = |name: &[u8]| {
            let is_fan = name.strip_prefix(b"objects/").is_some_and(|rest| rest.len() == 2);
            is_object(name)
                || is_fan
                || [&b"refs"[..], b"logs"].iter().any(|dir| is_within(name, dir))
                || [&b"HEAD"[..], b"index", b"packed-refs", b"objects"]
                    .iter()
                    .chain(&SCRATCH)
                    .any(|known| *known == name)
        };
        self.is_losing_history(at) || self.locate(at).is_some_and(|(_, name)| is_known(name))
    }

    pub fn is_losing_history(&self, at: &[u8]) -> bool {
        self.all.values().any(|repository| repository.is_losing_history && is_within(at, &repository.old_dir))
    }
}

fn name_in<'a>(at: &'a [u8], dir: &[u8]) -> Option<&'a [u8]> {
    if dir.is_empty() { Some(at) } else { path::strip(at, dir) }
}

fn is_object(name: &[u8]) -> bool {
    let is_hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    name.strip_prefix(b"objects/")
        .is_some_and(|rest| rest.len() >= 41 && rest[2] == b'/' && is_hex(&rest[..2]) && is_hex(&rest[3..]))
}

/// Whether either side has a git directory at `dir`.
fn is_git_dir(items: &Items, host: &Host, dir: &[u8]) -> io::Result<bool> {
    let has = |name: &[u8], kind| {
        let at = path::join(dir, name);
        Ok::<_, io::Error>(
            items.get(&at).and_then(|item| item.node.as_ref()).is_some_and(|node| node.kind == kind)
                || host.kind(&at)? == Some(kind),
        )
    };
    Ok(has(b"HEAD", Kind::File)? && (has(b"objects", Kind::Directory)? || has(b"commondir", Kind::File)?))
}

/// The outermost git directory that a path is in.
pub fn outermost_dir(items: &Items, host: &Host, at: &[u8]) -> io::Result<Option<Vec<u8>>> {
    for dir in path::ancestors(at) {
        if is_git_dir(items, host, dir)? {
            return Ok(Some(dir.to_vec()));
        }
    }
    Ok(None)
}

/// What the sandbox did to one file of a git directory.
struct Edited {
    /// The host's contents before the edit. A file whose bytes are not known counts as empty.
    base: Option<Vec<u8>>,
    ours: Option<Vec<u8>>,
    /// Whether the host had changed it since the sandbox read it, so that `ours` does not come from `base`.
    is_blind: bool,
}

/// Rewrites the edits in one git directory.
struct Merger<'a> {
    items: &'a mut Items,
    host: &'a Host,
    options: &'a ApplyOptions,
    conflicts: &'a mut BTreeMap<Vec<u8>, String>,
    repository: Repository,
}

impl Merger<'_> {
    /// Where a file will be, and where it is now.
    fn paths(&self, name: &[u8]) -> [Vec<u8>; 2] {
        [&self.repository.dir, &self.repository.old_dir].map(|dir| path::join(dir, name))
    }

    /// The names of the edited files at or beneath `top`.
    fn names(&self, top: &[u8]) -> BTreeSet<Vec<u8>> {
        let names = |dir: &Vec<u8>| {
            let files = within(self.items, &path::join(dir, top)).filter(|(_, item)| {
                item.base
                    .iter()
                    .map(|base| base.kind)
                    .chain(item.node.iter().map(|node| node.kind))
                    .any(|kind| kind == Kind::File)
            });
            files.filter_map(|(at, _)| name_in(at, dir)).map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        [&self.repository.dir, &self.repository.old_dir].into_iter().flat_map(names).collect()
    }

    /// The sandbox's edit of a file. `None` if it is unchanged, or if its new bytes are unavailable or too large.
    fn edited(&self, name: &[u8]) -> Result<Option<Edited>, Failure> {
        let [new, old] = self.paths(name).map(|at| self.items.get(&at));
        let base = old.and_then(|item| item.base.as_deref()).filter(|base| base.kind == Kind::File);
        let node = new.and_then(|item| item.node.as_ref()).filter(|node| node.kind != Kind::Directory);
        let ours = match (node, base) {
            (None, None) => return Ok(None),
            (Some(node), Some(base)) if node.holds(base) => return Ok(None),
            (Some(Node { kind: Kind::File, contents: Contents::Bytes(data), .. }), _)
                if data.size() < 1 << 30 =>
            {
                Some(data.to_vec()?)
            }
            (Some(_), _) => return Ok(None),
            (None, _) => None,
        };
        let is_blind = base.is_some_and(|base| base.is_unseen);
        let base =
            base.map(|base| base.contents.as_ref().map_or(Ok(Vec::new()), Data::to_vec)).transpose()?;
        Ok(Some(Edited { base, ours, is_blind }))
    }

    /// Reads the host's file as it is now, and records that the plan relies on it.
    fn theirs(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>, Failure> {
        self.repository.relied_on.insert(name.to_vec());
        self.host.read(&path::join(&self.repository.old_dir, name))
    }

    /// Drops the edit of a file, so that the host's file stays as it is.
    fn keep_theirs(&mut self, name: &[u8]) {
        let [new, old] = self.paths(name);
        for (at, is_node) in [(new, true), (old, false)] {
            let Some(item) = self.items.get_mut(&at) else { continue };
            item.node.take_if(|node| is_node && node.kind != Kind::Directory);
            item.base.take_if(|base| !is_node && base.kind != Kind::Directory);
            if item.node.is_none() && item.base.is_none() {
                self.items.remove(&at);
            }
        }
    }

    /// Replaces the edit of a file with one from the host's current version to `bytes`. `None` removes the file.
    fn set(&mut self, name: &[u8], bytes: Option<&[u8]>) -> Result<(), Failure> {
        self.keep_theirs(name);
        let [new, old] = self.paths(name);
        let stat = self.host.stat(&old)?.filter(|stat| stat.kind != Kind::Directory);
        if let Some(stat) = &stat {
            self.items.entry(old.clone()).or_default().base =
                Some(Arc::new(Base::new(stat.kind, stat.mode, Version::of(stat))));
        } else if bytes.is_some() && self.host.is_dir(&old)? {
            // Git leaves empty directories behind where references were.
            for at in self.host.walk(&old)?.into_iter().chain([old.clone()]) {
                if let Some(stat) = self.host.stat(&at)?.filter(|stat| stat.kind == Kind::Directory) {
                    self.items.entry(at).or_default().base =
                        Some(Arc::new(Base::new(stat.kind, stat.mode, Version::of(&stat))));
                }
            }
        }
        if let Some(bytes) = bytes {
            let (mode, origin) = stat.map_or((0o644, None), |stat| (stat.mode, Some(old)));
            let marks = Marks { is_replacement: true, ..Marks::default() };
            let contents = Contents::Bytes(Data::from_bytes(bytes));
            self.items.entry(new).or_default().node = Some(Node {
                kind: Kind::File,
                mode,
                times: Default::default(),
                origin,
                link: None,
                marks,
                contents,
            });
        }
        Ok(())
    }

    /// The side that wins a conflict. Where none was chosen, the conflict is recorded.
    fn conflict(&mut self, name: &[u8], reason: String) -> Side {
        let [at, _] = self.paths(name);
        self.options.side_at(&at).unwrap_or_else(|| {
            self.conflicts.insert(at, reason);
            Side::Ours
        })
    }

    fn merge_index(&mut self) -> Result<(), Failure> {
        let Some(Edited { base, ours, .. }) = self.edited(b"index")? else { return Ok(()) };
        let [at, old] = self.paths(b"index");
        let (theirs, written) = (self.theirs(b"index")?, self.host.stat(&old)?.map(|stat| stat.modified));
        self.repository.locked.insert(b"index".to_vec());
        let files = [&base, &ours, &theirs].map(|file| file.as_deref().unwrap_or_default());
        // An index that cannot be parsed is left to be compared as bytes.
        let Some(merged) = merge_index(files, Some(written.unwrap_or_default()), self.options.side_at(&at))
        else {
            return Ok(());
        };
        if !merged.conflicts.is_empty() {
            let paths: Vec<_> = merged.conflicts.iter().map(|at| shown(at)).collect();
            self.conflict(b"index", format!("both sides have staged {}", paths.join(", ")));
        }
        (self.repository.staged, self.repository.blobs) = (merged.changed, merged.blobs);
        match merged.bytes {
            Some(bytes) => self.set(b"index", Some(&bytes)),
            None => {
                self.repository.locked.remove(&b"index"[..]);
                self.repository.relied_on.remove(&b"index"[..]);
                self.keep_theirs(b"index");
                Ok(())
            }
        }
    }

    /// Gives each of the host's reflogs the lines that the sandbox added, and takes out those that it removed.
    ///
    /// `lost` has the references for which the host's value won a conflict. Their logs stay as the host has them.
    fn merge_logs(&mut self, lost: &BTreeSet<Vec<u8>>) -> Result<(), Failure> {
        for name in self.names(b"logs") {
            let (Some(Edited { base, ours, .. }), Some(reference)) =
                (self.edited(&name)?, name.strip_prefix(b"logs/"))
            else {
                continue;
            };
            if lost.contains(reference) {
                self.keep_theirs(&name);
                continue;
            }
            let theirs = self.theirs(&name)?.unwrap_or_default();
            let merged = ours.map(|ours| {
                let lines = |log| <[u8]>::split_inclusive(log, |&byte| byte == b'\n');
                let [old, new, known]: [HashSet<_>; 3] =
                    [base.as_deref().unwrap_or_default(), &ours, &theirs].map(|log| lines(log).collect());
                let kept = lines(&theirs).filter(|line| new.contains(line) || !old.contains(line));
                kept.chain(lines(&ours).filter(|line| !old.contains(line) && !known.contains(line)))
                    .collect::<Vec<_>>()
                    .concat()
            });
            self.repository.locked.insert(reference.to_vec());
            self.set(&name, merged.as_deref())?;
        }
        Ok(())
    }

    fn merge_scratch(&mut self) -> Result<(), Failure> {
        for name in SCRATCH {
            let Some(Edited { base, ours, .. }) = self.edited(name)? else { continue };
            match self.host.read(&path::join(&self.repository.old_dir, name))? == base {
                true => self.set(name, ours.as_deref())?,
                false => self.keep_theirs(name),
            }
        }
        Ok(())
    }

    /// Whether the edits take away objects, or the means to find them, from a repository that has any.
    fn loses_history(&self, claims: &Claims) -> Result<bool, Failure> {
        let dir = &self.repository.old_dir;
        let is_lost = |at: &Vec<u8>, may_change: bool| {
            let Some(base) = self.items.get(at).and_then(|item| item.base.as_deref()) else { return false };
            let there = claims.get(at).filter(|new| *new == at || is_carried(claims, at, new)).unwrap_or(at);
            let node = self.items.get(there).and_then(|item| item.node.as_ref());
            !node.is_some_and(|node| node.kind == base.kind && (may_change || node.holds(base)))
                && self.host.stat(at).is_ok_and(|stat| stat.is_some())
        };
        let objects = path::join(dir, b"objects");
        let loses_objects = within(self.items, &objects).any(|(at, item)| {
            item.base.as_ref().is_some_and(|base| base.kind != Kind::Directory) && is_lost(at, false)
        });
        let is_gutted = [&b"HEAD"[..], b"refs", b"refs/heads", b"packed-refs", b"logs", b"objects"]
            .iter()
            .any(|name| is_lost(&path::join(dir, name), true));
        let has_objects = || {
            let dirs = self.host.children(&objects)?;
            Ok::<_, io::Error>(
                dirs.iter().any(|dir| self.host.children(dir).is_ok_and(|files| !files.is_empty())),
            )
        };
        Ok(loses_objects || (is_gutted || self.spoils_refs()?) && has_objects()?)
    }
}

/// Rewrites the edits in every git directory by git's own rules. See the module's documentation.
pub fn merge(
    items: &mut Items,
    host: &Host,
    claims: &Claims,
    options: &ApplyOptions,
) -> Result<Repositories, Failure> {
    let dirs: BTreeSet<_> =
        items.keys().flat_map(|at| path::ancestors(at).chain([parent(b"")])).map(<[u8]>::to_vec).collect();
    let mut repositories = Repositories::default();
    for dir in dirs {
        if claims.get(&dir).is_some_and(|new| *new != dir) || !is_git_dir(items, host, &dir)? {
            continue;
        }
        let origin =
            items.get(&dir).and_then(|item| item.origin()).filter(|origin| claims.get(*origin) == Some(&dir));
        let old_dir = origin.unwrap_or(&dir).clone();
        // A work tree that the sandbox added has its git directory in the usual place.
        let added = items.contains_key(&path::join(&dir, b"commondir")).then(|| b"../..".to_vec());
        let common = host.read(&path::join(&old_dir, b"commondir"))?.or(added);
        let common = common.unwrap_or_default().trim_ascii().to_vec();
        let repository = Repository { dir: dir.clone(), old_dir, common, ..Repository::default() };
        let mut merger = Merger { items, host, options, conflicts: &mut repositories.conflicts, repository };
        if merger.loses_history(claims)? {
            merger.repository.is_losing_history = true;
            repositories.ungranted.extend((!options.allows_history_removal).then(|| dir.clone()));
            // The host's `git status` rewrites the index, which is not work to be kept, so overwrite it.
            if let Some(Edited { ours, .. }) = merger.edited(b"index")? {
                merger.set(b"index", ours.as_deref())?;
            }
        } else {
            let lost = merger.merge_refs()?;
            merger.merge_logs(&lost)?;
            merger.merge_index()?;
            merger.merge_scratch()?;
        }
        repositories.all.insert(dir, merger.repository);
    }
    Ok(repositories)
}
