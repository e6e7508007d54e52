//! The configuration that ripgrep's flags make.

use bstr::{ByteSlice, ByteVec};
use encoding_rs::Encoding;
use hermitsh_kernel::{Args, Env, Error, Given, Process, Result};

use super::color::Colors;
use super::pattern;
use crate::search::scan::{Nul, Selection};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Lines,
    Json,
    Count,
    CountMatches,
    FilesWith,
    FilesWithout,
}

/// How ripgrep comes by an input.
#[derive(Clone, Copy)]
pub enum Origin {
    /// A file in a directory that is searched.
    Found,
    /// Standard input, or a named file that is read a block at a time.
    Streamed,
    /// A named file that ripgrep would map into memory, and so not look through for a NUL.
    Mapped,
}

/// How lines and names are printed.
pub struct Format {
    pub heading: bool,
    pub column: bool,
    pub byte_offset: bool,
    pub only_matching: bool,
    /// A line is printed once for each match in it.
    pub per_match: bool,
    pub trim: bool,
    pub null: bool,
    pub max_columns: Option<usize>,
    pub preview: bool,
    pub replacement: Option<Vec<u8>>,
    pub context_separator: Option<Vec<u8>>,
    /// For context, and for matches.
    pub field_separators: [Vec<u8>; 2],
    pub path_separator: Option<u8>,
    pub colors: Option<Colors>,
}

pub struct Config {
    pub selection: Selection,
    pub report: Report,
    pub quiet: bool,
    pub stats: bool,
    pub include_zero: bool,
    /// What a NUL means, for each [`Origin`].
    pub nul: [Nul; 3],
    /// The encoding of an input that has no byte order mark, unless it is to be left as it is.
    pub encoding: Option<&'static Encoding>,
    /// Byte order marks are acted on.
    pub decode: bool,
    pub line_buffered: bool,
}

pub fn last<'a>(args: &'a Args, keys: &[&str]) -> Option<&'a Given> {
    args.options.iter().rfind(|given| keys.contains(&given.key))
}

/// Whether `on` was given, and later than `off`.
pub fn enabled(args: &Args, on: &str, off: &str) -> bool {
    args.last_of(&[on, off]) == Some(on)
}

pub fn number(args: &Args, key: &str) -> Result<Option<usize>> {
    let invalid = |error| Error::new(format!("error: Invalid value for '--{key} <NUM>': {error}\n"));
    let parse = |text: &[u8]| text.to_str_lossy().parse::<u64>().map_err(invalid);
    Ok(args.value(key).map(parse).transpose()?.map(|value| value.try_into().unwrap_or(usize::MAX)))
}

pub fn invalid_choice(given: &Given, choices: &str) -> Error {
    let (value, key) = (given.bytes().as_bstr(), given.key);
    Error::new(format!(
        "error: '{value}' isn't a valid value for '--{key}'\n\t[possible values: {choices}]\n"
    ))
}

impl Config {
    /// Takes the pattern out of the operands, if that is where it is.
    pub async fn new(p: &mut Process, args: &mut Args) -> Result<Self> {
        number(args, "threads")?;
        let report = report(args);
        let (before, after) = context(args)?;
        let prints_lines = matches!(report, Report::Lines | Report::Json);
        let (regex, multiline) = pattern::compile(p, args).await?;
        let numbered = match args.last_of(&["line-number", "no-line-number"]) {
            Some(key) => key == "line-number",
            None => report == Report::Json || args.has("pretty") || has_column(args),
        };
        let selection = Selection {
            regex,
            invert: args.has("invert-match"),
            before: if prints_lines { before } else { 0 },
            after: if prints_lines { after } else { 0 },
            passthrough: prints_lines
                && args.last_of(&["passthru", "context", "before-context", "after-context"])
                    == Some("passthru"),
            max_count: number(args, "max-count")?.map_or(u64::MAX, |count| count as u64),
            terminator: if args.has("null-data") { 0 } else { b'\n' },
            numbered,
            multiline,
            crlf: enabled(args, "crlf", "no-crlf"),
            block: 64 << 10,
        };
        let named = if multiline || report == Report::Json { Nul::Noted } else { Nul::EndsLine };
        let label = args.value("encoding").unwrap_or(b"auto");
        Ok(Self {
            selection,
            report,
            quiet: args.has("quiet"),
            stats: args.has("stats") || report == Report::Json,
            include_zero: args.has("include-zero"),
            nul: match args.last_of(&["text", "binary", "no-binary"]) {
                Some("text") => [Nul::Text; 3],
                choice if choice == Some("binary") || args.count("unrestricted") >= 3 => {
                    [named, named, Nul::Noted]
                }
                _ => [Nul::EndsInput, named, Nul::Noted],
            },
            encoding: match label {
                b"auto" | b"none" => None,
                _ => Some(Encoding::for_label_no_replacement(label).ok_or_else(|| {
                    Error::new(format!("grep config error: unknown encoding: {}", label.as_bstr()))
                })?),
            },
            decode: label != b"none",
            line_buffered: enabled(args, "line-buffered", "block-buffered"),
        })
    }
}

