//! Ripgrep's ordinary output.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Process, Result};

use super::color::{Part, RESET};
use super::config::{Config, Format};
use super::pattern::Matches;
use crate::search::scan::{Line, push_number};

impl Format {
    fn paint(&self, out: &mut Vec<u8>, part: Part, write: impl FnOnce(&mut Vec<u8>)) {
        out.extend(self.colors.iter().flat_map(|colors| colors.start(part)));
        write(out);
        out.extend(self.colors.iter().flat_map(|_| RESET.bytes()));
    }

    /// Prints a path and then `end`, or with `--null` a NUL.
    pub fn path(&self, out: &mut Vec<u8>, path: &[u8], end: &[u8]) {
        self.paint(out, Part::Path, |out| match self.path_separator {
            Some(separator) => {
                out.extend(path.iter().map(|&byte| if byte == b'/' { separator } else { byte }))
            }
            None => out.extend_from_slice(path),
        });
        out.extend_from_slice(if self.null { b"\0" } else { end });
    }

    /// Whether printing a line depends on where its matches are.
    pub fn needs_matches(&self) -> bool {
        self.column
            || self.only_matching
            || self.per_match
            || self.replacement.is_some()
            || self.colors.is_some()
    }
}

/// Prints what is found in one file.
pub struct Printer<'a> {
    pub config: &'a Config,
    pub format: &'a Format,
    pub name: Option<&'a [u8]>,
    /// Another file has printed something.
    pub follows_output: bool,
    pub bytes_printed: u64,
}

/// One line of output, and the places in [`Matches::text`] that its fields describe.
struct Piece {
    span: Range<usize>,
    number: u64,
    column: Option<usize>,
    offset: usize,
}

