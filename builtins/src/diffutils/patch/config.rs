//! The options of `patch`, and the configuration that they make.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec};

use super::fatal;
use super::reader::Format;
use crate::files::target::Backups;

pub const SPEC: Spec = Spec::new("patch", "apply a diff to files")
    .operands("[FILE [PATCH]]")
    .version("GNU patch 2.7.6")
    .advice("patch: Try 'patch --help' for more information.\n")
    .statuses(2, 2)
    .notes("There is no terminal, so each question gets its default answer.")
    .options(&[
        Opt::value("p", "strip", "NUM", "strip NUM leading directories from file names"),
        Opt::value("F", "fuzz", "LINES", "let LINES lines of context not match (default 2)"),
        Opt::flag("l", "ignore-whitespace", "let any run of blanks match any other"),
        Opt::flag("c", "context", "expect a context diff"),
        Opt::flag("n", "normal", "expect a normal diff"),
        Opt::flag("u", "unified", "expect a unified diff"),
        Opt::flag("N", "forward", "skip patches that seem reversed or already applied"),
        Opt::flag("R", "reverse", "undo the patch"),
        Opt::value("i", "input", "FILE", "read the patch from FILE"),
        Opt::value("o", "output", "FILE", "write the patched files to FILE"),
        Opt::value("r", "reject-file", "FILE", "write rejects to FILE, or with - nowhere"),
        Opt::value("", "reject-format", "FORMAT", "write rejects as context or unified diffs"),
        Opt::flag("E", "remove-empty-files", "remove files that end up empty"),
        Opt::flag("b", "backup", "back up each file"),
        Opt::flag("", "backup-if-mismatch", "back up files that do not match exactly (the default)"),
        Opt::flag("", "no-backup-if-mismatch", "back up only with -b"),
        Opt::value("B", "prefix", "PREFIX", "put PREFIX before the names of backups"),
        Opt::value("Y", "basename-prefix", "PREFIX", "put PREFIX before their last components"),
        Opt::value("z", "suffix", "SUFFIX", "put SUFFIX after the names of backups (default .orig)"),
        Opt::value("V", "version-control", "STYLE", "name backups as numbered, existing or simple"),
        Opt::flag("t", "batch", "ask nothing; undo patches that seem reversed"),
        Opt::flag("f", "force", "ask nothing; assume that no patch is reversed"),
        Opt::flag("s", "silent", "report only errors").aliases(&["quiet"]),
        Opt::flag("", "verbose", "report every step"),
        Opt::flag("", "dry-run", "change no files"),
        Opt::value("d", "directory", "DIR", "change to DIR first"),
        Opt::flag("", "binary", "keep the carriage returns of a patch"),
        Opt::value("", "read-only", "HOW", "ignore, warn (the default) or fail, if a file is read-only"),
        Opt::flag(
            "",
            "follow-symlinks",
            "read through a symbolic link, and put the patched file in its place",
        ),
        Opt::value("g", "get", "0", "take no file from version control (always so)"),
        Opt::refused("e", "ed", "use a unified diff"),
        Opt::refused("D", "ifdef", ""),
        Opt::optional(
            "",
            "merge",
            "STYLE",
            "mark conflicts in the file, in the merge or diff3 style, and reject nothing",
        ),
        Opt::refused("T", "set-time", ""),
        Opt::refused("Z", "set-utc", ""),
        Opt::refused("", "posix", ""),
        Opt::refused("", "quoting-style", ""),
    ]);

/// What to do about a file that is read-only.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadOnly {
    Ignore,
    Warn,
    Fail,
}

pub struct Config<'a> {
    pub operand: Option<&'a [u8]>,
    pub output: Option<&'a [u8]>,
    pub reject_file: Option<&'a [u8]>,
    pub reject_format: Option<Format>,
    pub format: Option<Format>,
    pub strip: Option<usize>,
    pub fuzz: i64,
    pub loose: bool,
    /// If hunks that do not fit are merged in, whether a conflict shows the lines that the patch expected.
    pub merge: Option<bool>,
    pub reverse: bool,
    pub forward: bool,
    pub force: bool,
    pub batch: bool,
    pub silent: bool,
    pub verbose: bool,
    pub dry_run: bool,
    pub binary: bool,
    pub remove_empty: bool,
    pub backup: bool,
    pub backup_if_mismatch: bool,
    pub read_only: ReadOnly,
    pub follow_symlinks: bool,
    /// What goes before a name, before its last component and after it, to make its backup's.
    pub backup_affixes: [&'a [u8]; 3],
    /// The naming that takes the place of those, unless an option gave one of them.
    pub backups: Backups,
}

