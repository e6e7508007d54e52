//! Splits text into words, operators and newlines.

use bstr::ByteSlice;

use super::{Lexer, Result, continues_name, starts_name};
use crate::syntax::ast::{Descriptor, Word};

/// Where in a command a word is read, which decides what it may contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::syntax) enum Position {
    /// Before the command's name: aliases, assignments and `a[i + 1]=x` are recognised.
    Command,
    /// An argument of `declare` or the like, which may be an assignment.
    Declaration,
    /// An ordinary argument.
    Argument,
    /// In an array literal, where `[key]=value` is recognised.
    Element,
    /// After `==` in `[[ ]]`, where extended patterns are always on.
    Pattern,
    /// After `=~`, where `|` and parentheses belong to the word.
    Regex,
}

/// Where a token is in the text.
#[derive(Clone, Copy, Debug)]
pub(in crate::syntax) struct Span {
    pub start: usize,
    pub end: usize,
    /// The line on which the token ends.
    pub line: u32,
    pub is_end_of_input: bool,
}

#[derive(Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Kind {
    Word(Word),
    /// A control operator, or `"\n"`.
    Operator(&'static str),
    Redirect(Option<Descriptor>, &'static str),
    End,
}

/// The control and redirection operators. Each comes before any that is a prefix of it, so that the longest
/// matches.
const OPERATORS: [&str; 23] = [
    "&&", "&>>", "&>", "&", "||", "|&", "|", ";;&", ";;", ";&", ";", "(", ")", "<<<", "<<-", "<<", "<&",
    "<>", "<", ">>", ">&", ">|", ">",
];

const RESERVED: [&str; 22] = [
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for",
    "function", "if", "in", "select", "then", "time", "until", "while",
];

/// The reserved word that this word spells, if it is one.
pub(super) fn reserved(word: &Word) -> Option<&'static str> {
    RESERVED.into_iter().find(|keyword| word.raw == keyword.as_bytes())
}

impl Token {
    /// The token's text if it is a control operator or spells a reserved word. The caller knows whether words
    /// are reserved here.
    pub fn symbol(&self) -> Option<&'static str> {
        match &self.kind {
            Kind::Word(word) => reserved(word),
            Kind::Operator(operator) => Some(operator),
            Kind::Redirect(..) | Kind::End => None,
        }
    }

    pub fn is(&self, symbol: &str) -> bool {
        match &self.kind {
            Kind::Word(word) => word.raw == symbol,
            Kind::Operator(operator) => *operator == symbol,
            Kind::Redirect(..) | Kind::End => false,
        }
    }
}

impl Lexer<'_> {
    /// Reads the next token, expanding aliases where they apply.
    pub(super) fn token(&mut self, position: Position) -> Result<Token> {
        if let Some(token) = self.unread.take() {
            return Ok(token);
        }
        let mut may_be_alias = position == Position::Command;
        loop {
            self.skip_blanks_and_comment()?;
            may_be_alias |= self.leave_aliases();
            let token = self.token_here(position)?;
            match &token.kind {
                Kind::Word(word) if may_be_alias && self.expand_alias(word, token.span.start)? => {}
                _ => return Ok(token),
            }
        }
    }

    pub(super) fn token_after_newlines(&mut self, position: Position) -> Result<Token> {
        loop {
            let token = self.token(position)?;
            if !token.is("\n") {
                return Ok(token);
            }
        }
    }

    /// Consumes the next token if it is `symbol`, and returns whether it was.
    pub(super) fn accept(&mut self, symbol: &str, position: Position) -> Result<bool> {
        let token = self.token(position)?;
        let found = token.is(symbol);
        if !found {
            self.unread = Some(token);
        }
        Ok(found)
    }

    pub(super) fn expect_word(&mut self) -> Result<(Word, Span)> {
        match self.token(Position::Argument)? {
            Token { kind: Kind::Word(word), span } => Ok((word, span)),
            token => Err(self.unexpected(token.span)),
        }
    }

    pub(super) fn skip_blanks_and_comment(&mut self) -> Result<()> {
        let start = self.at;
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.at += 1;
        }
        if self.peek() == Some(b'#') {
            self.at += self.rest().find_byte(b'\n').unwrap_or(self.rest().len());
        }
        Ok(self.meter.spend(1 + (self.at - start) / 64)?)
    }

    fn token_here(&mut self, position: Position) -> Result<Token> {
        let start = self.at;
        let kind = match self.peek() {
            None | Some(b'\n') => return self.end_of_line(),
            Some(b'(' | b'|') if position == Position::Regex => Kind::Word(self.word(position)?),
            Some(first) => match self.operator(first, None) {
                Some(operator) => operator,
                None => self.word_or_descriptor(position)?,
            },
        };
        let span = Span { start, end: self.at, line: self.line_at(self.at), is_end_of_input: false };
        Ok(Token { kind, span })
    }

    /// The token at the end of a line, after which the bodies of its heredocs are read. The last line gets a
    /// newline token even if the text lacks one, and [`Kind::End`] comes after that.
    fn end_of_line(&mut self) -> Result<Token> {
        let start = self.at;
        let mut span = Span { start, end: start, line: self.line_at(start), is_end_of_input: false };
        if self.eat(b'\n') {
            span.end = self.at;
            self.ended_last_line = self.at == self.text.len();
        } else if std::mem::replace(&mut self.ended_last_line, true) {
            span.line = span.line.saturating_add(u32::from(!self.text.ends_with(b"\n")));
            span.is_end_of_input = true;
            return Ok(Token { kind: Kind::End, span });
        }
        self.read_heredocs(span.line)?;
        Ok(Token { kind: Kind::Operator("\n"), span })
    }

    fn operator(&mut self, first: u8, descriptor: Option<Descriptor>) -> Option<Kind> {
        if !super::is_meta(first) || self.at_process_substitution() {
            return None;
        }
        let operator = OPERATORS
            .into_iter()
            .find(|operator| operator.as_bytes()[0] == first && self.eat_all(operator.as_bytes()))?;
        let redirects = operator.contains(['<', '>']);
        Some(if redirects { Kind::Redirect(descriptor, operator) } else { Kind::Operator(operator) })
    }

    fn word_or_descriptor(&mut self, position: Position) -> Result<Kind> {
        let word = self.word(position)?;
        if let Some(first @ (b'<' | b'>')) = self.peek()
            && let Some(descriptor) = descriptor(&word.raw)
            && let Some(redirect) = self.operator(first, Some(descriptor))
        {
            return Ok(redirect);
        }
        Ok(Kind::Word(word))
    }
}

/// Parses a word that touches a redirection operator as `N` or `{name}`. A number that is too large is an
/// ordinary word: `echo 99999999999>file` writes it to the file.
fn descriptor(text: &[u8]) -> Option<Descriptor> {
    match text {
        [b'{', variable @ .., b'}'] => {
            let name = variable.iter().take_while(|byte| continues_name(**byte)).count();
            let valid =
                starts_name(*variable.first()?) && matches!(variable[name..], [] | [b'[', _, .., b']']);
            valid.then(|| Descriptor::Variable(variable.into()))
        }
        [b'0'..=b'9', ..] => text.to_str().ok()?.parse().ok().map(Descriptor::Number),
        _ => None,
    }
}
