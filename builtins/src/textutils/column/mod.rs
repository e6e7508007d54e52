//! `column`: lay out a list in columns, or lines as a table.

mod table;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};
use unicode_width::UnicodeWidthChar;

use super::emit::repeat;
use super::inputs::{Inputs, lines};

pub const SPEC: Spec = Spec::new("column", "lay out text in columns")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("t", "table", "align the fields of each line as a table"),
        Opt::value("s", "separator", "CHARS", "split fields at any of these, not at white space"),
        Opt::value("o", "output-separator", "STRING", "put STRING between columns, not two spaces"),
        Opt::value("N", "table-columns", "NAMES", "name the columns, for a heading"),
        Opt::flag("d", "table-noheadings", "do not print the heading"),
        Opt::value(
            "l",
            "table-columns-limit",
            "NUMBER",
            "the last of this many columns takes the rest of the line",
        ),
        Opt::value("H", "table-hide", "COLUMNS", "leave out these columns; - is those without a name"),
        Opt::value("O", "table-order", "COLUMNS", "print these columns first"),
        Opt::value("R", "table-right", "COLUMNS", "align these columns to the right"),
        Opt::flag("J", "json", "print the table as JSON"),
        Opt::value("n", "table-name", "NAME", "the table's name in JSON"),
        Opt::flag("L", "keep-empty-lines", "keep empty lines").aliases(&["table-empty-lines"]),
        Opt::value("c", "output-width", "WIDTH", "fill lines of this width with a list")
            .aliases(&["columns"]),
        Opt::flag("x", "fillrows", "fill rows before columns"),
        Opt::refused("E", "table-noextreme", ""),
        Opt::refused("e", "table-header-repeat", ""),
        Opt::refused("T", "table-truncate", "shorten the lines with cut -c"),
        Opt::refused("W", "table-wrap", ""),
        Opt::refused("r", "tree", ""),
        Opt::refused("i", "tree-id", ""),
        Opt::refused("p", "tree-parent", ""),
    ])
    .version("column from util-linux 2.38.1");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let is_table = args.has("table") || args.has("json");
    if !is_table && ["N", "H", "O", "R", "n"].iter().any(|option| args.has(option)) {
        return Err(Error::new("option --table required for all --table-*"));
    } else if args.has("json") && !args.has("table-columns") {
        return Err(Error::new("option --table-columns required for --json"));
    } else if is_table && args.has("fillrows") {
        return Err(Error::new("mutually exclusive arguments: --table --fillrows"));
    }
    let from_environment = || p.env().get("COLUMNS")?.to_str().ok()?.parse().ok().filter(|width| *width > 0);
    let line_width = count(&args, "output-width", "columns")?.or_else(from_environment).unwrap_or(80);
    let keeps_empty = args.has("keep-empty-lines");
    let (mut inputs, mut charge, mut entries) = (Inputs::new(&args), p.meter().charge(), Vec::new());
    while let Some(block) = inputs.any_records(p, b'\n').await {
        for line in lines(block, b'\n') {
            let is_blank = line.trim_ascii().is_empty();
            if !is_blank || keeps_empty {
                charge.grow(64 + line.len().saturating_mul(if line.is_utf8() { 1 } else { 4 }))?;
                entries.push(if is_blank { String::new() } else { readable(line) });
            }
        }
    }
    if is_table {
        table::print(p, &args, &entries).await?;
    } else {
        fill(p, &entries, line_width, args.has("fillrows")).await?;
    }
    Ok(inputs.status)
}

fn count(args: &Args, option: &str, what: &str) -> Result<Option<usize>> {
    let parse = |text: &[u8]| {
        text.to_str_lossy()
            .parse()
            .map_err(|_| Error::new(format!("invalid {what} argument: '{}'", text.as_bstr())))
    };
    args.value(option).map(parse).transpose()
}

/// Bytes that are not UTF-8 become `\xff`.
fn readable(line: &[u8]) -> String {
    let mut text = String::with_capacity(line.len());
    for chunk in <[u8]>::utf8_chunks(line) {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

fn width(text: &str) -> usize {
    text.chars().filter_map(UnicodeWidthChar::width).sum()
}

async fn fill(p: &mut Process, entries: &[String], line_width: usize, by_rows: bool) -> Result<()> {
    let mut cell = 8;
    for entry in entries {
        cell = cell.max((width(entry) / 8 + 1) * 8);
        p.work(1 + entry.len() / 16).await;
    }
    let columns = (line_width / cell).clamp(1, entries.len().max(1));
    let rows = entries.len().div_ceil(columns);
    for row in 0..rows {
        let (first, step) = if by_rows { (row * columns, 1) } else { (row, rows) };
        let mut tabs = 0;
        for entry in entries[first..].iter().step_by(step).take(columns) {
            repeat(p, b'\t', tabs).await?;
            p.write(entry.as_bytes()).await?;
            tabs = cell / 8 - width(entry) / 8;
        }
        p.write(b"\n").await?;
    }
    Ok(())
}
