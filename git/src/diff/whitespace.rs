//! What counts as a white space error, by `core.whitespace` and the `whitespace` attribute: finding and mending them.

use std::ops::Range;

use bstr::ByteSlice;

use crate::bytes::{number, trim_end};
use crate::fail::Result;
use crate::repo::Git;
use crate::work::attributes::Attribute;

pub const BLANK_AT_EOL: u8 = 1;
pub const BLANK_AT_EOF: u8 = 2;
pub const SPACE_BEFORE_TAB: u8 = 4;
pub const INDENT_WITH_SPACES: u8 = 8;
pub const TAB_IN_INDENT: u8 = 16;
/// Not an error: a carriage return may end a line.
pub const CR_AT_EOL: u8 = 32;
const USUAL: u8 = BLANK_AT_EOL | BLANK_AT_EOF | SPACE_BEFORE_TAB;

/// Each check's name in the settings, and in a report.
const CHECKS: [(&str, u8, &str); 7] = [
    ("trailing-space", BLANK_AT_EOL | BLANK_AT_EOF, ""),
    ("cr-at-eol", CR_AT_EOL, ""),
    ("blank-at-eol", BLANK_AT_EOL, "trailing whitespace"),
    ("blank-at-eof", BLANK_AT_EOF, "new blank line at EOF"),
    ("space-before-tab", SPACE_BEFORE_TAB, "space before tab in indent"),
    ("indent-with-non-tab", INDENT_WITH_SPACES, "indent with spaces"),
    ("tab-in-indent", TAB_IN_INDENT, "tab in indent"),
];

#[derive(Clone, Copy, Default)]
pub struct Rule {
    pub checks: u8,
    pub tab_width: usize,
}

/// The words for a set of errors.
pub fn describe(errors: u8) -> String {
    Vec::from_iter(CHECKS[2..].iter().filter(|check| errors & check.1 != 0).map(|check| check.2)).join(", ")
}

pub fn is_blank(line: &[u8]) -> bool {
    trim_end(line).is_empty()
}

/// How many blank lines end a text. Git never counts the first line.
pub fn final_blanks(lines: &[&[u8]]) -> usize {
    lines.iter().skip(1).rev().take_while(|line| is_blank(line)).count()
}

impl Rule {
    fn parse(words: &[u8]) -> Result<Self> {
        let mut rule = Self { checks: USUAL, tab_width: 8 };
        for word in words.split_str(",").map(<[u8]>::trim_ascii) {
            let name = word.strip_prefix(b"-").unwrap_or(word);
            if let Some(check) =
                CHECKS.iter().find(|check| !name.is_empty() && check.0.as_bytes().starts_with(name))
            {
                rule.checks = if name == word { rule.checks | check.1 } else { rule.checks & !check.1 };
            }
            let width =
                name.strip_prefix(b"tabwidth=").and_then(number).filter(|width| (1..64).contains(width));
            rule.tab_width = width.unwrap_or(rule.tab_width);
        }
        if rule.has(TAB_IN_INDENT) && rule.has(INDENT_WITH_SPACES) {
            die!("cannot enforce both tab-in-indent and indent-with-non-tab");
        }
        Ok(rule)
    }

    pub fn has(self, check: u8) -> bool {
        self.checks & check != 0
    }

    /// A line without its ending.
    pub fn bare(self, line: &[u8]) -> &[u8] {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").filter(|_| self.has(CR_AT_EOL)).unwrap_or(line)
    }

    /// The errors in a line, in order, and where the text starts that follows its tabs and faulty indentation.
    pub fn faults(self, line: &[u8]) -> (Vec<(Range<usize>, u8)>, usize) {
        let (line, mut faults, mut start) = (self.bare(line), Vec::<(Range<usize>, u8)>::new(), 0);
        let end = if self.has(BLANK_AT_EOL) { trim_end(line).len() } else { line.len() };
        let indent = line[..end].find_not_byteset(b" \t").unwrap_or(end);
        for tab in line[..indent].find_iter("\t") {
            // A longer list would tell no more, and a line can be very long.
            if faults.len() < 256 && self.has(SPACE_BEFORE_TAB) && start < tab {
                faults.push((start..tab, SPACE_BEFORE_TAB));
            } else if faults.len() < 256 && self.has(TAB_IN_INDENT) {
                faults.push((tab..tab + 1, TAB_IN_INDENT));
            }
            start = tab + 1;
        }
        if self.has(INDENT_WITH_SPACES) && indent - start >= self.tab_width {
            faults.push((start..indent, INDENT_WITH_SPACES));
            start = indent;
        }
        faults.extend((end < line.len()).then_some((end..line.len(), BLANK_AT_EOL)));
        (faults, start)
    }

    /// The set of errors in a line.
    pub fn errors(self, line: &[u8]) -> u8 {
        self.faults(line).0.iter().fold(0, |all, fault| all | fault.1)
    }

    /// A line without its errors.
    pub fn fixed(self, line: &[u8]) -> Vec<u8> {
        let (bare, width) = (self.bare(line), self.tab_width);
        let text = if self.has(BLANK_AT_EOL) { trim_end(bare) } else { bare };
        let (indent, text) = text.split_at(text.find_not_byteset(b" \t").unwrap_or(text.len()));
        let (mut out, runs) = (Vec::new(), indent.split_str("\t"));
        let wants_tabs = self.has(INDENT_WITH_SPACES) && runs.clone().any(|spaces| spaces.len() >= width);
        if wants_tabs || self.has(SPACE_BEFORE_TAB) && indent.contains_str(" \t") {
            let last = runs.clone().last().unwrap_or_default().len();
            let tabs = runs.map(|spaces| spaces.len() / width + 1).sum::<usize>() - 1;
            let kept = if self.has(INDENT_WITH_SPACES) { 0 } else { last / width };
            put!(out, "\t".repeat(tabs - kept), " ".repeat(last % width + kept * width));
        } else {
            for &byte in indent {
                let is_expanded = byte == b'\t' && self.has(TAB_IN_INDENT);
                out.resize(
                    out.len() + if is_expanded { width - out.len() % width } else { 1 },
                    if is_expanded { b' ' } else { byte },
                );
            }
        }
        cat!(out, text, line[bare.len()..])
    }
}

impl Git {
    pub async fn whitespace_rule(&mut self, path: &[u8]) -> Result<Rule> {
        let configured = Rule::parse(self.config.get("core.whitespace").unwrap_or_default())?;
        Ok(match self.attribute(path, "whitespace").await? {
            Attribute::Set => Rule { checks: USUAL | INDENT_WITH_SPACES, ..configured },
            Attribute::Unset => Rule { checks: 0, ..configured },
            Attribute::Value(words) => Rule::parse(&words)?,
            Attribute::Unspecified => configured,
        })
    }
}
