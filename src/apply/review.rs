//! A review: a plan described for a person to read.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};

use hermitsh_kernel::path;
use hermitsh_vfs::Backend;

use super::git::{RefChange, Repository, brief};
use super::host::Source;
use super::plan::{Mode, Plan, Put};
use super::{BuildOutput, shown, some_of};
use crate::advice::BUILD_OUTPUT;
use crate::snapshot::patch::{Patch, prefix_on_host};
use crate::{Kind, Notice, Snapshot};

/// How many of a reference's commits are named.
const MOST_COMMITS: usize = 50;

/// What an apply does to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The entry is made.
    Create,
    /// The entry gets the sandbox's contents.
    Modify,
    /// The entry gets the edits of both sides.
    Merge,
    /// The entry is moved here, with all that is in it.
    Rename,
    /// Only the entry's mode or its time is set.
    Touch,
    /// The entry is removed, with all that is in it.
    Delete,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Modify => "modify",
            Self::Merge => "merge",
            Self::Rename => "rename",
            Self::Touch => "touch",
            Self::Delete => "delete",
        })
    }
}

/// One change to the host's files. It displays as one line, with its paths quoted for a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Planned {
    /// What is done.
    pub action: Action,
    /// The path, relative to the directory.
    pub path: Vec<u8>,
    /// What is or was there.
    pub kind: Kind,
    /// Where a renamed entry is now.
    pub from: Option<Vec<u8>>,
    /// What else there is to know, such as a new mode.
    pub details: Vec<String>,
    /// Whether a patch can express this change in full.
    is_in_patch: bool,
}

impl fmt::Display for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            |at: &[u8]| shown(&if self.kind == Kind::Directory { path::join(at, b"") } else { at.to_vec() });
        let from = self.from.as_ref().map_or(String::new(), |from| format!("{} -> ", name(from)));
        write!(f, "{} {from}{}", self.action, name(&self.path))?;
        if self.details.is_empty() { Ok(()) } else { write!(f, " ({})", self.details.join(", ")) }
    }
}

/// A path that both sides have changed, in ways that do not merge.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// The path, relative to the directory.
    pub path: Vec<u8>,
    /// What each side did.
    pub reason: String,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", shown(&self.path), self.reason)
    }
}

/// All that an apply would do now. A conflict is shown as if the sandbox's side had been chosen.
///
/// It displays as lines of text, or as nothing if there is nothing to do or report.
#[non_exhaustive]
pub struct Review {
    /// The changes to files, in path order. Git's own bookkeeping is summarised in `history` instead.
    pub changes: Vec<Planned>,
    /// The changes to repositories, in words: one line for each reference, commit and index.
    pub history: Vec<String>,
    /// The build output, which an apply leaves out, in path order.
    pub build_output: Vec<BuildOutput>,
    /// The conflicts, which stop an apply until they are settled.
    pub conflicts: Vec<Conflict>,
    /// The problems other than conflicts that stop an apply.
    pub refusals: Vec<String>,
    /// What an apply leaves out, and what became of one that was interrupted.
    pub notices: Vec<Notice>,
    snapshot: Snapshot,
    dir: Vec<u8>,
    plan: Plan,
}

pub(super) fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn describe_put(put: &Put, largest: u64) -> Vec<Planned> {
    let action = match &put.old {
        None => Action::Create,
        Some(_) if put.is_moved => Action::Rename,
        Some(_) if put.is_merged => Action::Merge,
        Some(_) if put.contents.is_some() => Action::Modify,
        Some(_) => Action::Touch,
    };
    let (mut details, mut is_in_patch) =
        (Vec::new(), put.kind != Kind::Directory && Patch::can_hold(&put.path));
    if put.is_merged && action != Action::Merge {
        details.push("merged".into());
    } else if put.is_moved && put.contents.is_some() {
        details.push("modified".into());
    }
    let bits = put.mode.bits();
    match (&put.old, put.mode) {
        (Some((_, old)), _) if put.changes_mode() => {
            details.push(format!("mode {:o} -> {bits:o}", old.mode));
            is_in_patch &= old.mode ^ bits == 0o111;
        }
        (None, _) if put.kind == Kind::Symlink => details.push("link".into()),
        (None, Mode::Masked(0o666 | 0o777 | 0o644 | 0o755)) | (Some(_), _) => {}
        (None, _) => {
            details.push(format!("mode {bits:o}"));
            is_in_patch &= matches!(bits, 0o644 | 0o755);
        }
    }
    let remarks = [
        put.time.map(|_| "time".into()),
        put.link_to.as_ref().map(|(first, _)| format!("hard link to {}", shown(first))),
        put.contents
            .iter()
            .map(Source::size)
            .chain(put.old.iter().filter(|_| put.contents.is_some()).map(|(_, old)| old.size))
            .any(|size| size > largest)
            .then(|| "too large for a patch".into()),
    ];
    is_in_patch &= remarks.iter().all(Option::is_none);
    details.extend(remarks.into_iter().flatten());
    let from = put.old.as_ref().filter(|_| put.is_moved).map(|(old, _)| old.clone());
    let planned = Planned { action, path: put.path.clone(), kind: put.kind, from, details, is_in_patch };
    let twin = |name: &Vec<u8>| Planned {
        action: if put.contents.is_some() { Action::Modify } else { Action::Touch },
        path: name.clone(),
        from: None,
        details: vec![format!("hard link to {}", shown(&put.path))],
        is_in_patch: false,
        ..planned.clone()
    };
    put.other_names.iter().map(twin).chain([planned.clone()]).collect()
}

