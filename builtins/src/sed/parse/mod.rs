//! Reads sed scripts. An error says where it was found, as GNU sed does.

mod operands;

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Regex};
use hermitsh_kernel::{Error, Metering, Result};

use super::escape::{bracket_length, decode_pattern, has_nested_escape, unescape};
use super::script::{Action, Address, Command, Condition, Pattern, RegexId, Script, Selector};

use super::transliterate::Transliteration;

/// One `-e` or `-f`.
pub struct Source {
    pub text: Vec<u8>,
    pub origin: Origin,
}

pub enum Origin {
    /// The number of the expression, from 1.
    Expression(usize),
    File(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Conformance {
    Gnu,
    /// `POSIXLY_CORRECT`: the extensions stay, except those that contradict POSIX.
    Posix,
    /// `--posix`: no extensions.
    Strict,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub conformance: Conformance,
    pub regex: regex::Options,
    /// `e`, `r` and `w` are refused.
    pub sandbox: bool,
    pub terminator: u8,
}

pub fn parse(sources: &[Source], dialect: Dialect, meter: &dyn Metering) -> Result<Script> {
    let mut script = Script::default();
    let Some(first) = sources.first() else { return Ok(script) };
    // GNU sed looks no further than these two bytes, so even `#note` turns printing off.
    script.quiet = first.text.starts_with(b"#n");
    let mut parser = Parser {
        source: first,
        at: 0,
        dialect,
        script,
        blocks: Vec::new(),
        labels: BTreeMap::new(),
        jumps: Vec::new(),
        unfinished_text: None,
        meter,
    };
    for source in sources {
        (parser.source, parser.at) = (source, 0);
        parser.commands()?;
    }
    parser.finish()
}

struct Parser<'a> {
    source: &'a Source,
    at: usize,
    dialect: Dialect,
    script: Script,
    /// Each open `{`, and where it was.
    blocks: Vec<(usize, &'a Source, usize)>,
    labels: BTreeMap<&'a [u8], usize>,
    jumps: Vec<(usize, &'a [u8])>,
    /// The text so far of an `a`, `i` or `c` that the next source continues.
    unfinished_text: Option<Vec<u8>>,
    meter: &'a dyn Metering,
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, message: &str) -> Result<T> {
        let place = match &self.source.origin {
            Origin::Expression(number) => format!("-e expression #{number}, char {}", self.at),
            Origin::File(name) => {
                let line = 1 + self.source.text[..self.at].find_iter("\n").count();
                format!("file {} line {line}", name.as_bstr())
            }
        };
        Err(Error::about(place, message).with_status(1))
    }

    fn has_extensions(&self) -> bool {
        self.dialect.conformance != Conformance::Strict
    }

    /// Consumes `byte` if it comes next, and the extension that it starts is allowed.
    fn eat_extension(&mut self, byte: u8) -> bool {
        self.has_extensions() && self.eat(byte)
    }

    /// The number that may follow `l` or `q`, as an extension.
    fn argument(&mut self) -> Option<u64> {
        if self.has_extensions() { self.skip_blanks().number() } else { None }
    }

    fn peek(&self) -> Option<u8> {
        self.source.text.get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.next().is_some()
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.source.text[self.at..];
        let len = rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.at += len;
        &rest[..len]
    }

    fn skip_blanks(&mut self) -> &mut Self {
        self.take_while(|byte| byte == b' ' || byte == b'\t');
        self
    }

    fn number(&mut self) -> Option<u64> {
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        let push = |value: u64, digit: &u8| value.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
        (!digits.is_empty()).then(|| digits.iter().fold(0, push))
    }

    fn commands(&mut self) -> Result<()> {
        if let Some(start) = self.unfinished_text.take() {
            self.text(start);
        }
        loop {
            self.meter.spend(4)?;
            self.meter
                .admit(self.script.commands.len().saturating_mul(256) + self.script.regexes.len() * 1024)?;
            self.take_while(|byte| byte == b';' || byte.is_ascii_whitespace() || byte == 11);
            if self.peek().is_none() {
                let is_incomplete = self.unfinished_text.is_some() && !self.has_extensions();
                return if is_incomplete { self.fail("incomplete command") } else { Ok(()) };
            }
            let selector = self.selector()?;
            let negated = self.skip_blanks().eat(b'!');
            if self.skip_blanks().eat(b'!') {
                return self.fail("multiple `!'s");
            }
            self.command(selector, negated)?;
        }
    }

    fn finish(mut self) -> Result<Script> {
        if let Some((_, source, at)) = self.blocks.pop() {
            (self.source, self.at) = (source, if matches!(source.origin, Origin::File(_)) { at } else { 0 });
            return self.fail("unmatched `{'");
        }
        if let Some(text) = self.unfinished_text.take() {
            self.set_text(&text);
        }
        let end = self.script.commands.len();
        for (index, label) in self.jumps {
            let found = if label.is_empty() { Some(&end) } else { self.labels.get(label) };
            let Some(&found) = found else {
                return Err(Error::new(format!("can't find label for jump to `{}'", label.as_bstr())));
            };
            if let Action::Branch(_, target) = &mut self.script.commands[index].action {
                *target = found;
            }
        }
        Ok(self.script)
    }

    fn selector(&mut self) -> Result<Selector> {
        let Some(first) = self.address()? else { return Ok(Selector::Always) };
        if matches!(first, Address::Following(_) | Address::Multiple(_)) {
            return self.fail("invalid usage of +N or ~N as first address");
        }
        let selector = if !self.skip_blanks().eat(b',') {
            Selector::One(first)
        } else if let Some(last) = self.skip_blanks().address()? {
            Selector::Range(first, last)
        } else {
            self.next();
            return self.fail("unexpected `,'");
        };
        let starts_before_input = matches!(selector, Selector::Range(_, Address::Match(_)))
            || matches!(selector, Selector::One(_)) && self.skip_blanks().peek() == Some(b'r');
        if first == Address::Line(0) && !(starts_before_input && self.has_extensions()) {
            self.skip_blanks().next();
            return self.fail("invalid usage of line address 0");
        }
        Ok(selector)
    }

    fn address(&mut self) -> Result<Option<Address>> {
        Ok(Some(if let Some(line) = self.number() {
            let step =
                if self.skip_blanks().eat_extension(b'~') { self.skip_blanks().number() } else { None };
            step.filter(|&step| step > 0).map_or(Address::Line(line), |step| Address::Step(line, step))
        } else if self.eat(b'$') {
            Address::Last
        } else if self.eat_extension(b'+') {
            Address::Following(self.skip_blanks().number().unwrap_or(0))
        } else if self.eat_extension(b'~') {
            Address::Multiple(self.skip_blanks().number().unwrap_or(0))
        } else if self.peek() == Some(b'/') || self.eat(b'\\') {
            let pattern = self.next().and_then(|delimiter| self.delimited(delimiter, true));
            let Some(pattern) = pattern else { return self.fail("unterminated address regex") };
            let mut options = self.dialect.regex;
            while let Some(flag @ (b'I' | b'M')) = self.skip_blanks().peek()
                && self.has_extensions()
            {
                self.next();
                modify(&mut options, flag);
            }
            Address::Match(self.regex(&pattern, options)?)
        } else {
            return Ok(None);
        }))
    }

    /// The text up to `delimiter`, which loses the backslash that quotes it.
    fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.peek().filter(|&byte| byte != b'\n').and_then(|_| self.next())? {
                byte if byte == delimiter => return Some(text),
                b'\\' => match self.next()? {
                    byte if byte == b'\n' || byte == delimiter && (is_regex || byte != b'&') => {
                        text.push(byte)
                    }
                    byte => text.extend([b'\\', byte]),
                },
                b'[' if is_regex => self.bracket(&mut text)?,
                byte => text.push(byte),
            }
        }
    }

