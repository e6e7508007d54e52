//! A program's regexes: its constants, by number, and a cache of those that it spells at run time.

use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::fast::FixedState;
use hermitsh_engines::regex::{self, Captures, Options, Regex, Syntax};
use hermitsh_engines::{Metering, Stop};
use indexmap::IndexMap;

use super::charset::Charset;
use super::split::Span;
use super::string::Str;

/// The cache is emptied when its sources, counted as at least 64 bytes each, pass this size.
const CACHE_BYTES: usize = 32 << 10;

/// A generous estimate of the memory that a regex takes.
pub fn compiled_size(source: &[u8]) -> usize {
    4096 + source.len().saturating_mul(64)
}

pub enum PatternError {
    Invalid(String),
    Stop,
}

#[derive(Clone)]
pub struct Pattern {
    regex: Arc<Regex>,
    pub charset: Charset,
}

impl Pattern {
    fn new(
        source: &[u8],
        ignore_case: bool,
        charset: Charset,
        meter: &dyn Metering,
    ) -> Result<Self, PatternError> {
        match Regex::new(
            &expand_numeric_escapes(source),
            &Options { ignore_case, utf8: charset == Charset::Utf8, ..Options::new(Syntax::Awk) },
            meter,
        ) {
            Ok(regex) => Ok(Self { regex: Arc::new(regex), charset }),
            Err(regex::Error::Invalid(reason)) => {
                Err(PatternError::Invalid(format!("{reason}: /{}/", source.as_bstr())))
            }
            Err(regex::Error::Stop(_)) => Err(PatternError::Stop),
        }
    }

    pub fn is_literal(&self) -> bool {
        self.regex.as_literal().is_some()
    }

    pub fn is_match(&self, text: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        self.regex.is_match(text, meter)
    }

    pub fn find(&self, text: &[u8], start: usize, meter: &dyn Metering) -> Result<Option<Span>, Stop> {
        self.regex.find_at(text, start, meter)
    }

    /// The first match that could separate fields or records.
    pub fn find_non_empty(
        &self,
        text: &[u8],
        mut start: usize,
        meter: &dyn Metering,
    ) -> Result<Option<Span>, Stop> {
        while let Some(found) = self.find(text, start, meter)?.filter(|found| found.start < text.len()) {
            if !found.is_empty() {
                return Ok(Some(found));
            }
            start = found.end + self.charset.first_len(&text[found.end..]);
        }
        Ok(None)
    }

    /// The groups of the match that begins at `start`, with the match itself first.
    pub fn groups(&self, text: &[u8], start: usize, meter: &dyn Metering) -> Result<Vec<Option<Span>>, Stop> {
        let mut captures = Captures::default();
        self.regex.captures_at(text, start, &mut captures, meter)?;
        Ok((0..=self.regex.group_count()).map(|group| captures.get(group)).collect())
    }
}

/// gawk turns `\056` and `\x2e` into their character before it reads a regex, so both match any character.
fn expand_numeric_escapes(mut source: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(source.len());
    while let Some((before, after)) = source.split_once_str("\\") {
        let (radix, skipped, most) = if after.starts_with(b"x") { (16, 1, 2) } else { (8, 0, 3) };
        let digits = after[skipped..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (code, count) = digits.fold((0, 0), |(code, count), digit| (code * radix + digit, count + 1));
        out.extend_from_slice(before);
        let length = if count > 0 { skipped + count } else { after.len().min(1) };
        match u8::try_from(code) {
            Ok(byte) if count > 0 && byte.is_ascii_punctuation() && byte != b'\\' => out.push(byte),
            _ => out.extend_from_slice(&source[before.len()..][..1 + length]),
        }
        source = &after[length..];
    }
    out.extend_from_slice(source);
    out
}

#[derive(Default)]
pub struct Patterns {
    /// Each as written, then as `IGNORECASE` reads it.
    constants: Vec<(Str, [Option<Pattern>; 2])>,
    cache: IndexMap<(Str, bool), Pattern, FixedState>,
    cached_bytes: usize,
    /// What the regexes from [`Self::add`] take.
    pub added_bytes: usize,
    ignore_case: bool,
    pub charset: Charset,
    /// The unknown escapes that were met, and how many of them have been reported.
    odd_escapes: (Vec<u8>, usize),
}

impl Patterns {
    pub fn new(charset: Charset) -> Self {
        Self { charset, ..Self::default() }
    }

    /// Compiles a constant and numbers it.
    pub fn constant(&mut self, source: &[u8], meter: &dyn Metering) -> Result<u32, PatternError> {
        self.note_escapes(source);
        self.constants.push((source.into(), [Some(Pattern::new(source, false, self.charset, meter)?), None]));
        Ok(self.constants.len() as u32 - 1)
    }

    /// Numbers a regex that the program has made while it runs. It lasts as long as the constants do.
    pub fn add(&mut self, source: &[u8], meter: &dyn Metering) -> Result<u32, PatternError> {
        self.added_bytes += compiled_size(source);
        self.constant(source, meter)
    }

    pub fn source(&self, number: u32) -> &Str {
        &self.constants[number as usize].0
    }

    pub fn set_ignore_case(&mut self, ignore_case: bool) {
        self.ignore_case = ignore_case;
    }

    #[inline]
    pub fn numbered(&mut self, number: u32, meter: &dyn Metering) -> Result<&Pattern, PatternError> {
        let (source, compiled) = &mut self.constants[number as usize];
        Ok(match &mut compiled[usize::from(self.ignore_case)] {
            Some(pattern) => pattern,
            missing => missing.insert(Pattern::new(source, self.ignore_case, self.charset, meter)?),
        })
    }

    pub fn dynamic(&mut self, source: Str, meter: &dyn Metering) -> Result<Pattern, PatternError> {
        let key = (source, self.ignore_case);
        if let Some(pattern) = self.cache.get(&key) {
            return Ok(pattern.clone());
        }
        self.note_escapes(&key.0);
        let pattern = Pattern::new(&key.0, key.1, self.charset, meter)?;
        if self.cached_bytes > CACHE_BYTES {
            self.cache.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += key.0.len().max(64);
        self.cache.insert(key, pattern.clone());
        Ok(pattern)
    }

    /// `\d` is the usual one: it is only `d` here, and gawk says so, once.
    fn note_escapes(&mut self, source: &[u8]) {
        const KNOWN: &[u8] = b"<>`'BywWsS{}[]().*+?|^$\\/-abfnrtvx01234567\n";
        let mut bytes = source.iter();
        while let Some(&escaped) = bytes.find(|&&byte| byte == b'\\').and_then(|_| bytes.next()) {
            if escaped.is_ascii() && !KNOWN.contains(&escaped) && !self.odd_escapes.0.contains(&escaped) {
                self.odd_escapes.0.push(escaped);
            }
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        let (escapes, reported) = &mut self.odd_escapes;
        let fresh = &escapes[std::mem::replace(reported, escapes.len())..];
        let warning =
            |&byte| format!("regexp escape sequence `\\{}' is not a known regexp operator", char::from(byte));
        fresh.iter().map(warning).collect()
    }
}
