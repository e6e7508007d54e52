//! `git checkout`, and moving HEAD to another branch or commit.

use super::prelude::*;
use super::restore::{FOR_PATHS, Restoration, restore, side};
use super::switch::{SHARED, plan};
use crate::bytes::counted;
use crate::diff::options::{Options, STATUSES};
use crate::fail::Fail;
use crate::merge::MergeOptions;
use crate::merge::text::Style;
use crate::options::value;
use crate::refs::{Resolved, plain};
use crate::store::{Id, Kind};
use crate::work::index::Index;

pub const SPEC: Spec = spec(
    "git checkout",
    "switch branches, or bring files back",
    "[<branch>] [--] [<pathspec>...]",
    tables!(
        &[
            value("b", "", "make this branch"),
            value("B", "", "make it, or move it here"),
            flag("l", "", "keep a reflog for it, whatever the settings say"),
        ],
        SHARED,
        FOR_PATHS
    ),
);

pub const DETACHED: &str = "'.

You are in 'detached HEAD' state. You can look around, make experimental
changes and commit them, and you can discard any commits you make in this
state without impacting any branches by switching back to a branch.

If you want to create a new branch to retain commits you create, you may
do so (now or later) by using -c with the switch command. Example:

  git switch -c <new-branch-name>

Or undo this operation with:

  git switch -

Turn off this advice by setting config variable advice.detachedHead to false
";

/// A move of HEAD.
#[derive(Default)]
pub struct Move {
    /// What the user called the place, if they named one.
    pub name: Option<Vec<u8>>,
    /// Where HEAD will be. An unborn branch is nowhere.
    pub commit: Option<Id>,
    /// The branch to be on, by its short name.
    pub branch: Option<Vec<u8>>,
    pub creates: bool,
    pub track: Option<bool>,
    /// Whether a new branch follows what its starting point follows.
    pub inherits: bool,
    pub is_orphan: bool,
    pub force: bool,
    /// The style of markers, if local changes that are in the way are to be merged.
    pub merge: Option<Style>,
    /// Whether another work tree may be on the branch too.
    pub shares: bool,
    pub quiet: bool,
    /// Whether being detached needs explaining.
    pub explains: bool,
}

