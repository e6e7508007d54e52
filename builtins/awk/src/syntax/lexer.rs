//! Tokens, read one at a time because only the parser knows whether `/` starts a regex.

use bstr::ByteSlice;

use super::ast::{Arithmetic, Comparison};
use super::{Error, Line, Result};
use crate::names::Builtin;
use crate::number;

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    End,
    Newline,
    Number(f64),
    String(Vec<u8>),
    Name(&'a str),
    /// A name with `(` right after it.
    Call(&'a str),
    Builtin(Builtin),
    Keyword(&'a str),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Assign(Option<Arithmetic>),
    Symbol(&'static str),
}

const KEYWORDS: [&str; 25] = [
    "BEGIN",
    "END",
    "BEGINFILE",
    "ENDFILE",
    "break",
    "case",
    "continue",
    "default",
    "delete",
    "do",
    "else",
    "exit",
    "for",
    "func",
    "function",
    "getline",
    "if",
    "in",
    "next",
    "nextfile",
    "print",
    "printf",
    "return",
    "switch",
    "while",
];

const SYMBOLS: [&str; 22] = [
    "&&", "||", "|&", "++", "--", ">>", "!~", "{", "}", "(", ")", "[", "]", ";", ",", "!", "~", "?", ":",
    "$", "|", "@",
];

pub fn is_reserved(name: &str) -> bool {
    KEYWORDS.contains(&name) || Builtin::named(name).is_some()
}

pub fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn invalid_character(line: Line, byte: u8) -> Error {
    Error::Fatal { line, message: format!("error: invalid character '\\{byte:03o}' in source code") }
}

pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
    /// Where the latest token begins.
    start: usize,
    line: Line,
    pub warnings: Vec<(Line, String)>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], source: u32) -> Self {
        Self { text, position: 0, start: 0, line: Line { source, number: 1 }, warnings: Vec::new() }
    }

    /// The line of the latest token.
    pub fn line(&self) -> Line {
        let is_newline = self.position > self.start && self.text[self.start] == b'\n';
        Line { number: self.line.number - u32::from(is_newline), ..self.line }
    }

    /// An error that points at the latest token. Like gawk, it counts a newline as part of the next line.
    pub fn error(&self, message: impl Into<String>) -> Error {
        let is_past_last_line = self.start == self.text.len() && self.text.ends_with(b"\n");
        let line = Line { number: self.line.number - u32::from(is_past_last_line), ..self.line };
        Error::Syntax { line, offset: self.start - usize::from(is_past_last_line), message: message.into() }
    }

    pub fn next(&mut self) -> Result<Token<'a>> {
        self.skip_blanks();
        self.start = self.position;
        let rest = &self.text[self.position..];
        match rest {
            [] => Ok(Token::End),
            [b'\n', ..] => {
                self.position += 1;
                self.line.number += 1;
                Ok(Token::Newline)
            }
            [b'"', ..] => self.string(),
            // A string marked for translation. There are no catalogues, so it stays as it is.
            [b'_', b'"', ..] if !self.text[..self.start].trim_ascii_end().ends_with(b"$") => {
                self.start += 1;
                self.string()
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                let (value, length) = number::literal(rest);
                self.position += length;
                Ok(Token::Number(value))
            }
            [first, ..] if is_word(*first) => Ok(self.word()),
            [b'\\', ..] => Err(self.error("backslash not last character on line")),
            [first, ..] if first.is_ascii_control() => Err(invalid_character(self.line, *first)),
            [first, ..] => {
                let invalid = || self.error(format!("invalid char '{}' in expression", [*first].as_bstr()));
                let (token, length) = operator(rest).ok_or_else(invalid)?;
                self.position += length;
                Ok(token)
            }
        }
    }

    /// Whether the latest token, `@`, begins a directive and not an expression.
    pub fn is_before_directive(&self) -> bool {
        ["include", "load", "namespace"].iter().any(|name| {
            self.text[self.position..]
                .strip_prefix(name.as_bytes())
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""))
        })
    }

    fn skip_blanks(&mut self) {
        loop {
            self.position += match &self.text[self.position..] {
                [b' ' | b'\t' | b'\r', ..] => 1,
                rest @ ([b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..]) => {
                    self.line.number += 1;
                    2 + usize::from(rest[1] == b'\r')
                }
                rest @ [b'#', ..] => rest.find_byte(b'\n').unwrap_or(rest.len()),
                _ => return,
            }
        }
    }

    fn word(&mut self) -> Token<'a> {
        let length = |text: &[u8]| text.iter().take_while(|&&byte| is_word(byte)).count();
        self.position += length(&self.text[self.start..]);
        if let [b':', b':', rest @ ..] = &self.text[self.position..]
            && rest.first().is_some_and(|&first| is_word(first) && !first.is_ascii_digit())
        {
            self.position += 2 + length(rest);
        }
        let word = self.text[self.start..self.position].to_str().unwrap_or_default();
        if KEYWORDS.contains(&word) {
            Token::Keyword(word)
        } else {
            Builtin::named(word).map_or_else(|| self.name(word), Token::Builtin)
        }
    }

    /// The token for the latest word as a name of the program's own.
    pub fn name(&self, word: &'a str) -> Token<'a> {
        if self.text.get(self.position) == Some(&b'(') { Token::Call(word) } else { Token::Name(word) }
    }

    fn string(&mut self) -> Result<Token<'a>> {
        let (line, mut end) = (self.line, self.start + 1);
        loop {
            match &self.text[end..] {
                [b'"', ..] => break,
                [] | [b'\n', ..] => return Err(self.error("unterminated string")),
                [b'\\', b'\r', b'\n', ..] => {
                    self.line.number += 1;
                    end += 3;
                }
                [b'\\', escaped, ..] => {
                    self.line.number += u32::from(*escaped == b'\n');
                    end += 2;
                }
                _ => end += 1,
            }
        }
        self.position = end + 1;
        Ok(Token::String(unescape(&self.text[self.start + 1..end], |warning| {
            if !self.warnings.iter().any(|(_, given)| *given == warning) {
                self.warnings.push((line, warning));
            }
        })))
    }

    /// Reads the latest token, `/` or `/=`, again as the start of a regex.
    pub fn regex(&mut self) -> Result<Vec<u8>> {
        self.start += 1;
        self.position = self.start;
        let mut pattern = Vec::new();
        let mut brackets = 0;
        loop {
            let rest = &self.text[self.position..];
            let length = match rest {
                [] | [b'\n', ..] => {
                    self.position = self.start;
                    return Err(self.error("unterminated regexp"));
                }
                [b'/', ..] if brackets == 0 => {
                    self.position += 1;
                    return Ok(pattern);
                }
                [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..] => {
                    self.line.number += 1;
                    self.position += 2 + usize::from(rest[1] == b'\r');
                    continue;
                }
                [b'\\', _, ..] => 2,
                [b'[', tail @ ..] if brackets == 0 => {
                    brackets = 1;
                    // A `]` that comes first is a member, not the end.
                    1 + [&b"^]"[..], b"]"]
                        .iter()
                        .find(|lead| tail.starts_with(lead))
                        .map_or(0, |lead| lead.len())
                }
                [b'[', b':', ..] => {
                    brackets += 1;
                    2
                }
                [b']', ..] if brackets > 0 => {
                    brackets -= 1;
                    1
                }
                _ => 1,
            };
            pattern.extend_from_slice(&rest[..length]);
            self.position += length;
        }
    }
}

