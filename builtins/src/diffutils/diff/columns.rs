//! `diff -y`: the two files side by side.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::Result;
use unicode_width::UnicodeWidthChar;

use super::align::Change;
use super::print::{PLAIN, Printer, SIDES, with_common_lines};

/// The least space between the columns.
const GUTTER: usize = 3;

impl Printer<'_> {
    pub async fn columns(&mut self, changes: &[Change]) -> Result<()> {
        for [common, changed] in with_common_lines(changes, self.files) {
            match (self.config.suppress_common, self.config.left_column) {
                (true, _) => {}
                (_, true) => self.rows([common[0].clone(), 0..0], *b" ()").await?,
                _ => self.rows(common, *b" ()").await?,
            }
            self.rows(changed, *b"|<>").await?;
        }
        Ok(())
    }

    /// `marks` are for a row with both lines, with only the left one and with only the right one.
    async fn rows(&mut self, [old, new]: [Range<usize>; 2], marks: [u8; 3]) -> Result<()> {
        let (old, new) = (&self.files[0][old], &self.files[1][new]);
        for index in 0..old.len().max(new.len()) {
            let (left, right) = (old.get(index).copied(), new.get(index).copied());
            let mark = match [left, right].map(|line| line.map(|line| line.ends_with(b"\n"))) {
                [_, None] => marks[1],
                [None, _] => marks[2],
                [Some(true), Some(false)] if marks[0] == b'|' => b'/',
                [Some(false), Some(true)] if marks[0] == b'|' => b'\\',
                _ => marks[0],
            };
            self.row(left.unwrap_or_default(), mark, right.unwrap_or_default()).await?;
        }
        Ok(())
    }

    /// The width of a column, and where the second starts, which is at a tab stop.
    fn layout(&self) -> (usize, usize) {
        let (width, tab) =
            (self.config.width, if self.config.expand_tabs { 1 } else { self.config.tab_size });
        let second = (width + tab + GUTTER) / (2 * tab) * tab;
        let half = second.saturating_sub(GUTTER).min(width.saturating_sub(second));
        (half, if half == 0 { width } else { second })
    }

    async fn row(&mut self, left: &[u8], mark: u8, right: &[u8]) -> Result<()> {
        let (half, second) = self.layout();
        let side = b"<>".find_byte(mark);
        self.color(side.map_or("", |side| SIDES[side]));
        let mut column = self.cell(left, 0, half).await?;
        if mark != b' ' {
            let middle = (half + second - 1) / 2;
            self.pad(column, middle).await?;
            self.p.out().push(mark);
            column = middle + 1;
        }
        if !matches!(right, b"" | b"\n") {
            self.pad(column, second).await?;
            self.cell(right, second, half).await?;
        }
        if left.ends_with(b"\n") || right.ends_with(b"\n") {
            self.p.write(b"\n").await?;
        }
        self.color(side.map_or("", |_| PLAIN));
        Ok(())
    }

    async fn pad(&mut self, mut from: usize, to: usize) -> Result<()> {
        let tab = self.config.tab_size;
        if !self.config.expand_tabs && to / tab > from / tab {
            self.repeat(b'\t', to / tab - from / tab).await?;
            from = to / tab * tab;
        }
        self.repeat(b' ', to.saturating_sub(from)).await
    }

    /// Prints as much of a line as fits in `width`, and gives the columns that it took.
    async fn cell(&mut self, line: &[u8], indent: usize, width: usize) -> Result<usize> {
        let (mut wanted, mut shown) = (0_usize, 0);
        for (start, end, character) in line.char_indices() {
            match character {
                '\n' => break,
                '\r' => {
                    self.p.out().push(b'\r');
                    self.pad(0, indent).await?;
                    (wanted, shown) = (0, 0);
                }
                '\t' => {
                    let stop = wanted.saturating_add(self.config.tab_size - wanted % self.config.tab_size);
                    if wanted == shown && self.config.expand_tabs {
                        self.repeat(b' ', stop.min(width) - shown).await?;
                        shown = stop.min(width);
                    } else if wanted == shown && stop < width {
                        self.p.out().push(b'\t');
                        shown = stop;
                    }
                    wanted = stop;
                }
                _ => {
                    let is_valid = line[start..end].is_utf8();
                    wanted = wanted.saturating_add(character.width().filter(|_| is_valid).unwrap_or(0));
                    if wanted <= width {
                        self.p.write(&line[start..end]).await?;
                        shown = wanted;
                    }
                }
            }
            self.p.tick().await;
        }
        Ok(shown)
    }
}
