//! Configuration files: reading them, and editing them with their layout kept.

mod environment;
mod includes;

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Metering, path};

pub use self::includes::Deferred;
use self::includes::url_condition;
use crate::bytes::{is_space, number};
use crate::fail::Result;
use crate::repo::Git;

const DEEPEST_INCLUDE: usize = 10;

#[derive(Clone)]
pub struct Setting {
    /// `section.subsection.name`, in lower case but for the subsection.
    pub key: Vec<u8>,
    /// A name without `=` has none, and means true.
    pub value: Option<Vec<u8>>,
    pub scope: &'static str,
    pub origin: std::sync::Arc<[u8]>,
    /// Where it is in its file.
    pub span: Range<usize>,
}

impl Setting {
    /// One from the command line or the environment.
    pub fn given(key: &[u8], value: Option<Vec<u8>>) -> Self {
        Self { key: canonical(key), value, scope: "command", origin: b"command line:"[..].into(), span: 0..0 }
    }

    /// The value of a setting that must have one.
    pub fn text(&self) -> Result<&[u8]> {
        self.value.as_deref().ok_or_else(|| exit!(128, "error: missing value for '", self.key, "'"))
    }
}

/// Says what is wrong with a key, and gives the status of `git config` for that.
pub fn check_key(key: &[u8]) -> Result<(), (Vec<u8>, u8)> {
    let is_plain = |part: &[u8]| part.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let (why, status) = match key.split_once_str(".").zip(key.rsplit_once_str(".")) {
        None | Some((_, (b"", _))) => ("key does not contain a section: ", 2),
        Some((_, (_, b""))) => ("key does not contain variable name: ", 2),
        Some(((section, _), (_, name)))
            if !is_plain(section) || !is_plain(name) || !name[0].is_ascii_alphabetic() =>
        {
            ("invalid key: ", 1)
        }
        _ if key.contains(&b'\n') => ("invalid key (newline): ", 1),
        _ => return Ok(()),
    };
    Err((cat!(why, key), status))
}

/// A parsed file. A section's span is that of its header.
#[derive(Default)]
pub struct Parsed {
    pub settings: Vec<Setting>,
    pub sections: Vec<(Vec<u8>, Range<usize>)>,
}

#[derive(Default)]
pub struct Config(pub Vec<Setting>);

pub fn truth(value: Option<&[u8]>) -> Option<bool> {
    match &value.map_or(b"true".to_vec(), <[u8]>::to_ascii_lowercase)[..] {
        b"true" | b"yes" | b"on" => Some(true),
        b"false" | b"no" | b"off" | b"" => Some(false),
        other => number::<i64>(other).map(|number| number != 0),
    }
}

/// A key as [`Setting`] holds it.
pub fn canonical(key: &[u8]) -> Vec<u8> {
    let (first, last) = (key.find_byte(b'.').unwrap_or(0), key.rfind_byte(b'.').unwrap_or(0));
    cat!(key[..first].to_ascii_lowercase(), key[first..last], key[last..].to_ascii_lowercase())
}

