//! `touch`: set the times of files, making those that are missing.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, OpenOptions, Opt, Process, Result, Spec, Status, Timestamp};

use super::report::{Tally, failed, operands};
use crate::common::choice::choose;
use crate::common::time;

pub const SPEC: Spec =
    Spec::new("touch", "change the times of files, or make empty ones").operands("FILE...").options(&[
        Opt::flag("a", "", "change only the access time"),
        Opt::flag("m", "", "change only the modification time"),
        Opt::value("", "time", "WORD", "change only this time: atime or mtime"),
        Opt::flag("c", "no-create", "make no files"),
        Opt::value("d", "date", "STRING", "use this date, as `date -d` reads it"),
        Opt::value("t", "", "STAMP", "use [[CC]YY]MMDDhhmm[.ss]"),
        Opt::value("r", "reference", "FILE", "use the times of FILE"),
        Opt::flag("h", "no-dereference", "change a symbolic link itself"),
        Opt::flag("f", "", "has no effect, as in GNU"),
    ]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let words = [("atime", true), ("access", true), ("use", true), ("mtime", false), ("modify", false)];
    let is_access = args.value("time").map(|word| choose("time", word, &words)).transpose()?;
    let (access, modify) =
        (args.has("a") || is_access == Some(true), args.has("m") || is_access == Some(false));
    let [accessed, modified] = times(p, &args).await?;
    let (accessed, modified) =
        ((access || !modify).then_some(accessed), (modify || !access).then_some(modified));
    let (follow, create) = (!args.has("h"), !args.has("h") && !args.has("c"));
    let mut tally = Tally::default();
    for name in operands(&args, "file operand")? {
        if name == b"-" {
            let outcome = touch_stdout(p, accessed, modified, &args).await;
            tally.note(p, outcome).await?;
            continue;
        }
        let mut outcome = p.fs().set_times(name, accessed, modified, follow).await;
        if outcome == Err(Errno::ENOENT) && create && !name.ends_with(b"/") {
            outcome = match p.open(name, OpenOptions::APPEND).await {
                Ok(_) => p.fs().set_times(name, accessed, modified, follow).await,
                Err(errno) => Err(errno),
            };
        }
        let what = if create && !name.ends_with(b"/") { "cannot touch" } else { "setting times of" };
        let outcome = match outcome {
            Err(Errno::ENOENT) if args.has("c") => Ok(()),
            // Anyone who may write to a file, such as /dev/null, may touch it.
            Err(Errno::EPERM) if p.stat(name).await.is_ok_and(|metadata| metadata.permits(2)) => Ok(()),
            Err(Errno::EPERM) => Err(Errno::EACCES),
            other => other,
        };
        tally.note(p, outcome.map_err(failed(what, name))).await?;
    }
    Ok(tally.status())
}

/// Sets the times of the file that standard output goes to. Those of a pipe or a device are not kept.
async fn touch_stdout(
    p: &Process,
    accessed: Option<Timestamp>,
    modified: Option<Timestamp>,
    args: &Args,
) -> Result<()> {
    let failure = failed("setting times of", b"-");
    let stdout = match p.fd(1) {
        Err(_) if args.has("c") => return Ok(()),
        stdout => stdout.map_err(failure)?,
    };
    let open = stdout.metadata(p).await.map_err(failure)?;
    match stdout.written_path() {
        Some(path) if p.stat(path).await.is_ok_and(|found| found.is_same_file(&open)) => {
            p.fs().set_times(path, accessed, modified, true).await.map_err(failure)
        }
        _ if open.is_file() => {
            Err(Error::unsupported("'-' for a file that was moved, or opened only for reading,"))
        }
        _ => Ok(()),
    }
}

/// The access and modification times that the options ask for.
async fn times(p: &Process, args: &Args) -> Result<[Timestamp; 2]> {
    let invalid = |text| Error::new(format!("invalid date format {}", quote::curly(text)));
    if let Some(stamp) = args.value("t") {
        if args.has("d") || args.has("r") {
            return Err(Error::usage("cannot specify times from more than one source"));
        }
        return Ok([parse_stamp(p, stamp).ok_or_else(|| invalid(stamp))?; 2]);
    }
    let mut times = [p.now(); 2];
    if let Some(name) = args.value("r") {
        let metadata = if args.has("h") { p.lstat(name).await } else { p.stat(name).await };
        let metadata = metadata.map_err(failed("failed to get attributes of", name))?;
        times = [metadata.accessed, metadata.modified];
    }
    if let Some(date) = args.value("d") {
        for base in &mut times {
            *base = time::parse(date, *base, &p.time_zone()).ok_or_else(|| invalid(date))?;
        }
    }
    Ok(times)
}

fn parse_stamp(p: &Process, stamp: &[u8]) -> Option<Timestamp> {
    let text = std::str::from_utf8(stamp).ok()?;
    let (digits, second) = text.split_once('.').unwrap_or((text, "00"));
    if second.len() != 2 || !digits.bytes().chain(second.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let zone = p.time_zone();
    let (year, rest) = digits.split_at(digits.len().checked_sub(8)?);
    let year = match (year.len(), year.parse::<i16>()) {
        (0, _) => time::civil(p.now(), &zone)?.year(),
        (2, Ok(year)) => year + if year < 69 { 2000 } else { 1900 },
        (4, Ok(year)) => year,
        _ => return None,
    };
    // A leap second is the first of the next minute.
    let (second, leap) = if second == "60" { ("59", 1) } else { (second, 0) };
    let date = format!("{year:04}-{}-{} {}:{}:{second}", &rest[..2], &rest[2..4], &rest[4..6], &rest[6..]);
    time::parse(date.as_bytes(), p.now(), &zone)
        .map(|stamp| Timestamp { seconds: stamp.seconds + leap, ..stamp })
}
