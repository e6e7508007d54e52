//! Writing values as JSON text.

use std::fmt::{self, Write};

use bstr::ByteSlice;
use hermitsh_engines::Stop;

use super::scan::plain_len;
use crate::budget;
use crate::value::{Entry, List, MAX_DEPTH, Number, Text, Value};

#[derive(Clone, Default)]
pub struct Style {
    /// What each level of nesting puts before a line. Without it, everything is on one line.
    pub indent: Option<Vec<u8>>,
    pub sort_keys: bool,
    pub ascii: bool,
    pub palette: Option<Palette>,
}

/// The colours of null, false, true, numbers, strings, arrays, objects and keys.
#[derive(Clone)]
pub struct Palette([Vec<u8>; 8]);

const STRING: usize = 4;
const ARRAY: usize = 5;
const OBJECT: usize = 6;
const KEY: usize = 7;

impl Default for Palette {
    fn default() -> Self {
        Self(["0;90", "0;39", "0;39", "0;39", "0;32", "1;39", "1;39", "1;34"].map(Vec::from))
    }
}

impl Palette {
    /// Reads the value of `JQ_COLORS`.
    pub fn parse(setting: &[u8]) -> Option<Self> {
        let mut palette = Self::default();
        let setting = setting.strip_suffix(b":").unwrap_or(setting);
        for (slot, code) in palette.0.iter_mut().zip(setting.split_str(":")).filter(|_| !setting.is_empty()) {
            *slot = code.iter().all(|byte| byte.is_ascii_digit() || *byte == b';').then(|| code.to_vec())?;
        }
        Some(palette)
    }
}

/// Appends the JSON text of a value.
pub fn write(out: &mut List<u8>, value: &Value, style: &Style) -> Result<(), Stop> {
    Writer { out, style, limit: usize::MAX }.value(value)
}

/// The compact JSON text of a value.
pub fn to_text(value: &Value) -> Result<Text, Stop> {
    let mut out = List::with_capacity(32)?;
    write(&mut out, value, &Style::default())?;
    Ok(Text::take(out))
}

/// The text of a value cut to the length that jq shows in error messages.
pub fn abbreviate(value: &Value) -> String {
    const LIMIT: usize = 29;
    let mut out = List::new();
    // If the budget has stopped, nobody will see the message.
    let _ = Writer { out: &mut out, style: &Style::default(), limit: LIMIT }.value(value);
    let text = out.to_str_lossy();
    if text.len() <= LIMIT {
        return text.into_owned();
    }
    let ending = match value {
        Value::String(_) => "...\"",
        Value::Array(_) => "...]",
        Value::Object(_) => "...}",
        _ => "...",
    };
    [&text[..text.floor_char_boundary(LIMIT - ending.len())], ending].concat()
}

/// A container that is being written.
struct Open<'v> {
    container: &'v Value,
    sorted: Option<List<&'v Entry>>,
    written: usize,
}

impl<'v> Open<'v> {
    fn next_child(&self) -> Option<(Option<&'v Text>, &'v Value)> {
        let entry = match (&self.sorted, self.container) {
            (Some(sorted), _) => *sorted.get(self.written)?,
            (None, Value::Object(object)) => object[..].get(self.written)?,
            (None, array) => return Some((None, array.child(self.written)?)),
        };
        Some((Some(&entry.0), &entry.1))
    }
}

struct Writer<'w> {
    out: &'w mut List<u8>,
    style: &'w Style,
    /// Writing may stop once the output is longer than this.
    limit: usize,
}

