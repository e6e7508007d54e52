//! Reads and writes files of cases. `docs/testing.md` describes the format.
//!
//! Several test binaries include this file, and each uses a part of it.
#![allow(dead_code, clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::fs;
use std::path::Path;
use std::sync::Mutex;

/// What a script printed, and its exit status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub status: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub script: String,
    /// The scripts of the setup blocks that the heading names, in order.
    pub setup: Vec<String>,
    /// The folder of `tests/fixtures` that the case starts in.
    pub fixture: Option<String>,
    pub files: Vec<(String, Vec<u8>)>,
    pub compares_stderr: bool,
    /// The memory limit in bytes at which a runaway script ends as stated, if it is not the usual one.
    pub memory: Option<usize>,
    /// Whether a runaway script is meant to use what the sandbox does not have.
    pub is_refused: bool,
    /// The limits of which one must end the script.
    pub limits: Vec<String>,
    /// `None` in a draft, and where a limit must end the script.
    pub answer: Option<Answer>,
    /// Whether the answer differs from the real tools' on purpose, so that recording must keep it.
    differs: bool,
    /// The case's text up to its answer.
    question: String,
}

impl Case {
    /// The setup blocks and the script as one script.
    pub fn whole_script(&self) -> String {
        self.setup.iter().map(|setup| format!("{setup}\n")).collect::<String>() + &self.script
    }

    /// A report for the test's output, unless `found` is the recorded answer.
    pub fn disagreement(&self, found: Answer) -> Option<String> {
        let found = self.compared(found);
        let Some(recorded) = &self.answer else {
            return Some(format!("### {}\nhas no recorded answer\n", self.name));
        };
        (*recorded != found).then(|| {
            let difference = difference(&recorded.to_string(), &found.to_string());
            format!("### {}\n{}\n{difference}\n", self.name, self.script)
        })
    }

    fn compared(&self, answer: Answer) -> Answer {
        if self.compares_stderr { answer } else { Answer { stderr: Vec::new(), ..answer } }
    }
}

/// The lines around the first that differs.
pub fn difference(expected: &str, found: &str) -> String {
    let same = expected.lines().zip(found.lines()).take_while(|(a, b)| a == b).count();
    let part = |text: &str| text.lines().skip(same.saturating_sub(2)).take(8).collect::<Vec<_>>().join("\n");
    format!("--- expected\n{}\n--- found\n{}", part(expected), part(found))
}

/// The cases of a file, or of all the files in a folder, whose names contain the variable `CASES`.
pub fn chosen(path: &Path) -> Vec<Case> {
    let (mut cases, mut names) = (read(path), HashSet::new());
    assert!(!cases.is_empty(), "{} has no cases", path.display());
    for case in &cases {
        assert!(names.insert(&case.name), "two cases are named {}", case.name);
    }
    let only = std::env::var("CASES").unwrap_or_default();
    cases.retain(|case| case.name.contains(&only));
    assert!(!cases.is_empty(), "no case of {} has {only} in its name", path.display());
    cases
}

/// Runs `check` on every case, on all cores, and fails with the reports that it returns.
pub fn check_all(cases: &[Case], check: impl Fn(&Case) -> Option<String> + Sync) {
    let (queue, failures) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        // Twice the cores, since some cases sleep.
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let failure = check(case);
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    assert!(failures.is_empty(), "{}\n{} of {} cases fail", failures.join("\n"), failures.len(), cases.len());
}

/// Rewrites a file, or all the files in a folder, with the answers that `real` gives.
pub fn record(path: &Path, real: &impl Fn(&Case) -> Answer) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|entry| record(&entry.unwrap().path(), real));
    }
    let text = fs::read_to_string(path).unwrap();
    let mut setups = HashMap::new();
    let rewrite = |block: &str| match parse(block, &mut setups) {
        Some(case) if !case.differs => format!("{}{}", case.question, case.compared(real(&case))),
        _ => block.to_owned(),
    };
    fs::write(path, blocks(&text).into_iter().map(rewrite).collect::<Vec<_>>().join("\n")).unwrap();
}

fn read(path: &Path) -> Vec<Case> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| read(&entry.unwrap().path())).collect();
    }
    let mut setups = HashMap::new();
    let text = fs::read_to_string(path).unwrap();
    blocks(&text).into_iter().filter_map(|block| parse(block, &mut setups)).collect()
}

/// Cuts the text before each line that starts with `prefix`.
fn cut<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let starts = text.match_indices(&format!("\n{prefix}")).map(|(at, _)| at + 1).collect::<Vec<_>>();
    let bounds = [&[0], &starts[..], &[text.len()]].concat();
    bounds.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect()
}

/// The introduction, setup blocks and cases of a file, without the blank lines between them.
fn blocks(text: &str) -> Vec<&str> {
    let trimmed = |block: &str| block.len().min(block.trim_end_matches('\n').len() + 1);
    cut(text, "### ").into_iter().map(|block| &block[..trimmed(block)]).collect()
}

