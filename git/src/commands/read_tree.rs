//! `git read-tree`.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::path;

use super::prelude::*;
use crate::bytes::ancestors;
use crate::fail::Fail;
use crate::options::{QUIET, value};
use crate::store::tree::{Files, Item, LONGEST_PATH};
use crate::store::{EMPTY_TREE, Id, Kind};
use crate::work::checkout::Moves;
use crate::work::index::{Index, SKIPPED};
use crate::work::losses::Losses;

pub const SPEC: Spec = spec(
    "git read-tree",
    "read trees into the index",
    "(--empty | <tree> [<tree> [<tree>]])",
    &[
        flag(
            "m",
            "",
            "merge: with one tree into the index, from one to another, or from a base and two sides",
        ),
        flag("", "reset", "the same, but throw away conflicts and local changes"),
        value("", "prefix", "add the tree as this directory"),
        flag("u", "", "update the work tree too"),
        flag("i", "", "do not look at the work tree"),
        flag("", "empty", "empty the index"),
        flag("", "trivial", "fail if any file needs merging"),
        flag("", "aggressive", "merge removals too"),
        value("", "index-output", "write the index to this file"),
        flag("", "no-sparse-checkout", "take no notice of a sparse checkout"),
        flag("", "no-recurse-submodules", "leave submodules as they are (they always are)"),
        flag("n", "dry-run", "only check that it would work"),
        flag("v", "", "show progress (there is none without a terminal)"),
        QUIET,
    ],
);

/// What a merge makes of the index.
#[derive(Default)]
struct Outcome {
    updates: Files,
    conflicts: BTreeMap<Vec<u8>, [Item; 3]>,
    /// The paths whose staged contents it would lose.
    rejected: BTreeSet<Vec<u8>>,
}

/// Whether these files have a directory at the path, or a file above it.
fn clashes(files: &Files, path: &[u8]) -> bool {
    ancestors(path).any(|dir| files.contains_key(dir))
        || files.range(cat!(path, "/")..cat!(path, "0")).next().is_some()
}

/// Merges our files and theirs where that needs no look at their contents.
fn three_way(index: &Index, bases: &[Files], ours: &Files, theirs: &Files, is_aggressive: bool) -> Outcome {
    let (mut outcome, trees) = (Outcome::default(), bases.iter().chain([ours, theirs]));
    for path in BTreeSet::from_iter(trees.flat_map(Files::keys).chain(index.paths())) {
        let at = |files: &Files| files.get(path).copied().unwrap_or(Item::ABSENT);
        let (staged, our, their) = (index.item(path), at(ours), at(theirs));
        let is_old = |item| our != their && bases.iter().any(|base| at(base) == item);
        let (we_kept, they_kept) = (is_old(our), is_old(their));
        let takes_theirs = their.exists() && we_kept && !they_kept && !clashes(ours, path);
        let is_removed = !our.exists() && (!their.exists() || they_kept) || !their.exists() && we_kept;
        let result = match staged {
            _ if staged.exists() && staged != our && !(takes_theirs && staged == their) => {
                outcome.rejected.insert(path.clone());
                continue;
            }
            _ if takes_theirs => their,
            _ if our.exists() && (our == their || they_kept && !we_kept && !clashes(theirs, path)) => our,
            _ if our == their && bases.iter().any(|base| !base.contains_key(path)) => Item::ABSENT,
            _ if is_aggressive && is_removed => Item::ABSENT,
            _ => {
                let base = bases.iter().map(at).find(|base| base.exists() && !(we_kept && they_kept));
                outcome.conflicts.insert(path.clone(), [base.unwrap_or(Item::ABSENT), our, their]);
                continue;
            }
        };
        if result != staged || index.conflicts.contains_key(path) {
            outcome.updates.insert(path.clone(), result);
        }
    }
    outcome
}

/// Adds a tree's files to those of the index, under a directory.
fn bind(index: &Index, files: Files, prefix: &[u8]) -> Result<Files> {
    let mut bound = Files::new();
    for (path, item) in files {
        let path = path::join(prefix, &path);
        let taken = ancestors(&path).chain([&path[..]]).find(|place| index.has(place));
        if let Some(other) = taken.or(index.has_under(&cat!(path, "/")).then_some(&path)) {
            return Err(exit!(128, "error: Entry '", path, "' overlaps with '", other, "'.  Cannot bind."));
        }
        bound.insert(path, item);
    }
    Ok(bound)
}

