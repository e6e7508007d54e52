//! `sort`: order lines.

pub(super) mod encode;
mod key;
mod merge;
mod radix;
mod resources;
mod runs;
mod table;

use std::hash::{DefaultHasher, Hasher};

use hermitsh_engines::quote;
use hermitsh_kernel::{
    Args, Descriptor, Errno, Error, Input, Kind, Metadata, Opt, Process, Result, Spec, Status,
};

use self::encode::Encoder;
use self::key::{Key, Modifiers};
use self::merge::Source;
use self::radix::Tiebreak;
use self::runs::Runs;
use self::table::Table;
use super::inputs::{STDIN_LISTS_ITSELF, ZERO_TERMINATED, lines, listed_names, sole_value, terminator};
use crate::common::choice::choose;
use crate::common::rewrite::Rewrite;

pub const SPEC: Spec = Spec::new("sort", "sort the lines of files")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("b", "ignore-leading-blanks", "skip the blanks that start a key"),
        Opt::flag("d", "dictionary-order", "look only at blanks, letters and digits"),
        Opt::flag("f", "ignore-case", "treat lower case as upper"),
        Opt::flag("g", "general-numeric-sort", "compare floating-point numbers"),
        Opt::flag("h", "human-numeric-sort", "compare sizes such as 2K and 1G"),
        Opt::flag("i", "ignore-nonprinting", "look only at printable characters"),
        Opt::flag("M", "month-sort", "compare names of months"),
        Opt::flag("n", "numeric-sort", "compare decimal numbers"),
        Opt::flag("R", "random-sort", "shuffle, keeping equal keys together"),
        Opt::flag("r", "reverse", "reverse the order"),
        Opt::flag("V", "version-sort", "compare the numbers within text as numbers"),
        Opt::value("", "sort", "WORD", "general-numeric, human-numeric, month, numeric, random or version"),
        Opt::value("", "random-source", "FILE", "let the start of FILE decide the order of -R"),
        Opt::flag("c", "", "check the order instead, and report the first line that is out of it"),
        Opt::flag("C", "", "the same, without the report"),
        Opt::optional("", "check", "HOW", "-c, or -C if HOW is quiet or silent"),
        Opt::value(
            "k",
            "key",
            "F[.C][OPTS][,F[.C][OPTS]]",
            "compare from one field and character to another",
        ),
        Opt::flag("m", "merge", "merge files that are sorted already"),
        Opt::value("o", "output", "FILE", "write to FILE, which may be an input"),
        Opt::flag("s", "stable", "keep lines with equal keys in their order"),
        Opt::value("t", "field-separator", "SEP", "split fields at SEP, not before blanks"),
        Opt::flag("u", "unique", "print the first of the lines with equal keys"),
        Opt::value("", "files0-from", "FILE", "read NUL-terminated file names from FILE"),
        Opt::value(
            "S",
            "buffer-size",
            "SIZE",
            "sort SIZE KiB at a time; or with b, M, G, or % of the budget",
        ),
        Opt::value("T", "temporary-directory", "DIR", "keep the sorted parts in DIR, not $TMPDIR or /tmp"),
        Opt::value("", "parallel", "N", "use at most N threads; one is always enough"),
        Opt::value("", "batch-size", "N", "merge at most N files at a time (default 16)"),
        Opt::value(
            "",
            "compress-program",
            "PROG",
            "pack temporary files with PROG, and unpack them with PROG -d",
        ),
        Opt::refused("", "debug", ""),
        ZERO_TERMINATED,
    ])
    .rewrite(key::modernize)
    .statuses(2, 2);

const ORDERINGS: [(&str, u8); 6] = [
    ("general-numeric", b'g'),
    ("human-numeric", b'h'),
    ("month", b'M'),
    ("numeric", b'n'),
    ("random", b'R'),
    ("version", b'V'),
];

