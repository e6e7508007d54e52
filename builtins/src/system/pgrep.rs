//! `pgrep` and `pkill`: find the processes of this call by name.

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Extent, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Opt, Pid, Process, ProcessInfo, Result, Signal, Spec, Status, USER_ID};

use super::ps::{items, name};
use crate::common::account;

const FULL: Opt = Opt::flag("f", "full", "match the whole command line");
const EXACT: Opt = Opt::flag("x", "exact", "match only whole names");
const IGNORE_CASE: Opt = Opt::flag("i", "ignore-case", "ignore differences of case");
const PARENT: Opt = Opt::value("P", "parent", "LIST", "match only the children of these processes");
const GROUP: Opt =
    Opt::value("g", "pgroup", "LIST", "match only in these process groups; 0 is this command's");
const USER: Opt =
    Opt::value("uU", "euid", "LIST", "match only the processes of these users").aliases(&["uid"]);
const NEWEST: Opt = Opt::flag("n", "newest", "take only the last to start");
const OLDEST: Opt = Opt::flag("o", "oldest", "take only the first to start");
const COUNT: Opt = Opt::flag("c", "count", "show how many match");

pub const SPEC: Spec = Spec::new("pgrep", "list the processes of this call that match")
    .operands("[PATTERN]")
    .version("pgrep from procps-ng 4.0.2")
    .statuses(2, 2)
    .options(&[
        FULL,
        EXACT,
        IGNORE_CASE,
        PARENT,
        GROUP,
        USER,
        NEWEST,
        OLDEST,
        COUNT,
        Opt::flag("v", "inverse", "take those that do not match"),
        Opt::value("d", "delimiter", "TEXT", "put TEXT between them, not a newline"),
        Opt::flag("l", "list-name", "show names too"),
        Opt::flag("a", "list-full", "show command lines too"),
    ]);

pub const PKILL: Spec = Spec::new("pkill", "signal the processes of this call that match")
    .operands("[-SIGNAL] [PATTERN]")
    .version("pkill from procps-ng 4.0.2")
    .statuses(2, 2)
    .rewrite(spell_out_signal)
    .options(&[
        FULL,
        EXACT,
        IGNORE_CASE,
        PARENT,
        GROUP,
        USER,
        NEWEST,
        OLDEST,
        COUNT,
        Opt::flag("e", "echo", "name each process that is signalled"),
        Opt::value("", "signal", "SIGNAL", "send this, not TERM"),
    ]);

#[expect(clippy::ptr_arg, reason = "the signature is that of Spec::rewrite")]
fn spell_out_signal(words: &mut Vec<Vec<u8>>) {
    if let Some(word) = words.iter_mut().find(|word| {
        word.strip_prefix(b"-").is_some_and(|name| name == b"0" || Signal::parse(name).is_some())
    }) {
        *word = [b"--signal=", &word[1..]].concat();
    }
}

fn ids(args: &Args, option: &str) -> Result<Vec<Pid>> {
    let invalid = |item: &[u8]| Error::new(format!("not a number: {}", item.as_bstr()));
    items(args, option).map(|item| item.to_str_lossy().parse().map_err(|_| invalid(item))).collect()
}

/// Whether the user who owns every process is among those that are asked for.
fn wants_user(args: &Args) -> Result<bool> {
    items(args, "euid").try_fold(!args.has("euid"), |found, user| {
        let unknown = || Error::new(format!("invalid user name: {}", user.as_bstr()));
        Ok(account::id(user).ok_or_else(unknown)? == USER_ID || found)
    })
}

fn matching(p: &Process, args: &Args) -> Result<Vec<ProcessInfo>> {
    let is_inverse = args.last_of(&["inverse"]).is_some();
    if [args.has("newest"), args.has("oldest"), is_inverse].iter().filter(|given| **given).count() > 1 {
        return Err(Error::usage("only one of -n, -o and -v can be given"));
    }
    let (own, others): (Vec<_>, Vec<_>) =
        p.processes().into_iter().partition(|process| process.pid == p.pid());
    let (parents, mut groups, wants_user) = (ids(args, "parent")?, ids(args, "pgroup")?, wants_user(args)?);
    if groups.contains(&0) {
        groups.extend(own.iter().map(|process| process.group));
    }
    let pattern = match &args.operands[..] {
        [pattern] => &pattern[..],
        [] if args.last_of(&["parent", "pgroup", "euid", "newest", "oldest"]).is_some() => b".*",
        [] => return Err(Error::usage("no matching criteria specified")),
        _ => return Err(Error::usage("only one pattern can be provided")),
    };
    let mut options = regex::Options::new(Syntax::Extended);
    options.ignore_case = args.has("ignore-case");
    if args.has("exact") {
        options.extent = Extent::Whole;
    }
    let regex = Regex::new(pattern, &options, p.meter()).map_err(|error| match error {
        regex::Error::Invalid(message) => Error::about("regex error", message),
        regex::Error::Stop(stop) => stop.into(),
    })?;
    let mut found = Vec::new();
    for process in others {
        let text = if args.has("full") { &process.command } else { name(&process) };
        let matches = wants_user
            && (parents.is_empty() || parents.contains(&process.parent))
            && (groups.is_empty() || groups.contains(&process.group))
            && regex.is_match(text, p.meter())?;
        if matches != is_inverse {
            found.push(process);
        }
    }
    if args.has("newest") {
        found.reverse();
    }
    if args.has("newest") || args.has("oldest") {
        found.truncate(1);
    }
    Ok(found)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let found = matching(p, &args)?;
    if args.has("count") {
        p.write(format!("{}\n", found.len()).as_bytes()).await?;
    }
    for (index, process) in found.iter().enumerate().filter(|_| !args.has("count")) {
        let line = match args.last_of(&["list-name", "list-full"]) {
            Some("list-name") => format!("{} {}", process.pid, name(process).as_bstr()),
            Some(_) => format!("{} {}", process.pid, process.command.as_bstr()),
            None => process.pid.to_string(),
        };
        let end = args.value("delimiter").filter(|_| index + 1 < found.len()).unwrap_or(b"\n");
        p.write(&[line.as_bytes(), end].concat()).await?;
    }
    Ok(Status::from_success(!found.is_empty()))
}

pub async fn pkill(p: &mut Process, args: Args) -> Result<Status> {
    let word = args.value("signal").unwrap_or(b"TERM");
    let unknown = || Error::new(format!("Unknown signal \"{}\".", word.as_bstr()));
    let signal = if word == b"0" { None } else { Some(Signal::parse(word).ok_or_else(unknown)?) };
    let (found, mut reached) = (matching(p, &args)?, false);
    for process in &found {
        let is_sent = p.kill(process.pid, signal).await.is_ok();
        if is_sent && args.has("echo") {
            p.write(format!("{} killed (pid {})\n", name(process).as_bstr(), process.pid).as_bytes()).await?;
        }
        reached |= is_sent;
    }
    if args.has("count") {
        p.write(format!("{}\n", found.len()).as_bytes()).await?;
    }
    Ok(Status::from_success(reached))
}
