//! Making a stash.

use std::collections::BTreeSet;

use crate::commands::prelude::*;
use crate::commands::reset::move_branch;
use crate::commands::restore::check_known;
use crate::diff::Change;
use crate::merge::text::TextOptions;
use crate::options::{QUIET, value};
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::store::object::Person;
use crate::store::tree::{FILE, Item, SUBMODULE};
use crate::store::{Id, Kind};
use crate::work::checkout::{Moves, Plan};
use crate::work::files::State;
use crate::work::index::{ASSUMED_UNCHANGED, Entry, INTENDED, Index, SKIPPED};
use crate::work::untracked::Search;

pub const SPEC: Spec = spec(
    "git stash push",
    "put changes aside",
    "[--] [<pathspec>...]",
    tables!(
        &[
            value("m", "message", "describe the stash"),
            flag("u", "include-untracked", "take untracked files too"),
            flag("a", "all", "take ignored files as well"),
            flag("k", "keep-index", "leave what is staged in place"),
            flag("S", "staged", "take only what is staged"),
            crate::commands::add::INTERACTIVE,
            QUIET,
        ],
        FROM_FILE
    ),
);

/// What a stash takes.
#[derive(Clone, Copy, Default)]
struct Extent {
    untracked: bool,
    ignored: bool,
    only_staged: bool,
    keeps_index: bool,
}

/// A stash's commit, and how its changes are taken out of the work tree.
struct Made {
    id: Id,
    title: Vec<u8>,
    untracked: BTreeSet<Vec<u8>>,
    plan: Option<Plan>,
}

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

/// Plans to take the staged changes out of the index and the files, in which other changes stay.
async fn plan_unstaging(g: &mut Git, index: &Index, staged: &[Change]) -> Result<Plan> {
    let mut moves =
        Moves::of_both(staged.iter().map(|change| (change.old.path.clone(), change.old.item)).collect());
    for Change { old, new, .. } in staged {
        let is_edited = match index.entries.get(&old.path) {
            Some(entry) => g.actual_state(&old.path, entry).await? != State::Clean,
            None => g.exists(&old.path).await || !g.untracked_in_the_way(index, &old.path).await?.is_empty(),
        };
        if !is_edited {
            continue;
        }
        let failure =
            || exit!(1, "error: ", old.path, ": patch does not apply\nCannot remove worktree changes");
        let mode = g.file_at(&old.path).await?.and_then(|file| g.mode_of(&file, new.item.mode));
        let mode = mode.filter(|&mode| old.item.is_file() && new.item.is_file() && mode >> 12 == FILE >> 12);
        let mode = mode.ok_or_else(failure)?;
        let present = g.contents(&old.path, mode, new.item.id, true).await?;
        let texts = [g.blob(new.item.id).await?, present, g.blob(old.item.id).await?];
        let merged = Box::pin(g.merge_contents(&old.path, texts, &TextOptions::new(g, [b""; 3])?)).await?;
        if merged.conflicts > 0 {
            return Err(failure());
        }
        let mode = if mode == new.item.mode { old.item.mode } else { mode };
        moves
            .files
            .insert(old.path.clone(), Item { mode, id: g.put_object(Kind::Blob, &merged.bytes).await? });
    }
    g.plan(moves).await
}