impl Config {
    pub fn all(&self, key: impl AsRef<[u8]>) -> impl DoubleEndedIterator<Item = &Setting> {
        self.0.iter().filter(move |setting| setting.key == key.as_ref())
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.all(key).next_back()?.value.as_deref()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        truth(self.all(key).next_back()?.value.as_deref())
    }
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
    Some(name)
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
                value.extend(match *text.get(*at)? {
                    b'\n' => None,
                    b'n' => Some(b'\n'),
                    b't' => Some(b'\t'),
                    b'b' => Some(8),
                    same @ (b'"' | b'\\') => Some(same),
                    _ => return None,
                });
                (*at, kept) = (*at + 1, value.len());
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
        let shown = self.shown_path(file);
        let origin: std::sync::Arc<[u8]> = cat!("file:", shown).into();
        let mut parsed = Parsed::default();
        let mut at = if text.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        while let Some(&byte) = text.get(at) {
            let start = at;
            let bad =
                || fatal!("bad config line ", text[..start].find_iter("\n").count() + 1, " in file ", shown);
            match byte {
                _ if is_space(byte) => at += 1,
                b'#' | b';' => at += text[at..].find_byte(b'\n').unwrap_or(text.len() - at),
                b'[' => {
                    let name = parse_header(text, &mut at).ok_or_else(bad)?;
                    self.charge(name.len())?;
                    parsed.sections.push((name, start..at));
                }
                _ if byte.is_ascii_alphabetic() => {
                    at += text[at..]
                        .iter()
                        .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'-')
                        .count();
                    let section = parsed.sections.last().map_or(&[][..], |section| &section.0);
                    let key = cat!(section, ".", text[start..at].to_ascii_lowercase());
                    at += text[at..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
                    let next = text.get(at);
                    at += usize::from(next.is_some());
                    let value = match next {
                        None | Some(b'\n') => None,
                        Some(b'=') => Some(parse_value(text, &mut at).ok_or_else(bad)?),
                        _ => return Err(bad()),
                    };
                    self.charge(key.len() + at - start)?;
                    let indent = text[..start].iter().rev().take_while(|byte| b" \t".contains(byte)).count();
                    parsed.settings.push(Setting {
                        key,
                        value,
                        scope,
                        origin: origin.clone(),
                        span: start - indent..at,
                    });
                }
                _ => return Err(bad()),
            }
        }
        Ok(parsed)
    }

    /// A path from a setting, in which `~/` is the home directory.
    pub fn expand_home(&self, path: &[u8]) -> Vec<u8> {
        path.strip_prefix(b"~/")
            .map_or(path.to_vec(), |rest| cat!(self.env("HOME").unwrap_or_default(), "/", rest))
    }

    /// Adds the settings of a file, and of those that it includes.
    pub async fn load_config(&mut self, file: &[u8], scope: &'static str) -> Result<()> {
        let (mut stack, mut next) = (Vec::new(), Some(file.to_vec()));
        loop {
            if let Some(file) = next.take()
                && let Some(text) = self.read(&file).await?
            {
                if stack.len() > DEEPEST_INCLUDE {
                    die!("exceeded maximum include depth (10) while including\n\t", file);
                }
                stack.push((self.parse_config(&text, &file, scope)?.settings.into_iter(), file));
            }
            let Some((settings, file)) = stack.last_mut() else { return Ok(()) };
            let Some(setting) = settings.next() else {
                stack.pop();
                continue;
            };
            if let Some(target) = setting.value.as_ref().filter(|_| setting.key.starts_with(b"include")) {
                let target = self.p.named_from(path::dirname(file), &self.expand_home(target));
                if url_condition(&setting.key).is_some() {
                    self.deferred_includes.push(Deferred { at: self.config.0.len(), file: target });
                } else if Box::pin(self.is_included(&setting.key, file)).await? {
                    next = Some(target);
                }
            }
            self.config.0.push(setting);
        }
    }

    /// Replaces the values of `key` that `replaces` picks by `value`. Says how many there were.
    pub async fn edit_config(
        &mut self,
        file: &[u8],
        key: &[u8],
        value: Option<&[u8]>,
        replaces: &(dyn Fn(&Setting) -> bool + Sync),
    ) -> Result<usize> {
        let mut text = self.config_to_edit(file).await?;
        if !text.is_empty() && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        let Parsed { settings, sections } = self.parse_config(&text, file, "local")?;
        let (wanted, (section, name)) = (canonical(key), key.rsplit_once_str(".").unwrap_or_default());
        let home = &wanted[..section.len()];
        let mut line = value.map_or(Vec::new(), |value| cat!("\t", name, " = ", written(value), "\n"));
        let old: Vec<_> = settings.iter().filter(|old| old.key == wanted && replaces(old)).collect();
        let body =
            |at: usize| sections[at].1.start..sections.get(at + 1).map_or(text.len(), |next| next.1.start);
        let mut edits = Vec::new();
        for setting in old.iter().rev() {
            let own = sections.iter().rposition(|section| section.1.end <= setting.span.start);
            // A section goes with its last setting, unless it has a comment.
            let emptied = own.filter(|&at| {
                let mut rest = sections[at].1.end..body(at).end;
                value.is_none()
                    && rest.all(|at| is_space(text[at]) || old.iter().any(|old| old.span.contains(&at)))
            });
            self.meter.spend(text.len() / 64 * old.len())?;
            edits.push((emptied.map_or(setting.span.clone(), body), std::mem::take(&mut line)));
            edits.dedup();
        }
        if !line.is_empty() {
            let end = sections.iter().rposition(|section| section.0 == home).map(|at| {
                let last = settings.iter().rfind(|setting| body(at).contains(&setting.span.start));
                let header = sections[at].1.end;
                last.map_or(header + usize::from(text[header..].starts_with(b"\n")), |last| last.span.end)
            });
            let at = end.unwrap_or(text.len());
            edits.push((at..at, if end.is_some() { line } else { cat!(header(section), "\n", line) }));
        }
        if !edits.is_empty() {
            edits.into_iter().for_each(|(span, new)| drop(text.splice(span, new)));
            self.write_config(file, &text).await?;
        }
        Ok(old.len())
    }

    /// Renames a section, or removes it. Says whether there was one.
    pub async fn edit_section(&mut self, file: &[u8], old: &[u8], new: Option<&[u8]>) -> Result<bool> {
        let mut text = self.config_to_edit(file).await?;
        let (mut end, mut found) = (text.len(), false);
        for (name, span) in self.parse_config(&text, file, "local")?.sections.into_iter().rev() {
            if name == old {
                found = true;
                text.splice(
                    span.start..if new.is_some() { span.end } else { end },
                    new.map_or(Vec::new(), header),
                );
            }
            end = span.start;
        }
        if found {
            self.write_config(file, &text).await?;
        }
        Ok(found)
    }

    async fn write_config(&mut self, file: &[u8], text: &[u8]) -> Result<()> {
        let target = self.p.fs().canonicalize(file).await.unwrap_or(file.to_vec());
        // A file that was kept private, as for a token in it, stays so.
        let mode = self.p.stat(&target).await.map_or(0o644, |old| old.mode & 0o777);
        let written = self.p.fs().replace(&target, text, mode).await;
        written.map_err(|errno| {
            exit!(255, "error: could not lock config file ", self.shown_path(file), ": ", errno)
        })
    }

    /// Sets one value in the repository's own file.
    pub async fn set_config(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        self.edit_config(&self.path("config"), key, value, &|_| true).await.map(drop)
    }
}

fn escaped(text: &[u8]) -> Vec<u8> {
    text.replace("\\", "\\\\").replace("\"", "\\\"")
}

fn header(section: &[u8]) -> Vec<u8> {
    match section.split_once_str(".") {
        Some((name, sub)) => cat!("[", name, " \"", escaped(sub), "\"]"),
        None => cat!("[", section, "]"),
    }
}

pub fn written(value: &[u8]) -> Vec<u8> {
    let is_fragile =
        value.starts_with(b" ") || value.ends_with(b" ") || value.find_byteset(b";#\r").is_some();
    let quote = if is_fragile { "\"" } else { "" };
    cat!(quote, escaped(value).replace("\n", "\\n").replace("\t", "\\t"), quote)
}
