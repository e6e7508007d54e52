//! Reading a file in pieces that each hold whole documents, so that results come out while input comes in.

use hermitsh_kernel::{Charge, Contents, Input, Process};

use super::document::Heap;
use super::failure::{Attempt, Failure};
use super::format::yaml::{Anchors, has_marker, is_leading};
use super::format::{Documents, Format, Settings};
use super::options::Options;

pub struct Piece {
    /// The position of its file among the operands.
    pub file: usize,
    bytes: Vec<u8>,
    lines_before: usize,
    charge: Charge,
}

impl Piece {
    pub async fn documents(
        &self,
        anchors: &mut Anchors,
        options: &Options,
        heap: &Heap,
    ) -> Attempt<Documents> {
        let name = String::from_utf8_lossy(&options.files[self.file]);
        if self.lines_before == 0 {
            anchors.clear();
        }
        // What opens a later file stays with its first key, and so survives a merge.
        let takes_leading = options.settings.takes_leading && !(options.evaluates_all && self.file > 0);
        let settings = Settings { takes_leading, ..options.settings.clone() };
        match options
            .input_format
            .read_in_turns(&self.bytes, self.lines_before, anchors, &settings, heap)
            .await
        {
            Err(Failure::Final(problem) | Failure::Rejected(problem)) => {
                Err(Failure::Final(format!("bad file '{name}': {problem}")))
            }
            other => other,
        }
    }

    fn push(&mut self, line: &[u8]) -> Attempt<()> {
        self.charge.make_room(&mut self.bytes, line.len())?;
        self.bytes.extend(line);
        Ok(self.charge.set(self.bytes.capacity())?)
    }
}

pub struct Source<'s> {
    name: &'s [u8],
    input: Input,
    format: Format,
    /// The piece that is being read.
    piece: Piece,
    lines: usize,
    /// Whether the piece has started its document, so that `---` starts another.
    has_document: bool,
    /// How many brackets of JSON are open.
    depth: usize,
}

impl<'s> Source<'s> {
    pub async fn open(p: &mut Process, options: &'s Options, file: usize) -> Attempt<Self> {
        let name = &options.files[file];
        let input = p.open_input(name).await.map_err(|errno| Failure::of_file("open", name, errno))?;
        let piece = Piece { file, bytes: Vec::new(), lines_before: 0, charge: p.meter().charge() };
        Ok(Self { name, input, format: options.input_format, piece, lines: 0, has_document: false, depth: 0 })
    }

    fn cut(&mut self, p: &Process, lines_before: usize) -> Piece {
        let next =
            Piece { file: self.piece.file, bytes: Vec::new(), lines_before, charge: p.meter().charge() };
        std::mem::replace(&mut self.piece, next)
    }

    pub async fn next(&mut self, p: &mut Process) -> Attempt<Option<Piece>> {
        loop {
            let line =
                self.input.next_line(p).await.map_err(|errno| Failure::of_file("read", self.name, errno))?;
            let Some(line) = line else {
                let last = self.cut(p, self.lines);
                return Ok(Some(last).filter(|last| !last.bytes.is_empty()));
            };
            self.lines += 1;
            let text =
                if self.lines == 1 { line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line) } else { line };
            if self.format.is_yaml() && self.has_document && has_marker(text, b"---") {
                let line = line.to_vec();
                let piece = self.cut(p, self.lines - 1);
                self.piece.push(&line)?;
                return Ok(Some(piece));
            }
            self.piece.push(line)?;
            let is_whole = match self.format {
                Format::Json => {
                    self.depth = depth_after(text, self.depth);
                    self.depth == 0
                }
                Format::Yaml | Format::Kyaml => {
                    let is_end = has_marker(text, b"...");
                    let starts = !is_leading(text) || self.piece.lines_before > 0 && has_marker(text, b"---");
                    self.has_document = !is_end && (self.has_document || starts);
                    is_end
                }
                _ => false,
            };
            if is_whole {
                return Ok(Some(self.cut(p, self.lines)));
            }
        }
    }

    /// What has not been given as a piece, which after front matter starts with its closing `---`.
    pub async fn rest(mut self, p: &mut Process) -> Attempt<(Vec<u8>, Contents)> {
        let rest =
            self.input.read_to_end(p).await.map_err(|errno| Failure::of_file("read", self.name, errno))?;
        Ok((std::mem::take(&mut self.piece.bytes), rest))
    }
}

/// How many brackets are open after a line of JSON. A string cannot go on to the next line.
fn depth_after(line: &[u8], mut depth: usize) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    for byte in line {
        match byte {
            b'"' if !is_escaped => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_escaped = *byte == b'\\' && !is_escaped;
    }
    depth
}
