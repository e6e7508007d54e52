//! `du`: add up the space that trees take.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use hermitsh_engines::glob::Glob;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Metadata, Opt, Process, Result, Spec, Status, Timestamp, path};

use super::report::{Tally, about, failed};
use super::units::{Units, bad_size};
use crate::common::choice::choose;
use crate::common::walk::{Follow, Node, Step, Walk};
use crate::common::{size, time};

pub const SPEC: Spec =
    Spec::new("du", "print the space that files and directories take").operands("[FILE]...").options(&[
        Opt::flag("a", "all", "print files too"),
        Opt::flag("s", "summarize", "print only the operands"),
        Opt::value("d", "max-depth", "N", "print only N levels below them"),
        Opt::flag("c", "total", "print a grand total"),
        Opt::flag("S", "separate-dirs", "do not count subdirectories in their parents"),
        Opt::flag("", "apparent-size", "count lengths, not allocated blocks"),
        Opt::flag("b", "bytes", "the same, and print bytes"),
        Opt::flag("", "inodes", "count files"),
        Opt::flag("h", "human-readable", "print sizes such as 1.5M"),
        Opt::flag("", "si", "the same, in powers of 1000"),
        Opt::value("B", "block-size", "SIZE", "print sizes in units of SIZE"),
        Opt::flag("k", "", "print sizes in KiB (the default)"),
        Opt::flag("m", "", "print sizes in MiB"),
        Opt::value("t", "threshold", "SIZE", "print only what is at least SIZE, or at most -SIZE"),
        Opt::value("", "exclude", "PATTERN", "skip files that match"),
        Opt::value("X", "exclude-from", "FILE", "skip files that match a line of FILE"),
        Opt::value("", "files0-from", "FILE", "read NUL-terminated names from FILE"),
        Opt::flag("l", "count-links", "count a file once for each of its names"),
        Opt::flag("L", "dereference", "follow all symbolic links"),
        Opt::flag("DH", "dereference-args", "follow those that are operands"),
        Opt::flag("P", "no-dereference", "follow none (the default)"),
        Opt::flag("x", "one-file-system", "skip directories on another filesystem"),
        Opt::optional(
            "",
            "time",
            "WORD",
            "print the latest modification time too, or with WORD the atime or ctime",
        ),
        Opt::value("", "time-style", "STYLE", "full-iso, long-iso, iso or +FORMAT"),
        Opt::flag("0", "null", "end each line with NUL"),
    ]);

const CLOCKS: &[(&str, &str)] =
    &[("atime", "atime"), ("access", "atime"), ("use", "atime"), ("ctime", "ctime"), ("status", "ctime")];

#[derive(Clone, Copy, Default)]
struct Usage {
    amount: u64,
    latest: Timestamp,
}

