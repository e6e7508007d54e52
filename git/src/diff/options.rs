//! The options that every command which shows changes has.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Algorithm, Grouping, Method, Spacing};
use hermitsh_engines::regex::{Regex, Syntax};
use hermitsh_kernel::Opt;

use super::rename::{Renames, SAME};
use super::words::{self, Markers};
use crate::bytes::number;
use crate::fail::{Result, refuse};
use crate::options::{COLOR, Line, NO_COLOR, NUL, flag, optional, value};
use crate::pattern::{by_line, compile};
use crate::repo::Git;

pub const OPTIONS: &[Opt] = &[
    flag("pu", "patch", "show a patch"),
    flag("s", "no-patch", "show no changes"),
    optional("U", "unified", "show a patch with this many lines of context"),
    value("", "inter-hunk-context", "join hunks that are this many lines apart"),
    optional("", "stat", "show a graph of the changes: WIDTH[,NAME-WIDTH[,COUNT]]"),
    value("", "stat-width", "the width of the graph and names"),
    value("", "stat-name-width", "the width of its names"),
    value("", "stat-graph-width", "the width of its bars"),
    value("", "stat-count", "the most files in it"),
    flag("", "compact-summary", "mark new, deleted and executable files in it"),
    flag("", "patch-with-stat", "the same as -p --stat"),
    flag("", "numstat", "count added and deleted lines by file"),
    flag("", "shortstat", "count them in all"),
    flag("", "summary", "list creations, deletions, renames and changes of mode"),
    flag("", "raw", "show modes and ids"),
    flag("", "name-only", "list the files"),
    flag("", "name-status", "list the files, and how each changed"),
    flag("", "check", "report white space errors and conflict markers"),
    flag("", "exit-code", "exit with 1 if anything differs"),
    flag("q", "quiet", "the same, and show nothing"),
    optional("", "word-diff", "compare words: plain or porcelain"),
    flag("w", "ignore-all-space", "ignore white space"),
    flag("b", "ignore-space-change", "ignore changes in its amount"),
    flag("", "ignore-space-at-eol", "ignore it at the end of a line"),
    flag("", "ignore-cr-at-eol", "ignore a carriage return there"),
    flag("", "ignore-blank-lines", "ignore changes of blank lines alone"),
    value("", "diff-algorithm", "myers, minimal or histogram"),
    flag("", "minimal", "find the shortest diff"),
    flag("", "histogram", "use the histogram algorithm"),
    Opt::refused("", "patience", "use --histogram"),
    flag("", "indent-heuristic", "place hunks by indentation (the default)"),
    flag("", "no-indent-heuristic", "do not"),
    optional("M", "find-renames", "find renames of this similarity (the default)"),
    optional("C", "find-copies", "find copies of changed files too"),
    flag("", "no-renames", "find neither"),
    value("", "diff-filter", "keep only changes of these kinds: ACDMRTU"),
    value("S", "", "keep changes to how often this text occurs"),
    value("G", "", "keep changes to lines that match this expression"),
    flag("", "pickaxe-regex", "take -S as an expression"),
    flag("", "pickaxe-all", "keep all of a commit if any of it matches"),
    flag("R", "", "swap the sides"),
    flag("a", "text", "treat all files as text"),
    flag("", "binary", "show binary changes as a patch that applies"),
    flag("", "full-index", "show whole ids in a patch"),
    optional("", "abbrev", "show this many digits of ids"),
    flag("", "no-abbrev", "show whole ids"),
    flag("D", "irreversible-delete", "leave out the lines of deleted files"),
    optional("", "relative", "show only this directory, and paths from it"),
    flag("", "no-prefix", "leave out a/ and b/"),
    flag("", "default-prefix", "use a/ and b/"),
    value("", "src-prefix", "use this for a/"),
    value("", "dst-prefix", "use this for b/"),
    flag("", "no-ext-diff", "run no program to compare (none ever is)"),
    flag("", "no-textconv", "run no program to convert (none ever is)"),
    NUL,
    COLOR,
    NO_COLOR,
];

pub const PATCH: u16 = 1;
pub const STAT: u16 = 2;
pub const NUMSTAT: u16 = 4;
pub const SHORTSTAT: u16 = 8;
pub const SUMMARY: u16 = 16;
pub const RAW: u16 = 32;
pub const NAMES: u16 = 64;
pub const STATUSES: u16 = 128;
pub const CHECK: u16 = 256;
/// Asked for, as opposed to there being no format yet.
pub const SILENT: u16 = 512;

pub enum Pickaxe {
    Count(Regex),
    Lines(Regex),
}

