//! Compiles ripgrep's patterns, finds their matches in a line and expands `--replace`.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Captures, Extent, Newlines, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Metering, Process, Result, Stop};

use super::config::{enabled, invalid_choice, last};
use super::os_error;
use crate::search::scan::{Line, Selection};

const NEEDS_MULTILINE: &str = "the literal '\"\\n\"' is not allowed in a regex\n\n\
    Consider enabling multiline mode with the --multiline flag (or -U for short).\n\
    When multiline mode is enabled, new line characters can be matched.";
const NEEDS_PCRE2: &str =
    "\n\nConsider enabling PCRE2 with the --pcre2 flag, which can handle backreferences\nand look-around.";

/// The pattern, and whether its matches may span lines.
pub async fn compile(p: &mut Process, args: &mut Args) -> Result<(Regex, bool)> {
    let mut files = Vec::new();
    for name in args.values("file") {
        files.push(p.read_file(name).await.map_err(|errno| Error::new(os_error(name, errno)))?);
    }
    let operand = match args.has("regexp") || args.has("file") {
        true => None,
        false if args.operands.is_empty() => {
            return Err(Error::new(
                "error: The following required arguments were not provided:\n    <PATTERN>\n",
            ));
        }
        false => Some(args.operands.remove(0)),
    };
    let mut patterns = Vec::new();
    for pattern in
        args.values("regexp").chain(operand.as_deref()).chain(files.iter().flat_map(|file| file.lines()))
    {
        p.meter().admit(patterns.len().saturating_mul(256))?;
        p.meter().spend(1)?;
        patterns.push(pattern);
    }
    let multiline = enabled(args, "multiline", "no-multiline");
    let (regex, syntax) = build(&patterns, args, multiline, p.meter())?;
    let newlines = regex.newlines();
    if newlines == Newlines::Literal && !multiline && syntax != Syntax::Perl && !args.has("null-data") {
        return Err(Error::new(NEEDS_MULTILINE));
    }
    Ok((regex, multiline && (newlines != Newlines::Never || syntax == Syntax::Perl)))
}

fn build(patterns: &[&[u8]], args: &Args, multiline: bool, meter: &dyn Metering) -> Result<(Regex, Syntax)> {
    let fixed = enabled(args, "fixed-strings", "no-fixed-strings");
    let syntaxes: &[Syntax] = match last(args, &["pcre2", "no-pcre2", "auto-hybrid-regex", "engine"]) {
        _ if fixed => &[Syntax::Fixed],
        None => &[Syntax::Rust],
        Some(given) => match (given.key, given.bytes()) {
            ("no-pcre2", _) | (_, b"default") => &[Syntax::Rust],
            ("pcre2", _) | (_, b"pcre2") => &[Syntax::Perl],
            ("auto-hybrid-regex", _) | (_, b"auto") => &[Syntax::Rust, Syntax::Perl],
            _ => return Err(invalid_choice(given, "auto, default, pcre2")),
        },
    };
    let utf8 = !enabled(args, "no-unicode", "unicode");
    let options = regex::Options {
        extent: match args.last_of(&["word-regexp", "line-regexp"]) {
            Some("word-regexp") => Extent::Word,
            Some(_) => Extent::Whole,
            None => Extent::Any,
        },
        ignore_case: match args.last_of(&["ignore-case", "smart-case", "case-sensitive"]) {
            Some("smart-case") => !patterns.iter().any(|pattern| has_capital(pattern, fixed)),
            choice => choice == Some("ignore-case"),
        },
        multiline: true,
        dot_all: multiline && enabled(args, "multiline-dotall", "no-multiline-dotall"),
        unicode_classes: utf8,
        utf8,
        ..regex::Options::new(Syntax::Rust)
    };
    let mut complaint = String::new();
    for &syntax in syntaxes {
        complaint = match Regex::any_of(patterns, &regex::Options { syntax, ..options }, meter) {
            Ok(regex) => return Ok((regex, syntax)),
            Err(regex::Error::Stop(stop)) => return Err(stop.into()),
            Err(regex::Error::Invalid(why)) if syntax == Syntax::Perl => {
                format!("PCRE2: error compiling pattern: {why}")
            }
            Err(regex::Error::Invalid(why)) if why.ends_with(" not supported") => why + NEEDS_PCRE2,
            Err(regex::Error::Invalid(why)) => why,
        };
    }
    Err(Error::new(complaint))
}

