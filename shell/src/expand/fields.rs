//! Collects the results of expansion, and splits them into fields as they arrive.
//!
//! Quotes are not kept in the text. The ranges that were quoted are recorded beside it, and are escaped only
//! if the field is used as a pattern.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::glob;
use hermitsh_kernel::{Charge, Meter, Metering, Stop};

/// The bytes that are charged for a field on top of its text.
const FIELD: usize = 56;
/// How many bytes may be collected before any are charged. Most commands stay below it.
const UNCHARGED: usize = 4096;

/// The characters of IFS, in a form that is quick to test.
#[derive(Clone, Default)]
pub struct Ifs {
    /// A bit for each ASCII separator.
    ascii: u128,
    /// The other separators, each packed into a number: multibyte characters, and bytes that are not valid
    /// UTF-8.
    wide: BTreeSet<u32>,
    /// The bytes of the first character, and how many there are.
    first: ([u8; 4], usize),
}

fn packed(character: &[u8]) -> u32 {
    character.iter().fold(0, |packed, &byte| packed << 8 | u32::from(byte))
}

impl Ifs {
    /// Reads a value of IFS. `None`, for an unset IFS, means space, tab and newline.
    pub fn new(value: Option<&[u8]>) -> Self {
        let value = value.unwrap_or(b" \t\n");
        let ascii = value.iter().filter(|byte| byte.is_ascii()).fold(0, |set, byte| set | 1 << byte);
        let wide = value
            .char_indices()
            .filter(|(.., c)| !c.is_ascii())
            .map(|(start, end, _)| packed(&value[start..end]));
        let mut first = ([0; 4], bstr::decode_utf8(value).1);
        first.0[..first.1].copy_from_slice(&value[..first.1]);
        Self { ascii, wide: wide.collect(), first }
    }

    /// The first character of IFS, which joins the elements of `"$*"`. It is empty if IFS is.
    pub fn joiner(&self) -> &[u8] {
        &self.first.0[..self.first.1]
    }

    /// Whether the byte is a separator that is white space. A run of those counts as one separator.
    pub fn is_space(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t'..=b'\r') && self.ascii >> byte & 1 == 1
    }

    /// The length of the separator at the start of `text`, if there is one.
    #[inline]
    pub fn separator(&self, text: &[u8]) -> Option<usize> {
        match *text.first()? {
            byte @ ..=127 => (self.ascii >> byte & 1 == 1).then_some(1),
            _ if self.wide.is_empty() => None,
            _ => {
                let wanted = &text[..bstr::decode_utf8(text).1];
                self.wide.contains(&packed(wanted)).then_some(wanted.len())
            }
        }
    }

    /// The offset and length of the first separator in `text`.
    #[inline]
    fn find(&self, text: &[u8]) -> Option<(usize, usize)> {
        if self.wide.is_empty() {
            return text.iter().position(|&byte| byte < 128 && self.ascii >> byte & 1 == 1).map(|at| (at, 1));
        }
        text.char_indices().find_map(|(at, ..)| Some((at, self.separator(&text[at..])?)))
    }
}

/// What the result of an expansion is used as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Arguments, which are split on IFS and then matched against file names.
    Split,
    /// One string.
    Join,
    /// One string, with a record of which bytes were quoted.
    Pattern,
}

/// The fields that expansion has produced, and the one that it is adding to.
pub struct Fields {
    pub mode: Mode,
    /// The separators, which are looked up when a word first needs them.
    pub ifs: Option<Ifs>,
    /// The field that is being built. In the modes that do not split, it is the whole result.
    pub text: Vec<u8>,
    /// The ranges of `text` that were quoted. One without punctuation needs no escaping, and is left out.
    quoted: Vec<Range<usize>>,
    /// Whether the current field exists even if it is empty, as after `""`.
    pub started: bool,
    /// Whether white space ended the last field. A separator that follows then makes no empty field, so with
    /// `IFS=' :'` the text `a :b` is two fields.
    after_space: bool,
    /// Whether the current field has an unquoted character that could make it a glob.
    maybe_pattern: bool,
    /// Whether the double quotes being expanded held a `$@` with no elements. They then make no empty field.
    pub saw_empty_list: bool,
    /// The finished fields.
    pub done: Vec<Vec<u8>>,
    /// The fields that may be globs: each one's index in `done`, and its text with the quoted characters
    /// escaped.
    pub patterns: Vec<(usize, Vec<u8>)>,
    bytes: usize,
    pub charge: Option<Charge>,
}

