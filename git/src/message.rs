//! The messages of new commits and tags.

use bstr::ByteSlice;

use crate::bytes::trim_end;
use crate::fail::{Result, refuse_with};
use crate::options::Line;
use crate::repo::Git;

/// A message without white space at the ends of lines, and without spare blank lines.
pub fn tidy(text: &[u8], strips_comments: bool) -> Vec<u8> {
    let (mut out, mut has_gap) = (Vec::new(), false);
    for line in text.lines().filter(|line| !strips_comments || !line.starts_with(b"#")).map(trim_end) {
        if !line.is_empty() {
            put!(out, if has_gap && !out.is_empty() { "\n" } else { "" }, line, "\n");
        }
        has_gap = line.is_empty();
    }
    out
}

/// Adds a `Key: value` line to the message's trailers, unless that is the last of them.
pub fn add_trailer(message: &mut Vec<u8>, line: &[u8]) {
    let has_trailers = !crate::history::format::trailers(message).is_empty();
    if !has_trailers || message.lines().next_back() != Some(line) {
        put!(*message, if has_trailers { "" } else { "\n" }, line, "\n");
    }
}

impl Git {
    /// What `-m` or `-F` gives.
    pub async fn given_message(&mut self, line: &Line) -> Result<Option<Vec<u8>>> {
        let paragraphs = Vec::from_iter(
            line.values("m").map(|text| cat!(text, if text.ends_with(b"\n") { "" } else { "\n" })),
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

    /// Fails unless the editor is one that leaves a message as it is.
    pub fn skip_editor(&self) -> Result<()> {
        match self.env("GIT_EDITOR").or(self.config.get("core.editor")).or(self.env("EDITOR")) {
            Some(b"true" | b":") => Ok(()),
            _ => Err(refuse_with(
                "opening an editor",
                "give the message with -m or -F, or keep it with --no-edit",
            )),
        }
    }

    /// The message as `--cleanup` asks for it.
    pub fn clean_message(&self, text: &[u8], mode: Option<&[u8]>, strips_comments: bool) -> Result<Vec<u8>> {
        Ok(match mode {
            Some(b"verbatim") => text.to_vec(),
            Some(b"whitespace" | b"scissors") => tidy(text, false),
            Some(b"strip") => tidy(text, true),
            Some(b"default") | None => tidy(text, strips_comments),
            Some(other) => die!("Invalid cleanup mode ", other),
        })
    }
}
