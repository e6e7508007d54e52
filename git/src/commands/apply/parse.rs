//! Reading a patch: git's own format, or a plain unified diff.

use bstr::ByteSlice;
use hermitsh_engines::diff::binary::decode_line;

use crate::bytes::{number, octal};
use crate::fail::{Fail, Result};

pub struct Hunk<'a> {
    /// The first line of the old and the new side, counting from 1.
    pub starts: [usize; 2],
    /// Each line's sign and text, and its number in the patch.
    pub lines: Vec<(u8, &'a [u8], usize)>,
}

/// Deflated bytes that are one side of a binary file, or a delta to it.
pub struct Block {
    pub is_delta: bool,
    pub size: usize,
    pub deflated: Vec<u8>,
}

/// The change to one file. Each pair is the old side and the new.
#[derive(Default)]
pub struct Patch<'a> {
    /// A file that is made or deleted lacks one.
    pub names: [Option<Vec<u8>>; 2],
    pub modes: [u32; 2],
    pub ids: [&'a [u8]; 2],
    pub is_git: bool,
    pub is_copy: bool,
    pub score: u64,
    pub hunks: Vec<Hunk<'a>>,
    /// For a binary file, the way forward and the way back, as far as they are given.
    pub blocks: Option<[Option<Block>; 2]>,
}

impl Patch<'_> {
    pub fn name(&self) -> &[u8] {
        self.names[1].as_deref().or(self.names[0].as_deref()).unwrap_or_default()
    }

    pub fn count(&self, sign: u8) -> usize {
        self.hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.0 == sign).count()
    }

    pub fn reverse(&mut self) {
        self.names.reverse();
        self.modes.reverse();
        self.ids.reverse();
        self.blocks.iter_mut().for_each(|blocks| blocks.reverse());
        for hunk in &mut self.hunks {
            hunk.starts.reverse();
            hunk.lines.iter_mut().filter(|line| line.0 != b' ').for_each(|line| line.0 ^= b'+' ^ b'-');
        }
    }
}

pub struct Reader<'a> {
    pub lines: Vec<&'a [u8]>,
    pub at: usize,
    /// How many leading components to drop from names.
    pub strip: Option<usize>,
    /// The counts in hunk headers are not to be trusted.
    pub recounts: bool,
}

fn unquoted(text: &[u8]) -> Vec<u8> {
    let text = text.trim_end_with(|end| end == '\n' || end == '\r');
    match gix_quote::ansi_c::undo(text.as_bstr()) {
        Ok((plain, _)) if text.starts_with(b"\"") => plain.to_vec(),
        _ => text.split_str("\t").next().unwrap_or_default().to_vec(),
    }
}

fn stripped(name: &[u8], count: usize) -> Option<Vec<u8>> {
    name.splitn_str(count.saturating_add(1), "/")
        .nth(count)
        .filter(|rest| !rest.is_empty())
        .map(<[u8]>::to_vec)
}

/// The name in a `diff --git` line, where both sides have the same.
fn shared_name(text: &[u8], strip: usize) -> Option<Vec<u8>> {
    let sides =
        |space: usize| [&text[..space], &text[space + 1..]].map(|side| stripped(&unquoted(side), strip));
    text.find_iter(" ")
        .take(256)
        .map(sides)
        .find(|[old, new]| old.is_some() && old == new)
        .and_then(|[name, _]| name)
}

fn range(text: &[u8]) -> Option<(usize, usize)> {
    let (start, count) = text.split_once_str(",").unwrap_or((text, b"1"));
    number(start).zip(number(count))
}

