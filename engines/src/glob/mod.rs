//! Shell patterns, for `case`, `[[ ]]`, `${x#…}`, file name expansion, `find -name` and their like.
//!
//! A backslash quotes the next character. Text is UTF-8, and a byte that is not part of a character counts as one.
//!
//! ```
//! use hermitsh_engines::Unmetered;
//! use hermitsh_engines::glob::{Glob, Greed, Options};
//!
//! let glob = Glob::new(b"*/", Options::default(), &Unmetered).unwrap();
//! assert_eq!(glob.prefix(b"a/b/c", Greed::Longest, &Unmetered), Ok(Some(4)));
//! ```

mod collating;
mod extended;
mod parse;
mod path;
mod plain;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use self::extended::Walk;
use self::parse::{Group, Token};
pub use self::path::{PathGlob, PathOptions, WILDCARDS, Wildcard};
use self::plain::Plain;
use crate::{FastPath, Metering, Stop};

/// How to read a pattern. The default is that of `case` without `shopt`s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `?(…)`, `*(…)`, `+(…)`, `@(…)` and `!(…)` are operators.
    pub extglob: bool,
    pub nocase: bool,
    /// In [`Glob::matches`], only a slash matches a slash.
    pub pathname: bool,
    /// In [`Glob::matches`], only a period matches a period that starts a name.
    pub leading_period: bool,
    /// Each byte is a character, as under `LC_ALL=C`.
    pub bytes: bool,
}

/// Which of several matches at one end of the text is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greed {
    Shortest,
    Longest,
}

/// A compiled pattern. Any string is a valid pattern: malformed syntax is taken literally.
#[derive(Clone, Debug)]
pub struct Glob {
    tokens: Vec<Token>,
    /// The extglob groups, which tokens name by index so that dropping a deep pattern does not recurse.
    groups: Vec<Group>,
    options: Options,
}

impl Glob {
    pub fn new(pattern: &[u8], options: Options, meter: &dyn Metering) -> Result<Self, Stop> {
        let mut groups = Vec::new();
        let tokens = parse::sequence(&options.widen(pattern, meter)?, options, &mut groups, meter)?;
        Ok(Self { tokens, groups, options })
    }

    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, text: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        let text = &*self.options.widen(text, meter)?;
        if !self.options.pathname {
            return self.matches_name(&self.tokens, text, meter);
        }
        let mut names = text.split(|&byte| byte == b'/');
        for tokens in self.tokens.split(|token| matches!(token, Token::Slash)) {
            match names.next() {
                Some(name) if self.matches_name(tokens, name, meter)? => {}
                _ => return Ok(false),
            }
        }
        Ok(names.next().is_none())
    }

    fn matches_name(&self, tokens: &[Token], name: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        let hidden = self.options.leading_period && name.starts_with(b".");
        if !self.is_plain() {
            let walk = Walk { hidden, ..self.walk(name, false, meter) };
            return Ok(walk.sequence(tokens, vec![0])?.last() == Some(&name.len()));
        }
        Ok((!hidden || matches!(tokens.first(), Some(Token::Literal(_))))
            && Plain { text: name, meter }.whole(tokens)?)
    }

    /// Where the match at the start of `text` ends.
    pub fn prefix(&self, text: &[u8], greed: Greed, meter: &dyn Metering) -> Result<Option<usize>, Stop> {
        let text = self.options.widen(text, meter)?;
        let end = match self.is_plain() {
            true => Plain { text: &text, meter }.prefix(&self.tokens, 0, greed)?,
            false => greed.pick(&self.walk(&text, false, meter).sequence(&self.tokens, vec![0])?),
        };
        Ok(end.map(|end| self.options.narrow(&text, end)))
    }

    /// Where the match at the end of `text` starts.
    pub fn suffix(&self, text: &[u8], greed: Greed, meter: &dyn Metering) -> Result<Option<usize>, Stop> {
        let text = self.options.widen(text, meter)?;
        let start = if self.is_plain() {
            Plain { text: &text, meter }.suffix(&self.tokens, greed)?
        } else {
            let lengths = self.walk(&text, true, meter).sequence(&self.tokens, vec![0])?;
            greed.pick(&lengths).map(|len| text.len() - len)
        };
        Ok(start.map(|start| self.options.narrow(&text, start)))
    }

    /// The longest of the first matches that start at `start` or later. It may be empty.
    pub fn find_at(
        &self,
        text: &[u8],
        start: usize,
        meter: &dyn Metering,
    ) -> Result<Option<Range<usize>>, Stop> {
        let Some(rest) = text.get(start..) else { return Ok(None) };
        let rest = self.options.widen(rest, meter)?;
        let found = match self.is_plain() {
            true => Plain { text: &rest, meter }.find(&self.tokens, 0)?,
            false => self.walk(&rest, false, meter).find(&self.tokens)?,
        };
        let place = |at| start + self.options.narrow(&rest, at);
        Ok(found.map(|span| place(span.start)..place(span.end)))
    }

    /// Whether [`Plain`], which knows no extglob groups, matches this pattern in place of the slower [`Walk`].
    fn is_plain(&self) -> bool {
        self.groups.is_empty() && FastPath::PlainGlob.is_on()
    }

    fn walk<'a>(&'a self, text: &'a [u8], backward: bool, meter: &'a dyn Metering) -> Walk<'a> {
        Walk { groups: &self.groups, text, backward, hidden: false, work: 0.into(), meter }
    }
}

