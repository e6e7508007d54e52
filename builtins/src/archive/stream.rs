//! Reading and writing a descriptor through a codec, or through none, a chunk at a time.

use hermitsh_kernel::{Descriptor, Errno, Error, Input, Output, Process, Result};

use super::CHUNK;
use super::codec::{Decoder, Encoder, Fault, Format};

pub struct Reader {
    input: Input,
    /// None once the bytes are passed on as they are.
    format: Option<Format>,
    decoder: Option<Decoder>,
    decoded: Vec<u8>,
    unread: std::ops::Range<usize>,
    /// Whether what is not compressed is copied, as by `zcat -f`.
    copies_plain: bool,
    ended: bool,
    /// Whether something other than zeros followed the last stream.
    pub has_garbage: bool,
    /// How many compressed bytes have been read.
    pub consumed: u64,
}

/// The start of what is left of `input`, at least `count` bytes unless it ends first.
pub async fn peek<'a>(p: &mut Process, input: &'a mut Input, count: usize) -> Result<&'a [u8], Errno> {
    while input.buffered().len() < count && input.fill(p).await? {}
    Ok(input.buffered())
}

impl Reader {
    pub fn new(input: Input, format: Option<Format>, copies_plain: bool) -> Self {
        let decoded = vec![0; if format.is_some() { CHUNK } else { 0 }];
        let (decoder, unread) = (None, 0..0);
        Self {
            input,
            format,
            decoder,
            decoded,
            unread,
            copies_plain,
            ended: false,
            has_garbage: false,
            consumed: 0,
        }
    }

    /// The next bytes, no more than `most`. None at all means the end.
    pub async fn next(&mut self, p: &mut Process, most: usize) -> Result<&[u8], Fault> {
        p.tick().await;
        while self.unread.is_empty() && !self.ended {
            let Some(format) = self.format else {
                self.input.at_end(p).await?;
                return Ok(self.input.consume(most));
            };
            self.decode(p, format).await?;
        }
        let start = self.unread.start;
        self.unread.start += most.min(self.unread.len());
        Ok(&self.decoded[start..self.unread.start])
    }

    async fn decode(&mut self, p: &mut Process, format: Format) -> Result<(), Fault> {
        let Some(decoder) = &mut self.decoder else { return self.start_stream(p, format).await };
        self.input.at_end(p).await?;
        let progress = decoder.step(self.input.buffered(), &mut self.decoded)?;
        self.input.consume(progress.consumed);
        self.consumed += progress.consumed as u64;
        self.unread = 0..progress.produced;
        if progress.ended {
            self.decoder = None;
        }
        p.work(64 + (progress.consumed + progress.produced) / 16).await;
        Ok(())
    }

    async fn start_stream(&mut self, p: &mut Process, format: Format) -> Result<(), Fault> {
        let start = peek(p, &mut self.input, Format::MAGIC_LEN).await?;
        if Format::detect(start) == Some(format) {
            self.decoder = Some(Decoder::new(format, p.meter())?);
        } else if self.copies_plain {
            self.format = None;
        } else if self.consumed == 0 {
            let is_cut = start.len() < 2 && format != Format::Xz;
            return Err(if is_cut { Fault::Truncated } else { Fault::WrongFormat });
        } else {
            while !self.has_garbage
                && let Some(rest) = self.input.next_chunk(p).await?
            {
                self.has_garbage = rest.iter().any(|&byte| byte != 0);
            }
            self.ended = true;
        }
        Ok(())
    }
}

pub struct Writer {
    output: Output,
    encoder: Option<Encoder>,
    /// Names the file in errors.
    name: Vec<u8>,
    written: u64,
}

impl Writer {
    pub fn new(p: &Process, descriptor: Descriptor, name: &[u8], encoder: Option<Encoder>) -> Self {
        Self { output: Output::new(p, descriptor), encoder, name: name.to_vec(), written: 0 }
    }

    pub async fn write(&mut self, p: &mut Process, bytes: &[u8]) -> Result<()> {
        /// xz takes some milliseconds over this much.
        const PIECE: usize = 8 * 1024;
        if self.encoder.is_none() {
            return self.put(p, bytes).await;
        }
        for piece in bytes.chunks(PIECE) {
            let ready = self.encoder.as_mut().map_or(Ok(Vec::new()), |encoder| encoder.push(piece))?;
            self.put(p, &ready).await?;
            p.work(piece.len()).await;
        }
        Ok(())
    }

    async fn put(&mut self, p: &Process, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        self.output.write(p, bytes).await.map_err(|errno| Error::about(&self.name, errno))
    }

    /// Ends the stream, and says how many bytes it came to.
    pub async fn finish(mut self, p: &Process) -> Result<u64> {
        if let Some(encoder) = self.encoder.take() {
            self.put(p, &encoder.finish()?).await?;
        }
        self.output.flush(p).await.map_err(|errno| Error::about(&self.name, errno))?;
        Ok(self.written)
    }
}
