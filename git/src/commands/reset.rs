//! `git reset`.

use super::prelude::*;
use crate::fail::Fail;
use crate::options::QUIET;
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::store::tree::Item;
use crate::store::{EMPTY_BLOB, EMPTY_TREE, Id, Kind};
use crate::work::index::{Entry, INTENDED, Index, SKIPPED};
use crate::work::losses::Losses;

pub const SPEC: Spec = spec(
    "git reset",
    "move the branch, or unstage files",
    "[<commit>] [--] [<pathspec>...]",
    tables!(
        &[
            flag("", "soft", "leave the index and the files"),
            flag("", "mixed", "reset the index too (the default)"),
            flag("", "hard", "reset the files too"),
            flag("", "merge", "the same, but keep changes that are not staged"),
            flag("", "keep", "the same, but keep all local changes"),
            flag("N", "intent-to-add", "note that the files which leave the index will be added"),
            flag("", "refresh", "note the times of unchanged files, and list the others (the default)"),
            flag("", "no-recurse-submodules", "leave submodules as they are (they always are)"),
            super::add::INTERACTIVE,
            QUIET,
        ],
        FROM_FILE
    ),
);

const MODES: [&str; 5] = ["soft", "mixed", "hard", "merge", "keep"];

/// Makes the index hold a tree at these paths. A file that was skipped, or that a sparse checkout lacks, is skipped.
///
/// If it `intends`, a file that the tree lacks stays as one that is to be added.
async fn reset_index(
    g: &mut Git,
    index: &mut Index,
    tree: Id,
    paths: &Pathspec,
    intends: bool,
) -> Result<()> {
    let mut files = g.files(tree, paths).await?;
    for path in index.paths() {
        if !files.contains_key(path) && paths.matches(path)? {
            files.insert(path.clone(), Item::ABSENT);
        }
    }
    let sparse = g.sparse().await?;
    for (path, &item) in &files {
        let is_skipped = match index.entries.get(path) {
            Some(old) => old.is(SKIPPED),
            None => !index.has(path) && !sparse.includes(path)?,
        };
        if let Some(old) = index.entries.get(path).filter(|_| intends && !item.exists()) {
            let item = Item { id: EMPTY_BLOB, ..old.item };
            g.put_object(Kind::Blob, b"").await?;
            index.insert(path, Entry { flags: INTENDED, ..Entry::new(item) })?;
        } else {
            index.set(path, item)?;
        }
        if let Some(Entry { flags, .. }) = index.entries.get_mut(path).filter(|_| is_skipped) {
            *flags |= SKIPPED;
        }
    }
    Ok(())
}

/// Moves HEAD's branch, and notes where it was.
pub async fn move_branch(g: &mut Git, id: Id, name: &[u8]) -> Result<()> {
    let head = g.head().await?;
    if let Some(old) = head.id {
        g.set_ref(b"ORIG_HEAD", old, b"").await?;
    }
    let action = g.env("GIT_REFLOG_ACTION").map(|action| cat!(action, ": updating HEAD"));
    g.set_ref(&head.name, id, &action.unwrap_or(cat!("reset: moving to ", name))).await
}

/// Gives the index and the work tree the files of a tree, as `--hard`, `--merge` or `--keep` does.
async fn reset_files(g: &mut Git, index: &mut Index, tree: Id, mode: &str) -> Result<()> {
    let (all, head) = (g.everything(), g.head_tree().await?);
    let updates = match mode {
        "hard" => return g.reset_hard(index, tree).await,
        "merge" => index.differences(g.files(tree, &all).await?),
        _ => {
            let (updates, staged) = g.two_way(index, head, tree).await?;
            Losses { staged, ..Losses::default() }.check().map(|()| updates)?
        }
    };
    let plan = Box::pin(g.plan_updates(index, updates, true)).await?;
    g.carry_out(index, plan).await?;
    if mode == "keep" { reset_index(g, index, tree, &all, false).await } else { Ok(()) }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, mut name) = (line.words(), cat!("HEAD"));
    if let Some(first) = line.operands.first() {
        if line.paths.is_none() && g.resolve(first).await?.is_none() {
            g.check_is_path(first, true).await?;
        } else {
            if line.paths.is_none() {
                g.check_is_not_path(first).await?;
            }
            name = words.remove(0);
        }
    }
    let (words, mode) = (g.given_paths(&line, words).await?, line.last_of(&MODES).unwrap_or("mixed"));
    let mut paths = g.pathspec(&words)?;
    if let Some(mode) = MODES.into_iter().find(|mode| line.switch(mode) == Some(false)) {
        return Err(exit!(129, "error: unknown option `no-", mode, "'"));
    } else if line.has("N") && mode != "mixed" {
        die!("the option '-N' requires '--mixed'");
    } else if mode == "mixed" && g.top.is_none() && g.config.flag("core.bare") == Some(true) {
        die!("mixed reset is not allowed in a bare repository");
    } else if line.has("mixed") && mode == "mixed" && !paths.is_empty() {
        tell!(g, "warning: --mixed with paths is deprecated; use 'git reset -- <paths>' instead.");
    }
    let target = match g.resolve_as(&name, if paths.is_empty() { Kind::Commit } else { Kind::Tree }).await? {
        None if name != b"HEAD" => die!(
            "Failed to resolve '",
            name,
            "' as a valid ",
            if paths.is_empty() { "revision." } else { "tree." }
        ),
        _ if mode != "mixed" && !paths.is_empty() => die!("Cannot do ", mode, " reset with paths."),
        target => target,
    };
    let tree = if paths.is_empty() { g.tree_of(target).await? } else { target.unwrap_or(EMPTY_TREE) };
    let mut index = g.index_to_edit().await?;
    paths.name_submodules(&index);
    let refreshes = line.switch("refresh") != Some(false) && g.top.is_some();
    if matches!(mode, "soft" | "keep")
        && (!index.conflicts.is_empty() || g.exists(&g.path("MERGE_HEAD")).await)
    {
        die!("Cannot do a ", mode, " reset in the middle of a merge.");
    } else if mode == "mixed" {
        Box::pin(reset_index(g, &mut index, tree, &paths, line.has("N"))).await?;
        if refreshes {
            Box::pin(g.refresh(&mut index, &paths, false)).await?;
        }
    } else if mode != "soft" {
        g.need_work_tree()?;
        Box::pin(reset_files(g, &mut index, tree, mode)).await.map_err(|fail| match fail {
            Fail::Said(text, _) if text.starts_with(b"error") => {
                exit!(128, text, "fatal: Could not reset index file to revision '", name, "'.")
            }
            other => other,
        })?;
    }
    if mode != "soft" {
        g.put_index(&mut index).await?;
    }
    if paths.is_empty() {
        if let Some(id) = target {
            move_branch(g, id, &name).await?;
        }
        g.forget_merge().await?;
    }
    match (mode, target) {
        _ if line.has("q") => {}
        ("hard", Some(id)) => say!(g, "HEAD is now at ", g.oneline(id).await?.trim_ascii_end(), "\n"),
        ("mixed", _) if refreshes => {
            let mut changes = g.diff_work(None, &index, &g.everything(), false).await?;
            changes.dedup_by(|a, b| a.new.path == b.new.path);
            let mut text = cat!(if changes.is_empty() { "" } else { "Unstaged changes after reset:\n" });
            changes.iter().for_each(|change| put!(text, change.status, "\t", change.new.path, "\n"));
            say!(g, text);
        }
        _ => {}
    }
    Ok(0)
}
