//! `git status`.

mod long;
mod operation;
mod short;

use std::collections::BTreeSet;

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::{number, relative};
use crate::color::painted;
use crate::column::Columns;
use crate::config::truth;
use crate::diff::Change;
use crate::diff::options::{Options, similarity};
use crate::diff::rename::Renames;
use crate::history::ancestry::Tracking;
use crate::options::optional;
use crate::pathspec::Pathspec;
use crate::refs::Resolved;
use crate::store::Id;
use crate::store::tree::{Item, SUBMODULE};
use crate::work::index::{Index, SKIPPED};
use crate::work::submodules::Ignoring;
use crate::work::untracked::{Ignored, Search, collapse};

/// The options that `commit` has too.
pub const SHARED: &[Opt] = &[
    flag("", "long", "report in the usual format"),
    flag("z", "null", "end each record with NUL, and quote no path"),
    flag("v", "verbose", "add the staged changes; twice, the others too"),
    optional("u", "untracked-files", "no, normal or all"),
    flag("", "ahead-behind", "count the commits that the upstream has and lacks (the default)"),
];

pub const SPEC: Spec = spec(
    "git status",
    "show what has changed",
    "[<pathspec>...]",
    tables!(
        &[
            flag("s", "short", "one line for each path"),
            flag("b", "branch", "add the branch and its upstream to that"),
            optional("", "porcelain", "a format for scripts: v1 or v2"),
            optional("", "ignored", "list ignored files too: traditional, matching or no"),
            optional(
                "",
                "ignore-submodules",
                "leave out changes of submodules: all, dirty, untracked or none"
            ),
            optional("", "column", "list untracked files in columns"),
            flag("", "show-stash", "count the stashes"),
            flag("", "renames", "find renames (the default)"),
            optional("M", "find-renames", "find those of this similarity"),
        ],
        SHARED
    ),
);

#[derive(Clone, Copy, PartialEq)]
pub enum Untracked {
    No,
    Normal,
    All,
}

/// What a report is for, which changes some of its words.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Status,
    Commit,
    /// The comments of a message, which may have its line of scissors already.
    Template {
        is_cut: bool,
    },
}

/// What to look for.
pub struct Scope {
    pub paths: Pathspec,
    pub untracked: Untracked,
    ignored: Ignored,
    renames: Option<Renames>,
    /// The value of `--ignore-submodules`.
    submodules: Option<Vec<u8>>,
    /// The tree to compare with in place of HEAD's, when that commit is being amended.
    pub base: Option<Id>,
    counts_stashes: bool,
    counts_commits: bool,
    columns: Columns,
}

impl Scope {
    pub fn new(g: &Git, untracked: Option<&[u8]>) -> Result<Self> {
        let mode = untracked.or(g.config.get("status.showuntrackedfiles")).unwrap_or(b"normal");
        let untracked = match (mode, truth(Some(mode))) {
            (_, Some(false)) => Untracked::No,
            (b"normal", _) | (_, Some(true)) => Untracked::Normal,
            (b"all", _) => Untracked::All,
            _ => die!("Invalid untracked files mode '", mode, "'"),
        };
        let renames = match g.config.get("status.renames") {
            Some(b"copy" | b"copies") => Some(Renames { copies: true, ..Renames::USUAL }),
            Some(other) => (truth(Some(other)) != Some(false)).then_some(Renames::USUAL),
            None => Options::new(g, 0).renames,
        };
        Ok(Self {
            paths: g.everything(),
            untracked,
            ignored: Ignored::Skip,
            renames,
            submodules: None,
            base: None,
            columns: Columns::new(g, "status", None)?,
            counts_stashes: g.config.flag("status.showstash") == Some(true),
            counts_commits: g.config.flag("status.aheadbehind") != Some(false),
        })
    }

    /// As the options [`SHARED`] ask.
    pub fn parse(g: &Git, line: &Line) -> Result<Self> {
        let mut scope = Self::new(g, line.has("u").then(|| line.value("u").unwrap_or(b"all")))?;
        scope.counts_stashes = line.switch("show-stash").unwrap_or(scope.counts_stashes);
        scope.counts_commits =
            line.switch("ahead-behind").unwrap_or(scope.counts_commits || format(line) == Some("porcelain"));
        Ok(scope)
    }
}

/// The format that a line asks for.
pub fn format(line: &Line) -> Option<&'static str> {
    line.last_of(&["short", "porcelain", "long"]).or(line.has("z").then_some("porcelain"))
}

pub struct Report {
    head: Resolved,
    is_amending: bool,
    /// Whether the next commit will have no parent.
    is_initial: bool,
    pub can_commit: bool,
    tracking: Option<Tracking>,
    counts_commits: bool,
    stashes: usize,
    columns: Columns,
    /// The escape sequence for each of [`SLOTS`], if there is colour.
    colors: Vec<String>,
    /// The directory from which paths are shown.
    prefix: Vec<u8>,
    /// In a sparse checkout, how many of the tracked files are there, in percent.
    present: Option<usize>,
    pub staged: Vec<Change>,
    unmerged: Vec<(Vec<u8>, [Item; 3])>,
    unstaged: Vec<Change>,
    /// There is no list if they were not looked for.
    untracked: Option<BTreeSet<Vec<u8>>>,
    ignored: BTreeSet<Vec<u8>>,
}

/// What may be coloured, and its usual colour.
const SLOTS: [(&str, &str); 8] = [
    ("added", "green"),
    ("changed", "red"),
    ("untracked", "red"),
    ("unmerged", "red"),
    ("branch", ""),
    ("nobranch", "red"),
    ("localbranch", "green"),
    ("remotebranch", "red"),
];

