//! Reading a patch: git's own format, or a plain unified diff.

use bstr::ByteSlice;
use hermitsh_engines::diff::binary::decode_line;

use crate::bytes::{number, octal};
use crate::diff::whitespace::Rule;
use crate::fail::{Fail, Result};

pub struct Hunk<'a> {
    /// The first line of the old and the new side, counting from 1.
    pub starts: [usize; 2],
    /// Each line's sign and text, and its number in the patch.
    pub lines: Vec<(u8, &'a [u8], usize)>,
    /// Its lines as they stand in the patch.
    pub source: Vec<&'a [u8]>,
    pub is_rejected: bool,
}

impl Hunk<'_> {
    /// How many lines of context come before the first change, and after the last.
    pub fn context(&self) -> [usize; 2] {
        let is_kept = |line: &&(u8, &[u8], usize)| line.0 == b' ';
        [self.lines.iter().take_while(is_kept).count(), self.lines.iter().rev().take_while(is_kept).count()]
    }

    /// Takes the newline off the last line of each side, for a `diff` that did not say when it was missing.
    pub fn drop_final_newline(&mut self) {
        let last = |sign: u8| self.lines.iter().rposition(|line| line.0 != sign && line.1.ends_with(b"\n"));
        for at in last(b'+').zip(last(b'-')).map(<[_; 2]>::from).into_iter().flatten() {
            self.lines[at].1 = self.lines[at].1.strip_suffix(b"\n").unwrap_or(self.lines[at].1);
        }
    }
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
    /// What counts as a white space error in the file.
    pub rule: Rule,
    /// The line of the patch at which it turned out to add blank lines to the end of the file.
    pub blank_at_end: Option<usize>,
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
    /// Where git was started. A plain diff may name its files from the top all the same.
    pub prefix: Vec<u8>,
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

/// The name after `---` or `+++` in a plain diff, and whether its time is the epoch, which stands for no file.
fn dated_name(text: &[u8]) -> (Vec<u8>, bool) {
    let text = text.trim_end_with(|end| end == '\n' || end == '\r');
    let is_date = |at: &usize| {
        let shape = text[at + 1..].iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
        shape.take(19).eq(*b"0000-00-00 00:00:00")
    };
    let Some(at) = (0..text.len()).rev().filter(|&at| b" \t".contains(&text[at])).take(4).find(is_date)
    else {
        return (unquoted(text), false);
    };
    let moment = text[at + 1..].to_str().ok().and_then(|time| {
        jiff::fmt::strtime::parse("%F %T%.f %z", time)
            .or(jiff::fmt::strtime::parse("%F %T%.f %:z", time))
            .ok()
    });
    let is_epoch = moment.and_then(|moment| moment.to_timestamp().ok()) == Some(jiff::Timestamp::UNIX_EPOCH);
    let name = if text[at] == b' ' { text[..at].trim_ascii_end() } else { &text[..at] };
    (if name.starts_with(b"\"") { unquoted(name) } else { name.to_vec() }, is_epoch)
}

fn stripped(name: &[u8], count: usize) -> Option<Vec<u8>> {
    let mut rest =
        name.splitn_str(count.saturating_add(1), "/").nth(count).filter(|rest| !rest.is_empty())?.to_vec();
    rest.dedup_by(|a, b| *a == b'/' && *b == b'/');
    Some(rest)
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
    number::<u32>(start).zip(number::<u32>(count)).map(|(start, count)| (start as usize, count as usize))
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
        let (mut absent, mut is_moved, mut labels) = ([false; 2], false, 0);
        loop {
            self.at += 1;
            let line = self.peek(0).trim_end_with(|end| end == '\n' || end == '\r');
            let is_named = (is_moved || absent != [false; 2]) && !patch.names.contains(&None);
            let field = |names: [&str; 2]| {
                (0..2).find_map(|side| Some((side, line.strip_prefix(names[side].as_bytes())?)))
            };
            if let Some((side, name)) = field(["--- ", "+++ "]) {
                let (name, which) = (unquoted(name), ["old", "new"][side]);
                let given = stripped(&name, strip);
                if absent[side] && name != b"/dev/null" {
                    return Err(exit!(
                        128,
                        "error: git apply: bad git-diff - expected /dev/null on line ",
                        self.at + 1
                    ));
                } else if is_named && !absent[side] && given != patch.names[side] {
                    return Err(exit!(
                        128,
                        "error: git apply: bad git-diff - inconsistent ",
                        which,
                        " filename on line ",
                        self.at + 1
                    ));
                }
                labels += 1;
                absent[side] |= name == b"/dev/null";
                patch.names[side] = given.or(patch.names[side].take());
            } else if let Some((side, mode)) =
                field(["old mode ", "new mode "]).or(field(["deleted file mode ", "new file mode "]))
            {
                patch.modes[side] = octal(mode)
                    .ok_or_else(|| exit!(128, "error: invalid mode on line ", self.at + 1, ": ", mode))?;
                absent[1 - side] |= line.contains_str(" file ");
            } else if let Some((side, name)) =
                field(["rename from ", "rename to "]).or(field(["copy from ", "copy to "]))
            {
                is_moved = true;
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
        if is_moved && absent != [false; 2] {
            return Err(exit!(128, "error: inconsistent header lines before line ", self.at + 1));
        } else if labels == 1 && absent == [false; 2] && !is_moved {
            return Err(exit!(
                128,
                "error: git diff header lacks filename information (line ",
                self.at + 1,
                ")"
            ));
        } else if (0..2).any(|side| !absent[side] && patch.names[side].is_none()) || absent == [true; 2] {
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
        let [(old, old_is_absent), (new, new_is_absent)] =
            [0, 1].map(|side| dated_name(&self.peek(side)[4..]));
        let typed = [old, new];
        let is_absent = |side: usize| {
            typed[side] == b"/dev/null" || [old_is_absent, new_is_absent && !old_is_absent][side]
        };
        let guess = |name: &[u8]| {
            let is_from_top =
                |&skip: &usize| stripped(name, skip).is_some_and(|rest| rest.starts_with(&self.prefix));
            let skip = (0..2).find(is_from_top).filter(|_| !self.prefix.is_empty());
            skip.map_or(usize::from(name.contains(&b'/')), |skip| skip + self.prefix.find_iter("/").count())
        };
        let strip = self.strip.unwrap_or(guess(&typed[usize::from(!is_absent(1))]));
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
        let (mut left, first) = ([old.1, new.1], self.at);
        let mut hunk =
            Hunk { starts: [old.0, new.0], lines: Vec::new(), source: Vec::new(), is_rejected: false };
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
        hunk.source = self.lines[first..self.at].to_vec();
        if hunk.lines.iter().all(|line| line.0 == b' ') && !self.recounts {
            Err(self.corrupt())
        } else {
            Ok(hunk)
        }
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
