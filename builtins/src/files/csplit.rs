//! `csplit`: cut a file at line numbers and at lines that match.

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Options, Regex, Syntax};
use hermitsh_engines::{printf, quote};
use hermitsh_kernel::{Args, Error, OpenOptions, Opt, Process, Result, Spec, Status};

use super::report::{about, interject, operands, say};

pub const SPEC: Spec = Spec::new("csplit", "cut a file into pieces named xx00, xx01 and so on, and print their sizes")
    .operands("FILE PATTERN...")
    .options(&[
        Opt::value("f", "prefix", "PREFIX", "start the names with PREFIX, not xx"),
        Opt::value("b", "suffix-format", "FORMAT", "number them by a printf FORMAT"),
        Opt::value("n", "digits", "N", "number them with N digits"),
        Opt::flag("k", "keep-files", "keep the pieces after an error"),
        Opt::flag("z", "elide-empty-files", "make no empty pieces"),
        Opt::flag("", "suppress-matched", "leave out the lines that are cut at"),
        Opt::flag("sq", "quiet", "do not print sizes").aliases(&["silent"]),
    ])
    .notes("PATTERN is a line number, /REGEX/[OFFSET], or %REGEX%[OFFSET] to skip. {N} or {*} repeats the one before.");

enum Cut {
    Line(usize),
    Match { regex: Regex, offset: isize, skips: bool },
}

struct Pattern<'a> {
    text: &'a [u8],
    cut: Cut,
    /// `None` is as often as possible.
    repeats: Option<usize>,
}

async fn parse<'a>(p: &mut Process, words: &'a [Vec<u8>]) -> Result<Vec<Pattern<'a>>> {
    let (mut patterns, mut last_line) = (Vec::<Pattern<'_>>::new(), 0);
    for text in words {
        let invalid = |problem| Error::about(quote::curly(text), problem);
        let cut = match (&text[..], patterns.last_mut()) {
            ([b'{', b'*', b'}'], Some(last)) => {
                last.repeats = None;
                continue;
            }
            ([b'{', count @ .., b'}'], Some(last)) => {
                last.repeats =
                    Some(number(count).ok_or_else(|| invalid("integer required between '{' and '}'"))?);
                continue;
            }
            ([b'/' | b'%', ..], _) => parse_match(p, text)?,
            _ => match number(text).ok_or_else(|| invalid("invalid pattern"))? {
                0 => return Err(Error::about(text, "line number must be greater than zero")),
                line if line < last_line => {
                    return Err(Error::new(format!(
                        "line number {} is smaller than preceding line number, {last_line}",
                        quote::curly(text)
                    )));
                }
                line => {
                    if line == last_line {
                        let text = quote::curly(text);
                        p.warn(format!("warning: line number {text} is the same as preceding line number"))
                            .await;
                    }
                    last_line = line;
                    Cut::Line(line)
                }
            },
        };
        patterns.push(Pattern { text, cut, repeats: Some(0) });
    }
    Ok(patterns)
}

fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.parse().ok()
}

fn parse_match(p: &Process, text: &[u8]) -> Result<Cut> {
    let unclosed = || Error::about(text, format!("closing delimiter '{}' missing", char::from(text[0])));
    let (source, offset) = text[1..].rsplit_once_str(&text[..1]).ok_or_else(unclosed)?;
    let offset = if offset.is_empty() { Some(0) } else { number(offset) };
    let offset =
        offset.ok_or_else(|| Error::about(quote::curly(text), "integer expected after delimiter"))?;
    match Regex::new(source, &Options { utf8: p.is_utf8(), ..Options::new(Syntax::Basic) }, p.meter()) {
        Ok(regex) => Ok(Cut::Match { regex, offset, skips: text[0] == b'%' }),
        Err(regex::Error::Invalid(reason)) => {
            Err(Error::about(quote::curly(text), format!("invalid regular expression: {reason}")))
        }
        Err(regex::Error::Stop(stop)) => Err(stop.into()),
    }
}

/// The text before a piece's number, how the number is written, and the text after it.
fn name_format(args: &Args) -> Result<(Vec<u8>, printf::Spec, Vec<u8>)> {
    let digits = format!("%0{}d", args.number::<u8>("n", "number")?.unwrap_or(2));
    let (mut rest, mut spec) = (args.value("b").unwrap_or(digits.as_bytes()), None);
    let mut parts = [args.value("f").unwrap_or(b"xx").to_vec(), Vec::new()];
    while let Some(&byte) = rest.split_off_first() {
        if byte != b'%' || rest.starts_with(b"%") {
            rest = &rest[usize::from(byte == b'%')..];
            parts[usize::from(spec.is_some())].push(byte);
            continue;
        }
        let (found, length) = printf::Spec::parse(rest);
        if !b"diuoxX".contains(&found.conversion) {
            return Err(Error::new(format!(
                "invalid conversion specifier in suffix: {}",
                [found.conversion].as_bstr()
            )));
        }
        if spec.replace(found).is_some() {
            return Err(Error::new("too many % conversion specifications in suffix"));
        }
        rest = &rest[length..];
    }
    let [before, after] = parts;
    Ok((before, spec.ok_or_else(|| Error::new("missing % conversion specification in suffix"))?, after))
}

