//! The conversions of `dd` that change the bytes. Pairs and records may span input blocks.

use hermitsh_kernel::{Charge, Stop};

use super::config::Config;

pub struct Converter<'a> {
    config: &'a Config<'a>,
    /// The first byte of a pair that `swab` has seen half of.
    unpaired: Option<u8>,
    /// How many bytes of the current record have been read.
    column: usize,
    /// The blanks that `unblock` drops if the record ends with them.
    blanks: usize,
    /// How many lines were too long for `block`.
    pub truncated: u64,
}

impl<'a> Converter<'a> {
    pub fn new(config: &'a Config<'a>) -> Self {
        Self { config, unpaired: None, column: 0, blanks: 0, truncated: 0 }
    }

    /// Converts the block that `out` holds from `start` on. `charge` covers the memory of `out`.
    pub fn convert(&mut self, out: &mut Vec<u8>, start: usize, charge: &mut Charge) -> Result<(), Stop> {
        if self.config.converts("ucase") {
            out[start..].make_ascii_uppercase();
        } else if self.config.converts("lcase") {
            out[start..].make_ascii_lowercase();
        }
        if self.config.converts("swab") {
            out.splice(start..start, self.unpaired.take());
            self.unpaired = if (out.len() - start) % 2 == 1 { out.pop() } else { None };
            out[start..].chunks_exact_mut(2).for_each(<[u8]>::reverse);
        }
        self.reshape(out, start, charge)
    }

    /// Adds what is left over at the end of the input.
    pub fn finish(&mut self, out: &mut Vec<u8>, charge: &mut Charge) -> Result<(), Stop> {
        let start = out.len();
        out.extend(self.unpaired.take());
        self.reshape(out, start, charge)?;
        match self.config.record {
            Some(_) if self.column > 0 && self.config.converts("unblock") => out.push(b'\n'),
            Some(record) if self.column > 0 => pad(out, record.saturating_sub(self.column), charge)?,
            _ => {}
        }
        Ok(())
    }

    /// Turns lines into records of one length, or such records into lines.
    fn reshape(&mut self, out: &mut Vec<u8>, start: usize, charge: &mut Charge) -> Result<(), Stop> {
        let Some(record) = self.config.record else { return Ok(()) };
        let unblocks = self.config.converts("unblock");
        // The block is copied, and its conversion can have a newline for each byte.
        charge.set(start + (out.len() - start).saturating_mul(3))?;
        for byte in out.split_off(start) {
            if unblocks {
                if self.column == record {
                    out.push(b'\n');
                    (self.column, self.blanks) = (0, 0);
                }
                if byte == b' ' {
                    self.blanks += 1;
                } else {
                    pad(out, std::mem::take(&mut self.blanks), charge)?;
                    out.push(byte);
                }
            } else if byte == b'\n' {
                pad(out, record.saturating_sub(std::mem::take(&mut self.column)), charge)?;
                continue;
            } else if self.column < record {
                out.push(byte);
            } else if self.column == record {
                self.truncated += 1;
            }
            self.column = self.column.saturating_add(1);
        }
        Ok(())
    }
}

fn pad(out: &mut Vec<u8>, count: usize, charge: &mut Charge) -> Result<(), Stop> {
    if count > 0 {
        charge.grow(count)?;
        out.resize(out.len() + count, b' ');
    }
    Ok(())
}
