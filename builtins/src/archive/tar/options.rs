//! tar's option table, and the settings that hold for a whole run.

use bstr::ByteSlice;
use hermitsh_engines::mode::ModeSpec;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Takes, Timestamp};

use super::member::Dialect;
use super::transform::Transforms;
use super::{BLOCK, cited, fatal};
use crate::archive::codec::Format;
use crate::common::{account, choice, time};

const OPTIONS: &[Opt] = &[
    Opt::flag("c", "create", "make an archive"),
    Opt::flag("x", "extract", "extract members").aliases(&["get"]),
    Opt::flag("t", "list", "list members"),
    Opt::flag("r", "append", "add files to the end"),
    Opt::flag("u", "update", "add the files that are newer than their members"),
    Opt::flag("d", "compare", "find differences from the files").aliases(&["diff"]),
    Opt::flag("", "delete", "take members out"),
    Opt::value("f", "file", "ARCHIVE", "the archive; - or none is standard input or output"),
    Opt::flag("", "force-local", "ARCHIVE is a file even if its name has a colon (always so)"),
    Opt::value("C", "directory", "DIR", "change to DIR for the names that follow"),
    Opt::flag("v", "verbose", "list the files; twice, in detail"),
    Opt::flag("z", "gzip", "compress with gzip").aliases(&["gunzip", "ungzip"]),
    Opt::flag("j", "bzip2", "compress with bzip2"),
    Opt::flag("J", "xz", "compress with xz"),
    Opt::flag("", "zstd", "compress with zstd"),
    Opt::flag("a", "auto-compress", "compress as the archive's name says"),
    Opt::value("I", "use-compress-program", "PROG", "gzip, bzip2, xz or zstd, with a level such as -9"),
    Opt::value("H", "format", "FORMAT", "write gnu, ustar or posix headers"),
    Opt::value("b", "blocking-factor", "N", "pad the archive to N blocks of 512 bytes"),
    Opt::value("T", "files-from", "FILE", "take names from FILE"),
    Opt::flag("", "null", "the names in later -T files end in NUL"),
    Opt::flag("", "verbatim-files-from", "in later -T files, a line that starts with a dash is a name"),
    Opt::value("", "exclude", "PATTERN", "leave out what matches"),
    Opt::value("X", "exclude-from", "FILE", "leave out what matches a line of FILE"),
    Opt::flag("", "exclude-vcs", "leave out the files of version control"),
    Opt::flag("", "exclude-backups", "leave out backup and lock files"),
    Opt::flag("", "wildcards", "later names are patterns"),
    Opt::flag("", "no-wildcards", "later names and exclusions are literal"),
    Opt::flag("", "anchored", "later patterns match from the start of a name"),
    Opt::flag("", "no-anchored", "later patterns match after any slash"),
    Opt::flag("", "ignore-case", "later patterns ignore case"),
    Opt::flag("", "no-ignore-case", "later patterns heed case"),
    Opt::flag("", "wildcards-match-slash", "in later patterns, * matches a slash"),
    Opt::flag("", "no-wildcards-match-slash", "in later patterns, * stops at a slash"),
    Opt::flag("", "recursion", "later directories bring their contents"),
    Opt::flag("", "no-recursion", "later directories come without their contents"),
    Opt::flag("h", "dereference", "store what symbolic links lead to"),
    Opt::flag("", "hard-dereference", "store each hard link as a file"),
    Opt::flag("P", "absolute-names", "keep a leading / or .. in names; not for extraction"),
    Opt::value("", "transform", "EXPRESSION", "rename with sed's s command").aliases(&["xform"]),
    Opt::flag("", "show-transformed-names", "list names as they are after renaming")
        .aliases(&["show-stored-names"]),
    Opt::value("", "strip-components", "N", "extract without the first N components"),
    Opt::optional("", "one-top-level", "DIR", "extract into DIR, or one named after the archive"),
    Opt::value("", "sort", "ORDER", "none, name or inode: directories are always read in name order"),
    Opt::value("", "mtime", "DATE", "store this time, or that of the file ./NAME"),
    Opt::flag("", "clamp-mtime", "store the --mtime only for newer files"),
    Opt::value("", "newer-mtime", "DATE", "store only files changed since DATE"),
    Opt::value("", "owner", "NAME[:ID]", "store this owner"),
    Opt::value("", "group", "NAME[:ID]", "store this group"),
    Opt::value("", "mode", "CHANGES", "store modes changed as by chmod"),
    Opt::flag("", "numeric-owner", "store and list numbers, not names"),
    Opt::flag("", "remove-files", "remove files once the archive is written"),
    Opt::flag("", "ignore-failed-read", "only warn of files that cannot be read"),
    Opt::value(
        "",
        "warning",
        "no-KIND",
        "keep quiet about that kind of thing, such as file-changed; or none",
    ),
    Opt::flag("O", "to-stdout", "extract to standard output"),
    Opt::flag("k", "keep-old-files", "fail on files that exist"),
    Opt::flag("", "skip-old-files", "pass over files that exist"),
    Opt::flag("", "keep-newer-files", "pass over files that are newer"),
    Opt::flag("", "overwrite", "write into files that exist"),
    Opt::flag("m", "touch", "do not restore times"),
    Opt::flag("p", "preserve-permissions", "do not apply the umask").aliases(&["same-permissions"]),
    Opt::flag("", "no-same-permissions", "apply the umask (the default)"),
    Opt::flag("o", "no-same-owner", "extracted files are the user's (always so)"),
    Opt::flag("", "no-xattrs", "leave out extended attributes, which no file has")
        .aliases(&["no-acls", "no-selinux"]),
    Opt::flag("i", "ignore-zeros", "read on past the end of an archive"),
    Opt::flag("", "full-time", "list times to the second"),
    Opt::flag("", "utc", "list in detail, with times in UTC"),
    Opt::refused("A", "concatenate", "join them with cat, and read with -i").aliases(&["catenate"]),
    Opt::refused("g", "listed-incremental", "--newer-mtime stores what has changed"),
    Opt::refused("N", "newer", "use --newer-mtime").aliases(&["after-date"]),
    Opt::refused("S", "sparse", "leave it out"),
    Opt::refused("W", "verify", "run tar -d afterwards"),
    Opt::refused("Z", "compress", "use -z, -j, -J or --zstd").aliases(&["lzip", "lzma", "lzop"]),
    Opt::refused("", "exclude-vcs-ignores", "list the files with `rg --files`, and pass them with -T"),
    Opt::refused("", "exclude-caches", "use --exclude"),
    Opt::refused("", "to-command", "use -O and a pipe"),
    Opt::refused("", "totals", "measure the archive with wc -c"),
    Opt::refused("", "checkpoint", ""),
    Opt::refused("", "occurrence", ""),
    Opt::refused("", "one-file-system", ""),
    Opt::refused("", "pax-option", ""),
    Opt::refused("", "same-owner", ""),
    Opt::refused("", "xattrs", "").aliases(&["acls", "selinux"]),
];