pub struct Options {
    pub formats: u16,
    pub method: Method,
    pub context: usize,
    pub between: usize,
    pub ignores_blank_lines: bool,
    pub renames: Option<Renames>,
    /// The statuses to keep.
    pub filter: Option<Vec<u8>>,
    pub pickaxe: Option<Pickaxe>,
    pub pickaxe_all: bool,
    pub words: Option<&'static Markers>,
    /// For the whole line, the names, the count of files and the bars. Zero is no limit.
    pub stat_limits: [usize; 4],
    pub compact: bool,
    pub reversed: bool,
    pub text: bool,
    pub binary: bool,
    pub full_index: bool,
    pub hides_deleted: bool,
    pub abbrev: Option<usize>,
    pub relative: Vec<u8>,
    pub prefixes: [Vec<u8>; 2],
    pub nul: bool,
    pub exit_code: bool,
    /// What starts each line: the graph of a log.
    pub margin: Vec<u8>,
}

pub fn algorithm(name: &[u8]) -> Result<Algorithm> {
    match name {
        b"myers" | b"default" => Ok(Algorithm::Myers),
        b"minimal" => Ok(Algorithm::MyersMinimal),
        b"histogram" => Ok(Algorithm::Histogram),
        b"patience" => Ok(Algorithm::Patience),
        _ => Err(refuse(format_args!("the diff algorithm '{}'", name.as_bstr()))),
    }
}

/// `50%`, `0.5` and `5` are all a half.
pub fn similarity(text: &[u8]) -> Result<u64> {
    let share = match text.strip_suffix(b"%") {
        _ if text.is_empty() => Some(0.5),
        Some(percent) => number::<f64>(percent).map(|percent| percent / 100.0),
        None if text.contains(&b'.') => number(text),
        None => number(&cat!("0.", text)),
    };
    let share = share.ok_or_else(|| exit!(129, "error: invalid argument to find-renames"))?;
    Ok(if share > 0.0 { (share.min(1.0) * SAME as f64).round() as u64 } else { SAME / 2 })
}

fn filter(letters: &[u8]) -> Result<Vec<u8>> {
    const ALL: &[u8] = b"ACDMRTUXB";
    if let Some(&unknown) = letters.iter().find(|letter| !ALL.contains(&letter.to_ascii_uppercase())) {
        return Err(exit!(
            129,
            "error: unknown change class '",
            char::from(unknown),
            "' in --diff-filter=",
            letters
        ));
    }
    let wanted = if letters.iter().any(u8::is_ascii_uppercase) { letters } else { ALL };
    Ok(wanted.iter().copied().filter(|letter| !letters.contains(&letter.to_ascii_lowercase())).collect())
}

