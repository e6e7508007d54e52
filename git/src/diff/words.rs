//! `--word-diff`: the lines of a hunk, compared word by word.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::diff::Method;

use crate::bytes::is_space;
use crate::fail::Result;
use crate::repo::Git;

/// What goes around kept, removed and added text, and what stands for a newline.
pub struct Markers([(&'static str, &'static str); 3], &'static str);

pub const PLAIN: Markers = Markers([("", ""), ("[-", "-]"), ("{+", "+}")], "\n");
pub const PORCELAIN: Markers = Markers([(" ", "\n"), ("-", "\n"), ("+", "\n")], "~\n");

impl Markers {
    fn put(&self, out: &mut Vec<u8>, kind: usize, text: &[u8]) {
        for (number, part) in text.split_str("\n").enumerate() {
            put!(*out, if number > 0 { self.1 } else { "" });
            if !part.is_empty() {
                put!(*out, self.0[kind].0, part, self.0[kind].1);
            }
        }
    }
}

fn words(text: &[u8]) -> Vec<Range<usize>> {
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
    pub async fn word_diff(&self, lines: &[(u8, &[u8])], markers: &Markers) -> Result<Vec<u8>> {
        let (mut out, mut charge) = (Vec::new(), self.meter.charge());
        charge.set(lines.iter().map(|line| line.1.len()).sum::<usize>().saturating_mul(40))?;
        for run in lines.chunk_by(same_run) {
            let text = |sign| -> Vec<u8> {
                run.iter()
                    .filter(|line| line.0 == sign)
                    .flat_map(|line| cat!(line.1.strip_suffix(b"\n").unwrap_or(line.1), "\n"))
                    .collect()
            };
            let (kept, old, new) = (text(b' '), text(b'-'), text(b'+'));
            for line in kept.lines_with_terminator() {
                put!(out, markers.0[0].0, line, markers.1.trim_start_matches('\n'));
            }
            if new.is_empty() {
                markers.put(&mut out, 1, &old);
                continue;
            }
            let (before, after) = (words(&old), words(&new));
            let [a, b] = [(&old, &before), (&new, &after)]
                .map(|(text, spans)| Vec::from_iter(spans.iter().map(|span| &text[span.clone()])));
            let mut at = 0;
            for edit in self.edits(&a, &b, Method { by_indent: false, ..Method::USUAL }).await? {
                let added = covered(&after, edit.new);
                markers.put(&mut out, 0, &new[at..added.start]);
                markers.put(&mut out, 1, &old[covered(&before, edit.old)]);
                at = added.end;
                markers.put(&mut out, 2, &new[added]);
            }
            markers.put(&mut out, 0, &new[at..]);
        }
        Ok(out)
    }
}

fn same_run(a: &(u8, &[u8]), b: &(u8, &[u8])) -> bool {
    (a.0 == b' ') == (b.0 == b' ')
}