fn report(args: &Args) -> Report {
    let counts_matches = |key| key == "count-matches" || args.has("only-matching");
    match (
        args.last_of(&["count", "count-matches"]),
        args.last_of(&["files-with-matches", "files-without-match"]),
    ) {
        (Some(key), _) if counts_matches(key) && !args.has("invert-match") => Report::CountMatches,
        (Some(_), _) => Report::Count,
        (_, Some("files-with-matches")) => Report::FilesWith,
        (_, Some(_)) => Report::FilesWithout,
        _ if args.has("json") => Report::Json,
        _ => Report::Lines,
    }
}

/// `-C` and `--passthru` cancel an earlier `-A` or `-B`, and are cancelled by a later one.
fn context(args: &Args) -> Result<(usize, usize)> {
    let side = |key| match args.last_of(&[key, "context", "passthru"]) {
        Some(found) if found == key => number(args, key).map(Option::unwrap_or_default),
        _ => Ok(0),
    };
    if args.last_of(&["context", "before-context", "after-context", "passthru"]) == Some("context") {
        let lines = number(args, "context")?.unwrap_or(0);
        return Ok((lines, lines));
    }
    Ok((side("before-context")?, side("after-context")?))
}

fn has_column(args: &Args) -> bool {
    args.last_of(&["column", "no-column"]).map_or(args.has("vimgrep"), |key| key == "column")
}

impl Format {
    pub fn new(args: &Args, env: &Env) -> Result<Self> {
        let unescape = |text: &[u8]| Vec::unescape_bytes(text.to_str_lossy());
        let separator = |key, default: &[u8]| args.value(key).map_or(default.to_vec(), unescape);
        let colored = match last(args, &["color"]) {
            Some(given) if matches!(given.bytes(), b"always" | b"ansi") => true,
            Some(given) if given.bytes() == b"never" => false,
            Some(given) if given.bytes() != b"auto" => {
                return Err(invalid_choice(given, "always, ansi, auto, never"));
            }
            _ => {
                args.has("pretty")
                    && env.get("TERM").is_some_and(|term| term != b"dumb")
                    && env.get("NO_COLOR").is_none()
            }
        };
        let heading =
            args.last_of(&["heading", "no-heading"]).map_or(args.has("pretty"), |key| key == "heading");
        Ok(Self {
            heading: heading && !args.has("vimgrep"),
            column: has_column(args),
            byte_offset: args.has("byte-offset"),
            only_matching: args.has("only-matching"),
            per_match: args.has("vimgrep"),
            trim: args.has("trim"),
            null: args.has("null"),
            max_columns: number(args, "max-columns")?.filter(|&columns| columns > 0),
            preview: args.has("max-columns-preview"),
            replacement: args.value("replace").map(<[u8]>::to_vec),
            context_separator: (!enabled(args, "no-context-separator", "context-separator"))
                .then(|| separator("context-separator", b"--")),
            field_separators: [
                separator("field-context-separator", b"-"),
                separator("field-match-separator", b":"),
            ],
            path_separator: match separator("path-separator", b"")[..] {
                [] => None,
                [byte] => Some(byte),
                _ => return Err(Error::new("A path separator must be exactly one byte")),
            },
            colors: Some(Colors::new(args.values("colors"))?).filter(|_| colored),
        })
    }
}
