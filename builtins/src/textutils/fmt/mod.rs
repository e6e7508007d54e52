//! `fmt`: refill paragraphs.

mod fill;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Charge, Opt, Process, Result, Spec, Status};

use self::fill::{Shape, Word};
use super::emit::repeat;
use super::inputs::{Inputs, bounded, without_terminator};
use super::old_forms::spell_out_number;

pub const SPEC: Spec = Spec::new("fmt", "refill paragraphs")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("c", "crown-margin", "keep the indentation of the first two lines"),
        Opt::value("p", "prefix", "STRING", "refill only the lines that start with STRING"),
        Opt::flag("s", "split-only", "break long lines, but do not join short ones"),
        Opt::flag("t", "tagged-paragraph", "the first line is indented differently from the rest"),
        Opt::flag("u", "uniform-spacing", "one space between words, and two between sentences"),
        Opt::value("w", "width", "WIDTH", "the longest line (default 75)"),
        Opt::value("g", "goal", "WIDTH", "the length to aim for (default 93% of the width)"),
    ])
    .rewrite(|words| spell_out_number(&SPEC, words.get_mut(..1).unwrap_or_default(), "-w"));

/// Which lines make up a paragraph.
#[derive(Clone, Copy, PartialEq)]
enum Margins {
    Equal,
    Crown,
    Tagged,
    SingleLines,
}

struct Formatter<'a> {
    margins: Margins,
    uniform: bool,
    /// Without the spaces around it, which only say how far it and the text must be indented.
    prefix: &'a [u8],
    prefix_spaces: (usize, usize),
    shape: Shape,
    /// The input has used tabs, so the output does.
    tabs: bool,
    prefix_indent: usize,
    line_count: usize,
    text: Vec<u8>,
    words: Vec<Word>,
    charge: Charge,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let width = bounded(&args, "width", "width", 0..=2500)?;
    let goal = bounded(&args, "goal", "width", 0..=width.unwrap_or(75))?;
    let width = width.or(goal.map(|goal| goal + 10)).unwrap_or(75) as usize;
    let goal = goal.map_or(width * 187 / 200, |goal| goal as usize);
    let padded = args.value("prefix").unwrap_or_default();
    let after_lead = padded.trim_start_with(|character| character == ' ');
    let prefix = after_lead.trim_end_with(|character| character == ' ');
    let modes = [("s", Margins::SingleLines), ("c", Margins::Crown), ("t", Margins::Tagged)];
    let mut formatter = Formatter {
        margins: modes
            .into_iter()
            .find(|(option, _)| args.has(option))
            .map_or(Margins::Equal, |(_, mode)| mode),
        uniform: args.has("uniform-spacing"),
        prefix,
        prefix_spaces: (padded.len() - after_lead.len(), after_lead.len() - prefix.len()),
        shape: Shape { width, goal, first_indent: 0, other_indent: 0 },
        tabs: false,
        prefix_indent: 0,
        line_count: 0,
        text: Vec::new(),
        words: Vec::new(),
        charge: p.meter().charge(),
    };
    let mut inputs =
        Inputs::new(&args).unopened(|name| format!("cannot open {} for reading", quote::always(name)));
    while inputs.next_file(p).await.is_some() {
        (formatter.tabs, formatter.shape.other_indent) = (false, 0);
        while let Some(block) = inputs.records(p, b'\n').await {
            for line in block.lines_with_terminator() {
                formatter.add_line(p, line).await?;
            }
        }
        formatter.end_paragraph(p).await?;
    }
    Ok(inputs.status)
}

