//! How `ls` lays out a list of files.

use bstr::ByteSlice;
use hermitsh_kernel::{Kind, Metadata, Process, Result};
use hermitsh_text::quote;

use super::File;
use super::config::{Config, Layout, Marks, Quoting};
use crate::common::{account, time};
use crate::files::describe::{device_numbers, indicator, mode_letters};

pub fn width(text: &[u8]) -> usize {
    unicode_width::UnicodeWidthStr::width(&*text.to_str_lossy())
}

pub fn quoted(config: &Config, name: &[u8]) -> Vec<u8> {
    match config.quoting {
        Quoting::Literal => return name.into(),
        Quoting::Printable => {
            name.chars().map(|c| if quote::is_printable(c) && c != '\u{fffd}' { c } else { '?' }).collect()
        }
        Quoting::Shell => quote::shell_escape(name),
        Quoting::ShellAlways => quote::always(name),
        Quoting::C => format!("\"{}\"", quote::c_escaped(name, &['"'])),
        Quoting::Escape => quote::c_escaped(name, &[' ']),
        Quoting::Locale => quote::curly(name),
    }
    .into_bytes()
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

fn name(config: &Config, file: &File) -> Vec<u8> {
    let mut text = quoted(config, &file.name);
    match &file.link {
        Some((target, found)) if config.layout == Layout::Long => {
            text.extend([&b" -> "[..], &quoted(config, target)].concat());
            text.extend(
                found.as_ref().filter(|_| config.marks > Marks::Slash).and_then(|found| mark(config, found)),
            );
        }
        _ => text.extend(mark(config, &file.metadata)),
    }
    text
}

/// The aligned cells before a name, each with whether it is aligned to the left.
fn cells(config: &Config, File { name, metadata, .. }: &File) -> Vec<(String, bool)> {
    let mut cells = Vec::new();
    cells.extend(config.inodes.then(|| (metadata.inode.to_string(), false)));
    cells
        .extend(config.blocks.then(|| (config.block_units.show(metadata.blocks.saturating_mul(512)), false)));
    if config.layout == Layout::Long {
        cells.extend([(mode_letters(metadata), true), (metadata.links.to_string(), false)]);
        let owner =
            if config.numeric { metadata.owner.to_string() } else { account::name(metadata.owner).into() };
        cells.extend(std::iter::repeat_n((owner, !config.numeric), config.owners));
        let size = match (metadata.kind, device_numbers(name)) {
            (Kind::Device, (major, minor)) => format!("{major}, {minor}"),
            // It failed to load, which has been reported.
            _ if !metadata.size_is_known() => "?".into(),
            _ => config.size_units.show(metadata.size),
        };
        cells.push((size, false));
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
pub async fn print(p: &mut Process, config: &Config, files: &[File], others: &[File]) -> Result<()> {
    const HALF_YEAR: i64 = 31_556_952 / 2;
    let mut widths = [0; 8];
    for file in files.iter().chain(others).filter(|_| config.layout != Layout::Commas) {
        p.tick().await;
        widths
            .iter_mut()
            .zip(cells(config, file))
            .for_each(|(width, (cell, _))| *width = cell.len().max(*width));
    }
    let (zone, now, mut items) = (time::zone(p), p.now(), Vec::new());
    for file in files {
        let mut item = Vec::new();
        for ((cell, is_left), width) in cells(config, file).into_iter().zip(widths) {
            item.extend(
                if is_left { format!("{cell:<width$} ") } else { format!("{cell:>width$} ") }.bytes(),
            );
        }
        if config.layout == Layout::Long {
            let stamp = config.time_of(&file.metadata);
            let is_recent = stamp <= now && stamp.seconds > now.seconds - HALF_YEAR;
            item.extend(time::format(p, stamp, &zone, &config.time_formats[usize::from(is_recent)])?);
            item.push(b' ');
        }
        item.extend(name(config, file));
        if matches!(config.layout, Layout::Long | Layout::Lines) {
            item.push(config.line_end);
            p.write(&item).await?;
        } else {
            items.push(item);
        }
    }
    match config.layout {
        _ if items.is_empty() => Ok(()),
        Layout::Commas => flow(p, config, &items, b",").await,
        _ if config.width == usize::MAX => flow(p, config, &items, b" ").await,
        _ => grid(p, config, &items).await,
    }
}

async fn flow(p: &mut Process, config: &Config, items: &[Vec<u8>], separator: &[u8]) -> Result<()> {
    let mut column = 0;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            let fits = column + width(item) + 2 < config.width;
            p.out().extend([separator, if fits { b" " } else { b"\n" }].concat());
            column = if fits { column + 2 } else { 0 };
        }
        column += width(item);
        p.write(item).await?;
    }
    p.write(b"\n").await
}

/// Uses as many columns as fit, each as wide as its widest item.
async fn grid(p: &mut Process, config: &Config, items: &[Vec<u8>]) -> Result<()> {
    const NARROWEST: usize = 3;
    let widths: Vec<usize> = items.iter().map(|item| width(item)).collect();
    let across = config.layout == Layout::Rows;
    let mut columns = vec![0];
    for count in (2..=items.len().min(config.width.div_ceil(NARROWEST))).rev() {
        p.work(items.len() / 8).await;
        let mut candidate = vec![NARROWEST; count];
        for (index, width) in widths.iter().enumerate() {
            let column = if across { index % count } else { index / items.len().div_ceil(count) };
            candidate[column] = candidate[column].max(width + if column + 1 < count { 2 } else { 0 });
        }
        if candidate.iter().sum::<usize>() < config.width {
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
            p.out().extend(item);
            (position, start) = (start + widths[index], start + column_width);
        }
        p.write(b"\n").await?;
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
