//! Writes one row of a page: its numbers, its columns and what separates them.

use hermitsh_kernel::{Process, Result};

use super::layout::{Flow, Layout, Numbering, Tab};
use crate::textutils::emit::repeat;

pub struct Cell<'a> {
    /// `None` is the place of a merged file that has run out.
    pub text: Option<&'a [u8]>,
    pub number: i64,
}

struct Pen<'a> {
    p: &'a mut Process,
    layout: &'a Layout,
    /// The column that has been written up to.
    column: usize,
    /// Spaces that wait to see whether a tab can replace them. Those that end a row are dropped.
    spaces: usize,
}

pub async fn write(p: &mut Process, layout: &Layout, cells: &[Cell<'_>]) -> Result<()> {
    let mut pen = Pen { p, layout, column: 0, spaces: 0 };
    let shared_number = layout.numbering.filter(|_| layout.flow == Flow::Merged);
    pen.blank(layout.indent).await?;
    if layout.columns > 1 {
        pen.settle().await?;
    }
    let mut end = layout.indent.saturating_add(shared_number.map_or(0, |numbering| numbering.width));
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            if layout.column_width.is_some() {
                pen.spaces = end.saturating_sub(pen.column);
            }
            pen.separator().await?;
            end = end.saturating_add(layout.separator.len());
        }
        end = end.saturating_add(layout.column_width.unwrap_or(0));
        let mut used = 0;
        if let Some(numbering) = layout.numbering.filter(|_| index == 0 || shared_number.is_none()) {
            pen.number(numbering, cell.number).await?;
            used = if shared_number.is_none() && layout.column_width.is_some() { numbering.width } else { 0 };
        }
        let used = pen.text(cell.text.unwrap_or_default(), used).await?;
        // GNU pr loses count between columns that are not aligned, which decides the spaces that become tabs.
        if layout.flow == Flow::Down && layout.column_width.is_none() && pen.spaces == 0 {
            pen.column = used.saturating_add(if index == 0 { layout.indent } else { 0 });
        }
    }
    p.write(b"\n").await
}

impl Pen<'_> {
    async fn blank(&mut self, count: usize) -> Result<()> {
        self.spaces = self.spaces.saturating_add(count);
        if self.layout.output_tab.is_none() { self.settle().await } else { Ok(()) }
    }

    /// Writes the spaces that are waiting.
    async fn settle(&mut self) -> Result<()> {
        let goal = self.column.saturating_add(std::mem::take(&mut self.spaces));
        while let Some(tab) = self.layout.output_tab
            && goal - self.column > 1
            && tab.after(self.column) <= goal
        {
            self.p.write(&[tab.byte]).await?;
            self.column = tab.after(self.column);
        }
        repeat(self.p, b' ', goal - std::mem::replace(&mut self.column, goal)).await
    }

    async fn byte(&mut self, byte: u8) -> Result<()> {
        if byte == b' ' {
            return self.blank(1).await;
        }
        self.settle().await?;
        self.column = self.column.saturating_add_signed(advance(byte));
        self.p.write(&[byte]).await
    }

    async fn separator(&mut self) -> Result<()> {
        for &byte in &self.layout.separator {
            if byte == b' ' {
                self.blank(1).await?;
            } else {
                self.settle().await?;
                self.column = self.column.saturating_add(1);
                self.p.write(&[byte]).await?;
            }
        }
        self.settle().await
    }

    /// A number that is too long keeps its last digits.
    async fn number(&mut self, numbering: Numbering, number: i64) -> Result<()> {
        let digits = number.to_string();
        self.blank(numbering.digits.saturating_sub(digits.len())).await?;
        for digit in digits.bytes().skip(digits.len().saturating_sub(numbering.digits)) {
            self.byte(digit).await?;
        }
        if numbering.separator == b'\t' && self.layout.columns > 1 {
            return self.blank(numbering.width - numbering.digits).await;
        }
        self.byte(numbering.separator).await?;
        if numbering.separator == b'\t' {
            self.column = self.layout.output_tab.unwrap_or(Tab::USUAL).after(self.column);
        }
        Ok(())
    }

    /// Writes as much of a line as fits in its column, of which `used` columns are taken already. Gives
    /// how many are taken then.
    async fn text(&mut self, text: &[u8], mut used: usize) -> Result<usize> {
        let layout = self.layout;
        for &byte in text {
            let tab = [layout.input_tab, Tab::USUAL].into_iter().find(|tab| tab.byte == byte);
            let escape = escape(byte, layout).filter(|_| tab.is_none());
            let next = match (tab, &escape) {
                (Some(tab), _) => tab.after(used),
                (_, Some(escape)) => used.saturating_add(escape.len()),
                // A backspace cannot leave its column.
                _ if byte == 0x08 && used == 0 => continue,
                _ => used.saturating_add_signed(advance(byte)),
            };
            if layout.column_width.is_some_and(|width| next > width) {
                break;
            }
            match escape {
                Some(escape) => {
                    for byte in escape.bytes() {
                        self.byte(byte).await?;
                    }
                }
                None if tab.is_some() && layout.expands_tabs => self.blank(next - used).await?,
                None => self.byte(byte).await?,
            }
            used = next;
        }
        Ok(used)
    }
}

/// How far a byte moves the print head. As in GNU pr, bytes beyond ASCII take no room.
fn advance(byte: u8) -> isize {
    match byte {
        b' '..=b'~' => 1,
        0x08 => -1,
        _ => 0,
    }
}

/// How `-c` or `-v` shows a byte that is not printable.
fn escape(byte: u8, layout: &Layout) -> Option<String> {
    match byte {
        b' '..=b'~' => None,
        ..=0x7f if layout.shows_carets && !layout.shows_octal => {
            Some(format!("^{}", char::from(byte ^ 0x40)))
        }
        _ => (layout.shows_carets || layout.shows_octal).then(|| format!("\\{byte:03o}")),
    }
}
