//! `ps`: the processes of this call. Their times and memory are not measured, and show as zero.

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Error, Metering, Opt, Process, ProcessInfo, Result, Spec, Status, USER_ID, path,
};

use crate::common::{account, time};

pub const SPEC: Spec = Spec::new("ps", "list the processes of this call")
    .operands("[aux] [PID]...")
    .options(&[
        Opt::flag("eAax", "", "list every process (the default)"),
        Opt::value("pq", "pid", "LIST", "list these processes"),
        Opt::value("", "ppid", "LIST", "list the children of these"),
        Opt::value("C", "", "LIST", "list processes with these names"),
        Opt::value("uU", "user", "LIST", "list the processes of these users"),
        Opt::flag("f", "", "use the full format"),
        Opt::value("o", "format", "LIST", "print these columns; NAME=TEXT sets a heading"),
        Opt::flag("h", "no-headers", "print no headings").aliases(&["no-heading", "no-headings"]),
        Opt::flag("w", "", "do not cut lines (the default)"),
        Opt::value("", "sort", "LIST", "order by these columns; a minus reverses one"),
        Opt::refused("", "forest", ""),
    ])
    .version("ps from procps-ng 4.0.2")
    .rewrite(|words| words.iter_mut().take(1).for_each(from_bsd));

/// `aux` and `axo`, as the options that they amount to.
fn from_bsd(word: &mut Vec<u8>) {
    let letters = if word.starts_with(b"-a") { &word[1..] } else { &word[..] };
    if !letters.is_empty() && letters.iter().all(|letter| b"auxw".contains(letter)) {
        let columns = if letters.contains(&b'u') {
            "user,pid,%cpu,%mem,vsz,rss,tname,stat,start_time=START,bsdtime,args"
        } else {
            "pid,tname,stat,bsdtime,args"
        };
        *word = format!("-o{columns}").into();
    } else if matches!(letters, b"axo" | b"o" | b"p") {
        *word = [b"-", letters].concat();
    }
}

/// Its names, its heading, and its width, which is negative for one aligned to the left.
const COLUMNS: &[(&[&str], &str, isize)] = &[
    (&["pid"], "PID", 7),
    (&["ppid"], "PPID", 7),
    (&["pgid", "pgrp"], "PGID", 7),
    (&["user", "uname"], "USER", -8),
    (&["uid"], "UID", 5),
    (&["comm"], "COMMAND", -15),
    (&["ucmd"], "CMD", -15),
    (&["args", "command"], "COMMAND", -27),
    (&["cmd"], "CMD", -27),
    (&["stat"], "STAT", -4),
    (&["state", "s"], "S", -1),
    (&["tname"], "TTY", -8),
    (&["tty", "tt"], "TT", -8),
    (&["time", "cputime"], "TIME", 8),
    (&["bsdtime"], "TIME", 6),
    (&["start_time", "stime"], "STIME", -5),
    (&["c"], "C", 2),
    (&["%cpu", "pcpu"], "%CPU", 4),
    (&["%mem", "pmem"], "%MEM", 4),
    (&["vsz"], "VSZ", 6),
    (&["rss"], "RSS", 5),
    (&["ni", "nice"], "NI", 3),
];

struct Column {
    name: &'static str,
    heading: String,
    width: isize,
}

pub fn items<'a>(args: &'a Args, option: &str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    args.values(option)
        .flat_map(|list| list.split(|byte| b", ".contains(byte)))
        .filter(|item| !item.is_empty())
}

fn known_column(name: &[u8]) -> Result<(&'static [&'static str], &'static str, isize)> {
    let known = COLUMNS.iter().find(|(names, ..)| names.iter().any(|known| known.as_bytes() == name));
    known.copied().ok_or_else(|| Error::unsupported(format_args!("the column '{}'", name.as_bstr())))
}

fn columns(args: &Args) -> Result<Vec<Column>> {
    let default =
        if args.has("f") { "user=UID,pid,ppid,c,stime,tname,time,cmd" } else { "pid,tname,time,ucmd" };
    let column = |item: &[u8]| {
        let (name, heading) =
            item.split_once_str("=").map_or((item, None), |(name, heading)| (name, Some(heading)));
        let (names, usual, width) = known_column(name)?;
        Ok(Column {
            name: names[0],
            heading: heading.unwrap_or(usual.as_bytes()).as_bstr().to_string(),
            width,
        })
    };
    if args.has("o") {
        items(args, "o").map(column).collect()
    } else {
        default.split(',').map(|item| column(item.as_bytes())).collect()
    }
}

