//! `pr`: lay text out in pages and columns.

mod layout;
mod reader;
mod row;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Opt, Process, Result, Spec, Status, Timestamp};
use unicode_width::UnicodeWidthStr;

use self::layout::{Flow, Layout, page_range};
use self::reader::{Reader, Sheet};
use self::row::Cell;
use super::emit::repeat;
use super::inputs::bounded;
use super::old_forms::{free_words, split_digits};
use crate::common::time;

pub const SPEC: Spec = Spec::new("pr", "lay text out in pages and columns")
    .operands("[FILE]...")
    .options(&[
        Opt::value("", "columns", "N", "print N columns, each filled downwards; also -N"),
        Opt::flag("a", "across", "fill the columns row by row"),
        Opt::flag("m", "merge", "print the files side by side"),
        Opt::flag("t", "omit-header", "print no headers or trailers"),
        Opt::flag("T", "omit-pagination", "the same, and drop the input's form feeds"),
        Opt::value("h", "header", "TEXT", "put TEXT in the header, not the file's name"),
        Opt::value("D", "date-format", "FORMAT", "the format of the header's date"),
        Opt::value("l", "length", "LINES", "lines on a page (default 66); 10 or fewer implies -t"),
        Opt::value("w", "width", "WIDTH", "the width of a page of several columns (default 72)"),
        Opt::value("W", "page-width", "WIDTH", "the width of any page; longer lines are cut"),
        Opt::flag("J", "join-lines", "neither cut nor align the columns"),
        Opt::optional(
            "s",
            "separator",
            "CHAR",
            "separate columns by CHAR or a tab; implies -J without a width",
        ),
        Opt::optional("S", "sep-string", "STRING", "separate columns by STRING"),
        Opt::optional("n", "number-lines", "[SEP][DIGITS]", "number the lines, with 5 digits and a tab"),
        Opt::value("N", "first-line-number", "NUMBER", "the number of the first line that is printed"),
        Opt::value("o", "indent", "MARGIN", "indent each line"),
        Opt::flag("d", "double-space", "put an empty line after each"),
        Opt::flag("Ff", "form-feed", "end each page with a form feed, not with empty lines"),
        Opt::optional("e", "expand-tabs", "[CHAR][WIDTH]", "turn the input's tabs into spaces"),
        Opt::optional("i", "output-tabs", "[CHAR][WIDTH]", "turn spaces into tabs"),
        Opt::flag("c", "show-control-chars", "show control characters as ^G, and other bytes in octal"),
        Opt::flag("v", "show-nonprinting", "show all that is not printable in octal"),
        Opt::value("", "pages", "FIRST[:LAST]", "print only these pages; also +FIRST[:LAST]"),
        Opt::flag("r", "no-file-warnings", "do not report a file that cannot be opened"),
        Opt::flag("b", "", "balance the columns of the last page, as is always done"),
    ])
    .rewrite(modernize);

/// `+2:5` is a range of pages, and digits among the letters, as in `-t3`, are a number of columns.
///
/// Only the first range is one: a later `+3` is a file. Digits that follow each other make one number, as in `-1 -2`.
fn modernize(words: &mut Vec<Vec<u8>>) {
    let free = free_words(&SPEC, words);
    let first_range =
        free.iter().copied().find(|&at| words[at].starts_with(b"+") || words[at].starts_with(b"--pages"));
    // Where the latest number of columns was written, if its word had no letters before it.
    let mut columns_at = None;
    for index in free.into_iter().rev() {
        match &words[index][..] {
            [b'+', range @ ..]
                if first_range == Some(index) && range.first().is_some_and(u8::is_ascii_digit) =>
            {
                words[index] = [b"--pages=", range].concat();
            }
            [b'-', letters @ ..] => {
                let (flags, rest) = letters.split_at(letters.find_not_byteset(b"abcdfFJmrtTv").unwrap_or(0));
                let (digits @ [_, ..], rest) = split_digits(rest) else { continue };
                let others = (flags.len() + rest.len() > 0).then(|| [b"-", flags, rest].concat());
                let mut columns = [b"--columns=", digits].concat();
                let is_continued = rest.is_empty() && columns_at == Some(index + 1);
                columns_at = flags.is_empty().then_some(index);
                if is_continued {
                    columns.extend(&words.remove(index + 1)[b"--columns=".len()..]);
                }
                words.splice(index..=index, [columns].into_iter().chain(others));
            }
            _ => {}
        }
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let names = args.operands_or_stdin();
    let (mut layout, pages) = (Layout::from_args(&args, names.len())?, page_range(&args)?);
    let mut status = Status::SUCCESS;
    for group in names.chunks(if layout.flow == Flow::Merged { names.len() } else { 1 }) {
        let (mut readers, mut title, mut date) = (Vec::new(), &b""[..], p.now());
        for &name in group {
            match p.open_input(name).await {
                Ok(input) => {
                    if name != b"-" && layout.flow != Flow::Merged {
                        (title, date) = (name, input.descriptor().metadata(p).await?.modified);
                    }
                    readers.push(Reader::new(name, input));
                }
                Err(_) if args.has("no-file-warnings") => status = Status::FAILURE,
                Err(errno) => status = p.complain(quote::if_needed(name), errno).await,
            }
        }
        if layout.flow == Flow::Merged {
            layout = Layout::from_args(&args, readers.len())?;
        }
        if !readers.is_empty() {
            let document = Document::new(p, &args, &layout, title, date)?;
            document.print(p, readers, pages).await?;
        }
    }
    Ok(status)
}

/// One run of numbered pages: a file, or all the merged files.
struct Document<'a> {
    layout: &'a Layout,
    title: &'a [u8],
    date: Vec<u8>,
    /// The number of the first line that is printed, if it is not its place in the file.
    first_number: Option<i64>,
}

