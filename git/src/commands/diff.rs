//! `git diff`, `git diff-files` and `git diff-index`.

use std::collections::BTreeSet;

use hermitsh_kernel::{Opt, path};

use super::prelude::*;
use crate::diff::options::{OPTIONS, Options, PATCH, RAW, SILENT};
use crate::diff::{Change, Side, Source, add_unchanged};
use crate::history::revision::split_path;
use crate::history::select::Revision;
use crate::pathspec::Pathspec;
use crate::repo::Data;
use crate::store::tree::{FILE, Item};
use crate::store::{Id, Kind, NULL};
use crate::work::index::{Entry, INTENDED, Index};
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
        STAGES,
        OPTIONS
    ),
);

const STAGES: &[Opt] = &[
    flag("0", "", "only name the unmerged files"),
    flag("1", "base", "compare an unmerged file with the base"),
    flag("2", "ours", "compare it with our side"),
    flag("3", "theirs", "compare it with their side"),
    flag("c", "", "compare it with both sides at once"),
    flag("", "cc", "the same, without hunks that take one side"),
    flag("r", "", "go into subtrees, as always"),
];

pub const FILES: Spec = spec(
    "git diff-files",
    "compare the index with the work tree",
    "[--] [<path>...]",
    tables!(STAGES, OPTIONS),
);

pub const INDEX: Spec = spec(
    "git diff-index",
    "compare a tree with the work tree or index",
    "<tree> [--] [<path>...]",
    tables!(
        &[
            flag("", "cached", "compare with the index"),
            flag("", "merge-base", "start from where the commit and HEAD parted"),
            flag("r", "", "go into subtrees, as always"),
        ],
        OPTIONS
    ),
);

/// A file, a link or a stream. A stream has no id.
async fn side_on_disk(g: &mut Git, file: &[u8]) -> Result<Side> {
    let (whole, mut item) = (g.typed_path(file), Item { mode: FILE, id: NULL });
    let is_stream =
        file == b"-" || g.p.stat(&whole).await.is_ok_and(|found| !found.is_file() && !found.is_dir());
    let bytes = match g.p.lstat(&whole).await {
        Ok(_) if file == b"/dev/null" => {
            item = Item::ABSENT;
            Data::default()
        }
        Ok(found) if !is_stream && (found.is_file() || !file.starts_with(b"/dev/")) => {
            let bytes = g.raw_contents(&whole).await?;
            item = Item { mode: g.mode_of(&found, 0).unwrap_or(FILE), id: g.hash(Kind::Blob, &bytes)? };
            bytes
        }
        _ => g.try_read(&whole).await.map_err(|_| exit!(1, "error: Could not access '", file, "'"))?,
    };
    Ok(Side { path: file.to_vec(), item, source: Source::Memory(bytes) })
}

fn between(old: Side, new: Side) -> Option<Change> {
    let differs = match (&old.source, &new.source) {
        (Source::Memory(before), Source::Memory(after)) => {
            **before != **after || old.item.mode != new.item.mode
        }
        _ => old.item != new.item,
    };
    differs.then(|| Change { status: Change::new(b"", old.item, new.item).status, old, new, score: 0 })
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
            if pair[1 - dir] == b"-" {
                die!("cannot compare stdin to a directory");
            } else if g
                .p
                .stat(&g.typed_path(&pair[1 - dir]))
                .await
                .is_ok_and(|found| found.kind == hermitsh_kernel::Kind::Fifo)
            {
                die!("cannot compare a named pipe to a directory");
            }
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

/// Names what is compared in the prefixes, if `diff.mnemonicPrefix` asks for that.
fn name_sides(options: &mut Options, letters: [&str; 2]) {
    for side in (0..2).filter(|&side| options.mnemonic[side]) {
        options.prefixes[side] = cat!(letters[side], "/");
    }
}

fn ignoring(options: &Options) -> Ignoring<'_> {
    Ignoring { given: options.ignores_submodules.as_deref(), ..Ignoring::UNTRACKED }
}

/// The index, in which a file from `add -N` is an empty one if that is asked for, or is `usual`.
async fn index_for(g: &mut Git, line: &Line, usual: bool) -> Result<Index> {
    let mut index = g.index().await?;
    if line
        .last_of(&["ita-visible-in-index", "ita-invisible-in-index"])
        .map_or(usual, |key| key == "ita-visible-in-index")
    {
        index.entries.values_mut().for_each(|entry| entry.flags &= !INTENDED);
    }
    Ok(index)
}

