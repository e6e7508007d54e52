//! Compares the contents of two files, and prints how they differ.

use std::borrow::Cow;

use bstr::ByteSlice;
use hermitsh_kernel::{Charge, Error, Meter, Process, Result, Status, Stop, Timestamp};

use super::align::{self, Change, LINE_WEIGHT, is_space};
use super::config::{Config, Style};
use super::print::{BOLD, Printer};
use super::{File, TROUBLE, say_of_both};
use crate::common::time;
use crate::diffutils::{cost, split_lines};

/// A NUL this near the start makes a file binary.
const SNIFFED: usize = 4096;

/// `in_directory` asks for the line that says which files the output is about.
pub async fn compare(
    p: &mut Process,
    config: &Config,
    files: &[File; 2],
    in_directory: bool,
) -> Result<Status> {
    if files.iter().all(|file| file.path == b"-") {
        return Ok(Status::SUCCESS);
    }
    let mut contents = [None, None];
    for (file, contents) in files.iter().zip(&mut contents).filter(|(file, _)| file.metadata.is_some()) {
        *contents = Some(p.read_file(&file.path).await.map_err(|errno| Error::about(&file.path, errno))?);
    }
    let raw = [0, 1].map(|side| contents[side].as_deref().unwrap_or_default());
    let is_binary = !config.text && raw.iter().any(|text| text[..text.len().min(SNIFFED)].contains(&0));
    if raw[0] == raw[1] && (is_binary || !config.shows_common_lines()) {
        return Ok(Status::SUCCESS);
    }
    if is_binary || (config.brief && config.is_exact() && !config.strip_cr) {
        say_of_both(p, if config.brief { "Files" } else { "Binary files" }, names(config, files), "differ")
            .await?;
        return Ok(Status::FAILURE);
    }
    let (meter, mut charge) = (p.meter().clone(), p.meter().charge());
    let texts = [
        prepare(raw[0], config, &mut charge, &meter).await?,
        prepare(raw[1], config, &mut charge, &meter).await?,
    ];
    let old = split_lines(&texts[0], LINE_WEIGHT, &mut charge, &meter).await?;
    let new = split_lines(&texts[1], LINE_WEIGHT, &mut charge, &meter).await?;
    let mut changes = align::changes([&old, &new], config, &meter).await?;
    for change in &mut changes {
        change.ignored = is_ignored(change, [&old, &new], config, &meter).await?;
    }
    let differ = changes.iter().any(|change| !change.ignored);
    if config.brief && differ {
        say_of_both(p, "Files", names(config, files), "differ").await?;
    } else if differ || config.shows_common_lines() {
        print(Printer { p, config, files: [&old, &new] }, &changes, files, in_directory).await?;
    }
    let mut status = Status(differ.into());
    for (name, text) in names(config, files).into_iter().zip(raw) {
        if config.style == Style::Ed && text.last().is_some_and(|&last| last != b'\n') {
            p.complain(name, "No newline at end of file\n").await;
            status = TROUBLE;
        }
    }
    Ok(status)
}

/// What to call the files in a sentence.
pub fn names<'a>(config: &'a Config, files: &'a [File; 2]) -> [&'a [u8]; 2] {
    [0, 1].map(|side| &config.labels.get(side).unwrap_or(&files[side].path)[..])
}

async fn prepare<'a>(
    text: &'a [u8],
    config: &Config,
    charge: &mut Charge,
    meter: &Meter,
) -> Result<Cow<'a, [u8]>, Stop> {
    // An ed script cannot say that a newline is missing.
    let completes = config.style == Style::Ed && text.last().is_some_and(|&last| last != b'\n');
    if !config.strip_cr && !completes {
        return Ok(text.into());
    }
    charge.grow(text.len())?;
    let mut stripped = Vec::with_capacity(text.len());
    for line in text.lines_with_terminator() {
        match line.strip_suffix(b"\r\n").filter(|_| config.strip_cr) {
            Some(bare) => stripped.extend(bare.iter().chain(b"\n")),
            None => stripped.extend_from_slice(line),
        }
        meter.tick(cost(line)).await;
    }
    stripped.extend(completes.then_some(b'\n'));
    Ok(stripped.into())
}

async fn is_ignored(
    change: &Change,
    files: [&[&[u8]]; 2],
    config: &Config,
    meter: &Meter,
) -> Result<bool, Stop> {
    for line in files[0][change.lines[0].clone()].iter().chain(&files[1][change.lines[1].clone()]) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let is_blank =
            config.ignore_blank && line.iter().all(|&byte| config.ignore.space_at_end() && is_space(byte));
        if !is_blank
            && !config.ignore_matching.as_ref().map_or(Ok(false), |regex| regex.is_match(line, meter))?
        {
            return Ok(false);
        }
        meter.tick(cost(line)).await;
    }
    Ok(true)
}

/// A name as `patch` can read it back: in double quotes with C's escapes, if it is not plain.
fn quoted(name: &[u8]) -> Vec<u8> {
    if name.iter().all(|byte| (b'!'..=0x7f).contains(byte) && !b"\"\\".contains(byte)) {
        return name.to_vec();
    }
    let escape = |&byte: &u8| match b"\x07\x08\t\n\x0b\x0c\r\"\\".find_byte(byte) {
        Some(index) => vec![b'\\', b"abtnvfr\"\\"[index]],
        None if (b' '..=0x7f).contains(&byte) => vec![byte],
        None => format!("\\{byte:03o}").into(),
    };
    [&b"\""[..], &name.iter().flat_map(escape).collect::<Vec<_>>(), b"\""].concat()
}

async fn print(
    mut printer: Printer<'_>,
    changes: &[Change],
    files: &[File; 2],
    in_directory: bool,
) -> Result<()> {
    let config = printer.config;
    if in_directory {
        let [old, new] = names(config, files).map(quoted);
        printer
            .p
            .write(&[b"diff", &config.typed_options[..], b" ", &old, b" ", &new, b"\n"].concat())
            .await?;
    }
    let marks = match config.style {
        Style::Normal => return printer.normal(changes).await,
        Style::Ed => return printer.ed(changes).await,
        Style::Rcs => return printer.rcs(changes).await,
        Style::Columns => return printer.columns(changes).await,
        Style::Merged => return printer.merged(changes).await,
        Style::Context => [b"*** ", b"--- "],
        Style::Unified => [b"--- ", b"+++ "],
    };
    let traditional = config.style == Style::Context && !printer.p.is_utf8();
    let format: &[u8] = if traditional { b"%a %b %e %T %Y" } else { b"%F %T.%N %z" };
    for (side, file) in files.iter().enumerate() {
        let modified = file.metadata.as_ref().map_or(Timestamp::default(), |metadata| metadata.modified);
        let stamp = time::format(printer.p, modified, &printer.p.time_zone(), format)?;
        let label =
            config.labels.get(side).cloned().unwrap_or_else(|| [quoted(&file.path), stamp].join(&b'\t'));
        printer.heading(BOLD, &[&marks[side][..], &label].concat(), b"").await?;
    }
    printer.hunks(changes).await
}
