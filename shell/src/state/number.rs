//! Parsing the numbers that variables and arguments hold, without evaluating arithmetic.

/// Parses a decimal integer as bash's builtins do: a sign, leading zeros and surrounding blanks are allowed.
pub fn parse_number(text: &[u8]) -> Option<i64> {
    let blanks = text.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    str::from_utf8(text[..text.len() - blanks].trim_ascii_start()).ok()?.parse().ok()
}

/// Parses text that arithmetic would read as one decimal number. Returns `None` for anything that needs the
/// evaluator: a leading zero, which means octal, blanks, or enough digits to overflow.
#[inline]
pub fn plain_number(text: &[u8]) -> Option<i64> {
    let (sign, digits) = if let [b'-', digits @ ..] = text { (-1, digits) } else { (1, text) };
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) || digits.len() > 18 {
        return None;
    }
    let add = |sum: i64, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    Some(sign * digits.iter().try_fold(0, add)?)
}

/// Parses a position in a directory stack of `len` entries: `+N` or `N` from the top, or `-N` from the
/// bottom. Returns `None` if the text is not of that form, and `Some(None)` if the position is out of range.
pub fn stack_position(text: &[u8], len: usize) -> Option<Option<usize>> {
    let digits = text.strip_prefix(b"+").or(text.strip_prefix(b"-")).unwrap_or(text);
    let count =
        usize::try_from(parse_number(digits).filter(|_| digits.iter().all(u8::is_ascii_digit))?).ok()?;
    Some((count < len).then(|| if text[0] == b'-' { len - 1 - count } else { count }))
}