/// Compares the index with the work tree. Conflicts are shown here and now, against both sides.
async fn unstaged(g: &mut Git, line: &Line, paths: &Pathspec, options: &mut Options) -> Result<Vec<Change>> {
    g.need_work_tree()?;
    name_sides(options, ["i", "w"]);
    let stage = line.last_of(&["0", "base", "ours", "theirs"]);
    let combines = line.last_of(&["c", "cc"]).or((stage.is_none() && options.shows(PATCH)).then_some("cc"));
    let (mut index, mut unmerged) = (index_for(g, line, false).await?, Vec::new());
    for (path, [base, ours, theirs]) in std::mem::take(&mut index.conflicts) {
        if !paths.matches(&path)? || !path.starts_with(&options.relative) {
            continue;
        }
        let mode = g.file_at(&path).await?.and_then(|file| g.mode_of(&file, ours.mode)).unwrap_or(0);
        let new =
            Side { path: path.clone(), item: Item { mode, ..Item::ABSENT }, source: Source::Disk(ours.id) };
        if combines.is_some() && ours.exists() && theirs.exists() {
            let sides =
                [ours, theirs].map(|side| Change { new: new.clone(), ..Change::new(&path, side, side) });
            let relative = std::mem::take(&mut options.relative);
            g.show_combined(&[sides.into()], options, combines == Some("cc"), false).await?;
            options.relative = relative;
            continue;
        }
        unmerged.push(Change { new, ..Change::unmerged(&path) });
        let chosen = match stage {
            Some("0") => Item::ABSENT,
            Some("base") => base,
            Some("theirs") => theirs,
            _ => ours,
        };
        index.entries.extend(chosen.exists().then(|| (path, Entry::new(chosen))));
    }
    let mut changes = g.diff_work(None, &index, paths, true).await?;
    g.add_dirt(&mut changes, &index, paths, ignoring(options)).await?;
    changes.splice(..0, unmerged);
    changes.sort_by(|a, b| a.new.path.cmp(&b.new.path));
    if options.copies_harder {
        let mut files = index.files();
        files.retain(|path, _| paths.matches(path).unwrap_or(false));
        add_unchanged(&mut changes, files);
    }
    for change in changes.iter().filter(|change| change.new.item.is_file() && options.formats != SILENT) {
        if let Source::Disk(old) = change.new.source {
            g.warn_of_endings(&change.new.path, old).await?;
        }
    }
    Ok(changes)
}

async fn against_tree(
    g: &mut Git,
    line: &Line,
    tree: Id,
    paths: &Pathspec,
    options: &mut Options,
) -> Result<Vec<Change>> {
    let index = index_for(g, line, line.spec().name == INDEX.name && line.has("cached")).await?;
    name_sides(options, ["c", if line.has("cached") { "i" } else { "w" }]);
    let mut changes;
    if line.has("cached") {
        changes = g.diff_index(tree, &index, paths).await?;
        for change in changes.iter_mut().filter(|change| change.status == 'U') {
            change.old.item = g.item_at(tree, &change.old.path).await?.unwrap_or(Item::ABSENT);
        }
    } else {
        g.need_work_tree()?;
        let files = g.files(tree, paths).await?;
        changes = g.diff_work(Some(&files), &index, paths, true).await?;
        g.add_dirt(&mut changes, &index, paths, ignoring(options)).await?;
    }
    if options.copies_harder {
        add_unchanged(&mut changes, g.files(tree, paths).await?);
    }
    Ok(changes)
}

/// Puts the commit where the first revision parted from the second, or from HEAD, in the first one's place.
pub async fn start_at_merge_base(g: &mut Git, revisions: &mut [Revision]) -> Result<()> {
    let Some(first) = revisions.first() else { return Ok(()) };
    if revisions.iter().any(|revision| revision.is_hidden) {
        die!("--merge-base does not work with ranges");
    }
    let mut ids = Vec::new();
    for name in [&first.name[..], revisions.get(1).map_or(b"HEAD", |other| &other.name)] {
        ids.push(
            g.resolve_as(name, Kind::Commit)
                .await?
                .ok_or_else(|| fatal!("--merge-base only works with commits"))?,
        );
    }
    revisions[0].id = match g.merge_bases(ids[0], &ids[1..]).await?[..] {
        [base] => base,
        [] => die!("no merge base found"),
        _ => die!("multiple merge bases found"),
    };
    Ok(())
}

pub async fn tree_of(g: &mut Git, revision: &Revision) -> Result<Id> {
    g.peel(revision.id, Some(Kind::Tree)).await?.ok_or_else(|| fatal!("bad object ", revision.name))
}

