//! Deflate compression, with a pool of reusable zlib states.
//!
//! A state is one large, aligned allocation. Glibc's allocator cannot use a freed one for the next if something small
//! has been put beside it meanwhile, so a new state for each of 20,000 small files took `gzip -r` 6 GiB.

mod gzip;

use std::sync::Mutex;

use flate2::{Compress, Compression, Crc, Decompress, FlushCompress, FlushDecompress, Status};
pub use gzip::{Header, header};

use crate::lock;

/// How many states of each kind the pool keeps between calls, at most. A compressor's state is 400 KiB.
const MOST_SPARE: usize = 64;

static SPARE_DEFLATERS: Mutex<Vec<(Settings, Compress)>> = Mutex::new(Vec::new());
static SPARE_INFLATERS: Mutex<Vec<Decompress>> = Mutex::new(Vec::new());

/// A level, and whether zlib itself writes a header.
type Settings = (u32, bool);

/// Shrinks the pool when a call ends. Until then it has no more states than the call used at once and was charged for.
pub(crate) fn trim() {
    lock(&SPARE_DEFLATERS).truncate(MOST_SPARE);
    lock(&SPARE_INFLATERS).truncate(MOST_SPARE);
}

/// What surrounds a deflate stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Nothing, as in a zip file.
    Bare,
    /// Zlib's header and checksum.
    Zlib,
    /// One member of a gzip file. When compressing, the caller writes the [`header`] first.
    Gzip,
}

/// Why a stream could not be read or written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The decompressed data does not match the stream's checksum.
    Checksum,
    /// The input is not a valid stream.
    Corrupt,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Checksum { "incorrect data check" } else { "corrupt deflate stream" })
    }
}

impl std::error::Error for Fault {}

/// Compresses one stream.
pub struct Deflater {
    settings: Settings,
    /// `None` only while this is being dropped.
    state: Option<Compress>,
    crc: Option<Crc>,
}

impl Deflater {
    /// Starts a stream, at a level from 0 to 9.
    pub fn new(framing: Framing, level: u32) -> Self {
        let settings = (level, framing == Framing::Zlib);
        let spare = {
            let mut spares = lock(&SPARE_DEFLATERS);
            let found = spares.iter().rposition(|spare| spare.0 == settings);
            // If the pool is full, evict a state with other settings, so that it does not grow for each level.
            let taken = found.or((spares.len() >= MOST_SPARE).then_some(0));
            taken.map(|index| spares.swap_remove(index)).filter(|_| found.is_some())
        };
        let state = match spare {
            Some((_, mut state)) => {
                state.reset();
                state
            }
            None => Compress::new(Compression::new(level), settings.1),
        };
        Self { settings, state: Some(state), crc: (framing == Framing::Gzip).then(Crc::new) }
    }

    fn run(&mut self, mut bytes: &[u8], flush: FlushCompress, out: &mut Vec<u8>) -> Result<(), Fault> {
        let state = self.state.as_mut().ok_or(Fault::Corrupt)?;
        while !bytes.is_empty() || flush == FlushCompress::Finish {
            out.reserve(bytes.len() / 2 + 4096);
            let before = state.total_in();
            if state.compress_vec(bytes, out, flush).map_err(|_| Fault::Corrupt)? == Status::StreamEnd {
                break;
            }
            bytes = &bytes[(state.total_in() - before) as usize..];
        }
        Ok(())
    }

    /// Takes in `bytes`, and appends whatever is ready to `out`.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        self.crc.iter_mut().for_each(|crc| crc.update(bytes));
        self.run(bytes, FlushCompress::None, out)
    }

    /// Appends the rest of the stream to `out`.
    pub fn finish(mut self, out: &mut Vec<u8>) -> Result<(), Fault> {
        self.run(b"", FlushCompress::Finish, out)?;
        out.extend(self.crc.iter().flat_map(gzip::trailer));
        Ok(())
    }
}

impl Drop for Deflater {
    fn drop(&mut self) {
        lock(&SPARE_DEFLATERS).extend(self.state.take().map(|state| (self.settings, state)));
    }
}

/// Expands one stream.
pub struct Inflater {
    /// `None` only while this is being dropped.
    state: Option<Decompress>,
    /// For gzip: its header, the checksum so far, and as much of the trailer as has come.
    gzip: Option<(Header, Crc, Vec<u8>)>,
    has_body_ended: bool,
    totals: (u64, u64),
}