struct Cutter<'a> {
    args: &'a Args,
    format: (Vec<u8>, printf::Spec, Vec<u8>),
    text: &'a [u8],
    /// Where each line starts, and then the end.
    starts: Vec<usize>,
    /// The first line that is in no piece yet, and the first that has not been searched.
    next: usize,
    searched: usize,
    /// Whether the pattern at work is a `%REGEX%`. If it finds no match, it skips all the rest.
    is_skipping: bool,
    made: Vec<Vec<u8>>,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (name, words) = match operands(&args, "operand")? {
        [only] => return Err(Error::usage(format!("missing operand after {}", quote::curly(only)))),
        words => (&words[0], &words[1..]),
    };
    let (format, patterns) = (name_format(&args)?, parse(p, words).await?);
    let mut contents = p
        .read_file(name)
        .await
        .map_err(|errno| Error::about(format!("cannot open {} for reading", quote::always(name)), errno))?;
    contents
        .charge
        .grow(memchr::memchr_iter(b'\n', &contents.bytes).count().saturating_mul(size_of::<usize>()))?;
    let mut starts: Vec<usize> = [0]
        .into_iter()
        .chain(memchr::memchr_iter(b'\n', &contents).map(|end| end + 1))
        .chain([contents.len()])
        .collect();
    starts.dedup();
    let mut cutter = Cutter {
        args: &args,
        format,
        text: &contents,
        starts,
        next: 0,
        searched: 0,
        is_skipping: false,
        made: Vec::new(),
    };
    let problem = cutter.cut(p, &patterns).await?;
    if let Some(problem) = &problem {
        interject(p, &format!("{problem}\n")).await;
    }
    cutter.piece(p, cutter.lines()).await?;
    for name in cutter.made.iter().filter(|_| problem.is_some() && !args.has("k")) {
        p.fs().unlink(name).await.map_err(about(name))?;
    }
    Ok(Status::from_success(problem.is_none()))
}

impl Cutter<'_> {
    fn lines(&self) -> usize {
        self.starts.len() - 1
    }

    /// Makes all the pieces but the last, or says why it could not.
    async fn cut(&mut self, p: &mut Process, patterns: &[Pattern<'_>]) -> Result<Option<String>> {
        for pattern in patterns {
            self.is_skipping = matches!(pattern.cut, Cut::Match { skips: true, .. });
            for turn in 0..=pattern.repeats.unwrap_or(usize::MAX) {
                p.tick().await;
                let end = match &pattern.cut {
                    Cut::Line(line) => {
                        Some(line.saturating_mul(turn + 1) - 1).filter(|&end| end < self.lines())
                    }
                    Cut::Match { regex, offset, .. } => match self.search(p, regex)? {
                        Some(line) => line
                            .checked_add_signed(*offset)
                            .filter(|end| (self.next..=self.lines()).contains(end)),
                        None if pattern.repeats.is_none() => return Ok(None),
                        None => return Ok(Some(problem(pattern, "match not found", turn))),
                    },
                };
                if end.is_none() && matches!(pattern.cut, Cut::Match { offset: ..0, .. }) {
                    // The last piece would end before it begins.
                    self.starts.truncate(self.next + 1);
                }
                let Some(end) = end else {
                    return Ok(Some(problem(pattern, "line number out of range", turn)));
                };
                self.piece(p, end.max(self.next)).await?;
                self.next = self.lines().min(self.next + usize::from(self.args.has("suppress-matched")));
                let is_after_match = matches!(pattern.cut, Cut::Match { offset: 1.., .. });
                self.searched = self.searched.max(self.next).max(end + usize::from(is_after_match));
            }
        }
        self.is_skipping = false;
        Ok(None)
    }

    fn search(&mut self, p: &Process, regex: &Regex) -> Result<Option<usize>> {
        while self.searched < self.lines() {
            let line = &self.text[self.starts[self.searched]..self.starts[self.searched + 1]];
            self.searched += 1;
            if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line), p.meter())? {
                return Ok(Some(self.searched - 1));
            }
        }
        Ok(None)
    }

    /// Takes the lines before `end`.
    async fn piece(&mut self, p: &mut Process, end: usize) -> Result<()> {
        let text = &self.text[self.starts[std::mem::replace(&mut self.next, end)]..self.starts[end]];
        if self.is_skipping || text.is_empty() && self.args.has("z") {
            return Ok(());
        }
        let (mut name, spec, after) = self.format.clone();
        spec.unsigned(self.made.len() as u64, &mut name, p.meter())?;
        name.extend(after);
        p.open(&name, OpenOptions::WRITE)
            .await
            .map_err(about(&name))?
            .write(p, text)
            .await
            .map_err(about(&name))?;
        self.made.push(name);
        if self.args.has("quiet") { Ok(()) } else { say(p, text.len().to_string()).await }
    }
}

fn problem(pattern: &Pattern<'_>, reason: &str, turn: usize) -> String {
    let repetition = if turn > 0 { format!(" on repetition {turn}") } else { String::new() };
    format!("{}: {reason}{repetition}", quote::curly(pattern.text))
}