impl Usage {
    fn add(&mut self, other: Self) {
        (self.amount, self.latest) =
            (self.amount.saturating_add(other.amount), self.latest.max(other.latest));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Measure {
    Blocks,
    Length,
    Inodes,
}

struct Du<'a> {
    args: &'a Args,
    measure: Measure,
    units: Units,
    max_depth: usize,
    shown: std::ops::RangeInclusive<u64>,
    time_of: fn(&Metadata) -> Timestamp,
    time_format: Option<&'a [u8]>,
    excluded: Vec<Glob>,
    /// What has been counted, if it could be met again.
    seen: BTreeSet<(u64, u64)>,
    remembers_all: bool,
    total: Usage,
    tally: Tally,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut du = Du::new(p, &args).await?;
    let list = match args.value("files0-from") {
        Some(_) if let Some(extra) = args.operands.first() => {
            let extra = quote::curly(extra);
            return Err(Error::usage(format!(
                "extra operand {extra}\nfile operands cannot be combined with --files0-from"
            )));
        }
        Some(name) => {
            let unopened =
                |errno| Error::about(format!("cannot open {} for reading", quote::always(name)), errno);
            let unread = |errno| Error::about(format!("{}: read error", quote::if_needed(name)), errno);
            Some(p.open_input(name).await.map_err(unopened)?.read_to_end(p).await.map_err(unread)?)
        }
        None => None,
    };
    let names: Vec<&[u8]> = match &list {
        Some(list) => list
            .split_inclusive(|&byte| byte == 0)
            .map(|name| name.strip_suffix(b"\0").unwrap_or(name))
            .collect(),
        None if args.operands.is_empty() => vec![b"."],
        None => args.operands.iter().map(Vec::as_slice).collect(),
    };
    let follow = match args.last_of(&["dereference", "dereference-args", "no-dereference"]) {
        Some("dereference") => Follow::Always,
        Some("dereference-args") => Follow::Operands,
        _ => Follow::Never,
    };
    du.remembers_all = names.len() > 1 || follow == Follow::Always;
    for (index, name) in names.into_iter().enumerate() {
        let problem = match (name, args.value("files0-from")) {
            (b"", Some(list)) => {
                format!("{}:{}: invalid zero-length file name", quote::if_needed(list), index + 1)
            }
            (b"", None) => "invalid zero-length file name".into(),
            (b"-", Some(b"-")) => "when reading file names from stdin, no file name of '-' allowed".into(),
            _ => {
                du.walk(p, Walk::tidy(name, follow)).await?;
                continue;
            }
        };
        du.tally.fail(p, Error::new(problem)).await?;
    }
    if args.has("c") {
        du.print(p, du.total, b"total").await?;
    }
    Ok(du.tally.status())
}

impl<'a> Du<'a> {
    async fn new(p: &mut Process, args: &'a Args) -> Result<Self> {
        let depth = args.number("d", "maximum depth").map_err(|_| {
            Error::usage(format!(
                "invalid maximum depth {}",
                quote::curly(args.value("d").unwrap_or_default())
            ))
        })?;
        match (args.has("s"), depth) {
            (true, _) if args.has("a") => {
                return Err(Error::usage("cannot both summarize and show all entries"));
            }
            (true, Some(depth @ 1..)) => {
                return Err(Error::usage(format!("warning: summarizing conflicts with --max-depth={depth}")));
            }
            (true, Some(0)) => _ = p.warn("warning: summarizing is the same as using --max-depth=0").await,
            _ => {}
        }
        let is_apparent = args.has("apparent-size") || args.has("b");
        if is_apparent && args.has("inodes") {
            p.warn("warning: options --apparent-size and -b are ineffective with --inodes").await;
        }
        let measure = match is_apparent {
            _ if args.has("inodes") => Measure::Inodes,
            true => Measure::Length,
            false => Measure::Blocks,
        };
        let units = Units::chosen(p, args, "DU_BLOCK_SIZE", &[("k", 1 << 10), ("m", 1 << 20), ("bytes", 1)])?;
        let shown = match args.options.iter().rfind(|given| given.key == "threshold") {
            None => 0..=u64::MAX,
            Some(given) => match given.bytes() {
                b"-0" => return Err(Error::new("invalid --threshold argument '-0'")),
                [b'-', most @ ..] => size::parse(most).ok().filter(|&most| most > 0).map(|most| 0..=most),
                least => size::parse(least).ok().map(|least| least..=u64::MAX),
            }
            .ok_or_else(|| bad_size(given, 't'))?,
        };
        let mut excluded = Vec::new();
        for pattern in args.values("exclude") {
            excluded.push(Glob::new(pattern, Default::default(), p.meter())?);
        }
        for name in args.values("X") {
            for pattern in p.read_file(name).await.map_err(about(name))?.lines() {
                excluded.push(Glob::new(pattern, Default::default(), p.meter())?);
            }
        }
        Ok(Self {
            args,
            measure,
            units: match units {
                Some(Units::Blocks(..)) | None if measure == Measure::Inodes => Units::BYTES,
                units => units.unwrap_or_else(|| Units::default_blocks(p)),
            },
            max_depth: if args.has("s") { 0 } else { depth.unwrap_or(usize::MAX) },
            shown,
            time_of: match args.value("time").map(|word| choose("time", word, CLOCKS)).transpose()? {
                Some("atime") => |metadata| metadata.accessed,
                Some(_) => |metadata| metadata.changed,
                None => |metadata| metadata.modified,
            },
            time_format: match args.value("time-style").unwrap_or(b"long-iso") {
                _ if !args.has("time") => None,
                b"full-iso" => Some(b"%F %T.%N %z"),
                b"long-iso" => Some(b"%F %R"),
                b"iso" => Some(b"%F"),
                [b'+', format @ ..] => Some(format),
                other => {
                    return Err(Error::usage(format!(
                        "invalid argument {} for ‘time style’",
                        quote::curly(other)
                    )));
                }
            },
            excluded,
            seen: BTreeSet::new(),
            remembers_all: false,
            total: Usage::default(),
            tally: Tally::default(),
        })
    }

