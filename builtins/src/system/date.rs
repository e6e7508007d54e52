//! `date`: print the time, or a time that is described.

use hermitsh_engines::quote;
use hermitsh_engines::time::{Moment, TimeZone};
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, Timestamp};

use crate::common::choice::choose;
use crate::common::time;

pub const SPEC: Spec = Spec::new("date", "print the date and time")
    .operands("[+FORMAT]")
    .options(&[
        Opt::value(
            "d",
            "date",
            "STRING",
            "use this date, such as '2 days ago', '@1700000000' or '2026-01-31 +1 week'",
        ),
        Opt::value("f", "file", "FILE", "do so for each line of FILE"),
        Opt::value("r", "reference", "FILE", "use the time when FILE was modified"),
        Opt::flag("u", "utc", "use UTC, whatever TZ is").aliases(&["universal", "uct"]),
        Opt::optional("I", "iso-8601", "UNIT", "print ISO 8601 to the date, hours, minutes, seconds or ns"),
        Opt::value("", "rfc-3339", "UNIT", "print RFC 3339 to the date, seconds or ns"),
        Opt::flag("R", "rfc-email", "print as in a mail header").aliases(&["rfc-2822", "rfc-822"]),
        Opt::refused("s", "set", "the clock is the host's"),
        Opt::refused("", "debug", ""),
    ])
    .notes("FORMAT is that of GNU's strftime, with %N for nanoseconds and the flags - _ 0 ^ #.");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let format = format(&args)?;
    let zone = if args.has("u") { TimeZone::UTC } else { p.time_zone() };
    if ["d", "f", "r"].iter().filter(|option| args.has(option)).count() > 1 {
        return Err(Error::usage("the options to specify dates for printing are mutually exclusive"));
    }
    let now = p.now();
    let parse = |text: &[u8]| {
        time::parse(text, now, &zone).ok_or_else(|| format!("invalid date {}", quote::curly(text)))
    };
    let about = |name| move |errno: Errno| Error::about(quote::if_needed(name), errno);
    let mut status = Status::SUCCESS;
    if let Some(name) = args.value("f") {
        let mut input = p.open_input(name).await.map_err(about(name))?;
        while let Some(line) = input.next_line(p).await.map_err(about(name))? {
            p.work(64).await;
            match parse(line.strip_suffix(b"\n").unwrap_or(line)) {
                Ok(stamp) => show(p, stamp, &zone, format).await?,
                Err(message) => status = p.warn(message).await,
            }
        }
    } else if let Some(name) = args.value("r") {
        show(p, p.stat(name).await.map_err(about(name))?.modified, &zone, format).await?;
    } else {
        show(p, args.value("d").map_or(Ok(now), parse).map_err(Error::new)?, &zone, format).await?;
    }
    Ok(status)
}

fn format(args: &Args) -> Result<&[u8]> {
    const ISO: &[(&str, &str)] = &[
        ("hours", "%Y-%m-%dT%H%:z"),
        ("minutes", "%Y-%m-%dT%R%:z"),
        ("date", "%Y-%m-%d"),
        ("seconds", "%Y-%m-%dT%T%:z"),
        ("ns", "%Y-%m-%dT%T,%N%:z"),
    ];
    const RFC_3339: &[(&str, &str)] =
        &[("date", "%Y-%m-%d"), ("seconds", "%Y-%m-%d %T%:z"), ("ns", "%Y-%m-%d %T.%N%:z")];
    let mut formats = Vec::new();
    for given in &args.options {
        let format = match given.key {
            "iso-8601" => choose("iso-8601", given.value.as_deref().unwrap_or(b"date"), ISO)?,
            "rfc-3339" => choose("rfc-3339", given.bytes(), RFC_3339)?,
            "rfc-email" => "%a, %d %b %Y %T %z",
            _ => continue,
        };
        formats.push(format.as_bytes());
    }
    match &args.operands[..] {
        [] => {}
        [_, extra, ..] => return Err(Error::usage(format!("extra operand {}", quote::curly(extra)))),
        [format] if format.starts_with(b"+") => formats.push(&format[1..]),
        [other] if args.has("d") || args.has("f") || args.has("r") => {
            return Err(Error::usage(format!(
                "the argument {} lacks a leading '+';\nwhen using an option to specify date(s), any non-option\n\
                 argument must be a format string beginning with '+'",
                quote::curly(other)
            )));
        }
        [other] if other.len() >= 8 && other.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.') => {
            return Err(Error::about("cannot set date", Errno::EPERM));
        }
        [other] => return Err(Error::new(format!("invalid date {}", quote::curly(other)))),
    }
    match formats[..] {
        [] => Ok(b"%a %b %e %H:%M:%S %Z %Y"),
        [format] => Ok(format),
        _ => Err(Error::new("multiple output formats specified")),
    }
}

async fn show(p: &mut Process, stamp: Timestamp, zone: &TimeZone, format: &[u8]) -> Result<()> {
    let moment = Moment::at(stamp.seconds, stamp.nanos, zone)
        .ok_or_else(|| Error::new(format!("time ‘{}’ is out of range", stamp.seconds)))?;
    let meter = p.meter().clone();
    moment.format(p.out(), format, &meter)?;
    p.write(b"\n").await
}
