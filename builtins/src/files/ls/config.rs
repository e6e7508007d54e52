//! The options of `ls`, and what they add up to.

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::{printf, quote};
use hermitsh_kernel::{
    Args, Error, Given, Metadata, Notice, NoticeKind, Opt, Process, Result, Spec, Timestamp,
};

use super::color::Palette;
use crate::common::choice::choose;
use crate::files::quoting::{self, Quoting};
use crate::files::units::Units;

pub const SPEC: Spec = Spec::new("ls", "list files")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("a", "all", "include names that start with a dot"),
        Opt::flag("A", "almost-all", "the same, without . and .."),
        Opt::flag("B", "ignore-backups", "leave out names that end with ~"),
        Opt::value("I", "ignore", "PATTERN", "leave out names that match"),
        Opt::value("", "hide", "PATTERN", "the same, unless -a or -A is given"),
        Opt::flag("d", "directory", "list directories themselves"),
        Opt::flag("R", "recursive", "list subdirectories too"),
        Opt::flag("L", "dereference", "describe what symbolic links point at"),
        Opt::flag("H", "dereference-command-line", "do so for operands"),
        Opt::flag("l", "", "use the long format"),
        Opt::flag("g", "", "the same, without the owner"),
        Opt::flag("o", "", "the same, without the group"),
        Opt::flag("n", "numeric-uid-gid", "the same, with numbers for both"),
        Opt::flag("", "full-time", "the same, with --time-style=full-iso"),
        Opt::flag("G", "no-group", "leave the group out of the long format"),
        Opt::flag("", "author", "add the author to the long format"),
        Opt::flag("1", "", "list one file a line (the default)"),
        Opt::flag("C", "", "list in columns"),
        Opt::flag("x", "", "list in rows"),
        Opt::flag("m", "", "separate names with commas"),
        Opt::value("", "format", "WORD", "long, single-column, vertical, across or commas"),
        Opt::value("w", "width", "COLUMNS", "make lines this wide"),
        Opt::value("T", "tabsize", "COLUMNS", "assume tab stops this far apart"),
        Opt::flag("", "zero", "end each line with NUL"),
        Opt::flag("i", "inode", "print inode numbers"),
        Opt::flag("s", "size", "print allocated sizes"),
        Opt::flag("h", "human-readable", "print sizes such as 1.5M"),
        Opt::flag("", "si", "the same, in powers of 1000"),
        Opt::flag("k", "kibibytes", "print allocated sizes in KiB (the default)"),
        Opt::value("", "block-size", "SIZE", "print sizes in units of SIZE"),
        Opt::flag("F", "", "mark names with one of */=@|"),
        Opt::optional("", "classify", "WHEN", "the same"),
        Opt::flag("", "file-type", "the same, without *"),
        Opt::flag("p", "", "mark directories with /"),
        Opt::value("", "indicator-style", "WORD", "none, slash, file-type or classify"),
        Opt::flag("t", "", "sort by time, newest first"),
        Opt::flag("S", "", "sort by size, largest first"),
        Opt::flag("X", "", "sort by extension"),
        Opt::flag("v", "", "sort numbers within names by value"),
        Opt::flag("U", "", "do not sort"),
        Opt::flag("f", "", "the same as -aU"),
        Opt::value("", "sort", "WORD", "none, time, size, extension, version or width"),
        Opt::flag("r", "reverse", "reverse the order"),
        Opt::flag("", "group-directories-first", "put directories before files"),
        Opt::flag("u", "", "use access times"),
        Opt::flag("c", "", "use the times of the last change of status"),
        Opt::value("", "time", "WORD", "use atime or ctime"),
        Opt::value("", "time-style", "STYLE", "full-iso, long-iso, iso, locale or +FORMAT"),
        Opt::flag("N", "literal", "print names as they are (the default)"),
        Opt::flag("", "show-control-chars", "undo -q"),
        Opt::flag("b", "escape", "print C escapes for unusual characters"),
        Opt::flag("Q", "quote-name", "put names in double quotes"),
        Opt::flag("q", "hide-control-chars", "print ? for unprintable characters"),
        Opt::value(
            "",
            "quoting-style",
            "WORD",
            "literal, shell, shell-always, shell-escape, shell-escape-always, c, c-maybe, escape or locale",
        ),
        Opt::optional(
            "",
            "color",
            "WHEN",
            "color names by LS_COLORS: always, never or auto, which is never without a terminal",
        ),
        Opt::refused("", "hyperlink", ""),
        Opt::refused("D", "dired", ""),
        Opt::flag("Z", "context", "print security contexts, which files here do not have"),
    ])
    .statuses(2, 2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Long,
    Lines,
    Columns,
    Rows,
    Commas,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Unsorted,
    Name,
    Time,
    Size,
    Extension,
    Version,
    Width,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Marks {
    None,
    Slash,
    FileType,
    Classify,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    None,
    AlmostAll,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clock {
    Modified,
    Accessed,
    Changed,
    Birth,
}

pub struct Config {
    pub layout: Layout,
    pub order: Order,
    pub reverse: bool,
    pub directories_first: bool,
    pub hidden: Hidden,
    pub ignored: Vec<Glob>,
    pub recursive: bool,
    pub open_directories: bool,
    pub follow_operands: bool,
    pub follow_all: bool,
    pub marks: Marks,
    pub quoting: Quoting,
    pub hides_controls: bool,
    pub is_utf8: bool,
    wants_color: bool,
    pub palette: Option<Palette>,
    pub contexts: bool,
    pub inodes: bool,
    pub blocks: bool,
    /// How many of owner, group and author are shown. They are all the same.
    pub owners: usize,
    pub numeric: bool,
    pub size_units: Units,
    pub block_units: Units,
    clock: Clock,
    /// For old files, then for recent ones.
    pub time_formats: [Vec<u8>; 2],
    pub width: usize,
    pub tab: usize,
    pub line_end: u8,
}

impl Config {
    pub async fn new(p: &mut Process, args: &Args) -> Result<Self> {
        let quoting = Quoting::from_env(p).await.unwrap_or(Quoting::Literal);
        let units = Units::chosen(p, args, "LS_BLOCK_SIZE", &[])?;
        let measure = |option, what, variable| match args.value(option) {
            Some(text) => columns(text)
                .map(Some)
                .ok_or_else(|| Error::new(format!("invalid {what}: {}", quote::curly(text)))),
            None => Ok(p.env().get(variable).and_then(columns)),
        };
        let style = args
            .value("time-style")
            .or(args.has("full-time").then_some(b"full-iso"))
            .or(p.env().get("TIME_STYLE"));
        let mut config = Self {
            layout: Layout::Lines,
            order: Order::Name,
            reverse: args.has("r"),
            directories_first: args.has("group-directories-first"),
            hidden: Hidden::None,
            ignored: Vec::new(),
            recursive: args.has("R"),
            open_directories: !args.has("d"),
            follow_operands: args.has("L") || args.has("H"),
            follow_all: args.has("L"),
            marks: Marks::None,
            quoting,
            hides_controls: false,
            is_utf8: p.is_utf8(),
            wants_color: false,
            palette: None,
            contexts: args.has("Z"),
            inodes: args.has("i"),
            blocks: args.has("s"),
            owners: [!args.has("g"), !args.has("o") && !args.has("G"), args.has("author")]
                .map(usize::from)
                .iter()
                .sum(),
            numeric: args.has("n"),
            size_units: units.clone().unwrap_or(Units::BYTES),
            block_units: match args.last_of(&["human-readable", "si", "block-size"]) {
                None if args.has("k") => Units::Blocks(1024, String::new()),
                _ => units.unwrap_or_else(|| Units::default_blocks(p)),
            },
            clock: Clock::Modified,
            time_formats: time_formats(
                style.filter(|style| p.is_utf8() || !style.starts_with(b"posix-")).unwrap_or(b"locale"),
            )?,
            width: Some(measure("w", "line width", "COLUMNS")?.unwrap_or(80))
                .filter(|&width| width > 0)
                .unwrap_or(usize::MAX),
            tab: measure("T", "tab size", "TABSIZE")?.unwrap_or(8),
            line_end: if args.has("zero") { 0 } else { b'\n' },
        };
        for given in &args.options {
            config.apply(given).map_err(|error| error.with_status(1))?;
        }
        if config.wants_color {
            config.palette = Palette::from_env(p).await?;
        }
        if config.palette.is_some() {
            // Some terminals get the columns wrong when tabs and colors are mixed.
            config.tab = 0;
        }
        if config.clock == Clock::Birth {
            let message = "ls: birth times are not known, so they show as ? and do not order files";
            p.notice(Notice::new(NoticeKind::Inexact, message).with_hint("use --time=ctime"));
        }

        if config.order == Order::Name && config.clock != Clock::Modified && config.layout != Layout::Long {
            config.order = Order::Time;
        }
        let hides = args.values("hide").filter(|_| config.hidden == Hidden::None);
        let backups = [&b"*~"[..], b".*~"].into_iter().filter(|_| args.has("B"));
        for pattern in args.values("I").chain(hides).chain(backups) {
            config.ignored.push(Glob::new(
                pattern,
                glob::Options { leading_period: true, ..Default::default() },
                p.meter(),
            )?);
        }
        Ok(config)
    }

    /// Takes in one of the options that override each other.
    fn apply(&mut self, given: &Given) -> Result<()> {
        let word = given.bytes();
        match given.key {
            "all" => self.hidden = Hidden::All,
            "almost-all" => self.hidden = Hidden::AlmostAll,
            "f" => (self.hidden, self.order, self.layout) = (Hidden::All, Order::Unsorted, Layout::Lines),
            "l" | "g" | "o" | "numeric-uid-gid" | "full-time" => self.layout = Layout::Long,
            "1" if self.layout != Layout::Long => self.layout = Layout::Lines,
            "C" => self.layout = Layout::Columns,
            "x" => self.layout = Layout::Rows,
            "m" => self.layout = Layout::Commas,
            "format" => self.layout = choose("format", word, LAYOUTS)?,
            "F" => self.marks = Marks::Classify,
            "classify" if is_always("classify", given)? => self.marks = Marks::Classify,
            "file-type" => self.marks = Marks::FileType,
            "p" => self.marks = Marks::Slash,
            "indicator-style" => self.marks = choose("indicator-style", word, MARKS)?,
            "t" => self.order = Order::Time,
            "S" => self.order = Order::Size,
            "X" => self.order = Order::Extension,
            "v" => self.order = Order::Version,
            "U" => self.order = Order::Unsorted,
            "sort" => self.order = choose("sort", word, ORDERS)?,
            "u" => self.clock = Clock::Accessed,
            "c" => self.clock = Clock::Changed,
            "time" => self.clock = choose("time", word, CLOCKS)?,
            "literal" => self.quoting = Quoting::Literal,
            "escape" => self.quoting = Quoting::Escape,
            "quote-name" => self.quoting = Quoting::C,
            "hide-control-chars" => self.hides_controls = true,
            "show-control-chars" => self.hides_controls = false,
            "quoting-style" => self.quoting = choose("quoting-style", word, quoting::STYLES)?,
            "color" => self.wants_color = is_always("color", given)?,
            "zero" => {
                (self.quoting, self.hides_controls, self.wants_color) = (Quoting::Literal, false, false);
                self.layout = if self.layout == Layout::Long { Layout::Long } else { Layout::Lines };
            }
            _ => {}
        }
        Ok(())
    }

    /// The time that is shown and sorted by, if it is known.
    pub fn time_of(&self, metadata: &Metadata) -> Option<Timestamp> {
        match self.clock {
            Clock::Modified => Some(metadata.modified),
            Clock::Accessed => Some(metadata.accessed),
            Clock::Changed => Some(metadata.changed),
            Clock::Birth => None,
        }
    }

    /// Whether the listing needs more of each file than its directory entry tells.
    pub fn needs_details(&self) -> bool {
        self.layout == Layout::Long
            || self.blocks
            || self.contexts
            || matches!(self.order, Order::Time | Order::Size)
    }

    /// Whether it needs to know what kind of file each one is.
    pub fn needs_kinds(&self) -> bool {
        self.recursive
            || self.inodes
            || self.directories_first
            || self.marks != Marks::None
            || self.palette.is_some()
    }
}

const LAYOUTS: &[(&str, Layout)] = &[
    ("verbose", Layout::Long),
    ("long", Layout::Long),
    ("commas", Layout::Commas),
    ("horizontal", Layout::Rows),
    ("across", Layout::Rows),
    ("vertical", Layout::Columns),
    ("single-column", Layout::Lines),
];
const MARKS: &[(&str, Marks)] = &[
    ("none", Marks::None),
    ("slash", Marks::Slash),
    ("file-type", Marks::FileType),
    ("classify", Marks::Classify),
];
const ORDERS: &[(&str, Order)] = &[
    ("none", Order::Unsorted),
    ("time", Order::Time),
    ("size", Order::Size),
    ("extension", Order::Extension),
    ("version", Order::Version),
    ("width", Order::Width),
];
const CLOCKS: &[(&str, Clock)] = &[
    ("atime", Clock::Accessed),
    ("access", Clock::Accessed),
    ("use", Clock::Accessed),
    ("ctime", Clock::Changed),
    ("status", Clock::Changed),
    ("birth", Clock::Birth),
    ("creation", Clock::Birth),
];
/// Output is never a terminal, so `auto` is `never`.
fn is_always(option: &str, given: &Given) -> Result<bool> {
    let words = [
        ("always", 0),
        ("yes", 0),
        ("force", 0),
        ("never", 1),
        ("no", 1),
        ("none", 1),
        ("auto", 2),
        ("tty", 2),
        ("if-tty", 2),
    ];
    Ok(choose(option, given.value.as_deref().unwrap_or(b"always"), &words)? == 0)
}

/// A width or a tab size, in any radix. One that is too large is as good as endless.
fn columns(text: &[u8]) -> Option<usize> {
    let number = printf::parse_integer(text);
    (number.len > 0 && number.len == text.len() && number.value >= 0)
        .then(|| usize::try_from(number.value).unwrap_or(usize::MAX))
}

fn time_formats(style: &[u8]) -> Result<[Vec<u8>; 2]> {
    if let Some(format) = style.strip_prefix(b"+") {
        let (old, recent) = format.split_once_str("\n").unwrap_or((format, format));
        return Ok([old.into(), recent.into()]);
    }
    Ok(match style.strip_prefix(b"posix-").unwrap_or(style) {
        b"full-iso" => ["%F %T.%N %z"; 2],
        b"long-iso" => ["%F %R"; 2],
        b"iso" => ["%F ", "%m-%d %R"],
        b"locale" => ["%b %e  %Y", "%b %e %R"],
        _ => {
            return Err(Error::usage(format!(
                "invalid argument {} for ‘time style’\nValid arguments are:\n  - [posix-]full-iso\n  - [posix-]long-iso\n  \
                 - [posix-]iso\n  - [posix-]locale\n  - +FORMAT (e.g., +%H:%M) for a 'date'-style format",
                quote::curly(style)
            )));
        }
    }
    .map(Vec::from))
}