async fn in_repository(g: &mut Git, line: &Line, options: &mut Options) -> Result<Vec<Change>> {
    let mut named = g.name_revisions(line, &line.operands).await?;
    let paths = g.pathspec(&named.paths)?;
    if let [old, new] = &named.revisions[..]
        && g.object(old.id).await?.0 == Kind::Blob
    {
        return Ok(Vec::from_iter(between(blob_side(g, old).await?, blob_side(g, new).await?)));
    } else if let ([old], [file]) = (&named.revisions[..], &paths.parts[..])
        && g.object(old.id).await?.0 == Kind::Blob
    {
        name_sides(options, ["o", "w"]);
        let new = Side { path: file.path.clone(), ..side_on_disk(g, &file.typed).await? };
        let mut side = blob_side(g, old).await?;
        if split_path(&old.name).is_none() {
            side.path.clone_from(&new.path);
        }
        return Ok(Vec::from_iter(between(side, new)));
    }
    if line.has("merge-base") && !(1..=2).contains(&named.revisions.len()) && named.symmetric.is_none() {
        return Err(line.usage());
    } else if line.has("merge-base") {
        start_at_merge_base(g, &mut named.revisions).await?;
    } else if named.symmetric.is_some() {
        let bases = named.revisions.iter().take_while(|revision| revision.is_hidden).count();
        match bases {
            _ if named.revisions.len() != bases + 2 => return Err(line.usage()),
            0 => die!(line.operands[0], ": no merge base"),
            1 => {}
            _ => tell!(
                g,
                "warning: ",
                line.operands[0],
                ": multiple merge bases, using ",
                named.revisions[0].id
            ),
        }
        named.revisions.drain(1..=bases);
    } else if named.revisions.len() > 2 && line.operands.iter().any(|word| word.contains_str("..")) {
        return Err(line.usage());
    }
    let is_merge = named.revisions.len() > 2;
    named.revisions.sort_by_key(|revision| revision.is_hidden == is_merge);
    let mut trees = Vec::new();
    for revision in &named.revisions {
        trees.push(tree_of(g, revision).await?);
    }
    match (&trees[..], line.has("cached")) {
        ([], false) => unstaged(g, line, &paths, options).await,
        ([] | [_], _) => {
            let tree = if let [tree] = trees[..] { tree } else { g.head_tree().await? };
            against_tree(g, line, tree, &paths, options).await
        }
        (&[old, new], false) => g.tree_changes(old, new, &paths, options).await,
        (&[result, ref parents @ ..], false) => {
            let mut lists = Vec::new();
            for &parent in parents {
                let changes = g.tree_changes(parent, result, &paths, options).await?;
                lists.push(g.refine(changes, options).await?);
            }
            g.show_merge_changes(&lists, options, !line.has("c")).await.map(|()| Vec::new())
        }
        _ => Err(line.usage()),
    }
}

pub async fn finish(g: &mut Git, changes: Vec<Change>, options: &Options) -> Result {
    let changes = g.refine(changes, options).await?;
    if let Some((path, _)) =
        options.start.as_ref().filter(|start| changes.first().is_some_and(|first| first.new.path != start.0))
    {
        die!("No such path '", path, "' in the diff");
    }
    g.show_changes(&changes, options).await
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let options = Options { runs_external: true, ..Options::configured(g, false)? };
    let (mut options, words) = (options.with_line(g, &line, PATCH)?, line.words());
    let is_outside =
        g.dir.is_empty() || words.len() == 2 && words.iter().any(|word| g.tree_path(word).is_err());
    if g.dir.is_empty() && words.len() != 2 && !line.has("no-index") {
        g.tell_of_repository_above();
        tell!(g, "warning: Not a git repository. Use --no-index to compare two paths outside a working tree");
    }
    options.exit_code |= is_outside || line.has("no-index");
    let changes = match is_outside || line.has("no-index") {
        true => {
            name_sides(&mut options, ["1", "2"]);
            options.relative.clear();
            Box::pin(no_index(g, words)).await?
        }
        false => Box::pin(in_repository(g, &line, &mut options)).await?,
    };
    finish(g, changes, &options).await
}

/// The options of a plumbing command, which shows whole ids in its lists.
pub fn plumbing(g: &Git, line: &Line, usual: u16) -> Result<Options> {
    let mut options = Options::configured(g, true)?.with_line(g, line, usual)?;
    options.lists_whole_ids = !line.has("abbrev");
    Ok(options)
}

pub async fn diff_files(g: &mut Git, mut line: Line) -> Result {
    // Here `-q` only asks for silence about missing files.
    line.forget(|given| given.key == "quiet" && !given.is_long);
    let named = g.name_revisions(&line, &line.operands).await?;
    if !named.revisions.is_empty() {
        return Err(line.usage());
    }
    let mut options = plumbing(g, &line, if line.last_of(&["c", "cc"]).is_some() { PATCH } else { RAW })?;
    let changes = unstaged(g, &line, &g.pathspec(&named.paths)?, &mut options).await?;
    finish(g, changes, &options).await
}

pub async fn diff_index(g: &mut Git, line: Line) -> Result {
    let (mut named, mut options) = (g.name_revisions(&line, &line.operands).await?, plumbing(g, &line, RAW)?);
    if line.has("merge-base") {
        start_at_merge_base(g, &mut named.revisions).await?;
    }
    let [revision] = &named.revisions[..] else { return Err(line.usage()) };
    let tree = tree_of(g, revision).await?;
    let changes = against_tree(g, &line, tree, &g.pathspec(&named.paths)?, &mut options).await?;
    finish(g, changes, &options).await
}
