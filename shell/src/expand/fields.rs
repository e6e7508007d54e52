//! Collects the results of expansion, splitting them into fields as they arrive.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::glob;
use hermitsh_kernel::{Charge, Meter, Metering, Stop};

/// What a field costs beyond its bytes, and how much may be collected before any of it is charged.
const FIELD: usize = 56;
const UNCHARGED: usize = 4096;

/// The characters of IFS.
#[derive(Clone, Default)]
pub struct Ifs {
    ascii: u128,
    /// The other characters, and the bytes that are none.
    wide: BTreeSet<u32>,
    first: ([u8; 4], usize),
}

fn packed(character: &[u8]) -> u32 {
    character.iter().fold(0, |packed, &byte| packed << 8 | u32::from(byte))
}

impl Ifs {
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

    /// What joins the elements of `"$*"`.
    pub fn joiner(&self) -> &[u8] {
        &self.first.0[..self.first.1]
    }

    pub fn is_space(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t'..=b'\r') && self.ascii >> byte & 1 == 1
    }

    /// The length of the separator that `text` starts with, if it does.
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

    /// Where the first separator is, and how long it is.
    #[inline]
    fn find(&self, text: &[u8]) -> Option<(usize, usize)> {
        if self.wide.is_empty() {
            return text.iter().position(|&byte| byte < 128 && self.ascii >> byte & 1 == 1).map(|at| (at, 1));
        }
        text.char_indices().find_map(|(at, ..)| Some((at, self.separator(&text[at..])?)))
    }
}

/// What the text is wanted as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Arguments: split, then matched against file names.
    Split,
    /// One string.
    Join,
    /// One string that remembers what was quoted.
    Pattern,
}

pub struct Fields {
    pub mode: Mode,
    /// Looked up when it is first needed.
    pub ifs: Option<Ifs>,
    pub text: Vec<u8>,
    quoted: Vec<Range<usize>>,
    /// The field exists even if it is empty.
    pub started: bool,
    /// The last field was ended by white space, which a following separator belongs to.
    after_space: bool,
    maybe_pattern: bool,
    /// The double quotes being expanded held a `$@` with no elements, so they do not make a field.
    pub saw_empty_list: bool,
    pub done: Vec<Vec<u8>>,
    /// The fields of `done` that may be patterns, with their quoted characters escaped.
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

    /// Charges for `bytes` more, before they are added.
    #[inline]
    pub fn reserve(&mut self, bytes: usize, meter: &Meter) -> Result<(), Stop> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > UNCHARGED {
            meter.spend(1 + bytes / 64)?;
            self.charge.get_or_insert_with(|| meter.charge()).set(self.bytes)?;
        }
        Ok(())
    }

    /// Adds text that is neither split nor a pattern. Empty text does not start a field.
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

    #[inline]
    pub fn start(&mut self) {
        (self.started, self.after_space) = (true, false);
    }

    /// Adds unquoted text that is not split.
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

    /// Adds the result of an unquoted expansion. `ifs` must be set if the mode splits.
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

    /// Ends the field, even if it is empty.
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

    /// Ends the field, if there is one.
    #[inline]
    pub fn end_word(&mut self, meter: &Meter) -> Result<(), Stop> {
        self.after_space = false;
        if self.started { self.end_field(meter) } else { Ok(()) }
    }

    /// Adds a whole field that needs no more work.
    #[inline]
    pub fn push_field(&mut self, field: Vec<u8>, meter: &Meter) -> Result<(), Stop> {
        self.reserve(FIELD + field.len(), meter)?;
        self.done.push(field);
        Ok(())
    }

    /// The text so far, with what was quoted passed through `escape`.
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

    /// The stretches of the text so far, each with whether it was quoted.
    pub fn stretches(&self) -> Vec<(&[u8], bool)> {
        let (mut stretches, mut at) = (Vec::new(), 0);
        for range in &self.quoted {
            stretches.extend([(&self.text[at..range.start], false), (&self.text[range.clone()], true)]);
            at = range.end;
        }
        stretches.push((&self.text[at..], false));
        stretches
    }
}