    /// Copies a bracket expression, in which the delimiter is an ordinary character.
    fn bracket(&mut self, text: &mut Vec<u8>) -> Option<()> {
        let (start, length) = (self.at - 1, bracket_length(&self.source.text[self.at..]));
        self.at += length.unwrap_or_else(|length| length);
        text.extend_from_slice(&self.source.text[start..self.at]);
        length.ok().map(drop)
    }

    fn check_escapes(&self, text: &[u8]) -> Result<()> {
        if has_nested_escape(text) { self.fail("recursive escaping after \\c not allowed") } else { Ok(()) }
    }

    fn regex(&mut self, pattern: &[u8], options: regex::Options) -> Result<RegexId> {
        if pattern.is_empty() {
            return if options == self.dialect.regex {
                Ok(None)
            } else {
                self.fail("cannot specify modifiers on empty regexp")
            };
        }
        self.check_escapes(pattern)?;
        let multiline = options.multiline && self.dialect.terminator == b'\n';
        match Regex::new(
            &decode_pattern(pattern, self.dialect.conformance == Conformance::Gnu),
            &regex::Options { multiline, dot_all: !options.multiline, ..options },
            self.meter,
        ) {
            Ok(regex) => {
                self.script.regexes.push(Pattern { regex, is_by_record: options.multiline && !multiline })
            }
            Err(regex::Error::Invalid(message)) if message.starts_with("character class syntax") => {
                return Err(Error::new(message));
            }
            Err(regex::Error::Invalid(message)) => return self.fail(&message),
            Err(regex::Error::Stop(stop)) => return Err(stop.into()),
        }
        Ok(Some(self.script.regexes.len() - 1))
    }

