//! `git status`.

mod long;
mod short;

use std::collections::BTreeSet;

use super::prelude::*;
use crate::diff::Change;
use crate::diff::options::{Options, PATCH};
use crate::diff::rename::Renames;
use crate::history::ancestry::Tracking;
use crate::options::{NUL, optional};
use crate::pathspec::Pathspec;
use crate::refs::Resolved;
use crate::store::Id;
use crate::store::tree::{Item, SUBMODULE};
use crate::work::index::{Index, SKIPPED};
use crate::work::submodules::Ignoring;
use crate::work::untracked::{Ignored, Search, collapse};

pub const SPEC: Spec = spec(
    "git status",
    "show what has changed",
    "[<pathspec>...]",
    &[
        flag("s", "short", "one line for each path"),
        flag("b", "branch", "add the branch and its upstream to that"),
        optional("", "porcelain", "a format for scripts: v1 or v2"),
        flag("", "long", "the usual format"),
        flag("v", "verbose", "add the staged changes"),
        optional("u", "untracked-files", "no, normal or all"),
        optional("", "ignored", "list ignored files too: traditional, matching or no"),
        optional("", "ignore-submodules", "leave out changes of submodules: all, dirty, untracked or none"),
        flag("", "show-stash", "count the stashes"),
        flag("", "renames", "find renames (the default)"),
        flag("", "no-renames", "do not"),
        NUL,
    ],
);

#[derive(Clone, Copy, PartialEq)]
pub enum Untracked {
    No,
    Normal,
    All,
}

/// What to look for.
pub struct Scope {
    pub paths: Pathspec,
    pub untracked: Untracked,
    ignored: Ignored,
    renames: bool,
    /// The value of `--ignore-submodules`.
    submodules: Option<Vec<u8>>,
    /// The tree to compare with in place of HEAD's, when that commit is being amended.
    base: Option<Id>,
}

impl Scope {
    pub fn new(g: &Git, untracked: Option<&[u8]>) -> Result<Self> {
        let untracked = match untracked.or(g.config.get("status.showuntrackedfiles")).unwrap_or(b"normal") {
            b"no" | b"false" => Untracked::No,
            b"normal" | b"true" => Untracked::Normal,
            b"all" => Untracked::All,
            other => die!("Invalid untracked files mode '", other, "'"),
        };
        let renames = g.config.flag("status.renames").or(g.config.flag("diff.renames")) != Some(false);
        Ok(Self {
            paths: g.everything(),
            untracked,
            ignored: Ignored::Skip,
            renames,
            submodules: None,
            base: None,
        })
    }
}

pub struct Report {
    head: Resolved,
    is_amending: bool,
    tracking: Option<Tracking>,
    /// In a sparse checkout, how many of the tracked files are there, in percent.
    present: Option<usize>,
    pub staged: Vec<Change>,
    unmerged: Vec<(Vec<u8>, [Item; 3])>,
    unstaged: Vec<Change>,
    /// There is no list if they were not looked for.
    untracked: Option<BTreeSet<Vec<u8>>>,
    ignored: BTreeSet<Vec<u8>>,
}

/// The two letters and the words for a conflict.
fn conflict_kind(stages: &[Item; 3]) -> (&'static str, &'static str) {
    match stages.map(Item::exists) {
        [true, false, false] => ("DD", "both deleted:"),
        [false, true, false] => ("AU", "added by us:"),
        [true, true, false] => ("UD", "deleted by them:"),
        [false, false, true] => ("UA", "added by them:"),
        [true, false, true] => ("DU", "deleted by us:"),
        [false, true, true] => ("AA", "both added:"),
        _ => ("UU", "both modified:"),
    }
}

