//! The syntax of a configuration file.

use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::{Setting, place};
use crate::bytes::is_space;
use crate::fail::Result;
use crate::repo::Git;

pub enum Part {
    /// A header, with the section's name as keys have it. `[a.b]` is the old form, which ignores case.
    Section {
        name: Vec<u8>,
        is_old_form: bool,
    },
    /// The setting with this number.
    Setting(usize),
    Comment,
}

#[derive(Default)]
pub struct Parsed {
    pub settings: Vec<Setting>,
    /// All that the file has but white space, in order.
    pub parts: Vec<(Range<usize>, Part)>,
}

fn parse_header(text: &[u8], at: &mut usize) -> Option<Vec<u8>> {
    let rest = &text[*at + 1..];
    let len = rest.iter().position(|&byte| !byte.is_ascii_alphanumeric() && !b"-.".contains(&byte))?;
    let mut name = rest[..len].to_ascii_lowercase();
    let mut bytes = rest[len..].iter();
    if rest[len] != b']' {
        bytes.find(|byte| !b" \t".contains(byte)).filter(|&&byte| byte == b'"')?;
        name.push(b'.');
        loop {
            match *bytes.next()? {
                b'"' => break,
                b'\n' => return None,
                b'\\' => name.push(*bytes.next()?),
                byte => name.push(byte),
            }
        }
    }
    bytes.next().filter(|&&byte| byte == b']')?;
    *at = text.len() - bytes.len();
    (!name.is_empty()).then_some(name)
}

fn parse_value(text: &[u8], at: &mut usize) -> Option<Vec<u8>> {
    let (mut value, mut kept, mut in_quotes, mut in_comment) = (Vec::new(), 0, false, false);
    while let Some(&byte) = text.get(*at) {
        *at += 1;
        match byte {
            b'\n' => break,
            _ if in_comment => continue,
            b'#' | b';' if !in_quotes => in_comment = true,
            _ if is_space(byte) && !in_quotes => value.extend((!value.is_empty()).then_some(byte)),
            b'"' => (in_quotes, kept) = (!in_quotes, value.len()),
            b'\\' => {
                *at += usize::from(text[*at..].starts_with(b"\r\n"));
                value.extend(match *text.get(*at).unwrap_or(&b'\n') {
                    b'\n' => None,
                    b'n' => Some(b'\n'),
                    b't' => Some(b'\t'),
                    b'b' => Some(8),
                    same @ (b'"' | b'\\') => Some(same),
                    _ => return None,
                });
                (*at, kept) = (text.len().min(*at + 1), value.len());
            }
            _ => {
                value.push(byte);
                kept = value.len();
            }
        }
    }
    value.truncate(kept);
    (!in_quotes).then_some(value)
}

impl Git {
    pub fn parse_config(&mut self, text: &[u8], file: &[u8], scope: &'static str) -> Result<Parsed> {
        self.parse_from(text, cat!("file:", self.shown_path(file)).into(), scope)
    }

    /// Parses text that came from `origin`, which is worded as `--show-origin` shows it.
    pub fn parse_from(&mut self, text: &[u8], origin: Arc<[u8]>, scope: &'static str) -> Result<Parsed> {
        let (mut parsed, mut section, mut line) = (Parsed::default(), Vec::new(), 1);
        let mut at = if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        while let Some(&byte) = text.get(at) {
            let start = at;
            let bad = || fatal!("bad config line ", line, " in ", place(&origin));
            let part = match byte {
                _ if is_space(byte) => {
                    (at, line) = (at + 1, line + usize::from(byte == b'\n'));
                    continue;
                }
                b'#' | b';' => {
                    at += text[at..].find_byte(b'\n').unwrap_or(text.len() - at);
                    Part::Comment
                }
                b'[' => {
                    section = parse_header(text, &mut at).ok_or_else(bad)?;
                    Part::Section { name: section.clone(), is_old_form: text[at - 2] != b'"' }
                }
                _ if byte.is_ascii_alphabetic() => {
                    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'-';
                    at += text[at..].iter().take_while(is_in_name).count();
                    let dot = if section.is_empty() { "" } else { "." };
                    let key = cat!(section, dot, text[start..at].to_ascii_lowercase());
                    at += text[at..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
                    let next = text.get(at);
                    at += usize::from(next.is_some());
                    let value = match next {
                        None | Some(b'\n') => None,
                        Some(b'=') => Some(parse_value(text, &mut at).ok_or_else(bad)?),
                        _ => return Err(bad()),
                    };
                    let origin = origin.clone();
                    parsed.settings.push(Setting { key, value, scope, origin, line, is_included: false });
                    Part::Setting(parsed.settings.len() - 1)
                }
                _ => return Err(bad()),
            };
            self.charge(section.len() + at - start)?;
            line += text[start..at].find_iter("\n").count();
            parsed.parts.push((start..at, part));
        }
        Ok(parsed)
    }
}
