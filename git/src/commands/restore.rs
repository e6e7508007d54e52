//! `git restore`, which is also what `git checkout` does with paths.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::options::{QUIET, value};
use crate::pathspec::Pathspec;
use crate::store::tree::{Files, Item};
use crate::store::{Id, Kind};
use crate::work::checkout::Moves;
use crate::work::files::State;
use crate::work::index::{Entry, INTENDED, SKIPPED};

pub const SPEC: Spec = spec(
    "git restore",
    "bring files back from the index or a commit",
    "[--] <pathspec>...",
    &[
        value("s", "source", "take them from this commit"),
        flag("S", "staged", "restore the index, from HEAD if no source is given"),
        flag("W", "worktree", "restore the work tree (the default)"),
        flag("", "ours", "take our side of a conflict"),
        flag("", "theirs", "take their side"),
        super::add::INTERACTIVE,
        QUIET,
    ],
);

pub struct Restoration {
    /// A tree, or else the index.
    pub source: Option<Id>,
    pub to_index: bool,
    pub to_files: bool,
    /// Whether a tracked file that the source lacks is removed.
    pub removes: bool,
    /// Which stage of a conflict to take, counting the base as 0.
    pub side: Option<usize>,
}

pub fn side(line: &Line) -> Option<usize> {
    line.last_of(&["ours", "theirs"]).map(|key| if key == "ours" { 1 } else { 2 })
}

/// Fails, ending with `advice`, if a path matches none of `known`.
pub fn check_known(paths: &Pathspec, known: &BTreeSet<Vec<u8>>, advice: &str) -> Result<()> {
    let unmatched = paths.unmatched(known.iter())?;
    let lines = unmatched
        .iter()
        .map(|part| cat!("error: pathspec '", part.typed, "' did not match any file(s) known to git"));
    if unmatched.is_empty() { Ok(()) } else { Err(exit!(1, bstr::join("\n", lines), advice)) }
}

/// Says how many files it wrote.
pub async fn restore(g: &mut Git, paths: &Pathspec, how: Restoration) -> Result<usize> {
    let mut index = g.index_to_edit().await?;
    let mut wanted = if let Some(tree) = how.source { g.files(tree, paths).await? } else { Files::new() };
    let mut complaints = Vec::new();
    for path in index.paths() {
        let item = match (index.conflicts.get(path), how.side) {
            _ if wanted.contains_key(path)
                || how.source.is_some() && !how.removes
                || !paths.matches(path)? =>
            {
                continue;
            }
            _ if how.source.is_some() => Item::ABSENT,
            (None, _) => index.item(path),
            (Some(stages), Some(side)) if stages[side].exists() || how.removes => stages[side],
            (_, side) => {
                let why = side.map_or("is unmerged", |side| {
                    ["", "does not have our version", "does not have their version"][side]
                });
                complaints.push(cat!("error: path '", path, "' ", why));
                Item::ABSENT
            }
        };
        wanted.insert(path.clone(), item);
    }
    // A skipped file is left alone, unless the source has other contents for it.
    wanted.retain(|path, &mut item| {
        !index.entries.get(path).is_some_and(|old| old.is(SKIPPED) && (old.item == item || !item.exists()))
    });
    check_known(paths, &wanted.keys().cloned().collect(), "")?;
    if !complaints.is_empty() {
        return Err(exit!(1, complaints.join(&b'\n')));
    }
    let mut moves = Moves::default();
    for (path, item) in wanted {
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
        moves.files.extend(is_written.then_some((path, item)));
    }
    let plan = g.plan(moves).await?;
    let written = plan.writes().count();
    if g.carry_out(&mut index, plan).await? {
        g.put_index(&mut index).await?;
    }
    Ok(written)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (paths, to_index) = (g.pathspec(&line.words())?, line.has("S"));
    if paths.is_empty() {
        die!("you must specify path(s) to restore");
    }
    let source = match line.value("s").or(to_index.then_some(b"HEAD")) {
        Some(name) => {
            Some(g.resolve_as(name, Kind::Tree).await?.ok_or_else(|| fatal!("could not resolve ", name))?)
        }
        None => None,
    };
    restore(
        g,
        &paths,
        Restoration {
            source,
            to_index,
            to_files: line.has("W") || !to_index,
            removes: true,
            side: side(&line),
        },
    )
    .await?;
    Ok(0)
}
