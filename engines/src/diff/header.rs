//! The lines of a patch that come before one file's hunks.

use crate::git_files::quoted;

/// A rename or copy: the file has another name on the new side.
#[derive(Clone, Copy)]
pub struct Move {
    /// Whether the old file stays.
    pub is_copy: bool,
    /// How much of the two is the same, in percent, if that was measured.
    pub similarity: Option<usize>,
}

/// What a patch says about one file. Each pair has the old side first.
pub struct FileHeader<'a> {
    /// What comes before each path, which is usually `a/` and `b/`.
    pub prefixes: [&'a [u8]; 2],
    /// The file's paths. A file that is added or deleted has its one path twice.
    pub paths: [&'a [u8]; 2],
    /// Git's modes, such as `0o100644`. It is zero on a side that has no such file.
    pub modes: [u32; 2],
    /// Whether it was renamed or copied.
    pub moved: Option<Move>,
    /// If it is shown as written afresh, how much of it was replaced, in percent.
    pub dissimilarity: Option<usize>,
    /// The blobs' names in hexadecimal, whole or abbreviated, if they differ.
    pub ids: Option<[Vec<u8>; 2]>,
    /// Whether a path with bytes beyond ASCII is quoted, as with `core.quotePath`.
    pub quotes_high_bytes: bool,
}

impl FileHeader<'_> {
    fn label(&self, side: usize) -> Vec<u8> {
        let path = self.paths[side].strip_prefix(b"/").unwrap_or(self.paths[side]);
        quoted(&[self.prefixes[side], path].concat(), self.quotes_high_bytes).into()
    }

    fn label_or_null(&self, side: usize) -> Vec<u8> {
        if self.modes[side] == 0 { b"/dev/null".into() } else { self.label(side) }
    }

    /// Whether there is something to say even if no line is shown: the file came, went, moved or changed its mode.
    pub fn is_notable(&self) -> bool {
        self.modes[0] != self.modes[1]
            || self.modes[0] == 0
            || self.moved.is_some()
            || self.dissimilarity.is_some()
    }

    /// Appends the lines from `diff --git` to `index`.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend([&b"diff --git "[..], &self.label(0), b" ", &self.label(1), b"\n"].concat());
        let modes = match self.modes {
            [0, new] => format!("new file mode {new:06o}\n"),
            [old, 0] => format!("deleted file mode {old:06o}\n"),
            [old, new] if old != new => format!("old mode {old:06o}\nnew mode {new:06o}\n"),
            _ => String::new(),
        };
        out.extend(modes.bytes());
        if let Some(Move { is_copy, similarity }) = self.moved {
            if let Some(percent) = similarity {
                out.extend(format!("similarity index {percent}%\n").bytes());
            }
            let verb: &[u8] = if is_copy { b"copy" } else { b"rename" };
            for (word, path) in [&b" from "[..], b" to "].into_iter().zip(self.paths) {
                out.extend([verb, word, &quoted(path, self.quotes_high_bytes), b"\n"].concat());
            }
        }
        if let Some(percent) = self.dissimilarity {
            out.extend(format!("dissimilarity index {percent}%\n").bytes());
        }
        if let Some([old, new]) = &self.ids {
            let mode = if self.modes[0] == self.modes[1] {
                format!(" {:06o}", self.modes[0])
            } else {
                String::new()
            };
            out.extend([&b"index "[..], old, b"..", new, mode.as_bytes(), b"\n"].concat());
        }
    }

    /// Appends the `---` and `+++` lines, which go before the first hunk.
    pub fn write_names(&self, out: &mut Vec<u8>) {
        for (side, marker) in [&b"--- "[..], b"+++ "].into_iter().enumerate() {
            let label = self.label_or_null(side);
            // The tab tells `patch` where a name with a space ends.
            let end: &[u8] = if label.contains(&b' ') { b"\t\n" } else { b"\n" };
            out.extend([marker, &label, end].concat());
        }
    }

    /// Appends the line that stands for the hunks of a binary file whose contents are not given.
    pub fn write_binary_notice(&self, out: &mut Vec<u8>) {
        let [old, new] = [0, 1].map(|side| self.label_or_null(side));
        out.extend([&b"Binary files "[..], &old, b" and ", &new, b" differ\n"].concat());
    }
}
