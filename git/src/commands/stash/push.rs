//! Making a stash.

use crate::commands::prelude::*;
use crate::commands::reset::move_branch;
use crate::commands::restore::check_known;
use crate::options::{QUIET, value};
use crate::store::object::Person;
use crate::work::index::{Entry, INTENDED, Index};
use crate::work::untracked::Search;

pub const SPEC: Spec = spec(
    "git stash push",
    "put changes aside",
    "[--] [<pathspec>...]",
    &[
        value("m", "message", "describe the stash"),
        flag("u", "include-untracked", "take untracked files too"),
        flag("a", "all", "take ignored files as well"),
        flag("k", "keep-index", "leave what is staged in place"),
        flag("", "no-keep-index", "do not"),
        crate::commands::add::INTERACTIVE,
        QUIET,
    ],
);

/// A stash needs no configured identity.
fn person(g: &Git, role: &str) -> Result<Person> {
    g.identity(role, true).or_else(|_| {
        Ok(Person { name: cat!("git stash"), email: cat!("git@stash"), ..g.identity(role, false)? })
    })
}

pub async fn run(g: &mut Git, line: &Line, message: Option<&[u8]>, words: &[Vec<u8>]) -> Result {
    let (head, paths, mut index) = (g.head().await?, g.pathspec(words)?, g.index_to_edit().await?);
    let takes_untracked = line.has("u") || line.has("a");
    if !takes_untracked {
        // Git shows these paths in the form that it passes to its own subcommands.
        let mut shown = g.pathspec(words)?;
        shown
            .parts
            .iter_mut()
            .for_each(|part| part.typed = cat!(":(prefix:", g.prefix.len(), ")", part.path));
        check_known(&shown, &index.paths().into_iter().cloned().collect(), "\nDid you forget to 'git add'?")?;
    }
    for path in index.conflicts.keys() {
        say!(g, path, ": needs merge\n");
    }
    if !index.conflicts.is_empty() {
        return Err(exit!(1, "error: could not write index"));
    }
    let base = head.id.ok_or_else(|| exit!(1, "You do not have the initial commit yet"))?;
    if let Some((path, _)) = index.entries.iter().find(|(_, entry)| entry.is(INTENDED)) {
        return Err(exit!(
            1,
            "error: Entry '",
            path,
            "' not uptodate. Cannot merge.\nCannot save the current worktree state"
        ));
    }
    let search = Search { standard: !line.has("a"), ..Search::default() };
    let mut untracked = if takes_untracked {
        g.untracked(&index, &paths, &search).await?.untracked
    } else {
        Default::default()
    };
    untracked.retain(|path| !path.ends_with(b"/"));
    let tree = g.tree_of(Some(base)).await?;
    let (staged, unstaged) =
        (g.diff_index(tree, &index, &paths).await?, g.diff_work(None, &index, &paths, false).await?);
    if staged.is_empty() && unstaged.is_empty() && untracked.is_empty() {
        say!(g, if line.has("q") { "" } else { "No local changes to save\n" });
        return Ok(0);
    }

    let (people, branch) =
        ([person(g, "author")?, person(g, "committer")?], head.branch().unwrap_or(b"(no branch)"));
    let place = cat!(branch, ": ", g.oneline(base).await?);
    let index_tree = g.put_tree(&index.files()).await?;
    let mut parents =
        vec![base, g.put_commit(index_tree, &[base], &people, &cat!("index on ", place, "\n")).await?];
    if takes_untracked {
        let mut extra = Index::default();
        for path in &untracked {
            g.stage(&mut extra, path).await?;
        }
        let tree = g.put_tree(&extra.files()).await?;
        parents.push(g.put_commit(tree, &[], &people, &cat!("untracked files on ", place, "\n")).await?);
    }
    let mut work = index.clone();
    // A file whose removal is staged may still be there, and the reset would overwrite it.
    for change in staged.iter().filter(|change| change.status == 'D' && !untracked.contains(&change.old.path))
    {
        if g.file_at(&change.old.path).await?.is_some_and(|file| !file.is_dir()) {
            work.insert(&change.old.path, Entry::new(change.old.item))?;
            g.stage(&mut work, &change.old.path).await?;
        }
    }
    for change in &unstaged {
        g.stage(&mut work, &change.new.path).await?;
    }
    let title = message.map_or(cat!("WIP on ", place), |text| cat!("On ", branch, ": ", text));
    let work_tree = g.put_tree(&work.files()).await?;
    let id = g.put_commit(work_tree, &parents, &people, &title).await?;
    g.set_ref(super::REF, id, &title).await?;

    for path in untracked.iter().rev() {
        g.remove_file(path).await?;
    }
    g.reset_hard(&mut index, if line.switch("keep-index") == Some(true) { index_tree } else { tree }, &paths)
        .await?;
    g.put_index(&mut index).await?;
    if paths.is_empty() {
        move_branch(g, base, b"HEAD").await?;
        g.forget_merge().await?;
    }
    if !line.has("q") {
        say!(g, "Saved working directory and index state ", title, "\n");
    }
    Ok(0)
}
