//! The messages of `--json`, and the statistics that it shares with `--stats`.

use std::fmt::Write;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::pattern::Matches;
use crate::search::scan::Line;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub elapsed: Duration,
    pub searches: u64,
    pub searches_with_match: u64,
    pub bytes_searched: u64,
    pub bytes_printed: u64,
    pub matched_lines: u64,
    pub matches: u64,
}

impl Stats {
    pub fn add(&mut self, other: &Self) {
        self.elapsed += other.elapsed;
        self.searches += other.searches;
        self.searches_with_match += other.searches_with_match;
        self.bytes_searched += other.bytes_searched;
        self.bytes_printed += other.bytes_printed;
        self.matched_lines += other.matched_lines;
        self.matches += other.matches;
    }

    pub fn text(&self, total: Duration) -> String {
        let Self {
            searches, searches_with_match, bytes_searched, bytes_printed, matched_lines, matches, ..
        } = self;
        let (elapsed, total) = (self.elapsed.as_secs_f64(), total.as_secs_f64());
        format!(
            "\n{matches} matches\n{matched_lines} matched lines\n{searches_with_match} files contained matches\n\
             {searches} files searched\n{bytes_printed} bytes printed\n{bytes_searched} bytes searched\n\
             {elapsed:.6} seconds spent searching\n{total:.6} seconds\n"
        )
    }

    /// The summary has its keys in alphabetical order, and the other messages do not.
    fn object(&self, sorted: bool) -> String {
        let counts = [
            ("searches", self.searches),
            ("searches_with_match", self.searches_with_match),
            ("bytes_searched", self.bytes_searched),
            ("bytes_printed", self.bytes_printed),
            ("matched_lines", self.matched_lines),
            ("matches", self.matches),
        ];
        let counts = counts.map(|(key, count)| (key, count.to_string()));
        object([("elapsed", duration(self.elapsed, sorted))].into_iter().chain(counts), sorted)
    }
}

fn object(members: impl IntoIterator<Item = (&'static str, String)>, sorted: bool) -> String {
    let mut members: Vec<String> =
        members.into_iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
    if sorted {
        members.sort();
    }
    format!("{{{}}}", members.join(","))
}

fn duration(time: Duration, sorted: bool) -> String {
    let human = format!("\"{:.6}s\"", time.as_secs_f64());
    object(
        [("secs", time.as_secs().to_string()), ("nanos", time.subsec_nanos().to_string()), ("human", human)],
        sorted,
    )
}

/// Text as a string, and anything else in base64.
fn data(bytes: &[u8]) -> String {
    let Ok(text) = str::from_utf8(bytes) else {
        return format!("{{\"bytes\":\"{}\"}}", STANDARD.encode(bytes));
    };
    let mut out = String::from("{\"text\":\"");
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            '\u{8}'..='\n' | '\u{c}' | '\r' => write!(out, "\\{}", char::from(b"btn fr"[c as usize - 8])),
            ..' ' => write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.write_char(c),
        };
    }
    out + "\"}"
}

fn optional(number: Option<u64>) -> String {
    number.map_or("null".into(), |number| number.to_string())
}

fn message(kind: &str, members: impl IntoIterator<Item = (&'static str, String)>, sorted: bool) -> String {
    object([("type", format!("\"{kind}\"")), ("data", object(members, sorted))], sorted) + "\n"
}

pub fn begin(path: &[u8]) -> String {
    message("begin", [("path", data(path))], false)
}

pub fn line(path: &[u8], line: &Line, numbered: bool, found: &Matches) -> String {
    let submatches = found.spans.iter().map(|span| {
        object(
            [
                ("match", data(&found.text[span.clone()])),
                ("start", span.start.to_string()),
                ("end", span.end.to_string()),
            ],
            false,
        )
    });
    let members = [
        ("path", data(path)),
        ("lines", data(&found.text)),
        ("line_number", optional(numbered.then_some(line.number))),
        ("absolute_offset", line.offset.to_string()),
        ("submatches", format!("[{}]", submatches.collect::<Vec<_>>().join(","))),
    ];
    message(if line.selected { "match" } else { "context" }, members, false)
}

pub fn end(path: &[u8], first_nul: Option<u64>, stats: &Stats) -> String {
    message(
        "end",
        [("path", data(path)), ("binary_offset", optional(first_nul)), ("stats", stats.object(false))],
        false,
    )
}

pub fn summary(stats: &Stats, total: Duration) -> String {
    message("summary", [("elapsed_total", duration(total, true)), ("stats", stats.object(true))], true)
}
