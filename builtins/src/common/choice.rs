//! Option values that are one of a few words, which may be shortened.

use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Result};

/// The meaning of `given` for `--option`. Neighbours with the same meaning are listed together in the error.
pub fn choose<T: Copy + PartialEq>(option: &str, given: &[u8], choices: &[(&str, T)]) -> Result<T> {
    let exact = choices.iter().find(|(word, _)| word.as_bytes() == given);
    let mut candidates = choices.iter().filter(|(word, _)| word.as_bytes().starts_with(given));
    let problem = match (exact, candidates.next()) {
        (Some(&(_, meaning)), _) => return Ok(meaning),
        (None, Some(&(_, meaning))) if candidates.all(|(_, other)| *other == meaning) => return Ok(meaning),
        (None, Some(_)) => "ambiguous",
        (None, None) => "invalid",
    };
    let mut message =
        format!("{problem} argument {} for ‘--{option}’\nValid arguments are:", quote::curly(given));
    for synonyms in choices.chunk_by(|one, other| one.1 == other.1) {
        let words: Vec<String> = synonyms.iter().map(|(word, _)| format!("‘{word}’")).collect();
        message += &format!("\n  - {}", words.join(", "));
    }
    Err(Error::usage(message).with_status(1))
}
