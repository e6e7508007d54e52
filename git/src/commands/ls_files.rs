//! `git ls-files`.

use std::collections::BTreeSet;

use super::listing::{ENDINGS, Listing};
use super::prelude::*;
use crate::bytes::ancestors;
use crate::options::{NUL, optional, value};
use crate::pathspec::Pathspec;
use crate::store::Kind;
use crate::store::tree::{Item, SUBMODULE};
use crate::work::files::State;
use crate::work::ignore::{Rule, levels};
use crate::work::index::{ASSUMED_UNCHANGED, Entry, Index, SKIPPED};
use crate::work::untracked::{Ignored, Search, collapse};

pub const SPEC: Spec = spec(
    "git ls-files",
    "list the files of the index and the work tree",
    "[<pathspec>...]",
    &[
        flag("c", "cached", "tracked files (the default)"),
        flag("m", "modified", "those that have changed"),
        flag("d", "deleted", "those that are gone"),
        flag("o", "others", "untracked files"),
        flag("k", "killed", "those that are in the way of tracked ones"),
        flag("i", "ignored", "only those that are ignored"),
        flag("u", "unmerged", "those with conflicts"),
        flag("", "resolve-undo", "the conflicts that have been resolved"),
        value("", "with-tree", "add the files of this tree"),
        flag("s", "stage", "show modes, ids and stages"),
        flag("", "eol", "show line endings"),
        value("", "format", "show these fields, such as %(objectname) %(path)"),
        flag("t", "", "start each line with a letter for its kind"),
        flag("v", "", "the same, in lower case if it is assumed unchanged"),
        flag("", "exclude-standard", "follow the ignore files"),
        value("x", "exclude", "ignore this pattern"),
        value("X", "exclude-from", "ignore the patterns in this file"),
        value("", "exclude-per-directory", "ignore those in each directory's file of this name"),
        flag("", "directory", "name an untracked directory, and not its files"),
        flag("", "no-empty-directory", "with that, leave out empty ones"),
        flag("", "error-unmatch", "fail if a path matches nothing"),
        flag("", "full-name", "show paths from the top"),
        flag("", "deduplicate", "list each path once"),
        flag("", "sparse", "show the directories of a sparse index (none is ever read)"),
        optional("", "abbrev", "shorten ids"),
        NUL,
    ],
);

/// Has the ignore files be those that the line names, and gives its own patterns.
async fn choose_rules(g: &mut Git, line: &Line) -> Result<Vec<Rule>> {
    let (mut outer, mut name) = (Vec::new(), None);
    for given in &line.options {
        match (given.key, given.bytes()) {
            ("exclude-standard", _) => {
                outer.extend(g.outer_ignores().await?);
                name = Some(&b".gitignore"[..]);
            }
            ("exclude-per-directory", file) => name = Some(file),
            ("exclude-from", file) => {
                let text =
                    g.read(file).await?.ok_or_else(|| fatal!("cannot use ", file, " as an exclude file"))?;
                outer.extend(g.parse_ignores(&text, file)?);
            }
            _ => {}
        }
    }
    g.choose_ignores(outer, name.unwrap_or_default());
    g.parse_ignores(&bstr::join("\n", line.values("x")), b"")
}

