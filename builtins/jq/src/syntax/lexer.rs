//! Splitting a filter into tokens.

use hermitsh_engines::Stop;

use super::Span;
use crate::budget;
use crate::value::List;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Symbol,
    Keyword,
    Identifier,
    /// `.name`
    Field,
    /// `$name`
    Binding,
    /// `@name`
    Format,
    Number,
    StringStart,
    /// A run of characters, or a run of escapes.
    StringText,
    InterpolationStart,
    InterpolationEnd,
    StringEnd,
    Invalid,
    End,
}

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

const KEYWORDS: [&str; 19] = [
    "and", "as", "break", "catch", "def", "elif", "else", "end", "foreach", "if", "import", "include",
    "label", "module", "or", "reduce", "then", "try", "$__loc__",
];

/// Longest first.
const SYMBOLS: [&str; 14] =
    ["?//", "//=", "//", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", ".."];

/// What has been opened and not closed.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Bracket { closer: u8 },
    String,
    Interpolation,
}

/// The tokens of `source`. The last is `End`, at the place of whatever came just before the end.
pub fn tokens(source: &str) -> Result<List<Token>, Stop> {
    let mut lexer = Lexer { open: Vec::new() };
    let mut tokens = List::<Token>::new();
    let mut span = 0..0;
    while span.end < source.len() {
        budget::spend(1)?;
        let rest = &source.as_bytes()[span.end..];
        let (kind, len) = if lexer.open.last() == Some(&Open::String) {
            lexer.in_string(rest)
        } else {
            lexer.in_code(rest)
        };
        span = span.end..source.ceil_char_boundary(span.end + len);
        if let Some(kind) = kind {
            tokens.push(Token { kind, span: span.clone() })?;
        }
    }
    tokens.push(Token { kind: Kind::End, span })?;
    Ok(tokens)
}

struct Lexer {
    open: Vec<Open>,
}

impl Lexer {
    fn in_string(&mut self, rest: &[u8]) -> (Option<Kind>, usize) {
        let (kind, len) = match rest {
            [b'"', ..] => {
                self.open.pop();
                (Kind::StringEnd, 1)
            }
            [b'\\', b'(', ..] => {
                self.open.push(Open::Interpolation);
                (Kind::InterpolationStart, 2)
            }
            [b'\\'] => (Kind::Invalid, 1),
            [b'\\', ..] => (Kind::StringText, escapes_len(rest)),
            _ => (Kind::StringText, run(rest, |byte| !matches!(byte, b'"' | b'\\'))),
        };
        (Some(kind), len)
    }

    /// The kind and length of the next token. Blanks and comments have no kind.
    fn in_code(&mut self, rest: &[u8]) -> (Option<Kind>, usize) {
        let (kind, len) = match *rest {
            [b' ' | b'\t' | b'\r' | b'\n', ..] => {
                return (None, run(rest, |byte| byte.is_ascii_whitespace()));
            }
            [b'#', ..] => return (None, comment_len(rest)),
            [b'.', next, ..] if starts_name(next) => (Kind::Field, 1 + run(&rest[1..], in_name)),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Kind::Number, number_len(rest)),
            [b'@', next, ..] if in_name(next) => (Kind::Format, 1 + run(&rest[1..], in_name)),
            [b'$', next, ..] if starts_name(next) => (Kind::Binding, 1 + name_len(&rest[1..])),
            [first, ..] if starts_name(first) => (Kind::Identifier, name_len(rest)),
            _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(symbol.as_bytes())) {
                Some(symbol) => (Kind::Symbol, symbol.len()),
                None => (self.single(rest[0]), 1),
            },
        };
        let is_keyword = KEYWORDS.iter().any(|keyword| keyword.as_bytes() == &rest[..len]);
        (Some(if is_keyword { Kind::Keyword } else { kind }), len)
    }

    fn single(&mut self, byte: u8) -> Kind {
        match byte {
            b'"' => {
                self.open.push(Open::String);
                return Kind::StringStart;
            }
            b'(' => self.open.push(Open::Bracket { closer: b')' }),
            b'[' => self.open.push(Open::Bracket { closer: b']' }),
            b'{' => self.open.push(Open::Bracket { closer: b'}' }),
            b')' | b']' | b'}' => match self.open.pop() {
                Some(Open::Interpolation) if byte == b')' => return Kind::InterpolationEnd,
                Some(Open::Bracket { closer }) if closer == byte => {}
                _ => return Kind::Invalid,
            },
            _ if b".?=;,:|+-*/%$<>".contains(&byte) => {}
            _ => return Kind::Invalid,
        }
        Kind::Symbol
    }
}

fn run(bytes: &[u8], accept: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| accept(**byte)).count()
}

fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The length of a name with any `module::` prefixes.
fn name_len(bytes: &[u8]) -> usize {
    let mut len = run(bytes, in_name);
    while matches!(bytes[len..], [b':', b':', next, ..] if starts_name(next)) {
        len += 2 + run(&bytes[len + 2..], in_name);
    }
    len
}

fn number_len(bytes: &[u8]) -> usize {
    let digits = |from: usize| from + run(&bytes[from..], |byte| byte.is_ascii_digit());
    let whole = digits(0);
    let len = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
    match bytes[len..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(len + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(len + 2),
        _ => len,
    }
}

/// A backslash at the end of a line continues a comment.
fn comment_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    loop {
        len += match bytes[len..] {
            [] | [b'\n', ..] => return len,
            [b'\\', b'\r', b'\n', ..] => 3,
            [b'\\', b'\\' | b'\n', ..] => 2,
            _ => 1,
        };
    }
}

/// Escapes are taken together so that the halves of a surrogate pair stay together.
fn escapes_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    loop {
        len += match &bytes[len..] {
            [b'\\', b'u', digits @ ..] => {
                2 + run(&digits[..digits.len().min(4)], |b| b.is_ascii_alphanumeric())
            }
            [b'\\', next, ..] if *next != b'(' => 2,
            _ => return len,
        };
    }
}
