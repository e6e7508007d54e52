//! The messages of new commits and tags: where they come from, their comments, and how they are cleaned.

use bstr::ByteSlice;

use crate::bytes::trim_end;
use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;

/// After the comment sign, this line ends a message that is being edited.
const SCISSORS: &str = " ------------------------ >8 ------------------------\n";

/// A message without white space at the ends of lines, spare blank lines, or lines that start with `sign`.
pub fn strip(text: &[u8], sign: Option<&[u8]>) -> Vec<u8> {
    let (mut out, mut has_gap) = (Vec::new(), false);
    for line in text.lines().filter(|line| sign.is_none_or(|sign| !line.starts_with(sign))).map(trim_end) {
        if !line.is_empty() {
            put!(out, if has_gap && !out.is_empty() { "\n" } else { "" }, line, "\n");
        }
        has_gap = line.is_empty();
    }
    out
}

/// The part of a message above its line of scissors.
pub fn before_scissors<'a>(text: &'a [u8], sign: &[u8]) -> &'a [u8] {
    let is_kept = |line: &&[u8]| line.strip_prefix(sign) != Some(SCISSORS.as_bytes());
    &text[..text.lines_with_terminator().take_while(is_kept).map(<[u8]>::len).sum()]
}

impl Git {
    /// What starts a comment in a message.
    pub fn comment_sign(&self) -> &[u8] {
        let is_it = |key: &[u8]| matches!(key, b"core.commentchar" | b"core.commentstring");
        let sign =
            self.config.0.iter().rfind(|setting| is_it(&setting.key)).and_then(|last| last.value.as_deref());
        sign.filter(|sign| !sign.is_empty() && !sign.eq_ignore_ascii_case(b"auto")).unwrap_or(b"#")
    }

    /// Text with each of its lines made a comment.
    pub fn commented(&self, text: impl AsRef<[u8]>) -> Vec<u8> {
        let (mut out, sign) = (Vec::new(), self.comment_sign());
        for line in text.as_ref().lines_with_terminator() {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            put!(out, sign, if matches!(line, [] | [b'\t', ..]) { "" } else { " " }, line, "\n");
        }
        out
    }

    /// The line of scissors, and the comment that explains it.
    pub fn scissors(&self) -> Vec<u8> {
        let note = "Do not modify or remove the line above.\nEverything below it will be ignored.";
        cat!(self.comment_sign(), SCISSORS, self.commented(note))
    }

    /// What `-m` or `-F` gives.
    pub async fn given_message(&mut self, line: &Line) -> Result<Option<Vec<u8>>> {
        let paragraphs = Vec::from_iter(
            line.values("m")
                .map(|text| cat!(text, if text.ends_with(b"\n") || text.is_empty() { "" } else { "\n" })),
        );
        let Some(file) = line.value("F") else {
            return Ok((!paragraphs.is_empty()).then(|| paragraphs.join(&b'\n')));
        };
        if !paragraphs.is_empty() {
            die!("options '-m' and '-F' cannot be used together");
        }
        let text = self
            .try_read(&self.typed_path(file))
            .await
            .map_err(|errno| fatal!("could not read log file '", file, "': ", errno))?;
        self.charge(text.len().saturating_mul(4))?;
        Ok(Some(text.to_vec()))
    }

    /// Has the user edit `text` in the git directory's file `name`, and gives the result, comments and all.
    pub async fn edit_message(&mut self, name: &str, text: &[u8]) -> Result<Vec<u8>> {
        self.write(&self.path(name), text, 0o666).await?;
        self.edit_message_file(name).await
    }

    /// Has the user edit the git directory's file `name`, and gives what it then holds.
    pub async fn edit_message_file(&mut self, name: &str) -> Result<Vec<u8>> {
        let file = self.path(name);
        if !self.edit(self.editor().map(<[u8]>::to_vec), &file).await? {
            return Err(exit!(1, "Please supply the message using either -m or -F option."));
        }
        let text = self.read(&file).await?.unwrap_or_default();
        self.charge(text.len().saturating_mul(4))?;
        Ok(text.to_vec())
    }

    /// The message as `--cleanup` asks for it. By default, comments go only from one that `is_edited`.
    pub fn clean_message(&self, text: &[u8], mode: Option<&[u8]>, is_edited: bool) -> Result<Vec<u8>> {
        let sign = self.comment_sign();
        Ok(match mode {
            Some(b"verbatim") => text.to_vec(),
            Some(b"scissors") if is_edited => strip(before_scissors(text, sign), None),
            Some(b"whitespace" | b"scissors") => strip(text, None),
            Some(b"strip") => strip(text, Some(sign)),
            Some(b"default") | None => strip(text, is_edited.then_some(sign)),
            Some(other) => die!("Invalid cleanup mode ", other),
        })
    }
}
