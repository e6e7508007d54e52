//! Editing a configuration file, with its layout and comments kept.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Metering, path};

use super::parse::{Parsed, Part};
use super::{Setting, canonical};
use crate::fail::Result;
use crate::repo::Git;

const LONGEST_LINK_CHAIN: usize = 5;

/// Picks the values of a key that an edit is to replace.
pub type Replaces<'a> = &'a (dyn Fn(&Setting) -> bool + Sync);

/// Whether a part is the header of the section `wanted`. There is no answer for a part of another kind.
fn is_header_of(part: &Part, wanted: &[u8]) -> Option<bool> {
    let Part::Section { name, is_old_form } = part else { return None };
    Some(name == wanted || *is_old_form && name.eq_ignore_ascii_case(wanted))
}

/// A section's name as keys have it.
fn canonical_section(name: &[u8]) -> Vec<u8> {
    canonical(&cat!(name, "."))[..name.len()].to_vec()
}

/// The text of the section that has the part `at`, if it will have no setting left and no comment is in or above it.
fn emptied(parsed: &Parsed, at: usize, home: &[u8], is_gone: &[bool], len: usize) -> Option<Range<usize>> {
    let (above, below) = parsed.parts.split_at(at);
    let is_home = |(_, part): &&(Range<usize>, Part)| is_header_of(part, home) == Some(true);
    let is_spare =
        |it: &&(Range<usize>, Part)| is_home(it) || matches!(it.1, Part::Setting(at) if is_gone[at]);
    above.last().filter(is_home)?;
    let (before, after) = (above.iter().rfind(|it| !is_home(it)), below.iter().find(|it| !is_spare(it)));
    let is_free = !matches!(before, Some((_, Part::Comment)))
        && matches!(after, None | Some((_, Part::Section { .. })));
    is_free.then(|| before.map_or(parsed.parts[0].0.start, |it| it.0.end)..after.map_or(len, |it| it.0.start))
}

/// Where a new setting goes: after the last in the last section of that name, if there is one.
fn end_of_section(parsed: &Parsed, text: &[u8], home: &[u8]) -> Option<usize> {
    let at = parsed.parts.iter().rposition(|(_, part)| is_header_of(part, home) == Some(true))?;
    let body = parsed.parts[at + 1..].iter().take_while(|(_, part)| !matches!(part, Part::Section { .. }));
    let last = body.filter(|(_, part)| matches!(part, Part::Setting(_))).last();
    let header = parsed.parts[at].0.end;
    Some(last.map_or(header + usize::from(text[header..].starts_with(b"\n")), |(span, _)| span.end))
}

/// Where the spaces before `at` start.
fn indent_before(text: &[u8], at: usize) -> usize {
    text[..at].rfind_not_byteset(b" \t").map_or(0, |last| last + 1)
}

fn end_line(text: &mut Vec<u8>) {
    text.extend(text.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
}

impl Git {
    /// Replaces the values of `key` that `replaces` picks by `value`. Says how many there were.
    pub async fn edit_config(
        &mut self,
        file: &[u8],
        key: &[u8],
        value: Option<&[u8]>,
        replaces: Replaces<'_>,
    ) -> Result<usize> {
        Box::pin(self.put_setting(file, key, value.map(written), replaces)).await
    }

    /// Does the work of [`Git::edit_config`], for a value that is already quoted and may end in a comment.
    pub async fn put_setting(
        &mut self,
        file: &[u8],
        key: &[u8],
        quoted: Option<Vec<u8>>,
        replaces: Replaces<'_>,
    ) -> Result<usize> {
        let text = self.config_to_edit(file).await?;
        let parsed = self.parse_config(&text, file, "local")?;
        let (wanted, (section, name)) = (canonical(key), key.rsplit_once_str(".").unwrap_or_default());
        let home = &wanted[..section.len()];
        let is_gone = Vec::from_iter(parsed.settings.iter().map(|old| old.key == wanted && replaces(old)));
        let (mut out, mut copied, mut count) = (Vec::new(), 0, 0);
        for (at, (span, part)) in parsed.parts.iter().enumerate() {
            if !matches!(*part, Part::Setting(number) if is_gone[number]) {
                continue;
            }
            count += 1;
            if span.start >= copied {
                self.meter.spend(parsed.parts.len() / 16)?;
                let whole = quoted.is_none().then(|| emptied(&parsed, at, home, &is_gone, text.len()));
                let span = whole.flatten().unwrap_or(span.clone());
                put!(out, text[copied..indent_before(&text, span.start).max(copied)]);
                end_line(&mut out);
                copied = span.end;
            }
        }
        if count == 0 {
            if quoted.is_none() {
                return Ok(0);
            }
            let end = end_of_section(&parsed, &text, home);
            copied = end.unwrap_or(text.len());
            put!(out, text[..copied]);
            end_line(&mut out);
            out.extend(end.map_or_else(|| cat!(header(section), "\n"), |_| Vec::new()));
        }
        quoted.iter().for_each(|value| put!(out, "\t", name, " = ", value, "\n"));
        put!(out, text[copied..]);
        self.write_config(file, &out).await.map(|()| count)
    }

    /// Renames a section, or removes it. Says whether there was one.
    pub async fn edit_section(&mut self, file: &[u8], old: &[u8], new: Option<&[u8]>) -> Result<bool> {
        let (text, old) = (self.config_to_edit(file).await?, canonical_section(old));
        let parsed = self.parse_config(&text, file, "local")?;
        let header_of = |(span, part): (Range<usize>, Part)| Some((span, is_header_of(&part, &old)?));
        let mut headers =
            Vec::from_iter(parsed.parts.into_iter().filter_map(header_of)).into_iter().peekable();
        let (mut out, mut copied) = (Vec::new(), 0);
        while let Some((span, is_it)) = headers.next() {
            if !is_it {
                continue;
            }
            put!(out, text[copied..indent_before(&text, span.start).max(copied)]);
            let next = headers.peek().map_or(text.len(), |next| indent_before(&text, next.0.start));
            copied = new.map_or(next, |new| {
                let rest = text[span.end..next].lines_with_terminator().next().unwrap_or_default();
                let kept = rest.trim_ascii_start();
                put!(out, header(new), if kept.is_empty() { "\n" } else { "\n\t" });
                span.end + rest.len() - kept.len()
            });
            self.charge(new.map_or(0, <[u8]>::len))?;
        }
        if copied > 0 {
            self.write_config(file, &cat!(out, text[copied..])).await?;
        }
        Ok(copied > 0)
    }

    async fn write_config(&mut self, file: &[u8], text: &[u8]) -> Result<()> {
        let mut target = file.to_vec();
        for _ in 0..LONGEST_LINK_CHAIN {
            let Ok(link) = self.p.fs().read_link(&target).await else { break };
            target = if link.starts_with(b"/") { link } else { path::join(path::dirname(&target), &link) };
        }
        // A file that was kept private, as for a token in it, stays so.
        let mode = self.p.stat(&target).await.map_or(0o644, |old| old.mode & 0o777);
        let written = match self.exists(&cat!(target, ".lock")).await {
            true => Err(hermitsh_kernel::Errno::EEXIST),
            false => self.p.fs().replace(&target, text, mode).await,
        };
        let shown = self.shown_path(file);
        written.map_err(|errno| exit!(255, "error: could not lock config file ", shown, ": ", errno))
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
