//! `git restore`, which is also what `git checkout` does with paths.

use std::collections::BTreeSet;

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::merge::text::{Style, TextOptions};
use crate::options::{QUIET, value};
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::repo::Data;
use crate::store::tree::{Files, Item};
use crate::store::{Id, Kind};
use crate::work::checkout::Moves;
use crate::work::files::State;
use crate::work::index::{Entry, INTENDED, Index, SKIPPED};

/// The options that `checkout` and `switch` have too.
pub const COMMON: &[Opt] = &[
    flag("m", "merge", "merge local changes into the branch; for paths, bring their conflicts back"),
    flag("", "no-merge", "do not"),
    value("", "conflict", "the same, with markers of this style: merge, diff3 or zdiff3"),
    flag("", "progress", "show progress (there is none without a terminal)"),
    flag("", "no-recurse-submodules", "leave submodules as they are (they always are)"),
    QUIET,
];

/// The options that `checkout` has for paths.
pub const FOR_PATHS: &[Opt] = tables!(
    &[
        flag("2", "ours", "take our side of a conflict"),
        flag("3", "theirs", "take their side"),
        flag("", "overlay", "remove no file that the source lacks (the default of checkout)"),
        flag("", "ignore-skip-worktree-bits", "bring back files that a sparse checkout leaves out"),
        super::add::INTERACTIVE,
    ],
    FROM_FILE
);

pub const SPEC: Spec = spec(
    "git restore",
    "bring files back from the index or a commit",
    "[--] <pathspec>...",
    tables!(
        &[
            value("s", "source", "take them from this commit"),
            flag("S", "staged", "restore the index, from HEAD if no source is given"),
            flag("W", "worktree", "restore the work tree (the default)"),
            flag("", "ignore-unmerged", "pass over files with conflicts"),
        ],
        FOR_PATHS,
        COMMON
    ),
);

pub struct Restoration {
    /// A tree, or else the index.
    pub source: Option<Id>,
    pub to_index: bool,
    pub to_files: bool,
    /// Whether a tracked file that the source lacks is removed.
    pub removes: bool,
    pub passes_conflicts: bool,
}

/// Which stage of a conflict to take, counting the base as 0.
pub fn side(line: &Line) -> Option<usize> {
    line.last_of(&["ours", "theirs"]).map(|key| if key == "ours" { 1 } else { 2 })
}

/// The style of markers, if the line asks for a merge.
pub fn merge_style(g: &Git, line: &Line) -> Result<Option<Style>> {
    match (line.value("conflict"), line.last_of(&["merge", "no-merge", "conflict"])) {
        (_, None | Some("no-merge")) => Ok(None),
        (Some(name), _) => Style::named(name)
            .map(Some)
            .ok_or_else(|| exit!(129, "error: unknown conflict style '", name, "'")),
        _ => Ok(Some(TextOptions::new(g, [b""; 3])?.style)),
    }
}

/// Fails, ending with `advice`, if a path matches none of `known`.
pub fn check_known(paths: &Pathspec, known: &BTreeSet<Vec<u8>>, advice: &str) -> Result<()> {
    let unmatched = paths.unmatched(known.iter())?;
    let lines = unmatched
        .iter()
        .map(|part| cat!("error: pathspec '", part.typed, "' did not match any file(s) known to git"));
    if unmatched.is_empty() { Ok(()) } else { Err(exit!(1, bstr::join("\n", lines), advice)) }
}

/// The file that shows a conflict, with its markers.
async fn remake_conflict(g: &mut Git, path: &[u8], stages: [Item; 3], style: Style) -> Result<Item> {
    let mut texts: [Data; 3] = Default::default();
    for (text, stage) in texts.iter_mut().zip(stages).filter(|(_, stage)| stage.exists()) {
        *text = g.readable_blob(path, stage.id).await?;
    }
    let mut options = TextOptions { style, ..TextOptions::new(g, [b"base", b"ours", b"theirs"])? };
    options.renormalizes = g.config.flag("merge.renormalize") == Some(true);
    let merged = g.merge_contents(path, texts, &options).await?;
    Ok(Item { id: g.put_object(Kind::Blob, &merged.bytes).await?, ..stages[1] })
}

