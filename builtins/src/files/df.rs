//! `df`: the sandbox's memory budget, which is all the space that its files have.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::report::{Tally, about, say};
use super::units::Units;

pub const SPEC: Spec =
    Spec::new("df", "print how much of the sandbox's space is used").operands("[FILE]...").options(&[
        Opt::flag("h", "human-readable", "print sizes such as 1.5M"),
        Opt::flag("H", "si", "the same, in powers of 1000"),
        Opt::value("B", "block-size", "SIZE", "print sizes in units of SIZE"),
        Opt::flag("k", "", "print sizes in KiB (the default)"),
        Opt::flag("m", "", "print sizes in MiB"),
        Opt::flag("i", "inodes", "count files, not bytes"),
        Opt::flag("P", "portability", "use the headings of POSIX"),
        Opt::flag("T", "print-type", "print the type of filesystem"),
        Opt::optional("", "output", "FIELDS", "print these columns"),
        Opt::flag("", "total", "add a row of totals"),
        Opt::flag("a", "all", "list every filesystem (there is one)"),
        Opt::flag("l", "local", "list local filesystems (it is one)"),
        Opt::flag("", "sync", "finish all writes first; here they are never delayed"),
        Opt::flag("", "no-sync", "do not (the default)"),
        Opt::value("t", "type", "TYPE", "list only filesystems of TYPE"),
        Opt::value("x", "exclude-type", "TYPE", "list none of TYPE"),
    ]);

const FIELDS: &str = "source,fstype,itotal,iused,iavail,ipcent,size,used,avail,pcent,file,target";

/// In bytes.
pub struct Space {
    pub size: u64,
    used: u64,
}

impl Space {
    pub const TYPE: &str = "tmpfs";

    pub fn of(p: &Process) -> Self {
        let budget = p.system().fs.budget();
        Self { size: budget.limit() as u64, used: budget.used() as u64 }
    }

    pub fn available(&self) -> u64 {
        self.size.saturating_sub(self.used)
    }

    /// There is no limit on inodes as such, so they are counted at one a block.
    fn cell(&self, field: &str, file: Option<&[u8]>, count: u64, units: &Units) -> String {
        let inode_units = if let Units::Human(_) = units { units.clone() } else { Units::BYTES };
        let inodes = |bytes: u64| inode_units.show(bytes / 4096 * count);
        match field {
            "source" => if file.is_some() { Self::TYPE } else { "total" }.into(),
            "fstype" => if file.is_some() { Self::TYPE } else { "-" }.into(),
            "target" => if file.is_some() { "/" } else { "-" }.into(),
            "file" => file.unwrap_or(b"-").as_bstr().to_string(),
            "size" => units.show(self.size.saturating_mul(count)),
            "used" => units.show(self.used.saturating_mul(count)),
            "avail" => units.show(self.available().saturating_mul(count)),
            "itotal" => inodes(self.size),
            "iused" => inodes(self.used),
            "iavail" => inodes(self.available()),
            _ => format!("{}%", (u128::from(self.used) * 100).div_ceil(self.size.max(1).into())),
        }
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let units = Units::chosen(p, &args, "DF_BLOCK_SIZE", &[("k", 1 << 10), ("m", 1 << 20)])?
        // POSIX's format has its own blocks, which only an option changes.
        .filter(|_| {
            !args.has("P") || args.last_of(&["human-readable", "si", "block-size", "k", "m"]).is_some()
        })
        .unwrap_or_else(|| if args.has("P") { Units::standard_blocks(p) } else { Units::default_blocks(p) });
    let fields = fields(&args)?;
    if let Some(both) = args.values("t").find(|&name| args.values("x").any(|other| other == name)) {
        return Err(Error::new(format!(
            "file system type {} both selected and excluded",
            quote::curly(both)
        )));
    }
    let is_ours = |name: &[u8]| name == Space::TYPE.as_bytes();
    if args.values("x").any(is_ours) || args.has("t") && !args.values("t").any(is_ours) {
        return Err(Error::new("no file systems processed"));
    }
    let (mut tally, mut files) = (Tally::default(), Vec::new());
    for name in args.operands_or_stdin() {
        let found = if args.operands.is_empty() { Ok(()) } else { p.stat(name).await.map(drop) };
        files.extend(tally.note(p, found.map_err(about(name))).await?.map(|()| (Some(name), 1)));
    }
    if files.is_empty() {
        return Ok(tally.status());
    }
    files.extend(args.has("total").then_some((None, files.len() as u64)));
    let space = Space::of(p);
    let mut rows = vec![fields.iter().map(|field| heading(field, &units, &args)).collect::<Vec<_>>()];
    rows.extend(
        files.iter().map(|&(file, count)| {
            fields.iter().map(|field| space.cell(field, file, count, &units)).collect()
        }),
    );
    // The row of totals is named in the first of these columns that there is.
    if let (true, false, Some(column), Some(last)) = (
        args.has("total"),
        fields.contains(&"source"),
        fields.iter().position(|&field| field == "target"),
        rows.last_mut(),
    ) {
        last[column] = "total".into();
    }
    let widths: Vec<usize> =
        (0..fields.len()).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)).collect();
    for row in rows {
        let cells = row.iter().zip(&fields).zip(&widths).map(|((cell, field), &width)| match *field {
            "source" => format!("{cell:<0$}", width.max(14)),
            "fstype" | "file" | "target" => format!("{cell:<width$}"),
            "pcent" | "ipcent" => format!("{cell:>width$}"),
            _ => format!("{cell:>0$}", width.max(5)),
        });
        say(p, cells.collect::<Vec<_>>().join(" ").trim_end().into()).await?;
    }
    Ok(tally.status())
}

