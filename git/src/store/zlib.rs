//! Compression, with zlib's states used again and again.
//!
//! A state is a large, aligned allocation, and glibc cannot reuse the gap that one leaves once small allocations
//! have split it. With a new state for each object, `git add` of 5,000 tiny files kept 1.4 GiB resident. So each
//! thread keeps a spare of each kind, which also serves a script that runs git thousands of times.

use std::cell::Cell;
use std::io::{self, Read};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use hermitsh_kernel::{Fuel, Meter};

use super::STRIDE;
use crate::fail::Result;
use crate::repo::Data;

thread_local! {
    static SPARE_DEFLATER: Cell<Option<Compress>> = const { Cell::new(None) };
    static SPARE_INFLATER: Cell<Option<Decompress>> = const { Cell::new(None) };
}

/// The state of one stream's decompression. It becomes the thread's spare when it is dropped.
#[derive(Default)]
pub struct Inflater(Option<Decompress>);

impl Inflater {
    pub fn state(&mut self) -> &mut Decompress {
        self.0.get_or_insert_with(|| {
            let mut zlib = SPARE_INFLATER.take().unwrap_or_else(|| Decompress::new(true));
            zlib.reset(true);
            zlib
        })
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        if let Some(zlib) = self.0.take() {
            // A thread that is ending needs no spare.
            let _ = SPARE_INFLATER.try_with(|spare| spare.set(Some(zlib)));
        }
    }
}

/// Reads what a zlib stream in memory inflates to.
pub struct Inflated<'a> {
    stream: &'a [u8],
    inflater: Inflater,
    has_ended: bool,
}

impl<'a> Inflated<'a> {
    pub fn new(stream: &'a [u8]) -> Self {
        Self { stream, inflater: Inflater::default(), has_ended: false }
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
        let zlib = self.inflater.state();
        let written = zlib.total_out();
        while !self.has_ended && !out.is_empty() && zlib.total_out() == written {
            let read = zlib.total_in();
            let status = zlib.decompress(&self.stream[read as usize..], out, FlushDecompress::None)?;
            self.has_ended = status == Status::StreamEnd;
            if !self.has_ended && (zlib.total_in(), zlib.total_out()) == (read, written) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok((zlib.total_out() - written) as usize)
    }
}

/// One zlib stream of all these parts.
pub fn deflate(parts: &[&[u8]], meter: &Meter) -> Result<Data> {
    meter.admit(parts.iter().map(|part| part.len()).sum::<usize>().saturating_mul(2))?;
    let mut zlib = SPARE_DEFLATER.take().unwrap_or_else(|| Compress::new(Compression::new(2), true));
    zlib.reset();
    let mut out = Vec::new();
    let chunks = parts.iter().flat_map(|part| part.chunks(STRIDE)).map(|chunk| (chunk, FlushCompress::None));
    for (mut chunk, flush) in chunks.chain([(&[][..], FlushCompress::Finish)]) {
        meter.spend(64 + chunk.len() / 4)?;
        loop {
            out.reserve(64);
            let read = zlib.total_in();
            let status =
                zlib.compress_vec(chunk, &mut out, flush).map_err(|_| fatal!("unable to deflate"))?;
            chunk = &chunk[(zlib.total_in() - read) as usize..];
            if status == Status::StreamEnd || chunk.is_empty() && flush == FlushCompress::None {
                break;
            }
        }
    }
    SPARE_DEFLATER.set(Some(zlib));
    Data::new(out, meter)
}
