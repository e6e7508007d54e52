//! The little language of `env -S`, which lets a `#!` line hold several arguments.

use bstr::ByteSlice;
use hermitsh_kernel::{Error, Metering, Process, Result};

pub fn split(p: &Process, mut text: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut words, mut word, mut quote, mut expanded) = (Vec::new(), None::<Vec<u8>>, None, 0);
    while let Some(&byte) = text.split_off_first() {
        let literal = match (byte, quote) {
            (b'"' | b'\'', None) => {
                (quote, word) = (Some(byte), Some(word.unwrap_or_default()));
                continue;
            }
            _ if quote == Some(byte) => {
                quote = None;
                continue;
            }
            (b'#', None) if word.is_none() => break,
            (_, None) if byte.is_ascii_whitespace() || byte == 11 => None,
            (b'\\', Some(b'\'')) if !matches!(text.first(), Some(b'\\' | b'\'')) => Some(byte),
            (b'\\', _) => match text.split_off_first() {
                Some(b'c') => break,
                Some(b'_') => quote.map(|_| b' '),
                escaped => Some(unescape(escaped)?),
            },
            (b'$', None | Some(b'"')) => {
                let name;
                (name, text) = text
                    .strip_prefix(b"{")
                    .and_then(|rest| rest.split_once_str("}"))
                    .filter(|(name, _)| is_name(name))
                    .ok_or_else(|| {
                        Error::new(format!(
                            "only ${{VARNAME}} expansion is supported, error at: ${}",
                            text.as_bstr()
                        ))
                    })?;
                if let Some(value) = p.env().get(name) {
                    expanded += value.len();
                    p.meter().admit(expanded)?;
                    word.get_or_insert_default().extend(value);
                }
                continue;
            }
            _ => Some(byte),
        };
        match literal {
            Some(byte) => word.get_or_insert_default().push(byte),
            None => words.extend(word.take()),
        }
    }
    if quote.is_some() {
        return Err(Error::new("no terminating quote in -S string"));
    }
    words.extend(word);
    Ok(words)
}

fn is_name(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn unescape(escaped: Option<&u8>) -> Result<u8> {
    Ok(match escaped {
        Some(&byte @ (b'"' | b'#' | b'$' | b'\'' | b'\\')) => byte,
        Some(b'f') => 12,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(b'v') => 11,
        Some(other) => {
            return Err(Error::new(format!("invalid sequence '\\{}' in -S", other.escape_ascii())));
        }
        None => return Err(Error::new("invalid backslash at end of string in -S")),
    })
}
