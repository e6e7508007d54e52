//! Making a stash.

use std::collections::BTreeSet;

use crate::commands::prelude::*;
use crate::commands::reset::move_branch;
use crate::commands::restore::check_known;
use crate::diff::Change;
use crate::options::{QUIET, value};
use crate::store::object::Person;
use crate::store::tree::{Files, SUBMODULE};
use crate::work::checkout::Plan;
use crate::work::index::{ASSUMED_UNCHANGED, Entry, INTENDED, Index, SKIPPED};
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

/// Fails if a file that comes back would take the place of untracked ones that the stash does not hold.
async fn check_all_saved(g: &mut Git, index: &Index, plan: &Plan, saved: &BTreeSet<Vec<u8>>) -> Result<()> {
    let mut lost = BTreeSet::new();
    for (path, _) in Vec::from_iter(plan.writes().filter(|(_, item)| item.mode != SUBMODULE)) {
        lost.extend(g.untracked_in_the_way(index, path).await?.difference(saved).cloned());
    }
    if lost.is_empty() {
        return Ok(());
    }
    Err(exit!(
        1,
        "error: The following untracked working tree files would be removed by stash:\n\t",
        bstr::join("\n\t", lost),
        "\nPlease move them, or stash them too with -u.\nAborting"
    ))
}

pub async fn run(g: &mut Git, line: &Line, message: Option<&[u8]>, words: &[Vec<u8>]) -> Result {
    let (head, mut paths, mut index) = (g.head().await?, g.pathspec(words)?, g.index_to_edit().await?);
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
    let repositories = Vec::from_iter(untracked.extract_if(.., |path| path.ends_with(b"/")));
    let (tree, mut unstaged) =
        (g.tree_of(Some(base)).await?, g.diff_work(None, &index, &paths, false).await?);
    let mut staged = g.diff_index(tree, &index, &paths).await?;
    // What may not be read cannot be put aside, and so must stay where it is.
    let removed = staged.iter().filter(|change| change.status == 'D');
    for path in removed.chain(&unstaged).map(|change| &change.new.path).chain(&untracked) {
        if g.is_withheld(path).await {
            g.tell_withheld(path);
            paths.spared.insert(path.clone());
        }
    }
    untracked.retain(|path| !paths.spared.contains(path));
    for changes in [&mut staged, &mut unstaged] {
        changes.retain(|change| !paths.spared.contains(&change.new.path));
    }
    // A stash cannot take a submodule back to its commit.
    let is_idle = |changes: &[Change]| {
        changes.iter().all(|change| change.new.item.mode == SUBMODULE && change.status == 'M')
    };
    if is_idle(&staged) && is_idle(&unstaged) && untracked.is_empty() && repositories.is_empty() {
        say!(g, if line.has("q") { "" } else { "No local changes to save\n" });
        return Ok(0);
    }

    let target = if line.switch("keep-index") == Some(true) {
        let mut picked = Files::new();
        for (path, item) in index.files() {
            picked.extend(paths.matches(&path)?.then_some((path, item)));
        }
        picked
    } else {
        g.files(tree, &paths).await?
    };
    // A file whose removal is staged may still be there, and the reset would overwrite it.
    let mut lingering = Vec::new();
    for change in staged.iter().filter(|change| change.status == 'D' && !untracked.contains(&change.old.path))
    {
        if g.file_at(&change.old.path).await?.is_some_and(|file| !file.is_dir()) {
            lingering.push(&change.old);
        }
    }
    let mut work = index.clone();
    lingering.iter().try_for_each(|old| work.insert(&old.path, Entry::new(old.item)))?;
    let edited = lingering.iter().map(|old| &old.path).chain(unstaged.iter().map(|change| &change.new.path));
    let edited = Vec::from_iter(edited);
    for path in edited.iter().copied().chain(&untracked) {
        g.check_stageable(&work, path).await?;
    }
    // Edits to flagged files are not stashed, so they must stay.
    let plan = Box::pin(g.plan_reset(&index, target, &paths, SKIPPED | ASSUMED_UNCHANGED)).await?;
    check_all_saved(g, &work, &plan, &untracked).await?;
    for dir in repositories {
        tell!(g, "Ignoring path ", dir);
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
    for path in edited {
        g.stage(&mut work, path).await?;
    }
    let title = message.map_or(cat!("WIP on ", place), |text| cat!("On ", branch, ": ", text));
    let work_tree = g.put_tree(&work.files()).await?;
    let id = g.put_commit(work_tree, &parents, &people, &title).await?;
    g.set_ref(super::REF, id, &title).await?;

    g.remove_files(&Vec::from_iter(untracked.iter().map(Vec::as_slice))).await?;
    g.carry_out(&mut index, plan).await?;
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
