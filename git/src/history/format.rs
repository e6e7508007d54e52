//! The `%` placeholders of `--format`.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use super::decorate::{PUNCTUATION, Punctuation, usual_punctuation};
use super::layout::{Padding, Wrapping};
use super::pretty::{Pretty, Subject};
use crate::bytes::number;
use crate::color::{self, RESET, painted};
use crate::config::truth;
use crate::date::Style;
use crate::fail::{Result, refuse};
use crate::repo::Git;
use crate::store::object::{Person, header_field, skip_blank_lines, split_subject};

/// The byte that two hexadecimal digits at the start of `text` stand for.
pub fn hex_byte(text: &[u8]) -> Option<u8> {
    let digits = text.get(..2).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?;
    u8::from_str_radix(digits.to_str().ok()?, 16).ok()
}

/// The value of a placeholder's option, in which `%n`, `%x2C` and `%%` stand for bytes.
fn literal(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some((before, rest)) = text.split_once_str("%") {
        let (byte, len) = match rest {
            [b'n', ..] => (b'\n', 1),
            [b'x', digits @ ..] if let Some(byte) = hex_byte(digits) => (byte, 3),
            _ => (b'%', usize::from(rest.starts_with(b"%"))),
        };
        put!(out, before, [byte][..]);
        text = &rest[len..];
    }
    cat!(out, text)
}

fn punctuation(options: &[u8]) -> Option<Punctuation> {
    let mut marks = usual_punctuation();
    for option in options.split_str(",").filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once_str("=").unwrap_or((option, b""));
        marks[PUNCTUATION.iter().position(|known| known.0.as_bytes() == name)?] = literal(value);
    }
    Some(marks)
}

/// What a `%C` at the start of `text` writes, and its length. `is_auto` says whether ids and names are coloured.
fn color_code(text: &[u8], is_on: bool, is_auto: &mut bool) -> Result<Option<(Vec<u8>, usize)>> {
    let named =
        ["red", "green", "blue", "reset"].into_iter().find(|name| text[1..].starts_with(name.as_bytes()));
    let spelled = text.strip_prefix(b"C(").and_then(|rest| rest.split_once_str(")"));
    let (words, len) = match (named, spelled) {
        (Some(name), _) => (name.as_bytes(), name.len() + 1),
        (_, Some((words, _))) => (words, words.len() + 3),
        _ => return Ok(None),
    };
    *is_auto = is_on && words == b"auto";
    let words = match words.strip_prefix(b"always,") {
        Some(words) => words,
        None if !is_on => b"",
        None if *is_auto => b"reset",
        None => words.strip_prefix(b"auto,").unwrap_or(words),
    };
    let bad =
        || exit!(128, "error: invalid color value: ", words, "\nfatal: unable to parse --pretty format");
    Ok(Some((color::parse(words).ok_or_else(bad)?.into(), len)))
}

/// A subject as a file name.
pub fn slug(subject: &[u8]) -> Vec<u8> {
    let words = subject
        .split(|&byte| !byte.is_ascii_alphanumeric() && !b"._".contains(&byte))
        .filter(|word| !word.is_empty());
    let mut slug = bstr::join("-", words);
    slug.dedup_by(|a, b| *a == b'.' && *b == b'.');
    slug.truncate(slug.rfind_not_byteset(b".-").map_or(0, |last| last + 1));
    slug
}

