//! How `ls` lays out a list of files.

use bstr::ByteSlice;
use hermitsh_kernel::{Kind, Metadata, Process, Result};

use super::File;
use super::color::{self, Palette};
use super::config::{Config, Layout, Marks};
use crate::common::{account, time};
use crate::files::describe::{device_numbers, indicator, mode_letters};
use crate::files::quoting::{Quoting, hide_controls};

pub fn width(text: &[u8]) -> usize {
    unicode_width::UnicodeWidthStr::width(&*text.to_str_lossy())
}

/// `special` are the characters that would be mistaken for part of the listing.
fn quoted(config: &Config, name: &[u8], special: &[char]) -> Vec<u8> {
    let text = config.quoting.apply(name, special, config.is_utf8);
    if config.hides_controls { hide_controls(&text, config.is_utf8) } else { text }
}

pub fn heading(config: &Config, directory: &[u8]) -> Vec<u8> {
    quoted(config, directory, &[':'])
}

fn quoted_name(config: &Config, name: &[u8]) -> Vec<u8> {
    let blank: &[char] = if config.quoting == Quoting::Escape { &[' '] } else { &[] };
    let marks: &[char] = match config.marks {
        Marks::FileType => &['*', '=', '>', '@', '|'],
        Marks::Classify => &['=', '>', '@', '|'],
        Marks::None | Marks::Slash => &[],
    };
    quoted(config, name, &[blank, marks].concat())
}

/// What is printed for one file.
#[derive(Default)]
struct Item {
    text: Vec<u8>,
    /// How many columns it takes, which escape sequences do not.
    width: usize,
    /// Where in `text` its first color starts.
    first_color: Option<usize>,
}

impl Item {
    fn push(&mut self, text: &[u8]) {
        self.text.extend(text);
        self.width += width(text);
    }

    fn push_name(&mut self, config: &Config, name: &[u8], color: Option<&[u8]>) {
        let Some(color) = color else { return self.push(name) };
        let start = self.width;
        self.first_color.get_or_insert(self.text.len());
        self.text.extend([b"\x1b[", color, b"m"].concat());
        self.push(name);
        self.text.extend(color::RESET);
        // Where a name wraps, its background would fill the rest of the new line.
        if start / config.width != self.width.saturating_sub(1) / config.width {
            self.text.extend(color::CLEAR_TO_END_OF_LINE);
        }
    }

    /// Writes it. The first color of a listing is preceded by a reset.
    async fn print(&self, p: &mut Process, has_colored: &mut bool) -> Result<()> {
        match self.first_color.filter(|_| !std::mem::replace(has_colored, true)) {
            Some(at) => p.write(&[&self.text[..at], color::RESET, &self.text[at..]].concat()).await,
            None => p.write(&self.text).await,
        }
    }
}

fn mark(config: &Config, metadata: &Metadata) -> Option<u8> {
    indicator(metadata).filter(|&mark| {
        config.marks
            >= match mark {
                b'/' => Marks::Slash,
                b'*' => Marks::Classify,
                _ => Marks::FileType,
            }
    })
}

/// With `aligns_quotes`, a name without quotes is indented to line up with the text of those that have them.
fn push_names(item: &mut Item, config: &Config, file: &File, aligns_quotes: bool) {
    let (name, palette) = (quoted_name(config, &file.name), config.palette.as_ref());
    if aligns_quotes && !has_quotes(config, file) {
        item.push(b" ");
    }
    let found = file.link.as_ref().and_then(|(_, found)| found.as_ref());
    item.push_name(config, &name, palette.and_then(|it| it.of_file(&file.name, &file.metadata, found)));
    let marked = match &file.link {
        Some((target, _)) if config.layout == Layout::Long => {
            let examines = |it: &&Palette| {
                it.examines_links() || config.marks > Marks::Slash || config.directories_first
            };
            item.push(b" -> ");
            let color = palette.filter(examines).and_then(|it| it.of_target(target, found));
            item.push_name(config, &quoted_name(config, target), color);
            found.filter(|_| config.marks > Marks::Slash)
        }
        _ => Some(&file.metadata).filter(|it| !(it.is_symlink() && config.layout == Layout::Long)),
    };
    item.push(marked.and_then(|metadata| mark(config, metadata)).as_slice());
}

fn has_quotes(config: &Config, file: &File) -> bool {
    quoted_name(config, &file.name).len() > file.name.len()
}

/// The aligned cells before a name, each with whether it is aligned to the left.
fn cells(config: &Config, File { name, metadata, is_unknown, .. }: &File) -> Vec<(String, bool)> {
    let mut cells = Vec::new();
    cells.extend(config.inodes.then(|| (metadata.inode.to_string(), false)));
    cells
        .extend(config.blocks.then(|| (config.block_units.show(metadata.blocks.saturating_mul(512)), false)));
    if config.layout == Layout::Long {
        cells.extend([(mode_letters(metadata), true), (metadata.links.to_string(), false)]);
        let owner =
            if config.numeric { metadata.owner.to_string() } else { account::name(metadata.owner).into() };
        cells.extend(std::iter::repeat_n((owner, !config.numeric), config.owners));
        cells.extend(config.contexts.then(|| ("?".into(), true)));
        let size = match (metadata.kind, device_numbers(name)) {
            (Kind::Device, (major, minor)) => format!("{major}, {minor}"),
            // It failed to load, which has been reported.
            _ if !metadata.size_is_known() => "?".into(),
            _ => config.size_units.show(metadata.size),
        };
        cells.push((size, false));
    } else if config.contexts {
        cells.push(("?".into(), false));
    }
    if *is_unknown {
        let letters = mode_letters(metadata);
        for (cell, _) in &mut cells {
            *cell = if *cell == letters { format!("{}?????????", &letters[..1]) } else { "?".into() };
        }
    }
    cells
}

