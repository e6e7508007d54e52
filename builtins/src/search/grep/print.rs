//! How grep prints lines, names and counts.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::{Env, Process, Result, Stop};

use super::options::Config;
use crate::search::scan::{Line, Nul, push_number};

pub struct Format {
    pub byte_offset: bool,
    pub only_matching: bool,
    pub initial_tab: bool,
    pub null: bool,
    pub group_separator: Option<Vec<u8>>,
    pub colors: Colors,
}

/// The parameters of an SGR sequence for each part of the output. An empty one leaves the part plain.
#[derive(Default)]
pub struct Colors {
    selected_match: Vec<u8>,
    context_match: Vec<u8>,
    selected_line: Vec<u8>,
    context_line: Vec<u8>,
    name: Vec<u8>,
    number: Vec<u8>,
    offset: Vec<u8>,
    separator: Vec<u8>,
    /// With `-v`, the colours of selected and context lines change places.
    reverse: bool,
    erase: &'static [u8],
}

impl Colors {
    pub fn marks_matches_with(&self, color: &[u8]) -> bool {
        !color.is_empty() && (self.selected_match == color || self.context_match == color)
    }

    pub fn from_env(env: &Env) -> Self {
        let mut colors = Self { erase: b"\x1b[K", ..Self::default() };
        let legacy =
            env.get("GREP_COLOR").filter(|color| !color.is_empty()).map(|color| [b"mt=", color].concat());
        let lists =
            [Some(&b"mt=01;31:fn=35:ln=32:bn=32:se=36"[..]), legacy.as_deref(), env.get("GREP_COLORS")];
        for setting in lists.into_iter().flatten().flat_map(|list| list.split_str(":")) {
            let (key, value) = setting.split_once_str("=").unwrap_or((setting, b""));
            if !value.iter().all(|&byte| byte.is_ascii_digit() || byte == b';') {
                break;
            }
            let value = value.to_vec();
            match key {
                b"mt" => (colors.selected_match, colors.context_match) = (value.clone(), value),
                b"ms" => colors.selected_match = value,
                b"mc" => colors.context_match = value,
                b"sl" => colors.selected_line = value,
                b"cx" => colors.context_line = value,
                b"fn" => colors.name = value,
                b"ln" => colors.number = value,
                b"bn" => colors.offset = value,
                b"se" => colors.separator = value,
                b"rv" => colors.reverse = true,
                b"ne" => colors.erase = b"",
                _ => {}
            }
        }
        colors
    }

    fn start(&self, out: &mut Vec<u8>, color: &[u8]) {
        if !color.is_empty() {
            out.extend([b"\x1b[", color, b"m", self.erase].into_iter().flatten());
        }
    }

    #[inline]
    fn paint(&self, out: &mut Vec<u8>, color: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        self.start(out, color);
        write(out);
        if !color.is_empty() {
            out.extend([b"\x1b[m", self.erase].into_iter().flatten());
        }
    }
}

/// Prints what is found in one file.
pub struct Printer<'a> {
    pub config: &'a Config,
    /// The name to put before each line.
    pub name: Option<&'a [u8]>,
    /// The width of numbers, for `-T`.
    pub width: usize,
    /// Something was not printed because it is not valid text.
    pub withheld: bool,
}

impl Printer<'_> {
    pub fn name_alone(&self, out: &mut Vec<u8>, name: &[u8]) {
        let Format { colors, null, .. } = &self.config.format;
        colors.paint(out, &colors.name, |out| out.extend_from_slice(name));
        out.push(if *null { 0 } else { b'\n' });
    }

    pub fn count(&self, out: &mut Vec<u8>, count: u64) {
        self.name_field(out, b':');
        push_number(out, count, 0);
        out.push(b'\n');
    }

    pub fn group_separator(&self, out: &mut Vec<u8>) {
        if let Format { group_separator: Some(separator), colors, .. } = &self.config.format {
            colors.paint(out, &colors.separator, |out| out.extend_from_slice(separator));
            out.push(b'\n');
        }
    }

    pub async fn line(&mut self, p: &mut Process, line: &Line, text: &[u8]) -> Result<()> {
        let Config { format, selection, .. } = self.config;
        let colors = &format.colors;
        let match_color = if line.selected { &colors.selected_match } else { &colors.context_match };
        let has_matches = line.selected != selection.invert;
        if format.only_matching {
            let mut at = 0;
            while has_matches && let Some(found) = self.next_match(p, text, at)? {
                at = found.end;
                if !self.head(p.out(), line, found.start, &text[found.clone()]) {
                    break;
                }
                colors.paint(p.out(), match_color, |out| out.extend_from_slice(&text[found]));
                p.out().push(selection.terminator);
                p.drain().await?;
            }
            return p.drain().await;
        }
        if !self.head(p.out(), line, 0, text) {
            return Ok(());
        }
        let as_selected = line.selected != (selection.invert && colors.reverse);
        let line_color = if as_selected { &colors.selected_line } else { &colors.context_line };
        let mut at = 0;
        while has_matches
            && !match_color.is_empty()
            && let Some(found) = self.next_match(p, text, at)?
        {
            colors.start(p.out(), line_color);
            p.write(&text[at..found.start]).await?;
            at = found.end;
            colors.paint(p.out(), match_color, |out| out.extend_from_slice(&text[found]));
        }
        if line_color.is_empty() || at == text.len() {
            p.write(&text[at..]).await?;
        } else {
            colors.paint(p.out(), line_color, |out| out.extend_from_slice(&text[at..]));
            p.drain().await?;
        }
        p.out().push(selection.terminator);
        Ok(())
    }

    /// The next match that is not empty.
    fn next_match(&self, p: &Process, text: &[u8], mut at: usize) -> Result<Option<Range<usize>>, Stop> {
        while at < text.len() {
            match self.config.selection.regex.find_at(text, at, p.meter())? {
                Some(found) if found.is_empty() => at = found.end + 1,
                found => return Ok(found),
            }
        }
        Ok(None)
    }

    fn separator(&self, out: &mut Vec<u8>, separator: u8) {
        let colors = &self.config.format.colors;
        colors.paint(out, &colors.separator, |out| out.push(separator));
    }

    fn name_field(&self, out: &mut Vec<u8>, separator: u8) {
        let Format { colors, null, .. } = &self.config.format;
        if let Some(name) = self.name {
            colors.paint(out, &colors.name, |out| out.extend_from_slice(name));
            if *null { out.push(0) } else { self.separator(out, separator) }
        }
    }

    /// Prints what goes before `text`, which starts `column` bytes into the line, unless `text` must be withheld.
    fn head(&mut self, out: &mut Vec<u8>, line: &Line, column: usize, text: &[u8]) -> bool {
        let Config { format, selection, utf8, nul, .. } = self.config;
        if *utf8 && *nul != Nul::Text && !text.is_ascii() && !text.is_utf8() {
            self.withheld = true;
            return false;
        }
        let (colors, start) = (&format.colors, out.len());
        let separator = if line.selected { b':' } else { b'-' };
        self.name_field(out, separator);
        let offset = line.offset + column as u64;
        for (wanted, color, value) in
            [(selection.numbered, &colors.number, line.number), (format.byte_offset, &colors.offset, offset)]
        {
            if wanted {
                colors.paint(out, color, |out| push_number(out, value, self.width));
                self.separator(out, separator);
            }
        }
        if format.initial_tab && out.len() > start && !text.is_empty() {
            out.push(b'\t');
        }
        true
    }
}