impl<'a> Document<'a> {
    fn new(p: &Process, args: &'a Args, layout: &'a Layout, name: &'a [u8], date: Timestamp) -> Result<Self> {
        Ok(Self {
            layout,
            title: args.value("header").unwrap_or(name),
            date: time::format(
                p,
                date,
                &p.time_zone(),
                args.value("date-format").unwrap_or(b"%Y-%m-%d %H:%M"),
            )?,
            first_number: bounded(args, "N", "starting line number", i32::MIN.into()..=i32::MAX.into())?,
        })
    }

    async fn print(
        &self,
        p: &mut Process,
        mut readers: Vec<Reader<'_>>,
        (first, last): (u64, u64),
    ) -> Result<()> {
        let layout = self.layout;
        let capacity =
            layout.rows.saturating_mul(if layout.flow == Flow::Merged { 1 } else { layout.columns });
        let mut number = 1;
        for page in 1..=last {
            let mut sheets = Vec::new();
            for reader in &mut readers {
                sheets.push(reader.sheet(p, capacity).await?);
            }
            if sheets.iter().all(Sheet::is_past_end) {
                if first > 1 && page <= first {
                    p.warn(format!("starting page number {first} exceeds page count {}", (page - 1).max(1)))
                        .await;
                }
                break;
            }
            if page == first {
                number = self.first_number.unwrap_or(number);
            }
            if page >= first {
                self.page(p, page, &sheets, number).await?;
            }
            number += sheets.iter().map(|sheet| sheet.lines.len()).max().unwrap_or(0) as i64;
        }
        Ok(())
    }

    /// `number` is that of its first line.
    async fn page(&self, p: &mut Process, page: u64, sheets: &[Sheet], number: i64) -> Result<()> {
        let layout = self.layout;
        if layout.has_headers {
            self.header(p, page).await?;
        }
        let count = sheets.iter().map(|sheet| sheet.lines.len()).max().unwrap_or(0);
        let rows = if layout.flow == Flow::Merged { count } else { count.div_ceil(layout.columns) };
        let was_fed = sheets.iter().any(|sheet| sheet.was_fed);
        let mut written = 0;
        for row in 0..rows {
            let cell = |sheet: usize, index: usize| Cell {
                text: sheets[sheet].lines.get(index).map(Vec::as_slice),
                number: number + index as i64,
            };
            let cells = (0..layout.columns).map_while(|column| match layout.flow {
                Flow::Merged => Some(cell(column, row)),
                Flow::Across => {
                    Some(cell(0, row * layout.columns + column)).filter(|cell| cell.text.is_some())
                }
                // The columns are balanced, and the longer ones come first.
                Flow::Down => (row * layout.columns + column < count).then(|| {
                    cell(0, column * (count / layout.columns) + column.min(count % layout.columns) + row)
                }),
            });
            let cells: Vec<_> = cells.collect();
            row::write(p, layout, &cells).await?;
            written += 1;
            // Without a trailer, nothing follows the last row if the end of the text has been seen by then.
            let is_last = row + 1 == rows
                && match layout.flow {
                    Flow::Down => count < layout.rows.saturating_mul(layout.columns),
                    _ => cells.len() < layout.columns,
                };
            if layout.double_spaced && (layout.has_headers || !is_last) {
                p.write(b"\n").await?;
                written += 1;
            }
        }
        let body = layout.rows * if layout.double_spaced { 2 } else { 1 };
        match layout.has_headers {
            true if !layout.feeds => repeat(p, b'\n', body.saturating_sub(written) + 5).await,
            true if rows == 0 => p.write(b"\n\x0c").await,
            has_headers if has_headers || (was_fed && layout.keeps_feeds) => p.write(b"\x0c").await,
            _ => Ok(()),
        }
    }

    async fn header(&self, p: &mut Process, page: u64) -> Result<()> {
        let (layout, label) = (self.layout, format!("Page {page}"));
        let used = self.date.to_str_lossy().width() + self.title.to_str_lossy().width() + label.len();
        let spare = layout.page_width.saturating_sub(used);
        let pieces = [
            (layout.indent, &b"\n\n"[..]),
            (layout.indent, &self.date),
            ((spare / 2).max(1), self.title),
            (spare.div_ceil(2).max(1), label.as_bytes()),
        ];
        for (gap, text) in pieces {
            repeat(p, b' ', gap).await?;
            p.write(text).await?;
        }
        p.write(b"\n\n\n").await
    }
}
