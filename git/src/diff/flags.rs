//! The options that every command which shows changes has, and what each does.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Algorithm, Spacing};
use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::Opt;

use super::options::{
    CHECK, DIRSTAT, Depth, NAMES, NUMSTAT, Options, PATCH, RAW, SHORTSTAT, STAT, STATUSES, SUMMARY,
    algorithm, similarity,
};
use super::rename::Renames;
use super::words;
use crate::bytes::number;
use crate::color::is_asked;
use crate::config::truth;
use crate::fail::{Fail, Result};
use crate::options::{COLORED, NO_COLOR, NUL, flag, optional, value};
use crate::pattern::{by_line, compile};
use crate::repo::Git;

const OWN_LETTERS: &[Opt] = &[
    flag("pu", "patch", "show a patch"),
    flag("s", "no-patch", "show no changes"),
    flag("q", "quiet", "show nothing, and exit with 1 if anything differs"),
];

pub const OPTIONS: &[Opt] = tables!(OWN_LETTERS, SHARED);

/// The options that `format-patch` has too.
pub const SHARED: &[Opt] = &[
    optional("U", "unified", "show a patch with this many lines of context"),
    value("", "inter-hunk-context", "join hunks that are this many lines apart"),
    flag("W", "function-context", "show whole functions"),
    optional("", "stat", "show a graph of the changes: WIDTH[,NAME-WIDTH[,COUNT]]"),
    value("", "stat-width", "the width of the graph and names"),
    value("", "stat-name-width", "the width of its names"),
    value("", "stat-graph-width", "the width of its bars"),
    value("", "stat-count", "the most files in it"),
    flag("", "compact-summary", "mark new, deleted and executable files in it"),
    flag("", "patch-with-stat", "the same as -p --stat"),
    flag("", "patch-with-raw", "the same as -p --raw"),
    flag("", "numstat", "count added and deleted lines by file"),
    flag("", "shortstat", "count them in all"),
    optional(
        "X",
        "dirstat",
        "show each directory's share: changes, lines or files, cumulative, a least percent",
    ),
    optional("", "dirstat-by-file", "the same as --dirstat=files"),
    flag("", "cumulative", "the same as --dirstat=cumulative"),
    flag("", "summary", "list creations, deletions, renames and changes of mode"),
    flag("", "raw", "show modes and ids"),
    flag("", "name-only", "list the files"),
    flag("", "name-status", "list the files, and how each changed"),
    flag("", "check", "report white space errors and conflict markers"),
    flag("", "exit-code", "exit with 1 if anything differs"),
    optional("", "word-diff", "compare words: plain, color, porcelain or none"),
    value("", "word-diff-regex", "what a word is"),
    optional("", "color-words", "compare these words, in colour"),
    optional("", "color-moved", "colour moved lines: no, plain, blocks, zebra or dimmed-zebra"),
    value("", "color-moved-ws", "the white space that may differ in them"),
    value("", "ws-error-highlight", "colour white space errors in these lines: old, new, context"),
    flag("w", "ignore-all-space", "ignore white space"),
    flag("b", "ignore-space-change", "ignore changes in its amount"),
    flag("", "ignore-space-at-eol", "ignore it at the end of a line"),
    flag("", "ignore-cr-at-eol", "ignore a carriage return there"),
    flag("", "ignore-blank-lines", "ignore changes of blank lines alone"),
    value("I", "ignore-matching-lines", "ignore changes whose lines all match this expression"),
    optional("", "ignore-submodules", "leave out these changes to submodules: none, untracked, dirty or all"),
    optional("", "submodule", "how to show submodules, which is always short"),
    value("", "diff-algorithm", "myers, minimal, patience or histogram"),
    flag("", "minimal", "find the shortest diff"),
    flag("", "histogram", "use the histogram algorithm"),
    flag("", "patience", "use the patience algorithm"),
    value("", "anchored", "the same, and keep lines that start with this"),
    flag("", "indent-heuristic", "place hunks by indentation (the default)"),
    optional("M", "find-renames", "find renames of this similarity (the default)"),
    optional("C", "find-copies", "find copies of changed files too"),
    flag("", "find-copies-harder", "find copies of any file"),
    flag("", "no-renames", "find neither"),
    flag("", "no-rename-empty", "pair no empty files"),
    value("l", "", "compare at most this many files to find them"),
    optional("B", "break-rewrites", "show a rewritten file as all new: [PERCENT][/PERCENT]"),
    value("", "diff-filter", "keep only changes of these kinds: ABCDMRTU"),
    value("S", "", "keep changes to how often this text occurs"),
    value("G", "", "keep changes to lines that match this expression"),
    value("", "find-object", "keep changes from or to this object"),
    flag("", "pickaxe-regex", "take -S as an expression"),
    flag("", "pickaxe-all", "keep all of a commit if any of it matches"),
    value("O", "", "order the files by the patterns in this file"),
    value("", "skip-to", "start at this file"),
    value("", "rotate-to", "the same, and show the earlier files last"),
    flag("t", "", "list the trees that differ too"),
    flag("", "combined-all-paths", "name a merged file as each parent has it"),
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
    value("", "line-prefix", "start each line with this"),
    value("", "output-indicator-new", "use this for +"),
    value("", "output-indicator-old", "use this for -"),
    value("", "output-indicator-context", "use this for the space"),
    value("", "output", "write to this file"),
    flag("", "ita-invisible-in-index", "take a file from add -N as not in the index"),
    flag("", "ita-visible-in-index", "take it as empty"),
    flag("", "ext-diff", "let a configured command compare files"),
    flag("", "textconv", "let a configured command turn files into text"),
    NUL,
    COLORED,
    NO_COLOR,
];

