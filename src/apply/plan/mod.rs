//! Deciding what to do to the host, by comparing each edit with what is there now. Nothing is written here.
//!
//! A file that came from the host keeps its identity: it *claims* the host's entry at its origin, wherever it now
//! is. A claimed entry is moved or updated, and one that the sandbox changed and nothing claims is removed. So a
//! plan has two kinds of path: where an entry is on the host now, and where it will be.

mod contents;
mod databases;
mod guard;
mod place;
mod remove;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

pub use guard::Guard;
use hermitsh_kernel::path;

use super::databases::companions;
use super::host::{Host, Source};
use super::output::{BuildOutput, Split};
use super::select::{self, Items, within};
use super::transaction::Failure;
use super::{ApplyError, ApplyOptions, git, parent, shown};
use crate::{Kind, Notice, NoticeKind, Side, Snapshot, Stat, Timestamp};

/// The permission bits that something is to have.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Exact(u32),
    /// These, less the host's umask.
    Masked(u32),
}

impl Mode {
    pub fn bits(self) -> u32 {
        let (Self::Exact(bits) | Self::Masked(bits)) = self;
        bits
    }
}

/// An entry that the apply creates, moves or changes, described as it will be at `path`.
pub struct Put {
    pub path: Vec<u8>,
    pub kind: Kind,
    /// The host's existing entry that this one continues: its current path and attributes.
    pub old: Option<(Vec<u8>, Stat)>,
    /// Whether that entry needs a rename of its own, as opposed to staying in its directory.
    pub is_moved: bool,
    /// The contents to write, or `None` if they do not change.
    pub contents: Option<Source>,
    /// Whether the contents merge lines from both sides.
    pub is_merged: bool,
    pub mode: Mode,
    /// The entry's modification time, if that is to be set.
    pub time: Option<Timestamp>,
    /// The host's file that moves away from this path. The new file inherits its owner.
    pub successor_of: Option<Vec<u8>>,
    /// The other names of the host's file, which change with it since it is written in place.
    pub other_names: Vec<Vec<u8>>,
    /// For a hard link: the final path of the file that it links to, and that file's current path if it is the host's.
    pub link_to: Option<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Put {
    fn new(path: &[u8], kind: Kind, mode: Mode) -> Self {
        let (old, contents, time, successor_of, other_names, link_to) = Default::default();
        Self {
            path: path.to_vec(),
            kind,
            old,
            is_moved: false,
            contents,
            is_merged: false,
            mode,
            time,
            successor_of,
            other_names,
            link_to,
        }
    }

    pub fn changes_mode(&self) -> bool {
        self.old.as_ref().is_some_and(|(_, old)| self.mode != Mode::Exact(old.mode))
    }
}

/// An entry of the host that will be removed, and everything in it.
pub struct Removal {
    pub path: Vec<u8>,
    pub stat: Stat,
    pub entries: Vec<(Vec<u8>, Stat)>,
}

/// Maps each claimed host path to the path in the sandbox that claims it.
pub type Claims = BTreeMap<Vec<u8>, Vec<u8>>;

/// What an apply will do.
pub struct Plan {
    pub host: Host,
    /// In path order, except that extra hard links come last.
    pub puts: Vec<Put>,
    pub removals: Vec<Removal>,
    pub repositories: git::Repositories,
    /// The host's SQLite databases that it changes a file of.
    pub databases: Vec<Vec<u8>>,
    /// The unresolved conflicts, with their reasons. They are planned as if the sandbox's side had won.
    pub conflicts: BTreeMap<Vec<u8>, String>,
    /// What cannot be written to the host at all.
    pub unwritable: BTreeSet<Vec<u8>>,
    /// The build output that is left out.
    pub build_output: Vec<BuildOutput>,
    /// Notices about the changes that are left out.
    pub notices: Vec<Notice>,
    /// The paths whose edits the sandbox can drop once the plan is carried out, in order.
    pub settled: Vec<Vec<u8>>,
}

/// Why an edit is taken out of the plan.
#[derive(Clone, Copy, PartialEq)]
enum Exclusion {
    /// The edit is not granted, and stays in the sandbox.
    Withheld,
    /// The host's side was chosen.
    Dropped,
}

/// One attempt at a plan. Excluding an edit can change what others mean, so any exclusion starts a new attempt.
struct Planner<'a> {
    snapshot: &'a Snapshot,
    host: &'a Host,
    items: &'a Items,
    options: &'a ApplyOptions,
    repositories: &'a git::Repositories,
    guard: Guard<'a>,
    claims: &'a Claims,
    /// The host's entries that stay, since their edits were excluded.
    kept: &'a BTreeMap<Vec<u8>, Exclusion>,
    /// The ignored paths that are removed with a directory of source, unless the host has changed them.
    swept: &'a BTreeSet<Vec<u8>>,
    /// The host's entries that take a new file's contents, since they are at its path.
    adopted: BTreeSet<Vec<u8>>,
    /// Maps each directory of the result to the host directory that becomes it, or to `None` if it is new.
    places: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    /// The directories that the host lacks and that are made only if something is put in them.
    optional: BTreeSet<Vec<u8>>,
    /// The host's entries that have been considered for removal, and why each stays if it does.
    removed: BTreeMap<Vec<u8>, Option<Exclusion>>,
    /// The paths of the host's hard-linked files, by inode number. Built on first use.
    names: Option<BTreeMap<u64, Vec<Vec<u8>>>>,
    puts: Vec<Put>,
    removals: Vec<Removal>,
    conflicts: BTreeMap<Vec<u8>, String>,
    unwritable: BTreeSet<Vec<u8>>,
    excluded: Vec<(Vec<u8>, Exclusion)>,
    /// The settings that were withheld.
    settings: BTreeSet<Vec<u8>>,
}

