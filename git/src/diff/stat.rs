//! Counts of added and deleted lines, as numbers and as a graph.

use bstr::ByteSlice;

use super::Change;
use super::options::{NUMSTAT, Options, SHORTSTAT, STAT};
use super::sheet::{NEW, OLD};
use crate::bytes::{counted, number, padded, split_name, width};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::tree::{FILE, LINK, PROGRAM, SUBMODULE, TREE};

/// For a binary file, the numbers are its two sizes.
pub struct Count<'a> {
    pub change: &'a Change,
    pub added: usize,
    pub deleted: usize,
    pub is_binary: bool,
}

fn digits(number: usize) -> usize {
    number.max(1).ilog10() as usize + 1
}

pub fn total_line(counts: &[Count]) -> String {
    let files = counts.iter().filter(|count| count.change.status != 'U').count();
    let text = || counts.iter().filter(|count| !count.is_binary);
    let (added, deleted) = (text().map(|count| count.added).sum(), text().map(|count| count.deleted).sum());
    let mut line = format!(" {} changed", counted(files, "file"));
    for (count, other, noun, sign) in [(added, deleted, "insertion", '+'), (deleted, added, "deletion", '-')]
    {
        if files > 0 && (count > 0 || other == 0) {
            line += &format!(", {}({sign})", counted(count, noun));
        }
    }
    line + "\n"
}

/// The columns that text takes, without its colours.
fn plain_width(text: &[u8]) -> usize {
    let mut parts = text.split_str("\x1b[");
    width(parts.next().unwrap_or_default())
        + parts.map(|part| width(part.split_once_str("m").unwrap_or_default().1)).sum::<usize>()
}

fn remark(change: &Change) -> &'static str {
    match (change.old.item.mode, change.new.item.mode) {
        (0, 0) => "",
        (0, LINK) => " (new +l)",
        (0, PROGRAM) => " (new +x)",
        (0, _) => " (new)",
        (_, 0) => " (gone)",
        (LINK, LINK) => "",
        (LINK, _) => " (mode -l)",
        (_, LINK) => " (mode +l)",
        (FILE, PROGRAM) => " (mode +x)",
        (PROGRAM, FILE) => " (mode -x)",
        _ => "",
    }
}

/// A name cut at its start to fit, at a slash if there is one.
fn fitted(name: &[u8], columns: usize) -> Vec<u8> {
    if width(name) <= columns {
        return padded(name, columns);
    }
    let (mut used, mut start) = (3, name.len());
    for (at, end, _) in name.char_indices().rev() {
        used += width(&name[at..end]);
        if used > columns {
            break;
        }
        start = at;
    }
    padded(&cat!("...", name[start + name[start..].find_byte(b'/').unwrap_or(0)..]), columns)
}

impl Git {
    /// The path of a change, or both of them: `dir/{old => new}/name`.
    pub fn change_name(&self, change: &Change) -> Vec<u8> {
        let (old, new) = (&change.old.path[..], &change.new.path[..]);
        let (a, b) = (self.quote(old), self.quote(new));
        if old == new {
            return b.into();
        } else if a != old || b != new {
            return cat!(a, " => ", b);
        }
        let head = split_name(&old[..old.iter().zip(new).take_while(|(a, b)| a == b).count()]).0.len();
        // The two parts may share the slash between them.
        let from = head.saturating_sub(1);
        let same = old[from..].iter().rev().zip(new[from..].iter().rev()).take_while(|(a, b)| a == b).count();
        let tail = old[old.len() - same..].find_byte(b'/').map_or(0, |slash| same - slash);
        let middle = |path: &[u8]| path[head..head.max(path.len() - tail)].to_vec();
        let (open, close) = if head + tail > 0 { ("{", "}") } else { ("", "") };
        cat!(old[..head], open, middle(old), " => ", middle(new), close, old[old.len() - tail..])
    }