impl Fields {
    #[inline]
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            ifs: None,
            text: Vec::new(),
            quoted: Vec::new(),
            started: false,
            after_space: false,
            maybe_pattern: false,
            saw_empty_list: false,
            done: Vec::new(),
            patterns: Vec::new(),
            bytes: 0,
            charge: None,
        }
    }

    /// Charges for `bytes` more. Call it before adding them.
    #[inline]
    pub fn reserve(&mut self, bytes: usize, meter: &Meter) -> Result<(), Stop> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > UNCHARGED {
            meter.spend(1 + bytes / 64)?;
            self.charge.get_or_insert_with(|| meter.charge()).set(self.bytes)?;
        }
        Ok(())
    }

    /// Adds quoted text, which is neither split nor a pattern. Empty text does not start a field.
    #[inline]
    pub fn push_quoted(&mut self, text: &[u8], meter: &Meter) -> Result<(), Stop> {
        if !text.is_empty() {
            self.reserve(text.len(), meter)?;
            if self.mode != Mode::Join && text.iter().any(u8::is_ascii_punctuation) {
                self.quoted.push(self.text.len()..self.text.len() + text.len());
            }
            self.text.extend_from_slice(text);
            self.start();
        }
        Ok(())
    }

    /// Makes the current field exist, even if it stays empty.
    #[inline]
    pub fn start(&mut self) {
        (self.started, self.after_space) = (true, false);
    }

    /// Adds unquoted text, which is not split and may be a pattern.
    #[inline]
    pub fn push_literal(&mut self, text: &[u8], meter: &Meter) -> Result<(), Stop> {
        if !text.is_empty() {
            self.reserve(text.len(), meter)?;
            if self.mode == Mode::Split {
                self.maybe_pattern |= text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b'('));
            }
            self.text.extend_from_slice(text);
            self.start();
        }
        Ok(())
    }

    /// Adds the result of an unquoted expansion, and ends a field at each separator. In [`Mode::Split`],
    /// `ifs` must have been set.
    pub fn push_split(&mut self, mut text: &[u8], meter: &Meter) -> Result<(), Stop> {
        while let Some((at, len)) =
            self.ifs.as_ref().filter(|_| self.mode == Mode::Split).and_then(|ifs| ifs.find(text))
        {
            self.push_literal(&text[..at], meter)?;
            if self.ifs.as_ref().is_some_and(|ifs| ifs.is_space(text[at])) {
                if self.started {
                    self.end_field(meter)?;
                    self.after_space = true;
                }
            } else if !std::mem::take(&mut self.after_space) {
                self.end_field(meter)?;
            }
            text = &text[at + len..];
        }
        self.push_literal(text, meter)
    }

    /// Ends the current field, and keeps it even if it is empty.
    pub fn end_field(&mut self, meter: &Meter) -> Result<(), Stop> {
        self.reserve(FIELD, meter)?;
        if std::mem::take(&mut self.maybe_pattern) {
            self.reserve(FIELD + self.text.len(), meter)?;
            self.patterns.push((self.done.len(), self.escaped(glob::escape)));
        }
        self.done.push(std::mem::take(&mut self.text));
        self.quoted.clear();
        (self.started, self.after_space) = (false, false);
        Ok(())
    }

    /// Ends the current field, if one has been started.
    #[inline]
    pub fn end_word(&mut self, meter: &Meter) -> Result<(), Stop> {
        self.after_space = false;
        if self.started { self.end_field(meter) } else { Ok(()) }
    }

    /// Adds a finished field, which is neither split nor matched against file names.
    #[inline]
    pub fn push_field(&mut self, field: Vec<u8>, meter: &Meter) -> Result<(), Stop> {
        self.reserve(FIELD + field.len(), meter)?;
        self.done.push(field);
        Ok(())
    }

    /// The current field's text, with its quoted ranges passed through `escape`.
    pub fn escaped(&self, escape: impl Fn(&[u8], &mut Vec<u8>)) -> Vec<u8> {
        let (mut out, mut at) = (Vec::with_capacity(self.text.len()), 0);
        for range in &self.quoted {
            out.extend_from_slice(&self.text[at..range.start]);
            escape(&self.text[range.clone()], &mut out);
            at = range.end;
        }
        out.extend_from_slice(&self.text[at..]);
        out
    }

    /// The current field's text in pieces, each with whether it was quoted.
    pub fn pieces(&self) -> Vec<(&[u8], bool)> {
        let (mut pieces, mut at) = (Vec::new(), 0);
        for range in &self.quoted {
            pieces.extend([(&self.text[at..range.start], false), (&self.text[range.clone()], true)]);
            at = range.end;
        }
        pieces.push((&self.text[at..], false));
        pieces
    }
}