pub const SPEC: Spec = Spec::new("tar", "store files in an archive, and list or extract them")
    .operands("[FILE]...")
    .options(OPTIONS)
    .notes("Nothing is extracted outside the target directory, by .. or through a symbolic link.")
    .version("tar (GNU tar) 1.34")
    .advice("Try 'tar --help' or 'tar --usage' for more information.\n")
    .statuses(64, 2)
    .rewrite(spell_out_old_style);

/// `tar czf a.tgz src` is `tar -c -z -f a.tgz src`.
fn spell_out_old_style(words: &mut Vec<Vec<u8>>) {
    if words.first().is_none_or(|first| first.starts_with(b"-")) {
        return;
    }
    let mut rest = std::mem::take(words).into_iter();
    for letter in rest.next().unwrap_or_default() {
        words.push(vec![b'-', letter]);
        let option = OPTIONS.iter().find(|option| option.short.as_bytes().contains(&letter));
        if option.is_some_and(|option| matches!(option.takes, Takes::Value(_))) {
            words.extend(rest.next());
        }
    }
    words.extend(rest);
}

pub fn misuse(message: impl Into<Vec<u8>>) -> Error {
    Error::usage(message).with_status(2)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Create,
    Append,
    Update,
    Delete,
    List,
    Extract,
    Compare,
}