#[derive(Clone, Copy)]
struct Rules {
    tiebreak: Tiebreak,
    unique: bool,
    terminator: u8,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let buffer_size = resources::buffer_size(p, &args)?;
    resources::check_threads(&args)?;
    sole_value(&args, "output", "multiple output files specified")?;
    sole_value(&args, "random-source", "multiple random sources specified")?;
    let global = global_modifiers(&args)?;
    let keys = keys(&args, global)?;
    let unique = args.has("unique");
    let keeps_order = (unique || args.has("stable")) && !keys.is_empty();
    let tiebreak =
        if keeps_order { Tiebreak::InputOrder } else { Tiebreak::Line { reverse: global.reverse } };
    let rules = Rules { tiebreak, unique, terminator: terminator(&args) };
    let salt = if keys.iter().any(|key| key.modifiers.random) { salt(p, &args).await? } else { 0 };
    let mut table = Table::new(Encoder { keys, separator: separator(&args)?, salt }, p.meter());
    let bad_list =
        |list: &[u8], _| Error::new(format!("cannot read file names from {}", quote::always(list)));
    let (names, _charge) = listed_names(p, &args, bad_list).await?;
    if let Some(list) = args.value("files0-from").filter(|_| names.is_empty()) {
        return Err(Error::new(format!("no input from {}", quote::always(list))));
    }
    if args.value("files0-from") == Some(b"-") && names.iter().any(|name| name == b"-") {
        return Err(Error::new(STDIN_LISTS_ITSELF));
    }
    if let Some(letter) = check_letter(&args)? {
        return match &names[..] {
            _ if args.has("output") => Err(Error::new(format!("options '-{letter}o' are incompatible"))),
            [name] => check(p, name, table, rules, letter == 'c').await,
            [] => Ok(Status::SUCCESS),
            [_, extra, ..] => {
                Err(Error::new(format!("extra operand {} not allowed with -{letter}", quote::always(extra))))
            }
        };
    }

    let mut runs = Runs::new(p, &args, rules)?;
    let output = if args.has("merge") { output_file(p, &args).await } else { None };
    for name in &names {
        let mut input = open(p, name, "cannot read").await?;
        if args.has("merge") {
            let input = safe_from_output(p, input, output.as_ref()).await.map_err(unreadable(name))?;
            runs.add(p, Source { name: name.clone(), input, unpacker: None }, table.encoder()).await?;
            continue;
        }
        while let Some(block) = next_block(p, &mut input, name, rules).await? {
            for line in lines(block, rules.terminator) {
                if table.bytes() > buffer_size {
                    Box::pin(runs.spill(p, &mut table)).await?;
                }
                table.push(line, p.meter())?;
                p.tick().await;
            }
        }
    }
    if !runs.is_empty() && table.len() > 0 {
        runs.spill(p, &mut table).await?;
    }
    let mut rewrite = None;
    if let Some(name) = args.value("output") {
        let unopened = |errno| Error::about(format!("open failed: {}", quote::if_needed(name)), errno);
        rewrite = Rewrite::redirect(p, name, &names).await.map_err(unopened)?;
    }
    let written = if runs.is_empty() {
        write_sorted(p, &table, rules).await
    } else {
        runs.write_merged(p, table.encoder()).await
    };
    Rewrite::end(rewrite, p, written).await?;
    Ok(Status::SUCCESS)
}

/// The regular file that the result will go to, if it exists already.
async fn output_file(p: &Process, args: &Args) -> Option<Metadata> {
    let output = match args.value("output") {
        Some(name) => p.stat(name).await,
        None => p.fd(1).ok()?.metadata(p).await,
    };
    output.ok().filter(|output| output.kind == Kind::File)
}

/// The input, read whole beforehand if it is also the output.
async fn safe_from_output(p: &mut Process, input: Input, output: Option<&Metadata>) -> Result<Input, Errno> {
    let Some(output) = output else { return Ok(input) };
    if !input.descriptor().metadata(p).await?.is_same_file(output) {
        return Ok(input);
    }
    let bytes = input.read_to_end(p).await?.bytes;
    Ok(Input::new(p, Descriptor::from_bytes(bytes, p.meter()).map_err(|_| Errno::ENOMEM)?))
}

fn global_modifiers(args: &Args) -> Result<Modifiers> {
    let blanks = args.has("b");
    let mut global = Modifiers { blanks_at_start: blanks, blanks_at_end: blanks, ..Modifiers::default() };
    for letter in
        ["d", "f", "g", "h", "i", "M", "n", "R", "r", "V"].into_iter().filter(|letter| args.has(letter))
    {
        global.set(letter.as_bytes()[0]);
    }
    for word in args.values("sort") {
        global.set(choose("sort", word, &ORDERINGS)?);
    }
    Ok(global)
}

