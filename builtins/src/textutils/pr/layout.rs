//! What the options of `pr` come to: the shape of a page and of its columns.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Result};

use crate::textutils::inputs::bounded;
use crate::textutils::old_forms::split_digits;

/// The lines of the header and the trailer together.
const MARGIN_LINES: usize = 10;

/// A byte that stands for the space up to the next multiple of a width.
#[derive(Clone, Copy)]
pub struct Tab {
    pub byte: u8,
    pub width: usize,
}

impl Tab {
    pub const USUAL: Self = Self { byte: b'\t', width: 8 };

    /// The first stop past `column`.
    pub fn after(self, column: usize) -> usize {
        column.saturating_add(self.width - column % self.width)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Down,
    Across,
    /// Each file has a column.
    Merged,
}

#[derive(Clone, Copy)]
pub struct Numbering {
    pub digits: usize,
    pub separator: u8,
    /// The columns that the digits and the separator take.
    pub width: usize,
}

pub struct Layout {
    pub columns: usize,
    pub flow: Flow,
    /// The lines of text on a page.
    pub rows: usize,
    pub has_headers: bool,
    /// A form feed ends each page, in place of empty lines.
    pub feeds: bool,
    /// Without headers, the input's form feeds are still written.
    pub keeps_feeds: bool,
    pub double_spaced: bool,
    pub page_width: usize,
    pub indent: usize,
    /// The width that text is cut to, which also aligns the columns.
    pub column_width: Option<usize>,
    pub separator: Vec<u8>,
    pub numbering: Option<Numbering>,
    pub input_tab: Tab,
    pub expands_tabs: bool,
    /// What replaces runs of spaces, if anything does.
    pub output_tab: Option<Tab>,
    pub shows_carets: bool,
    pub shows_octal: bool,
}

/// An option's value as a number from `least` on.
fn size(args: &Args, option: &str, what: &str, least: i64) -> Result<Option<usize>> {
    Ok(bounded(args, option, what, least..=i32::MAX.into())?.map(|number| number as usize))
}

/// What `-e`, `-i` or `-n` comes to. Each use changes only the parts that it gives.
fn byte_and_number(args: &Args, letter: &str, width: usize) -> Result<Tab> {
    args.values(letter).try_fold(Tab { width, ..Tab::USUAL }, |earlier, value| amend(earlier, letter, value))
}

/// Applies one value of `-e`, `-i` or `-n`: a byte that is not a digit, a number, or both.
fn amend(earlier: Tab, letter: &str, value: &[u8]) -> Result<Tab> {
    let (byte, digits) = match value {
        [byte, digits @ ..] if !byte.is_ascii_digit() => (*byte, digits),
        digits => (earlier.byte, digits),
    };
    let width = match digits.to_str_lossy().parse::<i32>() {
        _ if digits.is_empty() => earlier.width,
        Ok(number @ 1..) => number as usize,
        _ => {
            let digits = quote::curly(digits);
            return Err(Error::usage(format!(
                "'-{letter}' extra characters or invalid number in the argument: {digits}"
            )));
        }
    };
    Ok(Tab { byte, width })
}

impl Layout {
    /// `files` is the number of files that `-m` merges.
    pub fn from_args(args: &Args, files: usize) -> Result<Self> {
        let given_columns = size(args, "columns", "number of columns", 1)?;
        let flow = match (args.has("merge"), args.has("across")) {
            (true, _) if given_columns.is_some() => {
                return Err(Error::new("cannot specify number of columns when printing in parallel"));
            }
            (true, true) => {
                return Err(Error::new("cannot specify both printing across and printing in parallel"));
            }
            (true, false) => Flow::Merged,
            (false, across) if across || given_columns <= Some(1) => Flow::Across,
            (false, _) => Flow::Down,
        };
        let columns = if flow == Flow::Merged { files.max(1) } else { given_columns.unwrap_or(1) };
        let length = size(args, "length", "number of lines", 1)?.unwrap_or(66);
        let has_headers = length > MARGIN_LINES && !args.has("t") && !args.has("T");
        let body = if has_headers { length - MARGIN_LINES } else { length };
        let double_spaced = args.has("double-space");
        let width_option = if args.has("page-width") { "page-width" } else { "width" };
        let page_width = size(args, width_option, "number of characters", 1)?.unwrap_or(72);

        // POSIX's -w and -s have their effects only beside an option for columns, and -s turns cutting off.
        let is_tabular = given_columns.is_some() || flow == Flow::Merged;
        let has_width = width_option == "page-width" || (args.has("width") && is_tabular);
        let has_old_separator = args.has("separator") && !args.has("sep-string");
        let joins = args.has("join-lines") || (!has_width && has_old_separator && is_tabular);
        let given =
            if has_old_separator { args.values("separator").last() } else { args.value("sep-string") };
        let separator: &[u8] = match given {
            Some(b"\t") if !joins => b" ",
            Some(text) => text,
            None if args.has("sep-string") || (has_old_separator && has_width) => b"",
            None if joins => b"\t",
            None => b" ",
        };
        let Tab { byte, width: digits } = byte_and_number(args, "n", 5)?;
        let width = if byte == b'\t' { Tab::USUAL.after(digits) } else { digits + 1 };
        let numbering = args.has("n").then_some(Numbering { digits, separator: byte, width });
        let shared_number = numbering.filter(|_| flow == Flow::Merged).map_or(0, |numbering| numbering.width);
        let reserved = separator.len().saturating_mul(columns - 1).saturating_add(shared_number);
        let column_width = page_width.saturating_sub(reserved) / columns;
        if column_width == 0 {
            return Err(Error::new("page width too narrow"));
        }
        Ok(Self {
            columns,
            flow,
            rows: (body / if double_spaced { 2 } else { 1 }).max(1),
            has_headers,
            feeds: args.has("form-feed"),
            keeps_feeds: length <= MARGIN_LINES
                || args.last_of(&["omit-header", "omit-pagination"]) == Some("omit-header"),
            double_spaced,
            page_width,
            indent: size(args, "indent", "line offset", 0)?.unwrap_or(0),
            column_width: (!joins && (has_width || columns > 1)).then_some(column_width),
            separator: separator.to_vec(),
            numbering,
            input_tab: byte_and_number(args, "e", 8)?,
            expands_tabs: args.has("e") || (columns > 1 && separator != b"\t"),
            output_tab: (args.has("i") || columns > 1).then_some(byte_and_number(args, "i", 8)?),
            shows_carets: args.has("show-control-chars"),
            shows_octal: args.has("show-nonprinting"),
        })
    }
}

/// The first and the last page to print.
pub fn page_range(args: &Args) -> Result<(u64, u64)> {
    let Some(text) = args.value("pages") else { return Ok((1, u64::MAX)) };
    let number = |part: &[u8]| match split_digits(part) {
        ([], _) => Err(Error::new(format!("invalid --pages argument '{}'", text.as_bstr()))),
        (digits, rest) => match digits.to_str_lossy().parse::<u64>() {
            Ok(number) => Ok(Some(number).filter(|number| *number > 0 && rest.is_empty())),
            Err(_) => Err(Error::new(format!("--pages argument '{}' too large", text.as_bstr()))),
        },
    };
    let range = match text.split_once_str(":") {
        Some((first, last)) => number(first)?.zip(number(last)?),
        None => number(text)?.zip(Some(u64::MAX)),
    };
    range
        .filter(|(first, last)| first <= last)
        .ok_or_else(|| Error::new(format!("invalid page range {}", quote::curly(text))))
}