/// Commits the changes at these paths, if there are any. If it `removes` them, it first checks that it can.
async fn make(
    g: &mut Git,
    index: &Index,
    mut paths: Pathspec,
    extent: Extent,
    message: Option<&[u8]>,
    removes: bool,
) -> Result<Option<Made>> {
    index.conflicts.keys().for_each(|path| put!(*g.p.out(), path, ": needs merge\n"));
    if !index.conflicts.is_empty() {
        return Err(exit!(1, "error: could not write index"));
    }
    let head = g.head().await?;
    let base = head.id.ok_or_else(|| exit!(1, "You do not have the initial commit yet"))?;
    if let Some((path, _)) = index.entries.iter().find(|(_, entry)| entry.is(INTENDED) && !extent.only_staged)
    {
        return Err(exit!(
            1,
            "error: Entry '",
            path,
            "' not uptodate. Cannot merge.\nCannot save the current worktree state"
        ));
    }
    let search = Search { standard: !extent.ignored, ..Search::default() };
    let mut untracked =
        if extent.untracked { g.untracked(index, &paths, &search).await?.untracked } else { BTreeSet::new() };
    let repositories = Vec::from_iter(untracked.extract_if(.., |path| path.ends_with(b"/")));
    let (tree, mut unstaged) = (g.tree_of(Some(base)).await?, g.diff_work(None, index, &paths, false).await?);
    let mut staged = g.diff_index(tree, index, &paths).await?;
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
        return Ok(None);
    } else if extent.only_staged && staged.is_empty() {
        return Err(exit!(1, "No staged changes"));
    }

    // A file whose removal is staged may still be there, and the reset would overwrite it.
    let (mut work, mut edited) = (index.clone(), Vec::new());
    for Change { old, .. } in staged.iter().filter(|change| change.status == 'D' && !extent.only_staged) {
        if !untracked.contains(&old.path) && g.file_at(&old.path).await?.is_some_and(|file| !file.is_dir()) {
            work.insert(&old.path, Entry::new(old.item))?;
            edited.push(&old.path);
        }
    }
    edited.extend(unstaged.iter().filter(|_| !extent.only_staged).map(|change| &change.new.path));
    for path in edited.iter().copied().chain(&untracked) {
        g.check_stageable(&work, path).await?;
    }
    let index_tree = g.put_tree(&index.files()).await?;
    let plan = if !removes {
        None
    } else if extent.only_staged {
        Some(Box::pin(plan_unstaging(g, index, &staged)).await?)
    } else {
        let target = g.files(if extent.keeps_index { index_tree } else { tree }, &paths).await?;
        // Edits to flagged files are not stashed, so they must stay.
        let plan = Box::pin(g.plan_reset(index, target, &paths, SKIPPED | ASSUMED_UNCHANGED)).await?;
        check_all_saved(g, &work, &plan, &untracked).await?;
        Some(plan)
    };
    for dir in repositories {
        tell!(g, "Ignoring path ", dir);
    }

    let (people, branch) =
        ([person(g, "author")?, person(g, "committer")?], head.branch().unwrap_or(b"(no branch)"));
    let place = cat!(branch, ": ", g.oneline(base).await?);
    let mut parents =
        vec![base, g.put_commit(index_tree, &[base], &people, &cat!("index on ", place, "\n")).await?];
    if extent.untracked {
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
    let message = message.filter(|text| !text.is_empty());
    let title = message.map_or(cat!("WIP on ", place), |text| cat!("On ", branch, ": ", text));
    let work_tree = g.put_tree(&work.files()).await?;
    Ok(Some(Made { id: g.put_commit(work_tree, &parents, &people, &title).await?, title, untracked, plan }))
}

impl Made {
    /// Takes its changes out of the work tree and the index.
    async fn remove(self, g: &mut Git, index: &mut Index) -> Result<Id> {
        g.remove_files(&Vec::from_iter(self.untracked.iter().map(Vec::as_slice))).await?;
        if let Some(plan) = self.plan {
            g.carry_out(index, plan).await?;
            g.put_index(index).await?;
        }
        Ok(self.id)
    }
}

impl Git {
    /// Commits the changes to tracked files as a stash that the file `note` names, and takes them out of the work tree.
    ///
    /// Changes that a stash cannot hold stay, such as those to files that may not be read, so no reset may follow.
    pub async fn stash_changes(&mut self, note: &str) -> Result<Option<Id>> {
        let (mut index, all) = (self.index_to_edit().await?, self.everything());
        let made = Box::pin(make(self, &index, all, Extent::default(), Some(b"autostash"), true)).await?;
        let Some(made) = made else { return Ok(None) };
        self.put_state(note, &cat!(made.id, "\n")).await?;
        Box::pin(made.remove(self, &mut index)).await.map(Some)
    }
}

/// `git stash create`, which changes nothing.
pub async fn create(g: &mut Git, message: &[u8]) -> Result {
    let (index, all) = (super::index(g).await?, g.everything());
    if let Some(made) = Box::pin(make(g, &index, all, Extent::default(), Some(message), false)).await? {
        say!(g, made.id, "\n");
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: &Line, message: Option<&[u8]>, words: Vec<Vec<u8>>) -> Result {
    let (words, mut index) = (g.given_paths(line, words).await?, super::index(g).await?);
    let extent = Extent {
        untracked: line.has("u") || line.has("a"),
        ignored: line.has("a"),
        only_staged: line.has("S"),
        keeps_index: line.has("k"),
    };
    if line.has("q") && g.head().await?.id.is_none() {
        return Ok(1);
    } else if extent.untracked && extent.only_staged {
        return Err(exit!(1, "Can't use --staged and --include-untracked or --all at the same time"));
    } else if !extent.untracked {
        // Git shows these paths in the form that it passes to its own subcommands.
        let mut shown = g.pathspec(&words)?;
        shown
            .parts
            .iter_mut()
            .for_each(|part| part.typed = cat!(":(prefix:", g.prefix.len(), ")", part.path));
        check_known(&shown, &index.paths().into_iter().cloned().collect(), "\nDid you forget to 'git add'?")?;
    }
    let paths = g.pathspec(&words)?;
    let Some(made) = Box::pin(make(g, &index, paths, extent, message, true)).await? else {
        say!(g, if line.has("q") { "" } else { "No local changes to save\n" });
        return Ok(0);
    };
    let report = cat!("Saved working directory and index state ", made.title, "\n");
    g.set_ref(super::REF, made.id, &made.title).await?;
    Box::pin(made.remove(g, &mut index)).await?;
    if let Some(head) = g.head().await?.id.filter(|_| words.is_empty() && !extent.only_staged) {
        move_branch(g, head, b"HEAD").await?;
        g.forget_merge().await?;
    }
    say!(g, if line.has("q") { Vec::new() } else { report });
    Ok(0)
}
