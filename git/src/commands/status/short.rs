//! The formats of `git status` that have a line for each path.

use std::collections::BTreeMap;

use super::{Report, conflict_kind};
use crate::bytes::relative;
use crate::diff::Change;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::tree::SUBMODULE;
use crate::work::index::Index;

#[derive(Clone, Copy)]
pub struct Style {
    pub nul: bool,
    pub is_porcelain: bool,
    pub branch: bool,
}

impl Style {
    fn end(self) -> &'static str {
        if self.nul { "\0" } else { "\n" }
    }
}

/// The staged and the unstaged change of each path.
fn by_path(report: &Report) -> BTreeMap<&[u8], [Option<&Change>; 2]> {
    let mut paths = BTreeMap::<&[u8], [Option<&Change>; 2]>::new();
    for (side, changes) in [&report.staged, &report.unstaged].into_iter().enumerate() {
        changes.iter().for_each(|change| paths.entry(&change.new.path).or_default()[side] = Some(change));
    }
    paths
}

fn letters(changes: [Option<&Change>; 2], blank: char) -> String {
    changes.map(|change| change.map_or(blank, |change| change.status)).into_iter().collect()
}

fn moved(changes: [Option<&Change>; 2]) -> Option<&Change> {
    changes.into_iter().flatten().find(|change| change.is_move())
}

pub fn text(g: &Git, report: &Report, style: Style) -> Vec<u8> {
    let mut out = Vec::new();
    if style.branch {
        let name = match &report.head.name[..] {
            b"HEAD" => report.paint("nobranch", "HEAD (no branch)"),
            name => report.paint("localbranch", report.head.branch().unwrap_or(name)),
        };
        put!(out, "## ", if report.is_initial { "No commits yet on " } else { "" }, name);
        if let Some(tracking) = &report.tracking {
            let [ahead, behind] = <[_; 2]>::from(tracking.gap.unwrap_or_default());
            let counts = [("ahead ", "localbranch", ahead), ("behind ", "remotebranch", behind)].into_iter();
            let counts = counts
                .filter(|it| it.2 > 0)
                .map(|(word, slot, count)| cat!(word, report.paint(slot, cat!(count))));
            let gap = match tracking.gap {
                None => cat!("gone"),
                _ if report.is_different() => cat!("different"),
                _ => bstr::join(", ", counts),
            };
            put!(
                out,
                "...",
                report.paint("remotebranch", &tracking.name),
                if gap.is_empty() { gap } else { cat!(" [", gap, "]") }
            );
        }
        put!(out, style.end());
    }
    let mut lines = Vec::from_iter(by_path(report).into_iter().map(|(path, changes)| {
        let mut letters = letters(changes, ' ');
        if let Some(dirt) =
            changes[1].and_then(Change::dirt).filter(|dirt| !dirt.has_moved && !style.is_porcelain)
        {
            letters.replace_range(1.., if dirt.has_edits { "m" } else { "?" });
        }
        let paint = |(letter, slot)| report.paint(if letter == ' ' { "" } else { slot }, cat!(letter));
        (path, letters.chars().zip(["added", "changed"]).flat_map(paint).collect(), moved(changes))
    }));
    let conflict = |stages| report.paint("unmerged", conflict_kind(stages).0);
    lines.extend(report.unmerged.iter().map(|(path, stages)| (&path[..], conflict(stages), None)));
    lines.sort_by_key(|line| line.0);
    lines.extend(
        report.untracked.iter().flatten().map(|path| (&path[..], report.paint("untracked", "??"), None)),
    );
    lines.extend(report.ignored.iter().map(|path| (&path[..], report.paint("untracked", "!!"), None)));
    for (path, letters, moved) in lines {
        let shown = |path: &[u8]| match report.name(g, path) {
            plain if plain == relative(path, &report.prefix) && plain.contains(&b' ') => {
                cat!("\"", plain, "\"")
            }
            quoted => quoted,
        };
        let names = match (moved, style.nul) {
            (Some(change), true) => cat!(path, "\0", change.old.path),
            (Some(change), false) => cat!(shown(&change.old.path), " -> ", shown(path)),
            (None, true) => path.to_vec(),
            (None, false) => shown(path),
        };
        put!(out, letters, " ", names, style.end());
    }
    out
}

pub async fn version_2(g: &mut Git, report: &Report, index: &Index, style: Style) -> Result<Vec<u8>> {
    let (mut out, end) = (Vec::new(), style.end());
    let shown = |g: &Git, path: &[u8]| if style.nul { path.to_vec() } else { report.name(g, path) };
    if style.branch {
        put!(out, "# branch.oid ", report.head.id.map_or(cat!("(initial)"), |id| cat!(id)), end);
        put!(out, "# branch.head ", report.head.branch().unwrap_or(b"(detached)"), end);
        if let Some(tracking) = &report.tracking {
            put!(out, "# branch.upstream ", tracking.name, end);
            match tracking.gap {
                Some(_) if report.is_different() => put!(out, "# branch.ab +? -?", end),
                Some((ahead, behind)) => put!(out, "# branch.ab +", ahead, " -", behind, end),
                None => {}
            }
        }
    }
    if report.stashes > 0 {
        put!(out, "# stash ", report.stashes, end);
    }
    for (path, changes @ [staged, unstaged]) in by_path(report) {
        let middle = unstaged.map_or(index.item(path), |change| change.old.item);
        let (first, last) = (
            staged.map_or(middle, |change| change.old.item),
            unstaged.map_or(middle, |change| change.new.item),
        );
        let dirt = unstaged.and_then(Change::dirt).unwrap_or_default();
        let marks = [(dirt.has_moved, 'C'), (dirt.has_edits, 'M'), (dirt.has_untracked, 'U')];
        let kind = match [first.mode, middle.mode, last.mode].contains(&SUBMODULE) {
            true => {
                format!("S{}", String::from_iter(marks.map(|(is_so, mark)| if is_so { mark } else { '.' })))
            }
            false => "N...".into(),
        };
        let fields = format!(
            "{} {kind} {:06o} {:06o} {:06o} {} {} ",
            letters(changes, '.'),
            first.mode,
            middle.mode,
            last.mode,
            first.id,
            middle.id
        );
        match moved(changes) {
            None => put!(out, "1 ", fields, shown(g, path), end),
            Some(change) => put!(
                out,
                "2 ",
                fields,
                change.status,
                change.score,
                " ",
                shown(g, path),
                if style.nul { "\0" } else { "\t" },
                shown(g, &change.old.path),
                end
            ),
        }
    }
    for (path, stages @ [base, ours, theirs]) in &report.unmerged {
        let mode = g.file_at(path).await?.and_then(|file| g.mode_of(&file, 0)).unwrap_or(0);
        let modes = format!(" N... {:06o} {:06o} {:06o} {mode:06o} ", base.mode, ours.mode, theirs.mode);
        put!(
            out,
            "u ",
            conflict_kind(stages).0,
            modes,
            base.id,
            " ",
            ours.id,
            " ",
            theirs.id,
            " ",
            shown(g, path),
            end
        );
    }
    for (sign, paths) in [("? ", report.untracked.as_ref()), ("! ", Some(&report.ignored))] {
        for path in Vec::from_iter(paths.into_iter().flatten()) {
            put!(out, sign, shown(g, path), end);
        }
    }
    Ok(out)
}
