//! `git restore`, which is also what `git checkout` does with paths.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::options::{QUIET, value};
use crate::pathspec::Pathspec;
use crate::store::tree::{Files, Item};
use crate::store::{Id, Kind};
use crate::work::files::State;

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
    check_known(paths, &wanted.keys().cloned().collect(), "")?;
    if !complaints.is_empty() {
        return Err(exit!(1, complaints.join(&b'\n')));
    }
    let (mut written, mut is_changed) = (0, how.to_index);
    let (kept, removed): (Vec<_>, Vec<_>) = wanted.iter().partition(|(_, item)| item.exists());
    for (path, &item) in removed.into_iter().chain(kept) {
        if how.to_index {
            index.set(path, item)?;
        }
        let entry = index.entries.get(path).copied().filter(|entry| entry.item == item);
        match entry {
            _ if !how.to_files => {}
            _ if !item.exists() => g.remove_file(path).await?,
            Some(entry) if g.state(path, &entry).await? == State::Clean => {}
            _ => {
                let new = g.check_out(path, item).await?;
                if let Some(entry) = entry {
                    index.insert(path, crate::work::index::Entry { flags: entry.flags, ..new })?;
                }
                (written, is_changed) = (written + 1, is_changed || entry.is_some());
            }
        }
    }
    if is_changed {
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