/// Matches the sandbox's files with the host entries that they came from.
fn claims(items: &Items, host: &Host, guard: Guard) -> io::Result<Claims> {
    let mut claims = Claims::new();
    // Of the names of one file, the one that has stayed is preferred.
    for is_staying in [true, false] {
        for (at, item) in items {
            let Some((origin, node)) = item.origin().zip(item.node.as_ref()) else { continue };
            let was_there = items.get(origin).is_some_and(|item| item.base.is_some());
            if (origin == at) != is_staying || !was_there || claims.contains_key(origin) {
                continue;
            }
            if host.kind(origin)? == Some(node.kind)
                && (is_staying || is_carried(&claims, origin, at) || guard.allows_move(origin, at, node.kind))
            {
                claims.insert(origin.clone(), at.clone());
            }
        }
    }
    Ok(claims)
}

/// Whether an entry gets from `origin` to `at` just by staying in its directory.
pub fn is_carried(claims: &Claims, origin: &[u8], at: &[u8]) -> bool {
    path::basename(origin) == path::basename(at)
        && claims.get(parent(origin)).map_or(parent(origin), |dir| dir) == parent(at)
}

impl Planner<'_> {
    /// The side that wins a conflict. Where none was chosen, the conflict is recorded.
    fn conflict(&mut self, at: &[u8], reason: &str) -> Side {
        self.options.side_at(at).unwrap_or_else(|| {
            self.conflicts.entry(at.to_vec()).or_insert_with(|| reason.into());
            Side::Ours
        })
    }

    fn exclude(&mut self, at: &[u8], why: Exclusion) {
        self.excluded.push((at.to_vec(), why));
    }

    fn withhold_setting(&mut self, at: &[u8]) {
        self.settings.insert(at.to_vec());
        self.exclude(at, Exclusion::Withheld);
    }
}

/// Takes an edit out with all beneath it. A file that would have moved there stays where it is.
fn exclude(items: &mut Items, kept: &mut BTreeMap<Vec<u8>, Exclusion>, top: &[u8], why: Exclusion) {
    let mut paths = [vec![top.to_vec()], companions(items, top)].concat();
    for (at, item) in within(items, top) {
        let vacated =
            item.origin().filter(|origin| items.get(*origin).is_some_and(|item| item.node.is_none()));
        paths.extend(
            [at].into_iter()
                .chain(vacated.into_iter().flat_map(|it| within(items, it).map(|(at, _)| at)))
                .cloned(),
        );
    }
    for at in paths {
        items.remove(&at);
        kept.entry(at).or_insert(why);
    }
}

/// A notice for each other copy-on-write mount that has changes.
fn other_mounts(snapshot: &Snapshot, dir: &[u8]) -> Vec<Notice> {
    let mut changed = snapshot.tree.changes_by_mount();
    changed.retain(|&mount, _| Some(mount) != snapshot.tree.mount_point_of(dir));
    let notice = |(mount, paths): (&[u8], Vec<&[u8]>)| {
        let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
        let (first, mount) = (shown(paths[0]), shown(mount));
        Notice::new(
            NoticeKind::Denied,
            format!("{first}{more} stayed in the sandbox, since {mount} is another mount"),
        )
        .with_hint("only the root is applied; mount a directory read-write to change it")
    };
    changed.into_iter().map(notice).collect()
}