    async fn walk(&mut self, p: &mut Process, mut walk: Walk) -> Result<()> {
        let (mut open, mut device) = (Vec::<Usage>::new(), None);
        let (all, separate, one_device) = (self.args.has("a"), self.args.has("S"), self.args.has("x"));
        while let Some(step) = walk.next(p).await? {
            let (node, usage) = match step {
                Step::Missing(path, errno) => {
                    self.tally.fail(p, failed("cannot access", &path)(errno)).await?;
                    continue;
                }
                Step::Cycle(_) => continue,
                Step::Enter(node) => {
                    if one_device && *device.get_or_insert(node.metadata.device) != node.metadata.device
                        || !self.counts(p, &node)?
                    {
                        walk.skip();
                        continue;
                    }
                    let usage = self.own_usage(p, &node.metadata).await;
                    self.total.add(usage);
                    if node.metadata.is_dir() {
                        open.push(usage);
                        continue;
                    }
                    (node, usage)
                }
                Step::Leave(node, read) => {
                    self.tally.note(p, read.map_err(failed("cannot read directory", &node.path))).await?;
                    (node, open.pop().unwrap_or_default())
                }
            };
            if let Some(parent) = open.last_mut().filter(|_| !(separate && node.metadata.is_dir())) {
                parent.add(usage);
            }
            let is_listed =
                node.depth == 0 || node.depth <= self.max_depth && (all || node.metadata.is_dir());
            if is_listed && self.shown.contains(&usage.amount) {
                self.print(p, usage, &node.path).await?;
            }
        }
        Ok(())
    }

    /// A pattern may match the whole path or any tail of it.
    fn counts(&mut self, p: &Process, Node { path, metadata, .. }: &Node) -> Result<bool> {
        let path = path::trim_slashes(path);
        for pattern in &self.excluded {
            for start in [0].into_iter().chain(path.find_iter("/").map(|slash| slash + 1)) {
                if pattern.matches(&path[start..], p.meter())? {
                    return Ok(false);
                }
            }
        }
        let may_recur = self.remembers_all || !metadata.is_dir() && metadata.links > 1;
        Ok(!may_recur || self.args.has("l") || self.seen.insert((metadata.device, metadata.inode)))
    }

    async fn own_usage(&self, p: &Process, metadata: &Metadata) -> Usage {
        let length = async || p.fs().exact_size(metadata).await.unwrap_or(0);
        let amount = match self.measure {
            Measure::Inodes => 1,
            Measure::Length => length().await,
            Measure::Blocks if metadata.size_is_known() => metadata.blocks.saturating_mul(512),
            Measure::Blocks => length().await.div_ceil(4096).saturating_mul(4096),
        };
        Usage { amount, latest: (self.time_of)(metadata) }
    }

    async fn print(&self, p: &mut Process, usage: Usage, name: &[u8]) -> Result<()> {
        let time = self
            .time_format
            .map(|format| time::format(p, usage.latest, &p.time_zone(), format))
            .transpose()?;
        let mut line = [self.units.show(usage.amount).into_bytes()]
            .into_iter()
            .chain(time)
            .chain([name.into()])
            .collect::<Vec<_>>()
            .join(&b'\t');
        line.push(if self.args.has("0") { 0 } else { b'\n' });
        p.write(&line).await
    }
}
