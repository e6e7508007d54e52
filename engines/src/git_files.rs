//! Small pieces of git's formats, which searches, patches and applies need too, with or without the git command.

use std::borrow::Cow;

use bstr::ByteSlice;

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
