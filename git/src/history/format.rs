//! The `%` placeholders of `--format`.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use super::pretty::{Pretty, Subject};
use crate::bytes::{number, trim_end, width};
use crate::date::Style;
use crate::fail::{Result, refuse};
use crate::repo::Git;
use crate::store::object::{Person, header_field, skip_blank_lines, split_subject};

/// `%<(20,trunc)` and its like, which apply to the next placeholder.
struct Padding<'a> {
    align: &'a [u8],
    columns: usize,
    cut: &'a [u8],
}

/// As many of these characters as fit.
fn fit<'a>(chars: impl Iterator<Item = &'a [u8]>, mut room: usize) -> Vec<&'a [u8]> {
    chars.take_while(|one| room.checked_sub(width(one)).map(|left| room = left).is_some()).collect()
}

impl<'a> Padding<'a> {
    /// Reads one from the start of `text`, where the line so far has `used` columns.
    fn parse(text: &mut &'a [u8], used: usize) -> Option<Self> {
        let (spec, rest) = text.split_once_str(")")?;
        let (align, inner) = spec.split_once_str("(")?;
        let (columns, cut) = inner.split_once_str(",").unwrap_or((inner, b""));
        let columns = number::<usize>(columns).filter(|columns| (1..=16384).contains(columns))?;
        let (align, columns) =
            align.strip_suffix(b"|").map_or((align, columns), |align| (align, columns.saturating_sub(used)));
        let is_known = matches!(align, b"<" | b">" | b"><" | b">>")
            && matches!(cut, b"" | b"trunc" | b"ltrunc" | b"mtrunc");
        is_known.then(|| *text = rest).map(|()| Self { align, columns, cut })
    }

    fn apply(&self, text: &[u8]) -> Vec<u8> {
        let Some(spare) = self.columns.checked_sub(width(text)) else {
            let chars = || text.char_indices().map(|(start, end, _)| &text[start..end]);
            let room = self.columns.saturating_sub(2);
            let head = match self.cut {
                b"" => return text.to_vec(),
                b"trunc" => room,
                b"ltrunc" => 0,
                _ => (self.columns / 2).saturating_sub(1),
            };
            let tail: Vec<_> = fit(chars().rev(), room - head).into_iter().rev().collect();
            return cat!(fit(chars(), head).concat(), "..", tail.concat());
        };
        let before = match self.align {
            b"<" => 0,
            b"><" => spare / 2,
            _ => spare,
        };
        cat!(" ".repeat(before), text, " ".repeat(spare - before))
    }
}

