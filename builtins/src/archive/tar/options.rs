//! The settings that hold for a whole run of tar.

use bstr::ByteSlice;
use hermitsh_engines::mode::ModeSpec;
use hermitsh_kernel::{Args, Error, Process, Result, Timestamp};

use super::member::Dialect;
use super::tags::Tag;
use super::transform::Transforms;
use super::{BLOCK, cited, fatal};
use crate::archive::codec::Format;
use crate::common::{account, choice, time};
use crate::files::quoting::{Quoting, STYLES};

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

impl Mode {
    pub fn writes(self) -> bool {
        !matches!(self, Self::List | Self::Extract | Self::Compare)
    }
}

const OLD_FILES: &[&str] =
    &["keep-old-files", "skip-old-files", "keep-newer-files", "overwrite", "no-overwrite-dir"];

/// What extraction does about a file that is there.
#[derive(Clone, Copy, PartialEq)]
pub enum OldFiles {
    Replace,
    Overwrite,
    Keep,
    Skip,
    KeepNewer,
    /// Files are replaced, and directories keep their modes.
    KeepDirectories,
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
    /// Whether a file's status change time can make it newer too.
    pub heeds_status_change: bool,
    pub tags: Vec<Tag>,
    pub one_file_system: bool,
    pub sparse: bool,
    pub occurrence: Option<u32>,
    pub keep_directory_symlink: bool,
    pub quoting: Quoting,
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
        if args.count("file") > 1 {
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
            newer: date(p, args.value("newer-mtime").or(args.value("newer"))).await?,
            heeds_status_change: !args.has("newer-mtime"),
            tags: Tag::all(args),
            one_file_system: args.has("one-file-system"),
            sparse: args.has("sparse"),
            occurrence: occurrence(args, mode)?,
            keep_directory_symlink: args.has("keep-directory-symlink"),
            quoting: choice::choose(
                "quoting-style",
                args.value("quoting-style").unwrap_or(b"escape"),
                STYLES,
            )?,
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
                Some("no-overwrite-dir") => OldFiles::KeepDirectories,
                Some("overwrite") => OldFiles::Overwrite,
                _ => OldFiles::Replace,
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

fn occurrence(args: &Args, mode: Mode) -> Result<Option<u32>> {
    let conflict = |option| Err(misuse(format!("'--occurrence' cannot be used with '{option}'")));
    match mode {
        _ if !args.has("occurrence") => Ok(None),
        _ if args.operands.is_empty() && !args.has("files-from") => {
            Err(misuse("--occurrence is meaningless without a file list"))
        }
        Mode::Create => conflict("-c"),
        Mode::Append => conflict("-r"),
        Mode::Update => conflict("-u"),
        _ => {
            Ok(Some(number(args, "occurrence", "Invalid number", 0)?.unwrap_or(1)).filter(|&count| count > 0))
        }
    }
}

/// The format and level of the command of `-I`, if it does no more than choose those.
fn compressor(command: &[u8]) -> Option<(Format, u32)> {
    let mut words = command.fields_with(char::is_whitespace);
    let format = match words.next()? {
        b"unzstd" | b"zstdmt" => Format::Zstd,
        program => Format::ALL.into_iter().find(|format| format.program().as_bytes() == program)?,
    };
    let is_number = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    words.try_fold((format, format.default_level()), |chosen, word| match (format, word) {
        (_, [b'-', level @ b'1'..=b'9'])
        | (Format::Gzip, [b'-', level @ b'1'..=b'9', b'n'] | [b'-', b'n', level @ b'1'..=b'9'])
        | (Format::Xz, [b'-', level @ b'0'..=b'9', b'e']) => Some((format, u32::from(level - b'0'))),
        (Format::Gzip | Format::Bzip2 | Format::Xz, b"--best") => Some((format, 9)),
        (_, b"-d" | b"-c" | b"-q")
        | (Format::Gzip, b"-n" | b"--no-name" | b"--rsyncable")
        | (Format::Xz, b"-e") => Some(chosen),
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
        Format::ALL.into_iter().filter(|format| args.has(format.program())).map(with_level).collect();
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
        chosen.extend(Format::of_name(archive).map(with_level));
    }
    Ok(chosen.pop())
}

fn dialect(args: &Args) -> Result<Dialect> {
    let is_posix = args.last_of(&["format", "posix"]) == Some("posix");
    let format = if is_posix { Some(&b"posix"[..]) } else { args.value("format") };
    for option in args.values("pax-option").flat_map(|list| list.split_str(",")) {
        if args.has("create") && !matches!(format, None | Some(b"posix" | b"pax")) {
            return Err(misuse("--pax-option can be used only on POSIX archives"));
        } else if !matches!(option, b"delete=atime" | b"delete=ctime" | b"exthdr.name=%d/PaxHeaders/%f") {
            return Err(Error::unsupported(format_args!("--pax-option={}", option.as_bstr())));
        }
    }
    match format {
        None if args.has("pax-option") => Ok(Dialect::Pax),
        None | Some(b"gnu") => Ok(Dialect::Gnu),
        Some(b"ustar") => Ok(Dialect::Ustar),
        Some(b"posix" | b"pax") => Ok(Dialect::Pax),
        Some(old @ (b"v7" | b"oldgnu")) => Err(Error::unsupported(format_args!("format {}", old.as_bstr()))),
        Some(other) => Err(misuse(format!("{}: Invalid archive format", cited(other)))),
    }
}

fn top_level(args: &Args, archive: &[u8]) -> Result<Vec<u8>> {
    let base = hermitsh_kernel::path::basename(archive);
    let mut ends =
        Format::ALL.iter().flat_map(|format| format.suffixes()).map(|(end, _)| *end).chain([".tar"]);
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
