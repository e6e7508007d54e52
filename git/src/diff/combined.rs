//! A file against several parents at once: a merge, or a conflict in the work tree.

use std::collections::HashMap;

use bstr::ByteSlice;
use hermitsh_engines::diff::{Spacing, starts_function};
use hermitsh_kernel::Metering;

use super::options::{DIRSTAT, NAMES, NUMSTAT, Options, PATCH, RAW, SHORTSTAT, STAT, STATUSES, SUMMARY};
use super::sheet::{KEPT, META, NEW, OLD};
use super::{Change, Side, Source};
use crate::bytes::is_space;
use crate::fail::{Result, refuse};
use crate::repo::{Data, Git};
use crate::store::NULL;

/// A line of the result, or its end. The masks have a bit for each parent.
#[derive(Clone, Default)]
struct Row<'a> {
    /// The parents that lack it.
    added: u64,
    /// The lines that were dropped before it, and the parents that had each.
    lost: Vec<(&'a [u8], u64)>,
    is_shown: bool,
    /// It is only context, so what was dropped before it is not shown.
    is_lead_in: bool,
}

/// Where context should start after the run of shown rows `start..end`: a row that only lost lines is some already.
fn tail(rows: &[Row], start: usize, end: usize) -> usize {
    end - usize::from(start < end && rows[end - 1].added == 0)
}

fn next(rows: &[Row], from: usize, shown: bool) -> usize {
    (from..rows.len()).find(|&at| rows[at].is_shown == shown).unwrap_or(rows.len())
}

/// Hides each hunk in which the result is simply one of two versions.
fn hide_plain_choices(rows: &mut [Row], context: usize, everyone: u64) {
    let mut start = next(rows, 0, true);
    while start < rows.len() {
        let mut end = next(rows, start, false);
        while let Some(near) =
            (end..rows.len().min(tail(rows, start, end) + context)).rfind(|&at| rows[at].is_shown)
        {
            end = next(rows, near, false);
        }
        let masks =
            rows[start..end].iter().flat_map(|row| row.lost.iter().map(|lost| lost.1).chain([row.added]));
        let mut masks = masks.filter(|&mask| mask != 0);
        if masks.next().is_some_and(|first| first != everyone && masks.all(|mask| mask == first)) {
            rows[start..end].iter_mut().for_each(|row| row.is_shown = false);
        }
        start = next(rows, end, true);
    }
}

fn add_context(rows: &mut [Row], context: usize) {
    let (mut start, mut done) = (next(rows, 0, true), 0);
    while start < rows.len() {
        for row in rows[start.saturating_sub(context).max(done)..start].iter_mut().filter(|row| !row.is_shown)
        {
            (row.is_shown, row.is_lead_in) = (true, true);
        }
        let end = next(rows, start, false);
        let following = next(rows, end, true);
        done = (tail(rows, start, end) + context).clamp(end, following);
        rows[end..done].iter_mut().for_each(|row| row.is_shown = true);
        start = following;
    }
}

