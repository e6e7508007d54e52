//! What `git apply` says about patches without applying them.

use super::parse::Patch;
use crate::bytes::{counted, padded, trim_end};
use crate::commands::prelude::*;
use crate::diff::Change;
use crate::diff::stat::{Count, total_line};
use crate::diff::whitespace::describe;
use crate::store::tree::Item;

const MOST_WARNINGS: usize = 5;

/// Reports added lines that have white space errors, and says how many there are.
pub async fn check_whitespace(
    g: &mut Git,
    source: &[u8],
    patches: &[Patch<'_>],
    earlier: usize,
) -> Result<usize> {
    let mut count = earlier;
    for patch in patches {
        let lines = Vec::from_iter(patch.hunks.iter().flat_map(|hunk| &hunk.lines));
        let is_crlf = lines.iter().any(|line| line.0 != b'+' && line.1.ends_with(b"\r\n"));
        for &(sign, text, number) in lines {
            let bare = text.strip_suffix(b"\r\n").filter(|_| is_crlf).unwrap_or(text);
            if let Some(faults) = Some(describe(g.whitespace_rule(patch.name()).await?.errors(bare)))
                .filter(|faults| sign == b'+' && !faults.is_empty())
            {
                count += 1;
                if count <= MOST_WARNINGS {
                    tell!(
                        g,
                        source,
                        ":",
                        number,
                        ": ",
                        faults,
                        ".\n",
                        text.strip_suffix(b"\n").unwrap_or(text)
                    );
                }
            }
        }
        let last = patch.hunks.last().map_or(&[][..], |hunk| &hunk.lines);
        if let Some(first) =
            last.iter().rev().take_while(|line| line.0 == b'+' && trim_end(line.1).is_empty()).last()
        {
            count += 1;
            if count <= MOST_WARNINGS {
                tell!(g, source, ":", first.2, ": new blank line at EOF.\n+");
            }
        }
    }
    Ok(count)
}

pub async fn sum_up_whitespace(g: &mut Git, count: usize, level: &str) {
    if count > MOST_WARNINGS {
        tell!(g, "warning: squelched ", counted(count - MOST_WARNINGS, "whitespace error"));
    }
    if count > 0 {
        tell!(
            g,
            level,
            ": ",
            counted(count, "line"),
            if count == 1 { " adds" } else { " add" },
            " whitespace errors."
        );
    }
}

fn as_change(patch: &Patch) -> Change {
    let mode = |side: usize| {
        if patch.names[side].is_some() {
            [patch.modes[side], patch.modes[1 - side], 1].into_iter().find(|&mode| mode != 0)
        } else {
            None
        }
    };
    let [old, new] = [0, 1].map(|side| Item { mode: mode(side).unwrap_or(0), ..Item::ABSENT });
    let mut change = Change::new(patch.name(), old, new);
    if let [Some(old), Some(new)] = &patch.names
        && old != new
    {
        (change.old.path, change.score, change.status) =
            (old.clone(), patch.score, if patch.is_copy { 'C' } else { 'R' });
    }
    change
}

pub async fn show(g: &mut Git, line: &Line, patches: &[Patch<'_>]) -> Result<()> {
    let changes = Vec::from_iter(patches.iter().map(as_change));
    let count = |(patch, change): (&Patch, _)| Count {
        change,
        added: patch.count(b'+'),
        deleted: patch.count(b'-'),
        is_binary: patch.blocks.is_some(),
    };
    let counts = Vec::from_iter(patches.iter().zip(&changes).map(count));
    if line.has("stat") && !counts.is_empty() {
        let columns = changes
            .iter()
            .flat_map(|change| [&change.old.path, &change.new.path])
            .map(|path| g.quote(path).len())
            .max()
            .unwrap_or(0)
            .min(50);
        let largest = counts.iter().map(|count| count.added + count.deleted).max().unwrap_or(0).max(1);
        let scale = |lines: usize| (lines * largest.min(70 - columns) + largest / 2) / largest;
        for &Count { change, added, deleted, is_binary } in &counts {
            let mut name = g.quote(&change.new.path).to_vec();
            if let Some(cut) = (name.len() > columns).then(|| name.len() + 3 - columns) {
                name = cat!("...", name[cut + name[cut..].find_byte(b'/').unwrap_or(0)..]);
            }
            let bars = format!(
                "{:5} {}{}",
                added + deleted,
                "+".repeat(scale(added)),
                "-".repeat(scale(added + deleted) - scale(added))
            );
            say!(g, " ", padded(&name, columns), " |", if is_binary { "  Bin" } else { &bars }, "\n");
        }
        say!(g, total_line(&counts));
    }
    for Count { change, added, deleted, is_binary } in if line.has("numstat") { &counts[..] } else { &[] } {
        say!(
            g,
            if *is_binary { cat!("-\t-") } else { cat!(added, "\t", deleted) },
            "\t",
            g.record(&change.new.path, line.has("z"))
        );
    }
    for change in if line.has("summary") { &changes[..] } else { &[] } {
        say!(g, g.summary(change).replace(" mode 000001", ""));
    }
    Ok(())
}
