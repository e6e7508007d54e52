//! Grep's option table, and the configuration made from it.

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::regex::{self, Extent, Regex, Syntax};
use hermitsh_engines::{Metering, Stop, quote};
use hermitsh_kernel::{Args, Error, Given, Opt, Process, Result, Spec, Takes, path};

use super::print::{Colors, Format};
use crate::common::choice::choose;
use crate::search::scan::{Nul, Selection};

const OPTIONS: &[Opt] = &[
    Opt::flag("E", "extended-regexp", "PATTERNS are extended regular expressions"),
    Opt::flag("F", "fixed-strings", "PATTERNS are plain text").aliases(&["fixed-regexp"]),
    Opt::flag("G", "basic-regexp", "PATTERNS are basic regular expressions (the default)"),
    Opt::flag("P", "perl-regexp", "PATTERNS is a Perl regular expression"),
    Opt::value("e", "regexp", "PATTERNS", "search for PATTERNS, one to a line"),
    Opt::value("f", "file", "FILE", "search for the patterns in FILE"),
    Opt::flag("iy", "ignore-case", "let upper and lower case match each other"),
    Opt::flag("", "no-ignore-case", "undo -i"),
    Opt::flag("w", "word-regexp", "match whole words only"),
    Opt::flag("x", "line-regexp", "match whole lines only"),
    Opt::flag("z", "null-data", "lines end in NUL"),
    Opt::flag("s", "no-messages", "say nothing of files that cannot be read"),
    Opt::flag("v", "invert-match", "select the lines that do not match"),
    Opt::flag("V", "version", "print the version"),
    Opt::value("m", "max-count", "NUM", "stop reading a file after NUM selected lines"),
    Opt::flag("b", "byte-offset", "print byte offsets"),
    Opt::flag("n", "line-number", "print line numbers"),
    Opt::flag("", "line-buffered", "flush after each line"),
    Opt::flag("H", "with-filename", "print file names"),
    Opt::flag("h", "no-filename", "do not print file names"),
    Opt::value("", "label", "LABEL", "call standard input LABEL"),
    Opt::flag("o", "only-matching", "print each match on its own line"),
    Opt::flag("q", "quiet", "print nothing, and stop at the first match").aliases(&["silent"]),
    Opt::value("", "binary-files", "TYPE", "treat binary files as binary, text or without-match"),
    Opt::flag("a", "text", "treat binary files as text"),
    Opt::flag("I", "", "skip binary files"),
    Opt::value("d", "directories", "ACTION", "read, recurse into or skip directories"),
    Opt::value("D", "devices", "ACTION", "read or skip devices and FIFOs"),
    Opt::flag("r", "recursive", "search directories"),
    Opt::flag("R", "dereference-recursive", "search directories, following all symbolic links"),
    Opt::value("", "include", "GLOB", "search only the files that match GLOB"),
    Opt::value("", "exclude", "GLOB", "skip the files that match GLOB"),
    Opt::value("", "exclude-from", "FILE", "skip the files that match a glob in FILE"),
    Opt::value("", "exclude-dir", "GLOB", "skip the directories that match GLOB"),
    Opt::flag("L", "files-without-match", "print only the names of files with no selected line"),
    Opt::flag("l", "files-with-matches", "print only the names of files with a selected line"),
    Opt::flag("c", "count", "print only how many lines of each file are selected"),
    Opt::flag("T", "initial-tab", "line the text up with a tab"),
    Opt::flag("Z", "null", "end file names with NUL"),
    Opt::value("B", "before-context", "NUM", "print NUM lines before each selected line"),
    Opt::value("A", "after-context", "NUM", "print NUM lines after each selected line"),
    Opt::value("C", "context", "NUM", "print NUM lines on both sides; also -NUM"),
    Opt::value("", "group-separator", "SEP", "print SEP between groups of context (default --)"),
    Opt::flag("", "no-group-separator", "print nothing between groups of context"),
    Opt::optional("", "color", "WHEN", "highlight always, never or auto").aliases(&["colour"]),
    Opt::flag("U", "binary", "keep carriage returns, as is always done"),
];