fn highlights(words: &[u8]) -> Result<[bool; 3]> {
    let mut kinds = [false; 3];
    for word in words.split_str(",") {
        match word {
            b"none" | b"all" => kinds = [word == b"all"; 3],
            b"default" => kinds = [false, false, true],
            b"context" => kinds[0] = true,
            b"old" => kinds[1] = true,
            b"new" => kinds[2] = true,
            _ => return Err(exit!(129, "error: unknown value after ws-error-highlight=", word)),
        }
    }
    Ok(kinds)
}

impl Options {
    /// Takes an option about which files are compared with which.
    fn take_choice(&mut self, git: &Git, key: &str, text: Option<&[u8]>) -> Result<()> {
        let bytes = text.unwrap_or_default();
        match key {
            "find-renames" | "find-copies" => {
                let copies = key == "find-copies";
                self.copies_harder |= copies && self.renames.is_some_and(|renames| renames.copies);
                self.renames = Some(Renames { least: similarity(bytes)?, copies, ..Renames::USUAL })
            }
            "find-copies-harder" => self.copies_harder = true,
            "no-renames" => self.renames = None,
            "no-rename-empty" => self.renames_empty = false,
            "break-rewrites" => {
                let (pairs, shows) = bytes.split_once_str("/").unwrap_or((bytes, b""));
                self.breaks =
                    Some([similarity(pairs)?, similarity(if shows.is_empty() { b"60%" } else { shows })?]);
            }
            "pickaxe-all" => self.pickaxe_all = true,
            "O" => self.order_file = Some(git.typed_path(bytes)),
            "skip-to" | "rotate-to" => self.start = Some((bytes.to_vec(), key == "rotate-to")),
            "t" | "find-object" => self.depth = Depth::FilesAndTrees,
            "R" => self.reversed = true,
            "relative" => {
                self.relative = text.map_or(git.prefix.clone(), |dir| hermitsh_kernel::path::join(dir, b""))
            }
            "no-relative" => self.relative.clear(),
            "ignore-submodules" => match text.unwrap_or(b"all") {
                level @ (b"none" | b"untracked" | b"dirty" | b"all") => {
                    self.ignores_submodules = Some(level.to_vec())
                }
                other => die!("bad --ignore-submodules argument: ", other),
            },
            _ => {}
        }
        Ok(())
    }