fn colors(g: &Git) -> Result<Vec<String>> {
    if g.config.get("color.status.header").is_some() {
        g.inexact("color.status.header is not followed");
    }
    let name = |slot| {
        if slot == "added" && g.config.get("color.status.updated").is_some() { "updated" } else { slot }
    };
    SLOTS.iter().map(|&(slot, usual)| g.color("status", name(slot), usual)).collect()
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
        let is_summed =
            g.config.get("status.submodulesummary").is_some_and(|value| truth(Some(value)) != Some(false));
        if is_summed && staged.iter().chain(&unstaged).any(|change| change.new.item.mode == SUBMODULE) {
            g.inexact("status.submoduleSummary is set, but the commits of submodules are not listed");
        }
        let unmerged: Vec<_> = staged
            .iter()
            .filter_map(|change| Some((change.new.path.clone(), *index.conflicts.get(&change.new.path)?)))
            .collect();
        for list in [&mut staged, &mut unstaged] {
            list.retain(|change| !index.conflicts.contains_key(&change.new.path));
            if let Some(mut renames) = scope.renames {
                renames.limit = g.config.get("status.renamelimit").and_then(number);
                *list = g.find_renames(std::mem::take(list), renames).await?;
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
        let is_initial = match head.id {
            Some(id) => scope.base.is_some() && g.commit(id).await?.parents.is_empty(),
            None => true,
        };
        let is_relative = g.config.flag("status.relativepaths") != Some(false);
        Ok(Self {
            head,
            is_initial,
            columns: scope.columns,
            colors: if g.is_color_configured("status") { colors(g)? } else { Vec::new() },
            can_commit: !staged.is_empty() || unmerged.is_empty() && g.exists(&g.path("MERGE_HEAD")).await,
            counts_commits: scope.counts_commits,
            stashes: if scope.counts_stashes { g.reflog(b"refs/stash").await?.len() } else { 0 },
            prefix: if is_relative { g.prefix.clone() } else { Vec::new() },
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

    /// Text in the colour of one of [`SLOTS`].
    fn paint(&self, slot: &str, text: impl AsRef<[u8]>) -> Vec<u8> {
        let color = SLOTS.iter().zip(&self.colors).find(|(known, _)| known.0 == slot);
        painted(color.map_or("", |(_, color)| color), text.as_ref())
    }

    /// Has it printed without colour, as a file or a script needs it.
    pub fn remove_colors(&mut self) {
        self.colors.clear();
    }

    /// A path as the report shows it.
    fn name(&self, g: &Git, path: &[u8]) -> Vec<u8> {
        g.quote(&relative(path, &self.prefix)).into()
    }

    /// Whether the branch is not level with its upstream, and that is all that is to be said.
    fn is_different(&self) -> bool {
        let gap = self.tracking.as_ref().and_then(|tracking| tracking.gap);
        !self.counts_commits && gap.is_some_and(|gap| gap != (0, 0))
    }

    /// Prints it in the format that a line, or else the settings, ask for.
    pub async fn show(
        mut self,
        g: &mut Git,
        line: &Line,
        index: &Index,
        purpose: Purpose,
        verbose: usize,
    ) -> Result<()> {
        let is_short = purpose == Purpose::Status
            && line.switch("short").or(g.config.flag("status.short")) == Some(true);
        let format = format(line).or(is_short.then_some("short"));
        let usual = format == Some("short") && !line.has("z") && g.config.flag("status.branch") == Some(true);
        let style = short::Style {
            nul: line.has("z"),
            is_porcelain: format == Some("porcelain"),
            branch: line.switch("branch").unwrap_or(usual),
        };
        let text = match (format, line.value("porcelain")) {
            (Some("porcelain"), Some(b"v2" | b"2")) => {
                Box::pin(short::version_2(g, &self, index, style)).await?
            }
            (Some("porcelain"), None | Some(b"v1" | b"1")) => {
                self.prefix.clear();
                self.remove_colors();
                short::text(g, &self, style)
            }
            (Some("porcelain"), Some(other)) => die!("unsupported porcelain version '", other, "'"),
            (Some("short"), _) => short::text(g, &self, style),
            _ if style.nul => die!("options '--long' and '-z' cannot be used together"),
            _ => return Box::pin(self.show_long(g, purpose, verbose)).await,
        };
        Ok(g.p.write(&text).await?)
    }
}

/// Prints the usual report, as other commands do. `is_commit` changes a few words.
pub async fn show(g: &mut Git, index: &Index, is_commit: bool, base: Option<Id>) -> Result<()> {
    let report = Box::pin(Report::gather(g, index, &Scope { base, ..Scope::new(g, None)? })).await?;
    Box::pin(report.show_long(g, if is_commit { Purpose::Commit } else { Purpose::Status }, 0)).await
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut scope = Scope::parse(g, &line)?;
    (scope.paths, scope.columns) = (g.pathspec(&line.words())?, Columns::new(g, "status", Some(&line))?);
    if let Some(finds) = line.switch("renames") {
        scope.renames = finds.then_some(Renames::USUAL);
    }
    if line.has("M") {
        let text = line.value("M").unwrap_or_default();
        let least = similarity(text.strip_prefix(b"=").unwrap_or(text))?;
        scope.renames = Some(Renames { least, ..scope.renames.unwrap_or(Renames::USUAL) });
    }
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
    if scope.ignored == Ignored::Matching && scope.untracked == Untracked::No {
        die!("Unsupported combination of ignored and untracked-files arguments");
    }
    let index = g.index().await?;
    let report = Box::pin(Report::gather(g, &index, &scope)).await?;
    Box::pin(report.show(g, &line, &index, Purpose::Status, line.count("v"))).await.map(|()| 0)
}
