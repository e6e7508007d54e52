//! Sort keys: what `-k` means, and where a key lies in a line.

use hermitsh_engines::quote;

use crate::textutils::old_forms::free_words;

/// The ordering letters of a key, or the global ones that keys without any inherit.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Modifiers {
    pub blanks_at_start: bool,
    pub blanks_at_end: bool,
    pub dictionary: bool,
    pub fold_case: bool,
    pub printable: bool,
    pub general: bool,
    pub human: bool,
    pub month: bool,
    pub numeric: bool,
    pub random: bool,
    pub version: bool,
    pub reverse: bool,
}

impl Modifiers {
    /// Applies one letter other than `b`, which depends on its place. Returns false for any other byte.
    pub fn set(&mut self, letter: u8) -> bool {
        *match letter {
            b'd' => &mut self.dictionary,
            b'f' => &mut self.fold_case,
            b'g' => &mut self.general,
            b'h' => &mut self.human,
            b'i' => &mut self.printable,
            b'M' => &mut self.month,
            b'n' => &mut self.numeric,
            b'R' => &mut self.random,
            b'r' => &mut self.reverse,
            b'V' => &mut self.version,
            _ => return false,
        } = true;
        true
    }

    pub fn check(&self) -> Result<(), String> {
        let textual = self.version || self.random || self.dictionary || self.printable;
        if [self.general, self.human, self.month, self.numeric, textual].iter().filter(|on| **on).count() < 2
        {
            return Ok(());
        }
        let letters = [
            ('d', self.dictionary),
            ('f', self.fold_case),
            ('g', self.general),
            ('h', self.human),
            ('i', self.printable && !self.dictionary),
            ('M', self.month),
            ('n', self.numeric),
            ('R', self.random),
            ('V', self.version),
        ];
        let letters: String = letters.into_iter().filter_map(|(letter, on)| on.then_some(letter)).collect();
        Err(format!("options '-{letters}' are incompatible"))
    }
}

/// Fields and offsets count from 0.
#[derive(Clone, Default)]
pub struct Key {
    start_field: usize,
    start_offset: usize,
    /// The last field, and how many of its bytes count; 0 is all.
    end: Option<(usize, usize)>,
    pub modifiers: Modifiers,
}

impl Key {
    pub fn parse(spec: &[u8]) -> Result<Self, String> {
        let invalid =
            |problem: &str| format!("{problem}: invalid field specification {}", quote::curly(spec));
        let field = |number: usize| number.checked_sub(1).ok_or_else(|| invalid("field number is zero"));
        let mut rest = spec;
        let mut key = Self { start_field: field(count(&mut rest, "at field start")?)?, ..Self::default() };
        if eat(&mut rest, b'.') {
            let offset = count(&mut rest, "after '.'")?;
            key.start_offset = offset.checked_sub(1).ok_or_else(|| invalid("character offset is zero"))?;
        }
        key.modifiers.blanks_at_start = key.letters(&mut rest);
        if eat(&mut rest, b',') {
            let last = field(count(&mut rest, "after ','")?)?;
            key.end = Some((last, if eat(&mut rest, b'.') { count(&mut rest, "after '.'")? } else { 0 }));
            key.modifiers.blanks_at_end = key.letters(&mut rest);
        }
        if rest.is_empty() { Ok(key) } else { Err(invalid("stray character in field spec")) }
    }

    /// Consumes ordering letters, and says whether `b` was among them.
    fn letters(&mut self, rest: &mut &[u8]) -> bool {
        let length =
            rest.iter().take_while(|letter| **letter == b'b' || self.modifiers.set(**letter)).count();
        let letters = &rest[..length];
        *rest = &rest[length..];
        letters.contains(&b'b')
    }

    pub fn extract<'a>(&self, line: &'a [u8], separator: Option<u8>) -> &'a [u8] {
        let first = skip_fields(line, 0, self.start_field, separator);
        let start = advance(line, first, self.modifiers.blanks_at_start, self.start_offset);
        let Some((field, length)) = self.end else { return &line[start..] };
        let last = match field.checked_sub(self.start_field) {
            Some(more) => skip_fields(line, first, more, separator),
            None => skip_fields(line, 0, field, separator),
        };
        let end = match length {
            0 => field_end(line, last, separator),
            _ => advance(line, last, self.modifiers.blanks_at_end, length),
        };
        &line[start..end.max(start)]
    }
}

/// Rewrites each key of the old form `+1 -3`, which counts from 0 and ends before its second position, as `-k2,3`.
pub fn modernize(words: &mut Vec<Vec<u8>>) {
    for index in free_words(&super::SPEC, words).into_iter().rev() {
        let Some((field, offset, letters)) = old_position(&words[index], b'+') else { continue };
        let start = format!("-k{}.{}{letters}", field.saturating_add(1), offset.saturating_add(1));
        let end = words.get(index + 1).and_then(|word| old_position(word, b'-')).map(|end| match end {
            (field, 0, letters) => format!(",{}{letters}", field.max(1)),
            (field, offset, letters) => format!(",{}.{offset}{letters}", field.saturating_add(1)),
        });
        words.splice(index..=index + usize::from(end.is_some()), [(start + &end.unwrap_or_default()).into()]);
    }
}

/// The field, the offset and the ordering letters of a word such as `+1.2n`.
fn old_position(word: &[u8], sign: u8) -> Option<(usize, usize, String)> {
    let mut rest = word.strip_prefix(&[sign])?;
    let field = count(&mut rest, "").ok()?;
    let offset = if eat(&mut rest, b'.') { count(&mut rest, "").ok()? } else { 0 };
    let letters = String::from_utf8_lossy(rest).into_owned();
    Key::default().letters(&mut rest);
    rest.is_empty().then_some((field, offset, letters))
}

fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|tail| *rest = tail).is_some()
}

fn count(rest: &mut &[u8], place: &str) -> Result<usize, String> {
    let text = rest.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if length == 0 {
        return Err(format!("invalid number {place}: invalid count at start of {}", quote::curly(rest)));
    }
    let (digits, tail) = text.split_at(length);
    *rest = tail;
    Ok(digits
        .iter()
        .fold(0_usize, |sum, digit| sum.saturating_mul(10).saturating_add(usize::from(digit - b'0'))))
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

pub fn skip_blanks(line: &[u8], from: usize) -> usize {
    from + line[from..].iter().take_while(|byte| is_blank(**byte)).count()
}

fn advance(line: &[u8], from: usize, past_blanks: bool, bytes: usize) -> usize {
    let from = if past_blanks { skip_blanks(line, from) } else { from };
    from.saturating_add(bytes).min(line.len())
}

/// Without a separator, a field includes the blanks before it.
fn field_end(line: &[u8], start: usize, separator: Option<u8>) -> usize {
    match separator {
        Some(separator) => start + line[start..].iter().take_while(|byte| **byte != separator).count(),
        None => {
            let word = skip_blanks(line, start);
            word + line[word..].iter().take_while(|byte| !is_blank(**byte)).count()
        }
    }
}

fn skip_fields(line: &[u8], mut at: usize, count: usize, separator: Option<u8>) -> usize {
    for _ in 0..count {
        if at == line.len() {
            break;
        }
        at = line.len().min(field_end(line, at, separator) + usize::from(separator.is_some()));
    }
    at
}
