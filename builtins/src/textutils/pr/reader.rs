//! Reads a file as lines and page breaks.

use hermitsh_kernel::{Charge, Input, Process, Result};

use crate::textutils::inputs::failure;

const FORM_FEED: u8 = 0x0c;

pub struct Reader<'a> {
    name: &'a [u8],
    input: Input,
}

/// One file's share of a page.
pub struct Sheet {
    pub lines: Vec<Vec<u8>>,
    /// A form feed ended it before it was full.
    pub was_fed: bool,
    _charge: Charge,
}

impl Sheet {
    /// Whether the file had ended before it.
    pub fn is_past_end(&self) -> bool {
        self.lines.is_empty() && !self.was_fed
    }
}

impl<'a> Reader<'a> {
    pub fn new(name: &'a [u8], input: Input) -> Self {
        Self { name, input }
    }

    /// Reads up to `capacity` lines. A form feed directly after a full page starts no empty one.
    pub async fn sheet(&mut self, p: &mut Process, capacity: usize) -> Result<Sheet> {
        let (mut lines, mut charge) = (Vec::new(), p.meter().charge());
        let mut was_fed = self.skip(p, FORM_FEED).await?;
        while !was_fed
            && lines.len() < capacity
            && let Some(length) = self.line_length(p).await?
        {
            charge.grow(length + 64)?;
            lines.push(self.input.consume(length).to_vec());
            self.skip(p, b'\n').await?;
            was_fed = self.skip(p, FORM_FEED).await?;
            p.tick().await;
        }
        if was_fed {
            self.skip(p, b'\n').await?;
        }
        Ok(Sheet { was_fed, lines, _charge: charge })
    }

    /// Buffers the next line, if there is one, and gives its length without the byte that ends it.
    async fn line_length(&mut self, p: &mut Process) -> Result<Option<usize>> {
        let mut searched = 0;
        loop {
            let text = self.input.buffered();
            if let Some(offset) = memchr::memchr2(b'\n', FORM_FEED, &text[searched..]) {
                return Ok(Some(searched + offset));
            }
            searched = text.len();
            if !self.input.fill(p).await.map_err(failure(self.name))? {
                return Ok((searched > 0).then_some(searched));
            }
        }
    }

    /// Consumes `byte` if it comes next.
    async fn skip(&mut self, p: &mut Process, byte: u8) -> Result<bool> {
        let is_next =
            !self.input.at_end(p).await.map_err(failure(self.name))? && self.input.buffered()[0] == byte;
        self.input.consume(is_next.into());
        Ok(is_next)
    }
}