const OLD_FILES: &[&str] = &["keep-old-files", "skip-old-files", "keep-newer-files", "overwrite"];

/// What extraction does about a file that is there.
#[derive(Clone, Copy, PartialEq)]
pub enum OldFiles {
    Replace,
    Overwrite,
    Keep,
    Skip,
    KeepNewer,
}

#[derive(Clone)]
pub struct Owner {
    pub id: u64,
    pub name: Vec<u8>,
}

pub struct Config {
    pub mode: Mode,
    pub archive: Vec<u8>,
    pub compression: Option<(Format, u32)>,
    pub verbosity: usize,
    pub dialect: Dialect,
    pub record_size: u64,
    pub dereference: bool,
    pub hard_dereference: bool,
    pub absolute_names: bool,
    pub transforms: Transforms,
    pub show_transformed: bool,
    pub strip_components: usize,
    pub top_level: Option<Vec<u8>>,
    pub mtime: Option<Timestamp>,
    pub clamp_mtime: bool,
    pub newer: Option<Timestamp>,
    pub owner: Option<Owner>,
    pub group: Option<Owner>,
    pub mode_changes: Option<ModeSpec>,
    pub numeric_owner: bool,
    pub remove_files: bool,
    pub ignore_failed_read: bool,
    pub to_stdout: bool,
    pub old_files: OldFiles,
    pub touch: bool,
    pub same_permissions: bool,
    pub ignore_zeros: bool,
    pub full_time: bool,
    pub utc: bool,
    /// The kinds of warning that are not given.
    pub silenced: Vec<&'static str>,
}

impl Config {
    pub async fn new(p: &Process, args: &Args) -> Result<Self> {
        let mode = mode(args)?;
        let archive = args.value("file").or(p.env().get("TAPE")).unwrap_or(b"-").to_vec();
        if p.env().get("TAR_OPTIONS").is_some_and(|options| !options.trim_ascii().is_empty()) {
            return Err(Error::unsupported("TAR_OPTIONS").with_hint("give the options as arguments"));
        } else if args.count("file") > 1 {
            return Err(misuse("Multiple archive files require '-M' option"));
        } else if mode == Mode::Extract && args.has("absolute-names") {
            return Err(Error::unsupported("extracting with -P").with_hint("use -C /"));
        } else if args.has("clamp-mtime") && !args.has("mtime") {
            return Err(misuse("--clamp-mtime needs a date specified using --mtime"));
        }
        let mut policies = args.options.iter().map(|given| given.key).filter(|key| OLD_FILES.contains(key));
        if let Some(first) = policies.next()
            && let Some(other) = policies.find(|&key| key != first)
        {
            return Err(misuse(format!("'--{other}' cannot be used with '--{first}'")));
        }
        for order in args.values("sort") {
            choice::choose("sort", order, &[("none", 0), ("name", 1), ("inode", 2)])?;
        }
        let blocks = number(args, "blocking-factor", "Invalid blocking factor", 1)?.unwrap_or(20);
        let mode_changes = args
            .value("mode")
            .map(|text| ModeSpec::parse(text).ok_or_else(|| fatal("Invalid mode given on option")));
        Ok(Self {
            mode,
            compression: compression(args, mode, &archive)?,
            verbosity: args.count("verbose") + usize::from(mode == Mode::List) + 2 * args.count("utc"),
            dialect: dialect(args)?,
            record_size: u64::from(blocks) * BLOCK as u64,
            dereference: args.has("dereference"),
            hard_dereference: args.has("hard-dereference"),
            absolute_names: args.has("absolute-names"),
            transforms: Transforms::parse(p, args.values("transform"))?,
            show_transformed: args.has("show-transformed-names"),
            strip_components: number(args, "strip-components", "Invalid number of elements", 0)?.unwrap_or(0)
                as usize,
            top_level: args.has("one-top-level").then(|| top_level(args, &archive)).transpose()?,
            mtime: date(p, args.value("mtime")).await?,
            clamp_mtime: args.has("clamp-mtime"),
            newer: date(p, args.value("newer-mtime")).await?,
            owner: args.value("owner").map(owner).transpose()?,
            group: args.value("group").map(owner).transpose()?,
            mode_changes: mode_changes.transpose()?,
            numeric_owner: args.has("numeric-owner"),
            remove_files: args.has("remove-files"),
            ignore_failed_read: args.has("ignore-failed-read"),
            to_stdout: args.has("to-stdout"),
            old_files: match args.last_of(OLD_FILES) {
                Some("keep-old-files") => OldFiles::Keep,
                Some("skip-old-files") => OldFiles::Skip,
                Some("keep-newer-files") => OldFiles::KeepNewer,
                Some(_) => OldFiles::Overwrite,
                None => OldFiles::Replace,
            },
            touch: args.has("touch"),
            same_permissions: args.last_of(&["preserve-permissions", "no-same-permissions"])
                == Some("preserve-permissions"),
            ignore_zeros: args.has("ignore-zeros"),
            full_time: args.has("full-time"),
            utc: args.has("utc"),
            silenced: silenced(args)?,
            archive,
        })
    }
}