/// What each of the paths is to hold.
async fn choose(
    g: &mut Git,
    line: &Line,
    index: &Index,
    paths: &Pathspec,
    how: &Restoration,
) -> Result<Files> {
    let mut wanted = if let Some(tree) = how.source { g.files(tree, paths).await? } else { Files::new() };
    let (style, mut complaints, mut passed) = (merge_style(g, line)?, Vec::new(), BTreeSet::new());
    for path in index.paths() {
        if wanted.contains_key(path) || how.source.is_some() && !how.removes || !paths.matches(path)? {
            continue;
        }
        let item = match (index.conflicts.get(path), side(line), style) {
            _ if how.source.is_some() => Ok(Item::ABSENT),
            (None, ..) => Ok(index.item(path)),
            (Some(stages), Some(side), _) if stages[side].exists() || how.removes => Ok(stages[side]),
            (_, Some(side), _) => Err(["", "does not have our version", "does not have their version"][side]),
            (Some(&stages), _, Some(style)) if stages[1].exists() && stages[2].exists() => {
                Ok(Box::pin(remake_conflict(g, path, stages, style)).await?)
            }
            (.., Some(_)) => Err("does not have all necessary versions"),
            _ => Err("is unmerged"),
        };
        match item {
            Ok(item) => drop(wanted.insert(path.clone(), item)),
            Err(why) => {
                put!(
                    complaints,
                    if how.passes_conflicts { "warning" } else { "error" },
                    ": path '",
                    path,
                    "' ",
                    why,
                    "\n"
                );
                passed.insert(path.clone());
            }
        }
    }
    // A skipped file is left alone, unless the source has other contents for it.
    let is_skipped = |path: &Vec<u8>, item: Item| {
        index.entries.get(path).is_some_and(|old| old.is(SKIPPED) && (old.item == item || !item.exists()))
    };
    wanted.retain(|path, &mut item| line.has("ignore-skip-worktree-bits") || !is_skipped(path, item));
    check_known(paths, &wanted.keys().cloned().chain(passed).collect(), "")?;
    if !complaints.is_empty() && !how.passes_conflicts {
        return Err(crate::fail::Fail::Said(complaints, 1));
    } else if !line.has("q") {
        g.p.write_stderr(&complaints).await;
    }
    Ok(wanted)
}

/// Says how many files it wrote, and how many of those show a conflict again.
pub async fn restore(
    g: &mut Git,
    line: &Line,
    words: &[Vec<u8>],
    how: Restoration,
) -> Result<(usize, usize)> {
    let (merges, has_side) = (merge_style(g, line)?.is_some(), side(line).is_some());
    if how.source.is_some() && (merges || has_side) {
        die!("'--merge', '--ours', or '--theirs' cannot be used when checking out of a tree");
    } else if merges && has_side || how.passes_conflicts && (merges || has_side) {
        die!(
            "git checkout: --ours/--theirs, --force and --merge are incompatible when\nchecking out of the index."
        );
    }
    let (mut index, mut paths) = (g.index_to_edit().await?, g.pathspec(words)?);
    paths.name_submodules(&index);
    for path in Vec::from_iter(index.resolved.keys().filter(|_| merges).cloned()) {
        if paths.matches(&path)? {
            index.unresolve(&path);
        }
    }
    let (mut moves, mut remade) = (Moves::default(), 0);
    for (path, item) in Box::pin(choose(g, line, &index, &paths, &how)).await? {
        let same = index.entries.get(&path).copied().filter(|old| old.item == item);
        let is_written = match same {
            _ if !how.to_files => false,
            // A file that is only intended to be added has no contents to come back to.
            Some(old) if old.is(INTENDED) && how.source.is_none() => !g.exists(&path).await,
            Some(old) => g.actual_state(&path, &old).await? != State::Clean,
            None => true,
        };
        match same.filter(|old| !(how.to_index && old.is(INTENDED))) {
            Some(old) => moves.entries.extend(is_written.then(|| (path.clone(), old))),
            None => moves.entries.extend(how.to_index.then(|| (path.clone(), Entry::new(item)))),
        }
        remade += usize::from(merges && index.conflicts.contains_key(&path));
        moves.files.extend(is_written.then_some((path, item)));
    }
    let plan = g.plan(moves).await?;
    let written = plan.writes().count();
    if g.carry_out(&mut index, plan).await? || remade > 0 {
        g.put_index(&mut index).await?;
    }
    g.skip_hooks(&["post-checkout"]).await;
    Ok((written, remade))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, to_index) = (g.given_paths(&line, line.words()).await?, line.has("S"));
    if words.is_empty() {
        die!("you must specify path(s) to restore");
    } else if to_index && side(&line).is_some() {
        die!("'--ours' or '--theirs' cannot be used with --staged");
    } else if to_index && merge_style(g, &line)?.is_some() {
        die!("'--merge' or '--conflict' cannot be used with --staged");
    }
    let source = match line.value("s").or(to_index.then_some(b"HEAD")) {
        Some(name) => {
            let tree = super::checkout::resolve_place(g, name, Kind::Tree).await?;
            Some(tree.ok_or_else(|| fatal!("could not resolve ", name))?)
        }
        None => None,
    };
    let (removes, passes_conflicts) = (!line.has("overlay"), line.has("ignore-unmerged"));
    let how =
        Restoration { source, to_index, to_files: line.has("W") || !to_index, removes, passes_conflicts };
    restore(g, &line, &words, how).await.map(|_| 0)
}
