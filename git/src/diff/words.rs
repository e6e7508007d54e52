//! `--word-diff`: the lines of a hunk, compared word by word.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::diff::Method;
use hermitsh_engines::regex::{self, Regex, Syntax};

use super::drivers::Driver;
use super::languages;
use super::options::Options;
use super::sheet::{KEPT, NEW, OLD, Palette, Sheet};
use crate::bytes::is_space;
use crate::color::painted;
use crate::fail::Result;
use crate::pattern::by_line;
use crate::repo::Git;

/// What goes around kept, removed and added text, and what stands for a newline.
pub struct Markers([(&'static str, &'static str); 3], &'static str);

pub const PLAIN: Markers = Markers([("", ""), ("[-", "-]"), ("{+", "+}")], "\n");
pub const COLOR: Markers = Markers([("", ""); 3], "\n");
pub const PORCELAIN: Markers = Markers([(" ", "\n"), ("-", "\n"), ("+", "\n")], "~\n");

impl Markers {
    fn put(&self, out: &mut Vec<u8>, kind: usize, text: &[u8], palette: &Palette) {
        for (number, part) in text.split_str("\n").enumerate() {
            put!(*out, if number > 0 { self.1 } else { "" });
            if !part.is_empty() {
                put!(*out, painted(&palette.colors[kind], &cat!(self.0[kind].0, part, self.0[kind].1)));
            }
        }
    }
}

fn between_spaces(text: &[u8]) -> Vec<Range<usize>> {
    let mut at = 0;
    let spans = text.split(|&byte| is_space(byte)).map(|word| {
        at += word.len() + 1;
        at - word.len() - 1..at - 1
    });
    spans.filter(|span| !span.is_empty()).collect()
}

/// The bytes that a run of words covers. An empty run is just after the word before it.
fn covered(words: &[Range<usize>], run: Range<usize>) -> Range<usize> {
    let end = run.end.checked_sub(1).map_or(0, |last| words[last].end);
    if run.is_empty() { end..end } else { words[run.start].start..end }
}

impl Git {
    /// What a word is, unless it is whatever stands between white space.
    pub fn word_pattern(&self, driver: &Driver, options: &Options) -> Result<Option<Regex>> {
        let Some(_) = options.words else { return Ok(None) };
        let own = options.word_pattern.as_deref().or(driver.setting(self, "wordregex"));
        let built_in = languages::words(&driver.name).filter(|_| own.is_none());
        let Some(pattern) = own.or(built_in.as_deref()).or(self.config.get("diff.wordregex")) else {
            return Ok(None);
        };
        let syntax = if built_in.is_some() { Syntax::Perl } else { Syntax::Extended };
        match Regex::new(pattern, &regex::Options { longest: true, ..by_line(syntax, false) }, &self.meter) {
            Ok(regex) => Ok(Some(regex)),
            Err(regex::Error::Invalid(_)) => die!("invalid regular expression: ", pattern),
            Err(regex::Error::Stop(stop)) => Err(stop.into()),
        }
    }

    fn words(&self, text: &[u8], pattern: Option<&Regex>) -> Result<Vec<Range<usize>>> {
        let Some(pattern) = pattern else { return Ok(between_spaces(text)) };
        let (mut words, mut at) = (Vec::new(), 0);
        while at < text.len()
            && let Some(found) = pattern.find_at(&text[at..], 0, &self.meter)?
        {
            let start = at + found.start;
            let len = text[start..at + found.end].find_byte(b'\n').unwrap_or(found.len());
            words.extend((len > 0).then_some(start..start + len));
            at = start + len.max(1);
        }
        Ok(words)
    }

    pub async fn word_diff(
        &self,
        lines: &[(u8, &[u8])],
        markers: &Markers,
        pattern: Option<&Regex>,
        sheet: &mut Sheet<'_>,
    ) -> Result<()> {
        let (mut out, mut charge, palette) = (Vec::new(), self.meter.charge(), &sheet.options.palette);
        charge.set(lines.iter().map(|line| line.1.len()).sum::<usize>().saturating_mul(80))?;
        for run in lines.chunk_by(same_run) {
            let text = |sign| -> Vec<u8> {
                run.iter()
                    .filter(|line| line.0 == sign)
                    .flat_map(|line| cat!(line.1.strip_suffix(b"\n").unwrap_or(line.1), "\n"))
                    .collect()
            };
            let (kept, old, new) = (text(b' '), text(b'-'), text(b'+'));
            for line in kept.lines_with_terminator() {
                put!(
                    out,
                    palette.paint(KEPT, &cat!(markers.0[KEPT].0, line)),
                    markers.1.trim_start_matches('\n')
                );
            }
            if new.is_empty() {
                markers.put(&mut out, OLD, &old, palette);
                continue;
            }
            let (before, after) = (self.words(&old, pattern)?, self.words(&new, pattern)?);
            let [a, b] = [(&old, &before), (&new, &after)]
                .map(|(text, spans)| Vec::from_iter(spans.iter().map(|span| &text[span.clone()])));
            let mut at = 0;
            for edit in self.edits(&a, &b, Method { by_indent: false, ..Method::USUAL }).await? {
                let added = covered(&after, edit.new);
                markers.put(&mut out, KEPT, &new[at..added.start], palette);
                markers.put(&mut out, OLD, &old[covered(&before, edit.old)], palette);
                at = added.end;
                markers.put(&mut out, NEW, &new[added], palette);
            }
            markers.put(&mut out, KEPT, &new[at..], palette);
        }
        sheet.put(&out)
    }
}

fn same_run(a: &(u8, &[u8]), b: &(u8, &[u8])) -> bool {
    (a.0 == b' ') == (b.0 == b' ')
}
