//! `git diff`, `git diff-index` and `git diff-tree`.

use std::collections::BTreeSet;

use hermitsh_kernel::path;

use super::prelude::*;
use crate::diff::options::{OPTIONS, Options, PATCH, RAW, SILENT};
use crate::diff::{Change, Side, Source};
use crate::fail::refuse_with;
use crate::history::revision::split_path;
use crate::history::select::Revision;
use crate::pathspec::Pathspec;
use crate::repo::Data;
use crate::store::tree::{FILE, Item};
use crate::store::{Id, Kind};
use crate::work::submodules::Ignoring;

pub const SPEC: Spec = spec(
    "git diff",
    "show changes",
    "[<commit> [<commit>]] [--] [<path>...]",
    tables!(
        &[
            flag("", "cached", "compare a commit with the index").aliases(&["staged"]),
            flag("", "merge-base", "start from where the commits parted"),
            flag("", "no-index", "compare two files or directories"),
        ],
        OPTIONS
    ),
);

pub const INDEX: Spec = spec(
    "git diff-index",
    "compare a tree with the work tree or index",
    "<tree> [--] [<path>...]",
    tables!(&[flag("", "cached", "compare with the index")], OPTIONS),
);

pub const TREE: Spec = spec(
    "git diff-tree",
    "compare two trees, or a commit with its parent",
    "<tree> [<tree>] [--] [<path>...]",
    tables!(
        &[
            flag("r", "", "go into subtrees"),
            flag("", "no-commit-id", "leave out the commit's id"),
            flag("", "root", "show a first commit too")
        ],
        OPTIONS
    ),
);

async fn side_on_disk(g: &mut Git, file: &[u8]) -> Result<Side> {
    let whole = g.typed_path(file);
    let (mode, bytes) = match g.p.lstat(&whole).await {
        Ok(_) if file == b"/dev/null" => (0, Data::default()),
        Ok(found) if found.is_file() || found.is_symlink() && !file.starts_with(b"/dev/") => {
            (g.mode_of(&found, 0).unwrap_or(FILE), g.raw_contents(&whole).await?)
        }
        _ => (FILE, g.try_read(&whole).await.map_err(|_| exit!(1, "error: Could not access '", file, "'"))?),
    };
    let item = if mode == 0 { Item::ABSENT } else { Item { mode, id: g.hash(Kind::Blob, &bytes)? } };
    Ok(Side { path: file.to_vec(), item, source: Source::Memory(bytes) })
}

fn between(old: Side, new: Side) -> Option<Change> {
    (old.item != new.item).then(|| Change {
        status: Change::new(b"", old.item, new.item).status,
        old,
        new,
        score: 0,
    })
}

/// Compares two files or directories that need not be in a repository.
async fn no_index(g: &mut Git, words: Vec<Vec<u8>>) -> Result<Vec<Change>> {
    let pair: [Vec<u8>; 2] =
        words.try_into().map_err(|_| exit!(129, "usage: git diff --no-index [<options>] <path> <path>"))?;
    let (mut pending, mut changes, mut is_top) = (vec![pair], Vec::new(), true);
    while let Some(mut pair) = pending.pop() {
        let mut names = [None, None];
        for (file, names) in pair.iter().zip(&mut names) {
            if g.p.lstat(&g.typed_path(file)).await.is_ok_and(|found| found.is_dir()) {
                let entries =
                    g.p.fs()
                        .read_dir(&g.typed_path(file))
                        .await
                        .map_err(|_| exit!(1, "error: Could not open directory ", file))?;
                *names = Some(BTreeSet::from_iter(entries.into_iter().map(|entry| entry.name)));
            }
        }
        if let Some(dir) = (0..2).find(|&side| is_top && names[side].is_some() && names[1 - side].is_none()) {
            (pair[dir], names[dir]) = (path::join(&pair[dir], path::basename(&pair[1 - dir])), None);
        }
        is_top = false;
        for name in BTreeSet::from_iter(names.iter().flatten().flatten()).into_iter().rev() {
            g.charge(2 * (pair[0].len() + pair[1].len() + name.len()))?;
            let has = |side: usize| names[side].as_ref().is_some_and(|names| names.contains(name));
            pending.push(
                [0, 1].map(|side| if has(side) { path::join(&pair[side], name) } else { cat!("/dev/null") }),
            );
        }
        let [old, new] =
            [0, 1].map(|side| if names[side].is_some() { &b"/dev/null"[..] } else { &pair[side] });
        changes.extend(between(side_on_disk(g, old).await?, side_on_disk(g, new).await?));
    }
    Ok(changes)
}

