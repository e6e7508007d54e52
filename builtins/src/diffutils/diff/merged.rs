//! `diff -D` and the group and line formats: both files merged into one.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Result};

use super::align::Change;
use super::print::{Printer, with_common_lines};

/// Each list is for old, new and unchanged lines; groups also have a format for changed ones.
pub struct Formats {
    lines: [Vec<u8>; 3],
    groups: [Vec<u8>; 4],
}

impl Formats {
    pub fn new(args: &Args) -> Self {
        let any_line = args.value("line-format").unwrap_or(b"%l\n");
        let lines = ["old-line-format", "new-line-format", "unchanged-line-format"];
        let lines = lines.map(|name| args.value(name).unwrap_or(any_line).to_vec());
        let group = |option, conditional: &str| {
            let named = |name: &[u8]| conditional.as_bytes().replace("@", name.replace("%", "%%"));
            args.value(option).map(<[u8]>::to_vec).or(args.value("ifdef").map(named))
        };
        let changed = group("changed-group-format", "#ifndef @\n%<#else /* @ */\n%>#endif /* @ */\n");
        let old = group("old-group-format", "#ifndef @\n%<#endif /* ! @ */\n").or(changed.clone());
        let new = group("new-group-format", "#ifdef @\n%>#endif /* @ */\n").or(changed.clone());
        let (old, new) = (old.unwrap_or("%<".into()), new.unwrap_or("%>".into()));
        let changed = changed.unwrap_or([&old[..], &new].concat());
        Self {
            lines,
            groups: [old, new, group("unchanged-group-format", "%=").unwrap_or("%=".into()), changed],
        }
    }
}

/// The number that a letter stands for in a group format.
fn variable(letter: u8, group: &[Range<usize>; 2]) -> Option<usize> {
    let lines = &group[usize::from(letter.is_ascii_uppercase())];
    match letter.to_ascii_lowercase() {
        b'e' => Some(lines.start),
        b'f' => Some(lines.start + 1),
        b'l' => Some(lines.end),
        b'm' => Some(lines.end + 1),
        b'n' => Some(lines.len()),
        _ => None,
    }
}

/// Reads the `A=B?` of `%(A=B?THEN:ELSE)`.
fn condition<'a>(format: &'a [u8], group: &[Range<usize>; 2]) -> Option<(bool, &'a [u8])> {
    let (test, rest) = format.split_once_str("?")?;
    let (left, right) = test.split_once_str("=")?;
    let value = |text: &[u8]| match text {
        [letter] if !letter.is_ascii_digit() => variable(*letter, group),
        _ => text.to_str().ok()?.parse().ok(),
    };
    Some((value(left)? == value(right)?, rest))
}

/// Text that is padded to a width, on the right if `left` is set.
struct Field {
    text: Vec<u8>,
    width: usize,
    left: bool,
    filler: u8,
}

/// Reads what follows a `%`, if it is `%`, a quoted character or a number such as `-3dn`.
fn field(format: &[u8], variable: impl Fn(u8) -> Option<usize>) -> Option<(Field, &[u8])> {
    let character = |byte| Field { text: vec![byte], width: 0, left: false, filler: b' ' };
    match format {
        [b'%', rest @ ..] => return Some((character(b'%'), rest)),
        [b'c', b'\'', b'\\', rest @ ..] => {
            let (digits, rest) = rest.split_once_str("'")?;
            return Some((character(u8::from_str_radix(digits.to_str().ok()?, 8).ok()?), rest));
        }
        [b'c', b'\'', byte, b'\'', rest @ ..] => return Some((character(*byte), rest)),
        _ => {}
    }
    let (sizes, rest) = format.split_at(format.find_not_byteset("-.0123456789")?);
    let [conversion, letter, rest @ ..] = rest else { return None };
    let (sizes, value) = (sizes.to_str().ok()?, variable(*letter)?);
    let (width, digits) = sizes.split_once('.').unwrap_or((sizes, ""));
    let digits = usize::from(digits.parse::<u8>().unwrap_or(0));
    let text = match conversion {
        b'd' => format!("{value:0digits$}"),
        b'o' => format!("{value:0digits$o}"),
        b'x' => format!("{value:0digits$x}"),
        b'X' => format!("{value:0digits$X}"),
        _ => return None,
    };
    let (left, filler) = (width.starts_with('-'), if width.starts_with('0') { b'0' } else { b' ' });
    Some((
        Field { text: text.into(), width: width.trim_start_matches('-').parse().unwrap_or(0), left, filler },
        rest,
    ))
}