impl Writer<'_> {
    fn value(&mut self, mut value: &Value) -> Result<(), Stop> {
        let mut open = Vec::new();
        while self.out.len() <= self.limit {
            budget::spend(1)?;
            if open.len() > MAX_DEPTH {
                self.out.extend(b"<skipped: too deep>")?;
            } else if value.child(0).is_none() {
                self.leaf(value)?;
            } else {
                let object = value.as_object();
                if object.is_some() {
                    self.token(OBJECT, b"{")?
                } else {
                    self.token(ARRAY, b"[")?
                };
                let sorted =
                    object.filter(|_| self.style.sort_keys).map(|object| object.sorted()).transpose()?;
                open.push(Open { container: value, sorted, written: 0 });
            }
            match self.advance(&mut open)? {
                Some(next) => value = next,
                None => break,
            }
        }
        Ok(())
    }

    /// Writes everything up to the next child: closing brackets, a comma and a key.
    fn advance<'v>(&mut self, open: &mut Vec<Open<'v>>) -> Result<Option<&'v Value>, Stop> {
        loop {
            let depth = open.len();
            let Some(top) = open.last_mut() else { return Ok(None) };
            let (color, bracket) =
                if top.container.as_object().is_some() { (OBJECT, b"}") } else { (ARRAY, b"]") };
            let Some((key, child)) = top.next_child() else {
                open.pop();
                self.new_line(depth - 1)?;
                self.token(color, bracket)?;
                continue;
            };
            if top.written > 0 {
                self.token(color, b",")?;
            }
            top.written += 1;
            self.new_line(depth)?;
            if let Some(key) = key {
                self.painted(KEY, |writer| writer.string(key))?;
                self.token(OBJECT, b":")?;
                if self.style.indent.is_some() {
                    self.out.push(b' ')?;
                }
            }
            return Ok(Some(child));
        }
    }

    fn leaf(&mut self, value: &Value) -> Result<(), Stop> {
        match value {
            Value::Null => self.token(0, b"null"),
            Value::Bool(false) => self.token(1, b"false"),
            Value::Bool(true) => self.token(2, b"true"),
            Value::Number(number) if number.float().is_nan() => self.token(0, b"null"),
            Value::Number(number) => self.painted(3, |writer| writer.number(number)),
            Value::String(text) => self.painted(STRING, |writer| writer.string(text)),
            Value::Array(_) => self.token(ARRAY, b"[]"),
            Value::Object(_) => self.token(OBJECT, b"{}"),
        }
    }

    fn number(&mut self, number: &Number) -> Result<(), Stop> {
        match *number {
            Number::Float(float) if (1.0..1e15).contains(&float) && (float as u64) as f64 == float => {
                self.out.extend(itoa::Buffer::new().format(float as u64).as_bytes())
            }
            _ => write!(self, "{number}").map_err(|_| Stop),
        }
    }

    fn string(&mut self, text: &Text) -> Result<(), Stop> {
        let mut rest = &text[..text.len().min(self.limit.saturating_add(4))];
        self.out.push(b'"')?;
        loop {
            let (plain, special) = rest.split_at(plain_len(rest));
            self.out.extend(plain)?;
            let (Some(character), len) = bstr::decode_utf8(special) else { return self.out.push(b'"') };
            match character {
                '"' => self.out.extend(b"\\\"")?,
                '\\' => self.out.extend(b"\\\\")?,
                '\n' => self.out.extend(b"\\n")?,
                '\t' => self.out.extend(b"\\t")?,
                '\r' => self.out.extend(b"\\r")?,
                '\x0c' => self.out.extend(b"\\f")?,
                '\x08' => self.out.extend(b"\\b")?,
                '\u{80}'.. if !self.style.ascii => self.out.extend(&special[..len])?,
                _ => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        write!(self, "\\u{unit:04x}").map_err(|_| Stop)?;
                    }
                }
            }
            budget::spend(1)?;
            rest = &special[len..];
        }
    }

    #[inline]
    fn new_line(&mut self, depth: usize) -> Result<(), Stop> {
        let Some(indent) = &self.style.indent else { return Ok(()) };
        self.out.push(b'\n')?;
        budget::note_work(depth / 8);
        indent.first().map_or(Ok(()), |blank| self.out.pad(indent.len() * depth, *blank))
    }

    #[inline]
    fn token(&mut self, color: usize, token: &[u8]) -> Result<(), Stop> {
        self.painted(color, |writer| writer.out.extend(token))
    }

    #[inline]
    fn painted(
        &mut self,
        color: usize,
        write: impl FnOnce(&mut Self) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let Some(palette) = &self.style.palette else { return write(self) };
        for part in [b"\x1b[", &palette.0[color][..], b"m"] {
            self.out.extend(part)?;
        }
        write(self)?;
        self.out.extend(b"\x1b[0m")
    }
}

impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        budget::without_pauses(|| self.out.extend(text.as_bytes())).map_err(|_| fmt::Error)
    }
}