async fn blob_side(g: &mut Git, revision: &Revision) -> Result<Side> {
    let (mut mode, mut path) = (FILE, revision.name.clone());
    if let Some((name, inner)) = split_path(&revision.name) {
        path = g.revision_path(inner)?;
        if let Some(tree) = g.resolve_as(name, Kind::Tree).await? {
            mode = g.item_at(tree, &path).await?.map_or(FILE, |item| item.mode);
        }
    } else {
        let bytes = g.blob(revision.id).await?;
        g.check_readable(&revision.name, revision.id, &bytes).await?;
    }
    Ok(Side { path, item: Item { mode, id: revision.id }, source: Source::Store })
}

/// Compares the index with the work tree. Conflicts are shown here and now, against both sides.
async fn unstaged(g: &mut Git, paths: &Pathspec, options: &Options) -> Result<Vec<Change>> {
    let index = g.index().await?;
    let mut changes = g.diff_work(None, &index, paths, true).await?;
    g.add_dirt(&mut changes, &index, paths, Ignoring::UNTRACKED).await?;
    for (path, [_, ours, theirs]) in &index.conflicts {
        if options.shows(PATCH) && ours.exists() && theirs.exists() && paths.matches(path)? {
            changes.retain(|change| change.new.path != *path);
            let mode = g.file_at(path).await?.and_then(|file| g.mode_of(&file, ours.mode)).unwrap_or(0);
            let result = Side {
                path: path.clone(),
                item: Item { mode, ..Item::ABSENT },
                source: Source::Disk(ours.id),
            };
            let sides =
                [ours, theirs].map(|&side| Change { new: result.clone(), ..Change::new(path, side, side) });
            g.show_combined(&[sides.into()], options, true, false).await?;
        }
    }
    for change in changes.iter().filter(|change| change.new.item.is_file() && options.formats != SILENT) {
        if let Source::Disk(old) = change.new.source {
            g.warn_of_endings(&change.new.path, old).await?;
        }
    }
    Ok(changes)
}

async fn against_tree(g: &mut Git, tree: Id, cached: bool, paths: &Pathspec) -> Result<Vec<Change>> {
    let index = g.index().await?;
    if cached {
        return g.diff_index(tree, &index, paths).await;
    }
    g.need_work_tree()?;
    let files = g.files(tree, paths).await?;
    let mut changes = g.diff_work(Some(&files), &index, paths, true).await?;
    g.add_dirt(&mut changes, &index, paths, Ignoring::UNTRACKED).await?;
    Ok(changes)
}

async fn tree_of(g: &mut Git, revision: &Revision) -> Result<Id> {
    g.peel(revision.id, Some(Kind::Tree)).await?.ok_or_else(|| fatal!("bad object ", revision.name))
}

async fn in_repository(g: &mut Git, line: &Line, options: &Options) -> Result<Vec<Change>> {
    let mut named = g.name_revisions(line, &line.operands).await?;
    let paths = g.pathspec(&named.paths)?;
    if let [old, new] = &named.revisions[..]
        && g.object(old.id).await?.0 == Kind::Blob
    {
        return Ok(Vec::from_iter(between(blob_side(g, old).await?, blob_side(g, new).await?)));
    } else if let ([old], [file]) = (&named.revisions[..], &paths.parts[..])
        && g.object(old.id).await?.0 == Kind::Blob
    {
        let new = Side { path: file.path.clone(), ..side_on_disk(g, &file.typed).await? };
        return Ok(Vec::from_iter(between(blob_side(g, old).await?, new)));
    }
    if named.symmetric.is_some() {
        if !named.revisions[0].is_hidden {
            die!(line.operands[0], ": no merge base");
        }
        named.revisions.drain(1..named.revisions.len() - 1);
    } else if line.has("merge-base") && !named.revisions.is_empty() {
        let mut ids = Vec::new();
        for name in
            [&named.revisions[0].name[..], named.revisions.get(1).map_or(b"HEAD", |other| &other.name)]
        {
            ids.push(
                g.resolve_as(name, Kind::Commit)
                    .await?
                    .ok_or_else(|| fatal!("--merge-base only works with commits"))?,
            );
        }
        named.revisions[0].id =
            *g.merge_bases(ids[0], &ids[1..]).await?.first().ok_or_else(|| fatal!("no merge base found"))?;
    }
    named.revisions.sort_by_key(|revision| !revision.is_hidden);
    let mut trees = Vec::new();
    for revision in &named.revisions {
        trees.push(tree_of(g, revision).await?);
    }
    match (&trees[..], line.has("cached")) {
        ([], false) => g.need_work_tree().map(|()| unstaged(g, &paths, options))?.await,
        ([], true) => {
            let tree = g.head_tree().await?;
            against_tree(g, tree, true, &paths).await
        }
        (&[tree], cached) => against_tree(g, tree, cached, &paths).await,
        (&[old, new], false) => g.diff_trees(old, new, &paths).await,
        (_, false) => Err(refuse_with("comparing more than two commits", "git show shows a merge")),
        _ => Err(line.usage()),
    }
}