impl Inflater {
    /// Starts on a stream.
    pub fn new(framing: Framing) -> Self {
        let spare = lock(&SPARE_INFLATERS).pop();
        let mut state = spare.unwrap_or_else(|| Decompress::new(false));
        state.reset(framing == Framing::Zlib);
        let gzip = (framing == Framing::Gzip).then(Default::default);
        Self { state: Some(state), gzip, has_body_ended: false, totals: (0, 0) }
    }

    /// The total bytes consumed and produced so far. A step that fails may have advanced both.
    pub fn totals(&self) -> (u64, u64) {
        self.totals
    }

    /// Expands as much of `input` as fits in `output`, and says whether the stream has ended.
    pub fn step(&mut self, mut input: &[u8], output: &mut [u8]) -> Result<bool, Fault> {
        let state = self.state.as_mut().ok_or(Fault::Corrupt)?;
        if let Some((header, ..)) = &mut self.gzip {
            let used = header.read(input)?;
            (self.totals.0, input) = (self.totals.0 + used as u64, &input[used..]);
            if !header.is_whole() {
                return Ok(false);
            }
        }
        if !self.has_body_ended {
            let before = (state.total_in(), state.total_out());
            let status = state.decompress(input, output, FlushDecompress::None);
            let (used, made) = (state.total_in() - before.0, state.total_out() - before.1);
            (self.totals, input) = ((self.totals.0 + used, self.totals.1 + made), &input[used as usize..]);
            self.gzip.iter_mut().for_each(|(_, crc, _)| crc.update(&output[..made as usize]));
            self.has_body_ended = status.map_err(|_| Fault::Corrupt)? == Status::StreamEnd;
        }
        let Some((_, crc, trailer)) = self.gzip.as_mut().filter(|_| self.has_body_ended) else {
            return Ok(self.has_body_ended);
        };
        let expected = gzip::trailer(crc);
        let more = &input[..input.len().min(expected.len() - trailer.len())];
        trailer.extend_from_slice(more);
        self.totals.0 += more.len() as u64;
        match trailer.len() == expected.len() {
            true if *trailer != expected => Err(Fault::Checksum),
            is_whole => Ok(is_whole),
        }
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        lock(&SPARE_INFLATERS).extend(self.state.take());
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    fn expand(stream: &[u8], piece: usize) -> Result<(bool, Vec<u8>), Fault> {
        let (mut inflater, mut plain, mut output) = (Inflater::new(Framing::Gzip), Vec::new(), [0; 100]);
        loop {
            let before = inflater.totals();
            let rest = &stream[before.0 as usize..];
            let has_ended = inflater.step(&rest[..rest.len().min(piece)], &mut output)?;
            plain.extend_from_slice(&output[..(inflater.totals().1 - before.1) as usize]);
            if has_ended || inflater.totals() == before {
                return Ok((has_ended, plain));
            }
        }
    }

    #[test]
    fn gzip_agrees_with_flate2_however_it_is_cut() {
        let plain: Vec<u8> = (0..3000_u32).flat_map(|number| (number * number).to_le_bytes()).collect();
        for level in [1, 9, 1, 6] {
            let (mut ours, mut deflater) = (header(level, b"name", 5), Deflater::new(Framing::Gzip, level));
            plain.chunks(999).for_each(|piece| deflater.push(piece, &mut ours).unwrap());
            deflater.finish(&mut ours).unwrap();
            let (mut decoder, mut read) = (flate2::read::GzDecoder::new(&ours[..]), Vec::new());
            decoder.read_to_end(&mut read).unwrap();
            assert_eq!((&read, decoder.header().unwrap().filename()), (&plain, Some(&b"name"[..])));
        }
        let builder = flate2::GzBuilder::new().extra([0, 1, 0]).filename("name").comment("comment");
        let mut encoder = builder.write(Vec::new(), Compression::default());
        encoder.write_all(&plain).unwrap();
        let mut theirs = encoder.finish().unwrap();
        for piece in [1, 7, usize::MAX] {
            assert_eq!(expand(&theirs, piece), Ok((true, plain.clone())));
            assert_eq!(expand(&theirs[..theirs.len() - 1], piece), Ok((false, plain.clone())));
        }
        *theirs.last_mut().unwrap() ^= 1;
        assert_eq!(expand(&theirs, 7), Err(Fault::Checksum));
        assert_eq!(expand(&theirs[1..], 7), Err(Fault::Corrupt));
    }
}