    fn command(&mut self, selector: Selector, negated: bool) -> Result<()> {
        let index = self.script.commands.len();
        let addressed = !matches!(selector, Selector::Always);
        let is_range = matches!(selector, Selector::Range(..));
        let Some(letter) = self.next() else { return self.fail("missing command") };
        let action = match letter {
            b'e' | b'F' | b'v' | b'z' | b'Q' | b'T' | b'R' | b'W' if !self.has_extensions() => {
                return self.unknown_command(letter);
            }
            b'a' | b'i' | b'l' | b'=' | b'r' if is_range && !self.has_extensions() => {
                return self.fail("command only uses one address");
            }
            b'#' if addressed => return self.fail("comments don't accept any addresses"),
            b':' if addressed => return self.fail(": doesn't want any addresses"),
            b'}' if self.blocks.is_empty() => return self.fail("unexpected `}'"),
            b'}' if addressed => return self.fail("`}' doesn't want any addresses"),
            b'q' | b'Q' if is_range => {
                return self.fail("command only uses one address");
            }
            b'#' | b':' | b'}' | b'v' => return self.directive(letter),
            b'{' => {
                self.blocks.push((index, self.source, self.at));
                Action::Block(index)
            }
            b'b' | b't' | b'T' => {
                let label = self.label();
                self.jumps.push((index, label));
                let conditions = [(b't', Condition::Replaced), (b'T', Condition::NotReplaced)];
                Action::Branch(
                    conditions
                        .iter()
                        .find(|(name, _)| *name == letter)
                        .map_or(Condition::Always, |pair| pair.1),
                    0,
                )
            }
            b'a' => Action::Append(Vec::new()),
            b'i' => Action::Insert(Vec::new()),
            b'c' => Action::Change(Vec::new()),
            b'e' => Action::Execute(unescape(self.external_operand()?)),
            b'r' if matches!(selector, Selector::One(Address::Line(0))) => {
                Action::PrependFile(self.file_name()?.to_vec())
            }
            b'r' => Action::ReadFile(self.file_name()?.to_vec()),
            b'R' => Action::ReadLine(intern(self.file_name()?, &mut self.script.read)),
            b'w' => Action::Write(self.written_file()?),
            b'W' => Action::WriteFirstLine(self.written_file()?),
            b's' => Action::Substitute(Box::new(self.substitution()?)),
            _ => {
                let action = self.plain_command(letter)?;
                self.end_of_command("extra characters after command")?;
                action
            }
        };
        let selector =
            if matches!(action, Action::PrependFile(_)) { Selector::One(Address::Line(1)) } else { selector };
        self.script.commands.push(Command { selector, negated, action });
        if matches!(letter, b'a' | b'i' | b'c') { self.text_operand() } else { Ok(()) }
    }