pub fn print_total(p: &mut Process, config: &Config, files: &[File]) {
    if config.blocks || config.layout == Layout::Long {
        let bytes = files
            .iter()
            .fold(0_u64, |bytes, file| bytes.saturating_add(file.metadata.blocks.saturating_mul(512)));
        p.out().extend(format!("total {}", config.block_units.show(bytes)).bytes().chain([config.line_end]));
    }
}

/// `others` are not listed, but count towards the widths of the columns.
pub async fn print(
    p: &mut Process,
    config: &Config,
    files: &[File],
    others: &[File],
    has_colored: &mut bool,
) -> Result<()> {
    const HALF_YEAR: i64 = 31_556_952 / 2;
    let is_grid = matches!(config.layout, Layout::Columns | Layout::Rows) && config.width != usize::MAX;
    let may_align = config.quoting.is_selective() && (is_grid || config.layout == Layout::Long);
    let (mut widths, mut aligns_quotes) = ([0; 9], false);
    for file in files.iter().chain(others).filter(|_| config.layout != Layout::Commas) {
        p.tick().await;
        aligns_quotes |= may_align && has_quotes(config, file);
        widths
            .iter_mut()
            .zip(cells(config, file))
            .for_each(|(width, (cell, _))| *width = cell.len().max(*width));
    }
    let (zone, now, mut items) = (p.time_zone(), p.now(), Vec::new());
    for file in files {
        let mut item = Item::default();
        for ((cell, is_left), width) in cells(config, file).into_iter().zip(widths) {
            item.push(
                if is_left { format!("{cell:<width$} ") } else { format!("{cell:>width$} ") }.as_bytes(),
            );
        }
        if config.layout == Layout::Long {
            let known = config.time_of(&file.metadata).filter(|_| !file.is_unknown);
            let stamp = known.unwrap_or_default();
            let is_recent = stamp <= now && stamp.seconds > now.seconds - HALF_YEAR;
            let mut date = time::format(p, stamp, &zone, &config.time_formats[usize::from(is_recent)])?;
            if known.is_none() {
                date = [b" ".repeat(width(&date).saturating_sub(1)), b"?".into()].concat();
            }
            item.push(&date);
            item.push(b" ");
        }
        push_names(&mut item, config, file, aligns_quotes);
        if matches!(config.layout, Layout::Long | Layout::Lines) {
            item.text.push(config.line_end);
            item.print(p, has_colored).await?;
        } else {
            items.push(item);
        }
    }
    match config.layout {
        _ if items.is_empty() => Ok(()),
        Layout::Commas => flow(p, config, &items, b",", has_colored).await,
        _ if config.width == usize::MAX => flow(p, config, &items, b" ", has_colored).await,
        _ => grid(p, config, &items, has_colored).await,
    }
}

async fn flow(
    p: &mut Process,
    config: &Config,
    items: &[Item],
    separator: &[u8],
    has_colored: &mut bool,
) -> Result<()> {
    let mut column = 0;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            let fits = column + item.width + 2 < config.width;
            p.out().extend([separator, &[if fits { b' ' } else { config.line_end }]].concat());
            column = if fits { column + 2 } else { 0 };
        }
        column += item.width;
        item.print(p, has_colored).await?;
    }
    p.write(&[config.line_end]).await
}

/// Uses as many columns as fit, each as wide as its widest item.
async fn grid(p: &mut Process, config: &Config, items: &[Item], has_colored: &mut bool) -> Result<()> {
    const NARROWEST: usize = 3;
    let widths: Vec<usize> = items.iter().map(|item| item.width).collect();
    let across = config.layout == Layout::Rows;
    let mut columns = vec![0];
    for count in (2..=items.len().min(config.width.div_ceil(NARROWEST))).rev() {
        p.work(items.len() / 8).await;
        let mut candidate = vec![NARROWEST; count];
        for (index, width) in widths.iter().enumerate() {
            let column = if across { index % count } else { index / items.len().div_ceil(count) };
            candidate[column] = candidate[column].max(width + if column + 1 < count { 2 } else { 0 });
        }
        // GNU's checks the total only when a column grows, so the narrowest ones always fit.
        if candidate.iter().sum::<usize>() < config.width || candidate.iter().all(|&width| width == NARROWEST)
        {
            columns = candidate;
            break;
        }
    }
    let rows = items.len().div_ceil(columns.len());
    for row in 0..rows {
        let (mut start, mut position) = (0, 0);
        for (column, column_width) in columns.iter().enumerate() {
            let index = if across { row * columns.len() + column } else { column * rows + row };
            let Some(item) = items.get(index) else { break };
            indent(p.out(), position, start, config.tab);
            item.print(p, has_colored).await?;
            (position, start) = (start + widths[index], start + column_width);
        }
        p.write(&[config.line_end]).await?;
    }
    Ok(())
}

fn indent(out: &mut Vec<u8>, mut from: usize, to: usize, tab: usize) {
    while from < to {
        let is_tab = tab > 0 && to / tab > (from + 1) / tab;
        out.push(if is_tab { b'\t' } else { b' ' });
        from += if is_tab { tab - from % tab } else { 1 };
    }
}
