//! Whole zlib streams in memory, under the meter.

use std::io::{self, Read};

use hermitsh_kernel::zlib::{Deflater, Framing, Inflater};
use hermitsh_kernel::{Meter, Metering};

use super::STRIDE;
use crate::fail::Result;
use crate::repo::Data;

/// Reads what a zlib stream in memory inflates to.
pub struct Inflated<'a> {
    stream: &'a [u8],
    inflater: Inflater,
    has_ended: bool,
}

impl<'a> Inflated<'a> {
    pub fn new(stream: &'a [u8]) -> Self {
        Self { stream, inflater: Inflater::new(Framing::Zlib), has_ended: false }
    }

    /// The rest, if that is `size` bytes.
    pub fn exactly(mut self, size: usize, meter: &Meter) -> Result<Option<Vec<u8>>> {
        meter.admit(size)?;
        let mut out = vec![0; size];
        for chunk in out.chunks_mut(STRIDE) {
            meter.spend(chunk.len() / 32)?;
            if self.read_exact(chunk).is_err() {
                return Ok(None);
            }
        }
        Ok(matches!(self.read(&mut [0]), Ok(0)).then_some(out))
    }
}

impl Read for Inflated<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let written = self.inflater.totals().1;
        while !self.has_ended && !out.is_empty() && self.inflater.totals().1 == written {
            let before = self.inflater.totals();
            self.has_ended =
                self.inflater.step(&self.stream[before.0 as usize..], out).map_err(io::Error::other)?;
            if !self.has_ended && self.inflater.totals() == before {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok((self.inflater.totals().1 - written) as usize)
    }
}

/// One zlib stream of all these parts.
pub fn deflate(parts: &[&[u8]], meter: &Meter) -> Result<Data> {
    meter.admit(parts.iter().map(|part| part.len()).sum::<usize>().saturating_mul(2))?;
    let failed = |_| fatal!("unable to deflate");
    let (mut zlib, mut out) = (Deflater::new(Framing::Zlib, 2), Vec::new());
    for chunk in parts.iter().flat_map(|part| part.chunks(STRIDE)) {
        meter.spend(64 + chunk.len() / 4)?;
        zlib.push(chunk, &mut out).map_err(failed)?;
    }
    zlib.finish(&mut out).map_err(failed)?;
    Data::new(out, meter)
}
