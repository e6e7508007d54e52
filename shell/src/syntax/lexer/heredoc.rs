//! Heredocs: their delimiters, and the bodies that follow the operator's line.

use std::sync::{Arc, OnceLock};

use bstr::{BString, ByteSlice};
use hermitsh_engines::escape;

use super::{Lexer, Result, Until};
use crate::syntax::Diagnostic;
use crate::syntax::ast::{Heredoc, Part, Word};

impl Lexer<'_> {
    /// Makes a heredoc without a body. The body is read when the current line ends.
    pub(super) fn open_heredoc(&mut self, delimiter: &Word, strip_tabs: bool) -> Arc<Heredoc> {
        let quoted = delimiter.raw.find_byteset(b"'\"\\").is_some();
        let delimiter = remove_quotes(&delimiter.raw);
        let heredoc = Arc::new(Heredoc { delimiter, quoted, strip_tabs, body: OnceLock::new() });
        self.heredocs.push(Arc::clone(&heredoc));
        heredoc
    }

    /// Reads the bodies of the heredocs that were opened on `line`.
    pub(super) fn read_heredocs(&mut self, mut line: u32) -> Result<()> {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let (text, delimited) = self.heredoc_text(&heredoc)?;
            let last_line = self.line_at(self.at.saturating_sub(1)).max(line);
            if !delimited {
                let start =
                    format!("warning: here-document at line {line} delimited by end-of-file (wanted `");
                let message = [start.as_bytes(), &heredoc.delimiter, b"')"].concat().into();
                self.warnings.push(Diagnostic { line: last_line, message });
            }
            let body = self.heredoc_word(text, heredoc.quoted, line)?;
            heredoc.body.get_or_init(|| body);
            line = last_line;
        }
        Ok(())
    }

    /// Reads a heredoc's body. Returns it with whether a line holding only the delimiter ended it.
    fn heredoc_text(&mut self, heredoc: &Heredoc) -> Result<(BString, bool)> {
        let mut body = BString::default();
        while self.peek_verbatim().is_some() {
            let (source_start, line_start) = (self.at, body.len());
            self.append_logical_line(!heredoc.quoted, &mut body)?;
            let mut tabs = 0;
            if heredoc.strip_tabs && body[line_start..] != **heredoc.delimiter {
                tabs = body[line_start..].iter().take_while(|byte| **byte == b'\t').count();
                body.drain(line_start..line_start + tabs);
            }
            match body[line_start..].strip_prefix(heredoc.delimiter.as_slice()) {
                Some([]) => {
                    body.truncate(line_start);
                    return Ok((body, true));
                }
                // Bash lets `EOF)` close both the heredoc and the substitution around it.
                Some(rest) if self.in_substitution && rest.contains(&b')') => {
                    self.at = source_start + tabs + heredoc.delimiter.len();
                    body.truncate(line_start);
                    break;
                }
                _ => body.push(b'\n'),
            }
        }
        Ok((body, false))
    }

    /// Appends one line to `body`, without its newline. With `join_continuations`, a final backslash joins
    /// the next line to it.
    fn append_logical_line(&mut self, join_continuations: bool, body: &mut BString) -> Result<()> {
        loop {
            let newline = self.rest().find_byte(b'\n');
            let length = newline.unwrap_or(self.rest().len());
            self.charge(2 * length + 2)?;
            let line = &self.rest()[..length];
            let backslashes = line.iter().rev().take_while(|byte| **byte == b'\\').count();
            let continues = join_continuations && newline.is_some() && backslashes % 2 == 1;
            body.extend_from_slice(&line[..length - usize::from(continues)]);
            self.at += length + usize::from(newline.is_some());
            if !continues || self.peek_verbatim().is_none() {
                return Ok(());
            }
        }
    }

    /// Parses a heredoc's body into parts. With a `quoted` delimiter, it is all literal text.
    fn heredoc_word(&mut self, text: BString, quoted: bool, line: u32) -> Result<Word> {
        if quoted || text.find_byteset(b"$`\\").is_none() {
            return Ok(Word { parts: vec![Part::Quoted(text.clone())], raw: text, ..Word::default() });
        }
        let mut inner = Lexer::new(&text, line, self.options, self.meter);
        (inner.depth, inner.allocated, inner.admitted) = (self.depth, self.allocated, self.admitted);
        let word = inner.nested(|inner| inner.deferred_word(Until::EndOfText))?;
        (self.allocated, self.admitted) = (inner.allocated, inner.admitted);
        Ok(word)
    }
}

/// Removes the quotes from a heredoc's delimiter, without expanding anything in it.
fn remove_quotes(mut raw: &[u8]) -> BString {
    let mut text = BString::default();
    let mut quote = None;
    loop {
        raw = match (raw, quote) {
            ([], _) => return text,
            ([b'$', b'\'', rest @ ..], None) => {
                let length = super::quoting::ansi_c_length(rest).unwrap_or(rest.len());
                text.extend(escape::ansi_c(&rest[..length]));
                rest.get(length + 1..).unwrap_or_default()
            }
            ([b'$', rest @ ..], None) if rest.starts_with(b"\"") => rest,
            ([b'\\', byte, rest @ ..], None)
            | ([b'\\', byte @ (b'$' | b'`' | b'"' | b'\\'), rest @ ..], Some(b'"')) => {
                text.push(*byte);
                rest
            }
            ([byte, rest @ ..], _) => {
                match quote {
                    None if matches!(byte, b'\'' | b'"') => quote = Some(*byte),
                    Some(closer) if closer == *byte => quote = None,
                    _ => text.push(*byte),
                }
                rest
            }
        };
    }
}