    /// Takes an option, and gives the formats that it asks for.
    pub(super) fn take(&mut self, git: &Git, key: &str, text: Option<&[u8]>) -> Result<u16> {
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
            "function-context" => self.whole_functions = true,
            "stat" if text.is_some() => {
                for (limit, text) in self.stat_limits.iter_mut().zip(bytes.split_str(",")) {
                    *limit = if text.is_empty() { 0 } else { count(text)? };
                }
            }
            "stat-width" => self.stat_limits[0] = count(bytes)?,
            "stat-name-width" => self.stat_limits[1] = count(bytes)?,
            "stat-count" => self.stat_limits[2] = count(bytes)?,
            "stat-graph-width" => self.stat_limits[3] = count(bytes)?,
            "dirstat" => self.dirstat.take(bytes)?,
            "dirstat-by-file" => self.dirstat.take(&cat!("files,", bytes))?,
            "cumulative" => self.dirstat.take(b"cumulative")?,
            "compact-summary" => self.compact = true,
            "combined-all-paths" => self.all_paths = true,
            "exit-code" | "quiet" => self.exit_code = true,
            "word-diff" => {
                self.is_colored |= bytes == b"color";
                self.words = match bytes {
                    b"" | b"plain" => Some(&words::PLAIN),
                    b"porcelain" => Some(&words::PORCELAIN),
                    b"color" => Some(&words::COLOR),
                    b"none" => None,
                    _ => return Err(exit!(129, "error: bad --word-diff argument: ", bytes)),
                }
            }
            "word-diff-regex" => {
                (self.words, self.word_pattern) = (self.words.or(Some(&words::PLAIN)), Some(bytes.to_vec()))
            }
            "color-words" => {
                (self.words, self.is_colored, self.word_pattern) =
                    (Some(&words::COLOR), true, text.map(<[u8]>::to_vec))
            }
            "color" => self.is_colored = is_asked(text)?,
            "no-color" => self.is_colored = false,
            "color-moved" => {
                let configured =
                    git.config.get("diff.colormoved").filter(|&mode| truth(Some(mode)) != Some(false));
                self.moved.take_mode(text.or(configured.filter(|&mode| mode != b"no")))?
            }
            "no-color-moved" => self.moved.take_mode(Some(b"no"))?,
            "color-moved-ws" | "no-color-moved-ws" => self.moved.take_spacing(text.unwrap_or(b"no"))?,
            "ws-error-highlight" => self.highlights = highlights(bytes)?,
            "ignore-all-space" => loosen(Spacing::All),
            "ignore-space-change" => loosen(Spacing::Amount),
            "ignore-space-at-eol" => loosen(Spacing::Trailing),
            "ignore-cr-at-eol" => loosen(Spacing::FinalReturn),
            "ignore-blank-lines" => self.ignores_blank_lines = true,
            "ignore-matching-lines" => {
                let regex =
                    compile(bytes, &by_line(Syntax::Extended, false), "", &git.meter).map_err(|fail| {
                        match fail {
                            Fail::Said(..) => exit!(129, "error: invalid regex given to -I: '", bytes, "'"),
                            other => other,
                        }
                    });
                self.ignored_lines.push(regex?)
            }
            "submodule" => match text.unwrap_or(b"log") {
                form @ (b"short" | b"log" | b"diff") => self.describes_submodules = form != b"short",
                other => {
                    return Err(exit!(
                        129,
                        "error: failed to parse --submodule option parameter: '",
                        other,
                        "'"
                    ));
                }
            },
            "diff-algorithm" | "minimal" | "histogram" | "patience" => {
                (self.method.algorithm, self.anchors) =
                    (algorithm(text.unwrap_or(key.as_bytes()))?, Vec::new())
            }
            "anchored" => {
                self.method.algorithm = Algorithm::Patience;
                self.anchors.push(bytes.to_vec());
            }
            "indent-heuristic" | "no-indent-heuristic" => self.method.by_indent = key == "indent-heuristic",
            "l" => self.rename_limit = Some(if bytes.starts_with(b"-") { 0 } else { count(bytes)? }),
            "text" => self.text = true,
            "binary" => self.binary = true,
            "full-index" => self.full_index = true,
            "abbrev" => self.abbrev = text.map(count).transpose()?,
            "no-abbrev" => self.abbrev = Some(40),
            "irreversible-delete" => self.hides_deleted = true,
            "no-prefix" => (self.prefixes, self.mnemonic) = Default::default(),
            "default-prefix" => (self.prefixes, self.mnemonic) = ([cat!("a/"), cat!("b/")], [false; 2]),
            "src-prefix" => (self.prefixes[0], self.mnemonic[0]) = (bytes.to_vec(), false),
            "dst-prefix" => (self.prefixes[1], self.mnemonic[1]) = (bytes.to_vec(), false),
            "line-prefix" => (self.line_prefix, self.margin) = (bytes.to_vec(), bytes.to_vec()),
            _ if let Some(kind) = key.strip_prefix("output-indicator-") => {
                let &[sign] = bytes else {
                    return Err(exit!(129, "error: ", key, " expects a character, got '", bytes, "'"));
                };
                self.signs[["context", "old"].iter().take_while(|&&other| other != kind).count()] = sign;
            }
            "ext-diff" | "no-ext-diff" => self.runs_external = key == "ext-diff",
            "textconv" | "no-textconv" => self.converts = key == "textconv",
            "z" => self.nul = true,
            _ => self.take_choice(git, key, text)?,
        }
        Ok(match key {
            "patch" | "unified" | "binary" => PATCH,
            "stat" | "stat-width" | "stat-name-width" | "stat-count" | "stat-graph-width"
            | "compact-summary" => STAT,
            "patch-with-stat" => PATCH | STAT,
            "patch-with-raw" => PATCH | RAW,
            "numstat" => NUMSTAT,
            "shortstat" => SHORTSTAT,
            "dirstat" | "dirstat-by-file" | "cumulative" => DIRSTAT,
            "summary" => SUMMARY,
            "raw" => RAW,
            "name-only" => NAMES,
            "name-status" => STATUSES,
            "check" => CHECK,
            _ => 0,
        })
    }
}