/// Returns `None` for a file's introduction, and for a setup block, which it adds to `setups`.
fn parse(block: &str, setups: &mut HashMap<String, String>) -> Option<Case> {
    let sections = cut(block, "#> ");
    let (heading, script) = sections[0].strip_prefix("### ")?.split_once('\n').expect(block);
    let script = script.trim_end_matches('\n').to_owned();
    if let Some(name) = heading.strip_prefix("setup ") {
        assert!(sections.len() == 1, "setup {name} can only have a script");
        setups.insert(name.to_owned(), script);
        return None;
    }
    let mut words = heading.split_whitespace();
    let name = words.next().expect(block);
    let mut case =
        Case { name: name.to_owned(), script, question: sections[0].to_owned(), ..Case::default() };
    for mark in words {
        match mark.split_once('=').unwrap_or((mark, "")) {
            ("stderr", "") => case.compares_stderr = true,
            ("refused", "") => case.is_refused = true,
            ("fixture", fixture) => case.fixture = Some(fixture.to_owned()),
            ("memory", size) => {
                case.memory =
                    Some(size.strip_suffix('M').and_then(|it| it.parse::<usize>().ok()).expect(name) << 20);
            }
            ("setup", names) => {
                let find = |setup| setups.get(setup).unwrap_or_else(|| panic!("{name}: no setup {setup}"));
                case.setup = names.split(',').map(find).cloned().collect();
            }
            _ => panic!("{name}: unknown mark {mark}"),
        }
    }
    let mut answer = Answer::default();
    for section in &sections[1..] {
        let (marker, body) = section.split_once('\n').unwrap_or((section, ""));
        let marker = &marker["#> ".len()..];
        let (title, flags) =
            marker.strip_suffix(')').and_then(|it| it.rsplit_once(" (")).unwrap_or((marker, ""));
        let complete = case.answer.is_some();
        match title.split_once(' ').unwrap_or((title, "")) {
            _ if complete => panic!("{name}: the status must come last"),
            ("file", path) => {
                case.files.push((path.to_owned(), decode(body, flags)));
                case.question += section;
            }
            ("differs", reason) if !reason.is_empty() && body.is_empty() => case.differs = true,
            ("limit", limits) if body.is_empty() => {
                case.limits = limits.split(" or ").map(Into::into).collect()
            }
            ("stdout", "") => answer.stdout = decode(body, flags),
            ("stderr", "") if case.compares_stderr => answer.stderr = decode(body, flags),
            ("status", status) if body.is_empty() => {
                case.answer = Some(Answer { status: status.parse().expect(name), ..answer.clone() });
            }
            _ => panic!("{name}: cannot read the section {marker}"),
        }
    }
    Some(case)
}

fn decode(body: &str, flags: &str) -> Vec<u8> {
    let mut bytes = body.as_bytes().to_vec();
    for flag in flags.split_terminator(", ") {
        match flag {
            "escaped" => bytes = unescape(body),
            "no final newline" => drop(bytes.pop()),
            _ => panic!("unknown flag ({flag})"),
        }
    }
    bytes
}

fn unescape(mut text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some((plain, escape)) = text.split_once('\\') {
        let (byte, length) = match escape.as_bytes() {
            [b'\\', ..] => (b'\\', 1),
            [b'r', ..] => (b'\r', 1),
            [b't', ..] => (b'\t', 1),
            [b'x', ..] => (u8::from_str_radix(&escape[1..3], 16).expect(escape), 3),
            _ => panic!("unknown escape \\{escape}"),
        };
        bytes.extend(plain.bytes().chain([byte]));
        text = &escape[length..];
    }
    [&bytes, text.as_bytes()].concat()
}

/// Escapes backslashes, and what a reader could not see, an editor would strip or the parser would take for a marker.
fn escape(line: &[u8]) -> String {
    let mut text = String::new();
    let hex = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| write!(text, "\\x{byte:02x}").unwrap())
    };
    for chunk in line.utf8_chunks() {
        for char in chunk.valid().chars() {
            match char {
                '\\' => text += "\\\\",
                '\r' => text += "\\r",
                '\0'..='\x08'
                | '\x0b'..='\x1f'
                | '\x7f'..='\u{a0}'
                | '\u{2028}'
                | '\u{2029}'
                | '\u{feff}' => {
                    hex(&mut text, char.to_string().as_bytes());
                }
                _ => text.push(char),
            }
        }
        hex(&mut text, chunk.invalid());
    }
    if text.starts_with("### ") || text.starts_with("#> ") {
        text.replace_range(..1, "\\x23");
    }
    match text.pop() {
        Some(' ') => text += "\\x20",
        Some('\t') => text += "\\t",
        last => text.extend(last),
    }
    text
}

/// An answer as a file of cases has it.
impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (title, bytes) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            if bytes.is_empty() {
                continue;
            }
            let lines = bytes.strip_suffix(b"\n").unwrap_or(bytes);
            let plain = String::from_utf8_lossy(lines);
            let escaped = lines.split(|&byte| byte == b'\n').map(escape).collect::<Vec<_>>().join("\n");
            let is_plain = escaped == plain.replace('\\', "\\\\");
            let flags = match (is_plain, bytes.ends_with(b"\n")) {
                (true, true) => "",
                (true, false) => " (no final newline)",
                (false, true) => " (escaped)",
                (false, false) => " (escaped, no final newline)",
            };
            writeln!(f, "#> {title}{flags}\n{}", if is_plain { &*plain } else { &escaped })?;
        }
        writeln!(f, "#> status {}", self.status)
    }
}
