//! Lists in columns, as `--column` and the `column.*` settings ask.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use crate::bytes::{number, padded, width};
use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;

#[derive(Clone, Copy, Default)]
pub struct Columns {
    is_on: bool,
    is_plain: bool,
    fills_rows: bool,
    /// Whether each column is only as wide as its own items.
    is_dense: bool,
}

impl Columns {
    /// By the settings for a command, and then its `--column`, if it has a line.
    pub fn new(g: &Git, command: &str, line: Option<&Line>) -> Result<Self> {
        let (mut columns, own) = (Self::default(), cat!("column.", command));
        for setting in g.config.0.iter().filter(|setting| setting.key == b"column.ui" || setting.key == own) {
            columns.take(setting.value.as_deref().unwrap_or_default())?;
        }
        if let Some((line, is_on)) = line.and_then(|line| Some((line, line.switch("column")?))) {
            columns.is_on = is_on;
            columns.take(line.value("column").unwrap_or_default())?;
        }
        Ok(columns)
    }

    fn take(&mut self, text: &[u8]) -> Result<()> {
        let mut is_on = None;
        for word in text.split(|byte| b" ,".contains(byte)) {
            match word {
                b"" => {}
                b"always" | b"never" | b"auto" => is_on = Some(word == b"always"),
                b"dense" | b"nodense" => self.is_dense = word == b"dense",
                b"column" | b"row" | b"plain" => {
                    (self.fills_rows, self.is_plain, is_on) =
                        (word == b"row", word == b"plain", is_on.or(Some(true)))
                }
                _ => return Err(exit!(129, "error: unsupported option '", word, "'")),
            }
        }
        self.is_on = is_on.unwrap_or(self.is_on);
        Ok(())
    }

    /// The lines that hold these items, after a margin and with a gap between columns.
    pub fn lines(self, g: &Git, items: Vec<Vec<u8>>, margin: usize, gap: usize) -> Result<Vec<Vec<u8>>> {
        if !self.is_on || self.is_plain || items.is_empty() {
            return Ok(items);
        }
        let screen =
            g.env("COLUMNS").and_then(number::<u16>).filter(|&count| count > 0).map_or(80, usize::from);
        let (room, sizes) =
            ((screen - 1).saturating_sub(margin), Vec::from_iter(items.iter().map(|item| width(item) + gap)));
        let widest = sizes.iter().copied().max().unwrap_or(0).max(1);
        let place = |at: usize, rows: usize, count: usize| {
            if self.fills_rows { (at / count, at % count) } else { (at % rows, at / rows) }
        };
        let measure = |rows, count| {
            let mut widths = vec![if self.is_dense { 0 } else { widest }; count];
            for (at, &size) in sizes.iter().enumerate() {
                let column = &mut widths[place(at, rows, count).1];
                *column = size.max(*column);
            }
            widths
        };
        let mut count = (room / widest).max(1);
        let mut rows = items.len().div_ceil(count);
        while self.is_dense && rows > 1 {
            g.meter.spend(items.len() / 8)?;
            let more = items.len().div_ceil(rows - 1);
            if measure(rows - 1, more).iter().sum::<usize>() > room {
                break;
            }
            (rows, count) = (rows - 1, more);
        }
        g.meter.admit(rows.saturating_mul(screen))?;
        let (widths, mut lines) = (measure(rows, count), vec![Vec::new(); rows]);
        for (at, item) in items.iter().enumerate() {
            let (row, column) = place(at, rows, count);
            put!(lines[row], padded(item, widths[column]));
        }
        Ok(lines.iter().map(|line| line.trim_end_with(|last| last == ' ').to_vec()).collect())
    }
}
