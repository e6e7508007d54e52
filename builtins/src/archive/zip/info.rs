//! `zipinfo`, which is also `unzip -Z`: list members as `ls -l` would.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};
use rawzip::CompressionMethod;

use super::entry::{Entry, Listing};
use super::list::tenths_saved;
use super::unpack::{NO_ARCHIVE, NO_MATCH, WARNING, find_archive, no_directory, refuse_pattern};
use super::{Filter, repeat_list_options, visible};
use crate::common::time;

pub const SPEC: Spec = Spec::new("zipinfo", "list the members of a zip archive")
    .operands("ARCHIVE [PATTERN]... [-x PATTERN...]")
    .options(&[
        Opt::flag("1", "", "list only the names"),
        Opt::flag("2", "", "the same, but allow -h and -t"),
        Opt::flag("s", "", "list in the short form (the default)"),
        Opt::flag("m", "", "add how much each member shrank"),
        Opt::flag("l", "", "add each member's compressed size"),
        Opt::flag("h", "", "print the heading"),
        Opt::flag("t", "", "print the totals"),
        Opt::flag("T", "", "print times as YYYYMMDD.hhmmss"),
        Opt::value("x", "", "PATTERN", "leave out what matches the patterns that follow"),
        Opt::flag("C", "", "match patterns in either case"),
        Opt::refused("v", "", "`unzip -v` lists methods and checksums"),
        Opt::refused("z", "", "`unzip -l` shows the comment"),
    ])
    .version("ZipInfo 3.00")
    .statuses(10, 50)
    .rewrite(repeat_list_options);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let given = args.operands.first().ok_or_else(|| Error::usage("missing archive"))?;
    let Some((name, bytes)) = find_archive(p, given).await else {
        refuse_pattern(given)?;
        let text = format!("zipinfo:  cannot find or open {0}, {0}.zip or {0}.ZIP.\n", given.as_bstr());
        return p.write(text.as_bytes()).await.map(|()| Status(NO_ARCHIVE));
    };
    let (mut filter, form) = (Filter::for_reading(p, &args)?, args.last_of(&["1", "2", "s", "m", "l"]));
    let is_selective = args.operands.len() > 1 || args.has("x");
    let lists = form.is_some() || is_selective || !(args.has("h") || args.has("t"));
    let shows = |part| match form {
        Some("1") => false,
        Some("2") => args.has(part),
        _ => args.has(part) || lists && !is_selective,
    };
    if shows("h") {
        p.write(format!("Archive:  {name}\n").as_bytes()).await?;
    }
    let Some(listing) = Listing::read(p, &bytes).await? else {
        p.write(format!("[{name}]\n{}", no_directory(Some(("zipinfo", &name)))).as_bytes()).await?;
        return Ok(Status(NO_ARCHIVE));
    };
    if shows("h") {
        let (size, count) = (bytes.len(), listing.entries.len());
        p.write(format!("Zip file size: {size} bytes, number of entries: {count}\n").as_bytes()).await?;
    }
    if listing.entries.is_empty() {
        return p.write(b"Empty zipfile.\n").await.map(|()| Status(WARNING));
    } else if let Some(warning) = listing.prefix_warning(&name) {
        p.write_stderr(warning.as_bytes()).await;
    }
    let (mut count, mut plain, mut packed) = (0, 0_u64, 0_u64);
    for entry in &listing.entries {
        p.tick().await;
        if !filter.admits(p, &entry.name)? {
            continue;
        }
        (count, plain, packed) =
            (count + 1, plain.saturating_add(entry.size), packed + entry.packed.len() as u64);
        if lists {
            let columns =
                if matches!(form, Some("1" | "2")) { String::new() } else { columns(p, entry, form, &args)? };
            p.write(&[columns.as_bytes(), &visible(&entry.name), b"\n"].concat()).await?;
        }
    }
    if shows("t") {
        let (plural, saved) = (if count == 1 { "" } else { "s" }, tenths_saved(plain, packed) / 10.0);
        let totals = format!(
            "{count} file{plural}, {plain} bytes uncompressed, {packed} bytes compressed:  {saved:.1}%\n"
        );
        p.write(totals.as_bytes()).await?;
    }
    for (patterns, kind) in [(&filter.included, ""), (&filter.excluded, "excluded ")] {
        for pattern in patterns.unmatched() {
            p.write_stderr(
                format!("caution: {kind}filename not matched:  {}\n", pattern.as_bstr()).as_bytes(),
            )
            .await;
        }
    }
    Ok(Status(if count == 0 { NO_MATCH } else { u8::from(listing.prefix > 0) }))
}

/// All of a member's line but its name.
fn columns(p: &Process, entry: &Entry, form: Option<&str>, args: &Args) -> Result<String> {
    let (maker, packed) = (entry.maker, entry.packed.len() as u64);
    let kind = ['b', 't', 'B', 'T'][usize::from(maker.is_text) + 2 * usize::from(entry.is_encrypted())];
    let has_descriptor = entry.flags & 8 != 0;
    let extra = ['-', 'l', 'x', 'X'][usize::from(has_descriptor) + 2 * usize::from(maker.has_extra_field)];
    let shrunk = match form {
        Some("m") => format!("{:3}%", (tenths_saved(entry.size, packed) as i64 + 5) / 10),
        Some("l") => format!(" {packed:8}"),
        _ => String::new(),
    };
    let method = match entry.method {
        CompressionMethod::STORE => "stor".into(),
        CompressionMethod::DEFLATE => format!("def{}", entry.effort()),
        CompressionMethod::DEFLATE64 => format!("d64{}", entry.effort()),
        CompressionMethod::BZIP2 => "bzp2".into(),
        CompressionMethod::LZMA => "lzma".into(),
        other => format!("u{:03}", other.as_u16()),
    };
    let format: &[u8] = if args.has("T") { b"%Y%m%d.%H%M%S" } else { b"%y-%b-%d %R" };
    let time = time::format(p, entry.modified, &p.time_zone(), format)?;
    Ok(format!(
        "{} {:8} {kind}{extra}{shrunk} {method} {} ",
        maker.describe(&entry.name),
        entry.size,
        time.as_bstr()
    ))
}