impl Plan {
    pub async fn make(
        snapshot: &Snapshot,
        dir: &[u8],
        host: Host,
        options: &ApplyOptions,
    ) -> Result<Self, Failure> {
        let mut items = select::items(snapshot, dir).await?;
        let mut notices = Vec::new();
        let more = options.paths.iter().flat_map(|at| companions(&items, at));
        let options =
            &ApplyOptions { paths: options.paths.iter().cloned().chain(more).collect(), ..options.clone() };
        select::require_known(&items, &options.paths, |at| Ok(host.stat(at)?.is_some()))?;
        let output = match options.has_build_output {
            true => Split::default(),
            false => {
                Split::find(&snapshot.sandbox.system, &snapshot.tree, (dir, &items), &options.paths).await
            }
        };
        let build_output = output.summary(&items, &options.paths);
        output.leave_out(&mut items);
        if options.paths.is_empty() {
            notices = other_mounts(snapshot, dir);
        } else {
            select::narrow(&mut items, &options.paths, |items, at| git::outermost_dir(items, &host, at))?;
        }
        let mut settled: BTreeSet<_> =
            items.keys().filter(|at| !output.over_source.contains(*at)).cloned().collect();
        let is_granted = snapshot.sandbox.system.allows_git_settings;
        let first = claims(&items, &host, Guard::new(&host, &items, is_granted))?;
        let mut repositories = git::merge(&mut items, &host, &first, options)?;
        repositories.survey(snapshot, dir).await;

        let (mut kept, mut settings) = (BTreeMap::new(), BTreeSet::new());
        let (puts, removals, databases, mut conflicts, unwritable) = loop {
            let guard = Guard::new(&host, &items, is_granted);
            let claims = claims(&items, &host, guard)?;
            let mut planner = Planner {
                snapshot,
                host: &host,
                items: &items,
                options,
                repositories: &repositories,
                guard,
                claims: &claims,
                kept: &kept,
                swept: &output.swept,
                adopted: BTreeSet::new(),
                places: [(Vec::new(), Some(Vec::new()))].into(),
                optional: BTreeSet::new(),
                removed: BTreeMap::new(),
                names: None,
                puts: Vec::new(),
                removals: Vec::new(),
                conflicts: BTreeMap::new(),
                unwritable: BTreeSet::new(),
                excluded: Vec::new(),
                settings: BTreeSet::new(),
            };
            planner.place_all()?;
            // With a file excluded, the place that it came from may have to stay.
            if planner.excluded.is_empty() {
                planner.remove_unclaimed()?;
            }
            let databases = if planner.excluded.is_empty() { planner.guard_databases()? } else { Vec::new() };
            let Planner { puts, removals, conflicts, unwritable, excluded, settings: more, .. } = planner;
            settings.extend(more);
            if excluded.is_empty() {
                break (puts, removals, databases, conflicts, unwritable);
            }
            excluded.iter().for_each(|(at, why)| exclude(&mut items, &mut kept, at, *why));
        };
        conflicts.append(&mut repositories.conflicts);
        settled.retain(|at| kept.get(at) != Some(&Exclusion::Withheld));
        let is_outermost = |at: &&Vec<u8>| !path::ancestors(at).any(|above| settings.contains(above));
        notices.extend(
            settings.iter().filter(is_outermost).map(|at| snapshot.sandbox.system.git_setting_refused(at)),
        );
        let settled = settled.into_iter().collect();
        Ok(Self {
            host,
            puts,
            removals,
            repositories,
            databases,
            conflicts,
            unwritable,
            build_output,
            notices,
            settled,
        })
    }

    /// Fails if the plan removes history without a grant, has unresolved conflicts, or has something unwritable.
    pub fn check(&self) -> Result<(), ApplyError> {
        let text = |at: &Vec<u8>| String::from_utf8_lossy(at).into_owned();
        let ungranted: Vec<_> = self.repositories.ungranted.iter().map(|at| shown(at)).collect();
        if !ungranted.is_empty() {
            Err(ApplyError::RemovesHistory(ungranted))
        } else if !self.conflicts.is_empty() {
            Err(ApplyError::Conflicts(self.conflicts.keys().map(text).collect()))
        } else {
            self.unwritable.first().map_or(Ok(()), |at| Err(ApplyError::Unwritable(text(at))))
        }
    }

    pub fn has_work(&self) -> bool {
        !self.puts.is_empty() || !self.removals.is_empty()
    }
}
