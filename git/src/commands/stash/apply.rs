//! Bringing a stash back.

use std::collections::BTreeSet;

use crate::commands::status;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::Id;
use crate::store::object::Commit;
use crate::store::tree::Files;
use crate::work::checkout::Moves;
use crate::work::index::Index;

/// Merges the stashed files into the work tree, and says whether that went cleanly.
async fn merge(
    g: &mut Git,
    index: &mut Index,
    base: Id,
    stash: &Commit,
    staged: Option<Files>,
    quiet: bool,
) -> Result<bool> {
    if base == stash.tree {
        say!(g, "Already up to date.\n");
    }
    let merged = Box::pin(g.merge_into(index, base, stash.tree)).await?;
    let mut touched = merged.updates.clone();
    touched.extend(
        merged
            .conflicts
            .keys()
            .filter(|&path| !merged.updates.contains_key(path))
            .map(|path| (path.clone(), index.item(path))),
    );
    if let Some(complaint) = g.losses(index, &touched, BTreeSet::new(), "merge").await? {
        tell!(g, complaint);
        return Ok(false);
    }
    let before = index.clone();
    let plan = g.plan(Moves::of_both(touched.clone())).await?;
    g.carry_out(index, plan).await?;
    let is_clean = merged.conflicts.is_empty();
    for (path, stages) in merged.conflicts {
        index.remove(&path);
        index.conflicts.insert(path, stages);
    }
    if is_clean {
        // Only new files stay staged, unless the stash's own index is wanted.
        for path in touched.keys().filter(|path| staged.is_some() || before.has(path)) {
            index.set(path, before.item(path))?;
        }
        staged.iter().flatten().try_for_each(|(path, &item)| index.set(path, item))?;
    }
    g.put_index(index).await?;
    if !quiet || !is_clean {
        say!(g, merged.messages);
    }
    Ok(is_clean)
}

pub async fn run(g: &mut Git, stash: &Commit, restores_index: bool, quiet: bool) -> Result {
    let mut index = g.index_to_edit().await?;
    for path in index.conflicts.keys() {
        say!(g, path, ": needs merge\n");
    }
    if !index.conflicts.is_empty() {
        tell!(g, "error: could not write index");
        return Ok(1);
    }
    let (base, mut staged) = (g.tree_of(Some(stash.parents[0])).await?, None);
    let untracked = g.tree_of(stash.parents.get(2).copied()).await?;
    let untracked = g.files(untracked, &g.everything()).await?;
    // These come back last, so a refusal of one must come before the rest is merged.
    g.plan(Moves::of_files(untracked.clone())).await?;
    let stashed_index = g.tree_of(Some(stash.parents[1])).await?;
    if restores_index && stashed_index != base {
        let merged = Box::pin(g.merge_into(&index, base, stashed_index)).await?;
        if !merged.conflicts.is_empty() {
            tell!(g, "error: conflicts in index. Try without --index.");
            return Ok(1);
        }
        if let Some(head) = g.head().await?.id.filter(|_| !merged.updates.is_empty()) {
            crate::commands::reset::move_branch(g, head, b"HEAD").await?;
        }
        staged = Some(merged.updates);
    }
    let mut is_clean = merge(g, &mut index, base, stash, staged, quiet).await?;
    if !is_clean && restores_index {
        tell!(g, "Index was not unstashed.");
    }
    let (mut free, mut is_blocked) = (Files::new(), false);
    for (path, item) in untracked {
        let mut is_taken = g.exists(&path).await;
        for dir in crate::bytes::ancestors(&path) {
            is_taken |= g.p.lstat(dir).await.is_ok_and(|found| !found.is_dir());
        }
        if is_taken {
            tell!(g, path, " already exists, no checkout");
            (is_blocked, is_clean) = (true, false);
        } else {
            free.insert(path, item);
        }
    }
    let plan = g.plan(Moves::of_files(free)).await?;
    g.carry_out(&mut index, plan).await?;
    if is_blocked {
        tell!(g, "error: could not restore untracked files from stash");
    }
    if !quiet {
        status::show(g, &index, false, None).await?;
    }
    Ok(u8::from(!is_clean))
}
