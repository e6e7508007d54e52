//! Normalises the framing lines of a chunked body, so that hyper accepts everything that curl accepts.
//!
//! hyper refuses a line that ends in a bare newline, and a body whose chunk extensions add up to 16 KiB, as those of
//! a signed download soon do. Whether the lines are valid otherwise is still for hyper to say.

/// Where in the body the next byte is.
#[derive(Clone, Copy, Default)]
pub enum Chunks {
    /// At the start of a line, which has a size or, after a chunk's data, is empty.
    #[default]
    Line,
    /// In a size, with its value so far.
    Size(u64),
    /// After the `;` that follows a size.
    Extension(u64),
    /// In a chunk, with this many bytes left.
    Data(u64),
    Trailers,
}

impl Chunks {
    /// The next bytes of the body, without extensions and with CRLF at the end of each line.
    pub fn tidy(&mut self, mut input: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(input.len());
        while let Some(&byte) = input.first() {
            if let Self::Data(left) = *self {
                let count = usize::try_from(left).map_or(input.len(), |left| left.min(input.len()));
                out.extend_from_slice(input.split_off(..count).unwrap_or_default());
                *self = if left == count as u64 { Self::Line } else { Self::Data(left - count as u64) };
                continue;
            }
            input = &input[1..];
            *self = match (*self, byte, char::from(byte).to_digit(16).map(u64::from)) {
                (Self::Size(0) | Self::Extension(0), b'\n', _) => Self::Trailers,
                (Self::Size(size) | Self::Extension(size), b'\n', _) => Self::Data(size),
                (Self::Size(size), b';', _) => Self::Extension(size),
                (Self::Line, _, Some(digit)) => Self::Size(digit),
                (Self::Size(size), _, Some(digit)) => {
                    Self::Size(size.saturating_mul(16).saturating_add(digit))
                }
                (unchanged, ..) => unchanged,
            };
            match (*self, byte) {
                (_, b'\n') => out.extend_from_slice(b"\r\n"),
                (Self::Extension(_), _) | (_, b'\r') => {}
                _ => out.push(byte),
            }
        }
        out
    }
}