fn mode(args: &Args) -> Result<Mode> {
    let all = [
        ("create", Mode::Create),
        ("append", Mode::Append),
        ("update", Mode::Update),
        ("delete", Mode::Delete),
        ("list", Mode::List),
        ("extract", Mode::Extract),
        ("compare", Mode::Compare),
    ];
    let mut given = all.into_iter().filter(|(key, _)| args.has(key));
    match (given.next(), given.next()) {
        (Some((_, mode)), None) => Ok(mode),
        (None, _) => {
            Err(misuse("You must specify one of the '-Acdtrux', '--delete' or '--test-label' options"))
        }
        _ => {
            Err(misuse("You may not specify more than one '-Acdtrux', '--delete' or  '--test-label' option"))
        }
    }
}

/// GNU tar's kinds of warning. Most are about things that do not happen here.
const WARNINGS: &str = "alone-zero-block bad-dumpdir cachedir contiguous-cast decompress-program existing-file \
    failed-read file-changed file-ignored file-removed file-shrank file-unchanged filename-with-nuls ignore-archive \
    ignore-newer new-directory record-size rename-directory symlink-cast timestamp unknown-cast unknown-keyword \
    xattr-write xdev";

fn silenced(args: &Args) -> Result<Vec<&'static str>> {
    let mut kinds = Vec::new();
    for given in args.values("warning") {
        let is_named = |kind: &&str| {
            matches!(given, b"none" | b"no-all") || given.strip_prefix(b"no-") == Some(kind.as_bytes())
        };
        let before = kinds.len();
        kinds.extend(WARNINGS.split(' ').filter(is_named));
        if kinds.len() == before {
            return Err(Error::unsupported(format_args!("--warning={}", cited(given))));
        }
    }
    Ok(kinds)
}

fn number(args: &Args, key: &str, problem: &str, least: u32) -> Result<Option<u32>> {
    let parse = |text: &[u8]| {
        let number = text.to_str().ok().and_then(|text| text.parse().ok()).filter(|&number| number >= least);
        number.ok_or_else(|| misuse(format!("{}: {problem}", cited(text))))
    };
    args.value(key).map(parse).transpose()
}

const FORMATS: [Format; 4] = [Format::Gzip, Format::Bzip2, Format::Xz, Format::Zstd];

/// The format and level of the command of `-I`, if it does no more than choose those.
fn compressor(command: &[u8]) -> Option<(Format, u32)> {
    let mut words = command.fields_with(char::is_whitespace);
    let format = match words.next()? {
        b"unzstd" | b"zstdmt" => Format::Zstd,
        program => FORMATS.into_iter().find(|format| format.program().as_bytes() == program)?,
    };
    let is_number = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    words.try_fold((format, format.default_level()), |chosen, word| match (format, word) {
        (_, [b'-', level @ b'1'..=b'9']) => Some((format, u32::from(level - b'0'))),
        (Format::Xz | Format::Zstd, [b'-', b'T', threads @ ..]) if is_number(threads) => Some(chosen),
        (Format::Zstd, [b'-', level @ ..]) if is_number(level) => Some(chosen),
        (Format::Zstd, b"--ultra" | b"--long") => Some(chosen),
        (Format::Zstd, _) if word.strip_prefix(b"--long=").is_some_and(is_number) => Some(chosen),
        _ => None,
    })
}