pub const SPEC: Spec = Spec::new("grep", "print the lines that match patterns")
    .operands("PATTERNS [FILE]...")
    .options(OPTIONS)
    .version("grep (GNU grep) 3.8")
    .advice("Usage: grep [OPTION]... PATTERNS [FILE]...\nTry 'grep --help' for more information.\n")
    .statuses(2, 2)
    .rewrite(spell_out_context);

/// Turns `-5` into `-C5`, inside clusters too.
fn spell_out_context(words: &mut Vec<Vec<u8>>) {
    let with_values = || OPTIONS.iter().filter(|option| matches!(option.takes, Takes::Value(_)));
    let takes_value = |letter: &u8| with_values().any(|option| option.short.as_bytes().contains(letter));
    let mut index = 0;
    while let Some(word) = words.get(index).filter(|word| *word != b"--") {
        index += 1;
        match &word[..] {
            [b'-', b'-', name @ ..] => {
                index += usize::from(with_values().any(|option| option.long.as_bytes() == name))
            }
            [b'-', ..] => match word.iter().position(|letter| letter.is_ascii_digit() || takes_value(letter))
            {
                Some(at) if word[at].is_ascii_digit() => {
                    let end = at + word[at..].iter().take_while(|letter| letter.is_ascii_digit()).count();
                    let rest = (end < word.len()).then(|| [b"-", &word[end..]].concat());
                    words[index - 1] = [&word[..at], b"C", &word[at..end]].concat();
                    words.splice(index..index, rest);
                }
                at => index += usize::from(at == Some(word.len() - 1)),
            },
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Lines,
    Count,
    FilesWith,
    FilesWithout,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Directories {
    Read,
    Recurse,
    Skip,
}

pub struct Config {
    pub selection: Selection,
    pub report: Report,
    pub format: Format,
    pub nul: Nul,
    pub utf8: bool,
    /// `None` leaves it to how many files there are.
    pub with_names: Option<bool>,
    pub label: Vec<u8>,
    pub silent: bool,
    pub line_buffered: bool,
    pub directories: Directories,
    pub follow: bool,
    /// `None` reads those on the command line and skips those that are found.
    pub read_devices: Option<bool>,
    pub files: NameFilter,
    pub subdirectories: NameFilter,
}

/// Globs that include (true) or exclude. The last that matches decides, and otherwise the opposite of the first.
#[derive(Default)]
pub struct NameFilter(Vec<(Glob, bool)>);

impl NameFilter {
    fn add(&mut self, pattern: &[u8], include: bool, meter: &dyn Metering) -> Result<(), Stop> {
        meter.admit(self.0.len().saturating_mul(256))?;
        self.0.push((Glob::new(pattern, glob::Options::default(), meter)?, include));
        Ok(())
    }

    /// A path matches if any part of it that starts a component and runs to its end does.
    pub fn admits(&self, name: &[u8], meter: &dyn Metering) -> Result<bool, Stop> {
        for (glob, include) in self.0.iter().rev() {
            for start in std::iter::once(0).chain(memchr::memchr_iter(b'/', name).map(|slash| slash + 1)) {
                meter.spend(1)?;
                if glob.matches(&name[start..], meter)? {
                    return Ok(*include);
                }
            }
        }
        Ok(self.0.first().is_none_or(|(_, include)| !include))
    }
}

impl Config {
    /// Takes the pattern out of the operands, if that is where it is.
    pub async fn new(p: &mut Process, args: &mut Args, implied: Option<Syntax>) -> Result<Self> {
        let utf8 = p.is_utf8();
        let report = match args.last_of(&["files-with-matches", "files-without-match"]) {
            _ if args.has("quiet") => Report::Nothing,
            Some("files-with-matches") => Report::FilesWith,
            Some(_) => Report::FilesWithout,
            None if args.has("count") => Report::Count,
            None => Report::Lines,
        };
        let context = |name| args.value(name).map(context_length).transpose();
        let around = context("context")?;
        let (before, after) = (context("before-context")?.or(around), context("after-context")?.or(around));
        let shown = |lines: Option<usize>| lines.filter(|_| report == Report::Lines).unwrap_or(0);
        let (max_count, directories, nul) = (max_count(args)?, directories(args)?, nul(args)?);
        let (files, subdirectories) = name_filters(p, args).await?;
        let (regex, hopeless) = compile(p, args, implied, utf8).await?;
        Ok(Self {
            format: format(p, args, before.or(after).is_some())?,
            selection: Selection {
                regex,
                invert: args.has("invert-match"),
                before: shown(before),
                after: shown(after),
                passthrough: false,
                max_count: if hopeless { 0 } else { max_count },
                terminator: if args.has("null-data") { 0 } else { b'\n' },
                numbered: args.has("line-number"),
                multiline: false,
                crlf: false,
                block: 96 << 10,
            },
            report,
            nul,
            utf8,
            with_names: args.last_of(&["with-filename", "no-filename"]).map(|key| key == "with-filename"),
            label: args.value("label").unwrap_or(b"(standard input)").to_vec(),
            silent: args.has("no-messages"),
            line_buffered: args.has("line-buffered"),
            directories,
            follow: args.has("dereference-recursive"),
            read_devices: match args.value("devices") {
                None => args.has("dereference-recursive").then_some(true),
                Some(action @ (b"read" | b"skip")) => Some(action == b"read"),
                Some(_) => return Err(Error::new("unknown devices method")),
            },
            files,
            subdirectories,
        })
    }
}

/// A decimal integer, which saturates.
fn integer(text: &[u8]) -> Option<i64> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    match text.trim_ascii_start().to_str().ok()?.parse() {
        Ok(number) => Some(number),
        Err::<_, std::num::ParseIntError>(error) => match error.kind() {
            PosOverflow => Some(i64::MAX),
            NegOverflow => Some(i64::MIN),
            _ => None,
        },
    }
}

fn context_length(text: &[u8]) -> Result<usize> {
    let lines = integer(text).filter(|&lines| lines >= 0);
    Ok(lines
        .ok_or_else(|| Error::about(text, "invalid context length argument"))?
        .try_into()
        .unwrap_or(usize::MAX))
}

fn max_count(args: &Args) -> Result<u64> {
    let count =
        args.value("max-count").map_or(Some(-1), integer).ok_or_else(|| Error::new("invalid max count"))?;
    Ok(count.try_into().unwrap_or(u64::MAX))
}

fn last<'a>(args: &'a Args, keys: &[&str]) -> Option<&'a Given> {
    args.options.iter().rfind(|given| keys.contains(&given.key))
}