async fn others(
    g: &mut Git,
    line: &Line,
    index: &Index,
    paths: &Pathspec,
    search: &Search<'_>,
) -> Result<BTreeSet<Vec<u8>>> {
    let (found, only_ignored) = (g.untracked(index, paths, search).await?, line.has("i"));
    let (list, others) =
        if only_ignored { (found.ignored, found.untracked) } else { (found.untracked, BTreeSet::new()) };
    let mut all = if line.has("directory") { collapse(&list, &others, index, paths)? } else { list.clone() };
    // Git goes on to list what is in a directory that is ignored only for what it holds.
    for path in list.into_iter().filter(|_| only_ignored && line.has("directory")) {
        let between = Vec::from_iter(levels(&path).skip_while(|&dir| !all.contains(dir)).map(<[u8]>::to_vec));
        all.extend(between.into_iter().chain([path]));
    }
    Ok(all)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let has = |keys: &str| keys.split(' ').any(|key| line.has(key));
    let (mut index, mut paths) = (g.index().await?, g.pathspec_here(&line.words())?);
    let (only_ignored, is_staged, is_tagged) = (has("i"), has("s u"), has("t v"));
    if has("format") && has("s u o k t v resolve-undo deduplicate eol") {
        return Err(exit!(
            129,
            "fatal: --format cannot be used with -s, -o, -k, -t, --resolve-undo, --deduplicate, --eol"
        ));
    } else if only_ignored && !has("o c") {
        die!("ls-files -i must be used with either -o or -c");
    } else if only_ignored && !has("x X exclude-standard exclude-per-directory") {
        die!("ls-files --ignored needs some exclude pattern");
    } else if has("m o d k") {
        g.need_work_tree()?;
    }
    paths.name_submodules(&index);
    let rules = Box::pin(choose_rules(g, &line)).await?;
    let ignored = match (only_ignored, has("directory"), has("no-empty-directory")) {
        (false, ..) => Ignored::Skip,
        (_, false, _) => Ignored::Files,
        (.., false) => Ignored::Matching,
        _ => Ignored::Occupied,
    };
    let empty_dirs = has("directory") && !has("no-empty-directory");
    let search = Search { standard: true, rules: &rules, ignored, empty_dirs, sample: false };
    let (stage, endings) = ("%(objectmode) %(objectname) %(stage)\t", if has("eol") { ENDINGS } else { "" });
    let plain = Listing::new(g, &line, &cat!(endings, "%(path)"))?;
    let usual = cat!(if is_staged { stage } else { "" }, endings, "%(path)");
    let tracked = Listing::new(g, &line, line.value("format").unwrap_or(&usual))?;
    let resolved = Listing::new(g, &line, &cat!(stage, "%(path)"))?;

    // The style of each line, its letter, its path, its item and its stage.
    let mut rows = Vec::new();
    let others =
        if has("o k") { Box::pin(others(g, &line, &index, &paths, &search)).await? } else { BTreeSet::new() };
    let is_displacing = |path: &[u8]| path.strip_suffix(b"/").is_some_and(|dir| index.has(dir));
    let is_killed = |path: &[u8]| {
        ancestors(path).any(|dir| index.has(dir) && index.item(dir).mode != SUBMODULE)
            || index.has_under(&cat!(path, "/"))
    };
    rows.extend(
        others
            .iter()
            .filter(|path| has("o") && !is_displacing(path))
            .map(|path| (&plain, '?', path, Item::ABSENT, 0)),
    );
    rows.extend(
        others
            .iter()
            .filter(|path| has("k") && is_killed(path))
            .map(|path| (&plain, 'K', path, Item::ABSENT, 0)),
    );
    if let Some(name) = line.value("with-tree") {
        if is_staged {
            die!("options 'ls-files --with-tree' and '-s/-u' cannot be used together");
        }
        let tree =
            g.resolve_as(name, Kind::Tree).await?.ok_or_else(|| fatal!("tree-ish ", name, " not found."))?;
        for (path, item) in g.files(tree, &paths).await? {
            index.entries.entry(path).or_insert(Entry::new(item));
        }
    }
    let [modified, deleted, only_unmerged, marks_assumed] = ["m", "d", "u", "v"].map(has);
    let cached = has("c s u") || !has("m d o k resolve-undo");
    for (path, stage, entry) in index.staged() {
        let mut is_wanted = !only_ignored;
        for part in ancestors(path).chain([&path[..]]).filter(|_| only_ignored).collect::<Vec<_>>() {
            is_wanted = is_wanted || g.is_excluded(&search, part, part != path).await?;
        }
        if !is_wanted || !paths.matches(path)? {
            continue;
        }
        let state = if modified || deleted { g.state(path, &entry).await? } else { State::Clean };
        let own = if stage > 0 { 'M' } else { ['H', 'S'][usize::from(entry.is(SKIPPED))] };
        let own = if marks_assumed && entry.is(ASSUMED_UNCHANGED) { own.to_ascii_lowercase() } else { own };
        let kinds = [
            (own, cached && (stage > 0 || !only_unmerged)),
            ('R', deleted && state == State::Missing && !g.exists(path).await),
            ('C', modified && state != State::Clean),
        ];
        rows.extend(
            kinds
                .into_iter()
                .filter(|kind| kind.1)
                .map(|(letter, _)| (&tracked, letter, path, entry.item, stage)),
        );
    }
    if has("deduplicate") && !is_tagged && !is_staged {
        rows.dedup_by(|a, b| a.2 == b.2);
    }
    for (path, stages) in index.resolved.iter().filter(|_| has("resolve-undo")) {
        if paths.matches(path)? {
            rows.extend(
                (1..)
                    .zip(stages)
                    .filter(|(_, item)| item.exists())
                    .map(|(stage, &item)| (&resolved, 'U', path, item, stage)),
            );
        }
    }
    for &(listing, letter, path, item, stage) in &rows {
        listing
            .show(g, &if is_tagged { format!("{letter} ") } else { String::new() }, path, item, stage)
            .await?;
    }
    if has("error-unmatch") && !line.words().is_empty() {
        let listed = rows.into_iter().map(|row| row.2.clone()).collect();
        super::restore::check_known(&paths, &listed, "\nDid you forget to 'git add'?")?;
    }
    Ok(0)
}