impl Git {
    /// What `%(trailers:OPTIONS)` stands for, unless the options are malformed.
    pub fn format_trailers(&self, message: &[u8], options: &[u8]) -> Result<Option<Vec<u8>>> {
        const SWITCHES: [&str; 4] = ["only", "unfold", "keyonly", "valueonly"];
        let (mut switches, mut keys, mut separator, mut joint) = ([false; 4], Vec::new(), None, None);
        for option in options.split_str(",").filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once_str("=").map_or((option, None), |it| (it.0, Some(it.1)));
            match (name, value, SWITCHES.iter().position(|known| known.as_bytes() == name).zip(truth(value)))
            {
                (b"key", Some(key), _) => {
                    keys.push(key.strip_suffix(b":").unwrap_or(key));
                    switches[0] = true;
                }
                (b"separator", ..) => separator = Some(literal(value.unwrap_or_default())),
                (b"key_value_separator", ..) => joint = Some(literal(value.unwrap_or_default())),
                (.., Some((at, is_on))) => switches[at] = is_on,
                _ => return Ok(None),
            }
        }
        let (syntax, [only, unfolds, key_only, value_only]) = (self.trailer_syntax()?, switches);
        let block = &message[syntax.block(message, false)];
        if switches == [false; 4] && keys.is_empty() && separator.is_none() && joint.is_none() {
            return Ok(Some(block.to_vec()));
        }
        self.meter.admit(block.len().saturating_mul(1 + options.len()))?;
        let mut lines = Vec::new();
        for mut trailer in syntax.parse(block) {
            let key = trailer.key.trim_end_with(|end| end == ':' || end == ' ');
            let is_wanted = keys.is_empty() || keys.iter().any(|wanted| wanted.eq_ignore_ascii_case(key));
            if unfolds && !key.is_empty() {
                trailer.value = bstr::join(" ", trailer.value.lines().map(<[u8]>::trim_ascii));
            }
            lines.push(match (key_only, value_only) {
                _ if if key.is_empty() { only } else { !is_wanted } => continue,
                _ if key.is_empty() => trailer.value,
                (true, true) => Vec::new(),
                (true, false) => trailer.key,
                (false, true) => trailer.value,
                _ if let Some(joint) = &joint => cat!(trailer.key, joint, trailer.value),
                _ => syntax.line(&trailer).strip_suffix(b"\n").unwrap_or_default().to_vec(),
            });
        }
        let end = if separator.is_none() && !lines.is_empty() { "\n" } else { "" };
        Ok(Some(cat!(bstr::join(separator.unwrap_or(cat!("\n")), lines), end)))
    }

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
        is_colored: bool,
    ) -> Result<Option<(Vec<u8>, usize)>> {
        let (commit, logged) = (subject.commit, subject.logged.as_ref());
        let (is_full, mut marks) = (pretty.decorates == Some(true), usual_punctuation());
        let value = match text {
            [b'n', ..] => cat!("\n"),
            [letter @ (b'H' | b'h'), ..] => {
                let color = if is_colored { self.color("diff", "commit", "yellow")? } else { String::new() };
                let digits = if *letter == b'H' { Some(40) } else { pretty.digits };
                painted(&color, self.abbreviate(commit.id, digits).await?.as_bytes())
            }
            [b'T', ..] => cat!(commit.tree),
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
            [b'N', ..] if let Some(notes) = &pretty.notes => {
                Box::pin(self.notes_text(notes, commit.id, false)).await?
            }
            [b'S', ..] if let Some(name) = self.history.sources.get(&commit.id) => name.to_vec(),
            [letter @ (b'd' | b'D'), ..] => {
                if *letter == b'D' {
                    marks[..2].fill(Vec::new());
                }
                self.decoration(commit.id, is_full, &marks, is_colored).await?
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
            [b'x', digits @ ..] => return Ok(hex_byte(digits).map(|byte| (vec![byte], 3))),
            [b'G', part @ (b'?' | b'G' | b'S' | b'K' | b'F' | b'P' | b'T'), ..] => {
                let value = match part {
                    _ if header_field(&commit.data, "gpgsig").is_some() => {
                        return Err(refuse("checking a signature"));
                    }
                    b'?' => "N",
                    b'T' => "undefined",
                    _ => "",
                };
                return Ok(Some((cat!(value), 2)));
            }
            [b'(', rest @ ..] if let Some((inner, _)) = rest.split_once_str(")") => {
                let value = match inner.split_once_str(":").unwrap_or((inner, b"")) {
                    (b"trailers", options) => self.format_trailers(commit.message(), options)?,
                    (b"describe", options) => Box::pin(self.describe_field(commit.id, options)).await?,
                    (b"decorate", options) if let Some(marks) = punctuation(options) => {
                        Some(self.decoration(commit.id, is_full, &marks, is_colored).await?)
                    }
                    _ => None,
                };
                return Ok(value.map(|value| (value, inner.len() + 2)));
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
        let screen =
            self.env("COLUMNS").and_then(number::<u16>).filter(|&count| count > 0).map_or(80, usize::from);
        let (mut out, mut charge, mut is_auto) = (Vec::new(), self.meter.charge(), false);
        let (mut padding, mut wrapping, mut wrapped) = (None::<Padding>, Wrapping::default(), 0);
        while let Some((before, typed)) = text.split_once_str("%") {
            put!(out, before);
            self.meter.spend(1 + (typed.len() + out.len()) / 256)?;
            let sign = typed.first().copied().filter(|sign| b"+- ".contains(sign));
            let rest = &typed[usize::from(sign.is_some())..];
            let spec = rest.find_byte(b')').map_or(&[][..], |end| &rest[..=end]);
            let found = match rest {
                [b'C', ..] => {
                    let code = color_code(rest, pretty.is_colored, &mut is_auto)?;
                    code.map(|(code, len)| {
                        (
                            if is_auto && out.is_empty() && code == RESET.as_bytes() {
                                Vec::new()
                            } else {
                                code
                            },
                            len,
                        )
                    })
                }
                [b'<' | b'>', ..] if let Some(next) = Padding::parse(spec, screen) => {
                    (padding, text) = (Some(next), &rest[spec.len()..]);
                    continue;
                }
                [b'w', b'(', ..] if sign.is_none() && !spec.is_empty() => {
                    let next = Wrapping::default().parse(&spec[2..spec.len() - 1]);
                    if let Some(next) = next.filter(|&next| next != wrapping) {
                        let tail = wrapping.apply(&out.split_off(wrapped.min(out.len())), &self.meter)?;
                        put!(out, tail);
                        (wrapping, wrapped) = (next, out.len());
                    }
                    next.map(|_| (Vec::new(), spec.len()))
                }
                _ => self.placeholder(rest, subject, pretty, is_auto).await?,
            };
            let Some((mut value, len)) = found else {
                out.push(b'%');
                text = typed.strip_prefix(b"%").unwrap_or(typed);
                continue;
            };
            text = &rest[len..];
            let start = out.len();
            // A colour does not use up the padding, if a placeholder follows it at once.
            if let Some(padding) = padding.take_if(|_| rest[0] != b'C' || !text.starts_with(b"%")) {
                value = padding.apply(&value, &mut out, pretty.margin);
            }
            charge.set(2 * (out.len() + value.len()))?;
            put!(out, value);
            match sign {
                Some(b'-') if value.is_empty() => {
                    out.truncate(out.rfind_not_byteset(b"\n").map_or(0, |last| last + 1))
                }
                Some(b'+') if !value.is_empty() => out.insert(start.min(out.len()), b'\n'),
                Some(b' ') if !value.is_empty() => out.insert(start.min(out.len()), b' '),
                _ => {}
            }
        }
        put!(out, text);
        let (done, tail) = out.split_at(wrapped.min(out.len()));
        Ok(if wrapping == Wrapping::default() { out } else { cat!(done, wrapping.apply(tail, &self.meter)?) })
    }
}
