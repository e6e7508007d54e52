//! Commits as mails: writing them for `format-patch`, and reading them for `am`.
//!
//! No MIME library is used. Git finds the message and the patch line by line across all of a mail's parts, keeps
//! line endings and stray bytes as they are, and folds headers in its own way, none of which those libraries do.

pub mod decode;
pub mod read;
pub mod write;

use bstr::ByteSlice;

/// Whether a line is `From `, after any number of `>`. The `mboxrd` format gives each such line one more.
fn is_quoted_from(line: &[u8]) -> bool {
    line[line.find_not_byteset(">").unwrap_or(0)..].starts_with(b"From ")
}
