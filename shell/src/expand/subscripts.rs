//! Expands text that will be parsed again, as arithmetic or as `name[subscript]`.
//!
//! The second parse expands subscripts, so whatever an expansion puts between brackets is escaped here. That
//! keeps `(( count[$key]++ ))` from running a `$(…)` that the key holds.

use hermitsh_kernel::{BoxFuture, Metering};

use super::{Fields, Mode, Quoting};
use crate::shell::Shell;
use crate::state::{Run, is_identifier};
use crate::syntax::ast::{Part, Word};
use crate::syntax::{self, arith};

/// The bytes that have a meaning when a subscript is parsed again.
const SPECIAL: &[u8] = b"[]$`\\'\"~";

/// Appends a key to `out`, with a backslash before each [`SPECIAL`] byte.
fn escape_into(key: &[u8], out: &mut Vec<u8>) {
    for &byte in key {
        out.extend(SPECIAL.contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    }
}

/// How many brackets are open after `text`, given how many were before it.
fn depth_after(text: &[u8], mut depth: usize) -> usize {
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' => depth += 1,
            b']' => depth = depth.saturating_sub(1),
            b'\\' => _ = bytes.next(),
            b'\'' if depth > 0 && bytes.as_slice().contains(&b'\'') => _ = bytes.find(|&&next| next == b'\''),
            _ => {}
        }
    }
    depth
}

/// The quoting rules under which the parts were parsed, which say how to tell the script's own brackets from
/// data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    /// The rules of double quotes, under which all of the script's own text is [`Part::Quoted`].
    Arithmetic,
    /// The rules of an unquoted word, under which quoted text between brackets is part of a key.
    Word,
}

impl Shell {
    /// Expands an arithmetic expression to the text that is then evaluated.
    pub async fn expand_arithmetic(&mut self, word: &Word) -> Run<Vec<u8>> {
        let mut fields = Fields::new(Mode::Join);
        self.expand_guarded(&word.parts, Rules::Arithmetic, &mut 0, &mut fields).await?;
        Ok(fields.text)
    }

    /// Expands the operand of `-v` or of a numeric comparison in `[[ … ]]`, or an index that was given as text.
    pub async fn expand_operand(&mut self, word: &Word) -> Run<Vec<u8>> {
        if !word.raw.contains(&b'[') {
            return self.expand_string(word).await;
        } else if word.parts.iter().any(|part| matches!(part, Part::Process(..))) {
            // The `<(` of `a[i<(j+1)]` is a comparison.
            let text = syntax::parse_text(&word.raw, self.syntax_options(), self.meter());
            let text = self.parsed(text)?;
            return self.expand_arithmetic(&text).await;
        }
        let mut fields = Fields::new(Mode::Join);
        self.expand_guarded(&word.parts, Rules::Word, &mut 0, &mut fields).await?;
        Ok(fields.text)
    }

    /// Expands parts, and escapes each result that lands between brackets. `depth` counts the brackets that
    /// the script's own text has opened.
    async fn expand_guarded(
        &mut self,
        parts: &[Part],
        rules: Rules,
        depth: &mut usize,
        fields: &mut Fields,
    ) -> Run<()> {
        for part in parts {
            if let (Part::DoubleQuoted(inner), 0) = (part, *depth) {
                self.expand_guarded_quotes(inner, depth, fields).await?;
                continue;
            }
            let start = fields.text.len();
            self.expand_parts(std::slice::from_ref(part), Quoting::Double, fields).await?;
            let added = &fields.text[start..];
            if let (Part::Literal(_), _) | (Part::Quoted(_), Rules::Arithmetic) = (part, rules) {
                *depth = depth_after(added, *depth);
            } else if *depth > 0 && added.iter().any(|byte| SPECIAL.contains(byte)) {
                fields.reserve(added.len(), self.meter())?;
                let key = fields.text.split_off(start);
                escape_into(&key, &mut fields.text);
            }
        }
        Ok(())
    }

    /// Expands the inside of double quotes with [`Self::expand_guarded`], in a boxed future so that it can
    /// recurse.
    fn expand_guarded_quotes<'a>(
        &'a mut self,
        parts: &'a [Part],
        depth: &'a mut usize,
        fields: &'a mut Fields,
    ) -> BoxFuture<'a, Run<()>> {
        Box::pin(async move {
            self.meter().descend()?;
            self.expand_guarded(parts, Rules::Arithmetic, depth, fields).await
        })
    }

    /// Escapes the keys of associative arrays in an argument of `let`, so that with `assoc_expand_once` they
    /// are not expanded again.
    pub fn escape_keys(&self, mut text: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(text.len());
        while let Some(open) = memchr::memchr(b'[', text) {
            let (before, after) = text.split_at(open + 1);
            let name = before[..open].rsplit(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next();
            out.extend_from_slice(before);
            text = after;
            if self.is_assoc(name.unwrap_or_default()) {
                let key;
                (key, text) = after.split_at(memchr::memchr(b']', after).unwrap_or(after.len()));
                escape_into(key, &mut out);
            }
        }
        out.extend_from_slice(text);
        out
    }
}

/// Whether a word is written as `name[subscript]`, alone or as the left side of an assignment.
#[inline]
pub fn is_element(word: &Word) -> bool {
    // Most words that are not plain start with a quote or `$`, and every argument comes through here.
    matches!(word.parts[..], [Part::Literal(_), ..]) && has_subscript(word)
}

fn has_subscript(word: &Word) -> bool {
    let Some(open) = memchr::memchr(b'[', &word.raw) else { return false };
    is_identifier(&word.raw[..open])
        && (word.assignment.is_some() || arith::closing_bracket(&word.raw, open) == Some(word.raw.len() - 1))
}
