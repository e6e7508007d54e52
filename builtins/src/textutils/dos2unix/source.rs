//! A file that is read as UTF-8, or as plain bytes, whatever its byte order mark says.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use hermitsh_kernel::{Errno, Input, Process};

pub struct Source {
    input: Input,
    /// The encoding that its byte order mark names.
    pub mark: Option<&'static Encoding>,
    /// Present for UTF-16, until the end has been decoded.
    decoder: Option<Decoder>,
    pub utf16: Option<&'static Encoding>,
    decoded: Vec<u8>,
}

impl Source {
    /// `assumed` is the encoding of a file without a mark.
    pub async fn new(
        p: &mut Process,
        mut input: Input,
        assumed: Option<&'static Encoding>,
    ) -> Result<Self, Errno> {
        while input.buffered().len() < 3 && input.fill(p).await? {}
        let (mark, length) = Encoding::for_bom(input.buffered()).unzip();
        input.consume(length.unwrap_or(0));
        let utf16 = mark.or(assumed).filter(|encoding| *encoding != UTF_8);
        let decoder = utf16.map(Encoding::new_decoder_without_bom_handling);
        Ok(Self { input, mark, decoder, utf16, decoded: Vec::new() })
    }

    /// The next piece of text. Malformed UTF-16 is `EINVAL`.
    pub async fn next(&mut self, p: &mut Process) -> Result<Option<&[u8]>, Errno> {
        let chunk = self.input.next_chunk(p).await?;
        let Some(decoder) = &mut self.decoder else { return Ok(chunk) };
        let (bytes, is_last) = (chunk.unwrap_or_default(), chunk.is_none());
        self.decoded.resize(2 * bytes.len() + 16, 0);
        let (outcome, _, length) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut self.decoded, is_last);
        if is_last {
            self.decoder = None;
        }
        if outcome == DecoderResult::InputEmpty {
            Ok(Some(&self.decoded[..length]))
        } else {
            Err(Errno::EINVAL)
        }
    }
}

/// The words for an error of [`Source::next`].
pub fn describe(errno: Errno) -> &'static str {
    if errno == Errno::EINVAL { "invalid UTF-16" } else { errno.message() }
}