/// Whether the pattern has a capital that stands for itself, unlike those of `\W`, `\p{Lu}` and `(?P<Name>`.
fn has_capital(pattern: &[u8], fixed: bool) -> bool {
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match (c, chars.as_bytes()) {
            _ if c.is_uppercase() => return true,
            _ if fixed => {}
            ('\\', [b'p' | b'P', b'{', ..]) => _ = chars.find(|&c| c == '}'),
            ('\\', [b'p' | b'P', ..]) => _ = chars.nth(1),
            ('\\', _) => _ = chars.next(),
            ('(', [b'?', ..]) => _ = chars.find(|c| matches!(c, '>' | ':' | ')' | '=' | '!')),
            _ => {}
        }
    }
    false
}

/// A reported line with its terminator, and where the matches in it are.
#[derive(Default)]
pub struct Matches {
    pub text: Vec<u8>,
    pub spans: Vec<Range<usize>>,
    captures: Captures,
}

impl Matches {
    /// Takes `line` out of `buffer` without looking for matches.
    pub fn copy(&mut self, buffer: &[u8], line: &Line, meter: &dyn Metering) -> Result<(), Stop> {
        self.spans.clear();
        self.text.clear();
        meter.admit(line.span.len().saturating_mul(2))?;
        self.text.extend_from_slice(&buffer[line.span.start..buffer.len().min(line.span.end + 1)]);
        Ok(())
    }

    /// Takes `line` out of `buffer`, with each match replaced if there is a `replacement`.
    pub fn find(
        &mut self,
        selection: &Selection,
        buffer: &[u8],
        line: &Line,
        replacement: Option<&[u8]>,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        let whole = line.span.start..buffer.len().min(line.span.end + 1);
        let (base, mut haystack) =
            if selection.multiline { (0, buffer) } else { (whole.start, &buffer[line.span.clone()]) };
        if selection.crlf && !selection.multiline {
            haystack = haystack.strip_suffix(b"\r").unwrap_or(haystack);
        }
        self.spans.clear();
        self.text.clear();
        let (mut at, mut copied) = (whole.start - base, whole.start);
        while let Some(found) = match replacement {
            Some(_) => selection.regex.captures_at(haystack, at, &mut self.captures, meter)?,
            None => selection.regex.find_at(haystack, at, meter)?,
        } {
            if base + found.start > line.span.end || base + found.end > whole.end {
                break;
            }
            meter.spend(1)?;
            meter.admit(
                (self.text.len() + whole.len() + self.spans.len() * size_of::<Range<usize>>())
                    .saturating_mul(2),
            )?;
            at = found.end
                + if found.is_empty() { bstr::decode_utf8(&haystack[found.end..]).1.max(1) } else { 0 };
            if found.is_empty() && base + found.end == copied && !self.spans.is_empty() {
                continue;
            }
            self.text.extend_from_slice(&buffer[copied..base + found.start]);
            copied = base + found.end;
            let start = self.text.len();
            match replacement {
                Some(template) => self.expand(template, &selection.regex, haystack, meter)?,
                None => self.text.extend_from_slice(&haystack[found]),
            }
            self.spans.push(start..self.text.len());
        }
        self.text.extend_from_slice(&buffer[copied..whole.end]);
        Ok(())
    }

    fn expand(
        &mut self,
        mut template: &[u8],
        regex: &Regex,
        haystack: &[u8],
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        while let Some((before, after)) = template.split_once_str("$") {
            self.text.extend_from_slice(before);
            let braced = after.starts_with(b"{");
            let rest = &after[usize::from(braced)..];
            let (name, rest) = rest.split_at(
                rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count(),
            );
            if name.is_empty() || braced && !rest.starts_with(b"}") {
                self.text.push(b'$');
                template = after.strip_prefix(b"$").unwrap_or(after);
                continue;
            }
            template = &rest[usize::from(braced)..];
            let group = name.to_str_lossy().parse().ok().or_else(|| regex.group_index(name));
            let span = group.and_then(|group| self.captures.get(group)).unwrap_or_default();
            meter.admit((self.text.len() + span.len()).saturating_mul(2))?;
            meter.spend(1 + span.len() / 64)?;
            self.text.extend_from_slice(&haystack[span]);
        }
        self.text.extend_from_slice(template);
        Ok(())
    }
}
