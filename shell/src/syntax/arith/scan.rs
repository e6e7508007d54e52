//! The tokens of shell arithmetic.

use std::ops::Range;

use super::Binary;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token {
    End,
    Number(i64),
    Name {
        name: Range<usize>,
        subscript: Option<Range<usize>>,
    },
    Binary(Binary),
    /// `=`, or with an operator a compound assignment such as `+=`.
    Assign(Option<Binary>),
    /// `++` or `--` before a name, with the amount that it adds.
    Prefix(i64),
    /// `++` or `--` after a name, with the amount that it adds.
    Postfix(i64),
    And,
    Or,
    /// One of `! ~ ? : , ( )`.
    Mark(u8),
}

/// An invalid token: bash's text for the problem, and the offset at which its message stops quoting the
/// expression.
pub(super) struct Malformed {
    pub problem: &'static str,
    pub end: usize,
}

pub(super) const OPERAND_EXPECTED: &str = "syntax error: operand expected";

pub(super) fn skip_blanks(text: &[u8], from: usize) -> usize {
    from + text[from..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n')).count()
}

/// Reads the token at `start`, and returns it with the offset of its end.
pub(super) fn scan(text: &[u8], start: usize, previous: &Token) -> Result<(Token, usize), Malformed> {
    use Binary::*;
    let (token, length) = match &text[start..] {
        [] => (Token::End, 0),
        [b'0'..=b'9', ..] => return number(text, start),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => return name(text, start),
        [b'=', b'=', ..] => (Token::Binary(Equal), 2),
        [b'!', b'=', ..] => (Token::Binary(NotEqual), 2),
        [b'<', b'=', ..] => (Token::Binary(LessOrEqual), 2),
        [b'>', b'=', ..] => (Token::Binary(GreaterOrEqual), 2),
        [b'<', b'<', rest @ ..] => maybe_assigning(ShiftLeft, 2, rest),
        [b'>', b'>', rest @ ..] => maybe_assigning(ShiftRight, 2, rest),
        [b'<', ..] => (Token::Binary(Less), 1),
        [b'>', ..] => (Token::Binary(Greater), 1),
        [b'&', b'&', ..] => (Token::And, 2),
        [b'|', b'|', ..] => (Token::Or, 2),
        [b'*', b'*', ..] => (Token::Binary(Power), 2),
        [b'+', b'+', ..] => step(text, start, previous, 1, Add),
        [b'-', b'-', ..] => step(text, start, previous, -1, Subtract),
        [b'+', rest @ ..] => maybe_assigning(Add, 1, rest),
        [b'-', rest @ ..] => maybe_assigning(Subtract, 1, rest),
        [b'*', rest @ ..] => maybe_assigning(Multiply, 1, rest),
        [b'/', rest @ ..] => maybe_assigning(Divide, 1, rest),
        [b'%', rest @ ..] => maybe_assigning(Remainder, 1, rest),
        [b'&', rest @ ..] => maybe_assigning(BitAnd, 1, rest),
        [b'^', rest @ ..] => maybe_assigning(BitXor, 1, rest),
        [b'|', rest @ ..] => maybe_assigning(BitOr, 1, rest),
        [b'=', ..] => (Token::Assign(None), 1),
        [mark @ (b'!' | b'~' | b'?' | b':' | b',' | b'(' | b')'), ..] => (Token::Mark(*mark), 1),
        _ => {
            let after_operand = matches!(previous, Token::Number(_) | Token::Name { .. });
            let problem =
                if after_operand { "syntax error: invalid arithmetic operator" } else { OPERAND_EXPECTED };
            return Err(Malformed { problem, end: text.len() });
        }
    };
    Ok((token, start + length))
}

/// The token for an operator of `length` bytes, or for its compound assignment if `rest` starts with `=`.
fn maybe_assigning(operator: Binary, length: usize, rest: &[u8]) -> (Token, usize) {
    match rest.first() {
        Some(b'=') => (Token::Assign(Some(operator)), length + 1),
        _ => (Token::Binary(operator), length),
    }
}

/// The token for `++` or `--`, with its length. They are one token only next to a name, so `1++2` is 3.
fn step(text: &[u8], start: usize, previous: &Token, delta: i64, sign: Binary) -> (Token, usize) {
    if matches!(previous, Token::Name { .. }) {
        return (Token::Postfix(delta), 2);
    }
    match text.get(skip_blanks(text, start + 2)) {
        Some(byte) if byte.is_ascii_alphabetic() || *byte == b'_' => (Token::Prefix(delta), 2),
        _ => (Token::Binary(sign), 1),
    }
}

fn name(text: &[u8], start: usize) -> Result<(Token, usize), Malformed> {
    let end = start + text[start..].iter().take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count();
    if text.get(end) != Some(&b'[') {
        return Ok((Token::Name { name: start..end, subscript: None }, end));
    }
    let close =
        closing_bracket(text, end).ok_or(Malformed { problem: "bad array subscript", end: text.len() })?;
    Ok((Token::Name { name: start..end, subscript: Some(end + 1..close) }, close + 1))
}

/// The offset of the `]` that balances the `[` at `open`. Quoted and escaped brackets do not count.
pub fn closing_bracket(text: &[u8], open: usize) -> Option<usize> {
    let (mut at, mut depth, mut quote) = (open, 0_usize, None);
    loop {
        match (*text.get(at)?, quote) {
            (b'\\', None | Some(b'"' | b'`')) => at += 1,
            (byte, Some(closer)) if byte == closer => quote = None,
            (byte @ (b'\'' | b'"' | b'`'), None) => quote = Some(byte),
            (b'[', None) => depth += 1,
            (b']', None) if depth == 1 => return Some(at),
            (b']', None) => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn number(text: &[u8], start: usize) -> Result<(Token, usize), Malformed> {
    let is_digit = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'#' | b'@' | b'_');
    let end = start + text[start..].iter().take_while(is_digit).count();
    let value = value_of(&text[start..end]).map_err(|problem| Malformed { problem, end })?;
    Ok((Token::Number(value), end))
}

/// The value of a decimal, octal, hexadecimal or `base#digits` literal. The error is bash's text for the
/// problem.
fn value_of(literal: &[u8]) -> Result<i64, &'static str> {
    let (mut base, mut has_base, digits) = match literal {
        [b'0', b'x' | b'X', digits @ ..] => (16, true, digits),
        [b'0', digits @ ..] => (8, true, digits),
        _ => (10, false, literal),
    };
    let mut value = 0_i64;
    for (index, &byte) in digits.iter().enumerate() {
        let digit = match byte {
            b'#' if has_base => return Err("invalid number"),
            b'#' if !(2..=64).contains(&value) => return Err("invalid arithmetic base"),
            b'#' if matches!(digits.get(index + 1), None | Some(b'#')) => {
                return Err("invalid integer constant");
            }
            b'#' => {
                (base, has_base, value) = (value, true, 0);
                continue;
            }
            b'0'..=b'9' => byte - b'0',
            b'a'..=b'z' => byte - b'a' + 10,
            b'A'..=b'Z' => byte - b'A' + if base <= 36 { 10 } else { 36 },
            b'@' => 62,
            _ => 63,
        };
        if i64::from(digit) >= base {
            return Err("value too great for base");
        }
        value = value.wrapping_mul(base).wrapping_add(digit.into());
    }
    Ok(value)
}