fn directories(args: &Args) -> Result<Directories> {
    let Some(given) = last(args, &["directories", "recursive", "dereference-recursive"]) else {
        return Ok(Directories::Read);
    };
    let choices =
        [("read", Directories::Read), ("recurse", Directories::Recurse), ("skip", Directories::Skip)];
    choose("directories", given.value.as_deref().unwrap_or(b"recurse"), &choices)
        .map_err(|error| error.with_status(1))
}

fn nul(args: &Args) -> Result<Nul> {
    match last(args, &["binary-files", "text", "I"]).map(|given| (given.key, given.bytes())) {
        None | Some((_, b"binary")) => Ok(Nul::EndsLine),
        Some(("text", _) | (_, b"text")) => Ok(Nul::Text),
        Some(("I", _) | (_, b"without-match")) => Ok(Nul::EndsInput),
        Some(_) => Err(Error::new("unknown binary-files type")),
    }
}

fn format(p: &Process, args: &Args, context: bool) -> Result<Format> {
    let colored = match args.value("color").map(<[u8]>::to_ascii_lowercase).as_deref() {
        Some(b"always" | b"yes" | b"force") => true,
        None | Some(b"never" | b"no" | b"none" | b"auto" | b"tty" | b"if-tty") => false,
        Some(other) => {
            return Err(Error::usage(format!("invalid argument {} for ‘--color’", quote::curly(other))));
        }
    };
    let separator = last(args, &["group-separator", "no-group-separator"]);
    Ok(Format {
        byte_offset: args.has("byte-offset"),
        only_matching: args.has("only-matching"),
        initial_tab: args.has("initial-tab"),
        null: args.has("null"),
        group_separator: separator
            .map_or_else(|| Some(b"--".to_vec()), |given| given.value.clone())
            .filter(|_| context),
        colors: if colored { Colors::from_env(p.env()) } else { Colors::default() },
    })
}