impl Printer<'_> {
    pub async fn merged(&mut self, changes: &[Change]) -> Result<()> {
        let formats = &self.config.formats.groups;
        for [common, changed] in with_common_lines(changes, self.files) {
            if common.iter().any(|lines| !lines.is_empty()) {
                self.group(&formats[2], &common).await?;
            }
            match (changed[0].is_empty(), changed[1].is_empty()) {
                (false, true) => self.group(&formats[0], &changed).await?,
                (true, false) => self.group(&formats[1], &changed).await?,
                (false, false) => self.group(&formats[3], &changed).await?,
                (true, true) => {}
            }
        }
        Ok(())
    }

    async fn group(&mut self, mut format: &[u8], group: &[Range<usize>; 2]) -> Result<()> {
        // For each open condition: the byte that ends its branch, and whether output was on outside it.
        let (mut open, mut shown) = (Vec::new(), true);
        while let [byte, rest @ ..] = format {
            format = rest;
            self.p.tick().await;
            match (*byte, rest, open.last().copied()) {
                (b':', _, Some((b':', outer))) => {
                    open.pop();
                    open.push((b')', outer));
                    shown = outer && !shown;
                }
                (b')', _, Some((b')', outer))) => {
                    open.pop();
                    shown = outer;
                }
                (b'%', [b'(', rest @ ..], _) => {
                    let holds;
                    (holds, format) = condition(rest, group)
                        .ok_or_else(|| Error::new("invalid condition in a group format"))?;
                    open.push((b':', shown));
                    shown &= holds;
                }
                (b'%', [which @ (b'<' | b'>' | b'='), rest @ ..], _) => {
                    format = rest;
                    let kind = b"<>=".find_byte(*which).unwrap_or(0);
                    for index in group[kind % 2].clone().filter(|_| shown) {
                        self.formatted_line(kind, index).await?;
                    }
                }
                _ => format = self.piece(*byte, rest, shown, |letter| variable(letter, group)).await?,
            }
        }
        Ok(())
    }

    async fn formatted_line(&mut self, kind: usize, index: usize) -> Result<()> {
        let (line, mut format) = (self.files[kind % 2][index], &self.config.formats.lines[kind][..]);
        self.p.tick().await;
        while let [byte, rest @ ..] = format {
            format = match (byte, rest) {
                (b'%', [letter @ (b'l' | b'L'), rest @ ..]) => {
                    self.text(line.strip_suffix(b"\n").filter(|_| *letter == b'l').unwrap_or(line)).await?;
                    rest
                }
                _ => self.piece(*byte, rest, true, |letter| (letter == b'n').then_some(index + 1)).await?,
            };
        }
        Ok(())
    }

    /// Prints `byte`, or the field that it opens, and gives what remains of the format.
    async fn piece<'f>(
        &mut self,
        byte: u8,
        rest: &'f [u8],
        shown: bool,
        variable: impl Fn(u8) -> Option<usize>,
    ) -> Result<&'f [u8]> {
        let Some((field, rest)) = (byte == b'%').then(|| field(rest, variable)).flatten() else {
            self.p.write(&[byte][..usize::from(shown)]).await?;
            return Ok(rest);
        };
        if shown {
            let padding = field.width.saturating_sub(field.text.len());
            self.repeat(field.filler, if field.left { 0 } else { padding }).await?;
            self.p.write(&field.text).await?;
            self.repeat(b' ', if field.left { padding } else { 0 }).await?;
        }
        Ok(rest)
    }
}
