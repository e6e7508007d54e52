//! Reads the parts of a word, under the unquoted rules or those of double quotes.

use bstr::{BString, ByteSlice};
use hermitsh_engines::{escape, quote};

use super::{Lexer, Position, Respelling, Result, is_meta};
use crate::syntax::ast::{Part, Word};

/// The parts of a word that is being read.
#[derive(Default)]
pub(in crate::syntax) struct Parts {
    pub(super) parts: Vec<Part>,
    /// Whether the word is the value of an assignment, where a tilde prefix may also follow a colon.
    pub(super) assigned: bool,
}

impl Parts {
    pub(super) fn literal(&mut self, text: &[u8]) {
        match self.parts.last_mut() {
            Some(Part::Literal(last)) => last.extend_from_slice(text),
            _ if text.is_empty() => {}
            _ => self.parts.push(Part::Literal(text.into())),
        }
    }

    pub(super) fn quoted(&mut self, text: &[u8]) {
        match self.parts.last_mut() {
            Some(Part::Quoted(last)) => last.extend_from_slice(text),
            _ => self.parts.push(Part::Quoted(text.into())),
        }
    }

    pub(super) fn push(&mut self, part: Part) {
        self.parts.push(part);
    }

    /// Appends the parts of another word.
    pub(super) fn copy_from(&mut self, word: &Word) {
        for part in &word.parts {
            match part {
                Part::Literal(text) => self.literal(text),
                _ => self.push(part.clone()),
            }
        }
    }

    /// Finishes the word, and works out whether it is plain or has braces.
    pub(super) fn into_word(self, raw: BString) -> Word {
        let opens_brace = |part: &Part| matches!(part, Part::Literal(text) if text.contains(&b'{'));
        let braces = self.parts.iter().any(opens_brace) && (raw.contains(&b',') || raw.contains_str(".."));
        let plain = !braces && matches!(&self.parts[..], [Part::Literal(text)] if !could_be_pattern(text));
        Word { raw, parts: self.parts, plain, braces, assignment: None }
    }
}

fn could_be_pattern(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'('))
        || (text.contains(&b'[') && text.contains(&b']'))
}

/// The quoting around the text that is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::syntax) enum Quoting {
    None,
    Double,
    /// In the body of a heredoc, which is read as double quotes are, except that `"` is an ordinary
    /// character.
    Heredoc,
}

/// What ends the parts that are being read, apart from the end of the text. The closing byte is left unread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::syntax) enum Until {
    /// A blank or an operator.
    EndOfWord(Position),
    /// The end of text that follows the rules of a heredoc.
    EndOfText,
    /// The end of text that follows the unquoted rules.
    EndOfUnquotedText,
    /// The end of a subscript given as data, which has neither tildes nor process substitutions.
    EndOfSubscript,
    DoubleQuote,
    /// The end of the inner quotes of `"${x:-"…"}"`.
    NestedDoubleQuote,
    Brace,
    BraceOrSlash,
    /// The `:` or `}` after a substring's offset.
    BraceOrColon,
    /// The `]` that balances.
    Bracket,
    BracketOrBrace,
    BracketOrEndOfWord,
    /// The `)` that balances.
    Parenthesis,
    ParenthesisOrSemicolon,
}

/// Counts open brackets, to tell the byte that ends the parts from one that closes an inner pair.
#[derive(Default)]
struct Balance {
    open: usize,
    /// How many `?` operators in a substring's offset still lack their `:`.
    conditionals: usize,
}

impl Balance {
    /// Takes the next unquoted byte into account, and returns whether it ends the parts.
    fn ends(&mut self, until: Until, byte: u8) -> bool {
        use Until::*;
        match (until, byte) {
            (DoubleQuote | NestedDoubleQuote, b'"')
            | (Brace | BraceOrSlash | BraceOrColon | BracketOrBrace, b'}')
            | (BraceOrSlash, b'/')
            | (ParenthesisOrSemicolon, b';') => return true,
            (Bracket | BracketOrBrace | BracketOrEndOfWord, b'[')
            | (Parenthesis | ParenthesisOrSemicolon | BraceOrColon, b'(') => self.open += 1,
            (Bracket | BracketOrBrace | BracketOrEndOfWord, b']')
            | (Parenthesis | ParenthesisOrSemicolon, b')')
                if self.open == 0 =>
            {
                return true;
            }
            (Bracket | BracketOrBrace | BracketOrEndOfWord, b']')
            | (Parenthesis | ParenthesisOrSemicolon | BraceOrColon, b')') => {
                self.open = self.open.saturating_sub(1)
            }
            (BraceOrColon, b'?') if self.open == 0 => self.conditionals += 1,
            (BraceOrColon, b':') if self.open == 0 && self.conditionals == 0 => return true,
            (BraceOrColon, b':') if self.open == 0 => self.conditionals -= 1,
            (EndOfWord(Position::Regex), b'|') => {}
            (EndOfWord(_) | BracketOrEndOfWord, _) => return is_meta(byte),
            _ => {}
        }
        false
    }
}

