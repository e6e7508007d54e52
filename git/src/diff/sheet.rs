//! The text of a patch as it is put together: its margin, signs and colours.

use bstr::ByteSlice;
use hermitsh_kernel::Charge;

use super::moved::{Mode, mark_moves};
use super::options::Options;
use super::whitespace::Rule;
use crate::color::{RESET, parse};
use crate::fail::Result;
use crate::repo::Git;

/// The names under `color.diff` and their usual colours. Kept, removed and added lines come first, and the last eight
/// are in the order of [`Row::mark`] and then of the side.
const SLOTS: [(&str, &str); 15] = [
    ("context", ""),
    ("old", "red"),
    ("new", "green"),
    ("meta", "bold"),
    ("frag", "cyan"),
    ("func", ""),
    ("whitespace", "normal red"),
    ("oldMoved", "bold magenta"),
    ("newMoved", "bold cyan"),
    ("oldMovedAlternative", "bold blue"),
    ("newMovedAlternative", "bold yellow"),
    ("oldMovedDimmed", "dim"),
    ("newMovedDimmed", "dim"),
    ("oldMovedAlternativeDimmed", "dim italic"),
    ("newMovedAlternativeDimmed", "dim italic"),
];

/// The kinds of lines, which are also their places in a [`Palette`].
pub const KEPT: usize = 0;
pub const OLD: usize = 1;
pub const NEW: usize = 2;
pub const META: usize = 3;
pub const FRAGMENT: usize = 4;
const FUNCTION: usize = 5;
const FAULT: usize = 6;

/// Escape sequences, which are all empty where there is no colour.
#[derive(Default)]
pub struct Palette {
    pub colors: [String; SLOTS.len()],
    pub reset: &'static str,
}

impl Palette {
    pub fn new(git: &Git, is_on: bool) -> Result<Self> {
        let mut palette = Self::default();
        for (color, (slot, usual)) in palette.colors.iter_mut().zip(SLOTS).filter(|_| is_on) {
            // `plain` is an older name for `context`, and `diff.color` one for `color.diff`.
            let names = [slot, if slot == "context" { "plain" } else { slot }].map(str::to_ascii_lowercase);
            let is_for_slot = |key: &[u8]| {
                let name = key.strip_prefix(b"color.diff.").or(key.strip_prefix(b"diff.color."));
                names.iter().any(|known| name == Some(known.as_bytes()))
            };
            let last = git.config.0.iter().rfind(|setting| is_for_slot(&setting.key));
            let words = last.and_then(|setting| setting.value.as_deref()).unwrap_or(usual.as_bytes());
            *color = parse(words).ok_or_else(|| exit!(128, "error: invalid color value: ", words))?;
            palette.reset = RESET;
        }
        Ok(palette)
    }

    /// Text in the colour of a slot. The end of its line stays outside.
    pub fn paint(&self, slot: usize, line: &[u8]) -> Vec<u8> {
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        if text.is_empty() {
            line.to_vec()
        } else {
            cat!(self.colors[slot], text, self.reset, line[text.len()..])
        }
    }

    /// The `@@` line of a hunk.
    pub fn hunk_header(&self, ranges: &[u8], heading: Option<&[u8]>) -> Vec<u8> {
        let heading = heading.map(|text| cat!(self.paint(KEPT, b" "), self.paint(FUNCTION, text)));
        cat!(self.paint(FRAGMENT, ranges), heading.unwrap_or_default(), "\n")
    }

    /// A line in the colour of a slot, but for its white space errors.
    pub fn with_faults(&self, slot: usize, line: &[u8], rule: Rule) -> Vec<u8> {
        let ((faults, start), bare) = (rule.faults(line), rule.bare(line));
        let (mut out, mut at) = (Vec::new(), 0);
        for (span, _) in faults.into_iter().chain([(bare.len()..bare.len(), 0)]) {
            let text = start.clamp(at, span.start);
            put!(out, line[at..text]);
            for (slot, part) in [(slot, text..span.start), (FAULT, span.clone())] {
                if !part.is_empty() {
                    put!(out, self.colors[slot], line[part], self.reset);
                }
            }
            at = span.end;
        }
        cat!(out, line[at..])
    }
}