/// Says what a detached HEAD leaves behind.
async fn leave_detached(g: &mut Git, old: Id, new: Option<Id>) -> Result<()> {
    let mut kept = Vec::from_iter(new);
    for id in g.list_refs(b"refs/").await?.into_values() {
        kept.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    let lost = g.between(&kept, &[old]).await?;
    if lost.is_empty() {
        tell!(g, "Previous HEAD position was ", g.oneline(old).await?);
        return Ok(());
    }
    tell!(
        g,
        "Warning: you are leaving ",
        counted(lost.len(), "commit"),
        " behind, not connected to\nany of your branches:\n"
    );
    for &id in &lost[..if lost.len() > 5 { 4 } else { lost.len() }] {
        tell!(g, "  ", g.oneline(id).await?);
    }
    tell!(g, if lost.len() > 5 { format!(" ... and {} more.\n", lost.len() - 4) } else { String::new() });
    if g.advises("detachedhead") {
        let them = if lost.len() == 1 { "it" } else { "them" };
        tell!(
            g,
            "If you want to keep ",
            them,
            " by creating a new branch, this may be a good time\nto do so with:\n"
        );
        tell!(g, " git branch <new-branch-name> ", g.short(old).await?, "\n");
    }
    Ok(())
}

/// Merges the edits of the work tree into the tree `to`, where they are in the way of a plain switch.
async fn carry_edits(g: &mut Git, index: &mut Index, old: &Resolved, to: &Move, style: Style) -> Result<()> {
    let (from, tree, all) = (g.tree_of(old.id).await?, g.tree_of(to.commit).await?, g.everything());
    let staged = g.diff_index(from, index, &all).await?;
    if !staged.is_empty() {
        let paths = bstr::join(" ", staged.iter().map(|change| &change.new.path));
        die!("cannot continue with staged changes in the following files:\n", paths);
    }
    for change in g.diff_work(None, index, &all, false).await? {
        g.stage(index, &change.new.path).await?;
    }
    let local = g.put_tree(&index.files()).await?;
    let base = match (old.branch(), old.id) {
        (None, Some(id)) => g.short(id).await?.into(),
        (branch, _) => branch.unwrap_or_default().to_vec(),
    };
    let mut options = MergeOptions::new(g, [&base, to.name.as_deref().unwrap_or(b"HEAD"), b"local"])?;
    options.text.style = style;
    let merged = Box::pin(g.merge_trees([from, tree, local], &options)).await?;
    Box::pin(g.switch_tree(index, local, merged.tree)).await?;
    // The edits were not staged, and stay so.
    for (path, item) in index.differences(g.files(tree, &all).await?) {
        index.set(&path, item)?;
    }
    merged.conflicts.keys().for_each(|path| index.remove(path));
    index.conflicts = merged.conflicts;
    Ok(())
}

async fn move_files(g: &mut Git, old: &Resolved, to: &Move) -> Result<()> {
    let mut index = g.index_to_edit().await?;
    let (from, tree, all) = (g.tree_of(old.id).await?, g.tree_of(to.commit).await?, g.everything());
    let is_changed = if to.force {
        g.reset_hard(&mut index, tree).await?;
        true
    } else if !index.conflicts.is_empty() {
        for path in index.conflicts.keys() {
            say!(g, path, ": needs merge\n");
        }
        return Err(exit!(1, "error: you need to resolve your current index first"));
    } else {
        match (Box::pin(g.switch_tree(&mut index, from, tree)).await, to.merge) {
            (Err(Fail::Said(_, 1)), Some(style)) => {
                Box::pin(carry_edits(g, &mut index, old, to, style)).await.map(|()| true)?
            }
            (outcome, _) => outcome?,
        }
    };
    if is_changed {
        g.put_index(&mut index).await?;
    }
    if !to.force && !to.quiet && to.commit.is_some() {
        let files = g.files(tree, &all).await?;
        let changes = g.diff_work(Some(&files), &index, &all, false).await?;
        g.show_changes(&changes, &Options::new(g, STATUSES)).await?;
    }
    Ok(())
}

pub async fn move_head(g: &mut Git, to: Move) -> Result {
    let (mut old, full) = (g.head().await?, to.branch.as_ref().map(|branch| cat!("refs/heads/", branch)));
    // A HEAD that leads to no object is mended by going somewhere else.
    if let Some(id) = old.id
        && !g.has_object(id).await?
    {
        old.id = None;
    }
    let existed = if let Some(full) = &full { g.ref_id(full).await?.is_some() } else { false };
    if let Some(full) = &full {
        g.check_ref_is_free(full).await?;
        if let Some(place) =
            g.other_checkout(full).await?.filter(|_| !to.shares && (to.creates || old.name != *full))
        {
            die!("'", plain(full), "' is already used by worktree at '", place, "'");
        }
    }
    if to.name.is_some() || to.force || to.commit != old.id || to.is_orphan && old.id.is_some() {
        Box::pin(move_files(g, &old, &to)).await?;
    }
    if let Some(id) = old.id.filter(|_| old.branch().is_none() && old.id != to.commit && !to.quiet) {
        Box::pin(leave_detached(g, id, to.commit)).await?;
    }
    let name = to.name.as_deref().unwrap_or(b"HEAD");
    let from = old.branch().map_or(cat!(old.id.unwrap_or(crate::store::NULL)), <[u8]>::to_vec);
    let why = cat!("checkout: moving from ", from, " to ", to.branch.as_deref().unwrap_or(name));
    let why = g.env("GIT_REFLOG_ACTION").map_or(why, <[u8]>::to_vec);
    g.skip_hooks(&["post-checkout"]).await;
    g.forget_merge().await?;
    let (Some(full), Some(branch)) = (full, &to.branch) else {
        let id = to.commit.ok_or_else(|| fatal!("You are on a branch yet to be born"))?;
        g.set_ref(b"HEAD", id, &why).await?;
        if !to.quiet {
            if to.explains && old.branch().is_some() && g.advises("detachedhead") {
                tell!(g, "Note: switching to '", name, DETACHED);
            }
            tell!(g, "HEAD is now at ", g.oneline(id).await?);
        }
        return Ok(0);
    };
    // HEAD moves even if the branch's upstream cannot be recorded, since the files already have.
    let made = match to.commit.filter(|_| to.creates && !to.is_orphan) {
        Some(id) => {
            Box::pin(g.make_branch(branch, id, name, to.track.filter(|_| !to.inherits), to.quiet)).await
        }
        None => Ok(()),
    };
    if made.is_ok() || g.ref_id(&full).await?.is_some() {
        g.link_ref(b"HEAD", &full, Some(&why)).await?;
    }
    made?;
    if !to.quiet {
        let words = match (old.name == full && old.id.is_some(), to.creates, existed) {
            (true, true, _) => "Reset branch",
            (true, false, _) => "Already on",
            (_, true, true) => "Switched to and reset branch",
            (_, true, false) => "Switched to a new branch",
            _ => "Switched to branch",
        };
        tell!(g, words, " '", branch, "'");
        if let Some(tracking) = g.tracking(branch).await?.filter(|_| existed) {
            say!(g, tracking.sentences(g.advises("statushints"), true));
        }
    }
    Ok(0)
}

/// The commit or tree that a name gives, where `A...B` is the one merge base of two commits.
pub async fn resolve_place(g: &mut Git, name: &[u8], kind: Kind) -> Result<Option<Id>> {
    let Some((one, other)) = name.split_once_str("...") else { return g.resolve_as(name, kind).await };
    let mut ends = Vec::new();
    for end in [one, other] {
        ends.extend(g.resolve_as(if end.is_empty() { b"HEAD" } else { end }, Kind::Commit).await?);
    }
    let [one, other] = ends[..] else { return Ok(None) };
    let [base] = Box::pin(g.merge_bases(one, &[other])).await?[..] else { return Ok(None) };
    g.peel(base, Some(kind)).await
}

async fn check_out_paths(g: &mut Git, line: &Line) -> Result {
    let mut words = line.words();
    let first = line.operands.first().map(|word| &word[..]);
    let source = if let Some(name) = first { resolve_place(g, name, Kind::Tree).await? } else { None };
    match first {
        Some(name) if source.is_none() && line.paths.is_some() => die!("invalid reference: ", name),
        _ if line.paths.is_some() && line.operands.len() > 1 => {
            die!("only one reference expected, ", line.operands.len(), " given.")
        }
        Some(name) if source.is_some() && line.paths.is_none() && words.len() > 1 => {
            g.check_is_not_path(name).await?;
        }
        _ => {}
    }
    words.drain(..usize::from(source.is_some()));
    let words = g.given_paths(line, words).await?;
    match (line.value("b").or(line.value("B")).or(line.value("orphan")), &words[..]) {
        (_, []) if line.has("pathspec-from-file") => return Ok(0),
        (_, []) => die!("Cannot switch branch to a non-commit '", first.unwrap_or_default(), "'"),
        (Some(branch), [only]) if source.is_none() => {
            die!("'", only, "' is not a commit and a branch '", branch, "' cannot be created from it")
        }
        _ if line.switch("track").is_some() => die!("'--track' cannot be used with updating paths"),
        (Some(branch), _) => {
            die!("Cannot update paths and switch to branch '", branch, "' at the same time.")
        }
        _ if line.has("d") && line.has("pathspec-from-file") => {
            die!("options '--pathspec-from-file' and '--detach' cannot be used together")
        }
        (_, [first, ..]) if line.has("d") => {
            die!("git checkout: --detach does not take a path argument '", first, "'")
        }
        _ => {}
    }
    let (removes, passes_conflicts) = (line.switch("overlay") == Some(false), line.has("f"));
    let how = Restoration { source, to_index: source.is_some(), to_files: true, removes, passes_conflicts };
    let (count, remade) = Box::pin(restore(g, line, &words, how)).await?;
    let mut text =
        if remade > 0 { cat!("Recreated ", counted(remade, "merge conflict"), "\n") } else { Vec::new() };
    if remade == 0 || count > remade {
        let from = if let Some(tree) = source { g.short(tree).await? } else { "the index".into() };
        put!(text, "Updated ", counted(count - remade, "path"), " from ", from, "\n");
    }
    if line.paths.is_none() && !line.has("q") {
        g.p.write_stderr(&text).await;
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let typed = line.operands.first().map(|word| &word[..]);
    let plan = if line.words().len() > usize::from(typed.is_some())
        || line.last_of(&["pathspec-from-file", "pathspec-file-nul"]).is_some()
    {
        None
    } else {
        Box::pin(plan(g, &line, typed, ["b", "B"])).await?
    };
    match plan {
        None => Box::pin(check_out_paths(g, &line)).await,
        Some(_) if side(&line).is_some() && typed.is_none() => {
            die!("'--ours/--theirs' needs the paths to check out")
        }
        Some(_) if side(&line).is_some() => die!("'--ours/--theirs' cannot be used with switching branches"),
        Some(_) if line.switch("overlay").is_some() => {
            die!("'--[no]-overlay' cannot be used with switching branches")
        }
        Some(to) if !to.creates && !line.has("d") && to.name.as_ref().is_none_or(|name| name == b"HEAD") => {
            let head = g.head().await?;
            head.id.ok_or_else(|| fatal!("You are on a branch yet to be born"))?;
            move_files(g, &head, &to).await?;
            if let Some(tracking) = g.tracking(head.branch().unwrap_or_default()).await?.filter(|_| !to.quiet)
            {
                say!(g, tracking.sentences(g.advises("statushints"), true));
            }
            Ok(0)
        }
        Some(to) => {
            if let Some(branch) = to.branch.as_ref().filter(|_| to.creates && line.has("l")) {
                g.append(&g.path(cat!("logs/refs/heads/", branch)), b"").await?;
            }
            move_head(g, to).await
        }
    }
}
