//! Undoes `Content-Encoding` a little at a time, however far a chunk expands.

use std::io::{self, Write};

use bstr::ByteSlice;
use flate2::write::{MultiGzDecoder, ZlibDecoder};

use super::{FetchError, Header, values};

/// What [`Decoder`] knows, as `Accept-Encoding` says it.
pub const ACCEPTED: &str = "deflate, gzip";

pub enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Deflate(ZlibDecoder<Vec<u8>>),
}

impl Decoder {
    /// The decoder for a response, unless it needs none.
    pub fn new(headers: &[Header]) -> Result<Option<Self>, FetchError> {
        let listed = values(headers, "Content-Encoding").chain(values(headers, "Transfer-Encoding"));
        let names =
            listed.flat_map(|list| list.split_str(",")).map(|name| name.trim_ascii().to_ascii_lowercase());
        let names: Vec<_> =
            names.filter(|name| !matches!(&name[..], b"" | b"identity" | b"none" | b"chunked")).collect();
        match &names.join(&b',')[..] {
            b"" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(Self::Gzip(MultiGzDecoder::new(Vec::new())))),
            b"deflate" => Ok(Some(Self::Deflate(ZlibDecoder::new(Vec::new())))),
            _ => Err(FetchError::Encoding(format!(
                "Unrecognized content encoding type. libcurl understands {ACCEPTED} content encodings."
            ))),
        }
    }

    /// Decodes the start of `input`, or with `None` finishes. Gives how much it used, and what that made.
    pub fn step(&mut self, input: Option<&[u8]>) -> Result<(usize, Vec<u8>), FetchError> {
        let (used, output) = match self {
            Self::Gzip(gzip) => (feed(gzip, input, MultiGzDecoder::try_finish), gzip.get_mut()),
            Self::Deflate(zlib) => (feed(zlib, input, ZlibDecoder::try_finish), zlib.get_mut()),
        };
        let failed =
            |error| FetchError::Encoding(format!("Error while processing content unencoding: {error}"));
        Ok((used.map_err(failed)?, std::mem::take(output)))
    }
}

/// One `write` makes at most one of flate2's buffers of output.
fn feed<W: Write>(
    decoder: &mut W,
    input: Option<&[u8]>,
    finish: fn(&mut W) -> io::Result<()>,
) -> io::Result<usize> {
    let Some(input) = input else { return finish(decoder).map(|()| 0) };
    let used = decoder.write(input)?;
    decoder.flush()?;
    // What follows the end of the stream is dropped.
    Ok(if used == 0 { input.len() } else { used })
}