impl<'a> Reader<'a> {
    fn peek(&self, ahead: usize) -> &'a [u8] {
        self.lines.get(self.at + ahead).copied().unwrap_or_default()
    }

    fn corrupt(&self) -> Fail {
        exit!(128, "error: corrupt patch at line ", self.at + 1)
    }

    fn git_header(&mut self, names: &[u8]) -> Result<Patch<'a>> {
        let strip = self.strip.unwrap_or(1);
        let name = shared_name(names, strip);
        let mut patch = Patch { names: [name.clone(), name], is_git: true, ..Patch::default() };
        let mut absent = [false; 2];
        loop {
            self.at += 1;
            let line = self.peek(0).trim_end_with(|end| end == '\n' || end == '\r');
            let field = |names: [&str; 2]| {
                (0..2).find_map(|side| Some((side, line.strip_prefix(names[side].as_bytes())?)))
            };
            if let Some((side, name)) = field(["--- ", "+++ "]) {
                absent[side] |= unquoted(name) == b"/dev/null";
                patch.names[side] = stripped(&unquoted(name), strip).or(patch.names[side].take());
            } else if let Some((side, mode)) =
                field(["old mode ", "new mode "]).or(field(["deleted file mode ", "new file mode "]))
            {
                patch.modes[side] = octal(mode)
                    .ok_or_else(|| exit!(128, "error: invalid mode on line ", self.at + 1, ": ", mode))?;
                absent[1 - side] |= line.contains_str(" file ");
            } else if let Some((side, name)) =
                field(["rename from ", "rename to "]).or(field(["copy from ", "copy to "]))
            {
                (patch.names[side], patch.is_copy) =
                    (stripped(&unquoted(name), strip.saturating_sub(1)), line[0] == b'c');
            } else if let Some((_, score)) = field(["similarity index ", "dissimilarity index "]) {
                patch.score = score.strip_suffix(b"%").and_then(number).unwrap_or(0);
            } else if let Some(rest) = line.strip_prefix(b"index ") {
                let (ids, mode) = rest.split_once_str(" ").unwrap_or((rest, b""));
                patch.ids = ids.split_once_str("..").unwrap_or_default().into();
                patch.modes[0] = octal(mode).unwrap_or(patch.modes[0]);
            } else {
                break;
            }
        }
        if (0..2).any(|side| !absent[side] && patch.names[side].is_none()) || absent == [true; 2] {
            let components = crate::bytes::counted(strip, "leading pathname component");
            return Err(exit!(
                128,
                "error: git diff header lacks filename information when removing ",
                components,
                " (line ",
                self.at + 1,
                ")"
            ));
        }
        (0..2).for_each(|side| drop(patch.names[side].take_if(|_| absent[side])));
        Ok(patch)
    }

    fn plain_header(&mut self) -> Result<Patch<'a>> {
        let typed = [0, 1].map(|side| unquoted(&self.peek(side)[4..]));
        let is_absent = |side: usize| {
            typed[side] == b"/dev/null" || self.peek(side).contains_str("\t1970-01-01 00:00:00")
        };
        let strip = self
            .strip
            .unwrap_or(usize::from((0..2).any(|side| !is_absent(side) && typed[side].contains(&b'/'))));
        let name = match [0, 1].map(|side| stripped(&typed[side], strip).filter(|_| !is_absent(side))) {
            // `file` and `file.new` mean `file`.
            [Some(old), Some(new)] => {
                if new.starts_with(&old) {
                    old
                } else {
                    new
                }
            }
            [old, new] => new
                .or(old)
                .ok_or_else(|| exit!(128, "error: unable to find filename in patch at line ", self.at + 1))?,
        };
        let names = [0, 1].map(|side| (!is_absent(side)).then(|| name.clone()));
        self.at += 2;
        Ok(Patch { names, ..Patch::default() })
    }

    fn hunk(&mut self) -> Result<Hunk<'a>> {
        let ranges =
            self.peek(0)[4..].split_once_str(" @@").and_then(|(ranges, _)| ranges.split_once_str(" +"));
        let (old, new) =
            ranges.and_then(|(old, new)| range(old).zip(range(new))).ok_or_else(|| self.corrupt())?;
        let (mut left, mut hunk) = ([old.1, new.1], Hunk { starts: [old.0, new.0], lines: Vec::new() });
        self.at += 1;
        loop {
            let line = self.peek(0);
            let is_over = match self.recounts {
                true => {
                    !line.first().is_some_and(|sign| b" +-\n".contains(sign))
                        || line.starts_with(b"--- ") && self.peek(1).starts_with(b"+++ ")
                }
                false => left == [0, 0],
            };
            let (sign, text) = match (line, hunk.lines.last_mut()) {
                ([b'\\', b' ', ..], Some(last)) => {
                    last.1 = last.1.strip_suffix(b"\n").unwrap_or(last.1);
                    self.at += 1;
                    continue;
                }
                _ if is_over => break,
                (b"\n", _) => (b' ', line),
                ([sign @ (b' ' | b'+' | b'-'), text @ ..], _) if text.ends_with(b"\n") => (*sign, text),
                _ => return Err(self.corrupt()),
            };
            for side in (0..2).filter(|&side| sign != b"+-"[side] && !self.recounts) {
                left[side] = left[side].checked_sub(1).ok_or_else(|| self.corrupt())?;
            }
            self.at += 1;
            hunk.lines.push((sign, text, self.at));
        }
        if hunk.lines.iter().all(|line| line.0 == b' ') { Err(self.corrupt()) } else { Ok(hunk) }
    }

    fn block(&mut self) -> Result<Option<Block>> {
        let Some((kind @ (b"literal" | b"delta"), size)) = self.peek(0).trim_ascii_end().split_once_str(" ")
        else {
            return Ok(None);
        };
        let mut block = Block {
            is_delta: kind == b"delta",
            size: number(size).ok_or_else(|| self.corrupt())?,
            deflated: Vec::new(),
        };
        loop {
            self.at += 1;
            match self.peek(0).trim_ascii_end() {
                b"" => break,
                line => block.deflated.extend(decode_line(line).ok_or_else(|| self.corrupt())?),
            }
        }
        self.at += 1;
        Ok(Some(block))
    }

    pub fn next_patch(&mut self) -> Result<Option<Patch<'a>>> {
        let mut patch = loop {
            let line = self.peek(0);
            if self.at >= self.lines.len() {
                return Ok(None);
            } else if let Some(names) = line.strip_prefix(b"diff --git ") {
                break self.git_header(names)?;
            } else if line.starts_with(b"--- ")
                && self.peek(1).starts_with(b"+++ ")
                && self.peek(2).starts_with(b"@@ -")
            {
                break self.plain_header()?;
            } else if line.starts_with(b"@@ -") && line.get(4).is_some_and(u8::is_ascii_digit) {
                return Err(exit!(
                    128,
                    "error: patch fragment without header at line ",
                    self.at + 1,
                    ": ",
                    line.trim_ascii_end()
                ));
            }
            self.at += 1;
        };
        while self.peek(0).starts_with(b"@@ -") {
            patch.hunks.push(self.hunk()?);
        }
        if patch.hunks.is_empty()
            && (self.peek(0) == b"GIT binary patch\n" || self.peek(0).starts_with(b"Binary files "))
        {
            self.at += 1;
            patch.blocks = Some([self.block()?, self.block()?]);
        } else if patch.hunks.is_empty() && patch.names[0] == patch.names[1] && patch.modes[1] == 0 {
            return Err(exit!(128, "error: patch with only garbage at line ", self.at + 1));
        }
        Ok(Some(patch))
    }
}
