//! Splits a bc program into tokens.

use bstr::ByteSlice;

#[derive(Clone, PartialEq)]
pub enum Token<'a> {
    Number(Vec<u8>),
    Word(&'a [u8]),
    Text(&'a [u8]),
    Symbol(&'static str),
    /// The text has run out, perhaps in the middle of a string or a comment.
    End,
}

/// Longer ones come first.
const SYMBOLS: [&str; 34] = [
    "++", "--", "+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=", ">=", "&&", "||", "+", "-", "*", "/",
    "%", "^", "=", "<", ">", "!", "(", ")", "[", "]", "{", "}", ",", ";", "\n", "&",
];

#[derive(Clone)]
pub struct Lexer<'a> {
    pub rest: &'a [u8],
    pub line: usize,
    /// Bytes that are no part of the language, which are passed over, with their lines.
    pub illegal: Vec<(usize, u8)>,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, count: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        self.line += taken.iter().filter(|&&byte| byte == b'\n').count();
        taken
    }

    fn number(&mut self) -> Token<'a> {
        let (mut digits, mut has_point) = (Vec::new(), false);
        loop {
            match self.rest {
                [b'0'..=b'9' | b'A'..=b'Z', ..] => digits.extend(self.take(1)),
                [b'.', ..] if !std::mem::replace(&mut has_point, true) => digits.extend(self.take(1)),
                [b'\\', b'\n', ..] => _ = self.take(2),
                _ if digits == b"." => return Token::Word(b"last"),
                _ => return Token::Number(digits),
            }
        }
    }

    pub fn next(&mut self) -> Token<'a> {
        loop {
            let skipped = match self.rest {
                [] => return Token::End,
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'#', ..] => self.rest.find_byte(b'\n').unwrap_or(self.rest.len()),
                [b'/', b'*', rest @ ..] => match rest.find("*/") {
                    Some(length) => length + 4,
                    None => return Token::End,
                },
                [b'"', rest @ ..] => {
                    let length = rest.find_byte(b'"');
                    return length
                        .map_or(Token::End, |length| Token::Text(&self.take(length + 2)[1..=length]));
                }
                [b'0'..=b'9' | b'A'..=b'Z' | b'.', ..] => return self.number(),
                [b'a'..=b'z', ..] => {
                    let word =
                        self.rest.iter().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
                    return Token::Word(self.take(word.count()));
                }
                [byte, ..] => {
                    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| self.rest.starts_with_str(symbol))
                    {
                        self.take(symbol.len());
                        return Token::Symbol(symbol);
                    }
                    self.illegal.push((self.line, *byte));
                    1
                }
            };
            self.take(skipped);
        }
    }
}
