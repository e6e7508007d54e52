//! What yq reads although YAML 1.2 forbids it. Our parser keeps to the standard, so where it stops at one of
//! these, the text is spelled the standard way and read again.

use granit_parser::{ErrorKind, ScanError};

/// A change to the text: so many bytes at an offset give way to others.
pub struct Respelling {
    at: usize,
    len: usize,
    with: &'static str,
}

impl Respelling {
    pub fn applied(&self, text: &str) -> String {
        [&text[..self.at], self.with, &text[self.at + self.len..]].concat()
    }

    pub fn for_error(error: &ScanError, text: &str) -> Option<Self> {
        let at = error.marker().byte_offset()?;
        let rest = text.get(at..)?;
        match error.kind() {
            // `"a"# comment`
            ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some(Self { at, len: 0, with: " " }),
            // `[-, +]`
            ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
                Some(Self { at, len: 1, with: "'-'" })
            }
            // `"it\'s"`. The error is at the opening quote.
            ErrorKind::UnknownQuotedScalarEscape => {
                let mut bytes = rest.strip_prefix('"')?.bytes().enumerate();
                loop {
                    match bytes.next()? {
                        (_, b'"') => return None,
                        (index, b'\\') if bytes.next()?.1 == b'\'' => {
                            return Some(Self { at: at + 1 + index, len: 1, with: "" });
                        }
                        _ => {}
                    }
                }
            }
            ErrorKind::SimpleKeyExpected => Self::for_alias(at, text),
            _ => None,
        }
    }

    /// `*name: value`, where the standard makes the colon part of the name.
    pub fn for_alias(at: usize, text: &str) -> Option<Self> {
        let word = text.get(at..)?.split(|c: char| c.is_ascii_whitespace()).next()?;
        let name = word.strip_prefix('*')?.strip_suffix(':').filter(|name| !name.is_empty())?;
        Some(Self { at: at + 1 + name.len(), len: 0, with: " " })
    }
}