impl Formatter<'_> {
    /// Moves past blanks, and gives the column after them.
    fn skip_blanks(&mut self, text: &mut &[u8], mut column: usize) -> usize {
        while let [blank @ (b' ' | b'\t'), rest @ ..] = *text {
            self.tabs |= *blank == b'\t';
            column += if *blank == b'\t' { 8 - column % 8 } else { 1 };
            *text = rest;
        }
        column
    }

    async fn add_line(&mut self, p: &mut Process, whole: &[u8]) -> Result<()> {
        let mut line = without_terminator(whole, b'\n');
        let ending = &whole[line.len()..];
        let margin = self.skip_blanks(&mut line, 0);
        let prefix_indent = if self.prefix.is_empty() { margin.min(self.prefix_spaces.0) } else { margin };
        let Some(mut rest) = line.strip_prefix(self.prefix) else {
            self.copy_line(p, margin, b"", margin, line).await?;
            return p.write(ending).await;
        };
        let indent = self.skip_blanks(&mut rest, margin + self.prefix.len());
        let least_indent = prefix_indent + self.prefix.len() + self.prefix_spaces.1;
        if rest.is_empty() || prefix_indent < self.prefix_spaces.0 || indent < least_indent {
            self.copy_line(p, margin, self.prefix, indent, rest).await?;
            return p.write(if rest.is_empty() { b"\n" } else { ending }).await;
        }
        let continues = prefix_indent == self.prefix_indent
            && match (self.margins, self.line_count) {
                (Margins::SingleLines, _) | (_, 0) => false,
                (Margins::Crown, 1) => true,
                (Margins::Tagged, 1) => indent != self.shape.first_indent,
                (Margins::Equal, _) => indent == self.shape.first_indent,
                _ => indent == self.shape.other_indent,
            };
        if continues {
            self.shape.other_indent = indent;
        } else {
            self.end_paragraph(p).await?;
            (self.shape.first_indent, self.prefix_indent) = (indent, prefix_indent);
        }
        self.line_count += 1;
        self.add_words(p, rest, indent).await
    }

    /// Writes a line that is not part of a paragraph.
    async fn copy_line(
        &mut self,
        p: &mut Process,
        margin: usize,
        prefix: &[u8],
        indent: usize,
        rest: &[u8],
    ) -> Result<()> {
        self.end_paragraph(p).await?;
        if !prefix.is_empty() || !rest.is_empty() {
            self.space(p, 0, margin).await?;
            p.write(prefix).await?;
        }
        if !rest.is_empty() {
            self.space(p, margin + prefix.len(), indent).await?;
            p.write(rest).await?;
        }
        Ok(())
    }

    async fn add_words(&mut self, p: &mut Process, mut rest: &[u8], mut column: usize) -> Result<()> {
        while !rest.is_empty() {
            let length = 1 + rest[1..].find_byteset(b" \t\x0b\x0c\r").unwrap_or(rest.len() - 1);
            let text = &rest[..length];
            rest = &rest[length..];
            let end = column + length;
            column = self.skip_blanks(&mut rest, end);
            let last = text.iter().rfind(|byte| !b")]'\"".contains(byte));
            let ends_in_stop = matches!(last, Some(b'.' | b'?' | b'!'));
            let ends_sentence = ends_in_stop && (rest.is_empty() || column - end > 1);
            self.charge.grow(length + size_of::<Word>() + fill::BYTES_PER_WORD)?;
            self.words.push(Word {
                text: self.text.len()..self.text.len() + length,
                space: if rest.is_empty() || self.uniform {
                    1 + usize::from(ends_sentence)
                } else {
                    column - end
                },
                opens_bracket: b"(['`\"".contains(&text[0]),
                ends_in_punctuation: text[length - 1].is_ascii_punctuation(),
                ends_in_stop,
                ends_sentence,
            });
            self.text.extend_from_slice(text);
            p.tick().await;
        }
        Ok(())
    }

    async fn end_paragraph(&mut self, p: &mut Process) -> Result<()> {
        let Some(last) = self.words.last_mut() else { return Ok(()) };
        (last.ends_in_stop, last.ends_sentence) = (true, true);
        let Shape { first_indent, other_indent, .. } = self.shape;
        self.shape.other_indent = match (self.margins, self.line_count) {
            // A tagged paragraph of one line takes the margin of the last, if that differs from its own.
            (Margins::Tagged, 1) if other_indent == first_indent => usize::from(first_indent == 0) * 3,
            (Margins::Tagged, _) | (_, 2..) => other_indent,
            _ => first_indent,
        };
        for line in fill::lines(&self.words, &self.shape, p.meter())? {
            let indent = if line.start == 0 { first_indent } else { self.shape.other_indent };
            self.space(p, 0, self.prefix_indent).await?;
            p.write(self.prefix).await?;
            let mut column = self.prefix_indent + self.prefix.len();
            let mut next = indent.max(column);
            for word in &self.words[line] {
                self.space(p, column, next).await?;
                p.write(&self.text[word.text.clone()]).await?;
                column = next + word.text.len();
                next = column + word.space;
            }
            p.write(b"\n").await?;
        }
        (self.text, self.words, self.line_count) = (Vec::new(), Vec::new(), 0);
        Ok(self.charge.set(0)?)
    }

    async fn space(&self, p: &mut Process, mut from: usize, to: usize) -> Result<()> {
        if self.tabs && from + 1 < to / 8 * 8 {
            repeat(p, b'\t', to / 8 - from / 8).await?;
            from = to / 8 * 8;
        }
        repeat(p, b' ', to.saturating_sub(from)).await
    }
}
