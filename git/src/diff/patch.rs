//! One file's change as a patch, and the check of what it adds.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Comparison, FileHeader, Hunk, Move, binary};

use super::drivers::Driver;
use super::options::Options;
use super::sheet::{KEPT, NEW, OLD, Sheet};
use super::whitespace::{BLANK_AT_EOF, Rule, describe, final_blanks};
use super::{Change, Side, Source};
use crate::bytes::{is_binary, is_space, number, trim_end};
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::tree::{Item, SUBMODULE, TREE};
use crate::store::zlib::deflate;
use crate::work::attributes::Attribute;

fn is_conflict_marker(line: &[u8], size: usize) -> bool {
    line.len() > size
        && b"<=>|".contains(&line[0])
        && line[..size].iter().all(|&byte| byte == line[0])
        && is_space(line[size])
}

impl Git {
    /// Writes lines, each after the margin.
    pub async fn emit(&mut self, margin: &[u8], text: &[u8]) -> Result<()> {
        for line in text.lines_with_terminator() {
            self.p.out().extend_from_slice(margin);
            self.p.write(line).await?;
        }
        Ok(())
    }

    /// Whether the bytes of a side are to be treated as binary.
    pub async fn is_binary_side(&mut self, side: &Side, bytes: &[u8], options: &Options) -> Result<bool> {
        let driver = self.diff_driver(&cat!(options.relative, side.path)).await?;
        let threshold = self.config.get("core.bigfilethreshold").and_then(|size| {
            let unit = b"kmg".find_byte(size.last()?.to_ascii_lowercase()).map_or(0, |at| at + 1);
            number::<u64>(&size[..size.len() - unit.min(1)])?.checked_mul(1 << (10 * unit))
        });
        let is_big = threshold.is_some_and(|size| bytes.len() as u64 > size);
        Ok(driver.is_binary.filter(|_| side.item.is_file()).unwrap_or_else(|| is_big || is_binary(bytes)))
    }

    /// The bytes of both sides, and whether they are to be treated as binary.
    pub async fn both_sides(&mut self, change: &Change, options: &Options) -> Result<(Data, Data, bool)> {
        let (mut texts, mut is_binary) = ([Data::default(), Data::default()], false);
        for (side, text) in [&change.old, &change.new].into_iter().zip(&mut texts) {
            *text = self.side_bytes(side).await?;
            is_binary |= self.is_binary_side(side, text, options).await?;
        }
        let [old, new] = texts;
        Ok((old, new, is_binary))
    }

    /// The sides as they are shown, and whether they are binary. It gives nothing if a script may not read them.
    pub async fn shown_sides(
        &mut self,
        change: &Change,
        options: &Options,
    ) -> Result<Option<(Data, Data, bool)>> {
        let (mut old, mut new, mut is_binary) = self.both_sides(change, options).await?;
        if *old != *new && self.hides_change(change, [&old, &new], options).await {
            return Ok(None);
        } else if *old != *new
            && options.converts
            && self.config.0.iter().any(|setting| setting.key.ends_with(b".textconv"))
        {
            is_binary = false;
            for (side, bytes) in [(&change.old, &mut old), (&change.new, &mut new)] {
                match Box::pin(self.as_text(&cat!(options.relative, side.path), side, bytes)).await? {
                    Some(text) => *bytes = text,
                    None => is_binary |= self.is_binary_side(side, bytes, options).await?,
                }
            }
        }
        Ok(Some((old, new, is_binary && !options.text)))
    }

    /// Whether the lines of a change must not be shown, given the bytes of its sides.
    pub async fn hides_change(&self, change: &Change, [old, new]: [&[u8]; 2], options: &Options) -> bool {
        self.hides(&options.relative, &[(&change.old, old), (&change.new, new)]).await
    }

