//! `git reset`.

use super::prelude::*;
use crate::fail::Fail;
use crate::options::QUIET;
use crate::pathspec::Pathspec;
use crate::store::tree::Item;
use crate::store::{Id, Kind};
use crate::work::index::{Entry, Index, SKIPPED};

pub const SPEC: Spec = spec(
    "git reset",
    "move the branch, or unstage files",
    "[<commit>] [--] [<pathspec>...]",
    &[
        flag("", "soft", "leave the index and the files"),
        flag("", "mixed", "reset the index too (the default)"),
        flag("", "hard", "reset the files too"),
        super::add::INTERACTIVE,
        QUIET,
    ],
);

/// Makes the index hold a tree at these paths. A file that was skipped, or that a sparse checkout lacks, is skipped.
async fn reset_index(g: &mut Git, index: &mut Index, tree: Id, paths: &Pathspec) -> Result<()> {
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
        index.set(path, item)?;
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
    g.set_ref(&head.name, id, &cat!("reset: moving to ", name)).await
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
    let (paths, mode) = (g.pathspec(&words)?, line.last_of(&["soft", "mixed", "hard"]).unwrap_or("mixed"));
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
    let tree =
        if paths.is_empty() { g.tree_of(target).await? } else { target.unwrap_or(crate::store::EMPTY_TREE) };
    let mut index = g.index_to_edit().await?;
    if mode != "soft" {
        g.need_work_tree()?;
        if mode == "hard" {
            g.reset_hard(&mut index, tree).await.map_err(|fail| match fail {
                Fail::Said(text, _) if text.starts_with(b"error") => {
                    exit!(128, text, "fatal: Could not reset index file to revision '", name, "'.")
                }
                other => other,
            })?
        } else {
            reset_index(g, &mut index, tree, &paths).await?
        }
        g.put_index(&mut index).await?;
    } else if !index.conflicts.is_empty() || g.exists(&g.path("MERGE_HEAD")).await {
        die!("Cannot do a soft reset in the middle of a merge.");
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
        ("mixed", _) => {
            let mut changes = g.diff_work(None, &index, &g.everything(), false).await?;
            changes.dedup_by(|a, b| a.new.path == b.new.path);
            say!(g, if changes.is_empty() { "" } else { "Unstaged changes after reset:\n" });
            for change in changes {
                say!(g, change.status, "\t", change.new.path, "\n");
            }
        }
        _ => {}
    }
    Ok(0)
}
