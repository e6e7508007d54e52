//! Small pieces of git's formats, which searches, patches and applies need too, with or without the git command.

use std::borrow::Cow;

use bstr::ByteSlice;

use crate::glob::{PathGlob, PathOptions};
use crate::{Metering, Stop};

/// Git's idea of white space, which leaves out form feeds and vertical tabs.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// `text` without the [white space](is_space) at its end.
pub fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)]
}

/// A path in C quotes if it needs them, as git prints it. `high` says whether bytes beyond ASCII need quoting.
pub fn quoted(path: &[u8], high: bool) -> Cow<'_, [u8]> {
    let is_odd = |byte: u8| byte < b' ' || matches!(byte, b'"' | b'\\' | 127) || high && byte > 127;
    if !path.iter().any(|&byte| is_odd(byte)) {
        return path.into();
    }
    let mut out = vec![b'"'];
    for &byte in path {
        match byte {
            7..=13 => out.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
            b'"' | b'\\' => out.extend([b'\\', byte]),
            _ if is_odd(byte) => out.extend(format!("\\{byte:03o}").bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
    out.into()
}

/// The directory that a file named `.git` leads to, if it is such a file. It may be relative to the file's own.
pub fn linked_git_dir(contents: &[u8]) -> Option<&[u8]> {
    contents.strip_prefix(b"gitdir: ").map(trim_end)
}

/// A pattern of an ignore or attributes file.
pub struct Pattern {
    glob: PathGlob,
    /// It has no slash, and so is for a name at any depth.
    by_name: bool,
    dirs_only: bool,
}

impl Pattern {
    /// Compiles a pattern, which has no `!` before it.
    pub fn new(text: &[u8], nocase: bool, meter: &dyn Metering) -> Result<Self, Stop> {
        let body = text.strip_suffix(b"/").unwrap_or(text);
        let options = PathOptions { nocase, bytes: true, longer_runs: true, ..PathOptions::default() };
        let glob = PathGlob::new(body.strip_prefix(b"/").unwrap_or(body), options, meter)?;
        Ok(Self { glob, by_name: !body.contains(&b'/'), dirs_only: body.len() < text.len() })
    }

    /// Whether it matches `path`, which is from the directory of the pattern's file.
    pub fn matches(&self, path: &[u8], is_dir: bool, meter: &impl Metering) -> Result<bool, Stop> {
        let start = if self.by_name { path.rfind_byte(b'/').map_or(0, |slash| slash + 1) } else { 0 };
        Ok((is_dir || !self.dirs_only) && self.glob.matches(&path[start..], meter)?)
    }
}

/// The rules of an ignore file, each with the number of its line, and without the spaces at its end.
pub fn ignore_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).lines()).filter_map(|(number, whole)| {
        let end = whole.rfind_not_byteset(b" ").map_or(0, |last| last + 1);
        let is_escaped = whole[..end].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        let rule = &whole[..whole.len().min(end + usize::from(is_escaped))];
        rule.first().is_some_and(|&first| first != b'#').then_some((number, rule))
    })
}

/// One line of a `packed-refs` file, with the `^` line after it if it is a tag that has one.
#[derive(Clone, Copy)]
pub struct PackedRecord<'a> {
    /// The lines as they stand in the file.
    pub text: &'a [u8],
}

impl<'a> PackedRecord<'a> {
    /// The first line, without its ending.
    pub fn line(self) -> &'a [u8] {
        self.text.lines().next().unwrap_or_default()
    }

    /// Whether it is the comment at the top, which says how the file was written.
    pub fn is_header(self) -> bool {
        self.text.starts_with(b"#")
    }

    /// The reference's full name and its object in hexadecimal. Neither is checked.
    pub fn reference(self) -> Option<(&'a [u8], &'a [u8])> {
        let (id, name) = self.line().split_once_str(" ").filter(|_| !self.is_header())?;
        Some((name, id))
    }
}

/// The records of a `packed-refs` file. Together they are all of its bytes.
pub fn packed_refs(mut rest: &[u8]) -> impl Iterator<Item = PackedRecord<'_>> {
    std::iter::from_fn(move || {
        let mut lines = rest.lines_with_terminator();
        let first = lines.next()?.len();
        let peeled: usize = lines.take_while(|line| line.starts_with(b"^")).map(<[u8]>::len).sum();
        rest.split_off(..first + peeled).map(|text| PackedRecord { text })
    })
}

/// The directories in which git keeps a rebase, or a series of picks, that has stopped.
pub const OPERATIONS: [&str; 2] = ["rebase-merge", "sequencer"];

/// The lines of a file in one of [`OPERATIONS`], or of `rebase-apply/apply-opt`, that could make git run a program when it goes on.
pub fn program_lines<'a>(name: &'a [u8], text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let is_built_in = |name: &[u8]| matches!(name, b"ort" | b"recursive" | b"resolve" | b"octopus" | b"ours");
    let is_plain =
        |text: &[u8]| text.iter().all(|byte| byte.is_ascii_lowercase() || b"0123456789-=%".contains(byte));
    text.split_str("\n").map(<[u8]>::trim_ascii).filter(move |line| {
        match (name, line.split_once_str(" = ")) {
            _ if line.is_empty() => false,
            (b"git-rebase-todo", _) => line.starts_with(b"x") || line.starts_with(b"exec"),
            // `git am` passes these to `git apply`, which has options that write anywhere.
            (b"apply-opt", _) => !line.split_str("' ").all(|word| {
                let starts = [
                    "'-C",
                    "'-p",
                    "'--whitespace=",
                    "'--ignore-",
                    "'--directory=",
                    "'--include=",
                    "'--exclude=",
                    "'--reject",
                ];
                starts.iter().any(|start| word.starts_with(start.as_bytes()))
                    && word.find_byteset(b" \t\r\\").is_none()
            }),
            (b"strategy", _) => !is_built_in(line),
            (b"opts", Some((b"strategy", value))) => !is_built_in(value),
            (b"opts", Some((key, value))) => key.contains(&b'=') || !is_plain(key) || !is_plain(value),
            (b"opts", None) => *line != b"[options]",
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peeled_line_stays_with_its_tag() {
        let file = b"# pack-refs with: peeled\n11 refs/heads/main\r\n22 refs/tags/v1\n^33\nbroken";
        let records: Vec<_> = packed_refs(file).collect();
        assert_eq!(records[2].text, b"22 refs/tags/v1\n^33\n");
        let names = records.iter().map(|record| record.reference().map(|(name, _)| name.as_bstr()));
        assert!(names.eq([None, Some("refs/heads/main".into()), Some("refs/tags/v1".into()), None]));
    }
}