impl Options {
    /// With the `bytes` option, replaces each byte beyond ASCII by a private-use character, which has no class or case.
    #[inline]
    fn widen<'a>(self, text: &'a [u8], meter: &dyn Metering) -> Result<Cow<'a, [u8]>, Stop> {
        if !self.bytes {
            return Ok(text.into());
        }
        meter.spend(text.len() / 16)?;
        if text.is_ascii() {
            return Ok(text.into());
        }
        meter.admit(text.len().saturating_mul(3))?;
        let widen = |&byte: &u8| char::from_u32(u32::from(byte) + if byte.is_ascii() { 0 } else { 0xe000 });
        Ok(text.iter().filter_map(widen).collect::<String>().into_bytes().into())
    }

    /// The offset in the original text of an offset in the widened one.
    #[inline]
    fn narrow(self, widened: &[u8], at: usize) -> usize {
        if self.bytes { widened[..at].iter().filter(|&&byte| byte & 0xc0 != 0x80).count() } else { at }
    }
}

impl Greed {
    fn pick(self, ascending: &[usize]) -> Option<usize> {
        if self == Self::Shortest { ascending.first().copied() } else { ascending.last().copied() }
    }
}

/// Whether `pattern` has an unquoted operator, so that a word must be matched against file names.
pub fn has_magic(pattern: &[u8], extglob: bool) -> bool {
    let mut bracket_open = false;
    let mut bytes = pattern.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'*' | b'?' => return true,
            b']' if bracket_open => return true,
            b'+' | b'@' | b'!' if extglob && bytes.as_slice().starts_with(b"(") => return true,
            b'[' => bracket_open = true,
            b'/' => bracket_open = false,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    false
}

/// The text that a pattern without magic matches.
pub fn unescape(pattern: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(pattern.len());
    let mut bytes = pattern.iter();
    while let Some(byte) = bytes.next() {
        out.push(*if *byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte });
    }
    out
}

/// Appends a pattern that matches `text` literally, inside brackets and extglob groups too.
pub fn escape(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        if matches!(
            byte,
            b'\\' | b'*' | b'?' | b'[' | b']' | b'(' | b')' | b'|' | b'!' | b'^' | b'-' | b'+' | b'@'
        ) {
            out.push(b'\\');
        }
        out.push(byte);
    }
}

/// The first character of `text`, or the byte that is not one, and its length.
fn first_unit(text: &[u8]) -> Option<(Result<char, u8>, usize)> {
    Some(match *text.first()? {
        byte @ 0..0x80 => (Ok(char::from(byte)), 1),
        byte => bstr::decode_utf8(text).0.map_or((Err(byte), 1), |c| (Ok(c), c.len_utf8())),
    })
}

fn last_unit(text: &[u8]) -> Option<(Result<char, u8>, usize)> {
    Some(match *text.last()? {
        byte @ 0..0x80 => (Ok(char::from(byte)), 1),
        byte => bstr::decode_last_utf8(text).0.map_or((Err(byte), 1), |c| (Ok(c), c.len_utf8())),
    })
}