/// A line of a hunk.
#[derive(Default)]
pub struct Row {
    /// [`KEPT`], [`OLD`] or [`NEW`].
    pub kind: usize,
    pub text: Vec<u8>,
    pub rule: Rule,
    /// Whether it is one of the blank lines that are added at the end of the file.
    pub is_final_blank: bool,
    /// If it has moved: 1 for the alternative colour, plus 2 for the dimmed one.
    pub mark: Option<usize>,
    /// What was written since the row before.
    pub lead: Vec<u8>,
}

pub struct Sheet<'a> {
    pub options: &'a Options,
    out: Vec<u8>,
    /// When moves are coloured, the removed and added lines wait here until all are known.
    held: Option<Vec<Row>>,
    held_bytes: usize,
    hides_blank_sign: bool,
    charge: Charge,
}

impl<'a> Sheet<'a> {
    pub fn new(git: &Git, options: &'a Options) -> Self {
        let held = (options.is_colored && options.moved.mode != Mode::Off).then(Vec::new);
        let hides_blank_sign = git.config.flag("diff.suppressblankempty") == Some(true);
        Self { options, out: Vec::new(), held, held_bytes: 0, hides_blank_sign, charge: git.meter.charge() }
    }

    fn account(&mut self) -> Result<()> {
        Ok(self.charge.set(self.out.capacity() + self.held_bytes)?)
    }

    /// Adds lines, each after the margin.
    pub fn put(&mut self, text: &[u8]) -> Result<()> {
        for line in text.lines_with_terminator() {
            put!(self.out, self.options.margin, line);
            self.account()?;
        }
        Ok(())
    }

    /// Adds the lines of a file's header.
    pub fn put_header(&mut self, text: &[u8]) -> Result<()> {
        text.split_str("\n").filter(|line| !line.is_empty()).try_for_each(|line| {
            let name = line.strip_suffix(b"\t").unwrap_or(line);
            self.put(&cat!(self.options.palette.paint(META, name), line[name.len()..], "\n"))
        })
    }

    fn write_colored(&mut self, row: &Row) {
        let (options, palette) = (self.options, &self.options.palette);
        let (slot, sign) =
            (row.mark.map_or(row.kind, |mark| FAULT + 2 * mark + row.kind), &[options.signs[row.kind]][..]);
        let text = match options.highlights[row.kind] && !palette.colors[FAULT].is_empty() {
            true if !row.is_final_blank => {
                cat!(palette.paint(slot, sign), palette.with_faults(slot, &row.text, row.rule))
            }
            is_faulty => palette.paint(if is_faulty { FAULT } else { slot }, &cat!(sign, row.text)),
        };
        put!(self.out, options.margin, text);
    }

    /// Adds a line of a hunk, which may lack its newline.
    pub fn put_line(&mut self, kind: usize, line: &[u8], rule: Rule, is_final_blank: bool) -> Result<()> {
        let (options, end) = (self.options, if line.ends_with(b"\n") { "" } else { "\n" });
        if self.hides_blank_sign && kind == KEPT && line == b"\n" {
            return self.put(line);
        } else if !options.is_colored {
            self.out.extend(options.margin.iter().chain([&options.signs[kind]]));
            put!(self.out, line, end);
        } else {
            let row = Row { kind, text: cat!(line, end), rule, is_final_blank, ..Row::default() };
            match self.held.as_mut().filter(|_| kind != KEPT) {
                Some(held) => {
                    self.held_bytes += self.out.capacity() + 3 * line.len() + 4 * size_of::<Row>();
                    held.push(Row { lead: std::mem::take(&mut self.out), ..row });
                }
                None => self.write_colored(&row),
            }
        }
        if end.is_empty() {
            self.account()
        } else {
            self.put(&options.palette.paint(KEPT, b"\\ No newline at end of file\n"))
        }
    }

    /// Whether enough has been gathered to be worth writing.
    pub fn is_full(&self) -> bool {
        self.held.is_none() && self.out.len() > 32 << 10
    }

    /// Writes what has been gathered.
    pub fn flush<'b>(&'b mut self, git: &'b mut Git) -> hermitsh_kernel::BoxFuture<'b, Result<()>> {
        Box::pin(async move {
            let (mut rows, rest) =
                (self.held.as_mut().map(std::mem::take).unwrap_or_default(), std::mem::take(&mut self.out));
            mark_moves(&mut rows, self.options.moved, &git.meter)?;
            for row in rows {
                put!(self.out, row.lead);
                self.write_colored(&row);
                git.p.write(&std::mem::take(&mut self.out)).await?;
            }
            self.held_bytes = 0;
            Ok(git.p.write(&rest).await?)
        })
    }
}
