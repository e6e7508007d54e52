//! `nohup`, `nice` and `stdbuf`: run a command with one thing changed.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Disposition, Errno, Error, Opt, Parsing, Process, Result, Signal, Spec, Status};

use crate::common::size;

pub const NOHUP: Spec = Spec::new("nohup", "run a command with SIGHUP ignored")
    .operands("COMMAND [ARG]...")
    .parsing(Parsing::OptionsFirst)
    .statuses(125, 125);

pub const NICE: Spec = NOHUP
    .named("nice", "run a command with a higher niceness, or print it; it has no effect here")
    .options(&[Opt::value("n", "adjustment", "N", "add N to the niceness (default 10)")])
    .rewrite(|words| mark_adjustments(words));

pub const STDBUF: Spec =
    NOHUP.named("stdbuf", "run a command; output here is always flushed before a process waits").options(&[
        Opt::value("i", "input", "MODE", "the buffering to ask for on standard input: 0 or a size"),
        Opt::value("o", "output", "MODE", "the same for standard output, or L for lines"),
        Opt::value("e", "error", "MODE", "the same for standard error"),
    ]);

/// `-5`, `-+5` and `--5` are old spellings of `-n5`, `-n+5` and `-n-5`.
fn mark_adjustments(words: &mut [Vec<u8>]) {
    let mut words = words.iter_mut();
    while let Some(word) = words.next() {
        match &word[..] {
            [b'-', b'0'..=b'9', ..] | [b'-', b'-' | b'+', b'0'..=b'9', ..] => word.insert(1, b'n'),
            b"-n" | b"--adjustment" => _ = words.next(),
            [b'-', b'n', ..] | [b'-', b'-', b'a', ..] => {}
            _ => break,
        }
    }
}

pub async fn nohup(p: &mut Process, args: Args) -> Result<Status> {
    p.set_disposition(Signal::HUP, Disposition::Ignore);
    become_command(p, args, |name| format!("failed to run command {}", quote::always(name))).await
}

pub async fn nice(p: &mut Process, args: Args) -> Result<Status> {
    let text = args.value("n").unwrap_or(b"10");
    let adjustment = match size::split_number(text.strip_prefix(b"-").unwrap_or(text)) {
        (digits @ [_, ..], []) => {
            size::parse(digits).ok().and_then(|by| u8::try_from(by).ok()).unwrap_or(u8::MAX)
        }
        _ => return Err(Error::new(format!("invalid adjustment {}", quote::curly(text)))),
    };
    if args.operands.is_empty() && args.has("n") {
        return Err(Error::usage("a command must be given with an adjustment"));
    } else if args.operands.is_empty() {
        return p.write(format!("{}\n", p.niceness()).as_bytes()).await.map(|()| Status::SUCCESS);
    } else if !text.starts_with(b"-") {
        p.raise_niceness(adjustment);
    } else if adjustment > 0 {
        // The command runs all the same, but not if the warning is lost.
        let warning = format!("{}: cannot set niceness: {}\n", p.name().as_bstr(), Errno::EACCES);
        p.fd(2)?.write(p, warning.as_bytes()).await?;
    }
    become_command(p, args, quote::curly).await
}

pub async fn stdbuf(p: &mut Process, args: Args) -> Result<Status> {
    for given in &args.options {
        if given.bytes() != b"L" {
            size::parse(given.bytes())
                .map_err(|_| Error::new(format!("invalid mode {}", quote::curly(given.bytes()))))?;
        } else if given.key == "input" {
            return Err(Error::usage("line buffering stdin is meaningless"));
        }
    }
    if args.options.is_empty() && !args.operands.is_empty() {
        return Err(Error::usage("you must specify a buffering mode option"));
    }
    become_command(p, args, |name| format!("failed to run command {}", quote::curly(name))).await
}

async fn become_command(p: &mut Process, args: Args, subject: fn(&[u8]) -> String) -> Result<Status> {
    let name = args.operands.first().ok_or_else(|| Error::usage("missing operand"))?.clone();
    match p.find_program(args.operands).await {
        Ok(program) => Ok(p.exec(program).await),
        Err(errno) => Err(Error::about(subject(&name), errno).with_status(if errno == Errno::ENOENT {
            127
        } else {
            126
        })),
    }
}
