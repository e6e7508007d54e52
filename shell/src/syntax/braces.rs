//! Brace expansion.
//!
//! It works on a word's text, and each result is parsed afresh, so `{$a,b}_c` expands the variable `a_c`.

use std::ops::Range;

use bstr::{BString, ByteSlice};
use hermitsh_engines::{FastPath, Metering, Stop};

use super::ast::{Part, Word};
use super::lexer::{Lexer, Parts, Position};
use super::{Error, MAX_DEPTH, Options, parse_word};

/// One result of brace expansion.
#[derive(Debug)]
pub enum Alternative {
    /// Text that needs no further expansion, such as each result of `file{1..9}`. It is never empty.
    Plain(BString),
    Word(Word),
}

/// The bytes that are charged for a result on top of its text: its slot in two vectors, and the allocator's
/// overhead.
const OVERHEAD: usize = size_of::<Alternative>() + 48;

/// Returns the words that a word's braces expand to, in order. If the word was parsed as an assignment, so
/// are they.
pub fn expand_braces(word: &Word, options: Options, meter: &dyn Metering) -> Result<Vec<Alternative>, Error> {
    // The word has been parsed once, so it must parse again even if `extglob` has been turned off since.
    let options = Options { extglob: true, ..options };
    let marks = marks(&word.raw, options, meter)?;
    let mut expander = Expander { text: &word.raw, meter, allocated: 0 };
    let texts = expander.expand(0..word.raw.len(), &marks, 0)?;
    let mut alternatives = Vec::with_capacity(texts.len());
    for text in texts {
        meter.spend(1 + text.len() / 64)?;
        let is_plain = !text.is_empty() && !text.iter().any(|byte| b"\\'\"`$~*?[(".contains(byte));
        if is_plain && word.assignment.is_none() && FastPath::ShellWords.is_on() {
            alternatives.push(Alternative::Plain(text.into()));
            continue;
        }
        expander.charge(1, text.len().saturating_mul(32) + 256)?;
        let mut result = match word.assignment {
            Some(_) => Lexer::new(&text, 1, options, meter).word(Position::Declaration)?,
            None => parse_word(&text, options, meter)?,
        };
        if let (Some(Part::Unparsable(_)), Some(head)) = (result.parts.last(), text.strip_suffix(b"`")) {
            // The backquote that `{Z..a}` gives stands for itself when nothing follows it.
            result = parse_word(&[head, b"\\`"].concat(), options, meter)?;
        }
        result.braces = false;
        alternatives.push(Alternative::Word(result));
    }
    Ok(alternatives)
}

/// The offsets of the braces, commas and `..`s that are outside quotes and expansions.
fn marks(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Vec<usize>, Error> {
    // An alias inside `$(…)` would shift the offsets.
    let mut lexer = Lexer::new(text, 1, Options { aliases: None, ..options }, meter);
    let mut marks = Vec::new();
    while lexer.peek().is_some() {
        if !lexer.quote_or_expansion(&mut Parts::default())? {
            match text[lexer.at..] {
                [b'.', b'.', b'}', ..] => {}
                [b'{' | b'}' | b',', ..] | [b'.', b'.', ..] => marks.push(lexer.at),
                _ => {}
            }
            lexer.at += 1;
        }
    }
    Ok(marks)
}

struct Expander<'a> {
    text: &'a [u8],
    meter: &'a dyn Metering,
    allocated: usize,
}