fn fields(args: &Args) -> Result<Vec<&'static str>> {
    if !args.has("output") {
        let numbers = if args.has("i") {
            ["itotal", "iused", "iavail", "ipcent"]
        } else {
            ["size", "used", "avail", "pcent"]
        };
        return Ok(["source"]
            .into_iter()
            .chain(args.has("T").then_some("fstype"))
            .chain(numbers)
            .chain(["target"])
            .collect());
    }
    let known = |name: &[u8]| {
        let unknown = || Error::usage(format!("option --output: field {} unknown", quote::curly(name)));
        FIELDS.split(',').find(|field| field.as_bytes() == name).ok_or_else(unknown)
    };
    if let Some(letter) = ["i", "P", "T"].iter().find(|letter| args.has(letter)) {
        return Err(Error::usage(format!("options -{letter} and --output are mutually exclusive")));
    }
    let mut fields = Vec::new();
    for name in args.values("output").flat_map(|list| list.split_str(",")) {
        let field = known(name)?;
        if fields.contains(&field) {
            return Err(Error::usage(format!(
                "option --output: field {} used more than once",
                quote::curly(name)
            )));
        }
        fields.push(field);
    }
    Ok(if fields.is_empty() { FIELDS.split(',').collect() } else { fields })
}

fn heading(field: &str, units: &Units, args: &Args) -> String {
    let is_human = matches!(units, Units::Human(_));
    match (field, units) {
        ("size", Units::Blocks(size, _)) if args.has("P") => return format!("{size}-blocks"),
        ("size", Units::Blocks(size, _)) => {
            let (base, suffix) = if size % 1024 == 0 { (1024, "") } else { (1000, "B") };
            return format!("{}{suffix}-blocks", Units::Human(base).show(*size).replace(".0", ""));
        }
        ("size", _) => "Size",
        ("source", _) => "Filesystem",
        ("fstype", _) => "Type",
        ("used", _) => "Used",
        ("avail", _) if is_human || args.has("output") => "Avail",
        ("avail", _) => "Available",
        ("pcent", _) if args.has("P") && !is_human => "Capacity",
        ("pcent", _) => "Use%",
        ("itotal", _) => "Inodes",
        ("iused", _) => "IUsed",
        ("iavail", _) => "IFree",
        ("ipcent", _) => "IUse%",
        ("file", _) => "File",
        _ => "Mounted on",
    }
    .into()
}