fn describe_ref(change: &RefChange, lines: &mut Vec<String>) {
    let kinds =
        [("refs/heads/", "branch "), ("refs/tags/", "tag "), ("refs/remotes/", "remote branch "), ("", "")];
    let named = kinds.iter().find_map(|(start, kind)| {
        Some(format!("{kind}{}", shown(change.name.strip_prefix(start.as_bytes())?)))
    });
    let (name, old, new) = (named.unwrap_or_default(), brief(&change.old), brief(&change.new));
    lines.push(match (change.old.is_empty(), change.new.is_empty()) {
        (true, _) => format!("create {name} at {new}"),
        (_, true) => format!("delete {name}, which is at {old}"),
        _ => format!("move {name} from {old} to {new}"),
    });
    for (verb, commits) in [("add", &change.gained), ("drop", &change.lost)] {
        let line = |commit: &Vec<u8>| String::from_utf8_lossy(commit).replace(char::is_control, "?");
        lines.extend(
            commits.iter().take(MOST_COMMITS).map(|commit| format!("  {verb} commit {}", line(commit))),
        );
        lines.extend(
            (commits.len() > MOST_COMMITS).then(|| format!("  {verb} {} more", commits.len() - MOST_COMMITS)),
        );
    }
}

fn describe_repository(plan: &Plan, repository: &Repository) -> Vec<String> {
    let mut lines = Vec::new();
    if repository.is_losing_history {
        let removed =
            plan.removals.iter().filter(|removal| super::is_within(&removal.path, &repository.old_dir));
        let files = removed.flat_map(|removal| {
            [&removal.stat].into_iter().chain(removal.entries.iter().map(|(_, stat)| stat))
        });
        lines.push(format!(
            "remove the repository's history ({})",
            count(files.filter(|stat| stat.kind != Kind::Directory).count(), "file")
        ));
    }
    repository.refs.iter().for_each(|change| describe_ref(change, &mut lines));
    let staged = some_of(repository.staged.iter().map(|at| shown(at)), 5);
    lines.extend(staged.map(|names| format!("update the index for {names}")));
    let is_own =
        |at: &[u8]| plan.repositories.locate(at).is_some_and(|(found, _)| found.dir == repository.dir);
    let files = || {
        plan.puts.iter().filter(|put| put.kind != Kind::Directory && is_own(&put.path)).map(|put| &put.path)
    };
    let objects = files().filter(|at| plan.repositories.is_object(at)).count();
    let is_log = |at: &&Vec<u8>| {
        is_own(at) && plan.repositories.locate(at).is_some_and(|(_, name)| name.starts_with(b"logs/"))
    };
    let logs = files().chain(plan.removals.iter().map(|removal| &removal.path)).filter(is_log).count();
    lines.extend((objects > 0).then(|| format!("add {}", count(objects, "object"))));
    lines.extend((logs > 0).then(|| format!("update {}", count(logs, "reflog"))));
    lines.into_iter().map(|line| format!("{}: {line}", shown(&repository.dir))).collect()
}

