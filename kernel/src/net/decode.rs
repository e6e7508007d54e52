//! Decodes `Content-Encoding` in bounded steps, however much a chunk expands.

use bstr::ByteSlice;

use super::{FetchError, Header, values};
use crate::zlib::{Framing, Inflater};

/// The encodings that [`Decoder`] supports, as a value for `Accept-Encoding`.
pub const ACCEPTED: &str = "deflate, gzip";

/// The most bytes that one step produces.
const OUTPUT: usize = 32 * 1024;

pub struct Decoder {
    framing: Framing,
    /// `None` before a compressed stream starts and after it ends.
    inflater: Option<Inflater>,
    has_ended: bool,
}

impl Decoder {
    /// The decoder for a response, unless it needs none.
    pub fn new(headers: &[Header]) -> Result<Option<Self>, FetchError> {
        let listed = values(headers, "Content-Encoding").chain(values(headers, "Transfer-Encoding"));
        let names =
            listed.flat_map(|list| list.split_str(",")).map(|name| name.trim_ascii().to_ascii_lowercase());
        let names: Vec<_> =
            names.filter(|name| !matches!(&name[..], b"" | b"identity" | b"none" | b"chunked")).collect();
        let start = |framing| Self { framing, inflater: None, has_ended: false };
        match &names.join(&b',')[..] {
            b"" => Ok(None),
            b"gzip" | b"x-gzip" => Ok(Some(start(Framing::Gzip))),
            b"deflate" => Ok(Some(start(Framing::Zlib))),
            _ => Err(FetchError::Encoding(format!(
                "Unrecognized content encoding type. libcurl understands {ACCEPTED} content encodings."
            ))),
        }
    }

    /// Decodes the start of `input`, or finishes if it is `None`. Returns the count of bytes consumed, and the output.
    pub fn step(&mut self, input: Option<&[u8]>) -> Result<(usize, Vec<u8>), FetchError> {
        let failed = |error: &dyn std::fmt::Display| {
            FetchError::Encoding(format!("Error while processing content unencoding: {error}"))
        };
        // What follows the end of a zlib stream is dropped. After a gzip member comes another.
        if self.has_ended && self.framing != Framing::Gzip || self.inflater.is_none() && input.is_none() {
            return Ok((input.map_or(0, <[u8]>::len), Vec::new()));
        }
        // Some servers call bare deflate `deflate`. A zlib header names method 8, which starts no bare stream.
        let is_bare = input.and_then(<[u8]>::first).is_some_and(|first| first & 0x0f != 8);
        if self.inflater.is_none() && self.framing == Framing::Zlib && is_bare {
            self.framing = Framing::Bare;
        }
        let inflater = self.inflater.get_or_insert_with(|| Inflater::new(self.framing));
        let (before, mut output) = (inflater.totals(), vec![0; OUTPUT]);
        self.has_ended =
            inflater.step(input.unwrap_or_default(), &mut output).map_err(|fault| failed(&fault))?;
        let after = inflater.totals();
        output.truncate((after.1 - before.1) as usize);
        if self.has_ended {
            self.inflater = None;
        } else if input.is_none() && self.framing == Framing::Gzip {
            return Err(failed(&"unexpected end of stream"));
        }
        Ok(((after.0 - before.0) as usize, output))
    }
}