/// The `Key: value` lines that make a message's last paragraph, if that is what it is.
pub fn trailers(message: &[u8]) -> Vec<(&[u8], Vec<u8>)> {
    let Some((_, last)) = trim_end(skip_blank_lines(message)).rsplit_once_str("\n\n") else {
        return Vec::new();
    };
    let (mut found, mut others) = (Vec::<(&[u8], Vec<u8>)>::new(), 0);
    for line in last.lines() {
        let is_key = |key: &[u8]| {
            !key.is_empty() && trim_end(key).iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match (line.split_once_str(":"), found.last_mut()) {
            (_, Some(last)) if line.starts_with(b" ") || line.starts_with(b"\t") => put!(last.1, "\n", line),
            (Some((key, value)), _) if is_key(key) => {
                found.push((trim_end(key), value.trim_ascii().to_vec()))
            }
            _ => others += 1,
        }
    }
    let is_signed = found.iter().any(|trailer| trailer.0 == b"Signed-off-by");
    if others == 0 || is_signed && found.len() * 3 >= others { found } else { Vec::new() }
}

fn format_trailers(message: &[u8], options: &[u8]) -> Result<Vec<u8>> {
    let (mut found, mut keys, mut separator, mut parts) = (trailers(message), Vec::new(), None, (true, true));
    for option in options.split_str(",") {
        match option.split_once_str("=").unwrap_or((option, b"true")) {
            (b"" | b"only", b"true") => {}
            (b"key", key) => keys.push(key.strip_suffix(b":").unwrap_or(key)),
            (b"separator", text) => {
                separator = Some(
                    text.replace("%n", "\n").replace("%x2C", ",").replace("%x2c", ",").replace("%x00", "\0"),
                )
            }
            (b"valueonly", b"true") => parts.0 = false,
            (b"keyonly", b"true") => parts.1 = false,
            (b"unfold", b"true") => found
                .iter_mut()
                .for_each(|trailer| trailer.1 = bstr::join(" ", trailer.1.lines().map(<[u8]>::trim_ascii))),
            _ => return Err(refuse(format_args!("the option '{}' of %(trailers)", option.as_bstr()))),
        }
    }
    found.retain(|trailer| keys.is_empty() || keys.iter().any(|key| key.eq_ignore_ascii_case(trailer.0)));
    let lines = found.into_iter().map(|(key, value)| match parts {
        (true, true) => cat!(key, ": ", value),
        (true, false) => key.to_vec(),
        _ => value,
    });
    Ok(separator.map_or_else(
        || lines.clone().flat_map(|line| cat!(line, "\n")).collect(),
        |separator| bstr::join(separator, lines.clone()),
    ))
}

/// A subject as a file name.
fn slug(subject: &[u8]) -> Vec<u8> {
    let words = subject
        .split(|&byte| !byte.is_ascii_alphanumeric() && !b"._".contains(&byte))
        .filter(|word| !word.is_empty());
    let mut slug = bstr::join("-", words);
    slug.dedup_by(|a, b| *a == b'.' && *b == b'.');
    slug.truncate(slug.rfind_not_byteset(b".-").map_or(0, |last| last + 1));
    slug
}

impl Git {
    fn person_part(&self, person: Person, part: u8, pretty: &Pretty) -> Result<Option<Vec<u8>>> {
        let person = if b"NEL".contains(&part) { self.mapped(person)? } else { person };
        let style = match part {
            b'n' | b'N' => return Ok(Some(person.name)),
            b'e' | b'E' => return Ok(Some(person.email)),
            b'l' | b'L' => return Ok(person.email.split_str("@").next().map(<[u8]>::to_vec)),
            b'd' => return self.pretty_date(&person, pretty).map(Some),
            b'D' => "rfc",
            b'r' => "relative",
            b't' => "unix",
            b'i' => "iso",
            b'I' => "iso-strict",
            b's' => "short",
            b'h' => "human",
            _ => return Ok(None),
        };
        self.show_date(person.date, &Style::named(style)).map(Some)
    }

    /// What the placeholder at the start of `text` stands for, and its length.
    async fn placeholder(
        &mut self,
        text: &[u8],
        subject: &Subject<'_>,
        pretty: &Pretty,
    ) -> Result<Option<(Vec<u8>, usize)>> {
        let (commit, logged) = (subject.commit, subject.logged.as_ref());
        let bracketed = text.find_byte(b')').map_or(&[][..], |end| &text[..=end]);
        let value = match text {
            [b'n', ..] => cat!("\n"),
            [b'H', ..] => cat!(commit.id),
            [b'T', ..] => cat!(commit.tree),
            [b'h', ..] => self.abbreviate(commit.id, pretty.digits).await?.into(),
            [b't', ..] => self.abbreviate(commit.tree, pretty.digits).await?.into(),
            [letter @ (b'P' | b'p'), ..] => {
                let mut ids = Vec::new();
                for &parent in subject.parents {
                    ids.push(
                        self.abbreviate(parent, if *letter == b'P' { Some(40) } else { pretty.digits })
                            .await?,
                    );
                }
                ids.join(" ").into()
            }
            [b's', ..] => commit.subject(),
            [b'f', ..] => slug(skip_blank_lines(commit.message()).lines().next().unwrap_or_default()),
            [b'b', ..] => split_subject(commit.message()).1.to_vec(),
            [b'B', ..] => commit.message().to_vec(),
            [b'e', ..] => header_field(&commit.data, "encoding").unwrap_or_default().to_vec(),
            [b'm', ..] => cat!(subject.side),
            [b'N', ..] => match self.notes_tree().await? {
                Some(tree) => self.note(tree, commit.id).await?.unwrap_or_default().to_vec(),
                None => Vec::new(),
            },
            [letter @ (b'd' | b'D'), ..] => {
                match self.decoration(commit.id, pretty.decorates == Some(true)).await? {
                    names if *letter == b'D' || names.is_empty() => names,
                    names => cat!(" (", names, ")"),
                }
            }
            [role @ (b'a' | b'c'), part, ..] => {
                let person = commit.person(if *role == b'a' { "author" } else { "committer" });
                return Ok(self.person_part(person, *part, pretty)?.map(|value| (value, 2)));
            }
            [b'g', part @ (b'd' | b'D' | b's' | b'n' | b'N' | b'e' | b'E'), ..] => {
                let value = match (logged, part) {
                    (None, _) => Vec::new(),
                    (Some(logged), b'd') => self.selector(logged, logged.short_name, pretty)?,
                    (Some(logged), b'D') => self.selector(logged, logged.name, pretty)?,
                    (Some(logged), b's') => logged.entry.message.clone(),
                    (Some(logged), _) => {
                        self.person_part(logged.entry.who.clone(), *part, pretty)?.unwrap_or_default()
                    }
                };
                return Ok(Some((value, 2)));
            }
            [b'x', high, low, ..] => {
                let digits = char::from(*high).to_digit(16).zip(char::from(*low).to_digit(16));
                return Ok(digits.map(|(high, low)| (vec![(high * 16 + low) as u8], 3)));
            }
            [b'G', b'?', ..] if header_field(&commit.data, "gpgsig").is_none() => {
                return Ok(Some((cat!("N"), 2)));
            }
            _ if let Some(options) = bracketed.strip_prefix(b"(trailers") => {
                let options = &options[usize::from(options[0] == b':')..options.len() - 1];
                return Ok(Some((format_trailers(commit.message(), options)?, bracketed.len())));
            }
            [b'G' | b'S' | b'w', ..] | [b'C', b'(', b'a', b'l', ..] | [b'(', b'd', b'e', ..] => {
                return Err(refuse(format_args!(
                    "the placeholder %{}",
                    text[..bracketed.len().clamp(2, 20).min(text.len())].as_bstr()
                )));
            }
            _ => return Ok(None),
        };
        Ok(Some((value, 1)))
    }

    pub async fn format_commit(
        &mut self,
        mut text: &[u8],
        subject: &Subject<'_>,
        pretty: &Pretty,
    ) -> Result<Vec<u8>> {
        let (mut out, mut padding, mut charge) = (Vec::new(), None, self.meter.charge());
        while let Some((before, rest)) = text.split_once_str("%") {
            put!(out, before);
            text = rest;
            self.meter.spend(1 + (text.len() + out.len()) / 256)?;
            let (sign, rest) = rest
                .split_first()
                .filter(|(sign, _)| b"+- ".contains(sign))
                .map_or((0, rest), |(&sign, rest)| (sign, rest));
            // Nothing is a terminal, so colours are empty.
            let named = ["Cred", "Cgreen", "Cblue", "Creset"]
                .iter()
                .find_map(|name| rest.strip_prefix(name.as_bytes()));
            let spelled = rest
                .strip_prefix(b"C(")
                .filter(|inner| !inner.starts_with(b"always"))
                .and_then(|inner| inner.split_once_str(")"));
            if let Some(after) = named.or(spelled.map(|parts| parts.1)) {
                text = after;
            } else if matches!(text.first(), Some(b'<' | b'>'))
                && let Some(next) =
                    Padding::parse(&mut text, width(out.rsplit_str("\n").next().unwrap_or_default()))
            {
                padding = Some(next);
            } else if let Some((value, len)) = self.placeholder(rest, subject, pretty).await? {
                let value = padding.take().map_or_else(|| value.clone(), |padding| padding.apply(&value));
                charge.set(2 * (out.len() + value.len()))?;
                match sign {
                    b'-' if value.is_empty() => {
                        out.truncate(out.rfind_not_byteset(b"\n").map_or(0, |last| last + 1))
                    }
                    b'+' | b' ' if !value.is_empty() => out.push(if sign == b'+' { b'\n' } else { b' ' }),
                    _ => {}
                }
                put!(out, value);
                text = &rest[len..];
            } else {
                out.push(b'%');
                text = text.strip_prefix(b"%").unwrap_or(text);
            }
        }
        Ok(cat!(out, text))
    }
}