async fn name_filters(p: &mut Process, args: &Args) -> Result<(NameFilter, NameFilter)> {
    let (mut files, mut directories) = (NameFilter::default(), NameFilter::default());
    for given in &args.options {
        let value = given.bytes();
        match given.key {
            "include" | "exclude" => files.add(value, given.key == "include", p.meter())?,
            "exclude-dir" => directories.add(path::trim_slashes(value), false, p.meter())?,
            "exclude-from" => {
                let list = p.read_file(value).await.map_err(|errno| Error::about(value, errno))?;
                list.lines().try_for_each(|line| files.add(line, false, p.meter()))?;
            }
            _ => {}
        }
    }
    Ok((files, directories))
}

fn syntax(args: &Args, implied: Option<Syntax>) -> Result<Syntax> {
    let mut chosen = implied.into_iter().chain(args.options.iter().filter_map(|given| match given.key {
        "basic-regexp" => Some(Syntax::GrepBasic),
        "extended-regexp" => Some(Syntax::GrepExtended),
        "fixed-strings" => Some(Syntax::Fixed),
        "perl-regexp" => Some(Syntax::Perl),
        _ => None,
    }));
    let first = chosen.next().unwrap_or(Syntax::GrepBasic);
    if chosen.all(|other| other == first) {
        Ok(first)
    } else {
        Err(Error::new("conflicting matchers specified"))
    }
}

/// The pattern, and whether it is plain without reading that no line can be selected.
async fn compile(
    p: &mut Process,
    args: &mut Args,
    implied: Option<Syntax>,
    utf8: bool,
) -> Result<(Regex, bool)> {
    let syntax = syntax(args, implied)?;
    let mut files = Vec::new();
    for name in args.values("file") {
        files.push(p.read_file(name).await.map_err(|errno| Error::about(name, errno))?);
    }
    let operand = match args.has("regexp") || args.has("file") {
        true => None,
        false if args.operands.is_empty() => return Err(Error::usage("")),
        false => Some(args.operands.remove(0)),
    };
    let listed =
        files.iter().filter(|file| !file.is_empty()).map(|file| file.strip_suffix(b"\n").unwrap_or(file));
    let mut patterns = Vec::new();
    for pattern in
        args.values("regexp").chain(operand.as_deref()).chain(listed).flat_map(|text| text.split_str("\n"))
    {
        p.meter().admit(patterns.len().saturating_mul(256))?;
        p.meter().spend(1)?;
        patterns.push(pattern);
    }
    if syntax == Syntax::Perl && patterns.iter().any(|pattern| *pattern != patterns[0]) {
        return Err(Error::new("the -P option only supports a single pattern"));
    }
    let options = regex::Options {
        extent: match (args.has("line-regexp"), args.has("word-regexp")) {
            (true, _) => Extent::Whole,
            (_, true) => Extent::Word,
            _ => Extent::Any,
        },
        ignore_case: args.last_of(&["ignore-case", "no-ignore-case"]) == Some("ignore-case"),
        utf8,
        ..regex::Options::new(syntax)
    };
    let hopeless = match args.has("invert-match") {
        true => patterns == [b""] && options.extent == Extent::Any,
        false => patterns.is_empty(),
    };
    Regex::any_of(&patterns, &options, p.meter()).map(|regex| (regex, hopeless)).map_err(
        |error| match error {
            regex::Error::Invalid(message) => message
                .strip_suffix(" is not supported")
                .map_or_else(|| Error::new(&*message), Error::unsupported),
            regex::Error::Stop(stop) => stop.into(),
        },
    )
}