fn operator(text: &[u8]) -> Option<(Token<'static>, usize)> {
    let comparison = match text {
        [b'<', b'=', ..] => Some((Comparison::LessOrEqual, 2)),
        [b'>', b'=', ..] => Some((Comparison::GreaterOrEqual, 2)),
        [b'=', b'=', ..] => Some((Comparison::Equal, 2)),
        [b'!', b'=', ..] => Some((Comparison::NotEqual, 2)),
        [b'>', b'>', ..] => None,
        [b'<', ..] => Some((Comparison::Less, 1)),
        [b'>', ..] => Some((Comparison::Greater, 1)),
        _ => None,
    };
    if let Some((comparison, length)) = comparison {
        return Some((Token::Compare(comparison), length));
    }
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(symbol.as_bytes())) {
        return Some((Token::Symbol(symbol), symbol.len()));
    }
    let (arithmetic, length) = match text {
        [b'=', ..] => return Some((Token::Assign(None), 1)),
        [b'*', b'*', ..] => (Arithmetic::Power, 2),
        [b'^', ..] => (Arithmetic::Power, 1),
        [b'+', ..] => (Arithmetic::Add, 1),
        [b'-', ..] => (Arithmetic::Subtract, 1),
        [b'*', ..] => (Arithmetic::Multiply, 1),
        [b'/', ..] => (Arithmetic::Divide, 1),
        [b'%', ..] => (Arithmetic::Remainder, 1),
        _ => return None,
    };
    Some(match text.get(length) {
        Some(b'=') => (Token::Assign(Some(arithmetic)), length + 1),
        _ => (Token::Arithmetic(arithmetic), length),
    })
}

/// Expands the escapes of a string constant or of a command-line assignment.
pub fn unescape(text: &[u8], mut warn: impl FnMut(String)) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let Some(escaped) = bytes.next_if(|_| byte == b'\\') else {
            out.push(byte);
            continue;
        };
        if escaped == b'\r' && bytes.next_if_eq(&b'\n').is_some() {
            continue;
        }
        let mut digits = |first: Option<u8>, radix: u8| {
            let digit = |byte: u8| char::from(byte).to_digit(radix.into()).map(|digit| digit as u8);
            let more = std::iter::from_fn(|| bytes.next_if(|&byte| digit(byte).is_some()).and_then(digit));
            first.into_iter().chain(more.take(2)).reduce(|value, digit| value.wrapping_mul(radix) + digit)
        };
        out.push(match escaped {
            b'\n' => continue,
            b'\\' | b'"' => escaped,
            b'a' => 7,
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            b'0'..=b'7' => digits(Some(escaped - b'0'), 8).unwrap_or(0),
            b'x' => digits(None, 16).unwrap_or_else(|| {
                warn("no hex digits in `\\x' escape sequence".into());
                b'x'
            }),
            _ => {
                warn(format!("escape sequence `\\{0}' treated as plain `{0}'", [escaped].as_bstr()));
                escaped
            }
        });
    }
    out
}
