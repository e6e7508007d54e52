//! What `git apply` says about patches without applying them.

use super::Action;
use super::parse::Patch;
use crate::bytes::{counted, padded};
use crate::commands::prelude::*;
use crate::diff::Change;
use crate::diff::stat::{Count, total_line};
use crate::diff::whitespace::{BLANK_AT_EOF, describe};
use crate::store::tree::Item;

/// The white space errors that have been met.
pub struct Faults {
    pub count: usize,
    /// How many of them are in added lines.
    pub added: usize,
    /// How many are reported one by one.
    pub most: usize,
}

impl Faults {
    fn record(
        &mut self,
        source: &[u8],
        (sign, text, number): (u8, &[u8], usize),
        errors: u8,
        log: &mut Vec<u8>,
    ) {
        (self.count, self.added) = (self.count + 1, self.added + usize::from(sign == b'+'));
        if self.count <= self.most {
            put!(
                *log,
                source,
                ":",
                number,
                ": ",
                describe(errors),
                ".\n",
                text.strip_suffix(b"\n").unwrap_or(text),
                "\n"
            );
        }
    }

    /// Reports the faulty lines that a patch adds. Where they are to be mended, those of its context count too.
    pub fn check_lines(&mut self, source: &[u8], patch: &Patch, action: Action, log: &mut Vec<u8>) {
        for &line in patch.hunks.iter().flat_map(|hunk| &hunk.lines) {
            let is_checked =
                line.0 == b'+' && action != Action::Ignore || line.0 == b' ' && action == Action::Fix;
            if is_checked && let errors @ 1.. = patch.rule.errors(line.1) {
                self.record(source, line, errors, log);
            }
        }
    }

    /// Reports the blank lines that a patch was found to add at the end of its file.
    pub fn check_end(&mut self, source: &[u8], patch: &Patch, log: &mut Vec<u8>) {
        if let Some(number) = patch.blank_at_end {
            self.record(source, (b' ', b"+", number), BLANK_AT_EOF, log);
        }
    }

    pub fn summary(&self, action: Action, has_applied: bool) -> Vec<u8> {
        let mut out = Vec::new();
        if self.count > self.most {
            put!(out, "warning: squelched ", counted(self.count - self.most, "whitespace error"), "\n");
        }
        if action == Action::Fix && has_applied && self.added > 0 {
            put!(out, "warning: ", counted(self.added, "line"), " applied after fixing whitespace errors.\n");
        } else if self.count > 0 {
            let (level, verb) = (
                if action == Action::Fail { "error: " } else { "warning: " },
                if self.count == 1 { " adds" } else { " add" },
            );
            put!(out, level, counted(self.count, "line"), verb, " whitespace errors.\n");
        }
        out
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
    } else if change.status == 'M' {
        change.score = patch.score;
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