async fn finish(g: &mut Git, changes: Vec<Change>, options: &Options) -> Result {
    let changes = g.refine(changes, options).await?;
    g.show_changes(&changes, options).await
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut options, words) = (Options::parse(g, &line, PATCH)?, line.words());
    let is_outside =
        g.dir.is_empty() || words.len() == 2 && words.iter().any(|word| g.tree_path(word).is_err());
    if g.dir.is_empty() && words.len() != 2 && !line.has("no-index") {
        g.tell_of_repository_above();
        tell!(g, "warning: Not a git repository. Use --no-index to compare two paths outside a working tree");
    }
    options.exit_code |= is_outside || line.has("no-index");
    let changes = match is_outside || line.has("no-index") {
        true => Box::pin(no_index(g, words)).await?,
        false => Box::pin(in_repository(g, &line, &options)).await?,
    };
    finish(g, changes, &options).await
}

/// The options of the two plumbing commands, which find no renames unasked and show whole ids.
fn plumbing(g: &Git, line: &Line) -> Result<Options> {
    let mut options = Options::parse(g, line, RAW)?;
    options.renames.take_if(|_| !line.has("M") && !line.has("C"));
    if options.shows(RAW) && !line.has("abbrev") {
        options.abbrev = Some(40);
    }
    Ok(options)
}

pub async fn diff_index(g: &mut Git, line: Line) -> Result {
    let named = g.name_revisions(&line, &line.operands).await?;
    let [revision] = &named.revisions[..] else { return Err(line.usage()) };
    let tree = tree_of(g, revision).await?;
    let changes = against_tree(g, tree, line.has("cached"), &g.pathspec(&named.paths)?).await?;
    finish(g, changes, &plumbing(g, &line)?).await
}

pub async fn diff_tree(g: &mut Git, line: Line) -> Result {
    let (named, options) = (g.name_revisions(&line, &line.operands).await?, plumbing(g, &line)?);
    let (old, new, id) = match &named.revisions[..] {
        [old, new] => (tree_of(g, old).await?, tree_of(g, new).await?, None),
        [only] => {
            let id = g.peel(only.id, Some(Kind::Commit)).await?.unwrap_or(only.id);
            let commit = g.commit(id).await?;
            if commit.parents.len() > 1 || commit.parents.is_empty() && !line.has("root") {
                return Ok(0);
            }
            (g.tree_of(commit.parents.first().copied()).await?, commit.tree, Some(id))
        }
        _ => return Err(line.usage()),
    };
    let mut changes = g.diff_trees(old, new, &g.pathspec(&named.paths)?).await?;
    if !line.has("r") && options.shows(RAW | crate::diff::options::NAMES | crate::diff::options::STATUSES) {
        let mut tops = Vec::from_iter(
            changes.iter().map(|change| change.new.path.split_str("/").next().unwrap_or_default().to_vec()),
        );
        tops.dedup();
        changes.clear();
        for top in tops {
            let (old, new) = (g.item_at(old, &top).await?, g.item_at(new, &top).await?);
            changes.push(Change::new(&top, old.unwrap_or(Item::ABSENT), new.unwrap_or(Item::ABSENT)));
        }
    }
    let changes = g.refine(changes, &options).await?;
    if let Some(id) = id.filter(|_| !changes.is_empty() && !line.has("no-commit-id")) {
        say!(g, id, if options.nul { "\0" } else { "\n" });
    }
    g.show_changes(&changes, &options).await
}
