//! `pgrep` and `pkill`: find the processes of this call by name.

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Extent, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Opt, Pid, Process, ProcessInfo, Result, Signal, Spec, Status};

use super::ps::name;

const FULL: Opt = Opt::flag("f", "full", "match the whole command line");
const EXACT: Opt = Opt::flag("x", "exact", "match only whole names");
const IGNORE_CASE: Opt = Opt::flag("i", "ignore-case", "ignore differences of case");
const PARENT: Opt = Opt::value("P", "parent", "PID", "match only the children of PID");

pub const SPEC: Spec = Spec::new("pgrep", "list the processes of this call that match")
    .operands("[PATTERN]")
    .version("pgrep from procps-ng 4.0.2")
    .statuses(2, 2)
    .options(&[
        FULL,
        EXACT,
        IGNORE_CASE,
        PARENT,
        Opt::flag("l", "list-name", "show names too"),
        Opt::flag("a", "list-full", "show command lines too"),
        Opt::flag("c", "count", "show only how many match"),
    ]);

pub const PKILL: Spec = Spec::new("pkill", "signal the processes of this call that match")
    .operands("[-SIGNAL] [PATTERN]")
    .version("pkill from procps-ng 4.0.2")
    .statuses(2, 2)
    .rewrite(spell_out_signal)
    .options(&[FULL, EXACT, IGNORE_CASE, PARENT, Opt::value("", "signal", "SIGNAL", "send this, not TERM")]);

#[expect(clippy::ptr_arg, reason = "the signature is that of Spec::rewrite")]
fn spell_out_signal(words: &mut Vec<Vec<u8>>) {
    if let Some(word) =
        words.iter_mut().find(|word| word.strip_prefix(b"-").and_then(Signal::parse).is_some())
    {
        *word = [b"--signal=", &word[1..]].concat();
    }
}

fn matching(p: &Process, args: &Args) -> Result<Vec<ProcessInfo>> {
    let parent: Option<Pid> = args.number("parent", "process id")?;
    let pattern = match &args.operands[..] {
        [pattern] => &pattern[..],
        [] if parent.is_some() => b".*",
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
    for process in p.processes() {
        let text = if args.has("full") { &process.command } else { name(&process) };
        if process.pid != p.pid()
            && parent.is_none_or(|pid| pid == process.parent)
            && regex.is_match(text, p.meter())?
        {
            found.push(process);
        }
    }
    Ok(found)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let found = matching(p, &args)?;
    if args.has("count") {
        p.write(format!("{}\n", found.len()).as_bytes()).await?;
    }
    for process in found.iter().filter(|_| !args.has("count")) {
        let line = match args.last_of(&["list-name", "list-full"]) {
            Some("list-name") => format!("{} {}\n", process.pid, name(process).as_bstr()),
            Some(_) => format!("{} {}\n", process.pid, process.command.as_bstr()),
            None => format!("{}\n", process.pid),
        };
        p.write(line.as_bytes()).await?;
    }
    Ok(Status::from_success(!found.is_empty()))
}

pub async fn pkill(p: &mut Process, args: Args) -> Result<Status> {
    let name = args.value("signal").unwrap_or(b"TERM");
    let unknown = || Error::new(format!("Unknown signal \"{}\".", name.as_bstr()));
    let signal = if name == b"0" { None } else { Some(Signal::parse(name).ok_or_else(unknown)?) };
    let mut reached = false;
    for process in matching(p, &args)? {
        reached |= p.kill(process.pid, signal).await.is_ok();
    }
    Ok(Status::from_success(reached))
}