/// Whether the byte has no special meaning within any word, so that a run of such bytes can be copied at
/// once.
fn is_inert(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b',' | b'=' | b'%' | 0x80..)
}

/// The length of the `\x` or `'…'` that `text` starts with, if it is complete.
fn quotation_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'\\', _, ..] => Some(2),
        [b'\'', rest @ ..] => Some(rest.find_byte(b'\'')? + 2),
        _ => None,
    }
}

/// The length of the text of `$'…'`, given what follows the opening quote. Returns `None` if it is not
/// closed.
pub(super) fn ansi_c_length(text: &[u8]) -> Option<usize> {
    let mut length = 0;
    loop {
        length += text.get(length..)?.find_byteset(b"'\\")?;
        if text[length] == b'\'' {
            return Some(length);
        }
        length += 2;
    }
}

impl Lexer<'_> {
    /// Reads parts under the unquoted rules.
    pub(super) fn unquoted(&mut self, parts: &mut Parts, until: Until) -> Result<()> {
        let mut balance = Balance::default();
        while let Some(byte) = self.peek() {
            if is_inert(byte) {
                let run = self.take_run()?;
                parts.literal(&self.text[run]);
            } else if until == Until::EndOfSubscript && matches!(byte, b'<' | b'>') {
                self.charge(2)?;
                self.at += 1;
                parts.literal(&[byte]);
            } else if !self.quote_or_expansion(parts)? && !self.pattern_group(parts, byte, until)? {
                if balance.ends(until, byte) {
                    break;
                }
                self.note_event(false);
                self.charge(2)?;
                self.at += 1;
                parts.literal(&[byte]);
                if byte == b':' && parts.assigned {
                    self.tilde_prefix(parts, until);
                }
            }
        }
        Ok(())
    }

    /// Consumes up to 64 KiB of bytes without special meaning, and returns their range.
    fn take_run(&mut self) -> Result<std::ops::Range<usize>> {
        let start = self.at;
        self.at += self.rest().iter().take(1 << 16).take_while(|byte| is_inert(**byte)).count();
        self.charge(self.at - start)?;
        Ok(start..self.at)
    }

    /// Reads a quotation or an expansion if one starts here, in unquoted text. Returns whether one did.
    pub(in crate::syntax) fn quote_or_expansion(&mut self, parts: &mut Parts) -> Result<bool> {
        match self.peek() {
            Some(b'\\') => {
                let length = self.rest()[1..].char_indices().next().map_or(0, |(_, end, _)| end);
                parts.quoted(if length == 0 { b"\\" } else { &self.rest()[1..=length] });
                self.at += 1 + length;
            }
            Some(b'\'') => {
                let Some(length) = self.rest()[1..].find_byte(b'\'') else {
                    return Err(self.unclosed('\'', self.at));
                };
                self.charge(length)?;
                parts.quoted(&self.rest()[1..=length]);
                self.at += length + 2;
            }
            Some(b'"') => parts.push(self.double_quoted(Until::DoubleQuote)?),
            Some(b'`') => parts.push(self.backquoted(Quoting::None)?),
            Some(b'$') if self.dollar_quote(parts, Quoting::None)? => {}
            Some(b'$') => self.dollar(parts, Quoting::None)?,
            Some(b'<' | b'>') if self.at_process_substitution() => parts.push(self.process_substitution()?),
            _ => return Ok(false),
        }
        self.charge(2 * size_of::<Part>())?;
        Ok(true)
    }

    /// Reads an extglob group such as `@(a|b)`, or `(a|b)` in a regular expression, and returns whether one
    /// started here. Blanks and operators in it belong to the word.
    fn pattern_group(&mut self, parts: &mut Parts, byte: u8, until: Until) -> Result<bool> {
        let Until::EndOfWord(position) = until else { return Ok(false) };
        let extglob = self.options.extglob || position == Position::Pattern;
        let opener = [byte, b'('];
        let opener = match byte {
            b'(' if position == Position::Regex => &opener[1..],
            // `$*(…)` and `$@(…)` were taken as parameters before this is reached.
            b'?' | b'*' | b'+' | b'@' | b'!' if extglob => &opener[..],
            _ => return Ok(false),
        };
        let start = self.at;
        if !self.eat_all(opener) {
            return Ok(false);
        }
        parts.literal(opener);
        self.unquoted(parts, Until::Parenthesis)?;
        self.close(b')', start)?;
        parts.literal(b")");
        Ok(true)
    }

    /// Consumes `closer`, or fails with the error for the unclosed quote or bracket at `opened`.
    pub(super) fn close(&mut self, closer: u8, opened: usize) -> Result<()> {
        if self.eat(closer) { Ok(()) } else { Err(self.unclosed(closer.into(), opened)) }
    }

    /// Reads a tilde prefix, if one starts here.
    pub(super) fn tilde_prefix(&mut self, parts: &mut Parts, until: Until) {
        let start = self.at;
        if !self.eat(b'~') {
            return;
        }
        let name = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-+.@".contains(&byte));
        match self.peek() {
            Some(byte) if !matches!(byte, b'/' | b':') && !Balance::default().ends(until, byte) => {
                self.at = start
            }
            Some(b'(') => self.at = start,
            _ => parts.push(Part::Tilde(name)),
        }
    }

    /// Reads `$'…'` or `$"…"` if one starts here, and returns whether one did.
    fn dollar_quote(&mut self, parts: &mut Parts, quoting: Quoting) -> Result<bool> {
        let start = self.at;
        if self.looking_at(b"$\"") {
            self.eat(b'$');
            self.respell(start..self.at, || Respelling::Text(Vec::new()));
            parts.push(self.double_quoted(Until::DoubleQuote)?);
        } else if self.eat_all(b"$'") {
            let Some(length) = ansi_c_length(self.rest()) else { return Err(self.unclosed('\'', start)) };
            self.charge(length)?;
            let text = escape::ansi_c(&self.rest()[..length]);
            self.at += length + 1;
            parts.quoted(&text);
            self.respell(start..self.at, || match quoting {
                Quoting::None => Respelling::Text(quote::single(&text)),
                _ => Respelling::Text(text),
            });
        }
        Ok(self.at > start)
    }

    fn double_quoted(&mut self, until: Until) -> Result<Part> {
        let start = self.at;
        self.eat(b'"');
        let mut parts = Parts::default();
        self.nested(|lexer| lexer.quoted(&mut parts, until, Quoting::Double))?;
        self.close(b'"', start)?;
        Ok(Part::DoubleQuoted(parts.parts))
    }

    /// Reads parts under the rules of double quotes.
    ///
    /// Inside `"${x:-…}"` or arithmetic, double quotes nest. Single quotes there stay in the text and do not
    /// stop expansion, yet they hide a closer: `"${x:-'}'}"` gives `'}'`.
    pub(super) fn quoted(&mut self, parts: &mut Parts, until: Until, quoting: Quoting) -> Result<()> {
        let enclosed = !matches!(until, Until::DoubleQuote | Until::NestedDoubleQuote | Until::EndOfText);
        let is_arithmetic = enclosed && until != Until::Brace;
        let mut subscripts = 0_usize;
        let single_quotes_pair = enclosed && !(self.options.posix && until == Until::Brace);
        let mut balance = Balance::default();
        let mut single_quote = None;
        while let Some(byte) = self.peek() {
            let quotes_nest = enclosed && single_quote.is_none();
            match byte {
                _ if is_inert(byte) => {
                    let run = self.take_run()?;
                    parts.quoted(&self.text[run]);
                }
                // A subscript in arithmetic is read again as a word, so what it quotes is kept as it is written.
                b'\\' | b'\''
                    if subscripts > 0
                        && let Some(length) = quotation_length(self.rest()) =>
                {
                    self.charge(length)?;
                    parts.quoted(&self.rest()[..length]);
                    self.at += length;
                }
                // Between single quotes, a backslash does not hide the closing one.
                b'\\' if single_quote.is_none() || self.rest().get(1) != Some(&b'\'') => {
                    self.quoted_backslash(parts, until)
                }
                b'`' => parts.push(self.backquoted(if enclosed { Quoting::None } else { quoting })?),
                b'$' if quotes_nest && quoting == Quoting::Double && self.dollar_quote(parts, quoting)? => {}
                b'$' => self.dollar(parts, quoting)?,
                b'"' if quotes_nest => {
                    let nested = until == Until::Brace && !self.options.posix;
                    parts.push(self.double_quoted(if nested {
                        Until::NestedDoubleQuote
                    } else {
                        Until::DoubleQuote
                    })?)
                }
                b'"' if enclosed => self.at += 1,
                _ if single_quote.is_none() && balance.ends(until, byte) => break,
                _ => {
                    if byte == b'\'' && single_quotes_pair {
                        single_quote = single_quote.xor(Some(self.at));
                    } else if is_arithmetic && single_quote.is_none() {
                        subscripts = (subscripts + usize::from(byte == b'['))
                            .saturating_sub(usize::from(byte == b']'));
                    }
                    self.note_event(true);
                    self.at += 1;
                    parts.quoted(&[byte]);
                }
            }
            self.charge(if matches!(byte, b'$' | b'`' | b'"') { 2 * size_of::<Part>() } else { 2 })?;
        }
        single_quote.map_or(Ok(()), |opened| Err(self.unclosed('\'', opened)))
    }

    /// Reads a backslash and the next byte within double quotes. The backslash is kept unless that byte is
    /// special there.
    fn quoted_backslash(&mut self, parts: &mut Parts, until: Until) {
        let escape = &self.rest()[..self.rest().len().min(2)];
        let is_removed = match escape.get(1) {
            Some(b'$' | b'`' | b'\\') => true,
            // `"${x:-"\n"}"` gives `n`.
            Some(_) if until == Until::NestedDoubleQuote => true,
            Some(b'"') => until != Until::EndOfText,
            Some(b'}') => until == Until::Brace,
            _ => false,
        };
        parts.quoted(&escape[usize::from(is_removed)..]);
        self.at += escape.len();
    }
}