impl Git {
    /// Adds one parent's dropped lines to those of the others, sharing the ones that are the same.
    fn join_lost<'a>(
        &self,
        lost: &mut Vec<(&'a [u8], u64)>,
        lines: &[&'a [u8]],
        bit: u64,
        spacing: Spacing,
    ) -> Result<()> {
        let (earlier, width) = (std::mem::take(lost), lines.len() + 1);
        let is_same = |i: usize, j: usize| spacing.key(earlier[i - 1].0) == spacing.key(lines[j - 1]);
        // The longest common subsequence of each pair of beginnings.
        self.meter.admit((earlier.len() + 1).saturating_mul(width * 4))?;
        let mut longest = vec![0_u32; (earlier.len() + 1) * width];
        for i in 1..=earlier.len() {
            self.meter.spend(width * (1 + earlier[i - 1].0.len() / 64))?;
            for j in 1..width {
                let at = i * width + j;
                longest[at] = if is_same(i, j) {
                    longest[at - width - 1] + 1
                } else {
                    longest[at - 1].max(longest[at - width])
                };
            }
        }
        let (mut i, mut j) = (earlier.len(), lines.len());
        while i + j > 0 {
            let is_shared = i > 0 && j > 0 && is_same(i, j);
            let is_new =
                !is_shared && (i == 0 || j > 0 && longest[i * width + j - 1] >= longest[(i - 1) * width + j]);
            lost.push(if is_new {
                (lines[j - 1], bit)
            } else {
                (earlier[i - 1].0, earlier[i - 1].1 | if is_shared { bit } else { 0 })
            });
            (i, j) = (i - usize::from(!is_new), j - usize::from(is_new || is_shared));
        }
        lost.reverse();
        Ok(())
    }

    async fn combined_hunks(
        &mut self,
        parents: &[Data],
        result: &[u8],
        options: &Options,
        dense: bool,
    ) -> Result<Vec<u8>> {
        let size = parents.iter().map(|parent| parent.len()).sum::<usize>() + result.len();
        let count =
            parents.iter().map(|parent| parent.lines().count()).sum::<usize>() + result.lines().count();
        self.charge(size.saturating_mul(2).saturating_add(count.saturating_mul(100 + options.margin.len())))?;
        let lines: Vec<_> = result.lines_with_terminator().collect();
        let mut rows = vec![Row::default(); lines.len() + 1];
        for (number, parent) in parents.iter().enumerate() {
            let comparison = self.compare(parent, result, options.method, false).await?;
            for edit in &comparison.edits {
                self.join_lost(
                    &mut rows[edit.new.start].lost,
                    &comparison.old[edit.old.clone()],
                    1 << number,
                    options.method.spacing,
                )?;
                rows[edit.new.clone()].iter_mut().for_each(|row| row.added |= 1 << number);
            }
        }
        rows.iter_mut().for_each(|row| row.is_shown = row.added != 0 || !row.lost.is_empty());
        if dense {
            hide_plain_choices(&mut rows, options.context, (1 << parents.len()) - 1);
        }
        add_context(&mut rows, options.context);

        // How many lines of a parent these rows stand for.
        let span = |from: usize, to: usize, bit: u64| {
            let count = |at: usize| {
                rows[at].lost.iter().filter(|lost| lost.1 & bit != 0).count()
                    + usize::from(at < lines.len() && rows[at].added & bit == 0)
            };
            (from..to).map(count).sum::<usize>()
        };
        let (mut out, mut places, mut done, fence) =
            (Vec::new(), vec![1; parents.len()], 0, "@".repeat(parents.len() + 1));
        while let start = next(&rows, done, true)
            && start < rows.len()
        {
            let end = next(&rows, start, false);
            let mut ranges = cat!(fence);
            for (number, place) in places.iter_mut().enumerate() {
                let (first, len) = (*place + span(done, start, 1 << number), span(start, end, 1 << number));
                put!(ranges, " -", first, ",", len);
                *place = first + len;
            }
            put!(ranges, " +", start + 1, ",", end.min(lines.len()) - start, " ", fence);
            // Git leaves off the heading's last character.
            let heading = lines[done..start]
                .iter()
                .rfind(|line| starts_function(line))
                .map_or(&[][..], |line| &line[..line.len().min(40)]);
            let heading = &heading[..heading.iter().rposition(|&byte| !is_space(byte)).unwrap_or(0)];
            put!(out, options.palette.hunk_header(&ranges, (!heading.is_empty()).then_some(heading)));
            for (at, row) in (start..).zip(&rows[start..end]) {
                let lost =
                    row.lost.iter().filter(|_| !row.is_lead_in).map(|&(line, mask)| (line, mask, b'-'));
                for (line, mask, sign) in lost.chain(lines.get(at).map(|&line| (line, row.added, b'+'))) {
                    let signs = Vec::from_iter(
                        (0..parents.len()).map(|number| if mask >> number & 1 == 1 { sign } else { b' ' }),
                    );
                    let slot = if sign == b'-' {
                        OLD
                    } else if mask == 0 {
                        KEPT
                    } else {
                        NEW
                    };
                    put!(
                        out,
                        options
                            .palette
                            .paint(slot, &cat!(signs, line.strip_suffix(b"\n").unwrap_or(line), "\n"))
                    );
                }
            }
            done = end;
        }
        Ok(out)
    }

    async fn show_combined_patch(
        &mut self,
        changes: &[Change],
        result: &Side,
        options: &Options,
        dense: bool,
    ) -> Result<()> {
        let (mut parents, mut ids, mut bytes) = (Vec::new(), Vec::new(), self.side_bytes(result).await?);
        let (digits, is_on_disk) = (
            if options.full_index { Some(40) } else { options.abbrev },
            !matches!(result.source, Source::Store),
        );
        for change in changes {
            parents.push(self.side_bytes(&change.old).await?);
            ids.push(self.abbreviate(change.old.item.id, digits).await?);
        }
        let olds = changes.iter().zip(&parents).map(|(change, bytes)| (&change.old, &bytes[..]));
        let sides = Vec::from_iter(olds.chain([(result, &bytes[..])]));
        let (is_withheld, mut is_binary) = (self.hides(&options.relative, &sides).await, false);
        for at in (0..=changes.len()).filter(|_| !is_withheld) {
            let (side, bytes) = match parents.get_mut(at) {
                Some(bytes) => (&changes[at].old, bytes),
                None => (result, &mut bytes),
            };
            let path = cat!(options.relative, result.path);
            match if options.converts { Box::pin(self.as_text(&path, side, bytes)).await? } else { None } {
                Some(text) => *bytes = text,
                None => is_binary |= !options.text && self.is_binary_side(result, bytes, options).await?,
            }
        }
        is_binary |= is_withheld;
        let hunks = if is_binary {
            Vec::new()
        } else {
            self.combined_hunks(&parents, &bytes, options, dense).await?
        };
        let mode = result.item.mode;
        let has_modes = changes.iter().any(|change| change.old.item.mode != mode);
        if hunks.is_empty() && !is_binary && !has_modes && !is_on_disk {
            return Ok(());
        }
        let id = self.abbreviate(if is_on_disk { NULL } else { result.item.id }, digits).await?;
        let mut header =
            cat!(if dense { "diff --cc " } else { "diff --combined " }, self.quote(&result.path));
        put!(header, "\nindex ", ids.join(","), "..", id, "\n");
        let is_new = changes.iter().all(|change| change.status == 'A');
        let modes = changes
            .iter()
            .map(|change| format!("{:06o}", change.old.item.mode))
            .collect::<Vec<_>>()
            .join(",");
        match mode {
            0 => put!(header, "deleted file mode ", modes, "\n"),
            _ if is_new => put!(header, format!("new file mode {mode:06o}\n")),
            _ if has_modes => put!(header, format!("mode {modes}..{mode:06o}\n")),
            _ => {}
        }
        let label = |side: usize, path: &[u8], is_absent| {
            if is_absent { cat!("/dev/null") } else { self.quote(&cat!(options.prefixes[side], path)).into() }
        };
        if !is_binary {
            for change in changes.iter().filter(|_| options.all_paths) {
                put!(header, "--- ", label(0, &change.old.path, change.status == 'A'), "\n");
            }
            if !options.all_paths {
                put!(header, "--- ", label(0, &result.path, is_new), "\n");
            }
            put!(header, "+++ ", label(1, &result.path, mode == 0), "\n");
        }
        let mut header =
            Vec::from_iter(header.lines_with_terminator().flat_map(|line| options.palette.paint(META, line)));
        put!(header, if is_binary { "Binary files differ\n" } else { "" });
        self.emit(&options.margin, &header).await?;
        self.emit(&options.margin, &hunks).await
    }

    /// Shows a merge, given its changes against each parent. The counts are those against the first.
    pub async fn show_merge_changes(
        &mut self,
        lists: &[Vec<Change>],
        options: &mut Options,
        dense: bool,
    ) -> Result<()> {
        let (formats, first) = (options.formats, lists.first().map_or(&[][..], |first| first));
        options.formats &= STAT | NUMSTAT | SHORTSTAT | DIRSTAT | SUMMARY;
        self.show_changes(first, options).await?;
        let has_counts = std::mem::replace(&mut options.formats, formats) != 0;
        let by_path =
            Vec::from_iter(lists.iter().map(|list| {
                HashMap::<_, _>::from_iter(list.iter().map(|change| (&change.new.path, change)))
            }));
        let in_each = |change: &Change| {
            by_path.iter().map(|list| list.get(&change.new.path).copied().cloned()).collect()
        };
        self.show_combined(&Vec::from_iter(first.iter().filter_map(in_each)), options, dense, has_counts)
            .await
    }

    /// Shows files that differ from every parent. Each has one change for each parent.
    pub async fn show_combined(
        &mut self,
        files: &[Vec<Change>],
        options: &Options,
        dense: bool,
        mut has_output: bool,
    ) -> Result<()> {
        if files.first().is_some_and(|changes| changes.len() > 32) {
            return Err(refuse("a combined diff of over 32 parents"));
        }
        for changes in if options.shows(RAW | NAMES | STATUSES) { files } else { &[] } {
            let (mut line, result) = (options.margin.clone(), &changes[0].new);
            if options.shows(RAW) {
                let items: Vec<_> =
                    changes.iter().map(|change| change.old.item).chain([result.item]).collect();
                put!(
                    line,
                    ":".repeat(changes.len()),
                    String::from_iter(items.iter().map(|item| format!("{:06o} ", item.mode)))
                );
                for item in items {
                    put!(line, self.abbreviate(item.id, options.listed_digits()).await?, " ");
                }
            }
            if options.shows(RAW | STATUSES) {
                put!(
                    line,
                    String::from_iter(changes.iter().map(|change| change.status)),
                    if options.nul { "\0" } else { "\t" }
                );
            }
            for change in changes.iter().filter(|_| options.all_paths) {
                put!(
                    line,
                    if options.nul {
                        cat!(change.old.path, "\0")
                    } else {
                        cat!(self.quote(&change.old.path), "\t")
                    }
                );
            }
            say!(self, line, self.record(&result.path, options.nul));
            has_output = true;
        }
        if options.shows(PATCH) && !files.is_empty() {
            if has_output {
                say!(self, options.margin, "\n");
            }
            for changes in files {
                Box::pin(self.show_combined_patch(changes, &changes[0].new, options, dense)).await?;
            }
        }
        Ok(())
    }
}
