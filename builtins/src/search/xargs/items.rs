//! Splits the input of `xargs` into items.

use hermitsh_kernel::{Error, Input, Metering, Process, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Separator {
    /// Blanks and newlines, unless quoted.
    Blanks,
    /// Newlines, unless quoted.
    Newline,
    /// This byte, and nothing quotes it.
    Byte(u8),
}

pub struct Item {
    pub text: Vec<u8>,
    /// It ends a line as `-L` counts them: a trailing blank continues one.
    pub ends_line: bool,
}

pub struct Items<'a> {
    input: Option<Input>,
    separator: Separator,
    end: Option<&'a [u8]>,
    max_len: usize,
    warned: bool,
}

/// An item that has been read in part.
#[derive(Default)]
struct Partial {
    text: Vec<u8>,
    started: bool,
    escaped: bool,
    quote: Option<u8>,
}

impl Partial {
    /// Takes in a byte, and says whether it ends the item.
    fn push(&mut self, byte: u8, separator: Separator) -> Result<bool> {
        match byte {
            _ if let Separator::Byte(end) = separator => {
                if byte == end {
                    return Ok(true);
                }
                self.text.push(byte);
            }
            _ if std::mem::take(&mut self.escaped) => self.text.push(byte),
            b'\n' if self.quote.is_some() => return self.check_quotes().map(|()| true),
            _ if self.quote == Some(byte) => self.quote = None,
            _ if self.quote.is_some() => self.text.push(byte),
            b' ' | b'\t'..=b'\r' if !self.started => return Ok(false),
            b'\n' => return Ok(true),
            b' ' | b'\t' if separator == Separator::Blanks => return Ok(true),
            b'\\' => self.escaped = true,
            b'\'' | b'"' => self.quote = Some(byte),
            _ => self.text.push(byte),
        }
        self.started = true;
        Ok(false)
    }

    fn check_quotes(&self) -> Result<()> {
        let Some(quote) = self.quote else { return Ok(()) };
        let kind = if quote == b'"' { "double" } else { "single" };
        Err(Error::new(format!(
            "unmatched {kind} quote; by default quotes are special to xargs unless you use the -0 option"
        )))
    }
}

impl<'a> Items<'a> {
    pub fn new(input: Input, separator: Separator, end: Option<&'a [u8]>, max_len: usize) -> Self {
        let end = end.filter(|_| !matches!(separator, Separator::Byte(_)));
        Self { input: Some(input), separator, end, max_len, warned: false }
    }

    pub async fn next(&mut self, p: &mut Process) -> Result<Option<Item>> {
        let Some(mut item) = self.read(p).await? else { return Ok(None) };
        if let Some(nul) = memchr::memchr(0, &item.text) {
            item.text.truncate(nul);
            if !matches!(self.separator, Separator::Byte(_)) && !std::mem::replace(&mut self.warned, true) {
                let warning = "WARNING: a NUL character occurred in the input.  It cannot be passed through in the \
                               argument list.  Did you mean to use the --null option?";
                p.warn(warning).await;
            }
        }
        if self.end == Some(&item.text) {
            self.input = None;
            return Ok(None);
        }
        Ok(Some(item))
    }

    async fn read(&mut self, p: &mut Process) -> Result<Option<Item>> {
        let Some(input) = &mut self.input else { return Ok(None) };
        let mut partial = Partial::default();
        p.tick().await;
        while !input.at_end(p).await? {
            for (index, &byte) in input.buffered().iter().enumerate() {
                if partial.push(byte, self.separator)? {
                    input.consume(index + 1);
                    let ends_line = byte == b'\n' || self.separator != Separator::Blanks;
                    return Ok(Some(Item { text: partial.text, ends_line }));
                }
            }
            input.consume(usize::MAX);
            p.meter().admit(partial.text.len().saturating_mul(2))?;
            if partial.text.len() > self.max_len {
                return Err(Error::new("argument line too long"));
            }
        }
        partial.check_quotes()?;
        Ok((!partial.text.is_empty()).then_some(Item { text: partial.text, ends_line: true }))
    }
}