/// The trees that the line names, and whether each is the whole of a commit.
async fn named_trees(g: &mut Git, line: &Line) -> Result<(Vec<Id>, bool)> {
    let (mut trees, mut are_whole) = (Vec::new(), true);
    for name in line.words() {
        let id = g.resolve(&name).await?.ok_or_else(|| fatal!("Not a valid object name ", name))?;
        trees.push(
            g.peel(id, Some(Kind::Tree))
                .await?
                .ok_or_else(|| fatal!("failed to unpack tree object ", name))?,
        );
        are_whole &= g.peel(id, Some(Kind::Commit)).await?.is_some();
    }
    let modes =
        [line.has("m"), line.has("reset"), line.has("prefix")].into_iter().filter(|&is_on| is_on).count();
    match (modes, trees.len()) {
        (2.., _) => die!("Which one? -m, --reset, or --prefix?"),
        (_, 9..) => die!("I cannot read more than 8 trees"),
        (_, 1..) if line.has("empty") => die!("passing trees as arguments contradicts --empty"),
        _ if line.has("u") && line.has("i") => die!("-u and -i at the same time makes no sense"),
        (0, _) if line.has("u") || line.has("i") => {
            die!(if line.has("u") { "-u" } else { "-i" }, " is meaningless without -m, --reset, or --prefix")
        }
        (1, 0) if !line.has("empty") => die!("you must specify at least one tree to merge"),
        (_, 0) if !line.has("empty") => {
            tell!(g, "warning: read-tree: emptying the index with no arguments is deprecated; use --empty")
        }
        _ => {}
    }
    trees.extend(trees.is_empty().then_some(EMPTY_TREE));
    Ok((trees, are_whole))
}

async fn merge(g: &mut Git, line: &Line, index: &mut Index, trees: &[Id]) -> Result<Outcome> {
    let (mut lists, mut outcome) = (Vec::new(), Outcome::default());
    for &tree in trees {
        lists.push(g.files(tree, &g.everything()).await?);
    }
    match (line.value("prefix"), &mut lists[..]) {
        (Some([b'/', ..]), _) => die!("Invalid prefix, cannot start with '/'."),
        (Some(prefix), _) if prefix.len() > LONGEST_PATH => die!("Invalid prefix, too long."),
        (Some(prefix), [files, ..]) => {
            g.charge(files.len().saturating_mul(3 * prefix.len() + 200))?;
            outcome.updates = bind(index, std::mem::take(files), prefix)?
        }
        _ if !line.has("m") && !line.has("reset") => {
            (index.entries, index.conflicts) = Default::default();
            outcome.updates = lists.into_iter().flatten().collect();
        }
        (_, [bases @ .., ours, theirs]) if !bases.is_empty() => {
            g.p.work(ours.len() + theirs.len()).await;
            outcome = three_way(index, bases, ours, theirs, line.has("aggressive"))
        }
        (_, [_, target]) => {
            (outcome.updates, outcome.rejected) = g.two_way(index, trees[0], trees[1]).await?;
            for path in index.conflicts.keys() {
                outcome.rejected.remove(path);
                outcome.updates.insert(path.clone(), target.get(path).copied().unwrap_or(Item::ABSENT));
            }
        }
        _ => outcome.updates = index.differences(lists.remove(0)),
    }
    Ok(outcome)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let ((trees, are_whole), mut index) = (named_trees(g, &line).await?, g.index_to_edit().await?);
    let (is_careful, writes) = (line.has("m") || line.has("prefix"), line.has("u"));
    if is_careful && !index.conflicts.is_empty() {
        die!("You need to resolve your current index first");
    } else if writes || line.has("m") && !line.has("i") {
        g.need_work_tree()?;
    }
    if line.has("no-sparse-checkout") {
        g.config.0.retain(|setting| setting.key != b"core.sparsecheckout");
    }
    let Outcome { updates, conflicts, rejected } = Box::pin(merge(g, &line, &mut index, &trees)).await?;
    for (path, &item) in updates.iter().filter(|_| !are_whole || line.has("prefix")) {
        g.check_placeable(path, item).await?;
    }
    let mut losses = Losses { staged: rejected, ..Losses::default() };
    // Without -u no file is written, but git still wants those whose entries change to be unedited.
    for path in
        conflicts.keys().chain(updates.keys().filter(|_| !writes)).filter(|_| is_careful && !line.has("i"))
    {
        if let Some(entry) = index.entries.get(path)
            && g.is_edited(path, entry).await?
        {
            losses.edited.insert(path.clone());
        }
    }
    losses.check().map_err(|fail| if line.has("q") { Fail::Said(Vec::new(), 128) } else { fail })?;
    if line.has("trivial") && !conflicts.is_empty() {
        return Err(exit!(128, "error: Merge requires file-level merging"));
    }
    let plan = match &trees[..] {
        _ if !writes => g.plan(Moves::of_index(updates)).await?,
        &[tree] if !is_careful => {
            let all = g.everything();
            let files = g.files(tree, &all).await?;
            Box::pin(g.plan_reset(&index, files, &all, SKIPPED)).await?
        }
        _ => Box::pin(g.plan_updates(&index, updates, is_careful)).await?,
    };
    if line.has("n") {
        return Ok(0);
    }
    g.carry_out(&mut index, plan).await?;
    for (path, stages) in conflicts {
        index.entries.remove(&path);
        index.conflicts.insert(path, stages);
    }
    index.resolved.clear();
    match line.value("index-output") {
        Some(file) => g.write(file, &index.encode(&g.meter)?, 0o666).await?,
        None => g.put_index(&mut index).await?,
    }
    Ok(0)
}