impl Printer<'_> {
    fn terminator(&self) -> &[u8] {
        let selection = &self.config.selection;
        if selection.crlf { b"\r\n" } else { std::slice::from_ref(&selection.terminator) }
    }

    /// Prints what sets a group of lines, or a file, apart from the one before.
    fn separate(&mut self, out: &mut Vec<u8>, starts_group: bool) {
        let (selection, first) = (&self.config.selection, self.bytes_printed == 0);
        if first && self.format.heading {
            out.extend(self.terminator().iter().filter(|_| self.follows_output));
            self.name.inspect(|name| self.format.path(out, name, self.terminator()));
        } else if let Some(separator) = &self.format.context_separator
            && (selection.before > 0 || selection.after > 0)
            && if first { self.follows_output } else { starts_group }
        {
            out.extend(separator.iter().chain(self.terminator()));
        }
    }

    /// Says what became of a binary file that matches.
    pub fn binary_note(&mut self, out: &mut Vec<u8>, what: &str, offset: u64) {
        if let Some(name) = self.name {
            self.format.paint(out, Part::Path, |out| out.extend_from_slice(name));
            out.extend_from_slice(b": ");
        }
        out.extend(format!("{what} (found \"\\0\" byte around offset {offset})\n").bytes());
        self.bytes_printed += 1;
    }

    pub async fn line(&mut self, p: &mut Process, line: &Line, found: &Matches) -> Result<()> {
        let (text, terminator) = (&found.text, self.config.selection.terminator);
        let line_end =
            |at: usize| memchr::memchr(terminator, &text[at..]).map_or(text.len(), |len| at + len + 1);
        let by_match = (self.format.only_matching || self.format.per_match) && !found.spans.is_empty();
        let everything = 0..text.len();
        let multiline = self.config.selection.multiline;
        if text.is_empty() && multiline {
            return Ok(());
        }
        let (mut starts_group, mut number, mut current) = (line.starts_group, line.number, 0..line_end(0));
        for span in if by_match { &found.spans[..] } else { std::slice::from_ref(&everything) } {
            loop {
                let blank = multiline
                    && by_match
                    && self.format.only_matching
                    && span.end > current.end
                    && span.start.max(current.start) + 1 == current.end;
                if span.start < current.end && !blank || current.end == text.len() {
                    let piece = self.piece(found, by_match.then_some(span), &current, number);
                    let before = p.out().len();
                    self.separate(p.out(), std::mem::take(&mut starts_group));
                    self.fields(p.out(), line, &piece);
                    self.body(p.out(), line, found, piece.span);
                    self.bytes_printed += (p.out().len() - before) as u64;
                    p.drain().await?;
                    if span.end <= current.end || self.format.per_match && by_match {
                        break;
                    }
                }
                (number, current) = (number + 1, current.end..line_end(current.end));
            }
        }
        Ok(())
    }

    /// What is printed of the line `current`: all of it, or what stands for the match `only`.
    fn piece(
        &self,
        found: &Matches,
        only: Option<&Range<usize>>,
        current: &Range<usize>,
        number: u64,
    ) -> Piece {
        match only {
            Some(only) if self.format.only_matching => {
                let span = only.start.max(current.start)..only.end.min(current.end);
                Piece { span, number, column: Some(only.start), offset: only.start }
            }
            Some(only) => Piece {
                span: current.clone(),
                number,
                column: Some(only.start - current.start),
                offset: only.start,
            },
            None => Piece {
                span: current.clone(),
                number,
                column: found.spans.first().map(|first| first.start),
                offset: current.start,
            },
        }
    }

    fn fields(&self, out: &mut Vec<u8>, line: &Line, piece: &Piece) {
        let separator = &self.format.field_separators[usize::from(line.selected)];
        if let Some(name) = self.name.filter(|_| !self.format.heading) {
            self.format.path(out, name, separator);
        }
        for (part, value) in [
            (Part::Line, self.config.selection.numbered.then_some(piece.number)),
            (Part::Column, piece.column.filter(|_| self.format.column).map(|column| column as u64 + 1)),
            (Part::Column, self.format.byte_offset.then_some(line.offset + piece.offset as u64)),
        ] {
            if let Some(value) = value {
                self.format.paint(out, part, |out| push_number(out, value, 0));
                out.extend_from_slice(separator);
            }
        }
    }

    fn body(&self, out: &mut Vec<u8>, line: &Line, found: &Matches, mut span: Range<usize>) {
        let text = &found.text;
        let too_long = self.format.max_columns.filter(|&columns| span.len() > columns);
        let terminated = text[span.clone()].ends_with(&[self.config.selection.terminator]);
        span.end -= usize::from(terminated);
        if self.format.trim {
            span.start = span.end - text[span.clone()].trim_ascii_start().len();
        }
        let counted = if self.format.only_matching { &[] } else { &found.spans[..] };
        let note = match too_long {
            None => {
                self.highlighted(out, found, span);
                return out.extend_from_slice(if terminated {
                    &self.terminator()[self.terminator().len() - 1..]
                } else {
                    self.terminator()
                });
            }
            Some(columns) if self.format.preview => {
                let end = text[span.clone()]
                    .char_indices()
                    .nth(columns)
                    .map_or(span.end, |(at, ..)| span.start + at);
                self.highlighted(out, found, span.start..end);
                match found.spans.iter().filter(|other| (end..span.end).contains(&other.start)).count() {
                    _ if found.spans.is_empty() => " [... omitted end of long line]".into(),
                    1 => " [... 1 more match]".into(),
                    more => format!(" [... {more} more matches]"),
                }
            }
            Some(_) if !counted.is_empty() => format!("[Omitted long line with {} matches]", counted.len()),
            Some(_) => format!("[Omitted long {} line]", if line.selected { "matching" } else { "context" }),
        };
        out.extend(note.as_bytes().iter().chain(self.terminator()));
    }

    fn highlighted(&self, out: &mut Vec<u8>, found: &Matches, Range { mut start, end }: Range<usize>) {
        if self.format.colors.is_some() {
            let first = found.spans.partition_point(|span| span.end <= start);
            let mut spans = found.spans[first..]
                .iter()
                .take_while(|span| span.start < end)
                .filter(|span| !span.is_empty())
                .peekable();
            while let Some(span) = spans.next() {
                let mut span = span.start.max(start)..span.end.min(end);
                while let Some(touching) = spans.next_if(|next| next.start == span.end) {
                    span.end = touching.end.min(end);
                }
                out.extend_from_slice(&found.text[start..span.start]);
                start = span.end;
                self.format.paint(out, Part::Match, |out| out.extend_from_slice(&found.text[span]));
            }
        }
        out.extend_from_slice(&found.text[start..end]);
    }
}