/// None, if whole lines are compared as they are.
fn keys(args: &Args, global: Modifiers) -> Result<Vec<Key>> {
    let mut keys = args.values("key").map(Key::parse).collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
    if keys.is_empty() && (Modifiers { reverse: false, ..global }) != Modifiers::default() {
        keys.push(Key::default());
    }
    for key in &mut keys {
        if key.modifiers == Modifiers::default() {
            key.modifiers = global;
        }
        key.modifiers.check().map_err(Error::new)?;
    }
    Ok(keys)
}

fn separator(args: &Args) -> Result<Option<u8>> {
    let mut separator = None;
    for text in args.values("field-separator") {
        let byte = match text {
            b"" => return Err(Error::new("empty tab")),
            b"\\0" => 0,
            [byte] => *byte,
            _ => return Err(Error::new(format!("multi-character tab {}", quote::curly(text)))),
        };
        if separator.replace(byte).is_some_and(|earlier| earlier != byte) {
            return Err(Error::new("incompatible tabs"));
        }
    }
    Ok(separator)
}

fn check_letter(args: &Args) -> Result<Option<char>> {
    let by_word = |how| choose("check", how, &[("quiet", 'C'), ("silent", 'C'), ("diagnose-first", 'c')]);
    let long = args.value("check").map(by_word).transpose()?.or(args.has("check").then_some('c'));
    match (args.has("c") || long == Some('c'), args.has("C") || long == Some('C')) {
        (true, true) => Err(Error::new("options '-cC' are incompatible")),
        (loud, quiet) => Ok(loud.then_some('c').or(quiet.then_some('C'))),
    }
}

async fn salt(p: &mut Process, args: &Args) -> Result<u64> {
    let mut seed = [0; 16];
    if let Some(name) = args.value("random-source") {
        let mut input = open(p, name, "open failed").await?;
        let bytes = input.next_bytes(p, seed.len()).await?;
        seed = bytes.try_into().map_err(|_| Error::about(quote::curly(name), "end of file"))?;
    } else {
        p.random(&mut seed);
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(&seed);
    Ok(hasher.finish())
}

async fn open(p: &Process, name: &[u8], complaint: &str) -> Result<Input> {
    p.open_input(name)
        .await
        .map_err(|errno| Error::about(format!("{complaint}: {}", quote::if_needed(name)), errno))
}

async fn next_block<'a>(
    p: &mut Process,
    input: &'a mut Input,
    name: &[u8],
    rules: Rules,
) -> Result<Option<&'a [u8]>> {
    input.next_records(p, rules.terminator).await.map_err(unreadable(name))
}

fn unreadable(name: &[u8]) -> impl Fn(Errno) -> Error {
    move |errno| Error::about(format!("read failed: {}", quote::if_needed(name)), errno)
}

async fn check(
    p: &mut Process,
    name: &[u8],
    mut table: Table,
    rules: Rules,
    reports: bool,
) -> Result<Status> {
    let mut input = open(p, name, "open failed").await?;
    let mut number = 0_u64;
    while let Some(block) = next_block(p, &mut input, name, rules).await? {
        for line in lines(block, rules.terminator) {
            table.push(line, p.meter())?;
            number += 1;
            let order = (number > 1).then(|| table.compare(table.len() - 2, table.len() - 1, rules.tiebreak));
            if order.is_some_and(|order| order.is_gt() || (rules.unique && order.is_eq())) {
                if reports {
                    let place = format!(":{number}: disorder: ");
                    p.write_stderr(&[b"sort: ", name, place.as_bytes(), line, &[rules.terminator]].concat())
                        .await;
                }
                return Ok(Status::FAILURE);
            }
        }
        table.keep_last();
    }
    Ok(Status::SUCCESS)
}

async fn write_sorted(p: &mut Process, table: &Table, rules: Rules) -> Result<()> {
    let mut previous = None;
    for radix::Entry { line, .. } in radix::sort(p, table, rules.tiebreak).await? {
        if !(rules.unique && previous.is_some_and(|previous| table.key(previous) == table.key(line))) {
            p.out().extend_from_slice(table.line(line));
            p.out().push(rules.terminator);
        }
        previous = Some(line);
        p.drain().await?;
    }
    Ok(())
}