    /// The commands that leave nothing to execute.
    fn directive(&mut self, letter: u8) -> Result<()> {
        let here = self.script.commands.len();
        match letter {
            b'#' => _ = self.take_while(|byte| byte != b'\n'),
            b':' => match self.label() {
                b"" => return self.fail("\":\" lacks a label"),
                label => _ = self.labels.insert(label, here),
            },
            b'v' => {
                let version =
                    self.label().split_str(".").map(|part| part.to_str_lossy().parse().unwrap_or(0u32));
                if version.gt([4, 9]) {
                    return self.fail("expected newer version of sed");
                }
            }
            _ => {
                if let Some((open, ..)) = self.blocks.pop() {
                    self.script.commands[open].action = Action::Block(here);
                }
                self.end_of_command("extra characters after command")?;
            }
        }
        Ok(())
    }

    fn plain_command(&mut self, letter: u8) -> Result<Action> {
        Ok(match letter {
            b'=' => Action::LineNumber,
            b'd' => Action::Delete,
            b'D' => Action::DeleteFirstLine,
            b'F' => Action::FileName,
            b'g' => Action::Get,
            b'G' => Action::GetAppend,
            b'h' => Action::Hold,
            b'H' => Action::HoldAppend,
            b'l' => Action::List(self.argument().map(|length| length.try_into().unwrap_or(usize::MAX))),
            b'n' => Action::Next,
            b'N' => Action::AppendNext,
            b'p' => Action::Print,
            b'P' => Action::PrintFirstLine,
            b'q' | b'Q' => Action::Quit { status: self.argument().unwrap_or(0) as u8, print: letter == b'q' },
            b'x' => Action::Exchange,
            b'y' => {
                let Some((from, to)) = self.two_parts(false) else {
                    return self.fail("unterminated `y' command");
                };
                self.check_escapes(&from).and(self.check_escapes(&to))?;
                self.meter.admit(from.len().saturating_mul(128))?;
                match Transliteration::new(&from, &to, self.dialect.regex.utf8) {
                    Some(table) => Action::Transliterate(table),
                    None => return self.fail("strings for `y' command are different lengths"),
                }
            }
            b'z' => Action::Clear,
            _ => return self.unknown_command(letter),
        })
    }

    fn unknown_command<T>(&self, letter: u8) -> Result<T> {
        self.fail(&format!("unknown command: `{}'", [letter].as_bstr()))
    }

    fn end_of_command(&mut self, complaint: &str) -> Result<()> {
        if matches!(self.skip_blanks().peek(), None | Some(b'}' | b'#'))
            || matches!(self.next(), Some(b'\n' | b';'))
        {
            Ok(())
        } else {
            self.fail(complaint)
        }
    }

    fn label(&mut self) -> &'a [u8] {
        self.skip_blanks().take_while(|byte| !matches!(byte, b' ' | b'\t' | b'\n' | b';' | b'}' | b'#'))
    }
}

fn modify(options: &mut regex::Options, flag: u8) {
    if flag == b'I' {
        options.ignore_case = true;
    } else {
        options.multiline = true;
    }
}

fn intern(name: &[u8], names: &mut Vec<Vec<u8>>) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_vec());
        names.len() - 1
    })
}