fn compression(args: &Args, mode: Mode, archive: &[u8]) -> Result<Option<(Format, u32)>> {
    let with_level = |format: Format| (format, format.default_level());
    let mut chosen: Vec<_> =
        FORMATS.into_iter().filter(|format| args.has(format.program())).map(with_level).collect();
    if let Some(command) = args.value("use-compress-program") {
        let refusal =
            || Error::unsupported(format_args!("-I '{}'", command.as_bstr())).with_hint("use a pipe");
        chosen.push(compressor(command).ok_or_else(refusal)?);
    }
    if chosen.len() > 1 {
        return Err(misuse("Conflicting compression options"));
    }
    if mode == Mode::Create && args.has("auto-compress") {
        if [".lz", ".lzma", ".tlz", ".lzo", ".Z"].iter().any(|end| archive.ends_with_str(end)) {
            return Err(Error::unsupported(format_args!("the compression of {}", cited(archive))));
        }
        let fits = |format: &Format| format.suffixes().iter().any(|(end, _)| archive.ends_with_str(end));
        chosen.extend(FORMATS.into_iter().find(fits).map(with_level));
    }
    Ok(chosen.pop())
}

fn dialect(args: &Args) -> Result<Dialect> {
    match args.value("format") {
        None | Some(b"gnu") => Ok(Dialect::Gnu),
        Some(b"ustar") => Ok(Dialect::Ustar),
        Some(b"posix" | b"pax") => Ok(Dialect::Pax),
        Some(old @ (b"v7" | b"oldgnu")) => Err(Error::unsupported(format_args!("format {}", old.as_bstr()))),
        Some(other) => Err(misuse(format!("{}: Invalid archive format", cited(other)))),
    }
}

fn top_level(args: &Args, archive: &[u8]) -> Result<Vec<u8>> {
    let base = hermitsh_kernel::path::basename(archive);
    let mut ends = FORMATS.iter().flat_map(|format| format.suffixes()).map(|(end, _)| *end).chain([".tar"]);
    let stem = ends.find_map(|end| base.strip_suffix(end.as_bytes()));
    let stem = stem.map(|stem| stem.strip_suffix(b".tar").unwrap_or(stem));
    let message = "Cannot deduce top-level directory name; please set it explicitly with --one-top-level=DIR";
    args.value("one-top-level").or(stem).map(<[u8]>::to_vec).ok_or_else(|| misuse(message))
}

async fn date(p: &Process, text: Option<&[u8]>) -> Result<Option<Timestamp>> {
    let Some(text) = text else { return Ok(None) };
    if let [b'/' | b'.', ..] = text {
        let missing =
            |errno| misuse(format!("{}: Cannot stat: {errno}\ntar: Date sample file not found", cited(text)));
        return Ok(Some(p.stat(text).await.map_err(missing)?.modified));
    }
    let unknown = || Error::new(format!("unknown date format {}", hermitsh_engines::quote::curly(text)));
    time::parse(text, p.now(), &p.time_zone()).map(Some).ok_or_else(unknown)
}

impl Owner {
    pub fn of(id: u32) -> Self {
        let is_known = id == 0 || id == hermitsh_kernel::USER_ID;
        Self { id: id.into(), name: if is_known { account::name(id).into() } else { Vec::new() } }
    }
}

fn owner(text: &[u8]) -> Result<Owner> {
    let Some((name, id)) = text.split_once_str(":") else {
        let stranger = || Owner { id: hermitsh_kernel::USER_ID.into(), name: text.to_vec() };
        return Ok(account::id(text).map_or_else(stranger, Owner::of));
    };
    let id =
        account::id(id).ok_or_else(|| fatal(format_args!("{}: Invalid owner or group ID", cited(id))))?;
    Ok(if name.is_empty() { Owner::of(id) } else { Owner { id: id.into(), name: name.to_vec() } })
}