    pub async fn file_header<'a>(
        &mut self,
        change: &'a Change,
        options: &'a Options,
        is_binary: bool,
    ) -> Result<FileHeader<'a>> {
        let (before, after, mut ids) = (change.old.item, change.new.item, None);
        if before.id != after.id {
            let digits =
                if options.full_index || options.binary && is_binary { Some(40) } else { options.abbrev };
            ids = Some([
                cat!(self.abbreviate(before.id, digits).await?),
                cat!(self.abbreviate(after.id, digits).await?),
            ]);
        }
        let (swap, score) = (usize::from(options.reversed), Some(change.score as usize));
        Ok(FileHeader {
            prefixes: [&options.prefixes[swap], &options.prefixes[1 - swap]],
            paths: [
                if before.exists() { &change.old.path } else { &change.new.path },
                if after.exists() { &change.new.path } else { &change.old.path },
            ],
            modes: [before.mode, after.mode],
            moved: change.is_move().then_some(Move { is_copy: change.status != 'R', similarity: score }),
            dissimilarity: score.filter(|_| change.is_rewrite()),
            ids,
            quotes_high_bytes: self.quotes_high_bytes,
        })
    }

    /// Adds a change to a patch, and says whether there was anything to show.
    pub async fn show_patch(&mut self, change: &Change, sheet: &mut Sheet<'_>) -> Result<bool> {
        let modes = [change.old.item.mode, change.new.item.mode];
        if sheet.options.describes_submodules && modes.contains(&SUBMODULE) {
            self.inexact("a submodule is shown only by its two commits, as with --submodule=short");
        }
        match change.status {
            _ if modes.contains(&TREE) => Ok(false),
            'U' => sheet.put(&cat!("* Unmerged path ", change.new.path, "\n")).map(|()| true),
            _ if modes.contains(&0) || change.old.item.is_like(change.new.item) => {
                self.show_file_patch(change, sheet).await
            }
            _ => {
                let absent =
                    Side { path: change.new.path.clone(), item: Item::ABSENT, source: Source::Store };
                for half in [
                    Change { new: absent.clone(), status: 'D', ..change.clone() },
                    Change { old: absent, status: 'A', ..change.clone() },
                ] {
                    Box::pin(self.show_file_patch(&half, sheet)).await?;
                }
                Ok(true)
            }
        }
    }

    /// The last line of `lines` that starts a function, as a hunk's header quotes it.
    fn last_heading<'a>(&self, driver: &Driver, lines: &[&'a [u8]]) -> Result<Option<&'a [u8]>> {
        for line in lines.iter().rev() {
            if let Some(found) = driver.heading(line, &self.meter)? {
                let text = trim_end(&found[..found.len().min(80)]);
                return Ok(Some(text.utf8_chunks().next().map_or("", |chunk| chunk.valid()).as_bytes()));
            }
        }
        Ok(None)
    }

    async fn show_lines(
        &mut self,
        comparison: &Comparison<'_>,
        hunk: &Hunk<'_>,
        rule: Rule,
        sheet: &mut Sheet<'_>,
    ) -> Result<()> {
        let reaches_end = sheet.options.is_colored && rule.has(BLANK_AT_EOF);
        let blanks =
            [&comparison.old, &comparison.new].map(|lines| if reaches_end { final_blanks(lines) } else { 0 });
        let mut left = [comparison.old.len() - hunk.old.start, comparison.new.len() - hunk.new.start];
        for (sign, line) in comparison.lines_of(hunk) {
            let kind = if sign == b' ' {
                KEPT
            } else if sign == b'-' {
                OLD
            } else {
                NEW
            };
            let is_final_blank =
                kind == NEW && blanks[1] > blanks[0] && left[0] <= blanks[0] && left[1] <= blanks[1];
            left = [left[0] - usize::from(kind != NEW), left[1] - usize::from(kind != OLD)];
            sheet.put_line(kind, line, rule, is_final_blank)?;
            if sheet.is_full() {
                sheet.flush(self).await?;
            }
        }
        Ok(())
    }

    async fn show_file_patch(&mut self, change: &Change, sheet: &mut Sheet<'_>) -> Result<bool> {
        let (options, sides) = (sheet.options, self.shown_sides(change, sheet.options).await?);
        let is_withheld = sides.is_none();
        let (old, new, is_binary) = sides.unwrap_or((Data::default(), Data::default(), true));
        let file = self.file_header(change, options, is_binary).await?;
        let (mut header, mut body, is_notable) = (Vec::new(), Vec::new(), file.is_notable());
        file.write(&mut header);
        let is_hidden = *old == *new && !is_withheld || options.hides_deleted && !change.new.item.exists();
        if is_hidden || is_binary {
            if !is_hidden && options.binary && !is_withheld {
                binary::write(&mut body, [&old, &new], |bytes| deflate(&[bytes], &self.meter))?;
            } else if !is_hidden {
                file.write_binary_notice(&mut body);
            }
            sheet.put_header(if is_notable || !is_hidden { &header } else { b"" })?;
            return sheet.put(&body).map(|()| is_notable || !is_hidden);
        }
        let path = cat!(options.relative, change.new.path);
        let mut driver = self.diff_driver(&cat!(options.relative, change.old.path)).await?;
        if driver.name == b"default" {
            driver = self.diff_driver(&path).await?;
        }
        let hides_old = change.is_rewrite() && options.hides_deleted;
        let comparison =
            self.compare_change(change, [if hides_old { b"" } else { &old }, &new], &driver, options).await?;
        let hunks = self.hunks(&comparison, options.whole_functions.then_some(&driver), options)?;
        if !hunks.is_empty() {
            file.write_names(&mut header);
        }
        sheet.put_header(if is_notable || !hunks.is_empty() { &header } else { b"" })?;
        let rule = if options.is_colored { self.whitespace_rule(&path).await? } else { Rule::default() };
        let (words, mut searched, mut heading) = (self.word_pattern(&driver, options)?, 0, None);
        for hunk in &hunks {
            heading = self
                .last_heading(&driver, &comparison.old[searched.min(hunk.old.start)..hunk.old.start])?
                .or(heading);
            searched = hunk.old.start;
            let ranges = if hides_old { hunk.header().replacen("0,0", "?,?", 1) } else { hunk.header() };
            sheet.put(
                &options.palette.hunk_header(ranges.as_bytes(), heading.filter(|text| !text.is_empty())),
            )?;
            match options.words.filter(|_| !change.is_rewrite()) {
                Some(markers) => {
                    Box::pin(self.word_diff(&comparison.lines_of(hunk), markers, words.as_ref(), sheet))
                        .await?
                }
                None => self.show_lines(&comparison, hunk, rule, sheet).await?,
            }
        }
        Ok(is_notable || !hunks.is_empty())
    }

    /// Reports the faults in the lines that a change adds, and says whether there were any.
    pub async fn check_change(&mut self, change: &Change, sheet: &mut Sheet<'_>) -> Result<bool> {
        let (options, path) = (sheet.options, cat!(sheet.options.relative, change.new.path));
        let (old, new) = (self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?);
        if self.is_binary_side(&change.new, &new, options).await?
            || self.hides_change(change, [&old, &new], options).await
        {
            return Ok(false);
        }
        let size = match self.attribute(&path, "conflict-marker-size").await? {
            Attribute::Value(size) => number(&size).filter(|&size| size > 0).unwrap_or(7),
            _ => 7,
        };
        let method =
            hermitsh_engines::diff::Method { by_indent: false, ..hermitsh_engines::diff::Method::USUAL };
        let (rule, comparison) =
            (self.whitespace_rule(&path).await?, self.compare(&old, &new, method, true).await?);
        let (palette, mut found) = (&options.palette, false);
        let mut report = |at: usize, what: &[u8]| {
            found = true;
            sheet.put(&cat!(change.new.path, ":", at + 1, ": ", what))
        };
        for at in comparison.edits.iter().flat_map(|edit| edit.new.clone()) {
            let line = comparison.new[at];
            if is_conflict_marker(line, size) {
                report(at, b"leftover conflict marker\n")?;
            }
            if let errors @ 1.. = rule.errors(line) {
                let shown = palette.with_faults(NEW, line.strip_suffix(b"\n").unwrap_or(line), rule);
                report(at, &cat!(describe(errors), ".\n", palette.paint(NEW, b"+"), shown, "\n"))?;
            }
        }
        let blanks = final_blanks(&comparison.new);
        if rule.has(BLANK_AT_EOF) && blanks > final_blanks(&comparison.old) {
            report(comparison.new.len() - blanks, b"new blank line at EOF.\n")?;
        }
        Ok(found)
    }
}