    pub async fn count_lines<'a>(
        &mut self,
        changes: &'a [Change],
        options: &Options,
    ) -> Result<Vec<Count<'a>>> {
        let mut counts = Vec::new();
        for change in
            changes.iter().filter(|change| change.old.item.mode != TREE && change.new.item.mode != TREE)
        {
            let (old, new, is_binary) = if change.status == 'U' {
                Default::default()
            } else {
                self.both_sides(change, options).await?
            };
            let mut count = Count { change, added: 0, deleted: 0, is_binary };
            if is_binary && *old != *new {
                (count.added, count.deleted) = (new.len(), old.len());
            } else if *old != *new
                && (change.old.item.id != change.new.item.id || change.old.item.mode != SUBMODULE)
            {
                // Which lines match a pattern would tell what a withheld file holds.
                let probes = !options.ignored_lines.is_empty() || !options.anchors.is_empty();
                let plain = (probes && self.hides_change(change, [&old, &new], options).await)
                    .then(|| Box::new(Options::bare(0)));
                let options = plain.as_deref().unwrap_or(options);
                let driver = self.diff_driver(&cat!(options.relative, change.old.path)).await?;
                let comparison = self.compare_change(change, [&old, &new], &driver, options).await?;
                for edit in self.hunks(&comparison, None, options)?.iter().flat_map(|hunk| hunk.edits) {
                    (count.added, count.deleted) =
                        (count.added + edit.new.len(), count.deleted + edit.old.len());
                }
                if count.added + count.deleted == 0
                    && change.status == 'M'
                    && change.old.item.mode == change.new.item.mode
                {
                    continue;
                }
            }
            counts.push(count);
        }
        Ok(counts)
    }

    async fn show_graph(&mut self, counts: &[Count<'_>], options: &Options) -> Result<()> {
        let [line_limit, name_limit, most, bar_limit] = options.stat_limits;
        let shown = &counts[..if most > 0 { most.min(counts.len()) } else { counts.len() }];
        let name = |count: &Count| {
            cat!(self.change_name(count.change), if options.compact { remark(count.change) } else { "" })
        };
        let names: Vec<_> = shown.iter().map(name).collect();
        let limited = |value: usize, limit: usize| if limit > 0 { value.min(limit) } else { value };
        let largest = shown
            .iter()
            .filter(|count| !count.is_binary)
            .map(|count| count.added + count.deleted)
            .max()
            .unwrap_or(0);
        let note = |count: &Count| match count.change.status {
            'U' => "Unmerged".len(),
            _ => usize::from(count.is_binary) * (14 + digits(count.added) + digits(count.deleted)),
        };
        let numbers = digits(largest).max(if shown.iter().any(|count| count.is_binary) { 3 } else { 0 });
        let terminal = self
            .env("COLUMNS")
            .and_then(number::<u16>)
            .filter(|&columns| columns > 0)
            .map_or(80, usize::from);
        let all =
            if line_limit > 0 { line_limit } else { terminal.saturating_sub(plain_width(&options.margin)) }
                .max(22 + numbers);
        let mut bars =
            limited(largest.max(shown.iter().map(note).max().unwrap_or(0).saturating_sub(4)), bar_limit);
        let mut columns = limited(names.iter().map(|name| width(name)).max().unwrap_or(0), name_limit);
        let room = all - numbers - 6;
        if columns + bars > room {
            let share = (all * 3 / 8).saturating_sub(numbers + 6);
            bars = limited(if bars > share { share.max(6) } else { bars }, bar_limit);
            columns = columns.min(room - bars);
            bars = room - columns;
        }
        let scale = |lines: usize| {
            if lines == 0 {
                0
            } else {
                1 + (lines as u64 * (bars as u64).saturating_sub(1) / largest as u64) as usize
            }
        };
        for (&Count { change, added, deleted, is_binary }, name) in shown.iter().zip(&names) {
            let (mut plus, mut minus) = (added, deleted);
            if !is_binary && bars <= largest {
                let total = scale(added + deleted).max(if added > 0 && deleted > 0 { 2 } else { 0 });
                (plus, minus) = if added < deleted {
                    (scale(added), total - scale(added))
                } else {
                    (total - scale(deleted), scale(deleted))
                };
            }
            let paint = |slot, text: String| options.palette.paint(slot, text.as_bytes());
            let figure = match added + deleted {
                _ if change.status == 'U' => cat!("Unmerged"),
                0 => cat!(format!("{:>numbers$}", if is_binary { "Bin" } else { "0" })),
                _ if is_binary => {
                    let [old, new] =
                        [(OLD, deleted), (NEW, added)].map(|(slot, size)| paint(slot, size.to_string()));
                    cat!(format!("{:>numbers$} ", "Bin"), old, " -> ", new, " bytes")
                }
                total => cat!(
                    format!("{total:>numbers$} "),
                    paint(NEW, "+".repeat(plus)),
                    paint(OLD, "-".repeat(minus))
                ),
            };
            say!(self, options.margin, " ", fitted(name, columns), " | ", figure, "\n");
        }
        if shown.len() < counts.len() {
            say!(self, options.margin, " ...\n");
        }
        Ok(())
    }

    pub async fn show_counts(&mut self, counts: &[Count<'_>], options: &Options) -> Result<()> {
        for Count { change, added, deleted, is_binary } in if options.shows(NUMSTAT) { counts } else { &[] } {
            let name = match options.nul {
                true if change.old.path != change.new.path => {
                    cat!("\0", change.old.path, "\0", change.new.path, "\0")
                }
                true => cat!(change.new.path, "\0"),
                false => cat!(self.change_name(change), "\n"),
            };
            say!(
                self,
                options.margin,
                if *is_binary { cat!("-\t-") } else { cat!(added, "\t", deleted) },
                "\t",
                name
            );
        }
        for format in [STAT, SHORTSTAT] {
            if options.shows(format) && !counts.is_empty() {
                if format == STAT {
                    self.show_graph(counts, options).await?;
                }
                say!(self, options.margin, total_line(counts));
            }
        }
        Ok(())
    }
}