pub fn name(process: &ProcessInfo) -> &[u8] {
    path::basename(
        process.script.as_deref().or_else(|| process.command.split_str(" ").next()).unwrap_or_default(),
    )
}

fn cell(p: &Process, process: &ProcessInfo, column: &str) -> Result<String> {
    Ok(match column {
        "pid" => process.pid.to_string(),
        "ppid" => process.parent.to_string(),
        "pgid" => process.group.to_string(),
        "user" => account::name(USER_ID).into(),
        "uid" => USER_ID.to_string(),
        "comm" | "ucmd" => name(process).chars().take(15).collect(),
        "args" | "cmd" => process.command.replace("\n", " ").as_bstr().to_string(),
        "stat" | "state" => if process.pid == p.pid() { "R" } else { "S" }.into(),
        "tname" | "tty" => "?".into(),
        "time" => "00:00:00".into(),
        "bsdtime" => "0:00".into(),
        "start_time" => time::format(p, p.now(), &p.time_zone(), b"%R")?.as_bstr().to_string(),
        "%cpu" | "%mem" => "0.0".into(),
        _ => "0".into(),
    })
}

fn is_selected(args: &Args, process: &ProcessInfo) -> bool {
    let (pid, parent) = (process.pid.to_string(), process.parent.to_string());
    let is_everything = args.has("eAax")
        || args.operands.is_empty() && !["pid", "ppid", "C", "user"].iter().any(|option| args.has(option));
    is_everything
        || items(args, "pid")
            .chain(args.operands.iter().map(Vec::as_slice))
            .any(|item| item == pid.as_bytes())
        || items(args, "ppid").any(|item| item == parent.as_bytes())
        || items(args, "C").any(|item| item == name(process))
        || items(args, "user").any(|item| account::id(item) == Some(USER_ID))
}

/// The selected processes, in the order of `--sort` and otherwise of their ids.
fn listed(p: &Process, args: &Args) -> Result<Vec<ProcessInfo>> {
    let mut processes = p.processes();
    processes.retain(|process| is_selected(args, process));
    // The sort is stable, so the key that counts most goes last.
    for key in items(args, "sort").collect::<Vec<_>>().into_iter().rev() {
        let (names, ..) = known_column(key.strip_prefix(b"-").or(key.strip_prefix(b"+")).unwrap_or(key))?;
        p.meter().spend(processes.len())?;
        let keyed =
            |process| cell(p, &process, names[0]).map(|text| ((text.parse::<u32>().ok(), text), process));
        let mut rows = processes.into_iter().map(keyed).collect::<Result<Vec<_>>>()?;
        rows.sort_by(
            |(one, _), (other, _)| if key.starts_with(b"-") { other.cmp(one) } else { one.cmp(other) },
        );
        processes = rows.into_iter().map(|(_, process)| process).collect();
    }
    Ok(processes)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(word) = args.operands.iter().find(|word| !word.iter().all(u8::is_ascii_digit)) {
        return Err(Error::unsupported(format_args!("the BSD option '{}'", word.as_bstr())));
    }
    let (columns, processes) = (columns(&args)?, listed(p, &args)?);
    if !args.has("h") && columns.iter().any(|column| !column.heading.is_empty()) {
        print(p, &columns, columns.iter().map(|column| column.heading.clone()).collect()).await?;
    }
    for process in &processes {
        let cells = columns.iter().map(|column| cell(p, process, column.name)).collect::<Result<_>>()?;
        print(p, &columns, cells).await?;
    }
    Ok(Status::from_success(!processes.is_empty()))
}

async fn print(p: &mut Process, columns: &[Column], cells: Vec<String>) -> Result<()> {
    let pad = |(column, cell): (&Column, String)| match column.width.unsigned_abs() {
        width if column.width < 0 => format!("{cell:<width$}"),
        width => format!("{cell:>width$}"),
    };
    let line = columns.iter().zip(cells).map(pad).collect::<Vec<_>>().join(" ");
    p.write(format!("{}\n", line.trim_end()).as_bytes()).await
}