impl Options {
    /// How edits are to be gathered into hunks.
    pub fn grouping(&self) -> Grouping<'static> {
        Grouping { context: self.context, between: self.between, ignorable: &[], functions: None }
    }

    /// As the configuration has them.
    pub fn new(git: &Git, formats: u16) -> Self {
        let config = &git.config;
        let configured = config.get("diff.algorithm").map(|name| {
            algorithm(name).inspect_err(|_| {
                git.inexact(format_args!("diff.algorithm={} is not followed", name.as_bstr()))
            })
        });
        let copies = matches!(config.get("diff.renames"), Some(b"copy" | b"copies"));
        let bare = config.flag("diff.noprefix") == Some(true);
        Self {
            formats,
            method: Method {
                algorithm: configured.and_then(Result::ok).unwrap_or(Algorithm::Myers),
                ..Method::USUAL
            },
            context: config.get("diff.context").and_then(number::<u16>).map_or(3, usize::from),
            between: 0,
            ignores_blank_lines: false,
            renames: (config.flag("diff.renames") != Some(false))
                .then_some(Renames { copies, ..Renames::USUAL }),
            filter: None,
            pickaxe: None,
            pickaxe_all: false,
            words: None,
            stat_limits: [0; 4],
            compact: false,
            reversed: false,
            text: false,
            binary: false,
            full_index: false,
            hides_deleted: false,
            abbrev: None,
            relative: Vec::new(),
            prefixes: ["a/", "b/"].map(|prefix| cat!(if bare { "" } else { prefix })),
            nul: false,
            exit_code: false,
            margin: Vec::new(),
        }
    }

    pub fn shows(&self, formats: u16) -> bool {
        self.formats & formats != 0
    }

    /// Whether files whose bytes differ may still count as the same.
    pub fn is_lenient(&self) -> bool {
        self.method.spacing != Spacing::Exact || self.ignores_blank_lines
    }

    fn take(&mut self, git: &Git, key: &str, text: Option<&[u8]>) -> Result<u16> {
        let bytes = text.unwrap_or_default();
        let count = |text: &[u8]| {
            let count = number::<u32>(text).map(|count| count.min(1 << 28) as usize);
            count.ok_or_else(|| exit!(129, "error: --", key, " expects a numerical value"))
        };
        let spacing = &mut self.method.spacing;
        let mut loosen = |to: Spacing| *spacing = if to > *spacing { to } else { *spacing };
        match key {
            "unified" if text.is_some() => self.context = count(bytes)?,
            "inter-hunk-context" => self.between = count(bytes)?,
            "stat" if text.is_some() => {
                for (limit, text) in self.stat_limits.iter_mut().zip(bytes.split_str(",")) {
                    *limit = count(text)?;
                }
            }
            "stat-width" => self.stat_limits[0] = count(bytes)?,
            "stat-name-width" => self.stat_limits[1] = count(bytes)?,
            "stat-count" => self.stat_limits[2] = count(bytes)?,
            "stat-graph-width" => self.stat_limits[3] = count(bytes)?,
            "compact-summary" => self.compact = true,
            "exit-code" | "quiet" => self.exit_code = true,
            "word-diff" => {
                self.words = match bytes {
                    b"" | b"plain" => Some(&words::PLAIN),
                    b"porcelain" => Some(&words::PORCELAIN),
                    b"none" => None,
                    _ => return Err(refuse(format_args!("--word-diff={}", bytes.as_bstr()))),
                }
            }
            "ignore-all-space" => loosen(Spacing::All),
            "ignore-space-change" => loosen(Spacing::Amount),
            "ignore-space-at-eol" => loosen(Spacing::Trailing),
            "ignore-cr-at-eol" => loosen(Spacing::FinalReturn),
            "ignore-blank-lines" => self.ignores_blank_lines = true,
            "diff-algorithm" | "minimal" | "histogram" => {
                self.method.algorithm = algorithm(text.unwrap_or(key.as_bytes()))?
            }
            "indent-heuristic" | "no-indent-heuristic" => self.method.by_indent = key == "indent-heuristic",
            "find-renames" | "find-copies" => {
                self.renames =
                    Some(Renames { least: similarity(bytes)?, copies: key == "find-copies", limit: None })
            }
            "no-renames" => self.renames = None,
            "diff-filter" => self.filter = Some(filter(bytes)?),
            "pickaxe-all" => self.pickaxe_all = true,
            "R" => self.reversed = true,
            "text" => self.text = true,
            "binary" => self.binary = true,
            "full-index" => self.full_index = true,
            "abbrev" => self.abbrev = text.map(count).transpose()?,
            "irreversible-delete" => self.hides_deleted = true,
            "relative" => {
                self.relative = text.map_or(git.prefix.clone(), |dir| hermitsh_kernel::path::join(dir, b""))
            }
            "no-prefix" => self.prefixes = Default::default(),
            "default-prefix" => self.prefixes = [cat!("a/"), cat!("b/")],
            "src-prefix" => self.prefixes[0] = bytes.to_vec(),
            "dst-prefix" => self.prefixes[1] = bytes.to_vec(),
            "z" => self.nul = true,
            _ => {}
        }
        Ok(match key {
            "patch" | "unified" | "binary" => PATCH,
            "stat" | "stat-width" | "stat-name-width" | "stat-count" | "stat-graph-width"
            | "compact-summary" => STAT,
            "patch-with-stat" => PATCH | STAT,
            "numstat" => NUMSTAT,
            "shortstat" => SHORTSTAT,
            "summary" => SUMMARY,
            "raw" => RAW,
            "name-only" => NAMES,
            "name-status" => STATUSES,
            "check" => CHECK,
            _ => 0,
        })
    }

    /// `usual` are the formats when none is asked for.
    pub fn parse(git: &Git, line: &Line, usual: u16) -> Result<Self> {
        let mut options = Self::new(git, 0);
        for given in &line.options {
            options.formats = match options.take(git, given.key, given.value.as_deref())? {
                _ if given.key == "no-patch" => SILENT,
                0 => options.formats,
                list @ (NAMES | STATUSES | CHECK) => options.formats | list,
                format => options.formats & !SILENT | format,
            };
        }
        options.formats = match options.formats & (NAMES | STATUSES | CHECK | SILENT) {
            only if only.count_ones() > 1 => {
                die!("options '--name-only', '--name-status', '--check', and '-s' cannot be used together")
            }
            _ if line.has("quiet") => SILENT,
            0 if options.formats == 0 => usual,
            0 => options.formats,
            only => only,
        };
        let nocase = line.options.iter().any(|given| given.key == "regexp-ignore-case");
        let regex = |pattern, syntax| compile(pattern, &by_line(syntax, nocase), "invalid regex", &git.meter);
        options.pickaxe = match (line.value("S"), line.value("G")) {
            (Some(_), Some(_)) => die!("options '-G', '-S', and '--find-object' cannot be used together"),
            (Some(text), _) => Some(Pickaxe::Count(regex(
                text,
                if line.has("pickaxe-regex") { Syntax::Extended } else { Syntax::Fixed },
            )?)),
            (_, Some(pattern)) => Some(Pickaxe::Lines(regex(pattern, Syntax::Extended)?)),
            _ => None,
        };
        if line.has("no-abbrev") {
            options.abbrev = Some(40);
        }
        Ok(options)
    }
}
