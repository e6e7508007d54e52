//! Prints changes in the styles that `patch` and `ed` read: normal, context, unified, ed and RCS.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Process, Result};

use super::align::{Change, is_space};
use super::config::{Config, Style};

pub const BOLD: &str = "\x1b[1m";
pub const CYAN: &str = "\x1b[36m";
/// The colours of the old file's lines and of the new one's.
pub const SIDES: [&str; 2] = ["\x1b[31m", "\x1b[32m"];
pub const PLAIN: &str = "\x1b[0m";

pub struct Printer<'a> {
    pub p: &'a mut Process,
    pub config: &'a Config,
    pub files: [&'a [&'a [u8]]; 2],
}

/// `3,5`, or one number for a single line. An empty range is named by the line before it.
fn span(lines: &Range<usize>) -> String {
    if lines.len() > 1 { format!("{},{}", lines.start + 1, lines.end) } else { lines.end.to_string() }
}

fn counted_span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

fn letter(change: &Change) -> char {
    match &change.lines {
        [old, _] if old.is_empty() => 'a',
        [_, new] if new.is_empty() => 'd',
        _ => 'c',
    }
}

impl Printer<'_> {
    pub fn color(&mut self, code: &str) {
        if self.config.color {
            self.p.out().extend_from_slice(code.as_bytes());
        }
    }

    /// Prints `text` in a colour, and then `rest` without.
    pub async fn heading(&mut self, color: &str, text: &[u8], rest: &[u8]) -> Result<()> {
        self.color(color);
        self.p.out().extend_from_slice(text);
        self.color(PLAIN);
        self.p.out().extend_from_slice(rest);
        self.p.write(b"\n").await
    }

    pub async fn repeat(&mut self, byte: u8, mut count: usize) -> Result<()> {
        let block = [byte; 256];
        while count > 0 {
            let part = count.min(block.len());
            self.p.write(&block[..part]).await?;
            count -= part;
        }
        Ok(())
    }

    /// Prints text, expanding its tabs if asked to.
    pub async fn text(&mut self, text: &[u8]) -> Result<()> {
        if !self.config.expand_tabs {
            return self.p.write(text).await;
        }
        for piece in text.split_inclusive(|&byte| byte == b'\t') {
            let Some(piece) = piece.strip_suffix(b"\t") else { return self.p.write(piece).await };
            let columns = piece.iter().filter(|byte| (b' '..=b'~').contains(byte)).count();
            self.p.write(piece).await?;
            self.repeat(b' ', self.config.tab_size - columns % self.config.tab_size).await?;
        }
        Ok(())
    }

    async fn lines(&mut self, side: usize, lines: Range<usize>, mark: u8, colored: bool) -> Result<()> {
        let config = self.config;
        for &line in &self.files[side][lines] {
            if colored {
                self.color(SIDES[side]);
            }
            let spacing: &[u8] = match (mark, config.initial_tab, config.style) {
                (b' ', ..) if config.bare_empty && line == b"\n" => &[],
                _ if config.bare_empty && line == b"\n" => &[mark],
                (b' ', true, Style::Unified) => b"\t",
                (_, true, _) => &[mark, b'\t'],
                (_, _, Style::Unified) => &[mark],
                _ => &[mark, b' '],
            };
            self.p.out().extend_from_slice(spacing);
            let text = line.strip_suffix(b"\n");
            self.text(text.unwrap_or(line)).await?;
            if colored {
                self.color(PLAIN);
            }
            self.p.out().extend_from_slice(if text.is_some() {
                b"\n"
            } else {
                b"\n\\ No newline at end of file\n"
            });
        }
        Ok(())
    }

    pub async fn normal(&mut self, changes: &[Change]) -> Result<()> {
        for change in changes.iter().filter(|change| !change.ignored) {
            let [old, new] = change.lines.clone();
            self.heading(CYAN, format!("{}{}{}", span(&old), letter(change), span(&new)).as_bytes(), b"")
                .await?;
            self.lines(0, old, b'<', true).await?;
            if letter(change) == 'c' {
                self.p.write(b"---\n").await?;
            }
            self.lines(1, new, b'>', true).await?;
        }
        Ok(())
    }

    pub async fn ed(&mut self, changes: &[Change]) -> Result<()> {
        for change in changes.iter().rev().filter(|change| !change.ignored) {
            self.p.write(format!("{}{}\n", span(&change.lines[0]), letter(change)).as_bytes()).await?;
            let added = &self.files[1][change.lines[1].clone()];
            for (index, &line) in added.iter().enumerate() {
                let (text, last) = (line.strip_suffix(b"\n").unwrap_or(line), index + 1 == added.len());
                // A lone dot would end the insertion.
                if text == b"." {
                    self.p.write(if last { b"..\n.\ns/.//\n" } else { b"..\n.\ns/.//\na\n" }).await?;
                } else {
                    self.text(text).await?;
                    self.p.write(if last { b"\n.\n" } else { b"\n" }).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn rcs(&mut self, changes: &[Change]) -> Result<()> {
        for Change { lines: [old, new], .. } in changes.iter().filter(|change| !change.ignored) {
            if !old.is_empty() {
                self.p.write(format!("d{} {}\n", old.start + 1, old.len()).as_bytes()).await?;
            }
            if !new.is_empty() {
                self.p.write(format!("a{} {}\n", old.end, new.len()).as_bytes()).await?;
            }
            for line in &self.files[1][new.clone()] {
                self.text(line).await?;
            }
        }
        Ok(())
    }

    /// The context and unified styles, where changes that are close together share a hunk.
    pub async fn hunks(&mut self, changes: &[Change]) -> Result<()> {
        let context = self.config.context;
        let are_close = |one: &Change, next: &Change| {
            next.lines[0].start - one.lines[0].end < if next.ignored { context } else { 2 * context + 1 }
        };
        let (mut function, mut searched) = (Vec::new(), 0);
        for hunk in changes.chunk_by(are_close).filter(|hunk| hunk.iter().any(|change| !change.ignored)) {
            let extent = [0, 1].map(|side| {
                let end = hunk[hunk.len() - 1].lines[side].end + context;
                hunk[0].lines[side].start.saturating_sub(context)..end.min(self.files[side].len())
            });
            if let Some(name) = self.function_in(searched..extent[0].start).await? {
                function = name;
            }
            searched = extent[0].start;
            match self.config.style {
                Style::Unified => self.unified(hunk, extent, &function).await?,
                _ => self.copied(hunk, extent, &function).await?,
            }
        }
        Ok(())
    }

    /// The start of the last of these old lines that opens a function, after a space.
    async fn function_in(&mut self, lines: Range<usize>) -> Result<Option<Vec<u8>>> {
        let Some(regex) = &self.config.function else { return Ok(None) };
        for line in self.files[0][lines].iter().rev() {
            if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line), self.p.meter())? {
                let mut name = vec![b' '];
                name.extend(line.iter().skip_while(|&&byte| is_space(byte)).take(40));
                name.truncate(name.rfind_not_byteset(b" \t\r\n\x0b\x0c").map_or(1, |last| last + 1));
                return Ok(Some(name));
            }
            self.p.tick().await;
        }
        Ok(None)
    }

    async fn unified(&mut self, hunk: &[Change], extent: [Range<usize>; 2], function: &[u8]) -> Result<()> {
        let heading = format!("@@ -{} +{} @@", counted_span(&extent[0]), counted_span(&extent[1]));
        self.heading(CYAN, heading.as_bytes(), function).await?;
        let mut at = extent[0].start;
        for Change { lines: [old, new], .. } in hunk {
            self.lines(0, at..old.start, b' ', false).await?;
            self.lines(0, old.clone(), b'-', true).await?;
            self.lines(1, new.clone(), b'+', true).await?;
            at = old.end;
        }
        self.lines(0, at..extent[0].end, b' ', false).await
    }

    async fn copied(&mut self, hunk: &[Change], extent: [Range<usize>; 2], function: &[u8]) -> Result<()> {
        self.p.write(&[b"***************", function, b"\n"].concat()).await?;
        for (side, (rule, alone)) in [("*", b'-'), ("-", b'+')].into_iter().enumerate() {
            let heading = format!("{} {} {}", rule.repeat(3), span(&extent[side]), rule.repeat(4));
            self.heading(CYAN, heading.as_bytes(), b"").await?;
            if hunk.iter().all(|change| change.lines[side].is_empty()) {
                continue;
            }
            let mut at = extent[side].start;
            for change in hunk {
                let lines = change.lines[side].clone();
                self.lines(side, at..lines.start, b' ', true).await?;
                at = lines.end;
                self.lines(side, lines, if letter(change) == 'c' { b'!' } else { alone }, true).await?;
            }
            self.lines(side, at..extent[side].end, b' ', true).await?;
        }
        Ok(())
    }
}

/// Each change that counts, after the common lines that lead up to it. The last change is an empty one.
pub fn with_common_lines<'a>(
    changes: &'a [Change],
    files: [&[&[u8]]; 2],
) -> impl Iterator<Item = [[Range<usize>; 2]; 2]> + use<'a> {
    let end = files.map(|lines| lines.len()..lines.len());
    let changes = changes.iter().filter(|change| !change.ignored).map(|change| change.lines.clone());
    changes.chain([end]).scan([0, 0], |at, lines| {
        let common = [at[0]..lines[0].start, at[1]..lines[1].start];
        *at = [lines[0].end, lines[1].end];
        Some([common, lines])
    })
}