impl Report {
    pub async fn gather(g: &mut Git, index: &Index, scope: &Scope) -> Result<Self> {
        let (head, paths) = (g.head().await?, &scope.paths);
        let tree = scope.base.unwrap_or(g.tree_of(head.id).await?);
        let mut staged = g.diff_index(tree, index, paths).await?;
        let mut unstaged = g.diff_work(None, index, paths, false).await?;
        let usual: &[u8] = if scope.untracked == Untracked::No { b"untracked" } else { b"none" };
        g.add_dirt(&mut unstaged, index, paths, Ignoring { given: scope.submodules.as_deref(), usual })
            .await?;
        if scope.submodules.as_deref() == Some(b"all") {
            staged.retain(|change| change.new.item.mode.max(change.old.item.mode) != SUBMODULE);
        }
        let unmerged = staged
            .iter()
            .filter_map(|change| Some((change.new.path.clone(), *index.conflicts.get(&change.new.path)?)))
            .collect();
        for list in [&mut staged, &mut unstaged] {
            list.retain(|change| !index.conflicts.contains_key(&change.new.path));
            if scope.renames {
                *list = g.find_renames(std::mem::take(list), Renames::USUAL).await?;
            }
        }
        let (mut untracked, mut ignored) = (None, BTreeSet::new());
        if scope.untracked != Untracked::No {
            let collapses = scope.untracked == Untracked::Normal;
            let wanted =
                if scope.ignored == Ignored::Occupied && !collapses { Ignored::Files } else { scope.ignored };
            let found = g
                .untracked(
                    index,
                    paths,
                    &Search { standard: true, ignored: wanted, sample: collapses, ..Search::default() },
                )
                .await?;
            ignored = if wanted == Ignored::Occupied {
                collapse(&found.ignored, &found.untracked, index, paths)?
            } else {
                found.ignored
            };
            let mut list = if collapses {
                collapse(&found.untracked, &BTreeSet::new(), index, paths)?
            } else {
                found.untracked
            };
            // A directory that has taken a tracked file's place shows only as that file's deletion.
            list.retain(|path| !path.strip_suffix(b"/").is_some_and(|dir| index.has(dir)));
            untracked = Some(list);
        }
        let tracking = if let Some(branch) = head.branch() { g.tracking(branch).await? } else { None };
        let present = (g.is_sparse() && !index.entries.is_empty()).then(|| {
            let skipped = index.entries.values().filter(|entry| entry.is(SKIPPED)).count();
            100 - 100 * skipped / index.staged().len()
        });
        Ok(Self {
            head,
            present,
            is_amending: scope.base.is_some(),
            tracking,
            staged,
            unmerged,
            unstaged,
            untracked,
            ignored,
        })
    }
}

/// Prints the usual report, as other commands do. `is_commit` changes a few words.
pub async fn show(g: &mut Git, index: &Index, is_commit: bool, base: Option<Id>) -> Result<()> {
    let report = Box::pin(Report::gather(g, index, &Scope { base, ..Scope::new(g, None)? })).await?;
    Box::pin(long::show(g, &report, is_commit, false)).await
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut scope = Scope::new(g, line.has("u").then(|| line.value("u").unwrap_or(b"all")))?;
    scope.paths = g.pathspec(&line.words())?;
    scope.renames = line.switch("renames").unwrap_or(scope.renames);
    scope.ignored = match line.value("ignored") {
        None | Some(b"traditional") if line.has("ignored") => Ignored::Occupied,
        None | Some(b"no") => Ignored::Skip,
        Some(b"matching") => Ignored::Matching,
        Some(other) => die!("Invalid ignored mode '", other, "'"),
    };
    scope.submodules = match line.value("ignore-submodules") {
        None => line.has("ignore-submodules").then(|| cat!("all")),
        Some(level @ (b"all" | b"dirty" | b"untracked" | b"none")) => Some(level.to_vec()),
        Some(other) => die!("bad --ignore-submodules argument: ", other),
    };
    let index = g.index().await?;
    let report = Box::pin(Report::gather(g, &index, &scope)).await?;
    let stashes = if line.has("show-stash") { g.reflog(b"refs/stash").await?.len() } else { 0 };
    let configured = (g.config.flag("status.short") == Some(true)).then_some("short");
    let format =
        line.last_of(&["short", "porcelain", "long"]).or(line.has("z").then_some("porcelain")).or(configured);
    let style = short::Style {
        nul: line.has("z"),
        is_porcelain: format == Some("porcelain"),
        branch: line.has("b") || format == Some("short") && g.config.flag("status.branch") == Some(true),
    };
    if g.config.flag("status.relativepaths") == Some(false) {
        g.prefix.clear();
    }
    match (format, line.value("porcelain")) {
        (Some("porcelain"), Some(b"v2" | b"2")) => short::show_v2(g, &report, &index, style, stashes).await?,
        (Some("porcelain"), None | Some(b"v1" | b"1")) => {
            g.prefix.clear();
            short::show(g, &report, style).await?;
        }
        (Some("porcelain"), Some(other)) => die!("unsupported porcelain version '", other, "'"),
        (Some("short"), _) => short::show(g, &report, style).await?,
        _ if line.count("v") > 1 => return Err(crate::fail::refuse_with("-vv", "run git diff")),
        _ => long::show(g, &report, false, line.has("v")).await?,
    }
    if stashes > 0 && matches!(format, None | Some("long")) {
        say!(g, "Your stash currently has ", stashes, if stashes == 1 { " entry\n" } else { " entries\n" });
    }
    Ok(0)
}

async fn show_staged(g: &mut Git, report: &Report) -> Result<()> {
    g.show_changes(&report.staged, &Options::new(g, PATCH)).await.map(drop)
}