fn count(args: &Args, name: &str, what: &str) -> Result<Option<u32>> {
    let parse = |text: &[u8]| match text.to_str().ok().and_then(|text| text.parse::<i32>().ok()) {
        Some(count) => count.try_into().map_err(|_| fatal(format!("{what} {count} is negative"))),
        None => Err(fatal(format!("{what} {} is not a number", text.as_bstr()))),
    };
    args.value(name).map(parse).transpose()
}

fn format_named(name: &[u8]) -> Option<Format> {
    match name {
        b"context" => Some(Format::Context),
        b"unified" => Some(Format::Unified),
        b"normal" => Some(Format::Normal),
        _ => None,
    }
}

impl<'a> Config<'a> {
    pub fn new(p: &Process, args: &'a Args) -> Result<Self> {
        if let Some(extra) = args.operands.get(2) {
            return Err(Error::usage([&extra[..], b": extra operand"].concat()));
        }
        let reject_format = args.value("reject-format").map(|name| {
            let format = format_named(name).filter(|&format| format != Format::Normal);
            format.ok_or_else(|| Error::usage("--reject-format must be context or unified"))
        });
        let (prefix, verbosity) = (args.value("prefix"), args.last_of(&["silent", "verbose"]));
        let base_prefix = args.value("basename-prefix");
        let is_prefixed = prefix.is_some() || base_prefix.is_some();
        let suffix = args.value("suffix").unwrap_or(if is_prefixed { b"" } else { b".orig" });
        if args.value("get").is_some_and(|number| number != b"0") {
            return Err(Error::unsupported("taking files from version control with -g"));
        } else if base_prefix == Some(b"") {
            return Err(fatal("backup basename prefix is empty"));
        } else if suffix.is_empty() && base_prefix.is_none() && prefix.is_none_or(<[u8]>::is_empty) {
            return Err(fatal(if prefix.is_some() {
                "backup prefix is empty"
            } else {
                "backup suffix is empty"
            }));
        }
        let setting = |name| p.env().get(name).filter(|value| !value.is_empty());
        let control = args.value("V").or(setting("PATCH_VERSION_CONTROL")).or(setting("VERSION_CONTROL"));
        let backups = match is_prefixed || args.has("suffix") {
            true => Backups::default(),
            false => Backups::new(control, setting("SIMPLE_BACKUP_SUFFIX").unwrap_or(suffix))?,
        };
        Ok(Self {
            backups,
            operand: args.operands.first().map(Vec::as_slice),
            output: args.value("output"),
            reject_file: args.value("reject-file"),
            reject_format: reject_format.transpose()?,
            format: args
                .last_of(&["context", "normal", "unified"])
                .and_then(|name| format_named(name.as_bytes())),
            strip: count(args, "strip", "strip count")?.map(|count| count as usize),
            fuzz: count(args, "fuzz", "fuzz factor")?.unwrap_or(2).into(),
            merge: match args.value("merge") {
                None | Some(b"merge") => args.has("merge").then_some(false),
                Some(b"diff3") => Some(true),
                Some(_) => return Err(Error::usage("--merge must be merge or diff3")),
            },
            loose: args.has("ignore-whitespace"),
            reverse: args.has("reverse"),
            forward: args.has("forward"),
            force: args.has("force"),
            batch: args.has("batch"),
            silent: verbosity == Some("silent"),
            verbose: verbosity == Some("verbose"),
            dry_run: args.has("dry-run"),
            binary: args.has("binary"),
            remove_empty: args.has("remove-empty-files"),
            backup: args.has("backup"),
            backup_if_mismatch: args.last_of(&["backup-if-mismatch", "no-backup-if-mismatch"])
                != Some("no-backup-if-mismatch"),
            read_only: match args.value("read-only") {
                Some(b"ignore") => ReadOnly::Ignore,
                None | Some(b"warn") => ReadOnly::Warn,
                Some(b"fail") => ReadOnly::Fail,
                Some(_) => return Err(Error::usage("--read-only must be ignore, warn or fail")),
            },
            follow_symlinks: args.has("follow-symlinks"),
            backup_affixes: [prefix.unwrap_or_default(), base_prefix.unwrap_or_default(), suffix],
        })
    }
}
