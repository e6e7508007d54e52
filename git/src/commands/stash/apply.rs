//! Bringing a stash back.

use crate::commands::status;
use crate::diff::Change;
use crate::fail::Result;
use crate::merge::{MergeOptions, Merged};
use crate::repo::Git;
use crate::store::Id;
use crate::store::object::Commit;
use crate::store::tree::Files;
use crate::work::checkout::Moves;
use crate::work::index::{Index, SKIPPED};

/// Merges what changed from `base` to `theirs` into the tree `ours`.
async fn merge(g: &mut Git, [base, ours, theirs]: [Id; 3]) -> Result<Merged> {
    let label: &[u8] = if base == ours { b"Version stash was based on" } else { b"Updated upstream" };
    let options = MergeOptions::new(g, [b"Stash base", label, b"Stashed changes"])?;
    g.merge_trees([base, ours, theirs], &options).await
}

/// Merges the stashed files into the work tree, and gives 0 if that went cleanly. `staged` is the tree for the index.
async fn restore(g: &mut Git, index: &mut Index, trees: [Id; 3], staged: Option<Id>) -> Result {
    if trees[0] == trees[2] {
        say!(g, "Already up to date.\n");
    }
    let merged = merge(g, trees).await?;
    Box::pin(g.check_out_merge(index, &merged)).await?;
    // An edit that is not staged lives in its file, even outside a sparse checkout.
    let mut hidden = Files::new();
    for Change { new, .. } in g.diff_trees(merged.ours, merged.tree, &g.everything()).await? {
        let is_skipped = g.is_sparse() && index.entries.get(&new.path).is_some_and(|entry| entry.is(SKIPPED));
        hidden.extend(is_skipped.then_some((new.path, new.item)));
    }
    let plan = Box::pin(g.plan(Moves::of_both(hidden))).await?;
    if Box::pin(g.carry_out(index, plan)).await? {
        g.put_index(index).await?;
    }
    if merged.is_clean {
        // Only new files stay staged, unless the stash's own index is wanted.
        for change in g.diff_trees(staged.unwrap_or(merged.ours), merged.tree, &g.everything()).await? {
            if staged.is_some() || change.old.item.exists() {
                index.set(&change.old.path, change.old.item)?;
            }
        }
        g.put_index(index).await?;
    }
    say!(g, merged.report());
    Ok(u8::from(!merged.is_clean))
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
    let ours = g.put_tree(&index.files()).await?;
    if restores_index && stashed_index != base {
        let merged = merge(g, [base, ours, stashed_index]).await?;
        if !merged.is_clean {
            tell!(g, "error: conflicts in index. Try without --index.");
            return Ok(1);
        }
        if let Some(head) = g.head().await?.id.filter(|_| merged.tree != ours) {
            crate::commands::reset::move_branch(g, head, b"HEAD").await?;
        }
        staged = Some(merged.tree);
    }
    let restored = Box::pin(restore(g, &mut index, [base, ours, stash.tree], staged)).await;
    let mut is_clean = g.report(restored).await? == 0;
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
