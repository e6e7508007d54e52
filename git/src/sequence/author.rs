//! The file `author-script`, in which a rebase and `am` keep the author of the commit that has stopped.

use bstr::ByteSlice;

use crate::programs::single_quoted;
use crate::start::split_words;

const FIELDS: [&str; 3] = ["GIT_AUTHOR_NAME=", "GIT_AUTHOR_EMAIL=", "GIT_AUTHOR_DATE="];

/// The file for a name, an email and a date.
pub fn script(values: [&[u8]; 3]) -> Vec<u8> {
    FIELDS.iter().zip(values).flat_map(|(field, value)| cat!(field, single_quoted(value), "\n")).collect()
}

/// The name, the email and the date, as far as the file has them.
pub fn fields(script: &[u8]) -> [Option<Vec<u8>>; 3] {
    FIELDS.map(|field| {
        let value = script.lines().find_map(|line| line.strip_prefix(field.as_bytes()))?;
        Some(split_words(value).ok()?.concat())
    })
}
