//! `uniq`: drop or report repeated lines.

use std::io::Write;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, OpenOptions, Opt, Process, Result, Spec, Status};

use super::inputs::{ZERO_TERMINATED, at_most, clamp, failure, lines, terminator};
use super::old_forms::{free_words, split_digits};
use crate::common::choice::choose;

pub const SPEC: Spec = Spec::new("uniq", "drop adjacent lines that repeat")
    .operands("[INPUT [OUTPUT]]")
    .options(&[
        Opt::flag("c", "count", "put before each line how often it came"),
        Opt::flag("d", "repeated", "print only lines that repeat, once each"),
        Opt::flag("D", "", "print every line that repeats"),
        Opt::optional("", "all-repeated", "METHOD", "the same, with empty lines: none, prepend or separate"),
        Opt::optional("", "group", "METHOD", "print all lines, in groups: separate, prepend, append or both"),
        Opt::value("f", "skip-fields", "N", "do not compare the first N fields"),
        Opt::flag("i", "ignore-case", "ignore case"),
        Opt::value("s", "skip-chars", "N", "do not compare the first N bytes"),
        Opt::flag("u", "unique", "print only lines that do not repeat"),
        Opt::value("w", "check-chars", "N", "compare at most N bytes"),
        ZERO_TERMINATED,
    ])
    .rewrite(|words| modernize(words));

/// `-2` skips fields, and `+3` bytes.
fn modernize(words: &mut [Vec<u8>]) {
    for index in free_words(&SPEC, words) {
        if let [sign @ (b'-' | b'+'), digits @ ..] = &words[index][..]
            && matches!(split_digits(digits), ([_, ..], []))
        {
            words[index] = [if *sign == b'-' { b"-f" } else { b"-s" }, digits].concat();
        }
    }
}

/// Where empty lines go: before the first group, between groups, after the last.
type Gaps = [bool; 3];
const NONE: (&str, Gaps) = ("none", [false, false, false]);
const PREPEND: (&str, Gaps) = ("prepend", [true, true, false]);
const APPEND: (&str, Gaps) = ("append", [false, true, true]);
const SEPARATE: (&str, Gaps) = ("separate", [false, true, false]);
const BOTH: (&str, Gaps) = ("both", [true, true, true]);

struct Comparison {
    fields: usize,
    bytes: usize,
    limit: usize,
    ignore_case: bool,
}

impl Comparison {
    fn from_args(args: &Args) -> Result<Self> {
        let count = |option: &str, what: &str, default: usize| {
            let Some(text) = args.value(option) else { return Ok(default) };
            match text.to_str_lossy().parse::<u64>() {
                Ok(count) => Ok(clamp(count)),
                Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Ok(usize::MAX),
                Err(_) => Err(Error::about(text, format!("invalid number of {what}"))),
            }
        };
        Ok(Self {
            fields: count("skip-fields", "fields to skip", 0)?,
            bytes: count("skip-chars", "bytes to skip", 0)?,
            limit: count("check-chars", "bytes to compare", usize::MAX)?,
            ignore_case: args.has("ignore-case"),
        })
    }

    fn key<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        for _ in 0..self.fields.min(line.len()) {
            line = &line[line.find_not_byteset(b" \t\n").unwrap_or(line.len())..];
            line = &line[line.find_byteset(b" \t\n").unwrap_or(line.len())..];
        }
        let rest = line.get(self.bytes..).unwrap_or_default();
        &rest[..rest.len().min(self.limit)]
    }

    fn same(&self, one: &[u8], other: &[u8]) -> bool {
        if self.ignore_case { one.eq_ignore_ascii_case(other) } else { one == other }
    }
}

struct Printer {
    counts: bool,
    singles: bool,
    repeats: bool,
    /// Every line of a group is printed, not only the first.
    all: bool,
    gaps: Gaps,
    terminator: u8,
    /// The line that stands for the current group, and the group's size.
    line: Vec<u8>,
    size: u64,
    has_printed: bool,
}

impl Printer {
    fn from_args(args: &Args) -> Result<Self> {
        let all_repeated = args.has("D") || args.has("all-repeated");
        let gaps = if args.has("group") {
            if all_repeated || ["c", "d", "u"].iter().any(|option| args.has(option)) {
                return Err(Error::usage("--group is mutually exclusive with -c/-d/-D/-u"));
            }
            choose("group", args.value("group").unwrap_or(b"separate"), &[PREPEND, APPEND, SEPARATE, BOTH])?
        } else {
            choose("all-repeated", args.value("all-repeated").unwrap_or(b"none"), &[NONE, PREPEND, SEPARATE])?
        };
        if all_repeated && args.has("count") {
            return Err(Error::usage("printing all duplicated lines and repeat counts is meaningless"));
        }
        Ok(Self {
            counts: args.has("count"),
            singles: !all_repeated && !args.has("repeated"),
            repeats: !args.has("unique"),
            all: all_repeated || args.has("group"),
            gaps,
            terminator: terminator(args),
            line: Vec::new(),
            size: 0,
            has_printed: false,
        })
    }

    /// Plain `uniq` prints a line as soon as it sees it, which matters on a stream.
    fn is_eager(&self) -> bool {
        self.singles && self.repeats && !self.counts
    }

    fn add(&mut self, line: &[u8], repeats: bool, out: &mut Vec<u8>) {
        if !repeats {
            self.end_group(out);
        } else if self.all && !self.is_eager() {
            self.print(self.size == 1, out);
        }
        self.size += 1;
        if !repeats || self.all {
            line.clone_into(&mut self.line);
            if self.is_eager() {
                self.print(!repeats, out);
            }
        }
    }

    fn end_group(&mut self, out: &mut Vec<u8>) {
        if !self.is_eager() && ((self.size == 1 && self.singles) || (self.size > 1 && self.repeats)) {
            self.print(!self.all, out);
        }
        self.size = 0;
    }

    fn print(&mut self, starts_group: bool, out: &mut Vec<u8>) {
        if starts_group && self.gaps[usize::from(self.has_printed)] {
            out.push(self.terminator);
        }
        if self.counts {
            // Writing to a vector cannot fail.
            let _ = write!(out, "{:7} ", self.size);
        }
        out.extend_from_slice(&self.line);
        out.push(self.terminator);
        self.has_printed = true;
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    at_most(&args, 2)?;
    let comparison = Comparison::from_args(&args)?;
    let mut printer = Printer::from_args(&args)?;
    let name = args.operands_or_stdin()[0];
    let mut input = p.open_input(name).await.map_err(failure(name))?;
    if let Some(output) = args.operands.get(1).filter(|output| *output != b"-") {
        let descriptor = p.open(output, OpenOptions::WRITE).await.map_err(failure(output))?;
        p.set_fd(1, Some(descriptor));
    }
    let unreadable = |_| Error::new(format!("error reading {}", quote::always(name)));
    let (mut charge, mut group_key) = (p.meter().charge(), Vec::new());
    while let Some(block) = input.next_records(p, printer.terminator).await.map_err(unreadable)? {
        charge.set(2 * block.len().max(printer.line.capacity()))?;
        for line in lines(block, printer.terminator) {
            let key = comparison.key(line);
            let repeats = printer.size > 0 && comparison.same(&group_key, key);
            if !repeats {
                key.clone_into(&mut group_key);
            }
            printer.add(line, repeats, p.out());
        }
        p.drain().await?;
    }
    printer.end_group(p.out());
    p.out().extend((printer.has_printed && printer.gaps[2]).then_some(printer.terminator));
    Ok(Status::SUCCESS)
}
