//! One file's change as a patch, and the check of what it adds.

use bstr::ByteSlice;
use hermitsh_engines::diff::{FileHeader, Move, after_line, binary};

use super::options::Options;
use super::{Change, Side, Source};
use crate::bytes::{is_binary, is_space, trim_end};
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::tree::Item;
use crate::store::zlib::deflate;

/// What is wrong with the white space of an added line.
pub fn whitespace_errors(line: &[u8]) -> Option<String> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let text = trim_end(line);
    let indent = &text[..text.find_not_byteset(b" \t").unwrap_or(text.len())];
    let faults = [
        (text.len() < line.len(), "trailing whitespace"),
        (indent.contains_str(" \t"), "space before tab in indent"),
    ];
    let found: Vec<_> = faults.iter().filter(|fault| fault.0).map(|fault| fault.1).collect();
    (!found.is_empty()).then(|| found.join(", "))
}

fn is_conflict_marker(line: &[u8]) -> bool {
    line.len() > 7 && b"<=>|".contains(&line[0]) && line[..7] == [line[0]; 7] && is_space(line[7])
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

    /// The bytes of both sides, and whether they are to be treated as binary.
    pub async fn both_sides(&mut self, change: &Change, options: &Options) -> Result<(Data, Data, bool)> {
        let (old, new) = (self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?);
        let driver = self.diff_driver(&cat!(options.relative, change.new.path)).await?;
        let is_binary = driver.is_binary.unwrap_or_else(|| is_binary(&old) || is_binary(&new));
        Ok((old, new, is_binary))
    }

    /// Whether the lines of a change must not be shown, given the bytes of its sides.
    pub async fn hides_change(&self, change: &Change, [old, new]: [&[u8]; 2], options: &Options) -> bool {
        self.hides(&options.relative, &[(&change.old, old), (&change.new, new)]).await
    }

    /// Says whether there was anything to show.
    pub async fn show_patch(&mut self, change: &Change, options: &Options) -> Result<bool> {
        if change.status == 'U' {
            say!(self, options.margin, "* Unmerged path ", change.new.path, "\n");
            return Ok(true);
        } else if change.status != 'T' {
            return self.show_file_patch(change, options).await;
        }
        let absent = Side { path: change.new.path.clone(), item: Item::ABSENT, source: Source::Store };
        self.show_file_patch(&Change { new: absent.clone(), status: 'D', ..change.clone() }, options).await?;
        self.show_file_patch(&Change { old: absent, status: 'A', ..change.clone() }, options).await
    }

    async fn show_file_patch(&mut self, change: &Change, options: &Options) -> Result<bool> {
        let (old, new, is_binary) = self.both_sides(change, options).await?;
        let is_withheld = *old != *new && self.hides_change(change, [&old, &new], options).await;
        let (before, after) = (change.old.item, change.new.item);
        let is_binary = is_binary && !options.text || is_withheld;
        let mut ids = None;
        if before.id != after.id {
            let digits =
                if options.full_index || options.binary && is_binary { Some(40) } else { options.abbrev };
            ids = Some([
                cat!(self.abbreviate(before.id, digits).await?),
                cat!(self.abbreviate(after.id, digits).await?),
            ]);
        }
        let swap = usize::from(options.reversed);
        let file = FileHeader {
            prefixes: [&options.prefixes[swap], &options.prefixes[1 - swap]],
            paths: [
                if before.exists() { &change.old.path } else { &change.new.path },
                if after.exists() { &change.new.path } else { &change.old.path },
            ],
            modes: [before.mode, after.mode],
            moved: change
                .is_move()
                .then_some(Move { is_copy: change.status != 'R', similarity: Some(change.score as usize) }),
            dissimilarity: None,
            ids,
            quotes_high_bytes: self.quotes_high_bytes,
        };
        let (mut header, is_notable) = (Vec::new(), file.is_notable());
        file.write(&mut header);
        let is_hidden = *old == *new || options.hides_deleted && !after.exists();
        if is_hidden || is_binary {
            if !is_hidden && options.binary && !is_withheld {
                binary::write(&mut header, [&old, &new], |bytes| deflate(&[bytes], &self.meter))?;
            } else if !is_hidden {
                file.write_binary_notice(&mut header);
            }
            self.emit(&options.margin, if is_notable || !is_hidden { &header } else { b"" }).await?;
            return Ok(is_notable || !is_hidden);
        }
        let comparison = self.compare(&old, &new, options.method, options.context > 0).await?;
        let hunks = comparison.hunks(options.grouping());
        if !hunks.is_empty() {
            file.write_names(&mut header);
        }
        if is_notable || !hunks.is_empty() {
            self.emit(&options.margin, &header).await?;
        }
        let driver = self.diff_driver(&cat!(options.relative, change.old.path)).await?;
        let (mut searched, mut heading) = (0, &b""[..]);
        for hunk in &hunks {
            for line in comparison.old[searched.min(hunk.old.start)..hunk.old.start].iter().rev() {
                if let Some(found) = driver.heading(line, &self.meter)? {
                    heading = trim_end(&found[..found.len().min(80)]);
                    break;
                }
            }
            searched = hunk.old.start;
            let valid = heading.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            self.emit(
                &options.margin,
                &cat!(hunk.header(), if heading.is_empty() { "" } else { " " }, valid, "\n"),
            )
            .await?;
            let lines = comparison.lines_of(hunk);
            if let Some(markers) = options.words {
                let text = Box::pin(self.word_diff(&lines, markers)).await?;
                self.emit(&options.margin, &text).await?;
                continue;
            }
            for (sign, line) in lines {
                self.p.out().extend(options.margin.iter().chain([&sign]));
                self.p.write(line).await?;
                self.p.out().extend(after_line(line, &options.margin));
            }
        }
        Ok(is_notable || !hunks.is_empty())
    }

    /// Reports the faults in the lines that a change adds, and says whether there were any.
    pub async fn check_change(&mut self, change: &Change, options: &Options) -> Result<bool> {
        let (old, new, is_binary) = self.both_sides(change, options).await?;
        if is_binary || self.hides_change(change, [&old, &new], options).await {
            return Ok(false);
        } else if self.config.get("core.whitespace").is_some() {
            self.inexact("core.whitespace is not followed");
        }
        let (comparison, mut found) = (self.compare(&old, &new, options.method, true).await?, false);
        let place = |at: usize| cat!(options.margin, change.new.path, ":", at + 1, ": ");
        for edit in &comparison.edits {
            for at in edit.new.clone() {
                let line = comparison.new[at];
                self.p.tick().await;
                if is_conflict_marker(line) {
                    found = true;
                    say!(self, place(at), "leftover conflict marker\n");
                }
                if let Some(faults) = whitespace_errors(line) {
                    found = true;
                    say!(
                        self,
                        place(at),
                        faults,
                        ".\n",
                        options.margin,
                        "+",
                        line.strip_suffix(b"\n").unwrap_or(line),
                        "\n"
                    );
                }
            }
        }
        let blanks =
            |lines: &[&[u8]]| lines.iter().skip(1).rev().take_while(|line| trim_end(line).is_empty()).count();
        if blanks(&comparison.new) > blanks(&comparison.old) {
            found = true;
            say!(self, place(comparison.new.len() - blanks(&comparison.new)), "new blank line at EOF.\n");
        }
        Ok(found)
    }
}