impl Expander<'_> {
    fn charge(&mut self, count: usize, bytes_each: usize) -> Result<(), Stop> {
        self.allocated = self.allocated.saturating_add(count.saturating_mul(bytes_each));
        self.meter.admit(self.allocated)
    }

    /// Expands one range of the text. `marks` are the offsets of the braces, commas and `..`s in that range.
    fn expand(
        &mut self,
        range: Range<usize>,
        mut marks: &[usize],
        depth: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        self.meter.descend()?;
        let text = self.text;
        let mut results = vec![Vec::new()];
        let mut done = range.start;
        while let Some((open, close)) = self.next_group(marks, done)? {
            let inside = marks[open] + 1..marks[close];
            let choices = self.choices(inside, &marks[open + 1..close], depth)?;
            results = self.product(&results, &text[done..marks[open]], &choices)?;
            done = marks[close] + 1;
            marks = &marks[close + 1..];
        }
        if done < range.end {
            results = self.product(&results, &text[done..range.end], &[Vec::new()])?;
        }
        Ok(results)
    }

    /// Finds the first pair of braces that directly holds a comma or `..`, and returns their indexes in
    /// `marks`.
    fn next_group(&self, marks: &[usize], start: usize) -> Result<Option<(usize, usize)>, Stop> {
        for (open, &offset) in marks.iter().enumerate() {
            // A leading `{}` is left alone, for `find -exec`.
            if self.text[offset] != b'{' || (offset == start && self.text[offset..].starts_with(b"{}")) {
                continue;
            }
            let (mut level, mut has_separator) = (0_usize, false);
            for (close, &offset) in marks.iter().enumerate().skip(open + 1) {
                self.meter.spend(1)?;
                match self.text[offset] {
                    b'{' => level += 1,
                    b'}' if level == 0 && has_separator => return Ok(Some((open, close))),
                    b'}' => level = level.saturating_sub(1),
                    _ => has_separator |= level == 0,
                }
            }
        }
        Ok(None)
    }

    /// The texts that one pair of braces expands to. An invalid sequence such as `{1..a}` stays as it is.
    fn choices(
        &mut self,
        inside: Range<usize>,
        marks: &[usize],
        depth: usize,
    ) -> Result<Vec<Vec<u8>>, Error> {
        if !marks.iter().any(|offset| self.text[*offset] == b',') {
            return Ok(match Sequence::parse(&self.text[inside.clone()]) {
                Some(sequence) => self.sequence(&sequence)?,
                None => vec![self.text[inside.start - 1..=inside.end].to_vec()],
            });
        }
        let mut choices = Vec::new();
        let (mut level, mut start, mut first_mark) = (0_usize, inside.start, 0);
        for (index, &offset) in marks.iter().enumerate() {
            match self.text[offset] {
                b'{' => level += 1,
                b'}' => level = level.saturating_sub(1),
                b',' if level == 0 => {
                    choices.extend(self.expand(start..offset, &marks[first_mark..index], depth + 1)?);
                    (start, first_mark) = (offset + 1, index + 1);
                }
                _ => {}
            }
        }
        choices.extend(self.expand(start..inside.end, &marks[first_mark..], depth + 1)?);
        Ok(choices)
    }

    fn sequence(&mut self, sequence: &Sequence) -> Result<Vec<Vec<u8>>, Stop> {
        let &Sequence { first, last, step, letters, width } = sequence;
        let count = usize::try_from(first.abs_diff(last) / step).unwrap_or(usize::MAX).saturating_add(1);
        self.charge(count, width.max(8) + 48)?;
        let step = if first <= last { i128::from(step) } else { -i128::from(step) };
        let mut values = Vec::new();
        let mut value = i128::from(first);
        for _ in 0..count {
            self.meter.spend(1 + width / 64)?;
            values.push(match (letters, value as u8) {
                // A backslash lies between `Z` and `a`, and bash removes it as if it were a quote.
                (true, b'\\') => b"''".to_vec(),
                (true, letter) => vec![letter],
                (false, _) => padded(value as i64, width),
            });
            value += step;
        }
        Ok(values)
    }

    /// Every concatenation of a head, `middle` and a tail, with the tails varying fastest.
    fn product(&mut self, heads: &[Vec<u8>], middle: &[u8], tails: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Stop> {
        let average = |texts: &[Vec<u8>]| texts.iter().map(Vec::len).sum::<usize>() / texts.len().max(1);
        let count = heads.len().saturating_mul(tails.len());
        self.charge(count, average(heads) + middle.len() + average(tails) + OVERHEAD)?;
        let mut results = Vec::new();
        for head in heads {
            for tail in tails {
                self.meter.spend(1 + (head.len() + middle.len() + tail.len()) / 64)?;
                results.push([head, middle, tail].concat());
            }
        }
        Ok(results)
    }
}

/// `{first..last..step}`
struct Sequence {
    first: i64,
    last: i64,
    step: u64,
    /// Whether `first` and `last` are the codes of letters rather than numbers.
    letters: bool,
    /// The width that numbers are padded to with zeros, as in `{01..10}`.
    width: usize,
}

impl Sequence {
    fn parse(text: &[u8]) -> Option<Self> {
        let mut fields = text.to_str().ok()?.splitn(3, "..");
        let (first, last) = (fields.next()?, fields.next()?);
        let step = fields.next().unwrap_or("1").parse::<i64>().ok()?.unsigned_abs().max(1);
        if let (&[first], &[last]) = (first.as_bytes(), last.as_bytes())
            && first.is_ascii_alphabetic()
            && last.is_ascii_alphabetic()
        {
            return Some(Self { first: first.into(), last: last.into(), step, letters: true, width: 0 });
        }
        let is_padded = |end: &str| matches!(end.as_bytes(), [b'0', _, ..] | [b'-', b'0', _, ..]);
        let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
        let (first, last) = (first.parse::<i64>().ok()?, last.parse::<i64>().ok()?);
        // Bash leaves a sequence as it is if its length overflows an `int`.
        (first.abs_diff(last) / step < (1 << 31) - 3).then_some(Self {
            first,
            last,
            step,
            letters: false,
            width,
        })
    }
}

fn padded(value: i64, width: usize) -> Vec<u8> {
    let mut text = value.to_string().into_bytes();
    if text.len() < width {
        let sign = usize::from(value < 0);
        text.splice(sign..sign, std::iter::repeat_n(b'0', width - text.len()));
    }
    text
}