impl Review {
    pub(super) fn new(snapshot: Snapshot, dir: Vec<u8>, plan: Plan, notices: Vec<Notice>) -> Self {
        let largest = largest_in_patch(&snapshot);
        let mut changes = Vec::new();
        for removal in &plan.removals {
            let stats = || [&removal.stat].into_iter().chain(removal.entries.iter().map(|(_, stat)| stat));
            let (kind, files) =
                (removal.stat.kind, stats().filter(|stat| stat.kind != Kind::Directory).count());
            let is_too_large = stats().any(|stat| stat.size > largest);
            let details = [
                (kind == Kind::Directory).then(|| count(files, "file")),
                is_too_large.then(|| "too large for a patch".into()),
            ];
            let is_in_patch =
                matches!(kind, Kind::File | Kind::Symlink) && !is_too_large && Patch::can_hold(&removal.path);
            let details = details.into_iter().flatten().collect();
            changes.push(Planned {
                action: Action::Delete,
                path: removal.path.clone(),
                kind,
                from: None,
                details,
                is_in_patch,
            });
        }
        changes.extend(plan.puts.iter().flat_map(|put| describe_put(put, largest)));
        changes.retain(|change| {
            change.action == Action::Rename || !plan.repositories.is_bookkeeping(&change.path)
        });
        // A new directory is implied if something in it is listed.
        let parents: BTreeSet<_> = plan.puts.iter().map(|put| super::parent(&put.path)).collect();
        changes.retain(|it| {
            it.action != Action::Create || !it.details.is_empty() || !parents.contains(&it.path[..])
        });
        changes.sort_by(|a, b| a.path.cmp(&b.path));

        let history = plan.repositories.all.values().flat_map(|it| describe_repository(&plan, it)).collect();
        let conflicts = plan
            .conflicts
            .iter()
            .map(|(at, reason)| Conflict { path: at.clone(), reason: reason.clone() })
            .collect();
        let ungranted = plan.repositories.ungranted.iter().map(|dir| {
            format!(
                "{}: removing history needs --allow-history-removal, or ApplyOptions::allow_history_removal",
                shown(dir)
            )
        });
        let unwritable = plan
            .unwritable
            .iter()
            .map(|at| format!("{}: it is a FIFO, or a link that leads outside", shown(at)));
        let refusals = ungranted.chain(unwritable).collect();
        let build_output = plan.build_output.clone();
        Self { changes, history, build_output, conflicts, refusals, notices, snapshot, dir, plan }
    }

    /// Whether an apply would do nothing, and leave nothing out, not even build output.
    pub fn is_empty(&self) -> bool {
        self.lines(|_| true).next().is_none()
    }

    fn lines(&self, is_wanted: fn(&&Planned) -> bool) -> impl Iterator<Item = String> {
        let labelled =
            |label, text: &dyn fmt::Display| format!("{label}: {text}").replace(char::is_control, "?");
        (self.changes.iter().filter(is_wanted).map(ToString::to_string))
            .chain(self.history.iter().cloned())
            .chain(self.build_output.iter().map(ToString::to_string))
            .chain(self.build_output.first().map(|_| format!("left out: build output ({BUILD_OUTPUT})")))
            .chain(self.notices.iter().map(move |notice| {
                labelled(if notice.kind == crate::NoticeKind::Denied { "left out" } else { "note" }, notice)
            }))
            .chain(self.conflicts.iter().map(move |conflict| labelled("conflict", conflict)))
            .chain(self.refusals.iter().map(move |refusal| labelled("refused", refusal)))
    }

    /// The changes as a patch from the host's files as they are now, which `git apply` takes in the directory.
    ///
    /// What a patch cannot say comes first, in lines that start with `#`.
    pub async fn patch(&self) -> io::Result<Vec<u8>> {
        let prefix = self.plan.host.root.host_path().map(prefix_on_host).unwrap_or_default();
        let mut patch = Patch::new(&self.snapshot, prefix);
        self.lines(|change| !change.is_in_patch).try_for_each(|line| writeln!(patch.out, "# {line}"))?;
        let files = self.snapshot.files();
        super::patch::write(&self.plan, &mut patch, (&files, &self.dir), largest_in_patch(&self.snapshot))
            .await?;
        Ok(patch.finish())
    }
}

/// The largest file that a patch shows. Comparing two takes several times their size.
fn largest_in_patch(snapshot: &Snapshot) -> u64 {
    snapshot.sandbox.limits.memory as u64 / 16
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines(|_| true).try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lines(|_| true)).finish()
    }
}
